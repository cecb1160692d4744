//! Ready-made solutions to jobs on images.

mod refine;
mod stereo;

pub use self::refine::{Guess, Refinement};
pub use self::stereo::Stereo;
use crate::base::arrays::map_each;

/// Nodes per parallel task: about a tenth of a millisecond.
const TASK: usize = 1 << 13;

/// Calls `change` with each item and its index, in parallel.
fn update_each<T: Send>(items: &mut [T], change: impl Fn(usize, &mut T) + Sync) {
    map_each(items.chunks_mut(TASK).enumerate(), |(task, items)| {
        items.iter_mut().zip(task * TASK..).for_each(|(item, index)| change(index, item));
    });
}

/// Compiles an expression for each instruction set, and runs it with the processor's best.
///
/// What it calls must be `#[inline(always)]`. No operation here is fused or reordered, so every
/// instruction set gives the same numbers.
macro_rules! vectorised {
    (|$simd:pat_param| $body:expr) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), $simd => $body)
    };
}
use vectorised;
