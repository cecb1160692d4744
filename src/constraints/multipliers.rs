//! Lagrangian relaxation of the counts in a model that is otherwise solved by a minimum cut.
//!
//! A multiplier for each count is added to the cost of label 1 at its members, and bisected until
//! the cut has the count that the multiplier favours. Every cut gives a bound. The count may jump
//! past the wanted one, and then the labellings on both sides of the jump are left to be repaired.

use std::sync::Arc;

use super::Count;
use crate::base::error::Result;
use crate::base::memory;
use crate::base::number::{LowerSum, least};
use crate::base::threads::Interrupt;
use crate::cut::{Cut, Outcome, Submodular};
use crate::model::Model;
use crate::model::nodes::Label;
use crate::model::unary::Unary;

/// The work of pricing a node, and of the survey that follows.
const WORK_PER_NODE: u64 = 20;
/// A bracket that is still open on one side grows by this factor.
const EXPANSION: f64 = 4.0;

/// The search for one count's multiplier.
#[derive(Clone, Copy, Default)]
struct Bisection {
    multiplier: f64,
    stride: f64,
    /// The multipliers known to give too many ones and too few.
    bracket: [f64; 2],
}

/// A model's counts with their multipliers, and the cut of its other terms.
pub struct Multipliers {
    /// The model without its counts, and with the multipliers in its unary costs.
    rest: Model,
    cut: Option<Cut>,
    pub counts: Vec<Count>,
    bisections: Vec<Bisection>,
    /// The latest labels of each count's members when there were too many ones, and too few.
    pub sides: [Vec<Label>; 2],
}

/// What one cut showed.
pub struct Trial {
    /// A bound on the model's energy, unless there was a bias, and the rounding in it.
    pub bound: f64,
    pub margin: f64,
    /// How much more any further cuts can raise the bound, roughly. It is 0 if all counts fit.
    pub hope: f64,
    pub work: u64,
}

impl Multipliers {
    /// Nothing unless the model has two labels, counts that share no node, and submodular other terms.
    pub fn new(model: &Model, interrupt: &Interrupt) -> Option<Self> {
        let others = model.terms.iter().filter(|term| !term.is_count());
        let rest = model.with_terms(others.cloned().collect());
        let is_exact = Submodular::new(&rest, interrupt).is_some_and(|it| it.is_exact());
        (!rest.terms.is_empty() && is_exact).then_some(())?;
        let (mut counts, mut is_member) = (Vec::new(), vec![false; model.node_count()]);
        for count in super::counts(model) {
            let mut is_shared =
                |&node: &u32| std::mem::replace(&mut is_member[node as usize], true);
            (!count.members.iter().any(&mut is_shared)).then_some(())?;
            (!interrupt.is_due()).then(|| counts.push(count))?;
        }
        let bisections = vec![Bisection::default(); counts.len()];
        Some(Self { rest, cut: None, counts, bisections, sides: Default::default() })
    }

    /// Starts a new bisection from the present multipliers, with a first step of `stride`.
    pub fn restart(&mut self, stride: f64) {
        for search in &mut self.bisections {
            (search.stride, search.bracket) = (stride, [f64::NEG_INFINITY, f64::INFINITY]);
        }
        self.sides = Default::default();
    }

    /// Cuts once, with `bias` added to each node's cost of label 1, and moves the multipliers.
    ///
    /// # Errors
    ///
    /// If memory is short or the interrupt is due.
    pub fn try_cut(&mut self, model: &Model, bias: &[f64], interrupt: &Interrupt) -> Result<Trial> {
        let mut unary: Vec<f64> = memory::zeroed("the unary costs", 2 * model.node_count())?;
        unary
            .chunks_exact_mut(2)
            .zip(0..)
            .for_each(|(row, node)| model.nodes.write_costs(node, row));
        unary.chunks_exact_mut(2).zip(bias).for_each(|(row, bias)| row[1] += bias);
        let (mut bound, mut magnitude) = (LowerSum::default(), 0.0);
        for (count, search) in self.counts.iter().zip(&self.bisections) {
            for &node in &count.members {
                let cost = &mut unary[2 * node as usize + 1];
                *cost += search.multiplier;
                magnitude += if cost.is_finite() { cost.abs() } else { 0.0 };
            }
        }
        self.rest.nodes.unary = Arc::new(Unary::Double(unary));
        let Outcome { labels, flow, rounding, work, .. } = self.solve_rest(interrupt)?;
        let survey = self.rest.survey();
        [survey.floor, flow].into_iter().for_each(|part| bound.add(part));
        let mut hope = 0.0;
        if self.sides[0].is_empty() {
            self.sides = [labels.to_vec(), labels.to_vec()];
        }
        for (count, search) in self.counts.iter().zip(&mut self.bisections) {
            let ones = count.members.iter().filter(|&&node| labels[node as usize] == 1).count();
            let priced =
                (0..).zip(&count.costs).map(|(at, cost)| cost - search.multiplier * f64::from(at));
            let priced = Vec::from_iter(priced);
            let lowest = least(&priced);
            bound.add(lowest);
            magnitude += lowest.abs() + search.multiplier.abs() * count.members.len() as f64;
            let favoured = (0..priced.len()).filter(|&at| priced[at] == lowest);
            let favoured = favoured.min_by_key(|at| at.abs_diff(ones)).unwrap_or(ones);
            for side in
                (0..2).filter(|&side| ones == favoured || usize::from(ones < favoured) == side)
            {
                count
                    .members
                    .iter()
                    .for_each(|&at| self.sides[side][at as usize] = labels[at as usize]);
            }
            if ones != favoured {
                hope += search.bisect(ones < favoured) * ones.abs_diff(favoured) as f64;
            }
        }
        let margin = survey.rounding + 8.0 * f64::EPSILON * (flow.abs() + magnitude);
        let work = work + WORK_PER_NODE * model.node_count() as u64;
        Ok(Trial { bound: bound.lower() - margin, margin: margin + rounding, hope, work })
    }

    /// A cut that goes on from the last one's flow.
    fn solve_rest(&mut self, interrupt: &Interrupt) -> Result<Outcome> {
        let mut cut = self.cut.take();
        if cut.is_none() {
            let ceiling = 16.0 * self.rest.spread() + f64::MIN_POSITIVE;
            if let Some(problem) = Submodular::new(&self.rest, interrupt) {
                cut = Cut::new(&problem, [ceiling, 0.0], interrupt)?;
            }
        }
        let solved = cut.as_mut().map(|cut| cut.solve(&self.rest.nodes, interrupt)).transpose()?;
        let Some(outcome) = solved.filter(|outcome| outcome.is_finished) else {
            return Err(std::io::Error::from(std::io::ErrorKind::Interrupted).into());
        };
        self.cut = cut;
        Ok(outcome)
    }
}

impl Bisection {
    /// Moves the multiplier on, and returns the width of the bracket before that.
    fn bisect(&mut self, has_too_few: bool) -> f64 {
        self.bracket[usize::from(has_too_few)] = self.multiplier;
        let [low, high] = self.bracket;
        if (high - low).is_finite() {
            self.multiplier = low.midpoint(high);
        } else {
            self.multiplier += if has_too_few { -self.stride } else { self.stride };
            self.stride *= EXPANSION;
        }
        high - low
    }
}
