//! Batches of blocks, and changes to one that are undone.
//!
//! Momentum and reinforced runs need copies of the multipliers. A large model is worked on a batch
//! at a time, so that those stay small and the other blocks can stay packed.

use std::mem::take;

use super::Dual;
use super::layout::Layout;
use super::multipliers::Packing;
use super::tuning::batches::{BOX_BLOCKS, MAX_NUMBERS};
use crate::base::arrays::map_each;
use crate::base::error::Result;
use crate::base::memory::Buffer;
use crate::base::threads::lock;
use crate::kernel::{Vectors, zip};
use crate::model::nodes::Label;

/// How blocks are grouped. No cost crosses between two batches within a stage, so a batch consists of
/// boxes of blocks, which have few faces.
pub(super) struct Batching {
    /// The most slots in a batch.
    pub slots: usize,
    /// The blocks along each side of a box.
    side: usize,
}

impl Batching {
    /// For batches of at most `share` of the slots.
    pub fn new(layout: &Layout, vectors: Vectors, share: f64) -> Self {
        let largest = layout.blocks.iter().map(|block| block.slots()).fold(1, usize::max);
        let wanted = (share * layout.slots as f64) as usize;
        let slots = wanted.min(MAX_NUMBERS / vectors.counted_stride()).max(largest);
        let axes = layout.blocks.first().map_or(0, |block| block.place.len());
        let is_cut = |&axis: &usize| layout.blocks.iter().any(|block| block.place[axis] > 0);
        let (axes, most) = ((0..axes).filter(is_cut).count(), BOX_BLOCKS.min(slots / largest));
        let side = (1..=most).take_while(|side| side.pow(axes as u32) <= most).count();
        Self { slots, side }
    }
}

/// Room for copies of any batch. Only what is used takes memory, and a re-solve uses it again.
#[derive(Default)]
pub(super) struct Copies {
    /// Each block's multipliers when its last forward visit began.
    pub previous: Buffer<f32>,
    /// What a rollback puts back, unless the packed multipliers hold it.
    saved: Buffer<f32>,
    saved_halos: Vec<[Vec<f32>; 2]>,
}

impl Copies {
    pub fn new(len: usize, packs: bool) -> Result<Self> {
        let copy = |len| Buffer::zeroed("the multipliers", len);
        Ok(Self {
            previous: copy(len)?,
            saved: copy(if packs { 0 } else { len })?,
            saved_halos: Vec::new(),
        })
    }
}

impl Dual {
    pub fn is_one_batch(&self) -> bool {
        self.layout.slots <= self.batching.slots
    }

    /// Cuts `blocks` into sorted batches. `turn` moves the boxes, so that no seam stays.
    pub fn batches(&self, blocks: &[usize], turn: usize) -> Vec<Vec<usize>> {
        let Batching { slots: most, side } = self.batching;
        let slots = |block: usize| self.layout.blocks[block].slots();
        if blocks.iter().map(|&block| slots(block)).sum::<usize>() <= most {
            return Vec::from_iter((!blocks.is_empty()).then(|| blocks.to_vec()));
        }
        // Boxes go by wavefront, so that those of one batch can be swept side by side.
        let boxed = |&block: &usize| {
            let place = self.layout.blocks[block].place.iter();
            let place = Vec::from_iter(place.map(|at| (at + turn % 2 * (side / 2)) / side));
            ((place.iter().sum::<usize>(), place), block)
        };
        let mut sorted = Vec::from_iter(blocks.iter().map(boxed));
        sorted.sort_unstable();
        let (mut batches, mut room) = (Vec::<Vec<usize>>::new(), 0);
        for members in sorted.chunk_by(|a, b| a.0 == b.0) {
            let needed: usize = members.iter().map(|member| slots(member.1)).sum();
            if needed > room || batches.is_empty() {
                batches.push(Vec::new());
                room = most;
            }
            room -= needed;
            batches.last_mut().expect("pushed").extend(members.iter().map(|member| member.1));
        }
        batches.iter_mut().for_each(|batch| batch.sort_unstable());
        batches
    }

    /// Unpacks a batch until [`Self::close`], which spares each visit doing so.
    pub fn open(&mut self, batch: &[usize]) {
        if self.multipliers.packs() {
            self.multipliers.open(
                batch,
                &self.layout.blocks,
                Packing::new(&self.nodes, &self.settings),
            );
        }
    }

    pub fn close(&mut self, batch: &[usize]) {
        if self.multipliers.packs() {
            self.multipliers.save(&self.layout.blocks, Packing::new(&self.nodes, &self.settings));
            self.multipliers.close();
            self.messages.forget();
            // Packing rounds them.
            lock(&self.certified).outdate(batch.iter().copied());
        }
    }

    /// The part of a copy for each block of a batch.
    pub(super) fn split_copy<'a>(
        &self,
        batch: &[usize],
        mut copy: &'a mut [f32],
    ) -> Vec<&'a mut [f32]> {
        let len = |block: usize| self.layout.blocks[block].slots() * self.engine.vectors.stride;
        batch.iter().map(|&block| copy.split_off_mut(..len(block)).expect("a batch fits")).collect()
    }

    /// Makes each node's label in `labels` cheaper by `bias` typical costs. That changes the
    /// problem, so it is for a copy of the dual or before a rollback.
    pub fn bias_towards(&mut self, blocks: &[usize], labels: &[Label], bias: f32) {
        self.messages.forget();
        let (stride, bias) = (self.engine.vectors.stride, bias * self.settings.typical);
        map_each(zip!(self.multipliers.rows_of(blocks), blocks), |(rows, &block)| {
            for (node, members) in self.layout.blocks[block].nodes() {
                for &slot in members {
                    rows[slot as usize * stride + labels[node as usize] as usize] -=
                        bias / members.len() as f32;
                }
            }
        });
    }

    /// Runs `job`, and then undoes what it did to a batch.
    pub fn with_rollback<R>(&mut self, batch: &[usize], job: impl FnOnce(&mut Self) -> R) -> R {
        let (mut copies, cap, packs) = (take(&mut self.copies), self.cap, self.multipliers.packs());
        let copied = if packs { &[] } else { batch };
        let mut saved = self.split_copy(copied, &mut copies.saved);
        self.open(batch);
        map_each(zip!(&mut saved, self.multipliers.rows_of(copied)), |(to, rows)| {
            to.copy_from_slice(rows)
        });
        copies.saved_halos.resize_with(batch.len().max(copies.saved_halos.len()), Default::default);
        map_each(zip!(&mut copies.saved_halos, batch), |(halos, &block)| {
            (0..2).for_each(|side| halos[side].clone_from(&self.halos.sent(block, side)));
        });
        let outdated = lock(&self.certified).outdated.clone();
        self.global_factors().for_each(|factors| factors.save());

        let result = job(self);

        self.global_factors().for_each(|factors| factors.restore());
        lock(&self.certified).outdated = outdated;
        for (&block, halos) in zip!(batch, &mut copies.saved_halos) {
            (0..2).for_each(|side| {
                std::mem::swap(&mut *self.halos.sent(block, side), &mut halos[side])
            });
        }
        map_each(zip!(saved, self.multipliers.rows_of(copied)), |(from, rows)| {
            rows.copy_from_slice(from)
        });
        if packs {
            self.multipliers.close();
        }
        (self.cap, self.copies) = (cap, copies);
        self.messages.forget();
        result
    }
}
