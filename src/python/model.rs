//! The model as Python holds it.

use std::sync::Arc;

use numpy::{IntoPyArray, PyArrayDyn, PyReadonlyArrayDyn};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::arrays::{Floats, Integers, Labels, Unary};
use super::{placement, potential, state};
use crate::{Costs, Model};

/// A running solve shares the model, so a change made meanwhile goes to a copy.
#[pyclass(name = "Model", module = "hypermrf._core")]
pub struct PyModel(pub Arc<Model>);

impl PyModel {
    pub fn edit(&mut self) -> &mut Model {
        Arc::make_mut(&mut self.0)
    }
}

#[pymethods]
impl PyModel {
    #[new]
    fn new(
        unary: Unary,
        values: Option<Floats>,
        mask: Option<PyReadonlyArrayDyn<bool>>,
        label_counts: Option<Labels>,
        batch_axes: usize,
    ) -> PyResult<Self> {
        let mut model = match (unary, mask) {
            (Unary::Wide(unary), None) => Model::new(unary.as_array()),
            (Unary::Narrow(unary), None) => Model::new(unary.as_array()),
            (Unary::Wide(unary), Some(mask)) => Model::masked(unary.as_array(), mask.as_array()),
            (Unary::Narrow(unary), Some(mask)) => Model::masked(unary.as_array(), mask.as_array()),
        }?
        .with_batch_axes(batch_axes)?;
        if let Some(values) = values {
            model = model.with_values(values.as_array())?;
        }
        if let Some(counts) = label_counts {
            model = model.with_label_counts(counts.get("label_counts")?.view())?;
        }
        Ok(Self(Arc::new(model)))
    }

    fn add(
        &mut self,
        potential: &Bound<PyAny>,
        argument: &str,
        placement: Integers,
        weights: Option<Floats>,
    ) -> PyResult<()> {
        let placement = placement::read(argument, &placement)?;
        let weights = match weights {
            Some(weights) => Costs::copy_of("weights", weights.as_array())?,
            None => 1.0.into(),
        };
        self.edit().add_weighted(potential::read(potential)?, placement, weights)?;
        Ok(())
    }

    fn set_vectors(&mut self, vectors: Unary) -> PyResult<()> {
        Ok(match vectors {
            Unary::Wide(vectors) => self.edit().set_vectors(vectors.as_array()),
            Unary::Narrow(vectors) => self.edit().set_vectors(vectors.as_array()),
        }?)
    }

    fn add_constant(&mut self, cost: f64) -> PyResult<()> {
        self.edit().add_constant(cost)?;
        Ok(())
    }

    fn forbid_from(&mut self, ceiling: f64) -> PyResult<()> {
        self.edit().forbid_from(ceiling)?;
        Ok(())
    }

    fn set_unary(&mut self, unary: Unary) -> PyResult<()> {
        Ok(match unary {
            Unary::Wide(unary) => self.edit().set_unary(unary.as_array()),
            Unary::Narrow(unary) => self.edit().set_unary(unary.as_array()),
        }?)
    }

    fn fix(&mut self, labels: Integers) -> PyResult<()> {
        Ok(self.edit().fix(labels.as_array())?)
    }

    fn energy(&self, labels: Labels) -> PyResult<f64> {
        Ok(self.0.energy(labels.get("labels")?.view())?)
    }

    fn values_of<'py>(
        &self,
        py: Python<'py>,
        labels: Labels,
    ) -> PyResult<Bound<'py, PyArrayDyn<f64>>> {
        let labels = labels.get("labels")?;
        let values = match self.0.nodes.domain.has_only_vectors() {
            true => self.0.vectors_of(labels.view())?,
            false => self.0.values_of(labels.view())?,
        };
        Ok(values.into_pyarray(py))
    }

    fn fusion<'py>(
        &self,
        py: Python<'py>,
        candidates: Vec<Labels>,
    ) -> PyResult<(Self, Bound<'py, PyArrayDyn<u32>>)> {
        let candidates = candidates.iter().map(|labels| labels.get("candidates"));
        let candidates = candidates.collect::<crate::Result<Vec<_>>>()?;
        let views: Vec<_> = candidates.iter().map(|labels| labels.view()).collect();
        let (model, best) = self.0.fusion(&views)?;
        Ok((Self(Arc::new(model)), best.into_pyarray(py)))
    }

    fn state<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        state::of_model(py, &self.0)
    }

    fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    fn batch_axes(&self) -> usize {
        self.0.batch_axes()
    }

    /// Groups the terms of an unpickled model as the calls that first added them did.
    fn set_calls(&mut self, calls: Vec<usize>) -> PyResult<()> {
        if !calls.is_sorted() || calls.last().copied().unwrap_or(0) != self.0.terms.len() {
            return Err(PyValueError::new_err("calls: do not match the terms"));
        }
        self.edit().calls = calls;
        Ok(())
    }

    fn label_count(&self) -> usize {
        self.0.labels()
    }

    fn label_counts(&self) -> Vec<usize> {
        (0..self.0.node_count() as u32).map(|node| self.0.nodes.domain.count(node)).collect()
    }

    fn names(&self) -> Option<&[String]> {
        self.0.names()
    }

    fn label_names(&self) -> Option<&[Vec<String>]> {
        self.0.label_names()
    }

    fn set_names(&mut self, nodes: Vec<String>, labels: Vec<Vec<String>>) -> PyResult<()> {
        self.0 = Arc::new(Model::clone(&self.0).with_names(nodes, labels)?);
        Ok(())
    }

    fn terms(&self) -> Vec<(&'static str, usize)> {
        self.0.terms().collect()
    }
}
