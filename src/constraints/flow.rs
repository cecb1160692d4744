//! A model's counts as a flow: row and column sums, areas of segments, capacities of labels.
//!
//! Each choice must enter at most two sums, one from each of two families. Then it is an arc from
//! one sum to the other, and the sums are vertices. With two labels the choice is a node's label 1.
//! With more it is one label of a node, and the node itself, which takes exactly one, is a sum.

use super::auction::{Auction, UnitArc, largest_cost};
use super::{Aim, Count, Minimum, Rows, Tractable, counts};
use crate::base::error::Result;
use crate::base::group::group_pairs;
use crate::base::memory::check_fits;
use crate::base::number::{EXACT_INTEGERS, least};
use crate::base::threads::Interrupt;
use crate::model::Model;
use crate::model::nodes::Label;
use crate::model::term::Term;

/// The vertex that stands in for a missing sum, and that all sums are tied to.
const ROOT: u32 = 0;
/// An arc, its two ends, and its part in the search for a first flow.
const BYTES_PER_ARC: f64 = 100.0;
/// The largest cost is scaled to about these, for a proof and for a direction. Every factor of 8
/// takes the auction one more phase.
const FINE: f64 = (1_u64 << 40) as f64;
const ROUGH: f64 = (1 << 9) as f64;

pub struct Flow {
    labels: usize,
    /// For each choice, the sum that its arc leaves and the sum that it enters.
    ends: Vec<[u32; 2]>,
    /// For each sum after the root: its cost for each count, and whether arcs leave it.
    sums: Vec<(Vec<f64>, bool)>,
}

impl Flow {
    /// Nothing unless the model has counts that overlap, and they make such a flow. Counts that
    /// share no node are solved by sorting, in the dual.
    pub fn new(model: &Model, interrupt: &Interrupt) -> Option<Self> {
        let labels = model.labels();
        let terms = model.terms.iter().filter(|term| term.is_count());
        let counted: usize = terms.map(|term| term.cliques.memberships()).sum();
        let per_node = if labels == 2 { 1 } else { labels };
        let choices = per_node * model.node_count();
        (counted > 0 && counted <= 2 * choices && choices < 1 << 28).then_some(())?;
        check_fits("the flow", BYTES_PER_ARC * (choices + counted) as f64).ok()?;
        let mut flow = Self { labels, ends: vec![[ROOT; 2]; choices], sums: Vec::new() };
        if labels != 2 {
            flow.sums.resize(model.node_count(), (vec![f64::INFINITY, 0.0], true));
            flow.ends.iter_mut().zip(0..).for_each(|(ends, at)| ends[0] = 1 + at / labels as u32);
        }
        let (mut is_counted, mut overlaps) = (vec![false; model.node_count()], false);
        for Count { members, label, costs, .. } in counts(model) {
            (!interrupt.is_due()).then_some(())?;
            flow.sums.push((costs, false));
            for node in members {
                overlaps |= std::mem::replace(&mut is_counted[node as usize], true);
                let choice = node as usize * per_node + label as usize % per_node;
                *flow.ends[choice].iter_mut().find(|end| **end == ROOT)? = flow.sums.len() as u32;
            }
        }
        (overlaps && flow.orient()).then_some(flow)
    }

    /// Splits the sums into two families, and points each arc from the first to the second. Returns
    /// false if there is an odd cycle.
    fn orient(&mut self) -> bool {
        let both = self.ends.iter().filter(|ends| !ends.contains(&ROOT));
        let pairs = both.flat_map(|&[a, b]| [(a as usize - 1, b - 1), (b as usize - 1, a - 1)]);
        let (starts, neighbours) = group_pairs(self.sums.len(), pairs);
        let (mut sides, mut stack) = (vec![None; self.sums.len()], Vec::new());
        for first in 0..self.sums.len() {
            stack.extend(sides[first].is_none().then_some((first, true)));
            while let Some((sum, side)) = stack.pop() {
                match sides[sum].replace(side) {
                    Some(known) if known != side => return false,
                    Some(_) => {}
                    None => {
                        let others = &neighbours[starts[sum] as usize..starts[sum + 1] as usize];
                        stack.extend(others.iter().map(|&other| (other as usize, !side)));
                    }
                }
            }
            self.sums[first].1 = sides[first] == Some(true);
        }
        let is_backward =
            |ends: &&mut [u32; 2]| ends[0] != ROOT && !self.sums[ends[0] as usize - 1].1;
        self.ends.iter_mut().filter(is_backward).for_each(|ends| ends.reverse());
        true
    }
}

/// The flow problem for some unary costs, in whole numbers that are never above the true ones.
struct Problem {
    scale: f64,
    cap: f64,
    arcs: Vec<UnitArc>,
    supplies: Vec<i64>,
    /// What is paid when no arc is used.
    constant: i128,
}

impl Problem {
    /// A cost above its least, which is not negative.
    fn whole(&self, cost: f64) -> i64 {
        (cost.min(self.cap) * self.scale) as i64
    }

    /// Sends `units` along an arc for good.
    fn force(&mut self, [from, to]: [u32; 2], units: i64) {
        self.supplies[from as usize] -= units;
        self.supplies[to as usize] += units;
    }

    /// Ties a sum to the root with one arc for each unit of the lower convex hull of its costs.
    fn add_sum(&mut self, ends: [u32; 2], costs: &[f64]) {
        let (lowest, mut hull) = (least(costs), Vec::<(i64, i64)>::new());
        for (count, &cost) in (0..).zip(costs).filter(|&(_, cost)| cost.is_finite()) {
            let cost = self.whole(cost - lowest);
            while let [.., (first, base), (middle, height)] = hull[..]
                && i128::from(height - base) * i128::from(count - first)
                    >= i128::from(cost - base) * i128::from(middle - first)
            {
                hull.pop();
            }
            hull.push((count, cost));
        }
        let (fewest, base) = hull.first().copied().unwrap_or_default();
        self.force(ends, fewest);
        self.constant += i128::from(base);
        for (&(left, low), &(right, high)) in hull.iter().zip(hull.iter().skip(1)) {
            let arc =
                UnitArc { from: ends[0], to: ends[1], cost: (high - low).div_euclid(right - left) };
            self.arcs.extend((left..right).map(|_| arc));
        }
    }
}

impl Tractable for Flow {
    fn covers(&self, term: &Term) -> bool {
        term.is_count()
    }

    fn minimise(&self, rows: Rows, aim: Aim, interrupt: &Interrupt) -> Result<Minimum> {
        let is_binary = self.labels == 2;
        let nodes = self.ends.len() / if is_binary { 1 } else { self.labels };
        let (mut row, mut widest) = (vec![0.0; self.labels], f64::MIN_POSITIVE);
        let spread = |costs: &[f64]| {
            let lowest = least(costs);
            costs
                .iter()
                .filter(|cost| cost.is_finite())
                .fold(0.0, |most, at| (at - lowest).max(most))
        };
        for node in 0..nodes as u32 {
            rows(node, &mut row);
            widest = widest.max(spread(&row));
        }
        let widest = self.sums.iter().fold(widest, |most, sum| most.max(spread(&sum.0)));
        let (cap, is_whole, range) = match aim {
            Aim::Proof { cap, is_whole } => (cap.clamp(f64::MIN_POSITIVE, widest), is_whole, FINE),
            Aim::Direction => (widest, false, ROUGH),
        };
        // Each arc loses up to two units of the scale, and whole costs can afford one of theirs in all.
        let sufficient =
            8.0 * (self.ends.len() + self.sums.iter().map(|sum| sum.0.len()).sum::<usize>()) as f64;
        let scale = if is_whole { sufficient } else { range / cap };
        let scale = scale.min(largest_cost(self.sums.len() + 1) / cap);
        let scale = scale.log2().floor().min(1000.0).exp2();
        let supplies = vec![0; self.sums.len() + 1];
        let mut problem = Problem { scale, cap, arcs: Vec::new(), supplies, constant: 0 };
        // The node and the label of each of the first arcs.
        let (mut choices, mut labels) = (Vec::new(), vec![0; nodes]);
        for (node, own) in labels.iter_mut().enumerate() {
            if node % (1 << 16) == 0 {
                interrupt.check()?;
            }
            rows(node as u32, &mut row);
            let lowest = least(&row);
            for label in (usize::from(is_binary)..self.labels).filter(|&at| row[at].is_finite()) {
                let [from, to] =
                    self.ends[if is_binary { node } else { node * self.labels + label }];
                let otherwise = if is_binary { row[0] } else { lowest };
                if otherwise == f64::INFINITY || from == to && row[label] < otherwise {
                    *own = 1;
                    problem.force([from, to], 1);
                } else if from != to {
                    let [off, on] =
                        [otherwise, row[label]].map(|cost| problem.whole(cost - lowest));
                    problem.constant += i128::from(off);
                    problem.arcs.push(UnitArc { from, to, cost: on - off });
                    choices.push((node as u32, label as Label));
                }
            }
        }
        for ((costs, is_source), vertex) in self.sums.iter().zip(1..) {
            problem.add_sum(if *is_source { [ROOT, vertex] } else { [vertex, ROOT] }, costs);
        }
        interrupt.check()?;
        let mut auction = Auction::new(&problem.arcs, &problem.supplies);
        let flow = auction.solve(interrupt)?;
        let work = 4 * auction.work + 50 * self.ends.len() as u64;
        let Some(flow) = flow else {
            return Ok(Minimum { labels: None, excess: f64::INFINITY, margin: 0.0, work });
        };
        let taken = choices.into_iter().zip(flow).filter(|&(_, is_used)| is_used);
        taken.for_each(|((node, label), _)| labels[node as usize] = label);
        let total = (problem.constant + auction.bound()).max(0);
        let mut excess = total as f64 / scale;
        // Each cost was rounded by its weight and by a subtraction, and so is the total.
        let mut rounding = 4.0 * f64::EPSILON * excess;
        if is_whole && scale >= 1.0 && excess < EXACT_INTEGERS {
            (excess, rounding) = ((total as u128).div_ceil(scale as u128) as f64, 0.0);
        }
        let margin = rounding + 2.0 * (problem.arcs.len() + self.sums.len()) as f64 / scale;
        Ok(Minimum { labels: Some(labels), excess: excess - rounding, margin, work })
    }
}
