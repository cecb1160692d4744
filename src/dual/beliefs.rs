//! The slaves' min-marginals in `f64`, summed node by node.

use std::sync::Mutex;

use super::layout::{Block, Level};
use super::sweep::{Halos, Update, Visit};
use super::{Certificate, Dual};
use crate::base::error::Result;
use crate::base::memory::Buffer;
use crate::base::number::{least, lesser};
use crate::base::threads::{Interrupt, lock};
use crate::kernel::{Real, zip};
use crate::model::survey::Survey;
use crate::slave::{Action, Direction};

impl Dual {
    /// For each node and label, how far the slaves' minima rise in all when the node is held at
    /// that label, with the bound that they rise from.
    pub fn beliefs(
        &self,
        survey: &Survey,
        interrupt: &Interrupt,
    ) -> Result<Option<(Certificate, Buffer<f64>)>> {
        let Some(certificate) = self.certify(survey, interrupt)? else { return Ok(None) };
        let (certified, fresh) = (lock(&self.certified), Halos::new(self.blocks()));
        let halos = certified.halos.as_ref().unwrap_or(&fresh);
        let send = |visit: &mut Visit<f64>, rows: &[f64], _| {
            visit.pass(Action::Pass, Direction::Reverse, rows);
            visit.send(Direction::Reverse);
        };
        let is_unsent = |_| certified.halos.is_none();
        let sent = self.exact_pass((halos, Direction::Reverse), is_unsent, interrupt, send)?;

        let mut beliefs = self.beliefs_without_slaves()?;
        let labels = self.nodes.domain.labels;
        let shared = Mutex::new(&mut *beliefs);
        let add = |visit: &mut Visit<f64>, rows: &[f64], _| {
            let (block, stride) = (visit.block, visit.engine.vectors.stride);
            let mut keep = Keep { rows, stride, marginals: vec![0.0; rows.len()] };
            visit.pass(Action::Pass, Direction::Reverse, rows);
            visit.sweep(Direction::Forward, &mut keep);
            visit.send(Direction::Forward);
            let mut beliefs = lock(&shared);
            for (slot, marginal) in zip!(&block.schedule.slots, keep.marginals.chunks(stride)) {
                let row = &mut beliefs[block.node(slot.site.node) as usize * labels..][..labels];
                let least = lesser(least(marginal), f64::HUGE);
                zip!(row, marginal)
                    .for_each(|(sum, cost)| *sum += (cost - least) / self.settings.unit);
            }
        };
        let done = self.exact_pass((halos, Direction::Forward), |_| true, interrupt, add)?;
        Ok(sent.and(done).map(|()| (certificate, beliefs)))
    }

    /// The unary costs of the nodes that are in no slave, and zeros for the others.
    fn beliefs_without_slaves(&self) -> Result<Buffer<f64>> {
        let (nodes, labels) = (self.nodes.domain.nodes(), self.nodes.domain.labels);
        let mut beliefs = Buffer::zeroed("the min-marginals", nodes * labels)?;
        let mut is_alone = vec![true; nodes];
        for (node, _) in self.layout.blocks.iter().flat_map(Block::nodes) {
            is_alone[node as usize] = false;
        }
        for (node, row) in
            beliefs.chunks_mut(labels).enumerate().filter(|(node, _)| is_alone[*node])
        {
            self.nodes.write_costs(node as u32, row);
            let least = least(row);
            row.iter_mut().for_each(|cost| *cost -= least);
        }
        Ok(beliefs)
    }
}

/// Keeps every slot's min-marginals.
struct Keep<'a> {
    rows: &'a [f64],
    stride: usize,
    marginals: Vec<f64>,
}

impl Update<f64> for Keep<'_> {
    fn multipliers(&self) -> &[f64] {
        self.rows
    }

    fn apply(&mut self, level: &Level, _: Direction, marginals: &mut [f64], _: &mut [f64]) {
        let kept =
            &mut self.marginals[level.slots.start * self.stride..level.slots.end * self.stride];
        kept.copy_from_slice(&marginals[..kept.len()]);
    }
}
