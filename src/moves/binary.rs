//! The best outcome of a move, by a minimum cut.
//!
//! A move gives some nodes a choice of two labels, one of which they have. An edge whose four costs
//! are not submodular has one raised that it does not pay now (Rother and others, 2005), so the
//! outcome is never worse than the start, and it is the best one if no edge needed that.

use super::graph::WHAT;
use super::groups::Member;
use super::level::Level;
use super::tuning::work;
use crate::base::error::Result;
use crate::base::memory::{check_fits, extend_zeroed};
use crate::base::number::lesser;
use crate::base::threads::Interrupt;
use crate::cut::{Reusable, Scale};
use crate::model::nodes::Label;

/// Nodes built between two looks at the clock.
const STRIDE: usize = 1 << 14;

/// A node of a move, with its label on each side of the cut. Ties go to side 0.
#[derive(Clone, Copy)]
pub struct Choice {
    pub node: u32,
    pub labels: [Label; 2],
    /// How much more the second label's unary cost is, in whole units.
    pub cost: i64,
}

/// The choices of a move, with a way from each node to its own.
#[derive(Default)]
pub struct Choices {
    pub all: Vec<Choice>,
    /// One more than each node's index in `all`; zero for the others.
    places: Vec<u32>,
}

impl Choices {
    /// Empties it, for a level with so many nodes.
    pub fn reset(&mut self, nodes: usize) -> Result<()> {
        self.all.drain(..).for_each(|choice| self.places[choice.node as usize] = 0);
        if self.places.len() < nodes {
            self.all = crate::base::memory::reserved(WHAT, nodes)?;
        }
        extend_zeroed(WHAT, &mut self.places, nodes)
    }

    #[inline(always)]
    pub fn push(&mut self, node: u32, labels: [Label; 2], cost: i64) {
        self.all.push(Choice { node, labels, cost });
        self.places[node as usize] = self.all.len() as u32;
    }

    #[inline(always)]
    pub fn place(&self, node: u32) -> Option<u32> {
        self.places[node as usize].checked_sub(1)
    }
}

/// The memory for one move at a time.
#[derive(Default)]
pub struct Workspace {
    pub choices: Choices,
    graph: Reusable,
    groups: Vec<u32>,
    is_listed: Vec<bool>,
    members: Vec<Member>,
    /// Each edge whose flow is kept, with its arc in the graph.
    kept: Vec<[u32; 2]>,
}

/// How a cut is to be made.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub scale: Scale,
    pub in_parallel: bool,
    pub interrupt: &'a Interrupt,
}

#[derive(Default)]
pub struct Outcome {
    /// The nodes that take another label.
    pub changes: Vec<(u32, Label)>,
    /// What was added to edges to make them submodular, in whole units.
    pub raised: i128,
    /// If all nodes have the label of side 1 now, no outcome gains more, but for rounding.
    pub most_gain: i128,
    pub work: u64,
}

impl Workspace {
    /// The memory, for a flow that is no move.
    pub fn parts(&mut self) -> (&mut Choices, &mut Reusable) {
        (&mut self.choices, &mut self.graph)
    }

    /// Solves the move in `self.choices`.
    ///
    /// `flows` is empty or has a number for each edge, from which the search starts and which it
    /// updates. Any numbers will do; those of a similar move leave little to search for.
    pub fn solve(
        &mut self,
        level: &Level,
        labels: &[Label],
        flows: &mut [i64],
        setting: Setting,
    ) -> Result<Outcome> {
        let mut work = self.add_nodes(level, !flows.is_empty())?;
        let raised = self.add_edges(level, labels, flows, setting)?;
        self.add_groups(level, labels, setting)?;
        let visits = self.graph.solve(setting.in_parallel, setting.interrupt);
        work += work::VISIT * visits.ok_or_else(Interrupt::error)? as u64;
        for [edge, arc] in self.kept.drain(..) {
            flows[edge as usize] -= self.graph.residual(arc);
        }
        let chosen =
            |(at, choice): (usize, &Choice)| (choice.node, choice.labels[self.graph.side(at)]);
        let chosen = self.choices.all.iter().enumerate().map(chosen);
        let changes = chosen.filter(|&(node, label)| labels[node as usize] != label).collect();
        Ok(Outcome { changes, raised, most_gain: self.graph.most_gain() + raised, work })
    }

    /// Lays out the graph and lists the groups that it touches. Returns the work of building it.
    fn add_nodes(&mut self, level: &Level, keeps_flows: bool) -> Result<u64> {
        let Self { choices, graph, groups, is_listed, kept, .. } = self;
        extend_zeroed(WHAT, is_listed, level.groups.len())?;
        groups.drain(..).for_each(|group| {
            is_listed.get_mut(group as usize).into_iter().for_each(|is| *is = false)
        });
        let (mut arcs, mut memberships) = (0, 0);
        for choice in &choices.all {
            arcs += level.graph.of(choice.node).len();
            for &group in level.groups.of(choice.node) {
                memberships += 1;
                if !std::mem::replace(&mut is_listed[group as usize], true) {
                    groups.push(group);
                }
            }
        }
        let rewards: usize = groups.iter().map(|&group| level.groups.most_rewards(group)).sum();
        let nodes = choices.all.len() + rewards;
        graph.reset(nodes, arcs + 4 * memberships)?;
        // The search's lists and the changes grow as they are needed.
        check_fits(WHAT, (64 * nodes + if keeps_flows { 4 * arcs } else { 0 }) as f64)?;
        kept.clear();
        kept.reserve(if keeps_flows { arcs / 2 } else { 0 });
        for &Choice { node, .. } in &choices.all {
            graph.add_node(level.graph.of(node).len() + 2 * level.groups.of(node).len());
        }
        let members: usize = groups.iter().map(|&group| level.groups.members.of(group).len()).sum();
        let costs = 2 * arcs as u64 * level.pairs.work();
        Ok(work::NODE * (nodes + memberships) as u64 + work::MEMBER * members as u64 + costs)
    }

    /// Adds the unary costs and the edges. Returns what the edges were raised by.
    fn add_edges(
        &mut self,
        level: &Level,
        labels: &[Label],
        flows: &mut [i64],
        Setting { scale, interrupt, .. }: Setting,
    ) -> Result<i128> {
        let (Self { choices, graph, kept, .. }, mut raised) = (self, 0);
        for (&Choice { node, labels: own, cost }, at) in choices.all.iter().zip(0u32..) {
            if (at as usize + 1).is_multiple_of(STRIDE) {
                interrupt.check()?;
            }
            graph.charge(at, cost);
            for &arc in level.graph.of(node) {
                let Some(head) = choices.place(arc.head) else {
                    let other = labels[arc.head as usize];
                    let costs = level.pairs.costs(node, arc, [[own[0], other], [own[1], other]]);
                    graph.charge(at, scale.difference(costs[1], costs[0]));
                    continue;
                };
                if !arc.is_forward() {
                    continue;
                }
                let other = choices.all[head as usize].labels;
                let pairs = [
                    [own[0], other[0]],
                    [own[0], other[1]],
                    [own[1], other[0]],
                    [own[1], other[1]],
                ];
                let costs = level.pairs.costs(node, arc, pairs);
                // Large differences are capped, so they are taken from the lower of these two.
                let above = |cost: f64| scale.difference(cost, lesser(costs[0], costs[3]));
                let first = above(costs[0]);
                let [mut b, mut c, d] =
                    [above(costs[1]) - first, above(costs[2]) - first, above(costs[3]) - first];
                let lack = d - b - c;
                if lack > 0 {
                    let now = [labels[node as usize], labels[arc.head as usize]];
                    let raises_c = now == pairs[1] || now != pairs[2] && c > b;
                    *(if raises_c { &mut c } else { &mut b }) += lack;
                    raised += i128::from(lack);
                }
                // This end's part of what side 1 costs both. A flow moves it within these limits.
                let flow = flows.get_mut(arc.edge());
                let part = (d / 2 + flow.as_deref().unwrap_or(&0)).max(d - b).min(c);
                graph.charge(at, part);
                graph.charge(head, d - part);
                let back = graph.add_edge([at, head], [b - (d - part), c - part]);
                if let Some(flow) = flow {
                    *flow = c - d / 2;
                    kept.push([arc.edge() as u32, back]);
                }
            }
        }
        Ok(raised)
    }

    fn add_groups(&mut self, level: &Level, labels: &[Label], setting: Setting) -> Result<()> {
        let Self { choices, graph, groups, members, .. } = self;
        let member = |&node: &u32| match choices.place(node) {
            Some(at) => Member { node: at, labels: choices.all[at as usize].labels },
            None => Member { node: u32::MAX, labels: [labels[node as usize]; 2] },
        };
        for piece in groups.chunks(STRIDE / 16) {
            setting.interrupt.check()?;
            for &group in piece {
                members.clear();
                members.extend(level.groups.members.of(group).iter().map(member));
                level.groups.add_rewards(group, members, graph, setting.scale);
            }
        }
        Ok(())
    }
}
