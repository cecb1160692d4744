//! What each label of each node costs.

use std::ops::Range;
use std::sync::Arc;

use super::domain::Domain;
use super::unary::{Unary, cheapest};

/// A label's index. Nodes are numbered in C order, with the same type.
pub type Label = u32;

/// Marks a node that is not fixed.
pub(super) const FREE: Label = Label::MAX;

/// The nodes with their unary costs, after label counts, the mask and fixed labels.
#[derive(Clone, Debug)]
pub struct Nodes {
    pub domain: Arc<Domain>,
    /// Shared, so that a copy of the model is cheap.
    pub unary: Arc<Unary>,
    /// Whether each node is in the model; empty if all are.
    pub mask: Vec<bool>,
    /// Each node's fixed label or [`FREE`]; empty if none is fixed.
    pub fixed: Vec<Label>,
}

impl Nodes {
    #[inline(always)]
    pub fn is_masked(&self, node: u32) -> bool {
        self.mask.get(node as usize) == Some(&false)
    }

    /// Overwrites the masked nodes' rows with another node's, so that what they held is never
    /// checked or measured. An array without a row for each node stays as it is.
    pub(super) fn replace_masked_rows<T: Copy>(&self, rows: &mut [T], width: usize) {
        let kept = self.mask.iter().position(|&is_in| is_in);
        let Some(kept) = kept.filter(|_| rows.len() == self.mask.len() * width) else { return };
        for node in (0..self.mask.len()).filter(|&node| !self.mask[node]) {
            rows.copy_within(kept * width..(kept + 1) * width, node * width);
        }
    }

    #[inline(always)]
    fn fixed(&self, node: u32) -> Option<Label> {
        self.fixed.get(node as usize).copied().filter(|&label| label != FREE)
    }

    /// One label's unary cost. A node that is left out has label 0 alone, for free.
    #[inline(always)]
    pub fn cost(&self, node: u32, label: Label) -> f64 {
        if self.is_masked(node) {
            return if label == 0 { 0.0 } else { f64::INFINITY };
        }
        let barred = self.fixed(node).is_some_and(|fixed| fixed != label);
        if barred || label as usize >= self.domain.count(node) {
            return f64::INFINITY;
        }
        self.unary.at(node as usize * self.domain.labels + label as usize)
    }

    /// Writes a node's unary costs to `row`, and infinity beyond its labels.
    #[inline(always)]
    pub fn write_costs(&self, node: u32, row: &mut [f64]) {
        if let Some(only) = if self.is_masked(node) { Some(0) } else { self.fixed(node) } {
            row.fill(f64::INFINITY);
            row[only as usize] = self.cost(node, only);
            return;
        }
        let (row, beyond) = row.split_at_mut(self.domain.count(node));
        self.unary.write(node as usize * self.domain.labels, row);
        beyond.fill(f64::INFINITY);
    }

    /// Those of `nodes` whose costs are not just the stored ones. Passes over many nodes read the
    /// stored costs, which is quick, and then mend these.
    fn restricted(&self, nodes: Range<usize>) -> impl Iterator<Item = u32> {
        let are_all_free =
            self.mask.is_empty() && self.fixed.is_empty() && !self.domain.is_ragged();
        let nodes = if are_all_free { 0..0 } else { nodes.start as u32..nodes.end as u32 };
        nodes.filter(|&node| {
            self.is_masked(node)
                || self.fixed(node).is_some()
                || self.domain.count(node) < self.domain.labels
        })
    }

    /// Writes the costs of `labels` for the nodes from `first` on.
    pub(super) fn write_chosen_costs(&self, first: usize, labels: &[Label], costs: &mut [f64]) {
        self.unary.write_chosen(first, self.domain.labels, labels, costs);
        for node in self.restricted(first..first + labels.len()) {
            let at = node as usize - first;
            costs[at] = self.cost(node, labels[at]);
        }
    }

    /// Writes the cheapest label, and its cost, for the nodes from `first` on.
    pub(super) fn write_cheapest(&self, first: usize, labels: &mut [Label], leasts: &mut [f64]) {
        self.unary.write_cheapest(first, self.domain.labels, labels, leasts);
        let mut row = Vec::new();
        for node in self.restricted(first..first + labels.len()) {
            row.resize(self.domain.count(node), 0.0);
            self.write_costs(node, &mut row);
            let at = node as usize - first;
            (labels[at], leasts[at]) = cheapest(&row);
        }
    }

    /// Whether a node has the same unary costs in `other`, a copy of these nodes made earlier.
    #[inline(always)]
    pub fn is_unchanged(&self, other: &Self, node: u32) -> bool {
        let is_same = |label| self.cost(node, label) == other.cost(node, label);
        match Arc::ptr_eq(&self.unary, &other.unary) {
            true => self.fixed(node) == other.fixed(node),
            false => (0..self.domain.labels as Label).all(is_same),
        }
    }
}
