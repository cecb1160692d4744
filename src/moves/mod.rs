//! Graph-cut moves, from coarse to fine. See docs/moves.md.

mod balloon;
mod binary;
mod bound;
mod clusters;
mod contraction;
mod convex;
mod descent;
mod graph;
mod groups;
mod growth;
mod kinds;
mod labelling;
mod level;
mod pairs;
mod persistency;
mod sample;
mod trial;
mod tuning;

use std::mem::take;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use self::balloon::Balloon;
use self::bound::FlowBound;
pub use self::bound::Round;
use self::convex::Steps;
use self::descent::{Descent, Tools};
use self::kinds::Move;
pub use self::level::applies;
use self::level::{Level, Unary};
use self::pairs::Pairs;
pub use self::persistency::{Persistent, persistent};
pub use self::sample::has_weak_unaries;
use self::trial::Trials;
use self::tuning::{BAND, BONUS, HEADROOM, MAX_BATCH, MAX_KEPT_FLOWS, PAIRS_PER_LABEL, work};
use crate::base::arrays::map_each;
use crate::base::error::Result;
use crate::base::threads::Interrupt;
use crate::cut::Scale;
use crate::model::Model;
use crate::model::nodes::Label;

/// The moves on one model, around the best labelling that they know.
pub struct Moves<'a> {
    model: &'a Model,
    level: Level<'a>,
    steps: Option<Steps>,
    best: Descent,
    trials: Trials<'a>,
    /// Those of the present round that are still to come.
    balloons: Vec<Balloon>,
    bound: Option<FlowBound>,
    tools: Tools,
    /// The energy above the floor: as last told, and when the scale was chosen.
    excess: f64,
    ceiling: f64,
    random: SmallRng,
    has_swaps: bool,
}

/// The nodes whose `new` labels are not their `old` ones.
fn differences(old: &[Label], new: &[Label]) -> Vec<(u32, Label)> {
    let all = (0..).zip(new.iter().copied()).zip(old);
    all.filter(|((_, new), old)| new != *old).map(|each| each.0).collect()
}

impl<'a> Moves<'a> {
    /// Moves from `labels`, whose energy is at most `excess` above the floor or is infinite. The
    /// model must be one that [`applies`]. With `keeps_flows`, a move starts from its last flow.
    ///
    /// Every method may fail once `interrupt` is due. Only the labels are of use after a failure.
    pub fn new(
        model: &'a Model,
        (labels, excess): (&[Label], f64),
        keeps_flows: bool,
        interrupt: &Interrupt,
    ) -> Result<Self> {
        let (level, steps) = (Level::of_model(model, interrupt)?, Steps::of(model));
        let mut random = SmallRng::seed_from_u64(0);
        let only_jumps = steps.as_ref().is_some_and(Steps::need_only_jumps);
        let labels = labels.iter().zip(0..).map(|(&label, node)| level.own_label(node, label));
        let mut best = Descent::new(&level, labels.collect(), if only_jumps { 0 } else { BAND })?;
        if !only_jumps {
            best.add_moves(Move::expansions(&level, &mut random));
            best.keeps_flows = keeps_flows && level.labels <= MAX_KEPT_FLOWS;
        }
        if steps.is_some() {
            best.add_moves([1, -1].map(Move::Jump));
        }
        let costs = model.node_count() * model.labels();
        let work = work::ARC * level.graph.total() as u64 + 4 * costs as u64;
        let (scale, interrupt) = (Scale::new(HEADROOM * excess), interrupt.clone());
        Ok(Self {
            model,
            level,
            steps,
            best,
            trials: Trials::default(),
            balloons: Vec::new(),
            bound: None,
            tools: Tools { scale, interrupt, work, workspaces: Default::default() },
            excess,
            ceiling: excess,
            random,
            has_swaps: only_jumps,
        })
    }

    pub fn labels(&self) -> Vec<Label> {
        self.to_model(self.best.labels())
    }

    fn to_model(&self, labels: &[Label]) -> Vec<Label> {
        labels.iter().zip(0..).map(|(&label, node)| self.level.model_label(node, label)).collect()
    }

    /// The work since the last call.
    pub fn take_work(&mut self) -> u64 {
        take(&mut self.tools.work)
    }

    /// How many times the labelling has changed.
    pub fn changes(&self) -> u64 {
        self.best.changes
    }

    /// Takes what is better in one of the model's labellings.
    pub fn follow(&mut self, labels: &[Label]) -> Result<()> {
        let own = labels.iter().zip(0..).map(|(&label, node)| self.level.own_label(node, label));
        let changes = self.open(differences(self.best.labels(), &Vec::from_iter(own)));
        self.best.offer(&self.level, changes, &mut self.tools).map(drop)
    }

    /// Takes note of the energy above the floor, and makes the cuts' unit finer if it has fallen far.
    pub fn rescale(&mut self, excess: f64) {
        self.excess = excess;
        if HEADROOM * excess < self.ceiling {
            let scale = Scale::new(HEADROOM * excess);
            self.best.rescale(self.tools.scale, scale);
            (self.ceiling, self.tools.scale) = (excess, scale);
        }
    }

    /// Those of `changes` that give a node another label that is open.
    fn open(&self, mut changes: Vec<(u32, Label)>) -> Vec<(u32, Label)> {
        changes.retain(|&(node, label)| {
            self.best.labels()[node as usize] != label && self.level.is_open(node, label)
        });
        changes
    }

    /// Whether labellings from scratch can differ, as they cannot with jumps alone.
    pub fn has_trials(&self) -> bool {
        !self.steps.as_ref().is_some_and(Steps::need_only_jumps)
    }

    /// Goes on with a labelling from scratch for about `work`. Once it is finished, it is fused
    /// with the best, and the call returns true.
    pub fn try_afresh(&mut self, work: u64) -> Result<bool> {
        if !self.has_trials() {
            if self.steps.as_ref().is_some_and(|steps| steps.are_relative) {
                let labels = growth::grow(&self.level, &mut self.tools)?;
                self.adopt(labels, 0.0)?;
            }
            return Ok(true);
        }
        loop {
            match self.trials.advance(&self.level, &mut self.random, &mut self.tools)? {
                None if self.tools.work >= work => return Ok(false),
                None => {}
                Some(labels) => {
                    // A labelling that is twice as dear is a mere guess, not worth fusing with.
                    let changes = differences(self.best.labels(), &labels);
                    let is_new = 4 * changes.len() > labels.len();
                    if !is_new || !self.adopt(labels, self.excess / 2.0)? {
                        self.fuse(changes)?;
                    }
                    return Ok(true);
                }
            }
        }
    }

    /// Replaces the best labelling if `labels` gain more than `enough`, and returns whether they do.
    fn adopt(&mut self, labels: Vec<Label>, enough: f64) -> Result<bool> {
        let energy = |labels| self.model.energy_of(&self.to_model(labels));
        let is_better = energy(&labels) + enough < energy(self.best.labels());
        self.tools.work += work::LOOK * self.model.memberships() as u64;
        if is_better {
            self.best.replace(&self.level, labels)?;
        }
        Ok(is_better)
    }

    /// Takes the best parts of `changes`, whose own bands are done, and mends where they meet the rest.
    fn fuse(&mut self, changes: Vec<(u32, Label)>) -> Result<()> {
        let had_bands = self.best.has_bands();
        self.best.offer(&self.level, self.open(changes.clone()), &mut self.tools)?;
        // A whole region ends where the two labellings agree, so it leaves nothing to mend.
        if !had_bands {
            self.best.forget_bands();
        }
        let fusion = Move::Fusion(self.open(changes));
        self.best.make(&self.level, fusion, &mut self.tools)?;
        while self.best.has_bands() {
            self.best.advance(&self.level, &mut self.tools)?;
        }
        Ok(())
    }

    /// Whether [`Self::inflate`] applies. Under Potts costs a seam is as good for any two labels, so
    /// it seldom needs others to move with it.
    pub fn has_balloons(&self) -> bool {
        let is_potts = matches!(self.level.pairs, Pairs::Weighted { table: None, .. });
        self.trials.first_level().is_some() && !is_potts
    }

    /// Tries the next few balloons, and returns whether they were the last of a round.
    pub fn inflate(&mut self, most_work: u64) -> Result<bool> {
        let Self { level, best, trials, balloons, tools, random, excess, .. } = self;
        let Some(coarse) = trials.first_level() else { return Ok(true) };
        let above = Descent::new(&coarse.level, coarse.majorities(best.labels())?, 0)?;
        if balloons.is_empty() {
            let pairs = kinds::meeting(&coarse.level, above.labels());
            let pairs = pairs.take(PAIRS_PER_LABEL * level.labels);
            balloons.extend(pairs.flat_map(|[a, b]| [[a, b], [b, a]]).map(|[winner, loser]| {
                let factor = BONUS.0 * BONUS.1.powf(random.random_range(-1.0..1.0));
                Balloon { winner, loser, bonus: factor * *excess, most_work }
            }));
        }
        let batch = balloons.drain(..MAX_BATCH.min(balloons.len()));
        let outcomes = map_each(Vec::from_iter(batch), |balloon| {
            let mut own = Tools { work: 0, ..tools.clone() };
            let changes = balloon.escape((level, best.labels()), (coarse, &above), &mut own);
            changes.map(|changes| (changes, own.work))
        });
        for outcome in outcomes {
            let (changes, work) = outcome?;
            self.tools.work += work;
            self.fuse(changes)?;
        }
        Ok(self.balloons.is_empty())
    }

    /// Frees what can be made again, so that other engines have room.
    pub fn release_memory(&mut self) {
        self.tools.workspaces = Default::default();
        self.trials.release_memory();
    }

    /// The labelling from scratch that is under way.
    pub fn unfinished(&self) -> Option<Vec<Label>> {
        Some(self.to_model(&self.trials.unfinished(&self.level)?))
    }

    /// Makes moves from the best labelling for about `work`, or until none gains.
    pub fn descend(&mut self, work: u64) -> Result<()> {
        while self.tools.work < work && !self.best.is_settled() {
            self.best.advance(&self.level, &mut self.tools)?;
            if self.best.is_settled() && self.best.was_inexact && !self.has_swaps {
                self.best.add_moves(Move::swaps(&self.level, self.best.labels()));
                self.has_swaps = true;
            }
        }
        Ok(())
    }

    /// Whether no move gains.
    pub fn is_settled(&self) -> bool {
        self.best.is_settled()
    }

    /// How many times every move on the whole model has had its turn.
    pub fn cycles(&self) -> usize {
        self.best.cycles
    }

    /// How far below the best labelling the optimum can be, if jumps have shown that. Its energy is
    /// `ceiling` above the floor, and if that allows a finer unit, the jumps are to be made again.
    pub fn convex_margin(&mut self, ceiling: f64) -> Option<f64> {
        let error = self.steps.as_ref()?.convex_within.filter(|_| ceiling.is_finite())?;
        self.rescale(ceiling);
        let rounded = (self.level.nodes() + self.level.graph.total()) as i128;
        let gain = self.tools.scale.cost(self.best.most_gain()? + rounded);
        Some(convex::margin(self.level.labels, gain, error))
    }

    /// Whether [`Self::raise_bound`] applies.
    pub fn has_bound(&self) -> bool {
        self.best.keeps_flows
            && self.level.groups.len() == 0
            && !matches!(self.level.unary, Unary::ByValue(_))
    }

    /// Goes on with a round of flows for about `work`, and returns whether it has ended.
    pub fn raise_bound(&mut self, round: Round, work: u64) -> Result<bool> {
        self.trials.release_memory();
        let Self { level, best, tools, .. } = self;
        let bound = match &mut self.bound {
            Some(bound) => bound,
            None => {
                let (labels, flows) = (best.labels().to_vec(), best.take_flows(level));
                self.bound.insert(FlowBound::new(level, labels, flows, tools)?)
            }
        };
        while !bound.advance(level, round, tools)? {
            if tools.work >= work {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The flows' bound without the model's constant, and the margin that it allows for rounding.
    pub fn certify(&mut self) -> Result<[f64; 2]> {
        let Some(bound) = &self.bound else { return Ok([f64::NEG_INFINITY, 0.0]) };
        bound.certify(&self.level, &mut self.tools)
    }

    /// Ends the flows. Returns a function that adds to a row what a term's pairs give a node.
    pub fn take_bound(&mut self) -> Option<impl Fn(usize, u32, &mut [f64]) + Sync> {
        self.release_memory();
        let (bound, level, mut end) = (self.bound.take()?, &self.level, 0);
        let edges = self.model.terms.iter().map(|term| {
            let count = (0..term.cliques.count()).filter(|&at| term.weights.at(at) != 0.0).count();
            end += count;
            end - count..end
        });
        let edges = Vec::from_iter(edges);
        Some(move |term: usize, node, row: &mut [f64]| {
            bound.add_amounts(level, node, &edges[term], row)
        })
    }
}
