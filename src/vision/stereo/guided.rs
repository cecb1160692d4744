//! The matching costs of eight disparity maps at once, over one tile of the left view.
//!
//! The right view is warped first, so that windows follow a slanted surface. Costs mix census,
//! gradient and colour, and are averaged by a guided filter (He, Sun and Tang, 2010), which stops
//! at the left view's edges.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8, mask32x8};

use super::view::View;
use super::window::Window;

pub const LANES: usize = 8;
pub type Lanes = [f32; LANES];

const CENSUS: usize = 2;
const RADIUS: usize = 3;
/// The margin of a tile that its costs depend on.
pub const HALO: usize = CENSUS + 2 * RADIUS;
/// Keeps rounding from breaking the census's ties in flat areas.
const TIE: f32 = 1e-3;
/// The variance below which the guided filter takes an area for flat.
const FLAT: f32 = 1e-4;
/// Between what a match and a mismatch usually cost, so that the prior decides such pixels.
const OUT_OF_VIEW: f32 = 0.6;

/// A pixel of the right view as it appears at one of the left, for each disparity map.
#[derive(Clone, Copy)]
pub struct Warped<S: Simd> {
    grey: f32x8<S>,
    /// The cost of the differences in slope and colour, from 0 to 0.6; negative out of view.
    difference: f32x8<S>,
}

impl<S: Simd> Warped<S> {
    /// `seen` and `own` are the slope and the colours in the right view and in the left.
    ///
    /// Each cue saturates, so that an occluded pixel counts no more than any other mismatch.
    #[inline(always)]
    pub fn new(seen: [f32x8<S>; 4], own: [f32; 4], is_in_view: mask32x8<S>) -> Self {
        let slope = (seen[0] - own[0]).abs() * (0.4 / 0.02);
        let colour =
            ((seen[1] - own[1]).abs() + (seen[2] - own[2]).abs() + (seen[3] - own[3]).abs())
                * (0.2 / 0.24);
        let difference =
            is_in_view.select(slope.min(0.4) + colour.min(0.2), f32x8::splat(slope.simd, -1.0));
        Self { grey: (seen[1] + seen[2] + seen[3]) * (1.0 / 3.0), difference }
    }
}

#[inline(always)]
pub fn grey([red, green, blue]: [f32; 3]) -> f32 {
    (red + green + blue) * (1.0 / 3.0)
}

/// The mean of the colours in a window, and the inverse of their covariance.
type Statistics = ([f32; 3], [[f32; 3]; 3]);

pub struct Tile<S: Simd> {
    height: usize,
    width: usize,
    /// With a margin of [`HALO`].
    colours: Vec<[f32; 3]>,
    /// With a margin of `2 * RADIUS`: a bit for each neighbour that is darker.
    census: Vec<i32>,
    /// With a margin of `RADIUS`.
    statistics: Vec<Statistics>,
    /// The last rows of the warped view.
    warped: Vec<Warped<S>>,
    products: Window<S, 4>,
    coefficients: Window<S, 4>,
}

impl<S: Simd> Tile<S> {
    #[inline(always)]
    pub fn new(
        simd: S,
        left: &View,
        (top, first): (usize, usize),
        (height, width): (usize, usize),
    ) -> Self {
        let (side, wide, back) = (2 * CENSUS + 1, width + 2 * HALO, -(HALO as isize));
        let rows = (top..top + height + 2 * HALO)
            .map(|y| (first..first + wide).map(move |x| left.near(y, x, (back, back))));
        let colours = Vec::from_iter(rows.flatten());
        let greys = Vec::from_iter(colours.iter().map(|&colour| grey(colour)));
        let mut census = vec![0; (height + 4 * RADIUS) * (width + 4 * RADIUS)];
        let mut window = Window::<S, 2>::new(simd, RADIUS, width + 2 * RADIUS);
        let mut statistics = Vec::new();
        for (y, bits) in census.chunks_mut(width + 4 * RADIUS).enumerate() {
            let centre = (y + CENSUS) * wide + CENSUS;
            for at in 0..side * side {
                let (own, others) = (
                    &greys[centre..][..bits.len()],
                    &greys[(y + at / side) * wide + at % side..][..bits.len()],
                );
                for x in 0..bits.len() {
                    bits[x] = 2 * bits[x] + i32::from(others[x] < own[x] - TIE);
                }
            }
            let moments = |x: usize| {
                let [r, g, b] = colours[centre + x];
                [
                    [r, g, b, r * r, r * g, r * b, g * g, g * b].simd_into(simd),
                    (b * b).simd_into(simd),
                ]
            };
            statistics.extend(
                window
                    .push(moments)
                    .unwrap_or_default()
                    .iter()
                    .map(|[most, last]| inverted((*most).into(), last[0])),
            );
        }
        let (products, coefficients) =
            (Window::new(simd, RADIUS, width + 2 * RADIUS), Window::new(simd, RADIUS, width));
        let blank = Warped { grey: 0.0.simd_into(simd), difference: 0.0.simd_into(simd) };
        Self {
            height,
            width,
            colours,
            census,
            statistics,
            warped: vec![blank; side * wide],
            products,
            coefficients,
        }
    }

    /// `warp(y, row)` fills a row of the tile with its halo, counted from the halo's top, and
    /// `emit(y, x, costs)` gets the costs of each pixel of the tile itself, from about 0 to 1.
    #[inline(always)]
    pub fn costs(
        &mut self,
        mut warp: impl FnMut(usize, &mut [Warped<S>]),
        mut emit: impl FnMut(usize, usize, f32x8<S>),
    ) {
        const SIDE: usize = 2 * CENSUS + 1;
        let wide = self.width + 2 * HALO;
        self.products.clear();
        self.coefficients.clear();
        for y in 0..self.height + 2 * HALO {
            warp(y, &mut self.warped[y % SIDE * wide..][..wide]);
            let Some(y) = y.checked_sub(2 * CENSUS) else { continue };
            let rows: [&[Warped<S>]; SIDE] =
                std::array::from_fn(|row| &self.warped[(y + row) % SIDE * wide..][..wide]);
            let (census, colours) = (
                &self.census[y * (wide - 2 * CENSUS)..],
                &self.colours[(y + CENSUS) * wide + CENSUS..],
            );
            let means = self.products.push(
                #[inline(always)]
                |x| {
                    let (costs, [red, green, blue]) = (raw_costs(&rows, x, census[x]), colours[x]);
                    [costs, costs * red, costs * green, costs * blue]
                },
            );
            let Some(means) = means else { continue };
            let statistics = &self.statistics[(y - 2 * RADIUS) * means.len()..];
            let lines = self.coefficients.push(
                #[inline(always)]
                |x| regression(means[x], &statistics[x]),
            );
            let Some(lines) = lines else { continue };
            let y = y - 4 * RADIUS;
            for (x, (line, colour)) in
                lines.iter().zip(&self.colours[(y + HALO) * wide + HALO..]).enumerate()
            {
                emit(y, x, line[0] + mixed([line[1], line[2], line[3]], *colour));
            }
        }
    }
}

#[inline(always)]
fn raw_costs<S: Simd>(rows: &[&[Warped<S>]; 2 * CENSUS + 1], x: usize, census: i32) -> f32x8<S> {
    /// What a flipped bit costs, and the most that all do.
    const FLIP: f32 = 0.4 / 15.0;
    const MOST: f32 = 0.4;
    let own = rows[CENSUS][x + CENSUS];
    let (simd, threshold) = (own.grey.simd, own.grey - TIE);
    let mut darker = i32x8::splat(simd, 0);
    for row in rows {
        for other in &row[x..][..2 * CENSUS + 1] {
            darker = darker + darker
                - other
                    .grey
                    .simd_lt(threshold)
                    .select(i32x8::splat(simd, -1), i32x8::splat(simd, 0));
        }
    }
    let flips = f32x8::float_from((darker ^ census).count_ones());
    own.difference
        .simd_lt(0.0)
        .select(f32x8::splat(simd, OUT_OF_VIEW), own.difference + (flips * FLIP).min(MOST))
}

/// The offset and the slopes of the costs as a linear function of the colours.
#[inline(always)]
fn regression<S: Simd>(
    [mean, red, green, blue]: [f32x8<S>; 4],
    (means, inverse): &Statistics,
) -> [f32x8<S>; 4] {
    let covariance = [red - mean * means[0], green - mean * means[1], blue - mean * means[2]];
    let slopes = [
        mixed(covariance, inverse[0]),
        mixed(covariance, inverse[1]),
        mixed(covariance, inverse[2]),
    ];
    [mean - mixed(slopes, *means), slopes[0], slopes[1], slopes[2]]
}

fn inverted([r, g, b, rr, rg, rb, gg, gb]: Lanes, bb: f32) -> Statistics {
    let [a, d, f] =
        [rr - r * r, gg - g * g, bb - b * b].map(|variance| f64::from(variance.max(0.0) + FLAT));
    let [p, q, s] = [rg - r * g, rb - r * b, gb - g * b].map(f64::from);
    let cofactors = [
        [d * f - s * s, q * s - p * f, p * s - q * d],
        [q * s - p * f, a * f - q * q, p * q - a * s],
        [p * s - q * d, p * q - a * s, a * d - p * p],
    ];
    let scale = 1.0
        / (a * cofactors[0][0] + p * cofactors[0][1] + q * cofactors[0][2])
            .max(f64::from(FLAT).powi(3));
    ([r, g, b], cofactors.map(|row| row.map(|cofactor| (cofactor * scale) as f32)))
}

#[inline(always)]
fn mixed<S: Simd>([a, b, c]: [f32x8<S>; 3], factors: [f32; 3]) -> f32x8<S> {
    a * factors[0] + b * factors[1] + c * factors[2]
}
