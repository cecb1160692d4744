//! Minimum-cost flow over arcs of capacity 1, by cost scaling (Goldberg and Tarjan, 1990).
//!
//! A vertex with a surplus sends all of it along its cheapest arcs at once, and raises its price
//! past the next cheapest, as a bidder in an auction does. So a vertex with many arcs, such as a
//! count over an image, costs one pass over them for any number of units.

use std::collections::VecDeque;

use crate::base::error::Result;
use crate::base::group::group_pairs;
use crate::base::threads::Interrupt;

/// Prices are sums of costs along paths, and must fit in 63 bits.
const LARGEST_PRICE: i64 = 1 << 61;
/// The last units can outbid each other for long at vertices with very many arcs. So the auction
/// ends once it has read each arc this often. Row and column sums need a fifth of that.
const MOST_PASSES: u64 = 2000;
/// Each phase divides the tolerance by this, as is usual.
const SCALING: i64 = 8;
/// The arcs read between two looks at the interrupt: some milliseconds.
const LOOK_EVERY: u64 = 1 << 20;

/// The largest cost for which the prices of so many vertices stay in range.
pub fn largest_cost(vertices: usize) -> f64 {
    LARGEST_PRICE as f64 / (64 * vertices) as f64
}

#[derive(Clone, Copy)]
pub struct UnitArc {
    pub from: u32,
    pub to: u32,
    pub cost: i64,
}

/// An arc as one of its ends sees it.
#[derive(Clone, Copy, Default)]
struct End {
    other: u32,
    /// Twice the arc's index, plus one at its head.
    id: u32,
    /// Of sending a unit from here to the other end.
    cost: i64,
}

pub struct Auction<'a> {
    arcs: &'a [UnitArc],
    /// How much more each vertex must send than it receives. They sum to 0.
    supplies: &'a [i64],
    starts: Vec<u32>,
    ends: Vec<End>,
    /// Whether each arc carries a unit.
    is_used: Vec<bool>,
    prices: Vec<i64>,
    surpluses: Vec<i64>,
    /// The arcs read so far.
    pub work: u64,
}

impl<'a> Auction<'a> {
    pub fn new(arcs: &'a [UnitArc], supplies: &'a [i64]) -> Self {
        let ends =
            arcs.iter().zip(0..).flat_map(|(&UnitArc { from, to, cost }, index): (_, u32)| {
                let tail = End { other: to, id: 2 * index, cost };
                [
                    (from as usize, tail),
                    (to as usize, End { other: from, id: 2 * index + 1, cost: -cost }),
                ]
            });
        let (starts, ends) = group_pairs(supplies.len(), ends);
        let (is_used, prices) = (vec![false; arcs.len()], vec![0; supplies.len()]);
        Self {
            arcs,
            supplies,
            starts,
            ends,
            is_used,
            prices,
            surpluses: supplies.to_vec(),
            work: 0,
        }
    }

    /// Which arcs a flow uses whose cost is at most one unit per arc above [`bound`](Self::bound);
    /// nothing if there is no flow at all. Out of work or of time, it gives the last one it had.
    ///
    /// # Errors
    ///
    /// If the interrupt is due before there is any.
    pub fn solve(&mut self, interrupt: &Interrupt) -> Result<Option<Vec<bool>>> {
        if !self.is_feasible(interrupt)? {
            return Ok(None);
        }
        let mut flow = self.is_used.clone();
        let mut tolerance = self.arcs.iter().map(|arc| arc.cost.abs()).max().unwrap_or(0);
        while tolerance > 1 {
            tolerance = (tolerance / SCALING).max(1);
            for (arc, is_used) in self.arcs.iter().zip(&mut self.is_used) {
                let reduced =
                    arc.cost - self.prices[arc.from as usize] + self.prices[arc.to as usize];
                let way = if *is_used { -1 } else { 1 };
                if way * reduced < -tolerance {
                    *is_used = !*is_used;
                    self.surpluses[arc.from as usize] -= way;
                    self.surpluses[arc.to as usize] += way;
                }
            }
            self.work += self.arcs.len() as u64;
            if interrupt.is_due() || !self.refine(tolerance, interrupt) {
                break;
            }
            flow.clone_from(&self.is_used);
        }
        Ok(Some(flow))
    }

    /// The Lagrangian bound at the prices, which is exact.
    pub fn bound(&self) -> i128 {
        let price = |vertex: u32| i128::from(self.prices[vertex as usize]);
        let gain = |arc: &UnitArc| (i128::from(arc.cost) - price(arc.from) + price(arc.to)).min(0);
        let owed =
            self.supplies.iter().zip(0..).map(|(&supply, at)| i128::from(supply) * price(at));
        self.arcs.iter().map(gain).chain(owed).sum()
    }

    fn range(&self, vertex: usize) -> std::ops::Range<usize> {
        self.starts[vertex] as usize..self.starts[vertex + 1] as usize
    }

    fn can_send(&self, end: &End) -> bool {
        self.is_used[end.id as usize / 2] == (end.id % 2 == 1)
    }

    fn send(&mut self, vertex: usize, end: End) {
        self.is_used[end.id as usize / 2] ^= true;
        self.surpluses[vertex] -= 1;
        self.surpluses[end.other as usize] += 1;
    }

    /// Looks for any flow, by Dinitz's method. An auction would take very long to show there is none.
    fn is_feasible(&mut self, interrupt: &Interrupt) -> Result<bool> {
        let count = self.supplies.len();
        loop {
            interrupt.check()?;
            self.work += 2 * self.ends.len() as u64;
            let mut queue = Vec::from_iter((0..count).filter(|&at| self.surpluses[at] > 0));
            let (sources, mut levels) = (queue.len(), vec![u32::MAX; count]);
            queue.iter().for_each(|&source| levels[source] = 0);
            let mut visited = 0;
            while let Some(&vertex) = queue.get(visited) {
                visited += 1;
                for end in self.ends[self.range(vertex)].iter().filter(|end| self.can_send(end)) {
                    if levels[end.other as usize] == u32::MAX {
                        levels[end.other as usize] = levels[vertex] + 1;
                        queue.push(end.other as usize);
                    }
                }
            }
            if !queue.iter().any(|&vertex| self.surpluses[vertex] < 0) {
                return Ok(sources == 0);
            }
            let (mut next, mut path) = (self.starts.clone(), Vec::new());
            for &source in &queue[..sources] {
                let mut vertex = source;
                while self.surpluses[source] > 0 {
                    if self.surpluses[vertex] < 0 {
                        path.drain(..).for_each(|(from, end)| self.send(from, end));
                        vertex = source;
                    } else if next[vertex] < self.starts[vertex + 1] {
                        let end = self.ends[next[vertex] as usize];
                        if self.can_send(&end) && levels[end.other as usize] == levels[vertex] + 1 {
                            path.push((vertex, end));
                            vertex = end.other as usize;
                        } else {
                            next[vertex] += 1;
                        }
                    } else {
                        let Some((back, _)) = path.pop() else { break };
                        (vertex, next[back]) = (back, next[back] + 1);
                    }
                }
            }
        }
    }

    /// Clears all surpluses, while no arc that can take a unit is more than `tolerance` too cheap.
    /// Returns false if it ran out of work or of time.
    fn refine(&mut self, tolerance: i64, interrupt: &Interrupt) -> bool {
        let has_surplus = |&vertex: &usize| self.surpluses[vertex] > 0;
        let mut queue = VecDeque::from_iter((0..self.supplies.len()).filter(has_surplus));
        let mut offers = Vec::new();
        while let Some(vertex) = queue.pop_front() {
            let (range, surplus) = (self.range(vertex), self.surpluses[vertex] as usize);
            let looks = self.work / LOOK_EVERY;
            self.work += 10 + range.len() as u64;
            if self.work / LOOK_EVERY > looks
                && (self.work > MOST_PASSES * self.arcs.len() as u64 || interrupt.is_due())
            {
                return false;
            }
            // Every offer is written, and only an open one is kept, since a branch would be a toss-up.
            offers.resize(range.len(), (0, 0));
            let mut open = 0;
            for (end, at) in self.ends[range.clone()].iter().zip(range) {
                offers[open] = (end.cost + self.prices[end.other as usize], at as u32);
                open += usize::from(self.can_send(end));
            }
            // There is a flow, so there are enough open arcs.
            let (_, &mut (next, _), _) = offers[..open].select_nth_unstable(surplus.min(open - 1));
            self.prices[vertex] = (next + tolerance).min(LARGEST_PRICE);
            for &(_, at) in &offers[..surplus] {
                let end = self.ends[at as usize];
                self.send(vertex, end);
                if self.surpluses[end.other as usize] == 1 {
                    queue.push_back(end.other as usize);
                }
            }
        }
        true
    }
}
