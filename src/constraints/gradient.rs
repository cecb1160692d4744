//! Unary costs that stand in for a model's other terms, for the Frank-Wolfe method.
//!
//! For pairwise terms, the mean of what each label would cost under some labellings is the gradient
//! of the energy at their mean. Minimising it under the constraints gives the next labelling, which
//! is always feasible. For graph matching this is the FAQ method (Vogelstein and others, 2015).

use crate::base::arrays::map_each;
use crate::base::error::Result;
use crate::base::memory;
use crate::base::threads::Interrupt;
use crate::model::Model;
use crate::model::incidence::Incidence;
use crate::model::nodes::Label;

/// Labels per parallel task, each of which takes a call to a potential for every clique.
const PIECE: usize = 1 << 11;
/// Larger cliques are left out, since their calls take time quadratic in their size.
const LARGEST_CLIQUE: usize = 32;
/// The work of one such call.
const WORK_PER_COST: u64 = 8;

pub struct Gradient {
    /// A row for each node.
    costs: Vec<f64>,
    labels: usize,
    /// Whether each term is left out, as one of the constraints.
    is_covered: Vec<bool>,
    /// What a forbidden labelling of a clique counts as.
    penalty: f64,
}

impl Gradient {
    /// # Errors
    ///
    /// If memory is short.
    pub fn new(model: &Model, is_covered: Vec<bool>, penalty: f64) -> Result<Self> {
        let costs = memory::zeroed("the gradient", model.node_count() * model.labels())?;
        Ok(Self { costs, labels: model.labels(), is_covered, penalty })
    }

    pub fn write(&self, node: u32, row: &mut [f64]) {
        row.copy_from_slice(&self.costs[node as usize * self.labels..][..self.labels]);
    }

    /// Moves the share `step` of the way to the costs under `labels`. Returns the work.
    ///
    /// # Errors
    ///
    /// If the interrupt is due.
    pub fn follow(
        &mut self,
        (model, incidence): (&Model, &Incidence),
        labels: &[Label],
        step: f64,
        interrupt: &Interrupt,
    ) -> Result<u64> {
        let (width, height) = (self.labels, PIECE.div_ceil(self.labels));
        let works = map_each(self.costs.chunks_mut(height * width).zip(0..), |(costs, piece)| {
            let (mut row, mut buffer, mut tuple) = (vec![0.0; width], Vec::new(), Vec::new());
            let mut work = 0;
            interrupt.check()?;
            for (costs, node) in costs.chunks_exact_mut(width).zip(piece * height as u32..) {
                model.nodes.write_costs(node, &mut row);
                incidence.around(node, |index, clique| {
                    let term = &model.terms[index];
                    if self.is_covered[index] || term.cliques.size_of(clique) > LARGEST_CLIQUE {
                        return;
                    }
                    let members = term.cliques.members(clique, &mut buffer);
                    let place = members.iter().position(|&member| member == node).unwrap_or(0);
                    tuple.clear();
                    tuple.extend(members.iter().map(|&member| labels[member as usize]));
                    for (sum, label) in row.iter_mut().zip(0..).filter(|(sum, _)| sum.is_finite()) {
                        tuple[place] = label;
                        let cost = term.cost(clique, members, &tuple);
                        *sum += if cost.is_finite() { cost } else { self.penalty };
                        work += WORK_PER_COST;
                    }
                });
                for (cost, &new) in costs.iter_mut().zip(&row) {
                    *cost = if new.is_finite() { *cost + step * (new - *cost) } else { new };
                }
            }
            Ok(work + 2 * costs.len() as u64)
        });
        works.into_iter().sum()
    }
}
