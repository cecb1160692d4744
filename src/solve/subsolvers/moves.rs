//! When to make graph-cut moves: from coarse to fine, from the best labelling, and for a bound.
//!
//! The three subsolvers share one engine, which the first of them to get a step makes.

use super::Subsolver;
use crate::base::error::{Error, Result};
use crate::base::schedule::{Claim, Step};
use crate::dual::Certificate;
use crate::model::Model;
use crate::moves::Moves;
use crate::solve::Status;
use crate::solve::relaxation::Relaxation;
use crate::solve::run::Run;
use crate::solve::tuning::moves::*;

/// How soon a model needs moves.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    /// The unary costs say so little that the chains would take thousands of sweeps.
    WeakUnaries,
    /// The chains are slow or round badly, so moves find a good labelling sooner.
    First,
    /// Only if the chains leave a gap.
    Later,
}

/// The engine, with what the subsolvers know of its progress.
#[derive(Default)]
pub struct Moving<'a> {
    engine: Option<Moves<'a>>,
    lacks_memory: bool,
    /// The best energy when the engine last saw the best labelling.
    seen: f64,
    trials: usize,
    /// How many trials in a row have gained next to nothing.
    failures: usize,
    /// The engine's cycles when the present one began, and what it has gained.
    cycle: (usize, f64),
    /// Whether the last cycle gained next to nothing, and no trial has gained since.
    has_faded: bool,
}

impl Moving<'_> {
    fn is_settled(&self, run: &Run) -> bool {
        self.engine.as_ref().is_some_and(Moves::is_settled) && run.best.energy >= self.seen
    }
}

/// What a cycle of expansions takes where the unary costs are strong.
fn cycle_work(model: &Model) -> u64 {
    (model.node_count() + model.memberships()) as u64 * model.labels() as u64 * WORK_PER_MEMBER
}

/// The claim of moves that are not urgent.
fn share(run: &Run, need: Need) -> Claim {
    let is_open = run.gap() > OPEN_GAP * (run.target() - run.survey.floor);
    let is_due = need != Need::Later || run.work >= HEAD_START * cycle_work(run.model);
    let is_closing_in = run.relaxation.as_ref().is_some_and(|chains| chains.is_closing_in);
    if is_open && is_due && !is_closing_in { Claim::Share(SHARE) } else { Claim::Idle }
}

/// Runs `job` on the engine from the best labelling, and takes its labelling if that is better.
/// Returns the work, and the gain as a share of the energy above the floor.
fn on_engine<'a>(
    run: &mut Run<'a>,
    need: Need,
    job: impl FnOnce(&mut Moves<'a>, &mut Run<'a>) -> Result<()>,
) -> Result<(Step, f64)> {
    let (before, ceiling) = (run.target(), run.target() - run.survey.floor);
    let start = (&run.best.labels[..], ceiling);
    let made = match run.moving.engine.take() {
        Some(engine) => Ok(engine),
        None => Moves::new(run.model, start, need == Need::WeakUnaries, &run.interrupt),
    };
    let done = made.and_then(|mut engine| {
        let changes = engine.changes();
        engine.rescale(ceiling);
        let is_behind = run.best.energy < run.moving.seen;
        let followed = if is_behind { engine.follow(&run.best.labels) } else { Ok(()) };
        let done = followed.and_then(|()| job(&mut engine, run));
        if engine.changes() > changes {
            run.best.offer(&engine.labels());
        }
        done.map(|()| engine)
    });
    let mut engine = match done {
        // The other engines may need less memory, and say so themselves if not.
        Err(Error::TooLarge { .. }) => {
            run.moving.lacks_memory = true;
            return Ok((Step::default(), 0.0));
        }
        done => done?,
    };
    if run.relaxation.is_some() {
        engine.release_memory();
    }
    let step = Step::of(engine.take_work() + run.model.memberships() as u64 + 1);
    (run.moving.engine, run.moving.seen) = (Some(engine), run.best.energy);
    if run.relaxation.is_none() && need != Need::Later {
        run.patience = PATIENCE * (run.work + step.work).max(LEAST_WORK);
    }
    Ok((step, (before - run.target()) / ceiling))
}

/// Labellings from scratch, each fused with the best.
pub struct CoarseToFine(pub Need);

impl<'a> Subsolver<'a> for CoarseToFine {
    fn name(&self) -> &'static str {
        "coarse to fine"
    }

    fn claim(&self, run: &Run) -> Claim {
        let Moving { engine, trials, failures, .. } = &run.moving;
        let has_descended = run.moving.is_settled(run) || run.moving.has_faded;
        let is_urgent = match self.0 {
            Need::WeakUnaries if run.relaxation.is_none() => {
                *trials < FIRST_TRIALS || has_descended && *failures < URGENT_FAILURES
            }
            Need::First => *trials == 0,
            _ => false,
        };
        match engine {
            _ if run.moving.lacks_memory => Claim::Idle,
            Some(engine) if !engine.has_trials() => Claim::Idle,
            Some(engine) if engine.is_in_trial() => Claim::Next,
            _ if is_urgent => Claim::Next,
            _ if *failures < MAX_FAILURES || run.is_limited() => share(run, self.0),
            _ => Claim::Idle,
        }
    }

    fn step(&mut self, run: &mut Run<'a>) -> Result<Step> {
        let mut is_finished = false;
        let (step, gain) = on_engine(run, self.0, |engine, run| {
            let finished = engine.try_afresh(STEP_WORK);
            // With no time for more, a coarse labelling is far better than the first guess.
            if finished.as_ref().is_err_and(Error::is_interruption) && run.moving.trials == 0 {
                engine.unfinished().inspect(|labels| _ = run.best.offer(labels));
            }
            finished.map(|finished| is_finished = finished)
        })?;
        let moving = &mut run.moving;
        if is_finished {
            moving.trials += 1;
            moving.failures = if gain > NEGLIGIBLE { 0 } else { moving.failures + 1 };
            moving.has_faded &= gain <= NEGLIGIBLE;
        }
        Ok(Step { outlook: (moving.trials == 1 && is_finished).then_some(OUTLOOK), ..step })
    }
}

/// Moves from the best labelling, until none gains.
pub struct Descent(pub Need);

impl<'a> Subsolver<'a> for Descent {
    fn name(&self) -> &'static str {
        "moves"
    }

    fn claim(&self, run: &Run) -> Claim {
        let is_cheap = cycle_work(run.model) <= run.work;
        let is_last_resort = run.stall.is_some() && is_cheap;
        let is_first = self.0 != Need::Later && run.relaxation.is_none();
        match () {
            _ if run.moving.lacks_memory || run.moving.is_settled(run) => Claim::Idle,
            _ if (is_first || is_last_resort) && !run.moving.has_faded => Claim::Next,
            _ => share(run, self.0),
        }
    }

    fn step(&mut self, run: &mut Run<'a>) -> Result<Step> {
        let (step, gain) = on_engine(run, self.0, |engine, _| engine.descend(STEP_WORK))?;
        let (moving, ceiling) = (&mut run.moving, run.best.energy - run.survey.floor);
        let Some(engine) = &mut moving.engine else { return Ok(step) };
        moving.cycle.1 += gain;
        if engine.cycles() > moving.cycle.0 {
            // From kept flows, a cycle that gains little costs little.
            let is_cheap = self.0 == Need::WeakUnaries || !engine.has_trials();
            moving.has_faded = moving.cycle.1 <= NEGLIGIBLE && !is_cheap;
            moving.cycle = (engine.cycles(), 0.0);
        }
        if let Some(margin) = engine.convex_margin(ceiling) {
            let margin = margin + 4.0 * f64::EPSILON * run.best.energy.abs() + run.survey.rounding;
            run.best.recount();
            run.raise(Certificate { bound: run.best.energy - margin, margin });
            if !run.is_limited() {
                run.end(Status::Converged);
            }
        }
        Ok(step)
    }
}

/// A bound from maximum flows, from which the chains then start.
#[derive(Default)]
pub struct Flows {
    rounds: usize,
}

impl<'a> Subsolver<'a> for Flows {
    fn name(&self) -> &'static str {
        "flows"
    }

    fn claim(&self, run: &Run) -> Claim {
        let applies = run.moving.engine.as_ref().is_some_and(Moves::has_bound);
        if applies && run.relaxation.is_none() { Claim::Next } else { Claim::Idle }
    }

    fn step(&mut self, run: &mut Run<'a>) -> Result<Step> {
        let job = |engine: &mut Moves<'a>, run: &mut Run<'a>| {
            if self.rounds == FLOW_ROUNDS {
                let flows = engine.take_bound();
                let mut relaxation = Relaxation::new(run, false)?;
                if let Some(amounts) = flows.filter(|_| !relaxation.is_warm) {
                    relaxation.dual.start_from(amounts, &run.interrupt)?;
                }
                run.relaxation = Some(relaxation);
            } else if let Some([bound, margin]) = engine.raise_bound(STEP_WORK)? {
                // The flows leave out the model's constant, and its rounding.
                let (constant, rounding) = (run.model.constant, run.survey.rounding);
                run.raise(Certificate {
                    bound: bound + constant - rounding,
                    margin: margin + rounding,
                });
                self.rounds += 1;
            }
            Ok(())
        };
        Ok(on_engine(run, Need::WeakUnaries, job)?.0)
    }
}
