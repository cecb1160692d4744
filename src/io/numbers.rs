//! Words as numbers.

use std::f64::consts::LN_10;

use super::tokens::Tokens;
use crate::model::costs::{MAX_MAGNITUDE, is_cost};

fn sign_and_digits(word: &[u8]) -> (i64, &[u8]) {
    match word {
        [b'-', digits @ ..] => (-1, digits),
        [b'+', digits @ ..] | digits => (1, digits),
    }
}

/// Saturates, so that a huge number fails the same range checks as a large one.
#[inline(always)]
pub fn parse_integer(word: &[u8]) -> Option<i64> {
    let (sign, digits) = sign_and_digits(word);
    let append = |number: i64, digit: &u8| {
        let append = || number.saturating_mul(10).saturating_add(i64::from(digit - b'0'));
        digit.is_ascii_digit().then(append)
    };
    digits.iter().try_fold(0, append).filter(|_| !digits.is_empty()).map(|number| sign * number)
}

/// A whole number of any size that matters. Saturates too.
#[inline(always)]
pub fn parse_wide(word: &[u8]) -> Option<i128> {
    match parse_integer(word)? {
        number if number.abs() < i64::MAX => Some(number.into()),
        _ => parse_decimal(word, 0),
    }
}

/// A decimal number times `10^places`, less any digits beyond those places. Saturates.
#[inline]
pub fn parse_decimal(word: &[u8], places: u32) -> Option<i128> {
    let (sign, rest) = sign_and_digits(word);
    // Collecting digits in 64 bits is several times quicker, and this many fit.
    let is_short = rest.len() <= 18;
    let (mut short, mut wide, mut digits, mut point, mut exponent) = (0_u64, 0_i128, 0, None, 0);
    for (at, &byte) in rest.iter().enumerate() {
        match byte {
            b'0'..=b'9' if is_short => short = 10 * short + u64::from(byte - b'0'),
            // Decimals that no longer fit are far beyond any that count.
            b'0'..=b'9' if point.is_some() && wide > i128::MAX / 100 => continue,
            b'0'..=b'9' => wide = wide.saturating_mul(10).saturating_add((byte - b'0').into()),
            b'.' if point.is_none() => point = Some(digits),
            b'e' | b'E' => {
                exponent = parse_integer(&rest[at + 1..])?;
                break;
            }
            _ => return None,
        }
        digits += i64::from(byte != b'.');
    }
    let number = i128::from(sign) * (wide + i128::from(short));
    let shift = exponent.saturating_add(i64::from(places) - point.map_or(0, |at| digits - at));
    let power = || 10_i128.saturating_pow(shift.unsigned_abs().min(40) as u32);
    (digits > 0).then(|| match shift {
        0 => number,
        1.. => number.saturating_mul(power()).max(-i128::MAX),
        ..0 => number / power(),
    })
}

/// What a file's table entries are.
#[derive(Clone, Copy, Debug)]
pub enum Entries {
    /// Numbers whose product is maximised.
    Factors,
    /// Their natural logs. One too low to be a cost stands for the log of zero.
    Logs,
}

impl Entries {
    pub fn cost(self, word: &[u8]) -> Option<f64> {
        let entry: f64 = fast_float2::parse(word).ok()?;
        let log = match self {
            Self::Logs if entry < -MAX_MAGNITUDE => f64::NEG_INFINITY,
            Self::Logs => entry,
            Self::Factors if entry.is_normal() => entry.ln(),
            Self::Factors => log_of_extreme(word)?,
        };
        Some(0.0 - log).filter(|&cost| is_cost(cost))
    }
}

/// An entry such as 1e-400 rounds to zero, yet does not forbid.
fn log_of_extreme(word: &[u8]) -> Option<f64> {
    let mut parts = word.split(|byte| b"eE".contains(byte));
    let digits = parts.next()?;
    let mantissa: f64 = fast_float2::parse(digits).ok()?;
    let exponent = parts.next().map_or(Some(0), parse_integer)?;
    let is_lost = mantissa == 0.0 && digits.iter().any(|digit| (b'1'..=b'9').contains(digit));
    (!is_lost).then(|| mantissa.ln() + exponent as f64 * LN_10)
}

/// How far from 1 the probabilities with these costs sum.
pub fn excess_probability(costs: impl Iterator<Item = f64>) -> f64 {
    (costs.map(|cost| (-cost).exp()).sum::<f64>() - 1.0).abs()
}

/// Probabilities that were rounded to two places may sum to 1 no closer than this.
pub const ROUNDED_SUM: f64 = 0.05;

/// Remembers what recent words stand for. Real tables repeat a few numbers over and over, and a
/// look-up is several times quicker than parsing one and taking its logarithm.
pub struct Memo([(u128, f64); 256]);

impl Memo {
    pub fn new() -> Self {
        // No text has these bytes.
        Self([(u128::MAX, 0.0); 256])
    }

    /// The cost of the current word.
    #[inline(always)]
    pub fn cost(&mut self, tokens: &Tokens, entries: Entries) -> Option<f64> {
        let Some(key) = tokens.short_word() else { return entries.cost(tokens.word()) };
        let hash = (key as u64 ^ (key >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let slot = &mut self.0[(hash >> 56) as usize];
        if slot.0 != key {
            *slot = (key, entries.cost(tokens.word())?);
        }
        Some(slot.1)
    }
}
