//! The thread pools.
//!
//! A forked child inherits a pool without its threads, so rayon's global pool is never used:
//! pools are private and belong to one process id. Each job has a pool to itself, so that solves
//! on several threads do not queue behind each other.
//!
//! Jobs reach rayon as trait objects. A copy of its machinery for each adds 40% to the library.

use std::fmt::Display;
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::error::{Error, Result};

/// The pools that no job is using, by process id and size.
static IDLE: Mutex<Vec<((u32, usize), ThreadPool)>> = Mutex::new(Vec::new());

/// Runs `job` in a pool of `threads` threads; by default the caller's pool, or one per core.
pub fn install<R: Send>(threads: Option<usize>, job: impl FnOnce() -> R + Send) -> Result<R> {
    let is_inside = rayon::current_thread_index().is_some();
    if is_inside && threads.is_none_or(|threads| threads == rayon::current_num_threads()) {
        return Ok(job());
    }
    let (mut job, mut output) = (Some(job), None);
    run_in_pool(threads, &mut || output = job.take().map(|job| job()))?;
    Ok(output.expect("run once"))
}

fn run_in_pool(threads: Option<usize>, job: &mut (dyn FnMut() + Send)) -> Result<()> {
    let key = (std::process::id(), threads.unwrap_or(0));
    // Never waiting for the lock: a forked child may have inherited it held.
    let idle = IDLE.try_lock().ok().and_then(|mut pools| {
        let at = pools.iter().rposition(|(known, _)| *known == key)?;
        Some(pools.remove(at).1)
    });
    let build = || ThreadPoolBuilder::new().num_threads(key.1).build();
    let pool = idle.map_or_else(build, Ok).map_err(no_thread)?;
    pool.install(job);
    if let Ok(mut pools) = IDLE.try_lock() {
        pools.push((key, pool));
    }
    Ok(())
}

/// The error for a thread that did not start, usually for want of memory for its stack.
pub fn no_thread(cause: impl Display) -> Error {
    let reason = format!("and the system refused it: {cause}");
    Error::TooLarge { what: "one more thread".into(), bytes: 2e6, reason }
}

/// Maps `0..len` in pieces of `piece`, which do not depend on the number of threads.
pub fn map_pieces<R: Send>(
    len: usize,
    piece: usize,
    job: impl Fn(Range<usize>) -> R + Sync,
) -> Vec<R> {
    map_indices(len.div_ceil(piece), &|i| job(i * piece..len.min((i + 1) * piece)))
}

fn map_indices<R: Send>(count: usize, job: &(dyn Fn(usize) -> R + Sync)) -> Vec<R> {
    if count <= 1 {
        return (0..count).map(job).collect();
    }
    let results = Vec::from_iter((0..count).map(|_| Mutex::new(None)));
    for_each_index(count, &|i| *lock(&results[i]) = Some(job(i)));
    results.iter().map(|result| lock(result).take().expect("each has run")).collect()
}

fn for_each_index(count: usize, job: &(dyn Fn(usize) + Sync)) {
    if install(None, || (0..count).into_par_iter().for_each(job)).is_err() {
        (0..count).for_each(job);
    }
}

/// Tells long work when to give up.
#[derive(Clone, Debug, Default)]
pub struct Interrupt {
    pub deadline: Option<Instant>,
    pub stop: Option<Arc<AtomicBool>>,
}

impl Interrupt {
    pub fn is_stopped(&self) -> bool {
        self.stop.as_ref().is_some_and(|stop| stop.load(Ordering::Relaxed))
    }

    pub fn time_left(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    /// The same, with the deadline brought forward.
    pub fn earlier(&self, by: Duration) -> Self {
        let deadline = self.deadline.map(|end| end.checked_sub(by).unwrap_or_else(Instant::now));
        Self { deadline, ..self.clone() }
    }

    /// How much of the time from `start` to the deadline has passed; 0 if there is none.
    pub fn share_used_since(&self, start: Instant) -> f64 {
        self.deadline.map_or(0.0, |deadline| start.elapsed().div_duration_f64(deadline - start))
    }

    /// For work that can fail anyway: an error if it is due, which the portfolio recognises.
    pub fn check(&self) -> Result<()> {
        if self.is_due() { Err(Self::error()) } else { Ok(()) }
    }

    /// The error that [`Self::check`] gives.
    pub fn error() -> Error {
        io::Error::from(io::ErrorKind::Interrupted).into()
    }

    /// Cuts `0..len` into pieces of light work, with a [`Self::check`] before each.
    pub fn pieces(&self, len: usize) -> impl Iterator<Item = Result<Range<usize>>> {
        const PIECE: usize = 1 << 16;
        (0..len).step_by(PIECE).map(move |at| self.check().map(|()| at..len.min(at + PIECE)))
    }

    pub fn is_due(&self) -> bool {
        self.is_stopped() || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }
}

/// A lock that outlives another thread's panic, which is reported where that thread is joined.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
