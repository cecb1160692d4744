//! The step between energies, which lets a bound be rounded up.

use super::network::Network;
use crate::network::support::{Meter, Metered, least};

/// A step of which all differences between energies are multiples, up to rounding; or 0 if there
/// is none above `finest`.
pub fn granularity(network: &Network, finest: f64, meter: &mut Meter) -> Metered<f64> {
    let mut granularity = 0.0;
    for table in network.all_costs() {
        meter.spend(3 * table.len())?;
        let base = least(table);
        for mut step in table.iter().map(|cost| cost - base).filter(|step| step.is_finite()) {
            // Most steps pass this test, which is far cheaper than a remainder.
            if (step / granularity) as u64 as f64 * granularity == step {
                continue;
            }
            while step > 0.0 {
                (granularity, step) = (step, granularity % step);
            }
            if granularity <= finest {
                return Ok(0.0);
            }
        }
    }
    Ok(granularity)
}
