//! Sharing work among methods, and noticing that none of them gains any more.
//!
//! Both rules read counted work and never the clock, so a run repeats exactly. They serve the
//! portfolio of a whole solve and the table engine's alike.

use std::sync::LazyLock;

use super::report::Entry;

/// A method with a share of 1 gets at least one part in this many of the busiest one's work, so
/// that a method which gains in rare jumps is not shut out.
const FAIRNESS: f64 = 5.0;

/// Whether `HYPERMRF_WITHOUT`, a list with commas that is read once, names a method. That is how
/// `make ablate` shows what each one is worth.
pub fn is_switched_off(name: &str) -> bool {
    static NAMES: LazyLock<String> =
        LazyLock::new(|| std::env::var("HYPERMRF_WITHOUT").unwrap_or_default());
    NAMES.split(',').any(|each| each == name)
}

/// What a method asks of the scheduler.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Claim {
    /// A step would gain nothing now.
    Idle,
    /// It competes by its recent gain per unit of work. The number, usually 1, scales the least
    /// part of the work that it gets whatever it gains.
    Share(f64),
    /// It should go before all that compete. Of several such claims, the first wins.
    Next,
}

/// What a step took.
#[derive(Clone, Debug, Default)]
pub struct Step {
    /// Counted work, about a nanosecond a unit.
    pub work: u64,
    /// The part of the work that threads cannot share; all of it, unless the method says.
    pub span: Option<u64>,
    /// A first step starts from so far off that its gain misleads. It may give the share of that
    /// gain which the next step can expect, and its earlier steps are then forgotten.
    pub outlook: Option<f64>,
    /// The methods that it ran in turn, for the report.
    pub parts: Vec<Entry>,
}

impl Step {
    pub fn of(work: u64) -> Self {
        Self { work, ..Self::default() }
    }
}

/// An energy and a bound.
#[derive(Clone, Copy, Debug)]
pub struct Standing {
    pub energy: f64,
    pub bound: f64,
}

#[derive(Clone, Debug)]
struct Account {
    entry: Entry,
    /// The gain and the work of past steps, each counting half as much as the next.
    recent: (f64, f64),
    is_on: bool,
}

/// Chooses the method that goes next, and keeps the accounts for the report.
#[derive(Clone, Debug)]
pub struct Scheduler {
    accounts: Vec<Account>,
}

impl Scheduler {
    /// Methods are numbered in the order of `names`, and the earlier one wins a tie.
    pub fn new(names: impl IntoIterator<Item = &'static str>) -> Self {
        let account = |name| Account {
            entry: Entry::new(name),
            recent: (0.0, 0.0),
            is_on: !is_switched_off(name),
        };
        Self { accounts: names.into_iter().map(account).collect() }
    }

    /// The first method that claims to be next; else the one furthest below its least share; else
    /// the one that has lately gained most for its work. Nothing if all are idle.
    pub fn next(&self, claims: &[Claim]) -> Option<usize> {
        let claims = claims.iter().enumerate().filter(|(method, _)| self.accounts[*method].is_on);
        if let Some((urgent, _)) = claims.clone().find(|(_, claim)| **claim == Claim::Next) {
            return Some(urgent);
        }
        let competing = claims.filter_map(|(method, claim)| match claim {
            Claim::Share(share) => Some((method, self.work_of(method) as f64 / share)),
            _ => None,
        });
        let busiest = competing.clone().map(|(method, _)| self.work_of(method)).max()?;
        let (neediest, had) = competing.clone().min_by(|a, b| a.1.total_cmp(&b.1))?;
        if FAIRNESS * had < busiest as f64 {
            return Some(neediest);
        }
        let rate = |method: usize| {
            let (gain, work) = self.accounts[method].recent;
            gain / work.max(1.0)
        };
        competing.map(|(method, _)| method).min_by(|&a, &b| rate(b).total_cmp(&rate(a)))
    }

    /// Credits `method` with a step, and with the change from `before` to `after`.
    pub fn record(&mut self, method: usize, step: Step, before: Standing, after: Standing) {
        let finite = |gain: f64| if gain.is_finite() { gain.max(0.0) } else { 0.0 };
        let gains = [before.energy - after.energy, after.bound - before.bound].map(finite);
        let Account { entry, recent, .. } = &mut self.accounts[method];
        entry.steps += 1;
        entry.work += step.work;
        entry.span += step.span.unwrap_or(step.work);
        entry.energy_gain += gains[0];
        entry.bound_gain += gains[1];
        step.parts.iter().for_each(|part| Entry::merge(&mut entry.parts, part));
        let (gain, work) = (gains[0] + gains[1], step.work as f64);
        *recent = match step.outlook {
            Some(outlook) => (outlook * gain, work),
            None => (recent.0 / 2.0 + gain, recent.1 / 2.0 + work),
        };
    }

    pub fn work_of(&self, method: usize) -> u64 {
        self.accounts[method].entry.work
    }

    /// The entries of the methods that have done any work.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.accounts.iter().map(|account| &account.entry).filter(|entry| entry.work > 0)
    }
}

/// The stall rule: progress has died when doubling the work closes too little of the gap.
#[derive(Clone, Copy, Debug)]
pub struct Stall {
    /// The work at which to look next, and the gap at the last look.
    milestone: u64,
    gap: f64,
}

impl Stall {
    /// A rule that finds no stall before `least_work`.
    pub fn after(least_work: u64) -> Self {
        Self { milestone: least_work / 2, gap: f64::INFINITY }
    }

    /// Whether `work` has doubled since the last look, and the gap has lost less than the share
    /// `enough` meanwhile.
    pub fn check(&mut self, work: u64, gap: f64, enough: f64) -> bool {
        if work < self.milestone {
            return false;
        }
        self.milestone = work.saturating_mul(2);
        gap >= (1.0 - enough) * std::mem::replace(&mut self.gap, gap)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(claims: [Claim; 3], gains: [f64; 3]) -> [u64; 3] {
        let mut scheduler = Scheduler::new(["a", "b", "c"]);
        for _ in 0..700 {
            let method = scheduler.next(&claims).unwrap();
            let standing = |energy| Standing { energy, bound: 0.0 };
            scheduler.record(method, Step::of(1), standing(gains[method]), standing(0.0));
        }
        [0, 1, 2].map(|method| scheduler.work_of(method))
    }

    #[test]
    fn the_method_that_gains_most_gets_all_but_the_others_least_shares() {
        let one = Claim::Share(1.0);
        assert_eq!(run([one; 3], [1.0, 2.0, 0.0]), [100, 500, 100]);
        assert_eq!(run([one, Claim::Idle, Claim::Share(2.0)], [1.0, 2.0, 0.0]), [500, 0, 200]);
        assert_eq!(run([one, Claim::Next, Claim::Next], [1.0, 0.0, 2.0]), [0, 700, 0]);
    }

    #[test]
    fn a_stall_is_a_doubling_of_work_that_closes_too_little() {
        let mut stall = Stall::after(20);
        let looks = [(5, 9.0), (10, 9.0), (19, 9.0), (20, 4.0), (39, 4.0), (40, 3.0)];
        let found = looks.map(|(work, gap)| stall.check(work, gap, 0.5));
        assert_eq!(found, [false, false, false, false, false, true]);
    }
}
