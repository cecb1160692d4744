//! Arithmetic between two tables, over the union of their scopes.

use std::ops::Range;

use super::semiring::{Probabilistic, Semiring};
use crate::base::arrays::{PIECE, map_each};
use crate::base::memory::ask_for_huge_pages;
use crate::network::support::cheapest;
use crate::network::tables::{Network, list_offsets};

/// The inner loop runs over at least this many entries, where there are as many.
const BLOCK: usize = 64;
/// A row of this many labels is worth a vector loop.
const LONG_ROW: usize = 24;
/// The way back through a large table is cut into this many tasks.
const TASKS: usize = 8;

/// Where each joint label of some nodes lies in two tables, as the sum of two offsets in each.
#[derive(Default)]
pub struct Pairing {
    outer: [Vec<usize>; 2],
    inner: [Vec<usize>; 2],
}

/// Compiles an expression for each small count too, so that the compiler unrolls its rows.
macro_rules! unrolled {
    (|$count:ident| $body:expr) => {
        unrolled!($count, $body, 2 3 4)
    };
    ($count:ident, $body:expr, $($small:literal)+) => {
        match $count {
            $($small => {
                let $count = $small;
                $body
            })+
            _ => $body,
        }
    };
}

impl Pairing {
    /// Aims the joint labels of `nodes` at tables over `scopes`, reusing memory.
    pub fn aim(&mut self, network: &Network, nodes: &[u32], scopes: [&[u32]; 2]) -> &Self {
        let (mut split, mut block) = (nodes.len(), 1);
        while split > 0 && block < BLOCK {
            split -= 1;
            block *= network.label_count(nodes[split]);
        }
        for (side, scope) in scopes.into_iter().enumerate() {
            list_offsets(network, &nodes[..split], scope, &mut self.outer[side]);
            list_offsets(network, &nodes[split..], scope, &mut self.inner[side]);
        }
        self
    }

    fn len(&self) -> usize {
        self.outer[0].len() * self.inner[0].len()
    }

    /// Sets `product` to the product of the tables.
    pub fn multiply<S: Semiring>(&self, [a, b]: [&[f64]; 2], product: &mut Vec<f64>) {
        product.clear();
        product.reserve(self.len());
        for (in_a, in_b) in pairs(&self.outer) {
            let (a, b) = (&a[in_a..], &b[in_b..]);
            product.extend(pairs(&self.inner).map(|(in_a, in_b)| S::times(a[in_a], b[in_b])));
        }
    }

    /// Sums the product over a node of `count` labels, which must be the last of both scopes and
    /// not among those aimed at. The product itself is never stored.
    pub fn add_up<S: Semiring>(
        &self,
        tables: [&[f64]; 2],
        count: usize,
        sums: &mut Vec<f64>,
        picks: &mut Vec<u32>,
    ) {
        make_room(sums, self.len());
        if S::PICKS {
            picks.resize(self.len(), 0);
            if count < LONG_ROW {
                return unrolled!(|count| self.pick(tables, count, sums, picks, S::add_up));
            }
            let mut row = Vec::new();
            return self.pick(tables, count, sums, picks, |a, b| {
                row.clear();
                row.extend(a.iter().zip(b).map(|(a, b)| S::times(*a, *b)));
                let pick = cheapest(&row);
                (row[pick as usize], pick)
            });
        }
        let length = self.inner[0].len();
        let add_up = |(first, sums): (usize, &mut [f64])| {
            for (sums, block) in sums.chunks_exact_mut(length).zip(first..) {
                unrolled!(|count| {
                    for (sum, (a, b)) in sums.iter_mut().zip(self.rows(tables, count, block)) {
                        *sum = S::add_up(a, b).0;
                    }
                });
            }
        };
        if sums.len() * count <= 2 * PIECE {
            return add_up((0, sums));
        }
        let blocks = PIECE.div_ceil(length * count);
        map_each((0..).step_by(blocks).zip(sums.chunks_mut(blocks * length)), add_up);
    }

    #[inline(always)]
    fn pick(
        &self,
        tables: [&[f64]; 2],
        count: usize,
        lows: &mut [f64],
        picks: &mut [u32],
        mut best: impl FnMut(&[f64], &[f64]) -> (f64, u32),
    ) {
        let length = self.inner[0].len();
        let blocks = lows.chunks_exact_mut(length).zip(picks.chunks_exact_mut(length));
        for (block, (lows, picks)) in blocks.enumerate() {
            let rows = self.rows(tables, count, block);
            for ((low, pick), (a, b)) in lows.iter_mut().zip(picks).zip(rows) {
                (*low, *pick) = best(a, b);
            }
        }
    }

    /// The pairs of rows in one block.
    #[inline(always)]
    fn rows<'a>(
        &'a self,
        [a, b]: [&'a [f64]; 2],
        count: usize,
        block: usize,
    ) -> impl Iterator<Item = (&'a [f64], &'a [f64])> {
        let (a, b) = (&a[self.outer[0][block]..], &b[self.outer[1][block]..]);
        pairs(&self.inner).map(move |(in_a, in_b)| (&a[in_a..in_a + count], &b[in_b..in_b + count]))
    }

    /// The way back from [`multiply`](Self::multiply): adds the probability of each entry of the
    /// product to the entries that it came from.
    pub fn split(&self, product: &[f64], [a, b]: [&mut [f64]; 2]) {
        let blocks = product.chunks_exact(self.inner[0].len());
        for (block, (in_a, in_b)) in blocks.zip(pairs(&self.outer)) {
            let (a, b) = (&mut a[in_a..], &mut b[in_b..]);
            for (&probability, (in_a, in_b)) in block.iter().zip(pairs(&self.inner)) {
                a[in_a] += probability;
                b[in_b] += probability;
            }
        }
    }

    /// The way back from [`add_up`](Self::add_up): shares the probability of each sum among its
    /// terms, and adds it to the entries that they came from. The second table's scope must be in
    /// the order of the nodes aimed at.
    pub fn share_out<S: Probabilistic>(
        &self,
        tables: [&[f64]; 2],
        count: usize,
        sums: &[f64],
        [to_a, to_b]: [&mut [f64]; 2],
    ) {
        let share_out = |to_a: &mut [f64], first: usize, to_b: &mut [f64]| {
            let part = first..first + to_b.len();
            unrolled!(|count| self.share_out_part::<S>(tables, count, sums, part, [to_a, to_b]));
        };
        // A task owns a part of the second table, and needs a copy of the first.
        let entries = sums.len() * count;
        if entries <= 2 * PIECE || entries < 8 * TASKS * to_a.len() {
            return share_out(to_a, 0, to_b);
        }
        let block = self.inner[1][self.inner[1].len() - 1] + count;
        let part = (to_b.len() / block).div_ceil(TASKS) * block;
        let copies = map_each((0..).step_by(part).zip(to_b.chunks_mut(part)), |(first, to_b)| {
            let mut copy = vec![0.0; to_a.len()];
            share_out(&mut copy, first, to_b);
            copy
        });
        for copy in copies {
            to_a.iter_mut().zip(copy).for_each(|(sum, share)| *sum += share);
        }
    }

    #[inline(always)]
    fn share_out_part<S: Probabilistic>(
        &self,
        [a, b]: [&[f64]; 2],
        count: usize,
        sums: &[f64],
        part: Range<usize>,
        [to_a, to_b]: [&mut [f64]; 2],
    ) {
        let blocks = sums.chunks_exact(self.inner[0].len()).zip(pairs(&self.outer));
        for (sums, (in_a, in_b)) in blocks.filter(|(_, (_, in_b))| part.contains(in_b)) {
            let (a, b) = (&a[in_a..], &b[in_b..part.end]);
            let (to_a, to_b) = (&mut to_a[in_a..][..a.len()], &mut to_b[in_b - part.start..]);
            for (&probability, (in_a, in_b)) in sums.iter().zip(pairs(&self.inner)) {
                if probability > 0.0 {
                    let (a, b) = (&a[in_a..in_a + count], &b[in_b..in_b + count]);
                    let (to_a, to_b) =
                        (&mut to_a[in_a..in_a + count], &mut to_b[in_b..in_b + count]);
                    let sum = S::add_up(a, b).0;
                    for label in 0..count {
                        let share = probability * S::share(a[label], b[label], sum);
                        to_a[label] += share;
                        to_b[label] += share;
                    }
                }
            }
        }
    }
}

/// Gives a table `len` entries of any value, and spares a new one from being cleared twice.
pub fn make_room(table: &mut Vec<f64>, len: usize) {
    if len > table.capacity() {
        *table = vec![0.0; len];
        ask_for_huge_pages(table);
    }
    table.resize(len, 0.0);
}

#[inline(always)]
fn pairs([a, b]: &[Vec<usize>; 2]) -> impl Iterator<Item = (usize, usize)> {
    a.iter().copied().zip(b.iter().copied())
}
