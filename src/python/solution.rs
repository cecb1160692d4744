//! A solution as Python holds it. Only its arrays need NumPy, so the command line does without.

use std::mem::take;
use std::path::PathBuf;

use ndarray::{Array2, ArrayD};
use numpy::{IntoPyArray, PyArray2, PyArrayDyn};
use pyo3::exceptions::PyBaseException;
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};

use crate::{Entry, Label, Solution};

/// Labels, history and min-marginals.
type Arrays<'py> =
    (Bound<'py, PyArrayDyn<i32>>, Bound<'py, PyArray2<f64>>, Option<Bound<'py, PyArrayDyn<f64>>>);

type Row = (usize, &'static str, u64, u64, u64, f64, f64);

#[pyclass(name = "Solution", module = "hypermrf._core")]
pub struct PySolution {
    pub solution: Solution,
    /// What a signal handler or the callback raised.
    #[pyo3(get)]
    pub raised: Option<Py<PyBaseException>>,
}

#[pymethods]
impl PySolution {
    #[getter]
    fn energy(&self) -> f64 {
        self.solution.energy
    }

    #[getter]
    fn lower_bound(&self) -> f64 {
        self.solution.lower_bound
    }

    #[getter]
    fn status(&self) -> &'static str {
        self.solution.status.as_str()
    }

    /// The report as a table.
    #[getter]
    fn report(&self) -> String {
        self.solution.report.to_string()
    }

    /// The report's presolve rules, and each entry's depth and fields, parents first.
    fn report_rows(&self) -> (Vec<&'static str>, Vec<Row>) {
        fn flatten(entries: &[Entry], depth: usize, rows: &mut Vec<Row>) {
            for Entry { name, steps, work, span, energy_gain, bound_gain, parts } in entries {
                rows.push((depth, name, *steps, *work, *span, *energy_gain, *bound_gain));
                flatten(parts, depth + 1, rows);
            }
        }
        let mut rows = Vec::new();
        flatten(&self.solution.report.subsolvers, 0, &mut rows);
        (self.solution.report.presolve.clone(), rows)
    }

    /// Hands the arrays to NumPy without a copy, and so leaves none here.
    fn take_arrays<'py>(&mut self, py: Python<'py>) -> Arrays<'py> {
        let Solution { labels, history, min_marginals, .. } = &mut self.solution;
        let (shape, (labels, _)) = (labels.raw_dim(), take(labels).into_raw_vec_and_offset());
        // Signed, so that differences of labels do not wrap around.
        let labels = ArrayD::from_shape_vec(shape, bytemuck::cast_vec(labels)).expect("C order");
        let history = history.iter().map(|now| [now.seconds, now.energy, now.lower_bound]);
        (
            labels.into_pyarray(py),
            Array2::from(Vec::from_iter(history)).into_pyarray(py),
            min_marginals.take().map(|costs| costs.into_pyarray(py)),
        )
    }

    fn label_list(&self) -> Vec<Label> {
        self.solution.labels.iter().copied().collect()
    }

    /// Writes the labels as a UAI result file.
    fn write(&self, path: PathBuf) -> PyResult<()> {
        Ok(crate::write_result(self.solution.labels.view(), path)?)
    }

    /// The exception's traceback leads back here, through the frame that raises it.
    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.raised)
    }
}
