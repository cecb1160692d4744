//! The problem: nodes, unary costs and terms, with their checks and the reference energy.

pub mod cliques;
pub mod costs;
pub mod domain;
mod duplicates;
mod energy;
mod fusion;
pub mod incidence;
mod labelling;
mod names;
pub mod nodes;
pub mod placement;
pub mod potential;
pub mod ragged;
mod scale;
pub mod span;
pub mod summary;
pub mod survey;
pub mod term;
pub mod unary;
pub mod values;
pub mod vectors;

use std::sync::{Arc, OnceLock};

use ndarray::{Array, ArrayView, Dimension};

use self::costs::{Costs, MAX_MAGNITUDE, check_costs};
use self::domain::{Domain, check_shape};
use self::incidence::{Incidence, ListedIndex};
use self::names::Names;
use self::nodes::{FREE, Label, Nodes};
use self::placement::Placement;
use self::potential::{Potential, Structure};
use self::term::Term;
use self::unary::{Float, Unary};
use self::values::Values;
use crate::base::arrays::{copy, first_wrong};
use crate::base::error::{Result, ensure, refuse, tuple};
use crate::base::memory;
use crate::base::number::{grain, lesser};
use crate::base::threads::Interrupt;

/// What a term with one small clique takes, in a dozen small allocations.
const BYTES_PER_TERM: usize = 2048;

/// An energy to minimise: a cost for each label of each node, plus terms over cliques.
///
/// ```
/// use hypermrf::{Model, Placement, Potts, ndarray::array};
///
/// let mut model = Model::new(array![[0.0, 2.0], [1.0, 0.0], [0.0, 2.0]].view())?;
/// model.add(Potts::new(3.0), Placement::Lines(2))?;
/// assert_eq!(model.energy(array![0, 1, 0].view())?, 6.0);
/// # Ok::<(), hypermrf::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) nodes: Nodes,
    pub(crate) terms: Vec<Arc<Term>>,
    /// For each call that added terms, how many there were after it.
    pub(crate) calls: Vec<usize>,
    /// Of `terms`, once it has been asked for. Change those by [`Self::with_terms`].
    index: OnceLock<Arc<ListedIndex>>,
    pub(crate) constant: f64,
    pub(crate) ceiling: f64,
    pub(crate) names: Option<Arc<Names>>,
}

impl Model {
    /// A model with the costs `unary[nodes..., label]` and no terms.
    ///
    /// The leading axes make the grid: one for a signal or a plain list of nodes, two for an
    /// image, three for a volume. An infinite cost forbids the label.
    ///
    /// # Errors
    /// If a cost is NaN or minus infinity, or the shape passes a limit, or memory is short.
    pub fn new<F: Float, D: Dimension>(unary: ArrayView<F, D>) -> Result<Self> {
        let domain = Domain::new(unary.shape())?;
        Ok(Self::of_nodes(domain, Unary::new(unary.into_dyn(), &[])?, Vec::new()))
    }

    /// [`Self::new`] and [`Self::with_mask`] in one, so that the costs under the mask may be
    /// anything, NaN included.
    ///
    /// # Errors
    /// As for those two.
    pub fn masked<F: Float, D: Dimension, M: Dimension>(
        unary: ArrayView<F, D>,
        mask: ArrayView<bool, M>,
    ) -> Result<Self> {
        let domain = Domain::new(unary.shape())?;
        domain.check_shape("mask", mask.shape())?;
        let mask = copy("the mask", mask.into_dyn())?;
        Ok(Self::of_nodes(domain, Unary::new(unary.into_dyn(), &mask)?, mask))
    }

    pub(crate) fn of_nodes(domain: Domain, unary: Unary, mask: Vec<bool>) -> Self {
        let (domain, unary) = (Arc::new(domain), Arc::new(unary));
        let nodes = Nodes { domain, unary, mask, fixed: Vec::new() };
        Self {
            nodes,
            terms: Vec::new(),
            calls: Vec::new(),
            index: OnceLock::new(),
            constant: 0.0,
            ceiling: f64::INFINITY,
            names: None,
        }
    }

    /// Makes the first `axes` axes a batch of separate images, which no clique crosses. Windows and
    /// offsets then speak of the other axes, and each image has its own segments.
    ///
    /// # Errors
    /// If that leaves no axis for the images, or the model has terms.
    pub fn with_batch_axes(mut self, axes: usize) -> Result<Self> {
        let shape = tuple(self.shape());
        ensure!(
            axes < self.shape().len(),
            "batch_axes",
            "is {axes}, but the nodes have shape {shape}"
        );
        self.domain_mut("batch_axes")?.batch_axes = axes;
        Ok(self)
    }

    /// Sets the number that each label stands for in filters: one per label, or an array that
    /// broadcasts to the unary costs. The default is the label's index.
    ///
    /// # Errors
    /// If the shape does not fit, a value is not finite, or the model has terms.
    pub fn with_values<D: Dimension>(mut self, values: ArrayView<f64, D>) -> Result<Self> {
        let (labels, full) = (self.labels(), self.unary_shape());
        let values = values.into_dyn();
        let spread = values.broadcast(&*full).filter(|_| values.shape().last() == Some(&labels));
        let Some(spread) = spread else {
            let (full, given) = (tuple(&full), tuple(values.shape()));
            refuse!("values", "expected shape ({labels},) or {full}, but got {given}");
        };
        let rows = if values.len() > labels { spread } else { values.view() };
        let mut data = copy("the values", rows.view())?;
        self.nodes.replace_masked_rows(&mut data, labels);
        check_costs("values", rows.shape(), &data)?;
        let values = Values::new(data, labels);
        ensure!(values.most < f64::INFINITY, "values", "must be finite");
        self.domain_mut("values")?.values = values;
        Ok(self)
    }

    /// Gives each node only its first `counts[node]` labels.
    ///
    /// # Errors
    /// If the shape does not fit, a count is 0 or above the labels, or the model has terms.
    pub fn with_label_counts<D: Dimension>(mut self, counts: ArrayView<u32, D>) -> Result<Self> {
        self.nodes.domain.check_shape("label_counts", counts.shape())?;
        let labels = self.labels() as u32;
        let is_fine = |count| (1..=labels).contains(&count);
        let mut counts = copy("label_counts", counts.into_dyn())?;
        self.nodes.replace_masked_rows(&mut counts, 1);
        if let Some(at) = first_wrong(&counts, is_fine) {
            refuse!("label_counts", "must be 1 to {labels}, but holds {}", counts[at]);
        }
        let is_ragged = counts.iter().any(|&count| count != labels);
        self.domain_mut("label_counts")?.counts = if is_ragged { counts } else { Vec::new() };
        Ok(self)
    }

    /// Leaves out the nodes where `mask` is false, and every clique that holds one. A segment
    /// or a clique that counts labels only loses those nodes. They cost nothing, and get label 0 in a solution.
    ///
    /// # Errors
    /// If the shape does not fit, or the model has terms.
    pub fn with_mask<D: Dimension>(mut self, mask: ArrayView<bool, D>) -> Result<Self> {
        self.domain_mut("mask")?.check_shape("mask", mask.shape())?;
        self.nodes.mask = copy("the mask", mask.into_dyn())?;
        Ok(self)
    }

    fn domain_mut(&mut self, name: &'static str) -> Result<&mut Domain> {
        ensure!(self.terms.is_empty(), name, "must be set before any term is added");
        Ok(Arc::make_mut(&mut self.nodes.domain))
    }

    /// Adds `potential` on each clique of `placement`.
    ///
    /// # Errors
    /// If the cliques do not fit the nodes, the potential does not fit the cliques, or memory is
    /// short. The model is then unchanged.
    pub fn add(
        &mut self,
        potential: impl Into<Potential>,
        placement: Placement,
    ) -> Result<&mut Self> {
        self.add_weighted(potential, placement, 1.0)
    }

    /// Adds `potential` times `weights`, which broadcast over the cliques.
    ///
    /// Weight 0 removes a clique, infinite costs included.
    ///
    /// # Errors
    /// As for [`Self::add`], or if a weight is not finite or is negative on an infinite cost.
    pub fn add_weighted(
        &mut self,
        potential: impl Into<Potential>,
        placement: Placement,
        weights: impl Into<Costs>,
    ) -> Result<&mut Self> {
        self.add_together([(potential.into(), placement, weights.into())])
    }

    /// Adds several weighted potentials as one call. On an error the model is unchanged.
    pub(crate) fn add_together(
        &mut self,
        parts: impl IntoIterator<Item = (Potential, Placement, Costs)>,
    ) -> Result<&mut Self> {
        let mut terms = Vec::new();
        for (potential, placement, weights) in parts {
            let is_potts = matches!(potential.0.structure(), Structure::Potts(_));
            let add = || {
                let sets = placement.resolve(&self.nodes)?;
                let origin = (placement.argument(), sets.len() > 1);
                let copies = std::iter::repeat_n((potential, weights), sets.len());
                let term = |(cliques, (potential, weights)): (_, (Potential, _))| {
                    Term::new(potential.0, cliques, weights, &self.nodes, origin).map(Arc::new)
                };
                sets.into_iter().zip(copies).map(term).collect::<Result<Vec<_>>>()
            };
            terms.extend(placement.suspect_transposed(is_potts, add())?);
        }
        memory::grow("the terms", &mut self.terms, terms.len(), BYTES_PER_TERM)?;
        self.terms.extend(terms.into_iter().filter(|term| term.cliques.count() > 0));
        self.calls.push(self.terms.len());
        self.index.take();
        Ok(self)
    }

    /// Adds a cost that every labelling pays.
    ///
    /// # Errors
    /// If it is NaN, minus infinity, or finite and beyond ±1e100.
    pub fn add_constant(&mut self, cost: f64) -> Result<&mut Self> {
        check_costs("constant", &[], &[cost])?;
        self.constant += cost;
        Ok(self)
    }

    /// Forbids every labelling whose energy is `ceiling` or more, as a WCSP's upper bound does.
    ///
    /// # Errors
    /// If it is NaN or below -1e100.
    pub fn forbid_from(&mut self, ceiling: f64) -> Result<&mut Self> {
        ensure!(ceiling >= -MAX_MAGNITUDE, "ceiling", "must be a number, but is {ceiling}");
        self.ceiling = ceiling;
        Ok(self)
    }

    /// Replaces the unary costs with others of the same shape.
    ///
    /// # Errors
    /// As for [`Self::new`], or if the shape differs.
    pub fn set_unary<F: Float, D: Dimension>(&mut self, unary: ArrayView<F, D>) -> Result<()> {
        check_shape("unary", &self.unary_shape(), unary.shape())?;
        self.nodes.unary = Arc::new(Unary::new(unary.into_dyn(), &self.nodes.mask)?);
        Ok(())
    }

    /// Fixes each node to `labels[node]`, or frees it where that is negative.
    ///
    /// # Errors
    /// If the shape does not fit, or a node lacks its label.
    pub fn fix<D: Dimension>(&mut self, labels: ArrayView<i64, D>) -> Result<()> {
        self.nodes.domain.check_shape("fixed", labels.shape())?;
        let checked = labels.iter().zip(0..).map(|(&label, node)| match label {
            ..0 => Ok(FREE),
            _ => self.check_label("fixed", node, label as u64),
        });
        self.nodes.fixed = checked.collect::<Result<_>>()?;
        Ok(())
    }

    /// The shape of the grid of nodes.
    pub fn shape(&self) -> &[usize] {
        &self.nodes.domain.shape
    }

    /// How many of the first axes are a batch; see [`Self::with_batch_axes`].
    pub fn batch_axes(&self) -> usize {
        self.nodes.domain.batch_axes
    }

    /// The number of nodes.
    pub fn node_count(&self) -> usize {
        self.nodes.domain.nodes()
    }

    /// The largest number of labels that a node has.
    pub fn labels(&self) -> usize {
        self.nodes.domain.labels
    }

    /// The name of each term's potential, with its number of cliques.
    pub fn terms(&self) -> impl Iterator<Item = (&'static str, usize)> {
        self.terms.iter().map(|term| (term.potential.name(), term.cliques.count()))
    }

    /// The same nodes under other terms.
    pub(crate) fn with_terms(&self, terms: Vec<Arc<Term>>) -> Self {
        Self {
            nodes: self.nodes.clone(),
            calls: vec![terms.len()],
            terms,
            index: OnceLock::new(),
            names: None,
            ..*self
        }
    }

    /// Whether `terms` are this model's very own, so that what was built from them still holds.
    pub(crate) fn has_terms(&self, terms: &[Arc<Term>]) -> bool {
        self.terms.iter().map(Arc::as_ptr).eq(terms.iter().map(Arc::as_ptr))
    }

    /// The energy of a labelling, summed in `f64`; infinite if it is forbidden.
    ///
    /// # Errors
    /// If the shape does not fit, or a node lacks its label.
    pub fn energy<D: Dimension>(&self, labels: ArrayView<Label, D>) -> Result<f64> {
        let energy = self.energy_of(&self.borrow_labelling("labels", labels)?);
        Ok(if energy >= self.ceiling { f64::INFINITY } else { energy })
    }

    /// The number that each node's label stands for.
    ///
    /// # Errors
    /// As for [`Self::energy`].
    pub fn values_of<D: Dimension>(&self, labels: ArrayView<Label, D>) -> Result<Array<f64, D>> {
        let labelling = self.borrow_labelling("labels", labels.view())?;
        let value = |(&label, node)| self.nodes.domain.values.of(node, label);
        let values = labelling.iter().zip(0..).map(value);
        Ok(Array::from_shape_vec(labels.raw_dim(), values.collect()).expect("one per node"))
    }

    /// A power of two that divides the energy of every labelling.
    pub(crate) fn grain(&self) -> f64 {
        let terms = self.terms.iter().map(|term| term.grain());
        terms.chain([self.nodes.unary.grain()]).fold(grain([self.constant]), lesser)
    }

    /// The sizes of all cliques, summed.
    pub(crate) fn memberships(&self) -> usize {
        self.terms.iter().map(|term| term.cliques.memberships()).sum()
    }

    /// Indexes the listed cliques by node and keeps the index, so that [`Self::incidence`] is quick
    /// and cannot run out of memory. It fails once `interrupt` is due.
    pub(crate) fn index_cliques(&self, interrupt: &Interrupt) -> Result<()> {
        if self.index.get().is_none() {
            let index = ListedIndex::new(&self.terms, self.node_count(), interrupt)?;
            self.index.get_or_init(|| Arc::new(index));
        }
        Ok(())
    }

    pub(crate) fn incidence(&self) -> Incidence<'_> {
        let build = || ListedIndex::new(&self.terms, self.node_count(), &Interrupt::default());
        let index = self.index.get().cloned().unwrap_or_else(|| Arc::new(build().expect("memory")));
        Incidence::new(&self.terms, self.shape(), index)
    }

    pub(crate) fn unary_shape(&self) -> Vec<usize> {
        [self.shape(), &[self.labels()]].concat()
    }
}
