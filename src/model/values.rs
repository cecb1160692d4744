//! The numbers that labels stand for.

use crate::base::arrays::PIECE;
use crate::base::error::Result;
use crate::base::memory;
use crate::base::number::{grain_of, greater, greatest, least};
use crate::base::threads::map_pieces;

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
        let rounding = if grain >= 1.0 || data.is_empty() { 0.0 } else { precision * magnitude };
        let stride = if data.len() > labels { labels } else { 0 };
        Self { data, labels, stride, least, most, grain, rounding, is_default: false }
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
