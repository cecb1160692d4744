//! Equation 12 of degree 1 on evenly spaced labels: the paper's image prior.
//!
//! A message gives a cost for arriving at each label on each slope, and a *free* cost for
//! arriving any other way. Labels that cost two penalties more than the best cannot be part of
//! anything cheaper than a jump, so a message only covers the range of labels that can.
//!
//! A cell holds the free cost and that range, then a row with the least cost of each label, then
//! the range's costs for each slope, between margins that shifted stores may run into.

use std::iter::repeat;
use std::ops::Range;

use super::{Cursor, Kernel, PerClique, Sizes, Source};
use crate::base::error::Result;
use crate::base::number::{greater, lesser};
use crate::kernel::{Lanes, Real, zip};
use crate::model::potential::PiecewisePolynomial;

pub struct Slopes<T> {
    source: Source,
    penalties: PerClique<T>,
    largest_penalty: T,
    steepest: usize,
    margin: usize,
}

/// The head of a cell.
#[derive(Clone, Copy)]
pub struct Head<T> {
    pub free: T,
    pub start: usize,
    pub len: usize,
}

impl<T: Real> Head<T> {
    #[inline(always)]
    pub fn read(cell: &[T]) -> Self {
        Self { free: cell[0], start: cell[1].index(), len: cell[2].index() }
    }

    #[inline(always)]
    pub fn write(self, cell: &mut [T]) {
        cell[..3].copy_from_slice(&[self.free, T::of_index(self.start), T::of_index(self.len)]);
    }
}

/// The least of `costs` plus `own`, and the whole vectors that hold every label within `margin` of
/// one that costs less than `within` more.
#[inline(always)]
pub fn live_range<T: Real, L: Lanes<T>>(
    v: L,
    costs: &[T],
    own: &[T],
    within: T,
    margin: usize,
) -> (L::V, Range<usize>) {
    let mut least = v.infinity();
    for (cost, own) in zip!(v.read(costs), v.read(own)) {
        least = v.min(least, cost + own);
    }
    let least = v.least(least);
    let limit = least + v.splat(within + T::of(2.0) * v.temperature());
    let (mut first, mut last) = (v.stride(), 0);
    for (at, cost, own) in zip!((0..).step_by(L::N), v.read(costs), v.read(own)) {
        let live = v.below(cost + own, limit);
        if live != 0 {
            (first, last) =
                (first.min(at + live.trailing_zeros() as usize), at + live.ilog2() as usize);
        }
    }
    let start = first.min(last).saturating_sub(margin) / L::N * L::N;
    (least, start..(last + margin + 1).next_multiple_of(L::N).min(v.stride()))
}

impl<T: Real> Slopes<T> {
    pub fn new(source: &Source, polynomial: &PiecewisePolynomial, spacing: f64) -> Result<Self> {
        let penalties =
            source.per_clique(polynomial.penalty.is_shared(), 1, |clique, row: &mut [T]| {
                row[0] = T::of(source.scaled(clique, polynomial.penalty.at(clique)));
            })?;
        let largest_penalty = penalties.data.iter().copied().fold(T::ZERO, greater);
        let steepest = ((polynomial.taps.max_step / spacing) as usize)
            .min((source.term.domain.labels - 1) / 2);
        let margin = steepest.next_multiple_of(source.vectors.lanes);
        Ok(Self { source: source.clone(), penalties, largest_penalty, steepest, margin })
    }

    /// The penalty of the clique that is centred on the slot.
    #[inline(always)]
    fn penalty(&self, step: &Cursor<T>) -> T {
        self.source
            .traversal
            .next_clique(step.site, 3)
            .map_or(T::ZERO, |clique| self.penalties.at(clique))
    }

    /// Where the least costs start in a cell.
    #[inline(always)]
    fn leasts(&self) -> usize {
        self.source.vectors.lanes
    }

    /// The rows of a cell's slopes, each with the margin after it.
    #[inline(always)]
    fn rows<'a>(&self, cell: &'a [T], head: Head<T>) -> std::slice::ChunksExact<'a, T> {
        let first = self.leasts() + self.source.vectors.stride + self.margin;
        let pitch = head.len + self.margin;
        cell[first..][..pitch * (2 * self.steepest + 1)].chunks_exact(pitch.max(1))
    }
}

impl<T: Real> Kernel<T> for Slopes<T> {
    fn sizes(&self) -> Sizes {
        let (vectors, slopes) = (self.source.vectors, 2 * self.steepest + 1);
        let cell =
            self.leasts() + vectors.stride + self.margin + slopes * (vectors.stride + self.margin);
        Sizes { cell, scratch: vectors.stride, work: (6 + 2 * slopes) * vectors.counted() + 40 }
    }

    fn filled_len(&self, cell: &[T]) -> Option<usize> {
        let rows = (2 * self.steepest + 1) * (Head::read(cell).len + self.margin);
        Some(self.leasts() + self.source.vectors.stride + self.margin + rows)
    }

    #[inline(always)]
    fn prepare(&self, v: impl Lanes<T>, step: &mut Cursor<T>) {
        let (head, n) = (Head::read(step.behind), v.width());
        let (leasts, rest) = step.behind[self.leasts()..].split_at_mut(v.stride());
        let pitch = head.len + self.margin;
        let rows = &rest[self.margin..][..pitch * (2 * self.steepest + 1)];
        v.fill(leasts, v.splat(head.free));
        for (least, at) in zip!(v.write(&mut leasts[head.start..][..head.len]), (0..).step_by(n)) {
            let mut best = v.splat(head.free);
            for row in rows.chunks_exact(pitch) {
                best = v.min(best, v.load(&row[at..]));
            }
            v.store(least, best);
        }
    }

    #[inline(always)]
    fn gather(&self, v: impl Lanes<T>, step: &mut Cursor<T>, out: &mut [T]) {
        self.prepare(v, step);
        let (behind, ahead, n) = (&*step.behind, &*step.ahead, v.width());
        let (penalty, leasts) = (v.splat(self.penalty(step)), self.leasts());
        let bent = zip!(v.read(&behind[leasts..]), v.read(&ahead[leasts..]), v.read(step.own));
        for (out, (behind, ahead, own)) in zip!(v.write(out), bent) {
            v.store(out, behind + ahead + penalty + own);
        }
        let (from, to) = (Head::read(behind), Head::read(ahead));
        for at in
            (from.start.max(to.start)..(from.start + from.len).min(to.start + to.len)).step_by(n)
        {
            let mut straight = v.infinity();
            for (behind, ahead) in zip!(self.rows(behind, from), self.rows(ahead, to)) {
                straight = v.min(
                    straight,
                    v.load(&behind[at - from.start..]) + v.load(&ahead[at - to.start..]),
                );
            }
            let best = v.min(v.load(&out[at..]), straight + v.load(&step.own[at..]));
            v.store(&mut out[at..], best);
        }
    }

    #[inline(always)]
    fn emit(&self, v: impl Lanes<T>, step: &mut Cursor<T>) -> T {
        let (stride, n, steepest, margin) = (v.stride(), v.width(), self.steepest, self.margin);
        let penalty = self.penalty(step);
        let forward = step.is_forward();
        let from = Head::read(step.behind);
        let (leasts, own) = (&step.behind[self.leasts()..][..stride], step.own);
        let (least, live) = live_range(v, leasts, own, penalty + self.largest_penalty, steepest);
        let (start, len) = (live.start, live.len());
        Head { free: penalty, start, len }.write(step.ahead);

        let (pitch, slopes) = (len + margin, 2 * steepest + 1);
        let rows = &mut step.ahead[self.leasts() + stride..][..margin + slopes * pitch];
        // A shift leaves one end of its row unwritten.
        let edge = margin.min(len);
        for (row, slope) in zip!(rows[margin..].chunks_exact_mut(pitch), 0..) {
            let rises = (slope > steepest) == forward;
            v.fill(&mut row[if rises { 0 } else { len - edge }..][..edge], v.infinity());
        }
        let (origin, advance) =
            if forward { (margin - steepest, pitch + 1) } else { (margin + steepest, pitch - 1) };
        for at in (start..start + len).step_by(n) {
            let own = v.load(&own[at..]) - v.finite(least);
            let (bent, mut to) = (v.load(&leasts[at..]) + v.splat(penalty), origin + at - start);
            if (from.start..from.start + from.len).contains(&at) {
                for row in self.rows(step.behind, from) {
                    v.store(&mut rows[to..], v.min(bent, v.load(&row[at - from.start..])) + own);
                    to += advance;
                }
            } else {
                for _ in 0..slopes {
                    v.store(&mut rows[to..], bent + own);
                    to += advance;
                }
            }
        }
        v.first(least)
    }

    #[inline(always)]
    fn backtrack(&self, v: impl Lanes<T>, step: &mut Cursor<T>) -> Option<usize> {
        let (site, [earlier, last], to) = (step.site, step.noted(), Head::read(step.ahead));
        let ended = if site.column < 2 { T::ZERO } else { self.penalties.at(site.clique as usize) };
        let (penalty, leasts) = (self.penalty(step), &step.ahead[self.leasts()..]);
        let costs = &mut step.scratch[..v.stride()];
        for (cost, onward, own) in zip!(v.write(costs), v.read(leasts), v.read(step.own)) {
            v.store(cost, onward + own);
        }
        let mut label = v.cheapest(costs);
        let mut best = costs[label] + penalty + ended;
        // Only labels within a slope of the last one can save a penalty.
        let near =
            zip!(self.rows(step.ahead, to).map(Some).chain(repeat(None)), 0..=2 * self.steepest);
        for (row, slope) in near.filter(|_| site.column > 0) {
            let next = (last + slope).wrapping_sub(self.steepest);
            let Some(&bent) = costs.get(next) else { continue };
            let straight = row.and_then(|row| row[..to.len].get(next.wrapping_sub(to.start)));
            let onward =
                lesser(bent + penalty, straight.map_or(T::INFINITY, |&cost| cost + step.own[next]));
            let cost = if next + earlier == 2 * last { onward } else { onward + ended };
            if cost < best {
                (label, best) = (next, cost);
            }
        }
        step.note([last, label]);
        Some(label)
    }
}
