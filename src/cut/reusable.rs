//! A graph that is built edge by edge, cut once and then cleared, as each move needs.

use super::arcs::Spans;
use super::maximise;
use super::parts::MAX_EXCESS;
use super::region::{FREE, Part, Region};
use super::search::Search;
use crate::base::error::Result;
use crate::base::memory::extend_zeroed;
use crate::base::threads::Interrupt;

const WHAT: &str = "the graph of a move";

/// Each node takes side 0 or 1. The arrays keep their memory from one graph to the next.
#[derive(Default)]
pub struct Reusable {
    nodes: usize,
    /// The arcs that the nodes have room for.
    arcs: usize,
    /// No edge joins nodes whose numbers are further apart.
    reach: u32,
    /// At least what all nodes on side 1 cost, beyond all on side 0.
    total: i128,
    spans: Vec<[u32; 2]>,
    ends: Vec<[u32; 2]>,
    excess: Vec<i64>,
    residual: Vec<i64>,
    depth: Vec<u32>,
    parent: Vec<u32>,
}

impl Reusable {
    /// Empties the graph, and makes room for so many nodes and ends of edges.
    pub fn reset(&mut self, nodes: usize, arcs: usize) -> Result<()> {
        (self.nodes, self.arcs, self.reach, self.total) = (0, 0, 0, 0);
        extend_zeroed(WHAT, &mut self.spans, nodes)?;
        extend_zeroed(WHAT, &mut self.excess, nodes)?;
        extend_zeroed(WHAT, &mut self.depth, nodes)?;
        extend_zeroed(WHAT, &mut self.parent, nodes)?;
        extend_zeroed(WHAT, &mut self.ends, arcs)?;
        extend_zeroed(WHAT, &mut self.residual, arcs)
    }

    /// Adds a node that will have at most `degree` edges, and returns its number.
    #[inline(always)]
    pub fn add_node(&mut self, degree: usize) -> u32 {
        (self.spans[self.nodes], self.excess[self.nodes]) = ([self.arcs as u32; 2], 0);
        (self.nodes, self.arcs) = (self.nodes + 1, self.arcs + degree);
        self.nodes as u32 - 1
    }

    /// Makes side 1 of a node cost this much more than side 0.
    #[inline(always)]
    pub fn charge(&mut self, node: u32, cost: i64) {
        let excess = &mut self.excess[node as usize];
        let before = std::mem::replace(excess, (*excess + cost).clamp(-MAX_EXCESS, MAX_EXCESS));
        self.total += i128::from(cost.max(*excess - before));
    }

    /// Adds an edge that costs `costs[0]` if its ends take sides 0 and 1, and `costs[1]` if they
    /// take 1 and 0. Neither is negative. Returns the arc that holds the second.
    #[inline(always)]
    pub fn add_edge(&mut self, [one, other]: [u32; 2], costs: [i64; 2]) -> u32 {
        let mut next_arc = |node: u32| {
            let end = &mut self.spans[node as usize][1];
            std::mem::replace(end, *end + 1)
        };
        let (out, back) = (next_arc(one), next_arc(other));
        (self.ends[out as usize], self.ends[back as usize]) = ([other, back], [one, out]);
        (self.residual[out as usize], self.residual[back as usize]) = (costs[0], costs[1]);
        self.reach = self.reach.max(one.abs_diff(other));
        back
    }

    /// Finds the cheapest sides, with as few nodes on side 1 as can be. Returns how many nodes it
    /// visited, or nothing if it was interrupted.
    pub fn solve(&mut self, in_parallel: bool, interrupt: &Interrupt) -> Option<usize> {
        let mut whole = Region {
            arcs: Spans { spans: &self.spans, ends: &self.ends },
            excess: Part::whole(&mut self.excess[..self.nodes]),
            residual: Part::whole(&mut self.residual[..self.arcs]),
            depth: Part::whole(&mut self.depth[..self.nodes]),
            parent: Part::whole(&mut self.parent[..self.nodes]),
        };
        match in_parallel {
            true => maximise(whole, (None, self.reach as usize, interrupt)),
            false => Search::new(interrupt).start(&mut whole),
        }
    }

    #[inline(always)]
    pub fn side(&self, node: usize) -> usize {
        usize::from(self.depth[node] != FREE)
    }

    /// No sides are cheaper than all nodes on side 1 by more than this.
    pub fn most_gain(&self) -> i128 {
        let deficits = self.excess[..self.nodes].iter().map(|&excess| i128::from(excess.min(0)));
        self.total - deficits.sum::<i128>()
    }

    /// How much more side 1 of a node costs than side 0, after the flow.
    #[inline(always)]
    pub fn excess(&self, node: u32) -> i64 {
        self.excess[node as usize]
    }

    /// What the flow has left of an arc's cost.
    #[inline(always)]
    pub fn residual(&self, arc: u32) -> i64 {
        self.residual[arc as usize]
    }
}
