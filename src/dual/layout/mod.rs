//! Dealing the chains' slots out to blocks.

mod block;
mod partition;
mod paths;
mod pieces;
mod schedule;

use std::sync::Arc;

use rayon::prelude::*;

pub use self::block::Block;
use self::block::Port;
pub use self::partition::Partition;
use self::paths::Paths;
use self::pieces::Pieces;
pub use self::schedule::{Level, TileSchedule};
use crate::base::error::{Error, Result};
use crate::base::group::group_by;
use crate::base::threads::Interrupt;
use crate::dual::tuning::blocks::{GROUP_CELLS, GROUP_SLOTS};
use crate::kernel::zip;
use crate::model::term::Term;
use crate::slave::{Family, Site, Slaves};

/// How many slots are dealt out between looks at the interrupt.
const CHECK_EVERY: usize = 1 << 16;
/// Cells are indexed by `u32`.
const MAX_CHAIN_CELLS: usize = 1 << 30;

pub struct Layout {
    pub blocks: Vec<Block>,
    pub slots: usize,
    /// Where a node's slots are in different blocks: the start of each node's, and the slots.
    coupling: Option<(Vec<u32>, Vec<u32>)>,
}

impl Layout {
    /// A block for each part of `partition`, with all the slots of its nodes.
    pub fn by_nodes(
        terms: &[Arc<Term>],
        families: &[Family],
        slaves: &[Box<dyn Slaves<f32>>],
        partition: &Partition,
        interrupt: &Interrupt,
    ) -> Option<Self> {
        // Single cliques make each block unlike the others.
        let is_regular = families.iter().all(|family| family.strips_of_window().is_some());
        let twin = |index: usize| partition.parts[index].twin.as_ref().filter(|_| is_regular);
        let paths = Paths::new(terms, families);
        let draw = |(index, mut pieces): (usize, Pieces)| {
            if twin(index).is_some() {
                return Some(None);
            }
            families
                .iter()
                .enumerate()
                .for_each(|family| pieces.add_strips(family, partition, index));
            paths.iter().for_each(|paths| paths.add_to(&mut pieces, partition, index));
            let places = partition.places(index, pieces.drafts.iter().map(|draft| draft.site.node));
            (!interrupt.is_due())
                .then(|| Some(Arc::new(TileSchedule::new(pieces, &places, slaves))))
        };
        let all_pieces = deal_cliques(families, partition, interrupt)?.into_par_iter().enumerate();
        let drawn: Vec<_> = all_pieces.with_max_len(1).map(draw).collect::<Option<_>>()?;
        let block = |index: usize| {
            let (original, shifts) = twin(index).map_or((index, Vec::new()), |(original, by)| {
                (*original, families.iter().map(|family| family.shift(by)).collect())
            });
            let schedule = drawn[original].clone().expect("an original is drawn");
            Block {
                schedule,
                shifts,
                place: partition.parts[index].place.clone(),
                ..Block::default()
            }
        };
        let mut blocks: Vec<Block> = (0..drawn.len()).map(block).collect();
        connect(&mut blocks, partition);
        Some(Self::new(blocks))
    }

    /// Blocks of whole chains, in which each slot is its own vertex.
    pub fn by_chains(
        families: &[Family],
        slaves: &[Box<dyn Slaves<f32>>],
        nodes: usize,
        interrupt: &Interrupt,
    ) -> Result<Option<Self>> {
        let (mut all_pieces, mut buffer) = (Vec::new(), Vec::new());
        for (index, family) in families.iter().enumerate() {
            let (mut pieces, mut cells) = (Pieces::default(), 0);
            for chain in 0..family.chains() {
                family.walk(chain, u64::from, &mut buffer, |site| {
                    cells += slaves[index].cell_len(&site);
                    pieces.push(index, site);
                });
                if cells > MAX_CHAIN_CELLS {
                    return Err(Error::TooLarge {
                        what: "the messages of one chain".into(),
                        bytes: 4.0 * cells as f64,
                        reason: "which is too much for the subgradient method".into(),
                    });
                }
                let is_full = cells >= GROUP_CELLS || pieces.drafts.len() >= GROUP_SLOTS;
                if is_full || chain + 1 == family.chains() {
                    all_pieces.push(std::mem::take(&mut pieces));
                    cells = 0;
                    if interrupt.is_due() {
                        return Ok(None);
                    }
                }
            }
        }
        let block = |(index, pieces): (usize, Pieces)| {
            let vertices = Vec::from_iter(0..pieces.drafts.len() as u32);
            let schedule =
                (!interrupt.is_due()).then(|| TileSchedule::new(pieces, &vertices, slaves))?;
            Some(Block { schedule: Arc::new(schedule), place: vec![index], ..Block::default() })
        };
        let blocks: Option<Vec<Block>> =
            all_pieces.into_par_iter().enumerate().map(block).collect();
        Ok(blocks.map(|blocks| {
            let slots = blocks.iter().flat_map(|block| &block.schedule.slots);
            let owners: Vec<u32> = slots.map(|slot| slot.site.node).collect();
            let coupling = Some(group_by(owners.len(), nodes, |slot| owners[slot]));
            Self { coupling, ..Self::new(blocks) }
        }))
    }

    fn new(mut blocks: Vec<Block>) -> Self {
        let mut slots = 0;
        for block in &mut blocks {
            block.first_slot = slots;
            slots += block.slots();
        }
        Self { blocks, slots, coupling: None }
    }

    /// The most slots that a chain can have: the levels of the deepest sequence of blocks.
    pub fn depth(&self) -> usize {
        let mut depths: Vec<usize> = Vec::with_capacity(self.blocks.len());
        for block in &self.blocks {
            let before = block.neighbours(0).map(|predecessor| depths[predecessor]).max();
            depths.push(before.unwrap_or(0) + block.schedule.levels());
        }
        depths.into_iter().max().unwrap_or(0)
    }

    /// All slots of the node whose vertex in `block` has `members`, and the number that the block's
    /// first slot has among them.
    #[inline(always)]
    pub fn siblings<'a>(
        &'a self,
        block: &Block,
        node: u32,
        members: &'a [u32],
    ) -> (&'a [u32], usize) {
        match self.coupling {
            Some(_) => (self.slots_of(node as usize), block.first_slot),
            None => (members, 0),
        }
    }

    pub fn is_by_chains(&self) -> bool {
        self.coupling.is_some()
    }

    /// A node's slots, in a layout by chains.
    #[inline(always)]
    pub fn slots_of(&self, node: usize) -> &[u32] {
        self.coupling
            .as_ref()
            .map_or(&[], |(starts, slots)| &slots[starts[node] as usize..starts[node + 1] as usize])
    }

    /// Cuts an array with `width` numbers per slot into each block's part.
    pub fn split<'a, T>(&self, mut all: &'a mut [T], width: usize) -> Vec<&'a mut [T]> {
        let part =
            |block: &Block| all.split_off_mut(..block.slots() * width).expect("a row per slot");
        self.blocks.iter().map(part).collect()
    }
}

/// For each part, the pieces of single cliques. Returns nothing if it was interrupted.
fn deal_cliques(
    families: &[Family],
    partition: &Partition,
    interrupt: &Interrupt,
) -> Option<Vec<Pieces>> {
    let mut all_pieces: Vec<Pieces> = partition.parts.iter().map(|_| Pieces::default()).collect();
    let (mut buffer, mut previous) = (Vec::new(), (0, Site::default()));
    for (index, family) in families.iter().enumerate() {
        let stride = CHECK_EVERY.div_ceil(family.longest.max(1));
        let is_single = family.strips_of_window().is_none() && !family.has_paths();
        for chain in 0..if is_single { family.chains() } else { 0 } {
            if chain % stride == 0 && interrupt.is_due() {
                return None;
            }
            let deal = |site: Site| {
                let part = partition.part_of(site.node);
                all_pieces[part].push(index, site);
                if part != previous.0 && site.is_linked(0) {
                    debug_assert!(previous.0 < part, "chains lead to later blocks");
                    all_pieces[part].cross(0, previous.0, [previous.1, site]);
                    all_pieces[previous.0].cross(1, part, [previous.1, site]);
                }
                previous = (part, site);
            };
            family.walk(chain, |node| partition.rank(node), &mut buffer, deal);
        }
    }
    Some(all_pieces)
}

/// Gives each block its ports, in order of the block that they lead to.
fn connect(blocks: &mut [Block], partition: &Partition) {
    for block in blocks.iter_mut() {
        for side in 0..2 {
            let port = |(node, cells): &(u32, std::ops::Range<usize>)| Port {
                block: partition.part_of(block.node(*node)),
                cells: cells.clone(),
                theirs: 0,
            };
            block.ports[side] = block.schedule.ports[side].iter().map(port).collect();
            block.ports[side].sort_unstable_by_key(|port| port.block);
        }
    }
    for (index, side) in (0..blocks.len()).flat_map(|index| [(index, 0), (index, 1)]) {
        let find = |other: usize| {
            let ports = &blocks[other].ports[1 - side];
            let border = &blocks[other].schedule.borders[1 - side];
            ports[ports.partition_point(|port| port.block < index)].cells.start - border.start
        };
        let found: Vec<usize> = blocks[index].neighbours(side).map(find).collect();
        zip!(&mut blocks[index].ports[side], found).for_each(|(port, found)| port.theirs = found);
    }
}
