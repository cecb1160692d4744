//! Removing the labels that the bound rules out, and searching the rest with the table engine.

use super::Subsolver;
use super::tables::{search, tabulate};
use crate::base::error::Result;
use crate::base::memory::check_fits;
use crate::base::schedule::{Claim, Step};
use crate::model::nodes::Label;
use crate::network::Effort;
use crate::primal::Restriction;
use crate::solve::run::Run;
use crate::solve::tuning::core::*;
use crate::solve::tuning::routing::MAX_ENTRIES;

#[derive(Default)]
pub struct Core {
    /// The run's work before the last search.
    last: u64,
}

impl Subsolver<'_> for Core {
    fn name(&self) -> &'static str {
        "core"
    }

    fn claim(&self, run: &Run) -> Claim {
        let Some(relaxation) = &run.relaxation else { return Claim::Idle };
        let gap = run.gap() / run.typical_cost();
        // A first reinforced run is far cheaper than a search, and shrinks it.
        let is_near = gap < SMALL_GAP
            && !relaxation.is_closing_in
            && (relaxation.has_been_reinforced || relaxation.active.is_empty())
            && run.work >= 2 * self.last;
        let may_fit = gap < LAST_GAP || run.model.node_count() * run.model.labels() <= SMALL_MODEL;
        let is_last_resort = may_fit && run.stall.is_some_and(|stall| stall > self.last);
        if is_near || is_last_resort { Claim::Next } else { Claim::Idle }
    }

    fn step(&mut self, run: &mut Run) -> Result<Step> {
        self.last = run.work;
        let work = run.work / WORK_SHARE;
        let Some(restriction) = open_labels(run)? else { return Ok(Step::default()) };
        let entries = MAX_ENTRIES.min((work / WORK_PER_ENTRY) as usize);
        let Some(tables) = tabulate(run, &restriction, entries) else { return Ok(Step::default()) };
        search(run, &restriction, &tables, Effort { work, persistent: false, parallel: true })
    }
}

/// The labels that a labelling as good as the best may have; nothing if time or memory is short.
fn open_labels(run: &mut Run) -> Result<Option<Restriction>> {
    let dual = &run.relaxation.as_ref().expect("claimed with one").dual;
    let Some((certificate, beliefs)) = dual.beliefs(run.survey, &run.interrupt)? else {
        return Ok(None);
    };
    run.raise(certificate);
    let listed = beliefs.len() + 2 * run.model.node_count();
    if check_fits("the open labels", BYTES_PER_LABEL * listed as f64).is_err() {
        return Ok(None);
    }
    let within = run.best.energy - certificate.bound + 2.0 * certificate.margin;
    let (labels, mut restriction) = (run.model.labels(), Restriction::default());
    for ((beliefs, &best), node) in beliefs.chunks_exact(labels).zip(&run.best.labels).zip(0..) {
        let is_open = |&label: &Label| {
            let belief = beliefs[label as usize];
            label == best || belief <= within && belief.is_finite()
        };
        if (0..labels as Label).filter(is_open).nth(1).is_some() {
            restriction.free(node, (0..labels as Label).filter(is_open));
        }
    }
    Ok(Some(restriction))
}
