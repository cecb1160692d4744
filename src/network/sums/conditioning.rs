//! Trading time for memory: one elimination for each labelling of a few nodes, the cutset.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::posterior::{Posterior, memory};
use super::slice::Slice;
use crate::base::memory::check_fits;
use crate::base::threads::{Interrupt, map_pieces};
use crate::network::elimination::Order;
use crate::network::support::{Meter, Metered, Stopped, mix};
use crate::network::tables::Network;

/// No bucket has more entries, so that an interrupt never waits long.
const LARGEST_BUCKET: f64 = (1 << 24) as f64;
/// What one elimination may hold at once.
const MOST_BYTES: f64 = (1_u64 << 30) as f64;
/// Larger buckets leave the cache, and are worth this much more work to avoid.
const CACHED_BUCKET: f64 = (1 << 17) as f64;
const WORTH_OF_CACHE: f64 = 1.25;
/// Still larger ones spend half their time on fresh pages, and run on one thread.
const PAGED_BUCKET: f64 = (1 << 20) as f64;
const WORTH_OF_PAGES: f64 = 2.5;
/// What each slice costs for each node and factor, in entries of buckets.
const OVERHEAD: f64 = 150.0;
/// The most slices that are summed side by side.
const SIDE_BY_SIDE: usize = 16;
/// Slices are given up once they are this share of the time behind their deadline's pace. Zeros
/// make them unequal, so a smaller lag says little.
const MOST_LAG: f64 = 0.2;

/// A way to sum a network within the memory that there is.
pub struct Conditioning {
    nodes: Vec<u32>,
    cutset: Vec<u32>,
    side_by_side: usize,
    /// The entries of the buckets of all slices.
    pub cost: f64,
}

impl Conditioning {
    /// Chooses a cutset for `order`; nothing if the cost would pass `budget`.
    pub fn new(network: &Network, order: &Order, budget: f64) -> Option<Self> {
        let count = |node: u32| network.label_count(node) as f64;
        let scope = |turn: usize| order.contexts[turn].iter().chain([&order.nodes[turn]]);
        let turns = 0..order.nodes.len();
        let mut sizes: Vec<f64> =
            turns.clone().map(|turn| scope(turn).map(|&node| count(node)).product()).collect();
        let overhead = OVERHEAD * (network.node_count() + network.factors().len()) as f64
            + network.size() as f64;
        let (mut cutset, mut slices, mut least_cost) = (Vec::new(), 1.0, f64::INFINITY);
        loop {
            let largest = sizes.iter().copied().fold(0.0, f64::max);
            let slice = Order { cost: sizes.iter().sum(), largest, ..Order::default() };
            let (cost, bytes) = (slices * (slice.cost + overhead), memory(&slice).1);
            if cost > budget {
                return None;
            }
            least_cost = least_cost.min(cost);
            // The work in the buckets that hold a node is not repeated for its labels.
            let mut shared = vec![0.0; network.node_count()];
            for turn in turns.clone().filter(|_| largest > CACHED_BUCKET) {
                scope(turn).for_each(|&node| shared[node as usize] += sizes[turn]);
            }
            let cost_with = |node: u32| {
                let shared = shared[node as usize];
                slices * (shared + count(node) * (slice.cost - shared + overhead))
            };
            let growth = |node: u32| (cost_with(node) / cost).ln() / count(node).ln();
            let is_candidate = |node: &u32| {
                shared[*node as usize] > 0.0 && count(*node) > 1.0 && !cutset.contains(node)
            };
            let candidates = network.nodes().filter(is_candidate);
            let best = candidates.min_by(|&a, &b| growth(a).total_cmp(&growth(b)));
            let fits = largest <= LARGEST_BUCKET
                && bytes <= MOST_BYTES
                && check_fits("the tables", bytes).is_ok();
            let worth = if largest > PAGED_BUCKET { WORTH_OF_PAGES } else { WORTH_OF_CACHE };
            let pays = |node: &u32| cost_with(*node) <= budget.min(worth * least_cost);
            let Some(node) = best.filter(|node| !fits || pays(node)) else {
                let side_by_side = ((MOST_BYTES / bytes) as usize).clamp(1, SIDE_BY_SIDE);
                let room = check_fits("the tables", bytes * side_by_side as f64);
                let side_by_side = if room.is_ok() { side_by_side } else { 1 };
                let nodes = order.nodes.clone();
                return fits.then_some(Self { nodes, cutset, side_by_side, cost });
            };
            for turn in turns.clone().filter(|&turn| scope(turn).any(|&other| other == node)) {
                sizes[turn] /= count(node);
            }
            cutset.push(node);
            slices *= count(node);
        }
    }

    /// The posterior, with `samples`; nothing if all is forbidden. It stops early if it would not
    /// end before the deadline of `pace`.
    pub fn sum(
        &self,
        network: &Network,
        (samples, seed): (usize, u64),
        pace: &Interrupt,
        meter: &mut Meter,
    ) -> Metered<Option<Posterior>> {
        if self.cutset.is_empty() {
            let order = Order::given(network, &self.nodes, meter)?;
            return Posterior::of(network, &order, (samples, seed), meter);
        }
        let (slices, start) = (network.table_size(&self.cutset), Instant::now());
        let begun = AtomicUsize::new(0);
        let sum_slice = |index: usize| {
            let progress = begun.fetch_add(1, Ordering::Relaxed) as f64 / slices as f64;
            if pace.share_used_since(start) > progress + MOST_LAG {
                return Err(Stopped);
            }
            let mut rest = index;
            let hold = |&node: &u32| {
                let label = rest % network.label_count(node);
                rest /= network.label_count(node);
                (node, label as u32)
            };
            let held: Vec<_> = self.cutset.iter().map(hold).collect();
            let draws = (samples, mix(mix(seed) ^ index as u64));
            given(network, &held, (&self.nodes, f64::INFINITY), draws, &mut meter.branch(u64::MAX))
        };
        let (mut total, mut rng) = (None::<Posterior>, SmallRng::seed_from_u64(seed));
        // Each slice draws all the samples.
        let sample_bytes = samples as f64 * (8 + network.node_count()) as f64 * 4.0;
        let side_by_side = ((MOST_BYTES / sample_bytes) as usize).clamp(1, self.side_by_side);
        for first in (0..slices).step_by(side_by_side) {
            let count = side_by_side.min(slices - first);
            for part in map_pieces(count, 1, |at| sum_slice(first + at.start)) {
                match (&mut total, part?) {
                    (Some(total), Some(part)) => total.absorb(part, &mut rng),
                    (None, part) => total = part,
                    (_, None) => {}
                }
            }
        }
        Ok(total)
    }
}

/// The posterior of the labellings that agree with `held`, by eliminating `nodes` in turn.
/// Nothing if there are none, or if a bucket would have more than `largest` entries.
pub fn given(
    network: &Network,
    held: &[(u32, u32)],
    (nodes, largest): (&[u32], f64),
    draws: (usize, u64),
    meter: &mut Meter,
) -> Metered<Option<Posterior>> {
    let Some(slice) = Slice::new(network, held, meter)? else { return Ok(None) };
    let order = Order::given(&slice.network, nodes, meter)?;
    if order.largest > largest {
        return Ok(None);
    }
    let posterior = Posterior::of(&slice.network, &order, draws, meter)?;
    Ok(posterior.map(|posterior| slice.lift(network, posterior)))
}
