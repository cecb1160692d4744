//! Facts about all of a term's weighted costs, found once.

use std::ops::Range;

use super::potential::CliqueCost;
use super::span::Span;
use super::term::{Term, exceeds};
use crate::base::error::{Result, refuse};
use crate::base::number::{Sum, greater, greatest};
use crate::base::threads::map_pieces;

/// Cliques per parallel task.
const PIECE: usize = 1 << 14;

#[derive(Clone, Copy, Debug, Default)]
pub struct Summary {
    /// The sum of the cliques' floors.
    pub floor: Sum,
    /// The sum of their magnitudes, which bounds the rounding in subtracting them.
    pub floor_magnitude: f64,
    /// The widest gap between two finite costs of one clique.
    pub spread: f64,
    pub forbids: bool,
    /// About how many cliques may have an infinite cost.
    pub forbidding: usize,
    pub negative_weights: bool,
    /// Whether some clique has a cost above its default.
    pub exceeds_default: bool,
}

impl Summary {
    pub(super) fn of(term: &Term) -> Result<Self> {
        let count = term.cliques.count();
        let pieces = match term.cliques.size().filter(|_| term.potential.is_shared()) {
            Some(size) => {
                let piece = if term.weights.is_shared() { count.max(1) } else { PIECE };
                map_pieces(count, piece, |cliques| Self::of_alike(term, size, cliques))
            }
            None => map_pieces(count, PIECE, |cliques| term.potential.summarise(term, cliques)),
        };
        let summary = pieces.into_iter().fold(Self::default(), Self::with);
        let is_unbounded =
            |&clique: &usize| term.weights.at(clique) < 0.0 && term.span(clique).forbids;
        if summary.negative_weights
            && summary.forbids
            && let Some(clique) = (0..count).find(is_unbounded)
        {
            refuse!(
                "weights",
                "clique {clique} has a negative weight and an infinite cost, whose product is -inf"
            );
        }
        Ok(summary)
    }

    #[inline(always)]
    pub(super) fn of_cliques(
        potential: &(impl CliqueCost + ?Sized),
        term: &Term,
        cliques: Range<usize>,
    ) -> Self {
        let mut all = Self::default();
        for clique in cliques {
            let span = potential.span(clique, term.cliques.size_of(clique));
            let weight = term.weights.at(clique);
            all.add(span, potential.default_cost(clique), weight, weight);
            all.forbidding += usize::from(span.forbids & (weight != 0.0));
        }
        all
    }

    /// Cliques that differ only in their weights count as one for each sign of the weight.
    fn of_alike(term: &Term, size: usize, cliques: Range<usize>) -> Self {
        let (span, default) = (term.potential.span(0, size), term.potential.default_cost(0));
        let (distinct, copies) =
            if term.weights.is_shared() { (1, cliques.len()) } else { (cliques.len(), 1) };
        let (mut all, mut sizes) = (Self::default(), vec![0.0; distinct]);
        for sign in [1.0, -1.0] {
            term.weights.update(cliques.start, &mut sizes, |weight, _| greater(0.0, sign * weight));
            let largest = greatest(&sizes);
            if largest > 0.0 {
                let mut total = Sum::default();
                total.add_all(&sizes);
                all.add(span, default, sign * largest, sign * total.value() * copies as f64);
            }
        }
        all.forbidding = if all.forbids { cliques.len() } else { 0 };
        all
    }

    /// Takes in cliques with one unweighted `span` and `default`, whose weights have one sign, go
    /// out to `extreme` and sum to `total`.
    #[inline(always)]
    fn add(&mut self, span: Span, default: f64, extreme: f64, total: f64) {
        let (widest, floor) = (span.weighted(extreme), span.weighted(total).least);
        self.floor.add(floor);
        self.floor_magnitude += floor.abs();
        self.spread = greater(self.spread, widest.most - widest.least);
        self.forbids |= widest.forbids;
        self.negative_weights |= extreme < 0.0;
        self.exceeds_default |= exceeds(widest, extreme, default);
    }

    fn with(mut self, other: Self) -> Self {
        self.floor.merge(other.floor);
        self.floor_magnitude += other.floor_magnitude;
        self.spread = greater(self.spread, other.spread);
        self.forbids |= other.forbids;
        self.forbidding += other.forbidding;
        self.negative_weights |= other.negative_weights;
        self.exceeds_default |= other.exceeds_default;
        self
    }
}
