//! Shrinking a network without changing its optimum, and the way back.

mod domains;
mod twins;

use std::sync::Arc;

pub use self::domains::Domains;
use self::twins::Twins;
use crate::network::elimination::{Choices, Eliminator, Graph, Message, Order, Plan};
use crate::network::support::{Meter, Metered};
use crate::network::tables::{Ledger, Network, Profile, Selection};
use crate::network::tuning::reduction::*;

/// What a reduction must leave as it is, unless it can solve the network outright.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    Nothing,
    /// The tables of a network that suits branch and cut. Eliminating a node would mix its cost
    /// into them, and hide its conflicts.
    Constraints,
}

/// One shrinking: nodes outside the selection were fixed, eliminated or merged.
struct Reduction {
    selection: Selection,
    fixed: Vec<u32>,
    choices: Option<Choices>,
    twins: Option<Twins>,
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
            if let Some(twins) = &step.twins {
                twins.decode(&mut whole);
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
        keep: Keep,
        meter: &mut Meter,
    ) -> Metered<Network> {
        let mut reduced = self.prune(network, meter)?;
        if let Some(twins) =
            Twins::find(&reduced, meter)?.filter(|_| self.ledger.floor().is_finite())
        {
            let merged = self.merge(&reduced, twins, meter)?;
            reduced = self.prune(&merged, meter)?;
        }
        if self.ledger.floor().is_finite() {
            reduced = self.eliminate(reduced, memory, keep, meter)?;
        }
        Ok(if self.ledger.floor().is_finite() { reduced } else { Network::new() })
    }

    fn merge(&mut self, network: &Network, twins: Twins, meter: &mut Meter) -> Metered<Network> {
        let merged = twins.merge(network, meter)?;
        let selection =
            Selection::of_nodes(network, network.nodes().filter(|&node| twins.leads(node)));
        let factors: Vec<u32> = merged.factors().map(|factor| factor as u32).collect();
        let merged = selection.extract(&merged, &factors, &[], &mut self.ledger, meter)?;
        let fixed = vec![0; network.node_count()];
        self.steps.push(Arc::new(Reduction {
            selection,
            fixed,
            choices: None,
            twins: Some(twins),
        }));
        Ok(merged)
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
        self.steps.push(Arc::new(Reduction { selection, fixed, choices: None, twins: None }));
        Ok(pruned)
    }

    fn eliminate(
        &mut self,
        mut network: Network,
        memory: usize,
        keep: Keep,
        meter: &mut Meter,
    ) -> Metered<Network> {
        let (count, size) = (network.node_count(), network.size() as f64);
        let budget = OUTRIGHT_COST + OUTRIGHT_COST_PER_ENTRY * size;
        let order = Order::min_fill(Graph::of(&network, meter)?, budget, 0, meter)?;
        let outright = order.nodes.len() == count && order.largest <= memory as f64;
        let turns = if outright { count } else { order.cheap };
        if turns == 0
            || !outright && keep == Keep::Constraints && Profile::of(&network, meter)?.is_linear
        {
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
            twins: None,
        }));
        Ok(reduced)
    }
}
