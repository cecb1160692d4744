//! A potential, placed and weighted.

use std::sync::Arc;

use super::cliques::Cliques;
use super::costs::{Costs, Grid, check_costs};
use super::domain::Domain;
use super::nodes::{Label, Nodes};
use super::potential::{Clique, CliqueCost, Potential, Site, Structure};
use super::span::Span;
use super::summary::Summary;
use crate::base::arrays::map_each;
use crate::base::error::Result;
use crate::base::memory;

#[derive(Debug)]
pub struct Term {
    pub potential: Box<dyn CliqueCost>,
    pub cliques: Cliques,
    /// The cliques as they were given, if the mask has taken members out of them.
    pub unshrunk: Option<Cliques>,
    /// Zero for a clique that the mask removes.
    pub weights: Costs,
    pub domain: Arc<Domain>,
    pub summary: Summary,
}

impl Term {
    pub(super) fn new(
        mut potential: Box<dyn CliqueCost>,
        cliques: Cliques,
        mut weights: Costs,
        nodes: &Nodes,
        (argument, per_axis): (&'static str, bool),
    ) -> Result<Self> {
        let (grid, domain) = (Grid { shape: cliques.grid(), per_axis }, nodes.domain.clone());
        potential.place(&Site { cliques: &cliques, grid, domain: &domain, argument })?;
        let shrinks = potential.shrinks();
        if nodes.mask.is_empty() || shrinks {
            weights.bind("weights", grid, &[])?;
        } else {
            // The weights of cliques that the mask removes may be anything.
            weights.bind_unchecked("weights", grid, &[])?;
            weights = masked(&weights, &cliques, &nodes.mask)?;
            check_costs("weights", weights.shape(), weights.all())?;
        }
        weights.require("weights", "finite", |weight| weight < f64::INFINITY)?;
        let (cliques, unshrunk) = match shrinks && nodes.mask.contains(&false) {
            true => (cliques.shrunk(&nodes.mask)?, Some(cliques)),
            false => (cliques, None),
        };
        let summary = Summary::default();
        let mut term = Self { potential, cliques, unshrunk, weights, domain, summary };
        term.summary = Summary::of(&term)?;
        Ok(term)
    }

    /// A term that presolve makes from parts that have been checked.
    pub(crate) fn placed(
        potential: Potential,
        cliques: Cliques,
        weights: Costs,
        nodes: &Nodes,
    ) -> Result<Self> {
        Self::new(potential.0, cliques, weights, nodes, ("cliques", false))
    }

    /// The same cliques and weights under another potential.
    pub(crate) fn with_potential(&self, potential: Potential, nodes: &Nodes) -> Result<Self> {
        Self::placed(potential, self.cliques.clone(), self.weights.clone(), nodes)
    }

    /// Whether a clique, whose span is given, has a weighted cost above its weighted default.
    #[inline]
    pub fn exceeds_default(&self, clique: usize, span: Span) -> bool {
        exceeds(span, self.weights.at(clique), self.potential.default_cost(clique))
    }

    /// Whether every clique has the same weighted costs.
    pub fn is_uniform(&self) -> bool {
        self.weights.is_shared() && self.potential.is_shared() && self.cliques.size().is_some()
    }

    pub fn structure(&self) -> Structure<'_> {
        self.potential.structure()
    }

    /// Whether the costs depend on nothing but how many members take one label.
    pub fn is_count(&self) -> bool {
        matches!(self.structure(), Structure::Count(_))
    }

    /// The extent of a clique's weighted costs. Its `least` is the clique's floor.
    #[inline]
    pub fn span(&self, clique: usize) -> Span {
        self.potential.span(clique, self.cliques.size_of(clique)).weighted(self.weights.at(clique))
    }

    /// A clique's weighted cost when its `members` take `labels`.
    #[inline]
    pub fn cost(&self, clique: usize, members: &[u32], labels: &[Label]) -> f64 {
        weighted(
            self.weights.at(clique),
            self.potential.cost(&self.clique(clique, members), labels),
        )
    }

    #[inline(always)]
    pub fn clique<'a>(&'a self, index: usize, members: &'a [u32]) -> Clique<'a> {
        Clique { index, members, domain: &self.domain }
    }

    /// A power of two that divides every finite weighted cost.
    pub fn grain(&self) -> f64 {
        let grain = self.weights.grain() * self.potential.grain(&self.domain);
        if grain.is_nan() { f64::INFINITY } else { grain }
    }
}

/// A weight for each clique, which is zero where the mask removes it.
fn masked(weights: &Costs, cliques: &Cliques, mask: &[bool]) -> Result<Costs> {
    let (mut kept, piece) = (memory::zeroed("the weights", cliques.count())?, cliques.piece());
    map_each(kept.chunks_mut(piece).enumerate(), |(index, kept)| {
        weights.update(index * piece, kept, |weight, _| weight);
        cliques.apply_mask(mask, index * piece, kept);
    });
    Ok(Costs::per_clique(cliques.grid(), kept))
}

/// Whether weighted costs that have this `span` go above `weight` times `default`.
#[inline(always)]
pub(super) fn exceeds(span: Span, weight: f64, default: f64) -> bool {
    (default < f64::INFINITY) & (span.forbids | (span.most > weighted(weight, default)))
}

/// Weight 0 removes a clique, infinite costs included.
#[inline(always)]
pub fn weighted(weight: f64, cost: f64) -> f64 {
    if weight == 0.0 { 0.0 } else { weight * cost }
}
