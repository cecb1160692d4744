//! Potts costs between the values that labels stand for, in time linear in the labels.
//!
//! Two nodes' labels are matched through scratch memory with an entry for each distinct value.
//! Every entry that is read has just been written, so it is never cleared.

use super::pairs::PairKernel;
use super::{Cursor, Kernel, PerClique, Sizes, Source};
use crate::base::error::Result;
use crate::kernel::{Lanes, Real, zip};
use crate::model::cliques::Cliques;
use crate::model::potential::ValuePotts;

/// A penalty that is not negative, for pairs.
pub struct ValueLink<T> {
    potts: ValuePotts,
    penalties: PerClique<T>,
    sizes: Sizes,
}

impl<T: Real> ValueLink<T> {
    pub fn new(source: &Source, potts: &ValuePotts) -> Result<Self> {
        let penalty =
            |clique, row: &mut [T]| row[0] = T::of(source.scaled(clique, potts.penalty.at(clique)));
        let penalties = source.per_clique(potts.penalty.is_shared(), 1, penalty)?;
        let work = 4 * source.term.domain.labels;
        let sizes = Sizes { cell: 0, scratch: potts.distinct, work };
        Ok(Self { potts: potts.ids_alone(), penalties, sizes })
    }

    /// Gives each label of the node `to` the least of `cap` and the `costs` of the labels of the
    /// node `from` that have its value.
    #[inline(always)]
    fn carry(
        &self,
        v: impl Lanes<T>,
        [from, to]: [u32; 2],
        cap: T,
        costs: &mut [T],
        table: &mut [T],
    ) {
        let (from, to) = (self.potts.ids(from), self.potts.ids(to));
        for &id in to {
            table[id as usize] = cap;
        }
        for (&id, &cost) in zip!(from, &*costs) {
            table[id as usize] = v.min_scalar(table[id as usize], cost);
        }
        for (&id, cost) in zip!(to, costs) {
            *cost = table[id as usize];
        }
    }
}

impl<T: Real> PairKernel<T> for ValueLink<T> {
    fn sizes(&self) -> Sizes {
        self.sizes
    }

    #[inline(always)]
    fn cross(&self, v: impl Lanes<T>, source: &Source, clique: usize, step: &mut Cursor<T>) -> T {
        let next = source.traversal.neighbour(&source.term.cliques, step.site, step.is_forward());
        self.carry(v, [step.site.node, next], self.penalties.at(clique), step.ahead, step.scratch);
        T::ZERO
    }
}

/// Single cliques of any size. For each label of the clique's first member, a cell holds what it
/// costs the nodes behind to take that label's value, beyond their cheapest labels.
pub struct ValueRuns<T> {
    pub source: Source,
    pub link: ValueLink<T>,
}

impl<T: Real> ValueRuns<T> {
    #[inline(always)]
    fn first_member(&self, clique: usize) -> u32 {
        match &self.source.term.cliques {
            Cliques::Listed(listed) => listed.members(clique)[0],
            Cliques::Window(window) => window.corner(clique) + window.offsets[0],
        }
    }
}

impl<T: Real> Kernel<T> for ValueRuns<T> {
    fn sizes(&self) -> Sizes {
        let link = self.link.sizes;
        Sizes { cell: self.source.vectors.stride, work: 2 * link.work + 20, ..link }
    }

    #[inline(always)]
    fn gather(&self, v: impl Lanes<T>, step: &mut Cursor<T>, out: &mut [T]) {
        let clique = step.site.clique as usize;
        for (out, behind, ahead) in zip!(v.write(out), v.read(step.behind), v.read(step.ahead)) {
            v.store(out, behind + ahead);
        }
        let nodes = [self.first_member(clique), step.site.node];
        self.link.carry(v, nodes, self.link.penalties.at(clique), out, step.scratch);
        for (out, own) in zip!(v.write(out), v.read(step.own)) {
            v.store(out, v.load(out) + own);
        }
    }

    #[inline(always)]
    fn emit(&self, v: impl Lanes<T>, step: &mut Cursor<T>) -> T {
        let (ahead, least) = (&mut step.ahead[..v.stride()], v.least_of(step.own));
        for (to, own) in zip!(v.write(ahead), v.read(step.own)) {
            v.store(to, own - v.finite(least));
        }
        let nodes = [step.site.node, self.first_member(step.site.clique as usize)];
        self.link.carry(v, nodes, T::INFINITY, ahead, step.scratch);
        for (to, behind) in zip!(v.write(ahead), v.read(step.behind)) {
            v.store(to, v.load(to) + behind);
        }
        v.first(least)
    }
}
