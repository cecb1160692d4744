//! A model as a network of tables that has each finite labelling exactly once.
//!
//! The solver's own tabulation may reach a labelling by several paths. A minimum allows that, and
//! a sum or a ranking does not.

use std::ops::ControlFlow;

use super::automaton::Reader;
use crate::base::memory::check_fits;
use crate::base::number::Sum;
use crate::model::Model;
use crate::model::nodes::Label;
use crate::model::potential::{Structure, all_tuples};
use crate::model::term::Term;
use crate::network::Network;
use crate::network::sums::{Lists, Meter, Metered};

/// A larger table is worth a look at an automaton instead.
const SMALL_TABLE: f64 = 1024.0;
/// The most entries of all tables: 512 MB.
const MAX_ENTRIES: f64 = (1 << 26) as f64;
/// What a node or a factor takes beyond its table, in entries, through all stages of a sum.
const OVERHEAD: f64 = 8.0;
/// How many copies of the tables a sum may hold.
const COPIES: f64 = 4.0;

pub struct Tables {
    /// Its first nodes are the model's `free` ones. The others are states of automata.
    pub network: Network,
    /// The nodes that have a choice, and the labels that they choose among.
    pub free: Vec<u32>,
    choices: Lists<Label>,
    /// A labelling that is right for all other nodes.
    held: Vec<Label>,
    /// For each share of the energy, what the network leaves out.
    pub constants: Vec<Sum>,
    /// The share that each factor belongs to.
    pub shares: Vec<u32>,
}

impl Tables {
    /// Tabulates the labels that `allows` and the unary costs leave, which must be at least one for
    /// each node. Returns nothing if that is too large.
    pub fn new(
        model: &Model,
        allows: impl Fn(u32, Label) -> bool,
        meter: &mut Meter,
    ) -> Metered<Option<Self>> {
        let mut tables = Self {
            network: Network::new(),
            free: Vec::new(),
            choices: Lists::default(),
            held: Vec::with_capacity(model.node_count()),
            constants: vec![Sum::default(); model.share_count()],
            shares: Vec::new(),
        };
        tables.constants[0].add(model.constant);
        // Asking the system about much memory takes ten times as long as a small sum.
        let mut room = MAX_ENTRIES.min(most_entries(model));
        while check_fits("the tables", COPIES * room * size_of::<f64>() as f64).is_err() {
            room /= 4.0;
        }
        let (mut row, mut labels, mut table) = (vec![0.0; model.labels()], Vec::new(), Vec::new());
        let mut places = Vec::with_capacity(model.node_count());
        for node in 0..model.node_count() as u32 {
            meter.spend(10 + 2 * row.len())?;
            model.nodes.write_costs(node, &mut row);
            labels.clear();
            let is_open = |&at: &Label| row[at as usize] < f64::INFINITY && allows(node, at);
            labels.extend((0..row.len() as Label).filter(is_open));
            table.clear();
            table.extend(labels.iter().map(|&label| row[label as usize]));
            tables.held.push(labels[0]);
            places.push((labels.len() > 1).then(|| tables.network.add_node(&table)));
            if labels.len() == 1 {
                tables.constants[0].add(table[0]);
                continue;
            }
            tables.free.push(node);
            tables.choices.push(&labels);
            room -= OVERHEAD + labels.len() as f64;
            if room < 0.0 {
                return Ok(None);
            }
        }
        let Self { network, choices, held, constants, shares, .. } = &mut tables;
        let (scope, options, tabulated) = Default::default();
        let mut builder = Builder { network, room, scope, options, labels, table, tabulated };
        let mut buffer = Vec::new();
        for (index, term) in model.terms.iter().enumerate() {
            let share = model.share_of(index);
            builder.tabulated.clear();
            for clique in (0..term.cliques.count()).filter(|&at| term.weights.at(at) != 0.0) {
                let members = term.cliques.members(clique, &mut buffer);
                builder.aim(members, &places, choices, held);
                meter.spend(20 + 5 * members.len())?;
                if builder.scope.is_empty() {
                    constants[share].add(term.cost(clique, members, &builder.labels));
                } else if !builder.add(term, clique, members, meter)? {
                    return Ok(None);
                }
            }
            shares.resize(builder.network.factors().len(), share as u32);
        }
        Ok(Some(tables))
    }

    /// What every labelling pays beyond the network's energy.
    pub fn constant(&self) -> f64 {
        self.constants.iter().copied().collect::<Sum>().value()
    }

    /// The model's labelling for one of the network.
    pub fn decode(&self, found: &[u32]) -> Vec<Label> {
        let mut labelling = self.held.clone();
        for ((&node, choices), &rank) in self.free.iter().zip(self.choices.iter()).zip(found) {
            labelling[node as usize] = choices[rank as usize];
        }
        labelling
    }

    /// The labels in the network of the free nodes, for a labelling that it has.
    pub fn encode(&self, labelling: &[Label]) -> Vec<u32> {
        let rank = |(&node, choices): (&u32, &[Label])| {
            choices.binary_search(&labelling[node as usize]).unwrap_or(0) as u32
        };
        self.free.iter().zip(self.choices.iter()).map(rank).collect()
    }

    /// Adds `weight` times the probabilities of the network's slots to a row for each model node.
    pub fn add_probabilities(&self, slots: &[f64], weight: f64, rows: &mut [f64]) {
        let width = rows.len() / self.held.len().max(1);
        let mut free = self.free.iter().zip(0..).peekable();
        for ((row, &held), node) in rows.chunks_mut(width.max(1)).zip(&self.held).zip(0..) {
            let Some((_, place)) = free.next_if(|&(&free, _)| free == node) else {
                row[held as usize] += weight;
                continue;
            };
            let found = self.choices[place as usize].iter().zip(&slots[self.network.slots(place)]);
            found.for_each(|(&label, probability)| row[label as usize] += weight * probability);
        }
    }
}

/// More than the room that a model's tables take, in whatever form.
fn most_entries(model: &Model) -> f64 {
    let width = model.labels() as f64;
    let of_terms = model.terms.iter().map(|term| {
        let size = term.cliques.largest() as f64;
        term.cliques.count() as f64 * (width.powf(size) + 2.0 * OVERHEAD * (size + 1.0))
    });
    2.0 * (model.node_count() as f64 * (OVERHEAD + width) + of_terms.sum::<f64>())
}

struct Builder<'a> {
    network: &'a mut Network,
    /// The entries that may still be added.
    room: f64,
    /// For the clique at hand: its free members' places, and every member's choices and label.
    scope: Vec<u32>,
    options: Vec<&'a [Label]>,
    labels: Vec<Label>,
    table: Vec<f64>,
    /// The choices for which `table` holds the costs of the term at hand.
    tabulated: Vec<&'a [Label]>,
}

impl<'a> Builder<'a> {
    fn aim(
        &mut self,
        members: &[u32],
        places: &[Option<u32>],
        choices: &'a Lists<Label>,
        held: &'a [Label],
    ) {
        self.scope.clear();
        self.options.clear();
        self.labels.clear();
        for node in members.iter().map(|&node| node as usize) {
            self.scope.extend(places[node]);
            self.options.push(places[node].map_or(&held[node..=node], |at| &choices[at as usize]));
            self.labels.push(held[node]);
        }
    }

    /// Adds the clique at hand in its smallest form, and says whether there was room.
    fn add(
        &mut self,
        term: &Term,
        clique: usize,
        members: &[u32],
        meter: &mut Meter,
    ) -> Metered<bool> {
        let size: f64 = self.options.iter().map(|labels| labels.len() as f64).product();
        let different = match term.structure() {
            Structure::AllDifferent(different) => Some(different.free),
            _ => None,
        };
        // The states of crossing AllDifferent cliques would meet in buckets, and pairs stay small.
        let is_crossed = different.is_some() && term.cliques.count() > 1;
        if size > SMALL_TABLE
            && self.scope.len() > 2
            && !is_crossed
            && let Some(reader) = Reader::new(term, clique, members, &self.options)
            && let Some(automaton) = reader.compile(size.min(self.room) - 1.0, meter)?
        {
            self.room -= automaton.entries + 2.0 * OVERHEAD * self.scope.len() as f64;
            automaton.add_to(self.network, &self.scope);
            return Ok(true);
        }
        if let Some(free) = different.filter(|_| size > SMALL_TABLE) {
            return self.add_unequal_pairs(free, meter);
        }
        self.room -= OVERHEAD + size;
        if self.room < 0.0 {
            return Ok(false);
        }
        if term.is_uniform() && self.tabulated == self.options {
            meter.spend(self.table.len())?;
            self.network.add_factor(&self.scope, &self.table);
            return Ok(true);
        }
        self.tabulated.clone_from(&self.options);
        let Self { options, labels, table, .. } = self;
        table.clear();
        let (last, earlier) = options.split_last().expect("it has a free member");
        let counts: Vec<usize> = earlier.iter().map(|labels| labels.len()).collect();
        let mut going = Ok(());
        let _ = all_tuples(&counts, &mut |ranks| {
            for ((label, own), &rank) in labels.iter_mut().zip(earlier).zip(ranks) {
                *label = own[rank as usize];
            }
            table.extend(last.iter().map(|&label| {
                labels[earlier.len()] = label;
                term.cost(clique, members, labels)
            }));
            going = meter.spend((5 + labels.len()) * last.len());
            if going.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        going?;
        self.network.add_factor(&self.scope, &self.table);
        Ok(true)
    }

    /// Forbids each two members to share a label other than `free`.
    fn add_unequal_pairs(&mut self, free: Option<Label>, meter: &mut Meter) -> Metered<bool> {
        self.tabulated.clear();
        let mut places = self.scope.iter().copied();
        let with_place =
            |&own: &&'a [Label]| (own, if own.len() > 1 { places.next() } else { None });
        let members: Vec<_> = self.options.iter().map(with_place).collect();
        for (index, &(ones, first)) in members.iter().enumerate() {
            for &(others, second) in &members[..index] {
                self.room -= OVERHEAD + (ones.len() * others.len()) as f64;
                if self.room < 0.0 {
                    return Ok(false);
                }
                meter.spend(40 + ones.len() * others.len())?;
                let cost = |a, b| if a == b && Some(a) != free { f64::INFINITY } else { 0.0 };
                self.table.clear();
                ones.iter().for_each(|&a| self.table.extend(others.iter().map(|&b| cost(a, b))));
                self.network
                    .add_factor(&Vec::from_iter(first.into_iter().chain(second)), &self.table);
            }
        }
        Ok(true)
    }
}
