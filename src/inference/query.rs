//! What all questions share: their settings, and the form of an answer.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use crate::base::error::{Error, Result};
use crate::base::memory::check_fits;
use crate::base::threads::{Interrupt, install, no_thread};
use crate::model::Model;
use crate::model::nodes::Label;
use crate::model::survey::Survey;
use crate::solve::{Options, Solution};

/// How often a deadline is looked at beside a solve.
const POLL: Duration = Duration::from_millis(2);
/// What a question takes for each node in arrays that are too short-lived to check one by one.
const WORKING_BYTES: f64 = 64.0;

/// The settings of [`marginals`](Model::marginals) and its kin. The defaults need no tuning.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// Keep improving for this long, unless the answer is exact first. Without a limit, the work
    /// is fixed by the model.
    pub time_limit: Option<Duration>,
    /// Seeds the random numbers. A run repeats exactly, unless a time limit ends it.
    pub seed: u64,
    /// The number of threads; by default one per core.
    pub threads: Option<usize>,
    /// Setting this flag, from any thread, ends the work promptly. `best` and `fit` then return
    /// what they have, and the others fail with an I/O error of the kind `Interrupted`.
    pub stop: Option<Arc<AtomicBool>>,
}

impl Query {
    pub(super) fn check(&self) -> Result<()> {
        Options { threads: self.threads, ..Options::default() }.check()
    }

    /// Runs `job` on the query's threads, with the clock started.
    pub(super) fn run<R: Send>(
        &self,
        job: impl FnOnce(&Interrupt) -> Result<R> + Send,
    ) -> Result<R> {
        self.check()?;
        let deadline = self.time_limit.and_then(|limit| Instant::now().checked_add(limit));
        install(self.threads, || job(&Interrupt { deadline, stop: self.stop.clone() }))?
    }
}

/// An interrupt that is due after `share` of the time that is left.
pub(super) fn sooner(interrupt: &Interrupt, share: f64) -> Interrupt {
    let deadline = interrupt.time_left().map(|left| Instant::now() + left.mul_f64(share));
    Interrupt { deadline, ..interrupt.clone() }
}

/// The options of a solve that ends with `interrupt`.
pub(super) fn solve_options(interrupt: &Interrupt) -> Options {
    Options {
        time_limit: interrupt.time_left(),
        stop: interrupt.stop.clone(),
        ..Options::default()
    }
}

/// Solves until progress dies or the gap is within `tolerance`. A deadline only ends it sooner,
/// where a time limit would make it go on.
pub(super) fn solve_until(
    model: &Model,
    tolerance: f64,
    interrupt: &Interrupt,
) -> Result<Solution> {
    let options = Options { tolerance, time_limit: None, ..solve_options(interrupt) };
    if interrupt.deadline.is_none() {
        return model.solve(&options);
    }
    let (stop, (running, ended)) = (Arc::new(AtomicBool::new(false)), mpsc::channel::<()>());
    let options = Options { stop: Some(stop.clone()), ..options };
    let watch = move || {
        while !interrupt.is_due() && ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {}
        stop.store(true, Ordering::Relaxed);
    };
    thread::scope(|scope| {
        let _running = running;
        thread::Builder::new().spawn_scoped(scope, watch).map_err(no_thread)?;
        model.solve(&options)
    })
}

/// Refuses a model whose short-lived arrays would not fit beside what is held now.
pub(super) fn check_working_memory(model: &Model) -> Result<()> {
    check_fits("a question about this model", WORKING_BYTES * model.node_count() as f64)
}

/// An error once the caller has asked to stop. It is for work that a deadline must not end,
/// because every answer needs it.
pub(super) fn check_wanted(interrupt: &Interrupt) -> Result<()> {
    if interrupt.is_stopped() { Err(Interrupt::error()) } else { Ok(()) }
}

/// Prepares [`Model::incidence`], and says whether there was time.
pub(super) fn has_index(model: &Model, interrupt: &Interrupt) -> Result<bool> {
    match model.index_cliques(interrupt) {
        Err(_) if interrupt.is_due() => Ok(false),
        done => done.map(|()| true),
    }
}

/// Whether an answer about probabilities can be relied on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accuracy {
    /// Every labelling was summed, so only `f64` rounding remains.
    Exact,
    /// It comes from message passing or from Markov chains.
    Approximate,
}

impl Accuracy {
    /// The word that Python and the command line use.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::Approximate => "approximate",
        }
    }
}

impl fmt::Display for Accuracy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// What a method has found out about a model's distribution.
pub(super) struct Estimate {
    /// A row for each node.
    pub probabilities: Vec<f64>,
    pub log_z: f64,
    pub bounds: (f64, f64),
    pub margin: Margin,
    /// The expectation of each entry of [`Model::energies`].
    pub energies: Vec<f64>,
    /// Labellings, one after another.
    pub samples: Vec<Label>,
    pub accuracy: Accuracy,
}

/// How far rounding can move a model's `log Z`.
#[derive(Clone, Copy)]
pub(super) struct Margin(f64);

impl Margin {
    /// Hundreds of roundings for each node and clique, each of the size of its least cost and its
    /// share of `log Z`. No entry with a larger cost has weight enough to matter.
    const RELATIVE: f64 = 1e-13;

    pub fn new(model: &Model, survey: &Survey) -> Self {
        let members: usize = model.terms.iter().map(|term| term.cliques.memberships()).sum();
        Self((model.node_count() + members) as f64 + survey.rounding / f64::EPSILON)
    }

    pub fn widen(self, lower: f64, upper: f64) -> (f64, f64) {
        let margin = |bound: f64| Self::RELATIVE * (self.0 + bound.abs());
        (lower - margin(lower), upper + margin(upper))
    }
}

impl Estimate {
    pub fn exact(
        model: &Model,
        log_z: f64,
        probabilities: Vec<f64>,
        energies: Vec<f64>,
        samples: Vec<Label>,
    ) -> Self {
        let (margin, accuracy) = (Margin::new(model, &model.survey()), Accuracy::Exact);
        let bounds = margin.widen(log_z, log_z);
        Self { probabilities, log_z, bounds, margin, energies, samples, accuracy }
    }

    /// Takes in what a solve has found and proved about the least energy.
    pub fn bracket(&mut self, model: &Model, found: &Solution) {
        let most = model.log_labellings() - found.lower_bound;
        self.bounds.1 = self.bounds.1.min(self.margin.widen(most, most).1);
        self.log_z = self.log_z.min(self.bounds.1);
        self.raise(-found.energy);
    }

    /// Takes in the logarithm of a sum over some of the labellings.
    pub fn raise(&mut self, log_sum: f64) {
        self.bounds.0 = self.bounds.0.max(self.margin.widen(log_sum, log_sum).0);
        self.log_z = self.log_z.max(self.bounds.0);
    }
}

pub(super) fn probability_zero() -> Error {
    let problem = "has probability zero: the infinite costs and the fixed labels together forbid \
                   every labelling";
    Error::Invalid { argument: "evidence", problem: problem.into() }
}
