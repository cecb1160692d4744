//! Cutting the nodes into parts that fit the cache, in an order that every chain respects.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::Range;

use crate::base::error::Result;
use crate::base::memory::Buffer;
use crate::base::threads::Interrupt;
use crate::kernel::zip;
use crate::model::Model;
use crate::model::cliques::{Cliques, Window};
use crate::model::incidence::Incidence;

/// Nodes are visited part by part.
pub struct Partition<'a> {
    pub parts: Vec<Part>,
    pub incidence: Incidence<'a>,
    part_of: Buffer<u32>,
    /// Each node's place in its part; empty if they go by rising index.
    place_of: Vec<u32>,
}

#[derive(Default)]
pub struct Part {
    /// The nodes, in the order of a visit.
    pub runs: Vec<Range<u32>>,
    /// See [`Block::place`](super::Block::place).
    pub place: Vec<usize>,
    /// An earlier part that strips cross in just the same way, and how far away it lies.
    pub twin: Option<(usize, Vec<isize>)>,
}

impl<'a> Partition<'a> {
    /// Parts of about `size` nodes. It may fail once `interrupt` is due.
    pub fn new(model: &'a Model, size: usize, interrupt: &Interrupt) -> Result<Self> {
        let windows: Vec<&Window> = model
            .terms
            .iter()
            .filter_map(|term| match &term.cliques {
                Cliques::Window(window) => Some(window),
                Cliques::Listed(_) => None,
            })
            .collect();
        let is_list = windows.is_empty() && model.shape().len() == 1 && model.node_count() > size;
        let incidence = model.incidence();
        let (parts, place_of) = match is_list {
            true => clusters(&incidence, model.node_count(), size, interrupt)?,
            false => (Tiling::new(model.shape(), &windows, size).parts(), Vec::new()),
        };
        let mut part_of = Buffer::zeroed("the blocks", model.node_count())?;
        for (part, index) in zip!(&parts, 0..) {
            part.runs
                .iter()
                .for_each(|run| part_of[run.start as usize..run.end as usize].fill(index));
        }
        Ok(Self { parts, incidence, part_of, place_of })
    }

    #[inline(always)]
    pub fn part_of(&self, node: u32) -> usize {
        self.part_of[node as usize] as usize
    }

    #[inline(always)]
    pub fn rank(&self, node: u32) -> u64 {
        let order = self.place_of.get(node as usize).copied().unwrap_or(node);
        (self.part_of(node) as u64) << 32 | u64::from(order)
    }

    /// The places of some of the nodes of part number `own`.
    pub fn places(&self, own: usize, nodes: impl Iterator<Item = u32>) -> Vec<u32> {
        if !self.place_of.is_empty() {
            return nodes.map(|node| self.place_of[node as usize]).collect();
        }
        let (runs, mut taken) = (&self.parts[own].runs, 0);
        let offset = |run: &Range<u32>| {
            taken += run.len() as u32;
            run.end - taken
        };
        let offsets: Vec<u32> = runs.iter().map(offset).collect();
        nodes.map(|node| node - offsets[runs.partition_point(|run| run.end <= node)]).collect()
    }
}

/// Boxes in *leaning* coordinates: each is the plain one plus `lean` times the sum of those before.
///
/// A strip that is several nodes wide steps back along the later axes at each new column. The
/// tiles lean just enough that no such step leads into an earlier one.
struct Tiling<'a> {
    shape: &'a [usize],
    lean: Vec<usize>,
    sides: Vec<usize>,
    /// Further than this from the grid's border, a strip's sites do not show it.
    reach: Vec<usize>,
}

/// The nodes of a tile, and the box around them.
struct Tile {
    runs: Vec<Range<u32>>,
    low: Vec<usize>,
    high: Vec<usize>,
}

impl<'a> Tiling<'a> {
    fn new(shape: &'a [usize], windows: &[&Window], size: usize) -> Self {
        let axes = shape.len();
        let steps: Vec<Vec<isize>> = windows.iter().flat_map(|window| steps_of(window)).collect();
        let (mut lean, mut sums) = (vec![0; axes], vec![0; steps.len()]);
        for axis in 0..axes {
            let needed = |(step, &sum): (&Vec<isize>, &isize)| {
                if sum > 0 { (sum - 1 - step[axis]) / sum } else { 0 }
            };
            lean[axis] = zip!(&steps, &sums).map(needed).fold(0, isize::max) as usize;
            for (sum, step) in zip!(&mut sums, &steps) {
                *sum += step[axis] + lean[axis] as isize * *sum;
            }
        }
        let (mut sides, mut room) = (vec![1; axes], size as f64);
        let mut by_length: Vec<usize> = (0..axes).collect();
        by_length.sort_by_key(|&axis| shape[axis]);
        for (done, &axis) in by_length.iter().enumerate() {
            let side = room.powf(1.0 / (axes - done) as f64).round().max(1.0) as usize;
            let count = shape[axis].div_ceil(side).max(1);
            // An even number of rows of tiles keeps two threads busy to the end.
            let count = if axis == 0 && count > 2 { count - count % 2 } else { count };
            sides[axis] = shape[axis].div_ceil(count).max(1);
            room /= sides[axis] as f64;
        }
        let reach = |axis: usize| {
            windows.iter().map(|window| 3 * (shape[axis] - window.grid[axis])).max().unwrap_or(0)
        };
        Self { shape, lean, sides, reach: (0..axes).map(reach).collect() }
    }

    fn leaning(&self, at: &[usize]) -> impl Iterator<Item = usize> {
        zip!(at, &self.lean).scan(0, |sum, (at, lean)| {
            let leaning = at + lean * *sum;
            *sum += leaning;
            Some(leaning)
        })
    }

    /// Each tile that holds a node, with its place in the tiling.
    fn tiles(&self) -> impl Iterator<Item = (Vec<usize>, Tile)> {
        let (last, mut at) = (self.shape.len() - 1, vec![0; self.shape.len()]);
        let (width, side) = (self.shape[last], self.sides[last]);
        let mut slabs: BTreeMap<Vec<usize>, BTreeMap<usize, Tile>> = BTreeMap::new();
        for row in 0..self.shape[..last].iter().product() {
            let mut place: Vec<usize> = self.leaning(&at).collect();
            let start = place.pop().unwrap_or(0);
            zip!(&mut place, &self.sides).for_each(|(place, side)| *place /= side);
            let slab = slabs.entry(place).or_default();
            while at[last] < width {
                let index = (start + at[last]) / side;
                let end = width.min((index + 1) * side - start);
                let new = || Tile { runs: Vec::new(), low: at.clone(), high: at.clone() };
                let tile = slab.entry(index).or_insert_with(new);
                tile.runs.push((row * width + at[last]) as u32..(row * width + end) as u32);
                zip!(&mut tile.low, &at).for_each(|(low, &at)| *low = at.min(*low));
                at[last] = end;
                zip!(&mut tile.high, &at).for_each(|(high, &at)| *high = at.max(*high));
            }
            if let Some(axis) = (0..last).rfind(|&axis| at[axis] + 1 < self.shape[axis]) {
                at[axis] += 1;
                at[axis + 1..].fill(0);
            }
        }
        slabs.into_iter().flat_map(|(outer, slab)| {
            slab.into_iter().map(move |(index, tile)| ([&outer[..], &[index]].concat(), tile))
        })
    }

    /// The tiles by wavefront: those on one front share no chain.
    fn parts(&self) -> Vec<Part> {
        let mut tiles: Vec<_> = self.tiles().collect();
        tiles.sort_by_key(|(place, _)| place.iter().sum::<usize>());
        let mut known = HashMap::new();
        let part = |(index, (place, Tile { runs, low, high })): (usize, (Vec<usize>, Tile))| {
            let along = |(axis, leaning): (usize, usize)| {
                let phase = leaning.wrapping_sub(place[axis] * self.sides[axis]);
                let borders = [low[axis], self.shape[axis] - high[axis]];
                (phase, high[axis] - low[axis], borders.map(|gap| gap.min(self.reach[axis] + 1)))
            };
            let signature: Vec<_> = self.leaning(&low).enumerate().map(along).collect();
            let (first, corner) = known.entry(signature).or_insert((index, low.clone()));
            let shift = zip!(&low, &*corner).map(|(&to, &from)| to as isize - from as isize);
            Part { runs, place, twin: (*first < index).then(|| (*first, shift.collect())) }
        };
        tiles.into_iter().enumerate().map(part).collect()
    }
}

/// The steps from one node of a window's chains to the next.
fn steps_of(window: &Window) -> Vec<Vec<isize>> {
    let mut members = window.members.clone();
    members.sort_unstable();
    let step = |pair: &[Vec<usize>]| {
        pair[1].iter().zip(&pair[0]).map(|(&to, &from)| to as isize - from as isize).collect()
    };
    let mut steps: Vec<Vec<isize>> = members.windows(2).map(step).collect();
    steps.sort_unstable();
    steps.dedup();
    steps
}

/// Clusters grown breadth first, and each node's place in that growth. They come in order of a
/// colour: those of one colour rarely touch.
fn clusters(
    incidence: &Incidence,
    nodes: usize,
    size: usize,
    interrupt: &Interrupt,
) -> Result<(Vec<Part>, Vec<u32>)> {
    const NONE: u32 = u32::MAX;
    // Each node's cluster and its place there or, until it has one, the last cluster to queue it.
    let mut states = vec![(NONE, NONE); nodes];
    let (mut parts, mut colours) = (Vec::new(), Vec::new());
    let (mut frontier, mut unseen, mut buffer) = (VecDeque::new(), 0..nodes as u32, Vec::new());
    for cluster in 0..nodes.div_ceil(size) as u32 {
        interrupt.check()?;
        let (mut queue, mut runs, mut touched) = (VecDeque::new(), Vec::with_capacity(size), 0u64);
        while runs.len() < size {
            let Some(node) =
                queue.pop_front().or_else(|| frontier.pop_front()).or_else(|| unseen.next())
            else {
                break;
            };
            if states[node as usize].0 != NONE {
                continue;
            }
            states[node as usize] = (cluster, runs.len() as u32);
            runs.push(node..node + 1);
            incidence.neighbours(node, &mut buffer, |other| {
                let (theirs, queued_for) = &mut states[other as usize];
                if let Some(colour) = colours.get(*theirs as usize) {
                    touched |= 1u64 << (colour % 64usize);
                } else if *theirs == NONE && std::mem::replace(queued_for, cluster) != cluster {
                    queue.push_back(other);
                }
            });
        }
        frontier.extend(queue);
        colours.push(touched.trailing_ones() as usize);
        parts.push(Part { runs, place: vec![cluster as usize], twin: None });
    }
    parts.sort_by_key(|part| colours[part.place[0]]);
    Ok((parts, states.into_iter().map(|state| state.1).collect()))
}
