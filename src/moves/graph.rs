//! Which nodes are neighbours.

use bytemuck::Zeroable;

use crate::base::error::Result;
use crate::base::memory::zeroed;

pub const WHAT: &str = "graph-cut moves";

/// A list of items for each index.
#[derive(Default)]
pub struct Lists<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T: Zeroable> Lists<T> {
    /// Sorts `entries` into `len` lists by their indices, keeping their order within each.
    pub fn new(len: usize, entries: impl Iterator<Item = (u32, T)> + Clone) -> Result<Self> {
        let mut starts = zeroed::<u32>(WHAT, len + 2)?;
        entries.clone().for_each(|(index, _)| starts[index as usize + 2] += 1);
        (2..len + 2).for_each(|at| starts[at] += starts[at - 1]);
        let mut items = zeroed(WHAT, starts[len + 1] as usize)?;
        entries.for_each(|(index, item)| {
            let next = &mut starts[index as usize + 1];
            items[*next as usize] = item;
            *next += 1;
        });
        starts.pop();
        Ok(Self { starts, items })
    }

    #[inline(always)]
    pub fn of(&self, index: u32) -> &[T] {
        let index = index as usize;
        &self.items[self.starts[index] as usize..self.starts[index + 1] as usize]
    }

    pub fn len(&self) -> usize {
        self.starts.len().saturating_sub(1)
    }

    /// The length of all lists together.
    pub fn total(&self) -> usize {
        self.items.len()
    }
}

/// An edge as one of its ends sees it.
#[derive(Clone, Copy)]
pub struct Arc {
    /// The other end.
    pub head: u32,
    /// Twice the edge's number, and one more at its second end.
    code: u32,
}

// SAFETY: it is two integers.
unsafe impl Zeroable for Arc {}

impl Arc {
    #[inline(always)]
    pub fn edge(self) -> usize {
        (self.code / 2) as usize
    }

    /// The opposite of this arc of `tail`.
    #[inline(always)]
    pub fn back_to(self, tail: u32) -> Self {
        Self { head: tail, code: self.code ^ 1 }
    }

    /// Whether it starts at the edge's first end.
    #[inline(always)]
    pub fn is_forward(self) -> bool {
        self.code.is_multiple_of(2)
    }
}

/// Each node's arcs, in the order of their edges.
pub type Graph = Lists<Arc>;

impl Graph {
    pub fn of_edges(nodes: usize, ends: &[[u32; 2]]) -> Result<Self> {
        let arcs = ends.iter().enumerate().flat_map(|(edge, &[one, other])| {
            let code = 2 * edge as u32;
            [(one, Arc { head: other, code }), (other, Arc { head: one, code: code + 1 })]
        });
        Self::new(nodes, arcs)
    }

    pub fn edges(&self) -> usize {
        self.total() / 2
    }
}
