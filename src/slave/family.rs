//! From a term to families of chains.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::chain::Source;
use super::form::Form;
use super::traversal::{Strips, flatten};
use super::tuning::{MAX_LABELLINGS, OVERLAP_FACTOR};
use super::{Shift, Shortlists, Site, Slaves, Traversal};
use crate::base::error::Result;
use crate::base::threads::Interrupt;
use crate::kernel::{Real, Vectors};
use crate::model::cliques::{Cliques, Window};
use crate::model::potential::Structure;
use crate::model::term::Term;

/// What all of a dual's families are made for.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub vectors: Vectors,
    /// What a model's cost is multiplied by: a power of two.
    pub unit: f64,
    /// The largest cardinality clique that is a chain.
    pub longest_count: usize,
    /// Whether the layout can string listed pairs into paths.
    pub allows_paths: bool,
    /// Once it is due, making a family may fail.
    pub interrupt: &'a Interrupt,
}

/// Chains of one term that share a traversal, and so a kernel.
pub struct Family {
    /// The index of the term.
    pub term: usize,
    source: Source,
    /// Each strip's first clique and number of cliques, each factor's clique and first variable, or
    /// each other clique and 1.
    chains: Vec<(u32, u32)>,
    form: Form,
    /// The slots of all chains, and of the longest. Paths have fewer, and longer ones.
    pub slots: usize,
    pub longest: usize,
}

impl Family {
    /// Whether a term's windows can be solved as strips.
    pub fn allows_strips(term: &Term) -> bool {
        !term.potential.shrinks() && !matches!(term.structure(), Structure::RobustPnPotts(_))
    }

    /// Whether they should be, unless the user asks. Values that differ by node make a strip's
    /// patterns differ by clique.
    pub fn prefers_strips(term: &Term) -> bool {
        let is_by_value = matches!(term.structure(), Structure::ValuePotts(_));
        !is_by_value || term.potential.shares_patterns() || term.cliques.size() == Some(2)
    }

    /// Strips along each of `traversals`, which share each clique's cost equally.
    pub fn strips(
        (index, term): (usize, &Arc<Term>),
        traversals: Vec<Traversal>,
        target: Target,
    ) -> Result<Vec<Self>> {
        let factor = target.unit / traversals.len() as f64;
        let family = |traversal: Traversal| {
            let (Cliques::Window(window), Some(strips)) = (&term.cliques, &traversal.strips) else {
                unreachable!("only windows have strips")
            };
            let chains = strips.all(window);
            let source = Source::new(term, traversal, target.vectors, factor);
            Ok(Self::new(index, Form::choose(&source, &chains, target.interrupt)?, source, chains))
        };
        traversals.into_iter().map(family).collect()
    }

    /// A factor or a chain for each clique. Chains take their members in the order of their `rank`.
    pub fn cliques(
        (index, term): (usize, &Arc<Term>),
        rank: impl Fn(u32) -> u64,
        target: Target,
    ) -> Result<Vec<Self>> {
        let any_order = Form::is_symmetric_for(term);
        let overlaps = term.cliques.memberships() > 2 * term.domain.nodes();
        let longest_count = target.longest_count * if overlaps { OVERLAP_FACTOR } else { 1 };
        let is_global = |size: usize| match term.structure() {
            Structure::Count(_) => size > longest_count,
            Structure::LabelCosts(_) | Structure::AllDifferent(_) => {
                size > longest_count
                    || (term.domain.labels as f64).powi(size as i32) > MAX_LABELLINGS
            }
            _ => false,
        };
        let mut by_order: BTreeMap<Vec<u32>, Vec<(u32, u32)>> = BTreeMap::new();
        let (mut order, mut factors, mut variables) = (Vec::new(), Vec::new(), 0);
        term.cliques.for_each(0..term.cliques.count(), |clique, members| {
            // An empty clique has one cost, which is its floor.
            if term.weights.at(clique) == 0.0 || members.is_empty() {
                return;
            }
            if is_global(members.len()) {
                factors.push((clique as u32, variables));
                variables += members.len() as u32;
                return;
            }
            order.clear();
            order.extend(0..if any_order { 0 } else { members.len() as u32 });
            if !term.potential.is_symmetric() {
                order.sort_unstable_by_key(|&member| rank(members[member as usize]));
            }
            match by_order.get_mut(&order) {
                Some(chains) => chains.push((clique as u32, 1)),
                None => drop(by_order.insert(order.clone(), vec![(clique as u32, 1)])),
            }
        });
        let source = |order| {
            let traversal = Traversal { order, strips: None, has_paths: false };
            Source::new(term, traversal, target.vectors, target.unit)
        };
        let mut families = Vec::new();
        for (order, chains) in by_order {
            let mut source = source(order);
            let form = Form::choose(&source, &chains, target.interrupt)?;
            source.traversal.has_paths = target.allows_paths
                && form.is_pairwise()
                && matches!(term.cliques, Cliques::Listed(_));
            families.push(Self::new(index, form, source, chains));
        }
        if variables > 0 {
            let source = source(Vec::new());
            families.push(Self::new(index, Form::global(&source, &factors)?, source, factors));
        }
        Ok(families)
    }

    fn new(term: usize, form: Form, source: Source, chains: Vec<(u32, u32)>) -> Self {
        let length = |&(first, count): &(u32, u32)| match &source.traversal.strips {
            Some(strips) => (count as usize + strips.depth - 1) * strips.width(),
            None => source.term.cliques.size_of(first as usize),
        };
        let (slots, longest) =
            chains.iter().map(length).fold((0, 0), |(sum, most), len| (sum + len, len.max(most)));
        Self { term, source, chains, form, slots, longest }
    }

    /// The kernel, in either precision.
    pub fn slaves<T: Real>(&self) -> Result<Box<dyn Slaves<T>>> {
        self.form.slaves(&self.source, &self.chains)
    }

    /// The work of a sweep with a vector's worth of labels, if the kernel can be narrowed to them.
    pub fn narrowed_work(&self, vectors: Vectors) -> Option<usize> {
        self.form.narrowed(vectors).map(|(_, work)| self.slots * work)
    }

    /// The same chains for nodes that have only their shortlisted labels.
    pub fn narrowed(&self, shortlists: &Arc<Shortlists>, vectors: Vectors) -> Option<Self> {
        Some(Self {
            source: Source { vectors, shortlists: Some(shortlists.clone()), ..self.source.clone() },
            chains: self.chains.clone(),
            form: self.form.narrowed(vectors)?.0,
            ..*self
        })
    }

    /// Nothing if the chains are single cliques.
    pub fn strips_of_window(&self) -> Option<(&Window, &Strips)> {
        match (&self.source.term.cliques, &self.source.traversal.strips) {
            (Cliques::Window(window), Some(strips)) => Some((window, strips)),
            _ => None,
        }
    }

    /// What moving strips `by` so many nodes along each axis does to their sites.
    pub fn shift(&self, by: &[isize]) -> Shift {
        let term = &self.source.term;
        Shift { node: flatten(by, &term.domain.shape), clique: flatten(by, term.cliques.grid()) }
    }

    pub fn has_paths(&self) -> bool {
        self.source.traversal.has_paths
    }

    /// Whether the term's pairs that are walked from second member to first, or else the others,
    /// belong to this family.
    pub fn takes(&self, is_reversed: bool) -> bool {
        self.source.term.potential.is_symmetric()
            || (self.source.traversal.order[0] == 1) == is_reversed
    }

    /// If the family has global factors, each one's clique and its place among all their variables.
    pub fn factors(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        self.chains.iter().map(|&(clique, first)| {
            let (clique, first) = (clique as usize, first as usize);
            (clique, first..first + self.source.term.cliques.size_of(clique))
        })
    }

    pub fn chains(&self) -> usize {
        self.chains.len()
    }

    /// Calls `visit` with each site of a chain, in order. `rank` is the one it was made with.
    #[inline(always)]
    pub fn walk(
        &self,
        chain: usize,
        rank: impl Fn(u32) -> u64,
        buffer: &mut Vec<u32>,
        mut visit: impl FnMut(Site),
    ) {
        let (term, clique) = (&self.source.term, self.chains[chain].0);
        if let Some((window, strips)) = self.strips_of_window() {
            return strips.strip(window, self.chains[chain]).sites(0).for_each(visit);
        }
        match &term.cliques {
            Cliques::Listed(listed) => listed.members(clique as usize).clone_into(buffer),
            window => drop(window.members(clique as usize, buffer)),
        }
        if let Form::CountFactors | Form::LabelFactors(_) = self.form {
            let (clique, row) = (chain as u32, Site::GLOBAL);
            let variables = buffer.iter().zip(self.chains[chain].1..);
            return variables.for_each(|(&node, column)| {
                visit(Site { node, clique, column, row, ends: [false; 2] })
            });
        }
        buffer.sort_unstable_by_key(|&node| rank(node));
        for (&node, column) in buffer.iter().zip(0..) {
            let ends = [column as usize + 1 == buffer.len(), column == 0];
            visit(Site { node, clique, column, row: 0, ends });
        }
    }
}
