//! The way back from an elimination to its best labelling.

use super::eliminator::{Message, Record};
use super::semiring::MinSum;
use crate::network::support::Lists;
use crate::network::tables::Network;

/// Labels of a node with at most this many take one byte.
const NARROW: usize = 256;

/// The best label of each eliminated node, for every labelling of its context.
#[derive(Default)]
pub struct Choices {
    /// Each context and then its node, with their label counts.
    scopes: Lists<(u32, u32)>,
    narrow: Vec<u8>,
    wide: Vec<u32>,
}

impl Record for Choices {
    type Semiring = MinSum;

    fn keep(
        &mut self,
        network: &Network,
        node: u32,
        context: &[u32],
        picks: &[u32],
        _tables: [&mut Message; 2],
    ) {
        let counted = |&node: &u32| (node, network.label_count(node) as u32);
        self.scopes.push_iter(context.iter().chain([&node]).map(counted));
        if network.label_count(node) <= NARROW {
            self.narrow.extend(picks.iter().map(|&pick| pick as u8));
        } else {
            self.wide.extend_from_slice(picks);
        }
    }

    fn bytes(&self) -> usize {
        self.narrow.len() + size_of_val(&self.wide[..]) + size_of_val(self.scopes.items())
    }
}

impl Choices {
    pub fn decoding_work(&self) -> usize {
        10 * self.scopes.items().len()
    }

    /// Labels the eliminated nodes optimally, given the others.
    pub fn decode(&self, labels: &mut [u32]) {
        let (mut narrow, mut wide) = (self.narrow.len(), self.wide.len());
        for index in (0..self.scopes.len()).rev() {
            let (&(node, count), context) = self.scopes[index].split_last().expect("it has a node");
            let (mut entry, mut size) = (0, 1);
            for &(member, count) in context {
                entry = entry * count as usize + labels[member as usize] as usize;
                size *= count as usize;
            }
            labels[node as usize] = if count as usize <= NARROW {
                narrow -= size;
                self.narrow[narrow + entry].into()
            } else {
                wide -= size;
                self.wide[wide + entry]
            };
        }
    }
}
