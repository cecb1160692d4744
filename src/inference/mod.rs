//! Questions about a model other than its minimum. `docs/probabilities.md` explains the methods.
//!
//! Each folder imports only from those before it:
//!
//! 1. `exact` writes a model as tables, and sums or ranks them by elimination.
//! 2. `messages` runs belief propagation, and bounds `log Z`.
//! 3. `sampling` runs Gibbs samplers over strips and blocks.
//! 4. `marginals` chooses among those, `best` lists labellings, and `fit` learns factors.

mod best;
mod conditionals;
mod energies;
mod exact;
mod fit;
mod marginals;
mod messages;
mod query;
mod sampling;

pub use self::fit::fit;
pub use self::marginals::{Marginals, Samples};
pub use self::query::{Accuracy, Query};
