//! Finding the Potts and distance terms that were written out as tables, as files must write them.
//!
//! Their kernels take time linear in the labels, and a table's takes quadratic time. Every entry
//! must match exactly.

use std::sync::Arc;

use super::constants::Constant;
use crate::base::error::Result;
use crate::base::threads::Interrupt;
use crate::model::Model;
use crate::model::cliques::Cliques;
use crate::model::costs::Costs;
use crate::model::nodes::Label;
use crate::model::potential::{Distance, Potential, Potts, Structure, TruncatedFilter};
use crate::model::term::Term;

/// A list with fewer nodes is proved sooner by the table engine than by any kernel.
const LEAST_NODES: usize = 1 << 10;
/// With fewer labels, a table's kernel is as quick as a distance's.
const LEAST_LABELS: usize = 8;
/// The most entries to look at in a potential that does not store them.
const MAX_UNSTORED: usize = 1 << 24;

/// `base + min(scale * |a - b|^power, cap)`, where the power 0 stands for Potts.
#[derive(Clone, Copy)]
struct Fit {
    base: f64,
    scale: f64,
    cap: f64,
}

/// Returns whether any term was replaced.
pub fn recognise(
    model: &mut Model,
    constant: &mut Constant,
    interrupt: &Interrupt,
) -> Result<bool> {
    let domain = &model.nodes.domain;
    let has_indices =
        domain.values.is_default && domain.vectors.is_none() && domain.labels >= LEAST_LABELS;
    let powers: &[u32] = if has_indices { &[0, 1, 2] } else { &[0] };
    let mut has_changed = false;
    for term in model.terms.iter_mut().filter(|term| is_candidate(term)) {
        let found = powers.iter().find_map(|&power| Some((power, fits(term, power, interrupt)?)));
        let Some((power, fits)) = found else { continue };
        let column = |part: fn(&Fit) -> f64| Costs::of_cliques(fits.iter().map(part));
        let (scale, cap) = (column(|fit| fit.scale)?, column(|fit| fit.cap)?);
        let potential: Potential = match power {
            0 => Potts::new(cap).into(),
            1 => TruncatedFilter::new([1.0, -1.0], cap).scale(scale).into(),
            _ => Distance::new(scale).cap(cap).power(2.0).into(),
        };
        if fits.iter().any(|fit| fit.base != 0.0) {
            let cliques = (0..term.cliques.count()).zip(fits.iter().cycle());
            cliques.for_each(|(clique, fit)| constant.add(term.weights.at(clique), fit.base));
        }
        (*term, has_changed) = (Arc::new(term.with_potential(potential, &model.nodes)?), true);
    }
    Ok(has_changed)
}

fn is_candidate(term: &Term) -> bool {
    let (domain, is_listed) = (&term.domain, matches!(term.cliques, Cliques::Listed(_)));
    let is_affordable = match term.structure() {
        Structure::Table(_) => true,
        Structure::Patterns(_) | Structure::PnPotts(_) => {
            distinct(term).saturating_mul(domain.labels * domain.labels) <= MAX_UNSTORED
        }
        _ => false,
    };
    is_affordable
        && term.cliques.size() == Some(2)
        && domain.labels > 1
        && !(domain.is_ragged() || term.summary.forbids || term.summary.negative_weights)
        && (!is_listed || domain.nodes() >= LEAST_NODES)
}

fn distinct(term: &Term) -> usize {
    if term.potential.is_shared() { 1 } else { term.cliques.count() }
}

/// A fit for each distinct clique, if all have one.
fn fits(term: &Term, power: u32, interrupt: &Interrupt) -> Option<Vec<Fit>> {
    let (labels, mut buffer) = (term.domain.labels as Label, Vec::new());
    let fit = |index: usize| {
        (!index.is_multiple_of(256) || !interrupt.is_due()).then_some(())?;
        let clique = term.clique(index, term.cliques.members(index, &mut buffer));
        let cost = |a: Label, b: Label| term.potential.cost(&clique, &[a, b]);
        let base = cost(0, 0);
        let fit = Fit { base, scale: cost(0, 1) - base, cap: cost(0, labels - 1) - base };
        let expected = |a: Label, b: Label| match a.abs_diff(b) {
            0 => 0.0,
            _ if power == 0 => fit.cap,
            apart => fit.cap.min(fit.scale * f64::from(apart).powi(power as i32)),
        };
        let matches = (0..labels).all(|a| (0..labels).all(|b| cost(a, b) - base == expected(a, b)));
        (matches && (0.0..=1e50).contains(&fit.scale)).then_some(fit)
    };
    (0..distinct(term)).map(fit).collect()
}
