//! The kernels, and the memory that threads run them in.

use std::sync::Mutex;

use rayon::prelude::*;

use crate::base::error::Result;
use crate::base::memory::Buffer;
use crate::base::threads::lock;
use crate::dual::layout::Block;
use crate::dual::tuning::caching::{CACHED_MULTIPLIERS, RAGGED};
use crate::kernel::{Real, Vectors};
use crate::slave::{Family, Slaves};

/// The kernels in one precision, with memory for each thread to sweep in.
pub struct Engine<T: Real> {
    pub slaves: Vec<Box<dyn Slaves<T>>>,
    pub vectors: Vectors,
    /// Whether the multipliers are too many for the cache.
    pub prefetches: bool,
    /// Whether messages are worth copying one by one, to leave out what they do not fill.
    is_ragged: bool,
    /// Each with the thread that used it last.
    idle: Mutex<Vec<(Option<usize>, Memory<T>)>>,
}

pub struct Memory<T> {
    pub(super) cells: Buffer<T>,
    pub(super) marginals: Buffer<T>,
    pub(super) scratch: Buffer<T>,
    /// Room for a block's multipliers, where they are not swept in place.
    pub rows: Option<Buffer<T>>,
}

impl<T: Real> Engine<T> {
    pub fn new(families: &[Family], vectors: Vectors) -> Result<Self> {
        let slaves: Vec<Box<dyn Slaves<T>>> =
            families.par_iter().map(Family::slaves).collect::<Result<_>>()?;
        let rows = families.iter().map(|family| family.slots).sum::<usize>();
        let saves = |slaves: &dyn Slaves<T>| {
            let len = slaves.end_len();
            slaves.filled_len(&vec![T::ZERO; len]).is_some_and(|least| len - least >= RAGGED)
        };
        let is_ragged = slaves.iter().any(|slaves| saves(&**slaves));
        Ok(Self {
            slaves,
            vectors,
            is_ragged,
            prefetches: rows * vectors.stride > CACHED_MULTIPLIERS,
            idle: Mutex::default(),
        })
    }

    /// Copies the messages for the cells of a border from `start` on.
    pub(super) fn copy(&self, border: &[(u32, u32)], start: usize, from: &[T], to: &mut [T]) {
        if !self.is_ragged {
            return to.copy_from_slice(from);
        }
        let mut cells = border[border.partition_point(|cell| cell.1 as usize <= start)..].iter();
        let mut at = 0;
        while at < from.len()
            && let Some(&(family, end)) = cells.next()
        {
            let cell = &from[at..end as usize - start];
            let len = self.slaves[family as usize].filled_len(cell).unwrap_or(cell.len());
            to[at..][..len].copy_from_slice(&cell[..len]);
            at += cell.len();
        }
    }

    /// Makes sure that each thread will find memory for any of `blocks`.
    pub fn reserve(&self, blocks: &[Block], with_rows: bool) -> Result<()> {
        let most = |size: fn(&Block) -> usize| blocks.iter().map(size).max().unwrap_or(0);
        let stride = self.vectors.stride;
        let mut idle = lock(&self.idle);
        while idle.len() < rayon::current_num_threads().min(blocks.len()) {
            let scratch =
                self.slaves.iter().map(|slaves| slaves.scratch_len()).fold(stride, usize::max);
            let rows = || Buffer::zeroed("the multipliers", most(|block| block.slots()) * stride);
            let memory = Memory {
                cells: Buffer::zeroed("the messages", most(|block| block.schedule.cells_len))?,
                marginals: Buffer::zeroed(
                    "the min-marginals",
                    most(|block| block.schedule.widest) * stride,
                )?,
                scratch: Buffer::zeroed("the messages", scratch)?,
                rows: with_rows.then(rows).transpose()?,
            };
            idle.push((None, memory));
        }
        Ok(())
    }

    /// Lends `job` reserved memory, if possible that which is in this thread's cache.
    pub fn with_memory<R>(&self, job: impl FnOnce(&mut Memory<T>) -> R) -> R {
        let (thread, mut idle) = (rayon::current_thread_index(), lock(&self.idle));
        let own = idle
            .iter()
            .position(|(user, _)| *user == thread)
            .or_else(|| idle.iter().position(|(user, _)| user.is_none()));
        let mut memory = idle.swap_remove(own.unwrap_or(0)).1;
        drop(idle);
        let result = job(&mut memory);
        lock(&self.idle).push((thread, memory));
        result
    }
}
