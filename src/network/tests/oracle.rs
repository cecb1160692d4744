//! Random networks and their optima in exact arithmetic, sharing no code with the solver.

use rand::Rng;
use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, SliceRandom};

use crate::network::Network;

const INF: f64 = f64::INFINITY;
/// Test costs are multiples of this, about 1e-12, so that the oracle can add them exactly.
const QUANTUM: f64 = 1.0 / (1u64 << 40) as f64;
/// Every random scope lies within this many consecutive nodes.
const BAND: usize = 15;

/// The oracle's own form of a network. The first tables are the unaries.
pub struct Case {
    pub counts: Vec<usize>,
    tables: Vec<(Vec<u32>, Vec<f64>)>,
}

/// Kinds of network with hard constraints.
#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    /// Conflicts between labels other than 0, which costs most.
    Packing,
    /// Forbidden entries of tables over three nodes.
    Clauses,
    /// Some pairs of nodes determine each other, and others have costs.
    Twins,
    /// No two nodes share a label, but perhaps for the last; pairs have costs.
    Matching,
    /// Every pair has costs, some forbidden, and the first node has many labels.
    Dense,
}

impl Case {
    pub fn constrained(rng: &mut SmallRng, family: Family, nodes: usize) -> Self {
        let spare = rng.random_range(0..2);
        let count = |node: usize| match family {
            Family::Packing | Family::Clauses => 2 + usize::from(node % 3 == spare),
            Family::Twins => 3,
            Family::Matching => nodes + spare,
            Family::Dense => [11 + 9 * spare, 3][node.min(1)],
        };
        let (counts, is_whole, density) =
            (Vec::from_iter((0..nodes).map(count)), rng.random(), rng.random_range(0.1..0.5));
        let cost = |rng: &mut SmallRng| match is_whole {
            true => f64::from(rng.random_range(0..4)),
            false => (rng.random_range(0.0..4.0) / QUANTUM).round() * QUANTUM,
        };
        let mut tables = Vec::new();
        for (&count, node) in counts.iter().zip(0..) {
            let mut unary = Vec::from_iter((0..count).map(|_| cost(rng)));
            unary[0] += if family == Family::Packing { 5.0 } else { 0.0 };
            tables.push((vec![node], unary));
        }
        let shares_last = spare == 1 && rng.random();
        for (first, second) in
            (0..nodes).flat_map(|second| (0..second).map(move |first| (first, second)))
        {
            let mut scope = vec![first, second];
            scope.extend((family == Family::Clauses && second + 1 < nodes).then_some(second + 1));
            let (mut order, is_tied) = ([0, 1, 2], rng.random_bool(density / 2.0));
            order.shuffle(rng);
            let entry = |entry: usize| {
                let (a, b) = (entry / counts[second], entry % counts[second]);
                let (is_forbidden, has_cost) = match family {
                    Family::Packing => (a > 0 && b > 0 && rng.random_bool(density), false),
                    Family::Clauses => (rng.random_bool(density / 3.0), false),
                    Family::Twins => (is_tied && order[a] != b, true),
                    Family::Matching => (a == b && !(shares_last && a == nodes), true),
                    Family::Dense => (rng.random_ratio(1, 20), true),
                };
                if is_forbidden { INF } else { f64::from(u8::from(has_cost)) * cost(rng) }
            };
            let table = (0..scope.iter().map(|&node| counts[node]).product()).map(entry).collect();
            tables.push((scope.into_iter().map(|node| node as u32).collect(), table));
        }
        Self { counts, tables }
    }

    /// The same constraints, with whole costs whose many ties only the last units break.
    pub fn with_whole_costs(mut self, rng: &mut SmallRng, bits: i32) -> Self {
        for (scope, table) in &mut self.tables {
            let is_soft = scope.len() == 1 || table.iter().any(|&cost| cost > 0.0 && cost < INF);
            for cost in table.iter_mut().filter(|cost| is_soft && cost.is_finite()) {
                let [high, low] = [2, 3].map(|count| f64::from(rng.random_range(0..count)));
                *cost = high * 2f64.powi(bits) + low;
            }
        }
        self
    }

    pub fn random(rng: &mut SmallRng, nodes: usize, factors: usize) -> Self {
        let most = if nodes > BAND { 2 } else { rng.random_range(2..=3) };
        let counts: Vec<usize> = (0..nodes)
            .map(|_| if rng.random_ratio(1, 20) { 1 } else { rng.random_range(2..=most) })
            .collect();
        let style = rng.random_range(0..5);
        let forbidden = *[0.0, 0.0, 0.05, 0.2].choose(rng).unwrap();
        let all: Vec<u32> = (0..nodes as u32).collect();
        let mut scopes: Vec<Vec<u32>> = all.iter().map(|&node| vec![node]).collect();
        for _ in 0..factors {
            let arity = nodes.min(*[0, 1, 2, 2, 2, 2, 2, 2, 3, 3, 4].choose(rng).unwrap());
            let first = rng.random_range(0..=nodes.saturating_sub(BAND));
            let mut band = all[first..nodes.min(first + BAND)].to_vec();
            scopes.push(band.partial_shuffle(rng, arity).0.to_vec());
        }
        let forbidden = if nodes > BAND { forbidden / 10.0 } else { forbidden };
        let mut cost = |arity: usize| match style {
            _ if rng.random_bool(if arity > 1 { forbidden } else { forbidden / 20.0 }) => INF,
            0 => f64::from(rng.random_range(-2..3)),
            1 => rng.random_range(-1.0..1.0),
            2 if arity > 1 && rng.random_ratio(1, 10) => 1e12,
            2 => rng.random_range(0.0..1e-3),
            3 => 10f64.powf(rng.random_range(-12.0..12.0)),
            _ => 1e6 + rng.random_range(0.0..1.0),
        };
        let table = |scope: Vec<u32>| {
            let size: usize = scope.iter().map(|&node| counts[node as usize]).product();
            let table =
                (0..size).map(|_| (cost(scope.len()) / QUANTUM).round() * QUANTUM).collect();
            (scope, table)
        };
        Self { tables: scopes.into_iter().map(table).collect(), counts }
    }

    pub fn network(&self) -> Network {
        let mut network = Network::new();
        let (unaries, factors) = self.tables.split_at(self.counts.len());
        for (_, unary) in unaries {
            network.add_node(unary);
        }
        factors.iter().for_each(|(scope, table)| network.add_factor(scope, table));
        network
    }

    fn add_costs<'a>(
        &self,
        paid: (i128, f64),
        mut tables: impl Iterator<Item = &'a (Vec<u32>, Vec<f64>)>,
        label: impl Fn(u32) -> usize,
    ) -> Option<(i128, f64)> {
        tables.try_fold(paid, |(sum, size), (scope, table)| {
            let digit = |entry, &node: &u32| entry * self.counts[node as usize] + label(node);
            let cost = table[scope.iter().fold(0, digit)];
            cost.is_finite().then(|| (sum + (cost / QUANTUM) as i128, size + cost.abs()))
        })
    }

    /// The exact energy in quanta, and the size of its terms.
    pub fn energy(&self, labels: &[u32]) -> Option<(i128, f64)> {
        self.add_costs((0, 0.0), self.tables.iter(), |node| labels[node as usize] as usize)
    }

    fn labellings(&self) -> impl Iterator<Item = Vec<u32>> {
        let labelling = |mut code: usize| {
            let digit = |&count: &usize| {
                let label = code % count;
                code /= count;
                label as u32
            };
            self.counts.iter().map(digit).collect::<Vec<_>>()
        };
        (0..self.counts.iter().product()).map(labelling)
    }

    pub fn optimum(&self) -> Option<(i128, f64)> {
        self.labellings()
            .filter_map(|labels| self.energy(&labels))
            .min_by_key(|&(energy, _)| energy)
    }

    /// The costliest feasible labelling.
    pub fn worst(&self) -> Option<Vec<u32>> {
        self.labellings()
            .filter_map(|labels| Some((self.energy(&labels)?.0, labels)))
            .max()
            .map(|it| it.1)
    }

    /// The optimum of a binary case, by brute force over a band that slides along the nodes.
    pub fn banded_optimum(&self) -> Option<(i128, f64)> {
        // Bit `k` of a state is the label of the node `k` before the current one.
        let mut best = vec![None; 1 << BAND];
        best[0] = Some((0, 0.0));
        for (node, &count) in (0..).zip(&self.counts) {
            let closes = |(scope, _): &&(Vec<u32>, _)| scope.iter().max().unwrap_or(&0) == &node;
            let closing: Vec<_> = self.tables.iter().filter(closes).collect();
            let extend = |state: usize| {
                let before = [state >> 1, state >> 1 | 1 << (BAND - 1)].map(|state| best[state]);
                let paid = before.into_iter().flatten().min_by_key(|&(energy, _)| energy);
                let paid = paid.filter(|_| state & 1 < count)?;
                self.add_costs(paid, closing.iter().copied(), |other| state >> (node - other) & 1)
            };
            best = (0..best.len()).map(extend).collect();
        }
        best.into_iter().flatten().min_by_key(|&(energy, _)| energy)
    }

    pub fn check(
        &self,
        optimum: Option<(i128, f64)>,
        labels: Option<&[u32]>,
        bound: f64,
        proved: bool,
    ) {
        let Some((optimum, size)) = optimum else {
            assert!(labels.is_none() && proved == (bound == INF));
            return;
        };
        assert!((bound / QUANTUM).ceil() as i128 <= optimum, "{bound} is above the optimum");
        let energy = labels.map(|labels| self.energy(labels).expect("the labelling is feasible").0);
        if proved {
            let gap = energy.expect("there is a labelling") as f64 * QUANTUM - bound;
            assert!(gap <= 1e-10 * size.max(1e-3), "a gap of {gap} for costs of {size}");
        }
    }
}
