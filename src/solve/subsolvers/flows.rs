//! A bound from the maximum flows of graph-cut moves, from which the chains then start.

use super::Subsolver;
use super::moves::{Need, on_engine};
use crate::base::error::Result;
use crate::base::schedule::{Claim, Step};
use crate::dual::Certificate;
use crate::moves::{Moves, Round};
use crate::solve::relaxation::Relaxation;
use crate::solve::run::Run;
use crate::solve::tuning::moves::{ENOUGH_FOR_FLOWS, LEAST_ROUNDS, STEP_WORK};

#[derive(Default)]
pub struct Flows {
    /// How many rounds have ended.
    rounds: usize,
    /// The gap when the last cycle of them ended.
    gap: Option<f64>,
    /// Whether more would gain too little, so that the chains are to start.
    is_spent: bool,
}

impl Flows {
    const CYCLE: [Round; 3] = [Round::Negotiating, Round::Strict, Round::Free];

    fn route(&mut self, engine: &mut Moves, run: &mut Run) -> Result<()> {
        let round = Self::CYCLE[self.rounds % Self::CYCLE.len()];
        if !engine.raise_bound(round, STEP_WORK)? {
            return Ok(());
        }
        self.rounds += 1;
        if round != Round::Negotiating {
            let ([bound, margin], rounding) = (engine.certify()?, run.survey.rounding);
            let bound = bound + run.model.constant - rounding;
            run.raise(Certificate { bound, margin: margin + rounding });
        }
        if round == Round::Free {
            let is_slow = |before: f64| run.gap() > (1.0 - ENOUGH_FOR_FLOWS) * before;
            self.is_spent = self.gap.replace(run.gap()).is_some_and(is_slow) || !has_bound(run);
        }
        Ok(())
    }
}

/// Flows gain nothing where pairs pay much even to agree.
fn has_bound(run: &Run) -> bool {
    run.bound > run.survey.floor
}

fn start_chains(engine: &mut Moves, run: &mut Run) -> Result<()> {
    let flows = engine.take_bound();
    let mut relaxation = Relaxation::new(run, false)?;
    if let Some(amounts) = flows.filter(|_| !relaxation.is_warm && has_bound(run)) {
        relaxation.dual.start_from(amounts, &run.interrupt)?;
    }
    run.relaxation = Some(relaxation);
    Ok(())
}

impl<'a> Subsolver<'a> for Flows {
    fn name(&self) -> &'static str {
        "flows"
    }

    fn claim(&self, run: &Run) -> Claim {
        let applies = run.moving.engine.as_ref().is_some_and(Moves::has_bound);
        let has_time = self.rounds < LEAST_ROUNDS || run.is_limited() || run.work < run.patience;
        if applies && has_time && run.relaxation.is_none() { Claim::Next } else { Claim::Idle }
    }

    fn step(&mut self, run: &mut Run<'a>) -> Result<Step> {
        let patience = run.patience;
        let (step, _) = on_engine(run, Need::WeakUnaries, |engine, run| match self.is_spent {
            false => self.route(engine, run),
            true => start_chains(engine, run),
        })?;
        // Only the search for labellings earns more patience.
        run.patience = patience;
        Ok(step)
    }
}
