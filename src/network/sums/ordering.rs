//! Looking for a cheap order for as long as that is likely to pay.

use crate::base::threads::map_pieces;
use crate::network::elimination::{Annealing, Graph, Order};
use crate::network::support::{Lists, Meter, Metered};
use crate::network::tables::Network;

/// No second order is sought for buckets this small on average.
const CHEAP_MEAN_BUCKET: f64 = 512.0;
/// Annealing has not been seen to make a min-fill order cheaper by more than this factor.
const MOST_GAIN: f64 = (1 << 16) as f64;
/// It may take this much work for each entry of the cheapest order's buckets.
const PATIENCE: f64 = 0.4;
/// The sweeps of its first runs. Each later round has twice as many.
const FIRST_SWEEPS: usize = 32;
/// The runs of a round, which are independent.
const RUNS: usize = 2;

/// The cheapest order found of all nodes, if there is hope of one with at most `budget` entries in
/// its buckets. It may have more.
pub fn find_order(network: &Network, budget: f64, meter: &mut Meter) -> Metered<Option<Order>> {
    let (graph, count) = (Graph::of(network, meter)?, network.node_count());
    let is_whole = |order: &Order| order.nodes.len() == count;
    let by_fill = Order::min_fill(graph.clone(), budget * MOST_GAIN, 0, meter)?;
    if is_whole(&by_fill) && by_fill.cost <= CHEAP_MEAN_BUCKET * count as f64 {
        return Ok(Some(by_fill));
    }
    let mut best = Some(by_fill).filter(is_whole);
    let annealing = best.as_ref().and_then(|order| Annealing::new(network, order));
    let swept = Order::sweep(graph, best.as_ref().map_or(budget, |order| order.cost), meter)?;
    if is_whole(&swept) {
        best = Some(swept);
    }
    let Some((best, annealing)) = best.as_mut().zip(annealing) else { return Ok(best) };
    let (mut sweeps, mut spent) = (FIRST_SWEEPS, 0);
    loop {
        spent += RUNS * sweeps * annealing.sweep_work();
        if spent as f64 > PATIENCE * best.cost.min(budget) {
            return Ok(Some(std::mem::take(best)));
        }
        let orders = map_pieces(RUNS, 1, |run| {
            let meter = &mut meter.branch(u64::MAX);
            let nodes = annealing.clone().run(sweeps, (sweeps + run.start) as u64, meter)?;
            Order::given(network, &nodes, meter)
        });
        for order in orders {
            let order = order?;
            if order.cost < best.cost {
                *best = order;
            }
        }
        sweeps *= 2;
    }
}

/// An order of all nodes, whatever it costs.
pub fn any_order(network: &Network, meter: &mut Meter) -> Metered<Order> {
    Order::min_fill(Graph::of(network, meter)?, f64::INFINITY, 0, meter)
}

/// Whether nodes with these label counts and scopes have no order near `budget` entries.
pub fn is_hopeless(
    label_counts: &[usize],
    scopes: &Lists<u32>,
    budget: f64,
    meter: &mut Meter,
) -> Metered<bool> {
    let graph = Graph::new(label_counts.iter().copied(), scopes.iter(), meter)?;
    let is_partial = |order: Order| order.nodes.len() < label_counts.len();
    Ok(is_partial(Order::min_fill(graph.clone(), budget, 0, meter)?)
        && is_partial(Order::sweep(graph, budget, meter)?))
}
