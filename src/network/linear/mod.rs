//! Branch and cut, for networks whose tables are nearly all constraints.
//!
//! The relaxation of single tables is weak on such networks: if any two of some labels conflict,
//! it can still take half of each. Here cliques of the conflict graph, forbidden boxes of larger
//! tables and Gomory's cuts become rows of a linear program, which the dual simplex method solves.

mod formulation;
mod gomory;
mod inverse;
mod program;
mod pseudocosts;
mod separation;
mod simplex;
mod tree;

use self::formulation::Formulation;
use self::inverse::dot;
use self::program::{Program, Row};
use self::pseudocosts::Pseudocosts;
use self::separation::{INTEGRALITY, Separator};
use self::simplex::{Ending, Simplex};
use self::tree::{Fixing, OpenTree, Subproblem};
use crate::network::incumbent::Incumbent;
use crate::network::support::{Meter, Metered};
use crate::network::tuning::linear::*;

pub struct BranchAndCut {
    formulation: Formulation,
    separator: Separator,
    program: Program,
    /// The first rows are the formulation's. Later ones are cuts, which come and go.
    permanent_rows: usize,
    /// Gomory's cuts, which could not be found again, and the bound when each round of them began.
    pool: Vec<Row>,
    gomory_bounds: Vec<f64>,
    simplex: Simplex,
    pseudocosts: Pseudocosts,
    tree: OpenTree,
    /// The subproblem whose fixings the simplex has.
    current: Option<Subproblem>,
    branches: u64,
    is_over: bool,
}

impl BranchAndCut {
    pub fn new(best: &Incumbent, meter: &mut Meter) -> Metered<Self> {
        let (formulation, program) =
            Formulation::new(&best.problem.network, 2.0 * best.energy, meter)?;
        Ok(Self {
            formulation,
            separator: Separator::new(&best.problem, meter)?,
            permanent_rows: program.rows.len(),
            pool: Vec::new(),
            gomory_bounds: Vec::new(),
            simplex: Simplex::new(&program, meter)?,
            pseudocosts: Pseudocosts::new(program.width()),
            program,
            tree: OpenTree::new(),
            current: Some(Subproblem::default()),
            branches: 0,
            is_over: false,
        })
    }

    /// Whether it has subproblems left, and room for more within `memory` table entries.
    pub fn can_go_on(&self, memory: usize) -> bool {
        let rows =
            ROOM_PER_COEFFICIENT * (self.program.columns.items().len() + self.simplex.size());
        !self.is_over && self.tree.size() + rows <= memory
    }

    /// Works until no subproblem is left or the meter reads about `until`.
    pub fn advance(&mut self, best: &mut Incumbent, until: u64, meter: &mut Meter) -> Metered {
        while meter.spent() < until && !self.is_over {
            self.current = match self.current.take() {
                Some(subproblem) => self.work_on(subproblem, best, until, meter)?,
                None => self.take_next(best.proof_level(), meter)?,
            };
        }
        let current = self.current.map_or(f64::INFINITY, |subproblem| subproblem.bound);
        best.accept_bound(self.tree.bound().min(current));
        Ok(())
    }

    fn take_next(&mut self, cutoff: f64, meter: &mut Meter) -> Metered<Option<Subproblem>> {
        let Some(next) = self.tree.pop() else {
            self.is_over = true;
            return Ok(None);
        };
        if next.bound >= cutoff {
            meter.spend(50)?;
            return Ok(self.close(next.bound));
        }
        self.load(next, meter).map(Some)
    }

    fn load(&mut self, subproblem: Subproblem, meter: &mut Meter) -> Metered<Subproblem> {
        self.simplex.ranges[..self.program.width()].fill([0.0, 1.0]);
        for fixing in self.tree.fixings(&subproblem) {
            self.simplex.ranges[fixing as usize / 2] = [f64::from(fixing % 2); 2];
        }
        self.simplex.follow_ranges(&self.program, meter)?;
        Ok(subproblem)
    }

    fn close(&mut self, bound: f64) -> Option<Subproblem> {
        self.tree.close(bound);
        None
    }

    /// Solves the linear program, and then cuts or branches. Returns what to work on next.
    fn work_on(
        &mut self,
        mut subproblem: Subproblem,
        best: &mut Incumbent,
        until: u64,
        meter: &mut Meter,
    ) -> Metered<Option<Subproblem>> {
        let cutoff = best.proof_level();
        let mut ending = self.simplex.solve(&self.program, cutoff, until, meter)?;
        subproblem.bound = subproblem.bound.max(self.certify(ending, meter)?);
        if ending == Ending::CutOff && subproblem.bound < cutoff {
            // Only the perturbation took the objective there.
            ending = self.simplex.solve(&self.program, f64::INFINITY, until, meter)?;
            subproblem.bound = subproblem.bound.max(self.certify(ending, meter)?);
        }
        if let Some((fixing, from, before)) =
            subproblem.origin.take_if(|_| ending != Ending::Unfinished)
        {
            let rise = self.simplex.objective.max(subproblem.bound).min(cutoff) - before;
            if rise.is_finite() {
                self.pseudocosts.record(fixing as usize / 2, from, fixing as usize % 2, rise);
            }
        }
        match ending {
            _ if subproblem.bound >= cutoff => Ok(self.close(subproblem.bound)),
            Ending::Optimal => self.cut_or_branch(subproblem, best, meter),
            Ending::Unfinished => Ok(Some(subproblem)),
            // The simplex is at a loss, so this part keeps the bound that it has.
            Ending::CutOff | Ending::Infeasible(_) => Ok(self.close(subproblem.bound)),
        }
    }

    /// A bound on the current subproblem that holds in exact arithmetic.
    fn certify(&self, ending: Ending, meter: &mut Meter) -> Metered<f64> {
        let Self { program, simplex, .. } = self;
        meter.spend(2 * program.columns.items().len() + 10 * simplex.values.len())?;
        if let Ending::Infeasible(place) = ending {
            let way = simplex.excess(simplex.basis[place] as usize).signum();
            let ray = Vec::from_iter(simplex.inverse_row(place).iter().map(|entry| way * entry));
            if program.bound(&simplex.ranges, &ray, 0.0) > 0.0 {
                return Ok(f64::INFINITY);
            }
        }
        Ok(program.bound(&simplex.ranges, &simplex.multipliers(program), 1.0))
    }

    fn cut_or_branch(
        &mut self,
        mut subproblem: Subproblem,
        best: &mut Incumbent,
        meter: &mut Meter,
    ) -> Metered<Option<Subproblem>> {
        let problem = best.problem.clone();
        let network = &problem.network;
        let shares = self.formulation.shares(&self.simplex.values);
        let is_integral = shares.iter().all(|&share| share.min(1.0 - share) <= INTEGRALITY);
        let most_rounds = if subproblem.is_root() { ROOT_ROUNDS } else { BRANCH_ROUNDS };
        let mut cuts = Vec::new();
        if is_integral || subproblem.rounds < most_rounds {
            cuts = self.separator.cuts(network, &self.formulation, &shares, meter)?;
            let is_violated =
                |row: &&Row| dot(&row.entries, &self.simplex.values) > row.most + LEAST_VIOLATION;
            cuts.extend(self.pool.iter().filter(is_violated).cloned());
            meter.spend(self.pool.iter().map(|row| row.entries.len()).sum())?;
        }
        let rounds_now = subproblem.is_root() || self.branches.is_multiple_of(ROUNDING_INTERVAL);
        if cuts.is_empty() && (is_integral || rounds_now) {
            let labels = network.nodes().map(|node| likeliest(&shares[network.slots(node)]) as u32);
            best.polish_and_offer(labels.collect(), meter)?;
        }
        let cutoff = best.proof_level();
        if subproblem.bound >= cutoff {
            return Ok(self.close(subproblem.bound));
        }
        if cuts.is_empty() && subproblem.is_root() && subproblem.rounds < most_rounds {
            cuts = self.gomory_cuts(subproblem.bound, cutoff, meter)?;
        }
        if !cuts.is_empty() {
            self.add_cuts(cuts, subproblem.rounds.is_multiple_of(PURGE_INTERVAL), meter)?;
            subproblem.rounds += 1;
            return Ok(Some(subproblem));
        }
        // The perturbation may be all that keeps the bound from the cutoff.
        if (is_integral || self.simplex.objective >= cutoff)
            && self.simplex.sharpen(&self.program, meter)?
        {
            return Ok(Some(subproblem));
        }
        match self.pseudocosts.choose(&self.program, &self.simplex, cutoff, meter)? {
            Some((column, value)) => {
                self.branch(subproblem, column, value, cutoff, meter).map(Some)
            }
            None => Ok(self.close(subproblem.bound)),
        }
    }

    /// A round of Gomory's cuts, unless the last rounds have gained too little.
    fn gomory_cuts(&mut self, bound: f64, cutoff: f64, meter: &mut Meter) -> Metered<Vec<Row>> {
        let earlier = self.gomory_bounds.iter().rev().nth(GOMORY_PATIENCE);
        if earlier.is_some_and(|earlier| bound - earlier <= GOMORY_GAIN * (cutoff - earlier)) {
            return Ok(Vec::new());
        }
        self.gomory_bounds.push(bound);
        let cuts = gomory::cuts(&self.program, &self.simplex, meter)?;
        self.pool.extend_from_slice(&cuts);
        Ok(cuts)
    }

    /// Adds cuts, and drops those that do not bind if it is time to `purge`.
    fn add_cuts(&mut self, cuts: Vec<Row>, purge: bool, meter: &mut Meter) -> Metered {
        let Self { program, simplex, .. } = self;
        let is_needless = |row: usize| {
            let slack = program.width() + row;
            let is_loose = simplex.values[slack] > simplex.ranges[slack][0] + INTEGRALITY;
            purge && row >= self.permanent_rows && simplex.is_basic[slack] && is_loose
        };
        let needless = Vec::from_iter((0..program.rows.len()).map(is_needless));
        simplex.change_rows(program, &needless, cuts, meter)
    }

    /// Splits a subproblem, and returns the part in which `column` has `value`.
    fn branch(
        &mut self,
        parent: Subproblem,
        column: usize,
        value: usize,
        cutoff: f64,
        meter: &mut Meter,
    ) -> Metered<Subproblem> {
        self.branches += 1;
        let mut fixings = self.fixings_by_reduced_cost(cutoff, meter)?;
        fixings.retain(|&fixing| fixing as usize / 2 != column);
        let parent = self.tree.narrowed(parent, &fixings);
        let [first, second] = [value, 1 - value].map(|value| {
            let fixing = (2 * column + value) as Fixing;
            let origin = Some((fixing, self.simplex.values[column], self.simplex.objective));
            Subproblem { origin, ..self.tree.narrowed(parent, &[fixing]) }
        });
        self.tree.push(second);
        self.load(first, meter)
    }

    /// The columns that could not take their other value without the bound reaching `cutoff`.
    fn fixings_by_reduced_cost(&mut self, cutoff: f64, meter: &mut Meter) -> Metered<Vec<Fixing>> {
        let bound = self.certify(Ending::Optimal, meter)?;
        let multipliers = self.simplex.multipliers(&self.program);
        let mut fixings = Vec::new();
        for column in (0..self.program.width()).filter(|&at| self.simplex.ranges[at] == [0.0, 1.0])
        {
            let (reduced, error) = self.program.reduced_cost(column, &multipliers, 1.0);
            let otherwise = (bound + (reduced.abs() - 2.0 * error)).next_down();
            if otherwise >= cutoff {
                self.tree.close(otherwise);
                fixings.push((2 * column + usize::from(reduced < 0.0)) as Fixing);
            }
        }
        meter.spend(2 * self.program.columns.items().len())?;
        Ok(fixings)
    }
}

/// The first label with the largest share.
fn likeliest(shares: &[f64]) -> usize {
    (1..shares.len()).fold(0, |best, label| if shares[label] > shares[best] { label } else { best })
}
