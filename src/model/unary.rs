//! The unary costs, stored in the type that they were given in.

use ndarray::ArrayViewD;

use super::costs::{is_cost, not_a_cost};
use super::nodes::Label;
use super::ragged::Ragged;
use crate::base::arrays::{PIECE, copy_checked, first_wrong, map_each};
use crate::base::error::Result;
use crate::base::memory;
use crate::base::number::{self, grain_of};

/// A type that unary costs can be given in: `f32` or `f64`. They are stored as given.
pub trait Float: bytemuck::Pod + Into<f64> + From<f32> + PartialOrd + Send + Sync {
    #[doc(hidden)]
    fn store(costs: Vec<Self>) -> Unary;
    #[doc(hidden)]
    fn is_cost(self) -> bool;
}

impl Float for f32 {
    fn store(costs: Vec<Self>) -> Unary {
        Unary::Single(costs)
    }

    /// No `f32` is too large.
    #[inline(always)]
    fn is_cost(self) -> bool {
        self > Self::NEG_INFINITY
    }
}

impl Float for f64 {
    fn store(costs: Vec<Self>) -> Unary {
        Unary::Double(costs)
    }

    #[inline(always)]
    fn is_cost(self) -> bool {
        is_cost(self)
    }
}

/// A row of costs for each node, before label counts, the mask and fixed labels.
#[derive(Debug)]
pub enum Unary {
    Single(Vec<f32>),
    Double(Vec<f64>),
    Ragged(Ragged),
}

/// Compiles an expression once for each type of the stored costs.
macro_rules! with_costs {
    ($unary:expr, |$costs:ident| $body:expr, |$ragged:ident| $otherwise:expr) => {
        match $unary {
            Unary::Single($costs) => $body,
            Unary::Double($costs) => $body,
            Unary::Ragged($ragged) => $otherwise,
        }
    };
}

#[inline(always)]
fn widen(cost: impl Float) -> f64 {
    cost.into()
}

impl Unary {
    /// The rows where `mask`, unless it is empty, is false become zeros and are not checked.
    pub(super) fn new<F: Float>(costs: ArrayViewD<F>, mask: &[bool]) -> Result<Self> {
        let (mut copy, mut wrong) =
            copy_checked("the unary costs", costs.view(), |cost| cost, F::is_cost)?;
        if !mask.is_empty() {
            let width = copy.len() / mask.len();
            let piece = PIECE.div_ceil(width);
            map_each(copy.chunks_mut(piece * width).zip(mask.chunks(piece)), |(rows, mask)| {
                let masked = rows.chunks_exact_mut(width).zip(mask).filter(|(_, is_in)| !**is_in);
                masked.for_each(|(row, _)| row.fill(0f32.into()));
            });
            wrong = wrong.and_then(|_| first_wrong(&copy, F::is_cost));
        }
        match wrong {
            None => Ok(F::store(copy)),
            Some(at) => Err(not_a_cost("unary", costs.shape(), at, copy[at].into())),
        }
    }

    /// A copy in which only the listed entries are allowed.
    pub(super) fn keep_only(&self, entries: impl Iterator<Item = usize>) -> Result<Self> {
        fn keep<F: Float>(costs: &[F], entries: impl Iterator<Item = usize>) -> Result<Unary> {
            let mut kept = memory::reserved("the unary costs", costs.len())?;
            kept.resize(costs.len(), f32::INFINITY.into());
            entries.for_each(|entry| kept[entry] = costs[entry]);
            Ok(F::store(kept))
        }
        with_costs!(self, |costs| keep(costs, entries), |rows| keep(&rows.padded()?, entries))
    }

    #[inline(always)]
    pub(super) fn at(&self, entry: usize) -> f64 {
        with_costs!(self, |costs| widen(costs[entry]), |rows| rows.at(entry))
    }

    /// Fills `to` with the entries from `start` on.
    #[inline(always)]
    pub(super) fn write(&self, start: usize, to: &mut [f64]) {
        let end = start + to.len();
        with_costs!(
            self,
            |costs| {
                to.iter_mut().zip(&costs[start..end]).for_each(|(to, &from)| *to = widen(from));
            },
            |rows| rows.write(start, to)
        )
    }

    /// Writes one label's cost for each row of `width` from row `first` on.
    pub(super) fn write_chosen(
        &self,
        first: usize,
        width: usize,
        labels: &[Label],
        to: &mut [f64],
    ) {
        with_costs!(
            self,
            |costs| {
                for ((to, &label), row) in to.iter_mut().zip(labels).zip(first..) {
                    *to = widen(costs[row * width + label as usize]);
                }
            },
            |rows| rows.write_chosen(first, labels, to)
        )
    }

    /// Writes the cheapest label and its cost for each row of `width` from row `first` on.
    pub(super) fn write_cheapest(
        &self,
        first: usize,
        width: usize,
        labels: &mut [Label],
        leasts: &mut [f64],
    ) {
        with_costs!(
            self,
            |costs| {
                let rows = costs[first * width..].chunks_exact(width);
                for ((label, least), row) in labels.iter_mut().zip(leasts).zip(rows) {
                    (*label, *least) = cheapest(row);
                }
            },
            |rows| rows.write_cheapest(first, labels, leasts)
        )
    }

    pub(super) fn grain(&self) -> f64 {
        with_costs!(self, |costs| grain_of(costs), |rows| grain_of(&rows.costs))
    }
}

/// The first label of least cost, and that cost.
#[inline(always)]
pub(super) fn cheapest<F: Float>(row: &[F]) -> (Label, f64) {
    let label = number::cheapest(row);
    (label as Label, row[label].into())
}
