use std::ops::ControlFlow;

use super::{Clique, CliqueCost, PatternSink, Site, Structure, all_tuples};
use crate::base::error::{Result, ensure, tuple};
use crate::model::costs::Costs;
use crate::model::domain::Domain;
use crate::model::nodes::Label;
use crate::model::span::Span;

/// Any cost for each labelling of the clique.
#[derive(Clone, Debug)]
pub struct Table {
    pub(crate) costs: Costs,
    /// The length of each member's axis.
    pub(crate) axes: Vec<usize>,
}

impl Table {
    /// `costs` has shape `(cliques..., labels, ..., labels)`, with one label axis per member.
    ///
    /// Where label counts differ, an axis need only be as long as its nodes' counts.
    pub fn new(costs: impl Into<Costs>) -> Self {
        Self { costs: costs.into(), axes: Vec::new() }
    }

    /// The cost of a pair whose members take `labels`, which the axes must hold.
    #[inline(always)]
    pub(crate) fn pair(&self, clique: usize, labels: [Label; 2]) -> f64 {
        self.costs.row(clique)[labels[0] as usize * self.axes[1] + labels[1] as usize]
    }
}

impl CliqueCost for Table {
    fn structure(&self) -> Structure<'_> {
        Structure::Table(self)
    }

    fn place(&mut self, site: &Site) -> Result<()> {
        let (size, domain) = (site.size(self.name())?, site.domain);
        let mut needed = vec![if domain.is_ragged() { 1 } else { domain.labels }; size];
        if domain.is_ragged() {
            site.cliques.for_each(0..site.cliques.count(), |_, members| {
                needed
                    .iter_mut()
                    .zip(members)
                    .for_each(|(most, &node)| *most = domain.count(node).max(*most));
            });
        }
        let shape = self.costs.shape();
        self.axes = shape[shape.len().saturating_sub(size)..].to_vec();
        let holds = |(axis, &needed)| (needed..=domain.labels).contains(axis);
        ensure!(
            self.axes.len() == size && self.axes.iter().zip(&needed).all(holds),
            "costs",
            "cliques of {size} nodes need a table whose last axes are {}, but its shape is {}",
            tuple(&needed),
            tuple(shape)
        );
        self.costs.bind("costs", site.grid, &self.axes)
    }

    #[inline(always)]
    fn cost(&self, clique: &Clique, labels: &[Label]) -> f64 {
        if let (&[a, b], &[rows, columns]) = (labels, &*self.axes) {
            let is_held = (a as usize) < rows && (b as usize) < columns;
            return if is_held { self.pair(clique.index, [a, b]) } else { f64::INFINITY };
        }
        let mut entry = 0;
        for (&label, &axis) in labels.iter().zip(&self.axes) {
            if label as usize >= axis {
                return f64::INFINITY;
            }
            entry = entry * axis + label as usize;
        }
        self.costs.row(clique.index)[entry]
    }

    #[inline]
    fn span(&self, clique: usize, _size: usize) -> Span {
        self.costs.span(clique)
    }

    fn grain(&self, _domain: &Domain) -> f64 {
        self.costs.grain()
    }

    fn is_sparse(&self) -> bool {
        false
    }

    fn is_shared(&self) -> bool {
        self.costs.is_shared()
    }

    fn patterns(&self, _clique: &Clique, sink: PatternSink) -> ControlFlow<()> {
        all_tuples(&self.axes, sink)
    }

    fn pattern_costs(&self, clique: usize) -> Option<&[f64]> {
        Some(self.costs.row(clique))
    }
}
