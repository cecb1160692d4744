//! The scale of a model's costs, from a sample of them.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::Model;
use super::nodes::Label;
use super::potential::Structure;
use super::span::Span;
use crate::base::number::least;

const SAMPLES: usize = 256;
/// A term's samples hold about this many nodes at most.
const MAX_MEMBERS: usize = 1 << 16;

impl Model {
    /// What a poor choice usually costs in one clique. Rare and huge costs do not move it.
    pub(crate) fn typical_cost(&self) -> f64 {
        let random = &mut SmallRng::seed_from_u64(0);
        let typical = match (usual(self.sample_cliques(random)), usual(self.sample_nodes(random))) {
            (Some(clique), Some(node)) => Some(clique.min(1e3 * node)),
            (clique, node) => clique.or(node),
        };
        let mut spreads = self.terms.iter().map(|term| term.summary.spread);
        typical.or_else(|| spreads.find(|&spread| spread > 0.0)).unwrap_or(1.0).max(1e-150)
    }

    /// The median of how much a node's or a clique's finite costs differ, where they do.
    pub(crate) fn median_spread(&self) -> f64 {
        let cliques: usize = self.terms.iter().map(|term| term.cliques.count()).sum();
        let (step, mut row) =
            ((self.node_count() + cliques) / SAMPLES + 1, vec![0.0; self.labels()]);
        let of_nodes = (0..self.node_count() as u32).step_by(step).map(|node| {
            self.nodes.write_costs(node, &mut row);
            Span::of(&row)
        });
        // A term with few cliques weighs no more than its share.
        let of_cliques = self.terms.iter().flat_map(|term| {
            (step - 1..term.cliques.count()).step_by(step).map(|clique| term.span(clique))
        });
        let spans = of_nodes.chain(of_cliques);
        let mut spreads =
            Vec::from_iter(spans.map(|span| span.most - span.least).filter(|&x| x > 0.0));
        spreads.sort_unstable_by(f64::total_cmp);
        spreads.get(spreads.len() / 2).copied().unwrap_or(f64::INFINITY)
    }

    /// What random labels cost in random cliques, above those cliques' floors.
    fn sample_cliques(&self, random: &mut SmallRng) -> Vec<f64> {
        let cliques: usize = self.terms.iter().map(|term| term.cliques.count()).sum();
        let (mut costs, mut buffer) = (Vec::new(), Vec::new());
        for term in &self.terms {
            let share =
                (SAMPLES * term.cliques.count()).div_ceil(cliques).min(4 * term.cliques.count());
            for _ in 0..share.min(1 + MAX_MEMBERS / term.cliques.largest().max(1)) {
                let clique = random.random_range(0..term.cliques.count());
                let members = term.cliques.members(clique, &mut buffer);
                let any_label = |&node| random.random_range(0..term.domain.count(node) as Label);
                let labels: Vec<Label> = members.iter().map(any_label).collect();
                // The members of a clique share its label costs.
                let is_shared = matches!(term.structure(), Structure::LabelCosts(_));
                let payers = if is_shared { members.len().max(1) as f64 } else { 1.0 };
                costs
                    .push((term.cost(clique, members, &labels) - term.span(clique).least) / payers);
            }
        }
        costs
    }

    /// The same for nodes.
    fn sample_nodes(&self, random: &mut SmallRng) -> Vec<f64> {
        let mut row = vec![0.0; self.labels()];
        let sample = |_| {
            let node = random.random_range(0..self.node_count() as u32);
            self.nodes.write_costs(node, &mut row);
            row[random.random_range(0..self.nodes.domain.count(node))] - least(&row)
        };
        (0..SAMPLES.min(self.node_count())).map(sample).collect()
    }
}

/// The positive cost two thirds of the way up, unless it is far above the lower quartile.
fn usual(mut costs: Vec<f64>) -> Option<f64> {
    costs.retain(|&cost| cost > 0.0 && cost.is_finite());
    costs.sort_unstable_by(f64::total_cmp);
    let low = costs.get(costs.len() / 4)?;
    Some(costs[costs.len() * 2 / 3].min(30.0 * low))
}
