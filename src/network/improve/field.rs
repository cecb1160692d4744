//! What each label would cost given all the others, kept up to date as labels change.

use std::hash::BuildHasher;

use rustc_hash::FxHashMap;

use crate::base::number::lesser;
use crate::network::incumbent::Incumbent;
use crate::network::support::{Lists, Meter, Metered, Mixed};
use crate::network::tables::Network;

/// Differences below this share of the cap may be rounding that has piled up.
pub const NOISE: f64 = 1e-9;

/// A table over two nodes, as one of them sees it: a row for each of its own labels.
#[derive(Clone, Copy, Default)]
pub struct Neighbour {
    pub first_slot: u32,
    label_count: u32,
    first_entry: usize,
}

pub struct Field {
    /// Costs are capped at this, so that a walk can cross forbidden entries.
    pub cap: f64,
    pub labels: Vec<u32>,
    /// By slot.
    pub costs: Vec<f64>,
    pub energy: f64,
    neighbours: Lists<Neighbour>,
    /// The neighbours' tables. Equal ones are stored once, which often keeps all of them in cache.
    rows: Vec<f64>,
    /// The factors of more than two nodes at each node.
    larger: Lists<u32>,
}

impl Field {
    /// A field for a normal network, which awaits [`reset`](Self::reset).
    pub fn new(network: &Network, cap: f64, meter: &mut Meter) -> Metered<Self> {
        let (mut rows, mut known) = (Vec::new(), FxHashMap::default());
        let (mut neighbours, mut larger) = (Vec::new(), Vec::new());
        for factor in network.factors() {
            let (scope, table) = (network.scope(factor), network.table(factor));
            let &[first, second] = scope else {
                larger.extend(scope.iter().map(|&node| (node as usize, factor as u32)));
                continue;
            };
            meter.spend(100 + 6 * table.len())?;
            let width = network.label_count(second);
            for (node, other, steps) in [(first, second, [width, 1]), (second, first, [1, width])] {
                let (end, slots) = (rows.len(), network.slots(other));
                for label in 0..network.label_count(node) {
                    let row = (0..slots.len()).map(|at| table[label * steps[0] + at * steps[1]]);
                    rows.extend(row.map(|cost| lesser(cap, cost)));
                }
                let hash = Mixed.hash_one(bytemuck::cast_slice::<f64, u8>(&rows[end..]));
                let twin = *known.entry(hash).or_insert(end);
                let is_known = twin < end && rows[twin..end].starts_with(&rows[end..]);
                let first_entry = if is_known { twin } else { end };
                rows.truncate(if is_known { end } else { rows.len() });
                let (first_slot, label_count) = (slots.start as u32, slots.len() as u32);
                neighbours
                    .push((node as usize, Neighbour { first_slot, label_count, first_entry }));
            }
        }
        let neighbours = Lists::grouped(network.node_count(), neighbours.iter().copied());
        meter.check()?;
        let larger = Lists::grouped(network.node_count(), larger.iter().copied());
        Ok(Self {
            cap,
            labels: Vec::new(),
            costs: Vec::new(),
            energy: 0.0,
            neighbours,
            rows,
            larger,
        })
    }

    /// The field in `kept`, or a new one, at the incumbent, which must be feasible.
    pub fn at_incumbent<'a>(
        kept: &'a mut Option<Self>,
        best: &Incumbent,
        meter: &mut Meter,
    ) -> Metered<&'a mut Self> {
        let network = &best.problem.network;
        // A cap far above the energy would round the differences that matter away.
        kept.take_if(|field| field.cap > 16.0 * best.energy);
        let field = match kept {
            Some(field) => field,
            empty => empty.insert(Self::new(network, best.energy, meter)?),
        };
        field.reset(network, &best.labels, best.energy, meter)?;
        Ok(field)
    }

    /// What each of a node's uphill moves costs.
    pub fn rises(&self, network: &Network, node: u32) -> impl Iterator<Item = f64> {
        let costs = &self.costs[network.slots(node)];
        let own = costs[self.labels[node as usize] as usize];
        costs.iter().map(move |cost| cost - own).filter(|&rise| rise > NOISE * self.cap)
    }

    pub fn neighbours(&self, node: u32) -> &[Neighbour] {
        &self.neighbours[node as usize]
    }

    /// What a table adds to the `costs` of two changes that are made together. Each is a node's old
    /// label and its new one, first for the node that sees the table.
    #[inline]
    pub fn interaction(&self, table: Neighbour, own: [usize; 2], other: [usize; 2]) -> f64 {
        let [old, new] = own.map(|label| table.first_entry + label * table.label_count as usize);
        let rise = |row: usize| self.rows[row + other[1]] - self.rows[row + other[0]];
        rise(new) - rise(old)
    }

    /// Starts from `labels`, whose energy is given. This also clears the rounding that has piled up.
    pub fn reset(
        &mut self,
        network: &Network,
        labels: &[u32],
        energy: f64,
        meter: &mut Meter,
    ) -> Metered {
        (self.labels, self.energy) = (labels.to_vec(), energy);
        let unaries = network.nodes().flat_map(|node| network.unary(node));
        self.costs = unaries.map(|&cost| lesser(self.cap, cost)).collect();
        for node in network.nodes() {
            let mut work = 10;
            for &Neighbour { first_slot, label_count, first_entry } in
                &self.neighbours[node as usize]
            {
                let costs = &mut self.costs[first_slot as usize..][..label_count as usize];
                let row = &self.rows[first_entry + labels[node as usize] as usize * costs.len()..];
                costs.iter_mut().zip(row).for_each(|(sum, cost)| *sum += cost);
                work += 5 + costs.len() / 2;
            }
            for &factor in &self.larger[node as usize] {
                let costs = &mut self.costs[network.slots(node)];
                network.add_line(factor as usize, node, labels, self.cap, costs);
                work += 20 + costs.len();
            }
            meter.spend(work)?;
        }
        Ok(())
    }

    /// Changes one label, and returns the work.
    pub fn assign(&mut self, network: &Network, node: u32, label: u32) -> usize {
        let old = std::mem::replace(&mut self.labels[node as usize], label) as usize;
        let (costs, new) = (&self.costs[network.slots(node)], label as usize);
        self.energy += costs[new] - costs[old];
        let mut work = 15;
        for &Neighbour { first_slot, label_count, first_entry } in &self.neighbours[node as usize] {
            let (costs, rows) = (&mut self.costs[first_slot as usize..], &self.rows[first_entry..]);
            let mut shift = |count: usize| {
                let (before, after) =
                    (&rows[old * count..][..count], &rows[new * count..][..count]);
                for ((cost, before), after) in costs[..count].iter_mut().zip(before).zip(after) {
                    *cost += after - before;
                }
            };
            // A known length spares the commonest case the set-up of a loop.
            if label_count == 2 {
                shift(2)
            } else {
                shift(label_count as usize)
            }
            work += 2 + label_count as usize / 3;
        }
        for &factor in &self.larger[node as usize] {
            let (scope, table) = (network.scope(factor as usize), network.table(factor as usize));
            let (after, own) = (network.entry(scope, &self.labels), network.stride(scope, node));
            let (before, mut stride) = (after - new * own + old * own, 1);
            for &other in scope.iter().rev() {
                let costs = &mut self.costs[network.slots(other)];
                if other != node {
                    let back = self.labels[other as usize] as usize * stride;
                    let (before, after) = (&table[before - back..], &table[after - back..]);
                    for (label, cost) in costs.iter_mut().enumerate() {
                        *cost += lesser(self.cap, after[label * stride])
                            - lesser(self.cap, before[label * stride]);
                    }
                    work += 10 + costs.len();
                }
                stride *= costs.len();
            }
        }
        work
    }
}
