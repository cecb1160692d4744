//! Large allocations that fail with an error instead of aborting the process.

use std::hint::black_box;
use std::ops::{Deref, DerefMut};
use std::path::Path;

use bytemuck::{Pod, Zeroable};

use super::error::{Error, Result};
use super::headroom::headroom;

const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;

/// Reading the system's limits takes as long as touching a megabyte, so smaller jobs skip it.
const WORTH_A_LOOK: f64 = (16 << 20) as f64;
/// What must be left after any checked job, for the allocations that are too small to check.
const SPARE: f64 = (8 << 20) as f64;

/// Refuses a job of `bytes` that the system would not grant. Every limit on memory is kept here.
///
/// Reserving address space touches no page, so this is quick, and it answers to `ulimit -v`.
pub fn check_fits(what: &str, bytes: f64) -> Result<()> {
    let can_reserve =
        || black_box(&mut Vec::<u8>::new()).try_reserve_exact((bytes + SPARE) as usize).is_ok();
    let is_backed = || bytes < WORTH_A_LOOK || bytes + SPARE <= headroom(Path::new("/"));
    if bytes < HUGE_PAGE as f64 || can_reserve() && is_backed() {
        return Ok(());
    }
    Err(out_of_memory(what, bytes))
}

pub fn out_of_memory(what: &str, bytes: f64) -> Error {
    Error::TooLarge {
        what: what.into(),
        bytes,
        reason: "which is more memory than this process can get".into(),
    }
}

/// A smaller array is checked by its own allocation.
fn check_backed<T>(what: &str, len: usize) -> Result<()> {
    let bytes = len as f64 * size_of::<T>() as f64;
    if bytes < WORTH_A_LOOK { Ok(()) } else { check_fits(what, bytes) }
}

/// An empty vector with room for `len` items.
pub fn reserved<T>(what: &str, len: usize) -> Result<Vec<T>> {
    check_backed::<T>(what, len)?;
    let mut items = Vec::new();
    items
        .try_reserve_exact(len)
        .map_err(|_| out_of_memory(what, len as f64 * size_of::<T>() as f64))?;
    ask_for_huge_pages(items.spare_capacity_mut());
    Ok(items)
}

/// A vector of zeros, whose pages cost nothing until they are touched.
pub fn zeroed<T: Zeroable>(what: &str, len: usize) -> Result<Vec<T>> {
    check_backed::<T>(what, len)?;
    let mut items = bytemuck::try_zeroed_vec(len)
        .map_err(|()| out_of_memory(what, len as f64 * size_of::<T>() as f64))?;
    ask_for_huge_pages(&mut items);
    Ok(items)
}

/// Makes room for `more` items, each of which owns up to `bytes` in allocations too small to check.
pub fn grow<T>(what: &str, items: &mut Vec<T>, more: usize, bytes: usize) -> Result<()> {
    /// One check covers this many items.
    const BATCH: usize = 1 << 12;
    if (items.len() + more) / BATCH > items.len() / BATCH {
        check_fits(what, ((BATCH + more) * bytes + 4 * size_of_val(&items[..])) as f64)?;
    }
    items.try_reserve(more).map_err(|_| out_of_memory(what, size_of_val(&items[..]) as f64))
}

/// Makes working space at least `len` long. What it held is lost if it has to grow.
pub fn extend_zeroed<T: Zeroable>(what: &str, items: &mut Vec<T>, len: usize) -> Result<()> {
    if items.len() < len {
        *items = Vec::new();
        *items = zeroed(what, len + len / 4)?;
    }
    Ok(())
}

/// An array that starts on a cache line.
#[derive(Clone, Debug, Default)]
pub struct Buffer<T> {
    storage: Vec<T>,
    start: usize,
}

impl<T: Pod> Buffer<T> {
    pub fn zeroed(what: &str, len: usize) -> Result<Self> {
        let mut storage = zeroed::<T>(what, len.saturating_add(CACHE_LINE / size_of::<T>()))?;
        let start = storage.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<T>();
        storage.truncate(start + len);
        Ok(Self { storage, start })
    }
}

/// With small pages, the first touch of a large array costs more than a pass over it.
pub fn ask_for_huge_pages<T>(items: &mut [T]) {
    let skipped = items.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
    let bytes = size_of_val(items).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if bytes > 0 {
        #[cfg(target_os = "linux")]
        // SAFETY: the range is ours, and this advice changes no contents. It may be ignored.
        unsafe {
            let start = items.as_mut_ptr().wrapping_byte_add(skipped);
            libc::madvise(start.cast(), bytes, libc::MADV_HUGEPAGE)
        };
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.storage[self.start..]
    }
}

impl<T> DerefMut for Buffer<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.storage[self.start..]
    }
}
