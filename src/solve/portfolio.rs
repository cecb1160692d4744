//! Running a plan's subsolvers in turn, until a proof, a limit or a stall.

use super::Status;
use super::plan::Plan;
use super::relaxation::Relaxation;
use super::run::{Request, Run, Warm};
use super::subsolvers::Ascent;
use super::tuning::stopping::*;
use crate::base::error::Result;
use crate::base::report::Entry;
use crate::base::schedule::{Claim, Scheduler, Stall, Step, is_switched_off};
use crate::base::threads;
use crate::model::nodes::Label;
use crate::presolve::Presolved;

pub struct Portfolio<'a> {
    subsolvers: Plan<'a>,
    scheduler: Scheduler,
    stall: Stall,
    /// The gap when the present stall began.
    stalled_gap: f64,
}

impl<'a> Portfolio<'a> {
    pub fn new(mut subsolvers: Plan<'a>) -> Self {
        subsolvers.retain(|subsolver| !is_switched_off(subsolver.name()));
        let scheduler = Scheduler::new(subsolvers.iter().map(|subsolver| subsolver.name()));
        Self { subsolvers, scheduler, stall: Stall::after(LEAST_WORK), stalled_gap: f64::INFINITY }
    }

    /// Runs to the end, in a thread pool from the first step that needs one.
    pub fn solve(&mut self, run: &mut Run<'a>) -> Result<Status> {
        match self.advance(run)? {
            Some(status) => Ok(status),
            None => threads::install(run.options.threads, || self.solve(run))?,
        }
    }

    /// Takes steps. Returns nothing if the next needs a thread pool and this thread is in none.
    pub fn advance(&mut self, run: &mut Run<'a>) -> Result<Option<Status>> {
        if run.survey.floor == f64::INFINITY || run.interrupt.is_due() {
            let _ = run.end_iteration();
        }
        while run.status.is_none() {
            let Some(next) = self.choose(run) else { return Ok(Some(Status::Converged)) };
            if !self.subsolvers[next].is_serial() && rayon::current_thread_index().is_none() {
                return Ok(None);
            }
            self.step(next, run)?;
        }
        Ok(run.status)
    }

    pub fn entries(&self) -> Vec<Entry> {
        self.scheduler.entries().cloned().collect()
    }

    /// A stall ends the run once the last resorts have had their turns and gained too little.
    fn choose(&mut self, run: &mut Run<'a>) -> Option<usize> {
        let claims = Vec::from_iter(self.subsolvers.iter().map(|subsolver| subsolver.claim(run)));
        if run.stall.is_some() && !claims.contains(&Claim::Next) {
            let has_recovered =
                run.gap() < (1.0 - enough(run)) * self.stalled_gap && !is_out_of_patience(run);
            let is_empty_handed =
                run.options.is_free() && !run.is_feasible() && run.work < WORK_WITHOUT_LABELLING;
            if !has_recovered && !is_empty_handed && !run.is_limited() {
                return None;
            }
            run.stall = None;
        }
        self.scheduler.next(&claims)
    }

    fn step(&mut self, index: usize, run: &mut Run<'a>) -> Result<()> {
        let (before, iterations) = (run.standing(), run.iterations());
        let subsolver = &mut self.subsolvers[index];
        let indexed =
            if subsolver.is_serial() { Ok(()) } else { run.model.index_cliques(&run.interrupt) };
        let step = match indexed.and_then(|()| subsolver.step(run)) {
            Err(error) if error.is_interruption() => Step::default(),
            step => step?,
        };
        let has_worked = step.work > 0 || run.interrupt.is_due();
        run.work += step.work;
        self.scheduler.record(index, step, before, run.standing());
        if has_worked && run.iterations() == iterations {
            let _ = run.end_iteration();
        }
        if run.is_feasible() && run.gap() <= TINY_GAP * (run.best.energy - run.survey.floor) {
            run.patience = run.patience.min(WORK_ON_TINY_GAP * run.work.max(LEAST_WORK));
        }
        if run.status.is_none()
            && run.stall.is_none()
            && (self.stall.check(run.work, run.gap(), enough(run))
                && !self.subsolvers.iter().any(|subsolver| subsolver.has_more_to_try())
                || is_out_of_patience(run))
        {
            (run.stall, self.stalled_gap) = (Some(run.work), run.gap());
        }
        Ok(())
    }
}

/// The relaxation on all labels after the ascent alone, unless there is no time to make it, and the
/// work that it took.
pub fn ascend(
    presolved: &Presolved,
    start: Vec<Label>,
    request: Request,
) -> Result<(Option<Relaxation>, u64)> {
    let mut run = Run::new(presolved, start, request, Warm::default());
    match Relaxation::new(&mut run, true) {
        Err(error) if error.is_interruption() => return Ok((None, 0)),
        made => run.relaxation = Some(made?),
    }
    Portfolio::new(vec![Box::new(Ascent::default())]).solve(&mut run)?;
    Ok((run.relaxation, run.work))
}

/// Slaves that are about to agree are left to finish their proof.
fn is_out_of_patience(run: &Run) -> bool {
    let is_closing_in = run.relaxation.as_ref().is_some_and(|chains| chains.is_closing_in);
    run.work >= run.patience && !is_closing_in && !run.is_limited()
}

/// The share of the gap that doubling the work must close.
fn enough(run: &Run) -> f64 {
    if run.work < LONG_RUN { ENOUGH_EARLY } else { ENOUGH_LATE }
}
