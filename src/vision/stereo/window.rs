//! Means over a square window, of rows that arrive one by one, so that they stay in the cache.

use fearless_simd::f32x8;
use fearless_simd::prelude::*;

/// Each pixel has `N` vectors.
pub struct Window<S: Simd, const N: usize> {
    side: usize,
    zero: [f32x8<S>; N],
    /// The row that is being read, which is `side - 1` longer than the means.
    row: Vec<[f32x8<S>; N]>,
    /// The last `side` rows, averaged along the row.
    ring: Vec<[f32x8<S>; N]>,
    means: Vec<[f32x8<S>; N]>,
    rows: usize,
}

impl<S: Simd, const N: usize> Window<S, N> {
    #[inline(always)]
    pub fn new(simd: S, radius: usize, width: usize) -> Self {
        let (side, zero) = (2 * radius + 1, [f32x8::splat(simd, 0.0); N]);
        let (row, ring, means) =
            (vec![zero; width + side - 1], vec![zero; side * width], vec![zero; width]);
        Self { side, zero, row, ring, means, rows: 0 }
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.ring.fill(self.zero);
        self.means.fill(self.zero);
        self.rows = 0;
    }

    /// Reads a row with its margins. Returns the means of the last `side` rows, if there are so many.
    #[inline(always)]
    pub fn push(&mut self, read: impl Fn(usize) -> [f32x8<S>; N]) -> Option<&[[f32x8<S>; N]]> {
        let (width, share) = (self.means.len(), 1.0 / (self.side * self.side) as f32);
        for (x, to) in self.row.iter_mut().enumerate() {
            *to = read(x);
        }
        let mut sum = self.zero;
        for pixel in &self.row[..self.side - 1] {
            for at in 0..N {
                sum[at] += pixel[at];
            }
        }
        let (oldest, means) =
            (&mut self.ring[self.rows % self.side * width..][..width], &mut self.means[..]);
        let (entering, leaving) = (&self.row[self.side - 1..][..width], &self.row[..width]);
        for x in 0..width {
            for at in 0..N {
                let newest = (sum[at] + entering[x][at]) * share;
                sum[at] += entering[x][at] - leaving[x][at];
                means[x][at] += newest - std::mem::replace(&mut oldest[x][at], newest);
            }
        }
        self.rows += 1;
        (self.rows >= self.side).then_some(&self.means)
    }
}
