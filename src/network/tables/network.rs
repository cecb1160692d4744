//! A hypergraph of dense cost tables, in flat arrays.

use std::ops::Range;

use crate::base::number::{LowerSum, Sum};
use crate::network::support::{Lists, least, min};

/// Nodes with unary costs, and factors with a dense table each. Costs add; `inf` forbids.
#[derive(Clone, Debug, Default)]
pub struct Network {
    unaries: Lists<f64>,
    scopes: Lists<u32>,
    tables: Lists<f64>,
}

impl Network {
    /// A network with no nodes and no factors.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a node with one label per entry of `unary`, and returns its index.
    pub fn add_node(&mut self, unary: &[f64]) -> u32 {
        self.unaries.push(unary);
        self.node_count() as u32 - 1
    }

    /// Adds a factor over distinct nodes, of which the last changes fastest in `table`.
    /// No cost may be NaN or `-inf`.
    pub fn add_factor(&mut self, scope: &[u32], table: &[f64]) {
        debug_assert_eq!(table.len(), self.table_size(scope));
        self.scopes.push(scope);
        self.tables.push(table);
    }

    /// The same nodes and unaries, with no factors.
    pub fn without_factors(&self) -> Self {
        Self { unaries: self.unaries.clone(), ..Self::default() }
    }

    pub fn node_count(&self) -> usize {
        self.unaries.len()
    }

    pub fn nodes(&self) -> Range<u32> {
        0..self.node_count() as u32
    }

    pub fn factors(&self) -> Range<usize> {
        0..self.scopes.len()
    }

    /// The number of costs stored.
    pub fn size(&self) -> usize {
        self.slot_count() + self.tables.items().len()
    }

    /// The number of labels of all nodes together.
    pub fn slot_count(&self) -> usize {
        self.unaries.items().len()
    }

    /// Where a node's labels lie in an array with one slot per label of the network.
    pub fn slots(&self, node: u32) -> Range<usize> {
        self.unaries.range(node as usize)
    }

    pub fn label_count(&self, node: u32) -> usize {
        let slots = self.slots(node);
        slots.end - slots.start
    }

    pub fn unary(&self, node: u32) -> &[f64] {
        &self.unaries[node as usize]
    }

    pub fn unary_mut(&mut self, node: u32) -> &mut [f64] {
        &mut self.unaries[node as usize]
    }

    pub fn scope(&self, factor: usize) -> &[u32] {
        &self.scopes[factor]
    }

    pub fn table(&self, factor: usize) -> &[f64] {
        &self.tables[factor]
    }

    pub fn table_mut(&mut self, factor: usize) -> &mut [f64] {
        &mut self.tables[factor]
    }

    /// Every unary, then every factor's table.
    pub fn all_costs(&self) -> impl Iterator<Item = &[f64]> {
        self.unaries.iter().chain(self.tables.iter())
    }

    /// The number of joint labels of `scope`, saturating.
    pub fn table_size(&self, scope: &[u32]) -> usize {
        let counts = scope.iter().map(|&node| self.label_count(node));
        counts.fold(1, usize::saturating_mul)
    }

    /// How far one label of `node` moves in a table over `scope`; 0 if it is not in the scope.
    pub fn stride(&self, scope: &[u32], node: u32) -> usize {
        let place = scope.iter().position(|&member| member == node);
        place.map_or(0, |place| self.table_size(&scope[place + 1..]))
    }

    /// The entry that `labels` selects in a table over `scope`.
    pub fn entry(&self, scope: &[u32], labels: &[u32]) -> usize {
        scope
            .iter()
            .fold(0, |entry, &node| entry * self.label_count(node) + labels[node as usize] as usize)
    }

    /// A factor's cost for each label of `node`, with its other nodes at `labels`.
    pub fn line(&self, factor: usize, node: u32, labels: &[u32]) -> impl Iterator<Item = f64> {
        let (mut first, mut stride) = (0, 0);
        for &member in self.scope(factor) {
            let count = self.label_count(member);
            (first, stride) = if member == node {
                (first * count, 1)
            } else {
                (first * count + labels[member as usize] as usize, stride * count)
            };
        }
        let table = self.table(factor);
        (0..self.label_count(node)).map(move |label| table[first + label * stride])
    }

    /// Adds such a line to `costs`, with each cost capped.
    pub fn add_line(&self, factor: usize, node: u32, labels: &[u32], cap: f64, costs: &mut [f64]) {
        let line = self.line(factor, node, labels);
        costs.iter_mut().zip(line).for_each(|(sum, cost)| *sum += min(cost, cap));
    }

    /// The cost that `labels` selects in each table.
    pub fn terms(&self, labels: &[u32]) -> impl Iterator<Item = f64> {
        let unaries = self.unaries.iter().zip(labels).map(|(unary, &label)| unary[label as usize]);
        let factors =
            self.factors().map(|factor| self.table(factor)[self.entry(self.scope(factor), labels)]);
        unaries.chain(factors)
    }

    pub fn energy(&self, labels: &[u32]) -> f64 {
        self.terms(labels).collect::<Sum>().value()
    }

    /// The sum of every table's least cost.
    pub fn trivial_bound(&self) -> f64 {
        self.all_costs().map(least).collect::<LowerSum>().lower()
    }

    /// The factors at each node.
    pub fn incidence(&self) -> Lists<u32> {
        let members =
            |factor| self.scope(factor).iter().map(move |&node| (node as usize, factor as u32));
        Lists::grouped(self.node_count(), self.factors().flat_map(members))
    }
}
