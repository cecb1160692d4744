//! Large cardinality cliques, in time `k log k` for `k` nodes.
//!
//! A chain's messages would hold a cost for every count. A *hub* has none. It is solved whole
//! between passes, and gives each of its slots, the *spokes*, a price for the counted label that
//! stands in for the messages.

mod ranking;

use std::array::from_fn;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use self::ranking::Ranking;
use super::chain::Source;
use super::{Action, Batch, Direction, Offset, Site, Slaves};
use crate::base::number::{cheapest, greater, lesser};
use crate::kernel::{Real, zip};
use crate::model::nodes::Label;
use crate::model::potential::Structure;

/// Every row is a multiple of this long, which lets the compiler use vectors.
const QUAD: usize = 4;
/// The price that leaves a spoke no choice.
const DECISIVE: f64 = 1e30;
/// A share of a price that single precision just notices.
const LEANING: f64 = 1e-6;

/// What a hub's prices are for.
#[derive(Clone, Copy)]
pub enum Pricing {
    /// All spokes are to be updated at once, with this softness and by at most `cap`.
    Shared { softness: f32, cap: f32 },
    /// The same without softness, but a spoke that would tie leans towards the minimiser.
    Rounding { cap: f32 },
    /// Backtracking is to find a minimiser.
    Decisive,
}

/// A number that the threads of one pass write in turn, and those of a later pass read.
#[derive(Default)]
struct Posted(AtomicU64);

impl Posted {
    #[inline(always)]
    fn get(&self) -> f64 {
        f64::from_bits(self.0.load(Ordering::Relaxed))
    }

    #[inline(always)]
    fn set(&self, value: f64) {
        self.0.store(value.to_bits(), Ordering::Relaxed);
    }
}

/// The hubs of one family. A spoke's site holds the index of its hub as `clique`, and its own
/// among all spokes as `column`.
pub struct Hubs {
    source: Source,
    label: usize,
    /// A row that is 1 at the label.
    marks: Vec<[u32; QUAD]>,
    /// Each hub's clique and its first spoke.
    hubs: Vec<(u32, u32)>,
    /// For each spoke: its price, and its lead at the last total.
    prices: Vec<Posted>,
    leads: Vec<Posted>,
    /// For each hub, the least that its clique can cost once the prices are refunded.
    floors: Vec<Posted>,
}

impl Hubs {
    pub(super) fn new(source: &Source, label: Label, hubs: &[(u32, u32)]) -> Self {
        let spokes = hubs.iter().map(|hub| source.term.cliques.size_of(hub.0 as usize)).sum();
        let posts = |len| (0..len).map(|_| Posted::default()).collect();
        Self {
            source: source.clone(),
            label: label as usize,
            marks: (0..source.vectors.stride / QUAD)
                .map(|at| from_fn(|i| u32::from(at * QUAD + i == label as usize)))
                .collect(),
            hubs: hubs.to_vec(),
            prices: posts(spokes),
            leads: posts(spokes),
            floors: posts(hubs.len()),
        }
    }

    /// Each hub's clique and spokes.
    pub fn all(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        (0..self.hubs.len()).map(|hub| (self.hubs[hub].0 as usize, self.spokes(hub)))
    }

    fn spokes(&self, hub: usize) -> Range<usize> {
        let end = self.hubs.get(hub + 1).map_or(self.prices.len(), |next| next.1 as usize);
        self.hubs[hub].1 as usize..end
    }

    /// A hub's cost for each count, less its floor.
    fn costs(&self, hub: usize) -> impl Fn(usize) -> f64 {
        let (source, clique) = (&self.source, self.hubs[hub].0 as usize);
        let Structure::Count(cardinality) = source.term.structure() else {
            unreachable!("only counts have hubs")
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

    /// Prices a hub, given its spokes' multipliers. Returns what it adds to their totals.
    pub fn price<'a>(
        &self,
        hub: usize,
        rows: impl Iterator<Item = &'a [f32]>,
        pricing: Pricing,
    ) -> Offset {
        let leads = rows.map(|row| self.choices(row)).map(|(counted, other)| counted - other);
        self.post(hub, Ranking::new(leads, self.costs(hub)), |ranking| match pricing {
            Pricing::Decisive => {
                ranking.minimiser().map(|node| if node.1 { -DECISIVE } else { DECISIVE }).collect()
            }
            Pricing::Rounding { cap } => {
                zip!(ranking.shared_prices(cap.into()), ranking.minimiser())
                    .map(|(price, node)| {
                        price + (1.0 + price.abs()) * if node.1 { -LEANING } else { LEANING }
                    })
                    .collect()
            }
            Pricing::Shared { softness, cap } => {
                let mut prices = ranking.shared_prices(cap.into());
                if softness > 0.0 {
                    let shift = ranking.smoothing(&prices, softness.into());
                    prices.iter_mut().for_each(|price| *price += shift);
                }
                prices
            }
        })
    }

    /// What a hub adds to the last totals of its spokes. Gathers then give exact min-marginals.
    pub fn total(&self, hub: usize) -> Offset {
        let leads = self.leads[self.spokes(hub)].iter().map(Posted::get);
        self.post(hub, Ranking::new(leads, self.costs(hub)), Ranking::exact_prices)
    }

    fn post(&self, hub: usize, ranking: Ranking, price: impl Fn(&Ranking) -> Vec<f64>) -> Offset {
        let (posts, minimum) = (&self.prices[self.spokes(hub)], ranking.minimum());
        posts.iter().for_each(|post| post.set(0.0));
        let mut floor = ranking.cost();
        if minimum < f64::INFINITY {
            for ((place, takes), price) in zip!(ranking.minimiser(), price(&ranking)) {
                posts[place].set(price);
                floor -= if takes { price } else { 0.0 };
            }
        }
        self.floors[hub].set(floor);
        Offset { sum: minimum, magnitude: minimum }
    }

    /// What the spokes' `labels` cost a hub beyond its minimum and what the prices have charged.
    pub fn excess(&self, hub: usize, labels: impl Iterator<Item = Label>) -> f64 {
        let takers = zip!(labels, &self.prices[self.spokes(hub)])
            .filter(|(label, _)| *label as usize == self.label);
        let (count, charged) =
            takers.fold((0, 0.0), |(n, sum), (_, price)| (n + 1, sum + price.get()));
        self.costs(hub)(count) - charged - self.floors[hub].get()
    }

    /// Writes a spoke's min-marginals.
    #[inline(always)]
    fn gather<T: Real>(&self, site: &Site, own: &[T], out: &mut [T]) {
        let price = self.prices[site.column as usize].get();
        // Raising the dearer side keeps an infinite price from meeting an infinite cost.
        let (counted, others) = (T::of(greater(0.0, price)), T::of(greater(0.0, -price)));
        for (out, own, marks) in
            zip!(out.as_chunks_mut::<QUAD>().0, own.as_chunks::<QUAD>().0, &self.marks)
        {
            *out = from_fn(|i| own[i] + if marks[i] == 0 { others } else { counted });
        }
    }
}

impl<T: Real> Slaves<T> for Hubs {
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
        let spokes = zip!(batch.slots, batch.multipliers.chunks_exact(stride));
        match batch.action {
            Action::Emit | Action::Pass => {}
            Action::Gather => zip!(spokes, batch.marginals.chunks_exact_mut(stride))
                .for_each(|((slot, own), out)| self.gather(&slot.site, own, out)),
            Action::Total => spokes.for_each(|(slot, own)| {
                let (counted, other) = self.choices(own);
                self.leads[slot.site.column as usize].set(counted - other);
                total.add(lesser(counted, other));
            }),
            Action::Backtrack => zip!(spokes, batch.labels).for_each(|((slot, own), label)| {
                self.gather(&slot.site, own, &mut batch.marginals[..stride]);
                *label = cheapest(&batch.marginals[..stride]) as Label;
            }),
        }
        total
    }

    fn work(&self) -> usize {
        // Mostly the spoke's share of the sorting.
        120 + self.source.vectors.stride
    }

    fn error(&self) -> f64 {
        0.0
    }

    fn hubs(&self) -> Option<&Hubs> {
        Some(self)
    }
}
