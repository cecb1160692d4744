//! What kinds of table a network has, which decides the methods that apply to it.

use super::network::Network;
use crate::network::support::{Meter, Metered};
use crate::network::tuning::constraints::*;

#[derive(Clone, Copy, Debug, Default)]
pub struct Profile {
    /// Whether all tables have two nodes.
    pub is_pairwise: bool,
    /// Whether some table of two nodes forbids an entry, and the conflict graph is small enough.
    pub has_conflicts: bool,
    /// Whether every table only forbids entries, which leaves all costs to the unaries.
    pub is_hard: bool,
    /// Whether nearly all do, so that the network is a compact integer program.
    pub is_linear: bool,
    /// Whether nodes have so many tables that no order is narrow.
    pub is_dense: bool,
    pub most_labels: usize,
}

impl Profile {
    /// The profile of a normal network.
    pub fn of(network: &Network, meter: &mut Meter) -> Metered<Self> {
        let (mut soft_tables, mut soft_entries) = (0, 0);
        let (mut is_pairwise, mut has_conflicts) = (true, false);
        for factor in network.factors() {
            let (table, is_pair) = (network.table(factor), network.scope(factor).len() == 2);
            meter.spend(5 + table.len() / 2)?;
            if table.iter().any(|&cost| cost > 0.0 && cost < f64::INFINITY) {
                (soft_tables, soft_entries) = (soft_tables + 1, soft_entries + table.len());
            }
            is_pairwise &= is_pair;
            has_conflicts = has_conflicts || is_pair && table.contains(&f64::INFINITY);
        }
        let counts = network.nodes().map(|node| network.label_count(node));
        let own_rivals: usize = counts.clone().map(|count| count * count).sum();
        let fits = own_rivals <= RIVALS_PER_ENTRY * network.size();
        let is_nearly_hard = soft_tables * HARD_TABLES_PER_SOFT <= network.factors().len()
            && soft_entries <= SOFT_ENTRIES_PER_LABEL * network.slot_count();
        Ok(Self {
            is_pairwise,
            has_conflicts: has_conflicts && fits,
            is_hard: soft_tables == 0,
            is_linear: is_nearly_hard && fits && network.node_count() <= MOST_LINEAR_NODES,
            is_dense: network.factors().len() >= DENSE_TABLES_PER_NODE * network.node_count(),
            most_labels: counts.max().unwrap_or(0),
        })
    }
}
