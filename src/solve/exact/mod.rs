//! Handing a model, or what the bound leaves of it, to the engine for networks of tables.

mod thin;

use std::ops::ControlFlow;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

pub use self::thin::Thinness;
use super::Status;
use super::run::Run;
use crate::base::error::Result;
use crate::base::memory::check_fits;
use crate::base::threads::{Interrupt, lock};
use crate::dual::{Certificate, Dual};
use crate::model::Model;
use crate::model::cliques::Cliques;
use crate::model::potential::Structure;
use crate::network::{self, Effort, Monitor};
use crate::primal::{Restricted, Restriction};
use crate::slave::Family;

/// Up to this many table entries, setting up strips is not worth it.
pub const TINY: usize = 1 << 13;
/// The most table entries made from potentials that are not tables already.
const MAX_ENTRIES: usize = 1 << 24;

/// How many table entries the model may take to go to the engine at once; 0 if strips come first.
pub fn entries_allowed(model: &Model) -> usize {
    let terms = || model.terms.iter();
    let nodes = model.node_count() * model.labels();
    let stored: usize = terms()
        .map(|term| match term.structure() {
            Structure::Table(table) => table.costs.all().len(),
            _ => 0,
        })
        .sum();
    let is_listed = terms().all(|term| matches!(term.cliques, Cliques::Listed(_)));
    let links: usize =
        terms().map(|term| term.cliques.memberships().saturating_sub(term.cliques.count())).sum();
    let is_hard = terms().any(|term| term.summary.forbids) || model.ceiling.is_finite();
    // One window along a signal is a single strip, which is solved exactly in one pass.
    let is_signal = model.shape().contains(&model.node_count()) && model.node_count() > 64;
    let is_strip =
        is_signal && terms().count() == 1 && terms().all(|term| Family::allows_strips(term));
    let allowed = match is_listed {
        false if is_strip => 0,
        // So few links make a forest, or nearly one.
        true if is_hard || links < model.node_count() => MAX_ENTRIES + nodes + 2 * stored,
        true if stored > 0 => TINY + nodes + 2 * stored,
        _ if nodes + links <= TINY => TINY,
        _ => 0,
    };
    // Cliques that only fit as trees of counters are far quicker as slaves.
    let counts = terms().filter(|term| term.is_count());
    let sizes =
        counts.flat_map(|term| (0..term.cliques.count()).map(|at| term.cliques.size_of(at)));
    let in_full: f64 = sizes.map(|size| (model.labels() as f64).powi(size as i32)).sum();
    if in_full <= allowed as f64 { allowed } else { 0 }
}

/// As many of `entries` as memory holds; an error if even the first labellings do not fit.
pub fn entries_that_fit(model: &Model, mut entries: usize) -> Result<usize> {
    let (nodes, unary) = (model.node_count(), model.node_count() * model.labels());
    let check = |entries: usize| check_fits("solving this model", 64.0 * (nodes + entries) as f64);
    check(0)?;
    while entries > 0 && check(entries + unary).is_err() {
        entries /= 2;
    }
    Ok(entries)
}

/// Removes the labels that the bound rules out, and searches the rest with up to `work`.
pub fn core(run: &mut Run, dual: &Dual, work: u64) -> Result<ControlFlow<Status>> {
    let (model, labels) = (run.model, run.model.labels());
    let Some((certificate, beliefs)) = dual.beliefs(&run.survey, &run.interrupt)? else {
        return Ok(ControlFlow::Continue(()));
    };
    run.raise(certificate);
    // Any labelling with a label beyond this is worse than the best so far.
    let within = run.best.energy - certificate.bound + 2.0 * certificate.margin;
    let mut restriction = Restriction::default();
    for ((beliefs, &best), node) in beliefs.chunks_exact(labels).zip(&run.best.labels).zip(0..) {
        let is_open = |&label: &u32| {
            label == best
                || beliefs[label as usize] <= within && beliefs[label as usize].is_finite()
        };
        if (0..labels as u32).filter(is_open).nth(1).is_some() {
            restriction.free(node, (0..labels as u32).filter(is_open));
        }
    }
    let entries = entries_that_fit(model, MAX_ENTRIES.min((work / 32) as usize))?;
    let Some(restricted) = restriction.tabulate_all(model, &run.best.labels, entries) else {
        return Ok(ControlFlow::Continue(()));
    };
    search(run, &restriction, &restricted, Effort { work, persistent: false, parallel: true })
}

/// Searches a restriction that holds an optimum, and records each round as an iteration.
pub fn search(
    run: &mut Run,
    restriction: &Restriction,
    restricted: &Restricted,
    effort: Effort,
) -> Result<ControlFlow<Status>> {
    let (interrupt, constant) = (run.interrupt.clone(), restricted.constant);
    let mut watch = Watch {
        run: Mutex::new(run),
        restriction,
        constant,
        interrupt,
        is_over: AtomicBool::new(false),
        status: None,
    };
    let outcome =
        network::solve(&restricted.network, Some(&restricted.start), &effort, &mut watch)?;
    watch.take(outcome.labels.as_deref(), outcome.bound);
    let run = &mut **lock(&watch.run);
    run.proved |= outcome.proved;
    Ok(watch.status.map_or_else(|| run.end_iteration(), ControlFlow::Break))
}

struct Watch<'r, 'a, 'c> {
    /// Only the calling thread touches the run; the lock lets others share the rest.
    run: Mutex<&'r mut Run<'a, 'c>>,
    restriction: &'r Restriction,
    constant: f64,
    interrupt: Interrupt,
    is_over: AtomicBool,
    status: Option<Status>,
}

impl Watch<'_, '_, '_> {
    fn take(&self, solved: Option<&[u32]>, bound: f64) {
        let run = &mut **lock(&self.run);
        if let Some(solved) = solved {
            let mut labels = run.best.labels.clone();
            self.restriction.decode(solved).for_each(|(node, label)| labels[node as usize] = label);
            if labels != run.best.labels {
                run.best.offer(&labels);
            }
        }
        // Tabulating rounds each weighted cost once.
        let bound = bound + self.constant;
        let margin = if bound.is_finite() {
            run.survey.rounding + 4.0 * f64::EPSILON * (bound - run.survey.floor).abs()
        } else {
            0.0
        };
        run.raise(Certificate { bound: bound - margin, margin });
    }
}

impl Monitor for Watch<'_, '_, '_> {
    fn interrupted(&self) -> bool {
        self.is_over.load(Ordering::Relaxed) || self.interrupt.is_due()
    }

    fn report(&mut self, labels: Option<&[u32]>, bound: f64) {
        self.take(labels, bound);
        if self.status.is_none() {
            self.status = lock(&self.run).end_iteration().break_value();
            self.is_over.store(self.status.is_some(), Ordering::Relaxed);
        }
    }
}
