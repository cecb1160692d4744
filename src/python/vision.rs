//! The `vision` module's functions.

use numpy::IntoPyArray;
use pyo3::prelude::*;

use super::arrays::{Labels, Object};
use super::imaging::{Mask, PyPixels, PyScores};
use super::model::PyModel;
use super::supervise::interruptible;
use crate::Result;
use crate::vision::{Guess, Refinement, Stereo};

#[derive(FromPyObject)]
pub enum PyGuess<'py> {
    Scores(PyScores<'py>),
    Labels(Labels<'py>, usize),
}

#[pyfunction]
pub fn refine<'py>(
    py: Python<'py>,
    image: PyPixels,
    guess: PyGuess,
    mask: Option<Mask>,
    spacing: Option<Vec<f64>>,
    threads: Option<usize>,
    wants_probabilities: bool,
) -> Object<'py> {
    let labels;
    let guess = match &guess {
        PyGuess::Scores(scores) => Guess::Scores(scores.get()?),
        PyGuess::Labels(given, batch_axes) => {
            labels = given.get("labels")?;
            Guess::Labels(labels.view(), *batch_axes)
        }
    };
    let (image, mask) = (image.get(), mask.as_ref().map(|mask| mask.as_array()));
    let guide = |stop| Refinement { image, mask, spacing, threads, stop: Some(stop) };
    Ok(match wants_probabilities {
        true => {
            interruptible(py, |stop| guide(stop).probabilities(&guess))?.into_pyarray(py).into_any()
        }
        false => interruptible(py, |stop| guide(stop).labels(&guess))?.into_pyarray(py).into_any(),
    })
}

#[pyfunction]
pub fn weigh_by_colour(
    model: &Bound<PyModel>,
    image: PyPixels,
    spacing: Option<Vec<f64>>,
) -> PyResult<()> {
    let (mut weighed, image) = (crate::Model::clone(&model.try_borrow()?.0), image.get());
    interruptible(model.py(), |stop| {
        let guide = Refinement { spacing, stop: Some(stop), ..Refinement::new(image) };
        weighed.weigh_by_colour(&guide).map(drop)
    })?;
    model.try_borrow_mut()?.edit().nodes.unary = weighed.nodes.unary;
    Ok(())
}

/// The two views, the greatest disparity and the number of threads.
#[derive(FromPyObject)]
pub struct PyStereo<'py>(PyPixels<'py>, PyPixels<'py>, usize, Option<usize>);

impl PyStereo<'_> {
    fn run<R: Send>(
        &self,
        py: Python,
        job: impl FnOnce(&Stereo) -> Result<R> + Send,
    ) -> PyResult<R> {
        let pair = Stereo { threads: self.3, ..Stereo::new(self.0.get(), self.1.get(), self.2) };
        interruptible(py, |stop| job(&Stereo { stop: Some(stop), ..pair }))
    }
}

#[pyfunction]
pub fn stereo<'py>(py: Python<'py>, pair: PyStereo) -> Object<'py> {
    Ok(pair.run(py, |pair| pair.disparities())?.into_pyarray(py).into_any())
}

#[pyfunction]
pub fn stereo_fusion<'py>(
    py: Python<'py>,
    pair: PyStereo,
) -> PyResult<(PyModel, Bound<'py, PyAny>)> {
    let (model, labels) = pair.run(py, |pair| pair.fusion())?;
    Ok((PyModel(model.into()), labels.into_pyarray(py).into_any()))
}
