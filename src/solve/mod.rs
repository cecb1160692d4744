//! A solve: presolve, a plan of subsolvers, the portfolio that runs them, and the solution.

mod min_marginals;
mod observer;
mod options;
mod plan;
mod portfolio;
mod relaxation;
mod run;
#[cfg(feature = "python")]
mod shares;
mod solution;
mod subsolvers;
mod tuning;

use std::fmt;
use std::mem::take;
use std::time::Instant;

use self::min_marginals::min_marginals;
pub use self::observer::Callback;
use self::observer::observe;
pub use self::options::{Method, Options};
use self::portfolio::Portfolio;
use self::run::{Request, Run, Warm, check_working_memory};
#[cfg(feature = "python")]
pub(crate) use self::shares::shares;
pub use self::solution::{Progress, Solution, Status};
use self::tuning::stopping::{GRACE, TIME_FOR_MIN_MARGINALS};
use crate::base::error::Result;
use crate::base::threads::{self, Interrupt};
pub use crate::dual::Decomposition;
use crate::model::Model;
use crate::presolve::{NormalTerms, Presolved, Rules};

/// Solves a model again and again, keeping its multipliers or its flow in between.
///
/// After [`Model::set_unary`] or [`Model::fix`], only the parts that changed need much work.
///
/// ```
/// use std::ops::ControlFlow;
///
/// use hypermrf::ndarray::{Array2, Array3};
/// use hypermrf::{Model, Options, Placement, Potts, Progress, Solver};
///
/// let unary = Array3::from_shape_fn((20, 20, 3), |(_, x, label)| f32::from(x / 7 != label));
/// let mut model = Model::new(unary.view())?;
/// model.add(Potts::new(0.5), Placement::Lines(2))?;
///
/// let mut solver = Solver::default();
/// let mut show = |progress: &Progress| {
///     println!("{} at {:.3} s", progress.energy, progress.seconds);
///     ControlFlow::Continue(())
/// };
/// let first = solver.solve(&model, &Options::default(), Some(&mut show))?;
///
/// model.fix(Array2::from_shape_fn((20, 20), |at| if at == (0, 0) { 2 } else { -1 }).view())?;
/// let second = solver.solve(&model, &Options::default(), None)?;
/// assert_eq!(second.energy, first.energy + 2.0);
/// println!("{}", second.report);
/// # Ok::<(), hypermrf::Error>(())
/// ```
#[derive(Default)]
pub struct Solver {
    terms: Option<NormalTerms>,
    warm: Warm,
}

impl Solver {
    /// Solves `model`, from the last solve's multipliers if it has the same terms.
    ///
    /// # Errors
    /// If an option is invalid or does not suit the model, or memory or threads are short. Reaching
    /// a limit is a [`Status`], not an error.
    pub fn solve(
        &mut self,
        model: &Model,
        options: &Options,
        callback: Option<Callback>,
    ) -> Result<Solution> {
        options.check()?;
        let request = request(options);
        let mut solve = |request: Request| {
            let solve =
                || self.run(model, request, |portfolio, run| portfolio.solve(run).map(Some));
            let serial = plan::is_serial(model);
            let solution = if serial { solve() } else { threads::install(options.threads, solve)? };
            Ok(solution?.expect("run to the end"))
        };
        match callback {
            None => solve(request),
            Some(callback) => observe(callback, options.stop.as_deref(), |observer, stop| {
                let interrupt = Interrupt { stop: Some(stop), ..request.interrupt };
                solve(Request { observer: Some(observer), interrupt, ..request })
            }),
        }
    }

    /// The proved solution of a model so small that starting a thread would take longer. It returns
    /// within milliseconds, so the caller need not watch for signals meanwhile.
    #[cfg(feature = "python")]
    pub(crate) fn prove_at_once(model: &Model, options: &Options) -> Option<Solution> {
        let patience = tuning::routing::SERIAL_TIME;
        let is_hurried = options.time_limit.is_some_and(|limit| limit < patience);
        if is_hurried
            || options.min_marginals
            || !plan::is_serial(model)
            || options.check().is_err()
        {
            return None;
        }
        let options = Options { time_limit: Some(patience), ..options.clone() };
        let solution = Self::default()
            .run(model, request(&options), |portfolio, run| portfolio.advance(run))
            .ok()??;
        matches!(solution.status, Status::Optimal | Status::Infeasible).then_some(solution)
    }

    /// Returns nothing if `drive` leaves the run unfinished.
    fn run(
        &mut self,
        model: &Model,
        request: Request,
        drive: impl for<'a> FnOnce(&mut Portfolio<'a>, &mut Run<'a>) -> Result<Option<Status>>,
    ) -> Result<Option<Solution>> {
        let options = request.options;
        check_working_memory(model)?;
        let init = options.init.as_ref().map(|init| model.check_labelling("init", init.view()));
        let init = init.transpose()?;
        let is_free = options.is_free();
        let rules = if is_free { Rules::All } else { Rules::KeepPlacements };
        let mut normal = Presolved::new(model, rules, &mut self.terms, &request.interrupt)?;
        let mut start = normal.start(init);
        let reduced = if is_free { normal.reduced(&mut start, &request.interrupt)? } else { None };
        let presolved = reduced.as_ref().unwrap_or(&normal);

        let limit = options.time_limit.unwrap_or_default();
        let reserve =
            limit.mul_f64(if options.min_marginals { TIME_FOR_MIN_MARGINALS } else { 0.0 });
        let search = Request { interrupt: request.interrupt.earlier(reserve), ..request };
        let mut run = Run::new(presolved, start, search, take(&mut self.warm));
        let mut portfolio = Portfolio::new(plan::plan(&presolved.model, options));
        let Some(status) = drive(&mut portfolio, &mut run)? else { return Ok(None) };
        let (relaxation, warm) = (run.relaxation.take(), take(&mut run.warm));
        let mut solution = Solution::new(run, presolved, status, portfolio.entries());

        if options.min_marginals {
            let whole = relaxation.as_ref().filter(|each| !each.lacks_labels && reduced.is_none());
            let deadline =
                request.interrupt.deadline.and_then(|end| end.checked_add(limit.mul_f64(GRACE)));
            let request =
                Request { interrupt: Interrupt { deadline, ..request.interrupt }, ..request };
            let best = solution.labels.iter().copied().collect();
            let (rows, entry) = threads::install(options.threads, || {
                min_marginals(&normal, whole, best, request)
            })??;
            solution.min_marginals = Some(rows);
            solution.report.subsolvers.push(entry);
        }
        self.warm = Warm { dual: relaxation.map(|each| each.dual), ..warm };
        Ok(Some(solution))
    }
}

fn request(options: &Options) -> Request<'_> {
    let started = Instant::now();
    let deadline = options.time_limit.and_then(|limit| started.checked_add(limit));
    Request {
        options,
        observer: None,
        interrupt: Interrupt { deadline, stop: options.stop.clone() },
        started,
    }
}

impl fmt::Debug for Solver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_warm = self.warm.dual.is_some() || self.warm.cut.is_some();
        f.debug_struct("Solver").field("is_warm", &is_warm).finish()
    }
}

impl Model {
    /// Minimises the energy.
    ///
    /// # Errors
    /// As for [`Solver::solve`].
    pub fn solve(&self, options: &Options) -> Result<Solution> {
        Solver::default().solve(self, options, None)
    }
}
