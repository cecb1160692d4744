//! The colour evidence, as a step on a model's unary costs.

use ndarray::ArrayViewD;

use super::field::Ranked;
use super::stages::Weighed;
use super::tuning::MODEL_STRENGTH;
use super::{Batch, Refinement};
use crate::base::arrays::map_each;
use crate::base::error::{Result, ensure};
use crate::base::memory;
use crate::base::threads::install;
use crate::imaging::image::{mask_of, on_grid};
use crate::imaging::resolution::SUREST;
use crate::imaging::smoothing::Unaries;
use crate::model::Model;
use crate::model::nodes::Nodes;
use crate::vision::TASK;

impl Model {
    /// Replaces the unary costs, taken as log-probabilities, with those that [`Refinement`] smooths:
    /// spread over their stride and weighed by the image's colours. Terms can then be added, and a
    /// solve gives a bound. A forbidden label stays so. The model's own mask counts.
    ///
    /// # Errors
    ///
    /// If the image or the spacing does not fit the nodes, or memory is short.
    pub fn weigh_by_colour(&mut self, refinement: &Refinement) -> Result<&mut Self> {
        ensure!(refinement.mask.is_none(), "mask", "belongs to the model here");
        let (axes, labels) = (self.batch_axes(), self.labels());
        let image = on_grid(refinement.image.clone(), self.shape(), axes)?;
        let batch =
            Batch { mask: self.nodes.mask.clone(), ..refinement.batch(self.shape(), axes, image)? };
        // Fixing can be undone, so it must leave no trace in the costs.
        let free = Nodes { fixed: Vec::new(), ..self.nodes.clone() };
        let mut costs = memory::zeroed::<f32>("the unary costs", self.node_count() * labels)?;
        install(refinement.threads, || -> Result<()> {
            for (item, costs) in costs.chunks_mut((batch.nodes() * labels).max(1)).enumerate() {
                let unaries = Unaries::of(&free, item);
                let read = |nodes: std::ops::Range<usize>, to: &mut [f64]| {
                    for (plane, label) in to.chunks_mut(nodes.len()).zip(0..) {
                        plane
                            .iter_mut()
                            .zip(nodes.clone())
                            .for_each(|(to, node)| *to = -unaries.cost(node, label));
                    }
                };
                let mask = mask_of(&batch.mask, item, batch.nodes());
                let scores = Ranked::of_scores(
                    (batch.shape, labels),
                    mask,
                    read,
                    |score, best| (best - score) as f32,
                    &batch.interrupt,
                )?;
                let Weighed { field, strength, .. } = batch.weighed(item, scores)?;
                // In these units the costs suit the default strength of the terms.
                let unit = (MODEL_STRENGTH / strength).min(1.0);
                let pieces =
                    costs.chunks_mut(TASK * labels).zip(field.lists.chunks(TASK)).enumerate();
                map_each(pieces, |(index, (rows, lists))| {
                    for ((row, list), node) in
                        rows.chunks_mut(labels).zip(lists).zip(index * TASK..)
                    {
                        row.fill(2.0 * SUREST * unit);
                        list.entries().for_each(|(label, weight)| {
                            row[label as usize] = -unit * weight.ln().max(-2.0 * SUREST)
                        });
                        let forbidden = row
                            .iter_mut()
                            .zip(0..)
                            .filter(|each| unaries.cost(node, each.1) == f64::INFINITY);
                        forbidden.for_each(|(cost, _)| *cost = f32::INFINITY);
                    }
                });
            }
            Ok(())
        })??;
        self.set_unary(ArrayViewD::from_shape(self.unary_shape(), &costs).expect("same size"))?;
        Ok(self)
    }
}
