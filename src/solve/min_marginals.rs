//! The relaxation's min-marginals, which are found after the labelling and do not affect it.

use ndarray::ArrayD;

use super::portfolio::ascend;
use super::relaxation::Relaxation;
use super::run::Request;
use super::{Method, Options};
use crate::base::error::Result;
use crate::base::memory::zeroed;
use crate::base::number::least;
use crate::base::report::Entry;
use crate::model::nodes::Label;
use crate::presolve::Presolved;

/// The min-marginals of a model that has all the user's labels, and the work that they took.
///
/// If the solve left no `relaxation` of that model, one is raised against `best` until it stalls.
/// If time runs out first, they are those of the unary costs alone.
pub fn min_marginals(
    presolved: &Presolved,
    relaxation: Option<&Relaxation>,
    best: Vec<Label>,
    request: Request,
) -> Result<(ArrayD<f64>, Entry)> {
    let (model, interrupt) = (&presolved.model, request.interrupt.clone());
    let (mut entry, mut own) = (Entry { steps: 1, ..Entry::new("min-marginals") }, None);
    if relaxation.is_none() && presolved.survey.floor < f64::INFINITY {
        // With a method named, the run does not wait for a feasible labelling.
        let (method, decomposition) = (Method::MinMarginals, request.options.decomposition);
        let options = &Options { method, decomposition, ..Options::default() };
        // The ascent leaves half of the time for the last passes.
        let interrupt = interrupt.earlier(interrupt.time_left().unwrap_or_default() / 2);
        let request = Request { options, observer: None, interrupt, ..request };
        (own, entry.work) = ascend(presolved, best, request)?;
    }
    let mut rows = zeroed("the min-marginals", model.node_count() * model.labels())?;
    let relaxation = relaxation.or(own.as_ref());
    entry.work += relaxation.map_or(rows.len() as u64, |each| 9 * each.sweep_work());
    let beliefs = relaxation.map(|each| each.dual.beliefs(&presolved.survey, &interrupt));
    let beliefs = beliefs.transpose()?.flatten();
    for (node, row) in rows.chunks_exact_mut(model.labels()).enumerate() {
        match &beliefs {
            Some((_, beliefs)) => row.copy_from_slice(&beliefs[node * row.len()..][..row.len()]),
            None => model.nodes.write_costs(node as u32, row),
        }
        let least = least(row).min(f64::MAX);
        row.iter_mut().for_each(|belief| *belief -= least);
    }
    let rows = ArrayD::from_shape_vec(presolved.original.unary_shape(), rows);
    Ok((rows.expect("a row per node"), entry))
}
