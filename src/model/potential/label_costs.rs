use super::{Clique, CliqueCost, Site, Structure};
use crate::base::error::Result;
use crate::base::number::Sum;
use crate::model::costs::Costs;
use crate::model::domain::Domain;
use crate::model::nodes::Label;
use crate::model::span::Span;

/// `costs[l]`, once, for each label `l` that any node of the clique takes (Delong and others, 2012).
#[derive(Clone, Debug)]
pub struct LabelCosts {
    pub(crate) costs: Costs,
}

impl LabelCosts {
    /// `costs` is a number, or has shape `(cliques..., labels)`.
    pub fn new(costs: impl Into<Costs>) -> Self {
        Self { costs: costs.into() }
    }
}

impl CliqueCost for LabelCosts {
    fn structure(&self) -> Structure<'_> {
        Structure::LabelCosts(self)
    }

    fn place(&mut self, site: &Site) -> Result<()> {
        self.costs.bind("costs", site.grid, &[site.domain.labels])
    }

    fn cost(&self, clique: &Clique, labels: &[Label]) -> f64 {
        let costs = self.costs.row(clique.index);
        let mut is_used = vec![false; costs.len()];
        labels.iter().for_each(|&label| is_used[label as usize] = true);
        Sum::from_iter(costs.iter().zip(is_used).filter(|paid| paid.1).map(|paid| *paid.0)).value()
    }

    fn span(&self, clique: usize, size: usize) -> Span {
        if size == 0 {
            return Span::of(&[0.0]);
        }
        let (costs, single) = (self.costs.row(clique), self.costs.span(clique));
        let finite = || costs.iter().filter(|cost| cost.is_finite());
        let rewards = Sum::from_iter(finite().map(|cost| cost.min(0.0))).value();
        let fees = Sum::from_iter(finite().map(|cost| cost.max(0.0))).value();
        Span {
            least: if single.least < 0.0 { rewards } else { single.least },
            most: if single.most > 0.0 { fees } else { single.most },
            forbids: single.forbids,
        }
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
