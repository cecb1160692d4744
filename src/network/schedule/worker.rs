//! The engine's methods: when each applies, and how it takes a step.

use super::engine::solve_part;
use super::treewidth::LowTreewidth;
use crate::base::report::Entry;
use crate::base::schedule::{Claim, Scheduler, Step};
use crate::network::branching::BranchAndBound;
use crate::network::clauses::Learner;
use crate::network::dual::Relaxation;
use crate::network::improve::{
    Annealer, EjectionSearch, Neighbourhoods, Reheating, SwapSearch, fuse,
};
use crate::network::incumbent::Incumbent;
use crate::network::linear::BranchAndCut;
use crate::network::search::AndOrSearch;
use crate::network::support::{Meter, Metered};
use crate::network::tuning::schedule::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Elimination,
    Dual,
    AndOrSearch,
    Clauses,
    BranchAndCut,
    BranchAndBound,
    Fusion,
    Neighbourhoods,
    Annealing,
    Swaps,
    Ejections,
    Reheating,
}

impl Method {
    /// The methods that raise the bound, and those that only lower the energy.
    pub const PROVING: &[Self] = &[
        Self::Elimination,
        Self::Dual,
        Self::AndOrSearch,
        Self::Clauses,
        Self::BranchAndCut,
        Self::BranchAndBound,
    ];
    pub const IMPROVING: &[Self] = &[
        Self::Fusion,
        Self::Swaps,
        Self::Ejections,
        Self::Neighbourhoods,
        Self::Annealing,
        Self::Reheating,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Elimination => "elimination",
            Self::Dual => "cluster dual",
            Self::AndOrSearch => "AND/OR search",
            Self::Clauses => "clause learning",
            Self::BranchAndCut => "branch and cut",
            Self::BranchAndBound => "branch and bound",
            Self::Swaps => "swap search",
            Self::Ejections => "ejection search",
            Self::Fusion => "fusion",
            Self::Neighbourhoods => "neighbourhoods",
            Self::Annealing => "annealing",
            Self::Reheating => "reheating",
        }
    }
}

/// What the methods keep between their steps.
#[derive(Default)]
struct States {
    elimination: LowTreewidth,
    relaxation: Option<Relaxation>,
    search: AndOrSearch,
    learner: Learner,
    cutter: Option<Box<BranchAndCut>>,
    brancher: Option<BranchAndBound>,
    /// These stay empty after their first step if the network turns out not to suit them.
    swaps: Option<Box<SwapSearch>>,
    ejections: Option<EjectionSearch>,
    neighbourhoods: Neighbourhoods,
    annealer: Annealer,
    reheating: Reheating,
}

/// Some methods, which take turns on one thread.
pub struct Worker {
    methods: &'static [Method],
    pub scheduler: Scheduler,
    states: States,
    /// The work of all its methods.
    spent: u64,
}

impl Worker {
    pub fn new(methods: &'static [Method]) -> Self {
        let scheduler = Scheduler::new(methods.iter().map(|method| method.name()));
        Self { methods, scheduler, states: States::default(), spent: 0 }
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.scheduler.entries()
    }

    /// Whether work that shows no progress yet is sure to end in a proof.
    pub fn expects_proof(&self) -> bool {
        self.states.elimination.is_planned()
    }

    /// Works until the optimum is proved or the meter reads about `until`, in the room of `memory`
    /// table entries.
    pub fn advance(
        &mut self,
        best: &mut Incumbent,
        memory: usize,
        until: u64,
        meter: &mut Meter,
    ) -> Metered {
        let mut claims = Vec::new();
        while !best.proved && meter.spent() < until {
            claims.clear();
            claims.extend(self.methods.iter().map(|&each| self.claim(each, best, memory, meter)));
            let Some(index) = self.scheduler.next(&claims) else {
                // All wait for work that nobody will do, as when the dual is switched off.
                let wait = (until - meter.spent()).min(LONGEST_ROUND);
                self.spent += wait;
                return meter.spend(wait as usize);
            };
            let (began, before) = (meter.spent(), best.standing());
            let turn = (self.scheduler.work_of(index) / 4).min(LONGEST_TURN).min(until - began);
            let end = began + turn.max(SHORTEST_TURN);
            let stepped = self.step(self.methods[index], best, memory, end, meter);
            let stepped = stepped.and_then(|()| meter.spend(100));
            self.spent += meter.spent() - began;
            self.scheduler.record(index, Step::of(meter.spent() - began), before, best.standing());
            if std::mem::take(&mut best.exhausted) && !best.proved {
                // Too much rounding piled up for a proof. With the optimum at hand, less will.
                let States { relaxation, search, learner, .. } = &mut self.states;
                (*relaxation, *learner) = Default::default();
                search.restart(best.problem.granularity.is_strict);
            }
            stepped?;
        }
        Ok(())
    }

    fn entry(&self, method: Method) -> Option<&Entry> {
        self.entries().find(|entry| entry.name == method.name())
    }

    fn claim(&self, method: Method, best: &Incumbent, memory: usize, meter: &Meter) -> Claim {
        let (network, states) = (&best.problem.network, &self.states);
        let own = self.entry(method).map_or(0, |entry| entry.work);
        let (others, size) = (self.spent - own, network.size() as u64);
        // A method that is on its own has nobody to wait for.
        let waits = |delay: u64| self.spent < delay && self.methods.len() > 1;
        let profile = &best.problem.profile;
        let is_packing = profile.is_linear && profile.is_pairwise && profile.is_dense;
        match method {
            Method::Elimination if states.elimination.is_due(network, others, memory, meter) => {
                Claim::Next
            }
            Method::Dual | Method::AndOrSearch if is_packing && waits(PACKING_DELAY * size) => {
                Claim::Idle
            }
            Method::Dual => Claim::Share(BOUND_SHARE),
            // A rebuild takes up the dual's costs.
            Method::AndOrSearch
                if states.search.is_rebuild_due()
                    && !states.relaxation.as_ref().is_none_or(Relaxation::is_at_rest) =>
            {
                Claim::Idle
            }
            Method::AndOrSearch
                if !waits((SEARCH_DELAY * size).max(states.search.rests_until())) =>
            {
                Claim::Share(BOUND_SHARE)
            }
            Method::Clauses if best.energy.is_infinite() && others > 0 => {
                if own <= FEASIBILITY_SHARE * others { Claim::Next } else { Claim::Idle }
            }
            Method::Clauses if waits(CLAUSE_DELAY * size + LEAST_DELAY) => Claim::Idle,
            Method::Clauses if Learner::fits(best, memory) => {
                let has_improved = self.entry(method).is_some_and(|own| own.energy_gain > 0.0);
                Claim::Share(if has_improved { PROVEN_CLAUSE_SHARE } else { CLAUSE_SHARE })
            }
            Method::BranchAndCut
                if is_packing || profile.is_linear && !waits(CUT_DELAY * size + LEAST_DELAY) =>
            {
                let can_go_on = states.cutter.as_ref().is_none_or(|it| it.can_go_on(memory));
                if can_go_on { Claim::Share(CUT_SHARE) } else { Claim::Idle }
            }
            Method::BranchAndBound
                if best.energy.is_finite()
                    && !waits(BRANCH_DELAY * size + LEAST_DELAY)
                    && BranchAndBound::applies(&best.problem, memory) =>
            {
                // Its bound stays put until it is done, so only an estimate can show its progress.
                let explored = states.brancher.as_ref().map_or(1.0, BranchAndBound::explored);
                let is_in_sight = explored * WORK_IN_SIGHT >= own as f64;
                Claim::Share(if is_in_sight { BRANCH_SHARE } else { HOPELESS_SHARE })
            }
            Method::Swaps
                if profile.has_conflicts
                    && profile.most_labels > 2
                    && (own == 0 || states.swaps.is_some()) =>
            {
                Claim::Share(TABU_SHARE)
            }
            Method::Ejections
                if profile.has_conflicts
                    && profile.is_hard
                    && profile.is_pairwise
                    && (own == 0 || states.ejections.is_some()) =>
            {
                Claim::Share(TABU_SHARE)
            }
            Method::Fusion if best.runner_up.is_some() && own <= others / FUSION_PART => {
                Claim::Next
            }
            Method::Neighbourhoods => Claim::Share(IMPROVING_SHARE),
            Method::Annealing if !waits(Annealer::shortest_run(network) / 2) => {
                Claim::Share(IMPROVING_SHARE)
            }
            Method::Reheating
                if profile.is_pairwise
                    && !profile.has_conflicts
                    && !waits(Annealer::shortest_run(network)) =>
            {
                Claim::Share(IMPROVING_SHARE)
            }
            _ => Claim::Idle,
        }
    }

    /// Gives one method a turn, which should end when the meter reads `until`.
    fn step(
        &mut self,
        method: Method,
        best: &mut Incumbent,
        memory: usize,
        until: u64,
        meter: &mut Meter,
    ) -> Metered {
        let States {
            elimination,
            relaxation,
            search,
            learner,
            cutter,
            brancher,
            swaps,
            ejections,
            neighbourhoods,
            annealer,
            reheating,
        } = &mut self.states;
        match method {
            Method::Elimination => elimination.advance(best, memory / 2, meter),
            Method::Dual => match relaxation {
                Some(relaxation) => relaxation.advance(best, memory, until, meter),
                empty => empty
                    .insert(Relaxation::new(&best.problem.network, meter)?)
                    .advance(best, memory, until, meter),
            },
            Method::AndOrSearch => search.advance(best, relaxation.as_ref(), memory, until, meter),
            Method::Clauses => learner.advance(best, until, meter),
            Method::BranchAndCut => match cutter {
                Some(cutter) => cutter.advance(best, until, meter),
                empty => BranchAndCut::new(best, meter).map(|new| *empty = Some(new.into())),
            },
            Method::BranchAndBound => match brancher {
                Some(brancher) => brancher.advance(best, until, meter),
                empty => BranchAndBound::new(best, meter).map(|new| *empty = Some(new)),
            },
            Method::Swaps => match swaps {
                Some(swaps) => swaps.advance(best, until, meter),
                empty => SwapSearch::new(best, meter).map(|new| *empty = new.map(Box::new)),
            },
            Method::Ejections => match ejections {
                Some(ejections) => ejections.advance(best, until, meter),
                empty => EjectionSearch::new(&best.problem, meter).map(|new| *empty = new),
            },
            Method::Fusion => fuse(best, solve_part, neighbourhoods.budget(), memory, meter),
            Method::Neighbourhoods => {
                neighbourhoods.advance(best, solve_part, memory, until, meter)
            }
            Method::Reheating => reheating.advance(best, until, meter),
            Method::Annealing => annealer.advance(best, until, meter),
        }
    }
}
