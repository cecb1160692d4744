//! Chains of pairwise cliques. A cell holds one number per label of the node that it enters.

use super::{Cursor, Kernel, Sizes, Source};
use crate::kernel::{Lanes, Real, zip};

/// How a message crosses one pairwise clique.
pub trait PairKernel<T: Real>: Send + Sync + 'static {
    /// As for a [`Kernel`].
    const NARROWS: bool = false;
    const LIGHT: bool = false;

    /// The scratch and the work of a crossing.
    fn sizes(&self) -> Sizes;

    fn error(&self) -> f64 {
        0.0
    }

    /// Turns the cost of each label at this node, which is in `step.ahead` and at least 0, into
    /// that of each label at the next. Returns a constant that is left out.
    fn cross(&self, v: impl Lanes<T>, source: &Source, clique: usize, step: &mut Cursor<T>) -> T;
}

pub struct Pairs<L> {
    pub source: Source,
    pub link: L,
}

impl<T: Real, L: PairKernel<T>> Kernel<T> for Pairs<L> {
    const NARROWS: bool = L::NARROWS;
    const LIGHT: bool = L::LIGHT;

    fn sizes(&self) -> Sizes {
        let (vectors, link) = (self.source.vectors, self.link.sizes());
        Sizes { cell: vectors.stride, work: link.work + 6 * vectors.counted() + 8, ..link }
    }

    fn error(&self) -> f64 {
        self.link.error()
    }

    #[inline(always)]
    fn gather(&self, v: impl Lanes<T>, step: &mut Cursor<T>, out: &mut [T]) {
        let (behind, ahead) = (&step.behind[..v.stride()], &step.ahead[..v.stride()]);
        for (out, behind, ahead, own) in
            zip!(v.write(out), v.read(behind), v.read(ahead), v.read(step.own))
        {
            v.store(out, behind + ahead + own);
        }
    }

    #[inline(always)]
    fn emit(&self, v: impl Lanes<T>, step: &mut Cursor<T>) -> T {
        let (behind, ahead) = (&step.behind[..v.stride()], &mut step.ahead[..v.stride()]);
        for (sum, behind, own) in zip!(v.write(ahead), v.read(behind), v.read(step.own)) {
            v.store(sum, behind + own);
        }
        let least = v.least_of(ahead);
        for sum in v.write(ahead) {
            v.store(sum, v.load(sum) - v.finite(least));
        }
        let next = self.source.traversal.next_clique(step.site, 2).filter(|_| step.is_forward());
        v.first(least)
            + self.link.cross(v, &self.source, next.unwrap_or(step.site.clique as usize), step)
    }
}
