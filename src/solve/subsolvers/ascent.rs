//! Raising the bound: damped averaging with momentum, smoothed once the plain form stalls.

use std::mem::take;
use std::time::Instant;

use super::Subsolver;
use crate::base::error::Result;
use crate::base::schedule::{Claim, Step};
use crate::dual::{Momentum, UpdateRule};
use crate::slave::Direction;
use crate::solve::relaxation::Turn;
use crate::solve::run::Run;
use crate::solve::tuning::ascent::*;

/// A turn of the ascent is one or more *stages* of iterations, each ended by a rounding.
#[derive(Default)]
pub struct Ascent {
    momentum: Momentum,
    /// The length of a stage; 0 before the first.
    iterations: usize,
    /// The temperature that the next stage starts from; 0 for plain averaging.
    temperature: f32,
    turns: usize,
    stages: usize,
    smoothed_turns: usize,
    /// Whether the active blocks are known before any rounding.
    is_warm: bool,
    /// The last rounding's excess, and whether it was well below that of the turn before.
    excess: f64,
    is_closing_in: bool,
    /// Whether that rounding came after a single iteration, and so is easy to beat.
    follows_short_turn: bool,
    /// What the bound gained in the first turn that started from a certificate, and in the last,
    /// and its best value.
    first_gain: f64,
    last_gain: f64,
    value: f64,
}

impl Subsolver<'_> for Ascent {
    fn name(&self) -> &'static str {
        "ascent"
    }

    fn claim(&self, _: &Run) -> Claim {
        Claim::Share(1.0)
    }

    /// Ends with a certificate.
    fn step(&mut self, run: &mut Run) -> Result<Step> {
        let step = run.on_relaxation(|turn| {
            if self.iterations == 0 {
                self.is_warm = turn.relaxation.is_warm;
                let is_long = turn.relaxation.sweep_work() > LONG_SWEEP && !self.is_warm;
                self.iterations = if is_long { 1 } else { FIRST_ITERATIONS };
                self.value = f64::NEG_INFINITY;
            }
            let finished = self.stages(turn);
            let value = turn.certify()?.unwrap_or(self.value);
            self.adapt(value - self.value, turn.run.gap());
            self.value = self.value.max(value);
            turn.relaxation.is_closing_in = self.is_closing_in;
            turn.end_if_cut_short(finished);
            Ok(())
        })?;
        Ok(Step { outlook: (self.turns <= 1).then_some(OUTLOOK), ..step })
    }

    fn has_more_to_try(&self) -> bool {
        self.smoothed_turns == 0
    }
}

impl Ascent {
    /// Sets up the next turn, given what this one has gained.
    fn adapt(&mut self, gain: f64, gap: f64) {
        if self.iterations < FIRST_ITERATIONS {
            (self.iterations, self.is_closing_in, self.follows_short_turn) =
                (FIRST_ITERATIONS, true, true);
            return;
        }
        (self.turns, self.follows_short_turn) = (self.turns + 1, false);
        if self.turns == 2 {
            self.first_gain = gain;
        }
        let usual = self.first_gain.min(gap);
        let is_finishing =
            gain < FINISHING * std::mem::replace(&mut self.last_gain, gain) && gain > SPENT * usual;
        let has_paid = gain > STALLED * usual || is_finishing;
        if self.temperature > 0.0 {
            self.temperature *= COOLING_AFTER[usize::from(gain <= 0.0)];
            if self.temperature < LEAST_TEMPERATURE {
                self.temperature = REHEATED;
            }
            self.smoothed_turns += 1;
            self.iterations = (self.iterations + self.iterations / LENGTHENING).min(MAX_ITERATIONS);
        } else if self.turns > 1 && !self.is_closing_in && !has_paid {
            (self.temperature, self.iterations) = (FIRST_TEMPERATURE, SMOOTHED_ITERATIONS);
        }
    }

    fn stages(&mut self, turn: &mut Turn) -> Option<()> {
        let all = turn.relaxation.all.clone();
        if !turn.relaxation.dual.is_coupled() {
            turn.relaxation.dual.average(
                &all,
                Direction::Reverse,
                &UpdateRule::PLAIN,
                &turn.run.interrupt,
            )?;
            return turn.round(&all).map(drop);
        }
        // A gap that the last rounding does not account for lies in blocks thought to be settled.
        let is_accounted_for =
            take(&mut self.is_warm) || turn.run.gap() <= EXCESS_SLACK * self.excess;
        let mut looks_everywhere = !is_accounted_for;
        let (budget, last) =
            (2 * self.iterations as u64 * turn.relaxation.dual.work(&all), self.excess);
        while looks_everywhere || !turn.relaxation.active.is_empty() {
            let is_wide = take(&mut looks_everywhere)
                || turn.relaxation.active.len() > all.len() / FEW_BLOCKS;
            let blocks = if is_wide { all.clone() } else { turn.relaxation.active.clone() };
            let whole = if turn.relaxation.dual.is_one_batch() { &all } else { &blocks };
            let mut batches = turn.relaxation.dual.batches(whole, self.stages).into_iter();
            self.stages += 1;
            let mut visited = blocks.clone();
            let finished = batches.try_for_each(|batch| {
                turn.on_batch(&batch, |turn| self.iterate(turn, &batch, &blocks, &mut visited))
            });
            visited.sort_unstable();
            visited.dedup();
            self.excess = turn.round(&visited)?;
            finished?;
            self.is_closing_in =
                self.excess < last / CLOSING_IN[usize::from(self.follows_short_turn)];
            if self.temperature > 0.0 || turn.work >= budget {
                break;
            }
        }
        Some(())
    }

    /// Iterates on those of `blocks` that are in `batch`, and adds any others to `visited`.
    ///
    /// A smoothed stage cools down and ends with plain iterations, which settle the bound. Plain
    /// iterations follow the disagreement from block to block, and go on for longer if it is small.
    fn iterate(
        &mut self,
        turn: &mut Turn,
        batch: &[usize],
        blocks: &[usize],
        visited: &mut Vec<usize>,
    ) -> Option<()> {
        let mut open: Vec<usize> =
            batch.iter().copied().filter(|block| blocks.binary_search(block).is_ok()).collect();
        let smoothed =
            if self.temperature > 0.0 { self.iterations - self.iterations / PLAIN_END } else { 0 };
        let mut budget = self.iterations as u64
            * turn.relaxation.dual.work(if smoothed > 0 { &open } else { batch });
        self.momentum.turn_to(batch);
        if smoothed > 0 {
            self.momentum.restart();
        }
        let (started, mut iteration) = (Instant::now(), 0);
        while iteration < MOST_STRETCH * self.iterations && budget > 0 && !open.is_empty() {
            let temperature = if iteration < smoothed {
                self.temperature * COOLING.powf(iteration as f32 / smoothed as f32)
            } else {
                0.0
            };
            let rule = UpdateRule {
                damping: if temperature > 0.0 || self.turns == 0 { DAMPING } else { LATE_DAMPING },
                temperature,
                ..UpdateRule::PLAIN
            };
            turn.relaxation.dual.accelerate(&open, &rule, &mut self.momentum, &turn.interrupt)?;
            let begun = Instant::now();
            let disagreements =
                turn.relaxation.dual.average(&open, Direction::Reverse, &rule, &turn.interrupt)?;
            if self.value == f64::NEG_INFINITY && iteration < 3 {
                // Until one has been timed, a certificate is taken to cost a pass over all
                // blocks. The first passes are slower, since they touch new memory.
                let pass = begun.elapsed().mul_f64(
                    turn.relaxation.dual.work(&turn.relaxation.all) as f64
                        / turn.relaxation.dual.work(&open).max(1) as f64,
                );
                turn.run.certifying = if iteration < 2 { pass / 2 } else { pass };
                turn.interrupt = turn.run.early_interrupt();
            }

            turn.charge(&open, WALKS[usize::from(temperature > 0.0)]);
            budget = budget.saturating_sub(turn.relaxation.dual.work(&open));
            if iteration >= smoothed {
                visited.extend_from_slice(&open);
                open = turn.relaxation.dual.unsettled(&open, &disagreements, batch);
            }
            // Smoothing that a time limit cuts off would leave a worse bound than it found.
            let due = turn.interrupt.share_used_since(started) * self.iterations as f64;
            iteration = (due as usize).min(smoothed).max(iteration + 1);
        }
        Some(())
    }
}
