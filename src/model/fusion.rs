//! The problem of choosing, node by node, among a few labellings.

use std::sync::Arc;

use ndarray::{Array, ArrayD, ArrayView, Dimension};

use super::Model;
use super::nodes::Label;
use crate::base::error::{Result, ensure};

impl Model {
    /// A model in which each node has only the labels that `candidates` give it, and the best
    /// candidate. Solving the one from the other is never worse than any candidate.
    ///
    /// ```
    /// use hypermrf::{Model, Options, ndarray::array};
    ///
    /// let model = Model::new(array![[1.0, 5.0, 0.0], [5.0, 1.0, 0.0]].view())?;
    /// let (fusion, best) = model.fusion(&[array![0, 0].view(), array![1, 1].view()])?;
    /// let solution = fusion.solve(&Options { init: Some(best), ..Options::default() })?;
    /// assert_eq!(solution.labels, array![0, 1].into_dyn());
    /// # Ok::<(), hypermrf::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there is no candidate, or one is not a labelling of this model.
    pub fn fusion<D: Dimension>(
        &self,
        candidates: &[ArrayView<Label, D>],
    ) -> Result<(Self, ArrayD<Label>)> {
        ensure!(!candidates.is_empty(), "candidates", "at least one labelling is needed");
        let check = |labels: &ArrayView<_, D>| self.check_labelling("candidates", labels.view());
        let candidates: Vec<Vec<Label>> = candidates.iter().map(check).collect::<Result<_>>()?;

        let offered = candidates.iter().flat_map(|labels| labels.iter().enumerate());
        let entries = offered.map(|(node, &label)| node * self.labels() + label as usize);
        let mut fusion = self.clone();
        fusion.nodes.unary = Arc::new(self.nodes.unary.keep_only(entries)?);

        let rated = candidates.into_iter().map(|labels| (self.energy_of(&labels), labels));
        let (_, best) = rated.min_by(|a, b| a.0.total_cmp(&b.0)).expect("not empty");
        Ok((fusion, Array::from_shape_vec(self.shape(), best).expect("one per node")))
    }
}
