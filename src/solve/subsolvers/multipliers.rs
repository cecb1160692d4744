//! Hard counts over a submodular model: a search over their multipliers with cuts, and then repair.

use super::Subsolver;
use crate::base::error::Result;
use crate::base::schedule::{Claim, Step};
use crate::constraints::Multipliers;
use crate::dual::Certificate;
use crate::model::Model;
use crate::model::nodes::Label;
use crate::primal::Balancer;
use crate::solve::run::Run;

/// A bisection ends when it can gain less than this many typical costs, or after this many cuts.
const LEAST_HOPE: f64 = 0.01;
const MOST_CUTS: u32 = 40;
/// The first step of a multiplier, in typical costs. Counts over images need small multipliers.
const FIRST_STRIDE: f64 = 1.0 / 16.0;
/// The first pull towards the incumbent, in typical costs per step of distance from its boundary.
/// A search that gains nothing divides it by the second figure, and so many of those end the method.
const FIRST_PULL: f64 = 0.25;
const EASING: f64 = 4.0;
const FAILURES: i32 = 5;
/// The work of repairing and scoring a labelling, per node and member of a clique.
const REPAIR_WORK: u64 = 60;

/// Each step is one cut. The first bisection gives the bound. Later ones add a pull towards the
/// incumbent that grows with the distance from its boundary, as a trust region (Gorelick and others,
/// 2013). That keeps the count from jumping, so that the boundary moves and the area stays.
pub struct MultiplierSearch {
    multipliers: Multipliers,
    /// What the pull adds to each node's cost of label 1; empty in the first bisection.
    bias: Vec<f64>,
    /// The cuts of the present bisection.
    cuts: u32,
    failures: i32,
}

impl MultiplierSearch {
    pub fn new(model: &Model) -> Option<Self> {
        model.terms.iter().any(|term| term.is_count() && term.summary.forbids).then_some(())?;
        Some(Self { multipliers: Multipliers::new(model)?, bias: Vec::new(), cuts: 0, failures: 0 })
    }

    /// Offers the labellings on both sides of the last jump, mended, and returns how many it tried.
    fn repair(&self, run: &mut Run) -> u64 {
        let Multipliers { counts, sides, .. } = &self.multipliers;
        let mut starts = sides.to_vec();
        starts.dedup();
        if self.bias.is_empty() && starts.len() > 1 {
            // Greedy growth makes blobs. Where little else decides, a straight front is cheaper.
            let shape = run.model.shape();
            for axis in (0..shape.len()).filter(|&axis| shape[axis] > 1) {
                let stride: usize = shape[axis + 1..].iter().product();
                let along = |node: u32| (node as usize / stride % shape[axis]) as i64;
                starts.extend([1, -1].map(|way| self.swept(|node| way * along(node))));
            }
        }
        for labels in starts.iter_mut().take_while(|_| !run.interrupt.is_due()) {
            let cliques = counts.iter().map(|count| count.id).collect();
            Balancer::new(run.model, run.best.incidence(), labels).balance(cliques, &run.interrupt);
            run.best.offer(labels);
        }
        starts.len() as u64
    }

    /// The side with too few ones, with disputed nodes added in order until each count is cheapest.
    fn swept(&self, rank: impl Fn(u32) -> i64) -> Vec<Label> {
        let Multipliers { counts, sides: [many, few], .. } = &self.multipliers;
        let mut labels = few.clone();
        for count in counts {
            let members = count.members.iter().copied();
            let ones = members.clone().filter(|&node| few[node as usize] == 1).count();
            let mut disputed =
                Vec::from_iter(members.filter(|&at| many[at as usize] > few[at as usize]));
            disputed.sort_by_key(|&node| rank(node));
            let added = crate::base::number::cheapest(&count.costs[ones..=ones + disputed.len()]);
            disputed[..added].iter().for_each(|&node| labels[node as usize] = 1);
        }
        labels
    }
}

impl<'a> Subsolver<'a> for MultiplierSearch {
    fn name(&self) -> &'static str {
        "multiplier search"
    }

    fn claim(&self, _: &Run) -> Claim {
        if self.failures < FAILURES { Claim::Next } else { Claim::Idle }
    }

    fn step(&mut self, run: &mut Run) -> Result<Step> {
        let (typical, is_first) = (run.typical_cost(), self.bias.is_empty());
        let pull = FIRST_PULL * typical / EASING.powi(self.failures);
        if self.cuts == 0 {
            self.multipliers.restart(if is_first { FIRST_STRIDE * typical } else { pull });
        }
        let trial = self.multipliers.try_cut(run.model, &self.bias, &run.interrupt)?;
        if is_first {
            run.raise(Certificate { bound: trial.bound, margin: trial.margin });
        }
        self.cuts += 1;
        let enough = if is_first { LEAST_HOPE * typical } else { typical };
        if trial.hope > enough && self.cuts < MOST_CUTS {
            return Ok(Step::of(trial.work));
        }
        let before = run.best.energy;
        let repairs = self.repair(run);
        let has_gained = run.best.energy < before - LEAST_HOPE * run.gap();
        self.failures += i32::from(!is_first && !has_gained);
        if !run.is_feasible() {
            self.failures = FAILURES;
        }
        let pull = FIRST_PULL * typical / EASING.powi(self.failures);
        (self.bias, self.cuts) = (signed_distances(run).iter().map(|at| pull * at).collect(), 0);
        let size = (run.model.node_count() + run.model.memberships()) as u64;
        Ok(Step::of(trial.work + REPAIR_WORK * repairs * size))
    }
}

/// How far each node is from the incumbent's boundary: negative where its label is 1.
fn signed_distances(run: &Run) -> Vec<f64> {
    let (labels, incidence, mut buffer) = (&run.best.labels, run.best.incidence(), Vec::new());
    let (mut distances, mut queue) = (vec![0.0; labels.len()], Vec::new());
    let is_due = |count: usize| count.is_multiple_of(1 << 14) && run.interrupt.is_due();
    for node in (0..labels.len()).take_while(|&node| !is_due(node)) {
        let mut is_rim = false;
        incidence.neighbours(node as u32, &mut buffer, |at| {
            is_rim |= labels[at as usize] != labels[node]
        });
        if is_rim {
            distances[node] = 0.5;
            queue.push(node as u32);
        }
    }
    let mut visited = 0;
    while let Some(&node) = queue.get(visited).filter(|_| !is_due(visited)) {
        visited += 1;
        incidence.neighbours(node, &mut buffer, |other| {
            if distances[other as usize] == 0.0 {
                distances[other as usize] = distances[node as usize] + 1.0;
                queue.push(other);
            }
        });
    }
    distances
        .iter_mut()
        .zip(labels)
        .for_each(|(at, &label)| *at *= if label == 1 { -1.0 } else { 1.0 });
    distances
}
