//! Sums over a network's labellings, and its labellings in order, by elimination.

mod blocks;
mod conditioning;
mod ordering;
mod posterior;
mod ranking;
mod slice;

pub use self::blocks::Blocks;
pub use self::conditioning::Conditioning;
pub use self::ordering::{any_order, find_order, is_hopeless};
pub use self::posterior::{Posterior, draw};
pub use self::ranking::Ranking;
pub use self::slice::Slice;
pub use super::elimination::{Order, Semiring, SumProduct};
pub use super::support::{Lists, Meter, Metered, Mixed, mix};
