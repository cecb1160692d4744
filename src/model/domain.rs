//! The grid of nodes, and the labels that they have.

use super::values::Values;
use super::vectors::LabelVectors;
use crate::base::error::{Result, ensure, refuse, tuple};

/// The most nodes in a model, and the most cliques in a term.
pub const MAX_COUNT: usize = 1 << 30;
/// The most labels of a node.
pub const MAX_LABELS: usize = 1 << 24;

/// What a potential may know of the nodes.
#[derive(Clone, Debug)]
pub struct Domain {
    pub shape: Vec<usize>,
    /// How many of the first axes number separate images.
    pub batch_axes: usize,
    /// The largest label count.
    pub labels: usize,
    /// Each node's label count; empty if all have `labels`.
    pub counts: Vec<u32>,
    pub values: Values,
    pub vectors: Option<LabelVectors>,
}

impl Domain {
    pub(crate) fn new(unary_shape: &[usize]) -> Result<Self> {
        let given = || tuple(unary_shape);
        let Some((&labels, shape @ [_, ..])) = unary_shape.split_last() else {
            refuse!(
                "unary",
                "expected shape (nodes..., labels), with at least two axes, but got {}",
                given()
            );
        };
        ensure!(
            (1..=MAX_LABELS).contains(&labels),
            "unary",
            "the last axis must hold 1 to {MAX_LABELS} labels, but the shape is {}",
            given()
        );
        let nodes: usize = shape.iter().product();
        ensure!(
            nodes <= MAX_COUNT,
            "unary",
            "{nodes} nodes are more than the limit of {MAX_COUNT}"
        );
        Ok(Self {
            shape: shape.to_vec(),
            batch_axes: 0,
            labels,
            counts: Vec::new(),
            values: Values::indices(labels)?,
            vectors: None,
        })
    }

    pub fn nodes(&self) -> usize {
        self.shape.iter().product()
    }

    /// The nodes of one image of the batch.
    pub fn nodes_per_image(&self) -> usize {
        self.shape[self.batch_axes..].iter().product()
    }

    /// How many labels a node has.
    #[inline(always)]
    pub fn count(&self, node: u32) -> usize {
        self.counts.get(node as usize).map_or(self.labels, |&count| count as usize)
    }

    /// The label counts of all nodes, summed.
    pub fn total_labels(&self) -> usize {
        match self.is_ragged() {
            true => self.counts.iter().map(|&count| count as usize).sum(),
            false => self.nodes() * self.labels,
        }
    }

    pub fn is_ragged(&self) -> bool {
        !self.counts.is_empty()
    }

    pub(super) fn check_shape(&self, name: &'static str, given: &[usize]) -> Result<()> {
        check_shape(name, &self.shape, given)
    }
}

pub(super) fn check_shape(name: &'static str, expected: &[usize], given: &[usize]) -> Result<()> {
    ensure!(
        given == expected,
        name,
        "expected shape {}, but got {}",
        tuple(expected),
        tuple(given)
    );
    Ok(())
}
