//! Equations 12 and 13 on arbitrary values, in the form that kernels read.

use rayon::prelude::*;

use super::{PerClique, Source};
use crate::base::error::Result;
use crate::base::memory::Buffer;
use crate::kernel::{Lanes, Real, Vectors, prefetch, zip};
use crate::model::potential::{PiecewisePolynomial, Taps, TruncatedFilter};
use crate::slave::Direction;

/// Values are scaled to at most 1 in magnitude, so padding this large is near none of them.
const FAR: f64 = 64.0;

pub struct Filter<T> {
    /// Whether only a zero response escapes the cap, as in equation 12.
    pub exact: bool,
    pub labels: usize,
    pub stride: usize,
    pub vectors: Vectors,

    pub error: f64,
    values: Buffer<T>,
    /// The distance between two nodes' rows of values: 0 if they share one.
    node_stride: usize,
    /// The taps in the order of each direction.
    taps: [[T; 4]; 2],
    /// The scale of the response, and the cap.
    costs: PerClique<T>,
    max_step: T,
    tolerance: T,
}

impl<T: Real> Filter<T> {
    pub fn truncated(source: &Source, filter: &TruncatedFilter) -> Result<Self> {
        let shared = filter.cap.is_shared() && filter.scale.is_shared();
        let costs = |clique, unit: f64| {
            [filter.scale.at(clique) / unit, filter.cap.at(clique)]
                .map(|cost| source.scaled(clique, cost))
        };
        let compiled = Self::new(source, &filter.taps, shared, costs)?;
        Ok(Self { error: Self::rounding(source, filter), ..compiled })
    }

    pub fn polynomial(source: &Source, polynomial: &PiecewisePolynomial) -> Result<Self> {
        let costs = |clique, _| [1.0, source.scaled(clique, polynomial.penalty.at(clique))];
        let compiled = Self::new(source, &polynomial.taps, polynomial.penalty.is_shared(), costs)?;
        Ok(Self { exact: true, ..compiled })
    }

    /// A bound on what computing the responses in another order changes, over all cliques.
    pub fn rounding(source: &Source, filter: &TruncatedFilter) -> f64 {
        let total = source.total(filter.scale.is_shared(), |clique| filter.scale.at(clique));
        8.0 * T::EPSILON * filter.taps.largest * total
    }

    fn new(
        source: &Source,
        taps: &Taps,
        shared: bool,
        costs: impl Fn(usize, f64) -> [f64; 2] + Sync,
    ) -> Result<Self> {
        let (domain, stride) = (&source.term.domain, source.vectors.stride);
        let given = &domain.values;
        // Single precision gains from centred values; a certificate must see the model's own.
        let centres = !T::CERTIFIES && taps.is_balanced;
        let centre = if centres { (given.least + given.most) / 2.0 } else { 0.0 };
        let magnitude = (given.most - centre).abs().max((given.least - centre).abs());
        let unit = (-magnitude.max(1e-100).log2().ceil()).exp2();
        let shortlists = source.shortlists.as_deref();
        let labels = shortlists.map_or(domain.labels, |shortlists| shortlists.len);
        let is_shared = given.is_shared() && shortlists.is_none();
        let rows = if is_shared { 1 } else { domain.nodes() };
        let mut values = Buffer::zeroed("the label values", rows * stride)?;
        values.par_chunks_exact_mut(stride).enumerate().with_min_len(4096).for_each(
            |(node, row)| {
                let ((row, padding), given) = (row.split_at_mut(labels), given.row(node as u32));
                let scaled = |value: f64| T::of((value - centre) * unit);
                match shortlists {
                    Some(shortlists) => zip!(row, shortlists.of(node as u32))
                        .for_each(|(to, &label)| *to = scaled(given[label as usize])),
                    None => zip!(row, given).for_each(|(to, &value)| *to = scaled(value)),
                }
                padding.fill(T::of(FAR));
            },
        );
        let mut ordered = [[T::ZERO; 4]; 2];
        for (position, &member) in source.traversal.order.iter().enumerate() {
            ordered[0][position] = T::of(taps.filter[member as usize]);
            ordered[1][taps.filter.len() - 1 - position] = ordered[0][position];
        }
        let slack = if T::CERTIFIES { 0.0 } else { 2.0 * T::EPSILON };
        Ok(Self {
            exact: false,
            labels,
            stride,

            vectors: source.vectors,
            error: 0.0,
            values,
            node_stride: if is_shared { 0 } else { stride },
            taps: ordered,
            costs: source.per_clique(shared, 2, |clique, row| {
                row.copy_from_slice(&costs(clique, unit).map(T::of))
            })?,
            max_step: T::of((taps.max_step * unit).min(FAR / 2.0) + slack),
            tolerance: T::of(taps.rounding * unit + 4.0 * T::EPSILON * taps.gain()),
        })
    }

    #[inline(always)]
    pub fn values(&self, node: u32) -> &[T] {
        &self.values[node as usize * self.node_stride..][..self.stride]
    }

    /// Asks for the values that a strip will need two steps after going from `node` to `next`.
    #[inline(always)]
    pub fn expect(&self, node: u32, next: u32) {
        let soon =
            next.wrapping_add(next.wrapping_sub(node).wrapping_mul(2)) as usize * self.node_stride;
        prefetch(self.values.get(soon..soon + self.node_stride).unwrap_or_default());
    }

    /// A clique's scaled taps in the order of a walk, and its cap.
    #[inline(always)]
    pub fn taps_and_cap(&self, clique: usize, direction: Direction) -> ([T; 4], T) {
        let (costs, taps) = (self.costs.from(clique), &self.taps[direction as usize]);
        ([taps[0] * costs[0], taps[1] * costs[0], taps[2] * costs[0], taps[3] * costs[0]], costs[1])
    }

    /// A response beyond this reaches `cap`, with room for rounding and for `temperature`.
    #[inline(always)]
    pub fn reach(&self, taps: [T; 4], cap: T, temperature: T) -> T {
        let gain: f64 = taps.iter().map(|&tap| tap.into().abs()).sum();
        let free = if self.exact { self.tolerance } else { cap + temperature + temperature };
        free + T::of(1e-4 * gain)
    }

    /// `base` plus what a response costs, before the cap.
    #[inline(always)]
    pub fn response_cost<L: Lanes<T>>(
        &self,
        v: L,
        exact: bool,
        response: L::V,
        base: L::V,
    ) -> L::V {
        if exact {
            v.keep_if_le(v.abs(response), v.splat(self.tolerance), base)
        } else {
            v.abs(response) + base
        }
    }

    /// `cost` where the step from `x` to `y` is allowed, and infinity elsewhere.
    #[inline(always)]
    pub fn if_near<L: Lanes<T>>(&self, v: L, x: L::V, y: L::V, cost: L::V) -> L::V {
        v.keep_if_le(v.abs(y - x), v.splat(self.max_step), cost)
    }
}
