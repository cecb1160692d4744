//! Functions that list some tuples and have a default. Memory follows the tuples: a function
//! becomes a table only if that is small.

use std::collections::BTreeMap;

use super::builder::{Builder, Form, table_size};
use super::exact::Cost;
use crate::base::error::Result;
use crate::base::memory;
use crate::model::nodes::Label;

/// A table may have this many entries, and [`ENTRIES_PER_NUMBER`] more for each number listed.
const SPARE_ENTRIES: usize = 256;
const ENTRIES_PER_NUMBER: usize = 16;

/// A function without its scope.
#[derive(Clone, Default)]
pub struct Sparse {
    pub shape: Vec<usize>,
    pub default: Cost,
    pub tuples: Vec<Label>,
    pub costs: Vec<Cost>,
}

impl Sparse {
    /// Starts a function on `scope`, with no tuples.
    pub fn reset(&mut self, builder: &Builder<Cost>, scope: &[u32], default: Cost) {
        self.shape.clear();
        self.shape.extend(scope.iter().map(|&variable| builder.label_count(variable)));
        self.default = default;
        self.tuples.clear();
        self.costs.clear();
    }

    /// Makes room for more tuples.
    pub fn reserve(&mut self, more: usize) -> Result<()> {
        memory::grow("the tuples", &mut self.tuples, more * self.shape.len(), 0)?;
        memory::grow("the tuples", &mut self.costs, more, 0)
    }

    pub fn add_to(&self, builder: &mut Builder<Cost>, scope: &[u32]) -> Result<()> {
        if self.is_small() {
            self.fill(builder.add(builder.table_form(scope), scope, self.default)?);
        } else {
            let (form, costs) = self.patterns()?;
            builder.add(form, scope, 0)?.copy_from_slice(&costs);
        }
        Ok(())
    }

    /// Stores the function once, as a group for `scope` and others of its shape to be placed in.
    pub fn share(&self, builder: &mut Builder<Cost>, scope: &[u32]) -> Result<usize> {
        if !self.is_small() {
            let (form, costs) = self.patterns()?;
            return builder.new_group(form, costs);
        }
        let mut costs = memory::reserved("a table", table_size(&self.shape))?;
        costs.resize(table_size(&self.shape), self.default);
        self.fill(&mut costs);
        builder.new_group(builder.table_form(scope), costs)
    }

    fn is_small(&self) -> bool {
        let numbers = self.tuples.len() + self.costs.len();
        table_size(&self.shape) <= SPARE_ENTRIES + ENTRIES_PER_NUMBER * numbers
    }

    /// Each tuple with its cost. Of a tuple that is listed twice the last counts, as in toulbar2.
    fn listed(&self) -> impl Iterator<Item = (&[Label], Cost)> {
        let arity = self.shape.len();
        let costs = self.costs.iter().enumerate();
        costs.map(move |(at, &cost)| (&self.tuples[at * arity..][..arity], cost))
    }

    fn fill(&self, table: &mut [Cost]) {
        for (tuple, cost) in self.listed() {
            let axes = tuple.iter().zip(&self.shape);
            table[axes.fold(0, |at, (&label, size)| at * size + label as usize)] = cost;
        }
    }

    fn patterns(&self) -> Result<(Form, Vec<Cost>)> {
        memory::check_fits("the tuples", (12 * self.tuples.len() + 64 * self.costs.len()) as f64)?;
        let mut cost_of = BTreeMap::new();
        cost_of.extend(self.listed());
        let tuples = cost_of.keys().copied().flatten().copied().collect();
        let costs = cost_of.into_values().chain([self.default]).collect();
        Ok((Form::Patterns { size: self.shape.len(), tuples }, costs))
    }
}
