//! The methods of a solve. A new one is a file here and a line in [`plan`](super::plan).

mod ascent;
mod averaging;
mod constrained;
mod core;
mod cut;
mod elimination;
mod flows;
mod moves;
mod multipliers;
mod persistency;
mod reinforcement;
mod subgradient;
mod tables;

pub use self::ascent::Ascent;
pub use self::averaging::Averaging;
pub use self::constrained::Constrained;
pub use self::core::Core;
pub use self::cut::MinimumCut;
pub use self::elimination::Elimination;
pub use self::flows::Flows;
pub use self::moves::{Balloons, CoarseToFine, Descent, Moving, Need};
pub use self::multipliers::MultiplierSearch;
pub use self::persistency::Persistency;
pub use self::reinforcement::Reinforcement;
pub use self::subgradient::SubgradientMaster;
pub use self::tables::Tables;
use super::run::Run;
use crate::base::error::Result;
use crate::base::schedule::{Claim, Step};

/// One way to lower the energy or raise the bound of a [`Run`].
///
/// Making one must be cheap, since it may never get a step. Its choices depend on counted work and
/// on costs relative to the model's, never on the threads, and on the clock only near a time limit.
pub trait Subsolver<'a>: Send {
    /// Its name in the report.
    fn name(&self) -> &'static str;

    /// Whether it wants the next step. A last resort claims it once for each [`Run::stall`].
    fn claim(&self, run: &Run<'a>) -> Claim;

    /// Does some work, and returns soon once the run's interrupt is due, with an error if it likes.
    /// A step that counts any work ends an iteration.
    fn step(&mut self, run: &mut Run<'a>) -> Result<Step>;

    /// Whether it has yet to try something that may end a stall, so that none is declared.
    fn has_more_to_try(&self) -> bool {
        false
    }

    /// Whether its next step uses no thread pool, which would take longer to wake than a tiny
    /// model takes to solve.
    fn is_serial(&self) -> bool {
        false
    }
}
