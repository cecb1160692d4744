//! Cliques of two nodes, in batches that fill a vector.
//!
//! The pairs of a batch share no node, so updating them at once is the same as one after another.
//! Each lane takes its own run of a term's pairs, so on a grid it still follows a strip.

mod sums;
mod sweep;

use std::array::from_fn;

use super::LEAST_MESSAGE;
use crate::base::error::Result;
use crate::base::memory::{grow, reserved, zeroed};
use crate::base::number::{greater, lesser};
use crate::base::threads::Interrupt;
use crate::model::potential::{Potts, Structure};
use crate::model::term::Term;

const LANES: usize = 8;
/// Beyond this many labels, or bytes of tables that differ, only Potts terms are batched.
const MOST_LABELS: usize = 32;
const MOST_TABLE_BYTES: usize = 1 << 28;
/// The entries of tables and messages between two looks at the interrupt: under a millisecond.
const ENTRIES_AT_ONCE: usize = 1 << 13;

type Lanes<T = f64> = [T; LANES];

/// Two nodes, and the number of their clique.
pub type Pair = [u32; 3];

struct Batch {
    nodes: [Lanes<u32>; 2],
    cliques: Lanes<u32>,
    /// The lanes from this one on repeat the first, and do not count.
    len: usize,
    /// Where its table begins among the weights.
    table: usize,
}

/// Some pairs of one term.
pub struct Pairs<'a> {
    term: &'a Term,
    /// Its table has two entries, for equal and for unequal labels.
    potts: Option<&'a Potts>,
    batches: Vec<Batch>,
    /// Tables of `exp(-cost)`, each divided by its greatest and rounded up.
    weights: Vec<Lanes<f32>>,
    /// For each batch, a row for its first nodes and a row for its second.
    messages: Vec<Lanes<f32>>,
}

impl<'a> Pairs<'a> {
    pub fn can_hold(term: &Term) -> bool {
        let (width, is_potts) =
            (term.domain.labels, matches!(term.structure(), Structure::Potts(_)));
        let tables = if has_one_table(term) { 1 } else { term.cliques.count() };
        term.cliques.size() == Some(2)
            && (is_potts
                || width <= MOST_LABELS
                    && tables * width * width * size_of::<f32>() <= MOST_TABLE_BYTES)
    }

    /// It fails once `interrupt` is due.
    pub fn new(term: &'a Term, pairs: Vec<Pair>, interrupt: &Interrupt) -> Result<Self> {
        let potts = match term.structure() {
            Structure::Potts(potts) => Some(potts),
            _ => None,
        };
        let mut batches = deal(pairs, interrupt)?;
        let messages = zeroed("the messages", batches.len() * 2 * term.domain.labels)?;
        let mut pairs = Self { term, potts, batches: Vec::new(), weights: Vec::new(), messages };
        let (entries, tables) =
            (pairs.entries(), if has_one_table(term) { 1 } else { batches.len() });
        pairs.weights = reserved("the messages", tables * entries)?;
        let (mut costs, mut earlier) = (vec![[0.0; LANES]; entries], Vec::new());
        for piece in batches[..tables].chunks_mut(pairs.piece()) {
            interrupt.check()?;
            for batch in piece {
                let least = pairs.tabulate(batch, &mut costs);
                if costs != earlier {
                    let weigh = |costs: &Lanes| from_fn(|lane| weight(costs[lane] - least[lane]));
                    pairs.weights.extend(costs.iter().map(weigh));
                    earlier.clone_from(&costs);
                }
                batch.table = pairs.weights.len() - entries;
            }
        }
        for piece in interrupt.pieces(pairs.messages.len()) {
            pairs.messages[piece?].fill([1.0; LANES]);
        }
        Ok(Self { batches, ..pairs })
    }

    fn entries(&self) -> usize {
        if self.potts.is_some() { 2 } else { self.term.domain.labels.pow(2) }
    }

    /// The entries of a batch's table and messages.
    fn batch_entries(&self) -> usize {
        self.entries() + 2 * self.term.domain.labels
    }

    /// The batches between two looks at the interrupt.
    fn piece(&self) -> usize {
        ENTRIES_AT_ONCE.div_ceil(self.batch_entries())
    }

    /// Writes a batch's weighted costs, and returns the least.
    #[inline(always)]
    fn tabulate(&self, batch: &Batch, costs: &mut [Lanes]) -> Lanes {
        let (term, width) = (self.term, self.term.domain.labels);
        for (lane, clique) in batch.cliques.into_iter().map(|at| at as usize).enumerate() {
            if let Some(potts) = self.potts {
                costs[1][lane] = term.weights.at(clique) * potts.penalty.at(clique);
                continue;
            }
            let members = [batch.nodes[0][lane], batch.nodes[1][lane]];
            let counts = members.map(|node| term.domain.count(node));
            for (a, row) in costs.chunks_mut(width).enumerate() {
                for (b, cost) in row.iter_mut().enumerate() {
                    cost[lane] = match a < counts[0] && b < counts[1] {
                        true => term.cost(clique, &members, &[a as u32, b as u32]),
                        false => f64::INFINITY,
                    };
                }
            }
        }
        costs.iter().fold([f64::MAX; LANES], |least, &costs| each(least, costs, lesser))
    }
}

fn has_one_table(term: &Term) -> bool {
    term.is_uniform() && !term.domain.is_ragged()
}

/// No less than `exp(-cost)`, for a cost that is not negative.
fn weight(cost: f64) -> f32 {
    match cost {
        0.0 => 1.0,
        f64::INFINITY => 0.0,
        _ => (greater((-cost).exp(), LEAST_MESSAGE) as f32).next_up().min(1.0),
    }
}

/// Cuts the pairs into a run for each lane. Those that would meet another are dealt again.
fn deal(mut pairs: Vec<Pair>, interrupt: &Interrupt) -> Result<Vec<Batch>> {
    let mut batches = Vec::new();
    while !pairs.is_empty() {
        let (run, mut left) = (pairs.len().div_ceil(LANES), Vec::new());
        grow("the messages", &mut batches, run, size_of::<Batch>())?;
        for piece in interrupt.pieces(run) {
            for first in piece? {
                let [a, b, clique] = pairs[first].map(|number| [number; LANES]);
                let mut batch = Batch { nodes: [a, b], cliques: clique, len: 1, table: 0 };
                // Pairs usually come in the order of their nodes, which spares the search.
                let mut last = a[0].max(b[0]);
                for &[a, b, clique] in pairs[first..].iter().step_by(run).skip(1) {
                    let held = batch.nodes.as_flattened();
                    if a.min(b) <= last && (held.contains(&a) || held.contains(&b)) {
                        left.push([a, b, clique]);
                        continue;
                    }
                    let lane = batch.len;
                    (batch.nodes[0][lane], batch.nodes[1][lane], batch.cliques[lane]) =
                        (a, b, clique);
                    (batch.len, last) = (lane + 1, last.max(a).max(b));
                }
                batches.push(batch);
            }
        }
        pairs = left;
    }
    Ok(batches)
}

impl Batch {
    /// `values` in the lanes that count, and `other` in the rest.
    #[inline(always)]
    fn counted(&self, mut values: Lanes, other: f64) -> Lanes {
        if self.len < LANES {
            values[self.len..].fill(other);
        }
        values
    }
}

#[inline(always)]
fn each<A: Copy, B: Copy>(a: Lanes<A>, b: Lanes<B>, job: impl Fn(A, B) -> f64) -> Lanes {
    let mut results = [0.0; LANES];
    for lane in 0..LANES {
        results[lane] = job(a[lane], b[lane]);
    }
    results
}
