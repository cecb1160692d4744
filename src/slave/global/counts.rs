//! Large cardinality cliques, in time `k log k` for `k` nodes.
//!
//! Between passes a factor is solved whole, and gives each variable a message for the counted label.

use std::array::from_fn;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use super::ranking::Ranking;
use super::{GlobalFactors, Purpose, Rows};
use crate::base::number::{cheapest, greater, lesser};
use crate::base::threads::Interrupt;
use crate::kernel::{Real, zip};
use crate::model::nodes::Label;
use crate::model::potential::Structure;
use crate::slave::chain::Source;
use crate::slave::{Action, Batch, Direction, Offset, Site, Slaves};

/// Every row is a multiple of this long, which lets the compiler use vectors.
const QUAD: usize = 4;
/// The message that leaves a variable no choice.
const DECISIVE: f64 = 1e30;
/// A share of a message that single precision just notices.
const LEANING: f64 = 1e-6;

/// A number that the threads of one pass write in turn, and those of a later pass read.
#[derive(Default)]
struct AtomicF64(AtomicU64);

impl AtomicF64 {
    #[inline(always)]
    fn get(&self) -> f64 {
        f64::from_bits(self.0.load(Ordering::Relaxed))
    }

    #[inline(always)]
    fn set(&self, value: f64) {
        self.0.store(value.to_bits(), Ordering::Relaxed);
    }
}

/// The cardinality factors of one family.
pub struct CountFactors {
    source: Source,
    label: usize,
    /// A row that is 1 at the label.
    marks: Vec<[u32; QUAD]>,
    /// Each factor's clique and its first variable.
    factors: Vec<(u32, u32)>,
    /// For each variable: its message, and its lead at the last total.
    messages: Vec<AtomicF64>,
    leads: Vec<AtomicF64>,
    /// For each factor, the least that its clique can cost once the messages are refunded.
    floors: Vec<AtomicF64>,
}

impl CountFactors {
    pub fn new(source: &Source, label: Label, factors: &[(u32, u32)]) -> Self {
        let variables =
            factors.iter().map(|factor| source.term.cliques.size_of(factor.0 as usize)).sum();
        let cells = |len| (0..len).map(|_| AtomicF64::default()).collect();
        Self {
            source: source.clone(),
            label: label as usize,
            marks: (0..source.vectors.stride / QUAD)
                .map(|at| from_fn(|i| u32::from(at * QUAD + i == label as usize)))
                .collect(),
            factors: factors.to_vec(),
            messages: cells(variables),
            leads: cells(variables),
            floors: cells(factors.len()),
        }
    }

    fn variables(&self, factor: usize) -> Range<usize> {
        let end = self.factors.get(factor + 1).map_or(self.messages.len(), |next| next.1 as usize);
        self.factors[factor].1 as usize..end
    }

    /// A factor's cost for each count, less its floor.
    fn costs(&self, factor: usize) -> impl Fn(usize) -> f64 {
        let (source, clique) = (&self.source, self.factors[factor].0 as usize);
        let Structure::Count(cardinality) = source.term.structure() else {
            unreachable!("only counts have factors")
        };
        let floor = source.factor * source.term.span(clique).least;
        let (row, weight) = (cardinality.costs.row(clique), source.term.weights.at(clique));
        move |count| source.factor * (weight * row[count]) - floor
    }

    /// The costs of the counted label and of the best other one.
    #[inline(always)]
    fn choices<T: Real>(&self, row: &[T]) -> (f64, f64) {
        let mut others = [T::INFINITY; QUAD];
        for (costs, marks) in zip!(row.as_chunks::<QUAD>().0, &self.marks) {
            others =
                from_fn(|i| lesser(others[i], if marks[i] == 0 { costs[i] } else { T::INFINITY }));
        }
        let other = lesser(lesser(others[0], others[1]), lesser(others[2], others[3]));
        (row[self.label].into(), other.into())
    }

    fn store(
        &self,
        factor: usize,
        ranking: Ranking,
        message: impl Fn(&Ranking) -> Vec<f64>,
    ) -> Offset {
        let (cells, minimum) = (&self.messages[self.variables(factor)], ranking.minimum());
        cells.iter().for_each(|cell| cell.set(0.0));
        let mut floor = ranking.cost();
        if minimum < f64::INFINITY {
            for ((place, takes), message) in zip!(ranking.minimiser(), message(&ranking)) {
                cells[place].set(message);
                floor -= if takes { message } else { 0.0 };
            }
        }
        self.floors[factor].set(floor);
        Offset { sum: minimum, magnitude: minimum }
    }

    /// Writes a variable's min-marginals.
    #[inline(always)]
    fn gather<T: Real>(&self, site: &Site, own: &[T], out: &mut [T]) {
        let message = self.messages[site.column as usize].get();
        // Raising the dearer side keeps an infinite message from meeting an infinite cost.
        let (counted, others) = (T::of(greater(0.0, message)), T::of(greater(0.0, -message)));
        for (out, own, marks) in
            zip!(out.as_chunks_mut::<QUAD>().0, own.as_chunks::<QUAD>().0, &self.marks)
        {
            *out = from_fn(|i| own[i] + if marks[i] == 0 { others } else { counted });
        }
    }
}

impl GlobalFactors for CountFactors {
    fn send(&self, factor: usize, rows: Rows, purpose: Purpose, _: &Interrupt) -> Offset {
        let leads = rows.all().map(|row| self.choices(row)).map(|(counted, other)| counted - other);
        self.store(factor, Ranking::new(leads, self.costs(factor)), |ranking| match purpose {
            Purpose::Decisive => {
                ranking.minimiser().map(|node| if node.1 { -DECISIVE } else { DECISIVE }).collect()
            }
            Purpose::Rounding { cap } => {
                zip!(ranking.shared_messages(cap.into()), ranking.minimiser())
                    .map(|(message, node)| {
                        message + (1.0 + message.abs()) * if node.1 { -LEANING } else { LEANING }
                    })
                    .collect()
            }
            Purpose::Shared { temperature, cap } => {
                let mut messages = ranking.shared_messages(cap.into());
                if temperature > 0.0 {
                    let shift = ranking.smoothing(&messages, temperature.into());
                    messages.iter_mut().for_each(|message| *message += shift);
                }
                messages
            }
        })
    }

    fn total(&self, factor: usize) -> Offset {
        let leads = self.leads[self.variables(factor)].iter().map(AtomicF64::get);
        self.store(factor, Ranking::new(leads, self.costs(factor)), Ranking::exact_messages)
    }

    fn excess(&self, factor: usize, labels: &[Label]) -> f64 {
        let takers = zip!(labels, &self.messages[self.variables(factor)])
            .filter(|(label, _)| **label as usize == self.label);
        let (count, charged) =
            takers.fold((0, 0.0), |(n, sum), (_, message)| (n + 1, sum + message.get()));
        self.costs(factor)(count) - charged - self.floors[factor].get()
    }
}

impl<T: Real> Slaves<T> for CountFactors {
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
        let (stride, mut total) = (self.source.vectors.stride, Offset::default());
        let variables = zip!(batch.slots, batch.multipliers.chunks_exact(stride));
        match batch.action {
            Action::Emit | Action::Pass => {}
            Action::Gather => zip!(variables, batch.marginals.chunks_exact_mut(stride))
                .for_each(|((slot, own), out)| self.gather(&slot.site, own, out)),
            Action::Total => variables.for_each(|(slot, own)| {
                let (counted, other) = self.choices(own);
                self.leads[slot.site.column as usize].set(counted - other);
                total.add(lesser(counted, other));
            }),
            Action::Backtrack => zip!(variables, batch.labels).for_each(|((slot, own), label)| {
                self.gather(&slot.site, own, &mut batch.marginals[..stride]);
                *label = cheapest(&batch.marginals[..stride]) as Label;
            }),
        }
        total
    }

    fn work(&self) -> usize {
        // Mostly the variable's share of the sorting.
        120 + self.source.vectors.counted_stride()
    }

    fn error(&self) -> f64 {
        0.0
    }

    fn global_factors(&self) -> Option<&dyn GlobalFactors> {
        Some(self)
    }
}
