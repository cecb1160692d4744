//! From one image's ranked scores to its marginals.

use super::colours::{Colour, colours};
use super::evidence::{Examples, Range};
use super::field::{Field, Ranked, Shape, centres};
use super::marginals::Propagation;
use crate::base::error::Result;
use crate::base::memory;
use crate::base::threads::Interrupt;
use crate::imaging::image::Image;
use crate::imaging::pixels::is_kept;
use crate::imaging::resolution::{Ranking, Resolution, Sample};
use crate::vision::t; //TUNE

/// One image, with weights that combine its scores and its colours.
pub struct Weighed {
    pub field: Field,
    colours: Vec<Colour>,
    spacing: [f32; 3],
    /// How far the scores err in blobs and not at single nodes, from 0 to 1.
    coarseness: f32,
    /// Of the Potts term that suits the weights.
    pub strength: f32,
}

impl Weighed {
    /// `scores` may lie on a coarser grid than `shape`. `spacing` is relative to the finest.
    pub fn new(
        scores: Ranked,
        image: Image,
        shape: Shape,
        spacing: [f32; 3],
        mask: &[bool],
        interrupt: &Interrupt,
    ) -> Result<Self> {
        let (resolution, stride) = resolution(&scores, shape, spacing);
        let margin = resolution.margin.max(1e-6);
        let wanted = blend(margin.max(t("leastm", 1.2)), t("margin", 5.0), coarseness(stride));
        let scores = scores.into_field(wanted / margin);
        let misplacement = if coarseness(stride) > 0.0 {
            misplacement(&scores, &image, shape, spacing, mask, interrupt)?
        } else {
            1.0
        };
        let stride = stride.map(|stride| resolution.lessened(stride, misplacement));
        let (finest, coarseness) = (stride.into_iter().fold(1.0, f32::max), coarseness(stride));
        let between = |fine: f32, coarse: f32| blend(fine, coarse, coarseness);
        let colours =
            colours(&image, shape, stride.map(|s| (t("lag", 1.0) * s).ceil() as usize), mask)?;
        drop(image);
        if t("say", 0.0) > 0.0 {
            eprintln!("{resolution:?} {stride:?} {misplacement}");
        } //TUNE

        let prior = blurred(scores, shape, stride, coarseness, interrupt)?;
        let least = between(0.0, t("prune", 0.005));
        let strength = between(
            Resolution { stride: 1.0, ..resolution }.strength() * t("fine", 1.0),
            t("beta", 16.0) * (finest / 16.0).powf(t("betap", 0.5)),
        );
        let on_grid = |shape: Shape, mask: &[bool]| -> Result<Field> {
            let mut field = prior.resized(shape, interrupt)?;
            field.update(|node, list| {
                if is_kept(mask, node) { list.prune(least) } else { *list = Default::default() }
            });
            Ok(field)
        };
        let mut field = on_grid(shape, mask)?;
        if coarseness > 0.0 {
            let small = divided(
                shape,
                stride.map(|stride| (stride / t("nodes", 5.0)).max(stride.min(2.0))),
            );
            let (few_colours, few_kept) =
                (sampled(&colours, small, shape)?, sampled(mask, small, shape)?);
            let start = on_grid(small, &few_kept)?;
            let stride =
                [0, 1, 2].map(|axis| stride[axis] * small[axis] as f32 / shape[axis] as f32);
            let range = |n: &str, d: [f32; 8], last: bool| {
                let g = |k: &str, d| t(&format!("{n}{k}"), d);
                Range {
                    samples: g("n", d[0]) as usize,
                    radius: g("r", d[1]),
                    growth: g("g", d[2]),
                    power: coarseness * g("p", d[4]) * if last { g("last", 1.0) } else { 1.0 },
                    fairness: 1.0 - g("u", d[5]),
                    floors: (g("fa", d[6]), g("fs", d[7])),
                }
            };
            let ranges = |last| {
                [
                    range("n", [64., 6.4, 1., 0.3, 1.56, 0.16, 0.002, 0.02], last),
                    range("f", [48., 12., 0.6, 0.3, 0.39, 0.8, 0.002, 0.02], last),
                ]
            };
            let step = finest / stride.into_iter().fold(1.0, f32::max);
            let strengths = [0, 1, 2].map(|axis| {
                t("cbeta", 0.5) * strength / step
                    * spacing[axis].recip().max(stride[axis] * step / finest)
            });
            let mut propagation =
                Propagation::new(&start, &few_colours, strengths, t("cleast", 0.2))?;
            let mut examples = Examples::new(&start, &few_colours, stride, &ranges(false))?;
            let rounds = t("rounds", 4.0) as usize;
            for round in 0..rounds {
                let mut beliefs = start.resized(small, interrupt)?;
                examples.weigh(&mut beliefs, &few_colours, interrupt)?;
                propagation.run(&mut beliefs, t("csweeps", 1.0) as usize, interrupt)?;
                examples =
                    Examples::new(&beliefs, &few_colours, stride, &ranges(round + 1 == rounds))?;
            }
            examples.weigh(&mut field, &colours, interrupt)?;
        }
        Ok(Self { field, colours, spacing, coarseness, strength })
    }

    pub fn marginals(mut self, interrupt: &Interrupt) -> Result<Field> {
        let strengths = self.spacing.map(|spacing| self.strength / spacing);
        let least = t("fleast", 0.6) + self.coarseness * (t("least", 0.1) - t("fleast", 0.6));
        let sweeps =
            if self.coarseness > 0.0 { t("sweeps", 2.0) } else { t("fsweeps", 3.0) } as usize;
        Propagation::new(&self.field, &self.colours, strengths, least)?.run(
            &mut self.field,
            sweeps,
            interrupt,
        )?;
        Ok(self.field)
    }
}

/// The resolution of the scores, and their stride along each axis in steps of the image's grid.
fn resolution(scores: &Ranked, shape: Shape, spacing: [f32; 3]) -> (Resolution, [f32; 3]) {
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

/// How far scores of this stride err in blobs and not at single nodes, from 0 to 1.
fn coarseness(stride: [f32; 3]) -> f32 {
    ((stride.into_iter().fold(1.0, f32::max) - 1.0) / t("ramp", 4.0)).min(1.0)
}

fn blend(fine: f32, coarse: f32, coarseness: f32) -> f32 {
    fine + coarseness * (coarse - fine)
}

fn misplacement(
    scores: &Field,
    image: &Image,
    shape: Shape,
    spacing: [f32; 3],
    mask: &[bool],
    interrupt: &Interrupt,
) -> Result<f32> {
    let enlarged = (scores.shape != shape).then(|| scores.resized(shape, interrupt)).transpose()?;
    let lists = &enlarged.as_ref().unwrap_or(scores).lists;
    let winner = |node: usize| is_kept(mask, node).then(|| lists[node].winner());
    Ok(Sample::new(&shape, &spacing.map(f64::from), winner).misplacement(image))
}

/// The scores' probabilities, spread over the distance by which they may be misplaced.
fn blurred(
    scores: Field,
    shape: Shape,
    stride: [f32; 3],
    coarseness: f32,
    interrupt: &Interrupt,
) -> Result<Field> {
    let small = divided(shape, stride.map(|stride| stride / t("pitch", 3.0)));
    let scores = if small == scores.shape { scores } else { scores.resized(small, interrupt)? };
    let stride = [0, 1, 2].map(|axis| stride[axis] * small[axis] as f32 / shape[axis] as f32);
    let (core, wide, tail) = (
        t("blur", 0.16) * coarseness + 1e-3,
        t("wide", 0.9),
        t("tail", 0.02) * coarseness + t("ftail", 0.01) * (1.0 - coarseness),
    );
    let bell = |x: f32| (-0.5 * (x * x).min(100.0)).exp();
    let kernel = |axis: usize, distance: f32| {
        bell(distance / stride[axis] / core) + tail * bell(distance / stride[axis] / wide)
    };
    scores.filtered(small, stride.map(|stride| (2.2 * wide * stride).max(1.5)), kernel, interrupt)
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
