//! How the relaxation shares the unary costs among the terms. A model that is cut in two along
//! those shares loses nothing of its bound, so they are the multipliers between tiles.

use ndarray::ArrayD;

use super::portfolio::ascend;
use super::run::check_working_memory;
use super::{Options, request};
use crate::base::error::Result;
use crate::base::memory::zeroed;
use crate::base::threads;
use crate::model::Model;
use crate::presolve::{Presolved, Rules};

/// Raises the bound as far as `options` ask. Returns the sum over the first terms of each one's
/// shares times its factor, for each node and label, and the work that it took.
///
/// Those terms must have two nodes or more. The sums are zero if the presolve merges any terms, as
/// it can counts under a mask, or if there is no time.
pub fn shares(model: &Model, factors: &[f64], options: &Options) -> Result<(ArrayD<f64>, u64)> {
    options.check()?;
    check_working_memory(model)?;
    let request = request(options);
    let mut rows = zeroed("the multipliers", model.node_count() * model.labels())?;
    let work = threads::install(options.threads, || -> Result<u64> {
        let mut presolved =
            Presolved::new(model, Rules::KeepPlacements, &mut None, &request.interrupt)?;
        let wide = model.terms.iter().filter(|term| term.cliques.size() != Some(1)).count();
        if presolved.survey.floor == f64::INFINITY || presolved.model.terms.len() != wide {
            return Ok(0);
        }
        let start = presolved.start(None);
        let (relaxation, work) = ascend(&presolved, start, request)?;
        if let Some(relaxation) = relaxation {
            let factor = |term| factors.get(term).copied().unwrap_or(0.0);
            relaxation.dual.add_shares(factor, &mut rows);
        }
        Ok(work)
    })??;
    Ok((ArrayD::from_shape_vec(model.unary_shape(), rows).expect("a row per node"), work))
}
