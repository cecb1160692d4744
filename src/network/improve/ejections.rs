//! Tabu search for packing problems, in which every node has a label that conflicts with nothing.
//!
//! A move gives one node a label, and sends every node that conflicts with it back to that
//! *fallback*. So the labelling always stays feasible. With two labels, this is the "push" search
//! for independent sets of greatest weight (Zhou, Hao and Goëffon, 2017).

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::network::incumbent::{Incumbent, Problem, RESOLUTION};
use crate::network::support::{Lists, Meter, Metered};
use crate::network::tables::Conflicts;
use crate::network::tuning::tabu::*;

/// A label that costs less than its node's fallback.
#[derive(Clone, Copy)]
struct Item {
    node: u32,
    label: u32,
    profit: f64,
}

pub struct EjectionSearch {
    items: Vec<Item>,
    rivals: Lists<u32>,
    fallbacks: Vec<u32>,
    /// The energy of the fallbacks, and of the labelling.
    empty_energy: f64,
    energy: f64,
    taken: Vec<u32>,
    /// Each item's profit less that of its rivals that are taken.
    gains: Vec<f64>,
    /// The move from which each item may be taken. That is never, while it is taken.
    free_from: Vec<u64>,
    moves: u64,
    /// The least energy since the last restart, and the move of the next.
    lowest: f64,
    restart_at: u64,
    rng: SmallRng,
}

impl EjectionSearch {
    /// A search on a network of pairwise constraints; nothing if some node has no fallback.
    pub fn new(problem: &Problem, meter: &mut Meter) -> Metered<Option<Self>> {
        let Problem { network, incidence, .. } = problem;
        let conflicts = Conflicts::of(network, incidence, meter)?;
        let (mut items, mut slots, mut fallbacks) = (Vec::new(), Vec::new(), Vec::new());
        let mut places = vec![None; network.slot_count()];
        for node in network.nodes() {
            let (unary, first) = (network.unary(node), network.slots(node).start);
            let harmless = (0..unary.len())
                .filter(|label| conflicts.rivals[first + label].len() < unary.len());
            let fallback = harmless.min_by(|&a, &b| unary[a].total_cmp(&unary[b]));
            let Some(fallback) = fallback.filter(|&label| unary[label].is_finite()) else {
                return Ok(None);
            };
            fallbacks.push(fallback as u32);
            for label in (0..unary.len()).filter(|&label| unary[label] < unary[fallback]) {
                places[first + label] = Some(items.len() as u32);
                slots.push(first + label);
                let profit = unary[fallback] - unary[label];
                items.push(Item { node, label: label as u32, profit });
            }
        }
        let mut rivals = Lists::default();
        for slot in slots {
            meter.spend(20 + 2 * conflicts.rivals[slot].len())?;
            rivals.push_iter(conflicts.rivals[slot].iter().filter_map(|&at| places[at as usize]));
        }
        let search = Self {
            empty_energy: network.energy(&fallbacks),
            energy: 0.0,
            taken: Vec::new(),
            gains: Vec::new(),
            free_from: Vec::new(),
            moves: 0,
            lowest: 0.0,
            restart_at: 0,
            rng: SmallRng::seed_from_u64(1),
            items,
            rivals,
            fallbacks,
        };
        Ok(Some(search).filter(|search| !search.items.is_empty()))
    }

    /// Moves until the meter reads about `until`.
    pub fn advance(&mut self, best: &mut Incumbent, until: u64, meter: &mut Meter) -> Metered {
        let (mut record, mut found) = (best.energy * (1.0 - RESOLUTION), None);
        while meter.spent() < until {
            if self.moves >= self.restart_at {
                self.restart(&best.labels, meter)?;
            }
            let item = self.choose();
            meter.spend(40 + self.items.len() / 2 + self.take(item))?;
            if self.energy < self.lowest * (1.0 - RESOLUTION) {
                (self.lowest, self.restart_at) = (self.energy, self.moves + EJECTION_PATIENCE);
            }
            if self.energy < record {
                record = self.energy;
                found.get_or_insert_with(Vec::new).clone_from(&self.taken);
                meter.spend(self.taken.len() / 4)?;
            }
        }
        if let Some(taken) = found {
            let mut labels = self.fallbacks.clone();
            let items = taken.into_iter().map(|item| self.items[item as usize]);
            items.for_each(|item| labels[item.node as usize] = item.label);
            best.polish_and_offer(labels, meter)?;
        }
        Ok(())
    }

    /// Starts again from one random item, which every other time is forced into `incumbent`.
    fn restart(&mut self, incumbent: &[u32], meter: &mut Meter) -> Metered {
        self.gains = self.items.iter().map(|item| item.profit).collect();
        (self.free_from, self.energy) = (vec![0; self.items.len()], self.empty_energy);
        self.taken.clear();
        if self.rng.random() {
            for item in 0..self.items.len() {
                if incumbent[self.items[item].node as usize] == self.items[item].label {
                    meter.spend(self.take(item))?;
                }
            }
        }
        let item = self.rng.random_range(0..self.items.len());
        (self.lowest, self.restart_at) = (f64::INFINITY, self.moves + EJECTION_PATIENCE);
        meter.spend(4 * self.items.len() + self.take(item))
    }

    /// The item of greatest gain that is not tabu, or now and then a random one.
    fn choose(&mut self) -> usize {
        let first = self.rng.random_range(0..self.items.len());
        let (mut best, mut greatest) = (first, f64::NEG_INFINITY);
        if !self.rng.random_ratio(1, MOVES_PER_RANDOM_MOVE) {
            // Starting at random breaks ties.
            for part in [first..self.items.len(), 0..first] {
                for (&gain, item) in self.gains[part.clone()].iter().zip(part) {
                    if gain > greatest && self.free_from[item] <= self.moves {
                        (best, greatest) = (item, gain);
                    }
                }
            }
        }
        best
    }

    /// Takes an item, unless it is taken, and ejects its rivals. Returns the work.
    fn take(&mut self, item: usize) -> usize {
        self.moves += 1;
        if std::mem::replace(&mut self.free_from[item], u64::MAX) == u64::MAX {
            return 0;
        }
        let Self { items, rivals, gains, free_from, .. } = self;
        let mut shift = |item: usize, by: f64| {
            rivals[item].iter().for_each(|&rival| gains[rival as usize] += by);
            self.energy += by;
            10 + rivals[item].len()
        };
        let mut work = shift(item, -items[item].profit);
        for &rival in &rivals[item] {
            if free_from[rival as usize] == u64::MAX {
                free_from[rival as usize] = self.moves + self.rng.random_range(EJECTION_TENURE);
                self.taken.retain(|&other| other != rival);
                work += self.taken.len() + shift(rival as usize, items[rival as usize].profit);
            }
        }
        self.taken.push(item as u32);
        work
    }
}
