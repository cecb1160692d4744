//! Variable elimination that splits large buckets, and keeps its messages as bounds for the search.

use std::borrow::Cow;
use std::cmp::Reverse;

use crate::network::support::{Meter, Metered, cheapest, min};
use crate::network::tables::{Ledger, Network, Projection};
use crate::network::tuning::search::*;

const NONE: u32 = u32::MAX;

/// A network whose nodes have all been eliminated.
pub struct Buckets {
    /// The network, with the messages as further factors.
    pub network: Network,
    order: Vec<u32>,
    /// Each bucket's factors as a linked list.
    first: Vec<u32>,
    next: Vec<u32>,
    /// The node whose bucket sent each message.
    pub senders: Vec<u32>,
    /// For each node, the constant taken from its messages, and whether its bucket was split.
    pub shifts: Vec<f64>,
    pub split: Vec<bool>,
}

/// Some of one bucket's tables, with their joint scope (the bucket's node first) and their sum.
#[derive(Default)]
struct MiniBucket {
    scope: Vec<u32>,
    factors: Vec<usize>,
    table: Vec<f64>,
}

impl Buckets {
    /// Eliminates a normal network in `order`. A bucket of more than `limit` entries is split,
    /// which makes the constant a mere bound, and leaves the caller to charge for rounding.
    /// Gives up beyond `memory` new entries.
    pub fn eliminate(
        network: Network,
        order: &[u32],
        (limit, memory): (usize, usize),
        should_match: bool,
        ledger: &mut Ledger,
        meter: &mut Meter,
    ) -> Metered<Option<Self>> {
        let count = network.node_count();
        let capacity = memory.saturating_add(network.size());
        let mut turns = vec![0; count];
        order.iter().zip(0..).for_each(|(&node, turn)| turns[node as usize] = turn);
        let mut buckets = Self {
            order: order.to_vec(),
            first: vec![NONE; count],
            next: Vec::with_capacity(network.factors().len() + order.len()),
            senders: Vec::with_capacity(order.len()),
            shifts: vec![0.0; count],
            split: vec![false; count],
            network,
        };
        buckets.network.factors().for_each(|factor| buckets.file(factor, &turns));
        let mut minis = Vec::new();
        let mut factors = Vec::new();
        let mut projection = Projection::default();
        for &node in order {
            factors.clear();
            factors.extend(buckets.bucket(node));
            let network = &buckets.network;
            let used = partition(network, node, &mut factors, limit, &mut minis, meter)?;
            let minis = &mut minis[..used];
            let sizes = minis.iter().map(|mini| network.table_size(&mini.scope[1..]));
            if sizes.fold(network.size(), usize::saturating_add) > capacity {
                return Ok(None);
            }
            for (index, mini) in minis.iter_mut().enumerate() {
                mini.sum(network, index == 0, &mut projection, meter)?;
            }
            buckets.split[node as usize] = used > 1;
            if used > 1 && should_match {
                match_marginals(network, minis, &mut projection, meter)?;
            }
            for mini in minis {
                let size = buckets.network.table_size(&mini.scope[1..]);
                meter.spend(60 + mini.table.len() / 2 + 3 * size)?;
                let (message, rest) = mini.table.split_at_mut(size);
                for slice in rest.chunks_exact(size) {
                    message.iter_mut().zip(slice).for_each(|(low, &cost)| *low = min(*low, cost));
                }
                // Sums of non-negative terms err relatively, so only the winners' errors matter.
                buckets.shifts[node as usize] += ledger.normalise_sum(message, mini.factors.len());
                if mini.scope.len() > 1 {
                    buckets.network.add_factor(&mini.scope[1..], message);
                    buckets.senders.push(node);
                    buckets.file(buckets.next.len(), &turns);
                }
            }
        }
        Ok(Some(buckets))
    }

    /// Puts the newest factor in the bucket of its node that goes first.
    fn file(&mut self, factor: usize, turns: &[u32]) {
        let scope = self.network.scope(factor).iter().map(|&node| node as usize);
        let node = scope.min_by_key(|&node| turns[node]).expect("a normal factor has nodes");
        self.next.push(std::mem::replace(&mut self.first[node], factor as u32));
    }

    pub fn bucket(&self, node: u32) -> impl Iterator<Item = usize> {
        let link = |factor: u32| (factor != NONE).then_some(factor as usize);
        std::iter::successors(link(self.first[node as usize]), move |&factor| {
            link(self.next[factor])
        })
    }

    /// Labels the nodes; optimally if no bucket was split.
    pub fn decode(&self, labels: &mut [u32]) {
        let mut costs = Vec::new();
        for &node in self.order.iter().rev() {
            costs.clear();
            costs.extend_from_slice(self.network.unary(node));
            for factor in self.bucket(node) {
                self.network.add_line(factor, node, labels, f64::INFINITY, &mut costs);
            }
            labels[node as usize] = cheapest(&costs);
        }
    }
}

/// Deals a bucket's factors, largest first, into mini-buckets. Returns how many it used.
fn partition(
    network: &Network,
    node: u32,
    factors: &mut [usize],
    limit: usize,
    minis: &mut Vec<MiniBucket>,
    meter: &mut Meter,
) -> Metered<usize> {
    let open = |minis: &mut Vec<MiniBucket>, index: usize| {
        minis.resize_with(minis.len().max(index + 1), MiniBucket::default);
        minis[index].scope.clear();
        minis[index].scope.push(node);
        minis[index].factors.clear();
    };
    open(minis, 0);
    let mut used = 1;
    factors.sort_by_key(|&factor| Reverse(network.table(factor).len()));
    for &factor in factors.iter() {
        let scope = network.scope(factor);
        meter.spend(10 * used * scope.len())?;
        let growth = |mini: &MiniBucket| {
            let added = scope.iter().filter(|member| !mini.scope.contains(member));
            added.fold(1, |size, &member| size * network.label_count(member))
        };
        let fits = |&(index, growth): &(usize, usize)| {
            let mini: &MiniBucket = &minis[index];
            growth == 1
                || mini.factors.is_empty()
                || network.table_size(&mini.scope).saturating_mul(growth) <= limit
        };
        let candidates = minis[..used].iter().map(growth).enumerate().filter(fits);
        let index = candidates.min_by_key(|&(_, growth)| growth).map_or(used, |(index, _)| index);
        if index == used {
            open(minis, index);
            used += 1;
        }
        minis[index].factors.push(factor);
        merge(&mut minis[index].scope, scope);
    }
    Ok(used)
}

/// Adds `nodes` to a bucket's scope, which is sorted after its first node.
fn merge(scope: &mut Vec<u32>, nodes: &[u32]) {
    for &node in nodes {
        if let (true, Err(place)) = (node != scope[0], scope[1..].binary_search(&node)) {
            scope.insert(place + 1, node);
        }
    }
}

impl MiniBucket {
    fn sum(
        &mut self,
        network: &Network,
        with_unary: bool,
        projection: &mut Projection,
        meter: &mut Meter,
    ) -> Metered {
        let (node, size) = (self.scope[0], network.table_size(&self.scope));
        self.table.clear();
        self.table.reserve(size);
        for &cost in network.unary(node) {
            let cost = if with_unary { cost } else { 0.0 };
            self.table.resize(self.table.len() + size / network.label_count(node), cost);
        }
        let mut add = |scope: &[u32], table: &mut [f64], part: &[u32], costs: &[f64]| {
            projection.aim(network, scope, part).add(costs, table);
            meter.spend(60 + table.len())
        };
        if size < STAGED_SUM {
            let mut factors = self.factors.iter();
            return factors.try_for_each(|&factor| {
                add(&self.scope, &mut self.table, network.scope(factor), network.table(factor))
            });
        }
        let term =
            |&factor: &usize| (Cow::from(network.scope(factor)), Cow::from(network.table(factor)));
        let mut terms: Vec<_> = self.factors.iter().map(term).collect();
        while let Some((part, costs)) = terms.pop() {
            if let Some((other, other_costs)) = terms.last_mut() {
                let mut scope = vec![node];
                merge(&mut scope, &part);
                merge(&mut scope, other);
                if network.table_size(&scope) <= size / 4 {
                    let mut table = vec![0.0; network.table_size(&scope)];
                    add(&scope, &mut table, &part, &costs)?;
                    add(&scope, &mut table, other, other_costs)?;
                    (*other, *other_costs) = (scope.into(), table.into());
                    continue;
                }
            }
            add(&self.scope, &mut self.table, &part, &costs)?;
        }
        Ok(())
    }
}

/// Moves cost between mini-buckets until their min-marginals on the nodes they all share agree.
fn match_marginals(
    network: &Network,
    minis: &mut [MiniBucket],
    projection: &mut Projection,
    meter: &mut Meter,
) -> Metered {
    let mut shared = minis[0].scope.clone();
    shared.retain(|node| minis.iter().all(|mini| mini.scope.contains(node)));
    let mut mean = vec![0.0; network.table_size(&shared)];
    let mut marginal = mean.clone();
    let weight = 1.0 / minis.len() as f64;
    for mini in minis.iter_mut() {
        meter.spend(100 + 2 * mini.table.len())?;
        projection.aim(network, &mini.scope, &shared).minimise(&mini.table, &mut marginal);
        for (mean, low) in mean.iter_mut().zip(&mut marginal) {
            *mean += weight * *low;
            *low = if low.is_finite() { -*low } else { 0.0 };
        }
        projection.add(&marginal, &mut mini.table);
    }
    for mini in minis {
        meter.spend(100 + mini.table.len())?;
        projection.aim(network, &mini.scope, &shared).add(&mean, &mut mini.table);
    }
    Ok(())
}
