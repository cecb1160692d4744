//! Three numbers a pixel, in which distance says how unlike two pixels are.
//!
//! They are the main axes of the differences between nearby pixels, partly whitened. For a
//! photograph that gives brightness and two boosted colour differences, much as Lab does. It also
//! serves any other channels, in any order and units.

use super::field::{Grid, Shape};
use super::tuning::{LEAST_VARIANCE, NOISE};
use crate::base::arrays::map_each;
use crate::base::error::Result;
use crate::base::memory;
use crate::imaging::image::Image;
use crate::imaging::pixels::is_kept;
use crate::imaging::spread;
use crate::vision::{TASK, vectorised};

pub type Colour = [f32; 3];

/// Pairs of pixels that the statistics are taken from.
const PAIRS: usize = 2048;
/// The weight of a like neighbour in a mean of three.
const SIDE_WEIGHT: f32 = 1.0 / 3.0;

#[inline(always)]
pub fn squared_distance(a: Colour, b: Colour) -> f32 {
    (a[0] - b[0]) * (a[0] - b[0]) + (a[1] - b[1]) * (a[1] - b[1]) + (a[2] - b[2]) * (a[2] - b[2])
}

/// A sample of the pairs of kept nodes that lie `lags[axis]` apart along an axis.
pub fn pairs(shape: Shape, lags: Shape, is_kept: impl Fn(usize) -> bool) -> Vec<(usize, usize)> {
    let steps = [shape[1] * shape[2], shape[2], 1];
    let nodes = spread(shape.iter().product(), 16 * PAIRS).filter(|&node| is_kept(node));
    let pairs = nodes.flat_map(|node| {
        let axes = (0..3).filter(move |&a| node / steps[a] % shape[a] + lags[a] < shape[a]);
        axes.map(move |axis| (node, node + lags[axis] * steps[axis]))
    });
    let limit = if shape.iter().product::<usize>() > 16 * PAIRS { PAIRS } else { usize::MAX };
    pairs.filter(|pair| is_kept(pair.1)).take(limit).collect()
}

/// Scaled so that pixels `lags` apart typically differ by `1 / bandwidth`.
pub fn colours(
    image: &Image,
    Grid { shape, mask, .. }: Grid,
    lags: Shape,
    bandwidth: f32,
) -> Result<Vec<Colour>> {
    let pairs = pairs(shape, lags, |node| is_kept(mask, node));
    let difference = |&(a, b): &(usize, usize)| {
        Vec::from_iter(image.at(a).iter().zip(image.at(b)).map(|(a, b)| f64::from(a - b)))
    };
    memory::check_fits("the image's statistics", 8.0 * (pairs.len() * image.channels) as f64)?;
    let axes = main_axes(pairs.iter().map(difference).collect(), image.channels, bandwidth);
    let mut colours = memory::zeroed::<Colour>("the colours", shape.iter().product())?;
    map_each(
        colours.chunks_mut(TASK).zip(image.values.chunks(TASK * image.channels)),
        |(to, from)| {
            for (colour, pixel) in to.iter_mut().zip(from.chunks_exact(image.channels)) {
                let add = |sum: Colour, (axis, value): (&Colour, &f32)| {
                    [0, 1, 2].map(|k| sum[k] + axis[k] * value)
                };
                *colour = axes.iter().zip(pixel).fold([0.0; 3], add);
            }
        },
    );
    Ok(colours)
}

/// Averages each colour with those of its like neighbours along `axis`, which steps survive.
pub fn denoised(colours: &[Colour], grid: Grid, axis: usize) -> Result<Vec<Colour>> {
    let Grid { shape, mask, interrupt, .. } = grid;
    let (width, step, noise) = (shape[2], shape[axis + 1..].iter().product::<usize>(), NOISE);
    let mut means = memory::zeroed::<Colour>("the colours", colours.len())?;
    let rows = TASK.div_ceil(width);
    map_each(means.chunks_mut(rows * width).enumerate(), |(task, means)| {
        for (means, first) in means.chunks_mut(width).zip((task * rows * width..).step_by(width)) {
            means.copy_from_slice(&colours[first..][..width]);
            let (place, ends) = (first / step % shape[axis], usize::from(axis == 2));
            if axis < 2 && (place == 0 || place + 1 == shape[axis]) || width <= 2 * ends {
                continue;
            }
            let (means, first) = (&mut means[ends..width - ends], first + ends);
            let sides = [first - step, first + step].map(|at| &colours[at..][..means.len()]);
            vectorised!(|_| for (at, own) in means.iter_mut().enumerate() {
                let (before, after, centre) = (sides[0][at], sides[1][at], *own);
                let a = SIDE_WEIGHT * noise / (noise + squared_distance(centre, before));
                let b = SIDE_WEIGHT * noise / (noise + squared_distance(centre, after));
                for k in 0..3 {
                    own[k] += a * (before[k] - centre[k]) + b * (after[k] - centre[k]);
                }
            });
            for (own, node) in means.iter_mut().zip(first..).take(mask.len()) {
                if !(mask[node - step] && mask[node + step]) {
                    *own = colours[node];
                }
            }
        }
    });
    interrupt.check().map(|()| means)
}

/// What each channel adds to the colour.
fn main_axes(mut differences: Vec<Vec<f64>>, channels: usize, bandwidth: f32) -> Vec<Colour> {
    const POWER_STEPS: usize = 8;
    let units =
        Vec::from_iter((0..channels).map(|c| typical(differences.iter().map(|d| d[c].abs()))));
    for difference in &mut differences {
        difference.iter_mut().zip(&units).for_each(|(part, unit)| *part /= unit);
    }
    // A long difference counts by its length and not its square, so that hot pixels do not rule.
    let weights = Vec::from_iter(differences.iter().map(|d| 1.0 / (1.0 + dot(d, d).sqrt())));
    let mut found: Vec<(Vec<f64>, f64)> = Vec::new();
    for index in 0..channels.min(3) {
        let mut axis = Vec::from_iter(
            (0..channels).map(|c| 1.0 + ((c + 1) as f64 * (index + 1) as f64).sin()),
        );
        let mut variance = 0.0;
        for _ in 0..POWER_STEPS {
            let mut next = vec![0.0; channels];
            differences
                .iter()
                .zip(&weights)
                .for_each(|(d, w)| add(&mut next, d, w * dot(d, &axis)));
            for (earlier, _) in found.iter().chain(&found) {
                let along = dot(&next, earlier);
                add(&mut next, earlier, -along);
            }
            variance = dot(&next, &next).sqrt();
            axis = next.iter().map(|part| part / variance.max(1e-9)).collect();
        }
        found.push((axis, variance));
    }
    let floor = f64::from(LEAST_VARIANCE) * found[0].1 + 1e-9;
    let gains = Vec::from_iter(found.iter().map(|(_, variance)| 1.0 / (variance + floor).sqrt()));
    let length = |d: &Vec<f64>| {
        let parts = found.iter().zip(&gains).map(|((axis, _), gain)| (gain * dot(d, axis)).powi(2));
        parts.sum::<f64>().sqrt()
    };
    let unit = f64::from(bandwidth) * typical(differences.iter().map(length));
    let part = |c: usize, k: usize| {
        found.get(k).map_or(0.0, |(axis, _)| axis[c] * gains[k] / units[c] / unit)
    };
    (0..channels).map(|c| [0, 1, 2].map(|k| part(c, k).clamp(-1e6, 1e6) as f32)).collect()
}

/// The upper quartile of the sizes that are not 0, so that flat areas make no difference.
fn typical(sizes: impl Iterator<Item = f64>) -> f64 {
    let mut sizes = Vec::from_iter(sizes.filter(|&size| size > 0.0));
    let at = sizes.len() * 3 / 4;
    if sizes.is_empty() { 1.0 } else { *sizes.select_nth_unstable_by(at, f64::total_cmp).1 }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add(to: &mut [f64], from: &[f64], factor: f64) {
    to.iter_mut().zip(from).for_each(|(to, from)| *to += factor * from);
}
