//! Telling in milliseconds that a large model is too wide to eliminate, from one part of it.

use std::collections::HashMap;

use crate::model::Model;
use crate::model::cliques::Cliques;
use crate::network::sums::{Lists, Meter, Metered, Mixed, is_hopeless};

/// This many nodes of a grid are a diamond 32 wide, which even two labels cannot afford.
const PART: usize = 2048;
/// A larger listed clique may become an automaton, which is thinner than its members make it seem.
const DENSE_CLIQUE: usize = 4;

/// Whether the part around the middle node already needs more than `budget` entries.
pub fn is_wide(model: &Model, budget: f64, meter: &mut Meter) -> Metered<bool> {
    let mut row = vec![0.0; model.labels()];
    let mut choices = |node| {
        model.nodes.write_costs(node, &mut row);
        row.iter().filter(|cost| cost.is_finite()).count()
    };
    let middle = model.shape().iter().fold(0, |index, size| index * size + size / 2) as u32;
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
            let is_grid = matches!(cliques, Cliques::Window(_)) && cliques.count() > PART;
            if cliques.size_of(clique) > DENSE_CLIQUE && !is_grid {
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
