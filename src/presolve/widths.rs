//! Shortening the label axis where nearly all nodes have few labels.
//!
//! Chains pad every node to the most labels, and a cut needs two. So labels that are forbidden at the
//! end of a row are dropped, and a *wide* node keeps only its best responses: for each labelling of
//! its neighbours, one cheapest label. Some optimum has only those.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::sync::Arc;

use ndarray::{Array2, ArrayD, ArrayViewD};

use super::parameters::{arrays, rebuilt};
use crate::base::error::Result;
use crate::base::memory::zeroed;
use crate::base::number::cheapest;
use crate::base::threads::Interrupt;
use crate::model::Model;
use crate::model::costs::Costs;
use crate::model::incidence::Incidence;
use crate::model::nodes::Label;
use crate::model::placement::Placement;
use crate::model::potential::{Structure, Table, all_tuples};
use crate::model::term::Term;

/// With fewer unary costs than this, the padding takes less time than removing it.
const LEAST_COSTS: usize = 1 << 16;
/// One node in this many may be wide. A sample of that size usually holds at most two.
const RARE: usize = 256;
/// The most cliques' costs to evaluate for the best responses of one node, and of all.
const MAX_EVALUATIONS: [f64; 2] = [4e6, 3e7];

/// The labels that each wide node keeps.
pub type Kept = BTreeMap<u32, Vec<Label>>;

/// A model with at most half the labels, and the labels that its renumbered nodes had. `start` is
/// changed only if there is one.
pub fn narrow(
    model: &Model,
    start: &mut [Label],
    interrupt: &Interrupt,
) -> Result<Option<(Model, Kept)>> {
    let (nodes, labels) = (model.node_count(), model.labels());
    if nodes * labels < LEAST_COSTS || labels < 4 || !model.terms.iter().all(|term| can_crop(term))
    {
        return Ok(None);
    }
    let count = |node: u32| {
        let is_allowed = |&label: &Label| model.nodes.cost(node, label) < f64::INFINITY;
        (0..model.nodes.domain.count(node) as Label).rfind(is_allowed).map_or(1, |last| last + 1)
    };
    let sample = (0..nodes as u32).step_by(nodes.div_ceil(RARE) | 1);
    if sample.filter(|&node| 2 * count(node) as usize > labels).nth(2).is_some() {
        return Ok(None);
    }
    let mut counts = Vec::from_iter((0..nodes as u32).map(count));
    let width =
        *counts.clone().select_nth_unstable(nodes - 1 - nodes.div_ceil(RARE).min(nodes - 1)).1;
    let wide = Vec::from_iter((0..nodes as u32).filter(|&node| counts[node as usize] > width));
    model.index_cliques(&Interrupt::default())?;
    let (incidence, mut improved) = (model.incidence(), start.to_vec());
    let Some(kept) = best_responses(model, &incidence, &wide, &mut improved, interrupt) else {
        return Ok(None);
    };
    for (&node, kept) in &kept {
        counts[node as usize] = kept.len() as u32;
        improved[node as usize] =
            kept.partition_point(|&label| label < improved[node as usize]) as Label;
    }
    if 2 * counts.iter().copied().fold(1, u32::max) as usize > labels {
        return Ok(None);
    }
    let narrowed = narrowed(model, &incidence, &counts, &kept)?;
    start.copy_from_slice(&improved);
    Ok(Some((narrowed, kept)))
}

/// Whether dropping the last labels leaves the costs of the others as they are.
fn can_crop(term: &Term) -> bool {
    match term.structure() {
        Structure::Potts(_) | Structure::PnPotts(_) | Structure::Table(_) => true,
        Structure::Filter(_) => term.domain.values.is_default,
        _ => false,
    }
}

/// Also gives each wide node its best response in `start`. Nothing if that is too much work.
fn best_responses(
    model: &Model,
    incidence: &Incidence,
    wide: &[u32],
    start: &mut [Label],
    interrupt: &Interrupt,
) -> Option<Kept> {
    let (mut kept, mut evaluations, mut buffer) = (Kept::new(), 0.0, Vec::new());
    for &node in wide {
        let (mut cliques, mut scope) = (Vec::new(), Vec::new());
        incidence.around(node, |term, clique| {
            let members = model.terms[term].cliques.members(clique, &mut buffer).to_vec();
            scope.extend(members.iter().filter(|&&member| member != node));
            cliques.push((&model.terms[term], clique, members));
        });
        scope.sort_unstable();
        scope.dedup();
        let allowed = |node: u32| {
            let all = 0..model.nodes.domain.count(node) as Label;
            let finite =
                || all.filter(|&label| model.nodes.cost(node, label) < f64::INFINITY).collect();
            kept.get(&node).cloned().unwrap_or_else(finite)
        };
        let (own, choices): (Vec<Label>, Vec<Vec<Label>>) =
            (allowed(node), scope.iter().map(|&other| allowed(other)).collect());
        let counts = Vec::from_iter(choices.iter().map(Vec::len));
        let work = counts
            .iter()
            .fold((own.len() * cliques.len()) as f64, |work, &count| work * count as f64);
        evaluations += work;
        if work > MAX_EVALUATIONS[0] || evaluations > MAX_EVALUATIONS[1] || interrupt.is_due() {
            return None;
        }
        let mut tuple = Vec::new();
        let mut respond = |label_of: &dyn Fn(usize) -> Label| {
            let total = |&label: &Label| {
                let costs = cliques.iter().map(|(term, clique, members)| {
                    tuple.clear();
                    tuple.extend(
                        members
                            .iter()
                            .map(|member| scope.binary_search(member).map_or(label, label_of)),
                    );
                    term.cost(*clique, members, &tuple)
                });
                costs.sum::<f64>() + model.nodes.cost(node, label)
            };
            own[cheapest(&Vec::from_iter(own.iter().map(total)))]
        };
        let mut responses = BTreeSet::new();
        let _ = all_tuples(&counts, &mut |picks| {
            responses.insert(respond(&|place| choices[place][picks[place] as usize]));
            ControlFlow::Continue(())
        });
        start[node as usize] = respond(&|place| start[scope[place] as usize]);
        kept.insert(node, responses.into_iter().collect());
    }
    Some(kept)
}

/// The cliques of the wide nodes become tables, since their labels have other numbers.
fn narrowed(model: &Model, incidence: &Incidence, counts: &[u32], kept: &Kept) -> Result<Model> {
    let labels = counts.iter().copied().fold(1, u32::max) as usize;
    let old_label =
        |node: u32, label: Label| kept.get(&node).map_or(label, |kept| kept[label as usize]);
    let mut unary = zeroed("the unary costs", counts.len() * labels)?;
    for ((row, &count), node) in unary.chunks_exact_mut(labels).zip(counts).zip(0..) {
        for (cost, label) in row.iter_mut().zip(0..) {
            *cost = if label < count {
                model.nodes.cost(node, old_label(node, label))
            } else {
                f64::INFINITY
            };
        }
    }
    let unary = ArrayViewD::from_shape([model.shape(), &[labels]].concat(), &unary);
    let mut narrowed = Model::new(unary.expect("a row per node"))?;
    narrowed.ceiling = model.ceiling;
    let counts_view = ArrayViewD::from_shape(model.shape(), counts).expect("one per node");
    // Rows are padded with infinity, so only tables with short axes need the counts.
    if model.nodes.domain.is_ragged() {
        narrowed = narrowed.with_label_counts(counts_view)?;
    }
    let mut touched = BTreeSet::new();
    for &node in kept.keys() {
        incidence.around(node, |term, clique| _ = touched.insert((term, clique)));
    }
    for (index, term) in model.terms.iter().enumerate() {
        let weight =
            |clique| if touched.contains(&(index, clique)) { 0.0 } else { term.weights.at(clique) };
        let weights = Costs::of_cliques((0..term.cliques.count()).map(weight))?;
        let arrays = arrays(term.structure())?.into_iter().map(|array| array.cropped(labels));
        let potential = rebuilt(term.structure(), arrays.collect::<Result<_>>()?);
        narrowed.terms.push(Arc::new(Term::placed(
            potential,
            term.cliques.clone(),
            weights,
            &narrowed.nodes,
        )?));
    }
    let mut buffer = Vec::new();
    for (term, clique) in touched {
        let (term, domain) = (&model.terms[term], &narrowed.nodes.domain);
        let members = term.cliques.members(clique, &mut buffer);
        let axes = Vec::from_iter(members.iter().map(|&node| domain.count(node)));
        let table = ArrayD::from_shape_fn(axes, |at| {
            let old = |(place, &node): (usize, &u32)| {
                (at[place] < counts[node as usize] as usize)
                    .then(|| old_label(node, at[place] as Label))
            };
            // A label past a node's count is forbidden by its unary cost.
            let tuple: Option<Vec<Label>> = members.iter().enumerate().map(old).collect();
            tuple.map_or(f64::INFINITY, |tuple| term.cost(clique, members, &tuple))
        });
        let scope = Array2::from_shape_fn((1, members.len()), |(_, place)| members[place]);
        narrowed.add(Table::new(table), Placement::cliques(scope.view()))?;
    }
    super::merge::merge(&mut narrowed, &Interrupt::default())?;
    Ok(narrowed)
}
