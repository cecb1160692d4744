//! The chains' dual within one solve, which several subsolvers work on.

use std::time::Instant;

use super::run::{Run, check_working_memory};
use super::tuning::ascent::{MERGE_SPAN, PASS_WORK};
use super::{Method, Options};
use crate::base::error::Result;
use crate::base::schedule::Step;
use crate::base::threads::Interrupt;
use crate::dual::{Decomposition, Dual, Rounded, Violation, Walk};
use crate::model::nodes::Label;
use crate::primal::Balancer;
use crate::slave::Direction;

pub struct Relaxation {
    pub dual: Dual,
    pub all: Vec<usize>,
    /// The blocks where the last rounding cost the slaves anything, and their neighbours. After a
    /// warm start, at first those whose unary costs have changed.
    pub active: Vec<usize>,
    pub is_warm: bool,
    /// Whether it leaves out labels that cannot beat another of the same value.
    pub lacks_labels: bool,
    /// Whether the slaves may be on their way to agreeing, so that other means would be wasted.
    pub is_closing_in: bool,
    pub has_been_reinforced: bool,
}

/// A subsolver's step on the relaxation.
pub struct Turn<'t, 'a> {
    pub run: &'t mut Run<'a>,
    pub relaxation: &'t mut Relaxation,
    /// The work of this step so far, and the part of it that threads cannot share.
    pub work: u64,
    pub span: u64,
    /// Comes early enough to finish the step properly.
    pub interrupt: Interrupt,
}

fn kind(options: &Options) -> (Decomposition, Walk) {
    let walk = if options.method == Method::Subgradient { Walk::ByChains } else { Walk::ByNodes };
    (options.decomposition, walk)
}

impl Relaxation {
    /// From the last solve's multipliers if they serve. It may fail once the interrupt is due.
    pub fn new(run: &mut Run, keeps_all_labels: bool) -> Result<Self> {
        run.model.index_cliques(&run.interrupt)?;
        let kind = kind(run.options);
        let kept = run.warm.dual.take().filter(|dual| dual.serves(run.model, kind));
        let distinct =
            if keeps_all_labels { None } else { run.model.without_duplicate_labels()? };
        let (model, is_warm) = (distinct.as_ref().unwrap_or(run.model), kept.is_some());
        let prepared = match kept {
            Some(mut dual) => {
                dual.reserve()?;
                let changed = dual.follow_unaries(model, &run.interrupt);
                changed.map(|changed| (dual, changed))
            }
            None => Dual::new(model, kind, &run.interrupt)?.map(|dual| (dual, Vec::new())),
        };
        let (dual, changed) = prepared.ok_or_else(Interrupt::error)?;
        check_working_memory(model)?;
        Ok(Self {
            all: Vec::from_iter(0..dual.blocks()),
            active: dual.around(changed),
            dual,
            is_warm,
            lacks_labels: distinct.is_some(),
            is_closing_in: false,
            has_been_reinforced: false,
        })
    }

    pub fn sweep_work(&self) -> u64 {
        self.dual.work(&self.all)
    }
}

impl<'a> Run<'a> {
    /// Runs `job` on the relaxation, which is made if need be. Returns what it counted.
    pub fn on_relaxation(
        &mut self,
        job: impl FnOnce(&mut Turn<'_, 'a>) -> Result<()>,
    ) -> Result<Step> {
        let mut relaxation = match self.relaxation.take() {
            Some(relaxation) => relaxation,
            None => Relaxation::new(self, false)?,
        };
        let interrupt = self.early_interrupt();
        let mut turn = Turn { run: self, relaxation: &mut relaxation, work: 0, span: 0, interrupt };
        let done = job(&mut turn)
            .map(|()| Step { span: Some(turn.span.min(turn.work)), ..Step::of(turn.work) });
        self.relaxation = Some(relaxation);
        done
    }
}

impl Turn<'_, '_> {
    /// Counts `passes` walks over `blocks`.
    pub fn charge(&mut self, blocks: &[usize], passes: u64) {
        self.work += passes * (self.relaxation.dual.work(blocks) + PASS_WORK);
        self.span += passes * (self.relaxation.dual.span(blocks) + PASS_WORK);
    }

    pub fn charge_all(&mut self, passes: u64) {
        self.charge(&self.relaxation.all.clone(), passes);
    }

    /// Runs `job` with the multipliers of `batch` unpacked.
    pub fn on_batch<R>(&mut self, batch: &[usize], job: impl FnOnce(&mut Self) -> R) -> R {
        self.relaxation.dual.open(batch);
        let result = job(self);
        self.relaxation.dual.close(batch);
        result
    }

    /// Raises the bound to the dual's value, which it returns unless it is interrupted.
    pub fn certify(&mut self) -> Result<Option<f64>> {
        let (begun, run) = (Instant::now(), &mut *self.run);
        let certificate = self.relaxation.dual.certify(run.survey, &run.late_interrupt())?;
        let Some(certificate) = certificate else { return Ok(None) };
        run.certifying = begun.elapsed();
        run.raise(certificate);
        self.charge_all(3);
        Ok(Some(certificate.bound))
    }

    /// Rounds `blocks` after a reverse pass, and keeps the unsettled ones active. Returns the excess.
    pub fn round(&mut self, blocks: &[usize]) -> Option<f64> {
        let (dual, run) = (&self.relaxation.dual, &mut *self.run);
        let rounded = dual.round(blocks, Direction::Forward, &run.best.labels, &run.interrupt)?;
        let excesses = Vec::from_iter(rounded.iter().map(|rounded| rounded.excess));
        self.span +=
            MERGE_SPAN * rounded.iter().map(|rounded| rounded.changes.len() as u64).sum::<u64>();
        let violations = adopt(run, dual, blocks, Rounded::changes(rounded));
        let unsettled = blocks.iter().zip(&excesses).filter(|(_, excess)| **excess > 0.0);
        let unsettled = unsettled
            .map(|(block, _)| block)
            .chain(violations.iter().flat_map(|factor| factor.blocks));
        let active = dual.around(unsettled.copied().collect());
        let excess =
            excesses.into_iter().chain(violations.iter().map(|factor| factor.excess)).sum();
        self.relaxation.active = active;
        self.charge(blocks, 2);
        Some(excess)
    }

    /// Merges labels that were read off `blocks` with the best.
    pub fn adopt(&mut self, blocks: &[usize], labelled: Vec<(u32, Label)>) {
        adopt(self.run, &self.relaxation.dual, blocks, labelled);
    }

    /// Ends the run if a step was cut short in time for a last certificate.
    pub fn end_if_cut_short(&mut self, finished: Option<()>) {
        if finished.is_none() && self.run.early_interrupt().is_due() {
            self.run.end(self.run.interruption());
        }
    }
}

/// Repairs the counts of large cardinality cliques before merging, and returns those that needed it.
fn adopt<'d>(
    run: &mut Run,
    dual: &'d Dual,
    blocks: &[usize],
    labelled: impl IntoIterator<Item = (u32, Label)>,
) -> Vec<Violation<'d>> {
    if !dual.has_global_factors() {
        run.best.merge(labelled);
        return Vec::new();
    }
    let mut labels = run.best.labels.clone();
    labelled.into_iter().for_each(|(node, label)| labels[node as usize] = label);
    let violations = dual.violations(blocks, &labels);
    if !violations.is_empty() {
        dual.repair(blocks, &mut labels);
        let cliques = violations.iter().map(|factor| (factor.term, factor.clique)).collect();
        Balancer::new(run.model, run.best.incidence(), &mut labels)
            .balance(cliques, &run.late_interrupt());
    }
    run.best.merge((0..).zip(labels));
    violations
}
