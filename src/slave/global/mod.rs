//! Global factors: cliques that are too large for a chain, whose states would grow with them.
//!
//! Such a factor has no cells. Between passes it computes a message for each of its variables, which
//! the variable's slot adds to its multipliers. Each slot is then a slave on its own, and their
//! minima and a constant of the factor's sum to a lower bound on the factor.
//!
//! A variable's site holds the index of its factor as `clique`, and its own among all variables of
//! the family as `column`.

mod counts;
mod labels;
mod matching;
mod ranking;
mod usage;

pub use self::counts::CountFactors;
pub use self::labels::LabelFactors;
use super::Offset;
use crate::base::threads::Interrupt;
use crate::model::nodes::Label;

/// What a factor's messages are for.
#[derive(Clone, Copy)]
pub enum Purpose {
    /// All variables are to be updated at once, at this temperature and by at most `cap`.
    Shared { temperature: f32, cap: f32 },
    /// The same at temperature 0, but a variable that would tie leans towards the minimiser.
    Rounding { cap: f32 },
    /// Backtracking is to find a minimiser.
    Decisive,
}

/// The multipliers of a factor's variables.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub multipliers: &'a [f32],
    pub stride: usize,
    /// Each variable's slot and node.
    pub variables: &'a [(u32, u32)],
}

impl<'a> Rows<'a> {
    #[inline(always)]
    fn get(self, variable: usize) -> &'a [f32] {
        &self.multipliers[self.variables[variable].0 as usize * self.stride..][..self.stride]
    }

    fn all(self) -> impl Iterator<Item = &'a [f32]> {
        (0..self.variables.len()).map(move |variable| self.get(variable))
    }
}

/// The global factors of one family.
pub trait GlobalFactors: Sync {
    /// Computes a factor's messages. Returns what it adds to its variables' totals.
    fn send(&self, factor: usize, rows: Rows, purpose: Purpose, interrupt: &Interrupt) -> Offset;

    /// What a factor adds to the last totals of its variables. Gathers then give lower bounds on
    /// its min-marginals, relative to that.
    fn total(&self, factor: usize) -> Offset;

    /// What the variables' `labels` cost a factor beyond its minimum and what its messages charge.
    fn excess(&self, factor: usize, labels: &[Label]) -> f64;

    /// Whether the messages are dual variables of their own, which improve with each call and
    /// which totals depend on.
    fn is_iterative(&self) -> bool {
        false
    }

    /// For such a factor, the excess of its variables' own choices after the last call.
    fn disagreement(&self, _factor: usize) -> f64 {
        0.0
    }

    /// Changes `labels` that the factor forbids, if it can.
    fn repair(&self, _factor: usize, _rows: Rows, _labels: &mut [Label]) {}

    /// Keeps a copy of the messages, which [`Self::restore`] goes back to.
    fn save(&self) {}

    fn restore(&self) {}
}
