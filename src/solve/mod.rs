//! Options, the choice of method, the rules that end a solve, and the solution.

mod auto;
mod cut;
mod exact;
mod options;
mod paper;
mod run;
mod solution;

use std::fmt;
use std::ops::ControlFlow;

use ndarray::ArrayD;

pub use self::options::{Method, Options};
use self::run::Run;
pub use self::solution::{Progress, Solution, Status};
use crate::base::error::Result;
use crate::base::number::least;
use crate::base::threads::{self, Interrupt};
use crate::cut::{Cut, Submodular};
pub use crate::dual::Decomposition;
use crate::dual::{Dual, Walk};
use crate::model::Model;
use crate::network::Effort;
use crate::primal::Restriction;

/// Called after each iteration, on one of the solver's threads. `Break` stops the solve.
pub type Callback<'a> = &'a mut (dyn FnMut(&Progress) -> ControlFlow<()> + Send);

/// Solves a model again and again, keeping its multipliers or its flow in between.
///
/// After [`Model::set_unary`] or [`Model::fix`], only the parts that changed need much work.
#[derive(Default)]
pub struct Solver {
    dual: Option<Dual>,
    cut: Option<Cut>,
}

impl Solver {
    /// Solves `model`, from the last solve's multipliers if it has the same terms.
    pub fn solve(
        &mut self,
        model: &Model,
        options: &Options,
        callback: Option<Callback>,
    ) -> Result<Solution> {
        options.check()?;
        let is_free_to_choose = options.method == Method::Auto
            && options.decomposition == Decomposition::Auto
            && !options.min_marginals;
        let entries = if is_free_to_choose { exact::entries_allowed(model) } else { 0 };
        let entries = exact::entries_that_fit(model, entries)?;
        // Waking a pool takes longer than a tiny model does.
        let is_tiny = model.node_count() * model.labels() <= exact::TINY / 8;
        let solve = || {
            let mut run = Run::new(model, options, callback)?;
            let mut status = None;
            if let Some(problem) = is_free_to_choose.then(|| Submodular::new(model)).flatten() {
                status = cut::solve(&mut run, &problem, &mut self.cut)?;
            } else {
                self.cut = None;
            }
            if status.is_none() && entries > 0 {
                status = solve_as_network(&mut run, entries)?;
            }
            match status {
                Some(status) => Ok(run.finish(status, None)),
                None => threads::install(options.threads, || {
                    let status = self.decompose(&mut run)?;
                    let min_marginals =
                        options.min_marginals.then(|| self.min_marginals(&run)).transpose()?;
                    Ok(run.finish(status, min_marginals))
                })?,
            }
        };
        if is_tiny { solve() } else { threads::install(options.threads, solve)? }
    }

    fn decompose(&mut self, run: &mut Run) -> Result<Status> {
        let (model, options) = (run.model, run.options);
        let walk =
            if options.method == Method::Subgradient { Walk::ByChains } else { Walk::ByNodes };
        let kind = (options.decomposition, walk);
        let kept = self.dual.take().filter(|dual| dual.serves(model, kind));
        if run.survey.floor == f64::INFINITY {
            return Ok(run.end_iteration().break_value().unwrap_or(Status::Infeasible));
        }
        // Min-marginals are wanted for every label.
        let thinned =
            if options.min_marginals { None } else { model.without_duplicate_labels()? };
        let model = thinned.as_ref().unwrap_or(model);
        let prepared = match kept {
            Some(mut dual) => {
                dual.reserve()?;
                dual.follow_unaries(model, &run.survey, &run.interrupt)
                    .map(|changed| (dual, Some(changed)))
            }
            None => Dual::new(model, &run.survey, kind, &run.interrupt)?.map(|dual| (dual, None)),
        };
        let Some((dual, changed)) = prepared else { return Ok(run.interruption()) };
        let dual = self.dual.insert(dual);
        match options.method {
            Method::Auto => auto::solve(run, dual, changed),
            Method::Subgradient => paper::subgradient(run, dual),
            Method::MinMarginals => paper::min_marginals(run, dual),
        }
    }

    /// A run that ended before it had slaves gets those of the unary costs alone.
    fn min_marginals(&self, run: &Run) -> Result<ArrayD<f64>> {
        let (model, labels) = (run.model, run.model.labels());
        let beliefs =
            self.dual.as_ref().map(|dual| dual.beliefs(&run.survey, &Interrupt::default()));
        let mut beliefs = match beliefs.transpose()?.flatten() {
            Some((_, beliefs)) => beliefs.to_vec(),
            None => {
                let mut unary = vec![0.0; model.node_count() * labels];
                unary
                    .chunks_exact_mut(labels)
                    .zip(0..)
                    .for_each(|(row, node)| model.nodes.write_costs(node, row));
                unary
            }
        };
        for row in beliefs.chunks_exact_mut(labels) {
            let least = least(row).min(f64::MAX);
            row.iter_mut().for_each(|belief| *belief -= least);
        }
        Ok(ArrayD::from_shape_vec([model.shape(), &[labels]].concat(), beliefs)
            .expect("a row per node"))
    }
}

/// Solves the model with the engine for tables, unless it would take more than `entries`.
fn solve_as_network(run: &mut Run, entries: usize) -> Result<Option<Status>> {
    let all = Restriction::none(run.model);
    let Some(tables) = all.tabulate_all(run.model, &run.best.labels, entries) else {
        return Ok(None);
    };
    let (persistent, threads) = (run.is_limited(), run.options.threads);
    let mut search = |work, parallel| {
        exact::search(run, &all, &tables, Effort { work, persistent, parallel })
            .map(ControlFlow::break_value)
    };
    let quick =
        if rayon::current_thread_index().is_none() { search(1 << 18, false)? } else { None };
    let status = match quick {
        Some(status) => Some(status),
        None => threads::install(threads, || search(u64::MAX, true))??,
    };
    Ok(status.or(Some(Status::Converged)))
}

impl fmt::Debug for Solver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_warm = self.dual.is_some() || self.cut.is_some();
        f.debug_struct("Solver").field("is_warm", &is_warm).finish()
    }
}

impl Model {
    /// Minimises the energy.
    pub fn solve(&self, options: &Options) -> Result<Solution> {
        Solver::default().solve(self, options, None)
    }
}
