//! The schedule of the dual: averaging, cooling, shrinking and tightening.

mod averaging;
mod growth;
mod probes;
mod regions;

use self::averaging::{ClusterDual, Glide};
use self::growth::{Allowance, merged_slaves};
use self::probes::probed_slaves;
use self::regions::Regions;
use crate::network::incumbent::{Incumbent, round};
use crate::network::reduce::{Keep, Trail};
use crate::network::support::{Lists, Meter, Metered, greatest_finite};
use crate::network::tables::Network;
use crate::network::tuning::dual::*;

/// A reparametrised and reduced form of a network that keeps every labelling below the cutoff,
/// or one at least as good.
pub struct Relaxation {
    pub trail: Trail,
    dual: ClusterDual,
    /// Zero until plain averaging stalls.
    temperature: f64,
    /// Scales the stall test and the last temperature. It falls at each reheating, so that the
    /// bound converges to the value of the linear relaxation.
    tolerance: f64,
    cluster_limit: usize,
    epochs: usize,
    /// A soft epoch that was paused, with the cutoff that it began under.
    paused: Option<(Glide, f64)>,
    last_smoothed: f64,
}

impl Relaxation {
    pub fn new(network: &Network, meter: &mut Meter) -> Metered<Self> {
        let mut trail = Trail::default();
        let dual =
            ClusterDual::new(Regions::new(network, &Lists::default(), &mut trail.ledger, meter)?);
        Ok(Self {
            trail,
            dual,
            temperature: 0.0,
            tolerance: 1.0,
            cluster_limit: FIRST_CLUSTER_LIMIT,
            epochs: 0,
            paused: None,
            last_smoothed: 0.0,
        })
    }

    pub fn network(&self) -> Network {
        self.dual.regions.to_network()
    }

    /// Whether the costs are fit for other methods: not smoothed, and with all their rounding charged.
    pub fn is_at_rest(&self) -> bool {
        self.paused.is_none()
    }

    fn floor(&self) -> f64 {
        self.trail.ledger.floor()
    }

    /// Runs one epoch: some sweeps, a rounding, and whatever change of course they call for. A soft
    /// one pauses once the meter reads `until`.
    pub fn advance(
        &mut self,
        best: &mut Incumbent,
        memory: usize,
        until: u64,
        meter: &mut Meter,
    ) -> Metered {
        if self.paused.is_none() {
            self.trail.ledger.narrow(best.energy);
            self.epochs += 1;
        }
        if self.epochs == 1 && best.problem.profile.is_linear {
            // The first reduction left the constraints as they were.
            return self.shrink(&self.network(), best, memory, meter);
        }
        let began = meter.spent();
        let soft = self.temperature > 0.0;
        let halfway = if soft {
            let ledger = &mut self.trail.ledger;
            let (mut glide, cutoff) =
                self.paused.take().unwrap_or_else(|| (Glide::default(), best.cutoff(ledger)));
            while !self.dual.glide(&mut glide, self.temperature, cutoff, ledger, meter)? {
                if meter.spent() >= until.max(LEAST_BEFORE_PAUSE + began) {
                    self.paused = Some((glide, cutoff));
                    return Ok(());
                }
            }
            glide.halfway
        } else {
            // The first epochs are short, since a first labelling lets everything else prune.
            let halfway = self.sweeps(self.epochs.min(HARD_SWEEPS), best, meter)?;
            self.sweeps(self.epochs.min(HARD_SWEEPS), best, meter)?;
            halfway
        };
        let smoothed = self.floor();
        let bound = self.sweeps(if soft { 2 } else { 0 }, best, meter)?;
        if best.exhausted {
            return Ok(());
        }
        let network = self.network();
        let labels = round(&network, meter)?;
        meter.spend(self.trail.lift_work() + network.size() / 2)?;
        best.polish_and_offer(self.trail.lift(labels), meter)?;
        best.certify(bound, &self.trail.ledger);
        if best.exhausted {
            return Ok(());
        }
        let dead =
            network.nodes().flat_map(|node| network.unary(node)).filter(|cost| cost.is_infinite());
        if dead.count() as f64 > DEAD_LABELS * network.slot_count() as f64 {
            return self.shrink(&network, best, memory, meter);
        }
        let gap = if best.energy.is_finite() {
            best.energy - bound
        } else {
            network.all_costs().map(greatest_finite).sum()
        };
        let hottest = HOTTEST * gap / self.cluster_count().max(1.0);
        // Part of each soft epoch's gain only undoes the hard sweeps, so epochs are compared too.
        let since_last = smoothed - std::mem::replace(&mut self.last_smoothed, smoothed);
        let (gain, loss) = ((smoothed - halfway).abs().min(since_last.abs()), bound - smoothed);
        let flat = gain <= FLAT * gap;
        if !soft && self.epochs > 1 && gain <= HARD_STALL * gap.min(bound.abs()) {
            self.temperature = hottest;
        } else if soft
            && gain <= self.tolerance * SOFT_STALL * loss
            && (flat || loss >= BLURRED * gap)
        {
            if flat {
                self.tighten(best, memory, meter)?;
            }
            self.temperature = (COOLING * self.temperature).min(hottest);
            if self.temperature < self.tolerance * COLDEST * hottest {
                (self.temperature, self.tolerance) = (hottest / 4.0, self.tolerance / 4.0);
            }
        }
        Ok(())
    }

    fn cluster_count(&self) -> f64 {
        self.dual.regions.clusters.factors().len() as f64
    }

    /// Returns the constant after `count` hard sweeps.
    fn sweeps(&mut self, count: usize, best: &mut Incumbent, meter: &mut Meter) -> Metered<f64> {
        for _ in 0..count {
            if !best.exhausted {
                let cutoff = best.cutoff(&self.trail.ledger);
                self.dual.sweep(0.0, cutoff, &mut self.trail.ledger, meter)?;
                best.certify(self.floor(), &self.trail.ledger);
            }
        }
        Ok(self.floor())
    }

    fn shrink(
        &mut self,
        network: &Network,
        best: &mut Incumbent,
        memory: usize,
        meter: &mut Meter,
    ) -> Metered {
        let reduced = self.trail.reduce(network, memory / 4, Keep::Nothing, meter)?;
        if reduced.node_count() == 0 {
            if self.floor() < best.energy {
                best.offer(self.trail.lift(Vec::new()));
            }
            best.conclude(self.floor(), &self.trail.ledger);
        }
        self.rebuild(&reduced, &Lists::default(), meter)
    }

    fn rebuild(&mut self, network: &Network, extra: &Lists<u32>, meter: &mut Meter) -> Metered {
        self.dual = ClusterDual::new(Regions::new(network, extra, &mut self.trail.ledger, meter)?);
        Ok(())
    }

    /// Adds larger slaves, preferring those that settle the clearest disagreements.
    fn tighten(&mut self, best: &Incumbent, memory: usize, meter: &mut Meter) -> Metered {
        let size = self.dual.regions.clusters.size();
        // Separators, beliefs and copies take several times the room of the clusters.
        let room = (memory / 8).saturating_sub(size);
        if room == 0 {
            return Ok(());
        }
        let allowance = Allowance {
            cluster: self.cluster_limit,
            total: room.min(size / 2 + 1000),
            work: 200 * size as u64 + 100_000,
        };
        let beliefs =
            self.dual.observe(best.cutoff(&self.trail.ledger), &mut self.trail.ledger, meter)?;
        let mut extra = Lists::default();
        for slack in SLACKS {
            if extra.len() as f64 <= ENOUGH_PROBED * self.cluster_count() {
                let found = probed_slaves(
                    &self.dual.regions,
                    &beliefs,
                    slack * self.temperature,
                    &allowance,
                    meter,
                )?;
                found.iter().for_each(|scope| extra.push(scope));
            }
        }
        if (extra.len() as f64) < FEW_PROBED * self.cluster_count() {
            self.cluster_limit = (2 * self.cluster_limit).min(LAST_CLUSTER_LIMIT);
            let merged =
                merged_slaves(&self.dual.regions, &beliefs, self.temperature, &allowance, meter)?;
            merged.iter().for_each(|scope| extra.push(scope));
        }
        if extra.len() > 0 {
            self.rebuild(&self.network(), &extra, meter)?;
        }
        Ok(())
    }
}
