//! A shortlist at each node of a grid: made from scores, and moved to other grids.

use std::ops::Range;

use super::shortlist::{KEPT, Shortlist};
use crate::base::arrays::map_each;
use crate::base::error::Result;
use crate::base::memory;
use crate::base::threads::Interrupt;
use crate::imaging::pixels::is_kept;
use crate::imaging::resolution::{Ranking, SUREST};
use crate::model::nodes::Label;
use crate::vision::{TASK, update_each, vectorised};

/// Every grid has three axes here. A signal or an image has leading ones of length 1.
pub type Shape = [usize; 3];

/// One image's nodes.
#[derive(Clone, Copy)]
pub struct Grid<'a> {
    pub shape: Shape,
    /// Relative to the finest.
    pub spacing: [f32; 3],
    /// Empty if all are kept.
    pub mask: &'a [bool],
    pub interrupt: &'a Interrupt,
}

#[derive(Clone)]
pub struct Field {
    pub shape: Shape,
    pub lists: Vec<Shortlist>,
}

impl Field {
    /// `fill` writes the lists of a range of at most `piece` nodes, which start empty.
    pub fn build(
        shape: Shape,
        piece: usize,
        interrupt: &Interrupt,
        fill: impl Fn(Range<usize>, &mut [Shortlist]) + Sync,
    ) -> Result<Self> {
        let mut lists = memory::zeroed("the shortlists", shape.iter().product())?;
        map_each(lists.chunks_mut(piece).enumerate(), |(index, lists)| {
            if !interrupt.is_due() {
                fill(index * piece..index * piece + lists.len(), lists);
            }
        });
        interrupt.check()?;
        Ok(Self { shape, lists })
    }

    pub fn update(&mut self, change: impl Fn(usize, &mut Shortlist) + Sync) {
        update_each(&mut self.lists, change);
    }

    /// Raises the probabilities to a power, which multiplies their logits.
    pub fn raise(&mut self, power: f32) {
        if power != 1.0 {
            self.update(|_, list| list.raise(power));
        }
    }

    /// The field on a grid of `shape` that covers the same space.
    ///
    /// Along each axis, `kernel(axis, distance)` weighs the nodes within `reach[axis]`, both in
    /// steps of this grid. An axis that keeps its length and has no reach is left alone.
    pub fn filtered(
        &self,
        shape: Shape,
        reach: [f32; 3],
        kernel: impl Fn(usize, f32) -> f32,
        interrupt: &Interrupt,
    ) -> Result<Self> {
        // Shrinking rows first and growing them last leaves the least work along the rows.
        let mut axes = [0, 1, 2];
        if shape[2] > self.shape[2] {
            axes.reverse();
        }
        let mut done: Option<Self> = None;
        for axis in axes {
            let (from, to) = (self.shape[axis], shape[axis]);
            let taps = Vec::from_iter((0..to).map(|at| {
                let centre = (at as f64 + 0.5) * from as f64 / to as f64 - 0.5;
                let first = (centre - f64::from(reach[axis]) + 1.0).floor().max(0.0) as usize;
                let end = ((centre + f64::from(reach[axis])).ceil() as usize).min(from);
                let weights =
                    (first..end).map(|tap| kernel(axis, (tap as f64 - centre).abs() as f32));
                let sum: f32 = weights.clone().sum();
                (first, Vec::from_iter(weights.map(|weight| weight / sum)))
            }));
            if from != to || taps.iter().any(|(_, weights)| weights.len() > 1) {
                done = Some(done.as_ref().unwrap_or(self).along(axis, &taps, interrupt)?);
            }
        }
        let copy =
            |nodes: Range<usize>, to: &mut [Shortlist]| to.copy_from_slice(&self.lists[nodes]);
        done.map_or_else(|| Self::build(shape, TASK, interrupt, copy), Ok)
    }

    /// Linear interpolation, or the mean over each new node's extent where the grid shrinks.
    pub fn resized(&self, shape: Shape, interrupt: &Interrupt) -> Result<Self> {
        let reach = [0, 1, 2].map(|axis| self.shape[axis] as f32 / shape[axis] as f32);
        let reach = reach.map(|ratio| if ratio > 1.0 { 0.5 + ratio / 2.0 } else { 1.0 });
        self.filtered(
            shape,
            reach,
            |axis, distance| (reach[axis] - distance).clamp(1e-6, 1.0),
            interrupt,
        )
    }

    /// `taps` has the first source and the weights for each new place on `axis`.
    fn along(
        &self,
        axis: usize,
        taps: &[(usize, Vec<f32>)],
        interrupt: &Interrupt,
    ) -> Result<Self> {
        let mut shape = self.shape;
        shape[axis] = taps.len();
        let inner: usize = shape[axis + 1..].iter().product();
        Self::build(shape, TASK / 4, interrupt, |nodes, mut lists| {
            let (mut outer, mut place) =
                (nodes.start / inner / taps.len(), nodes.start / inner % taps.len());
            let mut within = nodes.start % inner;
            vectorised!(|simd| {
                while !lists.is_empty() {
                    let run =
                        lists.split_off_mut(..lists.len().min(inner - within)).expect("in range");
                    let (first, weights) = &taps[place];
                    let start = (outer * self.shape[axis] + first) * inner + within;
                    for (at, list) in run.iter_mut().enumerate() {
                        let mut sum = Shortlist::default();
                        for (tap, &weight) in weights.iter().enumerate() {
                            sum.add(simd, &self.lists[start + at + tap * inner], weight);
                        }
                        *list = sum;
                    }
                    (within, place) = (0, place + 1);
                    if place == taps.len() {
                        (outer, place) = (outer + 1, 0);
                    }
                }
            });
        })
    }
}

/// Shortlists whose weights are still costs, rising from 0.
pub struct Ranked(pub Field);

impl Ranked {
    /// From `labels` scores a node, which `read` writes as `to[label * nodes.len() + node]`.
    /// `regret(score, best)` is how much more a score costs than the best.
    pub fn of_scores(
        (shape, labels): (Shape, usize),
        mask: &[bool],
        read: impl Fn(Range<usize>, &mut [f64]) + Sync,
        regret: impl Fn(f64, f64) -> f32 + Sync,
        interrupt: &Interrupt,
    ) -> Result<Self> {
        let fill = |nodes: Range<usize>, lists: &mut [Shortlist]| {
            let mut planes = vec![0.0; nodes.len() * labels];
            read(nodes.clone(), &mut planes);
            for (at, list) in
                lists.iter_mut().enumerate().filter(|each| is_kept(mask, nodes.start + each.0))
            {
                *list = cheapest(planes[at..].iter().step_by(nodes.len()), &regret);
            }
        };
        // An odd length keeps a node's scores from falling into one set of the cache.
        Field::build(shape, (2 * TASK).div_ceil(labels) | 1, interrupt, fill).map(Self)
    }

    /// Probabilities, after multiplying the costs by `sharpness`.
    pub fn into_field(mut self, sharpness: f32) -> Field {
        self.0.update(|_, list| {
            let weight = |at: usize| match list.ids[at] {
                0 => 0.0,
                _ if at == 0 => 1.0,
                _ => (-(sharpness * list.weights[at]).min(SUREST)).exp(),
            };
            list.weights = super::shortlist::normalised(std::array::from_fn(weight));
        });
        self.0
    }
}

/// The best labels, without those that tie with one that had no room.
#[inline(always)]
fn cheapest<'a>(
    scores: impl Iterator<Item = &'a f64>,
    regret: impl Fn(f64, f64) -> f32,
) -> Shortlist {
    let mut best = [(f64::NEG_INFINITY, 0); KEPT + 1];
    for (&score, id) in scores.zip(1..) {
        if score > best[KEPT].0 {
            let mut at = KEPT;
            while at > 0 && score > best[at - 1].0 {
                best[at] = best[at - 1];
                at -= 1;
            }
            best[at] = (score, id);
        }
    }
    let mut list = Shortlist { ids: [best[0].1.max(1), 0, 0, 0], weights: [0.0; KEPT] };
    for at in (1..KEPT).take_while(|&at| best[at].0 > best[KEPT].0) {
        let extra = regret(best[at].0, best[0].0);
        if (0.0..SUREST).contains(&extra) {
            (list.ids[at], list.weights[at]) = (best[at].1, extra);
        }
    }
    list
}

impl Ranking for Ranked {
    fn winner(&self, node: usize) -> Option<(Label, f32)> {
        let list = &self.0.lists[node];
        Some((
            list.ids[0].checked_sub(1)?,
            if list.has_choice() { list.weights[1] } else { SUREST },
        ))
    }

    fn lead(&self, node: usize, label: Label, rival: Label) -> f32 {
        let list = &self.0.lists[node];
        let beyond = if list.ids[KEPT - 1] == 0 { SUREST } else { list.weights[KEPT - 1] };
        let cost = |of| list.entries().find(|entry| entry.0 == of).map_or(beyond, |entry| entry.1);
        cost(rival) - cost(label)
    }
}

/// For each node of a grid of `shape` in turn, the node of the grid `other` at its centre.
pub fn centres(shape: Shape, other: Shape) -> impl Iterator<Item = usize> {
    let along = move |axis: usize| {
        (0..shape[axis]).map(move |at| (2 * at + 1) * other[axis] / (2 * shape[axis]))
    };
    let rows = along(0).flat_map(move |z| along(1).map(move |y| (z * other[1] + y) * other[2]));
    rows.flat_map(move |row| along(2).map(move |x| row + x))
}
