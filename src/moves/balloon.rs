//! A way out of a labelling that no single move improves.
//!
//! Moving a seam far often pays only if the seams that meet it move too. So one label expands into
//! another with a bonus for each node that it takes, on a coarse level, where that is cheap. The
//! labels around adjust to that, and only then may the loser take back what it can.

use std::collections::BTreeMap;

use super::contraction::Coarse;
use super::descent::{Descent, Tools};
use super::kinds::Move;
use super::level::Level;
use super::tuning::{BAND, SIDE_PER_WIDE_BAND, work};
use crate::base::error::Result;
use crate::model::nodes::Label;

/// A region that is on average fewer clusters deep only moves a seam within its band.
const LEAST_DEPTH: usize = 3;

#[derive(Clone, Copy)]
pub struct Balloon {
    pub winner: Label,
    pub loser: Label,
    /// What all nodes together would get for changing.
    pub bonus: f64,
    /// It is given up if its coarse cut takes more work, since the fine ones take far more again.
    pub most_work: u64,
}

impl Balloon {
    /// The changes that lead from `labels` to a nearby local minimum, which may well be worse.
    /// `above` holds the coarse labelling that is most like them.
    pub fn escape(
        self,
        (fine, labels): (&Level, &[Label]),
        (coarse, above): (&Coarse, &Descent),
        tools: &mut Tools,
    ) -> Result<Vec<(u32, Label)>> {
        let Self { winner, loser, bonus, most_work } = self;
        let bonus = tools.scale.difference(bonus / coarse.level.nodes() as f64, 0.0);
        let taken =
            above.changes_of(&coarse.level, Move::Balloon { winner, loser, bonus }, tools)?;
        let is_taken = deep_regions(&coarse.level, above.labels(), &taken);
        if tools.work > most_work || !is_taken.contains(&true) {
            return Ok(Vec::new());
        }
        let nodes = coarse.nodes_of(&is_taken).filter(|&node| labels[node as usize] == loser);
        let (nodes, mut inflated) = (Vec::from_iter(nodes), labels.to_vec());
        let mut around = BTreeMap::<Label, Vec<u32>>::new();
        for &node in &nodes {
            inflated[node as usize] = winner;
            let others = fine.graph.of(node).iter().map(|arc| labels[arc.head as usize]);
            let third = others.filter(|other| ![winner, loser].contains(other));
            third.for_each(|label| around.entry(label).or_default().push(node));
        }
        tools.work += 3 * work::LOOK * labels.len() as u64;

        let mut descent = Descent::new(fine, inflated, BAND)?;
        let width = ((fine.nodes() as f64).sqrt() / SIDE_PER_WIDE_BAND).ceil() as usize;
        for (label, seeds) in around {
            descent.make(fine, Move::Band { label, seeds, width }, tools)?;
        }
        descent.make(
            fine,
            Move::Band { label: loser, seeds: nodes.clone(), width: BAND },
            tools,
        )?;
        // Seams that are back where they were need no bands.
        descent.forget_bands();
        let changes = super::differences(labels, descent.labels());
        descent.revisit(fine, changes.into_iter().map(|change| change.0));
        while descent.has_bands() {
            descent.advance(fine, tools)?;
        }
        Ok(super::differences(labels, descent.labels()))
    }
}

/// Marks the connected regions of `changes` that are more than a rim around their new label.
fn deep_regions(level: &Level, labels: &[Label], changes: &[(u32, Label)]) -> Vec<bool> {
    let (mut is_new, mut is_deep) = (vec![false; labels.len()], vec![false; labels.len()]);
    changes.iter().for_each(|change| is_new[change.0 as usize] = true);
    for &(seed, label) in changes {
        if !std::mem::take(&mut is_new[seed as usize]) {
            continue;
        }
        let (mut region, mut done, mut rim) = (vec![seed], 0, 0);
        while let Some(&node) = region.get(done) {
            let heads = level.graph.of(node).iter().map(|arc| arc.head);
            rim += usize::from(heads.clone().any(|head| labels[head as usize] == label));
            region.extend(heads.filter(|&head| std::mem::take(&mut is_new[head as usize])));
            done += 1;
        }
        if region.len() > LEAST_DEPTH * rim {
            region.iter().for_each(|&node| is_deep[node as usize] = true);
        }
    }
    is_deep
}
