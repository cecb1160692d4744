//! Joining alike terms on listed cliques, as a loop with one `add` for each edge makes them.
//!
//! Engines pay for each term, and string pairs into paths only within one.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::parameters::{are_alike, gathered};
use crate::base::error::Result;
use crate::base::memory::reserved;
use crate::base::threads::Interrupt;
use crate::model::Model;
use crate::model::cliques::{Cliques, Listed};
use crate::model::term::Term;

/// A term with more cliques than this repays its own set-up, and is not worth copying.
const LARGE_TERM: usize = 1 << 16;
/// A term is compared with this many of the latest groups of its kind, to keep the time linear.
const CANDIDATES: usize = 8;

/// Returns whether any terms were joined. A group takes the place of its first term.
pub fn merge(model: &mut Model, interrupt: &Interrupt) -> Result<bool> {
    let is_small = |term: &Term| {
        matches!(term.cliques, Cliques::Listed(_)) && term.cliques.count() <= LARGE_TERM
    };
    if model.terms.iter().filter(|term| is_small(term)).nth(1).is_none() {
        return Ok(false);
    }
    // Kernels are chosen by the signs of a whole term's costs, so one odd clique stays apart.
    let kind = |term: &Term| {
        let signs =
            [term.summary.forbids, term.summary.negative_weights, term.summary.exceeds_default];
        (term.potential.name(), term.cliques.size(), signs)
    };
    let (mut groups, mut of_kind) =
        (Vec::<Vec<&Arc<Term>>>::new(), FxHashMap::<_, Vec<usize>>::default());
    for term in &model.terms {
        let candidates = of_kind.entry(is_small(term).then(|| kind(term))).or_default();
        let fits = |&&group: &&usize| {
            is_small(term) && are_alike(groups[group][0].structure(), term.structure())
        };
        match candidates.iter().rev().take(CANDIDATES).find(fits) {
            Some(&group) => groups[group].push(term),
            None => {
                candidates.push(groups.len());
                groups.push(vec![term]);
            }
        }
    }
    if groups.len() == model.terms.len() || interrupt.is_due() {
        return Ok(false);
    }
    let join = |group: &Vec<&Arc<Term>>| match group[..] {
        [term] => Ok(term.clone()),
        _ => joined(&Vec::from_iter(group.iter().map(|term| &***term)), model).map(Arc::new),
    };
    model.terms = groups.iter().map(join).collect::<Result<_>>()?;
    Ok(true)
}

fn joined(terms: &[&Term], model: &Model) -> Result<Term> {
    let sizes = terms.iter().map(|term| (term.cliques.count(), term.cliques.memberships()));
    let (count, members) = sizes.fold((0, 0), |sum, size| (sum.0 + size.0, sum.1 + size.1));
    let (mut listed, mut picks) =
        (Listed::with_room(vec![count], members)?, reserved("the cliques", count)?);
    for (term, index) in terms.iter().zip(0..) {
        term.cliques.for_each(0..term.cliques.count(), |clique, members| {
            listed.push(members.iter().copied());
            picks.push(Some((index, clique as u32)));
        });
    }
    gathered(terms, &picks, Cliques::Listed(listed), &model.nodes)
}
