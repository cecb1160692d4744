//! Solving without the GIL, while the calling thread answers signals and runs callbacks.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use pyo3::prelude::*;

use crate::base::threads::no_thread;
use crate::{Callback, Model, Options, Progress, Result, Solution, Solver};

/// How often the calling thread looks for signals.
pub const POLL: Duration = Duration::from_millis(20);

/// Solves on another thread, since Python delivers signals only to the one that is waiting here.
pub fn supervise(
    solver: &mut Solver,
    model: &Model,
    options: Options,
    callback: Option<&Py<PyAny>>,
) -> Result<(Solution, Option<PyErr>)> {
    let stop = Arc::new(AtomicBool::new(false));
    let options = Options { stop: Some(stop.clone()), ..options };
    let (report, reports) = mpsc::channel();
    let (answer, answers) = mpsc::channel();
    let solve = move || {
        // Waiting for the answer makes a callback stop the run at the same iteration every time.
        let mut relay = move |progress: &Progress| {
            let answer = report.send(*progress).ok().and_then(|()| answers.recv().ok());
            answer.unwrap_or(ControlFlow::Break(()))
        };
        solver.solve(model, &options, callback.is_some().then_some(&mut relay as Callback))
    };
    thread::scope(|scope| {
        let worker = thread::Builder::new().spawn_scoped(scope, solve).map_err(no_thread)?;
        let raised = attend(reports, answer, callback).err();
        stop.store(true, Ordering::Relaxed);
        let solution = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        Ok((solution?, raised))
    })
}

/// Runs `job` without the GIL, and sets the flag that it is given once Python raises a signal.
pub fn interruptible<R: Send>(
    py: Python,
    job: impl FnOnce(Arc<AtomicBool>) -> Result<R> + Send,
) -> PyResult<R> {
    py.detach(|| {
        let stop = Arc::new(AtomicBool::new(false));
        let ((running, reports), flag) = (mpsc::channel(), stop.clone());
        thread::scope(|scope| {
            let worker = thread::Builder::new()
                .spawn_scoped(scope, move || {
                    let _hangs_up = running;
                    job(flag)
                })
                .map_err(no_thread)?;
            let attended = attend(reports, mpsc::channel().0, None);
            stop.store(true, Ordering::Relaxed);
            let output = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            attended.and_then(|()| Ok(output?))
        })
    })
}

/// Serves the worker until it hangs up or Python raises.
fn attend(
    reports: mpsc::Receiver<Progress>,
    answer: mpsc::Sender<ControlFlow<()>>,
    callback: Option<&Py<PyAny>>,
) -> PyResult<()> {
    loop {
        let progress = match reports.recv_timeout(POLL) {
            Ok(progress) => Some(progress),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        };
        Python::attach(|py| -> PyResult<()> {
            py.check_signals()?;
            if let Some((progress, callback)) = progress.zip(callback) {
                let Progress { iteration, seconds, energy, lower_bound } = progress;
                let stops =
                    callback.call1(py, (iteration, seconds, energy, lower_bound))?.is_truthy(py)?;
                let flow = if stops { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
                // The worker is waiting, so this cannot fail.
                let _ = answer.send(flow);
            }
            Ok(())
        })?;
    }
}
