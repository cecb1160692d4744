//! Any registered potential, from and to its Python arguments.

use std::any::Any;

use numpy::ToPyArray;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};
use pyo3::{IntoPyObjectExt, intern};

use super::arrays::{Floats, Labels, export_costs};
use crate::model::potential::declaration::{Kind, types};
use crate::model::potential::{CliqueCost, REGISTERED};
use crate::{Costs, Potential};

/// For each potential's name, the name and the kind of each parameter.
pub fn declarations(py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
    let declarations = REGISTERED.iter().map(|potential| {
        let parameters =
            potential.parameters.iter().map(|(name, kind)| (name, format!("{kind:?}")));
        (potential.name, Vec::from_iter(parameters))
    });
    declarations.into_py_dict(py)
}

/// Reads an instance of `hypermrf.Potential`, which has an attribute for each parameter.
pub fn read(given: &Bound<PyAny>) -> PyResult<Potential> {
    let name = given.getattr(intern!(given.py(), "_kind"))?;
    let name: &str = name.extract()?;
    let Some(declared) = REGISTERED.iter().find(|declared| declared.name == name) else {
        return Err(PyTypeError::new_err(format!("potential: {name} is unknown")));
    };
    let parameters = declared.parameters.iter();
    let arguments =
        parameters.map(|&(name, kind)| read_argument(name, kind, &given.getattr(name)?));
    Ok((declared.build)(arguments.collect::<PyResult<_>>()?))
}

fn read_argument(name: &'static str, kind: Kind, given: &Bound<PyAny>) -> PyResult<Box<dyn Any>> {
    Ok(match kind {
        Kind::Costs => Box::new(Costs::copy_of(name, given.extract::<Floats>()?.as_array())?),
        Kind::Count => Box::new(given.extract::<types::Count>()?),
        Kind::Label => Box::new(given.extract::<types::Label>()?),
        Kind::Labels => Box::new(given.extract::<Labels>()?.get(name)?),
        Kind::Limit => Box::new(given.extract::<types::Limit>()?),
    })
}

/// The keywords that build `potential` again.
pub fn keywords<'py>(py: Python<'py>, potential: &dyn CliqueCost) -> PyResult<Bound<'py, PyDict>> {
    fn typed<T: Any>(argument: &dyn Any) -> &T {
        argument.downcast_ref().expect("the type of its kind")
    }
    let keywords = PyDict::new(py);
    let parameters = potential.declaration().parameters;
    for (&(name, kind), argument) in parameters.iter().zip(potential.arguments()) {
        let value = match kind {
            Kind::Costs => export_costs(py, typed(argument)),
            Kind::Count => typed::<types::Count>(argument).into_bound_py_any(py),
            Kind::Label => typed::<types::Label>(argument).into_bound_py_any(py),
            Kind::Labels => Ok(typed::<types::Labels>(argument).to_pyarray(py).into_any()),
            Kind::Limit => typed::<types::Limit>(argument).into_bound_py_any(py),
        };
        keywords.set_item(name, value?)?;
    }
    Ok(keywords)
}
