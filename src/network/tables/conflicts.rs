//! The conflict graph: which two labels no feasible labelling holds together.

use super::network::Network;
use crate::network::support::{Lists, Meter, Metered};

/// A graph on the network's slots. A clique in it is a set of which at most one can be taken.
pub struct Conflicts {
    /// Each slot's rivals: the other labels of its node, and those that a table of two nodes forbids.
    pub rivals: Lists<u32>,
    /// The node of each slot.
    pub nodes: Vec<u32>,
    /// All false between uses.
    marks: Vec<bool>,
}

impl Conflicts {
    /// The graph of a normal network.
    pub fn of(network: &Network, incidence: &Lists<u32>, meter: &mut Meter) -> Metered<Self> {
        let (mut rivals, mut nodes, mut pairs) = (Lists::default(), Vec::new(), Vec::new());
        let mut list = Vec::new();
        for node in network.nodes() {
            pairs.clear();
            for factor in incidence[node as usize].iter().map(|&factor| factor as usize) {
                if let &[first, second] = network.scope(factor) {
                    let width = network.label_count(second);
                    let (other, steps) =
                        if node == first { (second, [width, 1]) } else { (first, [1, width]) };
                    pairs.push((network.table(factor), network.slots(other), steps));
                }
            }
            for (label, slot) in network.slots(node).enumerate() {
                list.clear();
                list.extend(network.slots(node).filter(|&other| other != slot));
                for (table, slots, [own, step]) in &pairs {
                    meter.spend(5 + slots.len())?;
                    let forbids = |&other: &usize| {
                        table[label * own + (other - slots.start) * step] == f64::INFINITY
                    };
                    list.extend(slots.clone().filter(forbids));
                }
                meter.spend(10 + 2 * list.len())?;
                rivals.push_iter(list.iter().map(|&rival| rival as u32));
                nodes.push(node);
            }
        }
        Ok(Self { rivals, marks: vec![false; nodes.len()], nodes })
    }

    /// Keeps the candidates that are rivals of `slot`, and returns the work.
    pub fn keep_rivals(&mut self, slot: u32, candidates: &mut Vec<u32>) -> usize {
        let (rivals, work) = (&self.rivals[slot as usize], candidates.len());
        rivals.iter().for_each(|&rival| self.marks[rival as usize] = true);
        candidates.retain(|&candidate| self.marks[candidate as usize]);
        rivals.iter().for_each(|&rival| self.marks[rival as usize] = false);
        20 + rivals.len() + 2 * work
    }

    /// Moves each candidate into `clique` that is a rival of all those moved before it. Returns the
    /// work.
    pub fn grow(&mut self, clique: &mut Vec<u32>, candidates: &mut Vec<u32>) -> usize {
        let mut work = 0;
        while let Some(&slot) = candidates.first() {
            clique.push(slot);
            work += self.keep_rivals(slot, candidates);
        }
        work
    }
}

/// The place of the one finite cost, if there is exactly one.
pub fn only_allowed<'a>(costs: impl Iterator<Item = &'a f64>) -> Option<usize> {
    let mut allowed = costs.enumerate().filter(|&(_, &cost)| cost < f64::INFINITY);
    allowed.next().filter(|_| allowed.next().is_none()).map(|(place, _)| place)
}
