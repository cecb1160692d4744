//! Sequential min-marginal averaging, hard or smoothed, in place on the regions' tables.

use super::regions::Regions;
use crate::network::support::{Meter, Metered, greatest_finite, least};
use crate::network::tables::{Ledger, Network};
use crate::network::tuning::dual::*;

/// A cluster's first and last separator, in forward order, and how many it is linked to.
#[derive(Clone, Copy)]
struct Extent {
    first: u32,
    last: u32,
    links: u32,
}

impl Extent {
    /// Whether the cluster has changed since the last pass left `separator`.
    fn gives(self, separator: usize, forward: bool) -> bool {
        let entry = if forward { self.first } else { self.last };
        entry as usize != separator || self.first == self.last
    }

    /// Whether the pass comes to the cluster again after `separator`.
    fn takes(self, separator: usize, forward: bool) -> bool {
        let exit = if forward { self.last } else { self.first };
        exit as usize != separator
    }
}

/// The min-marginal of each entry of the regions' tables, in the slave that holds it.
pub struct Beliefs {
    pub clusters: Network,
    pub separators: Network,
}

/// How far a run of soft sweeps has come.
#[derive(Default)]
pub struct Glide {
    sweeps: usize,
    /// The costs and the constant after the last sweep.
    previous: Vec<f64>,
    previous_floor: f64,
    /// The constant after half of the sweeps.
    pub halfway: f64,
}

pub struct ClusterDual {
    pub regions: Regions,
    extents: Vec<Extent>,
    /// The min-marginals taken from a separator's clusters, one after another.
    marginals: Vec<f64>,
    scratch: Vec<f64>,
    /// Filled in as the sweep goes, when asked for.
    beliefs: Option<Beliefs>,
}

impl ClusterDual {
    pub fn new(regions: Regions) -> Self {
        let mut extents =
            vec![Extent { first: u32::MAX, last: 0, links: 0 }; regions.clusters.factors().len()];
        for link in regions.links.items() {
            let extent = &mut extents[link.cluster as usize];
            *extent = Extent {
                first: extent.first.min(link.separator),
                last: link.separator,
                links: extent.links + 1,
            };
        }
        Self { regions, extents, marginals: Vec::new(), scratch: Vec::new(), beliefs: None }
    }

    /// One pass forward and one back. With a positive `temperature` the minima are soft, and the
    /// constant climbs a smooth lower bound that has no false fixed points. Entries that only
    /// labellings of energy `cutoff` or more can select become forbidden.
    pub fn sweep(
        &mut self,
        temperature: f64,
        cutoff: f64,
        ledger: &mut Ledger,
        meter: &mut Meter,
    ) -> Metered {
        let count = self.regions.links.len();
        let most_links = self.extents.iter().map(|extent| extent.links).max().unwrap_or(0);
        for forward in [true, false] {
            // What the clusters held at the start is rounded once more at each of their links.
            ledger.charge(most_links as usize, (cutoff - ledger.floor()).max(0.0));
            for step in 0..count {
                if ledger.floor() >= cutoff {
                    return Ok(());
                }
                let separator = if forward { step } else { count - 1 - step };
                meter.spend(self.average(separator, forward, temperature, cutoff, ledger))?;
            }
        }
        Ok(())
    }

    /// One of `SOFT_SWEEPS` soft sweeps with momentum: each starts beyond where the last ended, by
    /// `MOMENTUM` times the way that it came. Returns whether it was the last.
    pub fn glide(
        &mut self,
        glide: &mut Glide,
        temperature: f64,
        cutoff: f64,
        ledger: &mut Ledger,
        meter: &mut Meter,
    ) -> Metered<bool> {
        let before = *ledger;
        self.sweep(temperature, cutoff, ledger, meter)?;
        let (floor, previous_floor) = (ledger.floor(), glide.previous_floor);
        (glide.sweeps, glide.previous_floor) = (glide.sweeps + 1, floor);
        if glide.sweeps <= SOFT_SWEEPS / 2 {
            glide.halfway = floor;
        }
        // The first sweep only recovers from the hard ones before it, which is no direction.
        let is_inner = (2..SOFT_SWEEPS).contains(&glide.sweeps);
        let momentum = if is_inner && floor > previous_floor { MOMENTUM } else { 0.0 };
        if floor < cutoff {
            meter.spend(self.extrapolate(momentum, &mut glide.previous, ledger))?;
            ledger.constant.add(momentum * (floor - previous_floor));
            ledger.charge(4, floor.abs());
            ledger.charge(8, cutoff - floor.min(previous_floor));
        }
        // Momentum carries each error on, as a geometric series.
        ledger.amplify(&before, 1.0 / (1.0 - MOMENTUM));
        Ok(floor >= cutoff || glide.sweeps == SOFT_SWEEPS)
    }

    /// Moves every cost away from its `previous` value, which it then replaces. Returns the work.
    fn extrapolate(
        &mut self,
        momentum: f64,
        previous: &mut Vec<f64>,
        ledger: &mut Ledger,
    ) -> usize {
        let Regions { clusters, separators, .. } = &mut self.regions;
        previous.resize(clusters.size() + separators.size(), 0.0);
        let mut olds = previous.iter_mut();
        for network in [clusters, separators] {
            for factor in network.factors() {
                let table = network.table_mut(factor);
                for (cost, old) in table.iter_mut().zip(&mut olds) {
                    let step = *cost - std::mem::replace(old, *cost);
                    *cost += if *cost < f64::INFINITY { momentum * step } else { 0.0 };
                }
                let lowest = least(table);
                if lowest < 0.0 {
                    table.iter_mut().for_each(|cost| *cost -= lowest);
                    ledger.constant.add(lowest);
                    ledger.charge(4, -lowest);
                }
            }
        }
        2 * previous.len()
    }

    /// A hard sweep that also returns the beliefs that it passes through.
    pub fn observe(
        &mut self,
        cutoff: f64,
        ledger: &mut Ledger,
        meter: &mut Meter,
    ) -> Metered<Beliefs> {
        self.beliefs = Some(Beliefs {
            clusters: self.regions.clusters.clone(),
            separators: self.regions.separators.clone(),
        });
        meter.spend(4 * self.regions.clusters.size())?;
        self.sweep(0.0, cutoff, ledger, meter)?;
        Ok(self.beliefs.take().expect("set above"))
    }

    /// Gathers the min-marginals of clusters that changed since the last pass, and shares their
    /// sum among clusters that the pass has yet to leave. Returns the work.
    fn average(
        &mut self,
        separator: usize,
        forward: bool,
        temperature: f64,
        cutoff: f64,
        ledger: &mut Ledger,
    ) -> usize {
        let Regions { clusters, separators, links, projections, .. } = &mut self.regions;
        let (links, belief) = (&links[separator], separators.table_mut(separator));
        let size = belief.len();
        let extent = |cluster: u32| self.extents[cluster as usize];
        let takes = |cluster: u32| extent(cluster).takes(separator, forward);
        self.marginals.resize(self.marginals.len().max(links.len() * size), 0.0);
        let (mut givers, mut takers, mut later_roundings, mut work) = (0, 0, 0, 10 + 2 * size);
        let mut soft_bits = 0.0;
        for (index, link) in links.iter().enumerate() {
            let table = clusters.table(link.cluster as usize);
            let marginal = &mut self.marginals[index * size..][..size];
            if takes(link.cluster) {
                takers += 1;
                later_roundings += extent(link.cluster).links as usize;
            }
            work += 12 + size + table.len() / 2;
            if !extent(link.cluster).gives(separator, forward) {
                marginal.fill(0.0);
                continue;
            }
            givers += 1;
            let projection = &projections[link.projection as usize];
            projection.minimise(table, marginal);
            work += table.len() / 2;
            if temperature > 0.0 {
                projection.soften(table, marginal, temperature, &mut self.scratch);
                work += 2 * table.len() + 4 * size;
                soft_bits += f64::from((table.len() / size).ilog2() + 1);
            }
            belief.iter_mut().zip(&*marginal).for_each(|(sum, low)| *sum += low);
        }
        let lowest = least(belief);
        ledger.constant.add(lowest);
        if lowest == f64::INFINITY {
            return work;
        }
        let gap = cutoff - ledger.floor();
        belief.iter_mut().for_each(|cost| {
            *cost = if *cost - lowest < gap { *cost - lowest } else { f64::INFINITY }
        });
        // Soft minima may be negative, by at most the temperature times the log of a table's size.
        let magnitude = greatest_finite(belief) + lowest.abs() + temperature * soft_bits;
        let shares = givers.max(takers).max(1);
        // The belief is rounded as it is summed and split, and each share at its cluster's links.
        ledger.charge(givers + 5 + later_roundings.div_ceil(shares), magnitude);
        let shares = shares as f64;
        let weight = shares.recip();
        for (index, link) in links.iter().enumerate() {
            let change = &mut self.marginals[index * size..][..size];
            let weight = if takes(link.cluster) { weight } else { 0.0 };
            for (change, &cost) in change.iter_mut().zip(&*belief) {
                *change = if cost < f64::INFINITY { weight * cost - *change } else { cost };
            }
            projections[link.projection as usize]
                .add(change, clusters.table_mut(link.cluster as usize));
        }
        if let Some(beliefs) = self.beliefs.as_mut().filter(|_| !forward && !links.is_empty()) {
            let share = beliefs.separators.table_mut(separator);
            share.iter_mut().zip(&*belief).for_each(|(share, cost)| *share = weight * cost);
            for link in links.iter().filter(|link| !takes(link.cluster)) {
                let table = beliefs.clusters.table_mut(link.cluster as usize);
                table.copy_from_slice(clusters.table(link.cluster as usize));
                projections[link.projection as usize].add(share, table);
            }
        }
        let kept = (shares - takers as f64) * weight;
        belief
            .iter_mut()
            .for_each(|cost| *cost = if *cost < f64::INFINITY { kept * *cost } else { *cost });
        work
    }
}
