use super::{Clique, CliqueCost, Site, Structure};
use crate::base::error::{Result, ensure};
use crate::base::number::{grain, lesser};
use crate::model::costs::Costs;
use crate::model::domain::Domain;
use crate::model::nodes::Label;
use crate::model::span::Span;

/// The robust Pⁿ Potts potential of Kohli, Ladický and Torr (2008).
///
/// A clique pays `costs[l]` if all its nodes take label `l`. The cost rises linearly with the
/// number of nodes that do not, and reaches `default` at `truncation` of them. It pays the
/// least of this over all labels, and never more than `default`.
#[derive(Clone, Debug)]
pub struct RobustPnPotts {
    pub(crate) costs: Costs,
    pub(crate) default: Costs,
    pub(crate) truncation: Costs,
    cliques: usize,
}

impl RobustPnPotts {
    /// `costs` has shape `(cliques..., labels)`; the others have shape `(cliques...)`.
    pub fn new(
        costs: impl Into<Costs>,
        default: impl Into<Costs>,
        truncation: impl Into<Costs>,
    ) -> Self {
        Self {
            costs: costs.into(),
            default: default.into(),
            truncation: truncation.into(),
            cliques: 0,
        }
    }

    /// What each node that does not take `label` adds.
    #[inline]
    pub(crate) fn slope(&self, clique: usize, label: usize) -> f64 {
        (self.default.at(clique) - self.costs.row(clique)[label]) / self.truncation.at(clique)
    }
}

impl CliqueCost for RobustPnPotts {
    fn structure(&self) -> Structure<'_> {
        Structure::RobustPnPotts(self)
    }

    fn place(&mut self, site: &Site) -> Result<()> {
        self.costs.bind("costs", site.grid, &[site.domain.labels])?;
        self.default.bind("default", site.grid, &[])?;
        self.default.require("default", "finite", f64::is_finite)?;
        self.truncation.bind("truncation", site.grid, &[])?;
        self.truncation.require("truncation", "a finite number from 1e-9", |q| {
            (1e-9..f64::INFINITY).contains(&q)
        })?;
        self.cliques =
            if self.is_shared() { site.cliques.count().min(1) } else { site.cliques.count() };
        for clique in 0..self.cliques {
            let capped = self.costs.row(clique).iter().all(|&cost| cost <= self.default.at(clique));
            ensure!(capped, "costs", "clique {clique} has a cost above its default");
        }
        Ok(())
    }

    #[inline(always)]
    fn cost(&self, clique: &Clique, labels: &[Label]) -> f64 {
        let mut takers = vec![0usize; clique.domain.labels];
        labels.iter().for_each(|&label| takers[label as usize] += 1);
        let costs = self.costs.row(clique.index).iter().zip(takers).enumerate();
        costs
            .map(|(label, (cost, takers))| {
                cost + self.slope(clique.index, label) * (labels.len() - takers) as f64
            })
            .fold(self.default.at(clique.index), lesser)
    }

    #[inline]
    fn span(&self, clique: usize, _size: usize) -> Span {
        self.costs.span(clique).with(self.default.at(clique))
    }

    fn grain(&self, domain: &Domain) -> f64 {
        let slopes =
            (0..self.cliques).flat_map(|c| (0..domain.labels).map(move |l| self.slope(c, l)));
        grain(slopes).min(self.costs.grain()).min(self.default.grain())
    }

    fn is_sparse(&self) -> bool {
        false
    }

    fn is_shared(&self) -> bool {
        self.costs.is_shared() && self.default.is_shared() && self.truncation.is_shared()
    }

    fn is_symmetric(&self) -> bool {
        true
    }
}
