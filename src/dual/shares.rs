//! Reading off how the multipliers share the unary costs among the terms.

use super::Dual;
use super::tuning::cap;
use crate::kernel::zip;

impl Dual {
    /// Adds to each node's row of `rows` what each term's slaves hold of the node's unary costs,
    /// times `factor(term)`. Huge costs are cut off, so that the shares of a forbidden label cancel.
    pub fn add_shares(&self, factor: impl Fn(usize) -> f64, rows: &mut [f64]) {
        let (labels, stride) = (self.nodes.domain.labels, self.engine.vectors.stride);
        for (index, block) in self.layout.blocks.iter().enumerate() {
            let multipliers = self.rows(index);
            for (family, slots) in block.schedule.runs() {
                let factor = factor(self.families[family].term) / self.settings.unit;
                for slot in slots.filter(|_| factor != 0.0) {
                    let node = block.node(block.schedule.slots[slot].site.node) as usize;
                    let shares = &multipliers[slot * stride..];
                    for (sum, share) in zip!(&mut rows[node * labels..][..labels], shares) {
                        *sum += factor * f64::from(share.clamp(-cap::FIRST, cap::FIRST));
                    }
                }
            }
        }
    }
}
