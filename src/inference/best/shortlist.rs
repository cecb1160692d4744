//! Ranking a wide model through the few labels that its best labellings can have.
//!
//! Take `gap` off the cost of every label outside a shortlist. If the optimum does not fall, every
//! labelling with such a label costs `gap` more than the optimum, at least. If it does fall, the
//! new optimum shows which labels to add. Only unary costs change, so whatever proved the first
//! optimum applies again.

use std::collections::BinaryHeap;

use super::{Pool, least_energy};
use crate::base::error::Result;
use crate::base::memory::zeroed;
use crate::base::threads::Interrupt;
use crate::inference::conditionals::Conditionals;
use crate::inference::exact::{Elimination, RANKING_ENTRIES};
use crate::inference::query::{solve_options, sooner};
use crate::network::sums::Meter;
use crate::solve::Solver;

/// The shortlist grows at most this often. On images it seldom does more than three times.
const ROUNDS: usize = 24;

/// Fills a pool that holds the optimum, and raises its floor as far as can be proved.
pub fn fill(pool: &mut Pool, interrupt: &Interrupt) -> Result<()> {
    let (model, width) = (pool.model, pool.model.labels());
    let (first, meter) = (pool.listed[0].labels.clone(), &mut Meter::new(interrupt, u64::MAX));
    let mut is_listed = zeroed::<bool>("the shortlist", model.node_count() * width)?;
    first.iter().enumerate().for_each(|(node, &at)| is_listed[node * width + at as usize] = true);
    // The cheapest changes of one node alone are already enough labellings.
    let mut cheapest = BinaryHeap::new();
    let rises = Conditionals::new(model, first)?.for_each_rise(meter, |node, label, rise| {
        cheapest.push((rise.max(0.0).to_bits(), node as usize * width + label as usize));
        if cheapest.len() >= pool.count {
            cheapest.pop();
        }
    });
    cheapest.into_iter().for_each(|(_, slot)| is_listed[slot] = true);
    let can_prove = rises.is_ok() && pool.reaches(pool.floor, pool.listed[0].energy);
    let (mut solver, mut guess) = (Solver::default(), model.typical_cost().max(f64::MIN_POSITIVE));
    for _ in 0..ROUNDS {
        let allows = |node: u32, label: u32| is_listed[node as usize * width + label as usize];
        let Ok(Some(elimination)) = Elimination::new(model, allows, RANKING_ENTRIES, meter) else {
            break;
        };
        let Ok(Some(mut ranked)) = elimination.rank(pool.count, meter) else { break };
        loop {
            let Ok(next) = ranked.next(meter) else { return Ok(()) };
            let Some(labels) = next else { break };
            pool.offer(labels);
        }
        if pool.is_proved() || !can_prove {
            break;
        }
        let (least, is_full) = (pool.listed[0].energy, pool.listed.len() == pool.count);
        let gap = (pool.threshold() - least).min(if is_full { f64::INFINITY } else { guess });
        let tempting = model.with_rows(|node, row| {
            let labels = row.iter_mut().zip(&is_listed[node * width..]);
            labels.for_each(|(cost, &is_listed)| *cost -= if is_listed { 0.0 } else { gap });
        })?;
        let found = solver.solve(&tempting, &solve_options(&sooner(interrupt, 0.5)), None)?;
        pool.floor = pool.floor.max((least_energy(&found) + gap).min(pool.threshold()));
        let mut has_grown = false;
        for (node, &label) in found.labels.iter().enumerate().filter(|_| found.energy.is_finite()) {
            has_grown |= !std::mem::replace(&mut is_listed[node * width + label as usize], true);
        }
        if pool.is_proved() || is_full && !has_grown {
            break;
        }
        guess *= if has_grown { 1.0 } else { 4.0 };
    }
    Ok(())
}
