//! Improving an order by simulated annealing on its tree of products.
//!
//! An order multiplies tables two at a time, and sums a node out once no other table holds it. A
//! rotation of that binary tree changes the scope of just one product, so it is quick to rate
//! (Kalachev, Panteleev and Yung, 2021). On genetic linkage networks this finds orders that are
//! hundreds of times cheaper than the best of many by min-fill.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::order::Order;
use crate::network::support::{Meter, Metered};
use crate::network::tables::Network;

/// With more nodes or tables than these, the sets of nodes take too long to compare.
const MAX_NODES: usize = 2048;
const MAX_TABLES: usize = 1 << 13;
/// The inverse temperatures of a run, for a change in the bits of two products' entries.
const COOLING: [f64; 2] = [1.0, 14.0];

/// The tables that the cheap nodes of an order leave, as the leaves of a binary tree.
#[derive(Clone)]
pub struct Annealing {
    cheap: Vec<u32>,
    /// The other nodes, which sets refer to by their index here.
    nodes: Vec<u32>,
    label_counts: Vec<f64>,
    words: usize,
    /// For each leaf and then each product, the set of nodes that it shares with the rest.
    scopes: Vec<u64>,
    leaves: usize,
    children: Vec<[usize; 2]>,
    /// The entries that each product runs over.
    costs: Vec<f64>,
}

impl Annealing {
    /// The tree of an order of all nodes; nothing if it is too large, or has nothing to improve.
    pub fn new(network: &Network, order: &Order) -> Option<Self> {
        let (cheap, nodes) = order.nodes.split_at(order.cheap);
        let mut places = vec![None; order.nodes.len()];
        nodes.iter().enumerate().for_each(|(place, &node)| places[node as usize] = Some(place));
        let factors = network.factors().map(|factor| network.scope(factor));
        let leaves: Vec<&[u32]> = factors
            .chain(order.contexts.iter().take(cheap.len()))
            .filter(|scope| {
                scope.len() > 1 && scope.iter().all(|&at| places[at as usize].is_some())
            })
            .collect();
        if nodes.len() > MAX_NODES || !(3..=MAX_TABLES).contains(&leaves.len()) {
            return None;
        }
        let words = nodes.len().div_ceil(64);
        let mut tree = Self {
            cheap: cheap.to_vec(),
            nodes: nodes.to_vec(),
            label_counts: nodes.iter().map(|&node| network.label_count(node) as f64).collect(),
            words,
            scopes: vec![0; words * leaves.len()],
            leaves: leaves.len(),
            children: vec![[0; 2]; leaves.len()],
            costs: vec![0.0; leaves.len()],
        };
        // The last bucket joins the components.
        let mut buckets = vec![Vec::new(); nodes.len() + 1];
        for (leaf, scope) in leaves.iter().enumerate() {
            for place in scope.iter().filter_map(|&node| places[node as usize]) {
                tree.scopes[leaf * words + place / 64] |= 1 << (place % 64);
            }
            buckets[members(tree.scope(leaf)).next().unwrap_or(nodes.len())].push(leaf);
        }
        for place in 0..=nodes.len() {
            let tables = std::mem::take(&mut buckets[place]).into_iter();
            let product = tables.reduce(|a, b| tree.multiply(a, b));
            if let Some(product) = product.filter(|_| place < nodes.len()) {
                tree.scopes[product * words + place / 64] &= !(1 << (place % 64));
                buckets[members(tree.scope(product)).next().unwrap_or(nodes.len())].push(product);
            }
        }
        Some(tree)
    }

    fn multiply(&mut self, a: usize, b: usize) -> usize {
        let union: Vec<u64> = self.scope(a).iter().zip(self.scope(b)).map(|(a, b)| a | b).collect();
        self.costs.push(self.entries(&union, &union));
        self.scopes.extend(union);
        self.children.push([a, b]);
        self.children.len() - 1
    }

    fn scope(&self, table: usize) -> &[u64] {
        &self.scopes[table * self.words..][..self.words]
    }

    /// The number of labellings of the union of two sets.
    #[inline]
    fn entries(&self, a: &[u64], b: &[u64]) -> f64 {
        let mut entries = 1.0;
        for (index, (a, b)) in a.iter().zip(b).enumerate() {
            let mut word = a | b;
            while word != 0 {
                entries *= self.label_counts[64 * index + word.trailing_zeros() as usize];
                word &= word - 1;
            }
        }
        entries
    }

    /// The work of one sweep.
    pub fn sweep_work(&self) -> usize {
        (self.children.len() - self.leaves) * (60 + 6 * self.words)
    }

    /// Cools the tree in `sweeps` over its products, and returns the order that it ends with.
    pub fn run(mut self, sweeps: usize, seed: u64, meter: &mut Meter) -> Metered<Vec<u32>> {
        let (mut rng, mut scope) = (SmallRng::seed_from_u64(seed), vec![0; self.words]);
        for sweep in 0..sweeps {
            meter.spend(self.sweep_work())?;
            let cold = COOLING[0] + (COOLING[1] - COOLING[0]) * sweep as f64 / sweeps as f64;
            for parent in self.leaves..self.children.len() {
                self.rotate(parent, cold, &mut scope, &mut rng);
            }
        }
        Ok(self.order())
    }

    /// Proposes to turn `(stays, leaves), enters` into `(stays, enters), leaves`.
    fn rotate(&mut self, parent: usize, cold: f64, scope: &mut [u64], rng: &mut SmallRng) {
        let coins: u32 = rng.random();
        let mut side = (coins & 1) as usize;
        side ^= usize::from(self.children[parent][side] < self.leaves);
        let (child, enters) = (self.children[parent][side], self.children[parent][1 - side]);
        if child < self.leaves {
            return;
        }
        let side = (coins >> 1 & 1) as usize;
        let (stays, leaves) = (self.children[child][side], self.children[child][1 - side]);
        let [a, b, c, outer] = [stays, enters, leaves, parent].map(|table| self.scope(table));
        for (at, word) in scope.iter_mut().enumerate() {
            *word = (a[at] | b[at]) & (c[at] | outer[at]);
        }
        let costs = [self.entries(a, b), self.entries(scope, c)];
        let growth = (costs[0] + costs[1]) / (self.costs[child] + self.costs[parent]);
        if growth <= 1.0 || rng.random::<f64>() < (-cold * growth.log2()).exp() {
            self.scopes[child * self.words..][..self.words].copy_from_slice(scope);
            (self.children[child], self.children[parent]) = ([stays, enters], [child, leaves]);
            [self.costs[child], self.costs[parent]] = costs;
        }
    }

    /// The nodes in the order in which the tree sums them out.
    fn order(&self) -> Vec<u32> {
        // From the root down, a node is first met in the product that sums it out.
        let (mut met, mut reversed) = (vec![false; self.nodes.len()], Vec::new());
        let mut pending = vec![self.children.len() - 1];
        while let Some(table) = pending.pop() {
            let is_new = |place: &usize| !std::mem::replace(&mut met[*place], true);
            reversed.extend(members(self.scope(table)).filter(is_new));
            if table >= self.leaves {
                pending.extend(self.children[table]);
            }
        }
        reversed.extend((0..met.len()).filter(|&place| !met[place]));
        let rest = reversed.iter().rev().map(|&place| self.nodes[place]);
        self.cheap.iter().copied().chain(rest).collect()
    }
}

fn members(set: &[u64]) -> impl Iterator<Item = usize> {
    (0..64 * set.len()).filter(|&place| set[place / 64] >> (place % 64) & 1 == 1)
}
