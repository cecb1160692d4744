//! Networks of tables, their parts, and the accounts of rounding.

mod granularity;
mod ledger;
mod network;
mod offsets;
mod projection;
mod selection;

pub use self::granularity::granularity;
pub use self::ledger::Ledger;
pub use self::network::Network;
pub use self::offsets::{expand, list_offsets};
pub use self::projection::Projection;
pub use self::selection::{Selection, sorted_indices};
