//! An energy as a sum of shares: the unary's, and one for each call that added terms.

use std::sync::Arc;

use ndarray::{ArrayD, ArrayView, Dimension};

use crate::base::error::{Result, ensure};
use crate::base::memory;
use crate::base::number::Sum;
use crate::base::threads::map_pieces;
use crate::model::Model;
use crate::model::costs::{Costs, is_cost};
use crate::model::nodes::{Label, Nodes};
use crate::model::term::{Term, weighted};

/// Nodes per parallel task.
const PIECE: usize = 1 << 14;
/// Cliques whose costs are written and summed at once.
const BLOCK: usize = 256;

impl Model {
    /// The energy of a labelling in shares: the unary's with the constant, and then one for each
    /// call that added terms. The ceiling of [`Self::forbid_from`] is not applied.
    ///
    /// ```
    /// use hypermrf::{Model, Placement, Potts, ndarray::array};
    ///
    /// let mut model = Model::new(array![[0.0, 2.0], [1.0, 0.5]].view())?;
    /// model.add(Potts::new(3.0), Placement::Lines(2))?;
    /// assert_eq!(model.energies(array![0, 1].view())?, [0.5, 3.0]);
    /// assert_eq!(model.scaled(&[2.0, 0.1])?.energy(array![1, 1].view())?, 5.0);
    /// # Ok::<(), hypermrf::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `labels` is not a labelling of this model.
    pub fn energies<D: Dimension>(&self, labels: ArrayView<Label, D>) -> Result<Vec<f64>> {
        Ok(self.energies_of(&self.check_labelling("labels", labels)?))
    }

    pub(super) fn energies_of(&self, labelling: &[Label]) -> Vec<f64> {
        let mut sums = vec![Sum::default(); self.share_count()];
        sums[0] =
            labelling.iter().zip(0..).map(|(&label, at)| self.nodes.cost(at, label)).collect();
        sums[0].add(self.constant);
        let mut costs = [0.0; BLOCK];
        for (index, term) in self.terms.iter().enumerate() {
            let (sum, count) = (&mut sums[self.share_of(index)], term.cliques.count());
            for first in (0..count).step_by(BLOCK) {
                let costs = &mut costs[..BLOCK.min(count - first)];
                term.potential.write_costs(term, first, labelling, costs);
                for (cost, clique) in costs.iter_mut().zip(first..) {
                    *cost = weighted(term.weights.at(clique), *cost);
                }
                sum.add_all(costs);
            }
        }
        sums.into_iter().map(Sum::value).collect()
    }

    /// The number of nodes that are not masked.
    pub(super) fn present_nodes(&self) -> usize {
        self.node_count() - self.nodes.mask.iter().filter(|&&kept| !kept).count()
    }

    /// No less than the logarithm of the number of labellings.
    pub(super) fn log_labellings(&self) -> f64 {
        let domain = &self.nodes.domain;
        if !domain.is_ragged() {
            return self.present_nodes() as f64 * (self.labels() as f64).ln();
        }
        let nodes = 0..self.node_count() as u32;
        nodes.map(|node| (domain.count(node) as f64).ln()).collect::<Sum>().value()
    }

    pub(super) fn share_count(&self) -> usize {
        1 + self.calls.len()
    }

    /// The share that a term belongs to.
    pub(super) fn share_of(&self, term: usize) -> usize {
        1 + self.calls.partition_point(|&end| end <= term)
    }

    /// The expectation of the first share, given a row of probabilities for each node.
    pub(super) fn expected_unary(&self, probabilities: &[f64]) -> f64 {
        let pieces = map_pieces(self.node_count(), PIECE, |nodes| {
            let (mut sum, mut costs) = (Sum::default(), vec![0.0; self.labels()]);
            for node in nodes.filter(|&node| !self.nodes.is_masked(node as u32)) {
                self.nodes.write_costs(node as u32, &mut costs);
                sum.add(expectation(&probabilities[node * costs.len()..], &costs));
            }
            sum
        });
        pieces.into_iter().collect::<Sum>().value() + self.constant
    }

    /// A copy in which each share of [`Self::energies`] is multiplied by its factor.
    ///
    /// Forbidden labels stay forbidden. A factor of 0 removes a term, as a weight of 0 does.
    ///
    /// # Errors
    /// If there is not one finite factor for each share, or an infinite cost of a term gets a
    /// negative one, or a product is too large.
    pub fn scaled(&self, factors: &[f64]) -> Result<Self> {
        let (given, wanted) = (factors.len(), self.share_count());
        ensure!(
            given == wanted,
            "factors",
            "expected {wanted}, one for the unary and one for each call that added terms, but got \
             {given}"
        );
        ensure!(factors.iter().all(|factor| factor.is_finite()), "factors", "must be finite");
        let mut model = self.with_terms(self.terms.clone());
        (model.calls, model.names) = (self.calls.clone(), self.names.clone());
        if factors[0] != 1.0 {
            let mut unary = memory::zeroed("the unary costs", self.node_count() * self.labels())?;
            // Fixed labels are no part of the costs, and can be freed again.
            let nodes = Nodes { fixed: Vec::new(), ..self.nodes.clone() };
            unary
                .chunks_mut(self.labels())
                .zip(0..)
                .for_each(|(row, at)| nodes.write_costs(at, row));
            unary.iter_mut().filter(|cost| cost.is_finite()).for_each(|cost| *cost *= factors[0]);
            let unary = ArrayView::from_shape(self.unary_shape(), &unary).expect("own shape");
            model.set_unary(unary)?;
            model.constant *= if self.constant.is_finite() { factors[0] } else { 1.0 };
        }
        for (index, term) in model.terms.iter_mut().enumerate() {
            let factor = factors[self.share_of(index)];
            if factor != 1.0 {
                *term = Arc::new(self.scaled_term(term, factor)?);
            }
        }
        Ok(model)
    }

    fn scaled_term(&self, term: &Term, factor: f64) -> Result<Term> {
        let shape = if term.weights.is_shared() { &[] } else { term.cliques.grid() };
        let mut weights = memory::zeroed::<f64>("the weights", shape.iter().product())?;
        weights.iter_mut().zip(0..).for_each(|(own, at)| *own = factor * term.weights.at(at));
        let are_fine = weights.iter().all(|&weight| is_cost(weight) && weight.is_finite());
        ensure!(are_fine, "factors", "{factor} makes a weight too large");
        let weights = Costs::from(ArrayD::from_shape_vec(shape, weights).expect("one for each"));
        let potential = term.structure().to_potential();
        let mut scaled = Term::placed(potential, term.cliques.clone(), weights, &self.nodes)?;
        scaled.unshrunk.clone_from(&term.unshrunk);
        Ok(scaled)
    }
}

/// The mean of `costs`. An infinite one of probability 0 adds nothing.
#[inline]
pub(super) fn expectation(probabilities: &[f64], costs: &[f64]) -> f64 {
    let terms = probabilities.iter().zip(costs);
    terms.map(|(&probability, cost)| if probability > 0.0 { probability * cost } else { 0.0 }).sum()
}
