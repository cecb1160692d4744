//! Ready-made terms that smooth labels, and give way at an image's edges.

use ndarray::ArrayD;

use super::boxes::Boxes;
use super::image::{Image, mask_of, on_grid, relative_spacing};
use super::pixels::{Pixels, is_kept};
use super::resolution::{Ranking, Resolution, SUREST, Sample};
use crate::base::arrays::{PIECE, map_each};
use crate::base::error::{Result, ensure, tuple};
use crate::base::memory;
use crate::model::Model;
use crate::model::costs::Costs;
use crate::model::costs::unravel;
use crate::model::nodes::Label;
use crate::model::nodes::Nodes;
use crate::model::placement::Placement;
use crate::model::potential::{PnPotts, Potential, Potts};

/// About the most that the sample for the default strength takes, in allocations too small to check.
const SAMPLE_BYTES: f64 = 8e6;
/// The weight at the sharpest edge. Above zero, so that noise in textured regions is cleaned too.
const LEAST_WEIGHT: f64 = 0.2;
/// In a flat image, what contrast there seems to be is rounding.
const LEAST_CONTRAST: f64 = 1e-12;
/// Against independent noise, the strength is the log of the regions' extent, within these limits.
/// A brain's folds are best at 1, and a large disc at 3 or more.
const NOISE_STRENGTHS: (f32, f32) = (0.7, 3.0);
/// With less speckle than this there is less noise to remove, and the strength falls in step.
const SPECKLED: f32 = 0.3;
/// Against blobs, it is this times the stride times the margin: enough to round off a cell. A
/// network's small regions are real, so there it is divided by the number of labels in view.
const BLOB_STRENGTH: f32 = 0.25;
/// A patch's strength, as a share of an edge's.
const PATCH_SHARE: f64 = 0.2;

/// The settings of [`Model::add_edges`] and [`Model::add_patches`].
///
/// A clique's weight is `0.2 + 0.8 * exp(-contrast / (2 * mean contrast))`, where the contrast is
/// the variance of its pixels. Each image of a batch has its own mean, and masked pixels are not
/// read.
///
/// ```
/// use hypermrf::{Model, Options, Scores, Smoothing, ndarray::array};
///
/// // The scores doubt the third and the fourth node, and the image has its edge between them.
/// let (logits, image) = (array![-3.0, -3.0, 0.2, -0.2, 3.0, 3.0], array![9u8, 8, 9, 70, 71, 70]);
/// let mut model = Model::from_scores(&Scores::logits(logits.view(), None)?, None)?;
/// let smoothing = Smoothing { image: Some(image.view().into()), ..Smoothing::default() };
/// model.add_edges(&Smoothing { strength: Some(2.0), ..smoothing.clone() }, false)?;
/// model.add_patches(&smoothing, 3)?;
/// assert_eq!(model.solve(&Options::default())?.labels, array![0, 0, 0, 1, 1, 1].into_dyn());
/// # Ok::<(), hypermrf::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Smoothing<'a> {
    /// One number per node, or several on a first or last axis. Its scale makes no difference.
    /// Without one, every weight is 1.
    pub image: Option<Pixels<'a>>,
    /// What a clique of like pixels pays for mixing labels. By default it suits the unary costs,
    /// taken as log-probabilities: about 1 for noise among thin regions, and 3 to 20 for a
    /// network's blobs.
    pub strength: Option<f64>,
    /// The distance between neighbours along each axis, without the batch axes, in any unit.
    pub spacing: Option<Vec<f64>>,
}

/// The cliques of one term, within one image.
struct Stencil {
    placement: Placement,
    extent: Vec<usize>,
    /// Each member's distance from the first corner of the bounding box, in nodes.
    members: Vec<usize>,
    factor: f64,
}

impl Resolution {
    /// The strength of a Potts term that suits scores of this resolution.
    pub(crate) fn strength(&self) -> f32 {
        let against_noise = self.extent.ln().clamp(NOISE_STRENGTHS.0, NOISE_STRENGTHS.1);
        let against_noise = against_noise * (self.speckle / SPECKLED).clamp(0.1, 1.0);
        let against_blobs = BLOB_STRENGTH * (self.stride - 1.0) * self.margin;
        against_noise.max(against_blobs / if self.has_blocks { 1.0 } else { self.variety })
    }
}

impl Model {
    /// Adds a Potts term between neighbours, divided by their distance in units of the finest
    /// spacing. With `diagonals`, a pixel has 8 neighbours and a voxel 26.
    ///
    /// # Errors
    ///
    /// If the nodes have no neighbours, or a setting does not fit them. The model is then unchanged.
    pub fn add_edges(&mut self, smoothing: &Smoothing, diagonals: bool) -> Result<&mut Self> {
        let grid = &self.shape()[self.batch_axes()..];
        let spacing = relative_spacing(smoothing.spacing.as_deref(), grid)?;
        let stencils = Vec::from_iter(steps(grid, diagonals)?.into_iter().map(|step| {
            let extent = Vec::from_iter(step.iter().map(|along| 1 + along.unsigned_abs()));
            let end =
                |sign: isize| Vec::from_iter(step.iter().map(|&along| usize::from(along == sign)));
            let members = [-1, 1].map(|sign| Boxes::new(grid, &extent).offset(&end(sign))).into();
            let squares =
                step.iter().zip(&spacing).map(|(&along, unit)| (along as f64 * unit).powi(2));
            let factor = 1.0 / squares.sum::<f64>().sqrt();
            let placement = Placement::Offsets(vec![vec![0; grid.len()], step]);
            Stencil { placement, extent, members, factor }
        }));
        self.add_smoothing(smoothing, &spacing, stencils, 1.0, |cost| Potts::new(cost).into())
    }

    /// Adds a Pⁿ Potts term that asks each patch for one label. A patch has `size` nodes along
    /// each axis that is long enough, and fewer where the spacing is wider.
    ///
    /// # Errors
    ///
    /// If no axis is long enough, or a setting does not fit. The model is then unchanged.
    pub fn add_patches(&mut self, smoothing: &Smoothing, size: usize) -> Result<&mut Self> {
        let grid = &self.shape()[self.batch_axes()..];
        let spacing = relative_spacing(smoothing.spacing.as_deref(), grid)?;
        ensure!(size >= 2, "size", "must be at least 2, but is {size}");
        let sides = spacing.iter().map(|unit| ((size as f64 / unit).round() as usize).max(1));
        let fitting = sides.zip(grid).map(|(side, &length)| if side <= length { side } else { 1 });
        let extent = Vec::from_iter(fitting);
        let has_patches = extent.iter().any(|&side| side > 1);
        ensure!(
            has_patches,
            "size",
            "{size} is longer than every axis of the grid {}",
            tuple(grid)
        );
        // Too many members are refused here, before their contrast is summed.
        let placement = Placement::Window(extent.clone());
        self.clone().add(PnPotts::new(0.0, 0.0), placement.clone())?;
        let members = Boxes::new(grid, &extent).members();
        let stencils = vec![Stencil { placement, extent, members, factor: 1.0 }];
        let potential = |cost| PnPotts::new(0.0, cost).into();
        self.add_smoothing(smoothing, &spacing, stencils, PATCH_SHARE, potential)
    }

    fn add_smoothing(
        &mut self,
        smoothing: &Smoothing,
        spacing: &[f64],
        stencils: Vec<Stencil>,
        share: f64,
        potential: impl Fn(f64) -> Potential,
    ) -> Result<&mut Self> {
        let (batch, grid) = self.shape().split_at(self.batch_axes());
        let (items, nodes) = (batch.iter().product(), grid.iter().product::<usize>());
        let strength = smoothing.strength.unwrap_or(1.0);
        ensure!(strength >= 0.0, "strength", "must be at least 0, but is {strength}");
        let image = smoothing.image.clone().map(|image| on_grid(image, self.shape(), batch.len()));
        let image = image.transpose()?;

        let positions = |stencil: &Stencil| match image {
            Some(_) => Boxes::new(grid, &stencil.extent).positions,
            None => vec![1; grid.len()],
        };
        let shapes = Vec::from_iter(stencils.iter().map(|each| [batch, &positions(each)].concat()));
        let zeros =
            shapes.iter().map(|shape| memory::zeroed("the weights", shape.iter().product()));
        let mut weights: Vec<Vec<f64>> = zeros.collect::<Result<_>>()?;
        memory::check_fits("the weights", SAMPLE_BYTES)?;
        for item in 0..items {
            let mask = mask_of(&self.nodes.mask, item, nodes);
            let pixels = image.as_ref().map(|image| image.item(batch.len(), item));
            let image = pixels.map(|pixels| Image::new("image", &pixels, mask)).transpose()?;
            let unaries = Unaries::of(&self.nodes, item);
            let scale = match smoothing.strength {
                Some(_) => 1.0,
                None => {
                    let sample = Sample::new(grid, spacing, |node| unaries.winner(node));
                    let found = sample.resolution(&unaries);
                    let misplacement =
                        image.as_ref().map_or(1.0, |image| sample.misplacement(image));
                    let stride = found.lessened(found.stride, misplacement);
                    share * f64::from(Resolution { stride, ..found }.strength())
                }
            };
            let own = weights.iter_mut().map(|all| {
                let len = all.len() / items;
                &mut all[item * len..][..len]
            });
            weigh(stencils.iter().zip(own).collect(), image.as_ref(), grid, mask, scale);
        }

        let parts =
            stencils.into_iter().zip(shapes).zip(weights).map(|((stencil, shape), weights)| {
                let weights = ArrayD::from_shape_vec(shape, weights).expect("same size");
                (potential(strength), stencil.placement, Costs::from(weights))
            });
        self.add_together(parts)
    }
}

/// The step to each neighbour that comes later in C order.
fn steps(grid: &[usize], diagonals: bool) -> Result<Vec<Vec<isize>>> {
    let axes = Vec::from_iter((0..grid.len()).filter(|&axis| grid[axis] > 1));
    let has_neighbours = !axes.is_empty() && !grid.contains(&0);
    ensure!(has_neighbours, "unary", "nodes of shape {} have no neighbours", tuple(grid));
    if !diagonals {
        let along = |&axis: &usize| (0..grid.len()).map(|a| isize::from(a == axis)).collect();
        return Ok(axes.iter().map(along).collect());
    }
    memory::check_fits("the diagonals", 3f64.powi(axes.len() as i32) * 256.0)?;
    let choices = Vec::from_iter(grid.iter().map(|&size| if size > 1 { 3 } else { 1 }));
    let step = |index| {
        let places = unravel(index, &choices).into_iter().zip(&choices);
        places.map(|(place, &count)| (count / 2) as isize - place as isize).collect()
    };
    Ok((0..choices.iter().product::<usize>() / 2).map(step).collect())
}

/// Writes GrabCut's weight, lifted off zero and times `scale`, for each clique of one image.
fn weigh(
    mut terms: Vec<(&Stencil, &mut [f64])>,
    image: Option<&Image>,
    grid: &[usize],
    mask: &[bool],
    scale: f64,
) {
    let (mut total, mut cliques) = (0.0, 0);
    for (stencil, weights) in &mut terms {
        let Some(image) = image else { break };
        let boxes = Boxes::new(grid, &stencil.extent);
        let rows = (PIECE / 8).div_ceil(boxes.width());
        let sums = map_each(weights.chunks_mut(rows * boxes.width()).enumerate(), |(index, to)| {
            let corners = (index * rows..).flat_map(|row| boxes.row(row));
            let (mut total, mut cliques) = (0.0, 0usize);
            for (to, corner) in to.iter_mut().zip(corners) {
                if mask.is_empty() || stencil.members.iter().all(|at| is_kept(mask, corner + at)) {
                    *to = variance(image, corner, &stencil.members);
                    (total, cliques) = (total + *to, cliques + 1);
                }
            }
            (total, cliques)
        });
        (total, cliques) = sums.iter().fold((total, cliques), |a, b| (a.0 + b.0, a.1 + b.1));
    }
    let rate = -0.5 / (total / cliques.max(1) as f64).max(LEAST_CONTRAST);
    for (stencil, weights) in terms {
        let full = scale * stencil.factor;
        map_each(weights.chunks_mut(PIECE / 8), |weights| {
            for weight in weights {
                let likeness = f64::from(((rate * *weight) as f32).exp());
                *weight = full * (LEAST_WEIGHT + (1.0 - LEAST_WEIGHT) * likeness);
            }
        });
    }
}

/// Summed over the channels.
#[inline(always)]
fn variance(image: &Image, corner: usize, members: &[usize]) -> f64 {
    let share = 1.0 / members.len() as f64;
    let of_channel = |(channel, &first): (usize, &f32)| {
        let others =
            members[1..].iter().map(|at| f64::from(image.at(corner + at)[channel] - first));
        let (sum, squares) =
            others.fold((0.0, 0.0), |(sum, squares), x| (sum + x, squares + x * x));
        (squares - sum * sum * share) * share
    };
    image.at(corner + members[0]).iter().enumerate().map(of_channel).sum()
}

/// The unary costs of one image of a model's batch.
pub(crate) struct Unaries<'a> {
    nodes: &'a Nodes,
    first: usize,
}

impl<'a> Unaries<'a> {
    pub fn of(nodes: &'a Nodes, item: usize) -> Self {
        Self { nodes, first: item * nodes.domain.nodes_per_image() }
    }

    pub fn cost(&self, node: usize, label: Label) -> f64 {
        self.nodes.cost((self.first + node) as u32, label)
    }
}

impl Ranking for Unaries<'_> {
    fn winner(&self, node: usize) -> Option<(Label, f32)> {
        let (mut winner, mut least, mut next) = (0, f64::INFINITY, f64::INFINITY);
        for label in 0..self.nodes.domain.count((self.first + node) as u32) as Label {
            let cost = self.cost(node, label);
            if cost < next {
                (winner, least, next) =
                    if cost < least { (label, cost, least) } else { (winner, least, cost) };
            }
        }
        let is_in = !self.nodes.is_masked((self.first + node) as u32);
        is_in.then_some((winner, ((next - least) as f32).min(SUREST)))
    }

    fn lead(&self, node: usize, label: Label, rival: Label) -> f32 {
        let lead = (self.cost(node, rival) - self.cost(node, label)) as f32;
        if lead.is_nan() { 0.0 } else { lead.clamp(-SUREST, SUREST) }
    }
}
