//! Handing the whole model to the table engine, and the exchange with that engine.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Subsolver;
use crate::base::error::Result;
use crate::base::memory::check_fits;
use crate::base::number::EXACT_INTEGERS;
use crate::base::schedule::{Claim, Step};
use crate::base::threads::{Interrupt, lock};
use crate::dual::Certificate;
use crate::model::Model;
use crate::model::potential::Structure;
use crate::network::{self, Effort, Monitor};
use crate::primal::{Restricted, Restriction};
use crate::solve::Status;
use crate::solve::run::Run;
use crate::solve::tuning::routing::{BYTES_PER_ENTRY, BYTES_PER_MEMBER, SERIAL_WORK};

/// Once it has the tables it has the run, since the engine holds a portfolio of its own.
pub struct Tables {
    /// The most entries to make; 0 once that has proved too few.
    entries: usize,
    /// Kept from a first short search on the caller's thread.
    tabulated: Option<(Restriction, Restricted)>,
}

impl Tables {
    pub fn new(entries: usize) -> Self {
        Self { entries, tabulated: None }
    }
}

impl Subsolver<'_> for Tables {
    fn name(&self) -> &'static str {
        "tables"
    }

    fn claim(&self, _: &Run) -> Claim {
        if self.entries > 0 { Claim::Next } else { Claim::Idle }
    }

    fn step(&mut self, run: &mut Run) -> Result<Step> {
        let (all, tables) = match self.tabulated.take() {
            Some(tabulated) => tabulated,
            None => {
                let all = everything(run.model);
                let Some(tables) = tabulate(run, &all, self.entries) else {
                    self.entries = 0;
                    return Ok(Step::default());
                };
                (all, tables)
            }
        };
        let parallel = rayon::current_thread_index().is_some();
        let work = if parallel { u64::MAX } else { SERIAL_WORK };
        let step =
            search(run, &all, &tables, Effort { work, persistent: run.is_limited(), parallel })?;
        if parallel {
            run.status.get_or_insert(Status::Converged);
        }
        self.tabulated = Some((all, tables));
        Ok(step)
    }

    fn is_serial(&self) -> bool {
        self.tabulated.is_none()
    }
}

/// Every node. `AllDifferent` takes a table for each two nodes with a label in common, so with it
/// the forbidden labels are left out: a matching often allows each node only a few.
fn everything(model: &Model) -> Restriction {
    if !model.terms.iter().any(|term| matches!(term.structure(), Structure::AllDifferent(_))) {
        return Restriction::none(model);
    }
    let mut allowed = Restriction::default();
    for node in 0..model.node_count() as u32 {
        let labels = 0..model.nodes.domain.count(node) as u32;
        allowed.free(node, labels.filter(|&label| model.nodes.cost(node, label).is_finite()));
    }
    allowed
}

/// The tables of a restriction, unless they have more than `entries` or than memory holds.
pub fn tabulate(run: &Run, restriction: &Restriction, mut entries: usize) -> Option<Restricted> {
    let share = restriction.len() as f64 / run.model.node_count().max(1) as f64;
    let members = share * (run.model.node_count() + run.model.memberships()) as f64;
    let bytes = |entries: usize| BYTES_PER_ENTRY * entries as f64 + BYTES_PER_MEMBER * members;
    while check_fits("the tables", bytes(entries)).is_err() {
        entries = entries.checked_sub(1)? / 2;
    }
    restriction.tabulate_all(run.model, &run.best.labels, entries, &run.interrupt)
}

/// Searches a restriction that holds an optimum, and records each round as an iteration.
pub fn search(
    run: &mut Run,
    restriction: &Restriction,
    restricted: &Restricted,
    effort: Effort,
) -> Result<Step> {
    let (interrupt, constant, is_over) =
        (run.interrupt.clone(), restricted.constant, AtomicBool::new(false));
    let mut watch = Watch { run: Mutex::new(run), restriction, constant, interrupt, is_over };
    let outcome =
        network::solve(&restricted.network, Some(&restricted.start), &effort, &mut watch)?;
    watch.take(outcome.labels.as_deref(), outcome.bound);
    let run = &mut **lock(&watch.run);
    if outcome.proved {
        run.close_gap();
    }
    let _ = run.end_iteration();
    Ok(Step { parts: outcome.methods, ..Step::of(outcome.work + restricted.entries as u64 + 1) })
}

struct Watch<'r, 'a> {
    /// Only the calling thread touches the run; the lock lets others share the rest.
    run: Mutex<&'r mut Run<'a>>,
    restriction: &'r Restriction,
    constant: f64,
    interrupt: Interrupt,
    is_over: AtomicBool,
}

impl Watch<'_, '_> {
    fn take(&self, solved: Option<&[u32]>, bound: f64) {
        let run = &mut **lock(&self.run);
        if let Some(solved) = solved {
            let mut labels = run.best.labels.clone();
            self.restriction.decode(solved).for_each(|(node, label)| labels[node as usize] = label);
            if labels != run.best.labels {
                run.best.offer(&labels);
            }
        }
        // Tabulating rounds each weighted cost once, unless all are whole numbers that fit.
        let bound = bound + self.constant;
        let margin = run.survey.rounding + 4.0 * f64::EPSILON * (bound - run.survey.floor).abs();
        let could_be_whole = (0.25..4.0 * f64::EPSILON * EXACT_INTEGERS).contains(&margin);
        let is_exact = !bound.is_finite() || could_be_whole && run.grain() >= 1.0;
        let margin = if is_exact { 0.0 } else { margin };
        run.raise(Certificate { bound: bound - margin, margin });
    }
}

impl Monitor for Watch<'_, '_> {
    fn interrupted(&self) -> bool {
        self.is_over.load(Ordering::Relaxed) || self.interrupt.is_due()
    }

    fn report(&mut self, labels: Option<&[u32]>, bound: f64) {
        self.take(labels, bound);
        self.is_over.store(lock(&self.run).end_iteration().is_break(), Ordering::Relaxed);
    }
}
