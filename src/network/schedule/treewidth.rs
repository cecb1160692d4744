//! Eliminating a network of low treewidth outright, once the other methods have had their chance.

use crate::network::elimination::{Checkpointed, Graph, Order, Plan};
use crate::network::incumbent::Incumbent;
use crate::network::support::{Meter, Metered};
use crate::network::tables::Network;
use crate::network::tuning::treewidth::*;

#[derive(Default)]
pub enum LowTreewidth {
    #[default]
    Unknown,
    Planned {
        elimination: Box<Checkpointed>,
        /// The work that the other methods must have had before it starts.
        due: u64,
    },
    /// The network is too wide, or has been eliminated.
    Over,
}

impl LowTreewidth {
    pub fn is_planned(&self) -> bool {
        matches!(self, Self::Planned { .. })
    }

    /// Whether it should go next, now that the other methods have had `spent`.
    pub fn is_due(&self, network: &Network, spent: u64, memory: usize, meter: &Meter) -> bool {
        match self {
            // While its messages fit in memory, the search eliminates outright too, and on tighter tables.
            Self::Unknown => {
                let due = ORDERING_WORK_PER_NODE * network.node_count() as u64 + memory as u64 / 8;
                spent >= due && meter.remaining() >= LEAST_WORK
            }
            Self::Planned { due, .. } => spent >= *due,
            Self::Over => false,
        }
    }

    /// Looks for an order, or eliminates one segment of it.
    pub fn advance(&mut self, best: &mut Incumbent, memory: usize, meter: &mut Meter) -> Metered {
        let network = &best.problem.network;
        let Self::Planned { elimination, .. } = self else {
            *self = Self::Over;
            let order = Order::thin(Graph::of(network, meter)?, meter)?;
            if let Some(order) = order.filter(|order| order.work() < meter.remaining()) {
                let plan = Plan::new(network, &order, order.nodes.len(), meter)?;
                let elimination = Checkpointed::new(plan, SEGMENT_BYTES, memory * size_of::<f64>());
                *self = Self::Planned {
                    elimination: elimination.into(),
                    due: order.work() / HEAD_START,
                };
            }
            return Ok(());
        };
        if elimination.advance(network, meter)? {
            if best.problem.granularity.is_strict {
                elimination.ledger.forgive();
            }
            best.offer(std::mem::take(&mut elimination.labels));
            best.conclude(elimination.ledger.floor(), &elimination.ledger);
            // It cannot be repeated with less rounding, so a failed proof calls for no restart.
            best.exhausted = false;
            *self = Self::Over;
        }
        Ok(())
    }
}
