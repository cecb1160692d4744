//! Messages across one pairwise clique, for each kind of cost.

use super::pairs::PairKernel;
use super::{Cursor, Filter, PerClique, Sizes, Source};
use crate::base::error::Result;
use crate::kernel::{Lanes, Real, Vectors, zip};
use crate::model::potential::{Potts, TruncatedFilter};

/// A penalty, not negative, for any change of label.
pub struct PottsLink<T>(PerClique<T>);

impl<T: Real> PottsLink<T> {
    pub fn new(source: &Source, potts: &Potts) -> Result<Self> {
        let penalty =
            |clique, row: &mut [T]| row[0] = T::of(source.scaled(clique, potts.penalty.at(clique)));
        source.per_clique(potts.penalty.is_shared(), 1, penalty).map(Self)
    }
}

impl<T: Real> PairKernel<T> for PottsLink<T> {
    const LIGHT: bool = true;

    fn sizes(&self) -> Sizes {
        Sizes::default()
    }

    #[inline(always)]
    fn cross(&self, v: impl Lanes<T>, _: &Source, clique: usize, step: &mut Cursor<T>) -> T {
        let penalty = v.splat(self.0.at(clique));
        for cost in v.write(&mut step.ahead[..v.stride()]) {
            v.store(cost, v.min(v.load(cost), penalty));
        }
        T::ZERO
    }
}

/// A truncated linear cost on evenly spaced labels.
///
/// The lower envelope is built by jumps of 1, 2, 4, ... labels, a whole vector at a time.
pub struct RampLink<T> {
    /// The cost of one label of difference, and the cap.
    costs: PerClique<T>,
    jumps: Vec<usize>,
    /// How far they go together, in whole vectors.
    reach: usize,

    sizes: Sizes,
    error: f64,
}

impl<T: Real> RampLink<T> {
    pub fn new(source: &Source, filter: &TruncatedFilter, spacing: f64) -> Result<Self> {
        let (vectors, slope) = (source.vectors, filter.taps.filter[0].abs() * spacing);
        // A difference that just reaches the cap needs no jump.
        let below_cap = (filter.reach * (1.0 - 1e-11) / slope) as usize;
        let radius = below_cap
            .min((filter.taps.max_step / spacing) as usize)
            .min(source.term.domain.labels - 1);
        let (mut jumps, mut reached) = (Vec::<usize>::new(), 0);
        while reached < radius {
            jumps.push(1 << (reached + 1).min(radius - reached).ilog2());
            reached += jumps[jumps.len() - 1];
        }
        let shared = filter.cap.is_shared() && filter.scale.is_shared();
        let costs = source.per_clique(shared, 2, |clique, row: &mut [T]| {
            row[0] = T::of(source.scaled(clique, slope * filter.scale.at(clique)));
            row[1] = T::of(source.scaled(clique, filter.cap.at(clique)));
        })?;
        let work = 4 * jumps.len() * (vectors.counted() + 1);
        let sizes = Sizes { cell: 0, scratch: vectors.stride, work };
        let reach = radius.next_multiple_of(vectors.lanes);
        Ok(Self { costs, jumps, reach, sizes, error: Filter::<T>::rounding(source, filter) })
    }
}

impl<T: Real> PairKernel<T> for RampLink<T> {
    fn sizes(&self) -> Sizes {
        self.sizes
    }

    fn error(&self) -> f64 {
        self.error
    }

    #[inline(always)]
    fn cross(&self, v: impl Lanes<T>, _: &Source, clique: usize, step: &mut Cursor<T>) -> T {
        let (costs, row) = (self.costs.from(clique), &mut step.ahead[..v.stride()]);
        // Labels beyond the reach of all that beat the cap just get the cap.
        let mut near = 0..row.len();
        if row.len() > 4 * (self.reach + v.width()) {
            let limit = v.splat(costs[1] + T::of(4.0) * v.temperature());
            let is_live = |cost| v.below(cost, limit) != 0;
            let first = v.read(row).position(is_live).unwrap_or(0) * v.width();
            let end = row.len() - v.read(row).rev().position(is_live).unwrap_or(0) * v.width();
            near = first.saturating_sub(self.reach)..row.len().min(end + self.reach);
        }
        for &jump in &self.jumps {
            let row = &mut row[near.clone()];
            let paid = v.splat(costs[0] * T::of(jump as f64));
            match jump {
                1 if 1 < v.width() => jump_within(v, row, 1, paid),
                2 if 2 < v.width() => jump_within(v, row, 2, paid),
                4 if 4 < v.width() => jump_within(v, row, 4, paid),
                8 if 8 < v.width() => jump_within(v, row, 8, paid),
                _ => jump_across(v, row, jump, paid, step.scratch),
            }
        }
        for cost in v.write(row) {
            v.store(cost, v.min(v.load(cost), v.splat(costs[1])));
        }
        T::ZERO
    }
}

/// Lets each label take the cost of those `jump` away, plus `paid`. The shifts stay in registers:
/// loading across two fresh stores would stall for longer than the whole step takes.
#[inline(always)]
fn jump_within<T: Real, L: Lanes<T>>(v: L, row: &mut [T], jump: usize, paid: L::V) {
    let (mut before, mut here) = (v.infinity(), v.load(row));
    for at in (0..row.len()).step_by(L::N) {
        let after = if at + L::N < row.len() { v.load(&row[at + L::N..]) } else { v.infinity() };
        let nearby = v.min(v.slide(before, here, L::N - jump), v.slide(here, after, jump));
        v.store(&mut row[at..], v.min(here, nearby + paid));
        (before, here) = (here, after);
    }
}

/// The same for a jump of whole vectors.
#[inline(always)]
fn jump_across<T: Real, L: Lanes<T>>(
    v: L,
    row: &mut [T],
    jump: usize,
    paid: L::V,
    scratch: &mut [T],
) {
    let jumped = &mut scratch[..row.len()];
    for (to, cost) in zip!(v.write(jumped), v.read(row)) {
        v.store(to, cost + paid);
    }
    for (to, from) in [(jump, 0), (0, jump)] {
        for (cost, jumped) in zip!(v.write(&mut row[to..]), v.read(&jumped[from..])) {
            v.store(cost, v.min(v.load(cost), jumped));
        }
    }
}

/// Equation 12 or 13 with two taps and any values.
pub struct FilterLink<T>(pub Filter<T>);

/// The work of a crossing.
pub fn filter_work(labels: usize, vectors: Vectors) -> usize {
    6 * labels * vectors.counted()
}

impl<T: Real> PairKernel<T> for FilterLink<T> {
    fn sizes(&self) -> Sizes {
        Sizes { cell: 0, scratch: self.0.stride, work: filter_work(self.0.labels, self.0.vectors) }
    }

    fn error(&self) -> f64 {
        self.0.error
    }

    #[inline(always)]
    fn cross(&self, v: impl Lanes<T>, source: &Source, clique: usize, step: &mut Cursor<T>) -> T {
        let filter = &self.0;
        let next = source.traversal.neighbour(&source.term.cliques, step.site, step.is_forward());
        let (row, costs) = (&mut step.ahead[..v.stride()], &mut step.scratch[..v.stride()]);
        let (taps, cap) = filter.taps_and_cap(clique, step.direction);
        costs.copy_from_slice(row);
        v.fill(row, v.splat(cap));
        for (&cost, &x) in zip!(&costs[..filter.labels], filter.values(step.site.node)) {
            if cost >= cap + v.temperature() {
                continue;
            }
            for (best, y) in zip!(v.write(row), v.read(filter.values(next))) {
                let response = v.splat(taps[0] * x) + v.splat(taps[1]) * y;
                let paid = filter.response_cost(v, filter.exact, response, v.splat(cost));
                v.store(best, v.min(v.load(best), filter.if_near(v, v.splat(x), y, paid)));
            }
        }
        T::ZERO
    }
}
