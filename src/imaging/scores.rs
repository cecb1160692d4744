//! A classifier's scores, and the unary costs that they stand for.

use std::ops::Range;

use bytemuck::Zeroable;
use ndarray::ArrayViewD;

use super::pixels::{Pixels, is_kept};
use crate::base::arrays::{copy, map_each};
use crate::base::error::{Result, ensure, refuse, tuple};
use crate::base::memory;
use crate::base::number::greater;
use crate::model::Model;
use crate::model::unary::Float;

/// Half-precision softmax misses 1 by about this much.
const ROUNDING: f64 = 0.01;
/// Bicubic resizing takes probabilities this far beyond 0 and 1.
const OVERSHOOT: f64 = 0.25;

/// A score for each node and label, such as a network's output, read in place.
///
/// `channel_axis` is the axis of the labels, counted from the end if negative. Axes before an inner
/// one, as in `(N, C, H, W)`, are a batch. `None` means one sigmoid map, which scores label 1 of two.
///
/// ```
/// use hypermrf::{Model, Options, Scores, ndarray::array};
///
/// let sigmoid = array![0.9f32, 0.4, 0.8];
/// let model = Model::from_scores(&Scores::probabilities(sigmoid.view(), None)?, None)?;
/// assert_eq!(model.solve(&Options::default())?.labels, array![1, 0, 1].into_dyn());
/// # Ok::<(), hypermrf::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Scores<'a> {
    /// With the channels last. One channel is a sigmoid.
    pixels: Pixels<'a>,
    kind: Kind,
    pub(crate) batch_axes: usize,
    least: f64,
    /// An axis other than the channel axis along which the numbers sum to 1, as a complaint.
    likelier_axis: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Probabilities,
    Logits,
    Either,
}

impl<'a> Scores<'a> {
    /// Numbers from 0 to 1, which need not sum to 1. A label costs minus the log of its own.
    ///
    /// # Errors
    ///
    /// If `channel_axis` is out of range, or that axis holds fewer than two labels.
    pub fn probabilities(
        given: impl Into<Pixels<'a>>,
        channel_axis: Option<isize>,
    ) -> Result<Self> {
        Self::new(Kind::Probabilities, given.into(), channel_axis)
    }

    /// Raw scores. A label costs minus its own.
    ///
    /// # Errors
    ///
    /// As for [`Self::probabilities`].
    pub fn logits(given: impl Into<Pixels<'a>>, channel_axis: Option<isize>) -> Result<Self> {
        Self::new(Kind::Logits, given.into(), channel_axis)
    }

    /// Probabilities if all numbers lie between about 0 and 1, and else logits.
    ///
    /// # Errors
    ///
    /// As for [`Self::probabilities`].
    pub fn either(given: impl Into<Pixels<'a>>, channel_axis: Option<isize>) -> Result<Self> {
        Self::new(Kind::Either, given.into(), channel_axis)
    }

    fn new(kind: Kind, given: Pixels<'a>, channel_axis: Option<isize>) -> Result<Self> {
        let (name, shape) = (kind.name(), tuple(given.shape()));
        let axes = given.shape().len() as isize;
        let needed = 1 + isize::from(channel_axis.is_some());
        ensure!(axes >= needed, name, "needs axes for nodes and labels, but has shape {shape}");
        let mut axis = None;
        if let Some(at) = channel_axis {
            ensure!(
                (-axes..axes).contains(&at),
                "channel_axis",
                "is {at}, but {name} has shape {shape}"
            );
            let labels = given.shape()[*axis.insert(at.rem_euclid(axes) as usize)];
            ensure!(labels > 0, name, "has no labels on axis {at} of shape {shape}");
            ensure!(
                labels > 1,
                "channel_axis",
                "is {at}, but that axis of shape {shape} has length 1, and one label leaves \
                 nothing to choose. For a sigmoid, drop the axis and pass channel_axis=None. If \
                 it is a batch axis, name the axis of the labels"
            );
        }
        let likelier_axis = (kind != Kind::Logits).then(|| likelier_axis(&given, axis)).flatten();
        let likelier_axis = likelier_axis.map(|other| {
            let at = channel_axis.map_or("None".into(), |at| at.to_string());
            format!("is {at}, but the probabilities, of shape {shape}, sum to 1 along axis {other}")
        });
        let batch_axes = axis.filter(|&axis| axis + 1 < axes as usize).unwrap_or(0);
        Ok(Self { pixels: given.channels_last(axis), kind, batch_axes, least: 1e-6, likelier_axis })
    }

    /// Makes the first `axes` axes of the nodes a batch, where the channel axis does not tell.
    pub fn with_batch_axes(self, axes: usize) -> Self {
        Self { batch_axes: axes, ..self }
    }

    /// Raises each probability to `least` times its node's greatest, since networks round small
    /// ones to zero. The default is 1e-6. With 0, a zero forbids its label.
    pub fn with_least(self, least: f64) -> Self {
        Self { least, ..self }
    }

    /// The shape of the nodes, with the batch axes.
    pub(crate) fn grid(&self) -> &[usize] {
        self.pixels.grid()
    }

    pub(crate) fn labels(&self) -> usize {
        self.pixels.channels().max(2)
    }

    /// How many nodes to [`read`](Self::read) at once.
    pub(crate) fn piece(&self) -> usize {
        self.pixels.piece()
    }

    /// One image of the batch.
    pub(crate) fn item(&self, index: usize) -> Self {
        Self { pixels: self.pixels.item(self.batch_axes, index), batch_axes: 0, ..self.clone() }
    }

    /// Checks the numbers at the nodes that `mask` keeps, and settles what kind they are.
    pub(crate) fn checked(&self, mask: &[bool]) -> Result<Self> {
        let (name, least) = (self.kind.name(), self.least);
        ensure!((0.0..=1.0).contains(&least), "least", "must be 0 to 1, but is {least}");
        let (low, high) = self.pixels.range(mask);
        ensure!(!low.is_nan(), name, "must not be NaN wherever no mask leaves them out");
        let is_sigmoid = self.pixels.channels() == 1;
        let kind = match self.kind {
            Kind::Either if low >= -OVERSHOOT && high <= 1.0 + OVERSHOOT => Kind::Probabilities,
            Kind::Either if is_sigmoid && low >= 0.0 => refuse!(
                name,
                "one map that ranges over {low} to {high} is ambiguous. Scale a sigmoid to run \
                 from 0 to 1, give labels as integers, or say that these are logits"
            ),
            Kind::Either => Kind::Logits,
            Kind::Probabilities if low < 0.0 || high > 1.0 + ROUNDING => refuse!(
                name,
                "must be 0 to 1, but range over {low} to {high}; use from_logits for raw scores"
            ),
            kind => kind,
        };
        ensure!(is_sigmoid || high < f64::INFINITY, name, "must not be plus infinity");
        match &self.likelier_axis {
            Some(complaint) if mask.is_empty() => refuse!("channel_axis", "{complaint}"),
            _ => Ok(Self { kind, ..self.clone() }),
        }
    }

    /// Writes the scores of a range of nodes to `to[label * nodes.len() + node]`.
    pub(crate) fn read(&self, nodes: Range<usize>, to: &mut [f64]) {
        if self.pixels.channels() > 1 {
            return self.pixels.read(nodes, to, |score| score);
        }
        let (others, ones) = to.split_at_mut(nodes.len());
        self.pixels.read(nodes, ones, |score| score);
        for (other, one) in others.iter_mut().zip(ones) {
            (*other, *one) = match self.kind {
                Kind::Logits if *one == f64::INFINITY => (f64::NEG_INFINITY, 0.0),
                Kind::Logits => (0.0, *one),
                _ => (1.0 - *one, *one),
            };
        }
    }

    /// What a score costs at a node whose greatest is `best`. They must have been checked.
    #[inline(always)]
    fn cost(&self, score: f64, best: f64) -> f64 {
        match self.kind {
            Kind::Logits => -score,
            _ => -greater(score, self.least * if best > 0.0 { best } else { 1.0 }).ln(),
        }
    }

    /// How much more `score` costs than `best`, the node's greatest.
    #[inline(always)]
    pub(crate) fn regret(&self, score: f64, best: f64) -> f32 {
        match self.kind {
            Kind::Logits => (best - score) as f32,
            _ => -(greater(score / best, self.least) as f32).ln(),
        }
    }

    fn model<F: Float + Zeroable>(
        &self,
        mask: Option<ArrayViewD<bool>>,
        narrow: impl Fn(f64) -> F + Sync,
    ) -> Result<Model> {
        let kept = flat_mask(mask.as_ref(), self.grid())?;
        let scores = self.checked(&kept)?;
        let (labels, piece) = (self.labels(), self.piece());
        let shape = [self.grid(), &[labels]].concat();
        let mut costs = memory::zeroed::<F>("the unary costs", shape.iter().product())?;
        map_each(costs.chunks_mut(piece * labels).enumerate(), |(index, rows)| {
            let (first, len) = (index * piece, rows.len() / labels);
            let mut planes = vec![0.0; rows.len()];
            scores.read(first..first + len, &mut planes);
            for (node, row) in rows.chunks_exact_mut(labels).enumerate() {
                if is_kept(&kept, first + node) {
                    let own = planes[node..].iter().step_by(len);
                    let best = own.clone().fold(0.0, |best, &score| greater(best, score));
                    row.iter_mut().zip(own).for_each(|(to, &s)| *to = narrow(scores.cost(s, best)));
                }
            }
        });
        let model = Model::new(ArrayViewD::from_shape(shape, &costs).expect("same size"))?;
        let model = if let Some(mask) = mask { model.with_mask(mask)? } else { model };
        model.with_batch_axes(self.batch_axes)
    }
}

impl Kind {
    fn name(self) -> &'static str {
        if self == Self::Logits { "logits" } else { "probabilities" }
    }
}

impl Model {
    /// A model with no terms, whose unary costs come from `scores`. Nodes where `mask` is false
    /// are left out, and their scores may be anything.
    ///
    /// # Errors
    ///
    /// If a score is NaN or out of range, probabilities sum to 1 along another axis than the one
    /// named, or the mask has another shape than the nodes.
    pub fn from_scores(scores: &Scores, mask: Option<ArrayViewD<bool>>) -> Result<Self> {
        match scores.pixels.is_double() {
            true => scores.model(mask, |cost| cost),
            false => scores.model(mask, |cost| cost as f32),
        }
    }
}

/// The mask in C order; empty if there is none.
pub fn flat_mask(mask: Option<&ArrayViewD<bool>>, grid: &[usize]) -> Result<Vec<bool>> {
    let Some(mask) = mask else { return Ok(Vec::new()) };
    let (expected, given) = (tuple(grid), tuple(mask.shape()));
    ensure!(mask.shape() == grid, "mask", "expected shape {expected}, but got {given}");
    copy("the mask", mask.view())
}

/// Scores need not sum to 1, but if they do along another axis, that one holds the labels.
fn likelier_axis(given: &Pixels, named: Option<usize>) -> Option<usize> {
    /// Lines to look at, and the fewest that could not all sum to 1 by chance.
    const SAMPLE: usize = 256;
    const FEWEST: usize = 4;
    let sums_to_one = |axis: usize| {
        let lines = given.clone().channels_last(Some(axis));
        let count: usize = lines.grid().iter().product();
        let is_telling = Some(axis) == named || count >= FEWEST && lines.channels() > 1;
        is_telling
            && super::spread(count, SAMPLE).all(|line| {
                let mut numbers = vec![0.0; lines.channels()];
                lines.read(line..line + 1, &mut numbers, |number| number);
                (numbers.iter().sum::<f64>() - 1.0).abs() < ROUNDING
            })
    };
    let is_too_long = |axis: usize| given.shape()[axis] > crate::model::domain::MAX_LABELS;
    let mut axes = named.into_iter().chain(0..given.shape().len()).filter(|&a| !is_too_long(a));
    axes.find(|&axis| sums_to_one(axis)).filter(|&axis| Some(axis) != named)
}
