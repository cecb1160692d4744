//! What every layer needs: errors, memory, threads and careful arithmetic.

pub mod arrays;
pub mod error;
pub mod group;
mod headroom;
pub mod memory;
pub mod number;
pub mod report;
pub mod schedule;
pub mod sets;
pub mod threads;
