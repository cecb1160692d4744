//! What each label of one node costs, with all other nodes held.
//!
//! Cliques whose cost depends only on how many members take each label keep those counts, so a
//! member's costs take no longer in a large clique than in a small one.

use crate::base::error::Result;
use crate::base::memory::zeroed;
use crate::base::number::lesser;
use crate::model::Model;
use crate::model::nodes::Label;
use crate::model::potential::Structure;
use crate::model::term::Term;
use crate::network::sums::{Meter, Metered};

/// Up to this size, it is quicker to compare the members of a Potts clique.
const SMALL_CLIQUE: usize = 32;

/// A labelling of finite energy.
pub struct Conditionals<'a> {
    model: &'a Model,
    /// After a change other than by [`relabel`](Self::relabel), call [`recount`](Self::recount).
    pub labels: Vec<Label>,
    /// For each term that is tallied, where its cliques' counts begin.
    firsts: Vec<Option<usize>>,
    counts: Vec<u32>,
    members: Vec<u32>,
    tuple: Vec<Label>,
}

impl<'a> Conditionals<'a> {
    pub fn new(model: &'a Model, labels: Vec<Label>) -> Result<Self> {
        let (mut total, mut firsts) = (0, Vec::new());
        for term in &model.terms {
            firsts.push(is_tallied(term).then_some(total));
            total += if is_tallied(term) { term.cliques.count() * model.labels() } else { 0 };
        }
        let (counts, members, tuple) = (zeroed("the counts", total)?, Vec::new(), Vec::new());
        let mut conditionals = Self { model, labels, firsts, counts, members, tuple };
        conditionals.recount();
        Ok(conditionals)
    }

    pub fn is_tallied(&self, term: usize) -> bool {
        self.firsts[term].is_some()
    }

    /// Brings the counts up to date with the labels.
    pub fn recount(&mut self) {
        let (model, counts, labels) = (self.model, &mut self.counts, &self.labels);
        counts.fill(0);
        for (term, first) in model.terms.iter().zip(&self.firsts) {
            let Some(first) = first else { continue };
            term.cliques.for_each(0..term.cliques.count(), |clique, members| {
                let counts = &mut counts[first + clique * model.labels()..];
                members.iter().for_each(|&node| counts[labels[node as usize] as usize] += 1);
            });
        }
    }

    /// Adds what a clique costs for each label of `node`, up to a constant. Returns the work.
    pub fn add_costs(&mut self, index: usize, clique: usize, node: u32, row: &mut [f64]) -> usize {
        let (term, own) = (&self.model.terms[index], self.labels[node as usize] as usize);
        if let Some(first) = self.firsts[index] {
            let counts = &mut self.counts[first + clique * row.len()..][..row.len()];
            counts[own] -= 1;
            add_tallied_costs(term, clique, counts, row);
            counts[own] += 1;
            return 10 + 3 * row.len();
        }
        let members = term.cliques.members(clique, &mut self.members);
        self.tuple.clear();
        self.tuple.extend(members.iter().map(|&member| self.labels[member as usize]));
        let position = members.iter().position(|&member| member == node).expect("a member");
        for (sum, label) in row.iter_mut().zip(0..).filter(|(sum, _)| **sum < f64::INFINITY) {
            self.tuple[position] = label;
            *sum += term.cost(clique, members, &self.tuple);
        }
        20 + (4 + members.len()) * row.len()
    }

    /// Gives a node a label. `cliques` must hold the tallied ones around it.
    #[inline]
    pub fn relabel(&mut self, node: u32, label: Label, cliques: &[(u32, u32)]) {
        let old = std::mem::replace(&mut self.labels[node as usize], label);
        for &(index, clique) in cliques.iter().filter(|_| old != label) {
            if let Some(first) = self.firsts[index as usize] {
                let counts = &mut self.counts[first + clique as usize * self.model.labels()..];
                counts[old as usize] -= 1;
                counts[label as usize] += 1;
            }
        }
    }

    /// Calls `visit` with each node, each other label and the finite rise in energy if it alone
    /// took that label.
    pub fn for_each_rise(
        &mut self,
        meter: &mut Meter,
        mut visit: impl FnMut(u32, Label, f64),
    ) -> Metered {
        let (model, incidence) = (self.model, self.model.incidence());
        let mut row = vec![0.0; model.labels()];
        for node in 0..model.node_count() as u32 {
            let (own, mut work) = (self.labels[node as usize], 10 + 3 * row.len());
            model.nodes.write_costs(node, &mut row);
            incidence
                .around(node, |term, clique| work += self.add_costs(term, clique, node, &mut row));
            meter.spend(work)?;
            let others = row.iter().zip(0..).filter(|&(cost, at)| at != own && cost.is_finite());
            others.for_each(|(cost, label)| visit(node, label, cost - row[own as usize]));
        }
        Ok(())
    }
}

pub fn is_tallied(term: &Term) -> bool {
    match term.structure() {
        Structure::Potts(_) | Structure::PnPotts(_) => term.cliques.largest() > SMALL_CLIQUE,
        Structure::Count(_)
        | Structure::LabelCosts(_)
        | Structure::AllDifferent(_)
        | Structure::RobustPnPotts(_) => true,
        _ => false,
    }
}

/// Adds the cost of each label of one member, up to a constant, given the `counts` of the others.
fn add_tallied_costs(term: &Term, clique: usize, counts: &[u32], row: &mut [f64]) {
    let (weight, size) = (term.weights.at(clique), term.cliques.size_of(clique) as u32);
    let mut add = |cost: &dyn Fn(usize) -> f64| {
        row.iter_mut().enumerate().for_each(|(label, sum)| *sum += weight * cost(label));
    };
    let agrees = |label: usize| counts[label] + 1 == size;
    match term.structure() {
        Structure::Potts(it) => add(&|at| if agrees(at) { 0.0 } else { it.penalty.at(clique) }),
        Structure::PnPotts(it) => {
            add(&|at| if agrees(at) { it.costs.row(clique)[at] } else { it.default.at(clique) });
        }
        Structure::Count(it) => {
            let costs = &it.costs.row(clique)[counts[it.label as usize] as usize..];
            add(&|at| costs[usize::from(at as Label == it.label)]);
        }
        Structure::LabelCosts(it) => {
            add(&|at| if counts[at] == 0 { it.costs.row(clique)[at] } else { 0.0 });
        }
        Structure::AllDifferent(it) => {
            let is_open = |at: usize| counts[at] == 0 || it.free == Some(at as Label);
            add(&|at| if is_open(at) { 0.0 } else { f64::INFINITY });
        }
        Structure::RobustPnPotts(it) => {
            let cost = |at: usize, takers: u32| {
                it.costs.row(clique)[at] + it.slope(clique, at) * f64::from(size - takers)
            };
            let without = (0..counts.len()).map(|at| cost(at, counts[at]));
            let without = without.fold(it.default.at(clique), lesser);
            add(&|at| lesser(without, cost(at, counts[at] + 1)));
        }
        _ => unreachable!("only these are tallied"),
    }
}
