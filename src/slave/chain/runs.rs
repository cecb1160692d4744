//! Pⁿ Potts cliques, plain or robust, whose costs are at most their default.
//!
//! A cell holds the *wildcard* cost, of any labelling, then a row for each length of run: row `r`
//! at label `l` is for `r` whole columns of `l`, and as much of the current one as has been seen.

use super::{Cursor, Kernel, PerClique, Sizes, Source};
use crate::base::error::Result;
use crate::kernel::{Lanes, Real, zip};
use crate::model::potential::RobustPnPotts;
use crate::slave::{Direction, Site};

/// `DEPTH` is the number of columns in a clique, or 0 if the compiler is not to know it.
pub struct Runs<T, const DEPTH: usize> {
    source: Source,
    depth: usize,
    /// For each clique a row of costs, infinite beyond the labels, and then its default.
    costs: PerClique<T>,
    /// What a node outside the run's label adds, for robust cliques.
    slopes: Option<PerClique<T>>,
}

impl<T: Real, const DEPTH: usize> Runs<T, DEPTH> {
    pub fn new(source: &Source, robust: Option<&RobustPnPotts>) -> Result<Self> {
        let term = &source.term;
        let stride = source.vectors.stride;
        let labels = source.term.domain.labels;
        let potential = &term.potential;
        let shared = term.potential.is_shared();
        let zeros = vec![0.0; labels];
        let costs = source.per_clique(shared, stride + 1, |clique, row: &mut [T]| {
            let (costs, default) = match robust {
                Some(robust) => (robust.costs.row(clique), robust.default.at(clique)),
                None => (
                    potential.pattern_costs(clique).unwrap_or(&zeros),
                    potential.default_cost(clique),
                ),
            };
            let floor = source.factor * term.span(clique).least;
            let scaled = |cost| T::of(source.scaled(clique, cost) - floor);
            zip!(&mut *row, costs).for_each(|(to, &cost)| *to = scaled(cost));
            row[labels..stride].fill(T::INFINITY);
            row[stride] = scaled(default);
        })?;
        let slopes = robust.map(|robust| {
            source.per_clique(shared, stride, |clique, row: &mut [T]| {
                for (label, to) in row[..labels].iter_mut().enumerate() {
                    *to = T::of(source.scaled(clique, robust.slope(clique, label)));
                }
                row[labels..].fill(T::INFINITY);
            })
        });
        Ok(Self {
            source: source.clone(),
            depth: source.traversal.cross_section(0).1,
            costs,
            slopes: slopes.transpose()?,
        })
    }

    #[inline(always)]
    fn depth(&self) -> usize {
        if DEPTH == 0 { self.depth } else { DEPTH }
    }

    #[inline(always)]
    fn slopes(&self, site: &Site) -> Option<&[T]> {
        self.slopes.as_ref().filter(|_| DEPTH == 0).map(|slopes| slopes.from(site.clique as usize))
    }

    /// The default and the costs that closing the column pays. Before the first clique ends, the
    /// longest run cannot exist, so any row does for its costs.
    #[inline(always)]
    fn paid_at(&self, v: impl Lanes<T>, clique: Option<usize>) -> (T, &[T]) {
        let row = &self.costs.from(clique.unwrap_or(0))[..=v.stride()];
        (if clique.is_some() { row[v.stride()] } else { T::ZERO }, &row[..v.stride()])
    }

    /// The step with its cells cut to size, which spares all later bounds checks.
    #[inline(always)]
    fn trimmed<'a>(&self, v: impl Lanes<T>, step: &'a mut Cursor<T>) -> Cursor<'a, T> {
        let len = Self::row(v, self.depth());
        Cursor {
            behind: &mut step.behind[..len],
            ahead: &mut step.ahead[..len],
            scratch: &mut [],
            ..*step
        }
    }

    /// Where row `run` starts in a cell.
    #[inline(always)]
    fn row(v: impl Lanes<T>, run: usize) -> usize {
        v.width() + run * v.stride()
    }

    /// The cost to go for one vector of a run, from just after its node took its label.
    #[inline(always)]
    fn onward<L: Lanes<T>>(
        &self,
        v: L,
        after: &[T],
        run: usize,
        at: usize,
        paid: Option<(T, &[T])>,
    ) -> L::V {
        match paid {
            None => v.load(&after[Self::row(v, run) + at..]),
            Some((default, _)) if run + 1 < self.depth() => {
                v.load(&after[Self::row(v, run + 1) + at..]) + v.splat(default)
            }
            Some((_, costs)) if run == 0 => v.load(after) + v.load(&costs[at..]),
            Some((_, costs)) => v.load(&after[Self::row(v, run) + at..]) + v.load(&costs[at..]),
        }
    }

    /// What the node adds to a run, relative to its cheapest label.
    #[inline(always)]
    fn joining<L: Lanes<T>>(&self, v: L, step: &Cursor<T>, at: usize, least: L::V) -> L::V {
        let own = v.load(&step.own[at..]) - v.finite(least);
        match self.slopes(step.site) {
            Some(slopes) => v.min(own, v.load(&slopes[at..])),
            None => own,
        }
    }

    #[inline(always)]
    fn forward<L: Lanes<T>>(
        &self,
        v: L,
        step: &mut Cursor<T>,
        least: L::V,
        paid: Option<(T, &[T])>,
    ) -> T {
        let (stride, last) = (v.stride(), self.depth() - 1);
        let Some((default, costs)) = paid else {
            v.store(step.ahead, v.load(step.behind));
            for at in (0..stride).step_by(L::N) {
                let own = self.joining(v, step, at, least);
                for run in 0..self.depth() {
                    let at = Self::row(v, run) + at;
                    v.store(&mut step.ahead[at..], v.load(&step.behind[at..]) + own);
                }
            }
            return T::ZERO;
        };
        // A shorter run never beats the wildcard, so only a whole clique can lower it.
        let mut complete = v.infinity();
        for at in (0..stride).step_by(L::N) {
            let run = v.load(&step.behind[Self::row(v, last) + at..]);
            complete =
                v.min(complete, run + self.joining(v, step, at, least) + v.load(&costs[at..]));
        }
        let wildcard = v.min(v.load(step.behind) + v.splat(default), v.least(complete));
        let lowest = v.finite(wildcard);
        v.store(step.ahead, wildcard - lowest);
        for at in (0..stride).step_by(L::N) {
            let own = self.joining(v, step, at, least) - lowest;
            v.store(&mut step.ahead[Self::row(v, 0) + at..], wildcard - lowest);
            for run in 1..self.depth() {
                let mut cost =
                    v.load(&step.behind[Self::row(v, run - 1) + at..]) + v.splat(default);
                if run == last {
                    cost = v.min(
                        cost,
                        v.load(&step.behind[Self::row(v, last) + at..]) + v.load(&costs[at..]),
                    );
                }
                v.store(&mut step.ahead[Self::row(v, run) + at..], cost + own);
            }
        }
        v.first(wildcard)
    }

    #[inline(always)]
    fn reverse<L: Lanes<T>>(
        &self,
        v: L,
        step: &mut Cursor<T>,
        least: L::V,
        paid: Option<(T, &[T])>,
        opens: bool,
    ) -> T {
        let wildcard = v.load(step.behind) + v.splat(paid.map_or(T::ZERO, |(default, _)| default));
        let (mut fresh, mut lowest) = (v.infinity(), wildcard);
        for at in (0..v.stride()).step_by(L::N) {
            let own = self.joining(v, step, at, least);
            for run in 0..self.depth() {
                let cost = self.onward(v, step.behind, run, at, paid) + own;
                v.store(&mut step.ahead[Self::row(v, run) + at..], cost);
                lowest = v.hard_min(lowest, cost);
                if run == 0 && opens {
                    fresh = v.min(fresh, cost);
                }
            }
        }
        if !opens {
            v.store(step.ahead, wildcard);
            return T::ZERO;
        }
        // Between columns, the wildcard may start a run and any run may be dropped.
        let (wildcard, lowest) = (v.min(wildcard, v.least(fresh)), v.hard_least(lowest));
        v.store(step.ahead, wildcard - v.finite(lowest));
        for cost in v.write(&mut step.ahead[Self::row(v, 1)..Self::row(v, self.depth())]) {
            v.store(cost, v.min(v.load(cost), wildcard) - v.finite(lowest));
        }
        v.first(lowest)
    }
}

impl<T: Real, const DEPTH: usize> Kernel<T> for Runs<T, DEPTH> {
    const LIGHT: bool = true;

    fn sizes(&self) -> Sizes {
        let vectors = self.source.vectors;
        let cell = vectors.lanes + self.depth() * vectors.stride;
        Sizes { cell, scratch: 0, work: 6 * self.depth() * vectors.counted() + 18 }
    }

    fn open(&self, direction: Direction, cell: &mut [T]) {
        if direction == Direction::Forward {
            let vectors = self.source.vectors;
            cell[vectors.lanes * size_of::<f32>() / size_of::<T>() + vectors.stride..]
                .fill(T::INFINITY);
        }
    }

    #[inline(always)]
    fn gather(&self, v: impl Lanes<T>, step: &mut Cursor<T>, out: &mut [T]) {
        let (phase, step) = (self.source.traversal.phase(step.site), &mut self.trimmed(v, step));
        let paid = if phase.closes { Some(self.paid_at(v, phase.clique)) } else { None };
        let (before, after, _) = step.sides();
        let mut wildcard =
            v.load(before) + v.load(after) + v.splat(paid.map_or(T::ZERO, |(default, _)| default));
        let n = v.width();
        for (out, at) in zip!(v.write(out), (0..).step_by(n)) {
            let mut best =
                v.load(&before[Self::row(v, 0) + at..]) + self.onward(v, after, 0, at, paid);
            for run in 1..self.depth() {
                best = v.min(
                    best,
                    v.load(&before[Self::row(v, run) + at..])
                        + self.onward(v, after, run, at, paid),
                );
            }
            v.store(out, best);
        }
        if let Some(slopes) = self.slopes(step.site) {
            let mut slipped = v.infinity();
            for (run, slope) in zip!(v.read(out), v.read(slopes)) {
                slipped = v.min(slipped, run + slope);
            }
            wildcard = v.min(wildcard, v.least(slipped));
        }
        for (out, own) in zip!(v.write(out), v.read(step.own)) {
            v.store(out, v.min(v.load(out), wildcard) + own);
        }
    }

    #[inline(always)]
    fn emit(&self, v: impl Lanes<T>, step: &mut Cursor<T>) -> T {
        let step = &mut self.trimmed(v, step);
        let (phase, least) = (self.source.traversal.phase(step.site), v.least_of(step.own));
        let paid = if phase.closes { Some(self.paid_at(v, phase.clique)) } else { None };
        v.first(least)
            + match step.direction {
                Direction::Forward => self.forward(v, step, least, paid),
                Direction::Reverse => self.reverse(v, step, least, paid, phase.row == 0),
            }
    }
}
