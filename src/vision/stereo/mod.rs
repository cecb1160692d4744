//! Disparities from a rectified stereo pair.

mod guided;
mod lines;
mod matching;
mod proposals;
mod regions;
mod view;
mod window;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use ndarray::{Array2, ArrayView3};

use self::guided::{LANES, Lanes};
use self::matching::{Matcher, UNIT};
use self::regions::Graph;
use self::view::{Map, View};
use crate::base::arrays::map_each;
use crate::base::error::{Result, ensure, tuple};
use crate::base::threads::{Interrupt, install};
use crate::imaging::image::Image;
use crate::imaging::pixels::Pixels;
use crate::model::Model;
use crate::model::domain::MAX_COUNT;
use crate::model::nodes::Label;
use crate::model::placement::Placement;
use crate::model::potential::TruncatedFilter;

/// Every disparity is tried on the largest halved copy with at most so many pixels times
/// disparities. Larger copies only refine that, in time that grows with their pixels.
const FULL_SEARCH: usize = 1 << 25;
/// Likewise for the search that tells whether the views are swapped.
const SWAP_SEARCH: usize = 1 << 19;
/// For each fusion: how far planes spread past their regions, and the scales of two segmentations.
const ROUNDS: [(isize, [f32; 2]); 2] = [(10, [50.0, 400.0]), (4, [20.0, 150.0])];
/// The weight of a pixel on which the two views disagree, most often because it is occluded.
const DISPUTED: f32 = 0.05;
/// Where matching says nothing, leaving the first estimate costs this much, which keeps a stray
/// plane from winning by its smoothness.
const STRAYING: f32 = 0.02;

/// A rectified pair, in which `left[y, x]` shows what `right[y, x - disparity]` does.
///
/// Planes fitted to a first, whole-pixel estimate are fused under the paper's second-order prior.
/// Occluded pixels continue the surface behind. The result does not depend on the number of threads.
///
/// ```
/// use hypermrf::{ndarray::Array2, vision::Stereo};
///
/// let paint = |y: usize, x: usize| ((x * x * 7 + y * x * 13 + y * y * 5) % 251) as u8;
/// let left = Array2::from_shape_fn((40, 60), |(y, x)| paint(y, x));
/// let right = Array2::from_shape_fn((40, 60), |(y, x)| paint(y, x + 3));
/// let disparities = Stereo::new(left.view(), right.view(), 8).disparities()?;
/// assert!((disparities[[20, 30]] - 3.0).abs() < 0.1);
/// # Ok::<(), hypermrf::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stereo<'a> {
    /// Grey, or with channels last, of which the first three count. The scale is free.
    pub left: Pixels<'a>,
    /// The other view, of the same shape. Its exposure may differ.
    pub right: Pixels<'a>,
    /// Disparities run from 0 to this, inclusive.
    pub max_disparity: usize,
    /// By default one per core.
    pub threads: Option<usize>,
    /// Setting this flag ends the work with an error.
    pub stop: Option<Arc<AtomicBool>>,
}

/// The pair at one size.
struct Level {
    left: View,
    right: View,
    limit: usize,
}

/// A choice among proposals.
struct Fusion {
    proposals: Map<Lanes>,
    costs: Map<Lanes>,
    labels: Map<Label>,
}

impl<'a> Stereo<'a> {
    /// On all cores.
    pub fn new(
        left: impl Into<Pixels<'a>>,
        right: impl Into<Pixels<'a>>,
        max_disparity: usize,
    ) -> Self {
        Self { left: left.into(), right: right.into(), max_disparity, threads: None, stop: None }
    }

    /// The left view's disparities, to a fraction of a pixel.
    ///
    /// # Errors
    ///
    /// If the shapes differ, a pixel is not finite, the views are swapped, or memory is short.
    pub fn disparities(&self) -> Result<Array2<f32>> {
        install(self.threads, || Ok(array(self.solve()?.0.disparities()?)))?
    }

    /// The last fusion as a model, whose values are the proposed disparities, and the labels that
    /// [`Self::disparities`] chooses. A solve that starts from them gives a bound.
    ///
    /// # Errors
    ///
    /// As for [`Self::disparities`].
    pub fn fusion(&self) -> Result<(Model, Array2<Label>)> {
        let (Fusion { proposals, costs, labels }, weights) =
            install(self.threads, || self.solve())??;
        let (height, width) = (costs.height, costs.width);
        let values = proposals.like(|y, x| proposals.at(y, x).map(f64::from))?;
        let unary = ArrayView3::from_shape((height, width, LANES), costs.items.as_flattened());
        let values = ArrayView3::from_shape((height, width, LANES), values.items.as_flattened());
        let mut model =
            Model::new(unary.expect("same size"))?.with_values(values.expect("same size"))?;
        for (axis, window) in
            [[3, 1], [1, 3]].into_iter().enumerate().filter(|each| [height, width][each.0] >= 3)
        {
            let own = Map::new(height + 1 - window[0], width + 1 - window[1], |y, x| {
                f64::from(weights.at(y, x)[axis])
            })?;
            let prior = TruncatedFilter::new([1.0, -2.0, 1.0], f64::from(lines::CAP))
                .scale(f64::from(lines::BEND))
                .max_step(lines::MAX_STEPS[axis].into());
            model.add_weighted(prior, Placement::window(window), array(own))?;
        }
        Ok((model, array(labels)))
    }

    /// The last fusion, and the weights of its prior.
    fn solve(&self) -> Result<(Fusion, Map<[f32; 2]>)> {
        let interrupt = &Interrupt { stop: self.stop.clone(), ..Interrupt::default() };
        let mut levels = vec![self.level()?];
        while let Some(level) = levels.last().filter(|level| level.work() > SWAP_SEARCH) {
            levels.push(Level {
                left: level.left.halved()?,
                right: level.right.halved()?,
                limit: level.limit.div_ceil(2),
            });
        }
        levels[levels.len() - 1].check_order(interrupt)?;
        levels.truncate(1 + levels.iter().take_while(|level| level.work() > FULL_SEARCH).count());
        let mut level = levels.pop().expect("at least one");
        let (first, mut trust) = level.first_estimate(interrupt)?;
        let (graph, mut weights) = (Graph::new(&level.left)?, level.left.weights::<3>()?);
        let mut fusion: Option<Fusion> = None;
        for (reach, scales) in ROUNDS {
            let regions: Vec<_> = map_each(scales, |scale| graph.regions(scale))
                .into_iter()
                .collect::<Result<_>>()?;
            let estimate = fusion.take().map(|fusion| fusion.disparities()).transpose()?;
            let proposals = proposals::planes(
                estimate.as_ref().unwrap_or(&first),
                &trust,
                [&regions[0], &regions[1]],
                reach,
            )?;
            fusion = Some(level.fuse(proposals, &first, &trust, &weights, interrupt)?);
        }
        let mut fusion = fusion.expect("at least one round");
        while let Some(larger) = levels.pop() {
            let small = fusion.disparities()?;
            drop(fusion);
            level = larger;
            let estimate = level.left.like(|y, x| 2.0 * small.at(y / 2, x / 2))?;
            (trust, weights) =
                (level.left.like(|y, x| trust.at(y / 2, x / 2))?, level.left.weights::<3>()?);
            fusion = level.fuse(
                proposals::details(&estimate)?,
                &estimate,
                &trust,
                &weights,
                interrupt,
            )?;
        }
        Ok((fusion, weights))
    }

    fn level(&self) -> Result<Level> {
        let (shape, other) = (self.left.shape(), self.right.shape());
        let fits = (2..=3).contains(&shape.len())
            && !shape.contains(&0)
            && shape[0] * shape[1] <= MAX_COUNT;
        ensure!(
            fits,
            "left",
            "expected shape (rows, columns) or (rows, columns, channels), but got {}",
            tuple(shape)
        );
        ensure!(
            shape == other,
            "right",
            "expected the shape of left, {}, but got {}",
            tuple(shape),
            tuple(other)
        );
        let view = |name, pixels: &Pixels| {
            let pixels = pixels.clone().channels_last((shape.len() == 3).then_some(2));
            View::of(&Image::new(name, &pixels, &[])?, shape[0], shape[1])?.without_stripes()
        };
        let (left, mut right) = (view("left", &self.left)?, view("right", &self.right)?);
        right.expose_like(&left);
        Ok(Level { left, right, limit: self.max_disparity.min(shape[1] - 1) })
    }
}

impl Level {
    fn work(&self) -> usize {
        self.left.items.len() * (self.limit + 1).next_multiple_of(16)
    }

    /// Refuses a pair of which far more pixels clearly match at negative disparities than at others.
    fn check_order(&self, interrupt: &Interrupt) -> Result<()> {
        /// A clear difference in cost, the least share of such pixels, and their least majority.
        const CLEAR: i16 = (0.1 * UNIT) as i16;
        const SHARE: f64 = 0.05;
        const MAJORITY: usize = 3;
        let (limit, width) = (self.limit, self.left.width);
        let volume = Matcher::new(&self.left, &self.right, interrupt)?.volume(
            -(limit as isize),
            2 * limit + 1,
            false,
        )?;
        let (mut negative, mut positive) = (0, 0);
        // Near either side, one of the two ranges is out of view.
        let margin = limit.min(width / 4);
        for (_, costs) in volume
            .costs
            .chunks(volume.depth)
            .enumerate()
            .filter(|each| (margin..width - margin).contains(&(each.0 % width)))
        {
            let [below, above] = [&costs[..=limit], &costs[limit..]]
                .map(|half| half.iter().fold(i16::MAX, |a, &b| a.min(b)));
            (negative, positive) = (
                negative + usize::from(below + CLEAR < above),
                positive + usize::from(above + CLEAR < below),
            );
        }
        let is_swapped = negative > MAJORITY * positive
            && negative as f64 > SHARE * self.left.items.len() as f64 + 50.0;
        ensure!(
            !is_swapped,
            "left",
            "matches the other view at negative disparities, so the views seem to be swapped"
        );
        Ok(())
    }

    /// Whole disparities, and how far each is trusted. Where the views disagree, a pixel gets the
    /// farther of the nearest disparities in its row on which they agree.
    fn first_estimate(&self, interrupt: &Interrupt) -> Result<(Map<f32>, Map<f32>)> {
        let whole = |left: &View, right: &View| {
            let volume = Matcher::new(left, right, interrupt)?.volume(0, self.limit + 1, true)?;
            lines::whole_disparities(&volume, &left.weights::<2>()?, interrupt)
        };
        let own = whole(&self.left, &self.right)?;
        // In a mirror, the right view is a left one.
        let other = whole(&self.right.mirrored()?, &self.left.mirrored()?)?.mirrored()?;
        let agrees = |y, x: usize| {
            x.checked_sub(own.at(y, x) as usize)
                .is_some_and(|there| other.at(y, there) == own.at(y, x))
        };
        let filled = Map::by_bands(own.height, own.width, |top, rows| {
            for (row, y) in rows.chunks_mut(own.width).zip(top..) {
                let mut nearest = f32::INFINITY;
                for (x, to) in row.iter_mut().enumerate() {
                    nearest = if agrees(y, x) { own.at(y, x) as f32 } else { nearest };
                    *to = nearest;
                }
                nearest = f32::INFINITY;
                for (x, to) in row.iter_mut().enumerate().rev() {
                    nearest = if agrees(y, x) { own.at(y, x) as f32 } else { nearest };
                    *to = Some(to.min(nearest))
                        .filter(|farther| farther.is_finite())
                        .unwrap_or(own.at(y, x) as f32);
                }
            }
        })?;
        Ok((filled, own.like(|y, x| if agrees(y, x) { 1.0 } else { DISPUTED })?))
    }

    fn fuse(
        &self,
        mut proposals: Map<Lanes>,
        first: &Map<f32>,
        trust: &Map<f32>,
        weights: &Map<[f32; 2]>,
        interrupt: &Interrupt,
    ) -> Result<Fusion> {
        proposals
            .update(|_, own| *own = own.map(|disparity| disparity.max(0.0).min(self.limit as f32)));
        let mut costs = Matcher::new(&self.left, &self.right, interrupt)?.costs(&proposals)?;
        costs.update(|pixel, own| {
            let away = proposals.items[pixel]
                .map(|disparity| (disparity - first.items[pixel]).abs().min(1.0));
            *own =
                std::array::from_fn(|lane| trust.items[pixel] * own[lane] + STRAYING * away[lane]);
        });
        let labels = lines::fusion(&proposals, &costs, weights, interrupt)?;
        Ok(Fusion { proposals, costs, labels })
    }
}

impl Fusion {
    fn disparities(&self) -> Result<Map<f32>> {
        self.labels.like(|y, x| self.proposals.at(y, x)[self.labels.at(y, x) as usize])
    }
}

fn array<T>(map: Map<T>) -> Array2<T> {
    Array2::from_shape_vec((map.height, map.width), map.items).expect("same size")
}
