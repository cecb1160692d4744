//! A submodular term as the edges of a graph.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::parts::{Parts, Scale};
use super::residues::Residue;
use crate::base::threads::{Interrupt, map_pieces};
use crate::model::cliques::Cliques;
use crate::model::costs::Costs;
use crate::model::potential::{RobustPnPotts, Structure};
use crate::model::term::{Term, weighted};

/// Tables per parallel task.
const PIECE: usize = 1 << 11;
const LABELLINGS: [[u32; 2]; 4] = [[0, 0], [0, 1], [1, 0], [1, 1]];

/// The quickest way to a term's parts.
#[derive(Clone, Copy)]
enum Form<'a> {
    /// Pairs under `Potts`, with their penalties.
    Penalties(&'a Costs),
    /// Pairs that all have these parts, before their weights.
    Shared(Parts<f64>),
    /// Any pairs.
    Tables,
    Flags(Consensus<'a>),
}

/// A potential that rewards a clique of any size for agreeing.
///
/// The clique gets two more nodes, its *flags*, which say whether *any* member has label 1 and whether
/// *all* have. They are a pair whose table holds the clique's three costs, and a member pays for
/// contradicting them.
#[derive(Clone, Copy)]
struct Consensus<'a> {
    /// For agreeing on each label; nothing if that is free.
    costs: Option<&'a Costs>,
    default: &'a Costs,
    /// Without it, a contradiction is forbidden.
    robust: Option<&'a RobustPnPotts>,
}

impl<'a> Consensus<'a> {
    fn new(term: &'a Term) -> Option<Self> {
        let new = |costs, default, robust| Self { costs, default, robust };
        let is_reward = !term.summary.exceeds_default;
        match term.structure() {
            _ if term.summary.negative_weights => None,
            Structure::Potts(potts) if is_reward => Some(new(None, &potts.penalty, None)),
            Structure::PnPotts(pn) if is_reward => Some(new(Some(&pn.costs), &pn.default, None)),
            Structure::RobustPnPotts(pn) => Some(new(Some(&pn.costs), &pn.default, Some(pn))),
            _ => None,
        }
    }

    /// The parts between a clique's flags, and the price of contradicting each.
    fn parts(self, term: &Term, clique: usize) -> (Parts<f64>, [f64; 2]) {
        let weigh = |cost| weighted(term.weights.at(clique), cost);
        let agreed = [0, 1].map(|label| self.costs.map_or(0.0, |costs| costs.row(clique)[label]));
        let ([zero, one], default) = (agreed.map(weigh), weigh(self.default.at(clique)));
        let slope = |label| self.robust.map_or(f64::INFINITY, |pn| pn.slope(clique, label));
        let parts = Parts::of([zero, f64::INFINITY, default, one], zero.min(one)).0;
        (parts, [weigh(slope(0)), weigh(slope(1))])
    }
}

/// The numbers that a term's edges give to their ends.
#[derive(Clone, Copy)]
pub struct Numbering {
    /// The model's nodes are this far apart.
    pub stride: u32,
    /// With room between them, a clique's flags are this far after its first member. Otherwise the
    /// term's flags start at this number.
    pub flags: u32,
}

impl Numbering {
    #[inline(always)]
    fn pair(self, [one, other]: [u32; 2]) -> [u32; 2] {
        [one * self.stride, other * self.stride]
    }

    /// Calls `visit` with each edge of a clique with flags, and its kind: 0 between the flags, 1 at
    /// the first and 2 at the second.
    #[inline(always)]
    fn flag_edges(self, clique: usize, members: &[u32], mut visit: impl FnMut([u32; 2], usize)) {
        let any =
            self.flags + if self.stride > 1 { members[0] * self.stride } else { 2 * clique as u32 };
        visit([any, any + 1], 0);
        for member in members.iter().map(|member| member * self.stride) {
            visit([any, member], 1);
            visit([member, any + 1], 2);
        }
    }
}

pub struct Edges<'a> {
    term: &'a Term,
    form: Form<'a>,
}

impl<'a> Edges<'a> {
    /// Adds what is not submodular to `residues`. Nothing if that makes more than `most`, if the term
    /// is of a kind that is not known here, or if it is interrupted.
    pub fn new(
        term: &'a Term,
        (residues, most): (&mut Vec<Residue>, usize),
        interrupt: &Interrupt,
    ) -> Option<Self> {
        let shared = || {
            let mut buffer = Vec::new();
            let clique = term.clique(0, term.cliques.members(0, &mut buffer));
            let table = LABELLINGS.map(|labels| term.potential.cost(&clique, &labels));
            let (parts, residues) = Parts::of(table, term.potential.span(0, 2).least);
            (residues == [0.0; 2]).then_some(parts)
        };
        let is_shared = !term.summary.negative_weights && term.potential.is_shared();
        let form = match Consensus::new(term) {
            consensus if term.cliques.size() != Some(2) => Form::Flags(consensus?),
            Some(Consensus { costs: None, default, .. }) => Form::Penalties(default),
            _ => is_shared.then(shared).flatten().map_or(Form::Tables, Form::Shared),
        };
        if let Form::Tables = form {
            let found = AtomicUsize::new(residues.len());
            let pieces = map_pieces(term.cliques.count(), PIECE, |cliques| {
                (found.load(Relaxed) <= most && !interrupt.is_due()).then_some(())?;
                let mut own = Vec::new();
                term.cliques.for_each_of_size(cliques, |at, nodes| {
                    let costs = tabulate(term, at, &nodes).1.into_iter().zip(0..);
                    let left = costs.filter(|(cost, _)| *cost > 0.0);
                    own.extend(left.map(|(cost, label)| Residue { nodes, label, cost }));
                });
                (found.fetch_add(own.len(), Relaxed) + own.len() <= most).then_some(own)
            });
            residues.extend(pieces.into_iter().collect::<Option<Vec<_>>>()?.concat());
        }
        Some(Self { term, form })
    }

    pub fn cliques(&self) -> &'a Cliques {
        &self.term.cliques
    }

    /// How many nodes the term adds to the graph.
    pub fn flags(&self) -> usize {
        if matches!(self.form, Form::Flags(_)) { 2 * self.cliques().count() } else { 0 }
    }

    pub fn count(&self) -> usize {
        self.cliques().count() + if self.flags() > 0 { 2 * self.cliques().memberships() } else { 0 }
    }

    /// Calls `visit` with the ends of each edge of the cliques in `range`.
    #[inline(always)]
    pub fn for_each_pair(
        &self,
        range: Range<usize>,
        numbering: Numbering,
        mut visit: impl FnMut([u32; 2]),
    ) {
        match self.form {
            Form::Flags(_) => self.cliques().for_each(range, |at, members| {
                numbering.flag_edges(at, members, |ends, _| visit(ends));
            }),
            _ => {
                self.cliques().for_each_of_size(range, |_, members| visit(numbering.pair(members)))
            }
        }
    }

    /// The same, with each edge's parts.
    #[inline(always)]
    pub fn for_each(
        &self,
        range: Range<usize>,
        numbering: Numbering,
        scale: Scale,
        mut visit: impl FnMut([u32; 2], Parts<i64>),
    ) {
        let (term, cliques) = (self.term, self.cliques());
        let weigh = |at, cost| scale.whole(weighted(term.weights.at(at), cost));
        match self.form {
            Form::Penalties(penalties) => cliques.for_each_of_size(
                range,
                #[inline(always)]
                |at, members| {
                    visit(numbering.pair(members), Parts::of_arcs([weigh(at, penalties.at(at)); 2]))
                },
            ),
            Form::Shared(parts) => cliques.for_each_of_size(range, |at, members| {
                visit(numbering.pair(members), parts.map(|part| weigh(at, part)));
            }),
            Form::Tables => cliques.for_each_of_size(range, |at, members| {
                visit(
                    numbering.pair(members),
                    tabulate(term, at, &members).0.map(|part| scale.whole(part)),
                );
            }),
            Form::Flags(consensus) => cliques.for_each(range, |at, members| {
                let (between, prices) = consensus.parts(term, at);
                let [any, all] = prices.map(|price| Parts::of_arcs([scale.whole(price), 0]));
                let between = between.map(|part| scale.whole(part));
                numbering.flag_edges(
                    at,
                    members,
                    #[inline(always)]
                    |ends, kind| visit(ends, [between, any, all][kind]),
                );
            }),
        }
    }
}

#[inline]
fn tabulate(term: &Term, clique: usize, members: &[u32]) -> (Parts<f64>, [f64; 2]) {
    Parts::of(LABELLINGS.map(|labels| term.cost(clique, members, &labels)), term.span(clique).least)
}
