//! Graph-cut moves, from coarse to fine. See docs/moves.md.

mod binary;
mod bound;
mod clusters;
mod contraction;
mod convex;
mod descent;
mod graph;
mod groups;
mod kinds;
mod labelling;
mod level;
mod pairs;
mod persistency;
mod sample;
mod trial;

use std::mem::take;

use rand::SeedableRng;
use rand::rngs::SmallRng;

use self::bound::FlowBound;
use self::convex::Steps;
use self::descent::{Descent, Tools};
use self::kinds::Move;
pub use self::level::applies;
use self::level::{Level, Unary};
pub use self::persistency::{Persistent, persistent};
pub use self::sample::has_weak_unaries;
use self::trial::Trials;
use crate::base::error::Result;
use crate::base::threads::Interrupt;
use crate::cut::Scale;
use crate::model::Model;
use crate::model::nodes::Label;

pub fn knob(name: &str, default: f64) -> f64 {
    std::env::var(name).ok().and_then(|value| value.parse().ok()).unwrap_or(default)
}

/// Up to this many labels, each one's flow is kept, at eight bytes an edge.
const MAX_KEPT_FLOWS: usize = 16;
/// Costs count up to this many times the energy above the floor.
const HEADROOM: f64 = 4.0;

/// The moves on one model, around the best labelling that they know.
pub struct Moves<'a> {
    model: &'a Model,
    level: Level<'a>,
    steps: Option<Steps>,
    best: Descent,
    trials: Trials<'a>,
    bound: Option<FlowBound>,
    tools: Tools,
    /// The energy above the floor for which the scale was chosen.
    ceiling: f64,
    random: SmallRng,
    has_swaps: bool,
}

impl<'a> Moves<'a> {
    /// Moves from `labels`, whose energy is at most `ceiling` above the floor or is infinite. The
    /// model must be one that [`applies`]. With `keeps_flows`, a move starts from its last flow.
    ///
    /// Every method may fail once `interrupt` is due. Only the labels are of use after a failure.
    pub fn new(
        model: &'a Model,
        (labels, ceiling): (&[Label], f64),
        keeps_flows: bool,
        interrupt: &Interrupt,
    ) -> Result<Self> {
        let (level, steps) = (Level::of_model(model, interrupt)?, Steps::of(model));
        let (mut random, width) =
            (SmallRng::seed_from_u64(knob("SEED", 0.0) as u64), knob("WIDTH", 12.0) as usize);
        let only_jumps = steps.as_ref().is_some_and(Steps::need_only_jumps);
        let labels = labels.iter().zip(0..).map(|(&label, node)| level.own_label(node, label));
        let mut best = Descent::new(&level, labels.collect(), if only_jumps { 0 } else { width })?;
        if !only_jumps {
            best.add_moves(Move::expansions(&level, &mut random));
            best.keeps_flows = keeps_flows && level.labels <= MAX_KEPT_FLOWS;
        }
        if steps.is_some() {
            best.add_moves([1, -1].map(Move::Jump));
        }
        let work = (8 * level.graph.total() + 2 * model.node_count() * model.labels()) as u64;
        let (scale, interrupt) = (Scale::new(HEADROOM * ceiling), interrupt.clone());
        let tools = Tools { scale, interrupt, width, work, workspaces: Default::default() };
        let (trials, has_swaps) = (Trials::default(), only_jumps);
        Ok(Self {
            model,
            level,
            steps,
            best,
            trials,
            bound: None,
            tools,
            ceiling,
            random,
            has_swaps,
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
        let changes = self.differences(&Vec::from_iter(own));
        self.best.offer(&self.level, changes, &mut self.tools).map(drop)
    }

    /// Makes the unit of the cuts finer if the energy above the floor has fallen far.
    pub fn rescale(&mut self, ceiling: f64) {
        if HEADROOM * ceiling < self.ceiling {
            let scale = Scale::new(HEADROOM * ceiling);
            self.best.rescale(self.tools.scale, scale);
            (self.ceiling, self.tools.scale) = (ceiling, scale);
        }
    }

    fn differences(&self, labels: &[Label]) -> Vec<(u32, Label)> {
        let all = labels.iter().zip(self.best.labels()).zip(0..);
        let differing =
            all.filter(|((new, old), _)| new != old).map(|((&new, _), node)| (node, new));
        differing.filter(|&(node, label)| self.level.is_open(node, label)).collect()
    }

    /// Whether labellings from scratch can differ, as they cannot with jumps alone.
    pub fn has_trials(&self) -> bool {
        !self.steps.as_ref().is_some_and(Steps::need_only_jumps)
    }

    /// Goes on with a labelling from scratch for about `work`. Once it is finished, it is fused
    /// with the best, and the call returns true.
    pub fn try_afresh(&mut self, work: u64) -> Result<bool> {
        while self.tools.work < work && self.has_trials() {
            let found = self.trials.advance(&self.level, &mut self.random, &mut self.tools)?;
            let Some(labels) = found else { continue };
            self.best.offer(&self.level, self.differences(&labels), &mut self.tools)?;
            self.best.make(
                &self.level,
                Move::Fusion(self.differences(&labels)),
                &mut self.tools,
            )?;
            if self.trials.finished == 1 {
                // Its own bands are done.
                self.best.forget_bands();
            }
            while self.best.has_bands() {
                self.best.advance(&self.level, &mut self.tools)?;
            }
            return Ok(true);
        }
        Ok(false)
    }

    pub fn kick(&mut self, radius: usize) -> Result<()> {
        for label in 0..self.level.labels as Label {
            let (level, labels) = (&self.level, self.best.labels());
            let mut seeds = Vec::new();
            let all = knob("ALL", 0.0) > 0.0;
            for (&own, node) in labels.iter().zip(0..) {
                let mut others = level
                    .graph
                    .of(node)
                    .iter()
                    .map(|arc| labels[arc.head as usize])
                    .filter(|&l| l != own);
                let Some(first) = others.next() else { continue };
                let second = others.find(|&l| l != first);
                if (all || second.is_some())
                    && (own == label || first == label || second == Some(label))
                {
                    seeds.push(node);
                    seeds.extend(level.graph.of(node).iter().map(|arc| arc.head));
                }
            }
            if seeds.is_empty() {
                continue;
            }
            let mut choices = binary::Choices::default();
            choices.reset(level.nodes())?;
            Move::Band { label, seeds, width: radius }.choose(
                level,
                &self.best.labelling,
                self.tools.scale,
                &mut choices,
            );
            let mut kicked = labels.to_vec();
            choices.all.iter().for_each(|c| kicked[c.node as usize] = label);
            let mut d = Descent::new(level, kicked, (radius as f64 * knob("KW", 1.0)) as usize)?;
            d.revisit(level, choices.all.iter().map(|c| c.node));
            while !d.is_settled() {
                d.advance(level, &mut self.tools)?;
            }
            let labels = d.into_labels();
            self.best.offer(&self.level, self.differences(&labels), &mut self.tools)?;
            self.best.make(
                &self.level,
                Move::Fusion(self.differences(&labels)),
                &mut self.tools,
            )?;
            while self.best.has_bands() {
                self.best.advance(&self.level, &mut self.tools)?;
            }
        }
        Ok(())
    }

    pub fn is_in_trial(&self) -> bool {
        self.trials.is_under_way()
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
            if self.best.is_settled()
                && self.best.was_inexact
                && !self.has_swaps
                && knob("SWAPS", 1.0) > 0.0
            {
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

    /// Finds flows for about `work`. After the last label's, returns the bound and its margin.
    pub fn raise_bound(&mut self, work: u64) -> Result<Option<[f64; 2]>> {
        let Self { level, best, tools, .. } = self;
        let bound = match &mut self.bound {
            Some(bound) => bound,
            None => {
                let (labels, flows) = (best.labels().to_vec(), best.take_flows(level));
                self.bound.insert(FlowBound::new(level, labels, flows, tools.scale)?)
            }
        };
        while tools.work < work {
            bound.advance(level, tools)?;
            if bound.flows.is_multiple_of(level.labels) {
                return bound.certify(level, tools).map(Some);
            }
        }
        Ok(None)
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
