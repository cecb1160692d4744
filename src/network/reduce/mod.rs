//! Shrinking a network without changing its optimum, and the way back.

mod domains;

use std::sync::Arc;

pub use self::domains::Domains;
use crate::network::elimination::{Choices, Eliminator, Graph, Message, Order, Plan};
use crate::network::support::{Meter, Metered};
use crate::network::tables::{Ledger, Network, Selection};
use crate::network::tuning::reduction::*;

/// One shrinking: nodes outside the selection were fixed, or eliminated.
struct Reduction {
    selection: Selection,
    fixed: Vec<u32>,
    choices: Option<Choices>,
}

/// How a reduced network relates to the one it came from.
#[derive(Clone, Default)]
pub struct Trail {
    pub ledger: Ledger,
    steps: Vec<Arc<Reduction>>,
}

impl Trail {
    /// The original network's labelling for one of the reduced network.
    pub fn lift(&self, labels: Vec<u32>) -> Vec<u32> {
        self.steps.iter().rev().fold(labels, |part, step| {
            let mut whole = step.fixed.clone();
            step.selection.lift(&part, &mut whole);
            if let Some(choices) = &step.choices {
                choices.decode(&mut whole);
            }
            whole
        })
    }

    /// The work of one [`lift`](Self::lift).
    pub fn lift_work(&self) -> usize {
        let work = |step: &Arc<Reduction>| {
            3 * step.fixed.len() + step.choices.as_ref().map_or(0, Choices::decoding_work)
        };
        self.steps.iter().map(work).sum()
    }

    /// A labelling of the reduced network that agrees with `labels` where it can.
    pub fn project(&self, labels: &[u32]) -> Vec<u32> {
        self.steps.iter().fold(labels.to_vec(), |whole, step| step.selection.project(&whole))
    }

    /// Drops hopeless labels and eliminates cheap nodes, within `memory` entries. The result is
    /// normal. It is empty if the network is solved, with an infinite constant if infeasible.
    pub fn reduce(
        &mut self,
        network: &Network,
        memory: usize,
        meter: &mut Meter,
    ) -> Metered<Network> {
        let pruned = self.prune(network, meter)?;
        let reduced = if self.ledger.floor().is_finite() {
            self.eliminate(pruned, memory, meter)?
        } else {
            pruned
        };
        Ok(if self.ledger.floor().is_finite() { reduced } else { Network::new() })
    }

    fn prune(&mut self, network: &Network, meter: &mut Meter) -> Metered<Network> {
        let mut domains = Domains::new(network);
        if !domains.propagate(meter)? {
            self.ledger.constant.add(f64::INFINITY);
            return Ok(Network::new());
        }
        domains.drop_dominated(&mut self.ledger, meter)?;
        let (selection, fixed) = domains.selection();
        let mut free = selection.nodes().iter().peekable();
        for node in network.nodes().filter(|node| free.next_if_eq(&node).is_none()) {
            self.ledger.constant.add(network.unary(node)[fixed[node as usize] as usize]);
        }
        let factors: Vec<u32> = network.factors().map(|factor| factor as u32).collect();
        let pruned = selection.extract(network, &factors, &fixed, &mut self.ledger, meter)?;
        self.steps.push(Arc::new(Reduction { selection, fixed, choices: None }));
        Ok(pruned)
    }

    fn eliminate(
        &mut self,
        mut network: Network,
        memory: usize,
        meter: &mut Meter,
    ) -> Metered<Network> {
        let (count, size) = (network.node_count(), network.size() as f64);
        let budget = OUTRIGHT_COST + OUTRIGHT_COST_PER_ENTRY * size;
        let order = Order::min_fill(Graph::of(&network, meter)?, budget, 0, meter)?;
        let outright = order.nodes.len() == count && order.largest <= memory as f64;
        let turns = if outright { count } else { order.cheap };
        if turns == 0 {
            return Ok(network);
        }
        let plan = Plan::new(&network, &order, turns, meter)?;
        let (mut eliminator, mut choices) = (Eliminator::default(), Choices::default());
        let (mut leftovers, ledger) = (plan.leftovers().to_vec(), &mut self.ledger);
        for turn in 0..turns {
            let sent = eliminator.take_turn(&network, &plan, turn, &mut choices, ledger, meter)?;
            if let Some(Message { scope, table }) = sent {
                leftovers.push(network.factors().end as u32);
                network.add_factor(scope, table);
            }
        }
        let selection =
            Selection::of_nodes(&network, network.nodes().filter(|&node| !plan.eliminates(node)));
        let reduced = selection.extract(&network, &leftovers, &[], ledger, meter)?;
        self.steps.push(Arc::new(Reduction {
            selection,
            fixed: vec![0; count],
            choices: Some(choices),
        }));
        Ok(reduced)
    }
}
