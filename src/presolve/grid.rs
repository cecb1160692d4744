//! Finding the grid on which listed cliques lie, as after a trip through a file.
//!
//! Windows store no scopes and are solved as whole rows and columns, in tiles that share a schedule.

use std::sync::Arc;

use super::parameters::gathered;
use crate::base::error::Result;
use crate::base::memory::reserved;
use crate::base::threads::Interrupt;
use crate::model::Model;
use crate::model::cliques::{Cliques, Listed, Window};
use crate::model::domain::Domain;
use crate::model::nodes::Nodes;
use crate::model::potential::Structure;
use crate::model::term::Term;

/// A smaller model is solved in milliseconds however it is placed.
const LEAST_NODES: usize = 1 << 12;
/// Up to this many entries in tables of their own, the table engine proves more than the chains.
const TABLE_ENGINE: usize = 1 << 21;
/// A 26-neighbourhood given in both directions has this many stencils. A mesh shows more at once.
const MAX_STENCILS: usize = 26;
const MAX_MEMBERS: usize = 27;
/// A narrower grid is a signal with long-range terms.
const LEAST_SIDE: usize = 4;
/// One clique in this many may stay listed, such as those that wrap around.
const STRAY: usize = 16;

/// A term's cliques, sorted by their members' distances from the first node.
struct Stencils {
    offsets: Vec<Vec<u32>>,
    /// For each of those, the cliques and their first nodes.
    cliques: Vec<Vec<(u32, u32)>>,
}

/// Returns whether the large lists became windows. A list of nodes may then have become a grid.
pub fn lay_on_grid(model: &mut Model, interrupt: &Interrupt) -> Result<bool> {
    let nodes = model.node_count();
    let is_listed = |term: &Term| matches!(term.cliques, Cliques::Listed(_));
    let is_large = |term: &Term| is_listed(term) && term.cliques.count() >= nodes / 4;
    if nodes < LEAST_NODES || !model.terms.iter().any(|term| is_large(term)) {
        return Ok(false);
    }
    let mut sorted = Vec::new();
    for term in &model.terms {
        match is_large(term).then(|| stencils(term, interrupt)).transpose()? {
            Some(None) => return Ok(false),
            stencils => sorted.push(stencils.flatten()),
        }
    }
    let keeps_shape = model.shape().len() > 1 || !model.terms.iter().all(|term| is_listed(term));
    let shapes = if keeps_shape { vec![model.shape().to_vec()] } else { shapes(nodes, &sorted) };
    'shapes: for shape in shapes {
        let mut grid = model.nodes.clone();
        if !keeps_shape {
            grid.domain = Arc::new(Domain { shape, ..(*grid.domain).clone() });
        }
        let mut terms = Vec::new();
        for (term, stencils) in model.terms.iter().zip(&sorted) {
            match stencils
                .as_ref()
                .map(|stencils| windows(term, stencils, &grid, interrupt))
                .transpose()?
            {
                None => terms.push(term.clone()),
                Some(Some(windows)) => terms.extend(windows.into_iter().map(Arc::new)),
                Some(None) => continue 'shapes,
            }
        }
        (model.nodes, model.terms) = (grid, terms);
        return Ok(true);
    }
    Ok(false)
}

/// Nothing unless the cliques have few stencils, and would gain by being windows.
fn stencils(term: &Term, interrupt: &Interrupt) -> Result<Option<Stencils>> {
    let suits_tables = match term.structure() {
        Structure::Table(table) => {
            !term.potential.is_shared() && table.entries().len() <= TABLE_ENGINE
        }
        _ => term.potential.shrinks(),
    };
    let Cliques::Listed(listed @ Listed { size: Some(..=MAX_MEMBERS), .. }) = &term.cliques else {
        return Ok(None);
    };
    if suits_tables || term.summary.forbids || term.domain.is_ragged() {
        return Ok(None);
    }
    let (mut found, mut offsets) =
        (Stencils { offsets: Vec::new(), cliques: Vec::new() }, Vec::new());
    let (is_symmetric, mut last) = (term.potential.is_symmetric(), 0);
    for clique in 0..term.cliques.count() {
        let members = listed.members(clique);
        let first = members.iter().copied().fold(u32::MAX, u32::min);
        offsets.clear();
        offsets.extend(members.iter().map(|node| node - first));
        if is_symmetric {
            offsets.sort_unstable();
        }
        let is_same = |known: &Vec<u32>| known.iter().eq(&offsets);
        if !found.offsets.get(last).is_some_and(is_same) {
            last = found.offsets.iter().position(is_same).unwrap_or(found.offsets.len());
        }
        if last == MAX_STENCILS || clique % (1 << 16) == 0 && interrupt.is_due() {
            return Ok(None);
        }
        if last == found.offsets.len() {
            found.offsets.push(offsets.clone());
            found.cliques.push(Vec::new());
        }
        let cliques = &mut found.cliques[last];
        if cliques.len() == cliques.capacity() && cliques.try_reserve(1).is_err() {
            return Ok(None);
        }
        cliques.push((clique as u32, first));
    }
    Ok(Some(found))
}

/// The images and volumes whose strides are among the offsets.
fn shapes(nodes: usize, sorted: &[Option<Stencils>]) -> Vec<Vec<usize>> {
    let offsets = sorted.iter().flatten().flat_map(|stencils| stencils.offsets.iter().flatten());
    let mut strides = Vec::from_iter(offsets.map(|&offset| offset as usize));
    strides.retain(|&stride| stride >= LEAST_SIDE && nodes.is_multiple_of(stride));
    strides.sort_unstable();
    strides.dedup();
    let shape = |&width: &usize| match strides
        .iter()
        .find(|&&plane| plane >= LEAST_SIDE * width && plane.is_multiple_of(width))
    {
        Some(plane) => vec![nodes / plane, plane / width, width],
        None => vec![nodes / width, width],
    };
    strides.iter().take(3).map(shape).collect()
}

/// The window with these offsets, each read as the shortest step along every axis.
fn window(offsets: &[u32], shape: &[usize]) -> Option<Window> {
    let steps = |&offset: &u32| {
        let (mut rest, mut steps) = (offset as isize, vec![0; shape.len()]);
        for axis in (1..shape.len()).rev() {
            let size = shape[axis] as isize;
            steps[axis] = (rest + (size - 1) / 2) % size - (size - 1) / 2;
            rest = (rest - steps[axis]) / size;
        }
        steps[0] = rest;
        steps
    };
    Window::of_steps(&Vec::from_iter(offsets.iter().map(steps)), shape)
}

/// A window for each common stencil and a list of the other cliques, if those are few.
fn windows(
    term: &Term,
    stencils: &Stencils,
    grid: &Nodes,
    interrupt: &Interrupt,
) -> Result<Option<Vec<Term>>> {
    let (mut terms, mut strays) = (Vec::new(), Vec::new());
    for (offsets, cliques) in stencils.offsets.iter().zip(&stencils.cliques) {
        let positions = |window: &Window| window.grid.iter().product::<usize>();
        // Positions without a clique cost as much as the others.
        let window = window(offsets, &grid.domain.shape)
            .filter(|window| 4 * cliques.len() >= 3 * positions(window));
        let Some(window) =
            window.filter(|_| 4 * cliques.len() >= grid.domain.nodes() && !interrupt.is_due())
        else {
            if STRAY * (strays.len() + cliques.len()) > term.cliques.count() {
                return Ok(None);
            }
            strays.extend(cliques.iter().map(|&(clique, _)| Some((0, clique))));
            continue;
        };
        let mut picks = reserved("the cliques", positions(&window))?;
        picks.resize(positions(&window), None);
        let lead = window.offsets.iter().copied().fold(u32::MAX, u32::min);
        for &(clique, first) in cliques {
            match first.checked_sub(lead).and_then(|corner| window.at_corner(corner)) {
                Some(position) if picks[position].is_none() => picks[position] = Some((0, clique)),
                _ if STRAY * strays.len() > term.cliques.count() => return Ok(None),
                _ => strays.push(Some((0, clique))),
            }
        }
        terms.push(gathered(&[term], &picks, Cliques::Window(window), grid)?);
    }
    if !strays.is_empty() {
        let (mut listed, mut buffer) = (
            Listed::with_room(vec![strays.len()], strays.len() * term.cliques.largest())?,
            Vec::new(),
        );
        for &(_, clique) in strays.iter().flatten() {
            listed.push(term.cliques.members(clique as usize, &mut buffer).iter().copied());
        }
        terms.push(gathered(&[term], &strays, Cliques::Listed(listed), grid)?);
    }
    Ok(Some(terms))
}
