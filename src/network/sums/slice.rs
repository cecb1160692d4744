//! What is left of a network once some nodes are held and zeros have been propagated.

use super::posterior::Posterior;
use crate::network::reduce::Domains;
use crate::network::support::{Lists, Meter, Metered};
use crate::network::tables::{Network, expand};

/// A network with the same nodes and factors as another, and the same finite energies.
///
/// Labels that no finite labelling has may be gone. A factor's scope keeps only the nodes that
/// still make a difference to it, and so may be empty.
pub struct Slice {
    pub network: Network,
    /// What each node's labels are in the whole.
    labels: Lists<u32>,
}

impl Slice {
    /// Holds each `(node, label)`. Returns nothing if that is seen to forbid every labelling.
    pub fn new(whole: &Network, held: &[(u32, u32)], meter: &mut Meter) -> Metered<Option<Self>> {
        let mut domains = Domains::new(whole);
        meter.spend(30 * whole.node_count())?;
        for &(node, label) in held {
            domains.retain(node, |other| other == label as usize);
        }
        if !domains.propagate(meter)? {
            return Ok(None);
        }
        let mut slice = Self { network: Network::new(), labels: Lists::default() };
        let (mut scope, mut table, mut offsets) = (Vec::new(), Vec::new(), Vec::new());
        for node in whole.nodes() {
            table.clear();
            table.extend(domains.live(node).iter().map(|&at| whole.unary(node)[at as usize]));
            meter.spend(20 + table.len())?;
            slice.network.add_node(&table);
            slice.labels.push(domains.live(node));
        }
        for factor in whole.factors() {
            let is_whole = |&node: &u32| domains.live(node).len() == whole.label_count(node);
            table.clear();
            if whole.scope(factor).iter().all(is_whole) {
                table.extend_from_slice(whole.table(factor));
            } else {
                offsets.clear();
                offsets.push(0);
                for &node in whole.scope(factor) {
                    let (stride, labels) =
                        (whole.stride(whole.scope(factor), node), domains.live(node));
                    expand(&mut offsets, labels.len(), |at| labels[at] as usize * stride);
                }
                table.extend(offsets.iter().map(|&offset| whole.table(factor)[offset]));
            }
            meter.spend(60 + 3 * table.len())?;
            scope.clear();
            scope.extend_from_slice(whole.scope(factor));
            drop_idle_nodes(&slice.network, &mut scope, &mut table);
            slice.network.add_factor(&scope, &table);
        }
        Ok(Some(slice))
    }

    /// Turns a labelling of the slice into one of the whole.
    pub fn lift_labels(&self, labelling: &mut [u32]) {
        for (label, labels) in labelling.iter_mut().zip(self.labels.iter()) {
            *label = labels[*label as usize];
        }
    }

    /// The reverse, for a labelling of finite energy.
    pub fn project_labels(&self, labelling: &mut [u32]) {
        for (label, labels) in labelling.iter_mut().zip(self.labels.iter()) {
            *label = labels.binary_search(label).unwrap_or(0) as u32;
        }
    }

    /// Turns the slice's posterior into that of the `whole`, given what was held.
    pub fn lift(&self, whole: &Network, mut posterior: Posterior) -> Posterior {
        let mut probabilities = vec![0.0; whole.slot_count()];
        for node in whole.nodes() {
            let found = &posterior.probabilities[self.network.slots(node)];
            let row = &mut probabilities[whole.slots(node)];
            self.labels[node as usize].iter().zip(found).for_each(|(&at, &p)| row[at as usize] = p);
        }
        posterior.samples.iter_mut().for_each(|sample| self.lift_labels(sample));
        Posterior { probabilities, ..posterior }
    }
}

/// Takes the nodes that a table does not depend on out of its scope.
fn drop_idle_nodes(network: &Network, scope: &mut Vec<u32>, table: &mut Vec<f64>) {
    let mut stride = 1;
    for place in (0..scope.len()).rev() {
        let block = stride * network.label_count(scope[place]);
        if !table.chunks(block).all(|rows| rows[stride..] == rows[..block - stride]) {
            stride = block;
            continue;
        }
        let blocks = table.len() / block;
        (1..blocks).for_each(|at| table.copy_within(at * block..at * block + stride, at * stride));
        table.truncate(blocks * stride);
        scope.remove(place);
    }
}
