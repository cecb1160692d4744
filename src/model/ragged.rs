//! Unary costs without padding, for models in which few nodes have nearly the most labels.

use super::nodes::Label;
use super::unary::cheapest;
use crate::base::error::Result;
use crate::base::memory;

/// Each node's own costs, one row after another.
#[derive(Debug)]
pub struct Ragged {
    pub costs: Vec<f64>,
    starts: Vec<usize>,
    /// Entries are numbered as if every row had this length.
    width: usize,
}

impl Ragged {
    /// Zeros, in rows of these lengths.
    pub fn zeroed(counts: &[u32], width: usize) -> Result<Self> {
        let mut starts = memory::zeroed("the unary costs", counts.len() + 1)?;
        (0..counts.len()).for_each(|node| starts[node + 1] = starts[node] + counts[node] as usize);
        Ok(Self { costs: memory::zeroed("the unary costs", starts[counts.len()])?, starts, width })
    }

    pub fn row_mut(&mut self, node: usize) -> &mut [f64] {
        &mut self.costs[self.starts[node]..self.starts[node + 1]]
    }

    fn row(&self, node: usize) -> &[f64] {
        &self.costs[self.starts[node]..self.starts[node + 1]]
    }

    /// Infinite beyond a row's end.
    #[inline(never)]
    pub(super) fn at(&self, entry: usize) -> f64 {
        self.row(entry / self.width).get(entry % self.width).copied().unwrap_or(f64::INFINITY)
    }

    #[inline(never)]
    pub(super) fn write(&self, start: usize, to: &mut [f64]) {
        to.iter_mut().zip(start..).for_each(|(to, entry)| *to = self.at(entry));
    }

    pub(super) fn write_chosen(&self, first: usize, labels: &[Label], to: &mut [f64]) {
        for ((to, &label), node) in to.iter_mut().zip(labels).zip(first..) {
            *to = self.at(node * self.width + label as usize);
        }
    }

    pub(super) fn write_cheapest(&self, first: usize, labels: &mut [Label], leasts: &mut [f64]) {
        for ((label, least), node) in labels.iter_mut().zip(leasts).zip(first..) {
            (*label, *least) = cheapest(self.row(node));
        }
    }

    /// The costs with their padding.
    pub fn padded(&self) -> Result<Vec<f64>> {
        let mut costs = memory::zeroed("the unary costs", (self.starts.len() - 1) * self.width)?;
        self.write(0, &mut costs);
        Ok(costs)
    }
}
