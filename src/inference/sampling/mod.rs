//! Markov chains whose labellings tend to a model's distribution.

mod chain;
mod layout;
mod strips;
mod swaps;

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use self::chain::{Chain, Plan};
use self::layout::Layout;
use self::strips::State;
use super::conditionals::Conditionals;
use super::exact::{Elimination, may_bind};
use super::messages::Messages;
use super::query::{
    Estimate, check_wanted, check_working_memory, probability_zero, solve_options, solve_until,
    sooner,
};
use crate::base::arrays::map_each;
use crate::base::error::Result;
use crate::base::memory::check_fits;
use crate::base::threads::Interrupt;
use crate::model::Model;
use crate::model::nodes::Label;
use crate::network::sums::{Blocks, Meter, any_order, draw, mix};
use crate::solve::{Progress, Solution, Solver, Status};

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
/// Where two costs of a clique differ by more than this, neither messages nor chains are likely to
/// leave the valley that they start in. Chains then start from a solve, with that share of the time.
const COLD_SPREAD: f64 = 12.0;
const SOLVE_SHARE: f64 = 0.6;
/// The nanoseconds that merging takes for each probability. The chains end that much earlier.
const MERGE_NANOS: u64 = 15;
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
        let solved = solve_for_start(model, forbids, interrupt)?;
        let solved = solved.filter(|found| found.energy < f64::INFINITY);
        solved.iter().for_each(|found| estimate.bracket(model, found));
        let start = solved.map(|found| Vec::from_iter(found.labels));
        let work = self.work(chains, start.is_some(), interrupt);
        let work = work.filter(|_| !forbids || start.is_some());
        let meter = &mut Meter::new(interrupt, u64::MAX);
        let layout =
            work.map(|_| Layout::new(model, self.degrees, interrupt)).transpose()?.flatten();
        check_wanted(interrupt)?;
        check_working_memory(model)?;
        check_fits("the samples", 3.0 * (count * model.node_count() * size_of::<Label>()) as f64)?;
        let rng = |index: usize| SmallRng::seed_from_u64(mix(mix(seed) ^ index as u64));
        let start_from = |rng: &mut SmallRng| {
            start.clone().unwrap_or_else(|| draw_rows(&estimate.probabilities, model.labels(), rng))
        };
        let Some((layout, work)) = layout.zip(work) else {
            let mut samples = Vec::new();
            for index in (0..count).filter(|_| !forbids || start.is_some()) {
                check_wanted(interrupt)?;
                samples.append(&mut start_from(&mut rng(index)));
            }
            estimate.samples = samples;
            return Ok(());
        };
        let slice = self.elimination.and_then(|it| Some((it, it.slice.as_ref()?)));
        let order = slice.filter(|(it, _)| it.order.is_none());
        let order = order.and_then(|(_, slice)| any_order(&slice.network, meter).ok());
        let blocks = slice.and_then(|(it, slice)| {
            let order = it.order.as_ref().or(order.as_ref())?;
            Some((Blocks::new(&slice.network, order, it.tables.free.len()), &it.tables, slice))
        });
        let own =
            (size_of::<f64>() * model.labels() + 16) * model.node_count() + layout.strip_bytes();
        check_fits("the chains", (chains * own) as f64)?;
        let merging = Duration::from_nanos(MERGE_NANOS * estimate.probabilities.len() as u64);
        let interrupt = &interrupt.earlier(merging);
        let plan = Plan { layout: &layout, blocks, binds, work, interrupt, start: Instant::now() };
        let chains = map_each(0..chains, |index| {
            let mut rng = rng(index);
            let wanted = (count + chains - 1 - index) / chains;
            // Overlapping cliques make messages far too sure, and their regions take long to melt.
            let labels = match start.is_some() || is_pairwise(model) {
                true => start_from(&mut rng),
                false => draw_rows(&layout.unary, layout.width, &mut rng),
            };
            Chain::new(&plan, labels, rng).map(|chain| chain.run(wanted))
        });
        check_wanted(interrupt)?;
        merge(model, estimate, chains.into_iter().collect::<Result<_>>()?, binds);
        Ok(())
    }

    /// The work for each chain, if sampling is worth starting.
    fn work(&self, chains: usize, has_start: bool, interrupt: &Interrupt) -> Option<u64> {
        let (model, width) = (self.model, self.model.labels() as f64);
        let sites = self.degrees.iter().filter(|&&degree| degree > 0);
        let sweep: f64 = sites.map(|&at| 20.0 + 10.0 * width + 10.0 * f64::from(at)).sum();
        let is_needed = self.draws.0 > 0 || has_start || !is_pairwise(model);
        if let Some(left) = interrupt.time_left() {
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

fn is_pairwise(model: &Model) -> bool {
    model.terms.iter().all(|term| term.cliques.largest() <= 2)
}

/// A label from each row of weights.
fn draw_rows(weights: &[f64], width: usize, rng: &mut SmallRng) -> Vec<Label> {
    let draw =
        |row: &[f64]| draw(row.iter().copied(), rng.random::<f64>() * row.iter().sum::<f64>());
    weights.chunks(width).map(draw).map(|label| label as Label).collect()
}

/// A solve, if the chains need one: for a cold model, or for a labelling of finite energy.
fn solve_for_start(
    model: &Model,
    forbids: bool,
    interrupt: &Interrupt,
) -> Result<Option<Solution>> {
    let mut until_found = |now: &Progress| match now.energy < f64::INFINITY {
        true => ControlFlow::Break(()),
        false => ControlFlow::Continue(()),
    };
    let is_cold = model.terms.iter().any(|term| term.summary.spread > COLD_SPREAD);
    let solve = || solve_until(model, 0.0, &sooner(interrupt, SOLVE_SHARE));
    let mut found = (is_cold && !interrupt.is_due()).then(solve).transpose()?;
    let is_open =
        |found: &Solution| found.energy == f64::INFINITY && found.status != Status::Infeasible;
    if forbids && found.as_ref().is_none_or(is_open) {
        let options = solve_options(interrupt);
        found = Some(Solver::default().solve(model, &options, Some(&mut until_found))?);
    }
    match found {
        Some(Solution { status: Status::Infeasible, .. }) => Err(probability_zero()),
        found => Ok(found),
    }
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
