//! The automaton of a term's patterns, in layers by the position within a column.
//!
//! A state is a prefix of a pattern that starts at a column's first node. The *wildcard* state of
//! each layer stands for any labels at all. A move extends a prefix by one label; one that
//! completes a pattern pays its cost, and any other move that ends a clique pays the default.
//!
//! Between columns a prefix may be *dropped*, for free, to its longest suffix that is a prefix
//! (an Aho-Corasick failure link). That can only overpay, provided that no pattern costs more than
//! the default. If one does, there are no drops: each prefix has a move for every label, to the
//! longest prefix that then matches, so each labelling has exactly one path.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use rustc_hash::FxHashMap;

use super::Traversal;
use crate::base::error::{Error, Result};
use crate::base::group::group_by;
use crate::base::memory::{self, check_fits};
use crate::base::threads::Interrupt;
use crate::model::nodes::Label;
use crate::model::term::Term;

/// The most labels in all of a term's patterns, and the most moves in its automaton.
const MAX_ENTRIES: usize = 1 << 25;
const BYTES_PER_ENTRY: f64 = 40.0;
const WHAT: &str = "the patterns' automaton";

/// The wildcard's index in each layer.
pub const WILDCARD: usize = 0;
/// Patterns between two looks at the interrupt.
const CHECK_EVERY: usize = 1 << 12;

#[derive(Debug)]
pub struct Automaton {
    pub layers: Vec<Layer>,
    /// One of the cliques that it serves.
    pub sample: usize,
    /// The patterns, each in the order of the clique's members.
    listed: Vec<Label>,
    size: usize,
}

#[derive(Debug, Default)]
pub struct Layer {
    pub states: usize,
    /// Whether the wildcard moves on with any label.
    pub has_wildcard: bool,
    pub moves: Vec<Move>,
    /// Each label, with the end of its moves.
    labels: Vec<(Label, u32)>,
    /// From longer prefixes to shorter ones, the shortest first.
    pub drops: Vec<(u32, u32)>,
}

#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub from: u32,
    pub to: u32,
    /// 0 for the default, or one more than the index of the pattern that it completes.
    pub cost_index: u32,
}

impl Layer {
    #[inline(always)]
    pub fn by_label(&self) -> impl Iterator<Item = (usize, &[Move])> {
        self.labels.iter().scan(0, |start, &(label, end)| {
            let moves = &self.moves[std::mem::replace(start, end) as usize..end as usize];
            Some((label as usize, moves))
        })
    }
}

/// A trie node. The first ones are the wildcards, one per layer, of which the first is the root.
#[derive(Clone, Copy)]
struct Prefix {
    layer: u32,
    /// Its index in the layer. A whole pattern has that of its longest suffix.
    state: u32,
    cost_index: u32,
    suffix: usize,
}

impl Automaton {
    /// The automaton for `cliques`, which have one size and are walked along `traversal`.
    pub fn new(
        term: &Term,
        traversal: &Traversal,
        cliques: &[u32],
        interrupt: &Interrupt,
    ) -> Result<Self> {
        let sample = cliques[0] as usize;
        let size = term.cliques.size_of(sample);
        let listed = list_patterns(term, cliques, size, interrupt)?;
        let mut automaton = Self { layers: Vec::new(), sample, listed, size };
        automaton.layers = automaton.build(term, traversal, interrupt)?;
        Ok(automaton)
    }

    pub fn patterns(&self) -> usize {
        self.listed.len() / self.size
    }

    /// A clique's cost for each pattern, before weights.
    pub fn costs(&self, term: &Term, clique: usize) -> impl Iterator<Item = f64> {
        let members = term.cliques.members(clique, &mut Vec::new()).to_vec();
        self.listed
            .chunks(self.size)
            .map(move |labels| term.potential.cost(&term.clique(clique, &members), labels))
    }

    fn build(
        &self,
        term: &Term,
        traversal: &Traversal,
        interrupt: &Interrupt,
    ) -> Result<Vec<Layer>> {
        let with_drops = !term.summary.exceeds_default;
        let (width, labels) = (traversal.cross_section(self.size).0, term.domain.labels);
        let wildcard =
            |layer| Prefix { layer, state: WILDCARD as u32, cost_index: 0, suffix: layer as usize };
        let mut prefixes: Vec<Prefix> = (0..width as u32).map(wildcard).collect();
        let mut states = vec![1; width];
        let mut children: FxHashMap<(usize, Label), usize> = FxHashMap::default();
        let mut edges = Vec::new();
        let follow =
            |prefixes: &[Prefix], children: &FxHashMap<_, usize>, mut from: usize, label| loop {
                match children.get(&(from, label)) {
                    Some(&child) => break child,
                    None if from < width => break (from + 1) % width,
                    None => from = prefixes[from].suffix,
                }
            };
        // Breadth first, so that a prefix's suffixes exist before it does.
        let (mut reached, mut parents) = (memory::zeroed(WHAT, self.patterns())?, 1usize);
        for depth in 0..self.size {
            let member = traversal.order.get(depth).map_or(depth, |&m| m as usize);
            let layer = (depth + 1) % width;
            // Nothing grows within a level, so that running out of memory is an error.
            let (known, most) =
                (prefixes.len(), parents.saturating_mul(labels).min(self.patterns()));
            memory::grow(WHAT, &mut prefixes, most, 0)?;
            memory::grow(WHAT, &mut edges, most, 0)?;
            children.try_reserve(most).map_err(|_| {
                memory::out_of_memory(WHAT, (known + most) as f64 * BYTES_PER_ENTRY)
            })?;
            for (pattern, parent) in reached.iter_mut().enumerate() {
                if pattern.is_multiple_of(CHECK_EVERY) {
                    interrupt.check()?;
                }
                let key = (*parent, self.listed[pattern * self.size + member]);
                if !children.contains_key(&key) {
                    let suffix = match depth < width {
                        true => layer,
                        false => follow(&prefixes, &children, prefixes[key.0].suffix, key.1),
                    };
                    let (mut state, mut cost_index) = (prefixes[suffix].state, pattern as u32 + 1);
                    if depth + 1 < self.size {
                        (state, cost_index) = (states[layer], 0);
                        states[layer] += 1;
                    }
                    children.insert(key, prefixes.len());
                    edges.push((key.1, key.0, prefixes.len()));
                    prefixes.push(Prefix { layer: layer as u32, state, cost_index, suffix });
                }
                *parent = children[&key];
            }
            parents = prefixes.len() - known;
        }
        let partial = (width..prefixes.len()).filter(|&prefix| prefixes[prefix].cost_index == 0);
        if !with_drops {
            let moves = (prefixes.len() - self.patterns()) as f64 * labels as f64;
            check_entries(term, moves)?;
            edges = memory::reserved(WHAT, moves as usize + labels)?;
            for from in [0].into_iter().chain(partial.clone()) {
                for label in 0..labels as Label {
                    if edges.len().is_multiple_of(CHECK_EVERY) {
                        interrupt.check()?;
                    }
                    edges.push((label, from, follow(&prefixes, &children, from, label)));
                }
            }
        }
        drop(children);
        // The order of the edges, and lists of moves and drops that may double as they grow.
        check_fits(WHAT, BYTES_PER_ENTRY * edges.len() as f64 + 8.0 * labels as f64)?;
        let (_, by_label) = group_by(edges.len(), labels, |edge| edges[edge].0);
        let layer = |(index, states)| Layer {
            states: states as usize,
            has_wildcard: with_drops || index > 0,
            ..Layer::default()
        };
        let mut layers: Vec<Layer> = states.into_iter().enumerate().map(layer).collect();
        for (done, &edge) in by_label.iter().enumerate() {
            if done.is_multiple_of(CHECK_EVERY) {
                interrupt.check()?;
            }
            let (label, from, to) = edges[edge as usize];
            let (from, to) = (prefixes[from], prefixes[to]);
            let layer = &mut layers[from.layer as usize];
            layer.moves.push(Move { from: from.state, to: to.state, cost_index: to.cost_index });
            layer.labels.pop_if(|last| last.0 == label);
            layer.labels.push((label, layer.moves.len() as u32));
        }
        let between_columns =
            partial.map(|prefix| prefixes[prefix]).filter(|prefix| with_drops && prefix.layer == 0);
        layers[0].drops =
            between_columns.map(|prefix| (prefix.state, prefixes[prefix.suffix].state)).collect();
        Ok(layers)
    }
}

/// The patterns of all `cliques` together.
fn list_patterns(
    term: &Term,
    cliques: &[u32],
    size: usize,
    interrupt: &Interrupt,
) -> Result<Vec<Label>> {
    let (mut offered, mut room) = (0usize, Ok(()));
    let (mut listed, mut seen, mut buffer) = (Vec::new(), BTreeSet::new(), Vec::new());
    let shared = term.potential.shares_patterns();
    let all = (term.domain.labels as f64).powi(size as i32);
    for clique in cliques.iter().take(if shared { 1 } else { cliques.len() }).map(|&c| c as usize) {
        let members = term.cliques.members(clique, &mut buffer);
        let listing = term.potential.patterns(&term.clique(clique, members), &mut |labels| {
            // A pattern that is remembered takes an allocation and a place in a tree.
            room = memory::grow(WHAT, &mut listed, size, if shared { 0 } else { 4 + 96 / size });
            if room.is_err() {
                return ControlFlow::Break(());
            }
            if shared || !seen.contains(labels) && seen.insert(labels.to_vec()) {
                listed.extend_from_slice(labels);
            }
            offered += 1;
            if listed.len() > MAX_ENTRIES
                || offered.is_multiple_of(CHECK_EVERY) && interrupt.is_due()
            {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
        interrupt.check()?;
        std::mem::replace(&mut room, Ok(()))?;
        if listing.is_break() {
            check_entries(term, (all * size as f64).max(MAX_ENTRIES as f64 + 1.0))?;
        }
        if (listed.len() / size) as f64 == all {
            break;
        }
    }
    Ok(listed)
}

fn check_entries(term: &Term, entries: f64) -> Result<()> {
    if entries <= MAX_ENTRIES as f64 {
        return Ok(());
    }
    Err(Error::TooLarge {
        what: format!("the patterns of this {}", term.potential.name()),
        bytes: entries.min(1e300) * BYTES_PER_ENTRY,
        reason: format!("which is past the limit of {MAX_ENTRIES} pattern entries"),
    })
}
