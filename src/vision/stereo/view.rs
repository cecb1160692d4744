//! Arrays over the pixels of an image, and one view of a stereo pair.

use bytemuck::Zeroable;
use fearless_simd::prelude::*;

use super::window::Window;
use crate::base::arrays::map_each;
use crate::base::error::Result;
use crate::base::memory;
use crate::base::number::{greater, lesser};
use crate::imaging::image::Image;
use crate::imaging::spread;
use crate::vision::{update_each, vectorised};

/// Rows per parallel task.
pub const BAND: usize = 32;

pub struct Map<T> {
    pub height: usize,
    pub width: usize,
    pub items: Vec<T>,
}

impl<T: Copy + Zeroable + Send + Sync> Map<T> {
    /// `fill(y, rows)` writes up to [`BAND`] rows from `y` on, which start as zeros.
    pub fn by_bands(
        height: usize,
        width: usize,
        fill: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<Self> {
        let mut items = memory::zeroed("a map of the image", height * width)?;
        map_each(items.chunks_mut(BAND * width).enumerate(), |(band, rows)| {
            fill(band * BAND, rows)
        });
        Ok(Self { height, width, items })
    }

    pub fn new(
        height: usize,
        width: usize,
        item: impl Fn(usize, usize) -> T + Sync,
    ) -> Result<Self> {
        Self::by_bands(height, width, |top, rows| {
            for (row, y) in rows.chunks_mut(width).zip(top..) {
                row.iter_mut().enumerate().for_each(|(x, to)| *to = item(y, x));
            }
        })
    }

    /// Another map of this shape.
    pub fn like<U: Copy + Zeroable + Send + Sync>(
        &self,
        item: impl Fn(usize, usize) -> U + Sync,
    ) -> Result<Map<U>> {
        Map::new(self.height, self.width, item)
    }

    /// Calls `change` with each pixel's index in C order, and its item.
    pub fn update(&mut self, change: impl Fn(usize, &mut T) + Sync) {
        update_each(&mut self.items, change);
    }

    #[inline(always)]
    pub fn at(&self, y: usize, x: usize) -> T {
        self.items[y * self.width + x]
    }

    /// The nearest row.
    #[inline(always)]
    pub fn row(&self, y: isize) -> &[T] {
        &self.items[y.clamp(0, self.height as isize - 1) as usize * self.width..][..self.width]
    }

    /// The nearest pixel to one that is `(down, right)` from `(y, x)`.
    #[inline(always)]
    pub fn near(&self, y: usize, x: usize, (down, right): (isize, isize)) -> T {
        self.row(y as isize + down)[x.saturating_add_signed(right).min(self.width - 1)]
    }

    pub fn mirrored(&self) -> Result<Self> {
        self.like(|y, x| self.at(y, self.width - 1 - x))
    }
}

/// Three colours, each from about 0 to 1.
pub type View = Map<[f32; 3]>;

impl View {
    /// A few hot pixels must not flatten the rest, so the range is that of all but a thousandth.
    pub fn of(image: &Image, height: usize, width: usize) -> Result<Self> {
        let mut sample =
            Vec::from_iter(spread(image.values.len(), 60_000).map(|at| image.values[at]));
        let (outliers, last) = (sample.len() / 1000, sample.len() - 1);
        let [low, high] = [outliers, last - outliers]
            .map(|at| *sample.select_nth_unstable_by(at, f32::total_cmp).1);
        let gain = if high - low > 1e-9 { 1.0 / (high - low) } else { 1.0 };
        Self::new(height, width, |y, x| {
            let pixel = image.at(y * width + x);
            [0, 1, 2].map(|channel| (pixel[channel % pixel.len()] - low) * gain)
        })
    }

    /// Gives each channel the mean and the contrast that it has in `model`.
    pub fn expose_like(&mut self, model: &Self) {
        let ((mean, deviation), (own_mean, own_deviation)) = (model.moments(), self.moments());
        let gains = [0, 1, 2].map(|c| deviation[c] / own_deviation[c]);
        for pixel in &mut self.items {
            *pixel = [0, 1, 2].map(|c| (pixel[c] - own_mean[c]) * gains[c] + mean[c]);
        }
    }

    fn moments(&self) -> ([f32; 3], [f32; 3]) {
        let (mut sums, mut squares, count) = ([0.0; 3], [0.0; 3], self.items.len() as f64);
        for pixel in &self.items {
            sums = [0, 1, 2].map(|c| sums[c] + f64::from(pixel[c]));
            squares = [0, 1, 2].map(|c| squares[c] + f64::from(pixel[c]).powi(2));
        }
        let variance = |c: usize| (squares[c] / count - (sums[c] / count).powi(2)).max(0.0);
        (sums.map(|sum| (sum / count) as f32), [0, 1, 2].map(|c| variance(c).sqrt() as f32 + 1e-6))
    }

    /// Some sensors read odd columns brighter, which makes flat areas match at even disparities.
    pub fn without_stripes(&self) -> Result<Self> {
        const RADIUS: usize = 7;
        let sign = |x: usize| if x.is_multiple_of(2) { 1.0 } else { -1.0 };
        let finest = self.like(|y, x| {
            let near = |right| self.near(y, x, (0, right));
            let (a, b, c, d, e) = (near(-2), near(-1), near(0), near(1), near(2));
            let part = |k: usize| sign(x) * (a[k] + e[k] - 4.0 * (b[k] + d[k]) + 6.0 * c[k]) / 16.0;
            [part(0), part(1), part(2)]
        })?;
        Self::by_bands(self.height, self.width, |top, rows| {
            vectorised!(|simd| {
                let mut window = Window::<_, 1>::new(simd, RADIUS, self.width);
                let mut rows = rows.chunks_mut(self.width).zip(top..);
                for y in top..top + rows.size_hint().0 + 2 * RADIUS {
                    let source = finest.row(y as isize - RADIUS as isize);
                    let stripes = window.push(
                        #[inline(always)]
                        |x| {
                            let [r, g, b] = source[x.saturating_sub(RADIUS).min(self.width - 1)];
                            [[r, g, b, 0.0, 0.0, 0.0, 0.0, 0.0].simd_into(simd)]
                        },
                    );
                    let Some(stripes) = stripes else { continue };
                    let (row, y) = rows.next().expect("one for each mean");
                    for (x, (to, [stripe])) in row.iter_mut().zip(stripes).enumerate() {
                        *to = std::array::from_fn(|c| self.at(y, x)[c] - sign(x) * stripe[c]);
                    }
                }
            })
        })
    }

    pub fn halved(&self) -> Result<Self> {
        Self::new(self.height.div_ceil(2), self.width.div_ceil(2), |y, x| {
            let [a, b, c, d] =
                [(0, 0), (0, 1), (1, 0), (1, 1)].map(|step| self.near(2 * y, 2 * x, step));
            [0, 1, 2].map(|k| (a[k] + b[k] + c[k] + d[k]) / 4.0)
        })
    }

    /// For lines of `LEN` pixels from each pixel on, down and along: weights that give way at edges.
    pub fn weights<const LEN: usize>(&self) -> Result<Map<[f32; 2]>> {
        /// The contrast at which the weight has fallen to `1 / e`, and the weight of the sharpest.
        const CONTRAST: f32 = 0.04;
        const LEAST: f32 = 0.02;
        self.like(|y, x| {
            let own = self.at(y, x);
            [(1, 0), (0, 1)].map(
                #[inline(always)]
                |(down, right)| {
                    let (mut low, mut high) = (own, own);
                    for step in 1..LEN as isize {
                        let pixel = self.near(y, x, (step * down, step * right));
                        for c in 0..3 {
                            (low[c], high[c]) =
                                (lesser(low[c], pixel[c]), greater(high[c], pixel[c]));
                        }
                    }
                    let contrast =
                        greater(greater(high[0] - low[0], high[1] - low[1]), high[2] - low[2]);
                    LEAST + (-contrast / CONTRAST).exp()
                },
            )
        })
    }
}
