//! What every layer needs: errors, memory, threads and careful arithmetic.

pub mod arrays;
pub mod error;
pub mod group;
pub mod memory;
pub mod number;
pub mod report;
#[allow(dead_code)]
pub mod schedule;
pub mod threads;
