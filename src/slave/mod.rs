//! Slaves: chains of nodes that are solved exactly by passing messages.
//!
//! A strip and a single clique are both a sequence of *slots*, one per node. Between two slots
//! lies a *cell*, which holds the message that last crossed it. At a slot, the cell behind holds
//! the message from the slots already visited and the cell ahead the one from those to come, so
//! the node's min-marginals are at hand. Moving on overwrites the cell ahead.
//!
//! Masters see only [`Slaves`]; [`chain`] has a kernel for each kind of potential, and [`global`]
//! solves large cliques that count labels without a chain.

mod automaton;
mod chain;
mod family;
mod form;
mod global;
mod shortlists;
mod traversal;
mod tuning;

pub use self::family::{Family, Target};
pub use self::global::{GlobalFactors, Purpose, Rows};
pub use self::shortlists::Shortlists;
pub use self::traversal::Traversal;
pub use self::tuning::LONGEST_COUNT;
use crate::kernel::Real;
use crate::model::nodes::Label;

/// The way in which a chain is walked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Reverse,
}

impl Direction {
    pub const BOTH: [Self; 2] = [Self::Forward, Self::Reverse];

    pub fn opposite(self) -> Self {
        Self::BOTH[1 - self as usize]
    }
}

/// A node's place in a chain.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Site {
    pub node: u32,
    /// The clique that ends in this column; meaningless until one does.
    pub clique: u32,
    /// The position among a single clique's members, or along a strip up to the cliques' depth.
    pub column: u32,
    /// The position across a strip.
    pub row: u16,
    /// Whether this is the chain's last slot in each direction.
    pub ends: [bool; 2],
}

impl Site {
    /// The row of a site that belongs to a factor, and so has no cells.
    const GLOBAL: u16 = u16::MAX;

    #[inline(always)]
    fn shifted(self, by: Shift) -> Self {
        let (node, clique) = (self.node.wrapping_add(by.node), self.clique.wrapping_add(by.clique));
        Self { node, clique, ..self }
    }
    #[inline(always)]
    pub fn is_last(&self, direction: Direction) -> bool {
        self.ends[direction as usize]
    }

    #[inline(always)]
    pub fn is_first(&self, direction: Direction) -> bool {
        self.is_last(direction.opposite())
    }

    /// Whether a cell joins this site to one before it (side 0) or after it (side 1).
    #[inline(always)]
    pub fn is_linked(&self, side: usize) -> bool {
        !self.ends[1 - side] && self.row != Self::GLOBAL
    }
}

/// What to add to the indices in a [`Site`]. Both wrap.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shift {
    pub node: u32,
    pub clique: u32,
}

/// A site, with the offsets of the cells before and after it. The first is the smaller.
#[derive(Clone, Copy, Debug, Default)]
pub struct Slot {
    pub site: Site,
    pub cells: [u32; 2],
}

/// What to do at each slot of a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Write the node's min-marginals, its own multipliers included.
    Gather,
    /// After a gather, send the message on, with the multipliers as they are now.
    Emit,
    /// Send the message on, without min-marginals.
    Pass,
    /// Pass, and where a chain ends add its least min-marginal to the offset.
    Total,
    /// After a reverse pass over whole chains, go forward and find their minimisers.
    Backtrack,
}

/// Slots of one family, with the memory that they work in. A reverse walk takes them last first.
pub struct Batch<'a, T> {
    pub action: Action,
    pub direction: Direction,
    pub temperature: T,
    pub slots: &'a [Slot],
    pub shift: Shift,
    /// A row for each slot; infinite at labels that the node cannot take.
    pub multipliers: &'a [T],
    /// A row for each slot, which a gather writes. Other actions may use the first as scratch.
    pub marginals: &'a mut [T],
    /// A label for each slot, which backtracking writes.
    pub labels: &'a mut [Label],
    pub cells: &'a mut [T],
    pub scratch: &'a mut [T],
}

/// Constants that were taken out of messages to keep them small.
#[derive(Clone, Copy, Debug, Default)]
pub struct Offset {
    pub sum: f64,
    pub magnitude: f64,
}

impl Offset {
    #[inline(always)]
    fn add(&mut self, constant: f64) {
        *self = self.plus(Self { sum: constant, magnitude: constant.abs() });
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        Self { sum: self.sum + other.sum, magnitude: self.magnitude + other.magnitude }
    }
}

/// All chains of one family.
///
/// Their cliques cost their share of the weighted cost, less the clique's floor. A chain's
/// minimum is the sum of the offsets of an [`Action::Total`] at each of its slots.
pub trait Slaves<T: Real>: Send + Sync {
    /// The length of the cell after `site`.
    fn cell_len(&self, site: &Site) -> usize;
    /// The length of a cell beyond a chain's end, which all chains share.
    fn end_len(&self) -> usize;
    fn scratch_len(&self) -> usize;
    /// How much of a cell its message fills, if that is often far less than all.
    fn filled_len(&self, _cell: &[T]) -> Option<usize> {
        None
    }
    /// Writes the message with which a walk in `direction` starts, to a zeroed cell.
    fn open(&self, direction: Direction, cell: &mut [T]);
    /// Only a total returns anything but zero.
    fn run(&self, batch: Batch<T>) -> Offset;
    /// The work of one slot's gather and emit, in vector operations.
    fn work(&self) -> usize;
    /// How far the kernel's clique costs may exceed the model's, summed over all cliques.
    fn error(&self) -> f64;

    /// The factors, if the family has those in place of chains.
    fn global_factors(&self) -> Option<&dyn GlobalFactors> {
        None
    }
}
