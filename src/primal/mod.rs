//! Labellings: keeping the best one, and improving it by exact solves of parts of the model.

mod balance;
mod fusion;
mod incumbent;
mod regions;
mod restriction;
mod tabulation;

pub use self::balance::Balancer;
pub use self::fusion::Pool;
pub use self::incumbent::Incumbent;
pub use self::restriction::Restriction;
pub use self::tabulation::Restricted;
