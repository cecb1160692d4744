//! The operations that slaves and masters are written in.

use std::fmt::Debug;
use std::ops::{Add, AddAssign, Mul, Neg, Sub};

use fearless_simd::prelude::*;

use super::zip;
use crate::base::number::lesser;

/// `f32` for passing messages, `f64` for certifying bounds.
pub trait Real:
    bytemuck::Pod
    + fearless_simd::SimdFloatElement
    + Debug
    + PartialOrd
    + Send
    + Sync
    + Into<f64>
    + Add<Output = Self>
    + AddAssign
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Neg<Output = Self>
{
    type Vector<S: Simd>: SimdFloat<S, Element = Self>;
    const ZERO: Self;
    const INFINITY: Self;
    /// Above every finite cost, and far enough from overflow to be summed.
    const HUGE: Self;
    const EPSILON: f64;
    /// Whether results in this type are used as proof.
    const CERTIFIES: bool;

    /// The nearest number; a finite one stays finite.
    fn of(x: f64) -> Self;
    /// The nearest number, for one that is known not to overflow.
    fn round(x: f64) -> Self;
    fn of_f32(x: f32) -> Self;
    /// Keeps an index in a cell, bit for bit.
    fn of_index(index: usize) -> Self;
    fn index(self) -> usize;
}

impl Real for f32 {
    type Vector<S: Simd> = S::f32s;
    const ZERO: Self = 0.0;
    const INFINITY: Self = f32::INFINITY;
    const HUGE: Self = 1e33;
    const EPSILON: f64 = f32::EPSILON as f64;
    const CERTIFIES: bool = false;

    #[inline(always)]
    fn of(x: f64) -> Self {
        (if x == f64::INFINITY { x } else { lesser(x, 1e27) }) as f32
    }

    #[inline(always)]
    fn round(x: f64) -> Self {
        x as f32
    }

    #[inline(always)]
    fn of_f32(x: f32) -> Self {
        x
    }

    #[inline(always)]
    fn of_index(index: usize) -> Self {
        Self::from_bits(index as u32)
    }

    #[inline(always)]
    fn index(self) -> usize {
        self.to_bits() as usize
    }
}

impl Real for f64 {
    type Vector<S: Simd> = S::f64s;
    const ZERO: Self = 0.0;
    const INFINITY: Self = f64::INFINITY;
    const HUGE: Self = 1e300;
    const EPSILON: f64 = f64::EPSILON;
    const CERTIFIES: bool = true;

    #[inline(always)]
    fn of(x: f64) -> Self {
        x
    }

    #[inline(always)]
    fn round(x: f64) -> Self {
        x
    }

    #[inline(always)]
    fn of_f32(x: f32) -> Self {
        x.into()
    }

    #[inline(always)]
    fn of_index(index: usize) -> Self {
        Self::from_bits(index as u64)
    }

    #[inline(always)]
    fn index(self) -> usize {
        self.to_bits() as usize
    }
}

/// Vectors of [`Self::N`] numbers, with a `min` that may be smoothed.
///
/// A *row* holds one number per label, padded to [`Self::stride`].
pub trait Lanes<T: Real>: Copy {
    type V: Copy + Add<Output = Self::V> + Sub<Output = Self::V> + Mul<Output = Self::V>;
    const N: usize;

    fn stride(self) -> usize;
    fn with_stride(self, stride: usize) -> Self;
    /// Costs further apart than this are not blended by [`Self::min`].
    fn temperature(self) -> T;

    fn splat(self, x: T) -> Self::V;
    fn load(self, from: &[T]) -> Self::V;
    fn collect(self, lane: impl FnMut(usize) -> T) -> Self::V;
    fn store(self, to: &mut [T], x: Self::V);
    fn first(self, x: Self::V) -> T;
    fn abs(self, x: Self::V) -> Self::V;
    fn sqrt(self, x: Self::V) -> Self::V;
    fn max(self, a: Self::V, b: Self::V) -> Self::V;
    fn hard_min(self, a: Self::V, b: Self::V) -> Self::V;
    /// The least lane, in every lane.
    fn hard_least(self, x: Self::V) -> Self::V;
    /// The minimum of two alternatives in a slave.
    fn min(self, a: Self::V, b: Self::V) -> Self::V;
    fn min_scalar(self, a: T, b: T) -> T;
    /// [`Self::min`] over the lanes, in every lane.
    fn least(self, x: Self::V) -> Self::V;
    /// `kept` where `a <= b`, and infinity elsewhere.
    fn keep_if_le(self, a: Self::V, b: Self::V, kept: Self::V) -> Self::V;
    /// A bit for each lane where `a < b`.
    fn below(self, a: Self::V, b: Self::V) -> u64;
    fn interleave(self, a: Self::V, b: Self::V) -> (Self::V, Self::V);
    /// The vector that starts `shift` lanes into `a` followed by `b`. Either `shift` or `N - shift`
    /// is a power of two below `N`.
    fn slide(self, a: Self::V, b: Self::V, shift: usize) -> Self::V;

    /// Whether a row is one vector of `f32`, or the two of `f64` that hold as many labels.
    #[inline(always)]
    fn is_narrow(self) -> bool {
        self.stride() * size_of::<f32>() == Self::N * size_of::<T>()
    }

    /// Whether a row is two vectors of `f32` that hold up to 16 labels. Longer rows, and
    /// certificates, gain too little from a copy of their own.
    #[inline(always)]
    fn is_double(self) -> bool {
        !T::CERTIFIES && Self::N <= 8 && self.stride() == 2 * Self::N
    }

    /// [`Self::N`], where the type has no name.
    #[inline(always)]
    fn width(self) -> usize {
        Self::N
    }

    #[inline(always)]
    fn infinity(self) -> Self::V {
        self.splat(T::INFINITY)
    }

    /// What to subtract to normalise by `least`, so that `inf - inf` never appears.
    #[inline(always)]
    fn finite(self, least: Self::V) -> Self::V {
        self.hard_min(least, self.splat(T::HUGE))
    }

    #[inline(always)]
    fn read(self, row: &[T]) -> impl ExactSizeIterator<Item = Self::V> + DoubleEndedIterator {
        row.chunks_exact(Self::N).map(
            #[inline(always)]
            move |chunk| self.load(chunk),
        )
    }

    #[inline(always)]
    fn write(self, row: &mut [T]) -> std::slice::ChunksExactMut<'_, T> {
        row.chunks_exact_mut(Self::N)
    }

    #[inline(always)]
    fn fill(self, row: &mut [T], x: Self::V) {
        for to in self.write(row) {
            self.store(to, x);
        }
    }

    /// [`Self::min`] over a row, in every lane.
    #[inline(always)]
    fn least_of(self, row: &[T]) -> Self::V {
        let mut best = self.load(row);
        for x in self.read(&row[Self::N..]) {
            best = self.min(best, x);
        }
        self.least(best)
    }

    #[inline(always)]
    fn hard_least_of(self, row: &[T]) -> Self::V {
        let mut best = self.load(row);
        for x in self.read(&row[Self::N..]) {
            best = self.hard_min(best, x);
        }
        self.hard_least(best)
    }

    /// The first label with the least cost in a row.
    #[inline(always)]
    fn cheapest(self, row: &[T]) -> usize {
        self.first_at_most(row, self.hard_least_of(row))
    }

    /// The first label that costs at most `limit`; one must.
    #[inline(always)]
    fn first_at_most(self, row: &[T], limit: Self::V) -> usize {
        for (at, costs) in zip!((0..).step_by(Self::N), self.read(row)) {
            let lane = self.below(limit, costs).trailing_ones() as usize;
            if lane < Self::N {
                return at + lane;
            }
        }
        0
    }

    /// Makes a row allow `label` alone, for free.
    #[inline(always)]
    fn hold(self, row: &mut [T], label: usize) {
        self.fill(row, self.infinity());
        row[label] = T::ZERO;
    }

    /// Transposes the first `N` vectors.
    #[inline(always)]
    fn transpose(self, mut tile: [Self::V; 16]) -> [Self::V; 16] {
        for _ in 0..Self::N.ilog2() {
            let old = tile;
            for i in 0..Self::N / 2 {
                (tile[2 * i], tile[2 * i + 1]) = self.interleave(old[i], old[i + Self::N / 2]);
            }
        }
        tile
    }
}

/// The native vectors of one instruction set.
///
/// The soft minimum is `min(a, b) - (w - |a - b|)² / 4w` where the costs are within `w`. With
/// `w = 4 t ln 2` it follows log-sum-exp at temperature `t`, at a fraction of the work.
#[derive(Clone, Copy)]
pub(super) struct Native<S, T, const SOFT: bool> {
    pub simd: S,
    pub stride: usize,
    pub temperature: T,
    /// `-1 / 4w`.
    pub bend: T,
}

impl<S: Simd, T: Real, const SOFT: bool> Lanes<T> for Native<S, T, SOFT> {
    type V = T::Vector<S>;
    const N: usize = Self::V::LEN;

    #[inline(always)]
    fn stride(self) -> usize {
        self.stride
    }

    #[inline(always)]
    fn with_stride(self, stride: usize) -> Self {
        Self { stride, ..self }
    }

    #[inline(always)]
    fn temperature(self) -> T {
        if SOFT { self.temperature } else { T::ZERO }
    }

    #[inline(always)]
    fn splat(self, x: T) -> Self::V {
        Self::V::splat(self.simd, x)
    }

    #[inline(always)]
    fn load(self, from: &[T]) -> Self::V {
        Self::V::from_slice(self.simd, &from[..Self::N])
    }

    #[inline(always)]
    fn collect(self, lane: impl FnMut(usize) -> T) -> Self::V {
        Self::V::from_fn(self.simd, lane)
    }

    #[inline(always)]
    fn store(self, to: &mut [T], x: Self::V) {
        x.store_slice(&mut to[..Self::N]);
    }

    #[inline(always)]
    fn first(self, x: Self::V) -> T {
        x[0]
    }

    #[inline(always)]
    fn abs(self, x: Self::V) -> Self::V {
        x.abs()
    }

    #[inline(always)]
    fn sqrt(self, x: Self::V) -> Self::V {
        x.sqrt()
    }

    #[inline(always)]
    fn max(self, a: Self::V, b: Self::V) -> Self::V {
        a.max(b)
    }

    #[inline(always)]
    fn hard_min(self, a: Self::V, b: Self::V) -> Self::V {
        a.min(b)
    }

    #[inline(always)]
    fn hard_least(self, x: Self::V) -> Self::V {
        self.splat(x.reduce_min())
    }

    #[inline(always)]
    fn min(self, a: Self::V, b: Self::V) -> Self::V {
        if !SOFT {
            return a.min(b);
        }
        // The precise maximum discards the NaN that two infinities give.
        let overlap = (self.splat(self.temperature) - (a - b).abs()).max_precise(T::ZERO);
        (overlap * self.bend).mul_add(overlap, a.min(b))
    }

    #[inline(always)]
    fn min_scalar(self, a: T, b: T) -> T {
        let overlap = self.temperature + lesser(a - b, b - a);
        if SOFT && overlap > T::ZERO {
            lesser(a, b) + overlap * overlap * self.bend
        } else {
            lesser(a, b)
        }
    }

    #[inline(always)]
    fn least(self, mut x: Self::V) -> Self::V {
        if !SOFT {
            return self.hard_least(x);
        }
        if Self::N > 8 {
            x = self.min(x, x.slide::<8>(x));
        }
        if Self::N > 4 {
            x = self.min(x, x.slide::<4>(x));
        }
        if Self::N > 2 {
            x = self.min(x, x.slide_within_blocks::<2>(x));
        }
        self.min(x, x.slide_within_blocks::<1>(x))
    }

    #[inline(always)]
    fn keep_if_le(self, a: Self::V, b: Self::V, kept: Self::V) -> Self::V {
        a.simd_le(b).select(kept, self.infinity())
    }

    #[inline(always)]
    fn below(self, a: Self::V, b: Self::V) -> u64 {
        a.simd_lt(b).to_bitmask()
    }

    #[inline(always)]
    fn interleave(self, a: Self::V, b: Self::V) -> (Self::V, Self::V) {
        a.interleave(b)
    }

    #[inline(always)]
    fn slide(self, a: Self::V, b: Self::V, shift: usize) -> Self::V {
        macro_rules! constant {
            ($($known:literal)+) => {
                match shift {
                    $($known if $known < Self::N => a.slide::<$known>(b),)+
                    _ => unreachable!("not a shift by a power of two"),
                }
            };
        }
        constant!(1 2 3 4 6 7 8 12 14 15)
    }
}
