//! Large `LabelCosts` and `AllDifferent` cliques, which are sums of one term for each label.
//!
//! Minimising label costs is facility location, which is NP-hard. So each label's term is a slave of
//! its own, with a message to each variable, and a call improves those label by label. The best
//! messages give the value of the usual linear program: a variable takes a label only as far as the
//! label is open, or labels are matched.

use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::matching::separate;
use super::usage::{Minorant, Usage};
use super::{GlobalFactors, Purpose, Rows};
use crate::base::error::Result;
use crate::base::memory;
use crate::base::number::{Sum, cheapest, greater, lesser};
use crate::base::threads::Interrupt;
use crate::kernel::{Real, zip};
use crate::model::nodes::Label;
use crate::model::potential::Structure;
use crate::slave::chain::Source;
use crate::slave::tuning::{COOLING, FIRST_SWEEPS, LARGEST_GAIN};
use crate::slave::{Action, Batch, Direction, Offset, Site, Slaves};

const WHAT: &str = "the messages of label costs";
/// Entries between two looks at the interrupt: about a millisecond.
const LOOK_EVERY: usize = 1 << 18;

/// The factors of one family. Copies share their messages, so that a certificate in double
/// precision sees those that single precision found.
#[derive(Clone)]
pub struct LabelFactors {
    source: Source,
    factors: Arc<Vec<Factor>>,
}

struct Factor {
    clique: usize,
    first_variable: usize,
    size: usize,
    state: RwLock<State>,
}

/// Arrays have a row for each label, so that a label's update runs on vectors of variables.
struct State {
    messages: Vec<f32>,
    minorants: Vec<Minorant>,
    saved: (Vec<f32>, Vec<Minorant>),
    /// The multipliers, and for each label the least cost among the later ones.
    costs: Vec<f32>,
    later: Vec<f32>,
    disagreement: f64,
    is_cold: bool,
}

impl Factor {
    fn read(&self) -> RwLockReadGuard<'_, State> {
        self.state.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, State> {
        self.state.write().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline(always)]
    fn message(&self, state: &State, variable: usize, label: usize) -> f64 {
        f64::from(state.messages[label * self.size + variable]) * state.minorants[label].scale
    }
}

/// The soft minimum of the kernels, for a width of `temperature`.
#[inline(always)]
fn soft_min(a: f32, b: f32, temperature: f32, bend: f32) -> f32 {
    // The comparison discards the NaN that two infinities give.
    let overlap = greater(0.0, temperature - (a - b).abs());
    lesser(a, b) + overlap * overlap * bend
}

impl LabelFactors {
    /// `factors` holds each one's clique and first variable.
    pub fn new(source: &Source, factors: &[(u32, u32)]) -> Result<Self> {
        let (labels, mut all) = (source.term.domain.labels, Vec::new());
        for &(clique, first_variable) in factors {
            let (clique, size) = (clique as usize, source.term.cliques.size_of(clique as usize));
            memory::grow(WHAT, &mut all, 1, 48 * labels + 16 * (size * labels).min(1 << 10))?;
            let array = || memory::zeroed(WHAT, size * labels);
            let minorants =
                Vec::from_iter((0..labels).map(|label| usage(source, clique, label).idle()));
            let (messages, costs, later) = (array()?, array()?, array()?);
            let saved = (array()?, minorants.clone());
            let state = State {
                messages,
                minorants,
                saved,
                costs,
                later,
                disagreement: 0.0,
                is_cold: true,
            };
            let first_variable = first_variable as usize;
            all.push(Factor { clique, first_variable, size, state: state.into() });
        }
        Ok(Self { source: source.clone(), factors: Arc::new(all) })
    }

    /// Updates each label's messages in turn. It may stop after any of them.
    fn sweep(
        &self,
        factor: &Factor,
        state: &mut State,
        [temperature, cap]: [f32; 2],
        interrupt: &Interrupt,
    ) {
        let (size, labels) = (factor.size, state.minorants.len());
        let bend = if temperature > 0.0 { -0.25 / temperature } else { 0.0 };
        let row = |label: usize| label * size..(label + 1) * size;
        let is_due = |label: usize| {
            label.is_multiple_of(LOOK_EVERY.div_ceil(size)) && label > 0 && interrupt.is_due()
        };
        state.later[row(labels - 1)].fill(f32::INFINITY);
        for label in (1..labels).rev() {
            let (before, after) = state.later.split_at_mut(label * size);
            let own = state.costs[row(label)].iter().zip(&state.messages[row(label)]);
            for ((to, &later), (cost, message)) in
                before[row(label - 1)].iter_mut().zip(&*after).zip(own)
            {
                *to = soft_min(later, cost + message, temperature, bend);
            }
            if is_due(label) {
                return;
            }
        }
        let mut earlier = vec![f32::INFINITY; size];
        for label in (0..labels).take_while(|&label| !is_due(label)) {
            let (costs, gains) = (&state.costs[row(label)], &mut state.later[row(label)]);
            let usage = usage(&self.source, factor.clique, label);
            let most = if let Usage::Costs(fee) = usage {
                cap + f32::of(fee.abs().min(1e27))
            } else {
                cap
            };
            for ((gain, &earlier), &cost) in gains.iter_mut().zip(&earlier).zip(costs) {
                let other = soft_min(earlier, *gain, temperature, bend);
                *gain = if cost < f32::INFINITY { lesser(other - cost, most) } else { -cost };
            }
            let messages = &mut state.messages[row(label)];
            state.minorants[label] =
                usage.update(gains, temperature, state.minorants[label], messages);
            for ((earlier, cost), message) in earlier.iter_mut().zip(costs).zip(&*messages) {
                *earlier = soft_min(*earlier, cost + message, temperature, bend);
            }
        }
    }

    /// Each variable's cheapest label, with the messages.
    fn choices(factor: &Factor, state: &State) -> Vec<Label> {
        let (mut leasts, mut choices) = (vec![f32::INFINITY; factor.size], vec![0; factor.size]);
        let rows = state.costs.chunks(factor.size).zip(state.messages.chunks(factor.size));
        for ((costs, messages), label) in rows.zip(0..) {
            let offers = costs.iter().zip(messages).map(|(cost, message)| cost + message);
            for ((least, choice), offer) in leasts.iter_mut().zip(&mut choices).zip(offers) {
                *choice = if offer < *least { label } else { *choice };
                *least = lesser(*least, offer);
            }
        }
        choices
    }

    fn excess_of(&self, factor: &Factor, state: &State, labels: &[Label]) -> f64 {
        let (term, mut buffer) = (&self.source.term, Vec::new());
        let members = term.cliques.members(factor.clique, &mut buffer);
        let cost = self.source.factor * term.cost(factor.clique, members, labels);
        let charged =
            labels.iter().enumerate().map(|(at, &label)| factor.message(state, at, label as usize));
        let charged: f64 =
            charged.chain(state.minorants.iter().map(|minorant| minorant.constant)).sum();
        if cost < f64::INFINITY { cost - charged } else { cost }
    }
}

/// What a label costs a clique, as kernels see it.
fn usage(source: &Source, clique: usize, label: usize) -> Usage {
    match source.term.structure() {
        Structure::LabelCosts(it) => {
            Usage::Costs(source.scaled(clique, it.costs.row(clique)[label]))
        }
        Structure::AllDifferent(it) if it.free != Some(label as Label) => Usage::AtMostOnce,
        _ => Usage::Costs(0.0),
    }
}

impl GlobalFactors for LabelFactors {
    fn send(&self, index: usize, rows: Rows, purpose: Purpose, interrupt: &Interrupt) -> Offset {
        let factor = &self.factors[index];
        let (temperature, cap) = match purpose {
            Purpose::Shared { temperature, cap } => (temperature, cap),
            Purpose::Decisive => (0.0, LARGEST_GAIN),
            // The multipliers were averaged with the messages as they are.
            Purpose::Rounding { .. } => return self.total(index),
        };
        let (mut state, labels) = (factor.write(), self.source.term.domain.labels);
        for (variable, row) in rows.all().enumerate() {
            if (variable + 1).is_multiple_of(LOOK_EVERY.div_ceil(labels)) && interrupt.is_due() {
                drop(state);
                return self.total(index);
            }
            let column = state.costs[variable..].iter_mut().step_by(factor.size);
            column.zip(row).for_each(|(to, &cost)| *to = cost);
        }
        if std::mem::take(&mut state.is_cold) && matches!(purpose, Purpose::Decisive) {
            for sweep in (0..FIRST_SWEEPS).take_while(|_| !interrupt.is_due()) {
                self.sweep(factor, &mut state, [COOLING.powi(sweep), cap], interrupt);
            }
        }
        self.sweep(factor, &mut state, [temperature, cap], interrupt);
        if temperature == 0.0 {
            state.disagreement = self.excess_of(factor, &state, &Self::choices(factor, &state));
        }
        drop(state);
        self.total(index)
    }

    fn total(&self, index: usize) -> Offset {
        let (factor, source) = (&self.factors[index], &self.source);
        let (state, floor) = (factor.read(), source.factor * source.term.span(factor.clique).least);
        let constants = || state.minorants.iter().map(|minorant| minorant.constant).chain([-floor]);
        Offset {
            sum: Sum::from_iter(constants()).value(),
            magnitude: constants().map(f64::abs).sum(),
        }
    }

    fn excess(&self, index: usize, labels: &[Label]) -> f64 {
        self.excess_of(&self.factors[index], &self.factors[index].read(), labels)
    }

    fn is_iterative(&self) -> bool {
        true
    }

    fn disagreement(&self, index: usize) -> f64 {
        self.factors[index].read().disagreement
    }

    fn repair(&self, index: usize, rows: Rows, labels: &mut [Label]) {
        let Structure::AllDifferent(it) = self.source.term.structure() else { return };
        let (factor, state) = (&self.factors[index], self.factors[index].read());
        let cost = |at: usize, label: usize| {
            rows.get(at)[label] + factor.message(&state, at, label) as f32
        };
        separate(labels, state.minorants.len(), it.free, cost);
    }

    fn save(&self) {
        for mut state in self.factors.iter().map(Factor::write) {
            let State { messages, minorants, saved, .. } = &mut *state;
            saved.0.copy_from_slice(messages);
            saved.1.copy_from_slice(minorants);
        }
    }

    fn restore(&self) {
        for mut state in self.factors.iter().map(Factor::write) {
            let State { messages, minorants, saved, .. } = &mut *state;
            std::mem::swap(messages, &mut saved.0);
            std::mem::swap(minorants, &mut saved.1);
        }
    }
}

impl<T: Real> Slaves<T> for LabelFactors {
    fn cell_len(&self, _site: &Site) -> usize {
        self.source.vectors.stride
    }

    fn end_len(&self) -> usize {
        0
    }

    fn scratch_len(&self) -> usize {
        0
    }

    fn open(&self, _direction: Direction, _cell: &mut [T]) {}

    fn run(&self, batch: Batch<T>) -> Offset {
        let (stride, mut total, mut index) = (self.source.vectors.stride, Offset::default(), 0);
        if matches!(batch.action, Action::Emit | Action::Pass) {
            return total;
        }
        for slots in batch.slots.chunk_by(|a, b| a.site.clique == b.site.clique) {
            let factor = &self.factors[slots[0].site.clique as usize];
            let state = factor.read();
            for slot in slots {
                let variable = slot.site.column as usize - factor.first_variable;
                let at = if batch.action == Action::Gather { index * stride } else { 0 };
                let out = &mut batch.marginals[at..][..stride];
                out.copy_from_slice(&batch.multipliers[index * stride..][..stride]);
                for (label, out) in zip!(0..state.minorants.len(), &mut *out) {
                    *out += T::of(factor.message(&state, variable, label));
                }
                match batch.action {
                    Action::Total => total.add(out[cheapest(out)].into()),
                    Action::Backtrack => batch.labels[index] = cheapest(out) as Label,
                    _ => {}
                }
                index += 1;
            }
        }
        total
    }

    fn work(&self) -> usize {
        // Mostly the variable's share of the sweep over the labels.
        20 + 3 * self.source.term.domain.labels
    }

    fn error(&self) -> f64 {
        0.0
    }

    fn global_factors(&self) -> Option<&dyn GlobalFactors> {
        Some(self)
    }
}
