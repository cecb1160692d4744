//! Minimum cuts, for models with two labels whose terms are submodular, or nearly. See docs/cuts.md.
//!
//! Costs above the floor are rounded down to whole numbers. A flow then only moves cost between
//! nodes and arcs, exactly, so what the nodes must pay is a lower bound at every moment.

mod arcs;
mod edges;
mod graph;
mod lattice;
mod lists;
mod parts;
mod region;
mod residues;
mod reusable;
mod search;

use std::mem::take;
use std::sync::Arc;

use self::arcs::{Arcs, Unrolled};
use self::edges::Edges;
use self::graph::{Graph, Shape, slab};
pub use self::parts::Scale;
use self::parts::charge;
use self::region::{FREE, Region};
use self::residues::{Multiplier, Residue};
pub use self::reusable::Reusable;
use self::search::Search;
use crate::base::arrays::map_each;
use crate::base::error::Result;
use crate::base::memory::Buffer;
use crate::base::number::lesser;
use crate::base::threads::{Interrupt, map_pieces};
use crate::model::Model;
use crate::model::cliques::Cliques;
use crate::model::nodes::{Label, Nodes};
use crate::model::term::Term;

/// Nodes per parallel task.
const PIECE: usize = 1 << 15;
/// If more than one node in this many has changed, growing a new forest in parallel is quicker.
const FEW: usize = 32;
/// Strips share the work of overlapping windows, and win if a node is in more than this many.
const MAX_OVERLAP: usize = 16;
/// A model is nearly submodular if no more than one clique in this many is not.
const NEARLY: usize = 64;
/// The work of building a node or an arc, and of one visit in the search for a flow.
const BUILD_WORK: u64 = 5;
const VISIT_WORK: u64 = 15;

/// A model that a cut can solve or, if it has residues, bound.
pub struct Submodular<'a> {
    model: &'a Model,
    terms: Vec<Edges<'a>>,
    residues: Vec<Residue>,
}

impl<'a> Submodular<'a> {
    /// Nothing if the model is not nearly submodular, or if it is interrupted.
    pub fn new(model: &'a Model, interrupt: &Interrupt) -> Option<Self> {
        (model.labels() == 2).then_some(())?;
        let cliques: usize = model.terms.iter().map(|term| term.cliques.count()).sum();
        let mut residues = Vec::new();
        let edges =
            |term: &'a Arc<Term>| Edges::new(term, (&mut residues, cliques / NEARLY), interrupt);
        let terms: Vec<_> = model.terms.iter().map(edges).collect::<Option<_>>()?;
        let edges = terms.iter().map(Edges::count).sum::<usize>();
        let windows = terms.iter().filter(|edges| edges.flags() > 0).map(Edges::cliques);
        let windows = windows.filter(|cliques| matches!(cliques, Cliques::Window(_)));
        let overlap: usize = windows.map(Cliques::memberships).sum();
        // Nodes and listed arcs are numbered in 32 bits.
        let fits = u32::try_from(model.node_count() + 2 * edges).is_ok();
        (fits && overlap <= MAX_OVERLAP * model.node_count()).then_some(Self {
            model,
            terms,
            residues,
        })
    }

    pub fn is_exact(&self) -> bool {
        self.residues.is_empty()
    }
}

/// A graph with a flow, which can follow a model's unary costs.
pub struct Cut {
    graph: Graph,
    scale: Scale,
    terms: Vec<Arc<Term>>,
    /// How many rounded numbers one labelling can pay.
    parts: usize,
    /// The unary costs that the graph holds, once it has been solved.
    nodes: Option<Nodes>,
    multipliers: Vec<Multiplier>,
    /// The places of the nodes whose multipliers have changed since the last solve.
    moved: Vec<usize>,
    /// The work of building it, until a solve has counted that.
    work: u64,
}

/// What a flow shows.
pub struct Outcome {
    pub labels: Buffer<Label>,
    /// No energy is less far above the floor, but for the rounding of `f64`.
    pub flow: f64,
    /// The most that rounding to whole numbers has taken off a labelling's energy.
    pub rounding: f64,
    /// Whether the flow is a maximum. If not, the cut must not be solved again.
    pub is_finished: bool,
    pub work: u64,
}

impl Cut {
    /// A graph in which costs from `ceiling` up may count as less, though not less than `ceiling`.
    /// Residues' multipliers start with steps of about `typical`. Nothing if it is interrupted.
    pub fn new(
        problem: &Submodular,
        [ceiling, typical]: [f64; 2],
        interrupt: &Interrupt,
    ) -> Result<Option<Self>> {
        let Submodular { model, terms, residues } = problem;
        let parts =
            model.node_count() + 3 * terms.iter().map(Edges::count).sum::<usize>() + residues.len();
        let scale = Scale::new(ceiling);
        let graph = Graph::new(model.node_count(), terms, scale, interrupt)?;
        let multiplier = |&residue| Multiplier::new(residue, scale.whole(typical));
        Ok(graph.map(|graph| Self {
            graph,
            scale,
            terms: model.terms.clone(),
            parts,
            nodes: None,
            multipliers: residues.iter().map(multiplier).collect(),
            moved: Vec::new(),
            work: BUILD_WORK * parts as u64,
        }))
    }

    /// Moves the multipliers of the residues that `labels` do not pay in full, and returns whether
    /// there were any. The next solve may then give a higher bound.
    pub fn tighten(&mut self, labels: &[Label]) -> bool {
        let raise = |each: &mut Multiplier| each.raise(labels, &mut self.graph, self.scale);
        self.moved.extend(self.multipliers.iter_mut().filter_map(raise).flatten());
        !self.moved.is_empty()
    }

    /// Whether `model` differs from this cut's in no more than its unary costs.
    pub fn serves(&self, model: &Model) -> bool {
        let is_same = |nodes: &Nodes| {
            Arc::ptr_eq(&nodes.domain, &model.nodes.domain) && nodes.mask == model.nodes.mask
        };
        model.has_terms(&self.terms) && self.nodes.as_ref().is_some_and(is_same)
    }

    pub fn solve(&mut self, nodes: &Nodes, interrupt: &Interrupt) -> Result<Outcome> {
        let (mut changed, moved) = (self.follow(nodes), take(&mut self.moved));
        changed.iter_mut().for_each(|changed| changed.extend(&moved));
        changed.iter_mut().for_each(|changed| changed.sort_unstable());
        changed.iter_mut().for_each(Vec::dedup);
        let Graph { shape, flow, reach, .. } = &mut self.graph;
        let job = (changed.as_deref(), *reach, interrupt);
        let visits = match shape {
            Shape::Lists(lists) => maximise(flow.region(&*lists), job),
            Shape::Lattice(lattice) => {
                if let Some(arcs) = Unrolled::<4>::of(lattice) {
                    maximise(flow.region(arcs), job)
                } else if let Some(arcs) = Unrolled::<6>::of(lattice) {
                    maximise(flow.region(arcs), job)
                } else if let Some(arcs) = Unrolled::<8>::of(lattice) {
                    maximise(flow.region(arcs), job)
                } else {
                    maximise(flow.region(&*lattice), job)
                }
            }
        };
        let nodes = nodes.domain.nodes();
        let work = VISIT_WORK * visits.unwrap_or(0) as u64 + BUILD_WORK * nodes as u64;
        let work = work + take(&mut self.work);
        self.outcome(nodes, visits.is_some(), work)
    }

    /// Brings the unary costs up to date. Returns the nodes that changed, if they are few.
    fn follow(&mut self, nodes: &Nodes) -> Option<Vec<usize>> {
        let (old, Graph { shape, flow, base, .. }) = (self.nodes.take(), &mut self.graph);
        let pieces = map_chunks(&mut flow.excess, |first, excess| {
            let (mut rise, mut changed) = (0, Vec::new());
            shape.for_each_node(first..first + excess.len(), nodes.domain.nodes(), |at, node| {
                let mut before = [0; 2];
                if let Some(old) = &old {
                    if old.is_unchanged(nodes, node) {
                        return;
                    }
                    before = whole_costs(old, node, self.scale);
                    changed.push(at as u32);
                }
                let after = whole_costs(nodes, node, self.scale);
                rise +=
                    charge(&mut excess[at - first], [after[0] - before[0], after[1] - before[1]]);
            });
            (rise, changed)
        });
        *base += pieces.iter().map(|piece| piece.0).sum::<i128>();
        self.nodes = Some(nodes.clone());
        let count: usize = pieces.iter().map(|piece| piece.1.len()).sum();
        let changed = pieces.into_iter().flat_map(|piece| piece.1).map(|node| node as usize);
        (old.is_some() && count <= flow.excess.len().div_ceil(FEW)).then(|| changed.collect())
    }

    fn outcome(&self, nodes: usize, is_finished: bool, work: u64) -> Result<Outcome> {
        let Graph { shape, flow, base, .. } = &self.graph;
        let (excess, depth) = (&*flow.excess, &*flow.depth);
        let mut labels = Buffer::zeroed("the labels", nodes)?;
        map_chunks(&mut labels, |first, labels| {
            for (label, node) in labels.iter_mut().zip(first..) {
                let at = shape.place_of(node);
                // After an interrupt, the forest may hold excess or not have been planted.
                let is_grown = (depth[at] != 0) & (depth[at] != FREE);
                *label = (excess[at] < i64::from(is_grown)).into();
            }
        });
        let deficits = map_pieces(excess.len(), PIECE, |range| {
            excess[range].iter().map(|&excess| i128::from(excess.min(0))).sum::<i128>()
        });
        Ok(Outcome {
            labels,
            flow: self.scale.cost(base + deficits.iter().sum::<i128>()),
            rounding: self.scale.cost(self.parts as i128),
            is_finished,
            work,
        })
    }
}

/// Solves slabs in parallel and then joins them, unless only the `changed` nodes need a look.
fn maximise<A: Arcs>(
    mut whole: Region<A>,
    (changed, reach, interrupt): (Option<&[usize]>, usize, &Interrupt),
) -> Option<usize> {
    if let Some(changed) = changed {
        return Search::new(interrupt).resume(&mut whole, changed.iter().copied());
    }
    let start = |slab: &mut Region<A>| {
        (!interrupt.is_due()).then_some(())?;
        Search::new(interrupt).start(slab)
    };
    let join = |both: &mut Region<A>, middle: usize, [one, other]: [Option<usize>; 2]| {
        Some(one? + other? + Search::new(interrupt).resume(both, middle - reach..middle + reach)?)
    };
    whole.divide(slab(whole.nodes().len(), reach), &start, &join)
}

/// A node's costs above its least.
#[inline(always)]
fn whole_costs(nodes: &Nodes, node: u32, scale: Scale) -> [i64; 2] {
    let (zero, one) = (nodes.cost(node, 0), nodes.cost(node, 1));
    let least = lesser(zero, one);
    [scale.whole(zero - least), scale.whole(one - least)]
}

/// Calls `job` in parallel with each piece of an array, and the index of its first item.
fn map_chunks<T: Send, R: Send>(
    items: &mut [T],
    job: impl Fn(usize, &mut [T]) -> R + Sync,
) -> Vec<R> {
    map_each(items.chunks_mut(PIECE).enumerate(), |(piece, chunk)| job(piece * PIECE, chunk))
}
