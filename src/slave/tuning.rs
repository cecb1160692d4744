//! The constants that choose a kernel, and those of the global factors' searches.
//!
//! None of them changes what a slave's minimum is. Times are per slot, on one core with AVX2.

/// A cardinality clique with more nodes than this is usually a global factor. A chain over counts is
/// quadratic, but it sees each update at once and always rounds to an allowed count.
pub const LONGEST_COUNT: usize = 128;
/// Counts that overlap heavily need a chain's exact rounding, so they stay chains this many times longer.
pub const OVERLAP_FACTOR: usize = 8;
/// Label costs or all-different constraints with more labellings than this are a global factor.
/// Listing them gives a tighter bound, at work that grows with their number.
pub const MAX_LABELLINGS: f64 = 512.0;

/// With shared values and more labels than this, a filter's patterns are fewer than its triples.
pub const DENSE_LABELS: usize = 64;
/// With more labels than this, a distance transform over slopes beats trying all triples: they
/// are level at 48, and it is 1.7 times as fast at 128. It gains sooner where steps are short.
pub const FEW_LABELS: usize = 48;
/// A filter's steps are long if this many of them span all values. Shorter ones leave few patterns.
pub const LONG_STEPS: f64 = 6.0;
/// With four taps and more labels than this, a message would take over 8 MB.
pub const MAX_QUAD_LABELS: usize = 128;
/// Rows of triples up to this long are too short to repay looking for the part that is within reach.
pub const UNTRIMMED: usize = 16;

/// Tables for each clique are copied up to this many entries. With 5 labels the copies are a fifth
/// quicker, and take ten times the memory; with 20 they are slower.
pub const MAX_COPIED: usize = 1 << 19;
/// With more labels than this, a shared table would fall out of the cache.
pub const MAX_TABLE_LABELS: usize = 512;
/// Up to this many labels, trying all pairs or triples costs less than any set-up.
pub const SMALL_TABLE_LABELS: usize = 16;

/// A grid of vectors may have this many cells per label, as a disc or a ball of displacements needs.
pub const MAX_CELLS_PER_LABEL: usize = 4;
/// A distance transform tries up to this many steps along an axis. Each costs a few operations per
/// vector, and a lower envelope about a hundred.
pub const MAX_STEPS: usize = 32;

/// Halvings in the search for a smoothed message, which then is within `f32`'s reach of the best.
pub const BISECTIONS: usize = 16;
/// Newton's method ends sooner on all but gains that were made to slow it down.
pub const MAX_NEWTON_STEPS: usize = 32;
/// From this many nodes on, one sort is worth several threads.
pub const PARALLEL_SORT: usize = 1 << 16;
/// Without smoothing, the messages of label costs stick at their first fixed point. So a master that
/// has no temperature gets a first call of this many sweeps, which cool from one typical cost to a
/// thousandth by `COOLING` each.
pub const FIRST_SWEEPS: i32 = 64;
pub const COOLING: f32 = 0.9;
/// A label's gains are cut off here, far beyond typical costs, where no master gives a cap.
pub const LARGEST_GAIN: f32 = 1e4;
