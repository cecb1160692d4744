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
mod unaries;

use std::sync::{Arc, Mutex, OnceLock};

pub use self::averaging::Recipe;
pub use self::batch::Momentum;
use self::batch::Room;
pub use self::certificate::Certificate;
use self::certificate::Ledger;
use self::cover::{Cover, Settings};
pub use self::cover::{Decomposition, Walk};
pub use self::factors::Strain;
use self::factors::Wiring;
use self::layout::Layout;
pub use self::narrowing::Narrowed;
pub use self::subgradient::Subgradient;
use self::sweep::{Engine, Kept, Mail};
use crate::base::error::Result;
use crate::base::memory::{Buffer, check_fits};
use crate::base::threads::Interrupt;
use crate::model::Model;
use crate::model::nodes::Nodes;
use crate::model::term::Term;
use crate::slave::Family;

/// Differences below this many typical costs are single precision's rounding.
const NOISE: f32 = 1e-5;
pub struct Dual {
    /// What the multipliers were made for.
    terms: Vec<Arc<Term>>,
    nodes: Nodes,
    settings: Settings,
    families: Vec<Family>,
    layout: Layout,
    wiring: Wiring,
    engine: Engine<f32>,
    exact: OnceLock<Engine<f64>>,
    multipliers: Buffer<f32>,
    mail: Mail<f32>,
    kept: Kept,
    room: Room,
    ledger: Mutex<Ledger>,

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
        let rows = layout.slots * settings.vectors.stride;
        let averaged = if settings.kind.1 == Walk::ByNodes { &*layout.blocks } else { &[] };
        let mail: usize = layout.blocks.iter().map(|block| block.blueprint.borders[0].len()).sum();
        check_fits("solving this model", 4.0 * rows as f64 + 16.0 * mail as f64)?;
        let dual = Self {
            terms: model.terms.clone(),
            nodes: model.nodes.clone(),
            kept: Kept::new(averaged)?,
            room: Room::new(averaged, settings.vectors.stride)?,
            ledger: Mutex::new(Ledger::new(&layout.blocks)),
            multipliers: Buffer::zeroed("the multipliers", rows)?,
            mail: Mail::new(layout.blocks.len()),
            wiring: Wiring::new(&families, &engine, &layout),
            exact: OnceLock::new(),
            cap: averaging::FIRST_CAP,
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

    fn rows_of(&self, block: usize) -> std::ops::Range<usize> {
        let (block, stride) = (&self.layout.blocks[block], self.engine.vectors.stride);
        block.first_slot * stride..(block.first_slot + block.slots()) * stride
    }

    pub fn blocks(&self) -> usize {
        self.layout.blocks.len()
    }

    /// The work of one sweep over `blocks`.
    pub fn work(&self, blocks: &[usize]) -> u64 {
        blocks.iter().map(|&block| self.layout.blocks[block].blueprint.work).sum()
    }

    /// `blocks` and those that share a slave with them, sorted.
    pub fn around(&self, mut blocks: Vec<usize>) -> Vec<usize> {
        let neighbours =
            |block: usize| (0..2).flat_map(move |side| self.layout.blocks[block].neighbours(side));
        blocks.sort_unstable();
        blocks.dedup();
        let mates = self.wiring.mates(&blocks);
        blocks.extend(blocks.clone().into_iter().flat_map(neighbours).chain(mates));
        blocks.sort_unstable();
        blocks.dedup();
        blocks
    }
}
