//! Hard counts over a submodular model: a search over their multipliers with cuts, and then repair.

use rand::rngs::SmallRng;
use rand::seq::IteratorRandom;
use rand::{Rng, SeedableRng};

use super::Subsolver;
use crate::base::error::Result;
use crate::base::number::cheapest;
use crate::base::schedule::{Claim, Step};
use crate::constraints::{Count, Multipliers};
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
/// The first pull towards a labelling, in typical costs per step of distance from its boundary. A
/// bisection that gains nothing divides it by the second figure, and so many of those end a descent.
const FIRST_PULL: f64 = 0.25;
const EASING: f64 = 4.0;
const FAILURES: i32 = 5;
/// New descents go first until there have been this many, or they have had this much work. Both
/// are a fraction of a second.
const EARLY_DESCENTS: u32 = 32;
const EARLY_WORK: u64 = 1 << 28;
/// The work of repairing and scoring a labelling, per node and member of a clique.
const REPAIR_WORK: u64 = 60;

/// Each step is one cut. The first bisection gives the bound. Later ones add a pull towards a
/// labelling that grows with the distance from its boundary, as a trust region (Gorelick and others,
/// 2013). That keeps the count from jumping, so that the boundary moves and the area stays. Such a
/// descent ends in a local optimum, and the next starts from another part of the disputed nodes.
pub struct MultiplierSearch {
    /// Made in the first step.
    multipliers: Option<Multipliers>,
    /// The labellings with too many ones and too few at which the first bisection ended.
    jump: Option<[Vec<Label>; 2]>,
    /// The best labelling of the present descent, and its energy.
    centre: (f64, Vec<Label>),
    /// What the pull adds to each node's cost of label 1; empty in the first bisection.
    bias: Vec<f64>,
    /// The cuts of the present bisection, and the bisections of this descent that gained nothing.
    cuts: u32,
    failures: i32,
    descents: u32,
    work: u64,
    is_over: bool,
    rng: SmallRng,
}

impl MultiplierSearch {
    pub fn new(model: &Model) -> Option<Self> {
        let is_hard = model.terms.iter().any(|term| term.is_count() && term.summary.forbids);
        (is_hard && model.labels() == 2).then(|| Self {
            multipliers: None,
            jump: None,
            centre: (f64::INFINITY, Vec::new()),
            bias: Vec::new(),
            cuts: 0,
            failures: 0,
            descents: 0,
            work: 0,
            is_over: false,
            rng: SmallRng::seed_from_u64(0),
        })
    }

    fn pull(&self, run: &Run) -> f64 {
        FIRST_PULL * run.typical_cost() / EASING.powi(self.failures)
    }

    /// Mends a labelling, and offers it to this descent and to the run. Returns the work.
    fn repair(&mut self, mut labels: Vec<Label>, counts: &[Count], run: &mut Run) -> u64 {
        if run.interrupt.is_due() {
            return 0;
        }
        let cliques = counts.iter().map(|count| count.id).collect();
        Balancer::new(run.model, run.best.incidence(), &mut labels)
            .balance(cliques, &run.interrupt);
        let energy = run.model.energy_of(&labels);
        if energy < run.best.energy {
            run.best.offer(&labels);
        }
        if energy < self.centre.0 {
            self.centre = (energy, labels);
        }
        REPAIR_WORK * (run.model.node_count() + run.model.memberships()) as u64
    }

    /// Repairs both sides of a finished bisection, and sets the pull for the next. Returns the work.
    fn recentre(&mut self, multipliers: &Multipliers, run: &mut Run) -> u64 {
        let Multipliers { counts, sides, .. } = multipliers;
        let (before, mut starts, mut work) = (self.centre.0, sides.to_vec(), 0);
        starts.dedup();
        let is_first = self.jump.is_none();
        for labels in starts {
            work += self.repair(labels, counts, run);
        }
        if is_first && sides[0] != sides[1] {
            // Greedy growth makes blobs. Where little else decides, a straight front is cheaper.
            let (shape, interrupt) = (run.model.shape(), run.interrupt.clone());
            for axis in (0..shape.len()).filter(|&axis| shape[axis] > 1) {
                let stride: usize = shape[axis + 1..].iter().product();
                for way in [1.0, -1.0].into_iter().take_while(|_| !interrupt.is_due()) {
                    let rank = |node: usize| way * (node / stride % shape[axis]) as f64;
                    work += self.repair(swept(counts, sides, rank), counts, run);
                }
            }
        }
        self.jump.get_or_insert_with(|| sides.clone());
        self.failures += i32::from(self.centre.0 >= before - LEAST_HOPE * run.gap());
        if self.failures >= FAILURES {
            (self.centre.0, self.failures) = (f64::INFINITY, 0);
            self.descents += 1;
            if let Some(labels) = self.next_start(counts, run) {
                work += self.repair(labels, counts, run);
            }
        }
        self.is_over = self.centre.0 == f64::INFINITY;
        if !self.is_over {
            let (labels, pull) = (&self.centre.1, self.pull(run));
            let is_rim = |node: usize, other: usize| labels[node] != labels[other];
            self.bias = distances(run, is_rim);
            let pulls = self.bias.iter_mut().zip(labels);
            pulls.for_each(|(bias, &label)| *bias *= if label == 1 { -pull } else { pull });
        }
        work
    }

    /// The side with too few ones and a ball around a random disputed node of each count, or the
    /// side with too many less such balls. Nothing if no node is in dispute.
    fn next_start(&mut self, counts: &[Count], run: &Run) -> Option<Vec<Label>> {
        let jump = self.jump.as_ref()?;
        let mut is_seed = vec![false; run.model.node_count()];
        for count in counts {
            disputed(count, jump).choose(&mut self.rng).inspect(|&node| is_seed[node] = true);
        }
        is_seed.contains(&true).then_some(())?;
        let (distances, way) =
            (distances(run, |node, _| is_seed[node]), if self.rng.random() { 1.0 } else { -1.0 });
        Some(swept(counts, jump, |node| way * distances[node]))
    }
}

impl<'a> Subsolver<'a> for MultiplierSearch {
    fn name(&self) -> &'static str {
        "multiplier search"
    }

    fn claim(&self, _: &Run) -> Claim {
        let is_early = self.descents < EARLY_DESCENTS && self.work < EARLY_WORK;
        match self.is_over {
            true => Claim::Idle,
            false if self.descents == 0 || is_early => Claim::Next,
            false => Claim::Share(2.0),
        }
    }

    fn step(&mut self, run: &mut Run) -> Result<Step> {
        // An error or an interrupt leaves no cut to go on from.
        self.is_over = true;
        let made = self.multipliers.take().or_else(|| Multipliers::new(run.model, &run.interrupt));
        let Some(mut multipliers) = made else { return Ok(Step::default()) };
        let (typical, is_first) = (run.typical_cost(), self.jump.is_none());
        if self.cuts == 0 {
            multipliers.restart(if is_first { FIRST_STRIDE * typical } else { self.pull(run) });
        }
        let trial = multipliers.try_cut(run.model, &self.bias, &run.interrupt)?;
        if is_first {
            run.raise(Certificate { bound: trial.bound, margin: trial.margin });
        }
        (self.cuts, self.is_over) = (self.cuts + 1, false);
        let mut work = trial.work;
        if !run.is_feasible() {
            // A time limit may end the bisection, and any labelling is better than none.
            run.best.offer(&swept(&multipliers.counts, &multipliers.sides, |node| node as f64));
        }
        let enough = if is_first { LEAST_HOPE * typical } else { typical };
        if trial.hope <= enough || self.cuts >= MOST_CUTS {
            work += self.recentre(&multipliers, run);
            self.cuts = 0;
        }
        (self.multipliers, self.work) = (Some(multipliers), self.work + work);
        Ok(Step::of(work))
    }
}

/// The members that have label 1 only on the side with too many ones.
fn disputed<'a>(count: &'a Count, [many, few]: &'a [Vec<Label>; 2]) -> impl Iterator<Item = usize> {
    count.members.iter().map(|&node| node as usize).filter(|&node| many[node] > few[node])
}

/// The side with too few ones, with disputed nodes added in order until each count is cheapest.
fn swept(counts: &[Count], sides: &[Vec<Label>; 2], rank: impl Fn(usize) -> f64) -> Vec<Label> {
    let mut labels = sides[1].clone();
    for count in counts {
        let ones = count.members.iter().filter(|&&node| labels[node as usize] == 1).count();
        let mut nodes = Vec::from_iter(disputed(count, sides).map(|node| (rank(node), node)));
        let added = cheapest(&count.costs[ones..=ones + nodes.len()]);
        if added < nodes.len() {
            nodes.select_nth_unstable_by(added, |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        }
        nodes[..added].iter().for_each(|&(_, node)| labels[node] = 1);
    }
    labels
}

/// Half a step for each node that `is_start` with one of its neighbours or itself, one more for each
/// step from there, and 0 for the nodes out of reach.
fn distances(run: &Run, is_start: impl Fn(usize, usize) -> bool) -> Vec<f64> {
    let (incidence, mut buffer) = (run.best.incidence(), Vec::new());
    let (mut distances, mut queue) = (vec![0.0; run.model.node_count()], Vec::new());
    let is_due = |count: usize| count.is_multiple_of(1 << 14) && run.interrupt.is_due();
    for node in (0..distances.len()).take_while(|&node| !is_due(node)) {
        let mut starts = false;
        incidence.neighbours(node as u32, &mut buffer, |at| starts |= is_start(node, at as usize));
        if starts {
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
}
