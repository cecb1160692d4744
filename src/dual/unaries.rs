//! Sharing the unary costs out among the slaves.

use super::Dual;
use super::layout::{Block, Layout};
use super::multipliers::{Packing, Part};
use super::tuning::cap;
use crate::base::arrays::map_each;
use crate::base::threads::{Interrupt, lock};
use crate::kernel::{Job, Lanes, zip};
use crate::model::Model;
use crate::model::nodes::Nodes;

impl Dual {
    /// Gives each of a node's slots an equal part of its unary costs, unless it is interrupted.
    pub(super) fn share_unaries(&mut self, interrupt: &Interrupt) -> Option<()> {
        self.share(None, interrupt).map(drop)
    }

    /// Makes the multipliers sum to `model`'s unary costs, and keeps their differences. Returns
    /// the blocks in which the costs have changed, or nothing if it was interrupted.
    pub fn follow_unaries(&mut self, model: &Model, interrupt: &Interrupt) -> Option<Vec<usize>> {
        self.messages.forget();
        let old = std::mem::replace(&mut self.nodes, model.nodes.clone());
        self.share(Some(&old), interrupt)
    }

    fn share(&mut self, old: Option<&Nodes>, interrupt: &Interrupt) -> Option<Vec<usize>> {
        let (nodes, packing) = (&self.nodes, Packing::new(&self.nodes, &self.settings));
        let layout = &self.layout;
        let vectors = self.engine.vectors;
        let parts = zip!(self.multipliers.split(), &layout.blocks);
        let share = |(part, block): (Part, &Block)| {
            (!interrupt.is_due()).then(|| match part {
                Part::Plain(rows) => vectors.run(Share { packing, old, layout, block, rows }),
                // Packed multipliers are differences from equal parts, whatever the costs are.
                Part::Packed(_) => old.is_none_or(|old| {
                    block.nodes().any(|(node, _)| !nodes.is_unchanged(old, node))
                }),
            })
        };
        let is_changed: Vec<bool> = map_each(parts, share).into_iter().collect::<Option<_>>()?;
        let changed: Vec<usize> =
            (0..is_changed.len()).filter(|&block| is_changed[block]).collect();
        lock(&self.certified).outdate(changed.iter().copied());
        Some(changed)
    }
}

struct Share<'a> {
    packing: Packing<'a>,
    old: Option<&'a Nodes>,
    layout: &'a Layout,
    block: &'a Block,
    rows: &'a mut [f32],
}

impl Job<f32> for Share<'_> {
    type Output = bool;
    const LIGHT: bool = true;

    #[inline(always)]
    fn run(self, v: impl Lanes<f32>) -> bool {
        let stride = v.stride();
        let mut unary = vec![0.0; stride];
        let mut share = vec![0.0; stride];
        let mut mean = vec![0.0; stride];
        let mut is_changed = false;
        for (node, members) in self.block.nodes() {
            if self.old.is_some_and(|old| self.packing.nodes.is_unchanged(old, node)) {
                continue;
            }
            is_changed = true;
            let part = 1.0 / self.layout.siblings(self.block, node, members).0.len() as f64;
            self.packing.write_share(node, part, &mut unary, &mut share);
            let row = |slot: u32| slot as usize * stride..(slot as usize + 1) * stride;
            if self.old.is_none() {
                members.iter().for_each(|&slot| self.rows[row(slot)].copy_from_slice(&share));
                continue;
            }
            mean.fill(0.0);
            for &slot in members {
                zip!(&mut mean, &self.rows[row(slot)])
                    .for_each(|(mean, own)| *mean += own * part as f32);
            }
            // The differences at a label that was out of the question mean nothing.
            for &slot in members {
                for (own, &mean, share) in zip!(&mut self.rows[row(slot)], &mean, &share) {
                    *own = share + if mean.abs() < cap::FIRST { *own - mean } else { 0.0 };
                }
            }
        }
        is_changed
    }
}
