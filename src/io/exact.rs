//! Costs that a file gives exactly, as integers or with a fixed number of decimals.
//!
//! They are read as whole numbers of the smallest unit. Each factor's least cost then goes into one
//! constant, in integer arithmetic, and the bound is applied to what is left. A file is refused
//! unless `f64` then ranks all feasible labellings, and tells them from the others, without error.

use std::mem::take;

use super::builder::{Builder, Form, Group};
use super::tokens::Tokens;
use crate::base::error::Result;
use crate::model::Model;

/// A cost in units.
pub type Cost = i64;

pub const FORBIDDEN: Cost = Cost::MAX;

/// Every integer up to here is an `f64`.
pub const MAX_EXACT: i128 = 1 << f64::MANTISSA_DIGITS;
/// Decimal fractions are rounded, but a sum of up to this many units is within half a unit.
const MAX_DECIMAL: i128 = MAX_EXACT / 8;
/// A bound must stay below the number at which parsing saturates.
const MAX_BOUND: i128 = i128::MAX / 4;

/// What a file says about all its costs.
#[derive(Clone, Copy)]
pub struct Scale {
    /// The unit is `10^-places`.
    pub places: u32,
    /// Totals from here up are forbidden.
    bound: i128,
    /// A cost from here up forbids, whatever the other factors cost.
    forbidding: i128,
}

impl Scale {
    pub const UNBOUNDED: Self = Self { places: 0, bound: MAX_BOUND, forbidding: i128::MAX };

    /// For costs that are not negative, given the bound that is the current word.
    pub fn of_integers(tokens: &mut Tokens, bound: i128) -> Result<Self> {
        if bound.abs() > MAX_BOUND {
            return Err(tokens.unexpected(&"a bound of at most 37 digits"));
        }
        Ok(Self { places: 0, bound, forbidding: bound })
    }

    /// For costs of either sign. Others can make up for a cost that reaches the bound, unless the
    /// bound is so large that it can only be a way to write infinity.
    pub fn of_decimals(tokens: &mut Tokens, bound: i128, places: u32) -> Result<Self> {
        let forbidding = if bound > MAX_DECIMAL { bound } else { bound.max(0) + MAX_EXACT };
        Ok(Self { places, forbidding, ..Self::of_integers(tokens, bound)? })
    }

    /// Whether a cost reaches the bound by itself.
    pub fn is_hard(&self, units: i128) -> bool {
        units >= self.bound.max(1)
    }

    /// Narrows a cost that was read, or that a global function has.
    #[inline(always)]
    pub fn cost(&self, tokens: &mut Tokens, units: i128) -> Result<Cost> {
        match Cost::try_from(units) {
            _ if units >= self.forbidding => Ok(FORBIDDEN),
            Ok(cost) if cost != FORBIDDEN => Ok(cost),
            _ => Err(tokens.error("a cost of 2^63 or more that does not forbid cannot be exact")),
        }
    }

    /// Call once the file has been read to its end.
    pub fn finish(&self, builder: Builder<Cost>, tokens: &mut Tokens) -> Result<Model> {
        let shares = builder.groups.iter().map(|group| {
            group.costs.chunks(group.width).map(|row| i128::from(least(row))).sum::<i128>()
                * payments(group)
        });
        let constant: i128 = shares.sum();
        let headroom = self.bound - constant;
        let units_in_one = 10_u64.pow(self.places) as f64;

        // The sum of the factors' greatest finite costs, and the bits that any such cost has.
        let (mut spread, mut bits) = (0, 0);
        let limit = headroom.clamp(0, u64::MAX.into()) as u64;
        let builder = builder.map(|group| {
            let payments = payments(group);
            for row in group.costs.chunks_mut(group.width) {
                let (least, mut most) = (least(row), 0);
                for cost in row {
                    let mut real = f64::INFINITY;
                    let rest = cost.abs_diff(least);
                    if *cost != FORBIDDEN && rest < limit {
                        (real, most, bits) =
                            (rest as f64 / units_in_one, rest.max(most), bits | rest);
                    }
                    *cost = bytemuck::cast(real);
                }
                spread += i128::from(most) * payments;
            }
            bytemuck::cast_vec(take(&mut group.costs))
        });

        let binds = headroom > 0 && spread >= headroom;
        let most = if self.places == 0 { MAX_EXACT } else { MAX_DECIMAL };
        let (reach, unit_bits) = match binds {
            true => (constant.abs() + headroom, 0),
            false => (spread, if self.places == 0 { bits.trailing_zeros() } else { 0 }),
        };
        if reach >> unit_bits > most {
            let problem = format_args!(
                "the costs can sum to {:.3e} times their last digit, but only sums up to 2^{} are \
                 exact; use fewer digits or a tighter bound, and make huge costs forbid",
                reach as f64,
                most.ilog2()
            );
            return Err(tokens.error_at(1, problem));
        }

        let mut model = builder.finish(tokens)?;
        let constant = if headroom > 0 { constant as f64 / units_in_one } else { f64::INFINITY };
        model.add_constant(constant)?;
        if binds {
            let margin = if self.places == 0 { 0.0 } else { 0.5 };
            model.forbid_from((self.bound as f64 - margin) / units_in_one)?;
        }
        Ok(model)
    }
}

/// Zero if all are forbidden.
fn least(row: &[Cost]) -> Cost {
    row.iter().copied().min().filter(|&least| least != FORBIDDEN).unwrap_or(0)
}

/// How many times a labelling pays a cost from each of a group's rows.
fn payments(group: &Group<Cost>) -> i128 {
    let factors = if group.costs.len() == group.width { group.count } else { 1 };
    match group.form {
        Form::EveryCount { labels, .. } => (factors * labels) as i128,
        _ => factors as i128,
    }
}
