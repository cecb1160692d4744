//! The best labelling that is far from all earlier ones, by Lagrangian relaxation.
//!
//! Each earlier labelling has a multiplier, which every node pays for agreeing with it (Batra and
//! others, 2012). That changes only unary costs, and every solve bounds the constrained optimum.
//! Distances move in jumps as multipliers change, so a last solve forbids agreement outright, at
//! the nodes where that looks cheapest.

use super::{Listed, Pool, difference, least_energy};
use crate::base::error::Result;
use crate::base::threads::Interrupt;
use crate::inference::conditionals::Conditionals;
use crate::inference::query::{check_working_memory, solve_options, sooner};
use crate::model::nodes::Label;
use crate::network::sums::Meter;
use crate::solve::Solver;

/// The solves for one labelling, and how many more are tried while none is far enough.
const SOLVES: usize = 10;
const MORE_SOLVES: usize = 10;
/// A multiplier starts at this share of a typical cost, and first changes by that factor.
const FIRST_MULTIPLIER: f64 = 0.05;
const FIRST_STEP: f64 = 4.0;

/// Adds labellings to the pool until it is full or none is found.
pub fn extend(pool: &mut Pool, distance: usize, interrupt: &Interrupt) -> Result<()> {
    let first = (FIRST_MULTIPLIER * pool.model.typical_cost()).max(1e-100);
    let mut search = Search { distance, solver: Solver::default(), multipliers: Vec::new() };
    while pool.listed.len() < pool.count && !interrupt.is_due() {
        let latest = search.multipliers.last().copied().unwrap_or(first);
        search.multipliers.resize(pool.listed.len(), latest);
        let share = 1.0 / (pool.count - pool.listed.len()).min(SOLVES) as f64;
        let Some(mut next) = search.next(pool, &sooner(interrupt, share))? else { break };
        // One that overtakes others leaves them only the bound of the first that it overtakes.
        let place = pool.listed.partition_point(|listed| listed.energy <= next.energy);
        if let Some(bound) = pool.listed.get(place).map(|listed| listed.bound) {
            pool.listed[place..].iter_mut().for_each(|listed| listed.bound = bound);
            next.bound = bound;
        }
        pool.listed.insert(place, next);
    }
    Ok(())
}

struct Search {
    distance: usize,
    solver: Solver,
    multipliers: Vec<f64>,
}

impl Search {
    fn next(&mut self, pool: &mut Pool, interrupt: &Interrupt) -> Result<Option<Listed>> {
        let model = pool.model;
        let Some(agreements) = model.node_count().checked_sub(self.distance) else {
            return Ok(None);
        };
        let mut best: Option<(f64, Vec<Label>)> = None;
        let mut offer = |labels: Vec<Label>, pool: &Pool| {
            let energy = model.energy_of(&labels);
            let is_far = |listed: &Listed| difference(&listed.labels, &labels) >= self.distance;
            if energy < best.as_ref().map_or(model.ceiling, |best| best.0)
                && pool.listed.iter().all(is_far)
            {
                best = Some((energy, labels));
            }
            best.as_ref().map(|best| best.0)
        };
        // Each multiplier's factor, which shrinks whenever it turns, and whether it last rose.
        let mut steps = vec![(FIRST_STEP, None); pool.listed.len()];
        let mut nearest = (usize::MAX, pool.listed[0].labels.clone());
        for round in (0..SOLVES + MORE_SOLVES).take_while(|_| !interrupt.is_due()) {
            let relaxed = model.with_rows(|node, row| {
                let earlier = pool.listed.iter().zip(&self.multipliers);
                earlier.for_each(|(listed, price)| row[listed.labels[node] as usize] += price);
            })?;
            let share = 1.0 / (2 + SOLVES.saturating_sub(round)) as f64;
            let found =
                self.solver.solve(&relaxed, &solve_options(&sooner(interrupt, share)), None)?;
            // Masked nodes agree, but pay nothing.
            let masked = model.node_count() - model.present_nodes();
            let paid = self.multipliers.iter().sum::<f64>() * (agreements as f64 - masked as f64);
            pool.floor =
                pool.floor.max(least_energy(&found) - paid - 4.0 * f64::EPSILON * paid.abs());
            let labels: Vec<Label> = found.labels.into_iter().collect();
            let mut shortfall = 0;
            for ((listed, multiplier), step) in
                pool.listed.iter().zip(&mut self.multipliers).zip(&mut steps)
            {
                let apart = difference(&listed.labels, &labels);
                let rises = apart < self.distance;
                step.0 = if step.1 == Some(!rises) { step.0.sqrt() } else { step.0 };
                step.1 = Some(rises);
                *multiplier *= if apart == self.distance {
                    1.0
                } else if rises {
                    step.0
                } else {
                    step.0.recip()
                };
                *multiplier = multiplier.clamp(1e-100, 1e90);
                shortfall += self.distance.saturating_sub(apart);
            }
            if (1..=nearest.0).contains(&shortfall) && found.energy.is_finite() {
                nearest = (shortfall, labels.clone());
            }
            let energy = offer(labels, pool);
            if energy.is_some_and(|energy| round + 1 >= SOLVES || pool.reaches(pool.floor, energy))
            {
                break;
            }
        }
        if let Some(labels) = force_apart(pool, nearest.1, self.distance, interrupt)? {
            offer(labels, pool);
        }
        Ok(best.map(|(energy, labels)| Listed { labels, energy, bound: pool.floor }))
    }
}

/// Solves with each listed labelling forbidden at `distance` nodes: those where `near` differs from
/// it already, and then those that are cheapest to change.
fn force_apart(
    pool: &Pool,
    near: Vec<Label>,
    distance: usize,
    interrupt: &Interrupt,
) -> Result<Option<Vec<Label>>> {
    let (model, meter) = (pool.model, &mut Meter::new(interrupt, u64::MAX));
    check_working_memory(model)?;
    let mut rises = vec![f64::INFINITY; near.len()];
    let note = |node: u32, _, rise: f64| rises[node as usize] = rises[node as usize].min(rise);
    if Conditionals::new(model, near.clone())?.for_each_rise(meter, note).is_err() {
        return Ok(None);
    }
    let mut nodes: Vec<usize> = (0..near.len()).collect();
    nodes.sort_by(|&a, &b| rises[a].total_cmp(&rises[b]));
    let mut banned = vec![Vec::new(); near.len()];
    for Listed { labels, .. } in &pool.listed {
        let differing = nodes.iter().filter(|&&node| near[node] != labels[node]);
        let agreeing = nodes.iter().filter(|&&node| near[node] == labels[node]);
        let ban = |&&node: &&usize| {
            let is_left = |&label: &Label| {
                label != labels[node]
                    && !banned[node].contains(&label)
                    && model.nodes.cost(node as u32, label) < f64::INFINITY
            };
            let has_others = (0..model.labels() as Label).any(|label| is_left(&label));
            banned[node].extend(has_others.then_some(labels[node]));
            has_others
        };
        if differing.chain(agreeing).filter(ban).take(distance).count() < distance {
            return Ok(None);
        }
    }
    let forced = model.with_rows(|node, row| {
        banned[node].iter().for_each(|&label| row[label as usize] = f64::INFINITY);
    })?;
    Ok(Some(forced.solve(&solve_options(interrupt))?.labels.into_iter().collect()))
}
