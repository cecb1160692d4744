//! Simulated annealing from the incumbent, in runs of growing length.

use rand::Rng;

use super::field::Field;
use super::metropolis::Metropolis;
use crate::network::incumbent::Incumbent;
use crate::network::support::{Meter, Metered};
use crate::network::tables::Network;
use crate::network::tuning::annealing::*;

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

#[derive(Default)]
pub struct Annealer {
    metropolis: Metropolis,
    field: Option<Field>,
    cooling: Option<Cooling>,
    /// The work of the short runs so far, and of the full ones.
    spent: [u64; 2],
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
            self.metropolis.sweep(field, network, network.nodes(), temperature, meter)?;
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
        let field = Field::at_incumbent(&mut self.field, best, meter)?;
        let barriers = barriers(field, network);
        let quantile = |share: f64| {
            barriers.get((share * barriers.len() as f64) as usize).copied().unwrap_or(best.energy)
        };
        let [short, full] = self.spent;
        let is_full = (full as f64) < FULL_PER_SHORT * short.saturating_sub(FULL_DELAY) as f64;
        let spent = self.spent[usize::from(is_full)];
        let (hot, length) = if is_full {
            (quantile(FULL_QUANTILE) / 2.0, (spent / 2).max(LONGEST_RUN))
        } else {
            let hot = quantile(self.metropolis.rng.random_range(HOT_QUANTILES));
            (
                hot * self.metropolis.rng.random_range(HOT_OCTAVES).exp2(),
                (spent / 2).min(LONGEST_RUN),
            )
        };
        let cold =
            hot.min(quantile(COLD_QUANTILE)) * if is_full { FULL_COLD } else { COLD_FRACTION };
        let length = length.max(Self::shortest_run(network));
        self.spent[usize::from(is_full)] += length;
        self.cooling =
            Some(Cooling { hot, cold, length, spent: 0, lowest: (f64::INFINITY, Vec::new()) });
        Ok(())
    }
}

/// The cheapest uphill move of each of some nodes, in increasing order.
fn barriers(field: &Field, network: &Network) -> Vec<f64> {
    let barrier = |node: u32| field.rises(network, node).reduce(f64::min);
    let nodes = network.nodes().step_by(1 + network.node_count() / 4096);
    let mut barriers: Vec<f64> = nodes.filter_map(barrier).collect();
    barriers.sort_by(f64::total_cmp);
    barriers
}
