//! Minimising a smooth convex function of a few positive numbers.

use ndarray::{Array1, Array2, Axis};

use crate::base::error::Result;

const MAX_STEPS: usize = 200;
const MAX_HALVINGS: usize = 50;
/// The steps end when the next promises less than this, in nats: a hundredth of a standard error
/// is 5e-5.
const TOLERANCE: f64 = 1e-9;
/// A step must gain this share of what the gradient promises.
const SUFFICIENT: f64 = 1e-4;

pub struct Point {
    pub at: Array1<f64>,
    pub value: f64,
    pub gradient: Array1<f64>,
    /// If a function gives none, it is estimated by BFGS updates.
    pub hessian: Option<Array2<f64>>,
}

/// Takes projected Newton steps from a point that has a Hessian, and keeps above `least`. If
/// `evaluate` gives nothing, the best point so far is returned.
pub fn minimise(
    mut point: Point,
    least: &Array1<f64>,
    mut evaluate: impl FnMut(Array1<f64>) -> Result<Option<Point>>,
) -> Result<Point> {
    for _ in 0..MAX_STEPS {
        let hessian = point.hessian.as_ref().expect("kept up to date");
        let is_free = |&k: &usize| point.at[k] > least[k] || point.gradient[k] < 0.0;
        let free: Vec<usize> = (0..least.len()).filter(is_free).collect();
        let reduced = hessian.select(Axis(0), &free).select(Axis(1), &free);
        let mut step = Array1::zeros(least.len());
        let solved = solve(reduced, point.gradient.select(Axis(0), &free));
        free.iter().zip(solved).for_each(|(&k, part)| step[k] = -part);
        let promise = -step.dot(&point.gradient);
        if promise.is_nan() || promise < TOLERANCE {
            break;
        }
        let mut accepted = None;
        for _ in 0..MAX_HALVINGS {
            let at = Array1::from_shape_fn(least.len(), |k| least[k].max(point.at[k] + step[k]));
            let slope = (&at - &point.at).dot(&point.gradient);
            let Some(next) = evaluate(at)? else { break };
            if next.value < point.value + SUFFICIENT * slope.min(0.0) {
                accepted = Some(next);
                break;
            }
            step /= 2.0;
        }
        let Some(mut next) = accepted else { break };
        if next.hessian.is_none() {
            next.hessian =
                Some(update(hessian, &next.at - &point.at, &next.gradient - &point.gradient));
        }
        point = next;
    }
    Ok(point)
}

/// The BFGS update for a `step` that changed the gradient by `change`.
fn update(hessian: &Array2<f64>, step: Array1<f64>, change: Array1<f64>) -> Array2<f64> {
    let expected = hessian.dot(&step);
    let (seen, assumed) = (change.dot(&step), expected.dot(&step));
    if seen <= 1e-10 * assumed {
        return hessian.clone();
    }
    let term = |(i, j)| change[i] * change[j] / seen - expected[i] * expected[j] / assumed;
    hessian + Array2::from_shape_fn(hessian.dim(), term)
}

/// Gauss-Jordan elimination, which needs no pivoting for a positive definite matrix.
fn solve(mut matrix: Array2<f64>, mut right: Array1<f64>) -> Array1<f64> {
    for pivot in 0..right.len() {
        let row = matrix.row(pivot).to_owned();
        for other in (0..right.len()).filter(|&other| other != pivot) {
            let factor = matrix[[other, pivot]] / row[pivot];
            matrix.row_mut(other).scaled_add(-factor, &row);
            right[other] -= factor * right[pivot];
        }
    }
    right / matrix.diag()
}
