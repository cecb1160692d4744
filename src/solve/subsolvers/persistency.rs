//! Holding the nodes of a Potts model that cuts can label, and searching the rest with the table engine.

use super::Subsolver;
use super::tables::search;
use crate::base::error::{Error, Result};
use crate::base::schedule::{Claim, Step};
use crate::model::nodes::Label;
use crate::moves::{Persistent, persistent};
use crate::network::Effort;
use crate::primal::Restriction;
use crate::solve::run::Run;
use crate::solve::tuning::moves::{PERSISTENT_REST, SEARCH_SHARE};
use crate::solve::tuning::routing::MAX_ENTRIES;

#[derive(Default)]
pub struct Persistency {
    is_done: bool,
}

impl Subsolver<'_> for Persistency {
    fn name(&self) -> &'static str {
        "persistency"
    }

    /// The last solve's multipliers need work only where the costs have changed.
    fn claim(&self, run: &Run) -> Claim {
        if self.is_done || run.warm.dual.is_some() { Claim::Idle } else { Claim::Next }
    }

    fn step(&mut self, run: &mut Run) -> Result<Step> {
        self.is_done = true;
        let found = match persistent(run.model, &run.best.labels, &run.interrupt) {
            // The other engines may need less memory, and say so themselves if not.
            Err(Error::TooLarge { .. }) => None,
            found => found?,
        };
        let Some(Persistent { labels, free, work }) = found else { return Ok(Step::default()) };
        // The search holds the other nodes at the best labelling's labels.
        let is_best = run.best.offer(&labels) || run.best.labels == labels;
        if !is_best || !run.is_feasible() || free.len() * PERSISTENT_REST > labels.len() {
            return Ok(Step::of(work));
        }
        let mut rest = Restriction::default();
        for node in free {
            let all = 0..run.model.labels() as Label;
            rest.free(node, all.filter(|&label| run.model.nodes.cost(node, label).is_finite()));
        }
        run.best.recount();
        let (incidence, labels) = (run.best.incidence(), &run.best.labels);
        let Some(mut tables) = rest.tabulate_around(run.model, incidence, labels, MAX_ENTRIES)
        else {
            return Ok(Step::of(work));
        };
        tables.constant = run.best.energy - tables.network.energy(&tables.start);
        let effort = Effort { work: SEARCH_SHARE * work, persistent: false, parallel: true };
        let step = search(run, &rest, &tables, effort)?;
        Ok(Step { work: work + step.work, ..step })
    }
}
