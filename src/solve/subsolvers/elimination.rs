//! Noticing that a model which went to the chains has low treewidth, and solving it outright.
//!
//! Each step waits until the chains have worked for longer than it takes, so a model that they
//! prove at once, or that is wide, loses next to nothing.

use rustc_hash::FxHashMap;

use super::Subsolver;
use super::tables::{search, tabulate};
use crate::base::error::Result;
use crate::base::memory::check_fits;
use crate::base::schedule::{Claim, Step};
use crate::network::{Effort, Outline};
use crate::primal::Restriction;
use crate::solve::run::Run;
use crate::solve::tuning::elimination::*;
use crate::solve::tuning::routing::BYTES_PER_MEMBER;

/// What is known of the model's width.
#[derive(Clone, Copy, Default)]
pub enum Elimination {
    #[default]
    Unknown,
    /// A sample is narrow, and the whole would take this much work if it were like the sample.
    Likely(u64),
    /// The model is too wide, or the table engine has had its turn.
    Settled,
}

impl Subsolver<'_> for Elimination {
    fn name(&self) -> &'static str {
        "elimination"
    }

    fn claim(&self, run: &Run) -> Claim {
        match *self {
            Self::Unknown if run.work >= SAMPLE_WORK => Claim::Next,
            Self::Likely(work) if run.stall.is_some() || run.work >= work / HEAD_START => {
                Claim::Next
            }
            _ => Claim::Idle,
        }
    }

    fn step(&mut self, run: &mut Run) -> Result<Step> {
        if let Self::Unknown = std::mem::replace(self, Self::Settled) {
            *self = estimate(run).map_or(Self::Settled, Self::Likely);
            return Ok(Step::default());
        }
        let Some(work) = elimination_work(run) else { return Ok(Step::default()) };
        let all = Restriction::none(run.model);
        let Some(tables) = tabulate(run, &all, MAX_ENTRIES) else { return Ok(Step::default()) };
        let work = SAFETY * (work + WORK_PER_NODE * run.model.node_count() as u64).max(SAMPLE_WORK);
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
    let mut places: FxHashMap<u32, u32> = nodes.iter().copied().zip(0..).collect();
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

/// The work of eliminating the whole model, if its treewidth is low.
fn elimination_work(run: &Run) -> Option<u64> {
    let (model, nodes) = (run.model, 0..run.model.node_count() as u32);
    let members = model.node_count() + model.memberships();
    check_fits("ordering the nodes", BYTES_PER_MEMBER * members as f64).ok()?;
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
