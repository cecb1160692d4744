use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use super::{Clique, CliqueCost, PatternSink, Site, Structure, all_tuples};
use crate::base::error::{Result, ensure};
use crate::base::memory;
use crate::model::costs::Costs;
use crate::model::domain::Domain;
use crate::model::nodes::Label;
use crate::model::span::Span;
use crate::model::vectors::Points;

/// Nothing if the labels of all nodes of the clique stand for the same value; else `penalty`.
///
/// It compares vectors if the model has only those. [`Potts::by_value`](super::Potts::by_value)
/// makes it.
#[derive(Clone, Debug)]
pub struct ValuePotts {
    pub(crate) penalty: Costs,
    /// For each node and label, a number below `distinct` that is equal where the values are.
    ids: Arc<Vec<u32>>,
    pub(crate) distinct: usize,
    labels: usize,
    /// The distance from one node's ids to the next: 0 if they share them.
    stride: usize,
}

impl ValuePotts {
    pub(super) fn new(penalty: Costs) -> Self {
        Self { penalty, ids: Arc::default(), distinct: 0, labels: 0, stride: 0 }
    }

    /// A copy that shares the ids, and leaves out the penalties.
    pub(crate) fn ids_alone(&self) -> Self {
        Self { penalty: 0.0.into(), ids: self.ids.clone(), ..*self }
    }

    /// The id of each label's value. Two labels of one node may have the same.
    #[inline(always)]
    pub(crate) fn ids(&self, node: u32) -> &[u32] {
        &self.ids[node as usize * self.stride..][..self.labels]
    }
}

/// Numbers the distinct points in the order in which they appear, and counts them.
fn number(points: Points) -> Result<(Vec<u32>, usize)> {
    let count = points.count();
    ensure!(count < u32::MAX as usize, "values", "{count} are too many to compare by value");
    let (mut ids, mut known) = (memory::zeroed::<u32>("the values' ids", count)?, HashMap::new());
    for axis in 0..points.dims {
        known.clear();
        for (index, id) in ids.iter_mut().enumerate() {
            if known.len() == known.capacity() {
                // A full table doubles, and an entry takes 25 bytes at a load of 7/8.
                memory::check_fits("the values' ids", 60.0 * known.len() as f64)?;
            }
            // Adding zero gives both zeros one sign.
            let key = (*id, (points.coordinate(index, axis) + 0.0).to_bits());
            let next = known.len() as u32;
            *id = *known.entry(key).or_insert(next);
        }
    }
    Ok((ids, known.len()))
}

impl CliqueCost for ValuePotts {
    fn structure(&self) -> Structure<'_> {
        Structure::ValuePotts(self)
    }

    fn place(&mut self, site: &Site) -> Result<()> {
        self.penalty.bind("penalty", site.grid, &[])?;
        let domain = site.domain;
        let points =
            if domain.has_only_vectors() { domain.points() } else { domain.values_as_points() };
        let (ids, distinct) = number(points)?;
        (self.ids, self.distinct, self.labels) = (Arc::new(ids), distinct, domain.labels);
        self.stride = if points.is_shared() { 0 } else { domain.labels };
        Ok(())
    }

    #[inline(always)]
    fn cost(&self, clique: &Clique, labels: &[Label]) -> f64 {
        let mut ids = clique.members.iter().zip(labels).map(|(&n, &l)| self.ids(n)[l as usize]);
        let first = ids.next();
        if ids.all(|id| Some(id) == first) { 0.0 } else { self.penalty.at(clique.index) }
    }

    #[inline]
    fn span(&self, clique: usize, _size: usize) -> Span {
        Span::of(&[0.0, self.penalty.at(clique)])
    }

    fn grain(&self, _domain: &Domain) -> f64 {
        self.penalty.grain()
    }

    fn is_shared(&self) -> bool {
        self.penalty.is_shared() && self.stride == 0
    }

    fn is_symmetric(&self) -> bool {
        self.stride == 0
    }

    #[inline]
    fn default_cost(&self, clique: usize) -> f64 {
        self.penalty.at(clique)
    }

    fn patterns(&self, clique: &Clique, sink: PatternSink) -> ControlFlow<()> {
        // Shared patterns must serve every node, whatever its label count.
        let count = |node| if self.stride == 0 { self.labels } else { clique.domain.count(node) };
        let by_id = |&node: &u32| {
            let mut row: Vec<(u32, Label)> =
                self.ids(node)[..count(node)].iter().copied().zip(0..).collect();
            row.sort_unstable();
            row
        };
        let rows: Vec<Vec<(u32, Label)>> = clique.members.iter().map(by_id).collect();
        let mut labels = vec![0; rows.len()];
        for alike in rows.iter().take(1).flat_map(|row| row.chunk_by(|a, b| a.0 == b.0)) {
            let id = alike[0].0;
            let matches = rows.iter().map(|row| {
                &row[row.partition_point(|at| at.0 < id)..row.partition_point(|at| at.0 <= id)]
            });
            let matches: Vec<&[(u32, Label)]> = matches.collect();
            let counts: Vec<usize> = matches.iter().map(|found| found.len()).collect();
            if counts.contains(&0) {
                continue;
            }
            all_tuples(&counts, &mut |picks| {
                for ((label, found), &pick) in labels.iter_mut().zip(&matches).zip(picks) {
                    *label = found[pick as usize].1;
                }
                sink(&labels)
            })?;
        }
        ControlFlow::Continue(())
    }

    fn shares_patterns(&self) -> bool {
        self.stride == 0
    }
}
