use std::borrow::Cow;
use std::ops::ControlFlow;

use super::{Clique, CliqueCost, PatternSink, Site, Structure, all_tuples};
use crate::base::error::{Result, ensure, tuple};
use crate::model::costs::Costs;
use crate::model::domain::Domain;
use crate::model::nodes::Label;
use crate::model::span::Span;
use crate::model::vectors::Numbers;

/// Any cost for each labelling of the clique.
#[derive(Clone, Debug)]
pub struct Table {
    costs: Stored,
    /// The length of each member's axis.
    pub(crate) axes: Vec<usize>,
}

/// Tables for each clique are most of a model's memory, so they keep the precision they came in.
#[derive(Clone, Debug)]
enum Stored {
    Single(Costs<f32>),
    Double(Costs),
}

/// Compiles an expression once for each precision.
macro_rules! with_costs {
    ($stored:expr, |$costs:ident| $body:expr) => {
        match $stored {
            Stored::Single($costs) => $body,
            Stored::Double($costs) => $body,
        }
    };
}

impl Table {
    /// `costs` has shape `(cliques..., labels, ..., labels)`, with one label axis per member.
    ///
    /// Where label counts differ, an axis need only be as long as its nodes' counts.
    pub fn new(costs: impl Into<Costs>) -> Self {
        Self { costs: Stored::Double(costs.into()), axes: Vec::new() }
    }

    /// The same from a view of `f32`, which takes half the memory.
    pub fn from_f32(costs: impl Into<Costs<f32>>) -> Self {
        Self { costs: Stored::Single(costs.into()), axes: Vec::new() }
    }

    #[cfg(feature = "python")]
    pub(crate) fn shape(&self) -> &[usize] {
        with_costs!(&self.costs, |costs| costs.shape())
    }

    /// The costs in double precision, which may take a copy.
    pub(crate) fn costs(&self) -> Result<Cow<'_, Costs>> {
        Ok(match &self.costs {
            Stored::Single(costs) => Cow::Owned(costs.widened()?),
            Stored::Double(costs) => Cow::Borrowed(costs),
        })
    }

    /// All stored tables, one after another.
    #[inline(always)]
    pub(crate) fn entries(&self) -> Numbers<'_> {
        match &self.costs {
            Stored::Single(costs) => Numbers::Single(costs.all()),
            Stored::Double(costs) => Numbers::Double(costs.all()),
        }
    }

    /// Which of the stored tables a clique uses.
    #[inline(always)]
    pub(crate) fn index_of(&self, clique: usize) -> usize {
        with_costs!(&self.costs, |costs| costs.row_index(clique))
    }

    /// A clique's table, in C order.
    pub(crate) fn row(&self, clique: usize) -> Cow<'_, [f64]> {
        match &self.costs {
            Stored::Single(costs) => costs.row(clique).iter().copied().map(f64::from).collect(),
            Stored::Double(costs) => costs.row(clique).into(),
        }
    }

    #[inline(always)]
    fn entry(&self, clique: usize, index: usize) -> f64 {
        match &self.costs {
            Stored::Single(costs) => costs.row(clique)[index].into(),
            Stored::Double(costs) => costs.row(clique)[index],
        }
    }

    /// The cost of a pair whose members take `labels`, which the axes must hold.
    #[inline(always)]
    pub(crate) fn pair(&self, clique: usize, labels: [Label; 2]) -> f64 {
        self.entry(clique, labels[0] as usize * self.axes[1] + labels[1] as usize)
    }
}

impl CliqueCost for Table {
    fn structure(&self) -> Structure<'_> {
        Structure::Table(self)
    }

    fn place(&mut self, site: &Site) -> Result<()> {
        with_costs!(&self.costs, |costs| costs.check_copied("costs"))?;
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
        let shape = with_costs!(&self.costs, |costs| costs.shape());
        self.axes = shape[shape.len().saturating_sub(size)..].to_vec();
        let holds = |(axis, &needed)| (needed..=domain.labels).contains(axis);
        ensure!(
            self.axes.len() == size && self.axes.iter().zip(&needed).all(holds),
            "costs",
            "cliques of {size} nodes need a table whose last axes are {}, but its shape is {}",
            tuple(&needed),
            tuple(shape)
        );
        with_costs!(&mut self.costs, |costs| costs.bind("costs", site.grid, &self.axes))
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
        self.entry(clique.index, entry)
    }

    #[inline]
    fn span(&self, clique: usize, _size: usize) -> Span {
        with_costs!(&self.costs, |costs| costs.span(clique))
    }

    fn grain(&self, _domain: &Domain) -> f64 {
        with_costs!(&self.costs, |costs| costs.grain())
    }

    fn is_sparse(&self) -> bool {
        false
    }

    fn is_shared(&self) -> bool {
        with_costs!(&self.costs, |costs| costs.is_shared())
    }

    fn patterns(&self, _clique: &Clique, sink: PatternSink) -> ControlFlow<()> {
        all_tuples(&self.axes, sink)
    }

    fn pattern_costs(&self, clique: usize) -> Option<&[f64]> {
        match &self.costs {
            Stored::Single(_) => None,
            Stored::Double(costs) => Some(costs.row(clique)),
        }
    }
}
