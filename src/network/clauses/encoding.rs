//! A network as clauses.

use super::sat::{Literal, Sat, Verdict};
use crate::network::support::{Lists, Meter, Metered};
use crate::network::tables::{Ledger, Network};
use crate::network::tuning::clauses::*;

pub struct Encoding {
    sat: Sat,
    /// The literal that says that a node takes a label.
    literals: Lists<Literal>,
    /// Entries of this cost or more are forbidden. Others count only if `weighted`.
    pub ceiling: f64,
    pub weighted: bool,
    /// The cutoff that the solver was last given.
    cutoff: Option<f64>,
    pub ledger: Ledger,
}

impl Encoding {
    pub fn new(
        network: &Network,
        ceiling: f64,
        weighted: bool,
        meter: &mut Meter,
    ) -> Metered<Self> {
        let mut encoding = Self {
            sat: Sat::new(),
            literals: Lists::default(),
            ceiling,
            weighted,
            cutoff: None,
            ledger: Ledger::default(),
        };
        for node in network.nodes() {
            meter.spend(300 * network.label_count(node))?;
            encoding.add_node(network.label_count(node));
        }
        for node in network.nodes() {
            encoding.add_table(network, &[node], network.unary(node), meter)?;
        }
        for factor in network.factors() {
            encoding.add_table(network, network.scope(factor), network.table(factor), meter)?;
        }
        encoding.sat.start();
        Ok(encoding)
    }

    fn add_node(&mut self, label_count: usize) {
        let sat = &mut self.sat;
        if label_count == 2 {
            let literal = sat.add_variable(0.0);
            return self.literals.push(&[literal ^ 1, literal]);
        }
        let literals: Vec<Literal> = (0..label_count).map(|_| sat.add_variable(0.0)).collect();
        sat.add_clause(&literals);
        // Literals that each say that an earlier label is taken.
        let mut earlier = Vec::new();
        for &literal in &literals {
            earlier.iter().for_each(|&other: &Literal| sat.add_clause(&[other ^ 1, literal ^ 1]));
            earlier.push(literal);
            if earlier.len() == PAIRWISE_LABELS {
                let any = sat.add_variable(0.0);
                earlier.drain(..).for_each(|other| sat.add_clause(&[other ^ 1, any]));
                earlier.push(any);
            }
        }
        self.literals.push(&literals);
    }

    /// Each distinct cost gets a variable, which implies that of the next lower cost and weighs
    /// the difference.
    fn add_table(
        &mut self,
        network: &Network,
        scope: &[u32],
        table: &[f64],
        meter: &mut Meter,
    ) -> Metered {
        let ceiling = self.ceiling;
        let level = |entry: usize| table[entry].min(ceiling);
        let mut entries: Vec<usize> = (0..table.len())
            .filter(|&entry| table[entry] >= ceiling || (self.weighted && table[entry] > 0.0))
            .collect();
        meter.spend(50 + table.len() + 20 * entries.len())?;
        entries.sort_by(|&a, &b| level(a).total_cmp(&level(b)));
        let mut covered = vec![0.0; table.len()];
        let (mut lower, mut clause, mut cube) = (None, Vec::new(), Vec::new());
        for group in entries.chunk_by(|&a, &b| level(a) == level(b)) {
            let cost = level(group[0]);
            let payment = (cost < ceiling).then(|| {
                let literal = self.sat.add_variable(cost - lower.map_or(0.0, |(_, cost)| cost));
                if let Some((below, _)) = lower.replace((literal, cost)) {
                    self.sat.add_clause(&[literal ^ 1, below]);
                }
                self.ledger.charge(3, f64::INFINITY);
                literal
            });
            for &entry in group {
                if covered[entry] == cost {
                    continue;
                }
                // A node whose every label costs as much is left out, which propagates sooner.
                cube.clear();
                cube.push(entry);
                clause.clear();
                clause.extend(payment);
                for &node in scope {
                    let (stride, count) = (network.stride(scope, node), network.label_count(node));
                    let label = entry / stride % count;
                    let line = |&member: &usize| {
                        (0..count).map(move |other| member - label * stride + other * stride)
                    };
                    if cube.iter().flat_map(line).all(|other| table[other] >= cost) {
                        cube = cube.iter().flat_map(line).collect();
                    } else {
                        clause.push(self.literals[node as usize][label] ^ 1);
                    }
                    meter.spend(60 + 2 * cube.len())?;
                }
                cube.iter().for_each(|&member| covered[member] = cost);
                self.sat.add_clause(&clause);
            }
        }
        Ok(())
    }

    /// Looks for a labelling below `cutoff`. After each new cutoff it tries `guide` first.
    pub fn solve(
        &mut self,
        cutoff: f64,
        guide: &[u32],
        until: u64,
        meter: &mut Meter,
    ) -> Metered<Verdict> {
        if self.cutoff.replace(cutoff) != Some(cutoff) {
            let nodes = self.literals.iter().zip(guide);
            let wishes = nodes.flat_map(|(literals, &wanted)| {
                literals
                    .iter()
                    .zip(0..)
                    .map(move |(&literal, label)| literal ^ u32::from(label != wanted))
            });
            self.sat.retarget(cutoff, wishes);
        }
        self.sat.solve(until, meter)
    }

    pub fn labels(&self) -> Vec<u32> {
        let taken = |literals: &[Literal]| {
            literals.iter().position(|&literal| self.sat.holds(literal)).unwrap_or(0) as u32
        };
        self.literals.iter().map(taken).collect()
    }
}
