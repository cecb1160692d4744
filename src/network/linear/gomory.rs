//! Gomory's mixed-integer cuts, in exact arithmetic.
//!
//! Any integer combination of the rows is an equation in integers, and holds modulo any number. So
//! a row of the inverse only *suggests* the combination, and its rounding cannot make a cut wrong.

use super::inverse::{NEGLIGIBLE, dot};
use super::program::{Program, Row};
use super::simplex::Simplex;
use crate::network::support::{Meter, Metered};

/// Larger moduli give cuts with large coefficients, which slow the simplex more than they gain.
const LARGEST_MODULUS: i64 = 64;
const LARGEST_COEFFICIENT: i64 = 1 << 12;
/// The rows of the tableau that one round tries, and the cuts that it keeps.
const TRIED: usize = 200;
const KEPT: usize = 30;
/// A cut must put the solution this far outside, in Euclidean distance.
const LEAST_DEPTH: f64 = 0.01;

/// Cuts that the simplex's solution violates, and that hold whatever has been branched on.
pub fn cuts(program: &Program, simplex: &Simplex, meter: &mut Meter) -> Metered<Vec<Row>> {
    let fractional = |&place: &usize| {
        let value = simplex.values[simplex.basis[place] as usize];
        (simplex.basis[place] as usize) < program.width() && (value - value.round()).abs() > 0.05
    };
    let places = Vec::from_iter((0..simplex.basis.len()).filter(fractional));
    let mut found = Vec::new();
    for &place in places.iter().step_by(places.len().div_ceil(TRIED).max(1)) {
        meter.spend(2 * simplex.size())?;
        let Some((factors, modulus)) = as_fractions(&simplex.inverse_row(place)) else { continue };
        meter.spend(2 * program.columns.items().len())?;
        if let Some(row) = cut(program, &simplex.values, &factors, modulus) {
            let norm = row.entries.iter().map(|(_, entry)| entry * entry).sum::<f64>().sqrt();
            let depth = (dot(&row.entries, &simplex.values) - row.most) / norm;
            found.extend((depth > LEAST_DEPTH).then_some((depth, row)));
        }
    }
    found.sort_by(|a, b| b.0.total_cmp(&a.0));
    found.dedup_by(|a, b| a.1.entries == b.1.entries);
    Ok(found.into_iter().take(KEPT).map(|(_, row)| row).collect())
}

/// Numerators, modulo their common denominator, and that denominator.
fn as_fractions(numbers: &[f64]) -> Option<(Vec<i64>, i64)> {
    let mut modulus = 1;
    for &number in numbers.iter().filter(|number| number.abs() > NEGLIGIBLE) {
        let fits = |&multiple: &i64| {
            let scaled = number * multiple as f64;
            (scaled - scaled.round()).abs() < 1e-6
        };
        modulus = (modulus..=LARGEST_MODULUS).step_by(modulus as usize).find(fits)?;
    }
    let numerator = |number: &f64| ((number * modulus as f64).round() as i64).rem_euclid(modulus);
    Some((numbers.iter().map(numerator).collect(), modulus))
}

/// The cut from the sum of the rows times `factors`, modulo `modulus`.
fn cut(program: &Program, values: &[f64], factors: &[i64], modulus: i64) -> Option<Row> {
    // Each variable is its nearer bound, plus or minus a non-negative integer.
    let (mut terms, mut remainder) = (Vec::new(), 0);
    for (variable, column) in program.columns.iter().enumerate() {
        let sum: i64 = column.iter().map(|&(row, by)| factors[row as usize] * by as i64).sum();
        let [low, high] = program.range(variable);
        if sum % modulus != 0 {
            let (bound, way) =
                if 2.0 * values[variable] > low + high { (high, -1) } else { (low, 1) };
            remainder = (remainder - sum % modulus * bound as i64).rem_euclid(modulus);
            if low < high {
                terms.push((variable, bound as i64, way, (way * sum).rem_euclid(modulus)));
            }
        }
    }
    let rest = modulus - remainder;
    let (mut sums, mut most) = (vec![0; program.width()], -remainder * rest);
    for (variable, bound, way, residue) in terms {
        let factor = way * (residue * rest).min((modulus - residue) * remainder);
        most -= factor * bound;
        match variable.checked_sub(program.width()) {
            None => sums[variable] -= factor,
            Some(row) => {
                let entries = program.rows[row].entries.iter();
                entries.for_each(|&(at, entry)| sums[at as usize] += factor * entry as i64);
            }
        }
    }
    let divisor = sums.iter().fold(0, |divisor, sum| gcd(divisor, sum.abs()));
    if divisor == 0 || sums.iter().any(|sum| sum.abs() > LARGEST_COEFFICIENT * divisor) {
        return None;
    }
    let entries = (0..).zip(sums).filter(|&(_, sum)| sum != 0);
    let entries = entries.map(|(at, sum)| (at, (sum / divisor) as f64)).collect();
    Some(Row::at_most(entries, most.div_euclid(divisor) as f64))
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
