//! Any potential, as a shortest path through the automaton of its patterns.
//!
//! A cell holds a cost for each state of one layer. Time is linear in the number of patterns.

use std::sync::Arc;

use super::{Cursor, Kernel, Sizes, Source};
use crate::base::error::Result;
use crate::base::memory::check_fits;
use crate::base::number::lesser;
use crate::kernel::{Lanes, Real, zip};
use crate::slave::automaton::{Automaton, Layer, WILDCARD};
use crate::slave::{Direction, Site};

pub struct PatternPaths<T> {
    source: Source,
    automaton: Arc<Automaton>,
    /// The patterns' costs before weights, if all cliques share them but they are not stored.
    shared: Option<Vec<f64>>,
    /// The scaled costs, if all cliques have the same.
    uniform: Option<Vec<T>>,
    /// The scaled costs where no clique ends.
    free: Vec<T>,
}

impl<T: Real> PatternPaths<T> {
    pub fn new(source: &Source, automaton: Arc<Automaton>) -> Result<Self> {
        check_fits("the patterns' costs", 24.0 * automaton.patterns() as f64)?;
        let (term, free) = (&source.term, vec![T::ZERO; automaton.patterns() + 1]);
        let mut kernel =
            Self { source: source.clone(), automaton, shared: None, uniform: None, free };
        if term.potential.is_shared()
            && term.potential.pattern_costs(kernel.automaton.sample).is_none()
        {
            kernel.shared = Some(kernel.automaton.costs(term, kernel.automaton.sample).collect());
        }
        if term.is_uniform() {
            let mut scaled = kernel.free.clone();
            kernel.write_costs(kernel.automaton.sample, &mut scaled);
            kernel.uniform = Some(scaled);
        }
        Ok(kernel)
    }

    /// Writes the default's scaled cost, then each pattern's.
    fn write_costs(&self, clique: usize, scaled: &mut [T]) {
        let (source, term) = (&self.source, &self.source.term);
        let floor = source.factor * term.span(clique).least;
        // An infinite cost that a negative weight meets belongs to a labelling that cannot occur.
        let scale = |cost: f64| T::of((source.scaled(clique, cost) - floor).abs());
        scaled[0] = scale(term.potential.default_cost(clique));
        match self.shared.as_deref().or_else(|| term.potential.pattern_costs(clique)) {
            Some(costs) => zip!(&mut scaled[1..], costs).for_each(|(to, &cost)| *to = scale(cost)),
            None => zip!(&mut scaled[1..], self.automaton.costs(term, clique))
                .for_each(|(to, cost)| *to = scale(cost)),
        }
    }

    #[inline(always)]
    fn layer<'a>(&'a self, site: &Site, scratch: &'a mut [T]) -> (&'a Layer, &'a [T]) {
        let phase = self.source.traversal.phase(site);
        let scaled = match (phase.clique.filter(|_| phase.closes), &self.uniform) {
            (None, _) => &self.free,
            (_, Some(scaled)) => scaled,
            (Some(clique), None) => {
                self.write_costs(clique, scratch);
                &*scratch
            }
        };
        (&self.automaton.layers[phase.row], scaled)
    }

    fn states_after(&self, row: usize) -> usize {
        self.automaton.layers.get(row + 1).unwrap_or(&self.automaton.layers[0]).states
    }
}

impl<T: Real> Kernel<T> for PatternPaths<T> {
    fn sizes(&self) -> Sizes {
        let layers = &self.automaton.layers;
        let moves: usize = layers.iter().map(|layer| layer.moves.len() + layer.drops.len()).sum();
        let work = 6 * moves / layers.len() + self.source.term.domain.labels + 20;
        Sizes { cell: layers[0].states, scratch: self.free.len(), work }
    }

    fn cell_len(&self, site: &Site) -> usize {
        self.states_after(self.source.traversal.phase(site).row)
    }

    fn open(&self, direction: Direction, cell: &mut [T]) {
        if direction == Direction::Forward {
            cell[WILDCARD + 1..].fill(T::INFINITY);
        }
    }

    #[inline(always)]
    fn gather(&self, v: impl Lanes<T>, step: &mut Cursor<T>, out: &mut [T]) {
        let (site, (before, after, scratch)) = (step.site, step.sides());
        let (layer, scaled) = self.layer(site, scratch);
        let wildcard = if layer.has_wildcard {
            before[WILDCARD] + scaled[0] + after[WILDCARD]
        } else {
            T::INFINITY
        };
        v.fill(out, v.splat(wildcard));
        for (label, moves) in layer.by_label() {
            let mut best = [wildcard, T::INFINITY];
            for step in moves {
                let cost = before[step.from as usize]
                    + scaled[step.cost_index as usize]
                    + after[step.to as usize];
                best = [best[1], v.min_scalar(best[0], cost)];
            }
            out[label] = v.min_scalar(best[0], best[1]);
        }
        for (out, own) in zip!(v.write(out), v.read(step.own)) {
            v.store(out, v.load(out) + own);
        }
    }

    #[inline(always)]
    fn emit(&self, v: impl Lanes<T>, step: &mut Cursor<T>) -> T {
        let (forward, row) = (step.is_forward(), self.source.traversal.phase(step.site).row);
        let (layer, scaled) = self.layer(step.site, step.scratch);
        let states = if forward { self.states_after(row) } else { layer.states };
        let behind = &*step.behind;
        let ahead = &mut step.ahead[..states.next_multiple_of(v.width())];
        v.fill(ahead, v.infinity());
        if layer.has_wildcard {
            ahead[WILDCARD] = behind[WILDCARD] + scaled[0] + v.first(v.least_of(step.own));
        }
        for (label, moves) in layer.by_label() {
            let own = step.own[label];
            if own == T::INFINITY {
                continue;
            }
            for step in moves {
                let (from, to) = if forward { (step.from, step.to) } else { (step.to, step.from) };
                let cost = behind[from as usize] + scaled[step.cost_index as usize] + own;
                ahead[to as usize] = v.min_scalar(ahead[to as usize], cost);
            }
        }
        // Drops chain, so they are taken longest first going forward and shortest first in reverse.
        if forward && row + 1 == self.automaton.layers.len() {
            for &(from, to) in self.automaton.layers[0].drops.iter().rev() {
                ahead[to as usize] = v.min_scalar(ahead[to as usize], ahead[from as usize]);
            }
        } else if !forward {
            for &(from, to) in &layer.drops {
                ahead[from as usize] = v.min_scalar(ahead[from as usize], ahead[to as usize]);
            }
        }
        let least = v.first(v.hard_least_of(ahead));
        for cost in v.write(ahead) {
            v.store(cost, v.load(cost) - v.splat(lesser(least, T::HUGE)));
        }
        least
    }
}
