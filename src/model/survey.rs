//! What one look at all costs tells: a floor and a first labelling.

use super::Model;
use super::nodes::Label;
use super::span::Span;
use crate::base::arrays::{PIECE, map_each};
use crate::base::memory::ask_for_huge_pages;
use crate::base::number::Sum;
use crate::base::threads::map_pieces;

pub struct Survey {
    /// Each node's cheapest label.
    pub cheapest: Vec<Label>,
    /// The sum of the least costs of all nodes and cliques.
    pub floor: f64,
    /// The sum of their magnitudes.
    pub floor_magnitude: f64,
    /// How far rounding can have moved the floor, or any cost that had its share taken off.
    pub rounding: f64,
}

impl Model {
    pub(crate) fn survey(&self) -> Survey {
        let mut cheapest = vec![0; self.node_count()];
        ask_for_huge_pages(&mut cheapest);
        let piece = PIECE.div_ceil(self.labels());
        let pieces = cheapest.chunks_mut(piece).enumerate();
        let of_nodes = map_each(pieces, |(index, labels)| {
            let leasts = &mut vec![0.0; labels.len()];
            self.nodes.write_cheapest(index * piece, labels, leasts);
            let mut floor = Sum::default();
            floor.add_all(leasts);
            (floor, leasts.iter().map(|least| least.abs()).sum())
        });
        let of_terms =
            self.terms.iter().map(|term| (term.summary.floor, term.summary.floor_magnitude));
        let (mut floor, mut magnitude) = (Sum::from_iter([self.constant]), self.constant.abs());
        for (part, part_magnitude) in of_nodes.into_iter().chain(of_terms) {
            floor.merge(part);
            magnitude += part_magnitude;
        }
        let floor = floor.value();
        let rounding = if floor.is_finite() { 4.0 * f64::EPSILON * magnitude } else { 0.0 };
        Survey { cheapest, floor, floor_magnitude: magnitude, rounding }
    }

    /// How far above the floor a finite energy can be.
    pub(crate) fn spread(&self) -> f64 {
        let of_nodes = map_pieces(self.node_count(), PIECE.div_ceil(self.labels()), |nodes| {
            let mut row = vec![0.0; self.labels()];
            let spreads = nodes.map(|node| {
                self.nodes.write_costs(node as u32, &mut row);
                let span = Span::of(&row);
                span.most - span.least
            });
            spreads.sum::<f64>()
        });
        let of_terms =
            self.terms.iter().map(|term| term.summary.spread * term.cliques.count() as f64);
        of_nodes.into_iter().chain(of_terms).sum()
    }
}
