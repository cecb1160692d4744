//! Eliminating one node after another, keeping only the messages that are still to be used.

use std::cmp::Reverse;

use super::pairing::Pairing;
use super::plan::Plan;
use super::semiring::Semiring;
use crate::network::support::{Meter, Metered};
use crate::network::tables::{Ledger, Network};

/// A table whose scope is in a plan's order, so that it is addressed to its last node.
#[derive(Clone, Default)]
pub struct Message {
    pub scope: Vec<u32>,
    pub table: Vec<f64>,
}

/// What is kept of each turn for the way back. It also decides the arithmetic.
pub trait Record: Default {
    type Semiring: Semiring;

    /// The turn at hand takes in a message over `scope`, after its factors.
    fn receive(&mut self, _scope: &[u32]) {}

    /// The turn has summed `node` out of two `tables`, which may be taken, with these `picks`.
    fn keep(
        &mut self,
        network: &Network,
        node: u32,
        context: &[u32],
        picks: &[u32],
        tables: [&mut Message; 2],
    );

    /// The turn's message has joined an earlier one of the same scope.
    fn join(&mut self) {}

    fn bytes(&self) -> usize;
}

#[derive(Default)]
pub struct Eliminator {
    /// A stack of the messages that wait. It is all that later turns need of earlier ones.
    pub waiting: Vec<Message>,
    /// Used messages, for their memory.
    spare: Vec<Message>,
    sum: Message,
    sent: Message,
    pairing: Pairing,
    picks: Vec<u32>,
}

impl Eliminator {
    /// Takes the next turn of a plan for a network whose tables hold nothing better than the
    /// semiring's one. Returns the message if it is for nodes that the plan does not eliminate.
    pub fn take_turn<R: Record>(
        &mut self,
        network: &Network,
        plan: &Plan,
        turn: usize,
        record: &mut R,
        ledger: &mut Ledger,
        meter: &mut Meter,
    ) -> Metered<Option<&Message>> {
        let node = plan.nodes[turn];
        let additions = plan.factors(turn).len() + self.inbox(node).len();
        let mut last = self.sum_bucket(network, plan, turn, record, meter)?;
        let Self { sum, sent, pairing, picks, .. } = self;
        sent.scope.clone_from(&sum.scope);
        plan.widen(&mut sent.scope, &last.scope);
        sent.scope.pop();
        let (count, size) = (network.label_count(node), network.table_size(&sent.scope));
        meter.spend(100 + (count + 2) * size)?;
        pairing.aim(network, &sent.scope, [&sum.scope, &last.scope]);
        pairing.add_up::<R::Semiring>([&sum.table, &last.table], count, &mut sent.table, picks);
        record.keep(network, node, &sent.scope, picks, [sum, &mut last]);
        // Sums of non-negative terms err relatively, so only the winners' errors matter.
        R::Semiring::normalise(&mut sent.table, additions, ledger);
        self.recycle(last);
        match self.sent.scope.last() {
            Some(&receiver) if plan.eliminates(receiver) => self.post(receiver, record, ledger),
            Some(_) => return Ok(Some(&self.sent)),
            None => {}
        }
        Ok(None)
    }

    /// Keeps the memory of a used message, unless a record has taken it.
    fn recycle(&mut self, message: Message) {
        if message.table.capacity() > 0 {
            self.spare.push(message);
        }
    }

    /// The messages for a node, if they are at the top of the stack.
    fn inbox(&mut self, node: u32) -> &mut [Message] {
        let other = self.waiting.iter().rposition(|message| message.scope.last() != Some(&node));
        &mut self.waiting[other.map_or(0, |other| other + 1)..]
    }

    /// Sums a bucket's tables, except for its largest message, which it returns.
    fn sum_bucket<R: Record>(
        &mut self,
        network: &Network,
        plan: &Plan,
        turn: usize,
        record: &mut R,
        meter: &mut Meter,
    ) -> Metered<Message> {
        let node = plan.nodes[turn];
        self.sum.scope.clear();
        self.sum.scope.push(node);
        self.sum.table.clear();
        self.sum.table.extend_from_slice(network.unary(node));
        for factor in plan.factors(turn).iter().map(|&factor| factor as usize) {
            self.add::<R::Semiring>(
                network,
                plan,
                network.scope(factor),
                network.table(factor),
                meter,
            )?;
        }
        let inbox = self.inbox(node);
        // The smallest go first, which keeps the sum small for longest.
        inbox.sort_by_key(|message| Reverse(message.table.len()));
        for left in (0..inbox.len()).rev() {
            let message = self.waiting.pop().expect("the inbox is on top");
            record.receive(&message.scope);
            if left == 0 {
                return Ok(message);
            }
            self.add::<R::Semiring>(network, plan, &message.scope, &message.table, meter)?;
            self.recycle(message);
        }
        let mut unit = self.spare.pop().unwrap_or_default();
        unit.scope.clear();
        unit.scope.push(node);
        unit.table.clear();
        unit.table.resize(network.label_count(node), R::Semiring::ONE);
        Ok(unit)
    }

    fn add<S: Semiring>(
        &mut self,
        network: &Network,
        plan: &Plan,
        scope: &[u32],
        table: &[f64],
        meter: &mut Meter,
    ) -> Metered {
        let Self { sum, sent: wider, pairing, .. } = self;
        wider.scope.clone_from(&sum.scope);
        plan.widen(&mut wider.scope, scope);
        meter.spend(60 + network.table_size(&wider.scope))?;
        pairing.aim(network, &wider.scope, [&sum.scope, scope]);
        pairing.multiply::<S>([&sum.table, table], &mut wider.table);
        std::mem::swap(sum, wider);
        Ok(())
    }

    /// Makes the sent message wait. It joins one of the same scope, or a hub's would pile up.
    fn post<R: Record>(&mut self, receiver: u32, record: &mut R, ledger: &mut Ledger) {
        let sent = std::mem::replace(&mut self.sent, self.spare.pop().unwrap_or_default());
        match self.inbox(receiver).iter_mut().find(|message| message.scope == sent.scope) {
            Some(Message { table, .. }) => {
                let pairs = table.iter_mut().zip(&sent.table);
                pairs.for_each(|(old, &new)| *old = R::Semiring::times(*old, new));
                R::Semiring::normalise_product(table, ledger);
                record.join();
                self.recycle(sent);
            }
            None => self.waiting.push(sent),
        }
    }
}
