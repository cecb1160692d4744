//! Lawler's partition, with a solve for each part.
//!
//! The labellings of a part other than its best split by the first node at which they leave that
//! one. It takes up to a solve for each node and each labelling, so it comes last.

use std::rc::Rc;

use super::{Pool, least_energy};
use crate::base::error::Result;
use crate::base::threads::Interrupt;
use crate::inference::query::{solve_options, sooner};
use crate::model::nodes::Label;
use crate::solve::Status;

/// Without a time limit, it is not begun if it could take more solves than this, unless the pool
/// is short; and then it ends after as many.
const MOST_SOLVES: usize = 1 << 15;

/// The labellings that leave `labels` at `node` or later.
struct Family {
    labels: Rc<[Label]>,
    node: usize,
    /// Further labels that they do not have at that node.
    banned: Vec<Label>,
    bound: f64,
}

/// Completes a pool that holds the optimum, and raises its floor as far as can be proved.
pub fn fill(pool: &mut Pool, interrupt: &Interrupt) -> Result<()> {
    let (model, first) = (pool.model, &pool.listed[0]);
    let is_limited = interrupt.deadline.is_some();
    let can_prove = pool.reaches(pool.floor, first.energy)
        && (is_limited || pool.count.saturating_mul(model.node_count()) <= MOST_SOLVES);
    let (labels, banned) = (first.labels[..].into(), Vec::new());
    let mut open = vec![Family { labels, node: 0, banned, bound: pool.floor.min(first.energy) }];
    // The least bound of the parts in which the solver gave up.
    let (mut stuck, mut row) = (f64::INFINITY, vec![0.0; model.labels()]);
    for _ in
        (0..if is_limited { usize::MAX } else { MOST_SOLVES }).take_while(|_| !interrupt.is_due())
    {
        open.retain(|family| family.node < model.node_count());
        open.sort_by(|a, b| b.bound.total_cmp(&a.bound));
        let least = open.last().map_or(stuck, |family| family.bound.min(stuck));
        pool.floor = pool.floor.max(least.min(pool.threshold()));
        let is_done = pool.is_proved() || !can_prove && pool.listed.len() == pool.count;
        let is_useful = |family: &&mut Family| !is_done && family.bound < pool.threshold();
        let Some(family) = open.last_mut().filter(is_useful) else { break };
        let (labels, node, mut banned) =
            (&family.labels, family.node, std::mem::take(&mut family.banned));
        banned.push(labels[node]);
        family.node += 1;
        model.nodes.write_costs(node as u32, &mut row);
        banned.iter().for_each(|&label| row[label as usize] = f64::INFINITY);
        if row.iter().all(|&cost| cost == f64::INFINITY) {
            continue;
        }
        let mut part = model.with_rows(|other, costs| {
            if other < node {
                let others = costs.iter_mut().zip(0..).filter(|(_, at)| *at != labels[other]);
                others.for_each(|(cost, _)| *cost = f64::INFINITY);
            } else if other == node {
                costs.copy_from_slice(&row);
            }
        })?;
        part.ceiling = pool.threshold();
        let found = part.solve(&solve_options(&sooner(interrupt, 0.2)))?;
        let bound = least_energy(&found).max(family.bound);
        if found.energy < f64::INFINITY {
            let labels: Vec<Label> = found.labels.into_iter().collect();
            open.push(Family { labels: labels[..].into(), node, banned, bound });
            pool.offer(labels);
        } else if found.status != Status::Infeasible {
            stuck = stuck.min(bound);
        }
    }
    Ok(())
}
