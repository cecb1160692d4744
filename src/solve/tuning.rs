//! The constants of the plan, the portfolio and the subsolvers on chains.
//!
//! Work is counted in units of about a nanosecond on one core. Costs are multiples of the model's
//! typical cost. After changing a figure, run `make regress`.

/// When a solve ends.
pub mod stopping {
    /// No stall is declared before this work, about a tenth of a second: nobody waits for less.
    pub const LEAST_WORK: u64 = 1 << 28;
    /// Doubling the work must close this share of the gap in a short run, where more work is cheap.
    pub const ENOUGH_EARLY: f64 = 0.03;
    /// And this share from `LONG_RUN` on, about half a second, when the user starts to wait.
    pub const ENOUGH_LATE: f64 = 0.25;
    pub const LONG_RUN: u64 = 1 << 30;
    /// Once the gap is this share of the energy above the floor, nobody gains by a better labelling,
    /// and a proof gets no more than this many times the work so far.
    pub const TINY_GAP: f64 = 1e-6;
    pub const WORK_ON_TINY_GAP: u64 = 3;
    /// Without a feasible labelling there is nothing to return, so stalls are ignored up to this
    /// work. Each gives the last resorts another, longer turn.
    pub const WORK_WITHOUT_LABELLING: u64 = 1 << 33;
    /// The paper's rules are asked for in order to see where they converge, so they go on while
    /// doubling their iterations closes this share of the gap.
    pub const ENOUGH_FOR_THE_PAPER: f64 = 1e-3;
    /// The share of the time limit by which a last certificate may run over.
    pub const GRACE: f64 = 0.05;
    /// The certificates' worth of time to keep for the end: a rounding, a merge and a certificate.
    pub const LAST_PASSES: f64 = 2.2;
    /// The share of a time limit that is kept for min-marginals, which take three passes in `f64`.
    pub const TIME_FOR_MIN_MARGINALS: f64 = 0.25;
}

/// What "optimal" allows for.
pub mod proof {
    /// Rounding of at most this share of the energy above the floor.
    pub const LOOSEST: f64 = 1e-9;
    /// And of at most this share of the median spread of costs, so that an unavoidable huge cost hides no others.
    pub const COARSEST: f64 = 0.01;
    /// Finding the costs' granularity reads them all, which can only pay once the gap is below the
    /// energy of this many average nodes.
    pub const NEAR_IN_NODES: f64 = 64.0;
}

/// Which models go to the table engine before the chains.
pub mod routing {
    /// Up to this many table entries, setting up strips takes longer than solving does.
    pub const TINY_ENTRIES: usize = 1 << 13;
    /// Up to this many unary costs, waking a thread pool does.
    pub const SERIAL_COSTS: usize = 1 << 10;
    /// The table engine's work on such a model before it gets threads after all.
    pub const SERIAL_WORK: u64 = 1 << 18;
    /// How long Python's own thread tries to prove one, during which it cannot answer signals.
    #[cfg(feature = "python")]
    pub const SERIAL_TIME: std::time::Duration = std::time::Duration::from_millis(2);
    /// The most entries made from potentials that are not tables: 128 MB, and a few working copies.
    pub const MAX_ENTRIES: usize = 1 << 24;
    /// The largest table made from one clique whose kernel is linear in its size.
    pub const MAX_DENSE_TABLE: f64 = 65_536.0;
    /// With forbidden tuples in more than one clique in this many, feasibility needs search. The
    /// chains' rounding gets around a few.
    pub const HARD_CLIQUES: usize = 64;
    /// Chains pad each node to the most labels, and lose to tables once that multiplies them so.
    pub const MAX_PADDING: usize = 16;
    /// The dual gains next to nothing from ruling out one labelling of more nodes than this.
    pub const WIDE_CLIQUE: usize = 8;
    /// A shorter signal is proved by elimination before its strip is set up.
    pub const SHORT_SIGNAL: usize = 64;
    /// The table engine's peak memory for an entry, with its working copies.
    pub const BYTES_PER_ENTRY: f64 = 64.0;
    /// And for a node or a member of a clique, in its lists and orders.
    pub const BYTES_PER_MEMBER: f64 = 256.0;
}

/// Graph-cut moves.
pub mod moves {
    /// With fewer unary costs, the chains and the table engine are quick however weak those are.
    pub const LEAST_COSTS: usize = 1 << 13;
    /// From this many labels, a message through a table takes longer than a cycle of expansions.
    pub const MANY_LABELS: usize = 64;
    /// A step, after which the callback hears of the progress. Where the chains go first, a step is
    /// at most one part in the second figure of the work so far.
    pub const STEP_WORK: u64 = 1 << 28;
    pub const LATER_STEPS: u64 = 8;
    /// An expansion's work for each node and each member of a clique, on stereo pairs.
    pub const WORK_PER_MEMBER: u64 = 48;
    /// Moves compete with the chains while the gap is above this share of the energy above the floor.
    pub const OPEN_GAP: f64 = 1e-3;
    /// Where the chains go first, they get the work of this many cycles, and the gap must be wider.
    pub const HEAD_START: u64 = 2;
    pub const WIDE_GAP: f64 = 0.02;
    /// Each of the two kinds of search for labellings then has half a method's least share.
    pub const SHARE: f64 = 0.5;
    /// A round or a cycle that gains less than this share of the energy above the floor has failed.
    pub const NEGLIGIBLE: f64 = 1e-3;
    /// After so many failures in a row, trials wait for their turn, and after the second they stop.
    pub const URGENT_FAILURES: usize = 2;
    pub const MAX_FAILURES: usize = 8;
    /// Ahead of the whole moves, a balloon's coarse cut may take one part in this many of the work so
    /// far. The rest of it takes about ten times as much.
    pub const EARLY_BALLOON: u64 = 32;
    /// The second trial gains about this share of what the first does.
    pub const OUTLOOK: f64 = 0.002;
    /// Where moves go first, the chains seldom better their labelling and would raise the bound for
    /// minutes. A run without limits ends at this many times the moves' work, or at the second
    /// figure, by which the chains have proved most small models.
    pub const PATIENCE: f64 = 1.5;
    pub const LEAST_PATIENCE: u64 = 1 << 29;

    /// However little patience is left, so many rounds of flows give a bound.
    pub const LEAST_ROUNDS: usize = 2;
    /// They give way to the chains once a cycle of rounds closes less than this share of the gap.
    pub const ENOUGH_FOR_FLOWS: f64 = 0.15;

    /// Persistency takes a cut for each label, and holds fewer nodes the more labels there are.
    pub const PERSISTENT_LABELS: usize = 8;
    /// It needs one node in this many masked. With fewer, the chains take less memory, and leave
    /// multipliers for the next solve.
    pub const PERSISTENT_MASK: usize = 3;
    /// The rest is searched if it is at most one node in this many, with so many times the cuts' work.
    pub const PERSISTENT_REST: usize = 8;
    pub const SEARCH_SHARE: u64 = 4;
}

/// Damped averaging with momentum.
pub mod ascent {
    /// The step, where 1 equalises the slaves. At a half, the rest of a disagreement travels on
    /// along the chains, which converges fastest.
    pub const DAMPING: f32 = 0.5;
    /// Without smoothing, full momentum oscillates at larger steps than this.
    pub const LATE_DAMPING: f32 = 0.27;
    /// A stage's length in iterations over all blocks, at first and at most. A rounding and a
    /// certificate cost about two iterations, which shorter stages would not repay.
    pub const FIRST_ITERATIONS: usize = 8;
    pub const MAX_ITERATIONS: usize = 1 << 12;
    /// A model whose sweep is more work than this gets a first labelling after one iteration.
    pub const LONG_SWEEP: u64 = 1 << 27;
    /// What starting a pass costs, however few blocks it visits.
    pub const PASS_WORK: u64 = 1000;
    /// An iteration's walks over its blocks: a pass and a sweep each way, dearer when smoothed.
    pub const WALKS: [u64; 2] = [4, 6];
    /// What threads cannot share of merging one changed node: listing it, and joining its region.
    pub const MERGE_SPAN: u64 = 10;
    /// Work is confined to the unsettled blocks once they are at most one in this many. With more,
    /// their neighbours soon become unsettled too.
    pub const FEW_BLOCKS: usize = 4;
    /// A stage on few blocks may take this many times its iterations, for the same work.
    pub const MOST_STRETCH: usize = 8;
    /// A rounding accounts for the gap if its excess is within this factor, which is `f32`'s noise.
    pub const EXCESS_SLACK: f64 = 1.01;
    /// Momentum needs this many iterations to gain from smoothing. Each later smoothed stage is
    /// longer by one part in `LENGTHENING`, since colder ones converge more slowly.
    pub const SMOOTHED_ITERATIONS: usize = 4 * FIRST_ITERATIONS;
    pub const LENGTHENING: usize = 3;
    /// One part in this many of a smoothed stage is plain, which wins back what smoothing costs.
    pub const PLAIN_END: usize = 4;
    /// The first turn closes nearly all of the gap, and the second about this share as much.
    pub const OUTLOOK: f64 = 0.002;
    /// Plain averaging has stalled when a turn gains less than this share of its second turn's gain.
    pub const STALLED: f64 = 0.35;
    /// Gains that fall by this factor a turn come before a solution and not before a stall, unless
    /// they are down to `SPENT` of the second turn's.
    pub const FINISHING: f64 = 0.4;
    pub const SPENT: f64 = 1.0 / 32.0;
    /// Slaves are on their way to agreeing while a turn divides the rounding's excess by this, or by
    /// the second figure after a rounding that had one iteration and is easy to beat.
    pub const CLOSING_IN: [f64; 2] = [2.0, 16.0];
    /// The first temperature of the soft minimum, and the least that `f32` can still resolve.
    pub const FIRST_TEMPERATURE: f32 = 0.06;
    pub const LEAST_TEMPERATURE: f32 = 1e-4;
    /// From the least, it goes back to this, which still undoes a false fixed point.
    pub const REHEATED: f32 = FIRST_TEMPERATURE / 4.0;
    /// How far the temperature falls within a stage, and between stages after a gain and a loss.
    /// Smoothing costs the bound in proportion, so a turn that lost was too hot.
    pub const COOLING: f32 = 0.1;
    pub const COOLING_AFTER: [f32; 2] = [0.6, 0.3];
}

/// Reinforced runs and the fusion of their labellings.
pub mod reinforcement {
    /// Sweeps in each visit to a block, while it is in cache.
    pub const SWEEPS: usize = 3;
    /// A run's passes, at first and at most. Runs get longer and slower as they gain less.
    pub const FIRST_PASSES: usize = 16;
    pub const MAX_PASSES: usize = 128;
    /// A run that gains too little makes the next longer by one part in this many.
    pub const LENGTHENING: usize = 4;
    /// For one part in this many of the passes, slaves may agree only because they are indifferent.
    pub const WARM_UP: usize = 4;
    /// The push grows by this factor, mostly in the last passes, to force the ties that remain.
    pub const LAST_GROWTH: f32 = 10.0;
    /// A run's walks besides its sweeps: the copy, the rounding and the shortlist.
    pub const OTHER_WALKS: u64 = 5;
    /// What threads cannot share of remembering a node's labels and growing the regions to fuse.
    pub const POOL_SPAN: u64 = 30;
    /// One run in so many sees all labels, and one in so many has no bias, to find what others miss.
    pub const WIDE_EVERY: usize = 4;
    pub const UNBIASED_EVERY: usize = 3;
    /// Larger cliques make large tables, which the first run's labels alone do not repay.
    pub const SMALL_CLIQUE: usize = 3;
    /// A run that closes this share of the gap is long enough.
    pub const ENOUGH: f64 = 0.05;
    /// The first run repairs a plain rounding, and the second gains about this share as much.
    pub const OUTLOOK: f64 = 0.04;
    /// Each pair is a usual value, and the factor by which later runs vary it at random: models
    /// differ in what suits them, and different labellings give the fusion more to choose from.
    pub const DAMPING: (f32, f32) = (0.55, 1.45);
    /// The share of a belief that a sweep adds to the unary, without and with a bias.
    pub const RATE: [(f32, f32); 2] = [(0.05, 2.0), (0.1, 2.0)];
    /// The most that it adds.
    pub const LARGEST_PUSH: (f32, f32) = (0.005, 1.6);
    /// The bias to the incumbent's labels.
    pub const BIAS: (f32, f32) = (0.02, 3.0);
    /// How many labels of each node go on to the fusion, and within how many typical costs. Its
    /// tables grow with that number to the power of a clique's size.
    pub const SHORTLIST: (usize, f32) = (3, 0.3);
    /// The fusion's work, as a share of the run's.
    pub const FUSION: f32 = 0.25;
}

/// The exact search of what the bound leaves in dispute.
pub mod core {
    /// With a gap below this many typical costs, the bound rules out most labels.
    pub const SMALL_GAP: f64 = 4.0;
    /// After a stall it is worth a look up to this gap, or at any gap up to so many unary costs.
    pub const LAST_GAP: f64 = 64.0;
    pub const SMALL_MODEL: usize = 1 << 20;
    /// It gets one part in this many of the work so far, so a failure costs little.
    pub const WORK_SHARE: u64 = 4;
    /// The most that a label takes in the lists of open ones, while those grow by doubling.
    pub const BYTES_PER_LABEL: f64 = 12.0;
    /// The least work that is worth spending on a table entry.
    pub const WORK_PER_ENTRY: u64 = 32;
}

/// Solving a model of low treewidth outright.
pub mod elimination {
    /// A connected sample of this many nodes shows that an image or a mesh is wide.
    pub const SAMPLE_NODES: usize = 600;
    /// The chains' work before the sample is taken, several times what that takes.
    pub const SAMPLE_WORK: u64 = 1 << 24;
    /// What the table engine spends on a node besides eliminating it.
    pub const WORK_PER_NODE: u64 = 4000;
    /// The chains prove easy models far sooner, so they first get one part in this many of the work.
    pub const HEAD_START: u64 = 4;
    /// The engine orders what its reduction leaves, which may come out this many times worse.
    pub const SAFETY: u64 = 32;
    /// The most table entries to make: half a gigabyte.
    pub const MAX_ENTRIES: usize = 1 << 26;
}

/// The paper's two rules.
pub mod subgradient {
    /// The step size needs this long to find its scale, so no stall is declared before. Averaging
    /// has no step size, and needs the second figure.
    pub const LEAST_ITERATIONS: u64 = 512;
    pub const LEAST_AVERAGING_ITERATIONS: u64 = 32;
    /// Among costs of very different sizes, averaging can gain a constant trifle for millions of
    /// iterations. From this many on, it must gain what a long default run must.
    pub const CREEPING: u64 = 1 << 13;
    /// The rule's own `f32` bound is good enough while its margin is below this share of the gap.
    pub const NEGLIGIBLE: f64 = 0.05;
    /// Merging labellings gets one part in this many of the slaves' work.
    pub const MERGING_SHARE: u64 = 3;
    /// What it takes for each clique of a changed node.
    pub const MERGING_WORK: u64 = 500;
    /// Up to this many nodes, every labelling is merged whatever that takes.
    pub const SMALL_MODEL: usize = 1 << 12;
    /// While merging is too dear, whole labellings are compared every so many iterations.
    pub const COMPARE_EVERY: usize = 5;
}
