//! Finding `AllDifferent` where it is written as one count for each label, or as forbidden pairs.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::base::error::Result;
use crate::base::threads::Interrupt;
use crate::model::Model;
use crate::model::cliques::{Cliques, Listed};
use crate::model::costs::Costs;
use crate::model::nodes::Label;
use crate::model::potential::{AllDifferent, Structure};
use crate::model::term::Term;

/// The most entries to look at in a potential that does not store them.
const MAX_UNSTORED: usize = 1 << 24;

/// Sorted sets of nodes, each with its free label.
type Groups = Vec<(Vec<u32>, Option<Label>)>;

/// Returns whether any terms were replaced. Each kind is replaced in full or not at all.
pub fn gather(model: &mut Model, interrupt: &Interrupt) -> Result<bool> {
    let mut has_changed = false;
    for find in [in_counts, in_pairs] {
        let Some((replaced, mut groups)) = find(model, interrupt) else { continue };
        let mut indices = 0..;
        model
            .terms
            .retain(|_| indices.next().is_some_and(|at| replaced.binary_search(&at).is_err()));
        groups.sort_unstable_by(|a, b| (a.1, &a.0).cmp(&(b.1, &b.0)));
        for alike in groups.chunk_by(|a, b| a.1 == b.1) {
            let members = alike.iter().map(|(members, _)| members.len()).sum();
            let mut listed = Listed::with_room(vec![alike.len()], members)?;
            alike.iter().for_each(|(members, _)| listed.push(members.iter().copied()));
            let (potential, cliques) =
                (AllDifferent::new(alike[0].1).into(), Cliques::Listed(listed));
            model.terms.push(Arc::new(Term::placed(
                potential,
                cliques,
                Costs::from(1.0),
                &model.nodes,
            )?));
        }
        has_changed = true;
    }
    Ok(has_changed)
}

/// The terms that allow each label at most once, if every set of nodes has one for all labels, or
/// for all but one.
fn in_counts(model: &Model, interrupt: &Interrupt) -> Option<(Vec<usize>, Groups)> {
    let labels = model.labels();
    // For each set: the labels that it allows once, and whether it demands any.
    let mut sets = FxHashMap::<Vec<u32>, (Vec<Label>, bool)>::default();
    let (mut replaced, mut buffer) = (Vec::new(), Vec::new());
    for (index, term) in model.terms.iter().enumerate().filter(|_| labels > 2) {
        let Structure::Count(count) = term.structure() else { continue };
        let cliques = (0..term.cliques.count()).filter(|&clique| term.weights.at(clique) != 0.0);
        let allows_one = |clique: usize| match &count.costs.row(clique)
            [..=term.cliques.size_of(clique)]
        {
            [0.0 | f64::INFINITY, 0.0, more @ ..] => more.iter().all(|&cost| cost == f64::INFINITY),
            _ => false,
        };
        if term.summary.forbids && cliques.clone().all(allows_one) {
            replaced.push(index);
            for clique in cliques {
                (clique % 1024 != 0 || !interrupt.is_due()).then_some(())?;
                let mut members = term.cliques.members(clique, &mut buffer).to_vec();
                members.sort_unstable();
                let (limited, demands) = sets.entry(members).or_default();
                limited.push(count.label);
                *demands |= count.costs.row(clique)[0] > 0.0;
            }
        }
    }
    let group = |(members, (mut limited, demands)): (Vec<u32>, (Vec<Label>, bool))| {
        limited.sort_unstable();
        limited.dedup();
        let free = (0..labels as Label).find(|label| limited.binary_search(label).is_err());
        // With as many nodes as labels, each label is taken anyway.
        let is_implied = !demands || free.is_none() && members.len() == labels;
        (limited.len() + 1 >= labels && is_implied).then_some((members, free))
    };
    let groups = sets.into_iter().map(group).collect::<Option<Groups>>()?;
    (!groups.is_empty()).then_some((replaced, groups))
}

/// The terms that do nothing but forbid pairs to be equal, if their pairs make complete graphs.
fn in_pairs(model: &Model, interrupt: &Interrupt) -> Option<(Vec<usize>, Groups)> {
    let (mut replaced, mut pairs, mut frees) = (Vec::new(), Vec::new(), Vec::new());
    for (index, term) in model.terms.iter().enumerate() {
        let Some(free) = free_label(term, interrupt) else { continue };
        replaced.push(index);
        frees.push(free);
        term.cliques.for_each(0..term.cliques.count(), |clique, members| {
            if term.weights.at(clique) != 0.0 {
                pairs.push((members[0].min(members[1]), members[0].max(members[1])));
            }
        });
    }
    frees.dedup();
    let [free] = frees[..] else { return None };
    pairs.sort_unstable();
    pairs.dedup();
    // The first node of a complete graph is paired with all others, and nothing else is left over.
    let (mut groups, mut leaders) = (Groups::new(), vec![None; model.node_count()]);
    for own in pairs.chunk_by(|a, b| a.0 == b.0) {
        let first = own[0].0;
        if leaders[first as usize].is_none() {
            let members = Vec::from_iter([first].into_iter().chain(own.iter().map(|pair| pair.1)));
            let is_new = |&node: &u32| leaders[node as usize].replace(first).is_none();
            members.iter().all(is_new).then_some(())?;
            groups.push((members, free));
        }
        own.iter().all(|pair| leaders[pair.1 as usize] == leaders[first as usize]).then_some(())?;
    }
    let complete = groups.iter().map(|(members, _)| members.len() * (members.len() - 1) / 2);
    let is_worth_it = groups.iter().any(|(members, _)| members.len() > 2);
    (complete.sum::<usize>() == pairs.len() && is_worth_it).then_some((replaced, groups))
}

/// If every clique of a term is a pair that must differ, at no other cost: the label that both may
/// take nevertheless, if there is one.
fn free_label(term: &Term, interrupt: &Interrupt) -> Option<Option<Label>> {
    let (labels, is_listed) = (term.domain.labels, matches!(term.cliques, Cliques::Listed(_)));
    let distinct = if term.potential.is_shared() { 1 } else { term.cliques.count() };
    let is_affordable = match term.structure() {
        Structure::Table(_) => true,
        Structure::Patterns(_) | Structure::PnPotts(_) | Structure::AllDifferent(_) => {
            distinct.saturating_mul(labels * labels) <= MAX_UNSTORED
        }
        _ => false,
    };
    let is_pairs = is_listed && term.cliques.size() == Some(2) && term.cliques.count() > 0;
    (is_pairs && term.summary.forbids && is_affordable && !term.domain.is_ragged()).then_some(())?;
    let (mut free, mut buffer, all) = (None, Vec::new(), 0..labels as Label);
    for index in 0..distinct {
        (!interrupt.is_due()).then_some(())?;
        let clique = term.clique(index, term.cliques.members(index, &mut buffer));
        let cost = |a: Label, b: Label| term.potential.cost(&clique, &[a, b]);
        let free =
            *free.get_or_insert_with(|| all.clone().find(|&label| cost(label, label) == 0.0));
        let expected = |a, b| if a == b && Some(a) != free { f64::INFINITY } else { 0.0 };
        all.clone().all(|a| all.clone().all(|b| cost(a, b) == expected(a, b))).then_some(())?;
    }
    free
}
