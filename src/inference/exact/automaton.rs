//! A large clique as a chain of small tables, through an automaton that reads its members' labels.
//!
//! The automaton is deterministic, so each labelling has one path and is summed once. Two prefixes
//! lead to one state only if every ending gives them the same cost.

use std::collections::HashMap;
use std::ops::ControlFlow;

use crate::model::nodes::Label;
use crate::model::potential::Structure;
use crate::model::term::Term;
use crate::network::Network;
use crate::network::sums::{Meter, Metered, Mixed};

/// A listing of more patterns gives states too many for their tables.
const MAX_PATTERNS: usize = 1 << 13;
/// The state in which members that should agree do not.
const MIXED: u32 = u32::MAX;

type State = Vec<u32>;

/// A clique, and the labels that each member may take.
pub struct Reader<'a> {
    term: &'a Term,
    clique: usize,
    members: &'a [u32],
    choices: &'a [&'a [Label]],
    /// The members' positions as they are read: those without a choice first.
    order: Vec<usize>,
    /// For a potential that is known only by its patterns: those, in that order and sorted.
    patterns: Vec<Vec<Label>>,
}

/// For each member with a choice, the next state from each state and label.
pub struct Automaton {
    steps: Vec<(Vec<u32>, usize)>,
    /// For the last such member, the cost instead.
    costs: Vec<f64>,
    pub entries: f64,
}

impl<'a> Reader<'a> {
    /// Returns nothing if the potential has no form that keeps the states few.
    pub fn new(
        term: &'a Term,
        clique: usize,
        members: &'a [u32],
        choices: &'a [&'a [Label]],
    ) -> Option<Self> {
        let mut order: Vec<usize> = (0..members.len()).collect();
        order.sort_by_key(|&position| choices[position].len() > 1);
        let mut reader = Self { term, clique, members, choices, order, patterns: Vec::new() };
        if reader.count(&State::new(), 0, choices[0][0]).is_some() {
            return Some(reader);
        }
        if !term.potential.is_sparse() {
            return None;
        }
        let mut listed = 0;
        let listing = term.potential.patterns(&term.clique(clique, members), &mut |pattern| {
            if pattern.iter().zip(choices).all(|(label, own)| own.binary_search(label).is_ok()) {
                reader.patterns.push(reader.order.iter().map(|&at| pattern[at]).collect());
            }
            listed += 1;
            let is_long = reader.patterns.len() > MAX_PATTERNS || listed > 64 * MAX_PATTERNS;
            if is_long { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        reader.patterns.sort_unstable();
        listing.is_continue().then_some(reader)
    }

    /// The next state of a potential that only counts or compares labels. The first is empty.
    fn count(&self, state: &State, position: usize, label: Label) -> Option<State> {
        let agree =
            |id| vec![if state.first().is_none_or(|&seen| seen == id) { id } else { MIXED }];
        let with_label = || {
            let mut set = state.clone();
            _ = set.binary_search(&label).map_err(|at| set.insert(at, label));
            set
        };
        Some(match self.term.structure() {
            Structure::Potts(_) | Structure::PnPotts(_) => agree(label),
            Structure::ValuePotts(it) => agree(it.ids(self.members[position])[label as usize]),
            Structure::Count(it) => {
                vec![state.first().unwrap_or(&0) + u32::from(label == it.label)]
            }
            Structure::LabelCosts(it) if it.costs.row(self.clique)[label as usize] == 0.0 => {
                state.clone()
            }
            Structure::LabelCosts(_) => with_label(),
            Structure::AllDifferent(it) if it.free == Some(label) => state.clone(),
            Structure::AllDifferent(_) if state.contains(&label) || state.contains(&MIXED) => {
                vec![MIXED]
            }
            Structure::AllDifferent(_) => with_label(),
            // How many members lack each label, which stops mattering at the truncation.
            Structure::RobustPnPotts(it) => {
                let most = it.truncation.at(self.clique).ceil() as u32;
                let lacking = |other: Label| {
                    (state.get(other as usize).unwrap_or(&0) + u32::from(other != label)).min(most)
                };
                (0..self.term.domain.labels as Label).map(lacking).collect()
            }
            _ => return None,
        })
    }

    /// The state after the member that is read at `step`. For patterns, it is the range of those
    /// that still match.
    fn next(&self, state: &State, step: usize, label: Label) -> State {
        self.count(state, self.order[step], label).unwrap_or_else(|| {
            let (first, end) = match state[..] {
                [first, end] => (first, end as usize),
                _ => (0, self.patterns.len()),
            };
            let matching = &self.patterns[first as usize..end];
            let before = |label| first + matching.partition_point(|at| at[step] < label) as u32;
            let range = vec![before(label), before(label + 1)];
            if range[0] == range[1] { vec![0, 0] } else { range }
        })
    }

    /// The automaton, unless its tables would have more than `limit` entries.
    pub fn compile(&self, limit: f64, meter: &mut Meter) -> Metered<Option<Automaton>> {
        let (mut states, mut steps, mut entries) = (vec![State::new()], Vec::new(), 0.0);
        // One way into each state: the state before it, and the label.
        let mut ways: Vec<Vec<(usize, Label)>> = Vec::new();
        let (&last, earlier) = self.order.split_last().expect("a large clique");
        for (step, &position) in earlier.iter().enumerate() {
            let mut known = HashMap::<State, u32, Mixed>::default();
            let (mut reached, mut way, mut targets) = (Vec::new(), Vec::new(), Vec::new());
            let rows = (states.len() * self.choices[position].len()) as f64;
            for (index, state) in states.iter().enumerate() {
                for &label in self.choices[position] {
                    meter.spend(80 + 2 * state.len())?;
                    let next = known.entry(self.next(state, step, label));
                    targets.push(*next.or_insert_with_key(|next| {
                        reached.push(next.clone());
                        way.push((index, label));
                        reached.len() as u32 - 1
                    }));
                    if entries + rows * reached.len() as f64 > limit {
                        return Ok(None);
                    }
                }
            }
            if self.choices[position].len() > 1 {
                entries += rows * reached.len() as f64;
                steps.push((targets, reached.len()));
            }
            states = reached;
            ways.push(way);
        }
        entries += (states.len() * self.choices[last].len()) as f64;
        if entries > limit {
            return Ok(None);
        }
        let (mut costs, mut labels) = (Vec::new(), vec![0; self.members.len()]);
        for mut state in 0..states.len() {
            for (way, &position) in ways.iter().zip(earlier).rev() {
                (state, labels[position]) = way[state];
            }
            for &label in self.choices[last] {
                meter.spend(20 + 2 * labels.len())?;
                labels[last] = label;
                costs.push(self.term.cost(self.clique, self.members, &labels));
            }
        }
        Ok(Some(Automaton { steps, costs, entries }))
    }
}

impl Automaton {
    /// Adds a node for each state, and the tables. `scope` has the members with a choice.
    pub fn add_to(&self, network: &mut Network, scope: &[u32]) {
        let (mut before, mut table) = (None, Vec::new());
        for ((targets, count), &member) in self.steps.iter().zip(scope) {
            let after = network.add_node(&vec![0.0; *count]);
            table.clear();
            table.resize(targets.len() * count, f64::INFINITY);
            table.chunks_mut(*count).zip(targets).for_each(|(row, &at)| row[at as usize] = 0.0);
            network.add_factor(&Vec::from_iter(before.into_iter().chain([member, after])), &table);
            before = Some(after);
        }
        let last = before.into_iter().chain(scope.last().copied());
        network.add_factor(&Vec::from_iter(last), &self.costs);
    }
}
