//! Cliques of any potential, one at a time through their listings.

use super::bounds::{Totals, likeliest, raise};
use super::listing::Listing;
use super::product::LogProduct;
use super::{LEAST_MESSAGE, Messages, Pass, in_turn, normalise};
use crate::base::error::Result;
use crate::base::memory::zeroed;
use crate::base::number::{greater, lesser};
use crate::base::threads::Interrupt;
use crate::model::term::Term;
use crate::network::sums::{Meter, Metered, Semiring, SumProduct};

/// Some cliques of one term, with a message to each of their members.
pub struct Cliques<'a> {
    term: &'a Term,
    cliques: Vec<u32>,
    messages: Vec<f32>,
}

impl<'a> Cliques<'a> {
    /// It fails once `interrupt` is due.
    pub fn new(term: &'a Term, cliques: Vec<u32>, interrupt: &Interrupt) -> Result<Self> {
        let members: usize = cliques.iter().map(|&at| term.cliques.size_of(at as usize)).sum();
        let mut messages = zeroed("the messages", members * term.domain.labels)?;
        for piece in interrupt.pieces(messages.len()) {
            messages[piece?].fill(1.0);
        }
        Ok(Self { term, cliques, messages })
    }

    pub fn sweep(&mut self, pass: &mut Pass) -> Metered {
        let (term, width) = (self.term, pass.width);
        let (mut listing, mut buffer) = (Listing::new(term), Vec::new());
        let (mut inputs, mut sent, mut rest) = (Vec::new(), Vec::new(), &mut self.messages[..]);
        let mut scale = LogProduct::ONE;
        let swept = in_turn(0..self.cliques.len(), pass.backwards).try_for_each(|at| {
            let clique = self.cliques[at] as usize;
            let members = term.cliques.members(clique, &mut buffer);
            let len = members.len() * width;
            let own = match pass.backwards {
                true => rest.split_off_mut(rest.len() - len..),
                false => rest.split_off_mut(..len),
            };
            let (own, is_listed) = (own.expect("one for each"), listing.aim(clique, members));
            pass.meter.spend(listing.work() + 5 * len)?;
            if !is_listed {
                return Ok(());
            }
            inputs.resize(len, 0.0);
            sent.resize(len, 0.0);
            let rows = own.chunks(width).zip(inputs.chunks_mut(width));
            for (&node, (old, input)) in members.iter().zip(rows) {
                let belief = pass.belief(node).iter().zip(old);
                input
                    .iter_mut()
                    .zip(belief)
                    .for_each(|(to, (value, &by))| *to = value / f64::from(by));
                scale.times([normalise(input)]);
            }
            listing.send(term.weights.at(clique), &inputs, width, &mut sent);
            let rows = own.chunks_mut(width).zip(inputs.chunks(width)).zip(sent.chunks(width));
            for (&node, ((stored, input), new)) in members.iter().zip(rows) {
                pass.change += multiply(pass.belief(node), input, new, stored);
            }
            pass.sent += members.len();
            Ok(())
        });
        pass.log_scale.add(scale.ln());
        swept
    }

    pub fn total(&self, all: &Messages, meter: &mut Meter) -> Metered<Totals> {
        let (term, width, mut totals) = (self.term, all.model.labels(), Totals::default());
        let (mut listing, mut buffer, mut rows) = (Listing::new(term), Vec::new(), Vec::new());
        let belief = |node: u32| &all.beliefs[node as usize * width..][..width];
        let mut rest = &self.messages[..];
        for clique in self.cliques.iter().map(|&clique| clique as usize) {
            let members = term.cliques.members(clique, &mut buffer);
            let messages = rest.split_off(..members.len() * width).expect("one for each");
            let (is_listed, weight) = (listing.aim(clique, members), term.weights.at(clique));
            meter.spend(20 * messages.len() + 3 * listing.work())?;
            if !is_listed {
                let span = term.span(clique);
                let labels = members.iter().map(|&node| likeliest(belief(node)));
                let cost = term.cost(clique, members, &Vec::from_iter(labels));
                let cost = if cost < f64::INFINITY { cost } else { span.least };
                totals.lower.add(if span.forbids { f64::NEG_INFINITY } else { -span.most });
                totals.estimate.add(-cost);
                totals.upper.add(-span.least);
                totals.energy.add(cost);
                continue;
            }
            rows.clear();
            members.iter().for_each(|&node| rows.extend_from_slice(belief(node)));
            totals.lower.add(-listing.mean_cost(weight, &rows, width));
            let mut norm = |power: u32, slot| {
                let (mut sums, mut leasts) = (LogProduct::ONE, LogProduct::ONE);
                let own = messages.chunks(width).zip(rows.chunks_mut(width));
                for (&node, (message, row)) in members.iter().zip(own) {
                    leasts.times([tilt(belief(node), message, power, row)]);
                    sums.times([normalise(row)]);
                }
                let (log_mean, cost) = listing.sum(weight * f64::from(power), slot, &rows, width);
                ((sums.ln() + log_mean) / f64::from(power) - leasts.ln(), weight * cost)
            };
            let (estimate, energy) = norm(1, 0);
            let degree = members.iter().fold(1, |most, &node| most.max(all.degrees[node as usize]));
            totals.estimate.add(estimate);
            totals.energy.add(energy);
            totals.upper.add(norm(degree, 1).0);
        }
        Ok(totals)
    }
}

/// Stores a `new` message, and sets a belief to `input` times it. Returns how far it has moved.
fn multiply(belief: &mut [f64], input: &[f64], new: &[f64], stored: &mut [f32]) -> f64 {
    let (scale, mut moved) = (new.iter().copied().fold(f64::MIN_POSITIVE, greater).recip(), 0.0);
    for (((belief, &input), new), stored) in belief.iter_mut().zip(input).zip(new).zip(stored) {
        let new = greater(new * scale, LEAST_MESSAGE) as f32;
        moved += (new - std::mem::replace(stored, new)).abs();
        *belief = SumProduct::times(input, new.into());
    }
    moved.into()
}

/// Sets `row` to a belief over the `power` of a message, whose least entry is scaled to 1.
/// Returns that entry.
fn tilt(belief: &[f64], message: &[f32], power: u32, row: &mut [f64]) -> f64 {
    let least = f64::from(message.iter().copied().fold(1.0, lesser));
    for ((value, &belief), &message) in row.iter_mut().zip(belief).zip(message) {
        *value = SumProduct::times(belief, raise([least / f64::from(message)], power)[0]);
    }
    least
}
