//! Reading and writing files, with other Python threads free to run.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use pyo3::prelude::*;

use super::arrays::Labels;
use super::inference::PyMarginals;
use super::model::PyModel;
use super::supervise::POLL;
use crate::base::threads::Interrupt;
use crate::io;

/// How long an interrupted job gets to remove its unfinished file.
const PATIENCE: Duration = Duration::from_millis(100);

/// Runs `job` on another thread, so that this one can answer signals. That thread may be waiting
/// for a pipe, which nothing can interrupt, so after a signal it is left to end by itself.
fn interruptible<T: Send + 'static>(
    py: Python,
    job: impl FnOnce(&Interrupt) -> crate::Result<T> + Send + 'static,
) -> PyResult<T> {
    let stop = Arc::new(AtomicBool::new(false));
    let interrupt = Interrupt { stop: Some(stop.clone()), ..Interrupt::default() };
    let (sender, outcome) = mpsc::channel();
    let worker = thread::Builder::new().spawn(move || drop(sender.send(job(&interrupt))))?;
    py.detach(move || {
        loop {
            match outcome.recv_timeout(POLL) {
                Ok(outcome) => return Ok(outcome?),
                Err(RecvTimeoutError::Disconnected) => {
                    std::panic::resume_unwind(worker.join().expect_err("it sent nothing"))
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
            if let Err(raised) = Python::attach(|py| py.check_signals()) {
                stop.store(true, Ordering::Relaxed);
                drop(outcome.recv_timeout(PATIENCE));
                return Err(raised);
            }
        }
    })
}

#[pyfunction]
pub fn read(
    py: Python,
    path: PathBuf,
    format: Option<&str>,
    evidence: Option<PathBuf>,
    observed: Vec<(String, String)>,
) -> PyResult<PyModel> {
    let format = format.map(str::parse).transpose()?;
    interruptible(py, move |interrupt| {
        let mut model = io::read_until(&path, format, evidence.as_deref(), interrupt)?;
        model.observe(observed)?;
        Ok(PyModel(Arc::new(model)))
    })
}

#[pyfunction]
pub fn write(model: &Bound<PyModel>, path: PathBuf) -> PyResult<()> {
    let shared = model.try_borrow()?.0.clone();
    interruptible(model.py(), move |interrupt| io::write_until(&shared, &path, interrupt))
}

#[pyfunction]
pub fn write_result(labels: Labels, path: PathBuf) -> PyResult<()> {
    Ok(crate::write_result(labels.get("labels")?.view(), path)?)
}

#[pyfunction]
pub fn write_marginals(model: &PyModel, marginals: &PyMarginals, path: PathBuf) -> PyResult<()> {
    Ok(crate::write_marginals(&model.0, &marginals.0, path)?)
}

#[pyfunction]
pub fn check_writable(path: PathBuf) -> PyResult<()> {
    Ok(io::check_writable(&path)?)
}
