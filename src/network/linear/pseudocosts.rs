//! Choosing the column to branch on, by reliability branching (Achterberg, Koch and Martin, 2005).

use super::program::Program;
use super::separation::INTEGRALITY;
use super::simplex::{Ending, Simplex};
use crate::network::support::{Meter, Metered};
use crate::network::tuning::linear::*;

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

    /// A fractional column, and the value to try first. Columns that have seldom been branched on
    /// are first tried out with a few pivots.
    pub fn choose(
        &mut self,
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
        let is_unreliable = |own: &[(f64, u32); 2]| own.iter().any(|&(_, count)| count < RELIABLE);
        let mut trials = 0;
        for (rises, column, from) in &mut candidates {
            if is_unreliable(&self.0[*column]) && trials < MOST_TRIALS {
                trials += 1;
                for value in [0, 1] {
                    let rise = trial(program, simplex, *column, value, cutoff, meter)?;
                    rises[value] = rise;
                    if rise.is_finite() {
                        self.record(*column, *from, value, rise);
                    }
                }
            } else if self.0[*column].iter().all(|&(_, count)| count == 0) {
                *rises = [0.0; 2];
            }
        }
        let best = candidates.into_iter().min_by(|a, b| score(b.0).total_cmp(&score(a.0)));
        Ok(best.map(|(rises, column, _)| (column, usize::from(rises[1] <= rises[0]))))
    }
}

/// How far a few pivots raise the objective, up to the cutoff, once `column` is fixed.
fn trial(
    program: &Program,
    simplex: &Simplex,
    column: usize,
    value: usize,
    cutoff: f64,
    meter: &mut Meter,
) -> Metered<f64> {
    let mut copy = simplex.clone();
    copy.ranges[column] = [value as f64; 2];
    meter.spend(3 * simplex.size())?;
    let until = meter.spent() + TRIAL_WORK * simplex.size() as u64;
    let reached = match copy.solve(program, cutoff, until, meter)? {
        Ending::Infeasible(_) => cutoff,
        _ => copy.objective.min(cutoff),
    };
    Ok(reached - simplex.objective)
}
