//! Exact variable elimination, for minima and for sums, and the orders for it.

mod annealing;
mod checkpoints;
mod choices;
mod eliminator;
mod graph;
mod layers;
mod order;
mod outline;
mod pairing;
mod plan;
mod semiring;
mod tape;

pub use self::annealing::Annealing;
pub use self::checkpoints::{Checkpointed, Segments};
pub use self::choices::Choices;
pub use self::eliminator::{Eliminator, Message};
pub use self::graph::Graph;
pub use self::order::Order;
pub use self::outline::Outline;
pub use self::plan::Plan;
pub use self::semiring::{LogSumExp, MinSum, Probabilistic, Semiring, SumProduct};
pub use self::tape::{Bucket, Reversal, Tape};
