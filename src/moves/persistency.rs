//! The nodes of a Potts model whose labels in every optimum a few cuts can tell (Kovtun, 2003).
//!
//! For one label, each node chooses between it and the cheapest of the others, and an edge is paid
//! only where the choices differ. That favours the others, so the nodes that choose the label even
//! so have it in every optimum. They are then held, which makes the next label's cut stronger.

use super::binary::Workspace;
use super::graph::WHAT;
use super::level::{Level, PIECE};
use super::pairs::Pairs;
use super::tuning::work::{ARC, VISIT};
use crate::base::error::Result;
use crate::base::memory::check_fits;
use crate::base::number::{greater, least};
use crate::base::threads::{Interrupt, map_pieces};
use crate::cut::Scale;
use crate::model::Model;
use crate::model::nodes::Label;

/// A label's cost is raised by this share of what was summed, so that rounding cannot favour it.
const ROUNDING: f64 = 1e-12;

pub struct Persistent {
    /// The label of each node that is held, and the first labelling's for the others.
    pub labels: Vec<Label>,
    /// The nodes that are not held, in order.
    pub free: Vec<u32>,
    pub work: u64,
}

/// Nothing unless all terms are Potts pairs with finite weights, none negative.
pub fn persistent(
    model: &Model,
    start: &[Label],
    interrupt: &Interrupt,
) -> Result<Option<Persistent>> {
    let mut level = Level::of_model(model, interrupt)?;
    let Pairs::Weighted { weights, table: None } = &level.pairs else { return Ok(None) };
    let is_sound = weights.iter().all(|weight| (0.0..f64::INFINITY).contains(weight));
    if !is_sound || level.groups.len() > 0 || level.labels != model.labels() {
        return Ok(None);
    }
    check_fits(WHAT, 16.0 * level.nodes() as f64)?;
    let stake = |node| level.graph.of(node).iter().map(|arc| weights[arc.edge()]).sum::<f64>();
    let pieces = map_pieces(level.nodes(), PIECE, |nodes| {
        let has_choice = |&node: &u32| {
            let mut open = (0..level.labels as Label).filter(|&label| level.is_open(node, label));
            !level.graph.of(node).is_empty() && open.nth(1).is_some()
        };
        let free = Vec::from_iter(nodes.map(|node| node as u32).filter(has_choice));
        (free.iter().map(|&node| stake(node)).fold(0.0, greater), free)
    });
    let (stakes, free): (Vec<f64>, Vec<_>) = pieces.into_iter().unzip();
    let (mut free, mut labels) = (free.concat(), std::mem::take(&mut level.cheapest));
    // No difference that matters is capped, and no node can pass on more flow than this.
    let scale = Scale::new(16.0 * stakes.into_iter().fold(0.0, greater));
    let mut is_held = vec![true; level.nodes()];
    free.iter().for_each(|&node| is_held[node as usize] = false);

    let (mut workspace, mut row) = (Workspace::default(), Vec::new());
    let (choices, graph) = workspace.parts();
    let mut work = ARC * (model.memberships() / 8 + level.graph.total()) as u64;
    loop {
        let before = free.len();
        for label in 0..level.labels as Label {
            choices.reset(level.nodes())?;
            let open = free.iter().filter(|&&node| level.is_open(node, label));
            open.for_each(|&node| choices.push(node, [label; 2], 0));
            let degrees = || choices.all.iter().map(|choice| level.graph.of(choice.node).len());
            graph.reset(choices.all.len(), degrees().sum())?;
            check_fits(WHAT, 64.0 * choices.all.len() as f64)?;
            degrees().for_each(|degree| _ = graph.add_node(degree));
            for places in interrupt.pieces(choices.all.len()) {
                for at in places? {
                    let node = choices.all[at].node;
                    level.write_costs(node, &mut row);
                    let (floor, arcs) = (least(&row), level.graph.of(node));
                    row.iter_mut().for_each(|cost| *cost -= floor);
                    let (mut against, mut summed) = (0.0, row[label as usize]);
                    for arc in arcs {
                        let (weight, head) = (weights[arc.edge()], arc.head as usize);
                        summed += weight;
                        match choices.place(arc.head) {
                            Some(other) if arc.is_forward() => {
                                graph.add_edge([at as u32, other], [scale.whole(weight); 2]);
                            }
                            Some(_) => {}
                            None if is_held[head] => row[labels[head] as usize] -= weight,
                            None => against += weight,
                        }
                    }
                    let own = std::mem::replace(&mut row[label as usize], f64::INFINITY);
                    let cost = scale.difference(own + against + ROUNDING * summed, least(&row));
                    graph.charge(at as u32, cost + arcs.len() as i64 + 1);
                }
            }
            let visits = graph.solve(true, interrupt).ok_or_else(Interrupt::error)?;
            work += VISIT * visits as u64 + ARC * degrees().sum::<usize>() as u64;
            for (_, choice) in choices.all.iter().enumerate().filter(|(at, _)| graph.side(*at) == 1)
            {
                (labels[choice.node as usize], is_held[choice.node as usize]) = (label, true);
            }
            free.retain(|&node| !is_held[node as usize]);
        }
        // A round that holds less than a quarter of the rest is the last that pays.
        if 4 * free.len() >= 3 * before {
            free.iter().for_each(|&node| labels[node as usize] = start[node as usize]);
            return Ok(Some(Persistent { labels, free, work }));
        }
    }
}
