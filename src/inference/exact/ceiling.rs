//! The ceiling on a model's energy, which ties all nodes together and so fits no table.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::{Elimination, rows};
use crate::base::error::Result;
use crate::inference::query::{Estimate, probability_zero};
use crate::model::Model;
use crate::network::sums::Meter;

/// A share of `exp(-this)` of the probability changes no digit.
const NEGLIGIBLE: f64 = 40.0;
/// How many labellings below a ceiling are listed, and how many labels in all: about a second's.
const MAX_LABELLINGS: usize = 1 << 19;
const MAX_LABELS: usize = 1 << 25;

/// Whether the labellings that the ceiling forbids may matter beside a sum of `exp(log_z)`.
pub fn may_bind(model: &Model, log_z: f64) -> bool {
    model.ceiling < f64::INFINITY
        && model.log_labellings() - model.ceiling > log_z - NEGLIGIBLE
        && model.survey().floor + model.spread() * (1.0 + 1e-9) >= model.ceiling
}

/// Sums the labellings below the ceiling one by one. Returns nothing if they are too many.
pub fn sum_below(
    model: &Model,
    elimination: &Elimination,
    (count, seed): (usize, u64),
    meter: &mut Meter,
) -> Result<Option<Estimate>> {
    let (nodes, width) = (model.node_count(), model.labels());
    let most = MAX_LABELLINGS.min(MAX_LABELS / nodes.max(1));
    let Ok(Some(mut ranked)) = elimination.rank(most, meter) else { return Ok(None) };
    let (mut probabilities, mut energies) = (rows(model)?, vec![0.0; model.share_count()]);
    let (mut samples, mut rng) = (vec![0; count * nodes], SmallRng::seed_from_u64(seed));
    let (mut least, mut total) = (None, 0.0);
    for listed in 1.. {
        let Ok(next) = ranked.next(meter) else { return Ok(None) };
        let Some(labels) = next else { break };
        let energy = model.energy_of(&labels);
        if energy >= model.ceiling {
            break;
        }
        if listed == most || meter.spend(500 + 5 * count).is_err() {
            return Ok(None);
        }
        let weight = (*least.get_or_insert(energy) - energy).exp();
        total += weight;
        for (row, &label) in probabilities.chunks_mut(width).zip(&labels) {
            row[label as usize] += weight;
        }
        let shares = energies.iter_mut().zip(model.energies_of(&labels));
        shares.for_each(|(sum, share)| *sum += weight * share);
        for sample in samples.chunks_mut(nodes.max(1)) {
            if rng.random::<f64>() * total < weight {
                sample.copy_from_slice(&labels);
            }
        }
    }
    let log_z = total.ln() - least.ok_or_else(probability_zero)?;
    probabilities.iter_mut().chain(&mut energies).for_each(|sum| *sum /= total);
    Ok(Some(Estimate::exact(model, log_z, probabilities, energies, samples)))
}
