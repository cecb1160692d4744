//! A network's labellings in the order of their energies.
//!
//! After an elimination, a labelling's energy is the optimum plus a regret for each node: what its
//! label costs more than the best one for its context. Every labelling but the first is then an
//! earlier one up to some bucket, takes another label there, and the best labels from there on
//! (Lawler, 1972). So each takes one way back through the buckets, and no further elimination.

use std::collections::BTreeSet;

use super::posterior::for_each_table;
use crate::network::elimination::{Bucket, MinSum, Order, Plan, Segments, Semiring, Tape};
use crate::network::support::{Meter, Metered};
use crate::network::tables::{Ledger, Network};

/// Where a labelling leaves an earlier one. The fields are in the order of comparison.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Branch {
    /// The bits of its regret, which sort as the number does.
    regret: u64,
    parent: Option<u32>,
    /// The bucket, counted on the way back, and the label that it takes there.
    bucket: u32,
    label: u32,
}

pub struct Ranking {
    network: Network,
    /// In the order of the way back.
    buckets: Vec<Bucket>,
    listed: Vec<Branch>,
    /// The best `wanted` branches that have not been listed.
    open: BTreeSet<Branch>,
    wanted: usize,
}

impl Ranking {
    /// Prepares to list up to `wanted` labellings. All buckets of `order` are kept in memory.
    pub fn new(
        network: &Network,
        order: &Order,
        wanted: usize,
        meter: &mut Meter,
    ) -> Metered<Self> {
        let (mut network, mut ledger) = (network.clone(), Ledger::default());
        for_each_table(&mut network, meter, |table| _ = ledger.normalise(table))?;
        let plan = Plan::new(&network, order, network.node_count(), meter)?;
        let mut segments = Segments::<Tape<MinSum>>::new(plan, usize::MAX, 0);
        segments.eliminate(&network, &mut ledger, meter)?;
        let mut buckets = segments.pop(&network, meter)?.unwrap_or_default().buckets;
        buckets.reverse();
        let (optimum, first) =
            (ledger.floor(), Branch { regret: 0, parent: None, bucket: 0, label: 0 });
        let open = BTreeSet::from_iter((optimum < f64::INFINITY && wanted > 0).then_some(first));
        Ok(Self { network, buckets, listed: Vec::new(), open, wanted })
    }

    /// The next labelling of finite energy.
    pub fn next(&mut self, meter: &mut Meter) -> Metered<Option<Vec<u32>>> {
        let Some(branch) = self.open.pop_first() else { return Ok(None) };
        self.wanted -= 1;
        let ancestors = |branch: &Branch| Some(self.listed[branch.parent? as usize]);
        let mut turns: Vec<Branch> = std::iter::successors(Some(branch), ancestors).collect();
        turns.pop();
        let (regret, parent) = (f64::from_bits(branch.regret), Some(self.listed.len() as u32));
        let (mut labels, mut worst) = (vec![0; self.network.node_count()], self.worst());
        for index in 0..self.buckets.len() {
            let (bucket, index) = (&self.buckets[index], index as u32);
            let [a, b] = bucket.rows(&self.network, &labels);
            meter.spend(20 + 2 * a.len())?;
            let (least, best) = MinSum::add_up(a, b);
            let is_free = turns.is_empty();
            let turn = turns.pop_if(|turn| turn.bucket == index);
            labels[bucket.node as usize] = turn.map_or(best, |turn| turn.label);
            for label in (0..a.len() as u32).filter(|&label| is_free && label != best) {
                let regret = regret + (a[label as usize] + b[label as usize] - least);
                if regret < worst {
                    self.open.insert(Branch {
                        regret: regret.to_bits(),
                        parent,
                        bucket: index,
                        label,
                    });
                    if self.open.len() > self.wanted {
                        self.open.pop_last();
                    }
                    worst = self.worst();
                }
            }
        }
        self.listed.push(branch);
        Ok(Some(labels))
    }

    /// A branch of this regret or more is not wanted.
    fn worst(&self) -> f64 {
        match self.open.len() < self.wanted {
            true => f64::INFINITY,
            false => self.open.last().map_or(0.0, |branch| f64::from_bits(branch.regret)),
        }
    }
}
