//! Scores, smoothing terms and exemplar priors.

use std::sync::Arc;

use numpy::{IntoPyArray, PyArrayDyn, PyReadonlyArrayDyn};
use pyo3::prelude::*;

use super::arrays::{Either, Labels};
use super::model::PyModel;
use crate::imaging::exemplars::learn;
use crate::{Model, Pixels, Result, Scores, Smoothing};

pub type Mask<'py> = PyReadonlyArrayDyn<'py, bool>;

/// An array of any type that [`Pixels`] can hold.
#[derive(FromPyObject)]
pub enum PyPixels<'py> {
    Floats(Either<'py, f32, f64>),
    Integers(Either<'py, u8, u16>),
}

impl PyPixels<'_> {
    pub fn get(&self) -> Pixels<'_> {
        match self {
            Self::Floats(Either::Narrow(array)) => array.as_array().into(),
            Self::Floats(Either::Wide(array)) => array.as_array().into(),
            Self::Integers(Either::Narrow(array)) => array.as_array().into(),
            Self::Integers(Either::Wide(array)) => array.as_array().into(),
        }
    }
}

/// The numbers, whether they are logits if that is known, the channel axis and the batch axes.
#[derive(FromPyObject)]
pub struct PyScores<'py>(PyPixels<'py>, Option<bool>, Option<isize>, Option<usize>);

impl PyScores<'_> {
    pub fn get(&self) -> Result<Scores<'_>> {
        let &Self(ref numbers, are_logits, channel_axis, batch_axes) = self;
        let scores = match are_logits {
            Some(true) => Scores::logits(numbers.get(), channel_axis),
            Some(false) => Scores::probabilities(numbers.get(), channel_axis),
            None => Scores::either(numbers.get(), channel_axis),
        }?;
        Ok(if let Some(axes) = batch_axes { scores.with_batch_axes(axes) } else { scores })
    }
}

#[pyfunction]
pub fn from_scores(scores: PyScores, least: f64, mask: Option<Mask>) -> PyResult<PyModel> {
    let mask = mask.as_ref().map(|mask| mask.as_array());
    Ok(PyModel(Arc::new(Model::from_scores(&scores.get()?.with_least(least), mask)?)))
}

/// The image, the strength and the spacing.
#[derive(FromPyObject)]
pub struct PySmoothing<'py>(Option<PyPixels<'py>>, Option<f64>, Option<Vec<f64>>);

impl PySmoothing<'_> {
    fn get(&self) -> Smoothing<'_> {
        let image = self.0.as_ref().map(PyPixels::get);
        Smoothing { image, strength: self.1, spacing: self.2.clone() }
    }
}

#[pyfunction]
pub fn add_edges(model: &mut PyModel, smoothing: PySmoothing, diagonals: bool) -> PyResult<()> {
    model.edit().add_edges(&smoothing.get(), diagonals)?;
    Ok(())
}

#[pyfunction]
pub fn add_patches(model: &mut PyModel, smoothing: PySmoothing, size: usize) -> PyResult<()> {
    model.edit().add_patches(&smoothing.get(), size)?;
    Ok(())
}

/// The arguments of `Patterns`.
#[pyfunction]
pub fn learn_patterns<'py>(
    py: Python<'py>,
    examples: Vec<Labels>,
    window: Vec<usize>,
    max_patterns: usize,
) -> PyResult<(Bound<'py, PyArrayDyn<u32>>, Vec<f64>, f64)> {
    let examples = examples.iter().map(|labels| labels.get("examples"));
    let examples = examples.collect::<Result<Vec<_>>>()?;
    let views = Vec::from_iter(examples.iter().map(|labels| labels.view()));
    let (patterns, costs, default) = learn(&views, &window, max_patterns)?;
    Ok((patterns.into_pyarray(py), costs, default))
}
