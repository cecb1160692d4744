//! Walking all chains of a block at once, level by level.

mod cache;
mod engine;
mod halo;
mod wavefront;

pub use self::cache::MessageCache;
pub use self::engine::Engine;
use self::engine::Memory;
pub use self::halo::Halos;
pub use self::wavefront::wavefront;
use super::layout::{Block, Level};
use crate::kernel::{Real, prefetch};
use crate::model::nodes::Label;
use crate::slave::{Action, Batch, Direction, Offset, Shift};

/// One thread's work on one block, within a pass.
pub struct Visit<'a, T: Real> {
    pub engine: &'a Engine<T>,
    pub memory: &'a mut Memory<T>,
    /// The block's own cells, to use in place of the thread's.
    pub kept: Option<&'a mut [T]>,
    pub halos: &'a Halos<T>,
    pub block: &'a Block,
    pub index: usize,
    pub temperature: T,
}

/// What happens to a level's nodes between the gather and the emit.
pub trait Update<T> {
    /// Whether messages go on with the rows that [`Self::apply`] leaves in `marginals`, in place
    /// of the multipliers.
    const EMITS_MARGINALS: bool = false;

    /// The block's multipliers.
    fn multipliers(&self) -> &[T];

    /// `marginals` has a row for each of the level's slots, and `scratch` room for one more.
    fn apply(
        &mut self,
        level: &Level,
        direction: Direction,
        marginals: &mut [T],
        scratch: &mut [T],
    );
}

impl<T: Real> Visit<'_, T> {
    /// Sends messages through the block without changing anything.
    pub fn pass(&mut self, action: Action, direction: Direction, multipliers: &[T]) -> Offset {
        let (block, mut total) = (self.block, Offset::default());

        self.receive(direction);
        for index in 0..block.schedule.levels() {
            if self.engine.prefetches && index + 2 < block.schedule.levels() {
                let soon = level(block, index + 2, direction).slots;
                let stride = self.engine.vectors.stride;
                prefetch(&multipliers[soon.start * stride..soon.end * stride]);
            }
            let offset =
                self.run(action, direction, &level(block, index, direction), Some(multipliers));
            total = total.plus(offset);
        }
        total
    }

    /// Solves a block of whole chains of one family: their minimum, and a label for each slot.
    pub fn minimise(&mut self, multipliers: &[T], labels: &mut [Label]) -> Offset {
        self.receive(Direction::Reverse);
        let slaves = &self.engine.slaves[self.block.schedule.ends[0].0 as usize];
        let slots = &self.block.schedule.slots;
        let memory = &mut *self.memory;
        let mut run = |action, direction| {
            let Memory { marginals, cells, scratch, .. } = memory;
            slaves.run(Batch {
                action,
                direction,
                temperature: T::ZERO,
                slots,
                shift: Shift::default(),
                multipliers,
                marginals,
                labels,
                cells,
                scratch,
            })
        };
        let minimum = run(Action::Total, Direction::Reverse);
        run(Action::Backtrack, Direction::Forward);
        minimum
    }

    /// Sends messages through the block and updates each node on the way. The cells must hold the
    /// messages of the opposite direction.
    pub fn sweep<U: Update<T>>(&mut self, direction: Direction, update: &mut U) {
        let block = self.block;
        self.receive(direction);
        for index in 0..block.schedule.levels() {
            let level = level(block, index, direction);
            self.run(Action::Gather, direction, &level, Some(update.multipliers()));
            update.apply(&level, direction, &mut self.memory.marginals, &mut self.memory.scratch);
            self.run(
                Action::Emit,
                direction,
                &level,
                (!U::EMITS_MARGINALS).then(|| update.multipliers()),
            );
        }
    }

    #[inline(always)]
    fn run(
        &mut self,
        action: Action,
        direction: Direction,
        level: &Level,
        multipliers: Option<&[T]>,
    ) -> Offset {
        let stride = self.engine.vectors.stride;
        let memory = &mut *self.memory;
        let mut total = Offset::default();
        let all_marginals = &mut *memory.marginals;
        let cells = self.kept.as_deref_mut().unwrap_or(&mut memory.cells);
        let scratch = &mut *memory.scratch;
        for (family, slots) in level.runs() {
            let marginals = &mut all_marginals[(slots.start - level.slots.start) * stride..];
            let (multipliers, marginals) = match multipliers {
                Some(all) => (&all[slots.start * stride..], marginals),
                None => (&*marginals, &mut [][..]),
            };
            let offset = self.engine.slaves[family].run(Batch {
                action,
                direction,
                temperature: self.temperature,
                slots: &self.block.schedule.slots[slots],
                shift: self.block.shift(family),
                multipliers,
                marginals,
                labels: &mut [],
                cells,
                scratch,
            });
            total = total.plus(offset);
        }
        total
    }

    /// Fills the cells beyond the chains' ends, and those where a walk in `direction` enters.
    fn receive(&mut self, direction: Direction) {
        let side = direction as usize;
        let cells = self.kept.as_deref_mut().unwrap_or(&mut self.memory.cells);
        for &(family, ends) in &self.block.schedule.ends {
            let slaves = &self.engine.slaves[family as usize];
            for (end, direction) in ends.into_iter().zip(Direction::BOTH) {
                let cell = &mut cells[end as usize..][..slaves.end_len()];
                cell.fill(T::ZERO);
                slaves.open(direction, cell);
            }
        }
        let border = &self.block.schedule.border_cells[side];
        for port in &self.block.ports[side] {
            let cells = &mut cells[port.cells.clone()];
            let sent = self.halos.sent(port.block, 1 - side);
            match sent.get(port.theirs..port.theirs + cells.len()) {
                Some(messages) => self.engine.copy(border, port.cells.start, messages, cells),
                None => cells.fill(T::ZERO),
            }
        }
    }

    /// Posts the messages with which the last walk, in `direction`, left the block.
    pub fn send(&self, direction: Direction) {
        let side = 1 - direction as usize;
        let cells = self.kept.as_deref().unwrap_or(&self.memory.cells);
        let (schedule, mut sent) = (&self.block.schedule, self.halos.sent(self.index, side));
        let border = schedule.borders[side].clone();
        if sent.len() != border.len() {
            *sent = vec![T::ZERO; border.len()];
        }
        self.engine.copy(&schedule.border_cells[side], border.start, &cells[border], &mut sent);
    }
}

#[inline(always)]
fn level(block: &Block, index: usize, direction: Direction) -> Level<'_> {
    block.schedule.level(if direction == Direction::Forward {
        index
    } else {
        block.schedule.levels() - 1 - index
    })
}
