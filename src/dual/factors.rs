//! Joining factors, which are solved whole, to the blocks that hold their variables.

use rayon::prelude::*;

use super::Dual;
use super::layout::Layout;
use super::sweep::Engine;
use super::tuning::NOISE;
use crate::base::threads::{Interrupt, lock};
use crate::kernel::Real;
use crate::model::nodes::Label;
use crate::slave::{Family, GlobalFactors, Offset, Purpose, Rows};

#[derive(Default)]
pub struct FactorIndex {
    factors: Vec<Factor>,
    /// The factors that each block has variables of; empty if there are none.
    by_block: Vec<Vec<usize>>,
}

struct Factor {
    family: usize,
    /// Its place in the family.
    index: usize,
    clique: usize,
    first_variable: usize,
    /// Each variable's slot and node.
    variables: Vec<(u32, u32)>,
    blocks: Vec<usize>,
}

/// A factor whose count a labelling misses.
pub struct Violation<'a> {
    pub term: usize,
    pub clique: usize,
    pub blocks: &'a [usize],
    /// What that costs it, in the model's units.
    pub excess: f64,
}

impl FactorIndex {
    pub fn new(families: &[Family], engine: &Engine<f32>, layout: &Layout) -> Self {
        let (mut factors, mut firsts) = (Vec::new(), Vec::new());
        for (family, slaves) in engine.slaves.iter().enumerate() {
            firsts.push(slaves.global_factors().map(|_| factors.len()));
            let all = slaves.global_factors().into_iter().flat_map(|_| families[family].factors());
            factors.extend(all.enumerate().map(|(index, (clique, variables))| Factor {
                family,
                index,
                clique,
                first_variable: variables.start,
                variables: vec![(0, 0); variables.len()],
                blocks: Vec::new(),
            }));
        }
        if factors.is_empty() {
            return Self::default();
        }
        let mut by_block = vec![Vec::new(); layout.blocks.len()];
        for (place, block) in layout.blocks.iter().enumerate() {
            for (family, slots) in block.schedule.runs() {
                let Some(first_factor) = firsts[family] else { continue };
                for slot in slots {
                    let site = block.schedule.slots[slot].site;
                    let factor = &mut factors[first_factor + site.clique as usize];
                    factor.variables[site.column as usize - factor.first_variable] =
                        ((block.first_slot + slot) as u32, site.node);
                    if factor.blocks.last() != Some(&place) {
                        factor.blocks.push(place);
                        by_block[place].push(first_factor + site.clique as usize);
                    }
                }
            }
        }
        Self { factors, by_block }
    }

    pub fn is_empty(&self) -> bool {
        self.factors.is_empty()
    }

    fn touching(&self, blocks: &[usize]) -> Vec<&Factor> {
        let lists = blocks.iter().filter_map(|&block| self.by_block.get(block));
        let mut factors: Vec<usize> = lists.flatten().copied().collect();
        factors.sort_unstable();
        factors.dedup();
        factors.into_iter().map(|factor| &self.factors[factor]).collect()
    }

    /// The blocks that share a factor with one of `blocks`, with repeats.
    pub fn sharing(&self, blocks: &[usize]) -> Vec<usize> {
        self.touching(blocks).into_iter().flat_map(|factor| factor.blocks.iter().copied()).collect()
    }

    /// What each factor adds to the blocks' totals in `engine`.
    pub fn totals(&self, engine: &Engine<f64>) -> Vec<Offset> {
        self.factors.par_iter().map(|factor| factor.slaves(engine).total(factor.index)).collect()
    }
}

impl Factor {
    fn slaves<'a, T: Real>(&self, engine: &'a Engine<T>) -> &'a dyn GlobalFactors {
        engine.slaves[self.family].global_factors().expect("a family of factors")
    }

    fn rows<'a>(&'a self, dual: &'a Dual) -> Rows<'a> {
        let stride = dual.engine.vectors.stride;
        Rows { multipliers: dual.multipliers.all(), stride, variables: &self.variables }
    }

    fn labels(&self, labelling: &[Label]) -> Vec<Label> {
        self.variables.iter().map(|&(_, node)| labelling[node as usize]).collect()
    }
}

impl Dual {
    /// Computes the messages of the factors that have variables in `blocks`. Returns what each adds to the blocks' totals.
    pub(super) fn send_messages(
        &self,
        blocks: &[usize],
        purpose: Purpose,
        interrupt: &Interrupt,
    ) -> Vec<Offset> {
        let factors = self.factor_index.touching(blocks);
        if !matches!(purpose, Purpose::Rounding { .. }) {
            let iterative =
                factors.iter().filter(|factor| factor.slaves(&self.engine).is_iterative());
            lock(&self.certified)
                .outdate(iterative.flat_map(|factor| factor.blocks.iter().copied()));
        }
        let message = |factor: &Factor| {
            factor.slaves(&self.engine).send(factor.index, factor.rows(self), purpose, interrupt)
        };
        factors.into_par_iter().map(message).collect()
    }

    /// Whether a factor that `block` has variables of could still improve its own messages.
    pub(super) fn has_unsettled_factor(&self, block: usize) -> bool {
        let mut factors = self
            .factor_index
            .by_block
            .get(block)
            .into_iter()
            .flatten()
            .map(|&at| &self.factor_index.factors[at]);
        factors.any(|factor| factor.slaves(&self.engine).disagreement(factor.index) > NOISE.into())
    }

    pub(super) fn global_factors(&self) -> impl Iterator<Item = &dyn GlobalFactors> {
        self.engine.slaves.iter().filter_map(|slaves| slaves.global_factors())
    }

    /// Lets the factors in `blocks` change labels that they forbid.
    pub fn repair(&self, blocks: &[usize], labelling: &mut [Label]) {
        for factor in self.factor_index.touching(blocks) {
            let mut labels = factor.labels(labelling);
            factor.slaves(&self.engine).repair(factor.index, factor.rows(self), &mut labels);
            for (&(_, node), label) in factor.variables.iter().zip(labels) {
                labelling[node as usize] = label;
            }
        }
    }

    pub fn has_global_factors(&self) -> bool {
        !self.factor_index.is_empty()
    }

    /// The factors in `blocks` that, at their last messages, would rather have another count.
    ///
    /// Rounding decides each variable on its own, so it may take too many of those that tie.
    pub fn violations(&self, blocks: &[usize], labels: &[Label]) -> Vec<Violation<'_>> {
        let violations = self.factor_index.touching(blocks).into_iter().filter_map(|factor| {
            let excess = factor.slaves(&self.engine).excess(factor.index, &factor.labels(labels));
            (excess > NOISE.into()).then(|| Violation {
                term: self.families[factor.family].term,
                clique: factor.clique,
                blocks: &factor.blocks,
                excess: excess / self.settings.unit,
            })
        });
        violations.collect()
    }
}
