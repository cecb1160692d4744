//! Hashing that is the same in every run.

use std::hash::BuildHasher;

pub use rustc_hash::FxBuildHasher as Mixed;

/// Scatters a word over all bits, to break ties or to pick a slot.
pub fn mix(word: u64) -> u64 {
    // One round is linear in its input, which shows in the order of consecutive words.
    let once = Mixed.hash_one(word ^ 0x243f_6a88_85a3_08d3);
    Mixed.hash_one(once ^ once >> 29)
}
