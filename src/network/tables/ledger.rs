//! The accounts that keep a bound valid in spite of rounding.
//!
//! Every transformation leaves all tables non-negative and moves their minima into a constant.
//! The constant is then a lower bound, and no entry that a labelling selects exceeds that
//! labelling's excess over it. So a huge cost that good labellings avoid does not blur them.

use crate::base::number::LowerSum;
use crate::network::support::{greatest_finite_from, least};

/// The largest relative error of one operation.
const ROUNDOFF: f64 = f64::EPSILON / 2.0;

/// The constant taken out of a network so far, and the rounding error made on the way.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ledger {
    pub constant: LowerSum,
    roundings: f64,
    /// The sum over those roundings of the largest value that each may have touched.
    magnitude: f64,
    /// Roundings of values that nothing bounds but the labelling's own excess.
    unbounded: f64,
}

impl Ledger {
    pub fn floor(&self) -> f64 {
        self.constant.value()
    }

    /// Records that a labelling's energy went through `count` roundings of at most `magnitude`.
    pub fn charge(&mut self, count: usize, magnitude: f64) {
        if magnitude.is_finite() {
            self.roundings += count as f64;
            self.magnitude += count as f64 * magnitude;
        } else {
            self.unbounded += count as f64;
        }
    }

    /// Moves the least cost of a table into the constant, and returns it.
    pub fn normalise(&mut self, table: &mut [f64]) -> f64 {
        self.normalise_sum(table, 0)
    }

    /// The same for a table whose entries each took `additions` of non-negative costs.
    pub fn normalise_sum(&mut self, table: &mut [f64], additions: usize) -> f64 {
        let shift = least(table);
        if shift == 0.0 && additions == 0 {
            return shift;
        }
        self.constant.add(shift);
        if shift.is_finite() {
            let greatest = greatest_finite_from(shift, table);
            self.charge(additions, greatest);
            if shift != 0.0 {
                table.iter_mut().for_each(|cost| *cost -= shift);
                self.charge(1, greatest - shift);
            }
        }
        shift
    }

    /// Clears the accounts, once all that went into them is known to have been exact.
    pub fn forgive(&mut self) {
        *self = Self { constant: self.constant, ..Self::default() };
    }

    /// Multiplies all that was charged since `earlier`.
    pub fn amplify(&mut self, earlier: &Self, factor: f64) {
        self.roundings += (factor - 1.0) * (self.roundings - earlier.roundings);
        self.magnitude += (factor - 1.0) * (self.magnitude - earlier.magnitude);
        self.unbounded += (factor - 1.0) * (self.unbounded - earlier.unbounded);
    }

    /// Narrows the accounts to labellings that are within `span` of the first constant.
    pub fn narrow(&mut self, span: f64) {
        self.magnitude = self.magnitude.min(self.roundings * span);
    }

    /// The most that rounding has changed the energy of such a labelling.
    pub fn margin(&self, span: f64) -> f64 {
        // The extra percent covers second-order terms and the rounding of these accounts.
        let span = span.min(f64::MAX);
        1.01 * ROUNDOFF * (self.magnitude.min(self.roundings * span) + self.unbounded * span)
    }
}
