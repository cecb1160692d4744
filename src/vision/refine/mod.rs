//! Moving a segmentation's boundaries onto the image's, with no tuning.

mod colours;
mod evidence;
mod field;
mod marginals;
mod shortlist;
mod stages;
mod tuning;
mod unaries;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use ndarray::{ArrayD, ArrayViewD};

use self::field::{Field, Grid, Ranked, Shape, centres};
use self::shortlist::Shortlist;
use self::stages::Weighed;
use crate::base::arrays::{copy_checked, map_each};
use crate::base::error::{Result, ensure, refuse, tuple};
use crate::base::memory;
use crate::base::threads::{Interrupt, install};
use crate::imaging::image::{Image, mask_of, on_grid, relative_spacing};
use crate::imaging::pixels::Pixels;
use crate::imaging::pixels::is_kept;
use crate::imaging::scores::Scores;
use crate::imaging::scores::flat_mask;
use crate::model::domain::MAX_LABELS;
use crate::model::nodes::Label;
use crate::vision::TASK;

/// What is to be refined. It may have fewer nodes than the image, over the same field of view.
#[derive(Clone, Debug)]
pub enum Guess<'a> {
    /// Probabilities or logits.
    Scores(Scores<'a>),
    /// A hard mask, and how many of its first axes are a batch.
    Labels(ArrayViewD<'a, Label>, usize),
}

/// An image that guides the refinement of a segmentation, in one to three dimensions.
///
/// It estimates how coarse the guess is, lets colour decide within that distance of each boundary,
/// and smooths the outcome by a Potts term. The result does not depend on the number of threads.
///
/// ```
/// use hypermrf::vision::{Guess, Refinement};
/// use hypermrf::{Scores, ndarray::Array2};
///
/// // The image's edge is at column 29, and a network sees only cells of 8 pixels.
/// let image = Array2::from_shape_fn((64, 64), |(_, x)| if x < 29 { 40u8 } else { 200 });
/// let sigmoid = Array2::from_shape_fn((8, 8), |(_, x)| if x < 4 { 0.1f32 } else { 0.9 });
/// let guess = Guess::Scores(Scores::probabilities(sigmoid.view(), None)?);
/// let labels = Refinement::new(image.view()).labels(&guess)?;
/// assert_eq!((labels[[30, 28]], labels[[30, 29]]), (0, 1));
/// # Ok::<(), hypermrf::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Refinement<'a> {
    /// One number per node, or several on a first or last axis, in any units.
    pub image: Pixels<'a>,
    /// False at the image's nodes to leave out. Nothing is read there.
    pub mask: Option<ArrayViewD<'a, bool>>,
    /// The distance between neighbours along each axis, without the batch axes, in any unit.
    pub spacing: Option<Vec<f64>>,
    /// By default one per core.
    pub threads: Option<usize>,
    /// Setting this flag ends the work with an error.
    pub stop: Option<Arc<AtomicBool>>,
}

/// A batch of images, and the grid that a guess has in each.
struct Batch<'a> {
    image: Pixels<'a>,
    axes: usize,
    mask: Vec<bool>,
    shape: Shape,
    guessed: Shape,
    spacing: [f32; 3],
    interrupt: Interrupt,
}

impl<'a> Refinement<'a> {
    /// With no mask and even spacing.
    pub fn new(image: impl Into<Pixels<'a>>) -> Self {
        Self { image: image.into(), mask: None, spacing: None, threads: None, stop: None }
    }

    /// A label for each of the image's nodes, and -1 under the mask.
    ///
    /// # Errors
    ///
    /// If the shapes do not match, a number outside the mask is NaN, or memory is short.
    pub fn labels(&self, guess: &Guess) -> Result<ArrayD<i32>> {
        self.refine(guess, None, |list, _, to| to[0] = list.winner().0 as i32 - 1)
    }

    /// Probabilities of shape `(nodes..., labels)`. At most four at a node are above 0, and under
    /// the mask none is.
    ///
    /// # Errors
    ///
    /// As for [`Self::labels`].
    pub fn probabilities(&self, guess: &Guess) -> Result<ArrayD<f32>> {
        let labels = match guess {
            Guess::Scores(scores) => scores.labels(),
            Guess::Labels(labels, _) => labels.iter().max().map_or(0, |&most| most as usize + 1),
        };
        self.refine(guess, Some(labels), |list, strength, row| {
            // Neighbours repeat each other's evidence, so the marginals are far too sure.
            let mut list = *list;
            list.raise(strength.max(1.0).recip());
            for (label, weight) in list.entries() {
                row.get_mut(label as usize).into_iter().for_each(|to| *to = weight);
            }
        })
    }

    /// Calls `write` with each node's marginals, the Potts term's strength and the node's output.
    fn refine<T: bytemuck::Zeroable + Send>(
        &self,
        guess: &Guess,
        labels: Option<usize>,
        write: impl Fn(&Shortlist, f32, &mut [T]) + Sync,
    ) -> Result<ArrayD<T>> {
        let (grid, axes) = match guess {
            Guess::Scores(scores) => (scores.grid(), scores.batch_axes),
            Guess::Labels(labels, axes) => (labels.shape(), *axes),
        };
        let mut batch = self.batch(grid, axes, self.image_over(grid, axes)?)?;
        batch.mask = flat_mask(self.mask.as_ref(), batch.image.grid())?;
        let shape = [batch.image.grid(), labels.as_slice()].concat();
        let (nodes, width) = (batch.nodes(), labels.unwrap_or(1));
        let len = shape.iter().fold(1usize, |len, &size| len.saturating_mul(size));
        let mut output = memory::zeroed::<T>("the result", len)?;
        install(self.threads, || {
            let kept = batch.guessed_mask()?;
            let rank = ranker(guess, &batch, &kept)?;
            for (item, output) in output.chunks_mut((nodes * width).max(1)).enumerate() {
                let weighed = batch.weighed(item, rank(item)?)?;
                let strength = weighed.strength;
                let marginals = weighed.marginals(batch.grid(item))?;
                map_each(
                    output.chunks_mut(TASK * width).zip(marginals.lists.chunks(TASK)),
                    |(rows, lists)| {
                        rows.chunks_mut(width)
                            .zip(lists)
                            .for_each(|(row, list)| write(list, strength, row));
                    },
                );
            }
            Ok(ArrayD::from_shape_vec(shape, output).expect("same size"))
        })?
    }

    /// The image with its channels last, on the grid of the guess or a finer one.
    fn image_over(&self, grid: &[usize], axes: usize) -> Result<Pixels<'a>> {
        let shape = self.image.shape();
        ensure!(
            axes < grid.len(),
            "batch_axes",
            "is {axes}, but the nodes have shape {}",
            tuple(grid)
        );
        if let Ok(image) = on_grid(self.image.clone(), grid, axes) {
            return Ok(image);
        }
        let places = [grid.len(), axes].into_iter().filter(|_| shape.len() > grid.len());
        let forms =
            places.map(Some).chain([None]).map(|axis| self.image.clone().channels_last(axis));
        let covers = |form: &Pixels| {
            let finer = form.grid();
            let is_finer = finer.len() == grid.len() && finer.iter().zip(grid).all(|(a, b)| a >= b);
            is_finer && finer[..axes] == grid[..axes] && form.channels() > 0 && !grid.contains(&0)
        };
        match forms.filter(covers).min_by_key(Pixels::channels) {
            Some(image) => Ok(image),
            None => refuse!(
                "image",
                "expected shape {} or a larger one, with or without channels first or last, but got {}. \
                 Is channel_axis right?",
                tuple(grid),
                tuple(shape)
            ),
        }
    }

    fn batch(&self, guessed: &[usize], axes: usize, image: Pixels<'a>) -> Result<Batch<'a>> {
        let grid = &image.grid()[axes..];
        let spacing = relative_spacing(self.spacing.as_deref(), grid)?;
        let long = Vec::from_iter((0..grid.len()).filter(|&axis| grid[axis] != 1));
        let shape = tuple(grid);
        ensure!(
            long.len() <= 3,
            "image",
            "has the grid {shape}, of over 3 axes; is one a batch axis?"
        );
        let from = [0, 1, 2].map(|to: usize| (to + long.len()).checked_sub(3).map(|at| long[at]));
        Ok(Batch {
            axes,
            mask: Vec::new(),
            shape: from.map(|axis| axis.map_or(1, |axis| grid[axis])),
            guessed: from.map(|axis| axis.map_or(1, |axis| guessed[axes + axis])),
            spacing: from.map(|axis| axis.map_or(1.0, |axis| spacing[axis] as f32)),
            interrupt: Interrupt { stop: self.stop.clone(), ..Interrupt::default() },
            image,
        })
    }
}

impl Batch<'_> {
    /// In one image.
    fn nodes(&self) -> usize {
        self.shape.iter().product()
    }

    /// The nodes of the guess that cover a kept node of the image; empty if all do.
    fn guessed_mask(&self) -> Result<Vec<bool>> {
        let cells: usize = self.guessed.iter().product();
        let mut kept = memory::zeroed("the mask", self.mask.len() / self.nodes().max(1) * cells)?;
        for (to, from) in kept.chunks_mut(cells.max(1)).zip(self.mask.chunks(self.nodes().max(1))) {
            match self.guessed == self.shape {
                true => to.copy_from_slice(from),
                false => centres(self.shape, self.guessed)
                    .zip(from)
                    .for_each(|(cell, is)| to[cell] |= is),
            }
        }
        Ok(kept)
    }

    fn grid(&self, item: usize) -> Grid<'_> {
        let mask = mask_of(&self.mask, item, self.nodes());
        Grid { shape: self.shape, spacing: self.spacing, mask, interrupt: &self.interrupt }
    }

    fn weighed(&self, item: usize, scores: Ranked) -> Result<Weighed> {
        let grid = self.grid(item);
        Weighed::new(
            scores,
            Image::new("image", &self.image.item(self.axes, item), grid.mask)?,
            grid,
        )
    }
}

/// Checks the guess, and returns a function that ranks the labels of one image of the batch.
fn ranker<'a>(
    guess: &'a Guess,
    batch: &'a Batch,
    kept: &'a [bool],
) -> Result<Box<dyn Fn(usize) -> Result<Ranked> + 'a>> {
    let (shape, interrupt) = (batch.guessed, &batch.interrupt);
    let cells: usize = shape.iter().product();
    Ok(match guess {
        Guess::Scores(scores) => {
            let scores = scores.checked(kept)?;
            Box::new(move |item| {
                let (own, mask) = (scores.item(item), mask_of(kept, item, cells));
                let (read, regret) = (
                    |nodes, to: &mut _| own.read(nodes, to),
                    |score, best| own.regret(score, best),
                );
                Ranked::of_scores((shape, own.labels()), mask, read, regret, interrupt)
            })
        }
        Guess::Labels(labels, _) => {
            let (labels, _) = copy_checked("the labels", labels.view(), |label| label, |_| true)?;
            let is_wrong =
                |node: &usize| is_kept(kept, *node) && labels[*node] as usize >= MAX_LABELS;
            if let Some(node) = (0..labels.len()).find(is_wrong) {
                refuse!("labels", "must be below {MAX_LABELS}, but one is {}", labels[node]);
            }
            Box::new(move |item| {
                let field = Field::build(shape, TASK, interrupt, |nodes, lists| {
                    let lists = lists.iter_mut().zip(item * cells + nodes.start..);
                    lists
                        .filter(|each| is_kept(kept, each.1))
                        .for_each(|(to, node)| *to = Shortlist::only(labels[node]));
                });
                field.map(Ranked)
            })
        }
    })
}
