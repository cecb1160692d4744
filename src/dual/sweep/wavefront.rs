//! Visiting blocks in parallel, with the result of visiting them one by one.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex};
use std::time::Instant;

use rayon::prelude::*;

use super::{Engine, Halos, Memory, Visit};
use crate::base::threads::{Interrupt, lock};
use crate::dual::layout::Block;
use crate::dual::tuning::blocks::SMALL_WORK;
use crate::dual::tuning::waiting::{NAP, SPIN};
use crate::kernel::Real;
use crate::slave::Direction;

/// The blocks by their turn in the pass.
struct Queue<R> {
    /// How many predecessors each still waits for.
    waiting: Vec<usize>,
    /// Each thread's blocks that wait for none, and whether that thread has joined in.
    ready: Vec<(BinaryHeap<Reverse<usize>>, bool)>,
    untaken: usize,
    results: Vec<Option<R>>,
}

impl<R> Queue<R> {
    /// A thread's next block: its own if it can, and another's if that is `worth_moving`, or the
    /// other has more to do or is not here.
    fn take(&mut self, thread: usize, worth_moving: impl Fn(usize) -> bool) -> Option<usize> {
        self.ready[thread].1 = true;
        let spares = |(ready, is_here): &(BinaryHeap<Reverse<usize>>, bool)| {
            ready.peek().is_some_and(|next| !is_here || ready.len() > 2 || worth_moving(next.0))
        };
        let from = if self.ready[thread].0.is_empty() {
            self.ready.iter().position(spares)?
        } else {
            thread
        };
        self.untaken = self.untaken.saturating_sub(1);
        self.ready[from].0.pop().map(|next| next.0)
    }
}

/// Calls `visit` for each of `chosen`, which is sorted, after the chosen blocks that feed it.
///
/// Returns the results in the order of `chosen`, or nothing if it was interrupted.
pub fn wavefront<T: Real, R: Send>(
    (engine, halos): (&Engine<T>, &Halos<T>),
    blocks: &[Block],
    (chosen, direction): (&[usize], Direction),
    interrupt: &Interrupt,
    visit: impl Fn(Visit<T>) -> R + Sync,
) -> Option<Vec<R>> {
    // Turns a place in `chosen` into a turn, and back.
    let flip = |at: usize| if direction == Direction::Forward { at } else { chosen.len() - 1 - at };
    let neighbours = |turn: usize, side: Direction| {
        blocks[chosen[flip(turn)]]
            .neighbours(side as usize)
            .filter_map(|block| chosen.binary_search(&block).ok())
            .map(flip)
    };
    let waiting: Vec<usize> =
        (0..chosen.len()).map(|turn| neighbours(turn, direction).count()).collect();
    let threads = rayon::current_num_threads();
    let owner = |turn: usize| blocks[chosen[flip(turn)]].place[0] % threads;
    let mut ready = vec![(BinaryHeap::new(), false); threads];
    (0..chosen.len())
        .filter(|&turn| waiting[turn] == 0)
        .for_each(|turn| ready[owner(turn)].0.push(Reverse(turn)));
    let queue = Mutex::new(Queue {
        waiting,
        ready,
        untaken: chosen.len(),
        results: chosen.iter().map(|_| None).collect(),
    });
    let finished = FinishedVisits::default();
    let work = |memory: &mut Memory<T>| {
        let thread = rayon::current_thread_index().unwrap_or(0);
        while !interrupt.is_due() {
            let (seen, mut open) = (finished.count.load(Ordering::SeqCst), lock(&queue));
            let Some(turn) =
                open.take(thread, |turn| blocks[chosen[flip(turn)]].schedule.work >= SMALL_WORK)
            else {
                if open.untaken == 0 {
                    return;
                }
                drop(open);
                finished.wait_for_one_after(seen, interrupt);
                continue;
            };

            drop(open);
            let _guard = VisitGuard { queue: &queue, finished: &finished };
            let (index, block) = (chosen[flip(turn)], &blocks[chosen[flip(turn)]]);
            let result = visit(Visit {
                engine,
                memory,
                kept: None,
                halos,
                block,
                index,
                temperature: T::ZERO,
            });
            let mut open = lock(&queue);
            open.results[flip(turn)] = Some(result);
            for successor in neighbours(turn, direction.opposite()) {
                open.waiting[successor] -= 1;
                if open.waiting[successor] == 0 {
                    open.ready[owner(successor)].0.push(Reverse(successor));
                }
            }
        }
    };
    let workers = threads.min(chosen.len());
    (0..workers).into_par_iter().with_max_len(1).for_each(|_| engine.with_memory(work));
    lock(&queue).results.drain(..).collect()
}

/// The visits that have ended, for threads that have no block to take.
#[derive(Default)]
struct FinishedVisits {
    count: AtomicUsize,
    sleepers: AtomicUsize,
    signal: (Mutex<()>, Condvar),
}

impl FinishedVisits {
    fn wait_for_one_after(&self, seen: usize, interrupt: &Interrupt) {
        let (begun, has_news) = (Instant::now(), || self.count.load(Ordering::SeqCst) != seen);
        while !has_news() && begun.elapsed() < SPIN {
            std::thread::yield_now();
        }
        while !has_news() && !interrupt.is_due() {
            self.sleepers.fetch_add(1, Ordering::SeqCst);
            drop(self.signal.1.wait_timeout_while(lock(&self.signal.0), NAP, |()| !has_news()));
            self.sleepers.fetch_sub(1, Ordering::SeqCst);
        }
    }

    fn announce(&self) {
        self.count.fetch_add(1, Ordering::SeqCst);
        if self.sleepers.load(Ordering::SeqCst) > 0 {
            drop(lock(&self.signal.0));
            self.signal.1.notify_all();
        }
    }
}

/// Wakes the waiting threads when a visit ends, and ends their work if it panicked.
struct VisitGuard<'a, R> {
    queue: &'a Mutex<Queue<R>>,
    finished: &'a FinishedVisits,
}

impl<R> Drop for VisitGuard<'_, R> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let mut queue = lock(self.queue);
            queue.ready.iter_mut().for_each(|ready| ready.0.clear());
            queue.untaken = 0;
        }
        self.finished.announce();
    }
}
