//! A solve, from Python's keywords.

use std::time::Duration;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::Labels;
use super::model::PyModel;
use super::solution::PySolution;
use super::supervise::supervise;
use crate::{Decomposition, Method, Options, Solver};

/// Holds the multipliers between solves.
#[pyclass(name = "Solver", module = "hypermrf._core")]
#[derive(Default)]
pub struct PySolver {
    solver: Solver,
    /// Whether there can be any to keep.
    #[pyo3(get)]
    is_used: bool,
}

#[pymethods]
impl PySolver {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    #[pyo3(signature = (
        model, callback, method="auto", decomposition="auto", time_limit=None, max_iterations=None,
        tolerance=0.0, threads=None, init=None, min_marginals=false
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn solve(
        &mut self,
        model: &Bound<PyModel>,
        callback: Option<Py<PyAny>>,
        method: &str,
        decomposition: &str,
        time_limit: Option<f64>,
        max_iterations: Option<usize>,
        tolerance: f64,
        threads: Option<usize>,
        init: Option<Labels>,
        min_marginals: bool,
    ) -> PyResult<PySolution> {
        let options = Options {
            method: choose("method", method, METHODS)?,
            decomposition: choose("decomposition", decomposition, DECOMPOSITIONS)?,
            // A limit too long to represent is no limit.
            time_limit: time_limit.and_then(|limit| Duration::try_from_secs_f64(limit).ok()),
            max_iterations,
            tolerance,
            threads,
            init: init.map(|init| init.get("init")).transpose()?,
            min_marginals,
            stop: None,
        };
        let (py, model) = (model.py(), model.try_borrow()?.0.clone());
        let (solution, raised) = py.detach(|| {
            let proved =
                callback.is_none().then(|| Solver::prove_at_once(&model, &options)).flatten();
            self.is_used |= proved.is_none();
            match proved {
                Some(solution) => Ok((solution, None)),
                None => supervise(&mut self.solver, &model, options, callback.as_ref()),
            }
        })?;
        Ok(PySolution { solution, raised: raised.map(|error| error.into_value(py)) })
    }
}

const METHODS: [(&str, Method); 3] = [
    ("auto", Method::Auto),
    ("subgradient", Method::Subgradient),
    ("min_marginals", Method::MinMarginals),
];

const DECOMPOSITIONS: [(&str, Decomposition); 3] = [
    ("auto", Decomposition::Auto),
    ("strips", Decomposition::Strips),
    ("cliques", Decomposition::Cliques),
];

fn choose<T: Copy>(argument: &str, given: &str, choices: [(&str, T); 3]) -> PyResult<T> {
    let choice = choices.iter().find(|(name, _)| *name == given).map(|&(_, choice)| choice);
    choice.ok_or_else(|| {
        let names = choices.map(|(name, _)| name);
        PyValueError::new_err(format!("{argument}: must be one of {names:?}, but is {given:?}"))
    })
}
