//! The dual simplex method, with steepest-edge pricing and the bound-flipping ratio test.
//!
//! Every variable has two finite bounds, so any basis is dual feasible once the other variables sit
//! at the bound that their reduced cost prefers. A solve can therefore go on from any basis, after
//! any change of bounds. Nothing here is trusted: [`Program::bound`] certifies what it finds.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::inverse::{Inverse, NEGLIGIBLE, dot};
use super::program::{Program, Row};
use crate::network::support::{Meter, Metered, mix};

/// A variable may be this far beyond its bounds.
const FEASIBILITY: f64 = 1e-8;
/// Smaller entries of the pivot row are taken for zeros.
const SMALLEST_PIVOT: f64 = 1e-7;
/// The ratio test takes a shorter step rather than a pivot below this fraction of one that it passed.
const PIVOT_THRESHOLD: f64 = 0.05;
/// Reduced costs within this fraction of the mean cost have no sign.
const OPTIMALITY: f64 = 1e-14;
/// Costs start perturbed by this fraction, since ties would make the method stall.
const PERTURBATION: f64 = 1e-9;
/// The basis is inverted afresh after this many pivots at most.
const MOST_UPDATES: usize = 100;

/// Why a solve returned.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Optimal,
    /// The objective reached the cutoff.
    CutOff,
    /// The row of this basic variable shows that there is no solution.
    Infeasible(usize),
    Unfinished,
}

#[derive(Clone, Default)]
pub struct Simplex {
    /// These are by variable.
    pub ranges: Vec<[f64; 2]>,
    pub values: Vec<f64>,
    pub is_basic: Vec<bool>,
    reduced: Vec<f64>,
    /// The squared norm of each basic variable's row of the inverse.
    norms: Vec<f64>,
    /// The basic variable of each row of the inverse.
    pub basis: Vec<u32>,
    /// The perturbed objective at `values`.
    pub objective: f64,
    costs: Vec<f64>,
    mean_cost: f64,
    perturbation: f64,
    inverse: Inverse,
    /// The pivots since the last inversion, and the inverse's size then.
    updates: usize,
    fresh_size: usize,
}

impl Simplex {
    /// Starts from the basis of slacks.
    pub fn new(program: &Program, meter: &mut Meter) -> Metered<Self> {
        let costs = &program.objective.costs;
        let mean_cost = costs.iter().map(|cost| cost.abs()).sum::<f64>() / costs.len() as f64;
        let mut simplex = Self { mean_cost, ..Self::default() };
        simplex.perturb(program, PERTURBATION);
        simplex.take_in_variables(program, meter)?;
        Ok(simplex)
    }

    fn perturb(&mut self, program: &Program, perturbation: f64) {
        let perturbed = |(cost, index): (&f64, u64)| {
            let random = 0.5 + (mix(index) % 4096) as f64 / 8192.0;
            cost + perturbation * random * (cost.abs() + self.mean_cost)
        };
        self.costs = program.objective.costs.iter().zip(0..).map(perturbed).collect();
        self.perturbation = perturbation;
    }

    /// Brings the costs closer to the true ones. Returns false if they are those already.
    pub fn sharpen(&mut self, program: &Program, meter: &mut Meter) -> Metered<bool> {
        let before = self.perturbation;
        self.perturb(program, if before > 100.0 * OPTIMALITY { before / 1000.0 } else { 0.0 });
        self.invert(program, meter)?;
        Ok(before > 0.0)
    }

    /// Drops the rows whose slack is basic and that are `needless`, and appends `added`.
    pub fn change_rows(
        &mut self,
        program: &mut Program,
        needless: &[bool],
        added: Vec<Row>,
        meter: &mut Meter,
    ) -> Metered {
        fn keep<T>(items: &mut Vec<T>, first: usize, needless: &[bool]) {
            let mut kept = std::iter::repeat_n(&false, first).chain(needless);
            items.retain(|_| kept.next() != Some(&true));
        }
        let width = program.width();
        keep(&mut program.rows, 0, needless);
        keep(&mut self.ranges, width, needless);
        keep(&mut self.values, width, needless);
        keep(&mut self.is_basic, width, needless);
        keep(&mut self.norms, width, needless);
        program.rows.extend(added);
        program.transpose();
        meter.spend(6 * program.columns.items().len())?;
        self.take_in_variables(program, meter)
    }

    fn take_in_variables(&mut self, program: &Program, meter: &mut Meter) -> Metered {
        for variable in self.ranges.len()..program.columns.len() {
            self.ranges.push(program.range(variable));
            self.values.push(0.0);
            self.is_basic.push(variable >= program.width());
            self.norms.push(1.0);
        }
        self.invert(program, meter)
    }

    /// Inverts the basis afresh, and recomputes all that pivots have updated.
    fn invert(&mut self, program: &Program, meter: &mut Meter) -> Metered {
        let width = program.width();
        let basic = Vec::from_iter((0..width).filter(|&column| self.is_basic[column]));
        let columns = Vec::from_iter(basic.iter().map(|&column| &program.columns[column]));
        let (inverse, rows) = Inverse::new(&columns, self.is_basic[width..].to_vec(), meter)?;
        self.basis = (width as u32..program.columns.len() as u32).collect();
        for (column, row) in basic.into_iter().zip(rows) {
            row.inspect(|&row| self.basis[row as usize] = column as u32);
        }
        self.is_basic.fill(false);
        self.basis.iter().for_each(|&variable| self.is_basic[variable as usize] = true);
        (self.updates, self.fresh_size, self.inverse) = (0, inverse.size(), inverse);
        let cost = |variable: usize| self.costs.get(variable).copied().unwrap_or(0.0);
        let mut multipliers = Vec::from_iter(self.basis.iter().map(|&basic| cost(basic as usize)));
        self.inverse.solve_transposed(&mut multipliers);
        let reduced = |variable: usize| match self.is_basic[variable] {
            true => 0.0,
            false => cost(variable) - dot(&program.columns[variable], &multipliers),
        };
        self.reduced = (0..program.columns.len()).map(reduced).collect();
        meter.spend(2 * program.columns.items().len() + self.fresh_size)?;
        self.follow_ranges(program, meter)
    }

    /// Recomputes the values, after a change of `ranges`.
    pub fn follow_ranges(&mut self, program: &Program, meter: &mut Meter) -> Metered {
        let mut basics = vec![0.0; self.basis.len()];
        for variable in (0..self.values.len()).filter(|&variable| !self.is_basic[variable]) {
            let ([low, high], reduced) = (self.ranges[variable], self.reduced[variable]);
            let is_tied = reduced.abs() <= OPTIMALITY * self.mean_cost;
            let is_high = if is_tied { self.values[variable] >= high } else { reduced < 0.0 };
            let value = if is_high { high } else { low };
            self.values[variable] = value;
            if value != 0.0 {
                let column = program.columns[variable].iter();
                column.for_each(|&(row, entry)| basics[row as usize] -= entry * value);
            }
        }
        self.inverse.solve(&mut basics);
        self.basis.iter().zip(basics).for_each(|(&basic, to)| self.values[basic as usize] = to);
        let varying: f64 = self.costs.iter().zip(&self.values).map(|(cost, x)| cost * x).sum();
        self.objective = program.objective.constant.value() + varying;
        meter.spend(8 * self.values.len() + self.inverse.size())
    }

    /// The multipliers of the rows.
    pub fn multipliers(&self, program: &Program) -> Vec<f64> {
        self.reduced[program.width()..].iter().map(|reduced| -reduced).collect()
    }

    /// The row of the inverse that belongs to `basis[place]`.
    pub fn inverse_row(&self, place: usize) -> Vec<f64> {
        let mut row = vec![0.0; self.basis.len()];
        row[place] = 1.0;
        self.inverse.solve_transposed(&mut row);
        row
    }

    /// About the work of [`inverse_row`](Self::inverse_row).
    pub fn size(&self) -> usize {
        self.inverse.size() + self.values.len()
    }

    /// How far a variable is above its range, or minus how far below.
    pub fn excess(&self, variable: usize) -> f64 {
        let ([low, high], value) = (self.ranges[variable], self.values[variable]);
        (value - high).max(0.0) + (value - low).min(0.0)
    }

    /// Pivots until there is a reason to return, which may be that the meter reads `until`.
    pub fn solve(
        &mut self,
        program: &Program,
        cutoff: f64,
        until: u64,
        meter: &mut Meter,
    ) -> Metered<Ending> {
        let mut pivot_row = PivotRow { dense: vec![0.0; self.values.len()], entries: Vec::new() };
        loop {
            if self.objective >= cutoff {
                return Ok(Ending::CutOff);
            }
            let Some(place) = self.most_infeasible() else { return Ok(Ending::Optimal) };
            if meter.spent() >= until {
                return Ok(Ending::Unfinished);
            }
            let inverse_row = self.inverse_row(place);
            let work = pivot_row.compute(program, &inverse_row, &self.is_basic);
            meter.spend(300 + work + 2 * self.inverse.size() + 8 * self.basis.len())?;
            let excess = self.excess(self.basis[place] as usize);
            let is_sound = match self.ratio_test(&pivot_row.entries, excess) {
                Some(passed) => {
                    self.pivot(program, place, &pivot_row.entries, &passed, inverse_row)
                }
                None if self.updates == 0 => return Ok(Ending::Infeasible(place)),
                None => false,
            };
            let is_bloated = self.inverse.size() > 3 * self.fresh_size + 8 * self.basis.len();
            if !is_sound || is_bloated || self.updates >= MOST_UPDATES {
                self.invert(program, meter)?;
            }
        }
    }

    fn most_infeasible(&self) -> Option<usize> {
        let (mut best, mut steepest) = (None, 0.0);
        for (place, &basic) in self.basis.iter().enumerate() {
            let (excess, norm) = (self.excess(basic as usize), self.norms[basic as usize]);
            if excess.abs() > FEASIBILITY && excess * excess > steepest * norm {
                (best, steepest) = (Some(place), excess * excess / norm);
            }
        }
        best
    }

    /// The entries of the pivot row whose variables go to their other bound, and then the one that
    /// enters the basis; nothing if all of them together cannot take up `excess`.
    fn ratio_test(&self, entries: &[(u32, f64)], excess: f64) -> Option<Vec<(u32, f64)>> {
        let breakpoint = |(index, &(variable, entry)): (usize, &(u32, f64))| {
            let [low, high] = self.ranges[variable as usize];
            let way = if self.values[variable as usize] == low { 1.0 } else { -1.0 };
            let ratio = (way * self.reduced[variable as usize]).max(0.0).abs() / entry.abs();
            let helps = low < high && way * entry * excess.signum() > SMALLEST_PIVOT;
            helps.then_some(Reverse((ratio.to_bits(), index)))
        };
        let mut queue: BinaryHeap<_> = entries.iter().enumerate().filter_map(breakpoint).collect();
        let (mut passed, mut slope, mut largest) = (Vec::new(), excess.abs(), 0.0);
        while passed.is_empty() || slope > FEASIBILITY {
            let (variable, entry) = entries[queue.pop()?.0.1];
            let [low, high] = self.ranges[variable as usize];
            (slope, largest) = (slope - entry.abs() * (high - low), entry.abs().max(largest));
            passed.push((variable, entry));
        }
        while passed.pop_if(|(_, entry)| entry.abs() < PIVOT_THRESHOLD * largest).is_some() {}
        Some(passed)
    }

    /// Changes the basis. Returns false, having changed nothing, if the inverse has decayed.
    fn pivot(
        &mut self,
        program: &Program,
        place: usize,
        pivot_row: &[(u32, f64)],
        passed: &[(u32, f64)],
        mut inverse_row: Vec<f64>,
    ) -> bool {
        let Some((&(entering, pivot), flipped)) = passed.split_last() else { return false };
        let (entering, leaving) = (entering as usize, self.basis[place] as usize);
        let mut column = vec![0.0; self.basis.len()];
        program.columns[entering].iter().for_each(|&(row, entry)| column[row as usize] = entry);
        self.inverse.solve(&mut column);
        if self.updates > 0 && (column[place] - pivot).abs() > 1e-7 * pivot.abs() {
            return false;
        }
        let [low, high] = self.ranges[leaving];
        let target = if self.values[leaving] > high { high } else { low };
        self.flip(program, flipped);
        let step = (self.values[leaving] - target) / pivot;
        self.objective += step * self.reduced[entering];
        let norm: f64 = inverse_row.iter().map(|entry| entry * entry).sum();
        self.inverse.solve(&mut inverse_row);
        let others = column.iter().copied().zip(0..).map(|(entry, at): (_, u32)| (at, entry));
        let others = others.filter(|&(at, entry)| entry.abs() > NEGLIGIBLE && at as usize != place);
        let update = |&(at, entry): &(u32, f64)| {
            let (basic, ratio) = (self.basis[at as usize] as usize, entry / pivot);
            self.values[basic] -= step * entry;
            let change = ratio * (ratio * norm - 2.0 * inverse_row[at as usize]);
            self.norms[basic] = (self.norms[basic] + change).max(1e-4);
        };
        self.inverse.push(place as u32, pivot, others.inspect(update));
        let rise = self.reduced[entering] / pivot;
        pivot_row.iter().for_each(|&(at, entry)| self.reduced[at as usize] -= rise * entry);
        (self.reduced[entering], self.reduced[leaving]) = (0.0, -rise);
        (self.values[entering], self.values[leaving]) = (self.values[entering] + step, target);
        (self.is_basic[entering], self.is_basic[leaving]) = (true, false);
        (self.basis[place], self.norms[entering]) = (entering as u32, norm / (pivot * pivot));
        self.updates += 1;
        true
    }

    /// Moves variables outside the basis to their other bound.
    fn flip(&mut self, program: &Program, flipped: &[(u32, f64)]) {
        if flipped.is_empty() {
            return;
        }
        let mut changes = vec![0.0; self.basis.len()];
        for variable in flipped.iter().map(|&(variable, _)| variable as usize) {
            let [low, high] = self.ranges[variable];
            let step = low + high - 2.0 * self.values[variable];
            self.values[variable] += step;
            self.objective += step * self.reduced[variable];
            let column = program.columns[variable].iter();
            column.for_each(|&(row, entry)| changes[row as usize] += step * entry);
        }
        self.inverse.solve(&mut changes);
        self.basis.iter().zip(changes).for_each(|(&basic, by)| self.values[basic as usize] -= by);
    }
}

/// One row of the simplex tableau, over the variables outside the basis.
struct PivotRow {
    /// All zeros between uses.
    dense: Vec<f64>,
    entries: Vec<(u32, f64)>,
}

impl PivotRow {
    /// Returns the work.
    fn compute(&mut self, program: &Program, inverse_row: &[f64], is_basic: &[bool]) -> usize {
        self.entries.clear();
        let mut work = 0;
        for (index, (row, &factor)) in program.rows.iter().zip(inverse_row).enumerate() {
            if factor.abs() > NEGLIGIBLE {
                self.dense[program.width() + index] = factor;
                row.entries.iter().for_each(|&(at, by)| self.dense[at as usize] += factor * by);
                work += row.entries.len();
            }
        }
        for (variable, entry) in self.dense.iter_mut().enumerate() {
            if *entry != 0.0 {
                let entry = std::mem::take(entry);
                if entry.abs() > NEGLIGIBLE && !is_basic[variable] {
                    self.entries.push((variable as u32, entry));
                }
            }
        }
        work + self.dense.len() / 2 + 15 * self.entries.len()
    }
}
