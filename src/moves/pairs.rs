//! What the edges cost.

use std::sync::Arc as Shared;

use super::graph::{Arc, WHAT};
use crate::base::error::Result;
use crate::base::memory::reserved;
use crate::base::threads::Interrupt;
use crate::model::nodes::Label;
use crate::model::potential::Structure;
use crate::model::span::Span;
use crate::model::term::Term;

/// With more labels, a table that all edges share no longer stays in the cache.
const MAX_SHARED_LABELS: usize = 1 << 10;

pub enum Pairs<'a> {
    /// A weight for each edge, which it pays for different labels, times a table's entry if there is
    /// one.
    Weighted { weights: Vec<f64>, table: Option<Shared<Distances>> },
    /// A table for each edge, with a row for each label of its first end.
    Tables { costs: Vec<f64>, labels: usize },
    /// The term and the clique of each edge.
    Terms { terms: Vec<(&'a Term, Structure<'a>)>, origins: Vec<[u32; 2]> },
}

/// A symmetric table with zeros on its diagonal.
#[derive(PartialEq)]
pub struct Distances {
    costs: Vec<f64>,
    labels: usize,
    spread: f64,
}

impl Distances {
    fn of(term: &Term) -> Option<Self> {
        let labels = term.domain.labels;
        (term.potential.is_shared() && labels <= MAX_SHARED_LABELS).then_some(())?;
        let mut buffer = Vec::new();
        let clique = term.clique(0, term.cliques.members(0, &mut buffer));
        let cost = |at: usize| {
            term.potential.cost(&clique, &[at / labels, at % labels].map(|label| label as Label))
        };
        let costs: Vec<f64> = (0..labels * labels).map(cost).collect();
        let is_mirrored = |a, b| costs[a * labels + b] == costs[b * labels + a];
        let fits = |a: usize| costs[a * labels + a] == 0.0 && (0..a).all(|b| is_mirrored(a, b));
        let span = Span::of(&costs);
        // Weights of both signs could sum to zero, and zero times infinity is no cost.
        let is_safe = !(span.forbids && term.summary.negative_weights);
        (is_safe && (0..labels).all(fits)).then(|| Self { costs, labels, spread: spread(span) })
    }
}

fn spread(span: Span) -> f64 {
    if span.forbids { f64::INFINITY } else { span.most - span.least }
}

/// The most by which two costs of one of a term's cliques can differ.
pub fn spread_of(term: &Term) -> f64 {
    if term.summary.forbids { f64::INFINITY } else { term.summary.spread }
}

impl<'a> Pairs<'a> {
    /// The edges of `terms` that cost anything, with their ends. `by_value` says that labels have
    /// been replaced by the ids of their values.
    pub fn new(
        terms: Vec<&'a Term>,
        by_value: bool,
        interrupt: &Interrupt,
    ) -> Result<(Self, Vec<[u32; 2]>)> {
        let penalties = |term: &'a Term| match term.structure() {
            Structure::Potts(potts) => Some(&potts.penalty),
            Structure::ValuePotts(potts) if by_value => Some(&potts.penalty),
            _ => None,
        };
        let is_potts = terms.iter().all(|term| penalties(term).is_some());
        let table = terms.first().filter(|_| !is_potts).and_then(|first| Distances::of(first));
        let table = table.filter(|table| {
            terms[1..].iter().all(|term| Distances::of(term).is_some_and(|own| own == *table))
        });
        let is_weighted = is_potts || table.is_some();

        let count: usize = terms.iter().map(|term| term.cliques.count()).sum();
        let mut ends = reserved(WHAT, count)?;
        let mut weights = reserved(WHAT, if is_weighted { count } else { 0 })?;
        let mut origins = reserved(WHAT, if is_weighted { 0 } else { count })?;
        for (term, index) in terms.iter().zip(0..) {
            let penalties = penalties(term).filter(|_| is_potts);
            for piece in interrupt.pieces(term.cliques.count()) {
                term.cliques.for_each_of_size(piece?, |clique, members| {
                    let weight = term.weights.at(clique);
                    if weight == 0.0 {
                        return;
                    }
                    ends.push(members);
                    match is_weighted {
                        true => weights.push(weight * penalties.map_or(1.0, |all| all.at(clique))),
                        false => origins.push([index, clique as u32]),
                    }
                });
            }
        }
        let pairs = match is_weighted {
            true => Self::Weighted { weights, table: table.map(Shared::new) },
            false => Self::Terms {
                terms: terms.iter().map(|&term| (term, term.structure())).collect(),
                origins,
            },
        };
        Ok((pairs, ends))
    }

    /// The costs of a node's arc for several pairs of labels: the node's own, and the head's.
    #[inline(always)]
    pub fn costs<const N: usize>(&self, node: u32, arc: Arc, labels: [[Label; 2]; N]) -> [f64; N] {
        #[inline(always)]
        fn each<const N: usize>(
            labels: [[Label; 2]; N],
            cost: impl Fn([Label; 2]) -> f64,
        ) -> [f64; N] {
            let mut costs = [0.0; N];
            (0..N).for_each(|at| costs[at] = cost(labels[at]));
            costs
        }
        let ordered = |[own, other]: [u32; 2]| match arc.is_forward() {
            true => [own, other],
            false => [other, own],
        };
        let entry = |[a, b]: [Label; 2], width: usize| a as usize * width + b as usize;
        match self {
            Self::Weighted { weights, table: None } => {
                let weight = weights[arc.edge()];
                each(labels, |[a, b]| if a == b { 0.0 } else { weight })
            }
            Self::Weighted { weights, table: Some(table) } => {
                let weight = weights[arc.edge()];
                each(labels, |pair| match pair[0] == pair[1] {
                    true => 0.0,
                    false => weight * table.costs[entry(pair, table.labels)],
                })
            }
            Self::Tables { costs, labels: width } => {
                let table = &costs[arc.edge() * width * width..];
                each(labels, |pair| table[entry(ordered(pair), *width)])
            }
            Self::Terms { terms, origins } => {
                let [term, clique] = origins[arc.edge()].map(|index| index as usize);
                let ((term, structure), members) = (terms[term], ordered([node, arc.head]));
                let weight = term.weights.at(clique);
                match structure {
                    Structure::Table(table) => {
                        each(labels, |pair| weight * table.pair(clique, ordered(pair)))
                    }
                    _ => {
                        let clique = term.clique(clique, &members);
                        each(labels, |pair| weight * term.potential.cost(&clique, &ordered(pair)))
                    }
                }
            }
        }
    }

    /// No two costs of an edge differ by more.
    #[inline]
    pub fn spread(&self, edge: usize) -> f64 {
        match self {
            Self::Weighted { weights, table } => {
                weights[edge].abs() * table.as_ref().map_or(1.0, |table| table.spread)
            }
            Self::Tables { costs, labels } => {
                spread(Span::of(&costs[edge * labels * labels..][..labels * labels]))
            }
            Self::Terms { terms, origins } => spread_of(terms[origins[edge][0] as usize].0),
        }
    }

    /// How many numbers an edge between clusters needs, beyond a weight.
    pub fn entries(&self, labels: usize) -> usize {
        if matches!(self, Self::Weighted { .. }) { 0 } else { labels * labels }
    }

    /// The work of reading one cost.
    pub fn work(&self) -> u64 {
        if matches!(self, Self::Terms { .. }) { 12 } else { 4 }
    }
}
