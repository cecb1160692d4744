//! What a pixel's colour says about its label, judged by the labelled pixels around it.
//!
//! For each label, `A` sums the likeness of the pixel to a sample of that label's pixels, and `S`
//! counts them. `A / S` is a local likelihood of the colour, which favours no label for being
//! common, so thin things survive. The pixels of a small tile share one sample.

use std::f32::consts::TAU;

use fearless_simd::prelude::*;
use fearless_simd::{f32x4, f32x16, u32x4, u32x16};

use super::colours::Colour;
use super::field::{Field, Shape};
use super::shortlist::{KEPT, Shortlist};
use super::tuning::FLOORS;
use crate::base::arrays::map_each;
use crate::base::error::Result;
use crate::base::memory;
use crate::base::threads::Interrupt;
use crate::vision::vectorised;

const SIDE: usize = 4;
const TILE: usize = SIDE * SIDE;
/// Neighbouring tiles use different spirals, so that their errors are independent.
const SPIRALS: usize = 16;
/// The least weight of a label, as a share of the node's greatest; see `marginals`.
pub const LEAST_WEIGHT: f32 = 1e-9;

/// One of the ranges at which colours are compared.
#[derive(Clone, Copy)]
pub struct Range {
    pub samples: usize,
    /// In strides.
    pub radius: f32,
    /// The power by which the samples' distances grow.
    pub growth: f32,
    /// The powers of `A` and of `1 / S`.
    pub power: f32,
    pub fairness: f32,
}

#[derive(Clone, Copy, Default)]
struct Example {
    colour: Colour,
    id: u32,
    /// The label's lead over the next, so that doubtful pixels count for little.
    weight: f32,
}

/// The labelled pixels, on a grid that may be coarser than the one that they judge.
pub struct Examples {
    shape: Shape,
    examples: Vec<Example>,
    labels: usize,
    ranges: Vec<(Range, Vec<[isize; 3]>)>,
}

impl Examples {
    /// `stride` is in steps of the grid of `beliefs`.
    pub fn new(
        beliefs: &Field,
        colours: &[Colour],
        stride: [f32; 3],
        ranges: &[Range],
    ) -> Result<Self> {
        let mut examples = memory::reserved("the colour examples", colours.len())?;
        examples.extend(beliefs.lists.iter().zip(colours).map(|(list, &colour)| {
            let (id, weight) = list.winner();
            Example { colour, id, weight }
        }));
        let labels = examples.iter().map(|example| example.id).max().unwrap_or(0) as usize;
        let ranges = ranges
            .iter()
            .filter(|range| range.power > 0.0)
            .map(|&range| (range, spirals(range, beliefs.shape, stride)))
            .collect();
        Ok(Self { shape: beliefs.shape, examples, labels, ranges })
    }

    /// Multiplies the weights of `field` by the evidence of `colours`.
    pub fn weigh(
        &self,
        field: &mut Field,
        colours: &[Colour],
        interrupt: &Interrupt,
    ) -> Result<()> {
        let [_, height, width] = field.shape;
        let slices = field.lists.chunks_mut(height * width).enumerate();
        let bands = slices.flat_map(|(z, slice)| {
            slice
                .chunks_mut(SIDE * width)
                .enumerate()
                .map(move |(band, lists)| (z, band * SIDE, lists))
        });
        let shape = field.shape;
        map_each(bands, |(z, y, lists)| {
            if !interrupt.is_due() {
                let colours = &colours[(z * height + y) * width..][..lists.len()];
                vectorised!(|simd| self.weigh_band(simd, shape, [z, y], lists, colours));
            }
        });
        interrupt.check()
    }

    #[inline(always)]
    fn weigh_band<S: Simd>(
        &self,
        simd: S,
        shape: Shape,
        [z, y]: [usize; 2],
        lists: &mut [Shortlist],
        colours: &[Colour],
    ) {
        let (width, rows) = (shape[2], lists.len() / shape[2]);
        let mut slots = Slots { of_id: vec![0; self.labels + 1], ids: Vec::new() };
        let (mut sums, mut scores) = (Vec::new(), Vec::new());
        let mut open = Vec::with_capacity(TILE);
        for x in (0..width).step_by(SIDE) {
            let columns = SIDE.min(width - x);
            open.clear();
            for row in 0..rows {
                open.extend(
                    (row * width + x..).take(columns).filter(|&node| lists[node].has_choice()),
                );
            }
            if open.is_empty() {
                continue;
            }
            slots.clear();
            let mut tile = [[0.0; TILE]; 3];
            for (lane, &node) in open.iter().enumerate() {
                [tile[0][lane], tile[1][lane], tile[2][lane]] = colours[node];
                lists[node].ids.into_iter().for_each(|id| slots.insert(id));
            }
            let doubled = [2 * z + 1, 2 * y + rows, 2 * x + columns];
            let centre = [0, 1, 2].map(|axis| doubled[axis] * self.shape[axis] / (2 * shape[axis]));
            let spiral = (x / SIDE + 5 * (y / SIDE) + 3 * z) % SPIRALS;

            let tile = [
                f32x16::simd_from(simd, tile[0]),
                f32x16::simd_from(simd, tile[1]),
                f32x16::simd_from(simd, tile[2]),
            ];
            let zero = f32x16::splat(simd, 0.0);

            scores.clear();
            scores.resize(slots.ids.len() + 1, zero);
            for (range, spirals) in &self.ranges {
                sums.clear();
                sums.resize(scores.len(), (zero, 0.0));
                let offsets = &spirals[spiral * range.samples..][..range.samples];
                self.compare(tile, centre, offsets, &slots, &mut sums);
                // The first slot has gathered the labels that no node here has.
                sums[0] = (zero, 0.0);
                let share = 1.0 / range.samples as f32;
                for (score, &(alike, count)) in scores.iter_mut().zip(&sums) {
                    let common = log2(zero + (count * share + FLOORS.1)) * range.fairness;
                    *score += (log2(alike * share + FLOORS.0) - common) * range.power;
                }
            }
            for (lane, &node) in open.iter().enumerate() {
                let list = &mut lists[node];
                let mut own = [0.0; KEPT];
                for (own, id) in own.iter_mut().zip(list.ids) {
                    *own = scores[slots.of(id)][lane];
                }
                let (is_used, zero) =
                    (!u32x4::simd_from(simd, list.ids).simd_eq(0), f32x4::splat(simd, 0.0));
                let own = is_used.select(own.simd_into(simd), zero + f32::MIN);
                let weights = exp2(own - own.reduce_max()) * f32x4::simd_from(simd, list.weights);
                list.weights =
                    is_used.select((weights / weights.reduce_max()).max(LEAST_WEIGHT), zero).into();
            }
        }
    }

    /// Adds each example's likeness to the tile's pixels, and its weight, to its label's `sums`.
    #[inline(always)]
    fn compare<S: Simd>(
        &self,
        tile: [f32x16<S>; 3],
        centre: Shape,
        offsets: &[[isize; 3]],
        slots: &Slots,
        sums: &mut [(f32x16<S>, f32)],
    ) {
        let [depth, height, width] = self.shape;
        for offset in offsets {
            let along = |axis: usize| centre[axis].wrapping_add_signed(offset[axis]);
            let (z, y, x) = (along(0), along(1), along(2));
            if z >= depth || y >= height || x >= width {
                continue;
            }
            let example = &self.examples[(z * height + y) * width + x];
            let (alike, count) = &mut sums[slots.of(example.id)];
            let (a, b, c) = (
                tile[0] - example.colour[0],
                tile[1] - example.colour[1],
                tile[2] - example.colour[2],
            );
            let spread = (a * a + 1.0) + (b * b + c * c);
            *alike += f32x16::splat(a.simd, example.weight) / (spread * spread * spread);
            *count += example.weight;
        }
    }
}

/// Numbers from 1 the labels of a tile that have examples. All others have slot 0.
struct Slots {
    of_id: Vec<u8>,
    ids: Vec<u32>,
}

impl Slots {
    #[inline(always)]
    fn of(&self, id: u32) -> usize {
        self.of_id.get(id as usize).map_or(0, |&slot| slot.into())
    }

    #[inline(always)]
    fn insert(&mut self, id: u32) {
        if let Some(slot @ 0) = self.of_id.get_mut(id as usize).filter(|_| id != 0) {
            self.ids.push(id);
            *slot = self.ids.len() as u8;
        }
    }

    #[inline(always)]
    fn clear(&mut self) {
        self.ids.drain(..).for_each(|id| self.of_id[id as usize] = 0);
    }
}

/// [`SPIRALS`] lists of offsets, one after the other, in evenly spread directions.
fn spirals(range: Range, shape: Shape, stride: [f32; 3]) -> Vec<[isize; 3]> {
    let offset = |index: usize| {
        let (spiral, at) = ((index / range.samples) as f32, (index % range.samples) as f32);
        let along = (at + (spiral * 0.618_034).fract()) / range.samples as f32;
        let radius = range.radius * along.powf(range.growth);
        let (sin, cos) = (TAU * (at * 0.381_966 + spiral / SPIRALS as f32)).sin_cos();
        let rise = if shape[0] > 1 { 2.0 * (index as f32 * 0.754_878).fract() - 1.0 } else { 0.0 };
        let level = (1.0 - rise * rise).sqrt();
        let direction = [rise, if shape[1] > 1 { level * sin } else { 0.0 }, level * cos];
        [0, 1, 2].map(|axis| (radius * stride[axis] * direction[axis]).round() as isize)
    };
    (0..SPIRALS * range.samples).map(offset).collect()
}

/// To within 0.01, for a positive number. Unlike the library's, it runs on vectors.
#[inline(always)]
fn log2<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    let bits: u32x16<S> = x.bitcast();
    let part = (bits & 0x007f_ffff | 0x3f80_0000).bitcast::<f32x16<S>>() - 1.0;
    f32x16::float_from((bits >> 23).cast_signed() - 127) + part * (part * -0.346_6 + 1.346_6)
}

/// To within 0.5%, for a number that is not positive, and no less than `2^-60`.
#[inline(always)]
fn exp2<S: Simd>(x: f32x4<S>) -> f32x4<S> {
    // Adding 2^23 rounds to a whole number, and leaves it in the lowest bits.
    const WHOLE: f32 = 8_388_608.0;
    let x = x.max(-60.0) + 127.0;
    let whole = x - 0.5 + WHOLE;
    let part = x - (whole - WHOLE);
    (whole.bitcast::<u32x4<S>>() << 23).bitcast::<f32x4<S>>()
        * (part * (part * 0.343_5 + 0.656_5) + 1.0)
}
