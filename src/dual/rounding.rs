//! Reading a labelling off the slaves.
//!
//! Nodes are decided one by one, and each chain carries the decisions on, so that a node is
//! chosen given those before it and with the slaves' view of those after it.

use super::Dual;
use super::layout::{Block, Level};
use super::sweep::{Halos, Update, Visit, wavefront};
use super::tuning::NOISE;
use crate::base::threads::Interrupt;
use crate::kernel::{Job, Lanes, Real, Vectors, zip};
use crate::model::nodes::Label;
use crate::slave::{Action, Direction, Purpose};

/// Stands for a label that a chain cannot take any more; one that the node lacks stays infinite.
const DEAD_END: f32 = 1e30;

/// The labels of one block.
#[derive(Clone, Debug, Default)]
pub struct Rounded {
    /// The nodes whose label is not the preferred one.
    pub changes: Vec<(u32, Label)>,
    /// What the choices cost the slaves beyond their minima, in the model's units. Over all
    /// blocks, that is the labelling's energy less the dual's value.
    pub excess: f64,
}

impl Rounded {
    /// The changes of all blocks. Each block's are freed as they are read.
    pub fn changes(all: Vec<Self>) -> impl Iterator<Item = (u32, Label)> {
        all.into_iter().flat_map(|rounded| rounded.changes)
    }
}

impl Dual {
    /// Rounds `blocks` in `direction`; ties go to `preferred`. The halos from the opposite direction
    /// should be fresh.
    pub fn round(
        &self,
        blocks: &[usize],
        direction: Direction,
        preferred: &[Label],
        interrupt: &Interrupt,
    ) -> Option<Vec<Rounded>> {
        self.send_messages(blocks, Purpose::Rounding { cap: self.cap }, interrupt);
        // Decisions travel in halos of their own; other blocks are sent through the dual's.
        let (engine, all, decided) = (&self.engine, &self.layout.blocks, Halos::new(self.blocks()));
        let predecessors =
            blocks.iter().flat_map(|&block| all[block].neighbours(direction as usize));
        for predecessor in
            predecessors.filter(|predecessor| blocks.binary_search(predecessor).is_err())
        {
            let side = 1 - direction as usize;
            decided.sent(predecessor, side).clone_from(&self.halos.sent(predecessor, side));
        }
        wavefront((engine, &self.halos), all, (blocks, direction), interrupt, |mut visit| {
            let (index, rows) = (visit.index, &*self.rows(visit.index));
            visit.pass(Action::Pass, direction.opposite(), rows);
            let mut visit = Visit { halos: &decided, ..visit };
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
    let mut update = Decide { block, rows, vectors, preferred, rounded: Rounded::default() };
    visit.sweep(direction, &mut update);
    update.rounded.changes.shrink_to_fit();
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
        for (node, members) in block.nodes_of(level.vertices.clone()) {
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
            let mut label = preferred[node as usize];
            if belief[label as usize] > least {
                label = v.first_at_most(belief, v.splat(least)) as Label;
                rounded.changes.push((node, label));
            }
            if least > NOISE {
                rounded.excess += f64::from(least);
            }
            for &slot in members {
                v.hold(&mut marginals[row(slot)..][..stride], label as usize);
            }
        }
    }
}
