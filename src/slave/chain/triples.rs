//! Filters with three or four taps on arbitrary values, as in stereo fusion.
//!
//! With three taps a cell is a square: a row for each label of the node that the message leaves,
//! with a lane for each label of the node that it enters. Lanes thus always run over the current
//! node's labels, so no step needs a horizontal minimum per row, at the cost of one transposition.
//! One more row carries each label's least cost from the gather to the emit.
//!
//! With four, a cell has a square for each label of a third node, the earliest. Holding the node
//! just before the slot at one label leaves a *slice* of each cell, and a problem with three taps.
//! The slice is a square of the cell after the slot, and one row of each square of the cell before.

use super::{Cursor, Filter, Kernel, Sizes, Source};
use crate::kernel::{Lanes, Real, Vectors, zip};
use crate::slave::tuning::UNTRIMMED;

pub struct Triples<T, const TAPS: usize> {
    pub source: Source,
    pub filter: Filter<T>,
}

/// The work of a slot, or of one of its slices.
pub fn triples_work(labels: usize, vectors: Vectors) -> usize {
    (labels + 10) * vectors.counted_stride() * vectors.counted()
}

/// Where the rows of a slice are in a cell.
#[derive(Clone, Copy)]
struct Slice {
    start: usize,
    pitch: usize,
    /// Where the lanes at hand are, from the start of each pitch.
    lane: usize,
}

impl<T: Real, const TAPS: usize> Triples<T, TAPS> {
    #[inline(always)]
    fn squares(&self) -> usize {
        if TAPS == 3 { 1 } else { self.filter.labels }
    }

    /// The distance between squares. At a power of two, a slice's rows would share one cache set.
    #[inline(always)]
    fn square(stride: usize) -> usize {
        stride * (stride + TAPS - 3)
    }

    /// For each label here and next, the least cost of all that is behind, this clique included.
    ///
    /// The costs replace the cell ahead, after `out` has combined them with it.
    #[inline(always)]
    fn extend<L: Lanes<T>>(&self, v: L, step: &mut Cursor<T>, mut out: Option<&mut [T]>) {
        let (stride, square) = (v.stride(), Self::square(v.stride()));
        let is_last = step.site.is_last(step.direction);
        for lane in (0..stride).step_by(L::N) {
            let (mut best, mut marginal) = self.extend_slice(v, step, 0, lane, out.is_some());
            for held in 1..self.squares() {
                let found = self.extend_slice(v, step, held, lane, out.is_some());
                (best, marginal) = (v.min(best, found.0), v.min(marginal, found.1));
            }
            if !is_last {
                v.store(&mut step.ahead[self.squares() * square + lane..], best);
            }
            if let Some(out) = &mut out {
                v.store(&mut out[lane..], marginal + v.load(&step.own[lane..]));
            }
        }
        if TAPS == 4 && !is_last && !step.is_forward() {
            for square in step.ahead[..self.squares() * square].chunks_exact_mut(square) {
                v.fill(&mut square[self.squares() * stride..], v.infinity());
            }
        }
    }

    /// Extends one vector of lanes of a slice. Returns their least costs and their min-marginals.
    #[inline(always)]
    fn extend_slice<L: Lanes<T>>(
        &self,
        v: L,
        step: &mut Cursor<T>,
        held: usize,
        lane: usize,
        gathers: bool,
    ) -> (L::V, L::V) {
        let (filter, site, stride, n) = (&self.filter, step.site, v.stride(), L::N);
        let (traversal, cliques) = (&self.source.traversal, &self.source.term.cliques);
        let forward = step.is_forward();
        let within = Slice { start: held * Self::square(stride), pitch: stride, lane };
        let across = Slice { start: 0, pitch: Self::square(stride), lane: held * stride + lane };
        let (from, to, rows) = match (TAPS, forward) {
            (3, _) => (within, within, stride),
            (_, true) => (across, within, stride),
            (_, false) => (within, across, filter.labels),
        };
        let behind = &step.behind[from.start..][..filter.labels * from.pitch];
        // Two running minima halve the chain of dependent operations.
        let mut bests = [v.infinity(); 2];
        for row in behind.chunks_exact(from.pitch) {
            bests = [bests[1], v.min(bests[0], v.load(&row[from.lane..]))];
        }
        let best = v.min(bests[0], bests[1]);
        if site.is_last(step.direction) {
            return (best, best);
        }
        let ahead = &mut step.ahead[to.start..][..rows * to.pitch];
        let mut marginal = v.infinity();
        // Duplicate proposals are forbidden, which often leaves the last lanes without a label.
        if lane > 0 && v.below(v.load(&step.own[lane..]), v.infinity()) == 0 {
            ahead.chunks_exact_mut(to.pitch).for_each(
                #[inline(always)]
                |row| v.store(&mut row[to.lane..], marginal),
            );
            return (best, marginal);
        }
        let Some(clique) = traversal.next_clique(site, TAPS as u32) else {
            for row in ahead.chunks_exact_mut(to.pitch) {
                marginal = v.min(marginal, best + v.load(&row[to.lane..]));
                v.store(&mut row[to.lane..], best);
            }
            return (best, marginal);
        };
        let (taps, cap) = filter.taps_and_cap(clique, step.direction);
        let (y, capped) = (v.load(&filter.values(site.node)[lane..]), best + v.splat(cap));
        let mut ends = [
            traversal.neighbour(cliques, site, !forward),
            traversal.neighbour(cliques, site, forward),
        ];
        // What the two ends of the clique are next to, and the response of all between them.
        let (mut beside, mut middle) = ([y; 2], v.splat(taps[1]) * y);
        let mut inner = v.splat(T::ZERO);
        if TAPS == 4 {
            let side = usize::from(!forward);
            beside[side] = v.splat(filter.values(ends[side])[held]);
            ends[side] = traversal.second_before(cliques, site);
            middle = v.splat(taps[1]) * beside[0] + v.splat(taps[2]) * beside[1];
            inner = filter.if_near(v, beside[0], beside[1], inner);
        }
        filter.expect(site.node, ends[1]);
        let (before, after) = (filter.values(ends[0]), filter.values(ends[1]));
        let (scaled, rest) = step.scratch.split_at_mut(stride);
        let (earlier, rest) = rest.split_at_mut(stride);
        let (keys, live) = rest.split_at_mut(stride);
        for (to, x, next, z) in
            zip!(v.write(earlier), v.read(before), v.write(scaled), v.read(after))
        {
            v.store(to, v.splat(taps[0]) * x);
            v.store(next, v.splat(taps[TAPS - 1]) * z);
        }
        // Only rows that beat the cap somewhere can matter.
        let (mut count, limit) = (0, capped + v.splat(v.temperature()));
        let trims = !v.is_narrow() && stride > UNTRIMMED;
        for (row, &x, &partial) in zip!(behind.chunks_exact(from.pitch), before, &*earlier) {
            let cost = v.load(&row[from.lane..]);
            let cost = filter.if_near(
                v,
                v.splat(x),
                beside[0],
                if TAPS == 4 { cost + inner } else { cost },
            );
            let entry = &mut live[2 * n * count..2 * n * (count + 1)];
            v.store(entry, v.splat(partial) + middle);
            v.store(&mut entry[n..], cost);
            if trims {
                keys[count] = partial;
            }
            count += usize::from(v.below(cost, limit) != 0);
        }
        for tile in 0..rows.div_ceil(n) {
            let first = tile * n;
            let (scaled, mut kept) = (&scaled[first..][..n], 0..count);
            if trims {
                // On sorted values, the rows within reach of these lanes and labels are a short run.
                let (zero, z) = (v.splat(T::ZERO), v.load(scaled));
                let reach = filter.reach(taps, cap, v.temperature());
                let low = v.first(v.hard_least(zero - middle) + v.hard_least(zero - z)) - reach;
                let high = reach - v.first(v.hard_least(middle) + v.hard_least(z));
                let is_within = |&key: &T| low <= key && key <= high;
                kept.start = keys[..count].iter().position(is_within).unwrap_or(0);
                kept.end = keys[..count].iter().rposition(is_within).map_or(0, |last| last + 1);
            }
            let live = &live[2 * n * kept.start..2 * n * kept.end];
            // Label counts just above a multiple of the lanes leave most of the last rows unused.
            let used = filter.labels.saturating_sub(first);
            let costs = match (filter.exact, (4 * used).div_ceil(n)) {
                (true, _) => self.cheapest(v, true, live, scaled),
                (false, 0 | 1) => self.cheapest(v, false, live, &scaled[..n.div_ceil(4)]),
                (false, 2) => self.cheapest(v, false, live, &scaled[..n / 2]),
                (false, 3) => self.cheapest(v, false, live, &scaled[..n - n / 4]),
                (false, _) => self.cheapest(v, false, live, scaled),
            };
            let values = &after[first..][..n];
            let count = if TAPS == 3 { n } else { n.min(rows - first) };
            let tile = &mut ahead[first * to.pitch..][..count * to.pitch];
            for i in 0..n {
                if i == count {
                    break;
                }
                let cost =
                    v.min(capped, filter.if_near(v, beside[1], v.splat(values[i]), costs[i]));
                let at = &mut tile[i * to.pitch + to.lane..][..n];
                if gathers {
                    marginal = v.min(marginal, cost + v.load(at));
                }
                v.store(at, cost);
            }
        }
        (best, marginal)
    }

    /// The best of the live rows for each of a vector's worth of next labels, kept in registers.
    #[inline(always)]
    fn cheapest<L: Lanes<T>>(&self, v: L, exact: bool, live: &[T], scaled: &[T]) -> [L::V; 16] {
        let mut costs = [v.infinity(); 16];
        for entry in live.chunks_exact(2 * L::N) {
            let (partial, cost) = (v.load(entry), v.load(&entry[L::N..]));
            for i in 0..scaled.len() {
                costs[i] = v.min(
                    costs[i],
                    self.filter.response_cost(v, exact, partial + v.splat(scaled[i]), cost),
                );
            }
        }
        costs
    }
}

impl<T: Real, const TAPS: usize> Kernel<T> for Triples<T, TAPS> {
    const NARROWS: bool = TAPS == 3;

    fn sizes(&self) -> Sizes {
        let (stride, lanes) = (self.filter.stride, self.source.vectors.lanes);
        let work = self.squares() * triples_work(self.filter.labels, self.source.vectors);
        let cell = self.squares() * Self::square(stride) + stride;
        Sizes { cell, scratch: 3 * stride + 2 * lanes * stride, work }
    }

    fn error(&self) -> f64 {
        self.filter.error
    }

    #[inline(always)]
    fn prepare(&self, v: impl Lanes<T>, step: &mut Cursor<T>) {
        self.extend(v, step, None);
    }

    #[inline(always)]
    fn gather(&self, v: impl Lanes<T>, step: &mut Cursor<T>, out: &mut [T]) {
        self.extend(v, step, Some(out));
    }

    #[inline(always)]
    fn emit(&self, v: impl Lanes<T>, step: &mut Cursor<T>) -> T {
        let square = Self::square(v.stride());
        let (squares, best) = step.ahead.split_at_mut(self.squares() * square);
        let mut least = v.infinity();
        for (best, own) in zip!(v.read(best), v.read(step.own)) {
            least = v.hard_min(least, best + own);
        }
        let least = v.hard_least(least);
        for (to, own) in zip!(v.write(step.scratch), v.read(step.own)) {
            v.store(to, own - v.finite(least));
        }
        for at in 0..self.squares() {
            transpose_adding(v, &mut squares[at * square..][..square], &step.scratch[..v.stride()]);
        }
        v.first(least)
    }

    /// The cell ahead has a row for each next label, so each slot chooses for the next.
    #[inline(always)]
    fn backtrack(&self, v: impl Lanes<T>, step: &mut Cursor<T>) -> Option<usize> {
        if TAPS == 4 {
            return None;
        }
        let (filter, site, stride, [last, mut label]) =
            (&self.filter, step.site, v.stride(), step.noted());
        if site.is_last(step.direction) {
            return Some(label);
        }
        let costs = &mut step.scratch[..stride];
        let rows = step.ahead[..stride * stride].chunks_exact(stride);
        if site.is_first(step.direction) {
            v.fill(costs, v.infinity());
            for row in rows {
                for (best, onward, own) in zip!(v.write(costs), v.read(row), v.read(step.own)) {
                    v.store(best, v.hard_min(v.load(best), onward + own));
                }
            }
            label = v.cheapest(costs);
        }
        let groups = step.ahead[..stride * stride].chunks_exact(v.width() * stride);
        let lane = label.min(stride - 1);
        for (costs, rows) in zip!(v.write(costs), groups) {
            v.store(
                costs,
                v.collect(
                    #[inline(always)]
                    |row| rows[row * stride + lane],
                ),
            );
        }
        if let Some(clique) = self.source.traversal.next_clique(site, 3) {
            let (traversal, cliques) = (&self.source.traversal, &self.source.term.cliques);
            let before = filter.values(traversal.neighbour(cliques, site, false));
            let after = filter.values(traversal.neighbour(cliques, site, true));
            let (taps, cap) = filter.taps_and_cap(clique, step.direction);
            let x = before[last];
            let y = filter.values(site.node)[label];
            let near = filter.if_near(v, v.splat(x), v.splat(y), v.splat(T::ZERO));
            for (cost, z) in zip!(v.write(costs), v.read(after)) {
                let response = v.splat(taps[0] * x + taps[1] * y) + v.splat(taps[2]) * z;
                let paid = filter.if_near(
                    v,
                    v.splat(y),
                    z,
                    filter.response_cost(v, filter.exact, response, near),
                );
                v.store(cost, v.load(cost) + v.hard_min(paid, v.splat(cap)));
            }
        }
        let next = v.cheapest(costs);
        step.note([label, next]);
        Some(label)
    }
}

/// Adds `own` to each row, and transposes the square in place.
#[inline(always)]
fn transpose_adding<T: Real, L: Lanes<T>>(v: L, square: &mut [T], own: &[T]) {
    let (stride, n) = (v.stride(), L::N);
    macro_rules! transposed {
        ($row:ident, $lane:ident) => {{
            let (mut tile, own) = ([v.infinity(); 16], v.load(&own[$lane..]));
            for i in 0..n {
                tile[i] = v.load(&square[($row + i) * stride + $lane..]) + own;
            }
            v.transpose(tile)
        }};
    }
    macro_rules! put {
        ($tile:ident, $row:ident, $lane:ident) => {
            for i in 0..n {
                v.store(&mut square[($row + i) * stride + $lane..], $tile[i]);
            }
        };
    }
    for row in (0..stride).step_by(n) {
        for lane in (0..row).step_by(n) {
            let (lower, upper) = (transposed!(row, lane), transposed!(lane, row));
            put!(lower, lane, row);
            put!(upper, row, lane);
        }
        let diagonal = transposed!(row, row);
        put!(diagonal, row, row);
    }
}
