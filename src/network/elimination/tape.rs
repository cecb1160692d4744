//! The way back from an elimination to probabilities.
//!
//! A turn's two tables give its node's distribution for each labelling of its context. So the
//! probabilities of the context, which later turns hold, give those of every table of the turn.

use std::marker::PhantomData;
use std::mem::{swap, take};

use super::eliminator::{Message, Record};
use super::pairing::{Pairing, make_room};
use super::plan::Plan;
use super::semiring::{Probabilistic, Semiring};
use crate::network::support::{Meter, Metered};
use crate::network::tables::Network;

/// What a turn takes beyond its tables, in small allocations.
const BYTES_PER_TURN: usize = 300;

/// The two tables out of whose product a turn summed its node.
pub struct Bucket {
    pub node: u32,
    /// The product of all other tables, and the largest message.
    tables: [Message; 2],
    /// The scopes of the messages, as they were taken in.
    received: Vec<Vec<u32>>,
    has_joined: bool,
}

impl Bucket {
    /// Both tables' values for each label of the node, with its context at `labels`.
    #[inline]
    pub fn rows(&self, network: &Network, labels: &[u32]) -> [&[f64]; 2] {
        let count = network.label_count(self.node);
        self.tables.each_ref().map(|Message { scope, table }| {
            &table[network.entry(&scope[..scope.len() - 1], labels) * count..][..count]
        })
    }
}

/// A record that keeps every bucket whole.
pub struct Tape<S> {
    pub buckets: Vec<Bucket>,
    received: Vec<Vec<u32>>,
    bytes: usize,
    semiring: PhantomData<S>,
}

impl<S> Default for Tape<S> {
    fn default() -> Self {
        Self { buckets: Vec::new(), received: Vec::new(), bytes: 0, semiring: PhantomData }
    }
}

impl<S: Semiring> Record for Tape<S> {
    type Semiring = S;

    fn receive(&mut self, scope: &[u32]) {
        self.received.push(scope.to_vec());
    }

    fn keep(&mut self, _: &Network, node: u32, _: &[u32], _: &[u32], tables: [&mut Message; 2]) {
        // A small table in the memory of a large one is copied, so that the memory is used again.
        let tables = tables.map(|message| match message.table.capacity() / 2 {
            half if half > message.table.len() => message.clone(),
            _ => take(message),
        });
        let entries = tables[0].table.capacity() + tables[1].table.capacity();
        self.bytes += BYTES_PER_TURN + entries * size_of::<f64>();
        let received = take(&mut self.received);
        self.buckets.push(Bucket { node, tables, received, has_joined: false });
    }

    fn join(&mut self) {
        self.buckets.last_mut().expect("a turn sent it").has_joined = true;
    }

    fn bytes(&self) -> usize {
        self.bytes
    }
}

/// Takes buckets back, last first.
#[derive(Default)]
pub struct Reversal {
    /// The probabilities of the entries of each message whose sender is still to come.
    waiting: Vec<Message>,
    pairing: Pairing,
    /// The scope of a bucket's product, before each of its tables and after the last.
    scopes: Vec<Vec<u32>>,
    product: Vec<f64>,
    narrower: Vec<f64>,
    part: Vec<f64>,
    /// The probability so far of entries that were raised. It bounds the error that they cause.
    pub doubt: f64,
}

impl Reversal {
    /// Returns the probabilities of the labels of the bucket's node, and passes those of the
    /// entries of each of its factors to `visit`.
    pub fn take_back<S: Probabilistic>(
        &mut self,
        network: &Network,
        plan: &Plan,
        bucket: Bucket,
        mut visit: impl FnMut(usize, &[f64]),
        meter: &mut Meter,
    ) -> Metered<&[f64]> {
        self.share_out::<S>(network, plan, &bucket, meter)?;
        let Self { waiting, pairing, scopes, product, narrower, part, .. } = self;
        let Bucket { node, tables: [_, last], mut received, .. } = bucket;
        if let Some(scope) = received.pop() {
            waiting.push(Message { scope, table: std::mem::replace(part, last.table) });
        }
        let factors = plan.factors(plan.turn(node));
        let scope_of = |index: usize| match factors.get(index) {
            Some(&factor) => network.scope(factor as usize),
            None => &received[index - factors.len()],
        };
        let count = factors.len() + received.len();
        scopes.resize(scopes.len().max(count + 1), Vec::new());
        scopes[0].clear();
        scopes[0].push(node);
        for index in 0..count {
            let (before, after) = scopes.split_at_mut(index + 1);
            after[0].clone_from(&before[index]);
            plan.widen(&mut after[0], scope_of(index));
        }
        for index in (0..count).rev() {
            let scope = scope_of(index);
            meter.spend(60 + 2 * product.len())?;
            clear(narrower, network.table_size(&scopes[index]));
            clear(part, network.table_size(scope));
            pairing.aim(network, &scopes[index + 1], [&scopes[index], scope]);
            pairing.split(product, [narrower, part]);
            swap(product, narrower);
            match factors.get(index) {
                Some(&factor) => visit(factor as usize, part),
                None => waiting.push(Message { scope: scope.to_vec(), table: part.clone() }),
            }
        }
        Ok(product)
    }

    /// Sets `product` and `part` to the probabilities of the entries of the bucket's two tables.
    fn share_out<S: Probabilistic>(
        &mut self,
        network: &Network,
        plan: &Plan,
        bucket: &Bucket,
        meter: &mut Meter,
    ) -> Metered {
        let Self { waiting, pairing, product, part, doubt, .. } = self;
        let [a, b] = &bucket.tables;
        let mut context = a.scope.clone();
        plan.widen(&mut context, &b.scope);
        context.pop();
        let sent = waiting.iter().rposition(|message| message.scope == context);
        let sums = sent.map_or(&[1.0][..], |sent| &waiting[sent].table);
        let count = network.label_count(bucket.node);
        meter.spend(200 + (2 * count + 2) * sums.len())?;
        clear(product, a.table.len());
        clear(part, b.table.len());
        pairing.aim(network, &context, [&a.scope, &b.scope]);
        pairing.share_out::<S>([&a.table, &b.table], count, sums, [product, part]);
        for (values, probabilities) in [(&a.table, &*product), (&b.table, &*part)] {
            if values.iter().fold(false, |any, &value| any | S::is_raised(value)) {
                let raised = values.iter().zip(probabilities);
                *doubt += raised.map(|(&at, p)| f64::from(S::is_raised(at)) * p).sum::<f64>();
            }
        }
        if let Some(sent) = sent.filter(|_| !bucket.has_joined) {
            waiting.remove(sent);
        }
        Ok(())
    }
}

fn clear(table: &mut Vec<f64>, len: usize) {
    table.clear();
    make_room(table, len);
}
