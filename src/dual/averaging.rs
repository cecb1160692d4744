//! Min-marginal averaging, node by node, with its smoothed and reinforced variants.

use std::sync::Mutex;

use super::layout::{Block, Level};
use super::sweep::{Update, Visit, wavefront};
use super::{Dual, NOISE};
use crate::base::threads::{Interrupt, lock};
use crate::kernel::{Job, Lanes, Vectors, zip};
use crate::slave::{Action, Direction, Purpose};

/// Moving more than this at once would let a huge cost wipe out the small ones beside it.
pub const FIRST_CAP: f32 = 1024.0;

/// How a visit updates a block. Costs are in multiples of the model's typical cost.
#[derive(Clone, Copy, Debug)]
pub struct Recipe {
    /// Sweeps per visit, back and forth. It is odd, to end in the direction of the pass.
    pub sweeps: usize,
    /// Costs within this of each other are blended. Above 0 the dual is smooth, and averaging has
    /// no fixed point but its maximum.
    pub softness: f32,
    /// How far to move, where 1 equalises the slaves. About half converges fastest, because the
    /// rest of a disagreement then travels on along the chains.
    pub relaxation: f32,
    /// The share of a node's belief that each sweep adds to its unary costs. This changes the
    /// problem, so it is for trials alone.
    pub reinforcement: f32,
    /// The most belief that counts towards that.
    pub conviction: f32,
}

impl Recipe {
    /// The paper's rule.
    pub const PLAIN: Self =
        Self { sweeps: 1, softness: 0.0, relaxation: 1.0, reinforcement: 0.0, conviction: 0.0 };
}

/// The most by which the slaves disagreed at one node, in a block's last sweep.
#[derive(Clone, Copy, Debug, Default)]
pub struct Dispute {
    largest: f32,
}

impl Dual {
    /// Visits `blocks` in `direction`. Returns their disputes, or nothing if it was interrupted.
    pub fn average(
        &mut self,
        blocks: &[usize],
        direction: Direction,
        recipe: &Recipe,
        interrupt: &Interrupt,
    ) -> Option<Vec<Dispute>> {
        self.average_after(|_, _| false, blocks, direction, recipe, interrupt)
    }

    /// The blocks of `within` in or next to which the slaves did not agree, given `blocks`' disputes.
    pub fn unsettled(
        &self,
        blocks: &[usize],
        disputes: &[Dispute],
        within: &[usize],
    ) -> Vec<usize> {
        let disputed = zip!(blocks, disputes).filter(|&(&block, dispute)| {
            dispute.largest > NOISE || self.has_unsettled_factor(block)
        });
        let mut unsettled = self.around(disputed.map(|(&block, _)| block).collect());
        unsettled.retain(|block| within.binary_search(block).is_ok());
        unsettled
    }

    /// Like [`Self::average`], but each visit first lets `adjust` change the block's multipliers,
    /// and say whether it has.
    pub(super) fn average_after(
        &mut self,
        adjust: impl Fn(usize, &mut [f32]) -> bool + Sync,
        blocks: &[usize],
        direction: Direction,
        recipe: &Recipe,
        interrupt: &Interrupt,
    ) -> Option<Vec<Dispute>> {
        lock(&self.ledger).outdate(blocks.iter().copied());
        self.send_messages(
            blocks,
            Purpose::Shared { temperature: recipe.softness * self.settings.typical, cap: self.cap },
            interrupt,
        );
        let (engine, mail, all) = (&self.engine, &self.mail, &self.layout.blocks);
        let parts = self.layout.split(&mut self.multipliers, engine.vectors.stride);
        let parts: Vec<Mutex<&mut [f32]>> = parts.into_iter().map(Mutex::new).collect();
        let recipe = Recipe {
            softness: recipe.softness * self.settings.typical,
            conviction: recipe.conviction * self.settings.typical,
            ..*recipe
        };
        let (kept, warm) = self.kept.lend(all, direction);
        let disputes = wavefront((engine, mail), all, (blocks, direction), interrupt, |visit| {
            let (index, block) = (visit.index, visit.block);
            let (mut rows, mut cells) = (lock(&parts[index]), kept.get(index).map(lock));
            let kept = cells.as_deref_mut().map(|cells| &mut **cells);
            let mut visit = Visit { kept, softness: recipe.softness, ..visit };
            let mut way = direction.opposite();
            if adjust(index, &mut rows) || warm.binary_search(&index).is_err() {
                visit.pass(Action::Pass, way, &rows);
            }
            let (vectors, cap, dispute) = (engine.vectors, self.cap, Dispute::default());
            let mut average = Average { block, rows: &mut rows, vectors, recipe, cap, dispute };
            for left in (0..recipe.sweeps).rev() {
                if left == 0 {
                    visit.send(way);
                }
                (way, average.dispute) = (way.opposite(), Dispute::default());
                visit.sweep(way, &mut average);
            }
            visit.send(way);
            average.dispute
        })?;
        self.kept.remember(blocks, direction);
        if disputes.iter().any(|dispute| dispute.largest > self.cap / 8.0) {
            self.cap = (self.cap * 8.0).min(1e24);
        }
        Some(disputes)
    }
}

struct Average<'a> {
    block: &'a Block,
    rows: &'a mut [f32],
    vectors: Vectors,
    recipe: Recipe,
    cap: f32,
    dispute: Dispute,
}

impl Update<f32> for Average<'_> {
    fn multipliers(&self) -> &[f32] {
        self.rows
    }

    fn apply(
        &mut self,
        level: &Level,
        direction: Direction,
        marginals: &mut [f32],
        belief: &mut [f32],
    ) {
        self.vectors.run(AverageLevel { average: self, level, direction, marginals, belief });
    }
}

struct AverageLevel<'a, 'b> {
    average: &'a mut Average<'b>,
    level: &'a Level<'a>,
    direction: Direction,
    marginals: &'a mut [f32],
    belief: &'a mut [f32],
}

impl Job<f32> for AverageLevel<'_, '_> {
    type Output = ();
    const LIGHT: bool = true;

    #[inline(always)]
    fn run(self, v: impl Lanes<f32>) {
        let Self {
            average: Average { block, rows, recipe, cap, dispute, .. },
            level,
            direction,
            marginals,
            belief,
        } = self;
        let (stride, first, cap) = (v.stride(), level.slots.start, v.splat(*cap));
        let marginals = &mut marginals[..level.slots.len() * stride];
        let belief = &mut belief[..stride];
        for marginal in marginals.chunks_exact_mut(stride) {
            let least = v.finite(v.hard_least_of(marginal));
            for cost in v.write(marginal) {
                v.store(cost, v.hard_min(v.load(cost) - least, cap));
            }
        }
        let (relaxation, conviction) = (v.splat(recipe.relaxation), v.splat(recipe.conviction));
        let mut largest = v.splat(dispute.largest);
        for members in level.members() {
            let marginal = |slot: u32| &marginals[(slot as usize - first) * stride..][..stride];
            level.sum(v, members, marginals, belief);
            let least = v.hard_least_of(belief);
            largest = v.max(largest, least);
            let equal = 1.0 / members.len() as i32 as f32;
            // A smooth dual needs equal parts.
            let is_even = level.is_interior || recipe.softness > 0.0;
            let parts = if is_even { [equal; 2] } else { parts(block, members, direction) };
            let reinforcement = v.splat(recipe.reinforcement * equal);
            for &slot in members {
                let is_last =
                    !is_even && block.blueprint.slots[slot as usize].site.is_last(direction);
                let own = &mut rows[slot as usize * stride..][..stride];
                let part = v.splat(if is_last { parts[1] } else { parts[0] });
                for (own, belief, cost) in
                    zip!(v.write(own), v.read(belief), v.read(marginal(slot)))
                {
                    let belief = belief - least;
                    let change = relaxation * (part * belief - cost)
                        + reinforcement * v.hard_min(belief, conviction);
                    v.store(own, v.load(own) + change);
                }
            }
        }
        dispute.largest = v.first(largest);
    }
}

/// The part of a node's belief that goes to a chain that goes on, and to one that ends here.
/// As in TRW-S, the first kind is served first.
#[inline(always)]
fn parts(block: &Block, members: &[u32], direction: Direction) -> [f32; 2] {
    let (count, mut onward, mut backward) = (members.len() as i32, 0, 0);
    for &slot in members {
        let site = &block.blueprint.slots[slot as usize].site;
        onward += i32::from(!site.is_last(direction));
        backward += i32::from(!site.is_first(direction));
    }
    let part = 1.0 / onward.max(backward).max(1) as f32;
    [part, (1.0 - part * onward as f32) / (count - onward).max(1) as f32]
}
