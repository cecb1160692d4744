//! The vectors that labels stand for, such as displacements or colours.

use std::sync::Arc;

use ndarray::{ArrayD, ArrayView, Dimension};

use super::Model;
use super::costs::{MAX_MAGNITUDE, unravel};
use super::domain::Domain;
use super::nodes::{Label, Nodes};
use super::unary::Float;
use crate::base::arrays::{PIECE, copy, first_wrong};
use crate::base::error::{Result, ensure, refuse, tuple};
use crate::base::memory;
use crate::base::number::{grain_of, greater, lesser};
use crate::base::threads::map_pieces;

/// One vector per label, shared by all nodes or given for each.
#[derive(Clone, Debug)]
pub struct LabelVectors {
    data: Arc<Stored>,
    dims: usize,
    is_shared: bool,
    /// How far each coordinate ranges.
    widths: Vec<f64>,
    /// Whether a label that its node does not have came without a usable vector.
    pub has_gaps: bool,
}

/// Images are large, so they keep the precision that they came in.
#[derive(Debug)]
enum Stored {
    Single(Vec<f32>),
    Double(Vec<f64>),
}

/// Numbers of either precision.
#[derive(Clone, Copy, Debug)]
pub enum Numbers<'a> {
    Single(&'a [f32]),
    Double(&'a [f64]),
}

impl Numbers<'_> {
    pub fn len(self) -> usize {
        match self {
            Self::Single(data) => data.len(),
            Self::Double(data) => data.len(),
        }
    }

    #[inline(always)]
    pub fn at(self, index: usize) -> f64 {
        match self {
            Self::Single(data) => data[index].into(),
            Self::Double(data) => data[index],
        }
    }
}

/// A model's vectors, or its values as vectors of one coordinate.
#[derive(Clone, Copy, Debug)]
pub struct Points<'a> {
    /// In C order, with shape `(labels, dims)` or `(nodes, labels, dims)`.
    pub data: Numbers<'a>,
    pub dims: usize,
    /// The number of points from one node's first to the next one's: 0 if they share them.
    stride: usize,
}

impl Points<'_> {
    pub fn is_shared(self) -> bool {
        self.stride == 0
    }

    /// How many points are stored.
    pub fn count(self) -> usize {
        self.data.len() / self.dims
    }

    /// Which of the stored points a node's label stands for.
    #[inline(always)]
    pub fn index(self, node: u32, label: Label) -> usize {
        node as usize * self.stride + label as usize
    }

    #[inline(always)]
    pub fn coordinate(self, index: usize, axis: usize) -> f64 {
        self.data.at(index * self.dims + axis)
    }

    /// Sums `part` of each coordinate's difference between two nodes' labels.
    #[inline(always)]
    pub fn sum_over(self, nodes: [u32; 2], labels: [Label; 2], part: impl Fn(f64) -> f64) -> f64 {
        let (a, b) = (self.index(nodes[0], labels[0]), self.index(nodes[1], labels[1]));
        let differences = (0..self.dims).map(|at| self.coordinate(a, at) - self.coordinate(b, at));
        differences.fold(0.0, |sum, difference| sum + part(difference))
    }

    /// A power of two that divides every coordinate.
    pub fn grain(self) -> f64 {
        match self.data {
            Numbers::Single(data) => grain_of(data),
            Numbers::Double(data) => grain_of(data),
        }
    }
}

impl Domain {
    /// What distances are measured between: the vectors, or else the values.
    #[inline(always)]
    pub fn points(&self) -> Points<'_> {
        let Some(vectors) = &self.vectors else { return self.values_as_points() };
        let data = match &*vectors.data {
            Stored::Single(data) => Numbers::Single(data),
            Stored::Double(data) => Numbers::Double(data),
        };
        Points { data, dims: vectors.dims, stride: if vectors.is_shared { 0 } else { self.labels } }
    }

    #[inline(always)]
    pub fn values_as_points(&self) -> Points<'_> {
        let stride = if self.values.is_shared() { 0 } else { self.labels };
        Points { data: Numbers::Double(&self.values.data), dims: 1, stride }
    }

    /// How far each coordinate of the [`points`](Self::points) ranges.
    pub fn widths(&self) -> Vec<f64> {
        match &self.vectors {
            Some(vectors) => vectors.widths.clone(),
            None => vec![(self.values.most - self.values.least).max(0.0)],
        }
    }

    pub fn has_only_vectors(&self) -> bool {
        self.vectors.is_some() && self.values.is_default
    }
}

impl Model {
    /// Sets the vector that each label stands for in [`Distance`](crate::Distance) and
    /// [`Seam`](crate::Seam): an array of shape `(labels, dims)`, or one that broadcasts to
    /// `(nodes..., labels, dims)`. Call it after setting a mask or label counts, and the vectors of
    /// the nodes and labels that those leave out need not be finite.
    ///
    /// # Errors
    ///
    /// If the shape does not fit, a number is not finite, a term has been added, or memory is short.
    pub fn with_vectors<F: Float, D: Dimension>(
        mut self,
        vectors: ArrayView<F, D>,
    ) -> Result<Self> {
        self.set_vectors(vectors)?;
        Ok(self)
    }

    pub(crate) fn set_vectors<F: Float, D: Dimension>(
        &mut self,
        vectors: ArrayView<F, D>,
    ) -> Result<()> {
        let (vectors, labels) = (vectors.into_dyn(), self.labels());
        let dims = vectors.shape().last().copied().unwrap_or(0);
        let full = [self.shape(), &[labels, dims]].concat();
        let fits = dims > 0 && vectors.shape().ends_with(&[labels, dims]);
        let Some(spread) = vectors.broadcast(&*full).filter(|_| fits) else {
            let (nodes, given) = (tuple(self.shape()), tuple(vectors.shape()));
            refuse!(
                "vectors",
                "expected shape ({labels}, dims), or the nodes' {nodes} before that, but got {given}"
            );
        };
        let is_shared = vectors.len() == labels * dims;
        let rows = if is_shared { vectors.view() } else { spread };
        let mut data = copy("the vectors", rows.view())?;
        let has_gaps = !is_shared && clear_unused(&mut data, dims, &self.nodes);
        if let Some(at) = first_wrong(&data, is_coordinate) {
            let (found, at): (f64, _) = (data[at].into(), tuple(&unravel(at, rows.shape())));
            refuse!("vectors", "{found:e} at {at}; they must be within ±{MAX_MAGNITUDE:e}");
        }
        let widths = widths(&data, dims);
        let data = Arc::new(match bytemuck::try_cast_vec(data) {
            Ok(data) => Stored::Single(data),
            Err((_, data)) => Stored::Double(bytemuck::cast_vec(data)),
        });
        self.domain_mut("vectors")?.vectors =
            Some(LabelVectors { data, dims, is_shared, widths, has_gaps });
        Ok(())
    }

    /// The vector that each node's label stands for, on a last axis.
    ///
    /// # Errors
    ///
    /// If the model has no vectors, the labelling does not fit it, or memory is short.
    pub fn vectors_of<D: Dimension>(&self, labels: ArrayView<Label, D>) -> Result<ArrayD<f64>> {
        ensure!(self.nodes.domain.vectors.is_some(), "model", "has no vectors");
        let labelling = self.borrow_labelling("labels", labels)?;
        let points = self.nodes.domain.points();
        let mut vectors = memory::reserved("the vectors", labelling.len() * points.dims)?;
        for (&label, node) in labelling.iter().zip(0..) {
            let index = points.index(node, label);
            vectors.extend((0..points.dims).map(|axis| points.coordinate(index, axis)));
        }
        let shape = [self.shape(), &[points.dims]].concat();
        Ok(ArrayD::from_shape_vec(shape, vectors).expect("one per node"))
    }
}

#[inline(always)]
fn is_coordinate<F: Float>(x: F) -> bool {
    x.into().abs() <= MAX_MAGNITUDE
}

/// Zeroes the vectors of masked nodes, and unusable numbers at labels that a node does not have.
/// Returns whether there were any of the latter. A seam reads those labels, so others must stay.
fn clear_unused<F: Float>(data: &mut [F], dims: usize, nodes: &Nodes) -> bool {
    let mut has_gaps = false;
    for (row, node) in data.chunks_exact_mut(nodes.domain.labels * dims).zip(0..) {
        if nodes.is_masked(node) {
            row.fill(F::zeroed());
        }
        for x in row[nodes.domain.count(node) * dims..].iter_mut().filter(|x| !is_coordinate(**x)) {
            (*x, has_gaps) = (F::zeroed(), true);
        }
    }
    has_gaps
}

fn widths<F: Float>(data: &[F], dims: usize) -> Vec<f64> {
    let pieces = map_pieces(data.len(), PIECE.next_multiple_of(dims), |piece| {
        let of_axis = |axis| {
            let coordinates = data[piece.clone()][axis..].iter().step_by(dims).map(|&x| x.into());
            coordinates.fold(NO_RANGE, |range, x| joined(range, (x, x)))
        };
        Vec::from_iter((0..dims).map(of_axis))
    });
    let ranges = (0..dims).map(|axis| pieces.iter().map(|of| of[axis]).fold(NO_RANGE, joined));
    ranges.map(|(least, most)| greater(most - least, 0.0)).collect()
}

const NO_RANGE: (f64, f64) = (f64::INFINITY, f64::NEG_INFINITY);

fn joined(a: (f64, f64), b: (f64, f64)) -> (f64, f64) {
    (lesser(a.0, b.0), greater(a.1, b.1))
}
