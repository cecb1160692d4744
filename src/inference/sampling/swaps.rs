//! Metropolis moves in which two members of a clique exchange their labels.
//!
//! A required count or a permutation lets no node change alone, but an exchange keeps it.

use rand::Rng;

use super::strips::State;
use crate::inference::conditionals::is_tallied;
use crate::network::sums::{Meter, Metered};

impl State<'_> {
    /// Proposes an exchange for each member of each tallied clique that forbids something.
    pub fn swap_labels(&mut self, meter: &mut Meter) -> Metered {
        let (layout, mut buffer) = (self.layout, Vec::new());
        let (mut around, mut row) = ([Vec::new(), Vec::new()], vec![0.0; layout.model.labels()]);
        for term in
            layout.model.terms.iter().filter(|term| term.summary.forbids && is_tallied(term))
        {
            for clique in (0..term.cliques.count()).filter(|&at| term.weights.at(at) != 0.0) {
                let members = term.cliques.members(clique, &mut buffer);
                for &node in members {
                    let other = members[self.rng.random_range(0..members.len())];
                    meter.spend(self.propose([node, other], &mut around, &mut row))?;
                }
            }
        }
        Ok(())
    }

    /// Makes or refuses one exchange, and returns the work.
    fn propose(
        &mut self,
        nodes: [u32; 2],
        around: &mut [Vec<(u32, u32)>; 2],
        row: &mut [f64],
    ) -> usize {
        let (layout, model) = (self.layout, self.layout.model);
        let old = nodes.map(|node| self.now.labels[node as usize]);
        let new = [old[1], old[0]];
        let unary = |side: usize, labels: [u32; 2]| model.nodes.cost(nodes[side], labels[side]);
        let mut rise = unary(0, new) - unary(0, old) + unary(1, new) - unary(1, old);
        if old[0] == old[1] || rise == f64::INFINITY {
            return 20;
        }
        for (cliques, node) in around.iter_mut().zip(nodes) {
            cliques.clear();
            layout
                .incidence
                .around(node, |term, clique| cliques.push((term as u32, clique as u32)));
        }
        let (mut work, mut buffer) = (100, Vec::new());
        for side in 0..2 {
            for pair @ &(index, clique) in &around[side] {
                let (index, clique) = (index as usize, clique as usize);
                if !around[1 - side].contains(pair) {
                    row.fill(f64::INFINITY);
                    (row[old[side] as usize], row[new[side] as usize]) = (0.0, 0.0);
                    work += self.now.add_costs(index, clique, nodes[side], row);
                    rise += row[new[side] as usize] - row[old[side] as usize];
                } else if side == 0 && !self.now.is_tallied(index) {
                    let term = &model.terms[index];
                    let members = term.cliques.members(clique, &mut buffer);
                    let cost = |own: [u32; 2]| {
                        let label = |&member: &u32| match nodes.iter().position(|&at| at == member)
                        {
                            Some(side) => own[side],
                            None => self.now.labels[member as usize],
                        };
                        term.cost(clique, members, &Vec::from_iter(members.iter().map(label)))
                    };
                    work += 60 + 5 * members.len();
                    rise += cost(new) - cost(old);
                }
            }
        }
        if self.rng.random::<f64>() < (-rise).exp() {
            (0..2).for_each(|side| self.now.relabel(nodes[side], new[side], &around[side]));
        }
        work
    }
}
