//! The arithmetic that an elimination is done in.

use std::hint::select_unpredictable;

use crate::base::number::{greater, greatest};
use crate::network::support::min;
use crate::network::tables::Ledger;

/// How tables are combined, and how a node is taken out of them.
pub trait Semiring {
    /// The value that changes no product.
    const ONE: f64;
    /// Whether [`add_up`](Self::add_up) picks a label.
    const PICKS: bool = false;

    fn times(a: f64, b: f64) -> f64;

    /// The sum over labels of the products of two rows, and the label that it picks.
    fn add_up(a: &[f64], b: &[f64]) -> (f64, u32);

    /// Makes [`ONE`](Self::ONE) the best value of a table whose entries each took `products`, and
    /// moves the difference into the ledger as a cost.
    fn normalise(table: &mut [f64], products: usize, ledger: &mut Ledger) {
        ledger.normalise_sum(table, products);
    }

    /// The same for the product of two messages, which need only be done if it loses nothing.
    fn normalise_product(table: &mut [f64], ledger: &mut Ledger) {
        Self::normalise(table, 1, ledger);
    }
}

/// A semiring whose sums are probabilities.
pub trait Probabilistic: Semiring {
    /// The product of `a` and `b`, as a plain share of `sum`, which is not of probability 0.
    fn share(a: f64, b: f64, sum: f64) -> f64;

    /// Whether a value may have been raised on the way.
    fn is_raised(_value: f64) -> bool {
        false
    }
}

/// Costs, of which the least counts.
pub struct MinSum;

impl Semiring for MinSum {
    const ONE: f64 = 0.0;
    const PICKS: bool = true;

    #[inline(always)]
    fn times(a: f64, b: f64) -> f64 {
        a + b
    }

    #[inline(always)]
    fn add_up(a: &[f64], b: &[f64]) -> (f64, u32) {
        let (mut low, mut pick) = (a[0] + b[0], 0);
        for label in 1..a.len() {
            let cost = a[label] + b[label];
            pick = select_unpredictable(cost < low, label as u32, pick);
            low = min(cost, low);
        }
        (low, pick)
    }
}

/// Weights `exp(-cost)` of at most 1, which is quick.
///
/// Positive weights are raised to [`Self::LEAST`]. That can only add to a sum, and by no more
/// than the probability that the raised entries then get, so the way back can tell if it mattered.
pub struct SumProduct;

impl SumProduct {
    /// No weight but 0 is stored below this, so that the product of two cannot underflow.
    pub const LEAST: f64 = 1e-150;

    /// The weight of a cost that is not negative.
    #[inline]
    pub fn weight(cost: f64) -> f64 {
        if cost == f64::INFINITY { 0.0 } else { greater((-cost).exp(), Self::LEAST) }
    }
}

impl Semiring for SumProduct {
    const ONE: f64 = 1.0;

    #[inline(always)]
    fn times(a: f64, b: f64) -> f64 {
        let product = a * b;
        greater(product, if product > 0.0 { Self::LEAST } else { 0.0 })
    }

    #[inline(always)]
    fn add_up(a: &[f64], b: &[f64]) -> (f64, u32) {
        ((1..a.len()).fold(a[0] * b[0], |sum, label| sum + a[label] * b[label]), 0)
    }

    fn normalise(table: &mut [f64], _products: usize, ledger: &mut Ledger) {
        let most = greatest(table);
        ledger.constant.add(-most.ln());
        if most > 0.0 {
            let scale = most.recip();
            table.iter_mut().for_each(|weight| *weight = Self::times(*weight, scale));
        }
    }

    /// Scaling would hide which entries were raised.
    fn normalise_product(_table: &mut [f64], _ledger: &mut Ledger) {}
}

impl Probabilistic for SumProduct {
    #[inline(always)]
    fn share(a: f64, b: f64, sum: f64) -> f64 {
        a * b * sum.recip()
    }

    #[inline(always)]
    fn is_raised(weight: f64) -> bool {
        weight < 2.0 * Self::LEAST
    }
}

/// Costs, summed as weights. It takes an exponential for each entry, and has no limit on range.
pub struct LogSumExp;

impl Semiring for LogSumExp {
    const ONE: f64 = 0.0;

    #[inline(always)]
    fn times(a: f64, b: f64) -> f64 {
        a + b
    }

    #[inline(always)]
    fn add_up(a: &[f64], b: &[f64]) -> (f64, u32) {
        let (low, pick) = MinSum::add_up(a, b);
        // A weight below exp(-45) of the greatest is lost in rounding anyway.
        let others = (0..a.len()).filter(|&at| at != pick as usize && a[at] + b[at] - low < 45.0);
        let rest: f64 = others.map(|at| (low - (a[at] + b[at])).exp()).sum();
        (if rest > 0.0 { low - rest.ln_1p() } else { low }, 0)
    }
}

impl Probabilistic for LogSumExp {
    #[inline(always)]
    fn share(a: f64, b: f64, sum: f64) -> f64 {
        (sum - (a + b)).exp()
    }
}
