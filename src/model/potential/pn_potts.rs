use std::ops::ControlFlow;

use super::{Clique, CliqueCost, PatternSink, Site, Structure, dissent, uniform_tuples};
use crate::base::error::Result;
use crate::model::costs::Costs;
use crate::model::domain::Domain;
use crate::model::nodes::Label;
use crate::model::span::Span;

/// The Pⁿ Potts potential: `costs[l]` if all nodes of the clique take label `l`, else `default`.
#[derive(Clone, Debug)]
pub struct PnPotts {
    pub(crate) costs: Costs,
    pub(crate) default: Costs,
}

impl PnPotts {
    /// `costs` has shape `(cliques..., labels)` and `default` has shape `(cliques...)`.
    pub fn new(costs: impl Into<Costs>, default: impl Into<Costs>) -> Self {
        Self { costs: costs.into(), default: default.into() }
    }
}

impl CliqueCost for PnPotts {
    fn structure(&self) -> Structure<'_> {
        Structure::PnPotts(self)
    }

    fn place(&mut self, site: &Site) -> Result<()> {
        self.costs.bind("costs", site.grid, &[site.domain.labels])?;
        self.default.bind("default", site.grid, &[])
    }

    #[inline(always)]
    fn cost(&self, clique: &Clique, labels: &[Label]) -> f64 {
        match labels.first() {
            Some(&label) if dissent(labels) == 0 => self.costs.row(clique.index)[label as usize],
            _ => self.default.at(clique.index),
        }
    }

    #[inline]
    fn span(&self, clique: usize, _size: usize) -> Span {
        self.costs.span(clique).with(self.default.at(clique))
    }

    fn grain(&self, _domain: &Domain) -> f64 {
        self.costs.grain().min(self.default.grain())
    }

    fn is_shared(&self) -> bool {
        self.costs.is_shared() && self.default.is_shared()
    }

    fn is_symmetric(&self) -> bool {
        true
    }

    #[inline]
    fn default_cost(&self, clique: usize) -> f64 {
        self.default.at(clique)
    }

    fn patterns(&self, clique: &Clique, sink: PatternSink) -> ControlFlow<()> {
        uniform_tuples(clique, sink)
    }

    fn pattern_costs(&self, clique: usize) -> Option<&[f64]> {
        Some(self.costs.row(clique))
    }
}
