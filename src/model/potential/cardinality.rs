use super::{Clique, CliqueCost, Site, Structure};
use crate::base::error::{Result, ensure, tuple};
use crate::model::costs::Costs;
use crate::model::domain::Domain;
use crate::model::nodes::Label;
use crate::model::span::Span;

/// `costs[k]`, where `k` is the number of the clique's nodes that take `label`.
#[derive(Clone, Debug)]
pub struct Cardinality {
    pub(crate) costs: Costs,
    pub(crate) label: Label,
}

impl Cardinality {
    /// `costs` has shape `(cliques..., counts)`, with an entry for each count from 0 to the size
    /// of the largest clique. Further entries are not used.
    pub fn new(costs: impl Into<Costs>, label: Label) -> Self {
        Self { costs: costs.into(), label }
    }
}

impl CliqueCost for Cardinality {
    fn structure(&self) -> Structure<'_> {
        Structure::Count(self)
    }

    fn place(&mut self, site: &Site) -> Result<()> {
        let (label, labels) = (self.label, site.domain.labels);
        ensure!((label as usize) < labels, "label", "is {label}, but there are {labels} labels");
        let counts = self.costs.shape().last().copied().unwrap_or(0);
        let largest = site.cliques.largest();
        ensure!(
            counts > largest,
            "costs",
            "the last axis needs an entry for each count from 0 to {largest}, but the shape is {}",
            tuple(self.costs.shape())
        );
        self.costs.bind("costs", site.grid, &[counts])
    }

    #[inline(always)]
    fn cost(&self, clique: &Clique, labels: &[Label]) -> f64 {
        self.costs.row(clique.index)[labels.iter().filter(|&&label| label == self.label).count()]
    }

    #[inline]
    fn span(&self, clique: usize, size: usize) -> Span {
        Span::of(&self.costs.row(clique)[..=size])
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

    fn shrinks(&self) -> bool {
        true
    }

    fn is_symmetric(&self) -> bool {
        true
    }
}
