//! Taking constants out of rows and tables.
//!
//! Energies are sums in `f64`, so one large cost that every labelling pays would round the others
//! away, and any labelling would then look optimal. A difference of two costs is rounded only
//! relative to itself, so each row and table loses its least entry without loss, and the engines see
//! what is left.

use std::borrow::Cow;
use std::sync::Arc;

use super::parameters::{arrays, rebuilt};
use crate::base::arrays::{PIECE, map_each};
use crate::base::error::Result;
use crate::base::memory::zeroed;
use crate::base::number::Sum;
use crate::base::threads::Interrupt;
use crate::model::Model;
use crate::model::costs::Costs;
use crate::model::incidence::{Incidence, ListedIndex};
use crate::model::nodes::Nodes;
use crate::model::potential::{PnPotts, Potential, Structure};
use crate::model::ragged::Ragged;
use crate::model::survey::Survey;
use crate::model::term::Term;
use crate::model::unary::Unary;

/// Floors that average this many typical costs round away less than 1e-12 of one, each.
const HARMLESS: f64 = 256.0;
/// Floors that sum to less than this round away a small part of a unit, so whole costs stay exact.
const HARMLESS_IN_ALL: f64 = (1u64 << 40) as f64;

/// A sum of constants, in twice the precision of `f64`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Constant {
    sum: Sum,
    /// The sum of their magnitudes; nothing while no cost has been rounded.
    magnitude: Option<f64>,
}

impl Constant {
    pub fn add(&mut self, weight: f64, cost: f64) {
        let product = weight * cost;
        if weight != 0.0 && cost != 0.0 {
            self.sum.add(product);
            self.sum.add(if product.is_finite() { weight.mul_add(cost, -product) } else { 0.0 });
            *self.magnitude.get_or_insert(0.0) += product.abs();
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.sum.merge(other.sum);
        other.magnitude.inspect(|more| *self.magnitude.get_or_insert(0.0) += more);
    }

    pub fn value(&self) -> f64 {
        self.sum.value()
    }

    pub fn added_to(&self, energy: f64) -> f64 {
        let mut sum = self.sum;
        sum.add(energy);
        sum.value()
    }

    pub fn taken_from(&self, energy: f64) -> f64 {
        Sum::from_iter([energy]).minus(self.sum)
    }

    /// How far [`Self::added_to`] and the rounding of the costs that are left can move `energy`.
    pub fn rounding(&self, energy: f64) -> f64 {
        let magnitude = self.magnitude.map(|magnitude| magnitude + energy.abs());
        magnitude
            .filter(|magnitude| magnitude.is_finite())
            .map_or(0.0, |magnitude| 4.0 * f64::EPSILON * magnitude)
    }
}

/// If the model's floors are large enough to hide costs, the largest that a node or a clique may keep.
pub fn harmless_floor(model: &Model, survey: &Survey) -> Option<f64> {
    if survey.rounding == 0.0 {
        return None;
    }
    let parts =
        model.terms.iter().fold(model.node_count(), |parts, term| parts + term.cliques.count());
    let harmless = (HARMLESS * model.typical_cost()).min(HARMLESS_IN_ALL / parts as f64);
    (survey.floor_magnitude > harmless * parts as f64).then_some(harmless)
}

/// Adds `singles` to the unary costs, and takes each row's least out.
pub fn shift_rows(nodes: &mut Nodes, singles: &[Arc<Term>], constant: &mut Constant) -> Result<()> {
    // The model may have been laid on a grid since these were placed.
    let shape = singles.first().map_or(&nodes.domain.shape, |term| &term.domain.shape);
    let index = ListedIndex::new(singles, nodes.domain.nodes(), &Interrupt::default())?;
    let (labels, incidence) =
        (nodes.domain.labels, Incidence::new(singles, shape, Arc::new(index)));
    let shift = |row: &mut [f64], node: u32, sums: &mut Vec<Sum>| {
        sums.clear();
        sums.extend(row.iter().map(|&cost| Sum::from_iter([cost])));
        incidence.around(node, |term, clique| {
            let allowed = sums.iter_mut().zip(0..nodes.domain.count(node) as u32);
            allowed.for_each(|(sum, label)| sum.add(singles[term].cost(clique, &[node], &[label])));
        });
        let finite = sums.iter().copied().filter(|sum| sum.value().is_finite());
        let least = finite
            .reduce(|least, sum| if sum.minus(least) < 0.0 { sum } else { least })
            .unwrap_or_default();
        row.iter_mut().zip(&*sums).for_each(|(cost, sum)| *cost = sum.minus(least));
        Constant { sum: least, magnitude: Some(least.value().abs()) }
    };
    let unary = if let Unary::Ragged(_) = *nodes.unary {
        let (mut rows, mut sums) = (Ragged::zeroed(&nodes.domain.counts, labels)?, Vec::new());
        for node in 0..nodes.domain.nodes() as u32 {
            let row = rows.row_mut(node as usize);
            row.iter_mut().zip(0..).for_each(|(cost, label)| *cost = nodes.cost(node, label));
            constant.merge(shift(row, node, &mut sums));
        }
        Unary::Ragged(rows)
    } else {
        let (mut unary, piece) =
            (zeroed("the unary costs", nodes.domain.nodes() * labels)?, PIECE.div_ceil(labels));
        let parts = map_each(unary.chunks_mut(piece * labels).enumerate(), |(index, rows)| {
            let (mut taken, mut sums) =
                (Constant { magnitude: Some(0.0), ..Constant::default() }, Vec::new());
            for (row, node) in rows.chunks_exact_mut(labels).zip((index * piece) as u32..) {
                nodes.write_costs(node, row);
                taken.merge(shift(row, node, &mut sums));
            }
            taken
        });
        parts.into_iter().for_each(|part| constant.merge(part));
        Unary::Double(unary)
    };
    nodes.unary = Arc::new(unary);
    Ok(())
}

/// Takes the floors out of each term in which they average more than `harmless`.
pub fn shift_terms(
    terms: &mut [Arc<Term>],
    nodes: &Nodes,
    harmless: f64,
    constant: &mut Constant,
) -> Result<()> {
    for term in terms {
        let magnitude = term.summary.floor_magnitude;
        if magnitude > harmless * term.cliques.count() as f64 && magnitude.is_finite() {
            *term = shifted(term, nodes, constant)?;
        }
    }
    Ok(())
}

fn shifted(term: &Arc<Term>, nodes: &Nodes, constant: &mut Constant) -> Result<Arc<Term>> {
    let place = |potential: Potential| term.with_potential(potential, nodes).map(Arc::new);
    // How many of the potential's first arrays are costs that a clique may pay.
    let additive = match term.structure() {
        Structure::Table(_) | Structure::Count(_) => 1,
        Structure::Patterns(_) | Structure::PnPotts(_) | Structure::RobustPnPotts(_) => 2,
        // A reward for differing is a cost for agreeing.
        Structure::Potts(potts) => {
            return shifted(
                &place(PnPotts::new(0.0, potts.penalty.clone()).into())?,
                nodes,
                constant,
            );
        }
        _ => return Ok(term.clone()),
    };
    let floor = |clique: usize| {
        let span = term.potential.span(clique, term.cliques.size_of(clique));
        let floor = if term.weights.at(clique) < 0.0 { span.most } else { span.least };
        if floor.is_finite() { floor } else { 0.0 }
    };
    let count = term.cliques.count();
    (0..count).for_each(|clique| constant.add(term.weights.at(clique), floor(clique)));
    let shift = |(index, array): (usize, Cow<Costs>)| match index < additive {
        true => array.less(count, floor),
        false => Ok(array.into_owned()),
    };
    let arrays =
        arrays(term.structure())?.into_iter().enumerate().map(shift).collect::<Result<_>>()?;
    place(rebuilt(term.structure(), arrays))
}
