//! Gibbs sampling by blocks that are as large as elimination can take.
//!
//! Hard constraints and strong couplings hold every single node in place. A block that covers most
//! of the network still moves, and gives each of its nodes a whole distribution, not one label.

use rand::Rng;
use rand::rngs::SmallRng;

use super::conditioning::given;
use super::posterior::Posterior;
use crate::network::elimination::Order;
use crate::network::support::{Lists, Meter, Metered};
use crate::network::tables::Network;

/// A block's buckets have at most this many bits of entries before zeros are propagated.
const BUCKET_BITS: f64 = 14.0;
/// Nodes that cannot be held may still make one larger. Beyond these entries, the block is skipped.
const LARGEST_BUCKET: f64 = (1 << 20) as f64;

pub struct Blocks<'a> {
    network: &'a Network,
    order: &'a Order,
    incidence: Lists<u32>,
    /// The turns whose buckets hold each node.
    buckets: Lists<u32>,
    /// Only the nodes before this one have labels to be held at. The others follow from them.
    visible: usize,
}

impl<'a> Blocks<'a> {
    /// `order` has all nodes, however costly it is.
    pub fn new(network: &'a Network, order: &'a Order, visible: usize) -> Self {
        let members = |turn: usize| {
            let scope = order.contexts[turn].iter().chain([&order.nodes[turn]]);
            scope.map(move |&node| (node as usize, turn as u32))
        };
        let buckets =
            Lists::grouped(network.node_count(), (0..order.nodes.len()).flat_map(members));
        Self { network, order, incidence: network.incidence(), buckets, visible }
    }

    /// Draws a block at random, and new `labels` for it. They must have a finite energy. Returns
    /// the posterior given the nodes outside the block.
    pub fn resample(
        &self,
        labels: &mut [u32],
        rng: &mut SmallRng,
        meter: &mut Meter,
    ) -> Metered<Option<Posterior>> {
        meter.spend(20 * self.incidence.items().len() + 4 * self.buckets.items().len())?;
        let held = self.cutset(rng).into_iter().map(|node| (node, labels[node as usize]));
        let held: Vec<_> = held.collect();
        let order = (&self.order.nodes[..], LARGEST_BUCKET);
        let found = given(self.network, &held, order, (1, rng.random()), meter)?;
        Ok(found.inspect(|found| labels.copy_from_slice(&found.samples[0][..self.visible])))
    }

    /// The nodes that do not fit into a block that grows from a random node. The choice must not
    /// depend on the labels.
    fn cutset(&self, rng: &mut SmallRng) -> Vec<u32> {
        let (network, count) = (self.network, self.network.node_count());
        let (mut bits, mut reached) = (vec![0.0; count], vec![false; count]);
        let bits_of = |node: usize| (network.label_count(node as u32) as f64).log2();
        // Nodes that cannot be held are in every block, so they take their room first.
        for node in self.visible..count {
            self.buckets[node].iter().for_each(|&turn| bits[turn as usize] += bits_of(node));
        }
        let mut opened = vec![false; network.factors().len()];
        let (mut cutset, mut frontier, first) =
            (Vec::new(), Vec::new(), rng.random_range(0..count));
        for seed in (first..count).chain(0..first) {
            if !std::mem::replace(&mut reached[seed], true) {
                frontier.push(seed);
            }
            while !frontier.is_empty() {
                let node = frontier.swap_remove(rng.random_range(0..frontier.len()));
                let own = bits_of(node);
                let buckets = self.buckets[node].iter().map(|&turn| turn as usize);
                let fits = |turn: usize| bits[turn] == 0.0 || bits[turn] + own <= BUCKET_BITS;
                match node < self.visible {
                    true if buckets.clone().all(fits) => buckets.for_each(|turn| bits[turn] += own),
                    true => cutset.push(node as u32),
                    false => {}
                }
                for &factor in &self.incidence[node] {
                    if !std::mem::replace(&mut opened[factor as usize], true) {
                        let scope = network.scope(factor as usize).iter().map(|&at| at as usize);
                        frontier
                            .extend(scope.filter(|&at| !std::mem::replace(&mut reached[at], true)));
                    }
                }
            }
        }
        cutset
    }
}
