//! The numbers that labels stand for.

use crate::base::arrays::PIECE;
use crate::base::error::Result;
use crate::base::memory;
use crate::base::number::{grain_of, greater, greatest, least};
use crate::base::threads::map_pieces;

/// Multiples of this are taken to be meant as they are, though they may fill an `f32`: map
/// coordinates in half metres are far likelier than fractions that kept only four bits.
const ROUND_FRACTION: f64 = 1.0 / 16.0;
/// How many values are searched for the finest step, where each node has its own.
const SAMPLES: usize = 1 << 14;
/// Two values of one node that are this much closer than its usual ones are one value, rounded twice.
const NEGLIGIBLE_STEP: f64 = 1.0 / 1024.0;
/// No one value is rounded to two that are this many units of precision apart.
const RESOLVED: f64 = 8.0;

/// One number per label, shared by all nodes or given for each.
#[derive(Clone, Debug)]
pub struct Values {
    pub data: Vec<f64>,
    labels: usize,
    /// The distance from one node's row to the next: 0 if they share one.
    stride: usize,
    pub least: f64,
    pub most: f64,
    pub grain: f64,
    /// How far a value may be from the number that was meant, through rounding.
    pub rounding: f64,
    /// The least difference between two of a node's values that is not rounding. No allowance for
    /// rounding may come near it. Infinite if there is no rounding.
    pub finest_step: f64,
    /// Whether none were given, so that each label stands for its index.
    pub is_default: bool,
}

impl Values {
    /// Each label stands for its own index.
    pub fn indices(labels: usize) -> Result<Self> {
        let mut data = memory::reserved("the values", labels)?;
        data.extend((0..labels as u32).map(f64::from));
        Ok(Self { is_default: true, ..Self::new(data, labels) })
    }

    pub fn new(data: Vec<f64>, labels: usize) -> Self {
        // Each piece stays in cache for its four passes.
        let pieces = map_pieces(data.len(), PIECE / 4, |piece| {
            let values = &data[piece];
            let used = values.iter().fold(0, |bits, value| bits | value.to_bits());
            (least(values), greatest(values), grain_of(values), used)
        });
        let joined =
            pieces.into_iter().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1), a.2.min(b.2), a.3 | b.3));
        let (least, most, grain, used) = joined.unwrap_or_default();
        // Fractions that fill an f32's mantissa, and no more, were rounded to one.
        let single = grain < 1.0 && (29..=30).contains(&used.trailing_zeros());
        let precision = if single { f32::EPSILON.into() } else { f64::EPSILON };
        let magnitude = greater(most.abs(), least.abs());
        let stride = if data.len() > labels { labels } else { 0 };
        let is_even = || data.windows(3).all(|three| three[1] - three[0] == three[2] - three[1]);
        let is_exact = grain >= 1.0 || grain >= ROUND_FRACTION && (stride > 0 || is_even());
        let (rounding, finest_step) = match is_exact || data.is_empty() {
            true => (0.0, f64::INFINITY),
            false => (precision * magnitude, finest_step(&data, labels, precision)),
        };
        let is_default = false;
        Self { data, labels, stride, least, most, grain, rounding, finest_step, is_default }
    }

    #[inline(always)]
    pub fn of(&self, node: u32, label: u32) -> f64 {
        self.data[node as usize * self.stride + label as usize]
    }

    #[inline(always)]
    pub fn row(&self, node: u32) -> &[f64] {
        &self.data[node as usize * self.stride..][..self.labels]
    }

    pub fn is_shared(&self) -> bool {
        self.stride == 0
    }

    /// The gap between consecutive labels' values, if they are shared and no further than
    /// `slack` from evenly spaced.
    pub fn spacing(&self, slack: f64) -> Option<f64> {
        let (&first, &last) = (self.data.first()?, self.data.last()?);
        let gap = (last - first) / (self.labels - 1) as f64;
        let even = |(i, &value): (usize, &f64)| (first + i as f64 * gap - value).abs() <= slack;
        let distinct = gap.abs() > 64.0 * self.rounding;
        (self.is_shared() && distinct && self.data.iter().enumerate().all(even))
            .then_some(gap.abs())
    }
}

/// See [`Values::finest_step`]. `precision` is the relative rounding of one value.
fn finest_step(data: &[f64], labels: usize, precision: f64) -> f64 {
    let steps_in = |row: &[f64]| {
        let mut sorted = row.to_vec();
        sorted.sort_unstable_by(f64::total_cmp);
        let steps = sorted.windows(2).map(|pair| (pair[1] - pair[0], pair[1].abs()));
        Vec::from_iter(steps.filter(|&(step, _)| step > 0.0))
    };
    let rows = data.chunks_exact(labels).step_by(data.len() / SAMPLES + 1);
    let mut steps: Vec<(f64, f64)> = rows.flat_map(steps_in).collect();
    steps.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let Some(&(usual, _)) = steps.get(steps.len() * 3 / 4) else { return f64::INFINITY };
    // One list of values may span many magnitudes, as a logarithmic scale does. Among the values of
    // many nodes, some are close by chance.
    let is_real = |&&(step, size): &&(f64, f64)| {
        step >= NEGLIGIBLE_STEP * usual
            || data.len() == labels && step > RESOLVED * precision * size
    };
    steps.iter().find(is_real).map_or(usual, |&(step, _)| step)
}
