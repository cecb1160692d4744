//! Whether a model's unary costs are too weak to decide anything nearby, from a sample of its nodes.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::base::number::{cheapest, greater};
use crate::model::Model;
use crate::model::nodes::Label;

const SAMPLES: usize = 256;
/// A label is out of the question if it costs more than parting this many cliques could.
const CLIQUES_PER_NODE: f64 = 8.0;
/// A node is weak if its other labels cost less than this share of parting one clique. A region
/// must then be some tens of nodes wide to pay for its boundary. Stereo pairs are near 1.
const WEAK: f64 = 1.0 / 16.0;

/// Whether most of the nodes that have a choice are weak, and they are more than a few.
pub fn has_weak_unaries(model: &Model) -> bool {
    let (random, mut buffer) = (&mut SmallRng::seed_from_u64(0), Vec::new());
    let cliques: usize = model.terms.iter().map(|term| term.cliques.count()).sum();
    let (mut row, mut sampled, mut open, mut weak) = (vec![0.0; model.labels()], 0, 0, 0);
    for term in &model.terms {
        for _ in 0..SAMPLES * term.cliques.count() / cliques {
            let clique = random.random_range(0..term.cliques.count());
            let members = term.cliques.members(clique, &mut buffer);
            if members.len() < 2 || members.len() > SAMPLES || term.weights.at(clique) == 0.0 {
                continue;
            }
            sampled += 1;
            model.nodes.write_costs(members[0], &mut row);
            let best = cheapest(&row);
            let limit = (row[best] + CLIQUES_PER_NODE * term.summary.spread).min(f64::MAX);
            let mut labels = vec![best as Label; members.len()];
            let together = term.cost(clique, members, &labels);
            let (mut unary, mut parting, mut others) = (0.0, 0.0, 0);
            let step = row.len().div_ceil(SAMPLES);
            for label in (0..row.len()).step_by(step).filter(|&l| l != best && row[l] <= limit) {
                labels[0] = label as Label;
                let rise = term.cost(clique, members, &labels) - together;
                (unary, others) = (unary + row[label] - row[best], others + 1);
                parting += if rise.is_finite() { greater(0.0, rise) } else { 0.0 };
            }
            open += usize::from(others > 0 && parting > 0.0);
            weak += usize::from(unary < WEAK * parting);
        }
    }
    2 * weak > open && 32 * weak > sampled
}
