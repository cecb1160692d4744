//! When to make graph-cut moves: from coarse to fine, as balloons, and from the best labelling.
//!
//! These subsolvers and the flows share one engine, which the first of them to get a step makes.

use super::Subsolver;
use crate::base::error::{Error, Result};
use crate::base::schedule::{Claim, Step};
use crate::dual::Certificate;
use crate::model::Model;
use crate::moves::Moves;
use crate::solve::Status;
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
    pub(super) engine: Option<Moves<'a>>,
    lacks_memory: bool,
    /// The best energy when the engine last saw the best labelling.
    seen: f64,
    /// The engine's cycles when the present one began, and what it has gained.
    cycle: (usize, f64),
    /// Whether there have been moves on the whole model.
    has_begun: bool,
    /// Whether the last cycle gained next to nothing, and no trial has gained since.
    has_faded: bool,
}

impl Moving<'_> {
    fn is_settled(&self, run: &Run) -> bool {
        self.engine.as_ref().is_some_and(Moves::is_settled) && run.best.energy >= self.seen
    }

    fn has_descended(&self, run: &Run) -> bool {
        self.is_settled(run) || self.has_faded
    }
}

/// What a cycle of expansions takes where the unary costs are strong.
fn cycle_work(model: &Model) -> u64 {
    (model.node_count() + model.memberships()) as u64 * model.labels() as u64 * WORK_PER_MEMBER
}

/// The work of a step. Where the chains go first, it must not hold them up for long.
fn step_work(run: &Run, need: Need) -> u64 {
    if need == Need::Later { (run.work / LATER_STEPS).min(STEP_WORK) } else { STEP_WORK }
}

/// The claim of moves that are not urgent.
fn share(run: &Run, need: Need) -> Claim {
    let Some(chains) = &run.relaxation else { return Claim::Idle };
    let (head_start, open_gap) = match need {
        Need::Later if !chains.has_been_reinforced => return Claim::Idle,
        Need::Later => ((HEAD_START * cycle_work(run.model)).max(LEAST_PATIENCE), WIDE_GAP),
        _ => (0, OPEN_GAP),
    };
    let is_open = run.gap() > open_gap * (run.target() - run.survey.floor);
    let is_due = is_open && run.work >= head_start && !chains.is_closing_in;
    if is_due { Claim::Share(SHARE) } else { Claim::Idle }
}

/// Runs `job` on the engine from the best labelling, and takes its labelling if that is better.
/// Returns the work, and the gain as a share of the energy above the floor.
pub fn on_engine<'a>(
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
        run.patience = LEAST_PATIENCE.max((PATIENCE * (run.work + step.work) as f64) as u64);
    }
    Ok((step, (before - run.target()) / ceiling))
}

/// How the rounds of a search for other local minima have fared.
#[derive(Default)]
struct Record {
    rounds: usize,
    /// How many in a row have gained next to nothing.
    failures: usize,
    /// What the present one has gained, if it has begun.
    gain: Option<f64>,
}

impl Record {
    fn add(&mut self, gain: f64, is_finished: bool, moving: &mut Moving) {
        let gain = gain + self.gain.take().unwrap_or(0.0);
        if !is_finished {
            self.gain = Some(gain);
            return;
        }
        self.failures = if gain > NEGLIGIBLE { 0 } else { self.failures + 1 };
        self.rounds += 1;
        moving.has_faded &= gain <= NEGLIGIBLE;
    }

    /// Whether moves have stopped gaining, and fewer than so many rounds have then failed.
    fn is_urgent(&self, run: &Run, failures: usize) -> bool {
        run.relaxation.is_none() && run.moving.has_descended(run) && self.failures < failures
    }
}

/// Labellings from scratch, each fused with the best.
pub struct CoarseToFine(Need, Record);

impl CoarseToFine {
    pub fn new(need: Need) -> Self {
        Self(need, Record::default())
    }
}

impl<'a> Subsolver<'a> for CoarseToFine {
    fn name(&self) -> &'static str {
        "coarse to fine"
    }

    fn claim(&self, run: &Run) -> Claim {
        let Self(need, record) = self;
        let is_urgent = match need {
            Need::WeakUnaries => record.rounds == 0 || record.is_urgent(run, URGENT_FAILURES),
            Need::First => record.rounds == 0,
            Need::Later => false,
        };
        match &run.moving.engine {
            _ if run.moving.lacks_memory => Claim::Idle,
            Some(engine) if !engine.has_trials() => Claim::Idle,
            _ if is_urgent || record.gain.is_some() => Claim::Next,
            _ if record.failures < MAX_FAILURES || run.is_limited() => share(run, *need),
            _ => Claim::Idle,
        }
    }

    fn step(&mut self, run: &mut Run<'a>) -> Result<Step> {
        let (Self(need, record), mut is_finished) = (self, false);
        let (step, gain) = on_engine(run, *need, |engine, run| {
            let finished = engine.try_afresh(STEP_WORK);
            // With no time for more, a coarse labelling is far better than the first guess.
            if finished.as_ref().is_err_and(Error::is_interruption) && record.rounds == 0 {
                engine.unfinished().inspect(|labels| _ = run.best.offer(labels));
            }
            finished.map(|finished| is_finished = finished)
        })?;
        record.add(gain, is_finished, &mut run.moving);
        Ok(Step { outlook: (record.rounds == 1 && is_finished).then_some(OUTLOOK), ..step })
    }
}

/// Expansions with a bonus, which lead to other local minima nearby.
#[derive(Default)]
pub struct Balloons {
    record: Record,
    work: u64,
}

impl<'a> Subsolver<'a> for Balloons {
    fn name(&self) -> &'static str {
        "balloons"
    }

    fn claim(&self, run: &Run) -> Claim {
        let applies = run.moving.engine.as_ref().is_some_and(Moves::has_balloons);
        // A first round shortens the whole moves, but where regions are large it takes longer than
        // they do. So it gets only as much work ahead of them as came before it.
        let is_early = self.record.rounds == 0 && 2 * self.work < run.work && !run.moving.has_begun;
        let is_due = is_early && run.relaxation.is_none() || self.record.is_urgent(run, 1);
        if applies && is_due { Claim::Next } else { Claim::Idle }
    }

    fn step(&mut self, run: &mut Run<'a>) -> Result<Step> {
        let mut is_finished = false;
        let most_work = if run.moving.has_begun { u64::MAX } else { run.work / EARLY_BALLOON };
        let job =
            |engine: &mut Moves, _: &mut Run| engine.inflate(most_work).map(|is| is_finished = is);
        let (step, gain) = on_engine(run, Need::WeakUnaries, job)?;
        self.record.add(gain, is_finished, &mut run.moving);
        self.work += step.work;
        Ok(step)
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
        let work = step_work(run, self.0).max(run.model.memberships() as u64 * WORK_PER_MEMBER);
        let (step, gain) = on_engine(run, self.0, |engine, _| engine.descend(work))?;
        let (moving, ceiling) = (&mut run.moving, run.best.energy - run.survey.floor);
        moving.has_begun = true;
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
