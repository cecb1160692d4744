//! Finding the constraints of a network that a fractional labelling violates.

use rustc_hash::FxHashSet;

use super::formulation::Formulation;
use super::program::Row;
use crate::network::incumbent::Problem;
use crate::network::support::{Meter, Metered};
use crate::network::tables::{Conflicts, Network, expand};
use crate::network::tuning::linear::*;

/// A share this close to 0 or 1 is that.
pub const INTEGRALITY: f64 = 1e-6;

pub struct Separator {
    conflicts: Conflicts,
    /// The tables of more than two nodes that forbid an entry.
    larger: Vec<usize>,
}

impl Separator {
    pub fn new(problem: &Problem, meter: &mut Meter) -> Metered<Self> {
        let Problem { network, incidence, .. } = problem;
        let forbids = |&factor: &usize| {
            network.scope(factor).len() > 2 && network.table(factor).contains(&f64::INFINITY)
        };
        let larger = network.factors().filter(forbids).collect();
        Ok(Self { conflicts: Conflicts::of(network, incidence, meter)?, larger })
    }

    /// Rows that the slots' `shares` violate. If those are integral and infeasible, there are some.
    pub fn cuts(
        &mut self,
        network: &Network,
        formulation: &Formulation,
        shares: &[f64],
        meter: &mut Meter,
    ) -> Metered<Vec<Row>> {
        let mut sets = self.cliques(shares, meter)?;
        if sets.len() <= network.node_count() / NODES_PER_CLIQUE {
            for &factor in &self.larger {
                sets.extend(nogood(network, factor, shares, meter)?);
            }
        }
        meter.spend(sets.iter().map(|(slots, _)| 100 + 30 * slots.len()).sum())?;
        let nodes = &self.conflicts.nodes;
        Ok(sets
            .iter()
            .map(|(slots, most)| formulation.at_most(network, nodes, slots, *most))
            .collect())
    }

    /// Maximal cliques of the conflict graph whose shares sum to more than 1, grown greedily.
    fn cliques(&mut self, shares: &[f64], meter: &mut Meter) -> Metered<Vec<(Vec<u32>, f64)>> {
        let share = |slot: u32| shares[slot as usize];
        let is_taken = |slot: u32| share(slot) > INTEGRALITY;
        let (mut found, mut known) = (Vec::new(), FxHashSet::default());
        let (mut clique, mut candidates) = (Vec::new(), Vec::new());
        let mut covered = vec![false; shares.len()];
        meter.spend(2 * shares.len())?;
        for seed in (0..shares.len() as u32).filter(|&slot| is_taken(slot)) {
            let (rivals, nodes) = (&self.conflicts.rivals[seed as usize], &self.conflicts.nodes);
            if covered[seed as usize] {
                continue;
            }
            candidates.clear();
            candidates.extend(rivals.iter().filter(|&&rival| is_taken(rival)));
            meter.spend(10 + rivals.len() + 15 * candidates.len())?;
            // Starting with the seed's own node would only find that node's row again.
            let is_foreign = |slot: u32| nodes[slot as usize] != nodes[seed as usize];
            candidates.sort_by(|&a, &b| share(b).total_cmp(&share(a)));
            let Some(first) = candidates.iter().position(|&slot| is_foreign(slot)) else {
                continue;
            };
            candidates[..=first].rotate_right(1);
            clique.clear();
            clique.push(seed);
            meter.spend(self.conflicts.grow(&mut clique, &mut candidates))?;
            if clique.iter().map(|&slot| share(slot)).sum::<f64>() < 1.0 + LEAST_VIOLATION {
                continue;
            }
            candidates.extend(&self.conflicts.rivals[seed as usize]);
            for &slot in &clique[1..] {
                covered[slot as usize] = true;
                meter.spend(self.conflicts.keep_rivals(slot, &mut candidates))?;
            }
            meter.spend(self.conflicts.grow(&mut clique, &mut candidates))?;
            clique.sort_unstable();
            if known.insert(clique.clone()) {
                found.push((clique.clone(), 1.0));
            }
        }
        Ok(found)
    }
}

/// If a table forbids the labels with the largest shares, and they nearly are all taken: a box of
/// forbidden entries around them, as its slots and the most of them that can be taken.
fn nogood(
    network: &Network,
    factor: usize,
    shares: &[f64],
    meter: &mut Meter,
) -> Metered<Option<(Vec<u32>, f64)>> {
    let (scope, table) = (network.scope(factor), network.table(factor));
    meter.spend(8 * scope.len())?;
    let (mut entry, mut missing) = (0, 0.0);
    let mut lightest = (f64::INFINITY, 0, 0);
    for &node in scope {
        let own = &shares[network.slots(node)];
        let label = super::likeliest(own);
        (entry, missing) = (entry * own.len() + label, missing + 1.0 - own[label]);
        lightest = if own[label] < lightest.0 { (own[label], node, label) } else { lightest };
    }
    // At most one node of a violated entry has half its share or less, and so may lack the largest.
    let (largest, node, label) = lightest;
    let (own, stride) = (&shares[network.slots(node)], network.stride(scope, node));
    let violated = (0..own.len()).find_map(|other| {
        let at = entry - label * stride + other * stride;
        (missing + largest - own[other] < 1.0 - LEAST_VIOLATION && table[at] == f64::INFINITY)
            .then_some(at)
    });
    let Some(entry) = violated else { return Ok(None) };
    let (mut entries, mut slots) = (vec![entry], Vec::new());
    for &node in scope {
        let (stride, count) = (network.stride(scope, node), network.label_count(node));
        meter.spend(50 + count * entries.len())?;
        entries.iter_mut().for_each(|at| *at -= entry / stride % count * stride);
        let forbids =
            |&label: &usize| entries.iter().all(|at| table[at + label * stride] == f64::INFINITY);
        let labels = Vec::from_iter((0..count).filter(forbids));
        expand(&mut entries, labels.len(), |rank| labels[rank] * stride);
        slots.extend(labels.iter().map(|label| (network.slots(node).start + label) as u32));
    }
    Ok(Some((slots, scope.len() as f64 - 1.0)))
}
