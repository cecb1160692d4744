//! Loopy belief propagation, clique by clique, forwards and backwards along the strips.
//!
//! A node's belief is always its unary weights times the messages from its cliques, up to a scale
//! that is accounted for. Floors only raise it. That is all that `bounds` relies on, so the bounds
//! hold wherever the messages stop.

mod bounds;
mod listing;

use std::ops::Range;

use self::listing::Listing;
use super::exact::rows;
use crate::base::arrays::map_each;
use crate::base::error::Result;
use crate::base::memory::{check_fits, zeroed};
use crate::base::number::{Sum, greater, least};
use crate::base::threads::Interrupt;
use crate::model::Model;
use crate::model::potential::Structure;
use crate::model::term::Term;
use crate::network::sums::{Meter, Metered, Semiring, SumProduct};

/// No message is below this, so that it can be divided out again, and fits an `f32`.
const LEAST_MESSAGE: f64 = 1e-30;
/// The sweeps end when a message changes by this little on average, which on images is a tenth of
/// the method's own error, or when they are this many, or have taken this much work.
const TOLERANCE: f64 = 5e-4;
const MAX_SWEEPS: usize = 60;
const MAX_WORK: u64 = 1 << 34;
/// The nodes are cut into at most this many bands, of at least that many nodes, for the threads.
const BANDS: usize = 16;
const LEAST_BAND: usize = 1 << 13;
/// Pairs between two looks at the interrupt.
const PAIRS_AT_ONCE: usize = 1 << 10;

/// Compiles an expression for each small width too, with rows that stay in registers.
macro_rules! with_rows {
    ($width:expr, |$row:ident| $body:expr) => {
        with_rows!($width, $row, $body, 2 3 4)
    };
    ($width:expr, $row:ident, $body:expr, $($small:literal)+) => {
        match $width {
            $($small => {
                let $row = || [0.0; $small];
                $body
            })+
            width => {
                let $row = || vec![0.0; width];
                $body
            }
        }
    };
}
pub(super) use with_rows;

/// Some cliques of one term, with a message to each of their members.
struct Group<'a> {
    term: &'a Term,
    index: usize,
    /// A Potts term on pairs has only these; every other has only `cliques`.
    pairs: Vec<Pair>,
    cliques: Vec<u32>,
    messages: Vec<f32>,
}

#[derive(Clone, Copy)]
struct Pair {
    nodes: [u32; 2],
    penalty: f64,
    /// The weights of equal and of unequal labels, of which the greater is 1.
    weights: [f32; 2],
}

/// The logarithm of a long product, at the price of few logarithms.
#[derive(Clone, Copy)]
struct LogProduct {
    product: f64,
    log: Sum,
}

impl LogProduct {
    fn new() -> Self {
        Self { product: 1.0, log: Sum::default() }
    }

    /// `factor` must be within 200 decades of 1.
    #[inline(always)]
    fn times(&mut self, factor: f64) {
        self.product *= factor;
        if !(1e-100..1e100).contains(&self.product) {
            self.log.add(std::mem::replace(&mut self.product, 1.0).ln());
        }
    }

    fn value(self) -> f64 {
        self.log.value() + self.product.ln()
    }
}

pub struct Messages<'a> {
    model: &'a Model,
    /// A row for each node, in no particular scale.
    beliefs: Vec<f64>,
    /// The logarithm of all that the beliefs have been divided by.
    log_scale: f64,
    /// The number of cliques at each node.
    pub degrees: Vec<u32>,
    /// The cliques within each band of nodes, and last those that cross bands.
    bands: Vec<Vec<Group<'a>>>,
    band_nodes: usize,
    /// Whether `bands` has every clique.
    is_whole: bool,
}

impl<'a> Messages<'a> {
    /// Starts from the unary costs, of which each node must have a finite one.
    pub fn new(model: &'a Model, interrupt: &Interrupt) -> Result<Self> {
        let (count, width) = (model.node_count(), model.labels());
        let band_nodes = count.div_ceil(BANDS).max(LEAST_BAND).next_power_of_two();
        let mut beliefs = rows(model)?;
        let bands = beliefs.chunks_mut(band_nodes * width).zip((0..).step_by(band_nodes));
        let shifts = map_each(bands, |(rows, first)| {
            let mut shifts = Sum::default();
            for (row, node) in rows.chunks_mut(width).zip(first..) {
                shifts.add(weigh_unary(model, node, row));
            }
            shifts
        });
        let log_scale = -shifts.into_iter().collect::<Sum>().value() - model.constant;
        let degrees = zeroed("the messages", count)?;
        let bands = (0..=count.div_ceil(band_nodes)).map(|_| Vec::new()).collect();
        let mut messages =
            Self { model, beliefs, log_scale, degrees, bands, band_nodes, is_whole: false };
        let memberships: usize = model.terms.iter().map(|term| term.cliques.memberships()).sum();
        check_fits("the messages", memberships as f64 * (24 + 4 * width) as f64)?;
        messages.is_whole = messages.file_cliques(&mut Meter::new(interrupt, u64::MAX)).is_ok();
        Ok(messages)
    }

    fn file_cliques(&mut self, meter: &mut Meter) -> Metered {
        let (shift, crossing) = (self.band_nodes.trailing_zeros(), self.bands.len() - 1);
        for (index, term) in self.model.terms.iter().enumerate() {
            let potts = match term.structure() {
                Structure::Potts(potts) if term.cliques.size() == Some(2) => Some(potts),
                _ => None,
            };
            let mut pair = Pair { nodes: [0; 2], penalty: 0.0, weights: [1.0; 2] };
            let mut file = |clique: usize, members: &[u32]| {
                let weight = term.weights.at(clique);
                if weight == 0.0 {
                    return;
                }
                members.iter().for_each(|&node| self.degrees[node as usize] += 1);
                let band = members.first().map_or(0, |node| node >> shift);
                let is_inside = members.iter().all(|node| node >> shift == band);
                let groups = &mut self.bands[if is_inside { band as usize } else { crossing }];
                if groups.last().is_none_or(|group| group.index != index) {
                    let (pairs, cliques, messages) = Default::default();
                    groups.push(Group { term, index, pairs, cliques, messages });
                }
                let group = groups.last_mut().expect("just made");
                let Some(potts) = potts else { return group.cliques.push(clique as u32) };
                let penalty = weight * potts.penalty.at(clique);
                if penalty != pair.penalty {
                    pair.weights = potts_weights(penalty).map(|at| at.max(LEAST_MESSAGE) as f32);
                }
                pair = Pair { nodes: [members[0], members[1]], penalty, ..pair };
                group.pairs.push(pair);
            };
            let (count, piece) = (term.cliques.count(), term.cliques.piece());
            for first in (0..count).step_by(piece) {
                meter.spend(10 * piece.min(count))?;
                let cliques = first..count.min(first + piece);
                match potts {
                    Some(_) => {
                        term.cliques.for_each_of_size::<2>(cliques, |at, two| file(at, &two))
                    }
                    None => term.cliques.for_each(cliques, &mut file),
                }
            }
        }
        let (width, interrupt) = (self.model.labels(), &*meter);
        let filled = map_each(&mut self.bands, |groups| {
            groups.iter_mut().try_for_each(|group| {
                let sizes = group.cliques.iter().map(|&at| group.term.cliques.size_of(at as usize));
                let len = (2 * group.pairs.len() + sizes.sum::<usize>()) * width;
                interrupt.branch(u64::MAX).spend(len).map(|()| group.messages = vec![1.0; len])
            })
        });
        filled.into_iter().collect()
    }

    /// Sweeps until the messages settle, and says whether they did.
    pub fn propagate(&mut self, interrupt: &Interrupt) -> bool {
        let (width, mut work) = (self.model.labels(), 0);
        let count: usize = self.bands.iter().flatten().map(|group| group.messages.len()).sum();
        for sweep in (0..MAX_SWEEPS).take_while(|_| self.is_whole && !interrupt.is_due()) {
            let pass = |groups: &mut [Group], beliefs: &mut [f64], first: usize| {
                let meter = Meter::new(interrupt, u64::MAX);
                let scale = LogProduct::new();
                let mut pass = Pass { beliefs, first, width, scale, change: 0.0, meter };
                let _ = in_turn(0..groups.len(), sweep % 2 == 1)
                    .try_for_each(|at| pass.update(&mut groups[at], sweep % 2 == 1));
                (pass.scale.value(), pass.change, pass.meter.spent())
            };
            let (crossing, bands) = self.bands.split_last_mut().expect("never empty");
            let bands = bands.iter_mut().zip(self.beliefs.chunks_mut(self.band_nodes * width));
            let mut passes = map_each(bands.enumerate(), |(band, (groups, beliefs))| {
                pass(groups, beliefs, band * self.band_nodes)
            });
            passes.push(pass(crossing, &mut self.beliefs, 0));
            self.log_scale += passes.iter().map(|pass| pass.0).sum::<f64>();
            let change: f64 = passes.iter().map(|pass| pass.1).sum();
            work += passes.iter().map(|pass| pass.2).sum::<u64>();
            let has_settled = change <= TOLERANCE * (count / width) as f64;
            if has_settled || work > MAX_WORK {
                return has_settled;
            }
        }
        false
    }
}

/// Writes the weights of a node's labels, the greatest being 1, and returns that label's cost.
#[inline]
pub fn weigh_unary(model: &Model, node: u32, row: &mut [f64]) -> f64 {
    if model.nodes.is_masked(node) {
        row[0] = 1.0;
        return 0.0;
    }
    model.nodes.write_costs(node, row);
    let shift = least(row);
    row.iter_mut().for_each(|cost| *cost = SumProduct::weight(*cost - shift));
    shift
}

/// The weights of equal and of unequal labels, divided by the greater.
fn potts_weights(penalty: f64) -> [f64; 2] {
    let weight = SumProduct::weight(penalty.abs());
    if penalty < 0.0 { [weight, 1.0] } else { [1.0, weight] }
}

#[inline(always)]
fn in_turn(range: Range<usize>, backwards: bool) -> impl Iterator<Item = usize> {
    let mirror = (range.start + range.end).wrapping_sub(1);
    range.map(move |at| if backwards { mirror - at } else { at })
}

/// Scales a row to the sum 1, and returns the sum that it had.
#[inline(always)]
pub fn normalise(row: &mut [f64]) -> f64 {
    let total = row[1..].iter().fold(row[0], |total, value| total + value);
    let scale = total.recip();
    row.iter_mut().for_each(|value| *value *= scale);
    total
}

/// One sweep over some cliques, whose nodes have the rows of `beliefs` from node `first` on.
struct Pass<'a> {
    beliefs: &'a mut [f64],
    first: usize,
    width: usize,
    scale: LogProduct,
    change: f64,
    meter: Meter<'a>,
}

impl Pass<'_> {
    fn update(&mut self, group: &mut Group, backwards: bool) -> Metered {
        for piece in in_turn(0..group.pairs.len().div_ceil(PAIRS_AT_ONCE), backwards) {
            self.meter.spend(PAIRS_AT_ONCE.min(group.pairs.len()) * (4 + 3 * self.width))?;
            let pairs = piece * PAIRS_AT_ONCE..group.pairs.len().min((piece + 1) * PAIRS_AT_ONCE);
            let pairs = in_turn(pairs, backwards);
            with_rows!(self.width, |row| self.update_pairs(group, pairs, [row(), row()]));
        }
        let (term, width) = (group.term, self.width);
        let (mut listing, mut buffer) = (Listing::new(term), Vec::new());
        let (mut inputs, mut sent, mut rest) = (Vec::new(), Vec::new(), &mut group.messages[..]);
        for at in in_turn(0..group.cliques.len(), backwards) {
            let clique = group.cliques[at] as usize;
            let members = term.cliques.members(clique, &mut buffer);
            let len = members.len() * width;
            let own = match backwards {
                true => rest.split_off_mut(rest.len() - len..),
                false => rest.split_off_mut(..len),
            };
            let (own, is_listed) = (own.expect("one for each"), listing.aim(clique, members));
            self.meter.spend(if is_listed { listing.work() + 5 * len } else { 20 })?;
            if !is_listed {
                continue;
            }
            inputs.resize(len, 0.0);
            sent.resize(len, 0.0);
            for ((&node, old), row) in
                members.iter().zip(own.chunks(width)).zip(inputs.chunks_mut(width))
            {
                self.divide(node, old, row);
            }
            listing.send(term.weights.at(clique), &inputs, width, &mut sent);
            let rows = own.chunks_mut(width).zip(inputs.chunks(width)).zip(sent.chunks(width));
            for (&node, ((old, input), new)) in members.iter().zip(rows) {
                let scale = new.iter().copied().fold(f64::MIN_POSITIVE, greater).recip();
                self.multiply(node, old, input, |label| new[label] * scale);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn update_pairs(
        &mut self,
        group: &mut Group,
        pairs: impl Iterator<Item = usize>,
        mut rows: [impl AsMut<[f64]>; 2],
    ) {
        let [a, b] = rows.each_mut().map(AsMut::as_mut);
        let width = a.len();
        // A local copy stays in registers.
        let (beliefs, meter) = (&mut *self.beliefs, self.meter.branch(0));
        let mut pass = Pass { beliefs, meter, ..*self };
        for at in pairs {
            let Pair { nodes, weights, .. } = group.pairs[at];
            let (equal, unequal) = (f64::from(weights[0]), f64::from(weights[1]));
            let (to_a, to_b) = group.messages[2 * at * width..][..2 * width].split_at_mut(width);
            pass.divide(nodes[0], to_a, a);
            pass.divide(nodes[1], to_b, b);
            pass.multiply(nodes[0], to_a, a, |label| unequal + (equal - unequal) * b[label]);
            pass.multiply(nodes[1], to_b, b, |label| unequal + (equal - unequal) * a[label]);
        }
        (self.scale, self.change) = (pass.scale, pass.change);
    }

    /// Sets `row` to a node's belief without one message.
    #[inline(always)]
    fn divide(&mut self, node: u32, message: &[f32], row: &mut [f64]) {
        let belief = &self.beliefs[(node as usize - self.first) * row.len()..][..row.len()];
        for ((value, belief), &message) in row.iter_mut().zip(belief).zip(message) {
            *value = belief / f64::from(message);
        }
        self.scale.times(normalise(row));
    }

    /// Replaces that message, and sets the belief to `row` times the new one.
    #[inline(always)]
    fn multiply(
        &mut self,
        node: u32,
        message: &mut [f32],
        row: &[f64],
        new: impl Fn(usize) -> f64,
    ) {
        let belief = &mut self.beliefs[(node as usize - self.first) * row.len()..][..row.len()];
        let (message, mut change) = (&mut message[..row.len()], 0.0);
        for label in 0..row.len() {
            let new = greater(new(label), LEAST_MESSAGE) as f32;
            change += (new - std::mem::replace(&mut message[label], new)).abs();
            belief[label] = SumProduct::times(row[label], new.into());
        }
        self.change += f64::from(change);
    }
}
