//! From one image's ranked scores to its marginals.

use super::colours::{Colour, colours, denoised};
use super::evidence::{Examples, Range};
use super::field::{Field, Grid, Ranked, Shape, centres};
use super::marginals::Propagation;
use super::tuning::*;
use crate::base::error::Result;
use crate::base::memory;
use crate::imaging::image::Image;
use crate::imaging::pixels::is_kept;
use crate::imaging::resolution::{Ranking, Resolution, Sample};

/// One image, with weights that combine its scores and its colours.
pub struct Weighed {
    pub field: Field,
    colours: Vec<Colour>,
    /// How far the scores err in blobs and not at single nodes, from 0 to 1.
    coarseness: f32,
    /// Of the Potts term that suits the weights.
    pub strength: f32,
}

impl Weighed {
    /// `scores` may lie on a coarser grid.
    pub fn new(scores: Ranked, image: Image, grid: Grid) -> Result<Self> {
        let (resolution, stride) = resolution(&scores, grid);
        let (margin, variety) = (resolution.margin.max(1e-6), resolution.variety);
        let wanted = ByStride { fine: margin.max(LEAST_MARGIN), coarse: MARGIN.at(variety) };
        let scores = scores.into_field(wanted.at(coarseness(stride)) / margin);
        let (given, stride) = (stride, usable(stride, &resolution, &scores, &image, grid)?);
        let coarseness = coarseness(stride);
        let mut colours =
            colours(&image, grid, stride.map(|s| s.ceil() as usize), BANDWIDTH.at(variety))?;
        drop(image);
        for axis in (0..3).filter(|&axis| stride[axis] >= COARSE_STRIDE) {
            colours = denoised(&colours, grid, axis)?;
        }

        let prior = blurred(scores, grid, stride, longest(given) / longest(stride))?;
        let strength = ByStride {
            fine: Resolution { stride: 1.0, ..resolution }.strength(),
            coarse: STRENGTH * longest(stride).sqrt(),
        };
        let field = pruned(&prior, grid, coarseness)?;
        let mut weighed = Self { field, colours, coarseness, strength: strength.at(coarseness) };
        if coarseness > 0.0 {
            let examples = weighed.examples(&prior, grid, stride, variety)?;
            examples.weigh(&mut weighed.field, &weighed.colours, grid.interrupt)?;
        }
        Ok(weighed)
    }

    /// Labels a small copy of the image, again and again with the colours of its last labels.
    fn examples(
        &self,
        prior: &Field,
        grid: Grid,
        stride: [f32; 3],
        variety: f32,
    ) -> Result<Examples> {
        let Grid { shape, spacing, interrupt, .. } = grid;
        let small = divided(shape, stride.map(|s| (s / EXAMPLE_NODES).max(s.min(2.0))));
        let (colours, mask) =
            (sampled(&self.colours, small, shape)?, sampled(grid.mask, small, shape)?);
        let start = pruned(prior, Grid { shape: small, mask: &mask, ..grid }, self.coarseness)?;
        let own = [0, 1, 2].map(|axis| stride[axis] * small[axis] as f32 / shape[axis] as f32);
        let strengths = [0, 1, 2].map(|axis| {
            let nearness = (longest(own) / spacing[axis]).max(own[axis]) / longest(stride);
            LEARNING_STRENGTH * self.strength * nearness
        });
        let ranges = [(NEAR, 1.0), (FAR, VOTE.at(variety))]
            .map(|(range, share)| Range { power: self.coarseness * share * range.power, ..range });
        let mut propagation = Propagation::new(&start, &colours, strengths, LEARNING_ACROSS_EDGES)?;
        let mut examples = Examples::new(&start, &colours, own, &ranges)?;
        for _ in 0..ROUNDS {
            let mut beliefs = start.resized(small, interrupt)?;
            examples.weigh(&mut beliefs, &colours, interrupt)?;
            propagation.run(&mut beliefs, 1, interrupt)?;
            examples = Examples::new(&beliefs, &colours, own, &ranges)?;
        }
        Ok(examples)
    }

    pub fn marginals(mut self, grid: Grid) -> Result<Field> {
        let strengths = grid.spacing.map(|spacing| self.strength / spacing);
        let (least, sweeps) = (ACROSS_EDGES.at(self.coarseness), SWEEPS.at(self.coarseness));
        let mut propagation = Propagation::new(&self.field, &self.colours, strengths, least)?;
        propagation.run(&mut self.field, sweeps as usize, grid.interrupt)?;
        Ok(self.field)
    }
}

/// `prior` on `grid`, without its unlikely labels and the masked nodes.
fn pruned(prior: &Field, grid: Grid, coarseness: f32) -> Result<Field> {
    let (mut field, least) = (prior.resized(grid.shape, grid.interrupt)?, PRUNED.at(coarseness));
    field.update(|node, list| {
        if is_kept(grid.mask, node) { list.prune(least) } else { *list = Default::default() }
    });
    Ok(field)
}

/// The resolution of the scores, and their stride along each axis in steps of the image's grid.
fn resolution(scores: &Ranked, Grid { shape, spacing, .. }: Grid) -> (Resolution, [f32; 3]) {
    let own = scores.0.shape;
    let ratios = [0, 1, 2].map(|axis| shape[axis] as f32 / own[axis] as f32);
    let steps = [0, 1, 2].map(|axis| spacing[axis] * ratios[axis]);
    let finest = (0..3)
        .filter(|&axis| own[axis] > 1)
        .map(|axis| steps[axis])
        .reduce(f32::min)
        .unwrap_or(1.0);
    let sample =
        Sample::new(&own, &steps.map(|step| f64::from(step / finest)), |node| scores.winner(node));
    let resolution = sample.resolution(scores);
    let stride = |axis: usize| {
        (resolution.stride * finest / spacing[axis]).max(ratios[axis]).min(shape[axis] as f32)
    };
    (resolution, [0, 1, 2].map(stride))
}

fn longest(stride: [f32; 3]) -> f32 {
    stride.into_iter().fold(1.0, f32::max)
}

/// How far scores of this stride err in blobs and not at single nodes, from 0 to 1.
fn coarseness(stride: [f32; 3]) -> f32 {
    ((longest(stride) - 1.0) / (COARSE_STRIDE - 1.0)).min(1.0)
}

/// How far the image gives reason to move the boundaries of scores of this stride.
fn usable(
    stride: [f32; 3],
    resolution: &Resolution,
    scores: &Field,
    image: &Image,
    grid: Grid,
) -> Result<[f32; 3]> {
    if coarseness(stride) == 0.0 {
        return Ok(stride);
    }
    let enlarged = (scores.shape != grid.shape).then(|| scores.resized(grid.shape, grid.interrupt));
    let enlarged = enlarged.transpose()?;
    let lists = &enlarged.as_ref().unwrap_or(scores).lists;
    let winner = |node: usize| is_kept(grid.mask, node).then(|| lists[node].winner());
    let sample = Sample::new(&grid.shape, &grid.spacing.map(f64::from), winner);
    let (misplacement, structure) =
        (sample.misplacement(image), sample.structure(image, longest(stride)));
    Ok(stride.map(|stride| 1.0 + (resolution.lessened(stride, misplacement) - 1.0) * structure))
}

/// The scores' probabilities, spread over the distance by which they may be misplaced.
///
/// Scores that are `precision` times as exact as their own stride are made that much surer.
fn blurred(scores: Field, grid: Grid, stride: [f32; 3], precision: f32) -> Result<Field> {
    let Grid { shape, interrupt, .. } = grid;
    let (narrow, height) = (NARROW.at(coarseness(stride)), WIDE_HEIGHT.at(coarseness(stride)));
    let small = divided(shape, stride.map(|stride| stride / PRIOR_NODES));
    let mut scores =
        if small == scores.shape { scores } else { scores.resized(small, interrupt)? };
    scores.raise(precision);
    let stride = [0, 1, 2].map(|axis| stride[axis] * small[axis] as f32 / shape[axis] as f32);
    let bell = |x: f32| (-0.5 * (x * x).min(100.0)).exp();
    let kernel = |axis: usize, distance: f32| {
        bell(distance / stride[axis] / narrow) + height * bell(distance / stride[axis] / WIDE)
    };
    scores.filtered(small, stride.map(|stride| (2.2 * WIDE * stride).max(1.5)), kernel, interrupt)
}

/// The grid with a node for every `steps` nodes, but no more than `shape` has.
fn divided(shape: Shape, steps: [f32; 3]) -> Shape {
    [0, 1, 2].map(|axis| {
        (shape[axis] as f32 / steps[axis].max(1.0)).ceil().min(shape[axis] as f32) as usize
    })
}

/// The items at the centres of the nodes of a smaller grid; none if there are none.
fn sampled<T: Copy>(items: &[T], small: Shape, shape: Shape) -> Result<Vec<T>> {
    let mut few = memory::reserved("a small copy of the image", small.iter().product())?;
    few.extend(centres(small, shape).map_while(|node| items.get(node)));
    Ok(few)
}
