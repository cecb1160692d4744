//! Maximum flow by waves of excess down a breadth-first forest.
//!
//! The forest's roots are the deficits. It grows until it has met some excess, which then drains
//! towards the roots, deepest first, so that flows merge and an arc is visited once for all of
//! them. Nodes that this cuts off leave the forest, and are grown over again. It is push-relabel
//! with exact distances, which are repaired only where they change and only as far as needed.
//!
//! A node in the forest has an arc with capacity to its parent, one level down. Unless it is in
//! the frontier, no node with such an arc to it is more than one level up. So once the frontier
//! is empty, no excess can reach a deficit, and the forest is one side of a minimum cut.

use std::mem::take;

use super::arcs::Arcs;
use super::parts::MAX_EXCESS;
use super::region::{FREE, Region};
use crate::base::threads::Interrupt;

/// Nodes visited between two looks at the clock.
const STRIDE: usize = 1 << 14;
/// Growth goes on for this many nodes for each step that the last wave took beyond this many from
/// each start. The longer the way down, the more it pays to collect excess that can share it.
const SHARING: usize = 4;

/// Every method returns nothing if it is interrupted, which leaves a valid flow but no forest.
/// The public ones otherwise return the number of visits to nodes.
pub struct Search<'a> {
    interrupt: &'a Interrupt,
    visits: usize,
    frontier: Frontier,
    /// Nodes in the forest that have excess, by rising depth.
    loaded: Vec<u32>,
    /// Nodes that have just left the forest.
    freed: Vec<u32>,
    /// Working space.
    lists: [Vec<u32>; 2],
    rim: Vec<[u32; 2]>,
}

/// The nodes to grow from, by depth. An entry is stale if its node's depth has changed.
#[derive(Default)]
struct Frontier {
    levels: Vec<Vec<u32>>,
    /// Only levels in this range hold any.
    lowest: usize,
    end: usize,
}

impl Frontier {
    #[inline(always)]
    fn level(&mut self, depth: u32) -> &mut Vec<u32> {
        let depth = depth as usize;
        if depth >= self.levels.len() {
            self.levels.resize(depth + 1, Vec::new());
        }
        (self.lowest, self.end) = (self.lowest.min(depth), self.end.max(depth + 1));
        &mut self.levels[depth]
    }
}

impl<'a> Search<'a> {
    pub fn new(interrupt: &'a Interrupt) -> Self {
        let (frontier, loaded, freed, lists, rim) = Default::default();
        Self { interrupt, visits: 0, frontier, loaded, freed, lists, rim }
    }

    /// Solves a region that has no forest.
    pub fn start<A: Arcs>(mut self, region: &mut Region<A>) -> Option<usize> {
        let (mut region, mut roots) = (region.reborrow(), Vec::new());
        for node in region.nodes() {
            self.visit()?;
            // Most excess has a deficit next to it, and needs no search.
            let mut own = region.excess[node];
            for link in region.arcs.links(node).filter(|link| link.head > node) {
                let Some(other) = region.excess.get(link.head) else { continue };
                let wanted = own.min(-*other).max(own.max(-*other).min(0));
                let flow = wanted.min(region.residual[link.out]).max(-region.residual[link.back]);
                (own, *other) = (own - flow, *other + flow);
                region.residual[link.out] -= flow;
                region.residual[link.back] += flow;
            }
            region.excess[node] = own;
            region.depth[node] = if own < 0 { 0 } else { FREE };
            if own < 0 {
                roots.push(node as u32);
            }
        }
        *self.frontier.level(0) = roots;
        self.run(&mut region)
    }

    /// Solves a region again, after `nodes` have gained arcs or had their excess changed.
    pub fn resume<A: Arcs>(
        mut self,
        region: &mut Region<A>,
        nodes: impl Iterator<Item = usize>,
    ) -> Option<usize> {
        for node in nodes {
            let depth = &mut region.depth[node];
            if region.excess[node] < 0 {
                *depth = 0;
            } else if *depth == 0 {
                *depth = FREE;
                self.freed.push(node as u32);
            }
            if *depth != FREE {
                self.frontier.level(*depth).push(node as u32);
            }
        }
        self.run(region)
    }

    fn run<A: Arcs>(&mut self, region: &mut Region<A>) -> Option<usize> {
        let mut budget = 0;
        loop {
            self.prune(region.reborrow())?;
            self.grow(region.reborrow(), budget)?;
            if self.loaded.is_empty() {
                return Some(self.visits);
            }
            let before = self.visits + SHARING * self.loaded.len();
            self.drain(region.reborrow())?;
            budget = SHARING * self.visits.saturating_sub(before);
        }
    }

    #[inline(always)]
    fn visit(&mut self) -> Option<()> {
        self.visits += 1;
        (!self.visits.is_multiple_of(STRIDE) || !self.interrupt.is_due()).then_some(())
    }

    /// Grows level by level until it has met excess, and then for `budget` more nodes.
    fn grow<A: Arcs>(&mut self, mut region: Region<A>, mut budget: usize) -> Option<()> {
        while self.frontier.lowest < self.frontier.end && (self.loaded.is_empty() || budget > 0) {
            let depth = self.frontier.lowest as u32;
            let mut level = take(self.frontier.level(depth));
            if self.frontier.levels.len() == depth as usize + 1 {
                self.frontier.levels.push(Vec::new());
            }
            let mut next = take(&mut self.frontier.levels[depth as usize + 1]);
            for node in level.iter().map(|&node| node as usize) {
                if region.depth[node] != depth {
                    continue;
                }
                self.visit()?;
                if region.excess[node] > 0 {
                    self.loaded.push(node as u32);
                }
                for link in region.arcs.links(node) {
                    let Some(other) = region.depth.get(link.head) else { continue };
                    if *other > depth + 1 && region.residual[link.back] > 0 {
                        (*other, region.parent[link.head]) = (depth + 1, link.back as u32);
                        next.push(link.head as u32);
                    }
                }
            }
            if !self.loaded.is_empty() {
                budget = budget.saturating_sub(level.len());
            }
            level.clear();
            let frontier = &mut self.frontier;
            frontier.lowest += 1;
            if !next.is_empty() {
                frontier.end = frontier.end.max(frontier.lowest + 1);
            } else if frontier.lowest == frontier.end {
                (frontier.lowest, frontier.end) = (usize::MAX, 0);
            }
            (frontier.levels[depth as usize], frontier.levels[depth as usize + 1]) = (level, next);
        }
        Some(())
    }

    /// Moves all excess down as far as it goes, and frees the nodes that have no way down left.
    fn drain<A: Arcs>(&mut self, mut region: Region<A>) -> Option<()> {
        let [mut level, mut next] = take(&mut self.lists);
        while let Some(&first) = level.first().or(self.loaded.last()) {
            let depth = region.depth[first as usize];
            while let Some(node) = self.loaded.pop_if(|node| region.depth[*node as usize] == depth)
            {
                level.push(node);
            }
            'nodes: for node in level.drain(..).map(|node| node as usize) {
                self.visit()?;
                if region.depth[node] == FREE {
                    continue;
                }
                // A root must be looked at once its deficit is gone, and others once they have excess.
                let idle = if depth == 1 { -1 } else { 0 };
                for link in region.arcs.links(node) {
                    let is_below = region.depth.get(link.head).is_some_and(|other| *other < depth);
                    if !is_below || region.residual[link.out] == 0 {
                        continue;
                    }
                    let flow = region.excess[node].min(region.residual[link.out]);
                    let before = region.excess[link.head];
                    region.excess[node] -= flow;
                    region.excess[link.head] = (before + flow).min(MAX_EXCESS);
                    region.residual[link.out] -= flow;
                    region.residual[link.back] += flow;
                    if before <= idle && before + flow > idle {
                        next.push(link.head as u32);
                    }
                    if region.residual[link.out] > 0 {
                        region.parent[node] = link.out as u32;
                        continue 'nodes;
                    }
                }
                region.depth[node] = FREE;
                self.freed.push(node as u32);
            }
            (level, next) = (next, level);
        }
        self.lists = [level, next];
        Some(())
    }

    /// Frees the nodes that only freed ones held up. Those next to the rest become the frontier.
    fn prune<A: Arcs>(&mut self, mut region: Region<A>) -> Option<()> {
        let (mut freed, mut done) = (take(&mut self.freed), 0);
        while let Some(&node) = freed.get(done) {
            self.visit()?;
            done += 1;
            'children: for link in region.arcs.links(node as usize) {
                let child = link.head;
                if region.parent.get(child).is_none_or(|parent| *parent != link.back as u32) {
                    continue;
                }
                let depth = region.depth[child];
                if depth == FREE || depth == 0 {
                    continue;
                }
                for link in region.arcs.links_from(child, link.back as u32) {
                    let is_below = region.depth.get(link.head).is_some_and(|other| *other < depth);
                    if is_below && region.residual[link.out] > 0 {
                        region.parent[child] = link.out as u32;
                        continue 'children;
                    }
                }
                region.depth[child] = FREE;
                freed.push(child as u32);
            }
        }
        for node in freed.drain(..) {
            self.visit()?;
            let mut lowest = FREE;
            for link in region.arcs.links(node as usize) {
                let Some(&mut depth) = region.depth.get(link.head) else { continue };
                if depth < lowest && region.residual[link.out] > 0 {
                    (lowest, region.parent[node as usize]) = (depth, link.out as u32);
                }
            }
            if lowest != FREE {
                self.rim.push([node, lowest + 1]);
            }
        }
        // Only now, or each would bring in the next, and the forest would regrow all at once.
        for [node, depth] in self.rim.drain(..) {
            region.depth[node as usize] = depth;
            self.frontier.level(depth).push(node);
        }
        self.freed = freed;
        Some(())
    }
}
