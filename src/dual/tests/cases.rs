//! Random one-term models, each with a cost function that shares no code with the crate.

use ndarray::{Array, ArrayD, IxDyn};
use rand::prelude::*;

use crate::{
    AllDifferent, Cardinality, Distance, LabelCosts, Model, Patterns, PiecewisePolynomial,
    Placement, PnPotts, Potential, Potts, RobustPnPotts, Seam, Table, TruncatedFilter,
};

pub const POTENTIALS: usize = 13;
/// The potentials that are for pairs alone.
pub const PAIRWISE: [usize; 2] = [8, 9];
/// Those whose large cliques are relaxed.
pub const RELAXED: [usize; 2] = [11, 12];
const INF: f64 = f64::INFINITY;

/// The cost of a clique, from its index and its members' labels and values. A pair's values are
/// followed by those that each member has for the other's label.
type Oracle = Box<dyn Fn(usize, &[usize], &[f64]) -> f64 + Sync>;

pub struct Case {
    pub model: Model,
    unary: Vec<f64>,
    values: Vec<f64>,
    cliques: Vec<Vec<usize>>,
    weights: Vec<f64>,
    oracle: Oracle,
}

fn draw(random: &mut SmallRng, len: usize, below: i32, forbidden: f64) -> Vec<f64> {
    (0..len)
        .map(
            |_| {
                if random.random_bool(forbidden) {
                    INF
                } else {
                    random.random_range(0..below).into()
                }
            },
        )
        .collect()
}

fn array(grid: &[usize], row: &[usize], data: &[f64]) -> ArrayD<f64> {
    Array::from_shape_vec([grid, row].concat(), data.to_vec()).unwrap()
}

/// Potential number `kind` for cliques of `size` on `grid`. It forbids only if `hard`.
fn potential(
    random: &mut SmallRng,
    kind: usize,
    grid: &[usize],
    size: usize,
    labels: usize,
    hard: bool,
) -> (Potential, Oracle) {
    let grid = if random.random() { grid } else { &[] };
    let (rows, forbidden) = (grid.iter().product::<usize>(), if hard { 0.2 } else { 0.0 });
    let lift = if random.random() { 8.0 } else { 0.0 };
    let default: Vec<f64> =
        draw(random, rows, 8, 2.0 * forbidden).iter().map(|cost| cost + lift).collect();
    let defaults = array(grid, &[], &default);
    let max_step = [None, Some(0.0), Some(1.0), Some(2.5)][random.random_range(0..4)];
    let smooth = move |v: &[f64]| {
        v.windows(2).all(|pair| (pair[0] - pair[1]).abs() <= max_step.unwrap_or(INF))
    };
    match kind {
        0 => {
            // Few distinct labels make patterns that overlap themselves and each other.
            let alphabet = random.random_range(1..=labels as u32);
            let mut patterns: Vec<Vec<u32>> = (0..random.random_range(0..12))
                .map(|_| (0..size).map(|_| random.random_range(0..alphabet)).collect())
                .collect();
            patterns.sort();
            patterns.dedup();
            patterns.shuffle(random);
            let count = patterns.len();
            let costs = draw(random, rows * patterns.len(), 8, forbidden * (8.0 - lift) / 8.0);
            let listed = Array::from_shape_vec((count, size), patterns.concat()).unwrap();
            let potential = Patterns::new(listed.view(), array(grid, &[count], &costs), defaults);
            let oracle = move |c: usize, x: &[usize], _: &[f64]| {
                let found = patterns
                    .iter()
                    .position(|pattern| pattern.iter().map(|&l| l as usize).eq(x.iter().copied()));
                found.map_or(default[c % rows], |p| costs[c % rows * count + p])
            };
            (potential.into(), Box::new(oracle))
        }
        1 => {
            let (entries, axes) = (labels.pow(size as u32), vec![labels; size]);
            let costs = draw(random, rows * entries, 9, forbidden);
            let table = Table::new(array(grid, &axes, &costs));
            (
                table.into(),
                Box::new(move |c, x, _| costs[x.iter().fold(c % rows, |at, l| at * labels + l)]),
            )
        }
        2 => {
            let costs = draw(random, rows * labels, 8, 0.0);
            let potential = PnPotts::new(array(grid, &[labels], &costs), defaults);
            let oracle = move |c: usize, x: &[usize], _: &[f64]| {
                if x.iter().all(|&l| l == x[0]) {
                    costs[c % rows * labels + x[0]]
                } else {
                    default[c % rows]
                }
            };
            (potential.into(), Box::new(oracle))
        }
        3 => {
            let oracle = move |c: usize, x: &[usize], _: &[f64]| {
                if x.iter().all(|&l| l == x[0]) { 0.0 } else { default[c % rows] }
            };
            (Potts::new(defaults).into(), Box::new(oracle))
        }
        4 => {
            let oracle = move |c: usize, x: &[usize], v: &[f64]| {
                let v = &v[..x.len()];
                let last = (1..v.len())
                    .fold(v.to_vec(), |v, _| v.windows(2).map(|pair| pair[1] - pair[0]).collect());
                if last[0] == 0.0 && smooth(v) { 0.0 } else { default[c % rows] }
            };
            (PiecewisePolynomial::new(size - 2, defaults, max_step).into(), Box::new(oracle))
        }
        5 => {
            let mut taps: Vec<f64> =
                draw(random, size, 5, 0.0).iter().map(|tap| tap - 2.0).collect();
            if size == 3 && random.random() {
                taps = vec![1.0, -2.0, 1.0];
            } else if random.random() {
                taps[0] = -taps[1..].iter().sum::<f64>();
            }
            let scale = draw(random, rows, 4, 0.0);
            let filter =
                TruncatedFilter::new(taps.clone(), defaults).scale(array(grid, &[], &scale));
            let oracle = move |c: usize, x: &[usize], v: &[f64]| {
                let v = &v[..x.len()];
                let response: f64 = taps.iter().zip(v).map(|(tap, value)| tap * value).sum();
                if smooth(v) {
                    default[c % rows].min(scale[c % rows] * response.abs())
                } else {
                    default[c % rows]
                }
            };
            (filter.max_step(max_step.unwrap_or(INF)).into(), Box::new(oracle))
        }
        6 => {
            let costs = draw(random, rows * labels, 8, 0.0);
            let truncation = [1.0, 2.0, 4.0][random.random_range(0..3)];
            let potential = RobustPnPotts::new(array(grid, &[labels], &costs), 9.0, truncation);
            let oracle = move |c: usize, x: &[usize], _: &[f64]| {
                let with = |l: usize| {
                    let cost = costs[c % rows * labels + l];
                    let others = x.iter().filter(|&&other| other != l).count();
                    cost + (9.0 - cost) * others as f64 / truncation
                };
                (0..labels).map(with).fold(9.0, f64::min)
            };
            (potential.into(), Box::new(oracle))
        }
        8 => {
            let (scale, power) = (draw(random, rows, 4, 0.0), random.random_range(1..4));
            let potential = Distance::new(array(grid, &[], &scale) / 8.0).cap(defaults);
            let oracle = move |c: usize, _: &[usize], v: &[f64]| {
                default[c % rows].min(scale[c % rows] / 8.0 * (v[0] - v[1]).abs().powi(power))
            };
            (potential.power(power.into()).into(), Box::new(oracle))
        }
        9 => {
            let oracle = move |c: usize, x: &[usize], v: &[f64]| {
                let side = |at: usize| default[c % rows].min(2.0 * (v[at] - v[at + 2]).abs());
                if x[0] == x[1] { 0.0 } else { 1.0 + side(0) + side(1) }
            };
            (Seam::new(2.0).cap(defaults).penalty(1.0).into(), Box::new(oracle))
        }
        10 => {
            let oracle = move |c: usize, x: &[usize], v: &[f64]| {
                if v[..x.len()].iter().all(|&value| value == v[0]) {
                    0.0
                } else {
                    default[c % rows]
                }
            };
            (Potts::new(defaults).by_value().into(), Box::new(oracle))
        }
        11 => {
            let fees = Vec::from_iter(
                draw(random, rows * labels, 8, forbidden).iter().map(|fee| fee - lift / 4.0),
            );
            let potential = LabelCosts::new(array(grid, &[labels], &fees));
            let oracle = move |c: usize, x: &[usize], _: &[f64]| {
                (0..labels).filter(|l| x.contains(l)).map(|l| fees[c % rows * labels + l]).sum()
            };
            (potential.into(), Box::new(oracle))
        }
        12 => {
            let free = random.random_bool(0.7).then(|| random.random_range(0..labels));
            let oracle = move |_: usize, x: &[usize], _: &[f64]| {
                let clashes = |at: usize| Some(x[at]) != free && x[..at].contains(&x[at]);
                if (0..x.len()).any(clashes) { INF } else { 0.0 }
            };
            (AllDifferent::new(free.map(|label| label as u32)).into(), Box::new(oracle))
        }
        _ => {
            let costs = draw(random, rows * (size + 1), 12, forbidden);
            let label = random.random_range(0..labels);
            let potential = Cardinality::new(array(grid, &[size + 1], &costs), label as u32);
            (
                potential.into(),
                Box::new(move |c, x, _| {
                    costs[c % rows * (size + 1) + x.iter().filter(|&&l| l == label).count()]
                }),
            )
        }
    }
}

impl Case {
    /// `window` at every position of a grid of `shape`, or, with none, one clique of all nodes in
    /// a random order. Nodes have `labels` labels, of which at most `usable` are allowed.
    pub fn new(
        random: &mut SmallRng,
        kind: usize,
        shape: [usize; 2],
        window: Option<[usize; 2]>,
        (labels, usable): (usize, usize),
    ) -> Self {
        let nodes = shape[0] * shape[1];
        let (placement, grid, cliques) = if let Some([high, wide]) = window {
            let grid = vec![shape[0] + 1 - high, shape[1] + 1 - wide];
            let members = |c: usize| {
                (0..high * wide)
                    .map(|m| (c / grid[1] + m / wide) * shape[1] + c % grid[1] + m % wide)
                    .collect()
            };
            let cliques: Vec<Vec<usize>> = (0..grid[0] * grid[1]).map(members).collect();
            (Placement::window([high, wide]), grid, cliques)
        } else {
            let mut members: Vec<usize> = (0..nodes).collect();
            members.shuffle(random);
            let listed = Array::from_shape_fn(IxDyn(&[1, nodes]), |at| members[at[1]] as i64);
            (Placement::Cliques(listed), vec![1], vec![members])
        };
        let (mut unary, centre) = (vec![INF; nodes * labels], random.random_range(0..labels));
        for row in unary.chunks_mut(labels) {
            for _ in 0..usable {
                let label = if random.random_bool(0.7) {
                    (centre + random.random_range(0..4)) % labels
                } else {
                    random.random_range(0..labels)
                };
                row[label] = random.random_range(0..10).into();
            }
        }
        let values: Vec<f64> = match random.random_range(0..4) {
            0 => draw(random, nodes * labels, 8, 0.0).iter().map(|value| value / 2.0).collect(),
            1 => draw(random, labels, 8, 0.0).repeat(nodes),
            _ => (0..nodes * labels).map(|at| (at % labels) as f64).collect(),
        };
        let is_shared = values.chunks(labels).all(|row| row == &values[..labels]);
        let given = if is_shared {
            array(&[], &[labels], &values[..labels])
        } else {
            array(&shape, &[labels], &values)
        };
        let (hard, signed) =
            [(true, false), (false, true), (false, false)][random.random_range(0..3)];
        let weights: Vec<f64> = draw(random, cliques.len(), 4, 0.0)
            .iter()
            .map(|weight| weight - f64::from(signed && kind != 12))
            .collect();
        let weights = if random.random() { weights } else { vec![1.0; cliques.len()] };
        let (potential, oracle) = potential(random, kind, &grid, cliques[0].len(), labels, hard);
        let mut model = Model::new(array(&shape, &[labels], &unary).view())
            .unwrap()
            .with_values(given.view())
            .unwrap();
        match weights.iter().all(|&weight| weight == 1.0) {
            true => model.add(potential, placement).unwrap(),
            false => model.add_weighted(potential, placement, array(&grid, &[], &weights)).unwrap(),
        };
        Self { model, unary, values, cliques, weights, oracle }
    }

    pub fn energy(&self, labelling: &[u32]) -> f64 {
        let at = |node: usize| node * self.model.labels() + labelling[node] as usize;
        let cliques = self.cliques.iter().enumerate().filter(|(c, _)| self.weights[*c] != 0.0).map(
            |(c, members)| {
                let (labels, mut values): (Vec<_>, Vec<_>) = members
                    .iter()
                    .map(|&node| (labelling[node] as usize, self.values[at(node)]))
                    .unzip();
                if let [p, q] = members[..] {
                    let value =
                        |node: usize, label: usize| self.values[node * self.model.labels() + label];
                    values.extend([value(p, labels[1]), value(q, labels[0])]);
                }
                self.weights[c] * (self.oracle)(c, &labels, &values)
            },
        );
        cliques.chain((0..labelling.len()).map(|node| self.unary[at(node)])).sum()
    }

    /// The least energy with each node held at each label, by trying every labelling.
    pub fn min_marginals(&self) -> Vec<f64> {
        let labels = self.model.labels();
        let allowed: Vec<Vec<u32>> = self
            .unary
            .chunks(labels)
            .map(|row| (0..labels as u32).filter(|&l| row[l as usize] < INF).collect())
            .collect();
        let mut least = vec![INF; self.unary.len()];
        for mut index in 0..allowed.iter().map(Vec::len).product() {
            let pick = |choices: &Vec<u32>| {
                let choice = choices[index % choices.len()];
                index /= choices.len();
                choice
            };
            let labelling: Vec<u32> = allowed.iter().map(pick).collect();
            let energy = self.energy(&labelling);
            for (node, &label) in labelling.iter().enumerate() {
                least[node * labels + label as usize] =
                    energy.min(least[node * labels + label as usize]);
            }
        }
        least
    }
}
