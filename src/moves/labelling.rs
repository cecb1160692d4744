//! A labelling that takes only those changes that lower its energy.

use super::graph::WHAT;
use super::level::Level;
use crate::base::error::Result;
use crate::base::memory::zeroed;
use crate::base::threads::Interrupt;
use crate::model::nodes::Label;

/// Nodes judged between two looks at the clock.
const STRIDE: usize = 1 << 14;

pub struct Labelling {
    pub labels: Vec<Label>,
    /// Each node's unary cost, which is slow to look up among many labels.
    pub costs: Vec<f64>,
    /// Equal to `labels`, except while changes are judged.
    offered: Vec<Label>,
    /// All false, except meanwhile.
    is_reached: Vec<bool>,
    is_counted: Vec<bool>,
}

/// What a change saves.
#[derive(Clone, Copy, Default)]
pub struct Gain {
    /// How many fewer costs are infinite.
    pub forbidden: i64,
    pub finite: f64,
    /// The sum of the differences' magnitudes, which bounds the rounding in `finite`.
    magnitude: f64,
}

impl Gain {
    #[inline(always)]
    fn add(&mut self, [old, new]: [f64; 2]) {
        let finite = |cost: f64| if cost == f64::INFINITY { 0.0 } else { cost };
        self.forbidden += i64::from(old == f64::INFINITY) - i64::from(new == f64::INFINITY);
        let difference = finite(old) - finite(new);
        self.finite += difference;
        self.magnitude += difference.abs();
    }

    /// Whether it is more than rounding can explain, so that changes cannot go round in a circle.
    fn is_real(self) -> bool {
        self.forbidden > 0 || self.forbidden == 0 && self.finite > 1e-12 * self.magnitude
    }
}

impl Labelling {
    /// Closed labels give way to the cheapest.
    pub fn new(level: &Level, mut labels: Vec<Label>) -> Result<Self> {
        let is_reached = zeroed(WHAT, labels.len())?;
        let mut costs = zeroed(WHAT, labels.len())?;
        for ((cost, label), node) in costs.iter_mut().zip(&mut labels).zip(0..) {
            if !level.is_open(node, *label) {
                *label = level.cheapest[node as usize];
            }
            *cost = level.cost(node, *label);
        }
        let mut offered = zeroed(WHAT, labels.len())?;
        offered.copy_from_slice(&labels);
        Ok(Self {
            labels,
            costs,
            offered,
            is_reached,
            is_counted: zeroed(WHAT, level.groups.len())?,
        })
    }

    /// Takes each connected region of `changes` that lowers the energy, and leaves only those in
    /// the list.
    pub fn improve(
        &mut self,
        level: &Level,
        changes: &mut Vec<(u32, Label)>,
        interrupt: &Interrupt,
    ) -> Result<()> {
        changes.retain(|&(node, label)| self.labels[node as usize] != label);
        changes.iter().for_each(|&(node, label)| self.offered[node as usize] = label);
        let (mut region, mut groups) = (Vec::new(), Vec::new());
        for (&(seed, _), at) in changes.iter().zip(1usize..) {
            if self.is_reached[seed as usize] {
                continue;
            }
            let is_due = |count: usize| count.is_multiple_of(STRIDE) && interrupt.is_due();
            let gain = self.explore(level, seed, [&mut region, &mut groups], is_due);
            let Some(gain) = gain.filter(|_| !is_due(at)) else { return Err(Interrupt::error()) };
            let (from, to) = match gain.is_real() {
                true => (&self.offered, &mut self.labels),
                false => (&self.labels, &mut self.offered),
            };
            region.iter().for_each(|&node| to[node as usize] = from[node as usize]);
        }
        groups.into_iter().for_each(|group| self.is_counted[group as usize] = false);
        changes.iter().for_each(|&(node, _)| self.is_reached[node as usize] = false);
        changes.retain(|&(node, label)| self.labels[node as usize] == label);
        changes
            .iter()
            .for_each(|&(node, label)| self.costs[node as usize] = level.cost(node, label));
        Ok(())
    }

    /// Finds the region of changed nodes around `seed`, and its gain, unless it is interrupted.
    fn explore(
        &mut self,
        level: &Level,
        seed: u32,
        [region, groups]: [&mut Vec<u32>; 2],
        is_due: impl Fn(usize) -> bool,
    ) -> Option<Gain> {
        let Self { labels, offered, is_reached, is_counted, .. } = self;
        let both = |node: u32| [labels[node as usize], offered[node as usize]];
        let mut reach = |node: u32, region: &mut Vec<u32>| {
            let [old, new] = both(node);
            if old != new && !std::mem::replace(&mut is_reached[node as usize], true) {
                region.push(node);
            }
        };
        region.clear();
        reach(seed, region);
        let (mut gain, mut next, mut chosen) = (Gain::default(), 0, Vec::new());
        while let Some(&node) = region.get(next) {
            next += 1;
            (!is_due(next)).then_some(())?;
            let own = both(node);
            gain.add(own.map(|label| level.cost(node, label)));
            for &arc in level.graph.of(node) {
                let other = both(arc.head);
                if other[0] == other[1] || arc.is_forward() {
                    gain.add(level.pairs.costs(
                        node,
                        arc,
                        [[own[0], other[0]], [own[1], other[1]]],
                    ));
                }
                reach(arc.head, region);
            }
            for &group in level.groups.of(node) {
                if std::mem::replace(&mut is_counted[group as usize], true) {
                    continue;
                }
                groups.push(group);
                let members = level.groups.members.of(group);
                members.iter().for_each(|&member| reach(member, region));
                gain.add([0, 1].map(|side| {
                    chosen.clear();
                    chosen.extend(members.iter().map(|&member| both(member)[side]));
                    level.groups.cost(group, &chosen)
                }));
            }
        }
        Some(gain)
    }
}
