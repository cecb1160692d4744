//! Updating the messages of batches of pairs.
//!
//! The vectors are explicit, since the compiler mixes lanes with labels when left to itself. No
//! operation is fused, so every instruction set gives the same numbers.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8, f64x8};

use super::{LANES, Lanes, Pairs};
use crate::inference::messages::product::LogProduct;
use crate::inference::messages::{LEAST_MESSAGE, Pass, in_turn, with_rows};
use crate::network::sums::{Metered, SumProduct};

impl Pairs<'_> {
    pub fn sweep(&mut self, pass: &mut Pass) -> Metered {
        let (count, piece, level) = (self.batches.len(), self.piece(), Level::new());
        for first in in_turn(0..count.div_ceil(piece), pass.backwards).map(|at| at * piece) {
            let batches = first..count.min(first + piece);
            pass.meter.spend(batches.len() * self.batch_entries() * LANES / 2)?;
            dispatch!(level, simd => with_rows!(pass.width, |row| {
                let zero = f64x8::splat(simd, 0.0);
                self.update(simd, batches, pass, [row(zero), row(zero), row(zero), row(zero)]);
            }));
        }
        Ok(())
    }

    #[inline(always)]
    fn update<S: Simd>(
        &mut self,
        simd: S,
        batches: Range<usize>,
        pass: &mut Pass,
        rows: [impl AsMut<[f64x8<S>]>; 4],
    ) {
        let [mut a, mut b, mut to_a, mut to_b] = rows;
        let (a, b, to_a, to_b) = (a.as_mut(), b.as_mut(), to_a.as_mut(), to_b.as_mut());
        let (width, mut scale, mut change) = (a.len(), LogProduct::ONE, f32x8::splat(simd, 0.0));
        let (beliefs, first) = (&mut *pass.beliefs, pass.first);
        for at in in_turn(batches, pass.backwards) {
            let (batch, messages) = (&self.batches[at], &mut self.messages[2 * at * width..]);
            let (old_a, old_b) = messages[..2 * width].split_at_mut(width);
            let starts =
                [starts(&batch.nodes[0], first, width), starts(&batch.nodes[1], first, width)];
            let totals =
                divide(beliefs, &starts[0], old_a, a) * divide(beliefs, &starts[1], old_b, b);
            scale.times(batch.counted(totals.to_array(), 1.0));
            let table = &self.weights[batch.table..];
            if self.potts.is_some() {
                let unequal = widen(simd, &table[1]);
                let step = widen(simd, &table[0]) - unequal;
                for label in 0..width {
                    (to_a[label], to_b[label]) =
                        (unequal + step * b[label], unequal + step * a[label]);
                }
            } else {
                send(&table[..width * width], [a, b], [to_a, to_b]);
            }
            change += multiply(beliefs, &starts[0], a, to_a, old_a);
            change += multiply(beliefs, &starts[1], b, to_b, old_b);
            pass.sent += 2 * LANES;
        }
        pass.log_scale.add(scale.ln());
        pass.change += f64::from(change.as_array().iter().sum::<f32>());
    }
}

/// Where the rows of `nodes` begin, among those from node `first` on.
#[inline(always)]
fn starts(nodes: &Lanes<u32>, first: usize, width: usize) -> Lanes<usize> {
    let mut starts = [0; LANES];
    for lane in 0..LANES {
        starts[lane] = (nodes[lane] as usize - first) * width;
    }
    starts
}

#[inline(always)]
fn widen<S: Simd>(simd: S, values: &Lanes<f32>) -> f64x8<S> {
    let (low, high) = simd.widen_f32x8(f32x8::load_array_ref(simd, values));
    simd.combine_f64x4(low, high)
}

/// Sets `row` to beliefs without their `message`, scaled to the sum 1. Returns the sum that it had.
#[inline(always)]
fn divide<S: Simd>(
    beliefs: &[f64],
    starts: &Lanes<usize>,
    message: &[Lanes<f32>],
    row: &mut [f64x8<S>],
) -> f64x8<S> {
    let (simd, width) = (row[0].simd, row.len());
    let (mut own, mut total) = ([&beliefs[..width]; LANES], f64x8::splat(simd, 0.0));
    for lane in 0..LANES {
        own[lane] = &beliefs[starts[lane]..starts[lane] + width];
    }
    for label in 0..width {
        let belief = f64x8::from_fn(
            simd,
            #[inline(always)]
            |lane| own[lane][label],
        );
        row[label] = belief / widen(simd, &message[label]);
        total += row[label];
    }
    rescale(row, total);
    total
}

#[inline(always)]
fn rescale<S: Simd>(row: &mut [f64x8<S>], divisor: f64x8<S>) {
    let scale = f64x8::splat(divisor.simd, 1.0) / divisor;
    for value in row {
        *value *= scale;
    }
}

/// Sets both messages of a dense table, each with 1 as its greatest entry.
#[inline(always)]
fn send<S: Simd>(
    table: &[Lanes<f32>],
    [a, b]: [&[f64x8<S>]; 2],
    [to_a, to_b]: [&mut [f64x8<S>]; 2],
) {
    let (simd, width) = (a[0].simd, a.len());
    to_b.fill(f64x8::splat(simd, 0.0));
    for first in 0..width {
        let (weights, mut sum) = (&table[first * width..][..width], f64x8::splat(simd, 0.0));
        for second in 0..width {
            let weight = widen(simd, &weights[second]);
            sum += b[second] * weight;
            to_b[second] += a[first] * weight;
        }
        to_a[first] = sum;
    }
    for message in [to_a, to_b] {
        let mut most = f64x8::splat(simd, f64::MIN_POSITIVE);
        for &value in &*message {
            most = most.max(value);
        }
        rescale(message, most);
    }
}

/// Stores a `new` message, and sets the beliefs to `row` times it. Returns how far it has moved.
#[inline(always)]
fn multiply<S: Simd>(
    beliefs: &mut [f64],
    starts: &Lanes<usize>,
    row: &mut [f64x8<S>],
    new: &[f64x8<S>],
    stored: &mut [Lanes<f32>],
) -> f32x8<S> {
    let (simd, width) = (row[0].simd, row.len());
    let (zero, least) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, SumProduct::LEAST));
    let mut moved = f32x8::splat(simd, 0.0);
    for label in 0..width {
        let (low, high) = simd.split_f64x8(new[label].max(f64x8::splat(simd, LEAST_MESSAGE)));
        let rounded = simd.narrow_f64x4(low, high);
        moved += (rounded - f32x8::load_array_ref(simd, &stored[label])).abs();
        stored[label] = rounded.to_array();
        let product = row[label] * widen(simd, &stored[label]);
        row[label] = product.simd_gt(zero).select(product.max(least), zero);
    }
    for lane in 0..LANES {
        let belief = &mut beliefs[starts[lane]..starts[lane] + width];
        for label in 0..width {
            belief[label] = row[label][lane];
        }
    }
    moved
}
