//! Small cardinality cliques. A cell holds a cost for each count of the nodes before it.

use super::{Cursor, Kernel, PerClique, Sizes, Source};
use crate::base::error::Result;
use crate::kernel::{COUNTED_LANES, Lanes, Real, zip};
use crate::model::potential::Cardinality;
use crate::slave::{Direction, Site};

pub struct Counts<T> {
    costs: PerClique<T>,
    label: usize,
    lanes: usize,
    sizes: Sizes,
}

impl<T: Real> Counts<T> {
    /// For the term's cliques of up to `largest` nodes.
    pub fn new(source: &Source, cardinality: &Cardinality, largest: usize) -> Result<Self> {
        let (term, lanes) = (&source.term, source.vectors.lanes);
        let costs = source.per_clique(
            term.is_uniform(),
            largest + 1 + lanes,
            |clique, row: &mut [T]| {
                let floor = source.factor * term.span(clique).least;
                row.fill(T::INFINITY);
                for (to, &cost) in zip!(
                    row,
                    &cardinality.costs.row(clique)[..=largest.min(term.cliques.size_of(clique))]
                ) {
                    *to = T::of(source.scaled(clique, cost) - floor);
                }
            },
        )?;
        let sizes = Sizes {
            cell: 3 * lanes,
            scratch: source.vectors.stride,
            work: 2 * largest / COUNTED_LANES + 20,
        };
        Ok(Self { costs, label: cardinality.label as usize, lanes, sizes })
    }

    /// The costs to go after the node; at the end, the clique's own.
    #[inline(always)]
    fn after<'a>(&'a self, site: &Site, cell: &'a [T]) -> &'a [T] {
        if site.is_last(Direction::Forward) {
            self.costs.from(site.clique as usize)
        } else {
            &cell[self.lanes..]
        }
    }
}

/// Counts start one vector into a cell. Before and after them a forward message is infinite.
impl<T: Real> Kernel<T> for Counts<T> {
    fn sizes(&self) -> Sizes {
        self.sizes
    }

    fn cell_len(&self, site: &Site) -> usize {
        site.column as usize + 2 + 3 * self.lanes
    }

    fn open(&self, _direction: Direction, cell: &mut [T]) {
        cell.fill(T::INFINITY);
        cell[self.lanes] = T::ZERO;
    }

    #[inline(always)]
    fn gather(&self, v: impl Lanes<T>, step: &mut Cursor<T>, out: &mut [T]) {
        let (site, (before, after, _)) = (step.site, step.sides());
        let counts = (site.column as usize + 1).next_multiple_of(v.width());
        let (before, after) = (&before[self.lanes..][..counts], self.after(site, after));
        let (mut without, mut with) = (v.infinity(), v.infinity());
        for (before, same, more) in zip!(v.read(before), v.read(after), v.read(&after[1..])) {
            (without, with) = (v.min(without, before + same), v.min(with, before + more));
        }
        let without = v.least(without);
        for (out, own) in zip!(v.write(out), v.read(step.own)) {
            v.store(out, own + without);
        }
        out[self.label] = step.own[self.label] + v.first(v.least(with));
    }

    #[inline(always)]
    fn emit(&self, v: impl Lanes<T>, step: &mut Cursor<T>) -> T {
        let n = v.width();
        let column = step.site.column as usize;
        let others = &mut step.scratch[..v.stride()];
        others.copy_from_slice(step.own);
        others[self.label] = T::INFINITY;
        let (without, with) = (v.least_of(others), v.splat(step.own[self.label]));
        let cheaper = v.hard_min(without, with);
        let (without, with) = (without - v.finite(cheaper), with - v.finite(cheaper));
        let forward = step.direction == Direction::Forward;
        let counts = (column + 1 + usize::from(forward)).next_multiple_of(n);
        let (same, other) = match forward {
            true => (&step.behind[self.lanes..], &step.behind[self.lanes - 1..]),
            false => (self.after(step.site, step.behind), &self.after(step.site, step.behind)[1..]),
        };
        let (lead, ahead) = step.ahead[..self.lanes + counts + n].split_at_mut(self.lanes);
        let (ahead, tail) = ahead.split_at_mut(counts);
        for (to, same, other) in zip!(v.write(ahead), v.read(same), v.read(other)) {
            v.store(to, v.min(same + without, other + with));
        }
        if !forward {
            ahead[column + 1..].fill(T::INFINITY);
        }
        // Costs drift slowly, so an occasional look at all counts keeps them small.
        let mut least = cheaper;
        if column.is_multiple_of(16) {
            let rest = v.hard_least_of(ahead);
            for cost in v.write(ahead) {
                v.store(cost, v.load(cost) - v.finite(rest));
            }
            least = least + rest;
        }
        v.fill(lead, v.infinity());
        v.fill(tail, v.infinity());
        v.first(least)
    }
}
