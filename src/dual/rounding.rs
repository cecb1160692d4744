//! Reading a labelling off the slaves.
//!
//! Nodes are decided one by one, and each chain carries the decisions on, so that a node is
//! chosen given those before it and with the slaves' view of those after it.

use super::layout::{Block, Level};
use super::sweep::{Mail, Update, Visit, wavefront};
use super::{Dual, NOISE};
use crate::base::threads::Interrupt;
use crate::kernel::{Job, Lanes, Real, Vectors, zip};
use crate::model::nodes::Label;
use crate::slave::{Action, Direction, Purpose};

/// Stands for a label that a chain cannot take any more; one that the node lacks stays infinite.
const DEAD_END: f32 = 1e30;

/// The labels of one block.
#[derive(Clone, Debug, Default)]
pub struct Rounded {
    /// A label for each of the block's nodes.
    labels: Vec<Label>,
    /// What the choices cost the slaves beyond their minima, in the model's units. Over all
    /// blocks, that is the labelling's energy less the dual's value.
    pub excess: f64,
}

impl Dual {
    /// Each node of `blocks` with its rounded label.
    pub fn labelled(&self, blocks: &[usize], rounded: &[Rounded]) -> Vec<(u32, Label)> {
        let mut labelled =
            Vec::with_capacity(rounded.iter().map(|rounded| rounded.labels.len()).sum());
        for (&block, rounded) in zip!(blocks, rounded) {
            let nodes = self.layout.blocks[block].nodes().map(|(node, _)| node);
            labelled.extend(nodes.zip(rounded.labels.iter().copied()));
        }
        labelled
    }
    /// Rounds `blocks` in `direction`; ties go to `preferred`. The mail from the opposite direction
    /// should be fresh.
    pub fn round(
        &self,
        blocks: &[usize],
        direction: Direction,

        preferred: &[Label],
        interrupt: &Interrupt,
    ) -> Option<Vec<Rounded>> {
        self.send_messages(blocks, Purpose::Rounding { cap: self.cap }, interrupt);
        // Decisions travel in mail of their own; other blocks are heard through the dual's.
        let (engine, all, decided) = (&self.engine, &self.layout.blocks, Mail::new(self.blocks()));
        let feeders = blocks.iter().flat_map(|&block| all[block].neighbours(direction as usize));
        for feeder in feeders.filter(|feeder| blocks.binary_search(feeder).is_err()) {
            let side = 1 - direction as usize;
            decided.sent(feeder, side).clone_from(&self.mail.sent(feeder, side));
        }
        wavefront((engine, &self.mail), all, (blocks, direction), interrupt, |mut visit| {
            let (index, rows) = (visit.index, &self.multipliers[self.rows_of(visit.index)]);
            visit.pass(Action::Pass, direction.opposite(), rows);
            let mut visit = Visit { mail: &decided, ..visit };
            let rounded = decide(&mut visit, direction, rows, preferred);
            visit.send(direction);
            decided.discard(all, index, direction);
            Rounded { excess: rounded.excess / self.settings.unit, ..rounded }
        })
    }
}

/// Decides a block's vertices, once its cells hold the messages of the opposite direction.
fn decide(
    visit: &mut Visit<f32>,
    direction: Direction,
    rows: &[f32],
    preferred: &[Label],
) -> Rounded {
    let (block, vectors) = (visit.block, visit.engine.vectors);
    let rounded = Rounded { labels: vec![0; block.vertices()], ..Rounded::default() };
    let mut update = Decide { block, rows, vectors, preferred, rounded };
    visit.sweep(direction, &mut update);
    update.rounded
}

struct Decide<'a> {
    block: &'a Block,
    rows: &'a [f32],
    vectors: Vectors,
    preferred: &'a [Label],
    rounded: Rounded,
}

impl Update<f32> for Decide<'_> {
    const EMITS_MARGINALS: bool = true;

    fn multipliers(&self) -> &[f32] {
        self.rows
    }

    fn apply(&mut self, level: &Level, _: Direction, marginals: &mut [f32], belief: &mut [f32]) {
        self.vectors.run(DecideLevel { decide: self, level, marginals, belief });
    }
}

struct DecideLevel<'a, 'b> {
    decide: &'a mut Decide<'b>,
    level: &'a Level<'a>,
    marginals: &'a mut [f32],
    belief: &'a mut [f32],
}

impl Job<f32> for DecideLevel<'_, '_> {
    type Output = ();
    const LIGHT: bool = true;

    #[inline(always)]
    fn run(self, v: impl Lanes<f32>) {
        let Self {
            decide: Decide { block, rows, preferred, rounded, .. },
            level,
            marginals,
            belief,
        } = self;
        let stride = v.stride();
        let belief = &mut belief[..stride];
        let row = |slot: u32| (slot as usize - level.slots.start) * stride;
        let nodes = block.nodes_of(level.vertices.clone());
        for (label, (node, members)) in zip!(&mut rounded.labels[level.vertices.clone()], nodes) {
            for (sum, own) in zip!(v.write(belief), v.read(&rows[members[0] as usize * stride..])) {
                v.store(sum, v.keep_if_le(own, v.splat(f32::HUGE), v.splat(0.0)));
            }
            for &slot in members {
                let marginal = &marginals[row(slot)..][..stride];
                let least = v.hard_least_of(marginal);
                if v.first(least) < f32::HUGE {
                    for (sum, cost) in zip!(v.write(belief), v.read(marginal)) {
                        v.store(sum, v.load(sum) + v.hard_min(cost - least, v.splat(DEAD_END)));
                    }
                }
            }
            let least = v.first(v.hard_least_of(belief));
            *label = preferred[node as usize];
            if belief[*label as usize] > least {
                *label = v.first_at_most(belief, v.splat(least)) as Label;
            }
            if least > NOISE {
                rounded.excess += f64::from(least);
            }
            for &slot in members {
                v.hold(&mut marginals[row(slot)..][..stride], *label as usize);
            }
        }
    }
}
