//! An image on a model's grid, in the one form that the terms and `vision` work on.

use super::pixels::{Pixels, is_kept};
use crate::base::arrays::map_each;
use crate::base::error::{Result, ensure, refuse, tuple};
use crate::base::memory;
use crate::base::number::lesser;

/// One image, stretched to run from 0 to 1 over the nodes that the mask keeps. The others are 0.
pub struct Image {
    pub channels: usize,
    /// The channels of each node in turn.
    pub values: Vec<f32>,
}

impl Image {
    /// `pixels` has its channels last. An empty `mask` keeps every node.
    pub fn new(name: &'static str, pixels: &Pixels, mask: &[bool]) -> Result<Self> {
        let (channels, nodes) = (pixels.channels(), pixels.grid().iter().product::<usize>());
        let (low, high) = pixels.range(mask);
        let is_finite = low > f64::NEG_INFINITY && high < f64::INFINITY;
        ensure!(is_finite, name, "must be finite wherever no mask leaves it out");
        // Halves, since the range of finite numbers can overflow.
        let half = 0.5 * high - 0.5 * low;
        let scale = if half > f64::MIN_POSITIVE { 1.0 / half } else { 0.0 };
        let mut values = memory::zeroed("the image", nodes.saturating_mul(channels))?;
        let piece = pixels.piece();
        map_each(values.chunks_mut(piece * channels).enumerate(), |(index, to)| {
            let nodes = index * piece..index * piece + to.len() / channels;
            let mut planes = vec![0.0; to.len()];
            pixels.read(nodes.clone(), &mut planes, |v| ((0.5 * v - 0.5 * low) * scale) as f32);
            for (channel, plane) in planes.chunks(nodes.len()).enumerate() {
                let to = to.chunks_exact_mut(channels).zip(plane).zip(nodes.clone());
                to.filter(|each| is_kept(mask, each.1)).for_each(|((to, &v), _)| to[channel] = v);
            }
        });
        Ok(Self { channels, values })
    }

    #[inline(always)]
    pub fn at(&self, node: usize) -> &[f32] {
        &self.values[node * self.channels..][..self.channels]
    }
}

/// `image` with its channels last. They may be absent, last, right after the batch axes, or first.
pub fn on_grid<'a>(image: Pixels<'a>, grid: &[usize], batch_axes: usize) -> Result<Pixels<'a>> {
    let axes = image.shape().len();
    let places =
        [Some(grid.len()), Some(batch_axes), Some(0)].into_iter().filter(|_| axes > grid.len());
    let mut forms = places.chain([None]).map(|axis| image.clone().channels_last(axis));
    match forms.find(|form| form.grid() == grid && form.channels() > 0) {
        Some(form) => Ok(form),
        None => refuse!(
            "image",
            "expected shape {}, with or without channels first or last, but got {}",
            tuple(grid),
            tuple(image.shape())
        ),
    }
}

/// The distance between neighbours along each axis, as a multiple of the least.
pub fn relative_spacing(spacing: Option<&[f64]>, grid: &[usize]) -> Result<Vec<f64>> {
    let Some(spacing) = spacing else { return Ok(vec![1.0; grid.len()]) };
    ensure!(
        spacing.len() == grid.len() && spacing.iter().all(|step| step.is_normal() && *step > 0.0),
        "spacing",
        "expected a positive distance for each axis of the grid {}, but got {}",
        tuple(grid),
        tuple(spacing)
    );
    let steps = spacing.iter().zip(grid).filter(|&(_, &size)| size > 1);
    let least = steps.fold(f64::MAX, |least, (&step, _)| lesser(least, step));
    Ok(spacing.iter().map(|step| (step / least).clamp(1.0, 1e9)).collect())
}

/// The part of a batch's mask, which may be empty, that covers one image of `nodes` nodes.
pub fn mask_of(mask: &[bool], item: usize, nodes: usize) -> &[bool] {
    mask.get(item * nodes..(item + 1) * nodes).unwrap_or_default()
}
