//! Constraints on many nodes, as tables that grow gently with the number of nodes.

use std::ops::ControlFlow;

use super::{Builder, MAX_PATTERNS};
use crate::model::nodes::Label;
use crate::model::term::{Term, weighted};

impl Builder<'_> {
    /// Adds patterns of any cost as a chain of nodes. Each says which prefix of a pattern the
    /// members so far spell, with label 0 for none. Returns whether that is smaller than `size`.
    pub(super) fn add_prefixes(
        &mut self,
        term: &Term,
        clique: usize,
        members: &[u32],
        size: f64,
    ) -> bool {
        let mut patterns = Vec::new();
        let mut listed = 0;
        let listing = term.potential.patterns(&term.clique(clique, members), &mut |pattern| {
            patterns.extend(
                self.choices(members, pattern).map(|it| (it, term.cost(clique, members, pattern))),
            );
            listed += 1;
            if listed > MAX_PATTERNS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        patterns.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        // The state of each pattern after each member.
        let mut states = vec![vec![1; patterns.len()]];
        for depth in 0..self.scope.len() {
            let (before, mut count) = (&states[depth], 0);
            let state = |at: usize| {
                let key = |at: usize| (before[at], patterns[at].0[depth]);
                count += usize::from(at == 0 || key(at) != key(at - 1));
                count
            };
            let after = (0..patterns.len()).map(state).collect();
            states.push(after);
        }
        let width = |depth: usize| states[depth].last().map_or(1, |last| last + 1);
        let entries = (0..self.scope.len())
            .map(|at| (width(at) * width(at + 1)) as f64 * self.counts[at] as f64);
        let entries: f64 = entries.sum();
        if listing.is_break() || entries > size {
            return false;
        }
        self.entries += entries;
        if self.entries > self.limit {
            return true;
        }
        let mut costs = vec![f64::INFINITY; width(0)];
        costs[width(0) - 1] = 0.0;
        let (mut state, mut node) = (width(0) - 1, self.network.add_node(&costs));
        self.start.push(state as u32);
        for (depth, (&place, &count)) in self.scope.iter().zip(&self.counts).enumerate() {
            let mut successors = vec![0; width(depth) * count];
            for (at, (choices, _)) in patterns.iter().enumerate() {
                successors[states[depth][at] * count + choices[depth]] = states[depth + 1][at];
            }
            self.table.clear();
            self.table.resize(successors.len() * width(depth + 1), f64::INFINITY);
            let rows = self.table.chunks_exact_mut(width(depth + 1)).zip(&successors);
            rows.for_each(|(row, &successor)| row[successor] = 0.0);
            costs = vec![0.0; width(depth + 1)];
            if depth + 1 == self.scope.len() {
                costs[0] = weighted(term.weights.at(clique), term.potential.default_cost(clique));
                states[depth + 1]
                    .iter()
                    .zip(&patterns)
                    .for_each(|(&at, pattern)| costs[at] = pattern.1);
            }
            let next = self.network.add_node(&costs);
            self.network.add_factor(&[node, place, next], &self.table);
            (state, node) = (successors[state * count + self.start[place as usize] as usize], next);
            self.start.push(state as u32);
        }
        true
    }

    /// The places of a pattern's labels among those of the free members; nothing if the
    /// restriction rules the pattern out.
    pub(super) fn choices(&self, members: &[u32], pattern: &[Label]) -> Option<Vec<usize>> {
        let choice = |(&node, &label): (&u32, &Label)| match self.free.place(node) {
            Some(place) => self.free.labels(place).binary_search(&label).ok().map(Some),
            None => (self.labels[node as usize] == label).then_some(None),
        };
        members
            .iter()
            .zip(pattern)
            .map(choice)
            .filter_map(|it| it.map_or(Some(None), |it| it.map(Some)))
            .collect()
    }
}
