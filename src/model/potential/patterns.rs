use std::ops::ControlFlow;

use ndarray::{ArrayD, ArrayView, Dimension};

use super::{Clique, CliqueCost, PatternSink, Site, Structure};
use crate::base::arrays::copy;
use crate::base::error::{Result, ensure, refuse, tuple};
use crate::model::costs::{Costs, check_copied};
use crate::model::domain::Domain;
use crate::model::nodes::Label;
use crate::model::span::Span;

/// A cost for each of a few listed labellings, and `default` for all others.
///
/// Memory and time follow the number of patterns. A pattern may cost more than the default.
#[derive(Clone, Debug)]
pub struct Patterns {
    /// In C order.
    pub(crate) patterns: ArrayD<Label>,
    /// The size of patterns that there was no memory to copy.
    missing_bytes: Option<f64>,
    size: usize,
    /// The patterns' indices in lexicographic order.
    sorted: Vec<u32>,
    pub(crate) costs: Costs,
    pub(crate) default: Costs,
}

impl Patterns {
    /// `patterns` has shape `(patterns, members)` or `(patterns, window...)`, `costs` has shape
    /// `(cliques..., patterns)` and `default` has shape `(cliques...)`.
    pub fn new<D: Dimension>(
        patterns: ArrayView<Label, D>,
        costs: impl Into<Costs>,
        default: impl Into<Costs>,
    ) -> Self {
        let (shape, size) = (patterns.shape(), patterns.shape().iter().skip(1).product());
        let (patterns, missing_bytes) = match copy("the patterns", patterns.view().into_dyn()) {
            Ok(labels) => (ArrayD::from_shape_vec(shape, labels).expect("same size"), None),
            Err(_) => (ArrayD::zeros(vec![0]), Some(4.0 * patterns.len() as f64)),
        };
        let (costs, default) = (costs.into(), default.into());
        Self { patterns, missing_bytes, size, sorted: Vec::new(), costs, default }
    }

    /// A function from a pattern's index to its labels.
    #[inline]
    fn lookup<'a>(&'a self) -> impl Fn(u32) -> &'a [Label] {
        let labels = self.patterns.as_slice().expect("C order");
        move |index| &labels[index as usize * self.size..][..self.size]
    }

    /// The patterns' indices in lexicographic order; an error if two are the same.
    fn sort(&self) -> Result<Vec<u32>> {
        let pattern = self.lookup();
        let mut sorted: Vec<u32> = (0..self.patterns.shape()[0] as u32).collect();
        sorted.sort_by_key(|&index| pattern(index));
        if let Some(pair) = sorted.windows(2).find(|pair| pattern(pair[0]) == pattern(pair[1])) {
            refuse!("patterns", "pattern {} is a duplicate of pattern {}", pair[1], pair[0]);
        }
        Ok(sorted)
    }
}

impl CliqueCost for Patterns {
    fn structure(&self) -> Structure<'_> {
        Structure::Patterns(self)
    }

    fn place(&mut self, site: &Site) -> Result<()> {
        check_copied("patterns", self.missing_bytes)?;
        let (size, labels) = (site.size(self.name())?, site.domain.labels);
        let shape = self.patterns.shape();
        ensure!(
            shape.len() >= 2 && self.size == size,
            "patterns",
            "expected shape (patterns, {size}) for cliques of {size} nodes, but got {}",
            tuple(shape)
        );
        site.check_box("patterns", &shape[1..])?;
        let mut entries = self.patterns.iter().enumerate();
        if let Some((at, label)) = entries.find(|&(_, &label)| label as usize >= labels) {
            let index = at / size;
            refuse!(
                "patterns",
                "pattern {index} holds label {label}, but there are {labels} labels"
            );
        }
        self.sorted = self.sort()?;
        self.costs.bind("costs", site.grid, &shape[..1])?;
        self.default.bind("default", site.grid, &[])
    }

    #[inline(always)]
    fn cost(&self, clique: &Clique, labels: &[Label]) -> f64 {
        let pattern = self.lookup();
        match self.sorted.binary_search_by_key(&labels, |&index| pattern(index)) {
            Ok(at) => self.costs.row(clique.index)[self.sorted[at] as usize],
            Err(_) => self.default.at(clique.index),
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

    #[inline]
    fn default_cost(&self, clique: usize) -> f64 {
        self.default.at(clique)
    }

    fn patterns(&self, _clique: &Clique, sink: PatternSink) -> ControlFlow<()> {
        (0..self.sorted.len() as u32).map(self.lookup()).try_for_each(sink)
    }

    fn pattern_costs(&self, clique: usize) -> Option<&[f64]> {
        Some(self.costs.row(clique))
    }
}
