//! Messages across a pairwise table.

use std::sync::Arc;

use rayon::prelude::*;

use super::pairs::PairKernel;
use super::{Cursor, PerClique, Sizes, Source};
use crate::base::error::Result;
use crate::base::memory::{self, Buffer};
use crate::base::number::least;
use crate::kernel::{COUNTED_LANES, Lanes, Real, zip};
use crate::model::potential::{Structure, Table};
use crate::model::vectors::Numbers;

/// Scaled weights and costs within this factor of 1 can be multiplied in single precision.
const MODERATE: f64 = 1e12;

fn table_work(labels: [usize; 2]) -> usize {
    2 * labels[0] * labels[1].div_ceil(COUNTED_LANES)
}

/// Any table, copied once for each direction, less its least entry.
pub struct TableLink<T> {
    /// The labels on each side, and their padded lengths.
    labels: [usize; 2],
    padded: [usize; 2],
    tables: Buffer<T>,
    /// Which table each clique uses; empty if there is only one.
    table_of: Vec<u32>,
    /// The weight; what a negative one needs added to keep costs above the floor; and the
    /// widest gap between two weighted costs.
    weights: PerClique<T>,
    sizes: Sizes,
}

impl<T: Real> TableLink<T> {
    /// `entries` holds tables of shape `axes`; `table_of` says which one a clique uses.
    fn new(
        source: &Source,
        axes: [usize; 2],
        entries: Numbers,
        table_of: Vec<u32>,
    ) -> Result<Self> {
        let term = &source.term;
        let lanes = source.vectors.lanes;
        let swapped = source.traversal.order.first() == Some(&1);
        let labels = if swapped { [axes[1], axes[0]] } else { axes };
        let padded = labels.map(|count| count.next_multiple_of(lanes));
        let (forward, reverse) = (labels[0] * padded[1], labels[1] * padded[0]);
        let (area, mut given) = (axes[0] * axes[1], Vec::new());
        let count = entries.len() / area;
        let mut tables = Buffer::zeroed("the pairwise tables", count * (forward + reverse))?;
        let mut leasts = memory::reserved("the pairwise tables", count)?;
        // Tables may be far from the solver's unit, with weights that make up for it.
        let finite = (0..entries.len()).map(|at| entries.at(at)).filter(|entry| entry.is_finite());
        let size = finite.fold(0.0, |most: f64, entry| most.max(entry.abs()));
        let unit = if (1e-6..1e6).contains(&size) || size < 1e-200 {
            1.0
        } else {
            (-size.log2().floor()).exp2()
        };
        for (index, table) in tables.chunks_exact_mut(forward + reverse).enumerate() {
            given.clear();
            given.extend((index * area..(index + 1) * area).map(|at| entries.at(at)));
            let least = least(&given).min(f64::MAX);
            leasts.push(least);
            for (index, entry) in given.iter().enumerate() {
                let (i, j) = (index / axes[1], index % axes[1]);
                let (i, j) = if swapped { (j, i) } else { (i, j) };
                table[i * padded[1] + j] = T::of(unit * (entry - least));
                table[forward + j * padded[0] + i] = table[i * padded[1] + j];
            }
        }
        let weights = source.per_clique(table_of.is_empty(), 3, |clique, row: &mut [T]| {
            let span = term.span(clique);
            let table = table_of.get(clique).map_or(0, |&table| table as usize);
            row[0] = T::of(source.scaled(clique, 1.0 / unit));
            row[1] = T::of(source.scaled(clique, leasts[table]) - source.factor * span.least);
            row[2] = if span.forbids {
                T::INFINITY
            } else {
                T::of(1.001 * source.factor * (span.most - span.least))
            };
        })?;
        let sizes = Sizes { cell: 0, scratch: source.vectors.stride, work: table_work(labels) };
        Ok(Self { labels, padded, tables, table_of, weights, sizes })
    }

    pub fn of_table(source: &Source, table: &Table) -> Result<Self> {
        let cliques =
            0..if source.term.potential.is_shared() { 0 } else { source.term.cliques.count() };
        let table_of = cliques.map(|clique| table.index_of(clique) as u32).collect();
        Self::new(source, [table.axes[0], table.axes[1]], table.entries(), table_of)
    }

    /// For any potential whose cliques all have the same costs.
    pub fn of_shared(source: &Source) -> Result<Self> {
        let (term, labels) = (&source.term, source.term.domain.labels);
        let mut entries = memory::reserved("the pairwise tables", labels * labels)?;
        let members = term.cliques.members(0, &mut Vec::new()).to_vec();
        let (clique, all) = (term.clique(0, &members), 0..labels as u32);
        for first in all.clone() {
            entries
                .extend(all.clone().map(|second| term.potential.cost(&clique, &[first, second])));
        }
        Self::new(source, [labels; 2], Numbers::Double(&entries), Vec::new())
    }
}

impl<T: Real> PairKernel<T> for TableLink<T> {
    const LIGHT: bool = true;

    fn sizes(&self) -> Sizes {
        self.sizes
    }

    #[inline(always)]
    fn cross(&self, v: impl Lanes<T>, _: &Source, clique: usize, step: &mut Cursor<T>) -> T {
        let (row, costs) = (&mut step.ahead[..v.stride()], &mut step.scratch[..v.stride()]);
        let &[weight, shift, spread] = &self.weights.from(clique)[..3] else { unreachable!() };
        if weight == T::ZERO {
            v.fill(row, v.splat(T::ZERO));
            return T::ZERO;
        }
        let (forward, reverse) = (self.labels[0] * self.padded[1], self.labels[1] * self.padded[0]);
        let table = self.table_of.get(clique).map_or(0, |&table| table as usize);
        let side = step.direction as usize;
        let (from, width) = (self.labels[side], self.padded[1 - side]);
        let table = &self.tables[table * (forward + reverse) + side * forward..][..from * width];
        let weight = v.splat(weight);
        for (to, from) in zip!(v.write(costs), v.read(row)) {
            v.store(to, from);
        }
        v.fill(row, v.infinity());
        let limit = spread + T::of(4.0) * v.temperature();
        for (&cost, entries) in zip!(&*costs, table.chunks_exact(width)) {
            // A label that is dearer than the table's whole spread improves nothing.
            if row.len() > v.width() && cost > limit {
                continue;
            }
            for (best, entry) in zip!(v.write(row), v.read(entries)) {
                v.store(best, v.min(v.load(best), v.splat(cost) + weight * entry));
            }
        }
        shift
    }
}

/// Tables for each clique, read where the model keeps them. Copies for both directions and both
/// precisions would take six times their memory, and more with padding.
pub struct StoredLink {
    /// Each clique's least entry; empty if all are zero, as a metric's are.
    leasts: Arc<Vec<f64>>,
    axes: [usize; 2],
    /// Whether a forward walk goes from the second member to the first.
    is_swapped: bool,
    stride: usize,
}

impl StoredLink {
    /// The cliques' least entries, unless a weight is negative or needs another unit of cost.
    pub fn leasts(source: &Source) -> Result<Option<Arc<Vec<f64>>>> {
        let term = &source.term;
        let is_moderate = |clique| {
            let weight = source.scaled(clique, 1.0);
            weight == 0.0 || (1.0 / MODERATE..MODERATE).contains(&weight)
        };
        let cliques = || (0..term.cliques.count()).into_par_iter().with_min_len(4096);
        if source.factor * term.summary.spread > MODERATE || !cliques().all(is_moderate) {
            return Ok(None);
        }
        let mut leasts = Vec::new();
        if term.summary.floor_magnitude > 0.0 {
            leasts = memory::reserved("the pairwise tables", term.cliques.count())?;
            cliques()
                .map(|clique| term.potential.span(clique, 2).least)
                .collect_into_vec(&mut leasts);
        }
        Ok(Some(Arc::new(leasts)))
    }

    pub fn new(source: &Source, table: &Table, leasts: Arc<Vec<f64>>) -> Self {
        let is_swapped = source.traversal.order.first() == Some(&1);
        let (axes, stride) = ([table.axes[0], table.axes[1]], source.vectors.stride);
        Self { leasts, axes, is_swapped, stride }
    }

    /// `entries` starts with the clique's table, and `convert` takes its least entry off.
    #[inline(always)]
    fn cross_table<T: Real, L: Lanes<T>, F: Copy + Default>(
        &self,
        v: L,
        step: &mut Cursor<T>,
        entries: &[F],
        convert: impl Fn(F) -> T + Copy,
        weight: T,
    ) {
        let ([rows, columns], is_along) = (self.axes, step.is_forward() != self.is_swapped);
        let (row, costs) = (&mut step.ahead[..v.stride()], &mut step.scratch[..v.stride()]);
        // The last vector of a row runs on into the next. Those lanes are labels that the node does
        // not have, so any number will do that keeps infinite costs infinite.
        macro_rules! weighted {
            ($at:expr) => {{
                let rest = &entries[$at..];
                let loaded = match rest.get(..L::N) {
                    Some(whole) => v.collect(
                        #[inline(always)]
                        |lane| convert(whole[lane]),
                    ),
                    None => v.load(&padded(rest).map(convert)),
                };
                v.max(loaded, v.splat(T::ZERO)) * v.splat(weight)
            }};
        }
        for (to, from) in zip!(v.write(costs), v.read(row)) {
            v.store(to, from);
        }
        v.fill(row, v.infinity());
        if is_along {
            for (first, &cost) in zip!(0..rows, &*costs) {
                for (at, best) in zip!((0..columns).step_by(L::N), v.write(row)) {
                    let offer = v.splat(cost) + weighted!(first * columns + at);
                    v.store(best, v.min(v.load(best), offer));
                }
            }
            return;
        }
        for (first, best) in zip!(0..rows, row) {
            let mut offers = v.load(costs) + weighted!(first * columns);
            for (at, cost) in zip!((L::N..columns).step_by(L::N), v.read(&costs[L::N..])) {
                offers = v.min(offers, cost + weighted!(first * columns + at));
            }
            *best = v.first(v.least(offers));
        }
    }
}

#[cold]
fn padded<F: Copy + Default>(entries: &[F]) -> [F; 16] {
    std::array::from_fn(|at| entries.get(at).copied().unwrap_or_default())
}

impl<T: Real> PairKernel<T> for StoredLink {
    const NARROWS: bool = true;

    fn sizes(&self) -> Sizes {
        Sizes { cell: 0, scratch: self.stride, work: table_work(self.axes) }
    }

    #[inline(always)]
    fn cross(&self, v: impl Lanes<T>, source: &Source, clique: usize, step: &mut Cursor<T>) -> T {
        let weight = T::of(source.scaled(clique, 1.0));
        if weight == T::ZERO {
            v.fill(&mut step.ahead[..v.stride()], v.splat(T::ZERO));
            return T::ZERO;
        }
        let Structure::Table(table) = source.term.structure() else { unreachable!("not a table") };
        let start = table.index_of(clique) * self.axes[0] * self.axes[1];
        let least = self.leasts.get(clique).copied().unwrap_or(0.0);
        match table.entries() {
            Numbers::Single(entries) => {
                let least = T::of_f32(least as f32);
                self.cross_table(v, step, &entries[start..], move |x| T::of_f32(x) - least, weight);
            }
            Numbers::Double(entries) => {
                self.cross_table(v, step, &entries[start..], move |x| T::round(x - least), weight);
            }
        }
        T::ZERO
    }
}
