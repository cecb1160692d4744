//! Random changes of single labels at a temperature.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::field::Field;
use crate::network::support::{Meter, Metered};
use crate::network::tables::Network;

/// Draws from the exponential distribution come from a table of this many quantiles.
const QUANTILES: usize = 1024;

pub struct Metropolis {
    pub rng: SmallRng,
    /// Empty until the first sweep, which most solves never reach.
    draws: Vec<f64>,
}

impl Default for Metropolis {
    fn default() -> Self {
        Self { rng: SmallRng::seed_from_u64(1), draws: Vec::new() }
    }
}

impl Metropolis {
    /// Offers each node the labels that are within a random allowance of its own.
    pub fn sweep(
        &mut self,
        field: &mut Field,
        network: &Network,
        nodes: impl Iterator<Item = u32>,
        temperature: f64,
        meter: &mut Meter,
    ) -> Metered {
        let Self { rng, draws } = self;
        let draw = |rank: usize| -((rank as f64 + 0.5) / QUANTILES as f64).ln();
        draws.extend((draws.len()..QUANTILES).map(draw));
        for node in nodes {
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
}
