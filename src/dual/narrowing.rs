//! A copy of the dual in which each node has only its likeliest labels.
//!
//! Filters read values, not labels, so they work on any choice of labels for each node. With many
//! labels, a sweep of the copy is far quicker, and nearly as good a guide to a labelling.

use std::sync::Arc;

use super::tuning::narrowing::*;
use super::{Cover, Dual, Settings, UpdateRule};
use crate::base::arrays::map_each;
use crate::base::error::Result;
use crate::base::threads::Interrupt;
use crate::kernel::{Vectors, zip};
use crate::model::Model;
use crate::model::nodes::Label;
use crate::slave::{Direction, Shortlists};

/// Its multipliers are no bound, and label 0 is each node's in the labelling that it was made for.
pub struct Narrowed {
    pub dual: Dual,
    shortlists: Arc<Shortlists>,
}

impl Narrowed {
    /// Turns the copy's labels into the model's.
    pub fn widen(&self, labelled: &mut [(u32, Label)]) {
        for (node, label) in labelled {
            *label = self.shortlists.of(*node)[*label as usize];
        }
    }
}

impl Dual {
    /// A copy that keeps `labels`, ready for a pass in `direction`. Returns nothing if the terms
    /// do not allow one, if it would not pay, or if it was interrupted.
    pub fn narrowed(
        &self,
        model: &Model,
        labels: &[Label],
        direction: Direction,
        interrupt: &Interrupt,
    ) -> Result<Option<Narrowed>> {
        let len = LABELS[usize::from(model.labels() > LABELS[1])];
        let all = Vec::from_iter(0..self.blocks());
        let vectors = Vectors::widest(len, len);
        let works = self.families.iter().map(|family| family.narrowed_work(vectors));
        let work = works.sum::<Option<usize>>();
        if work.is_none_or(|work| LEAST_GAIN * work as f64 > self.work(&all) as f64) {
            return Ok(None);
        }
        let Some(likeliest) = self.shortlist(&all, (len, f32::INFINITY), interrupt) else {
            return Ok(None);
        };
        let shortlists = Arc::new(Shortlists::new(len, labels, &likeliest));
        let families =
            self.families.iter().filter_map(|family| family.narrowed(&shortlists, vectors));
        let cover = Cover::with_families(
            model,
            Settings { vectors, may_pack: false, ..self.settings },
            families.collect(),
            interrupt,
        )?;
        let Some(mut dual) = Self::blank(model, cover, interrupt)? else { return Ok(None) };
        dual.copy_multipliers(self, &shortlists);
        let messages_only = UpdateRule { damping: 0.0, ..UpdateRule::PLAIN };
        let sent = dual.average(&all, direction.opposite(), &messages_only, interrupt);
        Ok(sent.map(|_| Narrowed { dual, shortlists }))
    }

    /// Both duals have the same blocks, with their nodes and each node's slots in the same order.
    fn copy_multipliers(&mut self, wide: &Self, shortlists: &Shortlists) {
        let (stride, wide_stride) = (self.settings.vectors.stride, wide.settings.vectors.stride);
        let parts = self.layout.split(self.multipliers.all_mut(), stride);
        map_each(parts.into_iter().enumerate(), |(index, rows)| {
            let wide_rows = wide.rows(index);
            let blocks = [&self.layout, &wide.layout].map(|layout| &layout.blocks[index]);
            for ((node, slots), (_, wide_slots)) in zip!(blocks[0].nodes(), blocks[1].nodes()) {
                let labels = shortlists.of(node);
                for (&slot, &wide_slot) in zip!(slots, wide_slots) {
                    let row = &mut rows[slot as usize * stride..][..stride];
                    row.fill(f32::INFINITY);
                    for (place, &label) in labels.iter().enumerate() {
                        if place == 0 || label != labels[0] {
                            row[place] =
                                wide_rows[wide_slot as usize * wide_stride + label as usize];
                        }
                    }
                }
            }
        });
        self.cap = wide.cap;
    }
}
