//! The order in which a block's slots are swept, and where their cells lie.
//!
//! Most tiles of a grid are alike but for their position, so they share one schedule. That spares
//! its making, and it stays in the cache.

use std::ops::Range;

use super::pieces::{Draft, Pieces};
use crate::base::group::group_by;
use crate::dual::tuning::blocks::LEVEL_CELLS;
use crate::kernel::{Lanes, zip};
use crate::slave::{Slaves, Slot};

const UNPLACED: u32 = u32::MAX;

type Kernels<'a> = &'a [Box<dyn Slaves<f32>>];

/// Slots, sorted into levels whose *vertices* share no chain and so can be treated as a batch.
///
/// A vertex is the slots that are updated together: all of a node's, or a single one.
#[derive(Debug, Default)]
pub struct TileSchedule {
    pub slots: Vec<Slot>,
    /// Each vertex's node.
    pub nodes: Vec<u32>,
    /// The first run and the first vertex of each level, and one more to end the last.
    levels: Vec<(u32, u32)>,
    is_interior: Vec<bool>,
    /// The family and the first slot of each run of slots, and one more to end the last.
    runs: Vec<(u32, u32)>,
    starts: Vec<u32>,
    members: Vec<u32>,
    /// The cells that chains share with earlier blocks, and with later ones.
    pub borders: [Range<usize>; 2],
    /// Each border, block by block: a node of the other block, and the cells.
    pub ports: [Vec<(u32, Range<usize>)>; 2],
    /// Each border, cell by cell: the family and the end.
    pub border_cells: [Vec<(u32, u32)>; 2],
    /// For each family, the cells beyond its chains' two ends.
    pub ends: Vec<(u32, [u32; 2])>,
    pub cells_len: usize,
    /// The most slots in one level.
    pub widest: usize,
    /// The work of one sweep.
    pub work: u64,
}

/// One level of a block.
pub struct Level<'a> {
    schedule: &'a TileSchedule,
    runs: &'a [(u32, u32)],
    pub vertices: Range<usize>,
    pub slots: Range<usize>,
    /// Whether no chain ends at any of its slots.
    pub is_interior: bool,
}

impl Level<'_> {
    /// Each family, with its slots.
    #[inline(always)]
    pub fn runs(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        spans(self.runs)
    }

    /// Sums the rows that `rows`, which starts at the level's first slot, has for `members`.
    #[inline(always)]
    pub fn sum(&self, v: impl Lanes<f32>, members: &[u32], rows: &[f32], total: &mut [f32]) {
        v.fill(total, v.splat(0.0));
        for &slot in members {
            let row = &rows[(slot as usize - self.slots.start) * v.stride()..][..v.stride()];
            for (sum, cost) in zip!(v.write(total), v.read(row)) {
                v.store(sum, v.load(sum) + cost);
            }
        }
    }

    /// Each vertex's slots.
    #[inline(always)]
    pub fn members(&self) -> impl Iterator<Item = &[u32]> {
        self.schedule.members_of(self.vertices.clone())
    }
}

impl TileSchedule {
    /// `vertex_of` numbers each draft's vertex so that chains lead from lower to higher ones.
    pub fn new(mut pieces: Pieces, vertex_of: &[u32], slaves: Kernels) -> Self {
        let cell_len = |draft: &Draft| slaves[draft.family as usize].cell_len(&draft.site) as u32;
        let cell_lens: Vec<u32> = pieces.drafts.iter().map(cell_len).collect();
        // Whether a chain comes to each draft from the one before it.
        let mut follows: Vec<bool> =
            pieces.drafts.iter().map(|draft| draft.site.is_linked(0)).collect();
        pieces.crossings[0].iter().for_each(|crossing| follows[crossing.draft as usize] = false);

        let mut schedule = Self::default();
        let order = schedule.sort(&pieces.drafts, vertex_of, &follows, &cell_lens);
        let cells = schedule.place_cells(&mut pieces, &order, (&follows, &cell_lens), slaves);
        let slot = |&draft: &u32| Slot {
            site: pieces.drafts[draft as usize].site,
            cells: cells[draft as usize],
        };
        schedule.slots = order.iter().map(slot).collect();
        let works = schedule.runs().map(|(family, slots)| slots.len() * slaves[family].work());
        schedule.work = works.sum::<usize>() as u64;
        schedule
    }

    /// Makes the levels, runs and vertices. Returns each slot's draft.
    fn sort(
        &mut self,
        drafts: &[Draft],
        vertex_of: &[u32],
        follows: &[bool],
        cell_lens: &[u32],
    ) -> Vec<u32> {
        let vertices = vertex_of.iter().max().map_or(0, |&last| last as usize + 1);
        let (starts, by_vertex) = group_by(drafts.len(), vertices, |draft| vertex_of[draft]);
        let drafts_of = |vertex: u32| {
            &by_vertex[starts[vertex as usize] as usize..starts[vertex as usize + 1] as usize]
        };
        let mut depths = vec![0; vertices];
        for &draft in by_vertex.iter().filter(|&&draft| follows[draft as usize]) {
            let [before, vertex] =
                [draft - 1, draft].map(|draft| vertex_of[draft as usize] as usize);
            depths[vertex] = depths[vertex].max(depths[before] + 1);
        }
        let deepest = depths.iter().max().map_or(0, |&depth| depth as usize);
        let (_, mut by_depth) = group_by(vertices, deepest + 1, |vertex| depths[vertex]);
        by_depth.retain(|&vertex| !drafts_of(vertex).is_empty());

        let (mut level_of, mut depth, mut filled) = (vec![0; vertices], u32::MAX, 0);
        for (&vertex, index) in zip!(&by_depth, 0..) {
            let cells: usize =
                drafts_of(vertex).iter().map(|&draft| cell_lens[draft as usize] as usize).sum();
            if depths[vertex as usize] != depth || filled + cells > LEVEL_CELLS {
                (depth, filled) = (depths[vertex as usize], 0);
                self.levels.push((0, index));
            }
            filled += cells;
            level_of[vertex as usize] = self.levels.len() as u32 - 1;
        }
        let (level_starts, order) =
            group_by(drafts.len(), self.levels.len(), |draft| level_of[vertex_of[draft] as usize]);
        let mut slot_of = vec![0; drafts.len()];
        for (level, range) in zip!(&mut self.levels, level_starts.windows(2)) {
            level.0 = self.runs.len() as u32;
            self.widest = self.widest.max((range[1] - range[0]) as usize);
            let mut is_interior = true;
            for slot in range[0]..range[1] {
                let Draft { site, family } = drafts[order[slot as usize] as usize];
                if slot == range[0] || self.runs.last().is_some_and(|run| run.0 != family) {
                    self.runs.push((family, slot));
                }
                is_interior &= site.ends == [false; 2];
                slot_of[order[slot as usize] as usize] = slot;
            }
            self.is_interior.push(is_interior);
        }
        self.levels.push((self.runs.len() as u32, by_depth.len() as u32));
        self.runs.push((0, drafts.len() as u32));

        self.starts.push(0);
        for &vertex in &by_depth {
            self.nodes.push(drafts[drafts_of(vertex)[0] as usize].site.node);
            self.members.extend(drafts_of(vertex).iter().map(|&draft| slot_of[draft as usize]));
            self.starts.push(self.members.len() as u32);
        }
        order
    }

    /// Each draft's cells. They go in the order of a forward sweep, so the one before a slot is
    /// the lower: the chains' starts, the first border, the inside, the second border, the ends.
    fn place_cells(
        &mut self,
        pieces: &mut Pieces,
        order: &[u32],
        (follows, cell_lens): (&[bool], &[u32]),
        slaves: Kernels,
    ) -> Vec<[u32; 2]> {
        let mut cells = vec![[UNPLACED; 2]; pieces.drafts.len()];
        let families = pieces.drafts.chunk_by(|a, b| a.family == b.family);
        self.ends = families.map(|run| (run[0].family, [0; 2])).collect();
        self.place_ends(0, slaves);
        self.place_border(0, pieces, &mut cells, slaves);
        for draft in order.iter().map(|&draft| draft as usize) {
            if follows.get(draft + 1) == Some(&true) {
                cells[draft][1] = self.claim(cell_lens[draft] as usize);
                cells[draft + 1][0] = cells[draft][1];
            }
        }
        self.place_border(1, pieces, &mut cells, slaves);
        self.place_ends(1, slaves);
        let mut ends = self.ends.iter().peekable();
        for (draft, cells) in zip!(&pieces.drafts, &mut cells) {
            ends.next_if(|ends| ends.0 != draft.family);
            let ends = ends.peek().expect("every family has its ends").1;
            *cells =
                [0, 1].map(|side| if cells[side] == UNPLACED { ends[side] } else { cells[side] });
        }
        cells
    }

    fn claim(&mut self, len: usize) -> u32 {
        self.cells_len += len;
        (self.cells_len - len) as u32
    }

    fn place_ends(&mut self, side: usize, slaves: Kernels) {
        for index in 0..self.ends.len() {
            self.ends[index].1[side] = self.claim(slaves[self.ends[index].0 as usize].end_len());
        }
    }

    /// Two blocks put the cells between them in the same order, so that one copy moves them all.
    fn place_border(
        &mut self,
        side: usize,
        pieces: &mut Pieces,
        cells: &mut [[u32; 2]],
        slaves: Kernels,
    ) {
        let (drafts, crossings, start) =
            (&pieces.drafts, &mut pieces.crossings[side], self.cells_len);
        crossings.sort_unstable_by_key(|crossing| {
            let (family, site) = (drafts[crossing.draft as usize].family, crossing.sites[1]);
            (crossing.block, family, site.node, site.row, site.clique)
        });
        for port in crossings.chunk_by(|a, b| a.block == b.block) {
            let first = self.cells_len;
            for crossing in port {
                let family = drafts[crossing.draft as usize].family;
                cells[crossing.draft as usize][side] =
                    self.claim(slaves[family as usize].cell_len(&crossing.sites[0]));
                self.border_cells[side].push((family, self.cells_len as u32));
            }
            self.ports[side].push((port[0].sites[side].node, first..self.cells_len));
        }
        self.borders[side] = start..self.cells_len;
    }

    #[inline(always)]
    pub fn level(&self, index: usize) -> Level<'_> {
        let (start, end) = (self.levels[index], self.levels[index + 1]);
        let runs = &self.runs[start.0 as usize..=end.0 as usize];
        Level {
            schedule: self,
            runs,
            vertices: start.1 as usize..end.1 as usize,
            slots: runs[0].1 as usize..runs[runs.len() - 1].1 as usize,
            is_interior: self.is_interior[index],
        }
    }

    /// Each run's family and slots.
    pub fn runs(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        spans(&self.runs)
    }

    pub fn levels(&self) -> usize {
        self.levels.len() - 1
    }

    #[inline(always)]
    pub fn members_of(&self, vertices: Range<usize>) -> impl Iterator<Item = &[u32]> {
        let starts = self.starts[vertices.start..=vertices.end].windows(2);
        starts.map(|range| &self.members[range[0] as usize..range[1] as usize])
    }
}

#[inline(always)]
fn spans(runs: &[(u32, u32)]) -> impl Iterator<Item = (usize, Range<usize>)> {
    runs.windows(2).map(|pair| (pair[0].0 as usize, pair[0].1 as usize..pair[1].1 as usize))
}
