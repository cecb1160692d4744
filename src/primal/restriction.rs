//! A model with few labels left at some nodes and one at the rest, as a network of tables.

use super::tabulation::{Builder, Restricted};
use crate::base::threads::Interrupt;
use crate::model::Model;
use crate::model::incidence::Incidence;
use crate::model::nodes::Label;
use crate::network::Selection;

/// How many table entries are made between looks at the interrupt.
const ENTRIES_PER_LOOK: f64 = 65_536.0;

/// The nodes that are free, and the labels that each may take.
#[derive(Default)]
pub struct Restriction(Selection);

impl Restriction {
    /// Every node, with all its labels.
    pub fn none(model: &Model) -> Self {
        let mut all = Self::default();
        (0..model.node_count() as u32)
            .for_each(|node| all.free(node, 0..model.nodes.domain.count(node) as Label));
        all
    }

    /// Lets `node` take any of `labels`. Nodes and labels must come in rising order.
    pub fn free(&mut self, node: u32, labels: impl IntoIterator<Item = Label>) {
        self.0.keep(node, labels);
    }

    /// The number of free nodes.
    pub fn len(&self) -> usize {
        self.0.nodes().len()
    }

    /// The model's nodes and labels for a labelling of the network.
    pub fn decode(&self, solved: &[u32]) -> impl Iterator<Item = (u32, Label)> {
        self.0.decode(solved)
    }

    /// The whole energy, with the other nodes held at `labels`; nothing if it has more than
    /// `limit` entries, or was interrupted.
    pub fn tabulate_all(
        &self,
        model: &Model,
        labels: &[Label],
        limit: usize,
        interrupt: &Interrupt,
    ) -> Option<Restricted> {
        let mut builder = Builder::new(&self.0, model, labels, limit);
        let held = (0..model.node_count() as u32).filter(|&node| self.0.place(node).is_none());
        held.for_each(|node| builder.constant.add(model.nodes.cost(node, labels[node as usize])));
        builder.constant.add(model.constant);
        for term in &model.terms {
            let (count, size) = (term.cliques.count(), term.cliques.largest() as f64);
            let piece =
                (ENTRIES_PER_LOOK / (model.labels() as f64).powf(size)).ceil().max(16.0) as usize;
            for first in (0..count).step_by(piece) {
                interrupt.check().ok()?;
                let cliques = first..count.min(first + piece);
                term.cliques
                    .for_each(cliques, |clique, members| builder.add(term, clique, members));
            }
        }
        builder.finish()
    }

    /// The part of the energy that the free nodes can change.
    pub fn tabulate_around(
        &self,
        model: &Model,
        incidence: &Incidence,
        labels: &[Label],
        limit: usize,
    ) -> Option<Restricted> {
        let mut builder = Builder::new(&self.0, model, labels, limit);
        let mut cliques = Vec::new();
        let mut buffer = Vec::new();
        self.0
            .nodes()
            .iter()
            .for_each(|&node| incidence.around(node, |term, clique| cliques.push((term, clique))));
        cliques.sort_unstable();
        cliques.dedup();
        for (term, clique) in cliques {
            let term = &model.terms[term];
            builder.add(term, clique, term.cliques.members(clique, &mut buffer));
        }
        builder.finish()
    }
}
