//! The linear filter and the step limit that equations 12 and 13 share.

use std::ops::ControlFlow;

use super::{Clique, PatternSink, Site};
use crate::base::error::{Result, ensure};
use crate::model::costs::MAX_MAGNITUDE;
use crate::model::nodes::Label;

/// Listing patterns gives up after trying this many prefixes.
const MAX_PREFIXES: usize = 1 << 25;

#[derive(Clone, Debug)]
pub struct Taps {
    pub filter: Vec<f64>,
    /// The largest step between neighbouring members, with room for the values' rounding.
    pub max_step: f64,
    /// How far rounding in the values can move the response.
    pub rounding: f64,
    /// No response is larger.
    pub largest: f64,
    pub shared_values: bool,
    /// Whether the taps sum to zero, so that the response depends only on differences.
    pub is_balanced: bool,
}

impl Taps {
    pub(super) fn new(filter: Vec<f64>, max_step: Option<f64>) -> Self {
        let max_step = max_step.unwrap_or(f64::INFINITY);
        let is_balanced = filter.iter().sum::<f64>() == 0.0;
        Self { filter, max_step, rounding: 0.0, largest: 0.0, shared_values: true, is_balanced }
    }

    pub(super) fn place(&mut self, site: &Site, potential: &str) -> Result<()> {
        let sound = self.filter.iter().all(|tap| tap.abs() <= MAX_MAGNITUDE.sqrt());
        ensure!(sound, "filter", "must hold finite numbers within ±{:e}", MAX_MAGNITUDE.sqrt());
        ensure!(self.max_step >= 0.0, "max_step", "must be at least 0, but is {}", self.max_step);
        site.require_size(potential, self.filter.len())?;
        ensure!(
            !site.domain.has_only_vectors(),
            "potential",
            "{potential} works on values, but the model has only vectors; use Distance"
        );
        let (values, gain) = (&site.domain.values, self.gain());
        // On evenly spaced values a response is a whole number of steps, so just under half of one
        // tells rounding from a bend. A limit may lie anywhere between two steps, and gets less.
        self.max_step += (4.0 * values.rounding).min(0.25 * values.finest_step);
        self.rounding = (4.0 * gain * values.rounding).min(0.49 * values.finest_step);
        self.largest = gain * values.most.abs().max(values.least.abs()) * (1.0 + 1e-12);
        self.shared_values = values.is_shared();
        Ok(())
    }

    /// The sum of the taps' magnitudes.
    pub fn gain(&self) -> f64 {
        self.filter.iter().map(|tap| tap.abs()).sum()
    }

    /// The magnitude of the filter's response, or `None` if a step is too large.
    #[inline(always)]
    pub(super) fn response(&self, clique: &Clique, labels: &[Label]) -> Option<f64> {
        let (mut response, mut last, mut smooth) = (0.0, f64::NAN, true);
        // Differences of values far from zero are exact, where their multiples would be rounded.
        let origin = match (clique.members, labels) {
            ([node, ..], [label, ..]) if self.is_balanced => clique.domain.values.of(*node, *label),
            _ => 0.0,
        };
        for ((tap, &node), &label) in self.filter.iter().zip(clique.members).zip(labels) {
            let value = clique.domain.values.of(node, label);
            let too_far = (value - last).abs() > self.max_step;
            (response, last, smooth) =
                (response + tap * (value - origin), value, smooth & !too_far);
        }
        smooth.then_some(response.abs())
    }

    /// Lists the labellings with small steps and a response of at most `reach`.
    pub(super) fn patterns(
        &self,
        clique: &Clique,
        reach: f64,
        sink: PatternSink,
    ) -> ControlFlow<()> {
        let by_value = |&node: &u32| {
            let mut row: Vec<(f64, Label)> =
                clique.domain.values.row(node).iter().copied().zip(0..).collect();
            row.sort_by(|a, b| a.0.total_cmp(&b.0));
            row
        };
        let rows: Vec<Vec<(f64, Label)>> = clique.members.iter().map(by_value).collect();
        // The search windows are a little wide, and `response` has the last word.
        let slack = 1e-12 * self.largest;
        let candidates = |place: usize, last: f64, sum: f64| {
            let step = if place == 0 {
                f64::INFINITY
            } else {
                self.max_step * (1.0 + 1e-12) + 1e-12 * last.abs()
            };
            let (mut low, mut high, tap) = (last - step, last + step, self.filter[place]);
            if place + 1 == rows.len() && tap != 0.0 {
                let (centre, radius) = (-sum / tap, (reach + slack) / tap.abs());
                (low, high) = (low.max(centre - radius), high.min(centre + radius));
            }
            let row = &rows[place];
            row.partition_point(|entry| entry.0 < low)..row.partition_point(|entry| entry.0 <= high)
        };
        let mut labels = vec![0; rows.len()];
        let mut stack = vec![(candidates(0, 0.0, 0.0), 0.0)];
        for _ in 0..MAX_PREFIXES {
            let Some(place) = stack.len().checked_sub(1) else { return ControlFlow::Continue(()) };
            let Some(next) = stack[place].0.next() else {
                stack.pop();
                continue;
            };
            let value;
            (value, labels[place]) = rows[place][next];
            let sum = stack[place].1 + self.filter[place] * value;
            if place + 1 < rows.len() {
                stack.push((candidates(place + 1, value, sum), sum));
            } else if self.response(clique, &labels).is_some_and(|response| response <= reach) {
                sink(&labels)?;
            }
        }
        ControlFlow::Break(())
    }
}
