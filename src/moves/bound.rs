//! A lower bound for a model of pairs, raised one label at a time by a maximum flow.
//!
//! Each edge moves an amount `y(l)` of cost from its second end to its first, for each label `l`. A
//! node's *height* for a label is its unary cost with those amounts. Whatever they are,
//!
//! `bound = Σ_nodes min_l height(l) + Σ_edges min_ab (cost(a, b) - y(a) + y(b))`.
//!
//! With the other labels' amounts held, the best `y(l)` that leaves no edge below zero is a maximum
//! flow, from the nodes where `l` is lowest to those where it is not (Komodakis and Tziritas, 2007).
//! A flow crosses the image at once, which averaging along chains takes thousands of sweeps to do.
//!
//! It starts from a good labelling: each edge's amounts for its present labels make it tight, and the
//! other labels are brought in one by one, from the flows of their expansions. If all fit in beside
//! each other, the labelling is optimal. Where one cannot, it may displace the others, as wires are
//! ripped up and rerouted on a chip.

use std::ops::Range;

use super::descent::Tools;
use super::graph::{Arc, WHAT};
use super::level::{Level, PIECE};
use super::tuning::work;
use crate::base::error::Result;
use crate::base::memory::{check_fits, zeroed};
use crate::base::number::Sum;
use crate::base::threads::{Interrupt, lock, map_pieces};
use crate::cut::Scale;
use crate::model::nodes::Label;

/// Costs are whole numbers this many bits coarser than those of the moves, so that sums have room.
const SPARE_BITS: u32 = 8;
/// Costs are capped here, at twice the energy or more.
const CAP: i64 = 1 << (59 - SPARE_BITS);

pub struct FlowBound {
    scale: Scale,
    /// For each label, each edge's amount.
    amounts: Vec<Vec<i64>>,
    /// For each node, a bit for each open label.
    open: Vec<u32>,
    /// The labelling that the amounts are to prove.
    labels: Vec<Label>,
    /// A bit for each label that has had a flow here.
    routed: u32,
    pass: Pass,
    /// The label to route next.
    turn: Label,
}

/// A flow for each label.
#[derive(Clone, Copy, PartialEq)]
pub enum Round {
    /// Each flow fits in beside the others.
    Strict,
    /// What does not fit displaces the others. That gives no bound until a strict round has followed.
    Negotiating,
    /// The present labels' amounts change too, which can only raise the bound.
    Free,
}

/// What a label's flow may do.
#[derive(Clone, Copy, PartialEq)]
enum Pass {
    /// It leaves each node's present label alone, and fits in beside the other labels' flows.
    Strict,
    /// It may also displace those, which then look for another way at their next turn.
    Displacing,
    /// It takes no notice of the labelling.
    Free,
}

fn bits(mut set: u32) -> impl Iterator<Item = Label> + Clone {
    std::iter::from_fn(move || {
        let label = (set != 0).then(|| set.trailing_zeros())?;
        set &= set - 1;
        Some(label)
    })
}

impl FlowBound {
    /// `flows` are those of each label's last expansion from `labels`, or empty.
    pub fn new(
        level: &Level,
        labels: Vec<Label>,
        mut flows: Vec<Vec<i64>>,
        Tools { scale, interrupt, .. }: &Tools,
    ) -> Result<Self> {
        for flows in &mut flows {
            flows.iter_mut().for_each(|flow| *flow = (-*flow >> SPARE_BITS).clamp(-CAP, CAP));
            if flows.is_empty() {
                *flows = zeroed(WHAT, level.graph.edges())?;
            }
        }
        let (scale, open) = (scale.coarser(SPARE_BITS), zeroed(WHAT, level.nodes())?);
        let mut bound =
            Self { scale, amounts: flows, open, labels, routed: 0, pass: Pass::Strict, turn: 0 };
        for (set, node) in bound.open.iter_mut().zip(0..) {
            let open = (0..level.labels as Label).filter(|&label| level.is_open(node, label));
            *set = open.fold(0, |set, label| set | 1 << label);
        }
        bound.anchor(level, interrupt)?;
        Ok(bound)
    }

    /// Gives the present labels the amounts that make each edge tight. After a free round, the other
    /// labels' amounts keep their differences to those.
    fn anchor(&mut self, level: &Level, interrupt: &Interrupt) -> Result<()> {
        for nodes in interrupt.pieces(level.nodes()) {
            for node in nodes?.map(|node| node as u32) {
                for &arc in level.graph.of(node).iter().filter(|arc| arc.is_forward()) {
                    let [own, other] = [node, arc.head].map(|end| self.labels[end as usize]);
                    let cost = self.pair(level, node, arc, [own, other]);
                    if self.pass == Pass::Free {
                        let shift = self.amount(arc, own).midpoint(self.amount(arc, other));
                        for amount in self.amounts.iter_mut().map(|all| &mut all[arc.edge()]) {
                            *amount = (*amount - shift).clamp(-CAP, CAP);
                        }
                    }
                    self.amounts[own as usize][arc.edge()] = cost / 2;
                    self.amounts[other as usize][arc.edge()] = cost / 2 - cost;
                }
            }
        }
        Ok(())
    }

    /// An arc's cost, within one unit or capped.
    #[inline(always)]
    fn pair(&self, level: &Level, node: u32, arc: Arc, labels: [Label; 2]) -> i64 {
        self.scale.difference(level.pairs.costs(node, arc, [labels])[0], 0.0).min(CAP)
    }

    /// The amount that an arc's edge gives to the arc's tail.
    #[inline(always)]
    fn amount(&self, arc: Arc, label: Label) -> i64 {
        let amount = self.amounts[label as usize][arc.edge()];
        if arc.is_forward() { amount } else { -amount }
    }

    /// A label's unary cost above the node's least, within one unit or capped.
    #[inline(always)]
    fn unary(&self, level: &Level, node: u32, label: Label) -> i64 {
        let least = level.cost(node, level.cheapest[node as usize]);
        self.scale.difference(level.cost(node, label), least).min(CAP)
    }

    #[inline(always)]
    fn height(&self, level: &Level, node: u32, label: Label) -> i128 {
        let amounts = level.graph.of(node).iter().map(|&arc| i128::from(self.amount(arc, label)));
        i128::from(self.unary(level, node, label)) + amounts.sum::<i128>()
    }

    /// A bit for each label whose amounts at `node` are in use.
    #[inline(always)]
    fn in_use(&self, node: u32) -> u32 {
        match self.pass {
            Pass::Strict => self.routed | 1 << self.labels[node as usize],
            Pass::Displacing => 1 << self.labels[node as usize],
            Pass::Free => u32::MAX,
        }
    }

    /// The most of `label` that an arc's edge can give its tail and stay at zero or above.
    #[inline(always)]
    fn most(&self, level: &Level, node: u32, arc: Arc, label: Label) -> i64 {
        let in_use = self.in_use(node) | self.in_use(arc.head);
        let others = bits(self.open[arc.head as usize] & in_use & !(1 << label));
        let limit = |other| self.pair(level, node, arc, [label, other]) + self.amount(arc, other);
        others.map(limit).fold(2 * CAP, i64::min).max(-2 * CAP)
    }

    /// Whether a node's height for `label` is free to change.
    #[inline(always)]
    fn is_free(&self, node: u32, label: Label) -> bool {
        let open = self.open[node as usize];
        open >> label & 1 == 1
            && !open.is_power_of_two()
            && (self.pass == Pass::Free || self.labels[node as usize] != label)
    }

    /// Routes the next label of a round, and returns whether that was its last.
    pub fn advance(&mut self, level: &Level, round: Round, tools: &mut Tools) -> Result<bool> {
        let pass = if round == Round::Free { Pass::Free } else { Pass::Strict };
        if self.pass == Pass::Free && pass != Pass::Free {
            self.anchor(level, &tools.interrupt)?;
        }
        if self.route(level, (self.turn, pass), tools)? && round == Round::Negotiating {
            self.route(level, (self.turn, Pass::Displacing), tools)?;
        }
        self.turn = (self.turn + 1) % level.labels as Label;
        Ok(self.turn == 0)
    }

    /// Finds a label's best amounts, and returns whether it is still lowest anywhere.
    fn route(
        &mut self,
        level: &Level,
        (label, pass): (Label, Pass),
        tools: &mut Tools,
    ) -> Result<bool> {
        self.pass = pass;
        let mut workspace = lock(&tools.workspaces).pop().unwrap_or_default();
        let (choices, graph) = workspace.parts();
        choices.reset(level.nodes())?;
        graph.reset(level.nodes(), level.graph.total())?;
        for node in (0..level.nodes() as u32).filter(|&node| self.is_free(node, label)) {
            choices.push(node, [label; 2], 0);
            graph.add_node(level.graph.of(node).len());
        }
        check_fits(WHAT, (64 * choices.all.len() + 4 * level.graph.total()) as f64)?;
        let (mut edges, mut outlets) = (Vec::new(), Vec::new());
        for places in tools.interrupt.pieces(choices.all.len()) {
            for at in places? {
                let node = choices.all[at].node;
                let others = match pass {
                    Pass::Free => bits(self.open[node as usize] & !(1 << label)),
                    _ => bits(1 << self.labels[node as usize]),
                };
                let lowest = others.map(|other| self.height(level, node, other)).min().unwrap_or(0);
                for &arc in level.graph.of(node) {
                    let amount = match choices.place(arc.head) {
                        Some(head) if arc.is_forward() => {
                            let most = self.most(level, node, arc, label);
                            let least = -self.most(level, arc.head, arc.back_to(node), label);
                            let amount = self.amount(arc, label).max(least).min(most);
                            let room = [most - amount, (amount - least).max(0)];
                            let back = graph.add_edge([at as u32, head], room);
                            graph.charge(at as u32, -amount);
                            graph.charge(head, amount);
                            edges.push([arc.edge() as u32, back]);
                            // The arc's residual is added back after the flow.
                            self.amounts[label as usize][arc.edge()] = amount - room[1];
                            continue;
                        }
                        Some(_) => continue,
                        None if self.open[arc.head as usize] >> label & 1 == 1 => {
                            self.amount(arc, label)
                        }
                        None => {
                            outlets.push((at as u32, arc));
                            self.most(level, node, arc, label)
                        }
                    };
                    let sign = if arc.is_forward() { 1 } else { -1 };
                    self.amounts[label as usize][arc.edge()] = sign * amount;
                    graph.charge(at as u32, -amount);
                }
                let lowest = lowest.clamp((-CAP << 6).into(), (CAP << 6).into()) as i64;
                graph.charge(at as u32, lowest - self.unary(level, node, label));
            }
        }
        let visits = graph.solve(true, &tools.interrupt).ok_or_else(Interrupt::error)?;
        for &[edge, arc] in &edges {
            self.amounts[label as usize][edge as usize] += graph.residual(arc);
        }
        // Where the label is closed next door, an edge gave all that it could. What the flow has
        // not used would only bar the other labels' flows.
        for (at, arc) in outlets {
            let spare = -graph.excess(at) / if pass == Pass::Free { 2 } else { 1 };
            let unused = spare.min(self.amount(arc, label)).max(0);
            graph.charge(at, unused);
            self.amounts[label as usize][arc.edge()] -=
                if arc.is_forward() { unused } else { -unused };
        }
        let short = (0..choices.all.len() as u32).any(|at| graph.excess(at) > 0);
        let reads = (edges.len() * level.labels) as u64 * (8 + level.pairs.work());
        tools.work += reads + work::VISIT * visits as u64;
        lock(&tools.workspaces).push(workspace);
        self.routed |= 1 << label;
        Ok(short)
    }

    /// Adds to `row` what the `edges` give a node for each open label.
    pub fn add_amounts(&self, level: &Level, node: u32, edges: &Range<usize>, row: &mut [f64]) {
        for &arc in level.graph.of(node).iter().filter(|arc| edges.contains(&arc.edge())) {
            for label in bits(self.open[node as usize]) {
                row[label as usize] += self.scale.cost(self.amount(arc, label).into());
            }
        }
    }

    /// The bound, and the margin that was taken off it for rounding.
    pub fn certify(&self, level: &Level, tools: &mut Tools) -> Result<[f64; 2]> {
        let pieces = map_pieces(level.nodes(), PIECE, |nodes| {
            let (mut leasts, mut magnitude, mut total) = (Sum::default(), 0.0, 0);
            let nodes = nodes.take(if tools.interrupt.is_due() { 0 } else { PIECE });
            for node in nodes.map(|node| node as u32) {
                let (least, open) = (
                    level.cost(node, level.cheapest[node as usize]),
                    bits(self.open[node as usize]),
                );
                leasts.add(least);
                magnitude += least.abs();
                total += open.clone().map(|label| self.height(level, node, label)).min()?;
                for &arc in level.graph.of(node).iter().filter(|arc| arc.is_forward()) {
                    let mut lowest = i64::MAX;
                    for own in open.clone() {
                        for other in bits(self.open[arc.head as usize]) {
                            let cost = self.pair(level, node, arc, [own, other]);
                            // A cost so far below zero may have been cut off.
                            (cost > -CAP).then_some(())?;
                            lowest =
                                lowest.min(cost - self.amount(arc, own) + self.amount(arc, other));
                        }
                    }
                    total += i128::from(lowest);
                }
            }
            Some((leasts, magnitude, total))
        });
        tools.interrupt.check()?;
        let open = self.open.iter().map(|open| u64::from(open.count_ones().pow(2))).sum::<u64>();
        tools.work += 2 * open * level.pairs.work();
        let Some(pieces) = pieces.into_iter().collect::<Option<Vec<_>>>() else {
            return Ok([f64::NEG_INFINITY, 0.0]);
        };
        let leasts = Sum::from_iter(pieces.iter().map(|piece| piece.0)).value();
        let above = self.scale.cost(pieces.iter().map(|piece| piece.2).sum());
        let magnitude = above.abs() + pieces.iter().map(|piece| piece.1).sum::<f64>();
        let units = (level.nodes() + level.graph.edges()) as i128;
        let margin = self.scale.cost(units) + 4.0 * f64::EPSILON * magnitude;
        Ok([leasts + above - margin, margin])
    }
}
