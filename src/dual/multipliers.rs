//! Where the multipliers are kept: as the rows that kernels read, or packed.
//!
//! A node's rows sum to its unary costs, and moving a constant between two of them changes nothing.
//! So `(slots - 1) * (labels - 1)` differences from equal parts say all, with no padding: half the
//! numbers for four labels in a volume. A large model keeps those, and unpacks a batch at a time.

use std::borrow::Cow;
use std::ops::{Deref, DerefMut, Range};

use super::Settings;
use super::layout::{Block, Layout};
use crate::base::arrays::map_each;
use crate::base::error::Result;
use crate::base::memory::{self, Buffer};
use crate::base::number::{cheapest, least};
use crate::kernel::{Real, zip};
use crate::model::nodes::Nodes;

const WHAT: &str = "the multipliers";

pub struct Multipliers {
    /// The rows of the open blocks, in the order of those. Unless they pack, all are open.
    rows: Buffer<f32>,
    open: Vec<Option<Range<usize>>>,
    /// Every block's, or none. Those of an open block are what it had when it was opened.
    packed: Vec<Packed>,
}

/// One block's multipliers. Zeros stand for equal parts.
pub struct Packed {
    /// For each node, the label whose differences are 0: a likely one, so that the others that
    /// matter are small and keep their digits.
    anchors: Vec<u8>,
    differences: Vec<f32>,
}

/// One block's multipliers, lent out for changing.
pub enum Part<'a> {
    Plain(&'a mut [f32]),
    Packed(&'a mut Packed),
}

/// A block's rows, which are packed again when this is dropped.
pub enum Edit<'a> {
    Plain(&'a mut [f32]),
    Unpacked { rows: Vec<f32>, to: &'a mut Packed, block: &'a Block, packing: Packing<'a> },
}

/// What packed multipliers are relative to.
#[derive(Clone, Copy)]
pub struct Packing<'a> {
    pub nodes: &'a Nodes,
    unit: f64,
    stride: usize,
}

impl Multipliers {
    /// Rows of zeros.
    pub fn plain(layout: &Layout, stride: usize) -> Result<Self> {
        let range = |block: &Block| {
            Some(block.first_slot * stride..(block.first_slot + block.slots()) * stride)
        };
        let rows = Buffer::zeroed(WHAT, layout.slots * stride)?;
        Ok(Self { rows, open: layout.blocks.iter().map(range).collect(), packed: Vec::new() })
    }

    /// Equal parts of the unary costs, with room to open blocks of `batch_slots` in all.
    pub fn packed(
        layout: &Layout,
        labels: usize,
        stride: usize,
        batch_slots: usize,
    ) -> Result<Self> {
        let len = |block: &Block| (block.slots() - block.vertices()) * (labels - 1);
        memory::check_fits(WHAT, 4.0 * layout.blocks.iter().map(len).sum::<usize>() as f64)?;
        let packed = layout.blocks.iter().map(|block| {
            Ok(Packed {
                anchors: memory::zeroed(WHAT, block.vertices())?,
                differences: memory::zeroed(WHAT, len(block))?,
            })
        });
        Ok(Self {
            rows: Buffer::zeroed(WHAT, batch_slots * stride)?,
            open: vec![None; layout.blocks.len()],
            packed: packed.collect::<Result<_>>()?,
        })
    }

    pub fn packs(&self) -> bool {
        !self.packed.is_empty()
    }

    /// The memory of the rows, which is reserved but not yet touched.
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.rows)
    }

    /// A row for each slot of all blocks, for multipliers that do not pack.
    pub fn all(&self) -> &[f32] {
        debug_assert!(!self.packs());
        &self.rows
    }

    pub fn all_mut(&mut self) -> &mut [f32] {
        debug_assert!(!self.packs());
        &mut self.rows
    }

    pub fn read(&self, index: usize, block: &Block, packing: Packing) -> Cow<'_, [f32]> {
        match self.open[index].clone() {
            Some(range) => Cow::Borrowed(&self.rows[range]),
            None => Cow::Owned(packing.unpacked(block, &self.packed[index])),
        }
    }

    /// Each block's part.
    pub fn split(&mut self) -> Vec<Part<'_>> {
        let (mut rows, mut packed) = (&mut *self.rows, self.packed.iter_mut());
        let part = |open: &Option<Range<usize>>| match (open, packed.next()) {
            (Some(range), _) => Part::Plain(rows.split_off_mut(..range.len()).expect("in order")),
            (None, packed) => Part::Packed(packed.expect("a block is open or packed")),
        };
        self.open.iter().map(part).collect()
    }

    /// The rows of each of the open blocks `batch`, which is sorted.
    pub fn rows_of(&mut self, batch: &[usize]) -> Vec<&mut [f32]> {
        let (mut rest, mut passed) = (&mut *self.rows, 0);
        let rows = |&block: &usize| {
            let range = self.open[block].clone().expect("an open block");
            let taken = rest.split_off_mut(..range.end - passed).expect("in order");
            &mut taken[range.start - std::mem::replace(&mut passed, range.end)..]
        };
        batch.iter().map(rows).collect()
    }

    /// Unpacks `batch`, which is sorted. No other may be open.
    pub fn open(&mut self, batch: &[usize], blocks: &[Block], packing: Packing) {
        let mut end = 0;
        for &block in batch {
            let start = end;
            end += blocks[block].slots() * packing.stride;
            self.open[block] = Some(start..end);
        }
        let packed = std::mem::take(&mut self.packed);
        map_each(zip!(self.rows_of(batch), batch), |(rows, &block)| {
            packing.unpack(&blocks[block], &packed[block], rows)
        });
        self.packed = packed;
    }

    /// Packs the open blocks' rows, which stay open.
    pub fn save(&mut self, blocks: &[Block], packing: Packing) {
        let open = zip!(&mut self.packed, blocks, &self.open);
        let open = open.filter_map(|(to, block, open)| Some((to, block, open.clone()?)));
        map_each(open, |(to, block, range)| packing.pack(block, &self.rows[range], to));
    }

    /// Forgets the open blocks' rows.
    pub fn close(&mut self) {
        self.open.fill(None);
    }
}

impl Part<'_> {
    pub fn edit<'a>(&'a mut self, block: &'a Block, packing: Packing<'a>) -> Edit<'a> {
        match self {
            Self::Plain(rows) => Edit::Plain(rows),
            Self::Packed(to) => {
                Edit::Unpacked { rows: packing.unpacked(block, to), to, block, packing }
            }
        }
    }
}

impl Deref for Edit<'_> {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        match self {
            Self::Plain(rows) => rows,
            Self::Unpacked { rows, .. } => rows,
        }
    }
}

impl DerefMut for Edit<'_> {
    fn deref_mut(&mut self) -> &mut [f32] {
        match self {
            Self::Plain(rows) => rows,
            Self::Unpacked { rows, .. } => rows,
        }
    }
}

impl Drop for Edit<'_> {
    fn drop(&mut self) {
        if let Self::Unpacked { rows, to, block, packing } = self {
            packing.pack(block, rows, to);
        }
    }
}

/// Calls a method with the number of labels as a constant where they are few, so that its short
/// loops unroll, and with 0 otherwise.
macro_rules! with_labels {
    ($packing:ident.$method:ident $arguments:tt) => {
        match $packing.nodes.domain.labels {
            2 => $packing.$method::<2> $arguments,
            3 => $packing.$method::<3> $arguments,
            4 => $packing.$method::<4> $arguments,
            _ => $packing.$method::<0> $arguments,
        }
    };
}

impl<'a> Packing<'a> {
    pub fn new(nodes: &'a Nodes, settings: &Settings) -> Self {
        Self { nodes, unit: settings.unit, stride: settings.vectors.stride }
    }

    /// Whether a byte can name any of so many labels.
    pub fn suits(labels: usize) -> bool {
        labels <= 1 << u8::BITS
    }

    /// Writes `part` of a node's unary costs above their least to `share`. `costs` is as long.
    #[inline(always)]
    pub fn write_share(self, node: u32, part: f64, costs: &mut [f64], share: &mut [f32]) {
        self.nodes.write_costs(node, costs);
        let (least, factor) = (least(costs), self.unit * part);
        zip!(share, &*costs).for_each(|(share, cost)| *share = f32::of((cost - least) * factor));
    }

    fn unpacked(self, block: &Block, from: &Packed) -> Vec<f32> {
        let mut rows = vec![0.0; block.slots() * self.stride];
        self.unpack(block, from, &mut rows);
        rows
    }

    fn unpack(self, block: &Block, from: &Packed, rows: &mut [f32]) {
        if self.stride > self.nodes.domain.labels {
            rows.fill(f32::INFINITY);
        }
        with_labels!(self.unpack_for(block, from, rows));
    }

    fn pack(self, block: &Block, rows: &[f32], to: &mut Packed) {
        with_labels!(self.pack_for(block, rows, to));
    }

    fn unpack_for<const LABELS: usize>(self, block: &Block, from: &Packed, rows: &mut [f32]) {
        let labels = if LABELS == 0 { self.nodes.domain.labels } else { LABELS };
        let (mut costs, mut share, mut first) =
            (vec![0.0; labels], vec![0.0; labels], vec![0.0; labels]);
        let (costs, share, first) =
            (&mut costs[..labels], &mut share[..labels], &mut first[..labels]);
        let mut rest = &from.differences[..];
        for ((node, slots), &anchor) in zip!(block.nodes(), &from.anchors) {
            self.write_share(node, 1.0 / slots.len() as f64, costs, share);
            first.copy_from_slice(share);
            for &slot in &slots[1..] {
                let row = &mut rows[slot as usize * self.stride..][..labels];
                let differences = rest.split_off(..labels - 1).expect("packed alike");
                row[usize::from(anchor)] = share[usize::from(anchor)];
                for (at, difference) in differences.iter().enumerate() {
                    let label = at + usize::from(at >= anchor.into());
                    row[label] = share[label] + difference;
                    first[label] -= difference;
                }
            }
            rows[slots[0] as usize * self.stride..][..labels].copy_from_slice(first);
        }
    }

    fn pack_for<const LABELS: usize>(self, block: &Block, rows: &[f32], to: &mut Packed) {
        let labels = if LABELS == 0 { self.nodes.domain.labels } else { LABELS };
        let (mut costs, mut share) = (vec![0.0; labels], vec![0.0; labels]);
        let (costs, share) = (&mut costs[..labels], &mut share[..labels]);
        let (mut rest, row) =
            (&mut to.differences[..], |slot: u32| &rows[slot as usize * self.stride..][..labels]);
        for ((node, slots), anchor) in zip!(block.nodes(), &mut to.anchors) {
            self.write_share(node, 1.0 / slots.len() as f64, costs, share);
            let likely = cheapest(row(slots[0]));
            *anchor = likely as u8;
            for row in slots[1..].iter().map(|&slot| row(slot)) {
                let shift = row[likely] - share[likely];
                for (at, to) in
                    rest.split_off_mut(..labels - 1).expect("room for all").iter_mut().enumerate()
                {
                    let label = at + usize::from(at >= likely);
                    let difference = row[label] - share[label] - shift;
                    // A forbidden label's is NaN.
                    *to = if difference.is_finite() { difference } else { 0.0 };
                }
            }
        }
    }
}
