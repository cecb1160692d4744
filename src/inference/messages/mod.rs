//! Loopy belief propagation, clique by clique, forwards and backwards along the strips.
//!
//! A node's belief is always its unary weights times the messages from its cliques, up to a scale
//! that is accounted for. Floors only raise it. That is all that `bounds` relies on, so the bounds
//! hold wherever the messages stop.

mod bounds;
mod cliques;
mod listing;
mod pairs;
mod product;

use std::ops::Range;

use self::cliques::Cliques;
use self::pairs::{Pair, Pairs};
use super::exact::rows;
use super::query::{check_wanted, check_working_memory};
use crate::base::arrays::{PIECE, map_each};
use crate::base::error::Result;
use crate::base::memory::{check_fits, zeroed};
use crate::base::number::{Sum, least};
use crate::base::threads::Interrupt;
use crate::model::Model;
use crate::network::sums::{Meter, SumProduct};

/// No message is below this, so that it can be divided out again, and fits an `f32`.
const LEAST_MESSAGE: f64 = 1e-30;
/// The sweeps end when a message changes by this little on average, beyond which images come no
/// closer to the truth, or when they are this many, or have taken this much work.
const TOLERANCE: f64 = 3e-3;
const MAX_SWEEPS: usize = 60;
const MAX_WORK: u64 = 1 << 34;
/// Many small changes at one node add up, so the average is over at most this many for each node.
const MOST_DEGREE: usize = 6;
/// The nodes are cut into at most this many bands, of at least that many nodes, for the threads.
const BANDS: usize = 16;
const LEAST_BAND: usize = 1 << 10;

/// Compiles an expression for each small width too, with rows that stay in registers.
macro_rules! with_rows {
    ($width:expr, |$row:ident| $body:expr) => {
        with_rows!($width, [2, 3, 4], |$row| $body)
    };
    ($width:expr, [$($small:literal),+], |$row:ident| $body:expr) => {
        match $width {
            $($small => {
                let $row = |fill| [fill; $small];
                $body
            })+
            width => {
                let $row = |fill| vec![fill; width];
                $body
            }
        }
    };
}
pub(super) use with_rows;

/// Some cliques of one term, and their messages.
enum Group<'a> {
    Pairs(Pairs<'a>),
    Cliques(Cliques<'a>),
}

pub struct Messages<'a> {
    model: &'a Model,
    /// A row for each node, in no particular scale.
    beliefs: Vec<f64>,
    /// The logarithm of all that the beliefs have been divided by.
    log_scale: Sum,
    /// The number of cliques at each node.
    pub degrees: Vec<u32>,
    /// The cliques within each band of nodes, and last those that cross bands, each group with the
    /// index of its term. There is none if there was no time to make them.
    bands: Vec<Vec<(usize, Group<'a>)>>,
    band_nodes: usize,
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
            for_each_row(rows, width, first, interrupt, |node, row| {
                shifts.add(-weigh_unary(model, node, row))
            })?;
            Ok(shifts)
        });
        let mut log_scale = shifts.into_iter().collect::<Result<Sum>>()?;
        log_scale.add(-model.constant);
        let (degrees, bands) = (zeroed("the messages", count)?, Vec::new());
        let mut messages = Self { model, beliefs, log_scale, degrees, bands, band_nodes };
        messages.bands = match messages.group(interrupt) {
            Err(_) if interrupt.is_due() => Vec::new(),
            bands => bands?,
        };
        check_working_memory(model)?;
        Ok(messages)
    }

    /// Sorts the cliques into bands, and counts the degrees. It fails once `interrupt` is due.
    fn group(&mut self, interrupt: &Interrupt) -> Result<Vec<Vec<(usize, Group<'a>)>>> {
        let (model, shift) = (self.model, self.band_nodes.trailing_zeros());
        let crossing = model.node_count().div_ceil(self.band_nodes);
        let cliques: usize = model.terms.iter().map(|term| term.cliques.count()).sum();
        check_fits("the messages", (3 * cliques * size_of::<Pair>()) as f64)?;
        let mut band_of = |members: &[u32]| {
            members.iter().for_each(|&node| self.degrees[node as usize] += 1);
            let band = members.first().map_or(0, |node| node >> shift);
            if members.iter().all(|node| node >> shift == band) { band as usize } else { crossing }
        };
        let mut bands = vec![Vec::new(); crossing + 1];
        for (index, term) in model.terms.iter().enumerate() {
            let mut own = vec![(Vec::new(), Vec::new()); crossing + 1];
            let (count, piece) = (term.cliques.count(), term.cliques.piece());
            for piece in (0..count).step_by(piece).map(|first| first..count.min(first + piece)) {
                interrupt.check()?;
                match Pairs::can_hold(term) {
                    true => term.cliques.for_each_of_size(piece, |clique, [a, b]| {
                        if term.weights.at(clique) != 0.0 {
                            own[band_of(&[a, b])].0.push([a, b, clique as u32]);
                        }
                    }),
                    false => term.cliques.for_each(piece, |clique, members| {
                        if term.weights.at(clique) != 0.0 {
                            own[band_of(members)].1.push(clique as u32);
                        }
                    }),
                }
            }
            let own = bands.iter_mut().zip(own).filter(|(_, own)| own.0.len() + own.1.len() > 0);
            own.for_each(|(band, (pairs, cliques))| band.push((index, pairs, cliques)));
        }
        let group = |(index, pairs, cliques): (usize, Vec<Pair>, Vec<u32>)| {
            let term = &*model.terms[index];
            Ok(match pairs.is_empty() {
                true => (index, Group::Cliques(Cliques::new(term, cliques, interrupt)?)),
                false => (index, Group::Pairs(Pairs::new(term, pairs, interrupt)?)),
            })
        };
        map_each(bands, |band| band.into_iter().map(group).collect()).into_iter().collect()
    }

    /// Sweeps until the messages settle, and says whether they did.
    pub fn propagate(&mut self, interrupt: &Interrupt) -> bool {
        let (width, mut work) = (self.model.labels(), 0);
        let most_sent = MOST_DEGREE * self.model.present_nodes();
        let Some((crossing, bands)) = self.bands.split_last_mut() else { return false };
        for backwards in (0..MAX_SWEEPS).map(|sweep| sweep % 2 == 1) {
            let pass = |groups: &mut [(usize, Group)], beliefs: &mut [f64], first: usize| {
                let (meter, (log_scale, change, sent)) =
                    (Meter::new(interrupt, u64::MAX), Default::default());
                let mut pass =
                    Pass { beliefs, first, width, backwards, log_scale, change, sent, meter };
                let _ = in_turn(0..groups.len(), backwards).try_for_each(|at| {
                    match &mut groups[at].1 {
                        Group::Pairs(pairs) => pairs.sweep(&mut pass),
                        Group::Cliques(cliques) => cliques.sweep(&mut pass),
                    }
                });
                (pass.log_scale, pass.change, pass.sent, pass.meter.spent())
            };
            let bands = bands.iter_mut().zip(self.beliefs.chunks_mut(self.band_nodes * width));
            let mut passes = map_each(bands.enumerate(), |(band, (groups, beliefs))| {
                pass(groups, beliefs, band * self.band_nodes)
            });
            passes.push(pass(crossing, &mut self.beliefs, 0));
            passes.iter().for_each(|pass| self.log_scale.merge(pass.0));
            work += passes.iter().map(|pass| pass.3).sum::<u64>();
            let sent = passes.iter().map(|pass| pass.2).sum::<usize>().min(most_sent);
            let has_settled =
                passes.iter().map(|pass| pass.1).sum::<f64>() <= TOLERANCE * sent as f64;
            if has_settled || work > MAX_WORK || interrupt.is_due() {
                return has_settled && !interrupt.is_due();
            }
        }
        false
    }
}

/// Visits the rows of the nodes from `first` on, unless the caller asks to stop.
#[inline]
fn for_each_row(
    rows: &mut [f64],
    width: usize,
    first: u32,
    interrupt: &Interrupt,
    mut visit: impl FnMut(u32, &mut [f64]),
) -> Result<()> {
    let mut nodes = first..;
    for piece in rows.chunks_mut(PIECE.next_multiple_of(width)) {
        check_wanted(interrupt)?;
        piece.chunks_exact_mut(width).zip(&mut nodes).for_each(|(row, node)| visit(node, row));
    }
    Ok(())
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
pub struct Pass<'a> {
    beliefs: &'a mut [f64],
    first: usize,
    width: usize,
    backwards: bool,
    /// The logarithm of all that it has divided the beliefs by.
    log_scale: Sum,
    /// How far its messages have moved in all, and their number.
    change: f64,
    sent: usize,
    meter: Meter<'a>,
}

impl Pass<'_> {
    fn belief(&mut self, node: u32) -> &mut [f64] {
        &mut self.beliefs[(node as usize - self.first) * self.width..][..self.width]
    }
}
