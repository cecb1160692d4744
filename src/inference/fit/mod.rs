//! Learning a factor for each share of an energy from labelled examples.
//!
//! The pseudolikelihood comes first. Where all examples are cheap to sum exactly, its maximum is
//! the start for that of the likelihood, which makes better use of few examples. If
//! the examples then refute the model, `tuning` counts wrong labels instead.

mod newton;
mod pseudolikelihood;
mod tuning;

use ndarray::{Array1, ArrayView, Dimension};

use self::newton::{Point, minimise};
use self::pseudolikelihood::Pseudolikelihood;
use super::exact::{is_wide, sum_exactly};
use super::query::{Estimate, Query, check_working_memory};
use crate::base::arrays::map_each;
use crate::base::error::{Result, ensure};
use crate::base::memory::check_fits;
use crate::base::threads::Interrupt;
use crate::model::Model;
use crate::model::nodes::Label;
use crate::network::sums::Meter;

/// In units in which a share's costs are about 1: the least factor, which keeps infinite costs,
/// and the weight of a prior that keeps factors finite where the examples have no error at all.
const LEAST_FACTOR: f64 = 1e-9;
const PRIOR: f64 = 1e-4;
/// The likelihood is used if the examples have this many nodes and entries of buckets at most, so
/// that a step takes under a second.
const LIKELIHOOD_NODES: usize = 100_000;
const LIKELIHOOD_ENTRIES: f64 = (1 << 27) as f64;

#[derive(Clone)]
struct Example<'a> {
    model: &'a Model,
    truth: Vec<Label>,
}

/// A positive factor for each share of [`Model::energies`], to be applied by [`Model::scaled`].
///
/// The factors make the true labellings as likely as they can. Where a model is too wide for quick
/// exact sums, each node's label is made likely given all others instead. If the examples
/// are clearly no samples of the resulting model, the factors are then tuned so that its best
/// labellings have the fewest wrong labels. Ceilings are ignored.
///
/// ```
/// use hypermrf::{Model, Query, fit, ndarray::{Array2, array}};
///
/// // Label 1 costs 1 more, and is true a quarter of the time.
/// let model = Model::new(Array2::from_shape_fn((4, 2), |(_, label)| label as f64).view())?;
/// let factors = fit(&[(&model, array![0, 0, 0, 1].view())], &Query::default())?;
/// assert!((factors[0] - 3.0_f64.ln()).abs() < 1e-3);
/// # Ok::<(), hypermrf::Error>(())
/// ```
///
/// # Errors
/// If there is no example, or their numbers of shares differ, or a true labelling is forbidden.
pub fn fit<D: Dimension>(
    examples: &[(&Model, ArrayView<Label, D>)],
    query: &Query,
) -> Result<Vec<f64>> {
    ensure!(!examples.is_empty(), "examples", "at least one is needed");
    let shares = examples[0].0.share_count();
    check_fits("the factors' Hessian", 1024.0 * (shares as f64).powi(2))?;
    let (mut checked, mut observed) = (Vec::new(), Array1::zeros(shares));
    for (index, (model, truth)) in examples.iter().enumerate() {
        check_working_memory(model)?;
        let truth = model.check_labelling("examples", truth.view())?;
        let energies = Array1::from(model.energies_of(&truth));
        let calls = [energies.len() - 1, shares - 1];
        ensure!(
            calls[0] == calls[1],
            "examples",
            "example {index} has terms from {} calls, but example 0 from {}",
            calls[0],
            calls[1]
        );
        ensure!(
            energies.sum().is_finite(),
            "examples",
            "the labels of example {index} are forbidden"
        );
        observed += &energies;
        checked.push(Example { model, truth });
    }
    query.run(|interrupt| {
        let likeliest = learn(&checked, &observed, interrupt)?;
        Ok(tuning::tune(&checked, likeliest, interrupt)?.to_vec())
    })
}

fn learn(
    examples: &[Example],
    observed: &Array1<f64>,
    interrupt: &Interrupt,
) -> Result<Array1<f64>> {
    let local = Pseudolikelihood::new(examples, interrupt)?;
    // The prior holds a factor that the examples say nothing about at 1.
    let centres = local.scales().mapv(|scale| f64::from(scale == 0.0));
    let scales = local.scales() + &centres;
    let (least, stiffness) = (LEAST_FACTOR / &scales, PRIOR * &scales * &scales);
    let with_prior = |mut point: Point| {
        let pull = &stiffness * (&point.at - &centres);
        point.value += pull.dot(&(&point.at - &centres)) / 2.0;
        point.gradient += &pull;
        point.hessian.iter_mut().for_each(|hessian| hessian.diag_mut().scaled_add(1.0, &stiffness));
        point
    };
    let start = with_prior(local.evaluate(scales.mapv(f64::recip)));
    let evaluate = |at| Ok((!interrupt.is_due()).then(|| with_prior(local.evaluate(at))));
    let Point { at, hessian, .. } = minimise(start, &least, evaluate)?;
    let evaluate = |at| Ok(likelihood(examples, observed, at, interrupt)?.map(with_prior));
    let Some(start) = evaluate(at.clone())? else { return Ok(at) };
    Ok(minimise(Point { hessian, ..start }, &least, evaluate)?.at)
}

/// The negative log-likelihood, unless it is too dear. `observed` is the sum of the true shares.
fn likelihood(
    examples: &[Example],
    observed: &Array1<f64>,
    at: Array1<f64>,
    interrupt: &Interrupt,
) -> Result<Option<Point>> {
    let groups = groups(examples);
    let nodes: usize = groups.iter().map(|group| group[0].truth.len()).sum();
    if nodes > LIKELIHOOD_NODES || interrupt.is_due() {
        return Ok(None);
    }
    let sums = map_each(&groups, |group| {
        let budget = LIKELIHOOD_ENTRIES * group[0].truth.len() as f64 / nodes as f64;
        let mut model = group[0].model.scaled(&at.to_vec())?;
        model.ceiling = f64::INFINITY;
        if is_wide(&model, budget, interrupt) {
            return Ok(None);
        }
        sum_exactly(&model, budget, (0, 0), &mut Meter::new(interrupt, u64::MAX))
    });
    let (mut value, mut gradient) = (at.dot(observed), observed.clone());
    for (group, sum) in groups.iter().zip(sums) {
        let Some(Estimate { log_z, energies, .. }) = sum? else { return Ok(None) };
        value += group.len() as f64 * log_z;
        gradient.scaled_add(-(group.len() as f64), &(Array1::from(energies) / &at));
    }
    Ok(Some(Point { at, value, gradient, hessian: None }))
}

/// Runs of labellings of one model, which share its sums and its solves.
fn groups<'a, 'b>(examples: &'a [Example<'b>]) -> Vec<&'a [Example<'b>]> {
    examples.chunk_by(|a, b| std::ptr::eq(a.model, b.model)).collect()
}
