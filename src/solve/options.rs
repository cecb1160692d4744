//! What a caller can ask of a solve.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use ndarray::ArrayD;

use crate::base::error::{Result, ensure};
use crate::dual::Decomposition;
use crate::model::nodes::Label;

/// How the master moves cost between the slaves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    /// Everything the crate has, chosen by the model's structure and by what pays off.
    #[default]
    Auto,
    /// The paper's subgradient rule, which converges to the decomposition's best bound.
    Subgradient,
    /// The paper's min-marginal averaging, node by node. It is quicker, but can stall.
    MinMarginals,
}

/// The settings of a solve. The defaults need no tuning.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The master rule.
    pub method: Method,
    /// The slaves.
    pub decomposition: Decomposition,
    /// Keep improving for this long, unless the optimum is proved first. Without a limit on time
    /// or iterations, the solve stops when progress has died.
    pub time_limit: Option<Duration>,
    /// Stop after this many iterations, each of which is one entry of the history.
    pub max_iterations: Option<usize>,
    /// Stop once `energy - lower_bound <= tolerance * (energy - floor)`, where `floor` is the sum
    /// of every node's and every clique's least cost. The default, 0, never stops early.
    pub tolerance: f64,
    /// The number of threads; by default one per core. The result does not depend on it, unless
    /// a time limit ends the run.
    pub threads: Option<usize>,
    /// A labelling to start from. The result is never worse.
    pub init: Option<ArrayD<Label>>,
    /// Whether to fill in [`Solution::min_marginals`](super::Solution::min_marginals).
    pub min_marginals: bool,
    /// Setting this flag, from any thread, ends the solve promptly with the best so far.
    pub stop: Option<Arc<AtomicBool>>,
}

/// More threads than this are a mistake, and could exhaust the system.
const MAX_THREADS: usize = 1024;

impl Options {
    /// Whether neither a method nor a decomposition is named.
    pub(super) fn is_free(&self) -> bool {
        self.method == Method::Auto && self.decomposition == Decomposition::Auto
    }

    pub(crate) fn check(&self) -> Result<()> {
        ensure!(
            self.tolerance >= 0.0,
            "tolerance",
            "must be at least 0, but is {}",
            self.tolerance
        );
        ensure!(self.max_iterations != Some(0), "max_iterations", "must be at least 1");
        let threads = self.threads.unwrap_or(1);
        ensure!(
            (1..=MAX_THREADS).contains(&threads),
            "threads",
            "must be 1 to {MAX_THREADS}, but is {threads}"
        );
        Ok(())
    }
}
