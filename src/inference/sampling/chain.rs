//! One Markov chain, and the averages that it gathers.

use std::time::Instant;

use rand::rngs::SmallRng;

use super::layout::Layout;
use super::strips::State;
use crate::base::error::Result;
use crate::base::threads::Interrupt;
use crate::inference::conditionals::Conditionals;
use crate::inference::exact::{Tables, rows};
use crate::model::nodes::Label;
use crate::network::sums::{Blocks, Meter, Metered, Slice};

/// The share of a run that averages leave out. After it, a step's weight grows with its time, so
/// that a slow start fades quickly.
const BURN_IN: f64 = 0.05;
/// The share of a run before its first sample.
const SAMPLES_BEGIN: f64 = 0.3;
/// The energy is taken after every so many steps, since it costs a good part of a sweep.
const ENERGY_INTERVAL: usize = 3;
/// Strips with long runs mix slowly. Averaging only every third sweep saves 30% and loses nothing.
const TALLY_INTERVAL: usize = 3;
/// Blocks get this much work for each unit that strips get.
const BLOCK_WORK: u64 = 4;

/// What all chains share.
pub struct Plan<'a> {
    pub layout: &'a Layout<'a>,
    pub blocks: Option<(Blocks<'a>, &'a Tables, &'a Slice)>,
    /// Whether labellings at or above the model's ceiling must be left out.
    pub binds: bool,
    pub work: u64,
    pub interrupt: &'a Interrupt,
    pub start: Instant,
}

/// Weighted sums over a chain's steps.
pub struct Tally {
    /// A row for each node.
    pub sums: Vec<f64>,
    pub energies: Vec<f64>,
    pub energy_weight: f64,
    pub energy_count: usize,
    /// The logarithm of the largest sum over some labellings that was seen.
    pub log_sum: f64,
    pub samples: Vec<Label>,
}

impl Tally {
    pub fn absorb(&mut self, other: &Self) {
        let sums = self.sums.iter_mut().chain(&mut self.energies);
        sums.zip(other.sums.iter().chain(&other.energies)).for_each(|(sum, other)| *sum += other);
        self.energy_weight += other.energy_weight;
        self.energy_count += other.energy_count;
    }
}

pub struct Chain<'a> {
    plan: &'a Plan<'a>,
    state: State<'a>,
    /// The latest labelling below a ceiling that binds.
    allowed: Vec<Label>,
    tally: Tally,
}

impl<'a> Chain<'a> {
    /// `labels` must have a finite energy.
    pub fn new(plan: &'a Plan<'a>, labels: Vec<Label>, rng: SmallRng) -> Result<Self> {
        let model = plan.layout.model;
        let tally = Tally {
            sums: rows(model)?,
            energies: vec![0.0; model.share_count()],
            energy_weight: 0.0,
            energy_count: 0,
            log_sum: f64::NEG_INFINITY,
            samples: Vec::new(),
        };
        let allowed = if plan.binds { labels.clone() } else { Vec::new() };
        Ok(Self {
            plan,
            state: State::new(plan.layout, Conditionals::new(model, labels)?, rng),
            allowed,
            tally,
        })
    }

    /// Runs until the plan's work or time is used, and takes `wanted` samples on the way.
    pub fn run(mut self, wanted: usize) -> Tally {
        let plan = self.plan;
        let (meter, mut block_work, mut taken) = (&mut Meter::new(plan.interrupt, plan.work), 0, 0);
        let (mut sweeps, mut sweep_work) = (0, 1);
        for step in 0.. {
            let before = meter.spent();
            let by_time = plan.interrupt.share_used_since(plan.start);
            let progress = by_time.max(before as f64 / plan.work as f64).min(1.0);
            let weight = (progress - BURN_IN).max(0.0);
            let own_weight = if plan.binds { 0.0 } else { weight };
            let is_block = plan.blocks.is_some() && block_work < BLOCK_WORK * (before - block_work);
            let done = if is_block {
                // A block counts for as many sweeps as blocks take the work of, on average.
                let worth =
                    1.0 + block_work as f64 / (step - sweeps + 1) as f64 / sweep_work as f64;
                self.resample_block(own_weight * worth, meter)
            } else {
                let axes = &plan.layout.axes;
                sweeps += 1;
                let strips = &axes[sweeps % axes.len()];
                let is_counted = strips.longest_run <= 2 || sweeps % TALLY_INTERVAL == 0;
                let weight = if is_counted { own_weight } else { 0.0 };
                let swept = self.state.sweep(strips, weight, &mut self.tally.sums, meter);
                swept.and_then(|()| self.state.swap_labels(meter))
            };
            if done.and_then(|()| meter.spend(100)).is_err() {
                break;
            }
            match is_block {
                true => block_work += meter.spent() - before,
                false => sweep_work = meter.spent() - before,
            }
            if plan.binds || step % ENERGY_INTERVAL == 0 {
                self.observe(weight);
            }
            let due = (progress - SAMPLES_BEGIN) / (1.0 - SAMPLES_BEGIN) * wanted as f64;
            while (taken as f64) < due.min(wanted as f64) {
                self.take_sample();
                taken += 1;
            }
        }
        (taken..wanted).for_each(|_| self.take_sample());
        self.tally
    }

    fn take_sample(&mut self) {
        let labels = if self.plan.binds { &self.allowed } else { &self.state.now.labels };
        self.tally.samples.extend_from_slice(labels);
    }

    /// Adds the labelling's energies to the averages and, under a ceiling, its labels too.
    fn observe(&mut self, weight: f64) {
        let (model, labels, tally) =
            (self.plan.layout.model, &self.state.now.labels, &mut self.tally);
        let shares = model.energies_of(labels);
        let energy: f64 = shares.iter().sum();
        if energy >= model.ceiling {
            return;
        }
        tally.log_sum = tally.log_sum.max(-energy);
        tally.energies.iter_mut().zip(shares).for_each(|(sum, share)| *sum += weight * share);
        tally.energy_weight += weight;
        tally.energy_count += usize::from(weight > 0.0);
        if self.plan.binds {
            self.allowed.copy_from_slice(labels);
            let rows = tally.sums.chunks_mut(model.labels());
            rows.zip(labels).for_each(|(row, &label)| row[label as usize] += weight);
        }
    }

    fn resample_block(&mut self, weight: f64, meter: &mut Meter) -> Metered {
        let Some((blocks, tables, slice)) = &self.plan.blocks else { return Ok(()) };
        let mut labels = tables.encode(&self.state.now.labels);
        slice.project_labels(&mut labels);
        let Some(found) = blocks.resample(&mut labels, &mut self.state.rng, meter)? else {
            return Ok(());
        };
        slice.lift_labels(&mut labels);
        self.state.now.labels = tables.decode(&labels);
        self.state.now.recount();
        let found = slice.lift(&tables.network, found);
        tables.add_probabilities(&found.probabilities, weight, &mut self.tally.sums);
        if !self.plan.binds {
            self.tally.log_sum = self.tally.log_sum.max(found.log_z - tables.constant());
        }
        Ok(())
    }
}
