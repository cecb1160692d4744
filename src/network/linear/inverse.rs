//! The inverse of a simplex basis: sparse LU factors, and one more elementary matrix per pivot.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::network::support::{Lists, Meter, Metered};

/// A row or a column, as indices with their coefficients.
pub type Sparse = [(u32, f64)];

/// Entries this small are rounding error. The matrices hold small integers.
pub const NEGLIGIBLE: f64 = 1e-11;
/// A pivot may be this fraction of its column's largest entry, if that keeps the factors sparser.
const PIVOT_THRESHOLD: f64 = 0.1;
/// A column with no entry above this left to pivot on depends on the others.
const SMALLEST_PIVOT: f64 = 1e-7;

/// A product of matrices that each differ from the identity in one column.
#[derive(Clone, Default)]
pub struct Inverse {
    /// Each one's row, and the reciprocal of its pivot.
    pivots: Vec<(u32, f64)>,
    others: Lists<(u32, f64)>,
}

impl Inverse {
    /// Inverts the basis of `columns` and of a unit column for each row that is `taken`. Returns
    /// the row on which each column pivoted, or `None` for a dependent one. Rows that stay free get
    /// their unit columns as well.
    pub fn new(
        columns: &[&Sparse],
        mut taken: Vec<bool>,
        meter: &mut Meter,
    ) -> Metered<(Self, Vec<Option<u32>>)> {
        let entries = (0..).zip(columns).flat_map(|(index, column): (u32, _)| {
            column.iter().map(move |&(row, _)| (row as usize, index))
        });
        let crossing = Lists::grouped(taken.len(), entries.filter(|&(row, _)| !taken[row]));
        let mut row_counts = Vec::from_iter(crossing.iter().map(<[u32]>::len));
        let mut counts = vec![0_u32; columns.len()];
        crossing.items().iter().for_each(|&column| counts[column as usize] += 1);
        // Columns with the fewest free rows go first, so a triangular basis gets no fill at all.
        let mut queue: BinaryHeap<_> = counts.iter().copied().zip(0_u32..).map(Reverse).collect();
        let (mut lower, mut upper) = (Self::default(), Self::default());
        let (mut rows, mut done) = (vec![None; columns.len()], vec![false; columns.len()]);
        let (mut dense, mut touched) = (vec![0.0; taken.len()], Vec::new());
        let mut entries = Vec::new();
        while let Some(Reverse((_, index))) = queue.pop() {
            if std::mem::replace(&mut done[index as usize], true) {
                continue;
            }
            for &(row, value) in columns[index as usize] {
                dense[row as usize] = value;
                touched.push(row);
                row_counts[row as usize] = row_counts[row as usize].saturating_sub(1);
            }
            for (&(row, _), others) in lower.pivots.iter().zip(lower.others.iter()) {
                let value = dense[row as usize];
                if value != 0.0 {
                    others.iter().for_each(|&(at, factor)| dense[at as usize] -= factor * value);
                    touched.extend(others.iter().map(|&(at, _)| at));
                }
            }
            meter.spend(80 + lower.pivots.len() + 6 * touched.len())?;
            entries.clear();
            let values = touched.drain(..).map(|at| (at, std::mem::take(&mut dense[at as usize])));
            entries.extend(values.filter(|(_, value)| value.abs() > NEGLIGIBLE));
            let free = entries.iter().copied().filter(|&(at, _)| !taken[at as usize]);
            let largest = free.clone().fold(0.0, |most, (_, value)| value.abs().max(most));
            let least = SMALLEST_PIVOT.max(PIVOT_THRESHOLD * largest);
            let sound = free.clone().filter(|(_, value)| value.abs() >= least);
            let Some((row, pivot)) = sound.min_by_key(|&(at, _)| row_counts[at as usize]) else {
                continue;
            };
            if free.clone().nth(1).is_some() {
                let below = free.filter(|&(at, _)| at != row);
                lower.push(row, 1.0, below.map(|(at, value)| (at, value / pivot)));
            }
            upper.push(row, pivot, entries.iter().copied().filter(|&(at, _)| taken[at as usize]));
            (taken[row as usize], rows[index as usize]) = (true, Some(row));
            for &other in crossing[row as usize].iter().filter(|&&other| !done[other as usize]) {
                counts[other as usize] -= 1;
                queue.push(Reverse((counts[other as usize], other)));
            }
            meter.spend(20 * crossing[row as usize].len())?;
        }
        for index in (0..upper.pivots.len()).rev() {
            lower.pivots.push(upper.pivots[index]);
            lower.others.push(&upper.others[index]);
        }
        Ok((lower, rows))
    }

    /// Replaces the basis's column for `row` by one whose [`solve`](Self::solve) gave `pivot`
    /// there, and `others` elsewhere.
    pub fn push(&mut self, row: u32, pivot: f64, others: impl Iterator<Item = (u32, f64)>) {
        self.pivots.push((row, pivot.recip()));
        self.others.push_iter(others);
    }

    /// About the work of one solve.
    pub fn size(&self) -> usize {
        2 * self.pivots.len() + self.others.items().len()
    }

    /// Multiplies a column by the inverse.
    pub fn solve(&self, column: &mut [f64]) {
        for (&(row, reciprocal), others) in self.pivots.iter().zip(self.others.iter()) {
            let value = column[row as usize] * reciprocal;
            if value.abs() > NEGLIGIBLE {
                others.iter().for_each(|&(at, factor)| column[at as usize] -= factor * value);
            }
            column[row as usize] = value;
        }
    }

    /// Multiplies a row by the inverse.
    pub fn solve_transposed(&self, row: &mut [f64]) {
        for (index, &(at, reciprocal)) in self.pivots.iter().enumerate().rev() {
            row[at as usize] = (row[at as usize] - dot(&self.others[index], row)) * reciprocal;
        }
    }
}

pub fn dot(sparse: &Sparse, dense: &[f64]) -> f64 {
    sparse.iter().map(|&(at, value)| value * dense[at as usize]).sum()
}
