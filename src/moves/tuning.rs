//! The constants of the moves. Figures are from the seams and scribbles of docs/moves.md.

/// Costs count up to this many times the energy above the floor.
pub const HEADROOM: f64 = 4.0;
/// Up to this many labels, each one's flow is kept, at eight bytes an edge.
pub const MAX_KEPT_FLOWS: usize = 16;

/// How many edges wide a band is. Half of this leaves a first labelling 1% dearer.
pub const BAND: usize = 12;
/// On fewer nodes, a move is done sooner than a thread wakes.
pub const PARALLEL_NODES: usize = 1 << 11;
/// The least moves in a batch, and the most. Whole moves differ more in length, and seldom collide.
pub const BAND_BATCH: usize = 2;
pub const WHOLE_BATCH: usize = 4;
pub const MAX_BATCH: usize = 8;

/// Each level has at least this many times fewer nodes than the one below: two rounds of pairing.
pub const CONTRACTION: f64 = 3.5;
/// A level with fewer nodes is solved outright in about a millisecond for each label.
pub const COARSEST: usize = 4000;
/// The most costs that a level stores, for each node of the model and for any model. Tables between
/// clusters make a first level skip a size or two. Four times as many gain nothing.
pub const COSTS_PER_NODE: usize = 16;
pub const LEAST_COSTS: usize = 1 << 20;
/// A level with this many times fewer nodes than the model gets whole expansions as well as bands.
/// Without them, a first labelling is 4% dearer.
pub const WHOLE_MOVES: usize = 12;
/// The first level takes as long to make as two trials do, so this many share it.
pub const TRIALS_PER_LEVEL: usize = 4;
/// Edges' weights vary at random by this share, so that each contraction differs.
pub const JITTER: f64 = 0.2;
/// A node pairs with a free neighbour if their edge has this share of its heaviest one's weight.
pub const HEAVY: f64 = 0.9;

/// A balloon's bonus for all nodes, as a share of the energy above the floor, and the factor by which
/// it varies at random. Half as much leaves many far seams out of reach.
pub const BONUS: (f64, f64) = (2.5, 1.5);
/// The labels around a balloon have further to go: their bands are the side of a square image over
/// this. At a third of that width, a panorama's junctions stayed where they were.
pub const SIDE_PER_WIDE_BAND: f64 = 4.5;
/// A round tries, in both directions, this many pairs of labels for each label.
pub const PAIRS_PER_LABEL: usize = 2;

/// Counted work, in about nanoseconds.
pub mod work {
    /// Looking at a node for a move, building its part of the graph, and one visit in the search.
    pub const LOOK: u64 = 6;
    pub const NODE: u64 = 60;
    pub const VISIT: u64 = 30;
    /// Judging a change to a node, and each member of its groups.
    pub const CHANGE: u64 = 120;
    pub const MEMBER: u64 = 30;
    /// Contracting a node or an edge.
    pub const CONTRACTION: u64 = 100;
    /// Listing an arc, or visiting it in order.
    pub const ARC: u64 = 16;
}
