//! The paper's subgradient rule.
//!
//! Steps are Polyak's, towards a target some way above the best value so far. The target comes
//! down whenever the multipliers have travelled far without getting halfway there. That needs no
//! tuning and converges (Goffin and Kiwiel, 1999).

use std::sync::Mutex;

use rayon::prelude::*;

use super::sweep::wavefront;
use super::tuning::subgradient::*;
use super::{Certificate, Dual};
use crate::base::threads::{Interrupt, lock};
use crate::model::nodes::Label;
use crate::model::survey::Survey;
use crate::slave::{Direction, Purpose};

#[derive(Default)]
pub struct Subgradient {
    /// The slaves' minimisers, one label per slot.
    minimisers: Vec<Label>,
    /// For each node, the label that leads among the slaves' recent choices, and by how many;
    /// empty if nodes have two slaves or fewer.
    votes: Vec<(Label, u32)>,
    /// The slaves' value now and at its best, above the floor and in the solver's unit.
    value: f64,
    best: f64,
    /// The best value when the target was last set, and the target's height above it.
    anchor: f64,
    reach: f64,
    /// How much further the multipliers may travel before the target comes down.
    budget: f64,
    first_budget: f64,

    /// The sum of the magnitudes of all multipliers ever written. It bounds both their negative
    /// parts and, times the precision, how far they have drifted from summing to the unaries.
    written: f64,
}

impl Subgradient {
    /// Solves every slave. Returns their value, with the wide margin that single precision needs,
    /// or nothing if it was interrupted.
    pub fn solve_slaves(
        &mut self,
        dual: &Dual,
        survey: &Survey,
        interrupt: &Interrupt,
    ) -> Option<Certificate> {
        let (engine, blocks) = (&dual.engine, &dual.layout.blocks);
        let all: Vec<usize> = (0..blocks.len()).collect();
        self.minimisers.resize(dual.layout.slots, 0);
        let labels: Vec<_> =
            dual.layout.split(&mut self.minimisers, 1).into_iter().map(Mutex::new).collect();
        let mut minima = dual.send_messages(&all, Purpose::Decisive, interrupt);
        let order = (&all[..], Direction::Forward);
        let of_blocks = wavefront((engine, &dual.halos), blocks, order, interrupt, |mut visit| {
            let index = visit.index;
            visit.minimise(&dual.rows(index), &mut lock(&labels[index]))
        })?;
        minima.extend(of_blocks);
        drop(labels);
        if dual.layout.slots > 2 * dual.nodes.domain.nodes() {
            self.vote(dual);
        }
        self.value = minima.iter().map(|minimum| minimum.sum).sum();
        self.best = self.best.max(self.value);
        Some(dual.bound(engine, survey, &minima, self.written))
    }

    /// Whether the last solve gave the best value so far.
    pub fn is_at_best(&self) -> bool {
        self.value >= self.best
    }

    /// Gives each node a label that its slaves chose. `turn` says which: the first slave's, the
    /// last one's or, with more than two, the one that has had most votes lately.
    pub fn write_labelling(&self, dual: &Dual, turn: usize, labels: &mut [Label]) {
        labels.par_iter_mut().enumerate().with_min_len(4 * PIECE).for_each(|(node, label)| {
            let slots = dual.layout.slots_of(node);
            if let (Some(&first), Some(&last)) = (slots.first(), slots.last()) {
                *label = match turn % if self.votes.is_empty() { 2 } else { 3 } {
                    0 => self.minimisers[first as usize],
                    1 => self.minimisers[last as usize],
                    _ => self.votes[node].0,
                };
            }
        });
    }

    /// Boyer and Moore's majority vote, with a lead that is capped so that old choices fade.
    fn vote(&mut self, dual: &Dual) {
        self.votes.resize(dual.nodes.domain.nodes(), (0, 0));
        let nodes = self.votes.par_iter_mut().enumerate().with_min_len(PIECE);
        nodes.for_each(|(node, (leader, lead))| {
            let slots = dual.layout.slots_of(node);
            for label in slots.iter().map(|&slot| self.minimisers[slot as usize]) {
                *leader = if *lead == 0 { label } else { *leader };
                *lead = if label == *leader { *lead + 1 } else { *lead - 1 };
            }
            *lead = (*lead).min(VOTE_MEMORY * slots.len() as u32);
        });
    }

    /// Moves the multipliers, given the best energy above the floor. Returns false if the slaves agree.
    pub fn step(&mut self, dual: &mut Dual, energy: f64) -> bool {
        let (stride, layout) = (dual.engine.vectors.stride, &dual.layout);
        let entries: Vec<Vec<(usize, f32)>> =
            layout.blocks.par_iter().map(|block| self.entries(dual, block)).collect();
        let norm: f64 = entries.iter().flatten().map(|&(_, entry)| f64::from(entry * entry)).sum();
        if norm == 0.0 {
            return false;
        }
        let size =
            self.size(norm, energy * dual.settings.unit, dual.settings.typical.into()) as f32;
        lock(&dual.certified).outdate(0..layout.blocks.len());
        let parts = layout.split(dual.multipliers.all_mut(), stride).into_par_iter().zip(entries);
        let apply = |(rows, entries): (&mut [f32], Vec<(usize, f32)>)| {
            let mut written = 0.0;
            for (at, entry) in entries {
                rows[at] += size * entry;
                written +=
                    if rows[at].is_finite() { rows[at].abs() + size * entry.abs() } else { 0.0 };
            }
            f64::from(written)
        };
        self.written += parts.map(apply).collect::<Vec<f64>>().iter().sum::<f64>();
        true
    }

    /// The subgradient's entries in a block: each slave's choice, less the mean of all choices.
    fn entries(&self, dual: &Dual, block: &super::layout::Block) -> Vec<(usize, f32)> {
        let (stride, mut entries) = (dual.engine.vectors.stride, Vec::<(usize, f32)>::new());
        for (index, (slot, &own)) in
            block.schedule.slots.iter().zip(&self.minimisers[block.first_slot..]).enumerate()
        {
            let siblings = dual.layout.slots_of(slot.site.node as usize);
            let (share, first) = (1.0 / siblings.len() as f32, entries.len());
            let mut against = 0.0;
            for label in siblings
                .iter()
                .map(|&other| self.minimisers[other as usize])
                .filter(|&label| label != own)
            {
                let at = index * stride + label as usize;
                against += share;
                match entries[first..].iter_mut().find(|known| known.0 == at) {
                    Some(known) => known.1 -= share,
                    None => entries.push((at, -share)),
                }
            }
            if against > 0.0 {
                entries.push((index * stride + own as usize, against));
            }
        }
        entries
    }

    fn size(&mut self, norm: f64, energy: f64, typical: f64) -> f64 {
        let best = self.best;
        let reach = if self.reach == 0.0 {
            // A labelling that pays a huge cost says little about the optimum.
            Some((energy - best).min(typical * norm / 2.0) * FIRST_REACH)
        } else if best >= self.anchor + self.reach / 2.0 {
            Some(RAISING * self.reach)
        } else {
            (self.budget < 0.0).then_some(LOWERING * self.reach)
        };
        if let Some(reach) = reach {
            (self.anchor, self.reach) = (best, reach.min(energy - best).max(1e-12));
            if self.first_budget == 0.0 {
                self.first_budget = PATIENCE * self.reach / norm.sqrt();
            }
            self.budget = self.first_budget;
        }
        let size = OVERSHOOT * (self.anchor + self.reach - self.value) / norm;
        self.budget -= size * norm.sqrt();
        size
    }
}
