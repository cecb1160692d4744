//! Momentum: before each forward pass, a block repeats a share of its last move.

use std::mem::take;
use std::sync::Mutex;

use super::averaging::Disagreement;
use super::tuning::MAX_MOMENTUM;
use super::{Dual, UpdateRule};
use crate::base::threads::{Interrupt, lock};
use crate::kernel::{Job, Lanes, zip};
use crate::slave::Direction;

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
    /// A forward pass over `blocks` of the momentum's batch, in which each first moves on.
    pub fn accelerate(
        &mut self,
        blocks: &[usize],
        rule: &UpdateRule,
        momentum: &mut Momentum,
        interrupt: &Interrupt,
    ) -> Option<Vec<Disagreement>> {
        let (Momentum { batch, streaks }, mut copy) = (momentum, take(&mut self.copies.previous));
        for (block, streak) in zip!(&*batch, &mut *streaks) {
            *streak = if blocks.binary_search(block).is_ok() { *streak + 1 } else { 0 };
        }
        let (previous, vectors) = (
            self.split_copy(batch, &mut copy).into_iter().map(Mutex::new).collect::<Vec<_>>(),
            self.engine.vectors,
        );
        let extrapolate = |block, rows: &mut [f32]| {
            let place = batch.partition_point(|&other| other < block);
            let (mut previous, streak) = (lock(&previous[place]), streaks[place] as f32);
            let share = ((streak - 2.0) / (streak + 1.0)).clamp(0.0, MAX_MOMENTUM);
            vectors.run(Extrapolate { rows, previous: &mut previous, share });
            share > 0.0
        };
        let disagreements =
            self.average_after(extrapolate, blocks, Direction::Forward, rule, interrupt);
        drop(previous);
        self.copies.previous = copy;
        disagreements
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
