//! Equation 13 with the filter `[1, -2, 1]` on evenly spaced labels: a truncated change of slope.
//!
//! A message has a row for each slope, with a lane for each label of the node that it leaves. The
//! response is then the distance between two rows, so a step is a distance transform across the
//! rows, a vector of labels at a time: `L²` work where triples of labels take `L³`. The next slot
//! reads each row shifted by its slope, so nothing is transposed.
//!
//! As in [`super::slopes`], a message has a *free* cost for arriving in any way and paying the next
//! cap, and covers only the range of labels that cost less than two caps more than the best.
//!
//! A cell holds the free cost and that range, then the least cost of arriving at each label, then
//! the rows, with a vector of infinities before each and after the last.

use std::ops::Range;

use super::slopes::{Head, live_range};
use super::{Cursor, Filter, Kernel, PerClique, Sizes, Source};
use crate::base::error::Result;
use crate::base::number::{greater, lesser};
use crate::kernel::{Lanes, Real, zip};
use crate::model::potential::TruncatedFilter;

pub struct Bends<T> {
    source: Source,
    /// The cost of changing the slope by one label, and the cap.
    costs: PerClique<T>,
    largest_cap: T,
    steepest: isize,
    /// A steep rise leaves only low labels and a steep fall only high ones, so slopes that are this
    /// far apart share a row.
    rows: usize,
    error: f64,
}

impl<T: Real> Bends<T> {
    pub fn new(source: &Source, filter: &TruncatedFilter, spacing: f64) -> Result<Self> {
        let (vectors, unit) = (source.vectors, filter.taps.filter[0].abs() * spacing);
        let shared = filter.cap.is_shared() && filter.scale.is_shared();
        let costs = source.per_clique(shared, 2, |clique, row: &mut [T]| {
            row[1] = T::of(source.scaled(clique, filter.cap.at(clique)));
            row[0] = lesser(row[1], T::of(source.scaled(clique, unit * filter.scale.at(clique))));
        })?;
        let largest_cap = costs.data.iter().skip(1).step_by(2).copied().fold(T::ZERO, greater);
        let steepest =
            ((filter.taps.max_step / spacing) as usize).min(source.term.domain.labels - 1);
        Ok(Self {
            source: source.clone(),
            costs,
            largest_cap,
            steepest: steepest as isize,
            rows: (2 * steepest + 1).min(vectors.stride + 2 * vectors.lanes),
            error: Filter::<T>::rounding(source, filter),
        })
    }

    /// The two costs of the clique that is centred on the slot.
    #[inline(always)]
    fn costs(&self, step: &Cursor<T>) -> (T, T) {
        let clique = self.source.traversal.next_clique(step.site, 3);
        clique.map_or((T::ZERO, T::ZERO), |at| (self.costs.from(at)[0], self.costs.from(at)[1]))
    }

    /// Where the least costs start in a cell.
    #[inline(always)]
    fn leasts(&self) -> usize {
        self.source.vectors.lanes
    }

    /// Where the row of `slope` starts in a cell, for a range of `len` labels.
    #[inline(always)]
    fn row(&self, len: usize, slope: isize) -> usize {
        let (lanes, row) = (self.source.vectors.lanes, (slope + self.steepest) as usize);
        let row = if row < self.rows { row } else { row - self.rows };
        self.leasts() + self.source.vectors.stride + lanes + row * (len + lanes)
    }

    /// The whole vectors of `within` that a message enters on `slope`, and their costs.
    #[inline(always)]
    fn arriving<'a, L: Lanes<T>>(
        &self,
        _: L,
        cell: &'a [T],
        slope: isize,
        within: &Range<usize>,
    ) -> (Range<usize>, &'a [T]) {
        let head = Head::read(cell);
        let first = head.start as isize + slope;
        let start = (first.max(0) as usize / L::N * L::N).max(within.start);
        let end =
            ((first + head.len as isize).max(0) as usize).next_multiple_of(L::N).min(within.end);
        if head.len == 0 || start >= end {
            return (0..0, &[]);
        }
        let at = self.row(head.len, slope) as isize + start as isize - first;
        (start..end, &cell[at as usize..][..end - start])
    }

    /// The whole vectors of `live` from which `slope` leads to a label, and their place in the cell.
    #[inline(always)]
    fn leaving<L: Lanes<T>>(
        &self,
        v: L,
        slope: isize,
        live: &Range<usize>,
    ) -> (Range<usize>, usize) {
        let start = ((-slope).max(0) as usize / L::N * L::N).clamp(live.start, live.end);
        let end = ((v.stride() as isize - slope) as usize).next_multiple_of(L::N);
        (start..end.clamp(start, live.end), self.row(live.len(), slope) + start - live.start)
    }
}

/// Running minima are kept less `rate * slope`, so that a row that they skip costs no work.
impl<T: Real> Kernel<T> for Bends<T> {
    fn sizes(&self) -> Sizes {
        let vectors = self.source.vectors;
        let rows = self.rows * (vectors.stride + vectors.lanes) + vectors.lanes;
        let slopes = (2 * self.steepest as usize + 1).min(vectors.counted_stride());
        let work = slopes * (6 * vectors.counted() + 24);
        Sizes { cell: self.leasts() + vectors.stride + rows, scratch: 3 * vectors.stride, work }
    }

    fn filled_len(&self, cell: &[T]) -> Option<usize> {
        let (vectors, len) = (self.source.vectors, Head::read(cell).len);
        Some(self.leasts() + vectors.stride + self.rows * (len + vectors.lanes) + vectors.lanes)
    }

    fn error(&self) -> f64 {
        self.error
    }

    #[inline(always)]
    fn prepare(&self, v: impl Lanes<T>, step: &mut Cursor<T>) {
        let (all, best) = (0..v.stride(), &mut step.scratch[..v.stride()]);
        v.fill(best, v.splat(Head::read(step.behind).free));
        for slope in -self.steepest..self.steepest + 1 {
            let (labels, costs) = self.arriving(v, step.behind, slope, &all);
            for (best, cost) in zip!(v.write(&mut best[labels]), v.read(costs)) {
                v.store(best, v.min(v.load(best), cost));
            }
        }
        step.behind[self.leasts()..][..v.stride()].copy_from_slice(best);
    }

    #[inline(always)]
    fn gather(&self, v: impl Lanes<T>, step: &mut Cursor<T>, out: &mut [T]) {
        self.prepare(v, step);
        let ((rate, cap), all) = (self.costs(step), 0..v.stride());
        let (behind, ahead) = step.scratch[..2 * v.stride()].split_at_mut(v.stride());
        v.fill(behind, v.infinity());
        v.fill(ahead, v.infinity());
        v.fill(out, v.infinity());
        // Each pair of slopes meets once, when the steeper one comes up.
        macro_rules! meet {
            ($cell:expr, $slope:expr, $shift:expr, $own:ident, $other:ident) => {
                let (labels, costs) = self.arriving(v, $cell, $slope, &all);
                let (own, other) = (&mut $own[labels.clone()], &$other[labels.clone()]);
                for (out, own, other, cost) in
                    zip!(v.write(&mut out[labels]), v.write(own), v.read(other), v.read(costs))
                {
                    v.store(out, v.min(v.load(out), other + $shift + cost));
                    v.store(own, v.min(v.load(own), cost - $shift));
                }
            };
        }
        for slope in -self.steepest..self.steepest + 1 {
            let shift = v.splat(rate * T::round(slope as f64));
            meet!(step.behind, slope, shift, behind, ahead);
            meet!(step.ahead, -slope, shift, ahead, behind);
        }
        let (behind, ahead) = (&step.behind[self.leasts()..], &step.ahead[self.leasts()..]);
        for (out, behind, ahead, own) in
            zip!(v.write(out), v.read(behind), v.read(ahead), v.read(step.own))
        {
            v.store(out, v.min(v.load(out), behind + ahead + v.splat(cap)) + own);
        }
    }

    #[inline(always)]
    fn emit(&self, v: impl Lanes<T>, step: &mut Cursor<T>) -> T {
        let ((rate, cap), stride, lanes) =
            (self.costs(step), v.stride(), self.source.vectors.lanes);
        let leasts = &step.behind[self.leasts()..][..stride];
        let (least, live) = live_range(v, leasts, step.own, cap + self.largest_cap, 0);
        Head { free: cap, start: live.start, len: live.len() }.write(step.ahead);
        let (running, rest) = step.scratch.split_at_mut(stride);
        let (capped, own) = rest[..2 * stride].split_at_mut(stride);
        for (capped, own, best, given) in
            zip!(v.write(capped), v.write(own), v.read(leasts), v.read(step.own))
        {
            v.store(capped, best + v.splat(cap));
            v.store(own, given - v.finite(least));
        }
        let gaps = &mut step.ahead[self.leasts() + stride..];
        for row in 0..self.rows + 1 {
            v.fill(&mut gaps[row * (live.len() + lanes)..][..lanes], v.infinity());
        }
        macro_rules! absorb {
            ($slope:expr, $shift:expr) => {
                let (labels, costs) = self.arriving(v, step.behind, $slope, &live);
                for (best, cost) in zip!(v.write(&mut running[labels]), v.read(costs)) {
                    v.store(best, v.min(v.load(best), cost - $shift));
                }
            };
        }
        v.fill(running, v.infinity());
        for slope in -self.steepest..self.steepest + 1 {
            let shift = v.splat(rate * T::round(slope as f64));
            absorb!(slope, shift);
            let (labels, at) = self.leaving(v, slope, &live);
            let (to, best) = (&mut step.ahead[at..], &running[labels.clone()]);
            for (best, capped, to) in zip!(v.read(best), v.read(&capped[labels]), v.write(to)) {
                v.store(to, v.min(best + shift, capped));
            }
        }
        v.fill(running, v.infinity());
        for slope in (-self.steepest..self.steepest + 1).rev() {
            let shift = v.splat(-rate * T::round(slope as f64));
            let (labels, at) = self.leaving(v, slope, &live);
            let (to, best) = (&mut step.ahead[at..], &running[labels.clone()]);
            for (best, own, to) in zip!(v.read(best), v.read(&own[labels]), v.write(to)) {
                v.store(to, v.min(v.load(to), best + shift) + own);
            }
            absorb!(slope, shift);
        }
        v.first(least)
    }
}
