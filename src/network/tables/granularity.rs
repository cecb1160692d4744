//! The step between energies, which lets a bound be rounded up.

use super::ledger::Ledger;
use super::network::Network;
use crate::base::number::EXACT_INTEGERS;
use crate::network::support::{Meter, Metered, greatest_finite, greatest_finite_from, least};

/// A step is of use only if it is this many times the rounding so far, and this share of all costs.
const STEP_PER_MARGIN: f64 = 1000.0;
const STEP_PER_SPAN: f64 = 1e-12;
/// Where that asks for a step above this, the tolerances of a proof come near a unit.
const NEAR_A_UNIT: f64 = 1e-4;

#[derive(Clone, Copy, Debug, Default)]
pub struct Granularity {
    /// All differences between energies are multiples of this, up to rounding. It may be 0.
    pub step: f64,
    /// Whether the costs are whole, their sums exact, and yet so large that a tolerance for rounding
    /// could hide a step. Nothing but the whole step then counts as a proof.
    pub is_strict: bool,
}

impl Granularity {
    /// That of `network`, which sums and differences have turned into `reduced`, with this ledger.
    pub fn of(
        network: &Network,
        reduced: &Network,
        ledger: &Ledger,
        meter: &mut Meter,
    ) -> Metered<Self> {
        let span: f64 = reduced.all_costs().map(greatest_finite).sum();
        let finest = STEP_PER_MARGIN * ledger.margin(f64::MAX) + STEP_PER_SPAN * span;
        let is_strict = finest > NEAR_A_UNIT && has_exact_sums(network);
        let step = match reduced.node_count() {
            0 => 0.0,
            _ => common_divisor(network, if is_strict { 0.0 } else { finest }, meter)?,
        };
        Ok(Self { step, is_strict })
    }
}

/// Whether all costs are whole, and no labelling's excess over the least costs is too large for that.
fn has_exact_sums(network: &Network) -> bool {
    let spread = |table: &[f64]| {
        let is_whole = table.iter().all(|cost| cost.is_infinite() || cost.fract() == 0.0);
        is_whole.then(|| greatest_finite_from(least(table), table) - least(table))
    };
    network.all_costs().map(spread).sum::<Option<f64>>().is_some_and(|sum| sum < EXACT_INTEGERS)
}

/// The greatest common divisor of the differences within tables, or 0 if it is not above `finest`.
fn common_divisor(network: &Network, finest: f64, meter: &mut Meter) -> Metered<f64> {
    let mut divisor = 0.0;
    for table in network.all_costs() {
        meter.spend(3 * table.len())?;
        let base = least(table);
        for mut step in table.iter().map(|cost| cost - base).filter(|step| step.is_finite()) {
            // Most steps pass this test, which is far cheaper than a remainder.
            if (step / divisor) as u64 as f64 * divisor == step {
                continue;
            }
            while step > 0.0 {
                (divisor, step) = (step, divisor % step);
            }
            if divisor <= finest {
                return Ok(0.0);
            }
        }
    }
    Ok(divisor)
}
