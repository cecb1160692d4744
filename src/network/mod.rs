//! MAP inference on a cost function network: any hypergraph of dense tables.
//! `docs/network.md` explains the design.
//!
//! Each folder imports only from those before it:
//!
//! 1. `support` and `tables` hold the data.
//! 2. `elimination` and `reduce` shrink a network exactly, often to nothing.
//! 3. `incumbent` holds the best labelling and bound of a component that remains.
//! 4. `dual`, `search`, `clauses`, `linear` and `branching` raise the bound, and `improve` lowers
//!    the energy.
//! 5. `schedule` shares the work among them.

mod branching;
mod clauses;
mod dual;
mod elimination;
mod improve;
mod incumbent;
mod linear;
mod reduce;
mod schedule;
mod search;
pub mod sums;
mod support;
mod tables;
#[cfg(test)]
mod tests;
mod tuning;

pub use self::elimination::Outline;
use self::reduce::Keep;
pub use self::schedule::Outcome;
use self::schedule::{Engine, Workers};
use self::support::Meter;
pub use self::support::Monitor;
pub use self::tables::{Network, Selection};
use self::tuning::limits::*;
use crate::base::error::Result;
use crate::base::memory::check_fits;
use crate::base::schedule::Stall;

/// How hard [`solve`] tries.
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    /// Limit on counted work, about one unit per table entry touched. `u64::MAX` is no limit.
    pub work: u64,
    /// Whether to go on until a proof or a limit, even after progress has died.
    pub persistent: bool,
    /// Whether the current rayon pool may be used. The result is the same either way.
    pub parallel: bool,
}

/// Minimises the energy of `network`. The result is never worse than `start`.
///
/// # Errors
///
/// If the process cannot get the memory for the engine's copies of the network.
pub fn solve(
    network: &Network,
    start: Option<&[u32]>,
    effort: &Effort,
    monitor: &mut dyn Monitor,
) -> Result<Outcome> {
    let workers = if effort.parallel { Workers::Parallel } else { Workers::Serial };
    let mut meter = Meter::new(monitor, effort.work);
    let mut engine =
        Engine::new(network, start, memory_for(network, effort)?, Keep::Constraints, &mut meter);
    let (mut work, mut going, mut reported) = (meter.spent(), true, f64::INFINITY);
    let patience = PATIENCE + PATIENCE_PER_ENTRY * network.size() as u64;
    let mut stall = Stall::after(work + patience);
    loop {
        let Outcome { labels, energy, bound, .. } = &engine.outcome;
        monitor.report(labels.as_deref().filter(|_| *energy < reported), *bound);
        reported = *energy;
        let may_stop = labels.is_some() || work > INFEASIBLE_PATIENCE * patience;
        let has_stalled =
            may_stop && !engine.expects_proof() && stall.check(work, energy - bound, PROGRESS);
        if !going || engine.is_finished() || has_stalled && !effort.persistent {
            return Ok(engine.finish(work));
        }
        let mut meter = Meter::new(monitor, effort.work.saturating_sub(work));
        // With no limit to meet, nobody needs a better labelling on the way to a proof.
        let is_waiting = engine.expects_proof() && !effort.persistent;
        let workers = if is_waiting { Workers::ProverOnly } else { workers };
        going = engine.advance(workers, &mut meter).is_ok();
        work += meter.spent();
    }
}

/// The table entries that messages, clusters and caches may take: fewer than usual if the process
/// could not get those as well as the working copies.
fn memory_for(network: &Network, effort: &Effort) -> Result<usize> {
    let copies = BYTES_PER_ENTRY * network.size() as f64
        + BYTES_PER_TABLE * (network.node_count() + network.factors().len()) as f64;
    // Each entry takes a unit of work to fill, so a short solve needs little.
    let fits = |memory: usize| {
        let extra = BYTES_PER_BUDGETED_ENTRY * effort.work.min(memory as u64) as f64;
        check_fits("solving this model", copies + extra)
    };
    fits(0)?;
    let mut memory = MEMORY + MEMORY_PER_ENTRY * network.size();
    while memory > 0 && fits(memory).is_err() {
        memory /= 2;
    }
    Ok(memory)
}
