//! Simulated annealing from the incumbent, in runs of growing length.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::field::Field;
use crate::network::incumbent::Incumbent;
use crate::network::support::{Meter, Metered};
use crate::network::tables::Network;
use crate::network::tuning::annealing::*;

/// Draws from the exponential distribution come from a table of this many quantiles.
const QUANTILES: usize = 1024;

/// One run, from a temperature chosen at random down to a cold one.
struct Cooling {
    hot: f64,
    cold: f64,
    /// Its work in all, and so far.
    length: u64,
    spent: u64,
    /// The best labelling of its second half, which often beats the incumbent only in parts.
    lowest: (f64, Vec<u32>),
}

pub struct Annealer {
    rng: SmallRng,
    draws: Vec<f64>,
    field: Option<Field>,
    cooling: Option<Cooling>,
    /// The work of all runs so far.
    spent: u64,
}

impl Default for Annealer {
    fn default() -> Self {
        let rng = SmallRng::seed_from_u64(1);
        Self { rng, draws: Vec::new(), field: None, cooling: None, spent: 0 }
    }
}

impl Annealer {
    pub fn shortest_run(network: &Network) -> u64 {
        SHORTEST_RUN_PER_LABEL * network.slot_count() as u64
    }

    /// Anneals until a run ends or the meter reads about `until`. The incumbent must be feasible.
    pub fn advance(&mut self, best: &mut Incumbent, until: u64, meter: &mut Meter) -> Metered {
        let network = &best.problem.network;
        let (Some(field), Some(cooling)) = (&mut self.field, &mut self.cooling) else {
            return self.reheat(best, meter);
        };
        while cooling.spent < cooling.length {
            let (began, done) = (meter.spent(), cooling.spent as f64 / cooling.length as f64);
            if began >= until {
                return Ok(());
            }
            let temperature = cooling.hot * (cooling.cold / cooling.hot).powf(done);
            sweep(field, network, temperature, &self.draws, &mut self.rng, meter)?;
            cooling.spent += meter.spent() - began;
            if field.energy < cooling.lowest.0 && (done > 0.5 || field.energy < best.energy) {
                cooling.lowest.0 = field.energy;
                cooling.lowest.1.clone_from(&field.labels);
            }
        }
        let (energy, lowest) = std::mem::take(&mut cooling.lowest);
        let labels = if energy.is_finite() { lowest } else { field.labels.clone() };
        self.cooling = None;
        best.polish_and_offer(labels, meter).map(drop)
    }

    fn reheat(&mut self, best: &Incumbent, meter: &mut Meter) -> Metered {
        let network = &best.problem.network;
        let draws =
            (self.draws.len()..QUANTILES).map(|rank| (rank as f64 + 0.5) / QUANTILES as f64);
        self.draws.extend(draws.map(|share| -share.ln()));
        // A cap far above the energy would round the differences that matter away.
        self.field.take_if(|field| field.cap > 16.0 * best.energy);
        let field = match &mut self.field {
            Some(field) => field,
            empty => empty.insert(Field::new(network, best.energy, meter)?),
        };
        field.reset(network, &best.labels, best.energy, meter)?;
        let barriers = barriers(field, network);
        let quantile = |share: f64| {
            barriers.get((share * barriers.len() as f64) as usize).copied().unwrap_or(best.energy)
        };
        let hot = quantile(self.rng.random_range(HOT_QUANTILES))
            * self.rng.random_range(HOT_OCTAVES).exp2();
        let cold = hot.min(quantile(COLD_QUANTILE)) * COLD_FRACTION;
        let length = (self.spent / 2).min(LONGEST_RUN).max(Self::shortest_run(network));
        self.spent += length;
        self.cooling =
            Some(Cooling { hot, cold, length, spent: 0, lowest: (f64::INFINITY, Vec::new()) });
        Ok(())
    }
}

/// The cheapest uphill move of each of some nodes, in increasing order.
fn barriers(field: &Field, network: &Network) -> Vec<f64> {
    let barrier = |node: u32| {
        let costs = &field.costs[network.slots(node)];
        let rises = costs.iter().map(|cost| cost - costs[field.labels[node as usize] as usize]);
        rises.filter(|&rise| rise > 1e-9 * field.cap).reduce(f64::min)
    };
    let nodes = network.nodes().step_by(1 + network.node_count() / 4096);
    let mut barriers: Vec<f64> = nodes.filter_map(barrier).collect();
    barriers.sort_by(f64::total_cmp);
    barriers
}

/// Offers each node the labels that are within a random allowance of its own.
fn sweep(
    field: &mut Field,
    network: &Network,
    temperature: f64,
    draws: &[f64],
    rng: &mut SmallRng,
    meter: &mut Meter,
) -> Metered {
    for node in network.nodes() {
        let costs = &field.costs[network.slots(node)];
        let current = field.labels[node as usize] as usize;
        let random: u64 = rng.random();
        let limit = costs[current] + temperature * draws[random as usize % QUANTILES];
        let first = (((random >> 32) * costs.len() as u64) >> 32) as usize;
        let mut work = 3 + costs.len() / 2;
        let is_open = |&label: &usize| costs[label] <= limit && label != current;
        let label = match costs.len() {
            2 => Some(1 - current).filter(is_open),
            count => (first..count).chain(0..first).find(is_open),
        };
        // One move in eight is passed over, or a plateau would be walked in lockstep.
        if let Some(label) = label.filter(|_| random & (7 << 20) != 0) {
            work += field.assign(network, node, label as u32);
        }
        meter.spend(work)?;
    }
    Ok(())
}
