//! The table engine's tuning constants. None of them affects whether an answer is right.
//!
//! Work is counted in units of about a nanosecond, and memory in table entries of 8 bytes.
//! `docs/network.md` measures what each method earns with these values.

/// What a whole solve may take.
pub mod limits {
    /// The budget for messages, clusters and caches: 256 MB, which any laptop can spare, and more
    /// for a large input, whose first clusters are as large as itself.
    pub const MEMORY: usize = 1 << 25;
    pub const MEMORY_PER_ENTRY: usize = 2;
    /// Each entry of that budget takes up to this, since caches and growing vectors come on top.
    pub const BYTES_PER_BUDGETED_ENTRY: f64 = 24.0;
    /// The working copies: the reduced network, the dual's, the search's and annealing's, with the
    /// lists and graphs that index them.
    pub const BYTES_PER_ENTRY: f64 = 100.0;
    pub const BYTES_PER_TABLE: f64 = 400.0;
    /// The least work before a stall ends a solve: half a second, which nobody minds, and enough
    /// for each entry that the dual gets past its first cooling.
    pub const PATIENCE: u64 = 1 << 29;
    pub const PATIENCE_PER_ENTRY: u64 = 300;
    /// Any labelling at all is worth this much longer a wait.
    pub const INFEASIBLE_PATIENCE: u64 = 32;
    /// A doubling of the work that closes less of the gap than this will not lead to a proof.
    pub const PROGRESS: f64 = 0.05;
}

/// Sharing the work. A share of 5 would be as much work as the busiest method gets.
pub mod schedule {
    /// The work of a worker in the first round and in the longest ones. Rounds set the pace of
    /// reports, and each ends with a pass over the network and a wait for the slower thread.
    pub const FIRST_ROUND: u64 = 1 << 16;
    pub const LONGEST_ROUND: u64 = 1 << 27;
    /// The improver catches up by at most this many slices a round, since the prover waits for it.
    pub const ARREARS_PER_SLICE: u64 = 1;
    /// The memory that even the smallest of many components may use, so that it can be eliminated.
    pub const LEAST_MEMORY: usize = 1 << 12;
    /// Most networks are proved before the improver could pay for itself, so it waits this long.
    pub const WARM_UP: u64 = 2_000_000;
    pub const WARM_UP_PER_ENTRY: u64 = 100;
    /// The dual seldom proves a dense network with conflicts, and a tabu search finds its best
    /// labelling within a few passes.
    pub const TABU_WARM_UP_PER_ENTRY: u64 = 5;
    /// A turn is a quarter of the work that the method has had, within these limits: long enough
    /// to warm the cache, and short beside a round.
    pub const SHORTEST_TURN: u64 = 20_000;
    pub const LONGEST_TURN: u64 = 1 << 24;
    /// A bound gains nothing until it overtakes the best one, so it needs a third of the leader's work.
    pub const BOUND_SHARE: f64 = 1.67;
    /// The dual is often enough, so the others wait for this much work per entry of the network.
    pub const SEARCH_DELAY: u64 = 60;
    pub const CLAUSE_DELAY: u64 = 600;
    pub const CUT_DELAY: u64 = 10;
    pub const BRANCH_DELAY: u64 = 300;
    /// On a dense network of conflicts the dual's bound is weak and its first step is long, so
    /// branch and cut has this much work per entry first.
    pub const PACKING_DELAY: u64 = 1000;
    /// Those with a costly set-up also wait this long, which most neighbourhoods never reach.
    pub const LEAST_DELAY: u64 = 3_000_000;
    /// Where branch and cut applies, it usually gives the best bound.
    pub const CUT_SHARE: f64 = 3.0;
    /// Branch and bound gains nothing until it ends. So it gets most of the work while its end
    /// seems to be less than this far off, and else only enough to correct that estimate.
    pub const WORK_IN_SIGHT: f64 = 1e11;
    pub const BRANCH_SHARE: f64 = 10.0;
    pub const HOPELESS_SHARE: f64 = 0.25;
    /// Where a tabu search applies, it usually finds the best labelling.
    pub const TABU_SHARE: f64 = 4.0;
    /// Clause learning suits few networks, and shows that it does by improving a labelling.
    pub const CLAUSE_SHARE: f64 = 0.5;
    pub const PROVEN_CLAUSE_SHARE: f64 = 4.0;
    /// Until there is a labelling, it gets this multiple of the others' work, since they cannot prune.
    pub const FEASIBILITY_SHARE: u64 = 4;
    /// Local searches gain in rare jumps, so recent gains say little about them.
    pub const IMPROVING_SHARE: f64 = 2.5;
    /// Fusion gets at most one part to this many of the others': on dense networks it seldom finishes.
    pub const FUSION_PART: u64 = 3;
}

/// Shrinking a network before the methods start.
pub mod reduction {
    /// Eliminating everything is chosen at once if it costs at most this, plus that per entry,
    /// which is about what setting up the dual would cost.
    pub const OUTRIGHT_COST: f64 = 40_000.0;
    pub const OUTRIGHT_COST_PER_ENTRY: f64 = 16.0;
    /// Passes over the network that the dominance test may cost; a hub is retested very often.
    pub const DOMINANCE_PASSES: u64 = 60;
}

/// Eliminating a network of low treewidth.
pub mod treewidth {
    /// With less work than this left, looking for an order is not worth it.
    pub const LEAST_WORK: u64 = 1 << 27;
    /// Finding an order takes about this much, so the other methods get as much first.
    pub const ORDERING_WORK_PER_NODE: u64 = 1000;
    /// Easy networks are proved far sooner by the dual, so the other methods first get one part in
    /// this many of the elimination's work. Their last turn may well double that.
    pub const HEAD_START: u64 = 8;
    /// The choices of one segment, which is one turn, and so must be short beside a round.
    pub const SEGMENT_BYTES: usize = 1 << 24;
}

/// The dual over clusters.
pub mod dual {
    /// Sweeps in each half of a hard epoch, and in the whole of a soft one. An epoch ends with a
    /// rounding that costs about two sweeps, and momentum needs a dozen to build up.
    pub const HARD_SWEEPS: usize = 3;
    pub const SOFT_SWEEPS: usize = 16;
    /// An epoch that is shorter than this is not worth pausing. A longer one would hold up the
    /// other worker at the end of a round.
    pub const LEAST_BEFORE_PAUSE: u64 = 1 << 24;
    /// The fraction of a soft sweep's step that is taken again before the next. Rounding errors
    /// grow by `1 / (1 - MOMENTUM)`, which rules out values near 1.
    pub const MOMENTUM: f64 = 0.8;
    /// Plain averaging has stalled when half an epoch gains less than this fraction of the gap. It
    /// would creep on towards a false fixed point.
    pub const HARD_STALL: f64 = 0.05;
    /// Smoothed averaging has stalled when it gains less than this fraction of what smoothing
    /// loses, since cooling then gains more.
    pub const SOFT_STALL: f64 = 0.05;
    /// Slaves grow only once half an epoch gains less than this fraction of the gap: before that,
    /// ties between beliefs say little about the relaxation's optimum.
    pub const FLAT: f64 = 0.001;
    /// Until then the temperature falls only while smoothing loses this fraction of the gap.
    pub const BLURRED: f64 = 0.3;
    /// The first temperature, relative to the gap per cluster, at which smoothing loses about the
    /// whole gap; and the last, relative to the first, at which sweeps hardly move.
    pub const HOTTEST: f64 = 1.2;
    pub const COLDEST: f64 = 1e-3;
    /// Steps this small leave each temperature's optimum near the last one's.
    pub const COOLING: f64 = 0.6;
    /// The network is reduced again when this fraction of its labels has been ruled out, which
    /// usually sets off the removal of many more.
    pub const DEAD_LABELS: f64 = 0.03;
    /// Limits on the entries of a new cluster. The limit doubles whenever tightening finds little,
    /// up to a size that still fits in cache.
    pub const FIRST_CLUSTER_LIMIT: usize = 1 << 9;
    pub const LAST_CLUSTER_LIMIT: usize = 1 << 18;
    /// Beliefs within these multiples of the temperature count as tied, in successive attempts.
    /// A contradiction under a wider slack promises a larger gain.
    pub const SLACKS: [f64; 6] = [16.0, 8.0, 4.0, 2.0, 1.0, 0.5];
    /// New clusters per old one that are worth a rebuild, and that are too few to be.
    pub const ENOUGH_PROBED: f64 = 0.05;
    pub const FEW_PROBED: f64 = 0.01;
    /// How many clusters a probe may revise, in successive passes. Short contradictions need fewer
    /// new clusters.
    pub const REACHES: [usize; 4] = [16, 64, 256, 1024];
    /// A merged cluster is at most this many times the largest that it takes in, so that sweeps
    /// slow down gradually.
    pub const MERGE_GROWTH: usize = 16;
    /// A cluster is intersected with this many others per pair of its nodes, which keeps hubs linear.
    pub const PARTNERS: usize = 6;
}

/// AND/OR search under mini-bucket bounds.
pub mod search {
    /// The first set-up may take this per entry, and that more: enough for an order and small buckets.
    pub const SETUP_PER_ENTRY: u64 = 30;
    pub const LEAST_SETUP: u64 = 20_000;
    /// A search runs for this multiple of its set-up before it is rebuilt on stronger bounds, so
    /// that the searches thrown away cost a quarter of the last.
    pub const SEARCH_PER_SETUP: u64 = 4;
    /// An order that costs more than this is hopeless even with pruning.
    pub const HOPELESS_COST: f64 = 1e40;
    /// A tighter network is not worth an order that costs more than this multiple of the last one.
    pub const WIDENING: f64 = 1000.0;
    /// One pass over a bucket of this many bits takes a few milliseconds, and cannot be interrupted.
    pub const LARGEST_BUCKET_BITS: u32 = 22;
    /// In a bucket at least this large, summing small tables among themselves first saves passes.
    pub const STAGED_SUM: usize = 1 << 10;
}

/// Clause learning.
pub mod clauses {
    /// A weighted encoding takes about the room of this many entries for each entry of the network.
    pub const ROOM_PER_ENTRY: usize = 20;
    /// Up to this many labels exclude each other pair by pair; more would take quadratic room.
    pub const PAIRWISE_LABELS: usize = 8;
    /// Conflicts between restarts are this times the Luby sequence, as in MiniSat.
    pub const RESTART_UNIT: u64 = 100;
    /// Activities grow by this at each conflict, so that old conflicts fade as they do in MiniSat.
    pub const ACTIVITY_GROWTH: f64 = 1.05;
}

/// Exact solves of parts of the network.
pub mod neighbourhoods {
    /// The work allowed for one neighbourhood at first. It doubles, up to the second figure, each
    /// time the neighbourhoods have covered the network this often with no gain.
    pub const FIRST_BUDGET: u64 = 1 << 20;
    pub const LAST_BUDGET: u64 = 1 << 26;
    pub const FRUITLESS_COVERS: usize = 8;
    /// The nodes of the first neighbourhood, and the factors on that after one that is solved and
    /// one that is not. They balance when three in four are solved.
    pub const FIRST_SPAN: f64 = 30.0;
    pub const SPAN_GROWTH: f64 = 1.05;
    pub const SPAN_DECAY: f64 = 0.85;
    /// A fusion also gets what it takes to reduce its nodes, however many they are.
    pub const FUSION_WORK_PER_NODE: u64 = 3000;
}

/// Simulated annealing. A node's *barrier* is its cheapest uphill move from the incumbent.
pub mod annealing {
    use std::ops::Range;

    /// A run is half as long as all before it, but has at least some dozens of sweeps, and at most
    /// this much work, since each temperature is a guess.
    pub const SHORTEST_RUN_PER_LABEL: u64 = 300;
    pub const LONGEST_RUN: u64 = 1 << 26;
    /// A run starts at a random quantile of the barriers, less some random octaves. So some runs
    /// forget the incumbent, and others only shake it.
    pub const HOT_QUANTILES: Range<f64> = 0.2..0.9;
    pub const HOT_OCTAVES: Range<f64> = -3.0..0.0;
    /// Hard networks need long runs that forget the incumbent. After this much work on short ones,
    /// those get this multiple of their work, and each is half as long as all before it.
    pub const FULL_DELAY: u64 = 1 << 26;
    pub const FULL_PER_SHORT: f64 = 2.0;
    /// They start at half of this quantile, and end colder than the others, by this fraction.
    pub const FULL_QUANTILE: f64 = 0.7;
    pub const FULL_COLD: f64 = 0.1;
    /// It ends at this fraction of this quantile, where few nodes still move.
    pub const COLD_FRACTION: f64 = 0.25;
    pub const COLD_QUANTILE: f64 = 0.1;
}

/// Annealing of balls.
pub mod reheating {
    use std::ops::Range;

    /// The nodes and the sweeps of a run are 2 to a random power, since no one size suits all.
    pub const BALL_OCTAVES: Range<f64> = 2.5..5.5;
    pub const SWEEP_OCTAVES: Range<f64> = 5.0..9.0;
    /// A ball starts this far below its mean uphill move, and a fresh start hot enough to forget all.
    pub const HEAT_OCTAVES: Range<f64> = -5.5..-1.0;
    pub const MELTING_OCTAVES: Range<f64> = -1.0..0.0;
    /// A run ends at this fraction of the least uphill move, where hardly any is made.
    pub const COLD_FRACTION: f64 = 0.15;
    /// A walk starts afresh after this much work with no gain: some hundred runs at each node.
    pub const PATIENCE_PER_LABEL: u64 = 10_000;
}

/// Which networks count as made of constraints.
pub mod constraints {
    /// A node's labels all conflict with each other, which must not dwarf the network itself.
    pub const RIVALS_PER_ENTRY: usize = 8;
    /// A table with costs takes a column for each entry, so branch and cut allows few of them.
    pub const HARD_TABLES_PER_SOFT: usize = 10;
    pub const SOFT_ENTRIES_PER_LABEL: usize = 2;
    /// A node then has 12 neighbours on average. Grids and meshes have fewer.
    pub const DENSE_TABLES_PER_NODE: usize = 6;
    /// Each pivot passes over all rows, so the first solve takes minutes beyond this.
    pub const MOST_LINEAR_NODES: usize = 100_000;
}

/// Branch and cut.
pub mod linear {
    /// A cut that is violated by less than this hardly moves the bound.
    pub const LEAST_VIOLATION: f64 = 0.01;
    /// Larger tables are checked once there is at most one violated clique to this many nodes,
    /// since cliques make most of their cuts needless.
    pub const NODES_PER_CLIQUE: usize = 16;
    /// The most rounds of cuts before the first branch, and before each later one.
    pub const ROOT_ROUNDS: usize = 300;
    pub const BRANCH_ROUNDS: usize = 2;
    /// Cuts that do not bind are dropped in every such round. Dropping them at once would cycle.
    pub const PURGE_INTERVAL: usize = 6;
    /// Gomory's cuts end when this many rounds have closed less than this share of the gap.
    pub const GOMORY_PATIENCE: usize = 3;
    pub const GOMORY_GAIN: f64 = 0.02;
    /// A rounding costs as much as a few branches, so only one branch in this many gets one.
    pub const ROUNDING_INTERVAL: u64 = 16;
    /// A coefficient is stored by row and by column, and again while the rows change.
    pub const ROOM_PER_COEFFICIENT: usize = 6;
}

/// Depth-first branch and bound.
pub mod branching {
    /// A subproblem is split after this many sweeps, or one that closes less than this share of
    /// what is left of its gap.
    pub const MOST_SWEEPS: usize = 10;
    pub const LEAST_GAIN: f64 = 0.25;
    /// The search starts again when the energy has fallen by this factor, for finer integers and
    /// for first branches that suit the gap.
    pub const RESCALING: f64 = 2.0;
}

/// The two tabu searches.
pub mod tabu {
    use std::ops::Range;

    /// Swaps apply if resources stand for this share of the conflicts. Else most swaps hit another.
    pub const LEAST_EXPLAINED: f64 = 0.5;
    /// A node may not return to a label for a random number of moves, up to this many per node.
    pub const SWAP_TENURE_PER_NODE: f64 = 0.3;
    /// After this many moves per node with no gain, the walk gets random moves for up to this share
    /// of the nodes. With this chance it first returns to the incumbent.
    pub const SWAP_PATIENCE_PER_NODE: u64 = 2;
    pub const LONGEST_KICK: f64 = 0.5;
    pub const RETURN_CHANCE: f64 = 0.25;
    /// The moves for which an ejected item stays out, and those with no gain before a restart.
    pub const EJECTION_TENURE: Range<u64> = 7..15;
    pub const EJECTION_PATIENCE: u64 = 4000;
    /// Rare random moves break the cycles that are longer than the tenure.
    pub const MOVES_PER_RANDOM_MOVE: u32 = 200;
}
