//! The best messages for one label of a factor that only asks whether, or how often, it is used.
//!
//! A variable's *gain* is what its best other label costs beyond this one. It takes the label if
//! its message is less than its gain.

use crate::base::number::{Sum, greater, lesser};
use crate::slave::tuning::{BISECTIONS, MAX_NEWTON_STEPS};

/// Independent accumulators let the compiler use vectors.
const LANES: usize = 8;

/// What using a label costs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Usage {
    /// This much if any variable takes it. It may be negative, or infinite.
    Costs(f64),
    /// Nothing for one variable, and infinitely much for more.
    AtMostOnce,
}

/// What makes a label's messages a lower bound on its cost: with any set of takers, that cost is at
/// least `constant` plus `scale` times their messages.
#[derive(Clone, Copy, Debug)]
pub struct Minorant {
    pub scale: f64,
    pub constant: f64,
    /// What the search for the messages found, from which the next one starts.
    level: f32,
}

impl Usage {
    /// The minorant for messages that are all zero.
    pub fn idle(self) -> Minorant {
        let constant = if let Self::Costs(cost) = self { cost.min(0.0) } else { 0.0 };
        Minorant { scale: 1.0, constant, level: 0.0 }
    }

    /// Writes the messages that raise the bound most, with the other labels' held. `gains` are
    /// finite, or minus infinity where the label is forbidden.
    pub fn update(
        self,
        gains: &[f32],
        temperature: f32,
        last: Minorant,
        messages: &mut [f32],
    ) -> Minorant {
        match self {
            Self::Costs(0.0) => self.idle(),
            Self::Costs(f64::INFINITY) => {
                messages.fill(f32::INFINITY);
                self.idle()
            }
            Self::Costs(fee) if fee > 0.0 => share_fee(fee, gains, last.level, messages),
            Self::Costs(cost) => {
                let bonus = greater(0.0, -message_for_one(gains, temperature));
                let bonus = lesser(bonus, (-cost).min(1e27) as f32);
                messages.fill(-bonus);
                // The conversion may have rounded the bonus above the reward.
                let scale = lesser(1.0, -cost / f64::from(bonus) * (1.0 - f64::EPSILON));
                Minorant { scale, constant: cost + scale * f64::from(bonus), level: 0.0 }
            }
            Self::AtMostOnce => {
                let message = greater(0.0, message_for_one(gains, temperature));
                messages.fill(message);
                Minorant { constant: -f64::from(message), ..self.idle() }
            }
        }
    }
}

/// Water-filling: each variable pays its gain above a common level, and together they pay the fee.
/// That is the block optimum at any temperature, since all who pay are then equally likely takers.
fn share_fee(fee: f64, gains: &[f32], start: f32, messages: &mut [f32]) -> Minorant {
    let most = gains.iter().copied().fold(f32::NEG_INFINITY, greater);
    if most == f32::NEG_INFINITY {
        messages.fill(0.0);
        return Usage::Costs(fee).idle();
    }
    // Levels are measured down from the greatest gain, so that a tiny fee is not rounded away. What
    // is paid is convex in the depth: after one step, Newton's method comes down on the root.
    let target = fee.clamp(1e-30, 1e27) as f32;
    let mut depth = start.clamp(target / gains.len() as f32, target);
    for _ in 0..MAX_NEWTON_STEPS {
        let (paid, payers) = paid_at(gains, most, depth);
        depth += (target - paid) / payers;
        if (target - paid).abs() <= 1e-4 * target {
            break;
        }
    }
    let mut total = Sum::default();
    for (messages, gains) in messages.chunks_mut(256).zip(gains.chunks(256)) {
        let mut block = [0.0; 256];
        for ((message, wide), gain) in messages.iter_mut().zip(&mut block).zip(gains) {
            *message = greater(0.0, gain - most + depth);
            *wide = f64::from(*message);
        }
        total.add_all(&block[..messages.len()]);
    }
    // The scale makes up for single precision, and leaves room for its own rounding.
    let scale = if total.value() > 0.0 { fee / total.value() } else { 0.0 };
    Minorant { scale: scale * (1.0 - 3.0 * f64::EPSILON), constant: 0.0, level: depth }
}

/// What the variables pay at a level `depth` below the gain `most`, and how many pay.
fn paid_at(gains: &[f32], most: f32, depth: f32) -> (f32, f32) {
    let (mut paid, mut payers) = ([0.0; LANES], [0.0; LANES]);
    let mut add = |lane: usize, gain: f32| {
        let share = gain - most + depth;
        paid[lane] += greater(0.0, share);
        payers[lane] += if share > 0.0 { 1.0 } else { 0.0 };
    };
    let (chunks, rest) = gains.as_chunks::<LANES>();
    chunks.iter().for_each(|chunk| (0..LANES).for_each(|lane| add(lane, chunk[lane])));
    rest.iter().for_each(|&gain| add(0, gain));
    (paid.iter().sum(), payers.iter().sum::<f32>().max(1.0))
}

/// The common message at which one variable is expected to take the label, if they blend choices
/// that are within `temperature`. At 0, it is halfway between the two greatest gains.
fn message_for_one(gains: &[f32], temperature: f32) -> f32 {
    let (mut first, mut second) = (f32::NEG_INFINITY, f32::NEG_INFINITY);
    for &gain in gains {
        if gain > second {
            (first, second) = (greater(first, gain), lesser(first, gain));
        }
    }
    if second == f32::NEG_INFINITY {
        // With one possible taker any lower message will do, and with none any at all.
        return first - 1.0 - temperature;
    }
    if first - second >= 2.0 * temperature {
        return (first + second) / 2.0;
    }
    let near = Vec::from_iter(gains.iter().copied().filter(|&gain| gain > second - temperature));
    let (mut low, mut high) = (second, first + temperature);
    for _ in 0..BISECTIONS {
        let message = (low + high) / 2.0;
        let chance = |gain: &f32| (0.5 + (gain - message) / (2.0 * temperature)).clamp(0.0, 1.0);
        if near.iter().map(chance).sum::<f32>() > 1.0 { low = message } else { high = message }
    }
    (low + high) / 2.0
}
