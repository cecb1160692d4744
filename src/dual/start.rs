//! Starting the multipliers from another dual of the same pairs.

use rayon::prelude::*;

use super::Dual;
use super::multipliers::Packing;
use super::tuning::cap;
use crate::base::error::Result;
use crate::base::threads::{Interrupt, lock};
use crate::kernel::zip;

impl Dual {
    /// Moves cost between the strips of a new dual, which gives up unless all its slaves are strips.
    ///
    /// `amounts(term, node, row)` adds to `row` what the term's pairs give the node for each label.
    /// Each strip takes that back, and gets an equal part of what all the node's pairs give.
    pub fn start_from(
        &mut self,
        amounts: impl Fn(usize, u32, &mut [f64]) + Sync,
        interrupt: &Interrupt,
    ) -> Result<()> {
        if self.families.iter().any(|family| family.strips_of_window().is_none()) {
            return Ok(());
        }
        let (labels, stride) = (self.nodes.domain.labels, self.engine.vectors.stride);
        let (families, unit) = (&self.families, self.settings.unit);
        let packing = Packing::new(&self.nodes, &self.settings);
        let blocks = self.multipliers.split().into_par_iter();
        blocks.zip(&self.layout.blocks).try_for_each(|(mut part, block)| {
            let mut rows = part.edit(block, packing);
            let mut terms = vec![0; block.slots()];
            block
                .schedule
                .runs()
                .for_each(|(family, slots)| terms[slots].fill(families[family].term));
            let (mut given, mut mean) = (Vec::new(), vec![0.0; labels]);
            for (node, slots) in block.nodes() {
                given.clear();
                given.resize(slots.len() * labels, 0.0);
                mean.fill(0.0);
                for (&slot, given) in zip!(slots, given.chunks_mut(labels)) {
                    amounts(terms[slot as usize], node, given);
                    zip!(&mut mean, &*given)
                        .for_each(|(mean, own)| *mean += own / slots.len() as f64);
                }
                for (&slot, given) in zip!(slots, given.chunks(labels)) {
                    for (own, mean, given) in
                        zip!(&mut rows[slot as usize * stride..], &mean, given)
                    {
                        *own += (((mean - given) * unit) as f32).clamp(-cap::FIRST, cap::FIRST);
                    }
                }
            }
            interrupt.check()
        })?;
        lock(&self.certified).outdate(0..self.blocks());
        Ok(())
    }
}
