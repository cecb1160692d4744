//! Telling in milliseconds that a large model is too wide to eliminate, from one part of it.

use std::collections::HashMap;

use crate::base::threads::Interrupt;
use crate::model::Model;
use crate::model::cliques::Cliques;
use crate::network::sums::{Lists, Meter, Metered, Mixed, is_hopeless};

/// This many nodes of a grid are a diamond 32 wide, which even two labels cannot afford.
const PART: usize = 2048;
/// A larger listed clique may become an automaton, which is thinner than its members make it seem.
const DENSE_CLIQUE: usize = 4;

/// Whether a large model is seen to need more than `budget` entries, or there is no time to look.
pub fn is_wide(model: &Model, budget: f64, interrupt: &Interrupt) -> bool {
    let meter = &mut Meter::new(interrupt, u64::MAX);
    model.node_count() > PART
        && (model.index_cliques(interrupt).is_err()
            || has_wide_square(model, budget)
            || has_wide_part(model, budget, meter).unwrap_or(true))
}

/// Whether a clique's members will be neighbours in the tables.
fn is_dense(cliques: &Cliques, clique: usize) -> bool {
    let is_grid = matches!(cliques, Cliques::Window(_)) && cliques.count() > PART;
    is_grid || cliques.size_of(clique) <= DENSE_CLIQUE
}

/// Whether the middle of the grid is a whole square of neighbours, every order of which has a
/// bucket with as many nodes as its side. Most images are settled here, in microseconds.
fn has_wide_square(model: &Model, budget: f64) -> bool {
    let (shape, width) = (model.shape(), model.labels());
    let side = budget.log(width.max(2) as f64) as usize + 1;
    let mut axes = (model.batch_axes()..shape.len()).filter(|&axis| shape[axis] > side + 1);
    let Some(axes) = axes.next().zip(axes.next()) else { return false };
    let steps = [axes.0, axes.1].map(|axis| shape[axis + 1..].iter().product::<usize>());
    let corner = middle(model) as usize - side / 2 * (steps[0] + steps[1]);
    let (incidence, mut row, mut buffer) = (model.incidence(), vec![0.0; width], Vec::new());
    (0..side * side).map(|at| corner + at / side * steps[0] + at % side * steps[1]).all(|node| {
        let mut missing = steps.map(|step| Some((node + step) as u32));
        incidence.around(node as u32, |term, clique| {
            let cliques = &model.terms[term].cliques;
            if is_dense(cliques, clique) {
                let members = cliques.members(clique, &mut buffer);
                missing = missing.map(|next| next.filter(|next| !members.contains(next)));
            }
        });
        model.nodes.write_costs(node as u32, &mut row);
        missing == [None; 2] && width > 1 && row.iter().all(|cost| cost.is_finite())
    })
}

fn middle(model: &Model) -> u32 {
    model.shape().iter().fold(0, |index, size| index * size + size / 2) as u32
}

/// Whether the nodes nearest to the middle one have no order within the budget.
fn has_wide_part(model: &Model, budget: f64, meter: &mut Meter) -> Metered<bool> {
    let mut row = vec![0.0; model.labels()];
    let mut choices = |node| {
        model.nodes.write_costs(node, &mut row);
        row.iter().filter(|cost| cost.is_finite()).count()
    };
    let middle = middle(model);
    let mut nearest = (middle..model.node_count() as u32).chain((0..middle).rev());
    let Some(first) = nearest.find(|&node| choices(node) > 1) else { return Ok(false) };
    let (mut nodes, mut counts, mut scopes) = (vec![first], vec![choices(first)], Lists::default());
    let mut places = HashMap::<u32, u32, Mixed>::from_iter([(first, 0)]);
    let (incidence, mut buffer, mut scope) = (model.incidence(), Vec::new(), Vec::new());
    for place in 0..PART {
        let Some(&node) = nodes.get(place) else { break };
        let mut work = 0;
        incidence.around(node, |term, clique| {
            let cliques = &model.terms[term].cliques;
            if !is_dense(cliques, clique) {
                return;
            }
            scope.clear();
            for &member in cliques.members(clique, &mut buffer) {
                work += 30;
                if nodes.len() < PART && !places.contains_key(&member) && choices(member) > 1 {
                    places.insert(member, nodes.len() as u32);
                    nodes.push(member);
                    counts.push(choices(member));
                }
                scope.extend(places.get(&member));
            }
            if scope.iter().all(|&other| other as usize >= place) {
                scopes.push(&scope);
            }
        });
        meter.spend(work)?;
    }
    is_hopeless(&counts, &scopes, budget, meter)
}
