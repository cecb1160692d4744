//! A model's `AllDifferent` cliques as assignment problems.

use super::assignment::Assignment;
use super::{Aim, Minimum, Rows, Tractable};
use crate::base::arrays::{PIECE, map_each};
use crate::base::error::Result;
use crate::base::memory;
use crate::base::number::{LowerSum, cheapest, least};
use crate::base::threads::Interrupt;
use crate::model::Model;
use crate::model::nodes::Label;
use crate::model::potential::Structure;
use crate::model::term::Term;

/// Cliques that share no node, each with its free label.
pub struct Matchings {
    cliques: Vec<(Vec<u32>, Option<Label>)>,
    is_member: Vec<bool>,
    labels: usize,
    /// Whether no clique had to be left out for overlapping an earlier one.
    is_complete: bool,
}

impl Matchings {
    /// Nothing if the model has no such clique.
    pub fn new(model: &Model) -> Option<Self> {
        let (mut cliques, mut is_member, mut is_complete) = (Vec::new(), Vec::new(), true);
        for term in &model.terms {
            let Structure::AllDifferent(different) = term.structure() else { continue };
            is_member.resize(model.node_count(), false);
            term.cliques.for_each(0..term.cliques.count(), |clique, members| {
                if term.weights.at(clique) == 0.0 || members.len() < 2 {
                } else if members.iter().any(|&node| is_member[node as usize]) {
                    is_complete = false;
                } else {
                    members.iter().for_each(|&node| is_member[node as usize] = true);
                    cliques.push((members.to_vec(), different.free));
                }
            });
        }
        let labels = model.labels();
        (!cliques.is_empty()).then_some(Self { cliques, is_member, labels, is_complete })
    }
}

impl Tractable for Matchings {
    fn covers(&self, term: &Term) -> bool {
        self.is_complete && matches!(term.structure(), Structure::AllDifferent(_))
    }

    fn minimise(&self, rows: Rows, aim: Aim, interrupt: &Interrupt) -> Result<Minimum> {
        let (width, mut row) = (self.labels, vec![0.0; self.labels]);
        let mut labels = vec![0; self.is_member.len()];
        for node in (0..labels.len()).filter(|&node| !self.is_member[node]) {
            rows(node as u32, &mut row);
            labels[node] = cheapest(&row) as Label;
        }
        let (mut excess, mut margin, mut work) = (LowerSum::default(), 0.0, labels.len() * width);
        for (members, free) in &self.cliques {
            interrupt.check()?;
            let mut costs: Vec<f64> =
                memory::zeroed("the assignment's costs", members.len() * width)?;
            let height = PIECE.div_ceil(width);
            let pieces = costs.chunks_mut(height * width).zip(members.chunks(height));
            let exits = map_each(pieces, |(costs, members)| {
                let exit = |(costs, &node): (&mut [f64], &u32)| {
                    rows(node, costs);
                    let lowest = least(costs).min(f64::MAX);
                    costs.iter_mut().for_each(|cost| *cost -= lowest);
                    let take = |free| std::mem::replace(&mut costs[free as usize], f64::INFINITY);
                    free.map_or(f64::INFINITY, take)
                };
                Vec::from_iter(costs.chunks_exact_mut(width).zip(members).map(exit))
            })
            .concat();
            let Some(solved) = Assignment::solve(&costs, &exits, interrupt) else {
                return Ok(Minimum {
                    labels: None,
                    excess: f64::INFINITY,
                    margin,
                    work: work as u64,
                });
            };
            for (place, &node) in members.iter().enumerate() {
                let column = solved.column(place).map(|column| column as Label);
                labels[node as usize] = column.or(*free).unwrap_or(0);
            }
            let (bound, magnitude) = solved.bound(matches!(aim, Aim::Proof { is_whole: true, .. }));
            excess.add(bound);
            // Each price has been rounded once for each path that passed it.
            margin += f64::EPSILON * (8 + members.len()) as f64 * magnitude;
            work += solved.work / 2 + 2 * costs.len();
        }
        Ok(Minimum { labels: Some(labels), excess: excess.lower(), margin, work: work as u64 })
    }
}
