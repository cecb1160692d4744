//! The kernels: how a message crosses one slot, for each kind of potential.

mod bends;
mod counts;
mod filter;
mod grid;
mod links;
mod pairs;
mod patterns;
mod points;
mod runs;
mod slopes;
mod tables;
mod transform;
mod triples;
mod values;

use std::sync::Arc;

use rayon::prelude::*;

pub use self::bends::Bends;
pub use self::counts::Counts;
pub use self::filter::Filter;
pub use self::grid::Grid;
pub use self::links::{FilterLink, PottsLink, RampLink, filter_work};
pub use self::pairs::Pairs;
pub use self::patterns::PatternPaths;
pub use self::points::PointLink;
pub use self::runs::Runs;
pub use self::slopes::Slopes;
pub use self::tables::{StoredLink, TableLink};
pub use self::transform::GridLink;
pub use self::triples::{Triples, triples_work};
pub use self::values::{ValueLink, ValueRuns};
use super::{Action, Batch, Direction, Offset, Shortlists, Site, Slaves, Traversal};
use crate::base::error::Result;
use crate::base::memory::Buffer;
use crate::kernel::{Job, Lanes, Real, Vectors, prefetch};
use crate::model::nodes::Label;
use crate::model::term::{Term, weighted};

/// What a kernel is compiled from.
#[derive(Clone)]
pub struct Source {
    pub term: Arc<Term>,
    pub traversal: Traversal,
    pub vectors: Vectors,
    /// The solver's unit of cost, times this family's share of each clique.
    pub factor: f64,
    /// For filters: the labels that each node is limited to, which kernels then number from 0.
    pub shortlists: Option<Arc<Shortlists>>,
}

impl Source {
    pub fn new(term: &Arc<Term>, traversal: Traversal, vectors: Vectors, factor: f64) -> Self {
        Self { term: term.clone(), traversal, vectors, factor, shortlists: None }
    }
    /// A clique's cost as kernels see it, before its floor is taken off.
    #[inline]
    pub fn scaled(&self, clique: usize, cost: f64) -> f64 {
        self.factor * weighted(self.term.weights.at(clique), cost)
    }

    /// The sum over all cliques of a cost that is not negative, as kernels see it. It is the same
    /// for all of them if `shared`.
    fn total(&self, shared: bool, cost: impl Fn(usize) -> f64) -> f64 {
        let (count, scaled) = (self.term.cliques.count(), |at| self.scaled(at, cost(at)).abs());
        match shared && self.term.weights.is_shared() {
            true => count as f64 * scaled(0),
            false => (0..count).map(scaled).sum(),
        }
    }

    /// A row of `width` numbers for each clique, stored once if `shared` and the weights are.
    fn per_clique<T: Real>(
        &self,
        shared: bool,
        width: usize,
        fill: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<PerClique<T>> {
        let shared = shared && self.term.weights.is_shared();
        let rows = if shared { 1 } else { self.term.cliques.count() };
        let mut data = Buffer::zeroed("the cliques' costs", rows * width)?;
        let rows = data.par_chunks_exact_mut(width).enumerate().with_min_len(4096);
        rows.for_each(|(clique, row)| fill(clique, row));
        Ok(PerClique { data, step: if shared { 0 } else { width } })
    }
}

struct PerClique<T> {
    data: Buffer<T>,
    step: usize,
}

impl<T: Real> PerClique<T> {
    #[inline(always)]
    fn from(&self, clique: usize) -> &[T] {
        &self.data[clique * self.step..]
    }

    #[inline(always)]
    fn at(&self, clique: usize) -> T {
        self.data[clique * self.step]
    }
}

/// One slot, seen in the direction of the walk. The slices may run on past their cells.
pub struct Cursor<'a, T> {
    site: &'a Site,
    direction: Direction,
    behind: &'a mut [T],
    ahead: &'a mut [T],
    /// The slot's multipliers.
    own: &'a [T],
    scratch: &'a mut [T],
}

impl<T: Real> Cursor<'_, T> {
    /// The cells before and after the slot, whichever way the walk goes, and the scratch.
    #[inline(always)]
    fn sides(&mut self) -> (&[T], &[T], &mut [T]) {
        let (before, after) = if self.is_forward() {
            (&self.behind, &self.ahead)
        } else {
            (&self.ahead, &self.behind)
        };
        (before, after, self.scratch)
    }

    /// The two labels that the slot before has noted while backtracking.
    #[inline(always)]
    fn noted(&self) -> [usize; 2] {
        [self.behind[0].index(), self.behind[1].index()]
    }

    #[inline(always)]
    fn note(&mut self, labels: [usize; 2]) {
        if !self.site.is_last(self.direction) {
            (self.ahead[0], self.ahead[1]) = (T::of_index(labels[0]), T::of_index(labels[1]));
        }
    }

    #[inline(always)]
    fn is_forward(&self) -> bool {
        self.direction == Direction::Forward
    }
}

/// The sizes of a kernel's memory and work; see [`Slaves`].
#[derive(Clone, Copy, Default)]
pub struct Sizes {
    cell: usize,
    scratch: usize,
    work: usize,
}

/// A kernel; see [`Slaves`] for what it promises. Mark the steps `#[inline(always)]`.
///
/// A zeroed cell must read as a harmless message, since that is what a first sweep finds ahead.
/// Cells beyond a chain's end are shared, so a kernel may only write there what every chain would.
pub trait Kernel<T: Real>: Send + Sync + 'static {
    /// Whether copies for rows of one vector and of two pay.
    const NARROWS: bool = false;
    /// Whether a step is so short that copies for each direction and action pay as well. Such a
    /// kernel has nothing to prepare.
    const LIGHT: bool = false;

    fn sizes(&self) -> Sizes;

    fn cell_len(&self, _site: &Site) -> usize {
        self.sizes().cell
    }

    fn filled_len(&self, _cell: &[T]) -> Option<usize> {
        None
    }

    fn open(&self, _direction: Direction, _cell: &mut [T]) {}

    fn error(&self) -> f64 {
        0.0
    }

    /// Does the part of a gather that the emit relies on.
    fn prepare(&self, _v: impl Lanes<T>, _step: &mut Cursor<T>) {}

    /// Writes the min-marginals to `out`.
    fn gather(&self, v: impl Lanes<T>, step: &mut Cursor<T>, out: &mut [T]);

    /// Writes the next message to the cell ahead, and returns the constant taken out of it.
    fn emit(&self, v: impl Lanes<T>, step: &mut Cursor<T>) -> T;

    /// The node's label in the chain's minimiser, if the kernel has a quicker way than to gather
    /// and to emit with the label held. It may leave notes for the next slot in the cell ahead.
    fn backtrack(&self, _v: impl Lanes<T>, _step: &mut Cursor<T>) -> Option<usize> {
        None
    }
}

/// Gives a kernel the interface that masters use.
pub fn slaves<T: Real>(kernel: impl Kernel<T>, source: &Source) -> Box<dyn Slaves<T>> {
    Box::new(Compiled { kernel, vectors: source.vectors })
}

struct Compiled<K> {
    kernel: K,
    vectors: Vectors,
}

impl<T: Real, K: Kernel<T>> Slaves<T> for Compiled<K> {
    fn cell_len(&self, site: &Site) -> usize {
        self.kernel.cell_len(site).next_multiple_of(self.vectors.lanes)
    }

    fn end_len(&self) -> usize {
        self.kernel.sizes().cell.next_multiple_of(self.vectors.lanes)
    }

    fn scratch_len(&self) -> usize {
        self.kernel.sizes().scratch
    }

    fn filled_len(&self, cell: &[T]) -> Option<usize> {
        self.kernel.filled_len(cell)
    }

    fn open(&self, direction: Direction, cell: &mut [T]) {
        self.kernel.open(direction, cell);
    }

    fn run(&self, batch: Batch<T>) -> Offset {
        self.vectors.run_soft(batch.temperature, BatchJob(&self.kernel, batch))
    }

    fn work(&self) -> usize {
        self.kernel.sizes().work
    }

    fn error(&self) -> f64 {
        self.kernel.error()
    }
}

struct BatchJob<'a, K, T>(&'a K, Batch<'a, T>);

impl<T: Real, K: Kernel<T>> Job<T> for BatchJob<'_, K, T> {
    type Output = Offset;
    const SOFTENS: bool = true;
    const LIGHT: bool = K::LIGHT || K::NARROWS;

    #[inline(always)]
    fn run(self, v: impl Lanes<T>) -> Offset {
        use Action::*;
        use Direction::*;
        if const { K::LIGHT } && (v.is_narrow() || v.is_double()) {
            match (self.1.action, self.1.direction) {
                (Gather, Forward) if const { !T::CERTIFIES } => {
                    return self.steps(v, Gather, Forward);
                }
                (Gather, Reverse) if const { !T::CERTIFIES } => {
                    return self.steps(v, Gather, Reverse);
                }
                (Emit | Pass, Forward) if const { !T::CERTIFIES } => {
                    return self.steps(v, Pass, Forward);
                }
                (Emit | Pass, Reverse) if const { !T::CERTIFIES } => {
                    return self.steps(v, Pass, Reverse);
                }
                (Total, Reverse) if const { T::CERTIFIES } => return self.steps(v, Total, Reverse),
                _ => {}
            }
        }
        let (action, direction) = (self.1.action, self.1.direction);
        self.steps(v, action, direction)
    }
}

impl<T: Real, K: Kernel<T>> BatchJob<'_, K, T> {
    #[inline(always)]
    fn steps(self, v: impl Lanes<T>, action: Action, direction: Direction) -> Offset {
        let Self(kernel, batch) = self;
        let stride = v.stride();
        let mut total = Offset::default();
        let mut take = |taken: T| total.add(taken.into());
        let count = batch.slots.len();
        for turn in 0..count {
            let index = if direction == Direction::Forward { turn } else { count - 1 - turn };
            let (slot, own) = (&batch.slots[index], &batch.multipliers[index * stride..][..stride]);
            if stride > 4 * v.width() && direction == Direction::Reverse && index >= 2 {
                prefetch(&batch.multipliers[(index - 2) * stride..][..stride]);
            }
            let (before, after) = batch.cells.split_at_mut(slot.cells[1] as usize);
            let before = &mut before[slot.cells[0] as usize..];
            let (behind, ahead) =
                if direction == Direction::Forward { (before, after) } else { (after, before) };
            let site = &slot.site.shifted(batch.shift);
            let mut step = Cursor { site, direction, behind, ahead, own, scratch: batch.scratch };
            let is_last = slot.site.is_last(direction);
            if action == Action::Backtrack
                && let Some(label) = kernel.backtrack(v, &mut step)
            {
                batch.labels[index] = label as Label;
                continue;
            }
            if action == Action::Gather
                || action == Action::Backtrack
                || action == Action::Total && is_last
            {
                let out = &mut batch.marginals
                    [if action == Action::Gather { index * stride } else { 0 }..][..stride];
                kernel.gather(v, &mut step, out);
                match action {
                    Action::Gather => continue,
                    Action::Total => take(v.first(v.hard_least_of(out))),
                    _ => {
                        let label = v.cheapest(out);
                        v.hold(out, label);
                        (batch.labels[index], step.own) = (label as Label, out);
                    }
                }
            } else if action != Action::Emit {
                kernel.prepare(v, &mut step);
            }
            if !is_last {
                let taken = kernel.emit(v, &mut step);
                if action == Action::Total {
                    take(taken);
                }
            }
        }
        total
    }
}
