//! One solve: the first reduction, then rounds over the components that remain.

use rayon::prelude::*;

use super::component::{Component, Workers};
use crate::base::number::LowerSum;
use crate::base::report::Entry;
use crate::base::schedule::{Scheduler, Standing, Step};
use crate::network::improve::PartOutcome;
use crate::network::incumbent::round;
use crate::network::reduce::{Keep, Trail};
use crate::network::support::{Meter, Metered, cheapest};
use crate::network::tables::{Granularity, Network};
use crate::network::tuning::schedule::*;

/// What a solve found.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    /// The best feasible labelling.
    pub labels: Option<Vec<u32>>,
    /// The energy of `labels`, or `inf`.
    pub energy: f64,
    /// A lower bound on the optimum that holds in exact arithmetic.
    pub bound: f64,
    /// Whether `labels` is optimal or, if there is none, the network is infeasible.
    pub proved: bool,
    /// Counted work.
    pub work: u64,
    /// The methods that ran, with the work and the gains of each.
    pub methods: Vec<Entry>,
}

pub struct Engine<'a> {
    network: &'a Network,
    memory: usize,
    /// The sum of every table's least cost.
    floor: f64,
    trail: Trail,
    reduced_nodes: usize,
    components: Vec<Component>,
    round: u64,
    /// The components' total energy when their labels were last collected.
    collected: f64,
    pub outcome: Outcome,
}

impl<'a> Engine<'a> {
    /// Reduces the network, which is all that most small or narrow ones need.
    pub fn new(
        network: &'a Network,
        start: Option<&[u32]>,
        memory: usize,
        keep: Keep,
        meter: &mut Meter,
    ) -> Self {
        let outcome = Outcome {
            labels: None,
            energy: f64::INFINITY,
            bound: f64::NEG_INFINITY,
            proved: false,
            work: 0,
            methods: Vec::new(),
        };
        let mut engine = Self {
            network,
            memory,
            floor: network.trivial_bound(),
            trail: Trail::default(),
            reduced_nodes: 0,
            components: Vec::new(),
            round: FIRST_ROUND,
            collected: f64::INFINITY,
            outcome,
        };
        if let Some(start) = start {
            engine.offer(start.to_vec());
        }
        let before = Standing { energy: engine.outcome.energy, bound: engine.floor };
        if meter.check().and_then(|()| engine.prepare(start, keep, meter)).is_ok() {
            engine.collect();
        } else {
            engine.components.clear();
            engine.outcome.bound = before.bound;
            engine.outcome.proved = engine.outcome.bound == f64::INFINITY;
        }
        if engine.outcome.labels.is_none() && !engine.outcome.proved {
            engine.offer(network.nodes().map(|node| cheapest(network.unary(node))).collect());
        }
        let (mut accounts, Outcome { energy, bound, .. }) =
            (Scheduler::new(["reduction"]), &engine.outcome);
        let after = Standing { energy: *energy, bound: *bound };
        accounts.record(0, Step::of(meter.spent()), before, after);
        engine.outcome.methods = accounts.entries().cloned().collect();
        engine
    }

    fn prepare(&mut self, start: Option<&[u32]>, keep: Keep, meter: &mut Meter) -> Metered {
        let reduced = self.trail.reduce(self.network, self.memory, keep, meter)?;
        let granularity = Granularity::of(self.network, &reduced, &self.trail.ledger, meter)?;
        if granularity.is_strict {
            self.trail.ledger.forgive();
        }
        self.reduced_nodes = reduced.node_count();
        self.components = Component::split(&reduced, granularity, meter)?;
        let start = start.map(|start| self.trail.project(start));
        for Component { selection, best, .. } in &mut self.components {
            let labels = match &start {
                Some(start) => selection.project(start),
                None => round(&best.problem.network, meter)?,
            };
            best.polish_and_offer(labels, meter)?;
        }
        self.round += 4 * reduced.size() as u64;
        Ok(())
    }

    /// Ends a solve that took `work`.
    pub fn finish(mut self, work: u64) -> Outcome {
        let mut methods = std::mem::take(&mut self.outcome.methods);
        let entries = self.components.iter().flat_map(Component::entries);
        entries.for_each(|entry| Entry::merge(&mut methods, entry));
        Outcome { work, methods, ..self.outcome }
    }

    pub fn is_finished(&self) -> bool {
        self.outcome.proved || !self.components.iter().any(|component| component.is_active)
    }

    /// Whether work that shows no progress yet is sure to end in a proof of some component.
    pub fn expects_proof(&self) -> bool {
        self.components.iter().any(Component::expects_proof)
    }

    /// Advances every open component. Work and memory are shared out by size.
    pub fn advance(&mut self, workers: Workers, meter: &mut Meter) -> Metered {
        let mut active: Vec<_> =
            self.components.iter_mut().filter(|component| component.is_active).collect();
        let total: usize = active.iter().map(|component| component.size()).sum();
        let spread =
            workers == Workers::Parallel && active.len() > 1 && self.round > 16 * FIRST_ROUND;
        let advance = |component: &mut &mut Component| {
            let part =
                |whole: u64| (u128::from(whole) * component.size() as u128 / total as u128) as u64;
            let memory = (part(self.memory as u64) as usize).max(LEAST_MEMORY);
            let slice = part(self.round).max(1);
            let mut meter = meter.branch(part(meter.remaining()).max(1));
            // Thousands of small components would each finish before their own first poll.
            meter.check().map_or(0, |()| component.advance(slice, memory, workers, &meter))
        };
        let work: u64 = if spread {
            active.par_iter_mut().map(advance).sum()
        } else {
            active.iter_mut().map(advance).sum()
        };
        self.round = (self.round + self.round / 2).min(LONGEST_ROUND.max(self.round));
        self.collect();
        meter.spend(work as usize)?;
        meter.check()
    }

    fn offer(&mut self, labels: Vec<u32>) {
        let in_range = |labels: &[u32]| {
            self.network
                .nodes()
                .zip(labels)
                .all(|(node, &label)| (label as usize) < self.network.label_count(node))
        };
        if labels.len() == self.network.node_count() && in_range(&labels) {
            let energy = self.network.energy(&labels);
            if energy < self.outcome.energy {
                (self.outcome.labels, self.outcome.energy) = (Some(labels), energy);
            }
        }
    }

    /// Brings the outcome up to date with the components.
    fn collect(&mut self) {
        let bests = || self.components.iter().map(|component| &component.best);
        let excess: f64 = bests().map(|best| best.energy).sum();
        let bound = bests().map(|best| best.bound).collect::<LowerSum>();
        let all_proved = bests().all(|best| best.proved);
        let ledger = self.trail.ledger;
        if ledger.floor() == f64::INFINITY || bound.value() == f64::INFINITY {
            (self.outcome.bound, self.outcome.proved) = (f64::INFINITY, true);
            return;
        }
        if excess < self.collected {
            self.collected = excess;
            let mut labels = vec![0; self.reduced_nodes];
            self.components.iter().for_each(|component| {
                component.selection.lift(&component.best.labels, &mut labels)
            });
            self.offer(self.trail.lift(labels));
        }
        let mut total = ledger.constant;
        total.add(bound.lower());
        let mut margin = ledger.margin(f64::MAX);
        if margin > 1e-14 * total.value().abs() {
            // Some large costs were rounded, but an optimum below the bound selects none of them.
            margin = ledger.margin(2.0 * (total.value() - self.floor).abs());
        }
        total.add(-margin);
        self.outcome.bound = self.outcome.bound.max(total.lower()).min(self.outcome.energy);
        self.outcome.proved = all_proved;
    }
}

/// Solves a neighbourhood for an improver, until there is a proof or the meter stops.
pub fn solve_part(
    network: &Network,
    start: &[u32],
    memory: usize,
    meter: &mut Meter,
) -> PartOutcome {
    let mut engine = Engine::new(network, Some(start), memory, Keep::Nothing, meter);
    while !engine.is_finished() && engine.advance(Workers::ProverOnly, meter).is_ok() {}
    let Outcome { labels, energy, proved, .. } = engine.outcome;
    PartOutcome { labels, energy, proved }
}
