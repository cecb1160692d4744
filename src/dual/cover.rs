//! Choosing the slaves that cover a model, and the sizes of things.

use super::layout::{Layout, Partition};
use super::sweep::Engine;
use super::tuning::{BYTES_PER_SLOT, batches, blocks};
use crate::base::error::{Result, ensure};
use crate::base::memory::check_fits;
use crate::base::threads::Interrupt;
use crate::kernel::{Vectors, zip};
use crate::model::Model;
use crate::model::cliques::Cliques;
use crate::model::term::Term;
use crate::slave::{Family, LONGEST_COUNT, Target, Traversal};

/// Slots are indexed by `u32`.
const MAX_SLOTS: f64 = 4e9;

/// Which slaves cover the cliques.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Decomposition {
    /// Strips for the terms that have them, paths for listed pairs under the default method and
    /// min-marginal averaging, and single cliques for the rest.
    #[default]
    Auto,
    /// Strips for every term; an error if a term has none.
    Strips,
    /// One slave per clique: the paper's generic optimizer.
    Cliques,
}

/// How a master walks the slaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Walk {
    /// All chains together, node by node. A box window has strips along its first axis.
    ByNodes,
    /// Each chain on its own. A box window has strips along each axis, as in the paper.
    ByChains,
}

#[derive(Clone, Copy)]
pub struct Settings {
    pub kind: (Decomposition, Walk),
    pub vectors: Vectors,
    /// Nodes per block: enough that few chains are cut, and few enough to keep threads busy.
    pub block_size: usize,
    /// The most nodes in a batch, unless their multipliers are too many.
    pub batch_size: usize,
    /// Whether the multipliers sum to the unary costs, so that those outside a batch can be packed.
    pub may_pack: bool,
    /// The largest cardinality clique that is a chain.
    pub longest_count: usize,
    /// What a model's cost is multiplied by: a power of two.
    pub unit: f64,
    /// The model's typical cost, so multiplied.
    pub typical: f32,
}

impl Settings {
    pub fn new(model: &Model, kind: (Decomposition, Walk)) -> Self {
        let counts = model.terms.iter().filter(|term| term.is_count());
        let counts =
            counts.map(|term| term.cliques.largest()).filter(|&size| size <= LONGEST_COUNT);
        let message = counts.map(|size| size / 4).fold(model.labels(), usize::max);
        let is_volume = model.shape().iter().filter(|&&size| size > blocks::THIN_AXIS).count() > 2;
        let most = blocks::MOST_NODES[usize::from(is_volume)];
        let finer = if model.labels() > blocks::MANY_LABELS { 2 } else { 1 };
        let (nodes, typical) = (model.node_count(), model.typical_cost());
        let unit = (-typical.log2().floor()).exp2();
        Self {
            kind,
            vectors: Vectors::widest(model.labels(), message),
            block_size: (nodes / blocks::WANTED / finer)
                .clamp(most / blocks::MOST_SHRINKING / finer, most),
            batch_size: if nodes <= batches::UNCUT_NODES {
                nodes
            } else {
                (nodes / batches::MOST).max(batches::LEAST_NODES)
            },
            may_pack: true,
            longest_count: LONGEST_COUNT,
            unit,
            typical: (typical * unit) as f32,
        }
    }

    fn partition<'a>(
        &self,
        model: &'a Model,
        interrupt: &Interrupt,
    ) -> Result<Option<Partition<'a>>> {
        (self.kind.1 == Walk::ByNodes)
            .then(|| Partition::new(model, self.block_size, interrupt))
            .transpose()
    }
}

/// The slaves, and the partition whose order their chains follow.
pub struct Cover<'a> {
    pub settings: Settings,
    pub families: Vec<Family>,
    pub engine: Engine<f32>,
    partition: Option<Partition<'a>>,
}

impl<'a> Cover<'a> {
    /// It may fail once `interrupt` is due.
    pub fn new(model: &'a Model, settings: Settings, interrupt: &Interrupt) -> Result<Self> {
        let Settings { kind, vectors, block_size, longest_count, unit, .. } = settings;
        let traversals =
            model.terms.iter().enumerate().map(|(index, term)| traversals(index, term, kind));
        let traversals: Vec<Vec<Traversal>> = traversals.collect::<Result<_>>()?;
        let slots: f64 =
            zip!(&model.terms, &traversals).map(|(term, traversals)| slots(term, traversals)).sum();
        let is_regular =
            traversals.iter().all(|traversals| !traversals.is_empty()) && kind.1 == Walk::ByNodes;
        // Packed multipliers take at least a byte a label, and are checked when they are allocated.
        let bytes = slots * (vectors.stride as f64 + BYTES_PER_SLOT[usize::from(is_regular)]);
        check_fits("solving this model", if slots > MAX_SLOTS { f64::MAX } else { bytes })?;

        let partition = settings.partition(model, interrupt)?;
        let rank =
            |node: u32| partition.as_ref().map_or(node.into(), |partition| partition.rank(node));
        let allows_paths = kind == (Decomposition::Auto, Walk::ByNodes);
        let target = Target { vectors, unit, longest_count, allows_paths, interrupt };
        let mut families = Vec::new();
        for (term, traversals) in zip!(model.terms.iter().enumerate(), traversals) {
            families.extend(match traversals.is_empty() {
                true => Family::cliques(term, rank, target)?,
                false => Family::strips(term, traversals, target)?,
            });
        }
        let engine = Engine::new(&families, vectors)?;
        // Kernels with many states need smaller blocks, or one visit would take too long.
        let works = zip!(&families, &engine.slaves)
            .map(|(family, slaves)| (family.slots * slaves.work()) as f64);
        let affordable =
            (blocks::MAX_WORK * model.node_count() as f64 / works.sum::<f64>()).max(1.0) as usize;
        if partition.is_some() && 2 * affordable < block_size.min(model.node_count()) {
            return Self::new(model, Settings { block_size: affordable, ..settings }, interrupt);
        }
        Ok(Self { settings, families, engine, partition })
    }

    /// For families whose chains are those of a cover with the same size of block.
    pub fn with_families(
        model: &'a Model,
        settings: Settings,
        families: Vec<Family>,
        interrupt: &Interrupt,
    ) -> Result<Self> {
        let engine = Engine::new(&families, settings.vectors)?;
        Ok(Self { settings, families, engine, partition: settings.partition(model, interrupt)? })
    }

    /// Returns nothing if it was interrupted.
    pub fn lay_out(&self, model: &Model, interrupt: &Interrupt) -> Result<Option<Layout>> {
        let (families, slaves) = (&self.families, &self.engine.slaves);
        match &self.partition {
            Some(partition) => {
                Ok(Layout::by_nodes(&model.terms, families, slaves, partition, interrupt))
            }
            None => Layout::by_chains(families, slaves, model.node_count(), interrupt),
        }
    }
}

/// The strips of a term; none if it is to be solved clique by clique.
fn traversals(
    index: usize,
    term: &Term,
    (decomposition, walk): (Decomposition, Walk),
) -> Result<Vec<Traversal>> {
    let mut traversals = Vec::new();
    if let Cliques::Window(window) = &term.cliques
        && decomposition != Decomposition::Cliques
        && Family::allows_strips(term)
        && (decomposition == Decomposition::Strips || Family::prefers_strips(term))
    {
        for axis in 0..if walk == Walk::ByChains { window.shape.len() } else { 1 } {
            let step = |traversal: &Traversal| {
                traversal
                    .strips
                    .as_ref()
                    .map(|strips| strips.step().iter().map(|step| step.abs()).collect::<Vec<_>>())
            };
            let traversal = Traversal::strips(window, axis);
            traversals.extend(
                traversal.filter(|new| traversals.iter().all(|old| step(old) != step(new))),
            );
        }
    }
    ensure!(
        decomposition != Decomposition::Strips
            || !traversals.is_empty()
            || term.cliques.largest() <= 1,
        "decomposition",
        "term {index} ({}) has no strips; they need a window, and a potential that does not count labels",
        term.potential.name()
    );
    Ok(traversals)
}

/// The most slots that a term can have.
fn slots(term: &Term, traversals: &[Traversal]) -> f64 {
    let widths = traversals.iter().map(|traversal| traversal.cross_section(0).0 as f64);
    if traversals.is_empty() {
        term.cliques.memberships() as f64
    } else {
        widths.sum::<f64>() * term.domain.nodes() as f64
    }
}
