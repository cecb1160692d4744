//! A labelling from scratch: solve the coarsest level, and refine that within bands on each finer one.

use rand::rngs::SmallRng;

use super::contraction::Coarse;
use super::descent::{Descent, Tools};
use super::kinds::Move;
use super::knob;
use super::level::{Level, Unary};
use crate::base::error::Result;
use crate::model::nodes::Label;

/// The work of contracting a level, for each of its nodes and arcs.
const CONTRACTION_WORK: usize = 50;

/// The coarse levels, finest first, and the descent on one of them.
#[derive(Default)]
pub struct Trials<'a> {
    levels: Vec<Coarse<'a>>,
    /// How many levels above the model's the descent is on.
    depth: usize,
    descent: Option<Descent>,
    pub finished: usize,
}

impl<'a> Trials<'a> {
    pub fn is_under_way(&self) -> bool {
        self.descent.is_some()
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
        if knob("TRACE", 0.0) > 0.0 {
            eprintln!(
                "  solved {} work {}M",
                self.levels[depth].level.nodes(),
                tools.work / 1000000
            );
        }
        let mut descent = Descent::new(level, labels, tools.width)?;
        descent.revisit(level, 0..level.nodes() as u32);
        if level.nodes() * (knob("WHOLE", 12.0) as usize) < fine.nodes() {
            descent.add_moves(Move::expansions(level, random));
        }
        tools.work += 4 * level.graph.total() as u64;
        (self.depth, self.descent) = (depth, Some(descent));
        Ok(None)
    }

    fn start(&mut self, fine: &Level<'a>, random: &mut SmallRng, tools: &mut Tools) -> Result<()> {
        self.levels
            .truncate(usize::from(!self.finished.is_multiple_of(knob("RENEW", 4.0) as usize)));
        let budget = (knob("BUDGET", 16.0) as usize * fine.nodes()).max(1 << 20);
        loop {
            let top = self.level(fine, self.levels.len());
            if top.nodes() < knob("TOP", 4000.0) as usize || matches!(top.unary, Unary::ByValue(_))
            {
                break;
            }
            let reads =
                top.nodes() * top.labels + top.graph.edges() * top.pairs.entries(top.labels);
            tools.work += (CONTRACTION_WORK * (top.nodes() + top.graph.edges()) + 2 * reads) as u64;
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
