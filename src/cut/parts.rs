//! A pair's costs as a sum of whole numbers that are not negative, which is what a cut needs.

use crate::base::number::{greater, lesser};

/// What a pair costs above its floor.
#[derive(Clone, Copy)]
pub struct Parts<T> {
    /// By member and label.
    pub nodes: [[T; 2]; 2],
    /// For labels 0 and 1, and for labels 1 and 0.
    pub arcs: [T; 2],
}

impl Parts<f64> {
    /// Moves each row's and then each column's least cost to its node. What that leaves for
    /// agreeing on each label is returned apart. It is zero if the table is submodular, since what is
    /// no more than rounding is dropped, which can only lower a bound.
    ///
    /// No part is more than an entry that pays it, so their rounding is relative to the energy.
    #[inline]
    pub fn of(table: [f64; 4], floor: f64) -> (Self, [f64; 2]) {
        let less = |cost: f64, part: f64| if cost == f64::INFINITY { cost } else { cost - part };
        let [a, b, c, d] = table.map(|cost| less(cost, floor));
        let rows = [lesser(a, b), lesser(c, d)];
        let [a, b, c, d] = [less(a, rows[0]), less(b, rows[0]), less(c, rows[1]), less(d, rows[1])];
        let columns = [lesser(a, c), lesser(b, d)];
        let largest = table.into_iter().filter(|cost| cost.is_finite()).map(f64::abs);
        let rounding = 8.0 * f64::EPSILON * largest.fold(0.0, greater);
        let residue = |label: usize, cost: f64| {
            let is_spent = rows[label] == f64::INFINITY || cost <= columns[label] + rounding;
            if is_spent { 0.0 } else { cost - columns[label] }
        };
        let arcs = [less(b, columns[1]), less(c, columns[0])];
        (Self { nodes: [rows, columns], arcs }, [residue(0, a), residue(1, d)])
    }

    #[inline(always)]
    pub fn map<T>(self, convert: impl Fn(f64) -> T) -> Parts<T> {
        let both = |[one, other]: [f64; 2]| [convert(one), convert(other)];
        Parts { nodes: [both(self.nodes[0]), both(self.nodes[1])], arcs: both(self.arcs) }
    }
}

impl Parts<i64> {
    #[inline(always)]
    pub fn of_arcs(arcs: [i64; 2]) -> Self {
        Self { nodes: [[0; 2]; 2], arcs }
    }
}

/// The most that a part or a capacity counts for.
pub const LIMIT: i64 = 1 << 60;
/// The most excess or deficit that a node keeps, so that sums cannot overflow. Dropping the rest
/// only lowers the cost of labellings that are beyond the limit anyway.
pub const MAX_EXCESS: i64 = 4 * LIMIT;

/// Adds a cost for each label to a node, and returns the rise in the cost of label 0.
#[inline(always)]
pub fn charge(excess: &mut i64, [zero, one]: [i64; 2]) -> i128 {
    let sum = *excess + (one - zero);
    *excess = sum.clamp(-MAX_EXCESS, MAX_EXCESS);
    (zero + (sum - *excess).min(0)).into()
}

/// Turns costs into whole numbers, never upwards. It is a power of two, so scaling is exact.
#[derive(Clone, Copy, PartialEq)]
pub struct Scale(f64);

impl Scale {
    /// The finest scale at which `ceiling` is within the limit.
    pub fn new(ceiling: f64) -> Self {
        let exponent = f64::from(LIMIT.ilog2()) - ceiling.log2().ceil();
        Self(2f64.powi(exponent.min(1000.0) as i32))
    }

    #[inline(always)]
    pub fn whole(self, cost: f64) -> i64 {
        lesser(cost * self.0, LIMIT as f64) as i64
    }

    /// How much more `cost` is than `other`, within half the limit, so that a few such can be
    /// summed. Two infinite costs count as equal.
    #[inline(always)]
    pub fn difference(self, cost: f64, other: f64) -> i64 {
        const MOST: f64 = (LIMIT / 2) as f64;
        ((cost - other) * self.0).clamp(-MOST, MOST) as i64
    }

    /// The scale whose unit is so many bits larger.
    pub fn coarser(self, bits: u32) -> Self {
        Self(self.0 / f64::from(1 << bits))
    }

    pub fn cost(self, whole: i128) -> f64 {
        whole as f64 / self.0
    }
}
