//! Elimination orders: by the min-fill rule, and by a front that sweeps along the graph.

use std::mem::replace;

use super::graph::Graph;
use super::layers::Layering;
use crate::network::support::{Lists, Meter, Metered};
use crate::network::tables::Network;

/// Buckets seldom get much smaller until only this many nodes are left.
const ENDGAME_NODES: usize = 2000;
/// A network is thin if its buckets have at most this many entries on average, and that at most.
const THIN_MEAN_BUCKET: f64 = (1 << 17) as f64;
const THIN_LARGEST_BUCKET: f64 = (1 << 23) as f64;
/// A second order takes too long to find to save anything on buckets this small on average.
const CHEAP_MEAN_BUCKET: f64 = (1 << 12) as f64;

/// Some or all nodes of a network, in the order of their elimination.
#[derive(Default)]
pub struct Order {
    pub nodes: Vec<u32>,
    /// The neighbours of each of `nodes` when its turn comes.
    pub contexts: Lists<u32>,
    /// How many of the first nodes can go without making the network much larger.
    pub cheap: usize,
    /// The entries of all buckets, of the largest, and of all their messages.
    pub cost: f64,
    pub largest: f64,
    pub messages: f64,
}

impl Order {
    /// Orders the cheap nodes, then others until `cost` would pass `budget`. `seed` breaks ties;
    /// 0 takes the latest node, which is kinder to the cache.
    pub fn min_fill(mut graph: Graph, budget: f64, seed: u64, meter: &mut Meter) -> Metered<Self> {
        let (mut order, mut context) = (Self::default(), Vec::new());
        graph.admit(graph.nodes());
        while let Some((node, cheap)) = graph.next(seed, meter)? {
            let foreseen =
                graph.nodes().len().saturating_sub(order.nodes.len() + ENDGAME_NODES) / 2;
            if cheap && order.cheap == order.nodes.len() {
                order.cheap += 1;
            } else if order.cost + graph.sizes(node).0 * (1 + foreseen) as f64 > budget {
                break;
            }
            order.take(node, &mut graph, &mut context, meter)?;
        }
        Ok(order)
    }

    /// An order of all nodes, if one shows that the graph is thin.
    pub fn thin(graph: Graph, meter: &mut Meter) -> Metered<Option<Self>> {
        let count = graph.nodes().len();
        let fits =
            |order: &Self| order.nodes.len() == count && order.largest <= THIN_LARGEST_BUCKET;
        let limit = THIN_MEAN_BUCKET * count as f64;
        let swept = Some(Self::sweep(graph.clone(), limit, meter)?).filter(fits);
        let budget = swept.as_ref().map_or(limit, |order| order.cost);
        if budget <= CHEAP_MEAN_BUCKET * count as f64 {
            return Ok(swept);
        }
        Ok(Some(Self::min_fill(graph, budget, 0, meter)?).filter(fits).or(swept))
    }

    /// The given order of all of a network's nodes.
    pub fn given(network: &Network, nodes: &[u32], meter: &mut Meter) -> Metered<Self> {
        let mut turns = vec![0; nodes.len()];
        nodes.iter().enumerate().for_each(|(turn, &node)| turns[node as usize] = turn);
        let earliest = |scope: &[u32]| scope.iter().map(|&node| turns[node as usize]).min();
        let file = |factor| Some((earliest(network.scope(factor))?, factor));
        let buckets = Lists::grouped(nodes.len(), network.factors().filter_map(file));
        // Each turn's senders are a linked list. `seen` holds the last turn that met each node.
        let (mut first_sender, mut next_sender) = (vec![None; nodes.len()], Vec::new());
        let (mut order, mut context) = (Self::default(), Vec::new());
        let mut seen = vec![usize::MAX; nodes.len()];
        for (turn, &node) in nodes.iter().enumerate() {
            let senders = std::iter::successors(first_sender[turn], |&at: &usize| next_sender[at]);
            let scopes = buckets[turn].iter().map(|&factor| network.scope(factor));
            seen[node as usize] = turn;
            context.clear();
            for scope in scopes.chain(senders.map(|sender| &order.contexts[sender])) {
                meter.spend(10 + 2 * scope.len())?;
                let is_new = |other: &u32| replace(&mut seen[*other as usize], turn) != turn;
                context.extend(scope.iter().copied().filter(is_new));
            }
            let receiver = earliest(&context);
            next_sender.push(receiver.and_then(|receiver| first_sender[receiver].replace(turn)));
            let message: f64 = context.iter().map(|&at| network.label_count(at) as f64).product();
            order.push(node, &context, (message * network.label_count(node) as f64, message));
        }
        Ok(order)
    }

    /// About the work of eliminating in this order.
    pub fn work(&self) -> u64 {
        (self.cost + 2.0 * self.messages) as u64 + 1000 * self.nodes.len() as u64
    }

    /// Orders layer by layer towards one end of the graph, until `cost` would pass `budget`.
    /// Min-fill alone eats into a strip from all sides, and ends up far wider than the strip.
    pub fn sweep(mut graph: Graph, budget: f64, meter: &mut Meter) -> Metered<Self> {
        let (mut order, mut context) = (Self::default(), Vec::new());
        let layers = Layering::of(&graph, meter)?;
        for layer in (0..layers.len()).rev() {
            graph.admit(layers[layer].iter().copied());
            while let Some((node, _)) = graph.next(0, meter)? {
                let size = graph.sizes(node).0;
                if size > THIN_LARGEST_BUCKET || order.cost + size > budget {
                    return Ok(order);
                }
                order.take(node, &mut graph, &mut context, meter)?;
            }
        }
        Ok(order)
    }

    fn take(
        &mut self,
        node: u32,
        graph: &mut Graph,
        context: &mut Vec<u32>,
        meter: &mut Meter,
    ) -> Metered {
        let sizes = graph.sizes(node);
        graph.remove(node, context, meter)?;
        self.push(node, context, sizes);
        Ok(())
    }

    fn push(&mut self, node: u32, context: &[u32], (bucket, message): (f64, f64)) {
        self.nodes.push(node);
        self.contexts.push(context);
        self.cost += bucket;
        self.largest = self.largest.max(bucket);
        self.messages += message;
    }
}
