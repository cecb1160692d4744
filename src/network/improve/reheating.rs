//! Annealing a few neighbouring nodes at a time, with the rest held.
//!
//! A run over a whole network has to get all its clusters right at once. Here each can be melted
//! and cooled thousands of times, and keeps its best outcome. When that gains no more, the walk
//! starts afresh, and fusion takes what is good in each of its ends.

use std::ops::Range;

use rand::Rng;

use super::field::{Field, NOISE};
use super::metropolis::Metropolis;
use super::parts::ragged_ball;
use crate::network::incumbent::{Incumbent, RESOLUTION};
use crate::network::support::{Meter, Metered};
use crate::network::tables::Network;
use crate::network::tuning::reheating::*;

#[derive(Default)]
pub struct Reheating {
    metropolis: Metropolis,
    field: Option<Field>,
    /// The incumbent's energy at the end of the last turn.
    known: f64,
    /// The work since the walk last gained.
    fruitless: u64,
}

impl Reheating {
    /// Reheats balls until the meter reads about `until`. The incumbent must be feasible.
    pub fn advance(&mut self, best: &mut Incumbent, until: u64, meter: &mut Meter) -> Metered {
        let (problem, metropolis) = (best.problem.clone(), &mut self.metropolis);
        let network = &problem.network;
        let field = match &mut self.field {
            Some(field) if best.energy >= self.known * (1.0 - RESOLUTION) => field,
            kept => {
                self.fruitless = 0;
                Field::at_incumbent(kept, best, meter)?
            }
        };
        while meter.spent() < until {
            let size = metropolis.rng.random_range(BALL_OCTAVES).exp2();
            let (began, before) = (meter.spent(), field.energy);
            let nodes = ragged_ball(&problem, size as usize, &mut metropolis.rng, meter)?;
            let held = Vec::from_iter(nodes.iter().map(|&node| field.labels[node as usize]));
            reheat(metropolis, field, network, &nodes, HEAT_OCTAVES, meter)?;
            // A tie stays, so that the walk crosses plateaus.
            if field.energy > before + NOISE * field.cap {
                for (&node, &label) in nodes.iter().zip(&held) {
                    if field.labels[node as usize] != label {
                        meter.spend(field.assign(network, node, label))?;
                    }
                }
            }
            let has_gained = field.energy < before - NOISE * field.cap;
            self.fruitless = if has_gained { 0 } else { self.fruitless + meter.spent() - began };
        }
        let is_stuck = self.fruitless > PATIENCE_PER_LABEL * network.slot_count() as u64;
        if is_stuck || field.energy < best.energy - NOISE * field.cap {
            best.polish_and_offer(field.labels.clone(), meter)?;
        }
        if is_stuck {
            let all = Vec::from_iter(network.nodes());
            reheat(metropolis, field, network, &all, MELTING_OCTAVES, meter)?;
            self.fruitless = 0;
        }
        self.known = best.energy;
        Ok(())
    }
}

/// Anneals `nodes` once, from a temperature some random `octaves` below their mean uphill move.
fn reheat(
    metropolis: &mut Metropolis,
    field: &mut Field,
    network: &Network,
    nodes: &[u32],
    octaves: Range<f64>,
    meter: &mut Meter,
) -> Metered {
    let Some([least, mean]) = rises(field, network, nodes) else { return Ok(()) };
    let hot = mean * metropolis.rng.random_range(octaves).exp2();
    let sweeps = metropolis.rng.random_range(SWEEP_OCTAVES).exp2() as i32;
    let cooling = (COLD_FRACTION * least.min(hot) / hot).powf(f64::from(sweeps).recip());
    (0..=sweeps).try_for_each(|sweep| {
        metropolis.sweep(field, network, nodes.iter().copied(), hot * cooling.powi(sweep), meter)
    })
}

/// The least and the mean cost of the uphill moves of some nodes, apart from those near the cap.
fn rises(field: &Field, network: &Network, nodes: &[u32]) -> Option<[f64; 2]> {
    let (mut least, mut sum, mut count) = (f64::INFINITY, 0.0, 0);
    for &node in nodes {
        for rise in field.rises(network, node).filter(|&rise| rise < field.cap / 2.0) {
            (least, sum, count) = (least.min(rise), sum + rise, count + 1);
        }
    }
    (count > 0).then(|| [least, sum / f64::from(count)])
}
