//! A model as the Python arguments that build it, for pickling.

use numpy::Element;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};

use super::arrays::{Object, export, export_costs};
use super::potential;
use crate::Model;
use crate::model::cliques::{Cliques, Listed};
use crate::model::nodes::Nodes;
use crate::model::unary::Unary;
use crate::model::vectors::Numbers;

pub fn of_model<'py>(py: Python<'py>, model: &Model) -> PyResult<Bound<'py, PyDict>> {
    let terms = model.terms.iter().map(|term| {
        let weights = ("weights", export_costs(py, &term.weights));
        let placement = keywords(
            py,
            [placement(py, term.unshrunk.as_ref().unwrap_or(&term.cliques), &model.nodes), weights],
        )?;
        Ok((term.potential.name(), potential::arguments(py, term.structure())?, placement))
    });
    // A free node's marker becomes -1.
    let fixed: &[i32] = bytemuck::cast_slice(&model.nodes.fixed);
    keywords(
        py,
        [
            ("nodes", nodes(py, model).map(Bound::into_any)),
            ("terms", terms.collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)),
            ("fixed", optional(py, model.shape(), fixed)),
            ("calls", (&model.calls).into_bound_py_any(py)),
            ("names", model.names().zip(model.label_names()).into_bound_py_any(py)),
            ("constant", model.constant.into_bound_py_any(py)),
            ("ceiling", model.ceiling.into_bound_py_any(py)),
        ],
    )
}

fn nodes<'py>(py: Python<'py>, model: &Model) -> PyResult<Bound<'py, PyDict>> {
    let (nodes, full) = (&model.nodes, model.unary_shape());
    let unary = match &*nodes.unary {
        Unary::Single(costs) => export(py, &full, costs),
        Unary::Double(costs) => export(py, &full, costs),
        Unary::Ragged(rows) => export(py, &full, &rows.padded()?),
    };
    let values = &nodes.domain.values;
    let rows = if values.is_shared() { &full[full.len() - 1..] } else { &full };
    keywords(
        py,
        [
            ("unary", unary),
            ("values", optional(py, rows, if values.is_default { &[] } else { &values.data })),
            ("vectors", vectors(py, model)),
            ("mask", optional(py, model.shape(), &nodes.mask)),
            ("batch_axes", model.batch_axes().into_bound_py_any(py)),
            ("label_counts", optional(py, model.shape(), &nodes.domain.counts)),
        ],
    )
}

fn vectors<'py>(py: Python<'py>, model: &Model) -> Object<'py> {
    let (domain, points) = (&model.nodes.domain, model.nodes.domain.points());
    let nodes = if points.is_shared() { &[] } else { model.shape() };
    let shape = [nodes, &[domain.labels, points.dims]].concat();
    match domain.vectors {
        Some(_) => export_numbers(py, &shape, points.data),
        None => Ok(py.None().into_bound(py)),
    }
}

pub fn export_numbers<'py>(py: Python<'py>, shape: &[usize], numbers: Numbers) -> Object<'py> {
    match numbers {
        Numbers::Single(data) => export(py, shape, data),
        Numbers::Double(data) => export(py, shape, data),
    }
}

fn placement<'py>(
    py: Python<'py>,
    cliques: &Cliques,
    nodes: &Nodes,
) -> (&'static str, Object<'py>) {
    match cliques {
        Cliques::Window(window) => ("offsets", (&window.members).into_bound_py_any(py)),
        Cliques::Listed(Listed { grid, size: Some(size), members, .. }) => {
            // Two large cliques would look like a transposed edge list.
            let grid = if *grid == [2] { &[1, 2] } else { &grid[..] };
            ("cliques", export(py, &[grid, &[*size]].concat(), members))
        }
        Cliques::Listed(regions) => {
            ("segments", export(py, &nodes.domain.shape, &segment_ids(regions, nodes)))
        }
    }
}

/// A region that the mask has emptied keeps its number by being given a masked node of its image,
/// or of one that comes in the same order.
fn segment_ids(regions: &Listed, nodes: &Nodes) -> Vec<i32> {
    let mut ids = vec![-1; nodes.domain.nodes()];
    let mut masked = (0..ids.len() as u32).filter(|&node| nodes.is_masked(node));
    let (size, mut image) = (nodes.domain.nodes_per_image() as u32, 0);
    for region in 0..regions.starts.len() - 1 {
        let members = regions.members(region);
        image = members.first().map_or(image, |node| node / size);
        let stand_in =
            if members.is_empty() { masked.find(|node| node / size >= image) } else { None };
        members.iter().chain(&stand_in).for_each(|&node| ids[node as usize] = region as i32);
    }
    ids
}

pub fn keywords<'py, const N: usize>(
    py: Python<'py>,
    items: [(&str, Object<'py>); N],
) -> PyResult<Bound<'py, PyDict>> {
    let items = items.into_iter().map(|(name, value)| Ok((name, value?)));
    items.collect::<PyResult<Vec<_>>>()?.into_py_dict(py)
}

fn optional<'py, T: Element>(py: Python<'py>, shape: &[usize], data: &[T]) -> Object<'py> {
    if data.is_empty() { Ok(py.None().into_bound(py)) } else { export(py, shape, data) }
}
