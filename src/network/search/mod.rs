//! Exact solving: ever better orders and ever stronger mini-bucket bounds for the search.

mod buckets;
mod cache;
mod descent;
mod tree;

use self::buckets::Buckets;
use self::descent::{Descent, Finding};
use self::tree::Tree;
use crate::network::dual::Relaxation;
use crate::network::elimination::{Graph, Order};
use crate::network::incumbent::Incumbent;
use crate::network::reduce::Trail;
use crate::network::support::{Meter, Metered};
use crate::network::tables::Network;
use crate::network::tuning::search::*;

/// A reduced network with an order that eliminates all of it.
struct Ordered {
    network: Network,
    trail: Trail,
    order: Order,
}

#[derive(Default)]
pub struct AndOrSearch {
    plan: Option<Ordered>,
    /// The running descent, with the trail of its network and the constant that its values are above.
    descent: Option<(Descent, Trail, f64)>,
    /// Its work so far, and that at which it is rebuilt on stronger bounds.
    spent: u64,
    rebuild_at: u64,
    /// Whether it only adds and subtracts the network's own costs, which are whole. It then rounds
    /// nothing, but does without the dual's costs and without matching.
    is_exact: bool,
}

impl AndOrSearch {
    /// Starts again, unless it is exact already.
    pub fn restart(&mut self, is_exact: bool) {
        if !self.is_exact {
            *self = Self { is_exact, ..Self::default() };
        }
    }

    /// With no order to search by, the work that all methods must have had before it looks again.
    pub fn rests_until(&self) -> u64 {
        if self.descent.is_some() { 0 } else { SEARCH_PER_SETUP * self.rebuild_at }
    }

    pub fn is_rebuild_due(&self) -> bool {
        self.descent.is_none() || self.spent >= self.rebuild_at
    }

    /// Searches until there is a proof or the meter reads `until`, after a rebuild if that is due.
    pub fn advance(
        &mut self,
        best: &mut Incumbent,
        relaxation: Option<&Relaxation>,
        memory: usize,
        until: u64,
        meter: &mut Meter,
    ) -> Metered {
        let began = meter.spent();
        if self.is_rebuild_due() {
            self.spent = self.spent.max(self.rebuild_at);
            self.refresh(best, relaxation, memory, meter)?;
        }
        self.descend(best, until, meter)?;
        self.spent += meter.spent() - began;
        Ok(())
    }

    fn refresh(
        &mut self,
        best: &mut Incumbent,
        relaxation: Option<&Relaxation>,
        memory: usize,
        meter: &mut Meter,
    ) -> Metered {
        let budget =
            self.spent.max(SETUP_PER_ENTRY * best.problem.network.size() as u64 + LEAST_SETUP);
        self.rebuild_at = self.spent + SEARCH_PER_SETUP * budget;
        let (network, trail) = match relaxation.filter(|_| !self.is_exact) {
            Some(relaxation) => (relaxation.network(), relaxation.trail.clone()),
            None => (best.problem.network.clone(), Trail::default()),
        };
        self.replan(network, trail, budget, memory, meter)?;
        self.rebuild(best, budget, memory, meter)
    }

    fn descend(&mut self, best: &mut Incumbent, until: u64, meter: &mut Meter) -> Metered {
        let Some((descent, trail, base)) = &mut self.descent else { return Ok(()) };
        while !best.exhausted && meter.spent() < until {
            let cutoff = best.cutoff(&trail.ledger);
            let cutoff = if self.is_exact { cutoff.ceil() } else { cutoff };
            match descent.advance(cutoff - *base, until, meter)? {
                Finding::Unfinished => {}
                Finding::Bound(bound) if bound >= cutoff - *base => {
                    best.conclude(cutoff, &trail.ledger)
                }
                Finding::Bound(bound) => best.certify(*base + bound, &trail.ledger),
                Finding::Solved(optimum, labels) => {
                    best.offer(trail.lift(labels));
                    best.conclude(*base + optimum, &trail.ledger);
                }
            }
        }
        Ok(())
    }

    /// Adopts `network` for its better bound, then tries other orders. Tightening widens a network,
    /// so a plan that can be eliminated exactly gives way only to a cheaper one.
    fn replan(
        &mut self,
        network: Network,
        trail: Trail,
        budget: u64,
        memory: usize,
        meter: &mut Meter,
    ) -> Metered {
        let until = meter.spent() + budget / 2;
        let acceptable = match &self.plan {
            None => HOPELESS_COST,
            Some(plan) if plan.order.messages <= memory as f64 => plan.order.cost,
            Some(plan) => (WIDENING * plan.order.cost).min(HOPELESS_COST),
        };
        let mut branch = meter.branch(4 * budget);
        let order = Graph::of(&network, &mut branch)
            .and_then(|graph| Order::min_fill(graph, acceptable, budget, &mut branch));
        meter.spend(branch.spent() as usize + network.size())?;
        if let Some(order) = order.ok().filter(|order| order.nodes.len() == network.node_count()) {
            self.plan = Some(Ordered { network, trail, order });
        }
        let Some(plan) = &mut self.plan else { return Ok(()) };
        while meter.spent() < until && plan.order.cost > budget as f64 {
            let seed = meter.spent();
            let order =
                Order::min_fill(Graph::of(&plan.network, meter)?, plan.order.cost, seed, meter)?;
            if order.nodes.len() == plan.network.node_count() && order.cost < plan.order.cost {
                plan.order = order;
            }
        }
        Ok(())
    }

    /// Starts a search under mini-bucket bounds that take about `budget` work.
    fn rebuild(
        &mut self,
        best: &mut Incumbent,
        budget: u64,
        memory: usize,
        meter: &mut Meter,
    ) -> Metered {
        let Some(Ordered { network, trail, order }) = &self.plan else { return Ok(()) };
        self.descent = None;
        let base = trail.ledger.floor();
        let affordable = order.cost <= 2.0 * budget as f64 && order.messages <= memory as f64;
        let entries =
            if affordable { f64::INFINITY } else { (budget as f64 / 6.0).min(memory as f64) };
        let mut limit = bucket_limit(network, order, entries);
        let (buckets, mut trail) = loop {
            let mut trail = trail.clone();
            let room = if limit > 1 { memory } else { usize::MAX };
            match Buckets::eliminate(
                network.clone(),
                &order.nodes,
                (limit, room),
                !self.is_exact,
                &mut trail.ledger,
                meter,
            )? {
                Some(buckets) => break (buckets, trail),
                None => limit /= 2,
            }
        };
        if self.is_exact {
            trail.ledger.forgive();
        }
        if trail.ledger.floor().is_finite() {
            let mut labels = vec![0; network.node_count()];
            buckets.decode(&mut labels);
            best.polish_and_offer(trail.lift(labels), meter)?;
        }
        if !buckets.split.contains(&true) {
            best.conclude(trail.ledger.floor(), &trail.ledger);
            return Ok(());
        }
        // A value in the search is a sum over the factors, amended a few times at each node.
        let roundings = 4 * (buckets.network.factors().len() + network.node_count());
        if !self.is_exact {
            trail.ledger.charge(roundings, (best.energy - base).max(0.0));
        }
        best.certify(trail.ledger.floor(), &trail.ledger);
        if !best.exhausted {
            let cache = (budget as usize / 8).min(memory / 2);
            let tree = Tree::new(buckets, order, meter)?;
            self.descent = Some((Descent::new(tree, cache, self.is_exact, meter)?, trail, base));
        }
        Ok(())
    }
}

/// The largest bucket size at which mini-buckets have about `entries` entries in all.
fn bucket_limit(network: &Network, order: &Order, entries: f64) -> usize {
    let size = |(&node, context): (&u32, &[u32])| {
        network.table_size(context).saturating_mul(network.label_count(node))
    };
    let sizes: Vec<usize> = order.nodes.iter().zip(order.contexts.iter()).map(size).collect();
    let fits =
        |limit: &usize| sizes.iter().map(|size| *size.min(limit) as f64).sum::<f64>() <= entries;
    (1..=LARGEST_BUCKET_BITS).map(|bits| 1 << bits).take_while(fits).last().unwrap_or(1)
}
