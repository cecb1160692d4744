//! The extension module `hypermrf._core`: conversion only.
//!
//! The Python package hands over aligned arrays of the exact types, which are read in place.

mod arrays;
mod files;
mod imaging;
mod inference;
mod model;
mod placement;
mod potential;
mod solution;
mod solve;
mod state;
mod supervise;
mod tiles;
mod usage;
mod vision;

use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;

use crate::Error;

#[pymodule(gil_used = true)]
mod _core {
    #[pymodule_export]
    use super::files::{check_writable, read, write, write_marginals, write_result};
    #[pymodule_export]
    use super::imaging::{add_edges, add_patches, from_scores, learn_patterns};
    #[pymodule_export]
    use super::inference::{PyMarginals, PyQuery, PySamples, energies, scaled};
    #[pymodule_export]
    use super::model::PyModel;
    #[pymodule_export]
    use super::solution::PySolution;
    #[pymodule_export]
    use super::solve::PySolver;
    #[pymodule_export]
    use super::tiles::{scales, shares};
    #[pymodule_export]
    use super::usage::parse_command;
    #[pymodule_export]
    use super::vision::{refine, stereo, stereo_fusion, weigh_by_colour};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Io(error) => error.into(),
            Error::TooLarge { .. } => PyMemoryError::new_err(error.to_string()),
            _ => PyValueError::new_err(error.to_string()),
        }
    }
}
