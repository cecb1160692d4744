//! Writing cliques out as tables: in full, or through added nodes where that is smaller.

mod constraints;
mod labels;

use std::ops::ControlFlow;

use crate::base::number::{Sum, cheapest};
use crate::model::Model;
use crate::model::nodes::Label;
use crate::model::potential::{Structure, Table, all_tuples};
use crate::model::term::{Term, weighted};
use crate::network::{Network, Selection};

/// A larger table is worth a look at the potential's patterns instead.
const SMALL_TABLE: f64 = 256.0;
const MAX_PATTERNS: usize = 1 << 16;

/// A restriction's network. Its first nodes are the free ones.
pub struct Restricted {
    pub network: Network,
    /// The network's labelling that matches the model's, where the restriction allows it.
    pub start: Vec<u32>,
    /// What the rest costs, if the whole model was tabulated.
    pub constant: f64,
    pub entries: usize,
}

pub struct Builder<'a> {
    free: &'a Selection,
    labels: &'a [Label],
    network: Network,
    start: Vec<u32>,
    pub constant: Sum,
    entries: f64,
    limit: f64,
    /// For the clique at hand: its free members' positions, places and label counts.
    positions: Vec<usize>,
    scope: Vec<u32>,
    counts: Vec<usize>,
    tuple: Vec<Label>,
    table: Vec<f64>,
}

impl<'a> Builder<'a> {
    pub fn new(free: &'a Selection, model: &Model, labels: &'a [Label], limit: usize) -> Self {
        let mut network = Network::new();
        let mut start = Vec::with_capacity(free.nodes().len());
        let mut table = Vec::new();
        for (&node, place) in free.nodes().iter().zip(0..) {
            let choices = free.labels(place);
            table.clear();
            table.extend(choices.iter().map(|&label| model.nodes.cost(node, label)));
            network.add_node(&table);
            start.push(choices.binary_search(&labels[node as usize]).unwrap_or(0) as u32);
        }
        let (positions, scope, counts, tuple) = Default::default();
        let (constant, entries, limit) = (Sum::default(), network.size() as f64, limit as f64);
        Self {
            free,
            labels,
            network,
            start,
            constant,
            entries,
            limit,
            positions,
            scope,
            counts,
            tuple,
            table,
        }
    }

    pub fn finish(self) -> Option<Restricted> {
        let Self { network, start, constant, entries, limit, .. } = self;
        (entries <= limit).then(|| Restricted {
            network,
            start,
            constant: constant.value(),
            entries: entries as usize,
        })
    }

    pub fn add(&mut self, term: &Term, clique: usize, members: &[u32]) {
        if self.entries > self.limit || term.weights.at(clique) == 0.0 {
            return;
        }
        self.positions.clear();
        self.scope.clear();
        self.counts.clear();
        self.tuple.clear();
        for (position, &node) in members.iter().enumerate() {
            self.tuple.push(self.labels[node as usize]);
            if let Some(place) = self.free.place(node) {
                self.positions.push(position);
                self.scope.push(place);
                self.counts.push(self.free.labels(place).len());
            }
        }
        if self.scope.is_empty() {
            return self.constant.add(term.cost(clique, members, &self.tuple));
        }
        let size: f64 = self.counts.iter().map(|&count| count as f64).product();
        let weight = term.weights.at(clique);
        match term.structure() {
            _ if size <= SMALL_TABLE => {}
            Structure::Count(it) => {
                let costs = it.costs.row(clique);
                return self.add_counts(it.label, usize::MAX, |count| weight * costs[count]);
            }
            Structure::LabelCosts(it) if self.scope.len() > 2 => {
                return self.add_label_costs(it.costs.row(clique), weight).unwrap_or_default();
            }
            Structure::AllDifferent(it) => {
                return self.add_all_different(it.free).unwrap_or_default();
            }
            Structure::RobustPnPotts(it) if weight > 0.0 && self.scope.len() > 2 => {
                return self.add_robust(it, clique, weight).unwrap_or_default();
            }
            _ => {}
        }
        let stored = match term.structure() {
            Structure::Table(table) => Some(table),
            _ => None,
        };
        if size > SMALL_TABLE && stored.is_none() && self.add_patterns(term, clique, members, size)
        {
            return;
        }
        self.entries += size;
        if self.entries > self.limit {
            return;
        }
        self.table.clear();
        let is_whole = |table: &&Table| {
            table.axes == self.counts
                && self.scope.iter().zip(&self.counts).all(|(&place, &count)| {
                    self.free.labels(place)[count - 1] as usize + 1 == count
                })
        };
        if let Some(table) = stored.filter(is_whole) {
            self.table.extend(table.row(clique).iter().map(|cost| weight * cost));
        } else {
            let _ = all_tuples(&self.counts, &mut |choices| {
                for ((&position, &place), &choice) in
                    self.positions.iter().zip(&self.scope).zip(choices)
                {
                    self.tuple[position] = self.free.labels(place)[choice as usize];
                }
                self.table.push(term.cost(clique, members, &self.tuple));
                ControlFlow::Continue(())
            });
        }
        self.network.add_factor(&self.scope, &self.table);
    }

    /// Adds a tree of nodes that count the members with the label `counted`, up to `most`: entries
    /// cubic in that number. `cost` must be constant from there on.
    fn add_counts(&mut self, counted: Label, most: usize, cost: impl Fn(usize) -> f64) {
        let counts = |labels: &[Label]| {
            Vec::from_iter(labels.iter().map(|&label| usize::from(label == counted)))
        };
        let held = counts(&self.tuple).iter().sum::<usize>()
            - self.positions.iter().filter(|&&at| self.tuple[at] == counted).count();
        // Each counter's node, and the count that each of its labels stands for.
        let mut counters: Vec<(u32, Vec<usize>)> =
            self.scope.iter().map(|&place| (place, counts(self.free.labels(place)))).collect();
        counters.retain(|counter| counter.1.contains(&1));
        counters.sort_unstable();
        while counters.len() > 2 {
            let sums = counters.chunks(2).map(|pair| match pair {
                [first, second] => self.add_sum(first, second, most),
                odd => Some(odd[0].clone()),
            });
            let Some(sums) = sums.collect() else { return };
            counters = sums;
        }
        let (scope, counts): (Vec<u32>, Vec<Vec<usize>>) = counters.into_iter().unzip();
        let totals = counts.iter().fold(vec![held], |totals, counts| {
            totals.iter().flat_map(|total| counts.iter().map(move |count| total + count)).collect()
        });
        self.entries += totals.len() as f64;
        self.network.add_factor(&scope, &Vec::from_iter(totals.iter().map(|&total| cost(total))));
    }

    /// A counter that holds the sum of two others, up to `most`; nothing if it passes the limit.
    fn add_sum(
        &mut self,
        (first, ones): &(u32, Vec<usize>),
        (second, others): &(u32, Vec<usize>),
        most: usize,
    ) -> Option<(u32, Vec<usize>)> {
        let sums = most.min(ones.iter().max()? + others.iter().max()?) + 1;
        self.entries += ones.len() as f64 * others.len() as f64 * sums as f64;
        if self.entries > self.limit {
            return None;
        }
        self.table.clear();
        for sum in ones.iter().flat_map(|one| others.iter().map(move |other| most.min(one + other)))
        {
            self.table
                .extend((0..sums).map(|label| if label == sum { 0.0 } else { f64::INFINITY }));
        }
        let node = self.network.add_node(&vec![0.0; sums]);
        self.network.add_factor(&[*first, *second, node], &self.table);
        let start = |node: u32| self.start[node as usize] as usize;
        self.start.push(most.min(ones[start(*first)] + others[start(*second)]) as u32);
        Some((node, Vec::from_iter(0..sums)))
    }

    /// Adds a node that picks one of the clique's patterns, or the default, and makes the members
    /// follow it. Returns whether that is exact, and smaller than the table.
    fn add_patterns(&mut self, term: &Term, clique: usize, members: &[u32], size: f64) -> bool {
        let (weight, width) = (term.weights.at(clique), self.counts.iter().sum::<usize>() as f64);
        if !term.potential.is_sparse() {
            return false;
        }
        if term.exceeds_default(clique, term.span(clique)) {
            return self.add_prefixes(term, clique, members, size);
        }
        let mut costs = vec![weighted(weight, term.potential.default_cost(clique))];
        let mut picks = Vec::new();
        let mut listed = 0;
        let listing = term.potential.patterns(&term.clique(clique, members), &mut |pattern| {
            if let Some(choices) = self.choices(members, pattern) {
                picks.extend(choices);
                costs.push(term.cost(clique, members, pattern));
            }
            listed += 1;
            let too_many = listed > MAX_PATTERNS || costs.len() as f64 * width > size;
            if too_many { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        if listing.is_break() {
            return false;
        }
        self.entries += costs.len() as f64 * width;
        if costs.len() == 1 {
            self.network.add_factor(&[], &costs);
        } else if self.entries <= self.limit {
            let (picker, picks) = (self.network.add_node(&costs), picks.chunks(self.scope.len()));
            for (member, (&place, &count)) in self.scope.iter().zip(&self.counts).enumerate() {
                self.table.clear();
                self.table.resize(count, 0.0);
                for (pick, cost) in picks.clone().zip(&mut costs[1..]) {
                    self.table.extend(
                        (0..count).map(
                            |choice| {
                                if choice == pick[member] { 0.0 } else { f64::INFINITY }
                            },
                        ),
                    );
                    if pick[member] != self.start[place as usize] as usize {
                        *cost = f64::INFINITY;
                    }
                }
                self.network.add_factor(&[picker, place], &self.table);
            }
            self.start.push(cheapest(&costs) as u32);
        }
        true
    }
}
