use std::ops::ControlFlow;

use super::{Clique, CliqueCost, PatternSink, Site, Structure, Taps};
use crate::base::error::{Result, ensure};
use crate::model::costs::Costs;
use crate::model::domain::Domain;
use crate::model::nodes::Label;
use crate::model::span::Span;

/// Beyond this the binomial taps cannot tell zero from rounding.
const MAX_DEGREE: usize = 16;

/// Equation 12 of the paper: nothing if the clique's values lie on a polynomial of `degree`
/// and no step between neighbours exceeds `max_step`; else `penalty`.
///
/// Its cliques have `degree + 2` nodes. Both tests allow for rounding in the values.
#[derive(Clone, Debug)]
pub struct PiecewisePolynomial {
    pub(crate) degree: usize,
    pub(crate) penalty: Costs,
    pub(crate) max_step: Option<f64>,
    pub(crate) taps: Taps,
}

impl PiecewisePolynomial {
    /// `penalty` is a number, or one per clique. `None` allows steps of any size.
    pub fn new(degree: usize, penalty: impl Into<Costs>, max_step: Option<f64>) -> Self {
        let mut filter = vec![1.0];
        for _ in 0..=degree.min(MAX_DEGREE) {
            filter.push(0.0);
            (1..filter.len()).rev().for_each(|i| filter[i] -= filter[i - 1]);
        }
        Self { degree, penalty: penalty.into(), max_step, taps: Taps::new(filter, max_step) }
    }
}

impl CliqueCost for PiecewisePolynomial {
    fn structure(&self) -> Structure<'_> {
        Structure::Polynomial(self)
    }

    fn place(&mut self, site: &Site) -> Result<()> {
        ensure!(
            self.degree <= MAX_DEGREE,
            "degree",
            "is {}, above the limit of {MAX_DEGREE}",
            self.degree
        );
        self.taps.place(site, self.name())?;
        self.penalty.bind("penalty", site.grid, &[])
    }

    #[inline(always)]
    fn cost(&self, clique: &Clique, labels: &[Label]) -> f64 {
        let fits =
            self.taps.response(clique, labels).is_some_and(|size| size <= self.taps.rounding);
        if fits { 0.0 } else { self.penalty.at(clique.index) }
    }

    #[inline]
    fn span(&self, clique: usize, _size: usize) -> Span {
        Span::of(&[0.0, self.penalty.at(clique)])
    }

    fn grain(&self, _domain: &Domain) -> f64 {
        self.penalty.grain()
    }

    fn is_shared(&self) -> bool {
        self.penalty.is_shared() && self.taps.shared_values
    }

    #[inline]
    fn default_cost(&self, clique: usize) -> f64 {
        self.penalty.at(clique)
    }

    fn patterns(&self, clique: &Clique, sink: PatternSink) -> ControlFlow<()> {
        self.taps.patterns(clique, self.taps.rounding, sink)
    }

    fn shares_patterns(&self) -> bool {
        self.taps.shared_values
    }
}
