//! A clause-learning solver with one extra constraint: the true literals' weights stay below a limit.

use std::collections::BinaryHeap;

use crate::network::support::{Lists, Meter, Metered};
use crate::network::tuning::clauses::*;

/// Twice a variable's index, plus one if it is negated.
pub type Literal = u32;

#[derive(Clone, Copy, PartialEq)]
enum Reason {
    Decision,
    Clause(u32),
    /// The opposite literal would reach the weight limit.
    Weight,
}

#[derive(Clone, Copy)]
struct Variable {
    level: u32,
    place: u32,
    reason: Reason,
    activity: f64,
    /// The literal last assigned, which decisions repeat.
    phase: Literal,
    queued: bool,
    seen: bool,
}

pub enum Verdict {
    Satisfied,
    Unsatisfiable,
    Unfinished,
}

#[derive(Default)]
pub struct Sat {
    clauses: Lists<Literal>,
    /// The decision levels that each clause spanned when it was learnt; 0 for a given clause.
    spans: Vec<u32>,
    /// Per literal: the clauses that watch it, each with another literal that would satisfy it.
    watches: Vec<Vec<(u32, Literal)>>,
    truth: Vec<bool>,
    weights: Vec<f64>,
    heaviest_first: Vec<Literal>,
    /// The true literals with a weight, each with the total up to and including it.
    paid: Vec<(Literal, f64)>,
    limit: f64,
    /// The total at which the heavy literals were last ruled out.
    enforced: Option<f64>,
    variables: Vec<Variable>,
    /// Variables by the bits of their activity; outdated entries are skipped.
    queue: BinaryHeap<(u64, u32)>,
    trail: Vec<Literal>,
    level_starts: Vec<usize>,
    propagated: usize,
    contradicted: bool,
    increment: f64,
    /// Since the last restart.
    conflicts: u64,
    restarts: u64,
    /// The literals in learnt clauses, and how often half of them have been forgotten.
    learnt: usize,
    prunings: usize,
}

impl Sat {
    pub fn new() -> Self {
        Self { increment: 1.0, limit: f64::INFINITY, ..Self::default() }
    }

    /// Adds a variable that costs `weight` when true, and returns its positive literal.
    pub fn add_variable(&mut self, weight: f64) -> Literal {
        let literal = self.truth.len() as Literal;
        self.truth.extend([false; 2]);
        self.watches.extend([Vec::new(), Vec::new()]);
        self.weights.extend([weight, 0.0]);
        self.variables.push(Variable {
            level: 0,
            place: 0,
            reason: Reason::Decision,
            activity: 0.0,
            phase: literal ^ 1,
            queued: false,
            seen: false,
        });
        literal
    }

    /// Adds a clause of distinct variables. All clauses come before [`start`](Self::start).
    pub fn add_clause(&mut self, clause: &[Literal]) {
        match *clause {
            [literal] if self.holds(literal) => {}
            [literal] if !self.holds(literal ^ 1) => self.assign(literal, Reason::Decision),
            [] | [_] => self.contradicted = true,
            _ => drop(self.attach(clause, 0)),
        }
    }

    /// Ends the set-up. Variables added first are decided first.
    pub fn start(&mut self) {
        self.heaviest_first = (0..self.truth.len() as Literal)
            .filter(|&literal| self.weights[literal as usize] > 0.0)
            .collect();
        self.heaviest_first
            .sort_by(|&a, &b| self.weights[b as usize].total_cmp(&self.weights[a as usize]));
        self.variables
            .iter_mut()
            .zip(1..)
            .for_each(|(variable, rank)| variable.activity = 1e-3 / f64::from(rank));
        self.refill_queue();
    }

    pub fn holds(&self, literal: Literal) -> bool {
        self.truth[literal as usize]
    }

    /// Lowers the weight limit, and starts again with `preferred` as the first guesses.
    pub fn retarget(&mut self, limit: f64, preferred: impl Iterator<Item = Literal>) {
        self.backtrack(0);
        (self.limit, self.enforced) = (limit, None);
        preferred.for_each(|literal| self.variable(literal).phase = literal);
    }

    /// Searches until there is a verdict or the meter reads `until`.
    pub fn solve(&mut self, until: u64, meter: &mut Meter) -> Metered<Verdict> {
        while !self.contradicted {
            if meter.spent() >= until {
                return Ok(Verdict::Unfinished);
            }
            if let Some(conflict) = self.propagate(meter)? {
                self.learn(conflict, meter)?;
            } else if self.conflicts >= RESTART_UNIT * luby(self.restarts + 1) {
                self.restart(meter)?;
            } else if let Some(literal) = self.pick(meter)? {
                self.level_starts.push(self.trail.len());
                self.assign(literal, Reason::Decision);
            } else {
                return Ok(Verdict::Satisfied);
            }
        }
        Ok(Verdict::Unsatisfiable)
    }

    fn variable(&mut self, literal: Literal) -> &mut Variable {
        &mut self.variables[literal as usize / 2]
    }

    fn level(&self, literal: Literal) -> u32 {
        self.variables[literal as usize / 2].level
    }

    fn total(&self) -> f64 {
        self.paid.last().map_or(0.0, |&(_, total)| total)
    }

    fn attach(&mut self, clause: &[Literal], span: u32) -> u32 {
        let index = self.clauses.len() as u32;
        self.watches[clause[0] as usize].push((index, clause[1]));
        self.watches[clause[1] as usize].push((index, clause[0]));
        self.clauses.push(clause);
        self.spans.push(span);
        index
    }

    fn assign(&mut self, literal: Literal, reason: Reason) {
        let (level, place) = (self.level_starts.len() as u32, self.trail.len() as u32);
        let variable = self.variable(literal);
        *variable = Variable { level, place, reason, phase: literal, ..*variable };
        self.truth[literal as usize] = true;
        self.trail.push(literal);
        if self.weights[literal as usize] > 0.0 {
            self.paid.push((literal, self.total() + self.weights[literal as usize]));
        }
    }

    fn backtrack(&mut self, level: usize) {
        let Some(&start) = self.level_starts.get(level) else { return };
        for literal in self.trail.drain(start..) {
            self.truth[literal as usize] = false;
            let variable = &mut self.variables[literal as usize / 2];
            if !std::mem::replace(&mut variable.queued, true) {
                self.queue.push((variable.activity.to_bits(), literal / 2));
            }
        }
        while self.paid.pop_if(|(literal, _)| !self.truth[*literal as usize]).is_some() {}
        self.level_starts.truncate(level);
        (self.propagated, self.enforced) = (start, None);
    }

    fn pick(&mut self, meter: &mut Meter) -> Metered<Option<Literal>> {
        while let Some((activity, index)) = self.queue.pop() {
            meter.spend(50)?;
            let variable = &mut self.variables[index as usize];
            if variable.activity.to_bits() == activity {
                variable.queued = false;
                if !self.truth[2 * index as usize] && !self.truth[2 * index as usize + 1] {
                    // A cost is only ever paid because a clause demands it.
                    return Ok(Some(if self.weights[variable.phase as usize] > 0.0 {
                        variable.phase ^ 1
                    } else {
                        variable.phase
                    }));
                }
            }
        }
        Ok(None)
    }

    fn refill_queue(&mut self) {
        self.variables.iter_mut().for_each(|variable| variable.queued = true);
        self.queue =
            self.variables.iter().map(|variable| variable.activity.to_bits()).zip(0..).collect();
    }

    /// Assigns all that is forced. Returns a clause that has become false, if there is one.
    fn propagate(&mut self, meter: &mut Meter) -> Metered<Option<Vec<Literal>>> {
        loop {
            while let Some(&literal) = self.trail.get(self.propagated) {
                self.propagated += 1;
                meter.spend(20 + 6 * self.watches[literal as usize ^ 1].len())?;
                if let Some(clause) = self.visit_watchers(literal ^ 1) {
                    return Ok(Some(self.clauses[clause as usize].to_vec()));
                }
            }
            let total = self.total();
            if total >= self.limit {
                return Ok(Some(self.blame(self.paid.len(), 0.0)));
            }
            if self.enforced.replace(total) == Some(total) {
                return Ok(None);
            }
            let heavy = self
                .heaviest_first
                .partition_point(|&literal| total + self.weights[literal as usize] >= self.limit);
            meter.spend(20 + 2 * heavy)?;
            for rank in 0..heavy {
                let literal = self.heaviest_first[rank];
                if !self.holds(literal) && !self.holds(literal ^ 1) {
                    self.assign(literal ^ 1, Reason::Weight);
                }
            }
        }
    }

    /// Finds new watches for the clauses that watch a literal that is now false.
    fn visit_watchers(&mut self, falsified: Literal) -> Option<u32> {
        let mut watchers = std::mem::take(&mut self.watches[falsified as usize]);
        let mut conflict = None;
        watchers.retain_mut(|(index, other)| {
            if conflict.is_some() || self.truth[*other as usize] {
                return true;
            }
            let clause = &mut self.clauses[*index as usize];
            if clause[0] == falsified {
                clause.swap(0, 1);
            }
            *other = clause[0];
            if self.truth[*other as usize] {
                return true;
            }
            if let Some(place) =
                clause[2..].iter().position(|&literal| !self.truth[literal as usize ^ 1])
            {
                clause.swap(1, place + 2);
                self.watches[clause[1] as usize].push((*index, *other));
                return false;
            }
            if self.holds(*other ^ 1) {
                conflict = Some(*index);
            } else {
                self.assign(*other, Reason::Clause(*index));
            }
            true
        });
        self.watches[falsified as usize] = watchers;
        conflict
    }

    /// The negations of enough of the first `count` paid literals to reach the limit with `extra`.
    fn blame(&self, count: usize, extra: f64) -> Vec<Literal> {
        let paid = &self.paid[..count];
        let mut spare = paid.last().map_or(0.0, |&(_, total)| total) + extra - self.limit;
        let needed = |&literal: &Literal| {
            let weight = self.weights[literal as usize];
            let needed = weight >= 0.99 * spare;
            spare -= if needed { 0.0 } else { weight };
            needed
        };
        paid.iter()
            .rev()
            .map(|&(literal, _)| literal)
            .filter(needed)
            .map(|literal| literal ^ 1)
            .collect()
    }

    /// The false literals that forced a true one.
    fn antecedents(&self, literal: Literal) -> Vec<Literal> {
        let Variable { reason, place, .. } = self.variables[literal as usize / 2];
        match reason {
            Reason::Decision => Vec::new(),
            Reason::Clause(index) => self.clauses[index as usize][1..].to_vec(),
            Reason::Weight => {
                let count = self
                    .paid
                    .partition_point(|&(paid, _)| self.variables[paid as usize / 2].place < place);
                self.blame(count, self.weights[literal as usize ^ 1])
            }
        }
    }

    /// Resolves a false clause until one literal of its last level is left, and jumps back.
    fn learn(&mut self, mut conflict: Vec<Literal>, meter: &mut Meter) -> Metered {
        let level = conflict.iter().map(|&literal| self.level(literal)).max().unwrap_or(0);
        if level == 0 {
            self.contradicted = true;
            return Ok(());
        }
        let (mut earlier, mut open, mut place) = (Vec::new(), 0, self.trail.len());
        let pivot = loop {
            meter.spend(50 + 8 * conflict.len())?;
            for literal in conflict {
                let increment = self.increment;
                let variable = self.variable(literal);
                if variable.level > 0 && !std::mem::replace(&mut variable.seen, true) {
                    (variable.activity, variable.queued) = (variable.activity + increment, false);
                    if variable.level == level { open += 1 } else { earlier.push(literal) }
                }
            }
            place = self.trail[..place]
                .iter()
                .rposition(|&literal| self.variables[literal as usize / 2].seen)
                .expect("a literal is open");
            let pivot = self.trail[place];
            self.variable(pivot).seen = false;
            open -= 1;
            if open == 0 {
                break pivot;
            }
            conflict = self.antecedents(pivot);
        };
        let covered = |&literal: &Literal| {
            self.variables[literal as usize / 2].seen || self.level(literal) == 0
        };
        let implied = |literal: Literal| match self.variables[literal as usize / 2].reason {
            Reason::Clause(index) => self.clauses[index as usize][1..].iter().all(covered),
            Reason::Decision | Reason::Weight => false,
        };
        let mut clause = vec![pivot ^ 1];
        clause.extend(earlier.iter().filter(|&&literal| !implied(literal)));
        clause[1..].sort_by_key(|&literal| std::cmp::Reverse(self.level(literal)));
        earlier.iter().for_each(|&literal| self.variable(literal).seen = false);
        meter.spend(200 + 30 * earlier.len())?;
        let span = clause.chunk_by(|&a, &b| self.level(a) == self.level(b)).count();
        self.backtrack(clause.get(1).map_or(0, |&literal| self.level(literal) as usize));
        let reason = if clause.len() > 1 {
            Reason::Clause(self.attach(&clause, span as u32))
        } else {
            Reason::Decision
        };
        self.assign(clause[0], reason);
        self.learnt += clause.len();
        self.conflicts += 1;
        self.increment *= ACTIVITY_GROWTH;
        if self.increment > 1e100 {
            self.variables.iter_mut().for_each(|variable| variable.activity /= self.increment);
            self.increment = 1.0;
            self.refill_queue();
        }
        Ok(())
    }

    /// Undoes all decisions, and now and then forgets the learnt clauses that span most levels.
    fn restart(&mut self, meter: &mut Meter) -> Metered {
        self.backtrack(0);
        (self.conflicts, self.restarts) = (0, self.restarts + 1);
        if self.queue.len() > 4 * self.variables.len() {
            self.refill_queue();
        }
        if self.learnt < 50_000 + 5_000 * self.prunings.min(1000) {
            return Ok(());
        }
        let (clauses, spans) = (std::mem::take(&mut self.clauses), std::mem::take(&mut self.spans));
        let mut ranked: Vec<usize> = (0..spans.len()).rev().collect();
        ranked.sort_by_key(|&index| spans[index]);
        self.watches.iter_mut().for_each(Vec::clear);
        let mut room = self.learnt / 2;
        (self.learnt, self.prunings) = (room, self.prunings + 1);
        for index in ranked {
            meter.spend(50 + clauses[index].len())?;
            room = room.saturating_sub(if spans[index] > 0 { clauses[index].len() } else { 0 });
            if room > 0 && !clauses[index].iter().any(|&literal| self.holds(literal)) {
                self.attach(&clauses[index], spans[index]);
            }
        }
        Ok(())
    }
}

/// The sequence 1, 1, 2, 1, 1, 2, 4, ..., from `index` 1.
fn luby(mut index: u64) -> u64 {
    while !(index + 1).is_power_of_two() {
        index -= (1 << index.ilog2()) - 1;
    }
    index.div_ceil(2)
}
