//! Sums over one clique of any potential, from its patterns and its default.
//!
//! Every error is upwards, so that a bound on `log Z` that is built from these sums holds.

use std::ops::ControlFlow;

use crate::base::number::{greater, least};
use crate::model::nodes::Label;
use crate::model::potential::all_tuples;
use crate::model::term::Term;
use crate::network::sums::SumProduct;

/// The most labels in a term's listings, and in one clique's. A clique with more sends no messages.
const TERM_LABELS: usize = 1 << 32;
const CLIQUE_LABELS: usize = 1 << 21;
/// The same where each clique has to be listed anew, which takes far longer for each label.
const UNSHARED_TERM_LABELS: usize = 1 << 29;
/// More than the rounding in the probability of one pattern, for each of its members.
const SLACK: f64 = 4.0 * f64::EPSILON;

/// The patterns of one clique at a time, which are kept for as long as the cliques share them.
pub struct Listing<'a> {
    term: &'a Term,
    limit: usize,
    /// The size of the clique at hand, and whether it is listed.
    state: Option<(usize, bool)>,
    patterns: Vec<Label>,
    /// Before weights. The last is the default, which is infinite if the listing is complete.
    costs: Vec<f64>,
    is_complete: bool,
    /// For each of a few uses, the factor on the costs, their weights and the least product.
    weights: [(f64, Vec<f64>, f64); 2],
    products: Vec<f64>,
}

impl<'a> Listing<'a> {
    pub fn new(term: &'a Term) -> Self {
        let total = if term.potential.is_shared() { TERM_LABELS } else { UNSHARED_TERM_LABELS };
        let limit = (total / term.cliques.count().max(1)).min(CLIQUE_LABELS);
        let (patterns, costs, weights, products) = Default::default();
        Self { term, limit, state: None, patterns, costs, is_complete: false, weights, products }
    }

    /// The work of turning to the clique at hand, and of one sum over it.
    pub fn work(&self) -> usize {
        let is_known = self.is_alike() && self.state.is_some_and(|(_, is_listed)| !is_listed);
        let each = if self.term.is_uniform() { 2 } else { 8 };
        50 + if is_known { 0 } else { each * self.patterns.len() }
    }

    fn is_alike(&self) -> bool {
        self.term.potential.shares_patterns() && !self.term.domain.is_ragged()
    }

    /// Turns to a clique, and says whether its patterns are few enough.
    pub fn aim(&mut self, index: usize, members: &[u32]) -> bool {
        let (potential, clique) = (&self.term.potential, self.term.clique(index, members));
        let kept = self.state.filter(|&(size, _)| size == members.len() && self.is_alike());
        let is_listed = kept.map_or_else(|| self.list(index, members), |(_, is_listed)| is_listed);
        self.state = Some((members.len(), is_listed));
        if is_listed && (kept.is_none() || !potential.is_shared()) {
            self.costs.clear();
            let patterns = self.patterns.chunks(members.len());
            self.costs.extend(patterns.map(|pattern| potential.cost(&clique, pattern)));
            let default = potential.default_cost(index);
            self.costs.push(if self.is_complete { f64::INFINITY } else { default });
            self.weights.iter_mut().for_each(|(_, weights, _)| weights.clear());
        }
        is_listed
    }

    fn list(&mut self, index: usize, members: &[u32]) -> bool {
        let (term, limit, patterns) = (self.term, self.limit, &mut self.patterns);
        let counts: Vec<usize> = members.iter().map(|&node| term.domain.count(node)).collect();
        let tuples = counts.iter().fold(members.len(), |size, &count| size.saturating_mul(count));
        self.is_complete = !term.potential.is_sparse();
        patterns.clear();
        let sink = &mut |pattern: &[Label]| {
            patterns.extend_from_slice(pattern);
            if patterns.len() > limit { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        !members.is_empty()
            && match self.is_complete {
                true => tuples <= limit && all_tuples(&counts, sink).is_continue(),
                false => term.potential.patterns(&term.clique(index, members), sink).is_continue(),
            }
    }

    /// The weights `exp(-factor * cost)` divided by the greatest, and its cost times the factor.
    fn weigh(&mut self, factor: f64, slot: usize) -> f64 {
        let (known, weights, shift) = &mut self.weights[slot];
        if weights.is_empty() || *known != factor {
            let scaled = |&cost: &f64| if cost == f64::INFINITY { cost } else { factor * cost };
            weights.clear();
            weights.extend(self.costs.iter().map(scaled));
            (*known, *shift) = (factor, least(weights).min(f64::MAX));
            weights.iter_mut().for_each(|cost| *cost = SumProduct::weight(*cost - *shift));
        }
        *shift
    }

    /// Sets `messages` to the sum of the clique's weights for each label of each member, with the
    /// other members drawn from `inputs`. Both have a row of `width` for each member.
    pub fn send(&mut self, weight: f64, inputs: &[f64], width: usize, messages: &mut [f64]) {
        self.weigh(weight, 0);
        let (default, weights) = self.weights[0].1.split_last().expect("it has a default");
        let size = inputs.len() / width;
        messages.fill(*default);
        if self.is_complete && size == 2 && weights.len() == width * width {
            let ((first, second), (to_first, to_second)) =
                (inputs.split_at(width), messages.split_at_mut(width));
            for ((row, message), input) in weights.chunks(width).zip(to_first).zip(first) {
                *message = dot(row, second);
                to_second.iter_mut().zip(row).for_each(|(sum, weight)| *sum += input * weight);
            }
            return;
        }
        self.products.resize(size, 0.0);
        for (pattern, weight) in self.patterns.chunks(size).zip(weights) {
            let slots = pattern.iter().enumerate().map(|(at, &label)| at * width + label as usize);
            let mut product = weight - default;
            for (before, slot) in self.products.iter_mut().zip(slots.clone()) {
                *before = product;
                product *= inputs[slot];
            }
            let mut after = 1.0;
            for (before, slot) in self.products.iter().zip(slots).rev() {
                messages[slot] += before * after;
                after *= inputs[slot];
            }
        }
    }

    /// Sets `products` to the probability of each pattern, and then of all others, under `inputs`.
    fn multiply(&mut self, inputs: &[f64], width: usize) {
        let size = inputs.len() / width;
        self.products.clear();
        self.products.extend(self.patterns.chunks(size).map(|pattern| {
            let rows = inputs.chunks_exact(width).zip(pattern);
            // The floor keeps a pattern that is possible from seeming impossible.
            rows.fold(1.0, |product, (row, &label)| match product * row[label as usize] {
                0.0 if product == 0.0 || row[label as usize] == 0.0 => 0.0,
                product => greater(product, 1e-300),
            })
        }));
        let rest = 1.0 - self.products.iter().sum::<f64>();
        let slack = SLACK * (inputs.len() + self.products.len()) as f64;
        self.products.push(if self.is_complete { 0.0 } else { greater(rest, 0.0) + slack });
    }

    /// The logarithm of the mean of `exp(-factor * cost)` under `inputs`, and the mean cost once
    /// those weights are applied too. Calls that share a `slot` should share their factor.
    pub fn sum(&mut self, factor: f64, slot: usize, inputs: &[f64], width: usize) -> (f64, f64) {
        let shift = self.weigh(factor, slot);
        self.multiply(inputs, width);
        let (mut total, mut cost) = (0.0, 0.0);
        for ((product, weight), own) in
            self.products.iter().zip(&self.weights[slot].1).zip(&self.costs)
        {
            total += product * weight;
            cost += if *weight > 0.0 { product * weight * own } else { 0.0 };
        }
        let total = total + f64::MIN_POSITIVE;
        (total.ln() - shift, cost / total)
    }

    /// No less than the mean of `weight * cost` under `inputs`.
    pub fn mean_cost(&mut self, weight: f64, inputs: &[f64], width: usize) -> f64 {
        self.multiply(inputs, width);
        let slack = 2.0 * SLACK * (inputs.len() + self.products.len()) as f64;
        let terms = self.products.iter().zip(&self.costs).filter(|(product, _)| **product > 0.0);
        let default = self.costs[self.costs.len() - 1];
        let doubt = if default.is_finite() { slack * (weight * default).abs() } else { 0.0 };
        terms.map(|(product, cost)| product * weight * cost).sum::<f64>() + doubt
    }
}

/// Sums in four lanes, which the compiler may not do by itself.
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let add = |sums: [f64; 4], (a, b): (&[f64; 4], &[f64; 4])| {
        std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane])
    };
    let rest: f64 = a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum();
    a.iter().zip(b).fold([0.0; 4], add).iter().sum::<f64>() + rest
}
