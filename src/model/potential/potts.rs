use std::ops::ControlFlow;

use super::{
    Clique, CliqueCost, PatternSink, Site, Structure, ValuePotts, dissent, uniform_tuples,
};
use crate::base::error::Result;
use crate::model::costs::Costs;
use crate::model::domain::Domain;
use crate::model::energy;
use crate::model::nodes::Label;
use crate::model::span::Span;
use crate::model::term::Term;

/// Nothing if all nodes of the clique, usually two, have the same label; else `penalty`.
#[derive(Clone, Debug)]
pub struct Potts {
    pub(crate) penalty: Costs,
}

impl Potts {
    /// `penalty` is a number, or one per clique.
    pub fn new(penalty: impl Into<Costs>) -> Self {
        Self { penalty: penalty.into() }
    }

    /// Compares what the labels stand for, so that each node can have its own few out of many.
    pub fn by_value(self) -> ValuePotts {
        ValuePotts::new(self.penalty)
    }
}

impl CliqueCost for Potts {
    fn structure(&self) -> Structure<'_> {
        Structure::Potts(self)
    }

    fn place(&mut self, site: &Site) -> Result<()> {
        self.penalty.bind("penalty", site.grid, &[])
    }

    #[inline(always)]
    fn cost(&self, clique: &Clique, labels: &[Label]) -> f64 {
        if dissent(labels) == 0 { 0.0 } else { self.penalty.at(clique.index) }
    }

    /// Comparing labels and looking up penalties run on vectors only in separate loops.
    fn write_costs(&self, term: &Term, first: usize, labelling: &[Label], costs: &mut [f64]) {
        // Labels are below 2^31, and only a signed number converts in one instruction.
        energy::write_costs(term, first, labelling, costs, |_, labels| {
            f64::from(dissent(labels) as i32)
        });
        self.penalty.update(
            first,
            costs,
            |penalty, dissent| if dissent == 0.0 { 0.0 } else { penalty },
        );
    }

    #[inline]
    fn span(&self, clique: usize, _size: usize) -> Span {
        Span::of(&[0.0, self.penalty.at(clique)])
    }

    fn grain(&self, _domain: &Domain) -> f64 {
        self.penalty.grain()
    }

    fn is_shared(&self) -> bool {
        self.penalty.is_shared()
    }

    fn is_symmetric(&self) -> bool {
        true
    }

    #[inline]
    fn default_cost(&self, clique: usize) -> f64 {
        self.penalty.at(clique)
    }

    fn patterns(&self, clique: &Clique, sink: PatternSink) -> ControlFlow<()> {
        uniform_tuples(clique, sink)
    }
}
