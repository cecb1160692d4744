//! Lowering the energy: reinforced runs, whose labellings are fused with the best.
//!
//! Where the relaxation is loose, beliefs tie and rounding goes wrong. A reinforced run goes on
//! averaging, but adds a little of each node's belief to its unary at every sweep, until the slaves
//! agree. That changes the problem, so the multipliers are restored afterwards.

use std::time::Instant;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::Subsolver;
use crate::base::error::Result;
use crate::base::schedule::{Claim, Step};
use crate::base::threads::Interrupt;
use crate::dual::{Dual, Narrowed, Rounded, UpdateRule};
use crate::model::Model;
use crate::model::nodes::Label;
use crate::primal::Pool;
use crate::slave::Direction;
use crate::solve::relaxation::{Relaxation, Turn};
use crate::solve::run::Run;
use crate::solve::tuning::ascent::{FEW_BLOCKS, MERGE_SPAN};
use crate::solve::tuning::reinforcement::*;

pub struct Reinforcement {
    pool: Pool,
    random: SmallRng,
    done: usize,
    passes: usize,
}

/// How one reinforced run goes.
struct ReinforcedRun {
    passes: usize,
    direction: Direction,
    damping: f32,
    /// At first: the share of a belief that a sweep adds, and the most that it adds.
    rate: f32,
    push: f32,
    /// What the incumbent's label is made cheaper by at each node. With a bias, a run changes only
    /// what gains clearly, in separate places that are easy to merge.
    bias: f32,
    /// The share of work for the fusion.
    fusion: f32,
}

/// What a reinforced run has found.
struct Found {
    /// Where its labels differ from the best.
    changes: Vec<(u32, Label)>,
    /// The labels that came close.
    shortlist: Vec<(u32, Label)>,
    work: u64,
    span: u64,
    /// The work that the fusion may take.
    budget: u64,
}

impl Default for Reinforcement {
    fn default() -> Self {
        Self {
            pool: Pool::default(),
            random: SmallRng::seed_from_u64(0),
            done: 0,
            passes: FIRST_PASSES,
        }
    }
}

impl Subsolver<'_> for Reinforcement {
    fn name(&self) -> &'static str {
        "reinforcement"
    }

    fn claim(&self, run: &Run) -> Claim {
        match &run.relaxation {
            Some(Relaxation { active, is_closing_in: false, .. }) if !active.is_empty() => {
                Claim::Share(1.0)
            }
            _ => Claim::Idle,
        }
    }

    fn step(&mut self, run: &mut Run) -> Result<Step> {
        let (reinforced, energy) = (self.next_run(run.model), run.best.energy);
        let step = run.on_relaxation(|turn| {
            let finished = match self.narrow(turn, &reinforced)? {
                // Beliefs differ less among shortlisted labels, so the full rate would freeze them.
                Some(narrowed) => self.run_narrowed(
                    turn,
                    &ReinforcedRun { rate: reinforced.rate / 2.0, ..reinforced },
                    narrowed,
                ),
                None => self.run_in_place(turn, &reinforced),
            };
            turn.relaxation.has_been_reinforced = true;
            turn.end_if_cut_short(finished);
            Ok(())
        })?;
        self.done += 1;
        let has_paid = energy - run.best.energy > ENOUGH * run.gap();
        if !has_paid {
            self.passes = (self.passes + self.passes / LENGTHENING).min(MAX_PASSES);
        }
        Ok(Step { outlook: (self.done == 1).then_some(OUTLOOK), ..step })
    }
}

impl Reinforcement {
    /// A copy with few labels, where that pays. Some runs see them all, to find what it misses.
    fn narrow(&self, turn: &Turn, reinforced: &ReinforcedRun) -> Result<Option<Narrowed>> {
        let (Relaxation { dual, all, active, .. }, run) = (&turn.relaxation, &turn.run);
        if (self.done + 1).is_multiple_of(WIDE_EVERY) || active.len() < all.len() / FEW_BLOCKS {
            return Ok(None);
        }
        dual.narrowed(run.model, &run.best.labels, reinforced.direction, &turn.interrupt)
    }

    fn run_narrowed(
        &mut self,
        turn: &mut Turn,
        reinforced: &ReinforcedRun,
        mut narrowed: Narrowed,
    ) -> Option<()> {
        let (blocks, best) = (turn.relaxation.active.clone(), vec![0; turn.run.best.labels.len()]);
        let interrupts = [&turn.interrupt, &turn.run.interrupt];
        let mut found = reinforced.run(&mut narrowed.dual, &blocks, &best, interrupts)?;
        narrowed.widen(&mut found.changes);
        narrowed.widen(&mut found.shortlist);
        turn.charge_all(3);
        self.take(turn, &blocks, found)
    }

    fn run_in_place(&mut self, turn: &mut Turn, reinforced: &ReinforcedRun) -> Option<()> {
        let active = turn.relaxation.active.clone();
        for batch in &turn.relaxation.dual.batches(&active, self.done) {
            let (best, interrupts) =
                (&turn.run.best.labels, [&turn.interrupt, &turn.run.interrupt]);
            let found = turn
                .relaxation
                .dual
                .with_rollback(batch, |dual| reinforced.run(dual, batch, best, interrupts))?;
            self.take(turn, batch, found)?;
        }
        Some(())
    }

    /// Merges and fuses a run's labels with the best.
    fn take(&mut self, turn: &mut Turn, blocks: &[usize], found: Found) -> Option<()> {
        let Found { changes, shortlist, work, span, budget } = found;
        let nodes = turn.relaxation.dual.nodes_of(blocks);
        turn.span += span + POOL_SPAN * nodes.len() as u64 + MERGE_SPAN * changes.len() as u64;
        let old = nodes.iter().map(|&node| (node, turn.run.best.labels[node as usize]));
        self.pool.remember(turn.run.model, old.chain(shortlist).chain(changes.iter().copied()));
        turn.adopt(blocks, changes);
        let Run { model, best, interrupt, .. } = turn.run;
        turn.work +=
            work + self.pool.fuse(model, best, &nodes, budget, &mut self.random, interrupt);
        (!turn.interrupt.is_due()).then_some(())
    }

    fn next_run(&mut self, model: &Model) -> ReinforcedRun {
        let fuses =
            self.done > 0 || model.terms.iter().all(|term| term.cliques.largest() <= SMALL_CLIQUE);
        let mut varied = |(usual, factor): (f32, f32)| match self.done {
            0 | 1 => usual,
            _ => usual * factor.powf(self.random.random_range(-1.0..1.0)),
        };
        let pace = FIRST_PASSES as f32 / self.passes as f32;
        let is_biased = !self.done.is_multiple_of(UNBIASED_EVERY);
        ReinforcedRun {
            passes: self.passes,
            direction: Direction::BOTH[self.done % 2],
            damping: varied(DAMPING),
            rate: varied(RATE[usize::from(is_biased)]) * pace.sqrt(),
            push: varied(LARGEST_PUSH) * pace,
            bias: if is_biased { varied(BIAS) * pace } else { 0.0 },
            fusion: if fuses { FUSION } else { 0.0 },
        }
    }
}

impl ReinforcedRun {
    /// Reinforces `blocks`. The first interrupt ends it early, and the second altogether.
    fn run(
        &self,
        dual: &mut Dual,
        blocks: &[usize],
        best: &[Label],
        [early, last]: [&Interrupt; 2],
    ) -> Option<Found> {
        let mut counted = [dual.work(blocks), dual.span(blocks)].map(|once| OTHER_WALKS * once);
        dual.bias_towards(blocks, best, self.bias);
        let direction = self.reinforce(dual, blocks, early, &mut counted);
        let [work, span] = counted;
        let changes = Rounded::changes(dual.round(blocks, direction, best, last)?).collect();
        let shortlist = (self.fusion > 0.0).then(|| dual.shortlist(blocks, SHORTLIST, early));
        let shortlist = shortlist.flatten().unwrap_or_default();
        Some(Found { changes, shortlist, work, span, budget: (work as f32 * self.fusion) as u64 })
    }

    /// Returns the direction that is due next. Most of the time is spent pushing gently, and the
    /// last passes force the ties that remain.
    fn reinforce(
        &self,
        dual: &mut Dual,
        batch: &[usize],
        interrupt: &Interrupt,
        [work, span]: &mut [u64; 2],
    ) -> Direction {
        let (mut open, mut direction) = (batch.to_vec(), self.direction);
        let (started, mut pass) = (Instant::now(), 0);
        while pass < self.passes {
            let growth = LAST_GROWTH.powf((pass as f32 / self.passes as f32).powi(3));
            let (reinforcement, belief_clip) = (self.rate * growth, self.push / self.rate * growth);
            let rule = UpdateRule {
                sweeps: SWEEPS,
                damping: self.damping,
                temperature: 0.0,
                reinforcement,
                belief_clip,
            };
            let Some(disagreements) = dual.average(&open, direction, &rule, interrupt) else {
                break;
            };
            *work += (SWEEPS as u64 + 1) * dual.work(&open);
            *span += (SWEEPS as u64 + 1) * dual.span(&open);
            if pass >= self.passes / WARM_UP {
                open = dual.unsettled(&open, &disagreements, batch);
            }
            // Near a time limit, a hurried run does better than one that is cut off.
            let due = (interrupt.share_used_since(started) * self.passes as f64) as usize;
            (pass, direction) = (due.max(pass + 1), direction.opposite());
        }
        direction
    }
}
