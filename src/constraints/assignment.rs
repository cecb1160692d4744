//! The linear assignment problem, by shortest augmenting paths (Jonker and Volgenant, 1987).
//!
//! Each column has a price, which only rises, and only while the column is taken. Every row that
//! has a column has its cheapest at those prices, which is what makes the end result optimal.

use fearless_simd::{Level, dispatch};

use crate::base::error::Result;
use crate::base::number::{EXACT_INTEGERS, LowerSum, least, lesser};
use crate::base::threads::Interrupt;

const NONE: usize = usize::MAX;
/// Bids settle most rows at one pass each, but the last few can outbid each other for long.
const BIDS_PER_ROW: usize = 8;
/// A price that is this many times a cost takes four of its digits.
const HUGE_RISE: f64 = 1e4;
/// The costs read between two looks at the interrupt: about a millisecond.
const LOOK_EVERY: usize = 1 << 21;

/// Gives each row a column of its own, or its way out, at the least total cost.
pub struct Assignment<'a> {
    /// Row by row. None is negative.
    costs: &'a [f64],
    /// What each row pays for taking no column, which may be `inf`.
    exits: &'a [f64],
    prices: Vec<f64>,
    /// The column of each row, and the row of each column.
    columns: Vec<usize>,
    rows: Vec<usize>,
    /// The costs read so far.
    pub work: usize,
}

impl<'a> Assignment<'a> {
    /// The optimal assignment; nothing if there is none of finite cost. Once the interrupt is due,
    /// the rows that are left choose greedily.
    pub fn solve(costs: &'a [f64], exits: &'a [f64], interrupt: &Interrupt) -> Option<Self> {
        let width = costs.len() / exits.len().max(1);
        let (columns, rows) = (vec![NONE; exits.len()], vec![NONE; width]);
        let mut this = Self { costs, exits, prices: vec![0.0; width], columns, rows, work: 0 };
        let Ok(is_feasible) = dispatch!(Level::new(), _ => this.assign_all(interrupt)) else {
            this.finish_greedily();
            return Some(this);
        };
        is_feasible.then_some(this)
    }

    fn finish_greedily(&mut self) {
        // An unfinished path leaves some prices infinite, and the bound holds for any others.
        self.prices.iter_mut().filter(|price| price.is_infinite()).for_each(|price| *price = 0.0);
        let mut free = Vec::from_iter((0..self.rows.len()).filter(|&at| self.rows[at] == NONE));
        for row in 0..self.exits.len() {
            let cost = |place: usize| self.row(row)[free[place]];
            let places = 0..if self.columns[row] == NONE { free.len() } else { 0 };
            let best = places.min_by(|&a, &b| cost(a).total_cmp(&cost(b)));
            if let Some(place) = best.filter(|&place| cost(place) < self.exits[row]) {
                self.columns[row] = free.swap_remove(place);
            }
        }
    }

    pub fn column(&self, row: usize) -> Option<usize> {
        Some(self.columns[row]).filter(|&column| column != NONE)
    }

    /// The Lagrangian bound at the prices, in exact arithmetic, and the size of its terms. If the
    /// costs are whole, so are the prices, and small sums of both are not rounded.
    pub fn bound(&self, is_whole: bool) -> (f64, f64) {
        let (mut sum, mut totals) = (LowerSum::default(), vec![0.0; self.prices.len()]);
        for row in 0..self.exits.len() {
            self.write_totals(row, &mut totals);
            let total = lesser(least(&totals), self.exits[row]);
            let is_exact = is_whole && total < EXACT_INTEGERS;
            sum.add(if is_exact { total } else { total * (1.0 - 2.0 * f64::EPSILON) });
        }
        let magnitude = sum.value();
        self.prices.iter().for_each(|price| sum.add(-price));
        (sum.lower(), magnitude)
    }

    #[inline(always)]
    fn row(&self, row: usize) -> &'a [f64] {
        &self.costs[row * self.prices.len()..][..self.prices.len()]
    }

    #[inline(always)]
    fn write_totals(&self, row: usize, totals: &mut [f64]) {
        let parts = self.row(row).iter().zip(&self.prices);
        totals.iter_mut().zip(parts).for_each(|(total, (cost, price))| *total = cost + price);
    }

    #[inline(always)]
    fn count_row(&mut self, interrupt: &Interrupt) -> Result<()> {
        let before = self.work / LOOK_EVERY;
        self.work += 30 + self.prices.len();
        if self.work / LOOK_EVERY > before { interrupt.check() } else { Ok(()) }
    }

    #[inline(always)]
    fn assign_all(&mut self, interrupt: &Interrupt) -> Result<bool> {
        let mut waiting = std::collections::VecDeque::from_iter(0..self.exits.len());
        let mut scratch = vec![0.0; self.prices.len()];
        let mut stuck = Vec::new();
        for _ in 0..BIDS_PER_ROW * self.exits.len() {
            let Some(row) = waiting.pop_front() else { break };
            self.count_row(interrupt)?;
            match self.bid(row, &mut scratch) {
                Some(NONE) => {}
                Some(outbid) => waiting.push_back(outbid),
                None => stuck.push(row),
            }
        }
        let mut free = Vec::from_iter((0..self.rows.len()).filter(|&at| self.rows[at] == NONE));
        for row in waiting.into_iter().chain(stuck) {
            if !self.augment(row, &mut free, &mut scratch, interrupt)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Gives a row its cheapest column, and raises that one's price until the row would as soon
    /// have its second choice. Returns the row that loses the column, or nothing if there was no bid.
    #[inline(always)]
    fn bid(&mut self, row: usize, totals: &mut [f64]) -> Option<usize> {
        self.write_totals(row, totals);
        let first = least(totals);
        if self.exits[row] <= first {
            return self.exits[row].is_finite().then_some(NONE);
        }
        let mut column = place_of(first, totals);
        totals[column] = f64::INFINITY;
        let second = lesser(least(totals), self.exits[row]);
        if second == first && self.rows[column] != NONE {
            // A tie raises no price, so it must not displace anybody.
            column = (0..totals.len()).find(|&at| totals[at] == first && self.rows[at] == NONE)?;
        } else if second.is_infinite() && self.rows[column] != NONE {
            return None;
        }
        // A huge rise would round the costs away, and for a free column none serves as well.
        let is_needless = second > HUGE_RISE * first && self.rows[column] == NONE;
        self.prices[column] += if is_needless { 0.0 } else { second - first };
        let outbid = std::mem::replace(&mut self.rows[column], row);
        self.columns[row] = column;
        if outbid != NONE {
            self.columns[outbid] = NONE;
        }
        Some(outbid)
    }

    /// Seats one more row along a shortest path, by Dijkstra's method. Returns false if there is none.
    #[inline(always)]
    fn augment(
        &mut self,
        start: usize,
        free: &mut Vec<usize>,
        distances: &mut [f64],
        interrupt: &Interrupt,
    ) -> Result<bool> {
        distances.fill(f64::INFINITY);
        // The rows that were reached, each with what to add to its totals to get distances; and
        // the columns that led to them, whose prices are infinite meanwhile, to keep them out.
        let (mut reached, mut settled) = (vec![(start, 0.0)], Vec::new());
        let mut exit = (f64::INFINITY, NONE);
        let (length, mut end) = loop {
            let (row, offset) = reached[reached.len() - 1];
            self.count_row(interrupt)?;
            for ((distance, cost), price) in
                distances.iter_mut().zip(self.row(row)).zip(&self.prices)
            {
                *distance = lesser(*distance, cost + price + offset);
            }
            exit = lesser(exit, (self.exits[row] + offset, row));
            let nearest = least(distances);
            if exit.0 <= nearest {
                break (exit.0, NONE);
            }
            if let Some(place) = free.iter().position(|&column| distances[column] == nearest) {
                break (nearest, free.swap_remove(place));
            }
            let column = place_of(nearest, distances);
            let price = std::mem::replace(&mut self.prices[column], f64::INFINITY);
            settled.push((column, price, std::mem::replace(&mut distances[column], f64::INFINITY)));
            let holder = self.rows[column];
            reached.push((holder, nearest - (self.row(holder)[column] + price)));
        };
        if length == f64::INFINITY {
            return Ok(false);
        }
        settled.iter().for_each(|&(column, price, _)| self.prices[column] = price);
        // Finding each column's predecessor again is cheaper than keeping all of them up to date.
        let mut among = reached.len();
        while among > 0 {
            let through =
                |at: usize| self.row(reached[at].0)[end] + self.prices[end] + reached[at].1;
            among = match end {
                NONE => reached.iter().position(|&(row, _)| row == exit.1).unwrap_or(0),
                _ => (0..among).min_by(|&a, &b| through(a).total_cmp(&through(b))).unwrap_or(0),
            };
            let row = reached[among].0;
            if end != NONE {
                self.rows[end] = row;
            }
            end = std::mem::replace(&mut self.columns[row], end);
        }
        for (column, _, distance) in settled {
            self.prices[column] += (length - distance).max(0.0);
        }
        Ok(true)
    }
}

/// The first place that holds `cost`. Whole blocks are tested at once, which runs on vectors.
#[inline(always)]
fn place_of(cost: f64, costs: &[f64]) -> usize {
    const BLOCK: usize = 16;
    let lacks = |block: &&[f64; BLOCK]| block.iter().fold(true, |all, &each| all & (each != cost));
    let skipped = BLOCK * costs.as_chunks().0.iter().take_while(lacks).count();
    skipped + costs[skipped..].iter().position(|&each| each == cost).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;

    #[test]
    fn an_interrupt_leaves_an_assignment_and_a_bound() {
        // Products take long to assign, and the best order is the reversed one.
        const SIZE: usize = 400;
        let costs = Vec::from_iter((0..SIZE * SIZE).map(|at| (at / SIZE * (at % SIZE)) as f64));
        let interrupt = Interrupt { deadline: Some(Instant::now()), ..Interrupt::default() };
        let found = Assignment::solve(&costs, &[f64::INFINITY; SIZE], &interrupt).unwrap();
        let mut columns = Vec::from_iter((0..SIZE).filter_map(|row| found.column(row)));
        columns.sort_unstable();
        assert!(columns.into_iter().eq(0..SIZE));
        let optimum: usize = (0..SIZE).map(|row| row * (SIZE - 1 - row)).sum();
        assert!(found.bound(true).0 < optimum as f64);
    }
}
