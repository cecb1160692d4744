//! The few pairs of a nearly submodular model that an edge cannot hold.
//!
//! Such a pair leaves a *residue*: a cost `c` that it pays if both nodes take one label. For any `m`
//! from 0 to `c`, that is at least `m` for each node that takes the label, less `m`. These are unary
//! costs, so the cut still gives a lower bound, and for the best `m` it is the roof dual (Hammer,
//! Hansen and Simeone, 1984). If the cut's labels pay each residue in full, they are optimal.

use std::cmp::Ordering;

use super::graph::Graph;
use super::parts::{Scale, charge};
use crate::model::nodes::Label;

#[derive(Clone, Copy)]
pub struct Residue {
    pub nodes: [u32; 2],
    pub label: Label,
    pub cost: f64,
}

/// A residue's multiplier `m`, which is found by steps that double, and halve once one has gone too far.
pub struct Multiplier {
    residue: Residue,
    value: i64,
    step: i64,
    direction: Ordering,
    has_turned: bool,
}

impl Multiplier {
    pub fn new(residue: Residue, first_step: i64) -> Self {
        Self { residue, value: 0, step: first_step, direction: Ordering::Equal, has_turned: false }
    }

    /// Takes a step that raises the cost of `labels`, if they pay less than the residue. Returns the
    /// places of the nodes whose costs that changed.
    pub fn raise(
        &mut self,
        labels: &[Label],
        graph: &mut Graph,
        scale: Scale,
    ) -> Option<[usize; 2]> {
        let Residue { nodes, label, cost } = self.residue;
        let direction =
            nodes.iter().filter(|&&node| labels[node as usize] == label).count().cmp(&1);
        let (sign, most) = (direction as i64, scale.whole(cost));
        (sign > 0 && self.value < most || sign < 0 && self.value > 0).then_some(())?;
        self.has_turned |= direction == self.direction.reverse();
        self.step =
            if self.has_turned { (self.step / 2).max(1) } else { (2 * self.step).clamp(1, most) };
        let change = (self.value + sign * self.step).clamp(0, most) - self.value;
        (self.value, self.direction) = (self.value + change, direction);

        let mut costs = [0; 2];
        costs[label as usize] = change;
        let places = nodes.map(|node| graph.shape.place_of(node as usize));
        graph.base -= i128::from(change);
        places.iter().for_each(|&at| graph.base += charge(&mut graph.flow.excess[at], costs));
        Some(places)
    }
}
