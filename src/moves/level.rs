//! An energy in the form that moves read: the model's own, or one whose nodes are its clusters.

use super::graph::{Graph, Lists, WHAT};
use super::groups::{Groups, is_group};
use super::pairs::Pairs;
use crate::base::arrays::map_each;
use crate::base::error::Result;
use crate::base::memory::zeroed;
use crate::base::number::{cheapest, lesser};
use crate::base::threads::Interrupt;
use crate::model::Model;
use crate::model::nodes::{Label, Nodes};
use crate::model::potential::{Structure, ValuePotts};
use crate::model::term::Term;

/// Nodes per parallel task.
pub const PIECE: usize = 1 << 13;

pub struct Level<'a> {
    pub labels: usize,
    pub unary: Unary<'a>,
    pub graph: Graph,
    pub pairs: Pairs<'a>,
    pub groups: Groups<'a>,
    /// Each node's cheapest label.
    pub cheapest: Vec<Label>,
    /// For each node, a cost above which a label is *closed*: whatever the other nodes do, the
    /// cheapest label is better. No move offers a closed label.
    pub limits: Vec<f64>,
}

pub enum Unary<'a> {
    Model(&'a Nodes),
    /// A row for each node.
    Rows(Vec<f64>),
    ByValue(ByValue<'a>),
}

/// Where all terms compare values, the ids of the values serve as labels.
pub struct ByValue<'a> {
    nodes: &'a Nodes,
    potts: &'a ValuePotts,
    /// The nodes that may take each id.
    pub holders: Lists<u32>,
}

impl<'a> ByValue<'a> {
    fn new(model: &'a Model) -> Result<Option<Self>> {
        let potts = |term: &'a std::sync::Arc<Term>| match term.structure() {
            Structure::ValuePotts(potts) if term.cliques.size() == Some(2) => Some(potts),
            _ => None,
        };
        let all: Option<Vec<_>> = model.terms.iter().map(potts).collect();
        let Some(&[potts, ..]) = all.as_deref() else { return Ok(None) };
        let nodes = &model.nodes;
        let entries = (0..model.node_count() as u32).flat_map(|node| {
            let ids = &potts.ids(node)[..nodes.domain.count(node)];
            let firsts = ids.iter().enumerate().filter(|&(at, id)| !ids[..at].contains(id));
            firsts.map(move |(_, &id)| (id, node))
        });
        let holders = Lists::new(potts.distinct, entries)?;
        Ok(Some(Self { nodes, potts, holders }))
    }

    pub fn id(&self, node: u32, label: Label) -> u32 {
        self.potts.ids(node)[label as usize]
    }

    /// A node's cheapest label with this id, and its cost.
    #[inline]
    pub fn find(&self, node: u32, id: u32) -> (Label, f64) {
        let labels = self.potts.ids(node).iter().zip(0..).filter(|(own, _)| **own == id);
        labels.fold((0, f64::INFINITY), |best, (_, label)| {
            let cost = self.nodes.cost(node, label);
            if cost < best.1 { (label, cost) } else { best }
        })
    }
}

/// Whether moves can hold every term of a model.
pub fn applies(model: &Model) -> bool {
    let fits = |term: &std::sync::Arc<Term>| term.cliques.size() == Some(2) || is_group(term);
    // Arcs are numbered in 32 bits, and a member of a group may have four.
    let memberships: usize = model.terms.iter().map(|term| term.cliques.memberships()).sum();
    model.terms.iter().all(fits)
        && u32::try_from(4 * memberships).is_ok()
        && u32::try_from(model.node_count() * model.labels()).is_ok()
}

impl<'a> Level<'a> {
    pub fn of_model(model: &'a Model, interrupt: &Interrupt) -> Result<Self> {
        let (labels, unary) = match ByValue::new(model)? {
            Some(by_value) => (by_value.holders.len(), Unary::ByValue(by_value)),
            None => (model.labels(), Unary::Model(&model.nodes)),
        };
        let terms = model.terms.iter().map(|term| &**term);
        let (pairs, groups): (Vec<_>, Vec<_>) =
            terms.partition(|term| term.cliques.size() == Some(2));
        let (pairs, ends) = Pairs::new(pairs, matches!(unary, Unary::ByValue(_)), interrupt)?;
        let graph = Graph::of_edges(model.node_count(), &ends)?;
        interrupt.check()?;
        let groups = Groups::new(&groups, model.node_count())?;
        Self::new((labels, unary), graph, pairs, groups, interrupt)
    }

    pub fn new(
        (labels, unary): (usize, Unary<'a>),
        graph: Graph,
        pairs: Pairs<'a>,
        groups: Groups<'a>,
        interrupt: &Interrupt,
    ) -> Result<Self> {
        let (mut best, mut limits) = (zeroed(WHAT, graph.len())?, zeroed(WHAT, graph.len())?);
        let level =
            Self { labels, unary, graph, pairs, groups, cheapest: Vec::new(), limits: Vec::new() };
        let pieces = best.chunks_mut(PIECE).zip(limits.chunks_mut(PIECE)).zip((0..).step_by(PIECE));
        map_each(pieces, |((best, limits), first)| {
            let mut row = Vec::new();
            let nodes = (first..).take(if interrupt.is_due() { 0 } else { PIECE });
            for ((best, limit), node) in best.iter_mut().zip(limits).zip(nodes) {
                level.write_costs(node, &mut row);
                let label = cheapest(&row);
                let edges = level.graph.of(node).iter().map(|arc| level.pairs.spread(arc.edge()));
                let groups = level.groups.of(node).iter().map(|&group| level.groups.spread(group));
                // Bounds leave closed labels out, so rounding must not close any.
                let stake = edges.chain(groups).sum::<f64>() * (1.0 + 1e-9);
                *limit = lesser(f64::MAX, (row[label] + stake).next_up());
                *best = level.own_label(node, label as Label);
            }
        });
        interrupt.check()?;
        Ok(Self { cheapest: best, limits, ..level })
    }

    pub fn nodes(&self) -> usize {
        self.graph.len()
    }

    #[inline(always)]
    pub fn cost(&self, node: u32, label: Label) -> f64 {
        match &self.unary {
            Unary::Model(nodes) => nodes.cost(node, label),
            Unary::Rows(rows) => rows[node as usize * self.labels + label as usize],
            Unary::ByValue(by_value) => by_value.find(node, label).1,
        }
    }

    #[inline(always)]
    pub fn is_open(&self, node: u32, label: Label) -> bool {
        self.cost(node, label) <= self.limits[node as usize]
    }

    /// Writes a node's costs, in the order of the model's labels.
    #[inline]
    pub fn write_costs(&self, node: u32, row: &mut Vec<f64>) {
        match &self.unary {
            Unary::Model(nodes) | Unary::ByValue(ByValue { nodes, .. }) => {
                row.resize(nodes.domain.labels, 0.0);
                nodes.write_costs(node, row);
            }
            Unary::Rows(rows) => rows[node as usize * self.labels..][..self.labels].clone_into(row),
        }
    }

    /// The label here for one of the model's.
    pub fn own_label(&self, node: u32, label: Label) -> Label {
        if let Unary::ByValue(by_value) = &self.unary { by_value.id(node, label) } else { label }
    }

    /// The model's label for one here.
    pub fn model_label(&self, node: u32, label: Label) -> Label {
        match &self.unary {
            Unary::ByValue(by_value) => by_value.find(node, label).0,
            _ => label,
        }
    }
}
