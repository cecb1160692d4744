//! A network as an integer program: a column for each label, and a row for each node.
//!
//! Labels that imply each other share a column, and so do the two labels of a binary node. That
//! turns a tracking model, which states each link at both of its ends, into a flow model. A table
//! that only forbids entries gets no rows here: they are added as cuts once they are violated.

use super::program::{Objective, Program, Row};
use crate::network::support::{Meter, Metered};
use crate::network::tables::{Network, only_allowed};

/// Twice a column, plus one for its complement.
type Literal = u32;

pub struct Formulation {
    /// By slot.
    literals: Vec<Literal>,
}

impl Formulation {
    /// Formulates a normal network, with its costs lowered to `cap`.
    pub fn new(network: &Network, cap: f64, meter: &mut Meter) -> Metered<(Self, Program)> {
        let (literals, width) = literals(network, meter)?;
        let (formulation, mut rows) = (Self { literals }, Vec::new());
        let zeros = vec![0.0; width];
        let mut objective = Objective { costs: zeros.clone(), errors: zeros, ..Default::default() };
        for node in network.nodes() {
            meter.spend(100 + 30 * network.label_count(node))?;
            let slots = network.slots(node).map(|slot| (slot as u32, 1.0));
            rows.push(formulation.row(slots, Vec::new(), 1.0).into_equation());
            for (slot, &cost) in network.slots(node).zip(network.unary(node)) {
                if cost == f64::INFINITY {
                    rows.push(formulation.row([(slot as u32, 1.0)], Vec::new(), 0.0));
                    continue;
                }
                let (literal, mut cost) = (formulation.literals[slot] as usize, cost.min(cap));
                if literal % 2 == 1 {
                    objective.constant.add(cost);
                    cost = -cost;
                }
                objective.costs[literal / 2] += cost;
                objective.errors[literal / 2] += f64::EPSILON * objective.costs[literal / 2].abs();
            }
        }
        for factor in network.factors() {
            let table = network.table(factor);
            meter.spend(5 + table.len())?;
            if table.iter().any(|&cost| cost > 0.0 && cost < f64::INFINITY) {
                meter.spend(30 * table.len() * network.scope(factor).len())?;
                formulation.add_table(network, factor, cap, &mut objective, &mut rows);
            }
        }
        rows.retain(|row| !row.entries.is_empty() || row.most != 0.0);
        Ok((formulation, Program::new(objective, rows)))
    }

    /// Adds a column for each entry of a table, and makes them sum to each member's labels.
    fn add_table(
        &self,
        network: &Network,
        factor: usize,
        cap: f64,
        objective: &mut Objective,
        rows: &mut Vec<Row>,
    ) {
        let (scope, table) = (network.scope(factor), network.table(factor));
        let allowed = (0..table.len()).filter(|&entry| table[entry] < f64::INFINITY);
        let first = objective.costs.len() as u32;
        objective.costs.extend(allowed.clone().map(|entry| table[entry].min(cap)));
        objective.errors.resize(objective.costs.len(), 0.0);
        for &node in scope {
            let stride = network.stride(scope, node);
            let mut columns = vec![Vec::new(); network.label_count(node)];
            for (entry, column) in allowed.clone().zip(first..) {
                columns[entry / stride % network.label_count(node)].push((column, -1.0));
            }
            for (slot, columns) in network.slots(node).zip(columns) {
                rows.push(self.row([(slot as u32, 1.0)], columns, 0.0).into_equation());
            }
        }
    }

    /// The row that keeps a weighted sum of slots, and of further columns, at `most` or below.
    fn row(
        &self,
        slots: impl IntoIterator<Item = (u32, f64)>,
        mut columns: Vec<(u32, f64)>,
        mut most: f64,
    ) -> Row {
        for (slot, weight) in slots {
            let literal = self.literals[slot as usize];
            let is_complement = literal % 2 == 1;
            most -= if is_complement { weight } else { 0.0 };
            columns.push((literal / 2, if is_complement { -weight } else { weight }));
        }
        Row::at_most(columns, most)
    }

    /// The row that allows at most `most` of some sorted slots, whose `nodes` are given by slot.
    pub fn at_most(&self, network: &Network, nodes: &[u32], slots: &[u32], mut most: f64) -> Row {
        let mut terms = Vec::new();
        for own in slots.chunk_by(|&a, &b| nodes[a as usize] == nodes[b as usize]) {
            let all = network.slots(nodes[own[0] as usize]).map(|slot| slot as u32);
            // Most of a node's labels are one minus the rest of them, which is sparser.
            if 2 * own.len() > all.len() {
                most -= 1.0;
                let rest = all.filter(|slot| own.binary_search(slot).is_err());
                terms.extend(rest.map(|slot| (slot, -1.0)));
            } else {
                terms.extend(own.iter().map(|&slot| (slot, 1.0)));
            }
        }
        self.row(terms, Vec::new(), most)
    }

    /// The share of each slot, given the values of the columns.
    pub fn shares(&self, values: &[f64]) -> Vec<f64> {
        let share = |&literal: &Literal| {
            let value = values[literal as usize / 2];
            if literal % 2 == 1 { 1.0 - value } else { value }
        };
        self.literals.iter().map(share).collect()
    }
}

/// The literal of each slot, and the number of columns.
fn literals(network: &Network, meter: &mut Meter) -> Metered<(Vec<Literal>, usize)> {
    // A forest in which each slot points to a literal of an earlier slot, or to its own.
    let mut parents = Vec::from_iter((0..network.slot_count() as u32).map(|slot| 2 * slot));
    let mut equate = |a: usize, b: usize, flip: u32| {
        let [a, b] = [2 * a as u32, (2 * b as u32) ^ flip].map(|mut literal| {
            while parents[literal as usize / 2] != literal & !1 {
                let parent = parents[literal as usize / 2];
                parents[literal as usize / 2] = parents[parent as usize / 2] ^ (parent & 1);
                literal = parent ^ (literal & 1);
            }
            literal
        });
        if a / 2 != b / 2 {
            parents[a.max(b) as usize / 2] = a.min(b) ^ (a.max(b) & 1);
        }
    };
    let binary = network.nodes().map(|node| network.slots(node)).filter(|slots| slots.len() == 2);
    binary.for_each(|slots| equate(slots.start, slots.start + 1, 1));
    for factor in network.factors() {
        let &[first, second] = network.scope(factor) else { continue };
        let (table, others) = (network.table(factor), network.slots(second));
        meter.spend(10 + table.len())?;
        for (row, slot) in table.chunks_exact(others.len()).zip(network.slots(first)) {
            let Some(label) = only_allowed(row.iter()) else { continue };
            if only_allowed(table[label..].iter().step_by(others.len())).is_some() {
                equate(slot, others.start + label, 0);
            }
        }
    }
    let (mut literals, mut width) = (Vec::with_capacity(parents.len()), 0);
    for (slot, &parent) in parents.iter().enumerate() {
        if parent as usize == 2 * slot {
            literals.push(2 * width);
            width += 1;
        } else {
            literals.push(literals[parent as usize / 2] ^ (parent & 1));
        }
    }
    Ok((literals, width as usize))
}
