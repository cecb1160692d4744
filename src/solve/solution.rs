//! What a solve returns.

use std::fmt;

use ndarray::ArrayD;

use super::run::Run;
use crate::base::report::{Entry, Report};
use crate::model::nodes::Label;
use crate::presolve::Presolved;

/// Why a solve ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// The labelling is proved to have the least energy, up to `f64` rounding.
    Optimal,
    /// Every labelling is proved to be forbidden.
    Infeasible,
    /// Progress has died, or the gap is within the tolerance.
    Converged,
    /// Progress has died with no feasible labelling found, and no proof that there is none.
    NoneFound,
    /// The time limit was reached.
    TimeLimit,
    /// The iteration limit was reached.
    IterationLimit,
    /// The callback or the stop flag ended the run.
    Stopped,
}

impl Status {
    /// The status as Python and the command line spell it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Optimal => "optimal",
            Self::Infeasible => "infeasible",
            Self::Converged => "converged",
            Self::NoneFound => "none_found",
            Self::TimeLimit => "time_limit",
            Self::IterationLimit => "iteration_limit",
            Self::Stopped => "stopped",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// The best energy and bound after an iteration.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// The number of iterations done. A call during a long iteration repeats the last one's.
    pub iteration: usize,
    /// The time since the solve began.
    pub seconds: f64,
    /// The least energy found.
    pub energy: f64,
    /// The highest lower bound certified.
    pub lower_bound: f64,
}

/// A labelling, with a certificate of how near optimal it is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Solution {
    /// The best labelling found, in the shape of the model.
    pub labels: ArrayD<Label>,
    /// Its energy; infinite if no feasible labelling was found.
    pub energy: f64,
    /// No labelling has less energy.
    pub lower_bound: f64,
    /// Why the solve ended.
    pub status: Status,
    /// One entry per iteration.
    pub history: Vec<Progress>,
    /// What ran, the work that it got and what it gained.
    pub report: Report,
    /// On request, for each node and label, how far the relaxation's bound rises when the node is
    /// held at that label, less the least such rise at that node.
    pub min_marginals: Option<ArrayD<f64>>,
}

impl Solution {
    /// The end of a run, in the terms of the user's model. Its figures also become the history's
    /// last entry.
    pub(super) fn new(
        mut run: Run,
        presolved: &Presolved,
        status: Status,
        subsolvers: Vec<Entry>,
    ) -> Self {
        run.best.recount();
        let status = match run.proof().unwrap_or(status) {
            Status::Converged if !run.is_feasible() => Status::NoneFound,
            status => status,
        };
        run.history.pop();
        let mut last = run.progress(run.iterations() + 1);
        let (mut labels, mut history) = (run.best.labels, run.history);
        presolved.restore(
            &mut labels,
            &mut last.energy,
            &mut last.lower_bound,
            status == Status::Optimal,
        );
        // Energies that were kept by differences may be a rounding below the recount.
        for earlier in &mut history {
            earlier.energy = earlier.energy.max(last.energy);
            earlier.lower_bound = earlier.lower_bound.min(last.lower_bound);
        }
        history.push(last);
        Self {
            labels: ArrayD::from_shape_vec(presolved.original.shape(), labels)
                .expect("one per node"),
            energy: last.energy,
            lower_bound: last.lower_bound,
            status,
            history,
            report: Report { presolve: presolved.rules.clone(), subsolvers },
            min_marginals: None,
        }
    }

    /// `energy - lower_bound`, or 0 if both are infinite.
    pub fn gap(&self) -> f64 {
        if self.energy == self.lower_bound { 0.0 } else { self.energy - self.lower_bound }
    }
}
