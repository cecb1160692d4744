//! Gibbs sampling of one strip after another.
//!
//! Along a strip, the state is a label and the length of its run so far. A forward pass sums over
//! the states. The backward pass draws the new labels, and also gives each node's distribution
//! given the other strips, whose average is far less noisy than that of the labels.

use std::ops::Range;

use rand::Rng;
use rand::rngs::SmallRng;

use super::layout::{Layout, Strips};
use crate::base::number::least;
use crate::inference::conditionals::Conditionals;
use crate::inference::messages::{normalise, with_rows};
use crate::model::nodes::Label;
use crate::network::sums::{Meter, Metered, draw};

/// A labelling of finite energy, and the memory that its updates use.
pub struct State<'a> {
    pub layout: &'a Layout<'a>,
    pub now: Conditionals<'a>,
    pub rng: SmallRng,
    /// For each site of the strip at hand, each run and each label: its weight, and the sum of all
    /// ways to reach it.
    weights: Vec<f64>,
    forward: Vec<f64>,
    backward: Vec<f64>,
}

impl<'a> State<'a> {
    pub fn new(layout: &'a Layout<'a>, now: Conditionals<'a>, rng: SmallRng) -> Self {
        let (weights, forward, backward) = Default::default();
        Self { layout, now, rng, weights, forward, backward }
    }

    /// Draws new labels for all strips along one axis, and adds `weight` times each node's
    /// distribution to its row of `sums`, unless that is 0.
    pub fn sweep(
        &mut self,
        strips: &Strips,
        weight: f64,
        sums: &mut [f64],
        meter: &mut Meter,
    ) -> Metered {
        let (width, runs) = (self.layout.width, strips.longest_run.max(2));
        let (mut start, mut outside) = (1, &strips.outside[..]);
        for &end in &strips.ends {
            let sites = start..end;
            with_rows!(width, [2, 4, 6, 8], |row| {
                let [mut a, mut b] = [0.0; 2].map(row);
                self.weigh(strips, sites.clone(), runs, &mut outside, &mut a[..], meter)?;
                if self.sum_forwards(runs, &mut a[..], &mut b[..]) {
                    self.draw_backwards(strips, sites.clone(), runs, &mut a[..]);
                    if weight > 0.0 {
                        let nodes = strips.sites[sites].iter().map(|site| site.node);
                        self.sum_backwards(nodes, runs, weight, sums, [&mut a[..], &mut b[..]]);
                    }
                }
            });
            start = end;
        }
        Ok(())
    }

    #[inline(always)]
    fn weigh(
        &mut self,
        strips: &Strips,
        sites: Range<usize>,
        runs: usize,
        outside: &mut &[u32],
        row: &mut [f64],
        meter: &mut Meter,
    ) -> Metered {
        let (layout, width, labels) = (self.layout, row.len(), self.layout.model.labels());
        self.weights.clear();
        self.weights.resize(sites.len() * runs * width, 1.0);
        for (step, at) in sites.enumerate() {
            let (before, site) = (strips.sites[at - 1], strips.sites[at]);
            let mut work = 10 + 5 * runs * width + 8 * (site.links - before.links);
            if site.others == before.others {
                row.copy_from_slice(&layout.unary[site.node as usize * width..][..width]);
            } else {
                layout.model.nodes.write_costs(site.node, row);
                for &(index, clique) in &strips.others[before.others..site.others] {
                    work += self.now.add_costs(
                        index as usize,
                        clique as usize,
                        site.node,
                        &mut row[..labels],
                    );
                }
                let shift = least(row);
                row.iter_mut().for_each(|cost| *cost = (shift - *cost).exp());
            }
            meter.spend(work)?;
            let weights = &mut self.weights[step * runs * width..][..runs * width];
            for link in &strips.links[before.links..site.links] {
                let weights = &mut weights[(link.run as usize - 1) * width..][..width];
                let reward = |label| layout.weights[link.weights + label * link.stride as usize];
                let members = outside.split_off(..link.outside as usize).expect("filed together");
                let Some((&first, others)) = members.split_first() else {
                    match link.stride {
                        0 => weights.iter_mut().for_each(|weight| *weight *= reward(0)),
                        _ => (0..labels).for_each(|label| weights[label] *= reward(label)),
                    }
                    continue;
                };
                let label = self.now.labels[first as usize];
                if others
                    .iter()
                    .fold(true, |all, &node| all & (self.now.labels[node as usize] == label))
                {
                    weights[label as usize] *= reward(label as usize);
                }
            }
            // A run earns the rewards of all shorter ones too.
            for weights in weights.chunks_exact_mut(width) {
                row.iter_mut().zip(&*weights).for_each(|(product, weight)| *product *= weight);
                weights.copy_from_slice(row);
            }
        }
        Ok(())
    }

    /// Fills `forward`, and says whether the sums stayed within the range of `f64`.
    #[inline(always)]
    fn sum_forwards(&mut self, runs: usize, totals: &mut [f64], others: &mut [f64]) -> bool {
        let (width, size) = (totals.len(), runs * totals.len());
        self.forward.clear();
        self.forward.extend_from_slice(&self.weights);
        self.forward[width..size].fill(0.0);
        for first in (0..self.forward.len()).step_by(size) {
            let (here, later) = self.forward[first..].split_at_mut(size);
            add_up_runs(here, totals);
            let total: f64 = totals.iter().sum();
            if !total.is_normal() {
                return false;
            }
            let Some(next) = later.get_mut(..size) else { break };
            let scale = total.recip();
            add_up_others(totals, others);
            next[..width].iter_mut().zip(&*others).for_each(|(next, other)| *next *= other * scale);
            for run in 1..runs {
                let (next, shorter) =
                    (&mut next[run * width..][..width], &here[(run - 1) * width..][..width]);
                // The longest run also goes on.
                let (same, stays) = (&here[run * width..][..width], f64::from(run + 1 == runs));
                (0..width).for_each(|at| next[at] *= (shorter[at] + stays * same[at]) * scale);
            }
        }
        true
    }

    #[inline(always)]
    fn draw_backwards(
        &mut self,
        strips: &Strips,
        sites: Range<usize>,
        runs: usize,
        totals: &mut [f64],
    ) {
        let (width, size) = (totals.len(), runs * totals.len());
        let mut later: Option<(usize, usize)> = None;
        for (step, at) in sites.enumerate().rev() {
            let (here, chance) = (&self.forward[step * size..][..size], self.rng.random::<f64>());
            let (run, label) = match later {
                Some((run, label)) if run + 1 == runs => {
                    let [shorter, longest] = [run - 1, run].map(|run| here[run * width + label]);
                    (run - usize::from(chance * (shorter + longest) < shorter), label)
                }
                Some((run @ 1.., label)) => (run - 1, label),
                _ => {
                    add_up_runs(here, totals);
                    later.into_iter().for_each(|(_, label)| totals[label] = 0.0);
                    let label = draw(totals.iter().copied(), chance * totals.iter().sum::<f64>());
                    let own = (0..runs).map(|run| here[run * width + label]);
                    (draw(own, self.rng.random::<f64>() * totals[label]), label)
                }
            };
            later = Some((run, label));
            let (before, site) = (strips.sites[at - 1], strips.sites[at]);
            self.now.relabel(site.node, label as Label, &strips.others[before.others..site.others]);
        }
    }

    #[inline(always)]
    fn sum_backwards(
        &mut self,
        nodes: impl DoubleEndedIterator<Item = u32> + ExactSizeIterator,
        runs: usize,
        weight: f64,
        sums: &mut [f64],
        [totals, others]: [&mut [f64]; 2],
    ) {
        let (width, size) = (totals.len(), runs * totals.len());
        let labels = self.layout.model.labels();
        self.backward.clear();
        self.backward.resize(size, 1.0);
        let backward = &mut self.backward[..];
        for (step, node) in nodes.enumerate().rev() {
            let here = &mut self.forward[step * size..][..size];
            multiply_runs(here, backward, totals);
            let sums = &mut sums[node as usize * labels..][..labels];
            if normalise(totals).is_normal() {
                sums.iter_mut().zip(&*totals).for_each(|(sum, share)| *sum += weight * share);
            } else {
                sums[self.now.labels[node as usize] as usize] += weight;
            }
            let weights = &self.weights[step * size..][..size];
            multiply_runs(backward, weights, totals);
            let scale = totals.iter().sum::<f64>().recip();
            add_up_others(&backward[..width], others);
            for run in 0..runs {
                totals.copy_from_slice(&backward[(run + 1).min(runs - 1) * width..][..width]);
                let own = &mut backward[run * width..][..width];
                (0..width).for_each(|label| own[label] = (others[label] + totals[label]) * scale);
            }
        }
    }
}

/// Sets `totals` to the sum of the rows of `states`.
#[inline(always)]
fn add_up_runs(states: &[f64], totals: &mut [f64]) {
    totals.fill(0.0);
    for row in states.chunks_exact(totals.len()) {
        totals.iter_mut().zip(row).for_each(|(total, value)| *total += value);
    }
}

/// Multiplies `states` by `factors`, and then adds up its rows likewise.
#[inline(always)]
fn multiply_runs(states: &mut [f64], factors: &[f64], totals: &mut [f64]) {
    let width = totals.len();
    totals.fill(0.0);
    for (row, factors) in states.chunks_exact_mut(width).zip(factors.chunks_exact(width)) {
        for label in 0..width {
            row[label] *= factors[label];
            totals[label] += row[label];
        }
    }
}

/// Sets each of `others` to the sum of the other `values`. Subtracting would lose small ones.
#[inline(always)]
fn add_up_others(values: &[f64], others: &mut [f64]) {
    let (mut before, mut after) = (0.0, 0.0);
    for (other, value) in others.iter_mut().zip(values) {
        (*other, before) = (before, before + value);
    }
    for (other, value) in others.iter_mut().zip(values).rev() {
        (*other, after) = (*other + after, after + value);
    }
}
