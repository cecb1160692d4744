//! Belief propagation that solves all rows exactly, then all columns, and so on.
//!
//! The crate's solver also gives a bound, but for that takes five times as long on these two
//! models, and their labels are only a step towards the answer.

use bytemuck::Pod;
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i16x16};
use ndarray::{ArrayView3, ArrayViewMut2, ArrayViewMut3, Axis};

use super::guided::{LANES, Lanes};
use super::matching::{BARRED, UNIT, Volume};
use super::view::Map;
use crate::base::arrays::{copy, map_each};
use crate::base::error::Result;
use crate::base::memory;
use crate::base::number::cheapest;
use crate::base::threads::Interrupt;
use crate::kernel::zip;
use crate::vision::vectorised;

/// Lines per parallel task.
const LINES: usize = 16;
/// Along the rows, the columns and the rows again.
const PASSES: usize = 3;
/// Sixteenths of a message that the next pass gets. Damping makes up for the grid's loops.
const SHARE: i16 = 12;
/// Both priors are cut off here, times their weight.
pub const CAP: f32 = 1.3;
/// The cost of a step of one disparity, and of a bend of one.
const STEP: f32 = 0.5;
pub const BEND: f32 = 3.5;
/// Down a column and along a row. Floors are steep; a wall as steep would be seen edge-on.
pub const MAX_STEPS: [f32; 2] = [1.3, 0.5];

/// A prior along lines.
trait Prior: Sync {
    type Cost: Pod + PartialOrd + Send + Sync;
    type Scratch: Default;

    /// Replaces a line's costs by what the prior adds to their min-marginals.
    fn messages<S: Simd>(
        &self,
        simd: S,
        line: Line,
        costs: &mut [Self::Cost],
        scratch: &mut Self::Scratch,
    );
    /// `cost` plus `share` sixteenths of `message`.
    fn add(cost: Self::Cost, message: Self::Cost, share: i16) -> Self::Cost;
}

#[derive(Clone, Copy)]
struct Line {
    /// 0 down a column, 1 along a row.
    axis: usize,
    first: usize,
    step: usize,
}

impl Line {
    #[inline(always)]
    fn node(self, at: usize) -> usize {
        self.first + at * self.step
    }
}

/// Each pixel's label after the passes.
fn solve<P: Prior>(
    prior: &P,
    unary: ArrayView3<P::Cost>,
    interrupt: &Interrupt,
) -> Result<Map<u32>> {
    let (height, width, depth) = unary.dim();
    let mut beliefs = copy("the messages", unary.into_dyn())?;
    let mut labels = memory::zeroed("the disparities", height * width)?;
    for left in (0..PASSES).rev() {
        let axis = 1 - left % 2;
        let mut lines = ArrayViewMut3::from_shape(unary.dim(), &mut beliefs).expect("same size");
        let (mut chosen, mut unary) =
            (ArrayViewMut2::from_shape((height, width), &mut labels).expect("same size"), unary);
        if axis == 0 {
            lines.swap_axes(0, 1);
            unary.swap_axes(0, 1);
            chosen.swap_axes(0, 1);
        }
        let tasks = lines
            .axis_chunks_iter_mut(Axis(0), LINES)
            .zip(chosen.axis_chunks_iter_mut(Axis(0), LINES));
        map_each(tasks.enumerate(), |(task, (mut lines, mut chosen))| {
            let (mut costs, mut scratch) = (Vec::new(), P::Scratch::default());
            for at in (0..lines.dim().0).take_while(|_| !interrupt.is_due()) {
                let index = task * LINES + at;
                let line = if axis == 0 {
                    Line { axis, first: index, step: width }
                } else {
                    Line { axis, first: index * width, step: 1 }
                };
                let (mut own, unary) =
                    (lines.index_axis_mut(Axis(0), at), unary.index_axis(Axis(0), index));
                costs.clear();
                own.rows()
                    .into_iter()
                    .for_each(|row| costs.extend_from_slice(row.to_slice().expect("C order")));
                vectorised!(|simd| {
                    prior.messages(simd, line, &mut costs, &mut scratch);
                    for (place, messages) in costs.chunks_exact(depth).enumerate() {
                        let row = own.row_mut(place).into_slice().expect("C order");
                        if left == 0 {
                            row.iter_mut()
                                .zip(messages)
                                .for_each(|(to, &message)| *to = P::add(*to, message, 16));
                            chosen[[at, place]] = cheapest(row) as u32;
                            continue;
                        }
                        let sources =
                            unary.row(place).to_slice().expect("C order").iter().zip(messages);
                        row.iter_mut()
                            .zip(sources)
                            .for_each(|(to, (&cost, &message))| *to = P::add(cost, message, SHARE));
                    }
                });
            }
        });
        interrupt.check()?;
    }
    Ok(Map { height, width, items: labels })
}

/// The whole disparities under a truncated linear prior.
pub fn whole_disparities(
    volume: &Volume,
    weights: &Map<[f32; 2]>,
    interrupt: &Interrupt,
) -> Result<Map<u32>> {
    let shape = (weights.height, weights.width, volume.depth);
    let unary = ArrayView3::from_shape(shape, &volume.costs).expect("same size");
    solve(&Steps { weights, depth: volume.depth }, unary, interrupt)
}

/// The choice among proposals under the paper's second-order prior.
pub fn fusion(
    proposals: &Map<Lanes>,
    costs: &Map<Lanes>,
    weights: &Map<[f32; 2]>,
    interrupt: &Interrupt,
) -> Result<Map<u32>> {
    let unary =
        ArrayView3::from_shape((costs.height, costs.width, LANES), costs.items.as_flattened());
    solve(&Bends { proposals, weights }, unary.expect("same size"), interrupt)
}

struct Steps<'a> {
    weights: &'a Map<[f32; 2]>,
    depth: usize,
}

impl Prior for Steps<'_> {
    type Cost = i16;
    type Scratch = (Vec<i16>, Vec<i16>, Vec<i16>);

    #[inline(always)]
    fn messages<S: Simd>(
        &self,
        simd: S,
        line: Line,
        costs: &mut [i16],
        (forward, sums, backward): &mut Self::Scratch,
    ) {
        let (depth, len) = (self.depth, costs.len() / self.depth);
        let weight = |at: usize| self.weights.items[line.node(at)][line.axis];
        forward.resize(costs.len(), 0);
        sums.resize(depth + 4, 2 * BARRED);
        for at in 1..len {
            let (before, after) = forward.split_at_mut(at * depth);
            let least =
                add(simd, &mut sums[2..], &before[(at - 1) * depth..], &costs[(at - 1) * depth..]);
            send(simd, sums, least, weight(at - 1), &mut after[..depth]);
        }
        backward.clear();
        backward.resize(depth, 0);
        for at in (0..len).rev() {
            let own = &mut costs[at * depth..][..depth];
            let least = add(simd, &mut sums[2..], backward, own);
            add(simd, own, backward, &forward[at * depth..]);
            send(simd, sums, least, weight(at.saturating_sub(1)), backward);
        }
    }

    #[inline(always)]
    fn add(cost: i16, message: i16, share: i16) -> i16 {
        cost + ((message * share) >> 4)
    }
}

/// Writes the sums of `a`, which is the shortest, and `b`, and returns the least.
#[inline(always)]
fn add<S: Simd>(simd: S, to: &mut [i16], a: &[i16], b: &[i16]) -> i16 {
    let mut least = i16x16::splat(simd, i16::MAX);
    for (to, &a, &b) in
        zip!(to.as_chunks_mut::<16>().0, a.as_chunks::<16>().0, b.as_chunks::<16>().0)
    {
        let sum = i16x16::simd_from(simd, a) + i16x16::simd_from(simd, b);
        (*to, least) = (sum.into(), least.min(sum));
    }
    least.reduce_min()
}

/// `sums` has two barred entries at either end. A third step would cost more than the cap.
#[inline(always)]
fn send<S: Simd>(simd: S, sums: &[i16], least: i16, weight: f32, to: &mut [i16]) {
    let (step, cap) = ((weight * STEP * UNIT) as i16, (weight * CAP * UNIT) as i16);
    for (chunk, to) in to.as_chunks_mut::<16>().0.iter_mut().enumerate() {
        let near = &sums[16 * chunk..][..20];
        let two = i16x16::from_slice(simd, &near[..16]).min(i16x16::from_slice(simd, &near[4..]));
        let one =
            i16x16::from_slice(simd, &near[1..17]).min(i16x16::from_slice(simd, &near[3..19]));
        let own = i16x16::from_slice(simd, &near[2..18]);
        *to = (own.min(one.min(two + step) + step) - least).min(cap).into();
    }
}

struct Bends<'a> {
    proposals: &'a Map<Lanes>,
    weights: &'a Map<[f32; 2]>,
}

/// The least cost of all before a pixel and the next, for each of their labels.
type Pairs = [Lanes; LANES];

impl Prior for Bends<'_> {
    type Cost = f32;
    type Scratch = (Vec<Pairs>, Vec<Lanes>);

    #[inline(always)]
    fn messages<S: Simd>(
        &self,
        simd: S,
        line: Line,
        costs: &mut [f32],
        (forward, values): &mut Self::Scratch,
    ) {
        let costs = costs.as_chunks_mut::<LANES>().0;
        let (len, max_step) = (costs.len(), MAX_STEPS[line.axis]);
        if len < 3 {
            return costs.fill([0.0; LANES]);
        }
        let weight = |at: usize| self.weights.items[line.node(at)][line.axis];
        values.clear();
        values.extend((0..len).map(|at| self.proposals.items[line.node(at)]));
        forward.resize(len - 1, [[0.0; LANES]; LANES]);
        for at in 0..len - 2 {
            let three = [values[at], values[at + 1], values[at + 2]];
            forward[at + 1] = advance(simd, &forward[at], costs[at], three, weight(at), max_step);
        }
        // `backward[b][a]` is for label `b` of pixel `at + 1`, and `a` of pixel `at`.
        let (mut backward, mut next) = ([[0.0; LANES]; LANES], costs[len - 1]);
        costs[len - 1] = relative(least_over_first(simd, &forward[len - 2], costs[len - 2]));
        for at in (0..len - 1).rev() {
            let mut both = backward;
            for (b, both) in both.iter_mut().enumerate() {
                both.iter_mut().zip(&forward[at]).for_each(|(both, forward)| *both += forward[b]);
            }
            let own =
                std::mem::replace(&mut costs[at], relative(least_over_first(simd, &both, next)));
            if at > 0 {
                let three = [values[at + 1], values[at], values[at - 1]];
                backward = advance(simd, &backward, next, three, weight(at - 1), max_step);
            }
            next = own;
        }
    }

    #[inline(always)]
    fn add(cost: f32, message: f32, share: i16) -> f32 {
        cost + message * (f32::from(share) / 16.0)
    }
}

#[inline(always)]
fn least_over_first<S: Simd>(simd: S, pairs: &Pairs, costs: Lanes) -> f32x8<S> {
    let mut least = f32x8::splat(simd, f32::INFINITY);
    for a in 0..LANES {
        least = least.min(f32x8::simd_from(simd, pairs[a]) + costs[a]);
    }
    least
}

#[inline(always)]
fn relative<S: Simd>(costs: f32x8<S>) -> Lanes {
    (costs - costs.reduce_min()).into()
}

/// From the pairs `[a][b]` of three pixels with these values, and the costs of `a`, to `[b][c]`.
#[inline(always)]
fn advance<S: Simd>(
    simd: S,
    pairs: &Pairs,
    costs: Lanes,
    [first, second, third]: [Lanes; 3],
    weight: f32,
    max_step: f32,
) -> Pairs {
    let least = least_over_first(simd, pairs, costs);
    let (floor, capped, scale) = (least.reduce_min(), least + weight * CAP, weight * BEND);
    let (middle, never) = (f32x8::simd_from(simd, second), f32x8::splat(simd, f32::INFINITY));
    let (mut smooth, mut expected) = (*pairs, *pairs);
    for a in 0..LANES {
        let is_gentle = (middle - first[a]).abs().simd_le(max_step);
        smooth[a] = is_gentle.select(f32x8::simd_from(simd, pairs[a]) + costs[a], never).into();
        expected[a] = ((middle + middle - first[a]) * scale).into();
    }
    // Loads broadcast a number for free, and shuffles do not.
    let (smooth, expected) = std::hint::black_box((&smooth, &expected));
    let (last, mut next) = (f32x8::simd_from(simd, third), *pairs);
    for b in 0..LANES {
        let mut best = never;
        for a in 0..LANES {
            best = best.min((last * scale - expected[a][b]).abs() + smooth[a][b]);
        }
        let is_gentle = (last - second[b]).abs().simd_le(max_step);
        next[b] = (is_gentle.select(best, never).min(capped[b]) - floor).into();
    }
    next
}
