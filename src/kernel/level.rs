//! Choosing the instruction set at run time.

use fearless_simd::{Level, Simd};

use super::lanes::{Lanes, Native, Real};

/// `--cfg disable_dispatch_avx512`, which is `fearless_simd`'s own switch, makes a build quicker.
#[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
const HAS_AVX512: bool = !cfg!(disable_dispatch_avx512);

/// Work is counted in vectors of this many lanes, whatever the processor has.
pub const COUNTED_LANES: usize = 8;

#[cfg(test)]
thread_local! {
    /// How many of the instruction sets, from the narrowest on, this thread may choose from.
    pub static ALLOWED_LEVELS: std::cell::Cell<usize> = const { std::cell::Cell::new(usize::MAX) };
}

/// Work that is written once for all vector widths. Mark `run` `#[inline(always)]`, so that it
/// is compiled with each instruction set.
pub trait Job<T: Real> {
    type Output;
    /// Whether it is worth a copy for soft minima.
    const SOFTENS: bool = false;
    /// Whether it does so little per row that copies for rows of one vector and of two pay.
    const LIGHT: bool = false;

    fn run(self, lanes: impl Lanes<T>) -> Self::Output;
}

/// An instruction set, and the padded length of a row of labels.
#[derive(Clone, Copy, Debug)]
pub struct Vectors {
    level: Level,
    /// The number of `f32` lanes.
    pub lanes: usize,
    pub stride: usize,
    labels: usize,
}

impl Vectors {
    /// The widest vectors that this processor has and that messages of `len` numbers can fill.
    pub fn widest(labels: usize, len: usize) -> Self {
        let all = Self::available(labels);
        #[cfg(test)]
        let all = &all[..all.len().min(ALLOWED_LEVELS.get())];
        let filled = all.iter().rfind(|vectors| vectors.lanes < 2 * len);
        *filled.unwrap_or(&all[0])
    }

    /// Every instruction set that this processor has, narrowest first.
    pub fn available(labels: usize) -> Vec<Self> {
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        let levels = {
            let best = Level::new();
            let avx2 = best.as_avx2().map(Level::Avx2);
            let avx512 = best.as_avx512().map(Level::Avx512).filter(|_| HAS_AVX512);
            [Some((Level::baseline(), 4)), avx2.zip(Some(8)), avx512.zip(Some(16))]
        };
        #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
        let levels = [Some((Level::baseline(), 4))];
        levels.into_iter().flatten().map(|(level, lanes)| Self::new(level, lanes, labels)).collect()
    }

    /// Plain scalar code, which the vector levels are tested against.
    #[cfg(test)]
    pub fn scalar(labels: usize) -> Self {
        Self::new(Level::fallback(), 4, labels)
    }

    fn new(level: Level, lanes: usize, labels: usize) -> Self {
        Self { level, lanes, stride: labels.next_multiple_of(lanes), labels }
    }

    /// The vectors in a row, as work is counted. It is the same on every processor, so that they
    /// all share out their work alike.
    pub fn counted(self) -> usize {
        self.labels.div_ceil(COUNTED_LANES)
    }

    /// The padded length of a row, as work is counted.
    pub fn counted_stride(self) -> usize {
        let half = COUNTED_LANES / 2;
        if self.labels <= half { half } else { self.counted() * COUNTED_LANES }
    }

    /// Runs `job` with exact minima.
    #[inline(always)]
    pub fn run<T: Real, J: Job<T>>(self, job: J) -> J::Output {
        self.run_soft(T::ZERO, job)
    }

    /// Runs `job` with minima that blend costs within `temperature` of each other.
    #[inline(always)]
    pub fn run_soft<T: Real, J: Job<T>>(self, temperature: T, job: J) -> J::Output {
        #[cfg(test)]
        if self.level.is_fallback() {
            return self.run_with(fearless_simd::Fallback::new(), temperature, job);
        }
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        match (self.lanes, self.level) {
            (16, Level::Avx512(simd)) if const { HAS_AVX512 } => {
                return self.run_with(simd, temperature, job);
            }
            (8, Level::Avx2(simd)) => return self.run_with(simd, temperature, job),
            _ => {}
        }
        #[cfg(target_arch = "x86_64")]
        let simd = self.level.as_sse2().expect("part of x86-64");
        #[cfg(target_arch = "aarch64")]
        let simd = self.level.as_neon().expect("part of AArch64");
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        let simd = fearless_simd::Fallback::new();
        self.run_with(simd, temperature, job)
    }

    #[inline(always)]
    fn run_with<S: Simd, T: Real, J: Job<T>>(self, simd: S, temperature: T, job: J) -> J::Output {
        let stride = self.stride;
        if const { J::SOFTENS && !T::CERTIFIES } && temperature > T::ZERO {
            let bend = T::of(-0.25 / temperature.into());
            return simd.vectorize(
                #[inline(always)]
                || run_narrow(job, Native::<S, T, true> { simd, stride, temperature, bend }),
            );
        }
        simd.vectorize(
            #[inline(always)]
            || run_narrow(job, Native::<S, T, false> { simd, stride, temperature, bend: T::ZERO }),
        )
    }
}

#[inline(always)]
fn run_narrow<T: Real, J: Job<T>, L: Lanes<T>>(job: J, lanes: L) -> J::Output {
    if const { J::LIGHT } && lanes.is_narrow() {
        return job.run(lanes.with_stride(L::N * size_of::<T>() / size_of::<f32>()));
    }
    if const { J::LIGHT } && lanes.is_double() {
        return job.run(lanes.with_stride(2 * L::N));
    }
    job.run(lanes)
}
