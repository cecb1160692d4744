//! A linear program over the unit cube, and the bound that any multipliers of its rows give.

use super::inverse::Sparse;
use crate::base::number::LowerSum;
use crate::network::support::Lists;

/// `least <= entries . x <= most`, with integer coefficients and limits.
#[derive(Clone, Debug)]
pub struct Row {
    pub entries: Vec<(u32, f64)>,
    pub least: f64,
    pub most: f64,
}

impl Row {
    /// `entries . x <= most`, where a column may be listed more than once.
    pub fn at_most(mut entries: Vec<(u32, f64)>, most: f64) -> Self {
        entries.sort_unstable_by_key(|&(column, _)| column);
        entries.dedup_by(|next, kept| {
            kept.1 += if next.0 == kept.0 { next.1 } else { 0.0 };
            next.0 == kept.0
        });
        entries.retain(|&(_, value)| value != 0.0);
        let least: f64 = entries.iter().map(|&(_, value)| value.min(0.0)).sum();
        Self { entries, least: least.min(most), most }
    }

    pub fn into_equation(self) -> Self {
        Self { least: self.most, ..self }
    }
}

/// The costs of the columns, which are sums of the network's costs and of their negations.
#[derive(Clone, Default)]
pub struct Objective {
    pub constant: LowerSum,
    pub costs: Vec<f64>,
    /// The most that rounding has changed each cost.
    pub errors: Vec<f64>,
}

/// Minimises the objective subject to `rows . x + slacks = 0`. The *variables* are the columns,
/// and then one slack for each row. All have two finite bounds.
pub struct Program {
    pub objective: Objective,
    pub rows: Vec<Row>,
    /// The coefficients of every variable.
    pub columns: Lists<(u32, f64)>,
}

impl Program {
    pub fn new(objective: Objective, rows: Vec<Row>) -> Self {
        let mut program = Self { objective, rows, columns: Lists::default() };
        program.transpose();
        program
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.objective.costs.len()
    }

    /// Brings `columns` up to date with `rows`.
    pub fn transpose(&mut self) {
        let width = self.width();
        let entries = self.rows.iter().zip(0..).flat_map(|(row, index): (_, u32)| {
            let entries = row.entries.iter().map(move |&(at, value)| (at as usize, (index, value)));
            entries.chain([(width + index as usize, (index, 1.0))])
        });
        self.columns = Lists::grouped(width + self.rows.len(), entries);
    }

    /// The bounds of a variable before any branching.
    pub fn range(&self, variable: usize) -> [f64; 2] {
        let row = variable.checked_sub(self.width()).map(|row| &self.rows[row]);
        row.map_or([0.0, 1.0], |row| [-row.most, -row.least])
    }

    /// A variable's reduced cost under `multipliers`, and the most that it is off.
    pub fn reduced_cost(&self, variable: usize, multipliers: &[f64], weight: f64) -> (f64, f64) {
        let own = |costs: &[f64]| costs.get(variable).map_or(0.0, |cost| weight * cost);
        let column: &Sparse = &self.columns[variable];
        let mut reduced = own(&self.objective.costs);
        let mut magnitude = reduced.abs();
        for term in column.iter().map(|&(row, value)| value * multipliers[row as usize]) {
            (reduced, magnitude) = (reduced - term, magnitude + term.abs());
        }
        let roundings = (column.len() + 2) as f64;
        (reduced, own(&self.objective.errors) + f64::EPSILON * roundings * magnitude)
    }

    /// A bound on `weight` times the objective, within `ranges`, that holds in exact arithmetic
    /// whatever the multipliers are (Neumaier and Shcherbina, 2004). With the weight 0, a positive
    /// bound proves that there is no solution.
    pub fn bound(&self, ranges: &[[f64; 2]], multipliers: &[f64], weight: f64) -> f64 {
        let mut sum = if weight == 0.0 { LowerSum::default() } else { self.objective.constant };
        for (variable, range) in ranges.iter().enumerate() {
            let (reduced, error) = self.reduced_cost(variable, multipliers, weight);
            let [low, high] = range.map(|value| reduced * value - error * value.abs());
            if !(low.is_finite() && high.is_finite()) {
                return f64::NEG_INFINITY;
            }
            sum.add(low.min(high));
        }
        sum.lower()
    }
}
