//! The paper's subgradient rule, as it is.

use super::Subsolver;
use crate::base::error::Result;
use crate::base::schedule::{Claim, Stall, Step};
use crate::dual::{Certificate, Subgradient};
use crate::kernel::zip;
use crate::model::nodes::Label;
use crate::solve::Status;
use crate::solve::relaxation::Turn;
use crate::solve::run::Run;
use crate::solve::tuning::stopping::ENOUGH_FOR_THE_PAPER;
use crate::solve::tuning::subgradient::*;

/// Each step is one iteration.
pub struct SubgradientMaster {
    master: Subgradient,
    stall: Stall,
    /// The last labelling that was read off the slaves.
    labels: Vec<Label>,
    /// The work that merging may take, and what merging the last labelling would have.
    credit: u64,
    merging_work: u64,
}

impl Default for SubgradientMaster {
    fn default() -> Self {
        let stall = Stall::after(LEAST_ITERATIONS);
        Self {
            master: Subgradient::default(),
            stall,
            labels: Vec::new(),
            credit: 0,
            merging_work: 0,
        }
    }
}

impl Subsolver<'_> for SubgradientMaster {
    fn name(&self) -> &'static str {
        "subgradient"
    }

    fn claim(&self, _: &Run) -> Claim {
        Claim::Next
    }

    fn step(&mut self, run: &mut Run) -> Result<Step> {
        if self.labels.is_empty() {
            self.labels.clone_from(&run.best.labels);
        }
        run.on_relaxation(|turn| self.iterate(turn))
    }
}

impl SubgradientMaster {
    fn iterate(&mut self, turn: &mut Turn) -> Result<()> {
        let (dual, run) = (&turn.relaxation.dual, &mut *turn.run);
        let Some(value) = self.master.solve_slaves(dual, run.survey, &run.interrupt) else {
            return Ok(());
        };
        run.raise(Certificate { margin: 0.0, ..value });
        turn.charge_all(2);
        self.read_labelling(turn);
        if self.master.is_at_best() && value.margin > NEGLIGIBLE * turn.run.gap() {
            turn.certify()?;
        }
        let (dual, run) = (&mut turn.relaxation.dual, &mut *turn.run);
        if run.end_iteration().is_break() {
            return Ok(());
        }
        let has_moved = self.master.step(dual, run.target() - run.survey.floor);
        let has_stalled =
            self.stall.check(run.iterations() as u64, run.gap(), ENOUGH_FOR_THE_PAPER);
        if !has_moved || has_stalled && !run.is_limited() {
            self.master.write_labelling(dual, 0, &mut self.labels);
            run.best.offer(&self.labels);
            run.status = Some(Status::Converged);
            turn.certify()?;
        }
        Ok(())
    }

    /// Merges the slaves' minimisers with the best labelling as often as that is affordable.
    fn read_labelling(&mut self, turn: &mut Turn) {
        self.credit += turn.relaxation.sweep_work() / MERGING_SHARE;
        let run = &mut *turn.run;
        let compares = run.iterations().is_multiple_of(COMPARE_EVERY);
        if self.merging_work > self.credit && !compares {
            return;
        }
        self.master.write_labelling(&turn.relaxation.dual, run.iterations(), &mut self.labels);
        let changes = zip!(0.., &self.labels, &run.best.labels).filter(|(_, new, old)| new != old);
        let changes: Vec<(u32, Label)> = changes.map(|(node, &label, _)| (node, label)).collect();
        let nodes = self.labels.len();
        let rate = if nodes <= SMALL_MODEL { 0 } else { MERGING_WORK };
        self.merging_work =
            rate * (changes.len() * (1 + run.model.memberships() / nodes.max(1))) as u64;
        if self.merging_work <= self.credit {
            self.credit -= self.merging_work;
            turn.adopt(&turn.relaxation.all.clone(), changes);
        } else if compares {
            run.best.offer(&self.labels);
        }
    }
}
