//! Exact solves of parts of the network, with the rest held at the incumbent's labels.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::network::incumbent::{Incumbent, Problem, RESOLUTION};
use crate::network::support::{Meter, Metered};
use crate::network::tables::{Ledger, Network, Selection};
use crate::network::tuning::neighbourhoods::*;

/// Solves a network from a start, within a memory and a meter. It is the engine itself, which is
/// built on this module and so has to be passed in.
pub type PartSolver = fn(&Network, &[u32], usize, &mut Meter) -> PartOutcome;

pub struct PartOutcome {
    pub labels: Option<Vec<u32>>,
    pub energy: f64,
    pub proved: bool,
}

/// Chooses between the incumbent's label and the runner-up's at each node where they differ.
pub fn fuse(
    best: &mut Incumbent,
    solver: PartSolver,
    budget: u64,
    memory: usize,
    meter: &mut Meter,
) -> Metered {
    let Some(rival) = best.runner_up.take() else { return Ok(()) };
    let mut selection = Selection::default();
    for ((&own, &other), node) in best.labels.iter().zip(&rival).zip(0..) {
        if own != other {
            selection.keep(node, [own.min(other), own.max(other)]);
        }
    }
    let budget = budget + FUSION_WORK_PER_NODE * selection.nodes().len() as u64;
    resolve(best, &selection, solver, budget, memory, meter).map(drop)
}

/// Large neighbourhood search.
pub struct Neighbourhoods {
    rng: SmallRng,
    /// Nodes in a neighbourhood. It settles where most of them are solved within the budget.
    span: f64,
    budget: u64,
    /// Nodes re-solved since the last improvement.
    fruitless: usize,
}

impl Default for Neighbourhoods {
    fn default() -> Self {
        Self {
            rng: SmallRng::seed_from_u64(1),
            span: FIRST_SPAN,
            budget: FIRST_BUDGET,
            fruitless: 0,
        }
    }
}

impl Neighbourhoods {
    /// The work that one of them may take.
    pub fn budget(&self) -> u64 {
        self.budget
    }

    /// Re-solves the nodes around random ones, until the meter reads about `until`.
    pub fn advance(
        &mut self,
        best: &mut Incumbent,
        solver: PartSolver,
        memory: usize,
        until: u64,
        meter: &mut Meter,
    ) -> Metered {
        while meter.spent() < until {
            let nodes = ragged_ball(&best.problem, self.span as usize, &mut self.rng, meter)?;
            let selection = Selection::of_nodes(&best.problem.network, nodes);
            let (count, before) = (best.problem.network.node_count(), best.energy);
            let solved = resolve(best, &selection, solver, self.budget, memory, meter)?;
            let factor = if solved { SPAN_GROWTH } else { SPAN_DECAY };
            self.span = (self.span * factor).clamp(2.0, count.max(2) as f64);
            self.fruitless =
                if best.energy < before { 0 } else { self.fruitless + selection.nodes().len() };
            if self.fruitless > FRUITLESS_COVERS * count {
                (self.fruitless, self.budget) = (0, (2 * self.budget).min(LAST_BUDGET));
            }
        }
        Ok(())
    }
}

/// Improves the incumbent within a selection, and says whether the selection is exhausted.
fn resolve(
    best: &mut Incumbent,
    selection: &Selection,
    solver: PartSolver,
    budget: u64,
    memory: usize,
    meter: &mut Meter,
) -> Metered<bool> {
    let Problem { network, incidence, .. } = &*best.problem;
    let mut factors = Vec::new();
    selection.nodes().iter().for_each(|&node| factors.extend(&incidence[node as usize]));
    meter.spend(1000 + 15 * factors.len())?;
    factors.sort_unstable();
    factors.dedup();
    let part = selection.extract(network, &factors, &best.labels, &mut Ledger::default(), meter)?;
    let start = selection.project(&best.labels);
    let mut branch = meter.branch(budget);
    let outcome = solver(&part, &start, memory, &mut branch);
    // Updated in place: summing the whole energy again could cost far more than the solve.
    let gain = part.energy(&start) - outcome.energy;
    if let Some(labels) = outcome.labels.filter(|_| gain > RESOLUTION * best.energy) {
        selection.lift(&labels, &mut best.labels);
        let is_small = gain < best.energy / 1000.0;
        best.energy = if is_small { best.energy - gain } else { network.energy(&best.labels) };
    }
    meter.spend(branch.spent() as usize)?;
    Ok(outcome.proved)
}

/// Up to `size` nodes around a random one, in increasing order.
pub fn ragged_ball(
    problem: &Problem,
    size: usize,
    rng: &mut SmallRng,
    meter: &mut Meter,
) -> Metered<Vec<u32>> {
    let Problem { network, incidence, .. } = problem;
    let mut nodes = vec![rng.random_range(network.nodes())];
    let mut taken = vec![false; network.node_count()];
    meter.spend(50 + taken.len() / 32)?;
    taken[nodes[0] as usize] = true;
    // It grows from a random one of this many oldest nodes.
    let raggedness = 1 << rng.random_range(0..8);
    let mut grown = 0;
    while grown < nodes.len() && nodes.len() < size {
        let pick = rng.random_range(grown..nodes.len().min(grown + raggedness));
        nodes.swap(grown, pick);
        let factors = &incidence[nodes[grown] as usize];
        let (late, early) = factors.split_at(rng.random_range(0..=factors.len()));
        meter.spend(30 + 5 * factors.len())?;
        for &node in early.iter().chain(late).flat_map(|&factor| network.scope(factor as usize)) {
            if nodes.len() < size && !std::mem::replace(&mut taken[node as usize], true) {
                nodes.push(node);
            }
        }
        grown += 1;
    }
    nodes.sort_unstable();
    Ok(nodes)
}
