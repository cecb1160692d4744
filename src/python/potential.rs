//! A potential, from and to the arguments of its Python class.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pyo3::{IntoPyObjectExt, intern};

use super::arrays::{Floats, Labels, Unary, export, export_costs};
use super::state::{export_numbers, keywords};
use crate::model::potential::Structure;
use crate::{
    AllDifferent, Cardinality, Costs, Distance, LabelCosts, Patterns, PiecewisePolynomial, PnPotts,
    Potential, Potts, RobustPnPotts, Seam, Table, TruncatedFilter,
};

/// Reads an instance of `hypermrf.Potential`, which has an attribute for each argument.
pub fn read(given: &Bound<PyAny>) -> PyResult<Potential> {
    let get = |name: &str| given.getattr(name);
    let costs = |name: &str| -> PyResult<Costs> {
        Ok(Costs::copy_of(name, get(name)?.extract::<Floats>()?.as_array())?)
    };
    Ok(match given.getattr(intern!(given.py(), "_kind"))?.extract::<&str>()? {
        "AllDifferent" => AllDifferent::new(get("free")?.extract()?).into(),
        "Cardinality" => Cardinality::new(costs("costs")?, get("label")?.extract()?).into(),
        "Distance" => {
            Distance::new(costs("scale")?).cap(costs("cap")?).power(get("power")?.extract()?).into()
        }
        "LabelCosts" => LabelCosts::new(costs("costs")?).into(),
        "Patterns" => {
            let patterns: Labels = get("patterns")?.extract()?;
            Patterns::new(patterns.get("patterns")?.view(), costs("costs")?, costs("default")?)
                .into()
        }
        "PiecewisePolynomial" => {
            let (degree, max_step) = (get("degree")?.extract()?, get("max_step")?.extract()?);
            PiecewisePolynomial::new(degree, costs("penalty")?, max_step).into()
        }
        "PnPotts" => PnPotts::new(costs("costs")?, costs("default")?).into(),
        "Potts" if get("by_value")?.extract()? => Potts::new(costs("penalty")?).by_value().into(),
        "Potts" => Potts::new(costs("penalty")?).into(),
        "RobustPnPotts" => {
            RobustPnPotts::new(costs("costs")?, costs("default")?, costs("truncation")?).into()
        }
        "Seam" => Seam::new(costs("scale")?).cap(costs("cap")?).penalty(costs("penalty")?).into(),
        "Table" => match get("costs")?.extract()? {
            Unary::Narrow(costs) => Table::from_f32(costs.as_array()).into(),
            Unary::Wide(costs) => Table::new(costs.as_array()).into(),
        },
        "TruncatedFilter" => {
            let max_step = get("max_step")?.extract()?;
            TruncatedFilter::with(costs("filter")?, costs("cap")?, costs("scale")?, max_step).into()
        }
        other => return Err(PyTypeError::new_err(format!("potential: {other} is unknown"))),
    })
}

/// The keywords that build a potential again.
pub fn arguments<'py>(py: Python<'py>, structure: Structure) -> PyResult<Bound<'py, PyDict>> {
    let costs = |name, costs: &Costs| (name, export_costs(py, costs));
    let limit = |name, limit: Option<f64>| (name, limit.into_bound_py_any(py));
    match structure {
        Structure::AllDifferent(it) => keywords(py, [("free", it.free.into_bound_py_any(py))]),
        Structure::Count(it) => {
            keywords(py, [costs("costs", &it.costs), ("label", it.label.into_bound_py_any(py))])
        }
        Structure::Distance(it) => keywords(
            py,
            [costs("scale", &it.scale), costs("cap", &it.cap), limit("power", Some(it.power))],
        ),
        Structure::Filter(it) => {
            let (cap, scale) = (costs("cap", &it.cap), costs("scale", &it.scale));
            keywords(py, [costs("filter", &it.filter), cap, scale, limit("max_step", it.max_step)])
        }
        Structure::LabelCosts(it) => keywords(py, [costs("costs", &it.costs)]),
        Structure::Patterns(it) => {
            let labels = it.patterns.as_slice().expect("C order");
            let patterns = ("patterns", export(py, it.patterns.shape(), labels));
            keywords(py, [patterns, costs("costs", &it.costs), costs("default", &it.default)])
        }
        Structure::PnPotts(it) => {
            keywords(py, [costs("costs", &it.costs), costs("default", &it.default)])
        }
        Structure::Polynomial(it) => {
            let degree = ("degree", it.degree.into_bound_py_any(py));
            keywords(py, [degree, costs("penalty", &it.penalty), limit("max_step", it.max_step)])
        }
        Structure::Potts(it) => keywords(py, [costs("penalty", &it.penalty)]),
        Structure::RobustPnPotts(it) => {
            let truncation = costs("truncation", &it.truncation);
            keywords(py, [costs("costs", &it.costs), costs("default", &it.default), truncation])
        }
        Structure::Seam(it) => keywords(
            py,
            [costs("scale", &it.scale), costs("cap", &it.cap), costs("penalty", &it.penalty)],
        ),
        Structure::Table(it) => {
            keywords(py, [("costs", export_numbers(py, it.shape(), it.entries()))])
        }
        Structure::ValuePotts(it) => {
            keywords(py, [costs("penalty", &it.penalty), ("by_value", true.into_bound_py_any(py))])
        }
    }
}
