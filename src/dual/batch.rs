//! Work that needs a second copy of the multipliers: momentum, and trials that are undone.
//!
//! A large model is worked on in batches of blocks, so that the copy stays small.

use std::mem::take;
use std::sync::Mutex;

use super::averaging::Dispute;
use super::layout::Block;
use super::{Dual, Recipe};
use crate::base::error::Result;
use crate::base::memory::Buffer;

use crate::base::threads::{Interrupt, lock, map_pieces};
use crate::kernel::{Job, Lanes, zip};
use crate::model::nodes::Label;
use crate::slave::Direction;

const BATCH_BYTES: usize = 128 << 20;

/// The largest share of its last move that a block makes again.
const MAX_MOMENTUM: f32 = 0.99;

/// Room for two copies of any batch. Only what is used takes memory, and a re-solve uses it again.
#[derive(Default)]
pub(super) struct Room {
    /// Each block's multipliers when its last forward visit began.
    previous: Buffer<f32>,
    /// What a trial has to put back.
    saved: Buffer<f32>,
    saved_mail: Vec<[Vec<f32>; 2]>,
}

impl Room {
    pub fn new(blocks: &[Block], stride: usize) -> Result<Self> {
        let lens = blocks.iter().map(|block| block.slots() * stride);
        let len = lens
            .clone()
            .sum::<usize>()
            .min(BATCH_BYTES / size_of::<f32>() + lens.max().unwrap_or(0));
        let copy = || Buffer::zeroed("the multipliers", len);
        Ok(Self { previous: copy()?, saved: copy()?, saved_mail: Vec::new() })
    }
}

/// The copy of each block of a batch.
fn split<'a>(dual: &Dual, batch: &[usize], mut room: &'a mut [f32]) -> Vec<Mutex<&'a mut [f32]>> {
    let part = |&block| room.split_off_mut(..dual.rows_of(block).len()).expect("a batch fits");
    batch.iter().map(part).map(Mutex::new).collect()
}

/// Nesterov's method, block by block.
#[derive(Default)]
pub struct Momentum {
    batch: Vec<usize>,
    /// For how many passes in a row each block of the batch has been visited.
    streaks: Vec<u32>,
}

impl Momentum {
    /// Comes to rest, unless the last passes were over this batch too.
    pub fn turn_to(&mut self, batch: &[usize]) {
        if self.batch != batch {
            batch.clone_into(&mut self.batch);
            self.restart();
        }
    }

    pub fn restart(&mut self) {
        self.streaks = vec![0; self.batch.len()];
    }
}

impl Dual {
    /// Cuts `blocks` into batches. `turn` moves the cuts, so that no seam stays.
    pub fn batches<'a>(&self, blocks: &'a [usize], turn: usize) -> Vec<&'a [usize]> {
        let bytes = |block: usize| size_of::<f32>() * self.rows_of(block).len();
        let fits = blocks.iter().map(|&block| bytes(block)).sum::<usize>() <= BATCH_BYTES;
        let mut batches = Vec::new();
        let mut start = 0;
        let mut filled = if fits { 0 } else { turn % 3 * BATCH_BYTES / 3 };
        for (place, &block) in blocks.iter().enumerate() {
            filled += bytes(block);
            if filled > BATCH_BYTES || place + 1 == blocks.len() {
                batches.push(&blocks[start..=place]);
                (start, filled) = (place + 1, 0);
            }
        }
        batches
    }

    /// A forward pass over `blocks` of the momentum's batch, in which each first moves on.
    pub fn accelerate(
        &mut self,
        blocks: &[usize],
        recipe: &Recipe,
        momentum: &mut Momentum,
        interrupt: &Interrupt,
    ) -> Option<Vec<Dispute>> {
        let (Momentum { batch, streaks }, mut room) = (momentum, take(&mut self.room.previous));
        for (block, streak) in zip!(&*batch, &mut *streaks) {
            *streak = if blocks.binary_search(block).is_ok() { *streak + 1 } else { 0 };
        }
        let (previous, vectors) = (split(self, batch, &mut room), self.engine.vectors);
        let extrapolate = |block, rows: &mut [f32]| {
            let place = batch.partition_point(|&other| other < block);
            let (mut previous, streak) = (lock(&previous[place]), streaks[place] as f32);
            let share = ((streak - 2.0) / (streak + 1.0)).clamp(0.0, MAX_MOMENTUM);
            vectors.run(Extrapolate { rows, previous: &mut previous, share });
            share > 0.0
        };
        let disputes =
            self.average_after(extrapolate, blocks, Direction::Forward, recipe, interrupt);
        drop(previous);
        self.room.previous = room;
        disputes
    }

    /// Makes each node's label in `labels` cheaper by `bias` typical costs. It is for trials alone.
    pub fn favour(&mut self, blocks: &[usize], labels: &[Label], bias: f32) {
        self.kept.forget();
        let stride = self.engine.vectors.stride;
        for block in blocks.iter().map(|&block| &self.layout.blocks[block]) {
            for (node, members) in block.nodes() {
                for slot in members.iter().map(|&slot| block.first_slot + slot as usize) {
                    self.multipliers[slot * stride + labels[node as usize] as usize] -=
                        bias * self.settings.typical / members.len() as f32;
                }
            }
        }
    }

    /// Runs `trial`, and then undoes what it did to a batch.
    pub fn try_out<R>(&mut self, batch: &[usize], trial: impl FnOnce(&mut Self) -> R) -> R {
        let mut room = take(&mut self.room);
        let (copies, cap) = (split(self, batch, &mut room.saved), self.cap);
        map_pieces(batch.len(), 8, |places| {
            places.for_each(|place| {
                lock(&copies[place]).copy_from_slice(&self.multipliers[self.rows_of(batch[place])])
            });
        });
        room.saved_mail.resize_with(batch.len().max(room.saved_mail.len()), Default::default);
        for (&block, copies) in zip!(batch, &mut room.saved_mail) {
            (0..2).for_each(|side| copies[side].clone_from(&self.mail.sent(block, side)));
        }

        let outdated = lock(&self.ledger).outdated.clone();

        self.global_factors().for_each(|factors| factors.save());

        let result = trial(self);

        self.global_factors().for_each(|factors| factors.restore());
        lock(&self.ledger).outdated = outdated;

        for (&block, copy, mail) in zip!(batch, copies, &mut room.saved_mail) {
            let rows = self.rows_of(block);
            self.multipliers[rows].copy_from_slice(&lock(&copy));
            (0..2).for_each(|side| {
                std::mem::swap(&mut *self.mail.sent(block, side), &mut mail[side])
            });
        }
        (self.cap, self.room) = (cap, room);
        self.kept.forget();
        result
    }
}

/// Repeats a share of the multipliers' last move.
struct Extrapolate<'a> {
    rows: &'a mut [f32],
    previous: &'a mut [f32],
    share: f32,
}

impl Job<f32> for Extrapolate<'_> {
    type Output = ();

    #[inline(always)]
    fn run(self, v: impl Lanes<f32>) {
        for (row, previous) in zip!(v.write(self.rows), v.write(self.previous)) {
            let (own, now) = (v.load(row), v.finite(v.load(row)));
            v.store(row, own + v.splat(self.share) * (now - v.load(previous)));
            v.store(previous, now);
        }
    }
}
