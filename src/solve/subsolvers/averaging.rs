//! The paper's min-marginal averaging, as it is.

use super::Subsolver;
use crate::base::error::Result;
use crate::base::schedule::{Claim, Stall, Step};
use crate::dual::Recipe;
use crate::slave::Direction;
use crate::solve::Status;
use crate::solve::relaxation::{Relaxation, Turn};
use crate::solve::run::Run;
use crate::solve::tuning::stopping::ENOUGH_FOR_THE_PAPER;
use crate::solve::tuning::subgradient::LEAST_AVERAGING_ITERATIONS;

/// Each step is a pass in each direction, a rounding and a certificate.
pub struct Averaging(Stall);

impl Default for Averaging {
    fn default() -> Self {
        Self(Stall::after(LEAST_AVERAGING_ITERATIONS))
    }
}

impl Subsolver<'_> for Averaging {
    fn name(&self) -> &'static str {
        "averaging"
    }

    fn claim(&self, _: &Run) -> Claim {
        Claim::Next
    }

    fn step(&mut self, run: &mut Run) -> Result<Step> {
        let work = run.on_relaxation(|turn| {
            let finished = iterate(turn);
            turn.certify()?;
            if finished.is_none() {
                turn.run.end(turn.run.interruption());
            }
            Ok(())
        })?;
        let has_stalled =
            self.0.check(run.iterations() as u64 + 1, run.gap(), ENOUGH_FOR_THE_PAPER);
        if has_stalled && !run.is_limited() {
            run.end(Status::Converged);
        }
        Ok(Step::of(work))
    }
}

fn iterate(turn: &mut Turn) -> Option<()> {
    let Relaxation { dual, all, .. } = &mut *turn.relaxation;
    for direction in Direction::BOTH {
        dual.average(all, direction, &Recipe::PLAIN, &turn.interrupt)?;
    }
    turn.charge_all(4);
    turn.round(&turn.relaxation.all.clone()).map(drop)
}
