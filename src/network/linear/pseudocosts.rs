//! Choosing the column to branch on, by what branching on it has gained so far.

use super::program::Program;
use super::separation::INTEGRALITY;
use super::simplex::Simplex;
use crate::network::support::{Meter, Metered};

/// For each column and each value that it was fixed at: the sum of the objective's rises per unit
/// that the column moved, and their number.
pub struct Pseudocosts(Vec<[(f64, u32); 2]>);

impl Pseudocosts {
    pub fn new(width: usize) -> Self {
        Self(vec![Default::default(); width])
    }

    /// Records that moving `column` from `from` to `value` raised the objective by `rise`.
    pub fn record(&mut self, column: usize, from: f64, value: usize, rise: f64) {
        let (sum, count) = &mut self.0[column][value];
        (*sum, *count) = (*sum + rise.max(0.0) / (value as f64 - from).abs(), *count + 1);
    }

    /// The rises to expect from fixing a column at 0 and at 1. Its cost stands in for what is unknown.
    fn rises(&self, program: &Program, column: usize, from: f64) -> [f64; 2] {
        [0, 1].map(|value| {
            let (sum, count) = self.0[column][value];
            let rate = if count > 0 {
                sum / f64::from(count)
            } else {
                program.objective.costs[column].abs()
            };
            rate * (value as f64 - from).abs()
        })
    }

    /// A fractional column, and the value to try first. Columns that have been branched on go first.
    pub fn choose(
        &self,
        program: &Program,
        simplex: &Simplex,
        cutoff: f64,
        meter: &mut Meter,
    ) -> Metered<Option<(usize, usize)>> {
        let gap = cutoff - simplex.objective;
        let least = 1e-6 * if gap.is_finite() { gap } else { 1.0 };
        let score = |rises: [f64; 2]| rises[0].max(least) * rises[1].max(least);
        let values = simplex.values[..program.width()].iter().copied().enumerate();
        let fractional =
            values.filter(|&(_, value)| value > INTEGRALITY && value < 1.0 - INTEGRALITY);
        let mut candidates = Vec::from_iter(
            fractional.map(|(column, from)| (self.rises(program, column, from), column, from)),
        );
        meter.spend(program.width() + 60 * candidates.len())?;
        candidates.sort_by(|a, b| score(b.0).total_cmp(&score(a.0)));
        for (rises, column, _) in &mut candidates {
            if self.0[*column].iter().all(|&(_, count)| count == 0) {
                *rises = [0.0; 2];
            }
        }
        let best = candidates.into_iter().min_by(|a, b| score(b.0).total_cmp(&score(a.0)));
        Ok(best.map(|(rises, column, _)| (column, usize::from(rises[1] <= rises[0]))))
    }
}
