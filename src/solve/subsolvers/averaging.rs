//! The paper's min-marginal averaging, as it is.

use super::Subsolver;
use crate::base::error::Result;
use crate::base::schedule::{Claim, Stall, Step};
use crate::dual::UpdateRule;
use crate::slave::Direction;
use crate::solve::Status;
use crate::solve::relaxation::{Relaxation, Turn};
use crate::solve::run::Run;
use crate::solve::tuning::stopping::{ENOUGH_FOR_THE_PAPER, ENOUGH_LATE};
use crate::solve::tuning::subgradient::{CREEPING, LEAST_AVERAGING_ITERATIONS};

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
        let step = run.on_relaxation(|turn| {
            let finished = iterate(turn);
            turn.certify()?;
            if finished.is_none() {
                turn.run.end(turn.run.interruption());
            }
            Ok(())
        })?;
        let done = run.iterations() as u64 + 1;
        let enough = if done < CREEPING { ENOUGH_FOR_THE_PAPER } else { ENOUGH_LATE };
        let has_stalled = self.0.check(done, run.gap(), enough);
        if has_stalled && !run.is_limited() {
            run.end(Status::Converged);
        }
        Ok(step)
    }
}

fn iterate(turn: &mut Turn) -> Option<()> {
    let Relaxation { dual, all, .. } = &mut *turn.relaxation;
    for direction in Direction::BOTH {
        dual.average(all, direction, &UpdateRule::PLAIN, &turn.interrupt)?;
    }
    turn.charge_all(4);
    turn.round(&turn.relaxation.all.clone()).map(drop)
}
