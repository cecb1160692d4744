//! Sharing work among components, workers and methods.

mod component;
pub(super) mod engine;
mod treewidth;
pub(super) mod worker;

pub use self::component::Workers;
pub use self::engine::{Engine, Outcome};
