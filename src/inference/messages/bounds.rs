//! What messages say about `log Z`: two bounds, and Bethe's estimate.
//!
//! With beliefs `q` and messages `m`, `Z` is a known scale times the mean under `q` of the product
//! of `g = exp(-cost) / m` over the cliques. Finner's inequality bounds that mean by the product of
//! the `p`-norms of the `g`, if no member of a clique is in more than its `p` cliques. Bethe's
//! estimate is the same with `p = 1`. The lower bound is the mean-field one, for `q`.

use super::product::LogProduct;
use super::{Group, Messages, for_each_row, normalise};
use crate::base::arrays::map_each;
use crate::base::error::Result;
use crate::base::number::Sum;
use crate::base::threads::Interrupt;
use crate::inference::energies::expectation;
use crate::inference::query::{Accuracy, Estimate, Margin, check_wanted};
use crate::model::survey::Survey;
use crate::network::sums::{Meter, Metered, Semiring, SumProduct};

/// What some cliques add to the lower bound, the estimate, the upper bound and the energy.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub lower: Sum,
    pub estimate: Sum,
    pub upper: Sum,
    pub energy: Sum,
}

impl Messages<'_> {
    /// The beliefs as an answer, and the number of cliques at each node. If interrupted, the bounds
    /// come from the cliques' least and greatest costs instead.
    pub fn finish(
        mut self,
        survey: &Survey,
        interrupt: &Interrupt,
    ) -> Result<(Estimate, Vec<u32>)> {
        let (model, width) = (self.model, self.model.labels());
        let bands = self.beliefs.chunks_mut(self.band_nodes * width);
        let of_nodes = map_each(bands.zip((0..).step_by(self.band_nodes)), |(rows, first)| {
            let (mut scale, [mut entropy, mut energy]) = (LogProduct::ONE, [Sum::default(); 2]);
            let mut costs = vec![0.0; width];
            for_each_row(rows, width, first, interrupt, |node, row| {
                if !model.nodes.is_masked(node) {
                    scale.times([normalise(row)]);
                    // Leaving out the least likely labels only lowers the bound.
                    entropy.add(row.iter().filter(|&&p| p > 1e-9).map(|p| -p * p.ln()).sum());
                    model.nodes.write_costs(node, &mut costs);
                    energy.add(expectation(row, &costs));
                }
            })?;
            Ok([scale.ln(), entropy.value(), energy.value()])
        });
        let of_nodes = of_nodes.into_iter().collect::<Result<Vec<_>>>()?;
        let [scale, entropy, energy] =
            [0, 1, 2].map(|at| of_nodes.iter().map(|sums| sums[at]).sum::<f64>());
        let (log_scale, mut energies) =
            (self.log_scale.value() + scale, vec![0.0; model.share_count()]);
        energies[0] = energy + model.constant;
        let free = entropy - energies[0];
        let bands = map_each(&self.bands, |groups| {
            let meter = &mut Meter::new(interrupt, u64::MAX);
            let mut total = |group: &Group| match group {
                Group::Pairs(pairs) => pairs.total(&self, meter),
                Group::Cliques(cliques) => cliques.total(&self, meter),
            };
            groups.iter().map(|(term, group)| Ok((*term, total(group)?))).collect()
        });
        let bands: Metered<Vec<Vec<_>>> = bands.into_iter().collect();
        let (mut lower, mut log_z, mut upper) = (free, log_scale, log_scale);
        if let Some(bands) = bands.ok().filter(|bands| !bands.is_empty()) {
            for (term, totals) in bands.into_iter().flatten() {
                lower += totals.lower.value();
                log_z += totals.estimate.value();
                upper += totals.upper.value();
                energies[model.share_of(term)] += totals.energy.value();
            }
        } else {
            check_wanted(interrupt)?;
            let likeliest = self.beliefs.chunks(width).map(likeliest);
            let shares = model.energies_of(&Vec::from_iter(likeliest));
            energies[1..].copy_from_slice(&shares[1..]);
            log_z = free - energies[1..].iter().sum::<f64>();
            (lower, upper) = (-shares.iter().sum::<f64>(), f64::INFINITY);
        }
        let plain = model.log_labellings() - survey.floor;
        // Infinite costs can make any of these sums NaN.
        let lower = if lower.is_nan() { f64::NEG_INFINITY } else { lower };
        let margin = Margin::new(model, survey);
        let bounds = margin.widen(lower, upper.min(plain));
        let log_z = log_z.min(bounds.1).max(bounds.0);
        let (samples, accuracy) = (Vec::new(), Accuracy::Approximate);
        let probabilities = self.beliefs;
        Ok((
            Estimate { probabilities, log_z, bounds, margin, energies, samples, accuracy },
            self.degrees,
        ))
    }
}

/// No less than the `power` of each of `bases`, which are at most 1.
#[inline(always)]
pub fn raise<const N: usize>(mut bases: [f64; N], mut power: u32) -> [f64; N] {
    let mut raised = [1.0; N];
    while power > 1 {
        if power & 1 == 1 {
            raised = product(raised, bases);
        }
        (bases, power) = (product(bases, bases), power / 2);
    }
    product(raised, bases)
}

#[inline(always)]
fn product<const N: usize>(mut a: [f64; N], b: [f64; N]) -> [f64; N] {
    for lane in 0..N {
        a[lane] = SumProduct::times(a[lane], b[lane]);
    }
    a
}

pub fn likeliest(row: &[f64]) -> u32 {
    (0..row.len()).fold(0, |best, at| if row[at] > row[best] { at } else { best }) as u32
}
