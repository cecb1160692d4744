//! Arithmetic that energies and bounds depend on.

use super::arrays::PIECE;
use super::threads::map_pieces;

/// Whole numbers below this are added and subtracted exactly.
pub const EXACT_INTEGERS: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// A compensated (Neumaier) sum: its error does not grow with the number of terms.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sum {
    total: f64,
    lost: f64,
}

impl Sum {
    #[inline]
    pub fn add(&mut self, term: f64) {
        add_exactly(&mut self.total, &mut self.lost, term);
    }

    pub fn add_all(&mut self, terms: &[f64]) {
        // Independent accumulators let the compiler use vectors. More would not fit in registers.
        const LANES: usize = 4;
        let (chunks, rest) = terms.as_chunks::<LANES>();
        let (mut totals, mut lost) = ([0.0; LANES], [0.0; LANES]);
        for chunk in chunks {
            for lane in 0..LANES {
                add_exactly(&mut totals[lane], &mut lost[lane], chunk[lane]);
            }
        }
        totals.iter().chain(rest).for_each(|&term| self.add(term));
        self.lost += lost.iter().sum::<f64>();
    }

    pub fn merge(&mut self, other: Self) {
        self.add(other.total);
        self.lost += other.lost;
    }

    /// `self - other`, rounded once. `other` must be finite.
    pub fn minus(mut self, other: Self) -> f64 {
        self.add(-other.total);
        self.add(-other.lost);
        self.value()
    }

    pub fn value(self) -> f64 {
        if self.total.is_finite() { self.total + self.lost } else { self.total }
    }
}

/// Adds `term` to `total`, and what that rounds away to `lost`.
#[inline(always)]
fn add_exactly(total: &mut f64, lost: &mut f64, term: f64) {
    let sum = *total + term;
    let kept = sum - *total;
    *lost += (*total - (sum - kept)) + (term - kept);
    *total = sum;
}

impl FromIterator<Sum> for Sum {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.into_iter().for_each(|part| sum.merge(part));
        sum
    }
}

impl FromIterator<f64> for Sum {
    fn from_iter<I: IntoIterator<Item = f64>>(terms: I) -> Self {
        let mut sum = Self::default();
        terms.into_iter().for_each(|term| sum.add(term));
        sum
    }
}

/// A [`Sum`] that also knows how far it may be off, for adding up a bound.
#[derive(Clone, Copy, Debug, Default)]
pub struct LowerSum {
    sum: Sum,
    /// The total size of the values that the compensation has had, which bounds its own rounding.
    travel: f64,
}

impl LowerSum {
    /// Once the sum is `inf`, it stays so.
    pub fn add(&mut self, term: f64) {
        self.sum.add(term);
        self.travel += self.sum.lost.abs();
    }

    pub fn value(&self) -> f64 {
        if self.sum.total.is_nan() { f64::INFINITY } else { self.sum.value() }
    }

    /// A value that is not above the exact sum.
    pub fn lower(&self) -> f64 {
        let value = self.value();
        if self.travel == 0.0 || !value.is_finite() {
            return value;
        }
        (value - f64::EPSILON * self.travel).next_down()
    }
}

impl FromIterator<f64> for LowerSum {
    fn from_iter<I: IntoIterator<Item = f64>>(terms: I) -> Self {
        let mut sum = Self::default();
        terms.into_iter().for_each(|term| sum.add(term));
        sum
    }
}

/// The largest power of two that divides every finite number given; infinite if all are zero.
pub fn grain(numbers: impl IntoIterator<Item = f64>) -> f64 {
    numbers.into_iter().map(lowest_bit).fold(f64::INFINITY, lesser)
}

/// The same for a large array.
pub fn grain_of<T: Copy + Into<f64> + Sync>(numbers: &[T]) -> f64 {
    let of_piece = |piece| least_of(&numbers[piece], f64::INFINITY, |x: T| lowest_bit(x.into()));
    least(&map_pieces(numbers.len(), PIECE / 2, of_piece))
}

/// The least multiple of `grain`, a power of two or 0 for none, that is not below `bound`.
pub fn round_up(bound: f64, grain: f64) -> f64 {
    let lifted = (bound / grain).ceil() * grain;
    if lifted.is_finite() { lifted } else { bound }
}

/// The value of a number's lowest bit; infinite for zero and for infinity.
#[inline(always)]
fn lowest_bit(x: f64) -> f64 {
    let (x, bits) = (x.abs(), x.abs().to_bits());
    let is_power_of_two = f64::from_bits(bits & f64::INFINITY.to_bits()) == x;
    let rest = if is_power_of_two { 0.0 } else { f64::from_bits(bits & bits.wrapping_sub(1)) };
    if x == 0.0 { f64::INFINITY } else { x - rest }
}

/// `min` for numbers known not to be NaN, which compiles to one instruction.
#[inline(always)]
pub fn lesser<T: PartialOrd>(a: T, b: T) -> T {
    if b < a { b } else { a }
}

/// `max` for numbers known not to be NaN.
#[inline(always)]
pub fn greater<T: PartialOrd>(a: T, b: T) -> T {
    if b > a { b } else { a }
}

/// The least of some costs; infinite if there are none.
#[inline(always)]
pub fn least(costs: &[f64]) -> f64 {
    least_of(costs, f64::INFINITY, |cost| cost)
}

/// The greatest of some numbers; minus infinity if there are none.
pub fn greatest(numbers: &[f64]) -> f64 {
    -least_of(numbers, f64::INFINITY, |number| -number)
}

/// The least of `start` and each item's `value`.
#[inline(always)]
pub fn least_of<T: Copy, V: Copy + PartialOrd>(items: &[T], start: V, value: impl Fn(T) -> V) -> V {
    // Independent accumulators let the compiler use vectors.
    const LANES: usize = 8;
    let (chunks, rest) = items.as_chunks::<LANES>();
    let rest = rest.iter().fold(start, |least, &item| lesser(least, value(item)));
    if chunks.is_empty() {
        return rest;
    }
    let mut lanes = [rest; LANES];
    for chunk in chunks {
        for lane in 0..LANES {
            lanes[lane] = lesser(lanes[lane], value(chunk[lane]));
        }
    }
    lanes.into_iter().fold(rest, lesser)
}

/// The index of the first least cost; 0 if there is none.
#[inline(always)]
pub fn cheapest<T: Copy + PartialOrd>(costs: &[T]) -> usize {
    /// In a longer row, vectors gain more than a mispredicted end of the search loses.
    const SHORT: usize = 48;
    let Some((&first, rest)) = costs.split_first() else { return 0 };
    if costs.len() > SHORT {
        let least = least_of(costs, first, |cost| cost);
        let holds = |costs: &[T]| costs.iter().fold(false, |any, &cost| any | (cost == least));
        let start = 16 * costs.as_chunks::<16>().0.iter().take_while(|&some| !holds(some)).count();
        return costs[start..].iter().position(|&cost| cost == least).map_or(0, |at| start + at);
    }
    let (mut best, mut least) = (0, first);
    for (&cost, at) in rest.iter().zip(1..) {
        best = std::hint::select_unpredictable(cost < least, at, best);
        least = lesser(least, cost);
    }
    best
}
