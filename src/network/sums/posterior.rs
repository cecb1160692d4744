//! Exact probabilities and samples from one elimination.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::network::elimination::{
    LogSumExp, Order, Plan, Probabilistic, Reversal, Segments, SumProduct, Tape,
};
use crate::network::support::{Meter, Metered};
use crate::network::tables::{Ledger, Network};

/// Raised weights of at most this probability change no digit of an answer.
const HARMLESS_DOUBT: f64 = 1e-30;
/// A segment of the tape takes at least this much, and so much again may be kept beside it.
const SEGMENT_BYTES: f64 = (64 << 20) as f64;

/// The distribution proportional to `exp(-energy)`.
#[derive(Clone, Debug)]
pub struct Posterior {
    pub log_z: f64,
    /// One for each of the network's slots.
    pub probabilities: Vec<f64>,
    /// The expected cost of each factor.
    pub costs: Vec<f64>,
    pub samples: Vec<Vec<u32>>,
}

/// The bytes of one segment of an order's tape, and of all that its elimination holds at once.
pub fn memory(order: &Order) -> (f64, f64) {
    let entry = size_of::<f64>() as f64;
    let (tape, checkpoint) = (entry * order.cost, entry * order.largest);
    // This balances the one segment against the checkpoints of all.
    let segment = (tape * checkpoint / 2.0).sqrt().max(SEGMENT_BYTES);
    (segment, (2.0 * segment + SEGMENT_BYTES).min(2.0 * tape) + 4.0 * checkpoint)
}

impl Posterior {
    /// Eliminates in `order` and draws `samples`. Returns nothing if all is forbidden.
    pub fn of(
        network: &Network,
        order: &Order,
        (samples, seed): (usize, u64),
        meter: &mut Meter,
    ) -> Metered<Option<Self>> {
        let (mut values, mut ledger) = (network.clone(), Ledger::default());
        for_each_table(&mut values, meter, |table| {
            ledger.normalise(table);
            table.iter_mut().for_each(|cost| *cost = SumProduct::weight(*cost));
        })?;
        if ledger.floor() == f64::INFINITY {
            return Ok(None);
        }
        let job = Job { costs: network, order, ledger, samples, seed };
        match job.run::<SumProduct>(&values, meter)? {
            Some((_, doubt)) if doubt > HARMLESS_DOUBT => {
                values.clone_from(network);
                for_each_table(&mut values, meter, |table| _ = ledger.normalise(table))?;
                Ok(job.run::<LogSumExp>(&values, meter)?.map(|(posterior, _)| posterior))
            }
            found => Ok(found.map(|(posterior, _)| posterior)),
        }
    }

    /// Becomes the posterior of its own labellings and those of `other` together.
    pub fn absorb(&mut self, other: Self, rng: &mut SmallRng) {
        let gap = self.log_z - other.log_z;
        let (own, others) = (1.0 / (1.0 + (-gap).exp()), 1.0 / (1.0 + gap.exp()));
        self.log_z = self.log_z.max(other.log_z) + (-gap.abs()).exp().ln_1p();
        let means = self.probabilities.iter_mut().chain(&mut self.costs);
        for (mean, other) in means.zip(other.probabilities.iter().chain(&other.costs)) {
            *mean = own * *mean + others * other;
        }
        for (sample, other) in self.samples.iter_mut().zip(other.samples) {
            if rng.random::<f64>() < others {
                *sample = other;
            }
        }
    }
}

pub fn for_each_table(
    network: &mut Network,
    meter: &mut Meter,
    mut change: impl FnMut(&mut [f64]),
) -> Metered {
    for node in network.nodes() {
        meter.spend(10 + 5 * network.label_count(node))?;
        change(network.unary_mut(node));
    }
    for factor in network.factors() {
        meter.spend(10 + 5 * network.table(factor).len())?;
        change(network.table_mut(factor));
    }
    Ok(())
}

struct Job<'a> {
    costs: &'a Network,
    order: &'a Order,
    /// What was taken out of the costs.
    ledger: Ledger,
    samples: usize,
    seed: u64,
}

impl Job<'_> {
    /// The posterior and the doubt about it, from the costs as `values` of a semiring.
    fn run<S: Probabilistic>(
        &self,
        values: &Network,
        meter: &mut Meter,
    ) -> Metered<Option<(Posterior, f64)>> {
        let Self { costs, order, mut ledger, samples, seed } = *self;
        let plan = Plan::new(values, order, values.node_count(), meter)?;
        let (segment, spare) = (memory(order).0 as usize, 2 * SEGMENT_BYTES as usize);
        let mut segments = Segments::<Tape<S>>::new(plan, segment, spare);
        while segments.has_turns_left() {
            segments.eliminate(values, &mut ledger, meter)?;
        }
        if ledger.floor() == f64::INFINITY {
            return Ok(None);
        }
        let mut found = Posterior {
            log_z: -ledger.floor(),
            probabilities: vec![0.0; values.slot_count()],
            // This is right for the factors without nodes, which no bucket holds.
            costs: costs.factors().map(|factor| costs.table(factor)[0]).collect(),
            samples: vec![vec![0; values.node_count()]; samples],
        };
        let (mut reversal, mut rng) = (Reversal::default(), SmallRng::seed_from_u64(seed));
        while let Some(tape) = segments.pop(values, meter)? {
            for bucket in tape.buckets.into_iter().rev() {
                let node = bucket.node;
                for labels in &mut found.samples {
                    let [a, b] = bucket.rows(values, labels);
                    meter.spend(20 + 2 * a.len())?;
                    let sum = S::add_up(a, b).0;
                    let shares = a.iter().zip(b).map(|(&a, &b)| S::share(a, b, sum));
                    labels[node as usize] = draw(shares, rng.random()) as u32;
                }
                let expect = |factor: usize, probabilities: &[f64]| {
                    let terms = probabilities.iter().zip(costs.table(factor));
                    found.costs[factor] = terms.filter(|t| *t.0 > 0.0).map(|(p, c)| p * c).sum();
                };
                let row = reversal.take_back::<S>(values, &segments.plan, bucket, expect, meter)?;
                // Dividing clears the rounding that a long way back gathers.
                let total: f64 = row.iter().sum();
                let slots = found.probabilities[values.slots(node)].iter_mut();
                slots.zip(row).for_each(|(slot, probability)| *slot = probability / total);
            }
        }
        Ok(Some((found, reversal.doubt)))
    }
}

/// The first index at which the running sum of `weights` passes `target`. Rounding never makes it
/// one of weight 0.
#[inline(always)]
pub fn draw(weights: impl Iterator<Item = f64>, mut target: f64) -> usize {
    let mut drawn = 0;
    for (index, weight) in weights.enumerate() {
        drawn = std::hint::select_unpredictable((weight > 0.0) & (target >= 0.0), index, drawn);
        target -= weight;
    }
    drawn
}
