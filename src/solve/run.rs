//! What the subsolvers of one solve share, and the rules that end it.

use std::ops::ControlFlow;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::observer::Observer;
use super::relaxation::Relaxation;
use super::subsolvers::Moving;
use super::tuning::{proof, stopping};
use super::{Options, Progress, Status};
use crate::base::error::Result;
use crate::base::memory::check_fits;
use crate::base::number::{EXACT_INTEGERS, round_up};
use crate::base::schedule::Standing;
use crate::base::threads::Interrupt;
use crate::cut::Cut;
use crate::dual::{Certificate, Dual};
use crate::model::Model;
use crate::model::nodes::Label;
use crate::model::survey::Survey;
use crate::presolve::Presolved;
use crate::primal::Incumbent;

/// What a node takes in the labellings, changes and marks that are alive at once.
const WORKING_BYTES: f64 = 96.0;

/// Fails unless there is room for the arrays by node that steps make without a check of their own.
pub fn check_working_memory(model: &Model) -> Result<()> {
    check_fits("solving this model", WORKING_BYTES * model.node_count() as f64)
}

/// What one solve leaves for the next.
#[derive(Default)]
pub struct Warm {
    pub dual: Option<Dual>,
    pub cut: Option<Cut>,
}

/// The caller's side of a solve.
#[derive(Clone)]
pub struct Request<'a> {
    pub options: &'a Options,
    pub observer: Option<&'a dyn Observer>,
    pub interrupt: Interrupt,
    pub started: Instant,
}

/// Energies and bounds are those of the presolved model, except in the history.
pub struct Run<'a> {
    pub model: &'a Model,
    pub survey: &'a Survey,
    pub options: &'a Options,
    pub best: Incumbent<'a>,
    pub bound: f64,
    /// When to stop altogether.
    pub interrupt: Interrupt,
    /// The counted work of all finished steps.
    pub work: u64,
    /// While progress has died, the work at which it did, which tells one stall from the next.
    pub stall: Option<u64>,
    /// Why the run has ended, once it has.
    pub status: Option<Status>,
    pub warm: Warm,
    /// The chains' dual, once a subsolver has asked for it.
    pub relaxation: Option<Relaxation>,
    pub moving: Moving<'a>,
    /// The work at which a run without limits ends, even if its gap still closes.
    pub patience: u64,
    /// How long the last certificate took.
    pub certifying: Duration,
    pub history: Vec<Progress>,
    presolved: &'a Presolved<'a>,
    observer: Option<&'a dyn Observer>,
    started: Instant,
    is_proved: bool,
    /// What the bound allows for rounding.
    margin: f64,
    grain: OnceLock<f64>,
    spread: OnceLock<f64>,
    typical_cost: OnceLock<f64>,
}

impl<'a> Run<'a> {
    pub fn new(
        presolved: &'a Presolved,
        start: Vec<Label>,
        request: Request<'a>,
        warm: Warm,
    ) -> Self {
        let Request { options, observer, mut interrupt, started } = request;
        let Presolved { model, survey, .. } = presolved;
        let (begun, best) = (Instant::now(), Incumbent::new(model, start));
        // The last thing that a run does is to compute an energy.
        interrupt.deadline =
            interrupt.deadline.map(|end| end.checked_sub(begun.elapsed()).unwrap_or(end));
        let run = Self {
            model,
            survey,
            options,
            best,
            bound: survey.floor - survey.rounding,
            interrupt,
            work: 0,
            stall: None,
            status: None,
            warm,
            relaxation: None,
            moving: Moving::default(),
            patience: u64::MAX,
            certifying: Duration::ZERO,
            history: Vec::new(),
            presolved,
            observer,
            started,
            is_proved: false,
            margin: survey.rounding,
            grain: OnceLock::new(),
            spread: OnceLock::new(),
            typical_cost: OnceLock::new(),
        };
        observer.inspect(|observer| observer.note(run.progress(0)));
        run
    }

    /// Whether the caller has said when to stop, so that slow progress is no reason to.
    pub fn is_limited(&self) -> bool {
        self.options.time_limit.is_some() || self.options.max_iterations.is_some()
    }

    pub fn is_feasible(&self) -> bool {
        self.best.energy < self.model.ceiling
    }

    pub fn iterations(&self) -> usize {
        self.history.len()
    }

    pub fn standing(&self) -> Standing {
        Standing { energy: self.best.energy, bound: self.bound }
    }

    /// How far the bound has to rise to prove something.
    pub fn gap(&self) -> f64 {
        self.target() - self.bound
    }

    /// The best energy or, while there is none, one that no feasible labelling reaches.
    pub fn target(&self) -> f64 {
        if self.best.energy < f64::INFINITY || self.bound == f64::INFINITY {
            return self.best.energy.min(self.model.ceiling);
        }
        let spread = *self.spread.get_or_init(|| self.model.spread());
        let beyond = self.survey.floor + 2.0 * (spread + self.survey.rounding) + f64::MIN_POSITIVE;
        beyond.min(self.model.ceiling)
    }

    /// Every energy is a multiple of this.
    pub fn grain(&self) -> f64 {
        *self.grain.get_or_init(|| self.model.grain())
    }

    /// What a poor choice usually costs in one clique.
    pub fn typical_cost(&self) -> f64 {
        *self.typical_cost.get_or_init(|| self.model.typical_cost())
    }

    pub fn raise(&mut self, certificate: Certificate) {
        if certificate.bound > self.bound {
            (self.bound, self.margin) = (certificate.bound, certificate.margin);
        }
    }

    /// Takes the word of an exact method, which has raised the bound, that the gap is its rounding.
    /// That is a proof unless the rounding could hide a cost.
    pub fn close_gap(&mut self) {
        self.best.recount();
        self.round_up_bound(true);
        self.is_proved |=
            self.bound >= self.target() || self.is_feasible() && self.is_gap_harmless();
    }

    /// An interrupt that leaves time for a last rounding and certificate.
    pub fn early_interrupt(&self) -> Interrupt {
        let early = self.late_interrupt().earlier(self.certifying.mul_f64(stopping::LAST_PASSES));
        Interrupt { deadline: early.deadline.min(self.interrupt.deadline), ..early }
    }

    /// The last moment for a certificate.
    pub fn late_interrupt(&self) -> Interrupt {
        let grace = self.options.time_limit.unwrap_or_default().mul_f64(stopping::GRACE);
        let deadline = self.interrupt.deadline.and_then(|deadline| deadline.checked_add(grace));
        Interrupt { deadline, ..self.interrupt.clone() }
    }

    /// Lifts the bound to the next energy that there can be.
    fn round_up_bound(&mut self, is_near: bool) {
        if is_near && self.gap() > 0.0 {
            self.bound = round_up(self.bound, self.grain());
        }
    }

    /// Whether a gap that is only rounding is too small to hide a better labelling. Whole costs
    /// leave no room for any.
    fn is_gap_harmless(&self) -> bool {
        let gap = self.gap();
        let hides_a_unit =
            gap >= 1.0 && self.best.energy.abs() < EXACT_INTEGERS && self.grain() >= 1.0;
        !hides_a_unit && gap <= proof::COARSEST * self.model.median_spread()
    }

    fn is_closed(&self) -> bool {
        let (energy, floor) = (self.best.energy, self.survey.floor);
        let rounding = (2.0 * self.margin).min(proof::LOOSEST * (energy - floor));
        let slack = rounding + 2.0 * self.survey.rounding + f64::EPSILON * energy.abs();
        self.bound >= self.target()
            || self.is_feasible() && energy - self.bound <= slack && self.is_gap_harmless()
    }

    /// The status, if the best labelling is proved optimal or the model infeasible.
    pub fn proof(&mut self) -> Option<Status> {
        if !self.is_proved {
            let per_node = (self.target() - self.survey.floor) / self.model.node_count() as f64;
            self.round_up_bound(self.gap() <= proof::NEAR_IN_NODES * per_node);
            if self.is_closed() {
                self.best.recount();
                self.is_proved = self.is_closed();
            }
        }
        self.is_proved
            .then(|| if self.is_feasible() { Status::Optimal } else { Status::Infeasible })
    }

    /// Records an iteration, and says whether it is the last. After the last it records nothing.
    pub fn end_iteration(&mut self) -> ControlFlow<()> {
        if self.status.is_none() {
            let proof = self.proof();
            let progress = self.progress(self.iterations() + 1);
            self.history.push(progress);
            let called_off =
                self.observer.is_some_and(|observer| observer.tell(progress).is_break());
            let tolerated = self.options.tolerance * (self.best.energy - self.survey.floor);
            let is_last = self.options.max_iterations.is_some_and(|most| self.iterations() >= most);
            self.status = match proof {
                Some(status) => Some(status),
                None if self.is_feasible() && self.gap() <= tolerated => Some(Status::Converged),
                None if called_off => Some(Status::Stopped),
                None if is_last => Some(Status::IterationLimit),
                None => self.interrupt.is_due().then(|| self.interruption()),
            };
        }
        if self.status.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// Records a last iteration, which ends the run with `status` unless it gives another.
    pub fn end(&mut self, status: Status) {
        let _ = self.end_iteration();
        self.status.get_or_insert(status);
    }

    /// The status of a run that an interrupt has ended.
    pub fn interruption(&self) -> Status {
        if self.interrupt.is_stopped() { Status::Stopped } else { Status::TimeLimit }
    }

    /// The figures in the terms of the user's model.
    pub fn progress(&self, iteration: usize) -> Progress {
        let energy = if self.is_feasible() {
            self.presolved.energy(self.best.energy)
        } else {
            f64::INFINITY
        };
        let is_infeasible = self.is_proved && !self.is_feasible();
        let lower_bound =
            if is_infeasible { energy } else { self.presolved.bound(self.bound).min(energy) };
        Progress { iteration, seconds: self.started.elapsed().as_secs_f64(), energy, lower_bound }
    }
}
