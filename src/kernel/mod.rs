//! Min-plus arithmetic on vectors: the only place that knows about SIMD.

mod lanes;
mod level;

pub use self::lanes::{Lanes, Real};
#[cfg(test)]
pub use self::level::ALLOWED_LEVELS;
pub use self::level::{COUNTED_LANES, Job, Vectors};

/// Walks several iterators in step, yielding flat tuples.
///
/// The standard `zip` is not always inlined into code for another instruction set, and then
/// divides by the chunk size at run time.
macro_rules! zip {
    ($a:expr, $b:expr $(,)?) => { $crate::kernel::zip!(@ a $a, b $b) };
    ($a:expr, $b:expr, $c:expr $(,)?) => { $crate::kernel::zip!(@ a $a, b $b, c $c) };
    ($a:expr, $b:expr, $c:expr, $d:expr $(,)?) => { $crate::kernel::zip!(@ a $a, b $b, c $c, d $d) };
    (@ $($name:ident $items:expr),+) => {{
        $(let mut $name = IntoIterator::into_iter($items);)+
        std::iter::from_fn(#[inline(always)] move || Some(($($name.next()?),+)))
    }};
}
pub(crate) use zip;

/// Asks for rows that will be read soon. A walk that goes backwards through long rows defeats the
/// hardware's prefetcher, and then spends 40% of its time waiting for memory.
#[inline(always)]
pub fn prefetch<T>(rows: &[T]) {
    #[cfg(target_arch = "x86_64")]
    for line in rows.chunks(64 / size_of::<T>()) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: SSE is part of x86-64, and a prefetch reads nothing that the program can see.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(line.as_ptr().cast()) };
    }
    let _ = rows;
}
