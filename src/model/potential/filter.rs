use std::ops::ControlFlow;

use super::{Clique, CliqueCost, PatternSink, Site, Structure, Taps};
use crate::base::error::Result;
use crate::base::number::{greater, lesser};
use crate::model::costs::Costs;
use crate::model::domain::Domain;
use crate::model::nodes::Label;
use crate::model::span::Span;

/// Equation 13 of the paper: `min(scale * |filter · values|, cap)` if no step between
/// neighbouring members exceeds `max_step`; else `cap`.
///
/// `[1, -1]` gives the truncated linear pairwise term, and `[1, -2, 1]` a second-order prior.
#[derive(Clone, Debug)]
pub struct TruncatedFilter {
    pub(crate) filter: Costs,
    pub(crate) cap: Costs,
    pub(crate) scale: Costs,
    pub(crate) max_step: Option<f64>,
    pub(crate) taps: Taps,
    /// No clique is below its cap with a larger response.
    pub(crate) reach: f64,
}

impl TruncatedFilter {
    /// A filter with scale 1 and no limit on steps. `cap` is a number, or one per clique.
    pub fn new(filter: impl Into<Costs>, cap: impl Into<Costs>) -> Self {
        Self::with(filter.into(), cap.into(), 1.0.into(), None)
    }

    pub(crate) fn with(filter: Costs, cap: Costs, scale: Costs, max_step: Option<f64>) -> Self {
        let taps = Taps::new(filter.all().to_vec(), max_step);
        Self { filter, cap, scale, max_step, taps, reach: 0.0 }
    }

    /// Sets the cost of a unit of response: a number, or one per clique.
    pub fn scale(self, scale: impl Into<Costs>) -> Self {
        Self { scale: scale.into(), ..self }
    }

    /// Sets the largest step between neighbouring members that can cost less than the cap.
    pub fn max_step(self, max_step: f64) -> Self {
        Self::with(self.filter, self.cap, self.scale, Some(max_step))
    }
}

impl CliqueCost for TruncatedFilter {
    fn structure(&self) -> Structure<'_> {
        Structure::Filter(self)
    }

    fn place(&mut self, site: &Site) -> Result<()> {
        self.filter.check_copied("filter")?;
        self.taps.place(site, self.name())?;
        site.check_box("filter", self.filter.shape())?;
        self.cap.bind("cap", site.grid, &[])?;
        self.cap.require("cap", "at least 0", |cap| cap >= 0.0)?;
        self.scale.bind("scale", site.grid, &[])?;
        self.scale.require("scale", "0 to 1e50", |scale| (0.0..=1e50).contains(&scale))?;
        let distinct =
            if self.cap.is_shared() && self.scale.is_shared() { 1 } else { site.cliques.count() };
        let reaches = (0..distinct).map(|clique| self.cap.at(clique) / self.scale.at(clique));
        self.reach = reaches.fold(0.0, greater) * (1.0 + 1e-12);
        Ok(())
    }

    #[inline(always)]
    fn cost(&self, clique: &Clique, labels: &[Label]) -> f64 {
        let (cap, scale) = (self.cap.at(clique.index), self.scale.at(clique.index));
        self.taps.response(clique, labels).map_or(cap, |response| lesser(scale * response, cap))
    }

    #[inline]
    fn span(&self, clique: usize, _size: usize) -> Span {
        let cap = self.cap.at(clique);
        let steepest = lesser(self.scale.at(clique) * self.taps.largest, cap);
        Span::of(&[0.0, steepest, if self.taps.max_step.is_finite() { cap } else { 0.0 }])
    }

    fn grain(&self, domain: &Domain) -> f64 {
        let response = self.filter.grain() * domain.values.grain;
        self.cap.grain().min(self.scale.grain() * response)
    }

    fn is_shared(&self) -> bool {
        self.cap.is_shared() && self.scale.is_shared() && self.taps.shared_values
    }

    #[inline]
    fn default_cost(&self, clique: usize) -> f64 {
        self.cap.at(clique)
    }

    fn patterns(&self, clique: &Clique, sink: PatternSink) -> ControlFlow<()> {
        self.taps.patterns(clique, self.reach, sink)
    }

    fn shares_patterns(&self) -> bool {
        self.taps.shared_values
    }
}
