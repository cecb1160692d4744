//! What all questions share: their settings, and the form of an answer.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use crate::base::error::{Error, Result};
use crate::base::threads::{Interrupt, install};
use crate::model::Model;
use crate::model::nodes::Label;
use crate::solve::Options;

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
    /// Setting this flag, from any thread, ends the work promptly with the best answer so far.
    pub stop: Option<Arc<AtomicBool>>,
}

impl Query {
    /// Runs `job` on the query's threads, with the clock started.
    pub(super) fn run<R: Send>(
        &self,
        job: impl FnOnce(&Interrupt) -> Result<R> + Send,
    ) -> Result<R> {
        Options { threads: self.threads, ..Options::default() }.check()?;
        let deadline = self.time_limit.and_then(|limit| Instant::now().checked_add(limit));
        install(self.threads, || job(&Interrupt { deadline, stop: self.stop.clone() }))?
    }
}

/// The time until the deadline, if there is one.
pub(super) fn time_left(interrupt: &Interrupt) -> Option<Duration> {
    interrupt.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
}

/// An interrupt that is due after `share` of the time that is left.
pub(super) fn sooner(interrupt: &Interrupt, share: f64) -> Interrupt {
    let deadline = time_left(interrupt).map(|left| Instant::now() + left.mul_f64(share));
    Interrupt { deadline, ..interrupt.clone() }
}

/// The options of a solve that ends with `interrupt`.
pub(super) fn solve_options(interrupt: &Interrupt) -> Options {
    Options { time_limit: time_left(interrupt), stop: interrupt.stop.clone(), ..Options::default() }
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
    /// The expectation of each entry of [`Model::energies`].
    pub energies: Vec<f64>,
    /// Labellings, one after another.
    pub samples: Vec<Label>,
    pub accuracy: Accuracy,
}

pub(super) fn probability_zero() -> Error {
    let problem = "has probability zero: the infinite costs and the fixed labels together forbid \
                   every labelling";
    Error::Invalid { argument: "evidence", problem: problem.into() }
}
