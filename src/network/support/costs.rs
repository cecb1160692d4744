//! Reductions over a slice of costs.

pub use crate::base::number::least;

/// `f64::min` in one instruction. It passes over a NaN in `a`, but not in `b`.
#[inline]
pub fn min(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

/// Folds in four independent lanes, which the compiler may not do by itself for floats.
#[inline]
pub fn fold_in_lanes(
    costs: &[f64],
    unit: f64,
    map: impl Fn(f64) -> f64,
    join: impl Fn(f64, f64) -> f64,
) -> f64 {
    let (quads, rest) = costs.as_chunks::<4>();
    let mut lanes = [unit; 4];
    for quad in quads {
        lanes = std::array::from_fn(|lane| join(lanes[lane], map(quad[lane])));
    }
    let total = join(join(lanes[0], lanes[2]), join(lanes[1], lanes[3]));
    rest.iter().fold(total, |total, &cost| join(total, map(cost)))
}

/// The largest finite cost, or 0 if that is larger.
#[inline]
pub fn greatest_finite(costs: &[f64]) -> f64 {
    greatest_finite_from(0.0, costs)
}

/// The largest finite cost, or `floor` if that is larger.
#[inline]
pub fn greatest_finite_from(floor: f64, costs: &[f64]) -> f64 {
    let finite = |cost| if cost < f64::INFINITY { cost } else { floor };
    fold_in_lanes(costs, floor, finite, |a, b| if a > b { a } else { b })
}

/// The first label of least cost.
pub fn cheapest(costs: &[f64]) -> u32 {
    crate::base::number::cheapest(costs) as u32
}
