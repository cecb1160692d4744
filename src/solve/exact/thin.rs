//! Noticing that a model which went to the chains is thin enough to solve outright.
//!
//! Each step waits until the chains have worked for longer than it takes, so a model that they
//! prove at once, or that is wide, loses next to nothing.

use std::collections::HashMap;
use std::ops::ControlFlow;

use super::{entries_that_fit, search};
use crate::base::error::Result;
use crate::network::{Effort, Outline};
use crate::primal::Restriction;
use crate::solve::Status;
use crate::solve::run::Run;

/// A sample of this many connected nodes shows that an image or a mesh is wide.
const SAMPLE_NODES: usize = 600;
/// The chains' work before the sample is taken.
const SAMPLE_WORK: u64 = 1 << 24;
/// What the table engine spends on a node besides eliminating it.
const WORK_PER_NODE: u64 = 4000;
/// The chains first get one part in this many of the table engine's work.
const HEAD_START: u64 = 4;
/// The most table entries to make.
const MAX_ENTRIES: usize = 1 << 26;

/// What is known of the model's width.
#[derive(Clone, Copy, Default)]
pub enum Thinness {
    #[default]
    Unknown,
    /// A sample is thin, and the whole would take this much work if it were like the sample.
    Likely(u64),
    /// The model is too wide, or the table engine has had its turn.
    Settled,
}

impl Thinness {
    /// Solves the model outright if it is thin, and the chains have stalled or done enough `work`.
    pub fn check(
        &mut self,
        run: &mut Run,
        work: u64,
        has_stalled: bool,
    ) -> Result<ControlFlow<Status>> {
        if matches!(self, Self::Unknown) && work >= SAMPLE_WORK {
            *self = estimate(run).map_or(Self::Settled, Self::Likely);
        }
        if !matches!(*self, Self::Likely(cost) if has_stalled || work >= cost / HEAD_START) {
            return Ok(ControlFlow::Continue(()));
        }
        *self = Self::Settled;
        let Some(cost) = elimination_work(run) else { return Ok(ControlFlow::Continue(())) };
        let (model, all) = (run.model, Restriction::none(run.model));
        let entries = entries_that_fit(model, MAX_ENTRIES)?;
        let Some(tables) = all.tabulate_all(model, &run.best.labels, entries) else {
            return Ok(ControlFlow::Continue(()));
        };
        // The engine orders what is left after its reduction, which may come out somewhat worse.
        let work = 32 * (cost + WORK_PER_NODE * model.node_count() as u64).max(SAMPLE_WORK);
        search(run, &all, &tables, Effort { work, persistent: false, parallel: true })
    }
}

/// The table engine's work on the model, judged by the nodes around its middle clique.
fn estimate(run: &Run) -> Option<u64> {
    let (model, mut buffer) = (run.model, Vec::new());
    let entries = model.terms.iter().map(|term| {
        term.cliques.count() as f64 * (model.labels() as f64).powf(term.cliques.largest() as f64)
    });
    if entries.sum::<f64>() > MAX_ENTRIES as f64 {
        return None;
    }
    let cliques =
        model.terms.iter().map(|term| &term.cliques).max_by_key(|cliques| cliques.count())?;
    let middle = (cliques.count() / 2..cliques.count()).next()?;
    let mut nodes = cliques.members(middle, &mut buffer).to_vec();
    let mut places: HashMap<u32, u32> = nodes.iter().copied().zip(0..).collect();
    let (mut cliques, mut visited) = (Vec::new(), 0);
    while let Some(&node) = nodes.get(visited) {
        visited += 1;
        run.best.incidence().around(node, |term, clique| {
            cliques.push((term, clique));
            for &member in model.terms[term].cliques.members(clique, &mut buffer) {
                if nodes.len() < SAMPLE_NODES && !places.contains_key(&member) {
                    places.insert(member, nodes.len() as u32);
                    nodes.push(member);
                }
            }
        });
    }
    let mut outline =
        Outline::new(nodes.iter().map(|&node| model.nodes.domain.count(node)).collect());
    for (term, clique) in cliques {
        let members = model.terms[term].cliques.members(clique, &mut buffer);
        outline.add_factor(members.iter().filter_map(|member| places.get(member).copied()));
    }
    let per_node = outline.elimination_work(&run.interrupt)? / nodes.len().max(1) as u64;
    Some((per_node + WORK_PER_NODE) * model.node_count() as u64)
}

/// The work of eliminating the whole model, if it is thin.
fn elimination_work(run: &Run) -> Option<u64> {
    let (model, nodes) = (run.model, 0..run.model.node_count() as u32);
    let mut outline = Outline::new(nodes.map(|node| model.nodes.domain.count(node)).collect());
    for term in &model.terms {
        term.cliques.for_each(0..term.cliques.count(), |clique, members| {
            if term.weights.at(clique) != 0.0 {
                outline.add_factor(members.iter().copied());
            }
        });
    }
    outline.elimination_work(&run.interrupt)
}
