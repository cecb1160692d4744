//! The subproblems of a branch and cut that are still open.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::network::support::Lists;

/// Twice a column, plus the value that it is fixed at.
pub type Fixing = u32;

/// The part of the labellings that keeps the fixings of a path.
#[derive(Clone, Copy, Default)]
pub struct Subproblem {
    /// Certified, and never negative.
    pub bound: f64,
    /// The last link of its path.
    pub(super) link: Option<u32>,
    /// The branch that made it, with the column's value and the objective before that.
    pub origin: Option<(Fixing, f64, f64)>,
    /// The rounds of cuts that it has had.
    pub rounds: usize,
}

impl Subproblem {
    pub fn is_root(&self) -> bool {
        self.link.is_none()
    }
}

pub struct OpenTree {
    /// Paths share their first links. Each link has some fixings, and the link before it.
    fixings: Lists<Fixing>,
    parents: Vec<Option<u32>>,
    waiting: Vec<Subproblem>,
    /// The bits of the waiting ones' bounds, which sort as the bounds do. The latest wins a tie.
    queue: BinaryHeap<(Reverse<u64>, usize)>,
    /// The least bound of a subproblem that was closed.
    closed: f64,
}

impl OpenTree {
    pub fn new() -> Self {
        let (fixings, parents, waiting, queue) = Default::default();
        Self { fixings, parents, waiting, queue, closed: f64::INFINITY }
    }

    /// A part of `parent` with further fixings.
    pub fn narrowed(&mut self, parent: Subproblem, fixings: &[Fixing]) -> Subproblem {
        self.fixings.push(fixings);
        self.parents.push(parent.link);
        Subproblem { link: Some(self.parents.len() as u32 - 1), origin: None, rounds: 0, ..parent }
    }

    pub fn fixings(&self, subproblem: &Subproblem) -> impl Iterator<Item = Fixing> {
        let links = std::iter::successors(subproblem.link, |&link| self.parents[link as usize]);
        links.flat_map(|link| self.fixings[link as usize].iter().copied())
    }

    pub fn push(&mut self, subproblem: Subproblem) {
        self.queue.push((Reverse(subproblem.bound.abs().to_bits()), self.waiting.len()));
        self.waiting.push(subproblem);
    }

    /// The one with the least bound.
    pub fn pop(&mut self) -> Option<Subproblem> {
        self.queue.pop().map(|(_, index)| self.waiting[index])
    }

    /// Records that a part of the labellings, with this bound, will not be looked at again.
    pub fn close(&mut self, bound: f64) {
        self.closed = self.closed.min(bound);
    }

    /// A bound on all that waits or was closed.
    pub fn bound(&self) -> f64 {
        let waiting = self.queue.peek().map(|&(_, index)| self.waiting[index].bound);
        waiting.unwrap_or(f64::INFINITY).min(self.closed)
    }

    /// Its memory, in table entries.
    pub fn size(&self) -> usize {
        self.fixings.items().len() / 2 + 16 * self.parents.len()
    }
}
