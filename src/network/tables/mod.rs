//! Networks of tables, their parts, and the accounts of rounding.

mod conflicts;
mod granularity;
mod ledger;
mod network;
mod offsets;
mod profile;
mod projection;
mod selection;

pub use self::conflicts::{Conflicts, only_allowed};
pub use self::granularity::Granularity;
pub use self::ledger::Ledger;
pub use self::network::Network;
pub use self::offsets::{expand, list_offsets};
pub use self::profile::Profile;
pub use self::projection::Projection;
pub use self::selection::{Selection, sorted_indices};
