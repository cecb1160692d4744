//! What the methods that work on one network share, and greedy descent on it.

use crate::network::support::{Lists, Meter, Metered};
use crate::network::tables::{Granularity, Network, Profile};

/// Greedy descent rarely needs more passes than this.
const POLISH_PASSES: usize = 20;

/// A normal network, with what the methods that work on it all need.
pub struct Problem {
    pub network: Network,
    pub incidence: Lists<u32>,
    pub profile: Profile,
    pub granularity: Granularity,
}

impl Problem {
    /// Each label's forbidden factors and finite cost at `node`, with other nodes at `labels`.
    fn local_costs(&self, node: u32, labels: &[u32], costs: &mut Vec<(u32, f64)>) {
        let add = |sum: &mut (u32, f64), cost: f64| {
            if cost.is_finite() { sum.1 += cost } else { sum.0 += 1 }
        };
        costs.clear();
        costs.resize(self.network.label_count(node), (0, 0.0));
        costs.iter_mut().zip(self.network.unary(node)).for_each(|(sum, &cost)| add(sum, cost));
        for &factor in &self.incidence[node as usize] {
            let line = self.network.line(factor as usize, node, labels);
            costs.iter_mut().zip(line).for_each(|(sum, cost)| add(sum, cost));
        }
    }

    /// Changes one label at a time for as long as that helps.
    pub fn polish(&self, labels: &mut [u32], meter: &mut Meter) -> Metered {
        let mut stale = vec![true; labels.len()];
        let mut costs = Vec::new();
        for _ in 0..POLISH_PASSES {
            for node in self.network.nodes() {
                if !std::mem::take(&mut stale[node as usize]) {
                    continue;
                }
                let factors = &self.incidence[node as usize];
                self.local_costs(node, labels, &mut costs);
                meter.spend((1 + factors.len()) * (10 + costs.len()))?;
                let current = labels[node as usize] as usize;
                let best = (0..costs.len()).fold(current, |best, label| {
                    if costs[label] < costs[best] { label } else { best }
                });
                if best != current {
                    labels[node as usize] = best as u32;
                    let neighbours =
                        factors.iter().flat_map(|&factor| self.network.scope(factor as usize));
                    neighbours.for_each(|&neighbour| stale[neighbour as usize] = neighbour != node);
                }
            }
            if !stale.contains(&true) {
                break;
            }
        }
        Ok(())
    }
}
