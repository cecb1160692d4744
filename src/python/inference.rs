//! Probabilities, samples and rankings, from Python's keywords.
//!
//! Only the methods that hand out arrays need NumPy, so the command line does without.

use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use ndarray::ArrayD;
use numpy::{IntoPyArray, PyArrayDyn};
use pyo3::prelude::*;

use super::arrays::Labels;
use super::model::PyModel;
use super::solution::PySolution;
use super::supervise::interruptible;
use crate::{Label, Marginals, Model, Query, Result, Samples};

/// The settings of a question.
#[pyclass(name = "Query", module = "hypermrf._core", frozen)]
pub struct PyQuery(Query);

#[pymethods]
impl PyQuery {
    #[new]
    #[pyo3(signature = (time_limit=None, seed=0, threads=None))]
    fn new(time_limit: Option<f64>, seed: u64, threads: Option<usize>) -> Self {
        // A limit too long to represent is no limit.
        let time_limit = time_limit.and_then(|limit| Duration::try_from_secs_f64(limit).ok());
        Self(Query { time_limit, seed, threads, stop: None })
    }

    fn marginals(&self, model: &Bound<PyModel>) -> PyResult<PyMarginals> {
        let (py, model) = (model.py(), shared(model)?);
        if let Some(found) = model.marginals_at_once(&self.0)? {
            return Ok(PyMarginals(found));
        }
        self.ask(py, |query| model.marginals(query)).map(PyMarginals)
    }

    fn sample(&self, model: &Bound<PyModel>, count: usize) -> PyResult<PySamples> {
        let (py, model) = (model.py(), shared(model)?);
        self.ask(py, |query| model.sample(count, query)).map(PySamples)
    }

    fn best(
        &self,
        model: &Bound<PyModel>,
        count: usize,
        min_difference: usize,
    ) -> PyResult<Vec<PySolution>> {
        let (py, model) = (model.py(), shared(model)?);
        let found = self.ask(py, |query| model.best(count, min_difference, query))?;
        Ok(found.into_iter().map(|solution| PySolution { solution, raised: None }).collect())
    }

    fn fit(&self, py: Python, examples: Vec<(Bound<PyModel>, Labels)>) -> PyResult<Vec<f64>> {
        // Other threads may change the arrays once the interpreter is released.
        let own = |(model, truth): &(_, Labels)| {
            Ok((shared(model)?, truth.get("examples")?.into_owned()))
        };
        let examples = examples.iter().map(own).collect::<PyResult<Vec<_>>>()?;
        let examples =
            Vec::from_iter(examples.iter().map(|(model, truth)| (&**model, truth.view())));
        self.ask(py, |query| crate::fit(&examples, query))
    }
}

impl PyQuery {
    fn ask<R: Send>(
        &self,
        py: Python,
        job: impl FnOnce(&Query) -> Result<R> + Send,
    ) -> PyResult<R> {
        interruptible(py, |stop| job(&Query { stop: Some(stop), ..self.0.clone() }))
    }
}

fn shared(model: &Bound<PyModel>) -> PyResult<Arc<Model>> {
    Ok(model.try_borrow()?.0.clone())
}

#[pyclass(name = "Marginals", module = "hypermrf._core")]
pub struct PyMarginals(pub Marginals);

#[pymethods]
impl PyMarginals {
    #[getter]
    fn log_z(&self) -> f64 {
        self.0.log_z
    }

    #[getter]
    fn log_z_bounds(&self) -> (f64, f64) {
        self.0.log_z_bounds
    }

    #[getter]
    fn energies(&self) -> &[f64] {
        &self.0.energies
    }

    #[getter]
    fn status(&self) -> &'static str {
        self.0.status.as_str()
    }

    /// Hands the array to NumPy without a copy, and so leaves none here.
    fn take_probabilities<'py>(&mut self, py: Python<'py>) -> Bound<'py, PyArrayDyn<f64>> {
        take(&mut self.0.probabilities).into_pyarray(py)
    }

    /// The probabilities in C order.
    fn probability_list(&self) -> Vec<f64> {
        self.0.probabilities.iter().copied().collect()
    }
}

#[pyclass(name = "Samples", module = "hypermrf._core")]
pub struct PySamples(pub Samples);

#[pymethods]
impl PySamples {
    #[getter]
    fn status(&self) -> &'static str {
        self.0.status.as_str()
    }

    /// Hands the array to NumPy without a copy, and so leaves none here.
    fn take_labels<'py>(&mut self, py: Python<'py>) -> Bound<'py, PyArrayDyn<i32>> {
        let shape = self.0.labels.raw_dim();
        let (labels, _) = take(&mut self.0.labels).into_raw_vec_and_offset();
        let labels = ArrayD::from_shape_vec(shape, bytemuck::cast_vec(labels));
        labels.expect("C order").into_pyarray(py)
    }

    /// The labels in C order.
    fn label_list(&self) -> Vec<Label> {
        self.0.labels.iter().copied().collect()
    }
}

#[pyfunction]
pub fn energies(model: &PyModel, labels: Labels) -> PyResult<Vec<f64>> {
    Ok(model.0.energies(labels.get("labels")?.view())?)
}

#[pyfunction]
pub fn scaled(model: &PyModel, factors: Vec<f64>) -> PyResult<PyModel> {
    Ok(PyModel(Arc::new(model.0.scaled(&factors)?)))
}
