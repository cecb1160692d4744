//! The UAI competition's files: models, evidence and results.

pub mod evidence;
mod read;
pub mod result;
mod write;

pub use self::read::read;
pub use self::write::write;
