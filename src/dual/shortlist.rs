//! The labels that the slaves find nearly best at each node.

use super::Dual;
use super::layout::{Block, Level};
use super::sweep::{Update, wavefront};
use crate::base::threads::Interrupt;
use crate::kernel::{Job, Lanes, Vectors};
use crate::model::nodes::Label;
use crate::slave::{Action, Direction};

impl Dual {
    /// Up to `count` labels for each node of `blocks`, the best last, whose belief is within
    /// `slack` typical costs of the best.
    pub fn shortlist(
        &self,
        blocks: &[usize],
        (count, slack): (usize, f32),
        interrupt: &Interrupt,
    ) -> Option<Vec<(u32, Label)>> {
        let engine = &self.engine;
        let all = &self.layout.blocks;
        let order = (blocks, Direction::Forward);
        let lists = wavefront((engine, &self.halos), all, order, interrupt, |mut visit| {
            let (block, rows) = (visit.block, &*self.rows(visit.index));
            let mut list = List {
                block,
                rows,
                vectors: engine.vectors,
                count,
                slack: slack * self.settings.typical,
                found: Vec::new(),
            };
            visit.pass(Action::Pass, Direction::Reverse, rows);
            visit.sweep(Direction::Forward, &mut list);
            list.found
        })?;
        Some(lists.concat())
    }
}

struct List<'a> {
    block: &'a Block,
    rows: &'a [f32],
    vectors: Vectors,
    count: usize,
    slack: f32,
    found: Vec<(u32, Label)>,
}

impl Update<f32> for List<'_> {
    fn multipliers(&self) -> &[f32] {
        self.rows
    }

    fn apply(&mut self, level: &Level, _: Direction, marginals: &mut [f32], belief: &mut [f32]) {
        self.vectors.run(ListLevel { list: self, level, marginals, belief });
    }
}

struct ListLevel<'a, 'b> {
    list: &'a mut List<'b>,
    level: &'a Level<'a>,
    marginals: &'a [f32],
    belief: &'a mut [f32],
}

impl Job<f32> for ListLevel<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run(self, v: impl Lanes<f32>) {
        let (list, belief) = (self.list, &mut self.belief[..v.stride()]);
        for (node, members) in list.block.nodes_of(self.level.vertices.clone()) {
            self.level.sum(v, members, self.marginals, belief);
            let first = list.found.len();
            let limit = v.first(v.hard_least_of(belief)) + list.slack;
            for _ in 0..list.count {
                let label = v.cheapest(belief);
                if std::mem::replace(&mut belief[label], f32::INFINITY) >= limit {
                    break;
                }
                list.found.push((node, label as Label));
            }
            list.found[first..].reverse();
        }
    }
}
