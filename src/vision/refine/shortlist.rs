//! A node's few likeliest labels, so that time and memory do not grow with the label count.

use bytemuck::Zeroable;
use fearless_simd::prelude::*;
use fearless_simd::{f32x4, u32x4};

use crate::base::number::greater;
use crate::model::nodes::Label;

/// The labels that a node keeps. They fill the narrowest vector.
pub const KEPT: usize = 4;
pub type Weights = [f32; KEPT];

/// All zeros is the empty list of a node that is left out.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shortlist {
    /// Each label plus 1, and then zeros.
    pub ids: [u32; KEPT],
    /// 0 where the id is.
    pub weights: Weights,
}

// SAFETY: it holds only numbers.
unsafe impl Zeroable for Shortlist {}

impl Shortlist {
    pub fn only(label: Label) -> Self {
        Self { ids: [label + 1, 0, 0, 0], weights: [1.0, 0.0, 0.0, 0.0] }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.ids[0] == 0
    }

    #[inline(always)]
    pub fn has_choice(&self) -> bool {
        self.ids[1] != 0
    }

    pub fn entries(&self) -> impl Iterator<Item = (Label, f32)> {
        self.ids.into_iter().zip(self.weights).filter_map(|(id, w)| Some((id.checked_sub(1)?, w)))
    }

    /// This list's weight for each of `ids`.
    #[inline(always)]
    pub fn weights_of<S: Simd>(&self, simd: S, ids: [u32; KEPT]) -> f32x4<S> {
        let (ids, zero) = (u32x4::simd_from(simd, ids), f32x4::splat(simd, 0.0));
        let mut found = zero;
        for at in 0..KEPT {
            found += ids.simd_eq(self.ids[at]).select(f32x4::splat(simd, self.weights[at]), zero);
        }
        found
    }

    /// Adds `share` times `other`. Where there is no room, the lightest label gives way.
    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, other: &Self, share: f32) {
        let own = f32x4::simd_from(simd, self.weights);
        if self.is_empty() || u32x4::simd_from(simd, self.ids).simd_eq(other.ids).all_true() {
            *self = Self {
                ids: other.ids,
                weights: (own + f32x4::simd_from(simd, other.weights) * share).into(),
            };
            return;
        }
        self.weights = (own + other.weights_of(simd, self.ids) * share).into();
        let counted = Self { ids: self.ids, weights: [1.0; KEPT] }.weights_of(simd, other.ids);
        if !(counted.simd_gt(0.0) | u32x4::simd_from(simd, other.ids).simd_eq(0)).all_true() {
            *self = self.with_the_rest(other, share);
        }
    }

    #[inline(never)]
    fn with_the_rest(mut self, other: &Self, share: f32) -> Self {
        let known = self.ids;
        for (id, weight) in other.ids.into_iter().zip(other.weights) {
            if id != 0 && !known.contains(&id) {
                let lighter =
                    |a: usize, b: usize| if self.weights[b] < self.weights[a] { b } else { a };
                let at = lighter(lighter(0, 1), lighter(2, 3));
                if share * weight > self.weights[at] {
                    (self.ids[at], self.weights[at]) = (id, share * weight);
                }
            }
        }
        self
    }

    /// Drops the labels with less than `least` of the greatest weight, and makes the sum 1.
    #[inline(always)]
    pub fn prune(&mut self, least: f32) {
        let floor = least * greatest(self.weights);
        let (mut kept, mut len) = (Self::default(), 0);
        for (id, weight) in self.ids.into_iter().zip(self.weights) {
            if weight > floor {
                (kept.ids[len], kept.weights[len], len) = (id, weight, len + 1);
            }
        }
        *self = Self { weights: normalised(kept.weights), ..kept };
    }

    /// Raises the weights to a positive power, and makes the sum 1.
    pub fn raise(&mut self, power: f32) {
        let most = greater(greatest(self.weights), f32::MIN_POSITIVE);
        let raised =
            |share: f32| if share == 0.0 || share == 1.0 { share } else { share.powf(power) };
        self.weights = normalised(self.weights.map(|weight| raised(weight / most)));
    }

    /// The id of the heaviest label, and its lead over the next.
    #[inline(always)]
    pub fn winner(&self) -> (u32, f32) {
        let (mut id, mut most, mut next) = (self.ids[0], self.weights[0], 0.0);
        for (&other, &weight) in self.ids[1..].iter().zip(&self.weights[1..]) {
            next = greater(next, if weight > most { most } else { weight });
            (id, most) = if weight > most { (other, weight) } else { (id, most) };
        }
        (id, most - next)
    }
}

#[inline(always)]
pub fn product(a: Weights, b: Weights) -> Weights {
    std::array::from_fn(|at| a[at] * b[at])
}

#[inline(always)]
pub fn greatest(weights: Weights) -> f32 {
    greater(greater(weights[0], weights[2]), greater(weights[1], weights[3]))
}

/// With a sum of 1, unless all are 0.
#[inline(always)]
pub fn normalised(weights: Weights) -> Weights {
    let sum = (weights[0] + weights[2]) + (weights[1] + weights[3]);
    product(weights, [1.0 / greater(sum, f32::MIN_POSITIVE); KEPT])
}
