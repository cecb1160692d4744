//! What `hypermrf.tiled` needs of the engine besides a solve.

use std::time::Duration;

use numpy::{IntoPyArray, PyArrayDyn};
use pyo3::prelude::*;

use super::model::PyModel;
use crate::Options;
use crate::base::threads::install;

/// The terms' shares of the unary costs, weighed by `factors`, and the work. It uses one thread.
#[pyfunction]
pub fn shares<'py>(
    model: &Bound<'py, PyModel>,
    factors: Vec<f64>,
    tolerance: f64,
    max_iterations: usize,
    seconds: f64,
) -> PyResult<(Bound<'py, PyArrayDyn<f64>>, u64)> {
    let options = Options {
        tolerance,
        max_iterations: Some(max_iterations),
        time_limit: Duration::try_from_secs_f64(seconds).ok(),
        threads: Some(1),
        ..Options::default()
    };
    let (py, model) = (model.py(), model.try_borrow()?.0.clone());
    let (rows, work) = py.detach(|| crate::solve::shares(&model, &factors, &options))?;
    Ok((rows.into_pyarray(py), work))
}

/// The sum of all least costs, what a poor choice usually costs in one clique, and a power of two
/// that divides every energy.
#[pyfunction]
pub fn scales(model: &Bound<PyModel>) -> PyResult<(f64, f64, f64)> {
    let (py, model) = (model.py(), model.try_borrow()?.0.clone());
    let scales = || (model.survey().floor, model.typical_cost(), model.grain());
    Ok(py.detach(|| install(Some(1), scales))?)
}
