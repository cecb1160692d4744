//! Handing a submodular model with two labels to the engine for minimum cuts.

use super::Subsolver;
use crate::base::error::Result;
use crate::base::schedule::{Claim, Step};
use crate::cut::{Cut, Submodular};
use crate::dual::Certificate;
use crate::model::Model;
use crate::solve::run::Run;

/// The cut counts no work, and takes about this much for a node or a member of a clique.
const WORK_PER_MEMBER: usize = 20;
/// Capacities go up to this many times the best energy above the floor, so that they still serve
/// after most changes to the unary costs.
const HEADROOM: f64 = 4.0;

/// Each step is one cut, the first from the last solve's flow if that serves.
///
/// Whole numbers cannot hold costs of every size. If a cut proves nothing, the energy that it found
/// gives the next a finer scale, until that stops helping.
pub struct MinimumCut<'a> {
    problem: Submodular<'a>,
    last_ceiling: f64,
}

impl<'a> MinimumCut<'a> {
    pub fn new(model: &'a Model) -> Option<Self> {
        Some(Self { problem: Submodular::new(model)?, last_ceiling: f64::INFINITY })
    }
}

fn ceiling(run: &Run) -> f64 {
    HEADROOM * run.gap().max(run.target() - run.survey.floor)
}

impl<'a> Subsolver<'a> for MinimumCut<'a> {
    fn name(&self) -> &'static str {
        "cut"
    }

    fn claim(&self, run: &Run) -> Claim {
        if ceiling(run) < self.last_ceiling / 2.0 { Claim::Next } else { Claim::Idle }
    }

    fn step(&mut self, run: &mut Run) -> Result<Step> {
        let mut cut = run.warm.cut.take().filter(|cut| cut.serves(run.model));
        if run.proof().is_some() {
            run.warm.cut = cut;
            return Ok(Step::of(1));
        }
        if cut.is_none() {
            self.last_ceiling = ceiling(run);
            // The other engines may need less memory, and say so themselves if not.
            cut = Cut::new(&self.problem, self.last_ceiling, &run.interrupt).unwrap_or_default();
        }
        let Some(mut cut) = cut else { return Ok(Step::default()) };
        let outcome = cut.solve(&run.model.nodes, &run.interrupt)?;
        if *outcome.labels != *run.best.labels {
            run.best.offer(&outcome.labels);
        }
        // A part is rounded by three subtractions and a weight, and the bound a few times more.
        let margin = run.survey.rounding + 8.0 * f64::EPSILON * outcome.flow.abs();
        let bound = run.survey.floor + (outcome.flow - margin);
        run.raise(Certificate { bound, margin: margin + outcome.rounding });
        if run.end_iteration().is_break() && outcome.is_finished {
            run.warm.cut = Some(cut);
        }
        Ok(Step::of(
            (WORK_PER_MEMBER * (run.model.node_count() + run.model.memberships()) + 1) as u64,
        ))
    }

    fn is_serial(&self) -> bool {
        true
    }
}
