//! The methods that only lower the energy. They leave the incumbent's energy approximate, so they
//! work on a copy, whose labels are then offered to the original.

mod anneal;
mod ejections;
mod field;
mod metropolis;
mod parts;
mod reheating;
mod resources;
mod swaps;

pub use self::anneal::Annealer;
pub use self::ejections::EjectionSearch;
pub use self::parts::{Neighbourhoods, PartOutcome, fuse};
pub use self::reheating::Reheating;
pub use self::swaps::SwapSearch;
