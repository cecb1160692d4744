//! Keeping all messages between passes, where they fit the cache.
//!
//! A visit starts by rebuilding the messages that it will walk against. Right after a pass in the
//! opposite direction, kept ones are still there, which saves up to half of the work.

use std::sync::Mutex;

use crate::base::error::Result;
use crate::base::memory::Buffer;
use crate::dual::layout::Block;
use crate::dual::tuning::caching::MAX_MESSAGES;
use crate::slave::Direction;

pub struct MessageCache {
    /// Every block's cells, or none.
    cells: Buffer<f32>,
    /// The last pass, unless multipliers have changed since.
    last: Option<(Direction, Vec<usize>)>,
}

impl MessageCache {
    pub fn new(blocks: &[Block]) -> Result<Self> {
        let len: usize = blocks.iter().map(|block| block.schedule.cells_len).sum();
        // A message that takes less than an operation per number is rebuilt as quickly, too.
        let pays = len <= MAX_MESSAGES
            && blocks.iter().map(|block| block.schedule.work).sum::<u64>() > len as u64;
        Ok(Self { cells: Buffer::zeroed("the messages", if pays { len } else { 0 })?, last: None })
    }

    /// Each block's cells, and the blocks whose cells are ready for a pass in `direction`.
    pub fn lend(
        &mut self,
        blocks: &[Block],
        direction: Direction,
    ) -> (Vec<Mutex<&mut [f32]>>, Vec<usize>) {
        let last = self.last.take().filter(|last| last.0 != direction && !self.cells.is_empty());
        let mut rest = &mut *self.cells;
        let parts = blocks.iter().map_while(|block| rest.split_off_mut(..block.schedule.cells_len));
        (parts.map(Mutex::new).collect(), last.map(|last| last.1).unwrap_or_default())
    }

    pub fn remember(&mut self, blocks: &[usize], direction: Direction) {
        self.last = Some((direction, blocks.to_vec()));
    }

    pub fn forget(&mut self) {
        self.last = None;
    }
}
