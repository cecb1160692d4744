//! Moves on one level, until none gains.
//!
//! After a change, the labels on both sides of it expand within narrow bands, which is cheap. Moves
//! on the whole level come only when no band is left to try.
//!
//! The moves of a batch are cut in parallel, from the same labelling. Each outcome is then judged
//! against the labelling as the earlier ones have left it, so the threads make no difference.

use std::collections::VecDeque;
use std::mem::take;
use std::sync::{Arc, Mutex};

use super::binary::{Outcome, Setting, Workspace};
use super::graph::WHAT;
use super::kinds::Move;
use super::labelling::Labelling;
use super::level::Level;
use super::tuning::{BAND_BATCH, MAX_BATCH, PARALLEL_NODES, WHOLE_BATCH, work};
use crate::base::arrays::map_each;
use crate::base::error::Result;
use crate::base::memory::zeroed;
use crate::base::threads::{Interrupt, lock};
use crate::cut::Scale;
use crate::model::nodes::Label;

/// What all descents share.
#[derive(Clone)]
pub struct Tools {
    pub scale: Scale,
    pub interrupt: Interrupt,
    pub work: u64,
    pub workspaces: Arc<Mutex<Vec<Workspace>>>,
}

/// A move on the whole level.
struct Whole {
    kind: Move,
    /// The number of changes to the labelling at which it was last known to gain nothing.
    settled_at: Option<u64>,
    /// Its last flow, if that is kept.
    flows: Vec<i64>,
    /// The most that it could gain last time, in whole units.
    most_gain: i128,
}

pub struct Descent {
    pub labelling: Labelling,
    /// How many moves have changed the labelling.
    pub changes: u64,
    width: usize,
    /// For each label, the nodes next to it where something has changed since its last band.
    seeds: Vec<Vec<u32>>,
    /// The labels that have seeds, longest waiting first.
    waiting: VecDeque<Label>,
    wholes: Vec<Whole>,
    /// The whole move to try next.
    turn: usize,
    pub keeps_flows: bool,
    /// How often the turn has come round.
    pub cycles: usize,
    /// Whether a whole move has met edges that were not submodular.
    pub was_inexact: bool,
}

impl Descent {
    /// A descent from `labels`, with bands `width` edges wide, and with no moves to try yet.
    pub fn new(level: &Level, labels: Vec<Label>, width: usize) -> Result<Self> {
        Ok(Self {
            labelling: Labelling::new(level, labels)?,
            changes: 0,
            width,
            seeds: vec![Vec::new(); level.labels],
            waiting: VecDeque::new(),
            wholes: Vec::new(),
            turn: 0,
            keeps_flows: false,
            cycles: 0,
            was_inexact: false,
        })
    }

    pub fn labels(&self) -> &[Label] {
        &self.labelling.labels
    }

    pub fn into_labels(self) -> Vec<Label> {
        self.labelling.labels
    }

    /// The most that any whole move can gain, in whole units, once none has.
    pub fn most_gain(&self) -> Option<i128> {
        self.wholes.iter().map(|whole| whole.most_gain).max().filter(|_| self.is_settled())
    }

    /// Converts the flows to a finer scale, in which all whole moves are to be tried again.
    pub fn rescale(&mut self, old: Scale, new: Scale) {
        for whole in &mut self.wholes {
            whole.settled_at = None;
            for flow in &mut whole.flows {
                *flow = new.difference(old.cost((*flow).into()), 0.0);
            }
        }
    }

    /// Gives away each label's last flow.
    pub fn take_flows(&mut self, level: &Level) -> Vec<Vec<i64>> {
        let mut flows = vec![Vec::new(); level.labels];
        for whole in &mut self.wholes {
            if let Move::Expansion(label) = whole.kind {
                flows[label as usize] = take(&mut whole.flows);
            }
        }
        flows
    }

    pub fn forget_bands(&mut self) {
        self.waiting.drain(..).for_each(|label| self.seeds[label as usize] = Vec::new());
    }

    pub fn add_moves(&mut self, kinds: impl IntoIterator<Item = Move>) {
        let whole = |kind| Whole { kind, settled_at: None, flows: Vec::new(), most_gain: 0 };
        self.wholes.extend(kinds.into_iter().map(whole));
    }

    /// Asks for bands wherever one of `nodes` has a neighbour with another label.
    pub fn revisit(&mut self, level: &Level, nodes: impl Iterator<Item = u32>) {
        let Self { labelling: Labelling { labels, .. }, seeds, waiting, width, .. } = self;
        let mut add = |node: u32, label: Label| {
            if seeds[label as usize].is_empty() {
                waiting.push_back(label);
            }
            seeds[label as usize].push(node);
        };
        for node in nodes.filter(|_| *width > 0) {
            let own = labels[node as usize];
            for arc in level.graph.of(node) {
                let other = labels[arc.head as usize];
                if other != own {
                    add(node, other);
                    add(arc.head, own);
                }
            }
        }
    }

    /// Takes the regions of `changes` that gain, and returns whether there were any.
    pub fn offer(
        &mut self,
        level: &Level,
        mut changes: Vec<(u32, Label)>,
        tools: &mut Tools,
    ) -> Result<bool> {
        let groups: usize = changes.iter().map(|change| level.groups.of(change.0).len()).sum();
        tools.work += work::CHANGE * changes.len() as u64 + 4 * work::MEMBER * groups as u64;
        self.labelling.improve(level, &mut changes, &tools.interrupt)?;
        self.revisit(level, changes.iter().map(|change| change.0));
        self.changes += u64::from(!changes.is_empty());
        Ok(!changes.is_empty())
    }

    /// What one move would change.
    pub fn changes_of(
        &self,
        level: &Level,
        kind: Move,
        tools: &mut Tools,
    ) -> Result<Vec<(u32, Label)>> {
        let outcomes = self.cut(level, vec![(&kind, &mut [][..])], tools)?;
        Ok(outcomes.into_iter().flat_map(|outcome| outcome.changes).collect())
    }

    /// Makes one move.
    pub fn make(&mut self, level: &Level, kind: Move, tools: &mut Tools) -> Result<()> {
        let changes = self.changes_of(level, kind, tools)?;
        self.offer(level, changes, tools).map(drop)
    }

    /// Goes on from other labels, for which no bands are due.
    pub fn replace(&mut self, level: &Level, labels: Vec<Label>) -> Result<()> {
        (self.labelling, self.changes) = (Labelling::new(level, labels)?, self.changes + 1);
        self.forget_bands();
        Ok(())
    }

    pub fn has_bands(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub fn is_settled(&self) -> bool {
        !self.has_bands() && self.wholes.iter().all(|whole| whole.settled_at == Some(self.changes))
    }

    /// Makes one batch of moves.
    pub fn advance(&mut self, level: &Level, tools: &mut Tools) -> Result<()> {
        // Moves of one batch may want the same nodes, the more often the fewer labels there are.
        let batch = |least: usize| match level.nodes() < PARALLEL_NODES {
            true => 1,
            false => (level.labels / 8).clamp(least, MAX_BATCH) & !1,
        };
        if !self.has_bands() {
            return self.advance_wholes(level, batch(WHOLE_BATCH), tools);
        }
        let batch = batch(BAND_BATCH);
        let labels = self.waiting.drain(..batch.min(self.waiting.len()));
        let seeds = labels.map(|label| (label, take(&mut self.seeds[label as usize])));
        let bands: Vec<Move> =
            seeds.map(|(label, seeds)| Move::Band { label, seeds, width: self.width }).collect();
        let jobs = bands.iter().map(|band| (band, &mut [][..])).collect();
        for outcome in self.cut(level, jobs, tools)? {
            self.offer(level, outcome.changes, tools)?;
        }
        Ok(())
    }

    fn advance_wholes(&mut self, level: &Level, batch: usize, tools: &mut Tools) -> Result<()> {
        let (mut wholes, start) = (take(&mut self.wholes), self.changes);
        let (count, is_jump) = (wholes.len(), |whole: &Whole| matches!(whole.kind, Move::Jump(_)));
        let (before, after) = wholes.split_at_mut(self.turn);
        let in_turn = after.iter_mut().chain(before).zip(self.turn..);
        let mut due: Vec<(&mut Whole, usize)> =
            in_turn.filter(|(whole, _)| whole.settled_at != Some(start)).take(batch).collect();
        // Jumps up and down would mend the same faults twice.
        due.truncate(
            due.iter().position(|(whole, _)| is_jump(whole)).map_or(batch, |at| at.max(1)),
        );
        for (whole, _) in &mut due {
            if (self.keeps_flows || is_jump(whole)) && whole.flows.is_empty() {
                whole.flows = zeroed(WHAT, level.graph.edges())?;
            }
        }
        let jobs = due.iter_mut().map(|(whole, _)| (&whole.kind, &mut whole.flows[..])).collect();
        let outcomes = self.cut(level, jobs, tools)?;
        let mut next = self.turn;
        for ((whole, turn), outcome) in due.into_iter().zip(outcomes) {
            let is_current = self.changes == start;
            let has_gained = self.offer(level, outcome.changes, tools)?;
            // A jump that gained may gain again at once, and other moves cannot.
            let repeats = has_gained && is_jump(whole);
            whole.settled_at = (is_current && !repeats).then_some(self.changes);
            whole.most_gain = outcome.most_gain;
            next = turn + usize::from(!repeats);
            // Rounding alone takes up to three units an edge.
            self.was_inexact |= outcome.raised > 3 * level.graph.edges() as i128;
        }
        (self.wholes, self.turn, self.cycles) = (wholes, next % count, self.cycles + next / count);
        Ok(())
    }

    /// Cuts moves in parallel, each from its flows.
    fn cut(
        &self,
        level: &Level,
        jobs: Vec<(&Move, &mut [i64])>,
        tools: &mut Tools,
    ) -> Result<Vec<Outcome>> {
        let (scale, interrupt) = (tools.scale, &tools.interrupt);
        interrupt.check()?;
        let setting = Setting { scale, in_parallel: jobs.len() == 1, interrupt };
        let outcomes = map_each(jobs, |(kind, flows)| {
            let mut workspace = lock(&tools.workspaces).pop().unwrap_or_default();
            workspace.choices.reset(level.nodes())?;
            let looks = kind.choose(level, &self.labelling, scale, &mut workspace.choices);
            let outcome = workspace.solve(level, self.labels(), flows, setting)?;
            lock(&tools.workspaces).push(workspace);
            Ok(Outcome { work: outcome.work + work::LOOK * looks as u64, ..outcome })
        });
        let outcomes: Vec<Outcome> = outcomes.into_iter().collect::<Result<_>>()?;
        tools.work += outcomes.iter().map(|outcome| outcome.work + 1000).sum::<u64>();
        Ok(outcomes)
    }
}
