//! Handing a model with two labels to the engine for minimum cuts, if it is nearly submodular.

use super::Subsolver;
use crate::base::error::Result;
use crate::base::schedule::{Claim, Step};
use crate::cut::{Cut, Submodular};
use crate::dual::Certificate;
use crate::solve::run::Run;

/// Capacities go up to this many times the best energy above the floor, so that they still serve
/// after most changes to the unary costs.
const HEADROOM: f64 = 4.0;
/// The most cuts that look for the multipliers of pairs that are not submodular. Each halves the
/// uncertainty of one that lies within its range, and costs little from the last flow.
const MAX_ROUNDS: usize = 24;

/// Each step is one cut, the first from the last solve's flow if that serves.
///
/// Whole numbers cannot hold costs of every size. If a cut proves nothing, the energy that it found
/// gives the next a finer scale, until that stops helping.
pub struct MinimumCut {
    last_ceiling: f64,
    rounds: usize,
    /// A cut whose multipliers have moved.
    tightened: Option<Cut>,
}

impl Default for MinimumCut {
    fn default() -> Self {
        Self { last_ceiling: f64::INFINITY, rounds: 0, tightened: None }
    }
}

fn ceiling(run: &Run) -> f64 {
    HEADROOM * run.gap().max(run.target() - run.survey.floor)
}

impl MinimumCut {
    fn build(&mut self, run: &Run) -> Option<Cut> {
        (self.last_ceiling, self.rounds) = (0.0, 0);
        let problem = Submodular::new(run.model, &run.interrupt)?;
        self.last_ceiling = ceiling(run);
        let typical = if problem.is_exact() { 0.0 } else { run.typical_cost() };
        // The other engines may need less memory, and say so themselves if not.
        Cut::new(&problem, [self.last_ceiling, typical], &run.interrupt).unwrap_or_default()
    }
}

impl Subsolver<'_> for MinimumCut {
    fn name(&self) -> &'static str {
        "cut"
    }

    fn claim(&self, run: &Run) -> Claim {
        let is_finer = ceiling(run) < self.last_ceiling / 2.0 && self.rounds < MAX_ROUNDS;
        if is_finer || self.tightened.is_some() { Claim::Next } else { Claim::Idle }
    }

    fn step(&mut self, run: &mut Run) -> Result<Step> {
        let kept = run.warm.cut.take().filter(|cut| cut.serves(run.model));
        if run.proof().is_some() {
            run.warm.cut = kept;
            return Ok(Step::of(1));
        }
        let cut = self.tightened.take().or(kept).or_else(|| self.build(run));
        let Some(mut cut) = cut else { return Ok(Step::default()) };
        let outcome = cut.solve(&run.model.nodes, &run.interrupt)?;
        if *outcome.labels != *run.best.labels {
            run.best.offer(&outcome.labels);
        }
        // A part is rounded by three subtractions and a weight, and the bound a few times more.
        let margin = run.survey.rounding + 8.0 * f64::EPSILON * outcome.flow.abs();
        let bound = run.survey.floor + (outcome.flow - margin);
        run.raise(Certificate { bound, margin: margin + outcome.rounding });
        let has_ended = run.end_iteration().is_break();
        if has_ended && outcome.is_finished {
            run.warm.cut = Some(cut);
        } else if !has_ended && self.rounds < MAX_ROUNDS && cut.tighten(&outcome.labels) {
            (self.tightened, self.rounds) = (Some(cut), self.rounds + 1);
        }
        Ok(Step::of(outcome.work + 1))
    }

    fn is_serial(&self) -> bool {
        true
    }
}
