//! Labels of one node that stand for the same value, as when depth proposals agree.

use std::sync::Arc;

use rayon::prelude::*;

use super::Model;
use super::potential::Structure;
use super::term::Term;
use super::unary::Unary;
use crate::base::error::Result;
use crate::base::memory;

/// Looking for duplicates takes time quadratic in the labels.
const MAX_LABELS: usize = 64;
/// Duplicates that this many nodes do not show are too rare to matter.
const SAMPLES: usize = 256;

impl Model {
    /// A model with the same optimum that forbids all but the cheapest label of each value, if
    /// the terms see nothing but values and that forbids many. Kernels skip forbidden labels.
    pub(crate) fn without_duplicate_labels(&self) -> Result<Option<Self>> {
        let (values, labels, nodes) = (&self.nodes.domain.values, self.labels(), self.node_count());
        let reads_values = |term: &Arc<Term>| {
            matches!(term.structure(), Structure::Filter(_) | Structure::Polynomial(_))
        };
        let has_duplicates = |node: usize| {
            let values = values.row(node as u32);
            (1..labels).any(|label| values[..label].contains(&values[label]))
        };
        if labels > MAX_LABELS
            || !self.terms.iter().all(reads_values)
            || !(0..nodes).step_by(nodes / SAMPLES + 1).any(has_duplicates)
        {
            return Ok(None);
        }
        let mut unary = memory::zeroed("the unary costs", nodes * labels)?;
        unary.par_chunks_exact_mut(labels).enumerate().with_min_len(512).for_each(
            |(node, costs)| {
                self.nodes.write_costs(node as u32, costs);
                forbid_duplicates(costs, values.row(node as u32));
            },
        );
        let mut model = self.clone();
        model.nodes.unary = Arc::new(Unary::Double(unary));
        Ok(Some(model))
    }
}

fn forbid_duplicates(costs: &mut [f64], values: &[f64]) {
    let mut beaten = 0u64;
    for (later, (&cost, &value)) in costs.iter().zip(values).enumerate() {
        for (earlier, (&other, &same)) in costs[..later].iter().zip(values).enumerate() {
            beaten |= u64::from(same == value) << if cost < other { earlier } else { later };
        }
    }
    for (label, cost) in costs.iter_mut().enumerate() {
        *cost = if beaten >> label & 1 == 1 { f64::INFINITY } else { *cost };
    }
}
