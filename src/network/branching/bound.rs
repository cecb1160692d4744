//! A bound for a small pairwise network that is cheap to bring up to date after a branch.
//!
//! Costs are scaled and rounded down to integers, so all arithmetic is exact and runs on vectors.
//! Tables never change. A subproblem is its labels in play and one message from each table to each
//! of its nodes, and only the messages that a change touches are computed again.

use crate::network::support::{Lists, Meter, Metered};
use crate::network::tables::Network;

const LANES: usize = 8;
type Lanes = [i32; LANES];

/// A node's labels in play are the bits of one word.
pub const MOST_LABELS: usize = 64;
/// Costs and messages are at most this in size. The sum of a node's messages then stays well below
/// `DEAD`, which is the unary cost of a label that is not in play.
const TOP: f64 = (1 << 20) as f64;
pub const MOST_NODES: usize = 250;
const DEAD: i32 = 1 << 30;

/// A table as one of its nodes sees it. Places are counted in vectors.
#[derive(Clone, Copy, Default)]
pub struct Side {
    pub other: usize,
    pub factor: usize,
    /// The table, with a row for each label of the other node.
    table: usize,
    /// The messages to this node and to the other, and their marks in `stale`.
    messages: [usize; 2],
    marks: [usize; 2],
}

pub struct IntegerNetwork {
    pub scale: f64,
    /// Where each node's unary costs start.
    starts: Vec<usize>,
    pub sides: Lists<Side>,
    tables: Vec<Lanes>,
}

/// The energy is the sum of the tables less their messages, and of the *beliefs*, which are the
/// unaries plus their messages. `floor` is the sum of a lower bound on each of those.
#[derive(Clone, Default)]
pub struct Messages {
    pub floor: i64,
    pub live: Vec<u64>,
    /// The label that had the least belief when each node was last visited.
    pub favourites: Vec<u8>,
    /// The unaries, and then the messages.
    vectors: Vec<Lanes>,
    /// The lower bounds of the beliefs, and then of the tables.
    minima: Vec<i32>,
    /// Whether each message could gain from being computed again.
    stale: Vec<bool>,
}

impl Messages {
    /// Like `clone_from`, which is not derived to reuse memory. Returns the work.
    pub fn copy(&mut self, from: &Self) -> usize {
        self.floor = from.floor;
        self.live.clone_from(&from.live);
        self.favourites.clone_from(&from.favourites);
        self.vectors.clone_from(&from.vectors);
        self.minima.clone_from(&from.minima);
        self.stale.clone_from(&from.stale);
        100 + self.vectors.len()
    }

    #[inline(always)]
    pub fn is_open(&self, node: usize) -> bool {
        !self.live[node].is_power_of_two()
    }
}

/// The places of the ones in a word.
#[inline(always)]
pub fn ones(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        place
    })
}

#[inline(always)]
fn zip_with<const N: usize>(
    to: &mut [Lanes; N],
    from: &[Lanes; N],
    join: impl Fn(i32, i32) -> i32,
) {
    let pairs = to.as_flattened_mut().iter_mut().zip(from.as_flattened());
    pairs.for_each(|(to, &from)| *to = join(*to, from));
}

#[inline(always)]
fn at<const N: usize>(vectors: &[Lanes], start: usize) -> &[Lanes; N] {
    vectors[start..].first_chunk().expect("within the array")
}

impl IntegerNetwork {
    /// The integer form of a normal network, for labellings up to `energy`, and its first messages.
    pub fn new(network: &Network, energy: f64, meter: &mut Meter) -> Metered<(Self, Messages)> {
        let scale = (TOP / energy).log2().floor().clamp(-1000.0, 1000.0).exp2();
        let append =
            |vectors: &mut Vec<Lanes>, costs: &mut dyn ExactSizeIterator<Item = f64>, rest| {
                let start = vectors.len();
                vectors.resize(start + costs.len().div_ceil(LANES), [rest; LANES]);
                let lanes = vectors[start..].as_flattened_mut().iter_mut();
                lanes.zip(costs).for_each(|(lane, cost)| *lane = (scale * cost).min(TOP) as i32);
                start
            };
        let (mut vectors, mut tables, mut sides) = (Vec::new(), Vec::new(), Vec::new());
        let unary = |node| append(&mut vectors, &mut network.unary(node).iter().copied(), DEAD);
        let mut starts: Vec<usize> = network.nodes().map(unary).collect();
        starts.push(vectors.len());
        for factor in network.factors() {
            let (scope, table) = (network.scope(factor), network.table(factor));
            meter.spend(100 + 6 * table.len())?;
            let counts = [0, 1].map(|own| network.label_count(scope[own]));
            let messages =
                counts.map(|count| append(&mut vectors, &mut std::iter::repeat_n(0.0, count), 0));
            for (own, other, steps) in [(0, 1, [counts[1], 1]), (1, 0, [1, counts[1]])] {
                let side = Side {
                    other: scope[other] as usize,
                    factor,
                    table: tables.len(),
                    messages: [messages[own], messages[other]],
                    marks: [2 * factor + own, 2 * factor + other],
                };
                sides.push((scope[own] as usize, side));
                for row in 0..counts[other] {
                    let cost = |label| table[label * steps[0] + row * steps[1]];
                    append(&mut tables, &mut (0..counts[own]).map(cost), TOP as i32);
                }
            }
        }
        let (nodes, factors) = (network.node_count(), network.factors().len());
        let messages = Messages {
            floor: 0,
            live: network
                .nodes()
                .map(|node| u64::MAX >> (64 - network.label_count(node)))
                .collect(),
            favourites: vec![0; nodes],
            vectors,
            minima: vec![0; nodes + factors],
            stale: vec![true; 2 * factors],
        };
        let sides = Lists::grouped(nodes, sides.iter().copied());
        Ok((Self { scale, starts, sides, tables }, messages))
    }

    /// Keeps only some of a node's labels in play.
    #[inline(always)]
    pub fn restrict(&self, state: &mut Messages, node: usize, kept: u64) {
        let unary = state.vectors[self.starts[node]..].as_flattened_mut();
        ones(state.live[node] & !kept).for_each(|label| unary[label] = DEAD);
        state.live[node] &= kept;
        for side in &self.sides[node] {
            state.stale[side.marks[1]] |= state.is_open(side.other);
        }
    }

    /// One pass of min-marginal averaging over the nodes, which also drops the labels that take the
    /// bound to `limit`. Returns whether the bound itself got there.
    #[inline(always)]
    pub fn pass(&self, state: &mut Messages, forward: bool, limit: i64, work: &mut usize) -> bool {
        let count = self.sides.len();
        for step in 0..count {
            let node = if forward { step } else { count - 1 - step };
            // With a known length, a row stays in registers.
            *work += match self.starts[node + 1] - self.starts[node] {
                1 => self.visit::<1>(state, node, forward, limit),
                2 => self.visit::<2>(state, node, forward, limit),
                3 => self.visit::<3>(state, node, forward, limit),
                4 => self.visit::<4>(state, node, forward, limit),
                5 => self.visit::<5>(state, node, forward, limit),
                6 => self.visit::<6>(state, node, forward, limit),
                7 => self.visit::<7>(state, node, forward, limit),
                _ => self.visit::<8>(state, node, forward, limit),
            };
            if state.floor >= limit {
                return true;
            }
        }
        false
    }

    /// Gathers a node's belief, and shares it among the tables that the pass has yet to reach.
    /// Returns the work.
    #[inline(always)]
    fn visit<const N: usize>(
        &self,
        state: &mut Messages,
        node: usize,
        forward: bool,
        limit: i64,
    ) -> usize {
        let sides = &self.sides[node];
        let mut belief: [Lanes; N] = *at(&state.vectors, self.starts[node]);
        let (mut work, mut counts) = (20 + 8 * N, [0, 0]);
        for side in sides {
            if std::mem::take(&mut state.stale[side.marks[0]]) {
                work += self.gather::<N>(state, side);
            }
            zip_with(&mut belief, at(&state.vectors, side.messages[0]), |sum, cost| sum + cost);
            counts[usize::from((side.other > node) == forward)] +=
                i32::from(state.is_open(side.other));
        }
        let lowest = belief.as_flattened().iter().copied().min().unwrap_or(0);
        state.floor += i64::from(lowest - std::mem::replace(&mut state.minima[node], lowest));
        if state.floor >= limit || !state.is_open(node) {
            return work + sides.len() * (1 + N / 2);
        }
        let gap = (limit - state.floor).min(i64::from(DEAD / 2)) as i32;
        let (mut kept, mut favourite) = (0, 0);
        for label in ones(state.live[node]) {
            let excess = belief.as_flattened()[label] - lowest;
            kept |= u64::from(excess < gap) << label;
            favourite = if excess == 0 { label } else { favourite };
        }
        state.favourites[node] = favourite as u8;
        if kept != state.live[node] {
            self.restrict(state, node, kept);
        }
        let part = 1024 / counts[0].max(counts[1]).max(1);
        let lanes = belief.as_flattened_mut().iter_mut();
        lanes.for_each(|cost| *cost = ((*cost - lowest).min(TOP as i32) * part) >> 10);
        for side in sides.iter().filter(|side| (side.other > node) == forward) {
            if state.is_open(side.other) && state.is_open(node) {
                let message =
                    state.vectors[side.messages[0]..].first_chunk_mut().expect("in the array");
                zip_with(message, &belief, |cost, share| cost - share);
                state.stale[side.marks[1]] = true;
            }
        }
        work + sides.len() * (3 + N)
    }

    /// Sets a message to its table's min-marginal, less a constant that keeps it small.
    #[inline(always)]
    fn gather<const N: usize>(&self, state: &mut Messages, side: &Side) -> usize {
        let (rows, _) = self.tables[side.table..].as_chunks::<N>();
        let taken = state.vectors[side.messages[1]..].as_flattened();
        let mut message = [[i32::MAX; LANES]; N];
        for label in ones(state.live[side.other]) {
            let taken = taken[label];
            zip_with(&mut message, &rows[label], |low, cost| low.min(cost - taken));
        }
        let shift = message[0][0];
        message.as_flattened_mut().iter_mut().for_each(|cost| *cost -= shift);
        state.vectors[side.messages[0]..][..N].copy_from_slice(&message);
        let minimum = &mut state.minima[self.sides.len() + side.factor];
        state.floor += i64::from(shift - std::mem::replace(minimum, shift));
        15 + state.live[side.other].count_ones() as usize * (2 + N) / 3
    }
}
