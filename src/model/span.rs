//! The extent of some costs.

use crate::base::number::{greater, lesser};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    /// No cost is below this.
    pub least: f64,
    /// No finite cost is above this.
    pub most: f64,
    /// Whether a cost may be infinite.
    pub forbids: bool,
}

impl Span {
    pub const EMPTY: Self = Self { least: f64::INFINITY, most: f64::NEG_INFINITY, forbids: false };

    #[inline(always)]
    pub fn of<F: Copy + Into<f64>>(costs: &[F]) -> Self {
        costs.iter().fold(Self::EMPTY, |span, &cost| span.with(cost.into()))
    }

    #[inline]
    pub fn with(self, cost: f64) -> Self {
        let forbids = cost == f64::INFINITY;
        Self {
            least: lesser(self.least, cost),
            most: if forbids { self.most } else { greater(self.most, cost) },
            forbids: self.forbids | forbids,
        }
    }

    /// The extent of the costs times `weight`. Weight 0 removes them, infinite ones included.
    #[inline(always)]
    pub fn weighted(self, weight: f64) -> Self {
        if weight == 0.0 {
            return Self { least: 0.0, most: 0.0, forbids: false };
        }
        let (least, most) =
            if weight > 0.0 { (self.least, self.most) } else { (self.most, self.least) };
        Self { least: weight * least, most: weight * most, ..self }
    }
}
