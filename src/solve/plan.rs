//! All routing: which subsolvers a model gets, in which order. It reads the presolved model and the
//! options, and nothing else.

use super::subsolvers::*;
use super::tuning::moves::{LEAST_COSTS, MANY_LABELS, PERSISTENT_LABELS, PERSISTENT_MASK};
use super::tuning::routing::*;
use super::{Decomposition, Method, Options};
use crate::model::Model;
use crate::model::cliques::Cliques;
use crate::model::potential::Structure;
use crate::model::term::Term;
use crate::moves;
use crate::slave::Family;

pub type Plan<'a> = Vec<Box<dyn Subsolver<'a> + 'a>>;

/// The subsolvers that apply. Where several claim the next step, the earlier one gets it.
pub fn plan<'a>(model: &'a Model, options: &Options) -> Plan<'a> {
    let mut plan = Plan::new();
    match (options.method, options.decomposition) {
        (Method::Subgradient, _) => add(&mut plan, SubgradientMaster::default()),
        (Method::MinMarginals, _) => add(&mut plan, Averaging::default()),
        // Every bound must come from the named relaxation.
        (Method::Auto, Decomposition::Strips | Decomposition::Cliques) => {
            add(&mut plan, Ascent::default());
            add(&mut plan, Reinforcement::default());
        }
        (Method::Auto, Decomposition::Auto) => {
            add_if(&mut plan, (model.labels() == 2).then(MinimumCut::default));
            add_if(&mut plan, Constrained::assignment(model));
            add_if(&mut plan, Constrained::flow(model));
            add_if(&mut plan, MultiplierSearch::new(model));
            if let Some(need) = need_for_moves(model) {
                let is_weak = need == Need::WeakUnaries;
                add_if(
                    &mut plan,
                    (!is_weak && suits_persistency(model)).then(Persistency::default),
                );
                add(&mut plan, CoarseToFine::new(need));
                add_if(&mut plan, is_weak.then(Balloons::default));
                add(&mut plan, Descent(need));
                add(&mut plan, Flows::default());
            }
            add_if(&mut plan, entries_for_tables(model).map(Tables::new));
            add(&mut plan, Elimination::default());
            add(&mut plan, Core::default());
            add(&mut plan, Ascent::default());
            add(&mut plan, Reinforcement::default());
        }
    }
    plan
}

fn add<'a>(plan: &mut Plan<'a>, subsolver: impl Subsolver<'a> + 'a) {
    plan.push(Box::new(subsolver));
}

fn add_if<'a>(plan: &mut Plan<'a>, subsolver: Option<impl Subsolver<'a> + 'a>) {
    subsolver.into_iter().for_each(|subsolver| add(plan, subsolver));
}

/// Whether the solve starts on the caller's thread.
pub fn is_serial(model: &Model) -> bool {
    model.node_count() * model.labels() <= SERIAL_COSTS
}

fn is_listed(term: &Term) -> bool {
    matches!(term.cliques, Cliques::Listed(_))
}

/// How soon a model needs graph-cut moves, if they apply.
fn need_for_moves(model: &Model) -> Option<Need> {
    let is_slow_on_chains = |term: &Term| match term.structure() {
        Structure::LabelCosts(_) | Structure::ValuePotts(_) => true,
        // A list with a table for each clique goes to the table engine, which is quicker still.
        Structure::Table(_) if is_listed(term) && !term.potential.is_shared() => false,
        Structure::Table(_) | Structure::Seam(_) => model.labels() >= MANY_LABELS,
        Structure::Distance(_) => model.labels() >= MANY_LABELS && term.domain.vectors.is_some(),
        _ => false,
    };
    let links = |term: &Term| term.cliques.memberships().saturating_sub(term.cliques.count());
    // Chains and the table engine solve a forest outright.
    let has_cycles =
        model.terms.iter().map(|term| links(term)).sum::<usize>() >= model.node_count();
    let has_fees =
        model.terms.iter().any(|term| matches!(term.structure(), Structure::LabelCosts(_)));
    let is_large = model.node_count() * model.labels() >= LEAST_COSTS && (has_cycles || has_fees);
    (model.labels() > 1 && moves::applies(model)).then(|| match is_large {
        true if moves::has_weak_unaries(model) => Need::WeakUnaries,
        true if model.terms.iter().any(|term| is_slow_on_chains(term)) => Need::First,
        _ => Need::Later,
    })
}

/// Whether a cut for each label is likely to beat the chains: on a large Potts model with few labels
/// and many masked nodes, which chains pass through and cuts leave out.
fn suits_persistency(model: &Model) -> bool {
    let is_potts = |term: &Term| {
        matches!(term.structure(), Structure::Potts(_)) && term.cliques.size() == Some(2)
    };
    let masked = || model.nodes.mask.iter().filter(|&&is_in| !is_in).count();
    (3..=PERSISTENT_LABELS).contains(&model.labels())
        && PERSISTENT_MASK * masked() >= model.node_count()
        && model.node_count() * model.labels() >= LEAST_COSTS
        && model.terms.iter().all(|term| is_potts(term) && !term.summary.negative_weights)
}

/// How many table entries the model may take to go to the table engine whole. Nothing if the chains
/// come first.
fn entries_for_tables(model: &Model) -> Option<usize> {
    let (terms, nodes) = (|| model.terms.iter(), model.node_count());
    let total = |size: fn(&Term) -> usize| terms().map(|term| size(term)).sum::<usize>();
    let (costs, cliques) = (model.nodes.domain.total_labels(), total(|term| term.cliques.count()));
    let links = total(|term| term.cliques.memberships().saturating_sub(term.cliques.count()));
    let stored = total(|term| match term.structure() {
        Structure::Table(table) => table.entries().len(),
        _ => 0,
    });
    let has_patterns = terms().any(|term| matches!(term.structure(), Structure::Patterns(_)));
    let is_hard = HARD_CLIQUES * total(|term| term.summary.forbidding) > cliques
        || model.ceiling.is_finite() && has_patterns;
    let is_padded = nodes * model.labels() > MAX_PADDING * costs;
    // So few links make a forest, or nearly one.
    let is_sparse = links < nodes;
    // One window along a signal is a single strip, which is solved exactly in one pass.
    let is_strip = model.shape().contains(&nodes)
        && nodes > SHORT_SIGNAL
        && matches!(&model.terms[..], [term] if Family::allows_strips(term));
    let allowed = match terms().all(|term| is_listed(term)) {
        false if is_strip => return None,
        _ if is_padded || terms().any(|term| is_wide_constraint(term)) => {
            MAX_ENTRIES + costs + 2 * stored
        }
        true if is_hard || is_sparse => MAX_ENTRIES + costs + 2 * stored,
        true if stored > 0 => TINY_ENTRIES + costs + 2 * stored,
        _ if costs + links <= TINY_ENTRIES => TINY_ENTRIES,
        _ => return None,
    };
    let dense: f64 = terms().map(|term| dense_entries(term)).sum();
    (dense <= allowed as f64).then_some(allowed)
}

/// Whether a term rules out labellings of many nodes at once, of which the dual can make nothing.
fn is_wide_constraint(term: &Term) -> bool {
    match term.structure() {
        Structure::AllDifferent(_) => true,
        Structure::Patterns(_) => {
            term.summary.exceeds_default && term.cliques.largest() > WIDE_CLIQUE
        }
        _ => false,
    }
}

/// The entries of a term that has neither tables nor few patterns, and so is far quicker as slaves
/// unless its cliques are small.
fn dense_entries(term: &Term) -> f64 {
    if term.potential.is_sparse()
        || matches!(term.structure(), Structure::Table(_) | Structure::AllDifferent(_))
    {
        return 0.0;
    }
    let size = |clique| (term.domain.labels as f64).powi(term.cliques.size_of(clique) as i32);
    let sizes = (0..term.cliques.count()).map(size);
    sizes
        .map(|size| if size > MAX_DENSE_TABLE && !term.is_count() { f64::INFINITY } else { size })
        .sum()
}
