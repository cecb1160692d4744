//! A labelling from scratch: solve the coarsest level, and refine that within bands on each finer one.

use rand::rngs::SmallRng;

use super::contraction::Coarse;
use super::descent::{Descent, Tools};
use super::kinds::Move;
use super::level::{Level, Unary};
use super::tuning::{
    BAND, COARSEST, COSTS_PER_NODE, LEAST_COSTS, TRIALS_PER_LEVEL, WHOLE_MOVES, work,
};
use crate::base::error::Result;
use crate::model::nodes::Label;

/// The coarse levels, finest first, and the descent on one of them.
#[derive(Default)]
pub struct Trials<'a> {
    levels: Vec<Coarse<'a>>,
    /// How many levels above the model's the descent is on.
    depth: usize,
    descent: Option<Descent>,
    finished: usize,
}

impl<'a> Trials<'a> {
    pub fn is_under_way(&self) -> bool {
        self.descent.is_some()
    }

    /// The level above the model's, if it has been made.
    pub fn first_level(&self) -> Option<&Coarse<'a>> {
        self.levels.first()
    }

    pub fn release_memory(&mut self) {
        if !self.is_under_way() {
            self.levels.clear();
        }
    }

    fn level<'s>(&'s self, fine: &'s Level<'a>, depth: usize) -> &'s Level<'a> {
        depth.checked_sub(1).map_or(fine, |depth| &self.levels[depth].level)
    }

    /// Does a little of a trial, and returns its labelling if that was the last.
    pub fn advance(
        &mut self,
        fine: &Level<'a>,
        random: &mut SmallRng,
        tools: &mut Tools,
    ) -> Result<Option<Vec<Label>>> {
        let Some(descent) = &mut self.descent else {
            return self.start(fine, random, tools).map(|()| None);
        };
        if !descent.is_settled() {
            let level = self.depth.checked_sub(1).map_or(fine, |depth| &self.levels[depth].level);
            return descent.advance(level, tools).map(|()| None);
        }
        let Some(depth) = self.depth.checked_sub(1) else {
            self.finished += 1;
            return Ok(self.descent.take().map(Descent::into_labels));
        };
        let level = depth.checked_sub(1).map_or(fine, |depth| &self.levels[depth].level);
        let labels = self.levels[depth].project(descent.labels(), level);
        let mut descent = Descent::new(level, labels, BAND)?;
        descent.revisit(level, 0..level.nodes() as u32);
        if level.nodes() * WHOLE_MOVES < fine.nodes() {
            descent.add_moves(Move::expansions(level, random));
        }
        tools.work += work::LOOK * level.graph.total() as u64;
        (self.depth, self.descent) = (depth, Some(descent));
        Ok(None)
    }

    fn start(&mut self, fine: &Level<'a>, random: &mut SmallRng, tools: &mut Tools) -> Result<()> {
        self.levels.truncate(usize::from(!self.finished.is_multiple_of(TRIALS_PER_LEVEL)));
        let budget = LEAST_COSTS.max(COSTS_PER_NODE * fine.nodes());
        loop {
            let top = self.level(fine, self.levels.len());
            if top.nodes() < COARSEST || matches!(top.unary, Unary::ByValue(_)) {
                break;
            }
            let reads =
                top.nodes() * top.labels + top.graph.edges() * top.pairs.entries(top.labels);
            tools.work +=
                work::CONTRACTION * (top.nodes() + top.graph.edges()) as u64 + 2 * reads as u64;
            let Some(coarse) = Coarse::new(top, budget, random, &tools.interrupt)? else { break };
            self.levels.push(coarse);
        }
        let top = self.level(fine, self.levels.len());
        let mut descent = Descent::new(top, top.cheapest.clone(), 0)?;
        descent.add_moves(Move::expansions(top, random));
        (self.depth, self.descent) = (self.levels.len(), Some(descent));
        Ok(())
    }

    /// The labelling of a trial that was cut short.
    pub fn unfinished(&self, fine: &Level<'a>) -> Option<Vec<Label>> {
        let project = |labels: Vec<Label>, depth: usize| {
            self.levels[depth].project(&labels, self.level(fine, depth))
        };
        Some((0..self.depth).rev().fold(self.descent.as_ref()?.labels().to_vec(), project))
    }
}
