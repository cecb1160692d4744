//! Dropping labels that are infeasible, or never better than another label of their node.

use crate::network::support::{Lists, Meter, Metered, Worklist, cheapest, min};
use crate::network::tables::{Ledger, Network, Selection, expand};
use crate::network::tuning::reduction::*;

/// The labels of each node that are still in play.
pub struct Domains<'a> {
    network: &'a Network,
    incidence: Lists<u32>,
    /// In each node's slots, its live labels come first.
    labels: Vec<u32>,
    counts: Vec<usize>,
    offsets: Vec<usize>,
}

impl<'a> Domains<'a> {
    /// Every label of finite unary cost.
    pub fn new(network: &'a Network) -> Self {
        let mut domains = Self {
            network,
            incidence: network.incidence(),
            labels: network.nodes().flat_map(|node| 0..network.label_count(node) as u32).collect(),
            counts: network.nodes().map(|node| network.label_count(node)).collect(),
            offsets: Vec::new(),
        };
        for node in network.nodes() {
            domains.retain(node, |label| network.unary(node)[label].is_finite());
        }
        domains
    }

    pub fn live(&self, node: u32) -> &[u32] {
        &self.labels[self.network.slots(node)][..self.counts[node as usize]]
    }

    /// Keeps the live labels that pass `test`, and says whether any failed.
    pub fn retain(&mut self, node: u32, test: impl Fn(usize) -> bool) -> bool {
        let labels = &mut self.labels[self.network.slots(node)];
        let before = std::mem::take(&mut self.counts[node as usize]);
        for rank in 0..before {
            if test(labels[rank] as usize) {
                labels[self.counts[node as usize]] = labels[rank];
                self.counts[node as usize] += 1;
            }
        }
        self.counts[node as usize] < before
    }

    /// Lists in `offsets` the live entries of a factor with `node` at label 0; returns its stride.
    fn slice(&mut self, factor: usize, node: u32) -> usize {
        self.offsets.clear();
        self.offsets.push(0);
        let scope = self.network.scope(factor);
        for &other in scope.iter().filter(|&&other| other != node) {
            let stride = self.network.stride(scope, other);
            let labels = &self.labels[self.network.slots(other)];
            expand(&mut self.offsets, self.counts[other as usize], |rank| {
                labels[rank] as usize * stride
            });
        }
        self.network.stride(scope, node)
    }

    /// Enforces arc consistency. Returns false if some node is left with no label.
    pub fn propagate(&mut self, meter: &mut Meter) -> Metered<bool> {
        let network = self.network;
        if self.counts.contains(&0) {
            return Ok(false);
        }
        let mut pending = Worklist::new(network.factors().len());
        let mut forbids = Vec::with_capacity(network.factors().len());
        for factor in network.factors() {
            meter.spend(5 + network.table(factor).len() / 2)?;
            forbids.push(network.table(factor).contains(&f64::INFINITY));
            if forbids[factor] {
                pending.push(factor as u32);
            }
        }
        while let Some(factor) = pending.pop() {
            let table = network.table(factor as usize);
            for &node in network.scope(factor as usize) {
                let stride = self.slice(factor as usize, node);
                let offsets = std::mem::take(&mut self.offsets);
                meter.spend(40 + offsets.len() * (2 + self.counts[node as usize] / 2))?;
                let supported = |label| {
                    offsets.iter().any(|offset| table[offset + label * stride] < f64::INFINITY)
                };
                if self.retain(node, supported) {
                    if self.counts[node as usize] == 0 {
                        return Ok(false);
                    }
                    let factors = self.incidence[node as usize].iter();
                    factors
                        .filter(|&&other| forbids[other as usize])
                        .for_each(|&other| pending.push(other));
                }
                self.offsets = offsets;
            }
        }
        Ok(true)
    }

    /// Dead-end elimination: drops each label that one rival matches whatever the neighbours do.
    pub fn drop_dominated(&mut self, ledger: &mut Ledger, meter: &mut Meter) -> Metered {
        let network = self.network;
        let until = meter.spent() + DOMINANCE_PASSES * network.size() as u64;
        let mut pending = Worklist::new(network.node_count());
        network.nodes().for_each(|node| pending.push(node));
        let mut excess = Vec::new();
        while let Some(node) = pending.pop().filter(|_| meter.spent() < until) {
            // A binary node is tested both ways; more rivals than that cost more than they find.
            let unary = network.unary(node);
            let rivals = match *self.live(node) {
                [_] => continue,
                [first, second] => [Some(first), Some(second)],
                ref live => {
                    excess.clear();
                    excess.extend(live.iter().map(|&label| unary[label as usize]));
                    [Some(live[cheapest(&excess) as usize]), None]
                }
            };
            for rival in rivals.into_iter().flatten().map(|rival| rival as usize) {
                let magnitude = self.least_excess(node, rival, &mut excess, meter)?;
                // A NaN excess has a term of `inf`: that label has no support, and goes as well.
                if self.retain(node, |label| label == rival || excess[label] < 0.0) {
                    let factors = &self.incidence[node as usize];
                    ledger.charge(2 * factors.len() + 1, magnitude);
                    let neighbours =
                        factors.iter().flat_map(|&factor| network.scope(factor as usize));
                    neighbours.for_each(|&neighbour| pending.push(neighbour));
                    break;
                }
            }
        }
        Ok(())
    }

    /// Bounds from below what each live label costs more than `rival`. Returns the size of the
    /// terms that could cancel in a non-negative bound.
    fn least_excess(
        &mut self,
        node: u32,
        rival: usize,
        excess: &mut Vec<f64>,
        meter: &mut Meter,
    ) -> Metered<f64> {
        let network = self.network;
        let unary = network.unary(node);
        excess.clear();
        excess.extend(unary.iter().map(|cost| cost - unary[rival]));
        // The second half sums the negative terms apart.
        excess.extend(unary.iter().map(|cost| min(cost - unary[rival], 0.0)));
        let (excess, deficit) = excess.split_at_mut(unary.len());
        for index in 0..self.incidence[node as usize].len() {
            let factor = self.incidence[node as usize][index] as usize;
            let (stride, table) = (self.slice(factor, node), network.table(factor));
            meter.spend(25 + self.offsets.len() * self.counts[node as usize])?;
            for label in
                self.live(node).iter().map(|&label| label as usize).filter(|&label| label != rival)
            {
                // Where both are forbidden the difference is NaN, which `min` passes over.
                let differences = self
                    .offsets
                    .iter()
                    .map(|offset| table[offset + label * stride] - table[offset + rival * stride]);
                let lowest =
                    differences.fold(f64::INFINITY, |lowest, difference| min(difference, lowest));
                excess[label] += lowest;
                deficit[label] += min(lowest, 0.0);
            }
        }
        let dropped = self
            .live(node)
            .iter()
            .map(|&label| label as usize)
            .filter(|&label| excess[label] >= 0.0);
        Ok(dropped.fold(0.0, |magnitude, label| f64::max(magnitude, -2.0 * deficit[label])))
    }

    /// The nodes that still have a choice, and a live label for every node.
    pub fn selection(&self) -> (Selection, Vec<u32>) {
        let mut selection = Selection::default();
        for node in self.network.nodes().filter(|&node| self.live(node).len() > 1) {
            selection.keep(node, self.live(node).iter().copied());
        }
        (selection, self.network.nodes().map(|node| self.live(node)[0]).collect())
    }
}
