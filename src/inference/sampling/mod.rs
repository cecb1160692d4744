//! Markov chains whose labellings tend to a model's distribution.

mod chain;
mod layout;
mod strips;
mod swaps;

use std::ops::ControlFlow;
use std::time::Instant;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use self::chain::{Chain, Plan};
use self::layout::Layout;
use self::strips::State;
use super::conditionals::Conditionals;
use super::exact::{Elimination, may_bind};
use super::messages::Messages;
use super::query::{Estimate, probability_zero, solve_options, time_left};
use crate::base::arrays::map_each;
use crate::base::error::Result;
use crate::base::threads::Interrupt;
use crate::model::Model;
use crate::model::nodes::Label;
use crate::network::sums::{Blocks, Meter, any_order, draw, mix};
use crate::solve::{Progress, Solver, Status};

/// Without a time limit a chain gets this much work, about a second, in at most so many sweeps.
const WORK: f64 = (1 << 30) as f64;
const MOST_SWEEPS: f64 = 20_000.0;
/// Fewer sweeps than these add nothing to messages between pairs, and are not begun.
const USEFUL_SWEEPS: f64 = 40.0;
/// Without a time limit, samples and higher orders get at least this many, and each sample that.
const NEEDED_SWEEPS: f64 = 150.0;
const SWEEPS_PER_SAMPLE: f64 = 10.0;
/// A model with more nodes than this is taken for an image.
const IMAGE_NODES: usize = 2500;
/// Up to this many probabilities, there may be more than two chains.
const SMALL_MODEL: usize = 1 << 20;

/// What the chains need to know beyond the model.
pub struct Sampler<'a> {
    pub model: &'a Model,
    /// The number of cliques at each node.
    pub degrees: &'a [u32],
    /// Whether the messages settled.
    pub has_settled: bool,
    /// The tables, if blocks of them are to be sampled.
    pub elimination: Option<&'a Elimination>,
    /// The number of samples wanted, and the seed.
    pub draws: (usize, u64),
}

impl Sampler<'_> {
    /// Improves an estimate that messages gave, and adds the samples to it.
    pub fn improve(&self, estimate: &mut Estimate, interrupt: &Interrupt) -> Result<()> {
        let (model, (count, seed)) = (self.model, self.draws);
        let binds = may_bind(model, estimate.bounds.0);
        if binds {
            estimate.bounds.0 = f64::NEG_INFINITY;
        }
        let is_small = estimate.probabilities.len() <= SMALL_MODEL;
        let chains = match interrupt.deadline {
            Some(_) if is_small => rayon::current_num_threads().next_multiple_of(2),
            None if is_small && count > 0 => 4,
            _ => 2,
        };
        let forbids = binds || model.terms.iter().any(|term| term.summary.forbids);
        let start = if forbids { feasible(model, interrupt)? } else { None };
        if let Some(labels) = &start {
            estimate.raise(-model.energy_of(labels));
        }
        let work = self.work(chains, forbids, interrupt).filter(|_| !forbids || start.is_some());
        let meter = &mut Meter::new(interrupt, u64::MAX);
        let layout =
            work.map(|_| Layout::new(model, self.degrees, interrupt)).transpose()?.flatten();
        let rng = |index: usize| SmallRng::seed_from_u64(mix(mix(seed) ^ index as u64));
        let start_from = |rng: &mut SmallRng| {
            let rows = estimate.probabilities.chunks(model.labels());
            let drawn = rows.map(|row| draw(row.iter().copied(), rng.random()) as Label);
            start.clone().unwrap_or_else(|| drawn.collect())
        };
        let Some((layout, work)) = layout.zip(work) else {
            if !forbids || start.is_some() {
                estimate.samples = (0..count).flat_map(|at| start_from(&mut rng(at))).collect();
            }
            return Ok(());
        };
        let slice = self.elimination.and_then(|it| Some((it, it.slice.as_ref()?)));
        let order = slice.filter(|(it, _)| it.order.is_none());
        let order = order.and_then(|(_, slice)| any_order(&slice.network, meter).ok());
        let blocks = slice.and_then(|(it, slice)| {
            let order = it.order.as_ref().or(order.as_ref())?;
            Some((Blocks::new(&slice.network, order, it.tables.free.len()), &it.tables, slice))
        });
        let plan = Plan { layout: &layout, blocks, binds, work, interrupt, start: Instant::now() };
        let chains = map_each(0..chains, |index| {
            let mut rng = rng(index);
            let wanted = (count + chains - 1 - index) / chains;
            Chain::new(&plan, start_from(&mut rng), rng).map(|chain| chain.run(wanted))
        });
        merge(model, estimate, chains.into_iter().collect::<Result<_>>()?, binds);
        Ok(())
    }

    /// The work for each chain, if sampling is worth starting.
    fn work(&self, chains: usize, forbids: bool, interrupt: &Interrupt) -> Option<u64> {
        let (model, width) = (self.model, self.model.labels() as f64);
        let sites = self.degrees.iter().filter(|&&degree| degree > 0);
        let sweep: f64 = sites.map(|&at| 20.0 + 10.0 * width + 10.0 * f64::from(at)).sum();
        let is_pairwise = !forbids && model.terms.iter().all(|term| term.cliques.largest() <= 2);
        let is_needed = self.draws.0 > 0 || !is_pairwise;
        if let Some(left) = time_left(interrupt) {
            let sweeps = left.as_nanos() as f64 / sweep;
            return (is_needed || sweeps >= USEFUL_SWEEPS).then_some(u64::MAX);
        }
        // On images, settled messages are about as close as a second's chains, and 200 times as quick.
        if !is_needed
            && self.has_settled
            && self.elimination.is_none()
            && model.present_nodes() > IMAGE_NODES
        {
            return None;
        }
        let work = if self.elimination.is_some() { WORK } else { WORK.min(MOST_SWEEPS * sweep) };
        let for_samples = SWEEPS_PER_SAMPLE * self.draws.0.div_ceil(chains) as f64;
        let least = if is_needed { (NEEDED_SWEEPS + for_samples) * sweep } else { 0.0 };
        (is_needed || work >= USEFUL_SWEEPS * sweep).then_some(work.max(least) as u64)
    }
}

/// A labelling of finite energy, if the solver finds one in time.
fn feasible(model: &Model, interrupt: &Interrupt) -> Result<Option<Vec<Label>>> {
    let mut until_found = |now: &Progress| match now.energy < f64::INFINITY {
        true => ControlFlow::Break(()),
        false => ControlFlow::Continue(()),
    };
    let found =
        Solver::default().solve(model, &solve_options(interrupt), Some(&mut until_found))?;
    if found.status == Status::Infeasible {
        return Err(probability_zero());
    }
    Ok((found.energy < f64::INFINITY).then(|| found.labels.into_iter().collect()))
}

/// The labellings after some `sweeps` from each of `starts`, which must have finite energies.
/// There are none if interrupted, or without sweeps.
pub fn wander<'a>(
    model: &Model,
    starts: impl Iterator<Item = &'a [Label]>,
    sweeps: usize,
    interrupt: &Interrupt,
) -> Result<Vec<Vec<Label>>> {
    if sweeps == 0 {
        return Ok(Vec::new());
    }
    let degrees = Messages::new(model, interrupt)?.degrees;
    let Some(layout) = Layout::new(model, &degrees, interrupt)? else { return Ok(Vec::new()) };
    let (mut ends, meter) = (Vec::new(), &mut Meter::new(interrupt, u64::MAX));
    for (start, seed) in starts.zip(0..) {
        let now = Conditionals::new(model, start.to_vec())?;
        let mut state = State::new(&layout, now, SmallRng::seed_from_u64(seed));
        let mut axes = layout.axes.iter().cycle().take(sweeps);
        if axes.try_for_each(|strips| state.sweep(strips, 0.0, &mut [], meter)).is_err() {
            return Ok(Vec::new());
        }
        ends.push(state.now.labels);
    }
    Ok(ends)
}

/// Moves the estimate towards the chains' mean, as far as the chains agree on where it is wrong.
///
/// Messages have a bias and no noise, and chains the reverse. If two halves of the chains depart
/// from the messages by `a` and `b`, then `a · b` estimates the squared bias, and its share of the
/// squared departure of their mean is the step of least error. It tends to 1 as the chains go on.
fn merge(model: &Model, estimate: &mut Estimate, chains: Vec<chain::Tally>, binds: bool) {
    let (mut halves, mut samples) = (Vec::<chain::Tally>::new(), Vec::new());
    for (index, mut chain) in chains.into_iter().enumerate() {
        samples.append(&mut chain.samples);
        estimate.raise(chain.log_sum);
        match halves.get_mut(index % 2) {
            Some(half) => half.absorb(&chain),
            None => halves.push(chain),
        }
    }
    estimate.samples = samples;
    let [a, b] = &mut halves[..] else { return };
    let width = model.labels();
    let (mut bias, mut departure) = (0.0, 0.0);
    let rows = a.sums.chunks_mut(width).zip(b.sums.chunks_mut(width));
    for ((a, b), known) in rows.zip(estimate.probabilities.chunks(width)) {
        for row in [&mut *a, &mut *b] {
            match row.iter().sum::<f64>() {
                0.0 => row.copy_from_slice(known),
                total => row.iter_mut().for_each(|sum| *sum /= total),
            }
        }
        for ((a, b), known) in a.iter_mut().zip(b).zip(known) {
            // Errors are weighed as the Hellinger distance weighs them.
            let mean = (*a + *b) / 2.0;
            let weight = (mean + known + 1e-12).recip();
            bias += weight * (*a - known) * (*b - known);
            departure += weight * (mean - known).powi(2);
            *a = mean;
        }
    }
    // Messages know nothing of a ceiling.
    let step = if binds { 1.0 } else { (bias / (departure + f64::MIN_POSITIVE)).clamp(0.0, 1.0) };
    let means = estimate.probabilities.iter_mut().zip(&a.sums);
    means.for_each(|(known, mean)| *known += step * (mean - *known));
    let weight = a.energy_weight + b.energy_weight;
    if a.energy_count + b.energy_count >= USEFUL_SWEEPS as usize {
        let sums = a.energies.iter().zip(&b.energies);
        estimate.energies = sums.map(|(a, b)| (a + b) / weight).collect();
    }
    estimate.energies[0] = model.expected_unary(&estimate.probabilities);
}
