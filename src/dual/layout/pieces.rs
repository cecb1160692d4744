//! The pieces of chains that run through one block, before they are sorted.

use super::partition::Partition;
use crate::model::costs::unravel;
use crate::slave::{Family, Site};

#[derive(Default)]
pub struct Pieces {
    /// A chain's drafts follow each other, and so do a family's.
    pub drafts: Vec<Draft>,
    /// Where chains come in from earlier blocks, and where they go on to later ones.
    pub crossings: [Vec<Crossing>; 2],
}

/// A slot on its way into a block.
#[derive(Clone, Copy)]
pub struct Draft {
    pub site: Site,
    pub family: u32,
}

/// A chain's step from one block to another.
#[derive(Clone, Copy)]
pub struct Crossing {
    /// The draft on this side, and the block on the other.
    pub draft: u32,
    pub block: u32,
    /// The sites before and after the step.
    pub sites: [Site; 2],
}

impl Pieces {
    #[inline(always)]
    pub fn push(&mut self, family: usize, site: Site) {
        self.drafts.push(Draft { site, family: family as u32 });
    }

    /// Notes that the last draft's chain comes from `block` (side 0) or goes on to it (side 1).
    #[inline(always)]
    pub fn cross(&mut self, side: usize, block: usize, sites: [Site; 2]) {
        let (draft, block) = (self.drafts.len() as u32 - 1, block as u32);
        self.crossings[side].push(Crossing { draft, block, sites });
    }

    /// Adds the pieces of a family's strips that run through part number `own`.
    pub fn add_strips(
        &mut self,
        (index, family): (usize, &Family),
        partition: &Partition,
        own: usize,
    ) {
        let Some((window, strips)) = family.strips_of_window() else { return };
        for run in &partition.parts[own].runs {
            let mut at = unravel(run.start as usize, &window.shape);
            for _ in run.clone() {
                for row in 0..strips.width() {
                    let Some((strip, start)) = strips.through(window, &at, row) else { continue };
                    let before = start.checked_sub(1).map(|before| strip.site(before));
                    if before.is_none_or(|before| partition.part_of(before.node) != own) {
                        self.add_piece(index, before, strip.sites(start), partition, own);
                    }
                }
                at[window.shape.len() - 1] += 1;
            }
        }
    }

    /// Adds `sites` for as long as they stay in the part.
    fn add_piece(
        &mut self,
        family: usize,
        before: Option<Site>,
        mut sites: impl Iterator<Item = Site>,
        partition: &Partition,
        own: usize,
    ) {
        let Some(mut last) = sites.next() else { return };
        self.push(family, last);
        if let Some(before) = before {
            self.cross(0, partition.part_of(before.node), [before, last]);
        }
        for site in sites {
            if partition.part_of(site.node) != own {
                return self.cross(1, partition.part_of(site.node), [last, site]);
            }
            self.push(family, site);
            last = site;
        }
    }
}
