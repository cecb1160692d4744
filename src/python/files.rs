//! Reading and writing files, with other Python threads free to run.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;

use pyo3::prelude::*;

use super::arrays::Labels;
use super::model::PyModel;
use super::supervise::POLL;
use crate::base::threads::Interrupt;
use crate::io;

/// Reads on another thread, so that this one can answer signals. That thread may be waiting for a
/// pipe, which nothing can interrupt, so after a signal it is left to end by itself.
#[pyfunction]
pub fn read(
    py: Python,
    path: PathBuf,
    format: Option<&str>,
    evidence: Option<PathBuf>,
    observed: Vec<(String, String)>,
) -> PyResult<PyModel> {
    let format = format.map(str::parse).transpose()?;
    let stop = Arc::new(AtomicBool::new(false));
    let interrupt = Interrupt { stop: Some(stop.clone()), ..Interrupt::default() };
    let (sender, outcome) = mpsc::channel();
    let reader = thread::Builder::new().spawn(move || {
        let _ = sender.send(io::read_until(&path, format, evidence.as_deref(), &interrupt));
    })?;
    py.detach(move || {
        let mut model = loop {
            match outcome.recv_timeout(POLL) {
                Ok(model) => break model?,
                Err(RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals())
                    .inspect_err(|_| stop.store(true, Ordering::Relaxed))?,
                Err(RecvTimeoutError::Disconnected) => {
                    std::panic::resume_unwind(reader.join().expect_err("it sent nothing"))
                }
            }
        };
        model.observe(observed)?;
        Ok(PyModel(Arc::new(model)))
    })
}

#[pyfunction]
pub fn write(model: &Bound<PyModel>, path: PathBuf) -> PyResult<()> {
    let shared = model.try_borrow()?.0.clone();
    Ok(model.py().detach(|| crate::write(&shared, path))?)
}

#[pyfunction]
pub fn write_result(labels: Labels, path: PathBuf) -> PyResult<()> {
    Ok(crate::write_result(labels.get("labels")?.view(), path)?)
}

#[pyfunction]
pub fn check_writable(path: PathBuf) -> PyResult<()> {
    Ok(io::check_writable(&path)?)
}
