//! A first labelling where a label means something only beside its neighbours', as a number of turns
//! of a phase does.
//!
//! It grows from one node across the cheapest edges first, as Prim's tree does, so that doubtful
//! edges come last and their errors stay local. This is quality-guided unwrapping.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::descent::Tools;
use super::graph::{Arc, WHAT};
use super::level::Level;
use super::tuning::work;
use crate::base::error::Result;
use crate::base::memory::{check_fits, zeroed};
use crate::model::nodes::Label;

/// Nodes labelled between two looks at the clock.
const STRIDE: usize = 1 << 13;

pub fn grow(level: &Level, tools: &mut Tools) -> Result<Vec<Label>> {
    let (mut labels, mut is_done) = (zeroed(WHAT, level.nodes())?, zeroed(WHAT, level.nodes())?);
    check_fits(WHAT, 24.0 * level.graph.edges() as f64)?;
    let (mut frontier, mut done) = (BinaryHeap::new(), 0usize);
    for root in 0..level.nodes() as u32 {
        // The middle label leaves the most room on both sides.
        let (middle, cheapest) = (level.labels as Label / 2, level.cheapest[root as usize]);
        let is_free = level.cost(root, middle) == level.cost(root, cheapest);
        frontier.push(Reverse((0, root, if is_free { middle } else { cheapest })));
        while let Some(Reverse((_, node, label))) = frontier.pop() {
            if std::mem::replace(&mut is_done[node as usize], true) {
                continue;
            }
            (labels[node as usize], done) = (label, done + 1);
            if done.is_multiple_of(STRIDE) {
                tools.interrupt.check()?;
            }
            for &arc in level.graph.of(node).iter().filter(|arc| !is_done[arc.head as usize]) {
                let (cost, reply) = best_reply(level, (node, label), arc);
                frontier.push(Reverse((tools.scale.difference(cost, 0.0), arc.head, reply)));
            }
        }
    }
    tools.work += 2 * work::NODE * level.graph.total() as u64;
    Ok(labels)
}

/// The label of an arc's head that is reached downhill from its tail's, and what it costs.
fn best_reply(level: &Level, (node, label): (u32, Label), arc: Arc) -> (f64, Label) {
    let cheapest = level.cheapest[arc.head as usize];
    let least = level.cost(arc.head, cheapest);
    let cost = |reply| {
        level.pairs.costs(node, arc, [[label, reply]])[0] + (level.cost(arc.head, reply) - least)
    };
    let start = if level.is_open(arc.head, label) { label } else { cheapest };
    let mut best = (cost(start), start);
    for step in [1, -1] {
        loop {
            let next = best.1.wrapping_add_signed(step);
            let is_open = next < level.labels as Label && level.is_open(arc.head, next);
            let Some(cost) = is_open.then(|| cost(next)).filter(|&cost| cost < best.0) else {
                break;
            };
            best = (cost, next);
        }
    }
    best
}
