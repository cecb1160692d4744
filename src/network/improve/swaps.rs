//! Tabu search for matchings and assignments, in which nodes compete for *resources*.
//!
//! A resource is a clique of the conflict graph with at most one label of each node, such as one
//! location in a quadratic assignment. A node that takes a resource sends its holder to the one
//! that it leaves, or to a free one. So the walk never has to cross a conflict, as single changes do.

use std::cell::Cell;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::field::{Field, Neighbour};
use super::resources::{partition, without_resources};
use crate::network::incumbent::{Incumbent, Problem, RESOLUTION};
use crate::network::support::{Lists, Meter, Metered};
use crate::network::tables::{Conflicts, Network};
use crate::network::tuning::tabu::*;

const NOBODY: u32 = u32::MAX;

/// The slots that one node takes, and that the node which it displaces does.
type Move = (usize, Option<usize>);

/// What the choice of a move knows of a node.
#[derive(Clone, Copy, Default)]
struct Holder {
    label: usize,
    /// What its label costs.
    cost: f64,
    /// The cost and the slot of its cheapest move to a free resource.
    escape: Option<(f64, usize)>,
    /// For the node at hand: its slot in this node's resource, and the table of the two.
    wanted: Option<usize>,
    table: Option<Neighbour>,
}

pub struct SwapSearch {
    /// The network without the conflicts that resources stand for.
    network: Network,
    /// At each node: its neighbours in order, each with a factor of more than two nodes that they share.
    shared: Lists<(u32, u32)>,
    /// The slots of each resource, and the resource and the node of each slot.
    members: Lists<u32>,
    resources: Vec<u32>,
    nodes: Vec<u32>,
    field: Field,
    holders: Vec<u32>,
    /// The move from which each slot may be taken again.
    free_from: Vec<u64>,
    moves: u64,
    /// The least energy since the last kick, and the move of the next.
    lowest: f64,
    kick_at: u64,
    rng: SmallRng,
}

impl SwapSearch {
    /// A search from the incumbent, which must be feasible; nothing if resources explain too few of
    /// the conflicts.
    pub fn new(best: &Incumbent, meter: &mut Meter) -> Metered<Option<Self>> {
        let Problem { network, incidence, .. } = &*best.problem;
        let mut conflicts = Conflicts::of(network, incidence, meter)?;
        let (members, resources) = partition(&mut conflicts, meter)?;
        let pairs = |count: usize| count * (count - 1);
        let own: usize = network.nodes().map(|node| pairs(network.label_count(node))).sum();
        let explained: usize = members.iter().map(|slots| pairs(slots.len())).sum();
        if (explained as f64) < LEAST_EXPLAINED * (conflicts.rivals.items().len() - own) as f64 {
            return Ok(None);
        }
        let network = without_resources(network, &resources, meter)?;
        let (incidence, mut shared) = (network.incidence(), Lists::default());
        for node in network.nodes() {
            let sharing = |&factor: &u32| {
                network.scope(factor as usize).iter().map(move |&other| (other, factor))
            };
            let is_larger = |&&factor: &&u32| network.scope(factor as usize).len() > 2;
            shared.push_iter(incidence[node as usize].iter().filter(is_larger).flat_map(sharing));
            shared[node as usize].sort_unstable();
            meter.spend(20 * shared[node as usize].len())?;
        }
        let mut search = Self {
            field: Field::new(&network, best.energy, meter)?,
            holders: vec![NOBODY; members.len()],
            free_from: vec![0; resources.len()],
            moves: 0,
            lowest: best.energy,
            kick_at: 0,
            rng: SmallRng::seed_from_u64(1),
            nodes: conflicts.nodes,
            network,
            shared,
            members,
            resources,
        };
        search.start_from(&best.labels, meter)?;
        Ok(Some(search))
    }

    fn start_from(&mut self, labels: &[u32], meter: &mut Meter) -> Metered {
        let energy = self.network.terms(labels).map(|cost| cost.min(self.field.cap)).sum();
        self.field.reset(&self.network, labels, energy, meter)?;
        self.holders.fill(NOBODY);
        for node in self.network.nodes() {
            let resource = self.resources[self.slot_of(node)];
            self.holders[resource as usize] = node;
        }
        Ok(())
    }

    fn slot_of(&self, node: u32) -> usize {
        self.network.slots(node).start + self.field.labels[node as usize] as usize
    }

    /// Moves until the meter reads about `until`.
    pub fn advance(&mut self, best: &mut Incumbent, until: u64, meter: &mut Meter) -> Metered {
        let (mut record, mut found) = (best.energy * (1.0 - RESOLUTION), None::<Vec<u32>>);
        let count = self.network.node_count();
        let mut scratch = vec![Holder::default(); count];
        while meter.spent() < until {
            if self.moves >= self.kick_at {
                self.kick(found.as_ref().unwrap_or(&best.labels), meter)?;
            }
            let (chosen, work) = self.choose(record - self.field.energy, &mut scratch);
            meter.spend(work + chosen.map_or(0, |chosen| self.make(chosen)))?;
            self.moves += 1;
            if self.field.energy < self.lowest * (1.0 - RESOLUTION) {
                self.lowest = self.field.energy;
                self.kick_at = self.moves + SWAP_PATIENCE_PER_NODE * count as u64;
            }
            if self.field.energy < record {
                record = self.field.energy * (1.0 - RESOLUTION);
                found.get_or_insert_with(Vec::new).clone_from(&self.field.labels);
            }
        }
        found.map_or(Ok(()), |labels| best.polish_and_offer(labels, meter).map(drop))
    }

    /// Makes some random moves, from the walk's own labelling or now and then from `incumbent`.
    fn kick(&mut self, incumbent: &[u32], meter: &mut Meter) -> Metered {
        let returns = self.rng.random_bool(RETURN_CHANCE);
        let labels = if returns { incumbent.to_vec() } else { self.field.labels.clone() };
        self.start_from(&labels, meter)?;
        let count = labels.len();
        for _ in 0..self.rng.random_range(0..=(LONGEST_KICK * count as f64) as usize) {
            let slot = self.rng.random_range(0..self.resources.len());
            let (holder, own) = (self.holder(slot), self.slot_of(self.nodes[slot]));
            let mut left = self.members[self.resources[own] as usize].iter().map(|&at| at as usize);
            let back = left.find(|&at| self.nodes[at] == holder);
            let free = || self.cheapest_free(holder).map(|(_, slot)| slot);
            let back = if holder == NOBODY { None } else { back.or_else(free) };
            if slot != own && (holder == NOBODY || back.is_some()) {
                meter.spend(50 + self.make((slot, back)))?;
            }
        }
        self.lowest = f64::INFINITY;
        self.kick_at = self.moves + SWAP_PATIENCE_PER_NODE * count as u64;
        Ok(())
    }

    fn holder(&self, slot: usize) -> u32 {
        self.holders[self.resources[slot] as usize]
    }

    /// What it costs a node to take its cheapest free slot, and that slot.
    fn cheapest_free(&self, node: u32) -> Option<(f64, usize)> {
        let costs = &self.field.costs;
        let free = self.network.slots(node).filter(|&slot| self.holder(slot) == NOBODY);
        let slot = free.reduce(|a, b| if costs[b] < costs[a] { b } else { a })?;
        Some((costs[slot] - costs[self.slot_of(node)], slot))
    }

    /// The cheapest move that is not tabu or costs less than `aspiration`, and the work.
    fn choose(&self, aspiration: f64, holders: &mut [Holder]) -> (Option<Move>, usize) {
        let Self { network, field, nodes, .. } = self;
        let (costs, has_free) = (&field.costs[..], self.holders.len() > network.node_count());
        for (holder, node) in holders.iter_mut().zip(0..) {
            (holder.label, holder.cost) =
                (field.labels[node as usize] as usize, costs[self.slot_of(node)]);
            holder.escape = if has_free { self.cheapest_free(node) } else { None };
        }
        let is_tabu = |slot: usize| self.free_from[slot] > self.moves;
        let mut work = costs.len() * (6 + 2 * usize::from(has_free));
        let (mut chosen, least) = (None, Cell::new(f64::INFINITY));
        // Larger tables seldom make a move cheaper, so only one that may be best needs a look at them.
        let mut consider = |(slot, back): Move, cost: f64| {
            let is_open = !(is_tabu(slot) && back.is_none_or(is_tabu));
            let cost = cost + back.map_or(0.0, |back| self.interaction(slot, back, &mut work));
            if cost < least.get() && (is_open || cost < aspiration) {
                least.set(cost);
                chosen = Some((slot, back));
            }
        };
        for node in network.nodes() {
            let (slots, Holder { label, cost: paid, .. }) =
                (network.slots(node), holders[node as usize]);
            let (first, own) = (slots.start, slots.start + label);
            let other_of = |table: &Neighbour| nodes[table.first_slot as usize] as usize;
            field.neighbours(node).iter().for_each(|it| holders[other_of(it)].table = Some(*it));
            let together = |holder: &Holder, slot: usize, back: usize| {
                holder.table.map_or(0.0, |table| {
                    let other = [holder.label, back - table.first_slot as usize];
                    field.interaction(table, [label, slot - first], other)
                })
            };
            for slot in slots.clone().filter(|&slot| slot != own) {
                let change = costs[slot] - paid;
                let Some(holder) = holders.get_mut(self.holder(slot) as usize) else {
                    if change < least.get() {
                        consider((slot, None), change);
                    }
                    continue;
                };
                holder.wanted = Some(slot);
                if let Some((rest, back)) = holder.escape.filter(|it| change + it.0 < least.get()) {
                    consider((slot, Some(back)), change + rest + together(holder, slot, back));
                }
            }
            // A swap is the same from both sides, so only the earlier node looks at it.
            let members = self.members[self.resources[own] as usize].iter().rev();
            for back in members.map(|&slot| slot as usize).take_while(|&slot| slot > own) {
                let holder = &mut holders[nodes[back] as usize];
                if let Some(slot) = holder.wanted.take().filter(|slot| slots.contains(slot)) {
                    let alone = costs[slot] - paid + costs[back] - holder.cost;
                    let cost = alone + together(holder, slot, back);
                    if cost < least.get() {
                        consider((slot, Some(back)), cost);
                    }
                }
            }
            field.neighbours(node).iter().for_each(|it| holders[other_of(it)].table = None);
        }
        holders.iter_mut().for_each(|holder| holder.wanted = None);
        (chosen, work)
    }

    /// What taking both slots costs in the larger tables, beyond the sum of taking each alone.
    #[inline]
    fn interaction(&self, first: usize, second: usize, work: &mut usize) -> f64 {
        let Self { network, field, nodes, .. } = self;
        let shared = &self.shared[nodes[first] as usize];
        let from = shared.partition_point(|&(other, _)| other < nodes[second]);
        let mut sum = 0.0;
        *work += 10;
        for &(_, factor) in shared[from..].iter().take_while(|&&(other, _)| other == nodes[second])
        {
            let (scope, table) = (network.scope(factor as usize), network.table(factor as usize));
            let now = network.entry(scope, &field.labels) as isize;
            let [one, other] = [first, second].map(|slot| {
                let stride = network.stride(scope, nodes[slot]) as isize;
                (slot as isize - self.slot_of(nodes[slot]) as isize) * stride
            });
            let cost = |shift: isize| table[(now + shift) as usize].min(field.cap);
            sum += cost(one + other) - cost(one) - cost(other) + cost(0);
            *work += 25;
        }
        sum
    }

    /// Returns the work.
    fn make(&mut self, (slot, back): Move) -> usize {
        let longest = (SWAP_TENURE_PER_NODE * self.network.node_count() as f64) as u64;
        let mut work = 0;
        for slot in [slot].into_iter().chain(back) {
            let node = self.nodes[slot];
            let left = self.slot_of(node);
            self.free_from[left] = self.moves + 2 + self.rng.random_range(0..=longest);
            if self.holder(left) == node {
                self.holders[self.resources[left] as usize] = NOBODY;
            }
            self.holders[self.resources[slot] as usize] = node;
            let label = slot - self.network.slots(node).start;
            work += 20 + self.field.assign(&self.network, node, label as u32);
        }
        work
    }
}
