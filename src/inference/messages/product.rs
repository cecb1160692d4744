//! Long products that neither overflow nor take a logarithm for each factor.

use std::f64::consts::LN_2;

/// The bits of a mantissa, and the exponent of 1.
const MANTISSA: u32 = f64::MANTISSA_DIGITS - 1;
const BIAS: i64 = f64::MAX_EXP as i64 - 1;

/// A product that takes `N` factors at a time, and moves their exponents into integers.
#[derive(Clone, Copy)]
pub struct LogProduct<const N: usize> {
    mantissas: [f64; N],
    exponents: [i64; N],
}

impl<const N: usize> LogProduct<N> {
    pub const ONE: Self = Self { mantissas: [1.0; N], exponents: [0; N] };

    /// The factors must be positive, and within 300 decades of 1.
    #[inline(always)]
    pub fn times(&mut self, factors: [f64; N]) {
        for (lane, factor) in factors.into_iter().enumerate() {
            let bits = (self.mantissas[lane] * factor).to_bits();
            self.exponents[lane] += (bits >> MANTISSA) as i64 - BIAS;
            self.mantissas[lane] = f64::from_bits(bits & ((1 << MANTISSA) - 1) | 1_f64.to_bits());
        }
    }

    pub fn ln(self) -> f64 {
        let exponent: i64 = self.exponents.iter().sum();
        exponent as f64 * LN_2 + self.mantissas.iter().product::<f64>().ln()
    }
}
