//! Belief propagation over shortlists, for a Potts term that gives way at the image's edges.
//!
//! Each step solves all lines along one axis exactly, given the messages of the other axes. The
//! messages are probabilities and not logs, so a step needs only products and sums. Weights and
//! messages have floors, at which no product of them underflows.

use fearless_simd::f32x4;
use fearless_simd::prelude::*;
use ndarray::{ArrayViewMut2, ArrayViewMut3, Axis};

use super::colours::{Colour, pairs, squared_distance};
use super::evidence::LEAST_WEIGHT;
use super::field::{Field, Shape};
use super::shortlist::{Shortlist, Weights, normalised, product};
use super::tuning::HALF_ALIKE;
use crate::base::arrays::map_each;
use crate::base::error::Result;
use crate::base::memory;
use crate::base::threads::Interrupt;
use crate::vision::TASK;
use crate::vision::vectorised;

/// The greatest cost of an edge.
const STRONGEST: f32 = 16.0;
/// Rows and columns that advance together. Their work overlaps, which hides its latency.
const ROWS: usize = 8;
const COLUMNS: usize = 32;

/// The edges along one axis, and the messages that have come over them.
struct Edges {
    axis: usize,
    /// For each node, how alike it and the next are, from 0 to 255.
    likeness: Vec<u8>,
    /// `exp(-cost)` for each likeness.
    leaks: [f32; 256],
    /// For each node, the product of its two messages.
    messages: Vec<Weights>,
}

pub struct Propagation(Vec<Edges>);

impl Propagation {
    /// Like pixels pay `strengths[axis]` for different labels, and unlike ones `least` of that.
    pub fn new(field: &Field, colours: &[Colour], strengths: [f32; 3], least: f32) -> Result<Self> {
        let shape = field.shape;
        let pairs = pairs(shape, [1; 3], |node| !field.lists[node].is_empty());
        let total: f32 =
            pairs.iter().map(|&(a, b)| squared_distance(colours[a], colours[b]).sqrt()).sum();
        let usual = HALF_ALIKE * (total / pairs.len().max(1) as f32).powi(2) + 1e-12;
        let edges = (0..3).rev().filter(|&axis| shape[axis] > 1).map(|axis| {
            let mut likeness = memory::zeroed("the edges", colours.len())?;
            let next = &colours[step(shape, axis)..];
            map_each(
                likeness.chunks_mut(TASK).zip(colours.chunks(TASK).zip(next.chunks(TASK))),
                |(to, (own, next))| {
                    for (to, (&own, &next)) in to.iter_mut().zip(own.iter().zip(next)) {
                        *to = (255.5 * usual / (usual + squared_distance(own, next))) as u8;
                    }
                },
            );
            let cost = |likeness: usize| {
                strengths[axis] * (least + (1.0 - least) * likeness as f32 / 255.0)
            };
            let leaks = std::array::from_fn(|likeness| (-cost(likeness).min(STRONGEST)).exp());
            Ok(Edges {
                axis,
                likeness,
                leaks,
                messages: memory::zeroed("the messages", colours.len())?,
            })
        });
        edges.collect::<Result<_>>().map(Self)
    }

    /// Turns the weights of `field` into marginals, starting from no messages.
    pub fn run(&mut self, field: &mut Field, sweeps: usize, interrupt: &Interrupt) -> Result<()> {
        let axes = self.0.len();
        for done in 0..sweeps * axes {
            let (own, others) = self.0.split_first_mut().expect("an axis");
            let sent = &others[others.len().saturating_sub(done)..];
            own.pass(field, &Vec::from_iter(sent.iter().map(|edges| &*edges.messages)), interrupt);
            interrupt.check()?;
            self.0.rotate_left(1);
        }
        field.update(|node, list| {
            let received =
                self.0.iter().filter(|_| list.has_choice()).map(|edges| edges.messages[node]);
            list.weights = normalised(received.fold(list.weights, product));
        });
        Ok(())
    }
}

fn step(shape: Shape, axis: usize) -> usize {
    shape[axis + 1..].iter().product()
}

/// Some parallel lines. Node `first + place * along + line * across` has `messages[[place, line]]`.
struct Bundle<'a> {
    first: usize,
    along: usize,
    across: usize,
    messages: ArrayViewMut2<'a, Weights>,
}

impl Edges {
    fn pass(&mut self, field: &Field, others: &[&[Weights]], interrupt: &Interrupt) {
        let (len, along) = (field.shape[self.axis], step(field.shape, self.axis));
        let shape = (field.lists.len() / (len * along), len, along);
        let messages = ArrayViewMut3::from_shape(shape, &mut self.messages).expect("one per node");
        let mut bundles = Vec::new();
        if along == 1 {
            let rows = messages
                .remove_axis(Axis(2))
                .reversed_axes()
                .into_axis_chunks_iter_mut(Axis(1), ROWS);
            let firsts = (0..).step_by(ROWS * len);
            bundles.extend(rows.zip(firsts).map(|(messages, first)| Bundle {
                first,
                along,
                across: len,
                messages,
            }));
        } else {
            for (outer, plane) in messages.into_outer_iter_mut().enumerate() {
                let columns = plane.into_axis_chunks_iter_mut(Axis(1), COLUMNS);
                let firsts = (outer * len * along..).step_by(COLUMNS);
                bundles.extend(columns.zip(firsts).map(|(messages, first)| Bundle {
                    first,
                    along,
                    across: 1,
                    messages,
                }));
            }
        }
        let (likeness, leaks) = (&self.likeness, &self.leaks);
        map_each(bundles, |mut bundle| {
            if !interrupt.is_due() {
                vectorised!(|simd| {
                    bundle.send::<_, false>(simd, &field.lists, others, likeness, leaks);
                    bundle.send::<_, true>(simd, &field.lists, others, likeness, leaks);
                });
            }
        });
    }
}

impl Bundle<'_> {
    /// Going forwards writes the messages, and going back multiplies them.
    #[inline(always)]
    fn send<S: Simd, const BACK: bool>(
        &mut self,
        simd: S,
        lists: &[Shortlist],
        others: &[&[Weights]],
        likeness: &[u8],
        leaks: &[f32; 256],
    ) {
        let (len, lines) = self.messages.dim();
        let mut behind = [Shortlist::default(); COLUMNS];
        for count in 0..len {
            let place = if BACK { len - 1 - count } else { count };
            for (line, behind) in behind[..lines].iter_mut().enumerate() {
                let node = self.first + place * self.along + line * self.across;
                let list = &lists[node];
                if !list.has_choice() {
                    *behind = *list;
                    continue;
                }
                let edge = if BACK || place == 0 { node } else { node - self.along };
                let leak = leaks[usize::from(likeness[edge])];
                let message = behind.weights_of(simd, list.ids) * (1.0 - leak) + leak;
                let mut weights = message * f32x4::simd_from(simd, list.weights);
                for other in others {
                    weights *= f32x4::simd_from(simd, other[node]);
                }
                *behind = Shortlist { ids: list.ids, weights: shares(weights).into() };
                let kept = &mut self.messages[[place, line]];
                *kept = match BACK {
                    true => {
                        shares(message * f32x4::simd_from(simd, *kept)).max(LEAST_WEIGHT).into()
                    }
                    false => message.into(),
                };
            }
        }
    }
}

#[inline(always)]
fn shares<S: Simd>(weights: f32x4<S>) -> f32x4<S> {
    let halves = weights + weights.rotate_elements_left::<2>();
    weights / (halves + halves.rotate_elements_left::<1>()).max(f32::MIN_POSITIVE)
}
