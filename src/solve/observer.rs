//! Calling the user's callback: after each iteration, and in between if one takes long.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use super::Progress;
use crate::base::error::Result;
use crate::base::threads::{lock, no_thread};

/// Called after each iteration and at least once a second, on one of the solver's threads. `Break`
/// stops the solve.
pub type Callback<'a> = &'a mut (dyn FnMut(&Progress) -> ControlFlow<()> + Send);

/// The longest silence, with room to spare within a second.
const SILENCE: Duration = Duration::from_millis(800);
/// How often the silence and the caller's stop flag are looked at.
const POLL: Duration = Duration::from_millis(20);

/// Where a run sends its progress.
pub trait Observer: Sync {
    /// Notes the figures for the calls between iterations.
    fn note(&self, progress: Progress);

    /// Calls back now.
    fn tell(&self, progress: Progress) -> ControlFlow<()>;
}

struct Relay<'c> {
    callback: Callback<'c>,
    latest: Progress,
    called: Instant,
}

impl Relay<'_> {
    fn call(&mut self) -> ControlFlow<()> {
        let flow = (self.callback)(&self.latest);
        self.called = Instant::now();
        flow
    }
}

impl Observer for Mutex<Relay<'_>> {
    fn note(&self, progress: Progress) {
        lock(self).latest = progress;
    }

    fn tell(&self, progress: Progress) -> ControlFlow<()> {
        let mut relay = lock(self);
        relay.latest = progress;
        relay.call()
    }
}

/// Runs `solve` beside a thread that breaks long silences. It is given a flag that is set when
/// `stop` is, or when such a call asks to stop.
pub fn observe<R>(
    callback: Callback,
    stop: Option<&AtomicBool>,
    solve: impl FnOnce(&dyn Observer, Arc<AtomicBool>) -> Result<R>,
) -> Result<R> {
    let started = Instant::now();
    let (energy, lower_bound) = (f64::INFINITY, f64::NEG_INFINITY);
    let latest = Progress { iteration: 0, seconds: 0.0, energy, lower_bound };
    let relay = &Mutex::new(Relay { callback, latest, called: started });
    let is_stopped = || stop.is_some_and(|stop| stop.load(Ordering::Relaxed));
    let flag = &Arc::new(AtomicBool::new(is_stopped()));
    let (running, ended) = mpsc::channel::<()>();
    let watch = move || {
        while ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
            let mut relay = lock(relay);
            relay.latest.seconds = started.elapsed().as_secs_f64();
            if is_stopped() || relay.called.elapsed() >= SILENCE && relay.call().is_break() {
                return flag.store(true, Ordering::Relaxed);
            }
        }
    };
    thread::scope(|scope| {
        let _running = running;
        thread::Builder::new().spawn_scoped(scope, watch).map_err(no_thread)?;
        solve(relay, flag.clone())
    })
}
