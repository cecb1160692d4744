//! Minimising unary costs exactly under `AllDifferent` or under counts, and then the gradient of
//! the other terms.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::Subsolver;
use crate::base::error::Result;
use crate::base::number::EXACT_INTEGERS;
use crate::base::schedule::{Claim, Step};
use crate::base::threads::Interrupt;
use crate::constraints::{Aim, Flow, Gradient, Matchings, Tractable};
use crate::dual::Certificate;
use crate::model::Model;
use crate::model::nodes::Label;
use crate::model::potential::Structure;
use crate::solve::run::Run;

/// The Frank-Wolfe steps of one descent. Later ones move the gradient too little to matter.
const DESCENT_STEPS: u32 = 24;
/// The descents that may fail in a row, unless the caller has set a limit.
const PATIENCE: u32 = 3;
/// A forbidden labelling of a clique counts as this many typical costs. More would drown the others.
const PENALTY: f64 = 4.0;

type Finder = fn(&Model, &Interrupt) -> Option<Box<dyn Tractable>>;

/// Its first step gives a bound and a labelling, which settle a model with no other terms.
pub struct Constrained {
    name: &'static str,
    /// Finds the constraints, in the first step.
    find: Option<Finder>,
    /// Nothing if there are no other terms, or the constraints could not be met.
    descent: Option<Descent>,
}

struct Descent {
    constraints: Box<dyn Tractable>,
    gradient: Gradient,
    /// The labelling that the last step found.
    labels: Vec<Label>,
    steps: u32,
    /// The step that last improved the incumbent.
    fruitful: u32,
    rng: SmallRng,
}

impl Constrained {
    pub fn assignment(model: &Model) -> Option<Self> {
        let mut structures = model.terms.iter().map(|term| term.structure());
        structures.any(|it| matches!(it, Structure::AllDifferent(_))).then_some(())?;
        Some(Self::new("assignment", |model, _| Some(Box::new(Matchings::new(model)?))))
    }

    /// Soft counts among other terms are better left to the dual.
    pub fn flow(model: &Model) -> Option<Self> {
        let counts = || model.terms.iter().filter(|term| term.is_count());
        let is_alone = counts().count() == model.terms.len().max(1);
        (is_alone || counts().any(|term| term.summary.forbids)).then_some(())?;
        Some(Self::new("flow", |model, interrupt| Some(Box::new(Flow::new(model, interrupt)?))))
    }

    fn new(name: &'static str, find: Finder) -> Self {
        Self { name, find: Some(find), descent: None }
    }

    fn solve_unaries(&mut self, constraints: Box<dyn Tractable>, run: &mut Run) -> Result<Step> {
        let model = run.model;
        let rows = |node, row: &mut [f64]| model.nodes.write_costs(node, row);
        let cap = if run.is_feasible() {
            2.0 * (run.best.energy - run.survey.floor)
        } else {
            f64::INFINITY
        };
        let (survey, is_whole) = (run.survey, run.grain() >= 1.0);
        let minimum = constraints.minimise(&rows, Aim::Proof { cap, is_whole }, &run.interrupt)?;
        let is_exact = is_whole && survey.floor_magnitude + minimum.excess < EXACT_INTEGERS;
        let bound = match is_exact || minimum.excess.is_infinite() {
            true => survey.floor + minimum.excess,
            false => (survey.floor + (minimum.excess - survey.rounding)).next_down(),
        };
        run.raise(Certificate { bound, margin: minimum.margin + survey.rounding });
        let is_covered = Vec::from_iter(model.terms.iter().map(|term| constraints.covers(term)));
        if let Some(labels) = minimum.labels {
            run.best.offer(&labels);
            if is_covered.contains(&true) && is_covered.contains(&false) {
                let gradient = Gradient::new(model, is_covered, PENALTY * run.typical_cost())?;
                let rng = SmallRng::seed_from_u64(0);
                self.descent =
                    Some(Descent { constraints, gradient, labels, steps: 0, fruitful: 0, rng });
            }
        }
        Ok(Step { outlook: Some(0.0), ..Step::of(minimum.work + 1) })
    }
}

impl<'a> Subsolver<'a> for Constrained {
    fn name(&self) -> &'static str {
        self.name
    }

    fn claim(&self, run: &Run) -> Claim {
        match &self.descent {
            _ if self.find.is_some() => Claim::Next,
            Some(descent) if run.is_limited() || descent.is_promising() => Claim::Share(2.0),
            _ => Claim::Idle,
        }
    }

    fn step(&mut self, run: &mut Run) -> Result<Step> {
        if let Some(find) = self.find.take() {
            let found = find(run.model, &run.interrupt);
            return found.map_or(Ok(Step::default()), |found| self.solve_unaries(found, run));
        }
        let Some(descent) = &mut self.descent else { return Ok(Step::default()) };
        let age = descent.steps % DESCENT_STEPS;
        if age == 0 && descent.steps > 0 {
            descent.shake(run);
        }
        let Descent { constraints, gradient, labels, .. } = descent;
        let (site, step) = ((run.model, run.best.incidence()), 2.0 / f64::from(age + 2));
        let work = gradient.follow(site, labels, step, &run.interrupt)?;
        let rows = |node, row: &mut [f64]| gradient.write(node, row);
        let minimum = constraints.minimise(&rows, Aim::Direction, &run.interrupt)?;
        descent.steps += 1;
        if let Some(labels) = minimum.labels {
            descent.fruitful =
                if run.best.offer(&labels) { descent.steps } else { descent.fruitful };
            descent.labels = labels;
        }
        Ok(Step::of(work + minimum.work))
    }

    fn has_more_to_try(&self) -> bool {
        self.descent.as_ref().is_some_and(|descent| descent.steps < DESCENT_STEPS)
    }

    fn is_serial(&self) -> bool {
        self.find.is_some()
    }
}

impl Descent {
    fn is_promising(&self) -> bool {
        self.steps < self.fruitful + PATIENCE * DESCENT_STEPS
    }

    /// Starts from the incumbent with a random share of its labels drawn anew.
    fn shake(&mut self, run: &Run) {
        let share = self.rng.random();
        for ((label, &best), node) in self.labels.iter_mut().zip(&run.best.labels).zip(0..) {
            let count = run.model.nodes.domain.count(node) as Label;
            *label =
                if self.rng.random_bool(share) { self.rng.random_range(0..count) } else { best };
        }
    }
}
