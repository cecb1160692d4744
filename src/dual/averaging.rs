//! Min-marginal averaging, node by node, with its smoothed and reinforced variants.

use std::sync::Mutex;

use super::Dual;
use super::layout::{Block, Level};
use super::multipliers::Packing;
use super::sweep::{Update, Visit, wavefront};
use super::tuning::{NOISE, cap};
use crate::base::threads::{Interrupt, lock};
use crate::kernel::{Job, Lanes, Vectors, zip};
use crate::slave::{Action, Direction, Purpose};

/// How a visit updates a block. Costs are in multiples of the model's typical cost.
#[derive(Clone, Copy, Debug)]
pub struct UpdateRule {
    /// Sweeps per visit, back and forth. It is odd, to end in the direction of the pass.
    pub sweeps: usize,
    /// Costs within this of each other are blended. Above 0 the dual is smooth, and averaging has
    /// no fixed point but its maximum.
    pub temperature: f32,
    /// How far to move, where 1 equalises the slaves. About half converges fastest, because the
    /// rest of a disagreement then travels on along the chains.
    pub damping: f32,
    /// The share of a node's belief that each sweep adds to its unary costs. This changes the
    /// problem, so it is for reinforced runs alone.
    pub reinforcement: f32,
    /// The most belief that counts towards that.
    pub belief_clip: f32,
}

impl UpdateRule {
    /// The paper's rule.
    pub const PLAIN: Self =
        Self { sweeps: 1, temperature: 0.0, damping: 1.0, reinforcement: 0.0, belief_clip: 0.0 };
}

/// The most by which the slaves disagreed at one node, in a block's last sweep.
#[derive(Clone, Copy, Debug, Default)]
pub struct Disagreement {
    largest: f32,
}

impl Dual {
    /// Visits `blocks` in `direction`. Returns their disagreements, or nothing if it was interrupted.
    pub fn average(
        &mut self,
        blocks: &[usize],
        direction: Direction,
        rule: &UpdateRule,
        interrupt: &Interrupt,
    ) -> Option<Vec<Disagreement>> {
        self.average_after(|_, _| false, blocks, direction, rule, interrupt)
    }

    /// The blocks of `within` in or next to which the slaves did not agree, given `blocks`' disagreements.
    pub fn unsettled(
        &self,
        blocks: &[usize],
        disagreements: &[Disagreement],
        within: &[usize],
    ) -> Vec<usize> {
        let unsettled_blocks = zip!(blocks, disagreements).filter(|&(&block, disagreement)| {
            disagreement.largest > NOISE || self.has_unsettled_factor(block)
        });
        let mut unsettled = self.around(unsettled_blocks.map(|(&block, _)| block).collect());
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
        rule: &UpdateRule,
        interrupt: &Interrupt,
    ) -> Option<Vec<Disagreement>> {
        lock(&self.certified).outdate(blocks.iter().copied());
        self.send_messages(
            blocks,
            Purpose::Shared {
                temperature: rule.temperature * self.settings.typical,
                cap: self.cap,
            },
            interrupt,
        );
        let (engine, halos, all) = (&self.engine, &self.halos, &self.layout.blocks);
        let packing = Packing::new(&self.nodes, &self.settings);
        let parts = Vec::from_iter(self.multipliers.split().into_iter().map(Mutex::new));
        let rule = UpdateRule {
            temperature: rule.temperature * self.settings.typical,
            belief_clip: rule.belief_clip * self.settings.typical,
            ..*rule
        };
        let (kept, warm) = self.messages.lend(all, direction);
        let disagreements =
            wavefront((engine, halos), all, (blocks, direction), interrupt, |visit| {
                let (index, block) = (visit.index, visit.block);
                let (mut part, mut cells) = (lock(&parts[index]), kept.get(index).map(lock));
                let mut rows = part.edit(block, packing);
                let kept = cells.as_deref_mut().map(|cells| &mut **cells);
                let mut visit = Visit { kept, temperature: rule.temperature, ..visit };
                let mut way = direction.opposite();
                if adjust(index, &mut rows) || warm.binary_search(&index).is_err() {
                    visit.pass(Action::Pass, way, &rows);
                }
                let (vectors, cap, disagreement) =
                    (engine.vectors, self.cap, Disagreement::default());
                let mut average =
                    Average { block, rows: &mut rows, vectors, rule, cap, disagreement };
                for left in (0..rule.sweeps).rev() {
                    if left == 0 {
                        visit.send(way);
                    }
                    (way, average.disagreement) = (way.opposite(), Disagreement::default());
                    visit.sweep(way, &mut average);
                }
                visit.send(way);
                average.disagreement
            })?;
        self.messages.remember(blocks, direction);
        if disagreements.iter().any(|disagreement| disagreement.largest > self.cap / cap::GROWTH) {
            self.cap = (self.cap * cap::GROWTH).min(cap::LARGEST);
        }
        Some(disagreements)
    }
}

struct Average<'a> {
    block: &'a Block,
    rows: &'a mut [f32],
    vectors: Vectors,
    rule: UpdateRule,
    cap: f32,
    disagreement: Disagreement,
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
            average: Average { block, rows, rule, cap, disagreement, .. },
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
        let (damping, belief_clip) = (v.splat(rule.damping), v.splat(rule.belief_clip));
        let mut largest = v.splat(disagreement.largest);
        for members in level.members() {
            let marginal = |slot: u32| &marginals[(slot as usize - first) * stride..][..stride];
            level.sum(v, members, marginals, belief);
            let least = v.hard_least_of(belief);
            largest = v.max(largest, least);
            let equal = 1.0 / members.len() as i32 as f32;
            // A smooth dual needs equal parts.
            let is_even = level.is_interior || rule.temperature > 0.0;
            let parts = if is_even { [equal; 2] } else { parts(block, members, direction) };
            let reinforcement = v.splat(rule.reinforcement * equal);
            for &slot in members {
                let is_last =
                    !is_even && block.schedule.slots[slot as usize].site.is_last(direction);
                let own = &mut rows[slot as usize * stride..][..stride];
                let part = v.splat(if is_last { parts[1] } else { parts[0] });
                for (own, belief, cost) in
                    zip!(v.write(own), v.read(belief), v.read(marginal(slot)))
                {
                    let belief = belief - least;
                    let change = damping * (part * belief - cost)
                        + reinforcement * v.hard_min(belief, belief_clip);
                    v.store(own, v.load(own) + change);
                }
            }
        }
        disagreement.largest = v.first(largest);
    }
}

/// The part of a node's belief that goes to a chain that goes on, and to one that ends here.
/// As in TRW-S, the first kind is served first.
#[inline(always)]
fn parts(block: &Block, members: &[u32], direction: Direction) -> [f32; 2] {
    let (count, mut onward, mut backward) = (members.len() as i32, 0, 0);
    for &slot in members {
        let site = &block.schedule.slots[slot as usize].site;
        onward += i32::from(!site.is_last(direction));
        backward += i32::from(!site.is_first(direction));
    }
    let part = 1.0 / onward.max(backward).max(1) as f32;
    [part, (1.0 - part * onward as f32) / (count - onward).max(1) as f32]
}
