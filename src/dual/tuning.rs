//! The constants of the dual.
//!
//! Costs are multiples of the model's typical cost. Sizes that affect a result are counted as if
//! every processor had the same vectors. After changing a figure, run `make regress`.

/// Differences below this are single precision's rounding.
pub const NOISE: f32 = 1e-5;

/// How far one update may move a multiplier.
pub mod cap {
    /// Moving more than this at once would let a huge cost wipe out the small ones beside it.
    pub const FIRST: f32 = 1024.0;
    /// It grows by this factor once slaves disagree by more than the cap divided by it.
    pub const GROWTH: f32 = 8.0;
    /// Sums of this along a chain stay far below `f32`'s overflow.
    pub const LARGEST: f32 = 1e24;
}

/// The size of a block.
pub mod blocks {
    /// The most nodes in an image's block and in a volume's: 32² and 16³, whose messages fit the
    /// second cache. A smaller cube would have most of its nodes on its faces.
    pub const MOST_NODES: [usize; 2] = [1024, 4096];
    /// A small model's blocks shrink, by up to the second factor, until there are this many for the
    /// threads to share.
    pub const WANTED: usize = 48;
    pub const MOST_SHRINKING: usize = 4;
    /// With more labels than this, rows fill the cache sooner, and blocks are half the size.
    pub const MANY_LABELS: usize = 64;
    /// A grid with three axes longer than this is a volume.
    pub const THIN_AXIS: usize = 8;
    /// The work of sweeping one block, which bounds its messages and the wait for an interrupt.
    pub const MAX_WORK: f64 = 1e7;
    /// A block with less work than this is visited sooner than it moves to another core's cache.
    pub const SMALL_WORK: u64 = 1 << 18;
    /// A level is split so that its cells take about this many numbers, which fits the first cache.
    pub const LEVEL_CELLS: usize = 4096;
    /// Whole chains are grouped until their cells take this many numbers, which fits the second
    /// cache, or until they have enough slots to repay a task.
    pub const GROUP_CELLS: usize = 1 << 17;
    pub const GROUP_SLOTS: usize = 1 << 12;
}

/// The batches of blocks that a large model is worked on in.
pub mod batches {
    /// The most multipliers in a batch: 128 MB, of which momentum and a reinforced run each keep a copy.
    pub const MAX_NUMBERS: usize = 1 << 25;
    /// Up to this many nodes, a model is cut only if that forces it. Cutting a random Potts volume
    /// takes a third off its memory, but its seams and restarts of momentum double the time.
    pub const UNCUT_NODES: usize = 1 << 22;
    /// A larger model has about this many batches, of at least so many nodes. The two copies of a
    /// batch then take an eighth of what unpacked multipliers would.
    pub const MOST: usize = 16;
    pub const LEAST_NODES: usize = 1 << 20;
    /// A batch consists of boxes of up to this many blocks. Larger ones have fewer seams, but leave
    /// the threads fewer blocks to sweep side by side.
    pub const BOX_BLOCKS: usize = 64;
}

/// What is kept between passes, and how it is fetched. These change the time alone.
pub mod caching {
    /// Beyond this many numbers, rebuilding a block's messages is as quick as fetching them.
    pub const MAX_MESSAGES: usize = 1 << 22;
    /// The most numbers in the halos that one certificate keeps for the next: 64 MB.
    pub const MAX_EXACT_HALOS: usize = 1 << 23;
    /// So many multipliers stay in the cache from one pass to the next, and need no prefetch.
    pub const CACHED_MULTIPLIERS: usize = 1 << 20;
    /// Leaving out so many unused numbers of a message repays copying it on its own.
    pub const RAGGED: usize = 256;
}

/// What a slot takes besides its multipliers, at the peak: in general, and where tiles are alike.
pub const BYTES_PER_SLOT: [f64; 2] = [160.0, 4.0];

/// The largest share of its last move that a block makes again. Below 1, old moves die out.
pub const MAX_MOMENTUM: f32 = 0.99;

/// The copy of the dual with few labels.
pub mod narrowing {
    /// It must be this many times less work to repay its making.
    pub const LEAST_GAIN: f64 = 2.5;
    /// It keeps one vector's worth of labels of up to the second number, and else that many.
    pub const LABELS: [usize; 2] = [8, 16];
}

/// The subgradient rule.
pub mod subgradient {
    /// Any share of Polyak's step below 2 converges, and long ones cross narrow ridges best.
    pub const OVERSHOOT: f64 = 1.9;
    /// The path that may be travelled without progress, in steps like the very first.
    pub const PATIENCE: f64 = 20.0;
    /// The first target lies this share of the gap above the value, since a first labelling is poor.
    pub const FIRST_REACH: f64 = 0.25;
    /// The factors on the target's height after it was half reached, and after patience ran out.
    /// Falling faster than rising makes the steps tend to 0.
    pub const RAISING: f64 = 1.5;
    pub const LOWERING: f64 = 0.5;
    /// For how many iterations a unanimous vote can outweigh later ones.
    pub const VOTE_MEMORY: u32 = 3;
    /// Nodes per parallel task, which take a few microseconds.
    pub const PIECE: usize = 2048;
}

/// How a thread waits for a block.
pub mod waiting {
    use std::time::Duration;

    /// Most visits end sooner than a sleeping thread wakes. A longer wait means that the visitor has
    /// lost its core to another process, and spinning would only delay it further.
    pub const SPIN: Duration = Duration::from_micros(200);
    /// How often a sleeper looks at the interrupt.
    pub const NAP: Duration = Duration::from_millis(5);
}
