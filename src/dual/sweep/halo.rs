//! Halos: the messages that cross between blocks.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard};

use crate::base::threads::lock;
use crate::dual::layout::Block;
use crate::kernel::Real;
use crate::slave::Direction;

/// The messages that each block last sent to earlier blocks and to later ones.
///
/// They are all that is kept between visits: a visit rebuilds the block's own. A halo that was
/// never sent reads as zeros.
pub struct Halos<T> {
    sent: Vec<[Mutex<Vec<T>>; 2]>,
    /// How many blocks are done with each block's halo.
    readers: Vec<AtomicUsize>,
}

impl<T: Real> Halos<T> {
    pub fn new(blocks: usize) -> Self {
        Self {
            sent: (0..blocks).map(|_| Default::default()).collect(),
            readers: (0..blocks).map(|_| 0.into()).collect(),
        }
    }

    pub fn sent(&self, block: usize, side: usize) -> MutexGuard<'_, Vec<T>> {
        lock(&self.sent[block][side])
    }

    /// Frees the halos that `block` was the last to need, in a single pass in `direction`.
    pub fn discard(&self, blocks: &[Block], block: usize, direction: Direction) {
        let side = direction as usize;
        for predecessor in blocks[block].neighbours(side) {
            if self.readers[predecessor].fetch_add(1, Ordering::AcqRel) + 1
                == blocks[predecessor].neighbours(1 - side).count()
            {
                *self.sent(predecessor, 1 - side) = Vec::new();
            }
        }
    }
}
