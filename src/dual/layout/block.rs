//! A block: the pieces of chains that one thread sweeps while their messages stay in cache.

use std::ops::Range;
use std::sync::Arc;

use super::schedule::TileSchedule;
use crate::kernel::zip;
use crate::slave::Shift;

#[derive(Default)]
pub struct Block {
    pub schedule: Arc<TileSchedule>,
    /// For each family, how far this block lies from where the schedule was drawn; empty if it
    /// was drawn here.
    pub(super) shifts: Vec<Shift>,
    /// The earlier blocks that chains come from, and the later ones that they go on to.
    pub ports: [Vec<Port>; 2],
    /// The index of the first slot among those of all blocks.
    pub first_slot: usize,
    /// Its coordinates among the tiles, or its number in an order that keeps neighbours close. Blocks
    /// with the same first coordinate go to one thread where they can, and so stay in its cache.
    pub place: Vec<usize>,
}

/// The cells that chains share with another block. Each block posts its own copy to its halo.
pub struct Port {
    pub block: usize,
    pub cells: Range<usize>,
    /// Where they start in the other block's halo.
    pub theirs: usize,
}

impl Block {
    #[inline(always)]
    pub fn shift(&self, family: usize) -> Shift {
        self.shifts.get(family).copied().unwrap_or_default()
    }

    /// This block's node, for one in the schedule.
    #[inline(always)]
    pub fn node(&self, drawn: u32) -> u32 {
        drawn.wrapping_add(self.shift(0).node)
    }

    /// The node and the slots of each of `vertices`.
    #[inline(always)]
    pub fn nodes_of(&self, vertices: Range<usize>) -> impl Iterator<Item = (u32, &[u32])> {
        let (shift, nodes) = (self.shift(0).node, &self.schedule.nodes[vertices.clone()]);
        let nodes = nodes.iter().map(move |node| node.wrapping_add(shift));
        zip!(nodes, self.schedule.members_of(vertices))
    }

    #[inline(always)]
    pub fn nodes(&self) -> impl Iterator<Item = (u32, &[u32])> {
        self.nodes_of(0..self.vertices())
    }

    pub fn vertices(&self) -> usize {
        self.schedule.nodes.len()
    }

    pub fn slots(&self) -> usize {
        self.schedule.slots.len()
    }

    /// The blocks that share a chain with this one on a side.
    pub fn neighbours(&self, side: usize) -> impl Iterator<Item = usize> {
        self.ports[side].iter().map(|port| port.block)
    }
}
