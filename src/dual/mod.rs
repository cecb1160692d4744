//! The dual: which slaves there are, their multipliers, and the rules that move them.
//!
//! Multipliers are `f32`, in a unit near the model's typical cost. For a tight bound,
//! [`certificate`] evaluates the slaves again in `f64`.

mod averaging;
mod batch;
mod beliefs;
mod certificate;
mod cover;
mod factors;
mod layout;
mod momentum;
mod multipliers;
mod narrowing;
mod rounding;
#[cfg(feature = "python")]
mod shares;
mod shortlist;
mod start;
mod subgradient;
mod sweep;
#[cfg(test)]
mod tests;
mod tuning;
mod unaries;

use std::borrow::Cow;
use std::sync::{Arc, Mutex, OnceLock};

pub use self::averaging::UpdateRule;
use self::batch::{Batching, Copies};
pub use self::certificate::Certificate;
use self::certificate::CertificateCache;
use self::cover::{Cover, Settings};
pub use self::cover::{Decomposition, Walk};
use self::factors::FactorIndex;
pub use self::factors::Violation;
use self::layout::Layout;
pub use self::momentum::Momentum;
use self::multipliers::{Multipliers, Packing};
pub use self::narrowing::Narrowed;
pub use self::rounding::Rounded;
pub use self::subgradient::Subgradient;
use self::sweep::{Engine, Halos, MessageCache};
use self::tuning::cap;
use crate::base::error::Result;
use crate::base::memory::check_fits;
use crate::base::threads::Interrupt;
use crate::model::Model;
use crate::model::nodes::Nodes;
use crate::model::term::Term;
use crate::slave::Family;

/// The slaves that cover a model, with their multipliers.
pub struct Dual {
    /// What the multipliers were made for.
    terms: Vec<Arc<Term>>,
    nodes: Nodes,
    settings: Settings,
    families: Vec<Family>,
    layout: Layout,
    factor_index: FactorIndex,
    engine: Engine<f32>,
    exact: OnceLock<Engine<f64>>,
    multipliers: Multipliers,
    halos: Halos<f32>,
    messages: MessageCache,
    batching: Batching,
    copies: Copies,
    certified: Mutex<CertificateCache>,
    /// The most that one update moves to or from a label.
    cap: f32,
}

impl Dual {
    /// Covers the model with slaves, and shares each unary cost equally among a node's. Returns
    /// nothing if it was interrupted.
    pub fn new(
        model: &Model,
        kind: (Decomposition, Walk),
        interrupt: &Interrupt,
    ) -> Result<Option<Self>> {
        Self::with(model, Settings::new(model, kind), interrupt)
    }

    fn with(model: &Model, settings: Settings, interrupt: &Interrupt) -> Result<Option<Self>> {
        let dual = match Cover::new(model, settings, interrupt) {
            Err(error) if error.is_interruption() => None,
            cover => Self::blank(model, cover?, interrupt)?,
        };
        Ok(dual.and_then(|mut dual| dual.share_unaries(interrupt).map(|()| dual)))
    }

    /// A dual whose multipliers are all zero, or nothing if it was interrupted.
    fn blank(model: &Model, cover: Cover, interrupt: &Interrupt) -> Result<Option<Self>> {
        let Some(layout) = cover.lay_out(model, interrupt)? else { return Ok(None) };
        let Cover { settings, families, engine, .. } = cover;
        let factor_index = FactorIndex::new(&families, &engine, &layout);
        // A global factor's messages are computed anew for each batch that it reaches into.
        let batch_size =
            if factor_index.is_empty() { settings.batch_size } else { model.node_count() };
        let batching =
            Batching::new(&layout, settings.vectors, batch_size as f64 / model.node_count() as f64);
        let (by_nodes, stride) = (settings.kind.1 == Walk::ByNodes, settings.vectors.stride);
        let packs = settings.may_pack
            && by_nodes
            && factor_index.is_empty()
            && batching.slots < layout.slots
            && Packing::suits(model.labels());
        let multipliers = match packs {
            true => Multipliers::packed(&layout, model.labels(), stride, batching.slots)?,
            false => Multipliers::plain(&layout, stride)?,
        };
        let halos: usize = layout.blocks.iter().map(|block| block.schedule.borders[0].len()).sum();
        check_fits("solving this model", (multipliers.bytes() + 16 * halos) as f64)?;
        let dual = Self {
            terms: model.terms.clone(),
            nodes: model.nodes.clone(),
            messages: MessageCache::new(if by_nodes { &layout.blocks } else { &[] })?,
            copies: Copies::new(if by_nodes { batching.slots * stride } else { 0 }, packs)?,
            batching,
            certified: Mutex::new(CertificateCache::new(&layout.blocks)),
            multipliers,
            halos: Halos::new(layout.blocks.len()),
            factor_index,
            exact: OnceLock::new(),
            cap: cap::FIRST,
            settings,
            families,
            layout,
            engine,
        };
        dual.reserve()?;
        Ok(Some(dual))
    }

    /// Whether these multipliers can be carried over to `model`.
    pub fn serves(&self, model: &Model, kind: (Decomposition, Walk)) -> bool {
        model.has_terms(&self.terms)
            && !self.terms.is_empty()
            && self.settings.kind == kind
            && kind.1 == Walk::ByNodes
    }

    /// Sets memory aside for each thread of the current pool.
    pub fn reserve(&self) -> Result<()> {
        self.engine.reserve(&self.layout.blocks, false)
    }

    /// Whether any node is in two slaves, counting those within a global factor.
    pub fn is_coupled(&self) -> bool {
        self.layout.blocks.iter().any(|block| block.slots() > block.vertices())
            || self.global_factors().any(|factors| factors.is_iterative())
    }

    /// A row of multipliers for each of a block's slots.
    fn rows(&self, block: usize) -> Cow<'_, [f32]> {
        self.multipliers.read(
            block,
            &self.layout.blocks[block],
            Packing::new(&self.nodes, &self.settings),
        )
    }

    pub fn blocks(&self) -> usize {
        self.layout.blocks.len()
    }

    /// The work of one sweep over `blocks`.
    pub fn work(&self, blocks: &[usize]) -> u64 {
        blocks.iter().map(|&block| self.layout.blocks[block].schedule.work).sum()
    }

    /// The work on the longest path through `blocks`, which are sorted: what no number of threads
    /// can share in a sweep.
    pub fn span(&self, blocks: &[usize]) -> u64 {
        let mut ends: Vec<u64> = Vec::with_capacity(blocks.len());
        for block in blocks.iter().map(|&block| &self.layout.blocks[block]) {
            let before = block.neighbours(0).filter_map(|other| blocks.binary_search(&other).ok());
            ends.push(before.map(|place| ends[place]).max().unwrap_or(0) + block.schedule.work);
        }
        ends.into_iter().max().unwrap_or(0)
    }

    /// The nodes of `blocks`.
    pub fn nodes_of(&self, blocks: &[usize]) -> Vec<u32> {
        blocks
            .iter()
            .flat_map(|&block| self.layout.blocks[block].nodes())
            .map(|(node, _)| node)
            .collect()
    }

    /// `blocks` and those that share a slave with them, sorted.
    pub fn around(&self, mut blocks: Vec<usize>) -> Vec<usize> {
        let neighbours =
            |block: usize| (0..2).flat_map(move |side| self.layout.blocks[block].neighbours(side));
        blocks.sort_unstable();
        blocks.dedup();
        let sharing = self.factor_index.sharing(&blocks);
        blocks.extend(blocks.clone().into_iter().flat_map(neighbours).chain(sharing));
        blocks.sort_unstable();
        blocks.dedup();
        blocks
    }
}
