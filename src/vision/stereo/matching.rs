//! How well disparities explain a stereo pair: all whole ones, or eight proposals.

use fearless_simd::prelude::*;
use fearless_simd::{f32x4, f32x8, i16x8, i32x8};

use super::guided::{HALO, LANES, Lanes, Tile, Warped, grey};
use super::view::{Map, View};
use crate::base::arrays::map_each;
use crate::base::error::Result;
use crate::base::memory;
use crate::base::threads::Interrupt;
use crate::vision::vectorised;

/// Rows and columns. The halo adds a third to the work, and the windows fit the second cache.
const TILE: (usize, usize) = (64, 128);
/// A cost of 1 in a volume of whole numbers.
pub const UNIT: f32 = 256.0;
/// The cost of the disparities that only fill a vector.
pub const BARRED: i16 = 8 * UNIT as i16;
/// What a tilted window pays on top of its cost.
const TILT: f32 = 0.05;
const PLACES: [i32; LANES] = [0, 1, 2, 3, 4, 5, 6, 7];

/// For each pixel, the cost of each whole disparity. `depth` is a multiple of 16.
pub struct Volume {
    pub depth: usize,
    pub costs: Vec<i16>,
}

pub struct Matcher<'a> {
    left: &'a View,
    /// The slope of the brightness along the row, and the colours.
    features: [Map<[f32; 4]>; 2],
    interrupt: &'a Interrupt,
}

impl<'a> Matcher<'a> {
    pub fn new(left: &'a View, right: &View, interrupt: &'a Interrupt) -> Result<Self> {
        let features = |view: &View| {
            view.like(|y, x| {
                let [red, green, blue] = view.at(y, x);
                [
                    0.5 * (grey(view.near(y, x, (0, 1))) - grey(view.near(y, x, (0, -1)))),
                    red,
                    green,
                    blue,
                ]
            })
        };
        Ok(Self { left, features: [features(left)?, features(right)?], interrupt })
    }

    /// Calls `job` with each tile's first row and column, its size, and the output of its band of rows.
    fn each_tile<T: Send>(
        &self,
        output: &mut [T],
        job: impl Fn((usize, usize), (usize, usize), &mut [T]) + Sync,
    ) -> Result<()> {
        let (height, width) = (self.left.height, self.left.width);
        // Bands of one height, in an even number, keep two threads equally busy.
        let rows = height.div_ceil(height.div_ceil(TILE.0).next_multiple_of(2));
        let columns = width.div_ceil(width.div_ceil(TILE.1));
        map_each(output.chunks_mut(output.len() / height * rows).enumerate(), |(band, output)| {
            for first in (0..width).step_by(columns).take_while(|_| !self.interrupt.is_due()) {
                let (corner, size) = (
                    (band * rows, first),
                    (rows.min(height - band * rows), columns.min(width - first)),
                );
                job(corner, size, output);
            }
        });
        self.interrupt.check()
    }

    /// The costs of the disparities `least..least + count`.
    ///
    /// Upright windows miss a floor, so `with_floors` also tries windows that come one pixel nearer
    /// with each row.
    pub fn volume(&self, least: isize, count: usize, with_floors: bool) -> Result<Volume> {
        let (height, width, depth) =
            (self.left.height, self.left.width, count.next_multiple_of(16));
        let mut costs = memory::reserved("the matching costs", height * width * depth)?;
        costs.resize(height * width * depth, BARRED);
        // Each row of the right view backwards, so that rising disparities are neighbours in memory.
        let before = (count + 2 * LANES) as isize + least.abs();
        let long = width + 2 * before as usize;
        let planes = Map::new(4 * height, long, |row, at| {
            let x = width as isize - 1 + before - at as isize;
            self.features[1].near(row / 4, 0, (0, x))[row % 4]
        })?;
        let period = count.next_multiple_of(LANES) + LANES;
        self.each_tile(&mut costs, |(top, first), size, band| {
            let upright = (0..count).step_by(LANES).map(|start| (start, false));
            let tilted =
                (0..period).step_by(LANES).map(|start| (start, true)).filter(|_| with_floors);
            vectorised!(|simd| {
                let mut tile = Tile::new(simd, self.left, (top, first), size);
                for (start, is_tilted) in upright.chain(tilted) {
                    // The first lane's place among the disparities, in each row of the halo.
                    let lowest = Vec::from_iter((0..size.0 + 2 * HALO).map(|y| match is_tilted {
                        true => ((start + top + y) % period) as isize + 1 - LANES as isize,
                        false => start as isize,
                    }));
                    let extra = if is_tilted { TILT } else { 0.0 };
                    tile.costs(
                        #[inline(always)]
                        |y, row| {
                            self.shift(simd, &planes, (top + y, first), least + lowest[y], row)
                        },
                        #[inline(always)]
                        |y, x, costs| {
                            let own = &mut band[(y * width + first + x) * depth..][..count];
                            keep_least(own, lowest[y + HALO], costs + extra);
                        },
                    );
                }
            })
        })?;
        Ok(Volume { depth, costs })
    }

    /// Warps a row of a halo by the whole disparities from `lowest` on.
    #[inline(always)]
    fn shift<S: Simd>(
        &self,
        simd: S,
        planes: &Map<f32>,
        (y, first): (usize, usize),
        lowest: isize,
        row: &mut [Warped<S>],
    ) {
        let (y, width) =
            (y.saturating_sub(HALO).min(self.left.height - 1) as isize, self.left.width);
        let own = self.features[0].row(y);
        let [slopes, reds, greens, blues] = [0, 1, 2, 3].map(|plane| planes.row(4 * y + plane));
        for (to, x) in row.iter_mut().zip(first..) {
            let x = x.saturating_sub(HALO).min(width - 1);
            let (source, own) = (x as isize - lowest, own[x]);
            let start = ((planes.width + width) as isize / 2 - 1 - source) as usize;
            let sources = i32x8::splat(simd, source as i32) - i32x8::simd_from(simd, PLACES);
            let is_in_view = sources.simd_ge(0) & sources.simd_lt(width as i32);
            *to = Warped::new(
                [
                    lanes(simd, slopes, start),
                    lanes(simd, reds, start),
                    lanes(simd, greens, start),
                    lanes(simd, blues, start),
                ],
                own,
                is_in_view,
            );
        }
    }

    /// The cost of each proposal at each pixel.
    pub fn costs(&self, proposals: &Map<Lanes>) -> Result<Map<Lanes>> {
        let (height, width) = (self.left.height, self.left.width);
        let mut items = memory::zeroed("the matching costs", height * width)?;
        self.each_tile(&mut items, |(top, first), size, band| {
            vectorised!(|simd| Tile::new(simd, self.left, (top, first), size).costs(
                #[inline(always)]
                |y, row| self.warp(simd, proposals, (top + y, first), row),
                #[inline(always)]
                |y, x, costs| band[y * width + first + x] = costs.into(),
            ))
        })?;
        Ok(Map { height, width, items })
    }

    /// Linear interpolation would blur the noise between pixels, and so favour half disparities.
    #[inline(always)]
    fn warp<S: Simd>(
        &self,
        simd: S,
        proposals: &Map<Lanes>,
        (y, first): (usize, usize),
        row: &mut [Warped<S>],
    ) {
        let (y, last) = (y as isize - HALO as isize, self.left.width - 1);
        let (own, other, proposals) =
            (self.features[0].row(y), self.features[1].row(y), proposals.row(y));
        for (to, x) in row.iter_mut().zip(first..) {
            let x = x.saturating_sub(HALO).min(last);
            let places = f32x8::splat(simd, x as f32) - f32x8::simd_from(simd, proposals[x]);
            let sources = i32x8::truncate_from(places.max(0.0));
            let taps = cubic(places.max(0.0) - f32x8::float_from(sources));
            let mut seen = [[0.0; 4]; LANES];
            for lane in 0..LANES {
                let mut sum = f32x4::splat(simd, 0.0);
                for (tap, weights) in taps.iter().enumerate() {
                    let pixel = other[(sources[lane] as usize + tap).saturating_sub(1).min(last)];
                    sum += f32x4::simd_from(simd, pixel) * weights[lane];
                }
                seen[lane] = sum.into();
            }
            let (low, high) = seen.as_flattened().split_at(16);
            let (low, high) =
                (f32x4::load_four_interleaved(simd, low), f32x4::load_four_interleaved(simd, high));
            let seen = [
                low[0].combine(high[0]),
                low[1].combine(high[1]),
                low[2].combine(high[2]),
                low[3].combine(high[3]),
            ];
            *to = Warped::new(seen, own[x], places.simd_ge(0.0));
        }
    }
}

#[inline(always)]
fn lanes<S: Simd>(simd: S, plane: &[f32], start: usize) -> f32x8<S> {
    f32x8::from_slice(simd, &plane[start..][..LANES])
}

/// Keys's kernel, with the sharper of its usual parameters, -0.75.
#[inline(always)]
fn cubic<S: Simd>(t: f32x8<S>) -> [Lanes; 4] {
    let s = -t + 1.0;
    let (outer, before, after) =
        (t * s * -0.75, (t * 1.25 - 2.25) * t * t + 1.0, (s * 1.25 - 2.25) * s * s + 1.0);
    [(outer * s).into(), before.into(), after.into(), (outer * t).into()]
}

/// Lowers the entries of `own` from `lowest` on, where there are such, to `costs`.
#[inline(always)]
fn keep_least<S: Simd>(own: &mut [i16], lowest: isize, costs: f32x8<S>) {
    let (low, high) = i32x8::truncate_from(costs.max(0.0).min(2.0) * UNIT + 0.5).split();
    let whole: i16x8<S> = low.saturating_narrow(high);
    match own.get_mut(lowest as usize..).and_then(|rest| rest.first_chunk_mut::<LANES>()) {
        Some(own) => *own = whole.min(*own).into(),
        None => {
            for (cost, at) in <[i16; LANES]>::from(whole).into_iter().zip(lowest..) {
                if let Some(own) = own.get_mut(at as usize) {
                    *own = cost.min(*own);
                }
            }
        }
    }
}
