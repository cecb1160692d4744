//! Cliques of any size that reward their members for using few labels.
//!
//! In a move, such a clique's cost is a sum of *rewards*, each for certain members all taking one
//! side. A reward is one more node in the graph: Kohli, Kumar and Torr (2007) for Pⁿ Potts terms,
//! and Delong and others (2012) for label costs. That is exact for an expansion. Where it is not,
//! the true costs decide afterwards whether a change is kept.

use super::graph::Lists;
use super::pairs::spread_of;
use crate::base::error::Result;
use crate::cut::{Reusable, Scale};
use crate::model::nodes::Label;
use crate::model::potential::Structure;
use crate::model::term::Term;

#[derive(Default)]
pub struct Groups<'a> {
    cliques: Vec<(&'a Term, usize)>,
    pub members: Lists<u32>,
    of_node: Lists<u32>,
}

/// A member of a group in a move: its node in the graph, and its label on each side. One that
/// cannot change has the same label on both, and no node.
#[derive(Clone, Copy)]
pub struct Member {
    pub node: u32,
    pub labels: [Label; 2],
}

impl Member {
    fn can_change(self) -> bool {
        self.labels[0] != self.labels[1]
    }
}

/// Adds a label to a leader and its lead. A label that most have ends as the leader (Boyer and Moore).
#[inline(always)]
pub fn vote([leader, lead]: [u32; 2], label: Label) -> [u32; 2] {
    if lead == 0 || label == leader { [label, lead + 1] } else { [leader, lead - 1] }
}

/// Whether moves can hold a term as groups.
pub fn is_group(term: &Term) -> bool {
    use Structure::*;
    matches!(term.structure(), Potts(_) | PnPotts(_) | RobustPnPotts(_) | LabelCosts(_))
}

impl<'a> Groups<'a> {
    pub fn new(terms: &[&'a Term], nodes: usize) -> Result<Self> {
        let (mut cliques, mut entries) = (Vec::new(), Vec::new());
        for &term in terms {
            crate::base::memory::check_fits(
                super::graph::WHAT,
                48.0 * term.cliques.memberships() as f64,
            )?;
            term.cliques.for_each(0..term.cliques.count(), |clique, members| {
                if term.weights.at(clique) != 0.0 && !members.is_empty() {
                    entries.extend(members.iter().map(|&node| (cliques.len() as u32, node)));
                    cliques.push((term, clique));
                }
            });
        }
        Self::of_entries(cliques, &entries, nodes)
    }

    fn of_entries(
        cliques: Vec<(&'a Term, usize)>,
        entries: &[(u32, u32)],
        nodes: usize,
    ) -> Result<Self> {
        if cliques.is_empty() {
            return Ok(Self::default());
        }
        let members = Lists::new(cliques.len(), entries.iter().copied())?;
        let of_node = Lists::new(nodes, entries.iter().map(|&(group, node)| (node, group)))?;
        Ok(Self { cliques, members, of_node })
    }

    /// The same groups on the nodes' `clusters`, of which there are `count`.
    pub fn contracted(&self, clusters: &[u32], count: usize) -> Result<Self> {
        let mut entries = crate::base::memory::reserved(super::graph::WHAT, self.members.total())?;
        let mut last_group = vec![u32::MAX; if self.cliques.is_empty() { 0 } else { count }];
        for ((term, _), group) in self.cliques.iter().zip(0..) {
            // Only the robust potential cares how many members take a label.
            let counts = matches!(term.structure(), Structure::RobustPnPotts(_));
            for cluster in self.members.of(group).iter().map(|&node| clusters[node as usize]) {
                if std::mem::replace(&mut last_group[cluster as usize], group) != group || counts {
                    entries.push((group, cluster));
                }
            }
        }
        Self::of_entries(self.cliques.clone(), &entries, count)
    }

    pub fn len(&self) -> usize {
        self.cliques.len()
    }

    /// The groups that hold a node, each as often as it does.
    #[inline(always)]
    pub fn of(&self, node: u32) -> &[u32] {
        if self.cliques.is_empty() { &[] } else { self.of_node.of(node) }
    }

    pub fn spread(&self, group: u32) -> f64 {
        spread_of(self.cliques[group as usize].0)
    }

    /// Whether a group charges for the labels that it uses.
    pub fn has_fees(&self, group: u32) -> bool {
        matches!(self.cliques[group as usize].0.structure(), Structure::LabelCosts(_))
    }

    /// A group's cost when its members take `labels`.
    pub fn cost(&self, group: u32, labels: &[Label]) -> f64 {
        let (term, clique) = self.cliques[group as usize];
        term.cost(clique, self.members.of(group), labels)
    }

    /// The most nodes that a group adds to a graph. It adds at most two edges for each member.
    pub fn most_rewards(&self, group: u32) -> usize {
        let labels = self.cliques[group as usize].0.domain.labels;
        if self.has_fees(group) { labels.min(2 * self.members.of(group).len()) } else { 2 }
    }

    pub fn add_rewards(&self, group: u32, members: &[Member], graph: &mut Reusable, scale: Scale) {
        let (term, clique) = self.cliques[group as usize];
        let (mut rewards, weight) = (Rewards { members, graph, scale }, term.weights.at(clique));
        let forbidden = f64::INFINITY;
        match term.structure() {
            Structure::Potts(potts) => {
                rewards.for_agreeing(|_| (weight * potts.penalty.at(clique), forbidden));
            }
            Structure::PnPotts(pn) => rewards.for_agreeing(|label| {
                (weight * (pn.default.at(clique) - pn.costs.row(clique)[label]), forbidden)
            }),
            Structure::RobustPnPotts(pn) => rewards.for_agreeing(|label| {
                let reward = pn.default.at(clique) - pn.costs.row(clique)[label];
                (weight * reward, weight * pn.slope(clique, label))
            }),
            Structure::LabelCosts(fees) => rewards.for_avoiding(fees.costs.row(clique), weight),
            _ => {}
        }
    }
}

struct Rewards<'a> {
    members: &'a [Member],
    graph: &'a mut Reusable,
    scale: Scale,
}

impl Rewards<'_> {
    /// `terms` gives the reward for agreeing on a label, and what each dissenter takes off it.
    fn for_agreeing(&mut self, terms: impl Fn(usize) -> (f64, f64)) {
        for side in 0..2 {
            let labels = self.members.iter().map(|member| member.labels[side]);
            let [label, _] = labels.fold([0; 2], vote);
            let dissenters = self.members.iter().filter(|member| !member.labels.contains(&label));
            let (reward, price) = terms(label as usize);
            let reward = match dissenters.count() {
                0 => reward,
                count => reward - price * count as f64,
            };
            let takers = self.members.iter().filter(|m| m.can_change() && m.labels[side] == label);
            let count = takers.clone().count();
            if reward > 0.0 && count > 0 {
                let node = self.add_reward(reward, side, count);
                takers.for_each(|taker| self.demand(node, side, taker.node, price));
            }
        }
    }

    /// A label that members have on one side only saves its fee if they all take the other.
    fn for_avoiding(&mut self, fees: &[f64], weight: f64) {
        let mut counts = vec![[0; 2]; fees.len()];
        for member in self.members {
            (0..2).for_each(|side| counts[member.labels[side] as usize][side] += 1);
        }
        let reward = |(fee, counts): (&f64, [usize; 2])| match counts {
            _ if weight * fee <= 0.0 => None,
            [0, count] if count > 0 => Some(self.add_reward(weight * fee, 0, count)),
            [count, 0] if count > 0 => Some(self.add_reward(weight * fee, 1, count)),
            _ => None,
        };
        let nodes: Vec<Option<u32>> = fees.iter().zip(counts).map(reward).collect();
        for member in self.members {
            for side in 0..2 {
                if let Some(node) = nodes[member.labels[side] as usize] {
                    self.demand(node, 1 - side, member.node, f64::INFINITY);
                }
            }
        }
    }

    /// Adds a node that gains `reward` on `side`.
    fn add_reward(&mut self, reward: f64, side: usize, degree: usize) -> u32 {
        let (node, reward) = (self.graph.add_node(degree), self.scale.difference(reward, 0.0));
        self.graph.charge(node, if side == 1 { -reward } else { reward });
        node
    }

    /// Charges `price` if the reward's `node` takes `side` and `member` does not.
    fn demand(&mut self, node: u32, side: usize, member: u32, price: f64) {
        let mut costs = [0; 2];
        costs[side] = self.scale.difference(price, 0.0);
        self.graph.add_edge([node, member], costs);
    }
}
