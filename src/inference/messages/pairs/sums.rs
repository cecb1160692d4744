//! What batches of pairs add to the bounds of `bounds`.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::{LANES, Lanes, Pairs, each, has_one_table};
use crate::base::number::lesser;
use crate::inference::messages::bounds::{Totals, raise};
use crate::inference::messages::product::LogProduct;
use crate::inference::messages::{Messages, with_rows};
use crate::network::sums::{Meter, Metered};

/// More than underflow can take from the sum over a table.
const UNDERFLOW: f64 = 1e-300;

impl Pairs<'_> {
    pub fn total(&self, all: &Messages, meter: &mut Meter) -> Metered<Totals> {
        let (count, mut totals, level) = (self.batches.len(), Totals::default(), Level::new());
        for first in (0..count).step_by(self.piece()) {
            let batches = first..count.min(first + self.piece());
            meter.spend(batches.len() * self.batch_entries() * 2 * LANES)?;
            with_rows!(all.model.labels(), |row| {
                let rows = [[0.0; LANES]; 4].map(row);
                dispatch!(level, _ => self.add(batches, all, rows, &mut totals));
            });
        }
        Ok(totals)
    }

    #[inline(always)]
    fn add(
        &self,
        batches: Range<usize>,
        all: &Messages,
        rows: [impl AsMut<[Lanes]>; 4],
        totals: &mut Totals,
    ) {
        let [mut a, mut b, mut over_a, mut over_b] = rows;
        let (a, b, over_a, over_b) = (a.as_mut(), b.as_mut(), over_a.as_mut(), over_b.as_mut());
        let (width, mut costs) = (a.len(), vec![[0.0; LANES]; self.entries()]);
        let [mut estimate, mut norms, mut leasts] = [LogProduct::ONE; 3];
        let [mut least_cost, mut means, mut energies, mut shifts] = [[0.0; LANES]; 4];
        let (mut power, first, is_uniform) = (1, batches.start, has_one_table(self.term));
        for at in batches {
            let (batch, messages) = (&self.batches[at], &self.messages[2 * at * width..]);
            let (to_a, to_b) = messages[..2 * width].split_at(width);
            let table = &self.weights[batch.table..][..costs.len()];
            if at == first || !is_uniform {
                least_cost = self.tabulate(batch, &mut costs);
            }
            shifts = plus(shifts, batch.counted(least_cost, 0.0));
            gather(&all.beliefs, &batch.nodes[0], a);
            gather(&all.beliefs, &batch.nodes[1], b);
            let mean = self.sum(
                a,
                b,
                #[inline(always)]
                |at, chance| charge(chance, costs[at]),
            );
            means = plus(means, batch.counted(mean, 0.0));

            let least = [least_of(to_a), least_of(to_b)];
            leasts.times(batch.counted(times(least[0], least[1]), 1.0));
            tilt(a, to_a, least[0], 1, over_a);
            tilt(b, to_b, least[1], 1, over_b);
            let total = self.sum(
                over_a,
                over_b,
                #[inline(always)]
                |at, chance| times(chance, table[at]),
            );
            let total = plus(total, [UNDERFLOW; LANES]);
            estimate.times(batch.counted(total, 1.0));
            let cost = self.sum(
                over_a,
                over_b,
                #[inline(always)]
                |at, chance| charge(times(chance, table[at]), costs[at]),
            );
            energies = plus(energies, batch.counted(each(cost, total, |a, b| a / b), 0.0));

            let mut degree = 1;
            for &node in batch.nodes.as_flattened() {
                degree = degree.max(all.degrees[node as usize]);
            }
            if degree != power {
                totals.upper.add(norms.ln() / f64::from(power));
                (power, norms) = (degree, LogProduct::ONE);
            }
            tilt(a, to_a, least[0], power, over_a);
            tilt(b, to_b, least[1], power, over_b);
            let norm = self.sum(
                over_a,
                over_b,
                #[inline(always)]
                |at, chance| {
                    times(chance, raise(each(table[at], chance, |weight, _| weight.into()), power))
                },
            );
            norms.times(batch.counted(plus(norm, [UNDERFLOW; LANES]), 1.0));
        }
        let scale = -leasts.ln() - shifts.iter().sum::<f64>();
        totals.lower.add(-means.iter().sum::<f64>());
        totals.estimate.add(estimate.ln() + scale);
        totals.upper.add(norms.ln() / f64::from(power) + scale);
        totals.energy.add(energies.iter().sum());
    }

    /// Sums a `term` of each entry of the table and its chance, for independent labels.
    #[inline(always)]
    fn sum(&self, a: &[Lanes], b: &[Lanes], term: impl Fn(usize, Lanes) -> Lanes) -> Lanes {
        let (width, mut sum) = (a.len(), [0.0; LANES]);
        if self.potts.is_none() {
            for (first, &a) in a.iter().enumerate() {
                for (second, &b) in b.iter().enumerate() {
                    sum = plus(sum, term(first * width + second, times(a, b)));
                }
            }
            return sum;
        }
        // Subtracting would lose a small chance of unequal labels.
        let [mut unequal, mut before_a, mut before_b] = [[0.0; LANES]; 3];
        for label in 0..width {
            sum = plus(sum, times(a[label], b[label]));
            unequal = plus(unequal, plus(times(a[label], before_b), times(b[label], before_a)));
            (before_a, before_b) = (plus(before_a, a[label]), plus(before_b, b[label]));
        }
        plus(term(0, sum), term(1, unequal))
    }
}

/// A chance times a cost. An infinite cost without a chance adds nothing.
#[inline(always)]
fn charge(chances: Lanes, costs: Lanes) -> Lanes {
    each(chances, costs, |chance, cost| chance * if chance > 0.0 { cost } else { 0.0 })
}

#[inline(always)]
fn least_of(message: &[Lanes<f32>]) -> Lanes {
    let mut least = [f64::MAX; LANES];
    for &value in message {
        least = each(least, value, |least, value| lesser(least, value.into()));
    }
    least
}

/// Sets `tilted` to a belief over the `power` of a message, whose `least` entry is scaled to 1.
#[inline(always)]
fn tilt(belief: &[Lanes], message: &[Lanes<f32>], least: Lanes, power: u32, tilted: &mut [Lanes]) {
    for label in 0..belief.len() {
        let ratio = each(least, message[label], |least, value| least / f64::from(value));
        tilted[label] = times(belief[label], raise(ratio, power));
    }
}

#[inline(always)]
fn plus(a: Lanes, b: Lanes) -> Lanes {
    each(a, b, |a, b| a + b)
}

#[inline(always)]
fn times(a: Lanes, b: Lanes<impl Copy + Into<f64>>) -> Lanes {
    each(a, b, |a, b| a * b.into())
}

/// Copies the beliefs of `nodes` into the lanes of `row`.
#[inline(always)]
fn gather(beliefs: &[f64], nodes: &Lanes<u32>, row: &mut [Lanes]) {
    for lane in 0..LANES {
        let belief = &beliefs[nodes[lane] as usize * row.len()..][..row.len()];
        for label in 0..row.len() {
            row[label][lane] = belief[label];
        }
    }
}
