//! Merging nodes that determine each other, such as the two ends of a duplex radio link.

use crate::network::support::{Lists, Meter, Metered};
use crate::network::tables::{Network, expand, only_allowed};

/// For each node: the node that stands for it, and its own label for each label of that one.
pub struct Twins {
    leaders: Vec<u32>,
    labels: Vec<Vec<u32>>,
}

impl Twins {
    /// The twins in a normal network, if there are any.
    pub fn find(network: &Network, meter: &mut Meter) -> Metered<Option<Self>> {
        let (mut maps, mut ties) = (Lists::default(), Vec::new());
        for factor in network.factors() {
            meter.spend(8)?;
            let &[first, second] = network.scope(factor) else { continue };
            let count = network.label_count(second);
            if let Some(there) = permutation(network.table(factor), count) {
                meter.spend(100 + count * count)?;
                let mut back = vec![0; count];
                there.iter().zip(0..).for_each(|(&to, from)| back[to as usize] = from);
                ties.push((first as usize, (second, maps.len())));
                ties.push((second as usize, (first, maps.len() + 1)));
                maps.push(&there);
                maps.push(&back);
            }
        }
        if ties.is_empty() {
            return Ok(None);
        }
        let ties = Lists::grouped(network.node_count(), ties.iter().copied());
        let mut twins =
            Self { leaders: network.nodes().collect(), labels: vec![Vec::new(); ties.len()] };
        let mut stack = Vec::new();
        for leader in network.nodes() {
            stack.extend(twins.leads(leader).then_some(leader));
            while let Some(node) = stack.pop() {
                meter.spend(10 + 20 * ties[node as usize].len())?;
                for &(other, map) in &ties[node as usize] {
                    if other > leader && twins.leads(other) {
                        let map: &[u32] = &maps[map];
                        let through = (0..map.len()).map(|label| map[twins.label(node, label)]);
                        twins.labels[other as usize] = through.collect();
                        twins.leaders[other as usize] = leader;
                        stack.push(other);
                    }
                }
            }
        }
        Ok(Some(twins))
    }

    pub fn leads(&self, node: u32) -> bool {
        self.leaders[node as usize] == node
    }

    /// A node's label when its leader takes `label`.
    fn label(&self, node: u32, label: usize) -> usize {
        self.labels[node as usize].get(label).map_or(label, |&own| own as usize)
    }

    /// The same costs, on the leaders alone. The other nodes' unaries become factors.
    pub fn merge(&self, network: &Network, meter: &mut Meter) -> Metered<Network> {
        let followers = Vec::from_iter(network.nodes().filter(|&node| !self.leads(node)));
        let unaries = followers.chunks(1).map(|scope| (scope, network.unary(scope[0])));
        let factors = network.factors().map(|at| (network.scope(at), network.table(at)));
        let (mut merged, mut offsets) = (network.without_factors(), Vec::new());
        for (scope, table) in unaries.chain(factors) {
            meter.spend(100 + 3 * table.len())?;
            let leader_of = |node: &u32| self.leaders[*node as usize];
            let mut leaders = Vec::from_iter(scope.iter().map(leader_of));
            leaders.sort_unstable();
            leaders.dedup();
            offsets.clear();
            offsets.push(0);
            for &leader in &leaders {
                let members = scope.iter().filter(|node| leader_of(node) == leader);
                let strides =
                    Vec::from_iter(members.map(|&node| (node, network.stride(scope, node))));
                expand(&mut offsets, network.label_count(leader), |label| {
                    strides.iter().map(|&(node, stride)| self.label(node, label) * stride).sum()
                });
            }
            merged.add_factor(&leaders, &Vec::from_iter(offsets.iter().map(|&at| table[at])));
        }
        Ok(merged)
    }

    /// Labels the other nodes after their leaders.
    pub fn decode(&self, labels: &mut [u32]) {
        for (node, &leader) in (0..).zip(&self.leaders) {
            labels[node as usize] = self.label(node, labels[leader as usize] as usize) as u32;
        }
    }
}

/// The allowed column of each row, if a table with rows of `count` pairs them off one to one.
fn permutation(table: &[f64], count: usize) -> Option<Vec<u32>> {
    let only = |row: &[f64]| only_allowed(row.iter()).map(|column| column as u32);
    let rows = (table.len() == count * count).then(|| table.chunks_exact(count))?;
    let columns: Vec<u32> = rows.map(only).collect::<Option<_>>()?;
    let mut is_hit = vec![false; count];
    columns.iter().all(|&at| !std::mem::replace(&mut is_hit[at as usize], true)).then_some(columns)
}
