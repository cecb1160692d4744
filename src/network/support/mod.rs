//! Containers, arithmetic and work counting that know nothing of networks.

mod costs;
mod hash;
mod lists;
mod meter;
mod worklist;

pub use self::costs::{cheapest, fold_in_lanes, greatest_finite, greatest_finite_from, least, min};
pub use self::hash::{Mixed, mix};
pub use self::lists::Lists;
pub use self::meter::{Meter, Metered, Monitor, Stopped};
pub use self::worklist::Worklist;
