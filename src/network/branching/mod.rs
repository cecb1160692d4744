//! Depth-first branch and bound, for small dense networks of pairwise tables.
//!
//! On such a network every order is wide and clusters are large, so strong bounds cost too much.
//! This search instead visits some hundred thousand subproblems a second under a weak one.

mod bound;

use fearless_simd::{Level, dispatch};

use self::bound::{IntegerNetwork, MOST_LABELS, MOST_NODES, Messages, ones};
use crate::network::incumbent::{Incumbent, Problem};
use crate::network::support::{Meter, Metered};
use crate::network::tables::Ledger;
use crate::network::tuning::branching::*;

pub struct BranchAndBound {
    network: IntegerNetwork,
    /// The energy that the costs were scaled for.
    energy: f64,
    /// The first `depth` are the subproblems that wait, each with its share of the whole tree and
    /// the node that was branched on to make it. The others keep their memory for reuse.
    stack: Vec<(Messages, f64, usize)>,
    depth: usize,
    /// Each table's mean cost, as a share of the energy.
    weights: Vec<f64>,
    /// The node of the last branch that failed at once.
    culprit: Option<usize>,
    /// The share of the tree that is done, if the two sides of each branch were equally large.
    explored: f64,
}

impl BranchAndBound {
    /// Whether a network suits it, and the deepest stack fits in `memory` table entries.
    pub fn applies(problem: &Problem, memory: usize) -> bool {
        let Problem { network, profile, .. } = problem;
        let depth = network.node_count() * (1 + profile.most_labels.max(1).ilog2() as usize);
        let messages = network.factors().len() * profile.most_labels.next_multiple_of(8);
        // With two labels, mini-buckets span so many nodes that the AND/OR search is quicker.
        profile.is_pairwise
            && (3..=MOST_LABELS).contains(&profile.most_labels)
            && network.node_count() <= MOST_NODES
            && (depth + profile.most_labels) * messages <= memory
    }

    /// The incumbent must be feasible.
    pub fn new(best: &Incumbent, meter: &mut Meter) -> Metered<Self> {
        let tables = &best.problem.network;
        let (network, root) = IntegerNetwork::new(tables, best.energy, meter)?;
        let mean = |factor| {
            let table = tables.table(factor);
            table.iter().map(|cost| (cost / best.energy).min(1.0)).sum::<f64>() / table.len() as f64
        };
        let weights = tables.factors().map(mean).collect();
        let stack = vec![(root, 1.0, 0)];
        Ok(Self {
            network,
            energy: best.energy,
            stack,
            depth: 1,
            weights,
            culprit: None,
            explored: 0.0,
        })
    }

    /// An estimate of the share of its work that is done.
    pub fn explored(&self) -> f64 {
        self.explored
    }

    /// Searches until there is a proof or the meter reads about `until`.
    pub fn advance(&mut self, best: &mut Incumbent, until: u64, meter: &mut Meter) -> Metered {
        if best.energy < self.energy / RESCALING {
            *self = Self::new(best, meter)?;
        }
        let (level, exact) = (Level::new(), Ledger::default());
        while self.depth > 0 && meter.spent() < until {
            let limit = (best.cutoff(&exact) * self.network.scale).ceil() as i64;
            let (state, share, branched) = &mut self.stack[self.depth - 1];
            let (network, mut work) = (&self.network, 50);
            let has_failed = dispatch!(level, _ => tighten(network, state, limit, &mut work));
            let node = if has_failed {
                self.culprit = Some(*branched);
                None
            } else {
                choose(network, state, &self.weights, self.culprit.take())
            };
            if let Some(node) = node {
                work += 2 * self.weights.len() + self.split(node);
            } else {
                if !has_failed {
                    work += 20 * self.weights.len();
                    best.offer(state.live.iter().map(|live| live.trailing_zeros()).collect());
                }
                (self.explored, self.depth) = (self.explored + *share, self.depth - 1);
            }
            meter.spend(work)?;
        }
        if self.depth == 0 {
            best.conclude(best.cutoff(&exact), &exact);
        }
        Ok(())
    }

    /// Splits the labels of `node` in the top subproblem. Its favourite label's side goes on top.
    /// Returns the work.
    fn split(&mut self, node: usize) -> usize {
        self.stack.resize_with(self.stack.len().max(self.depth + 1), Default::default);
        let [.., later, first] = &mut self.stack[..=self.depth] else { return 0 };
        let (live, favourite) = (later.0.live[node], 1 << later.0.favourites[node]);
        let count = live.count_ones() as usize;
        // Labels with close numbers tend to be alike, so a half of them raises the bound as one.
        let lower = ones(live).take(count / 2).fold(0, |half, label| half | 1 << label);
        let kept = if lower & favourite != 0 { lower } else { live & !lower };
        let work = first.0.copy(&later.0);
        self.network.restrict(&mut first.0, node, kept);
        self.network.restrict(&mut later.0, node, !kept);
        (later.1, later.2) = (later.1 / 2.0, node);
        (first.1, first.2, self.depth) = (later.1, node, self.depth + 1);
        work
    }
}

/// Passes forward and back while that gains enough. Returns whether the bound reached `limit`.
#[inline(always)]
fn tighten(network: &IntegerNetwork, state: &mut Messages, limit: i64, work: &mut usize) -> bool {
    for _ in 0..MOST_SWEEPS {
        let before = state.floor;
        for forward in [true, false] {
            if network.pass(state, forward, limit, work) {
                return true;
            }
        }
        if (state.floor - before) as f64 <= LEAST_GAIN * (limit - state.floor) as f64 {
            break;
        }
    }
    false
}

/// The open node with the most weight of tables to other open nodes per label, unless the
/// `culprit` of the last failure is still open.
fn choose(
    network: &IntegerNetwork,
    state: &Messages,
    weights: &[f64],
    culprit: Option<usize>,
) -> Option<usize> {
    let score = |node: usize| {
        let open = network.sides[node].iter().filter(|side| state.is_open(side.other));
        open.map(|side| weights[side.factor]).sum::<f64>()
            / f64::from(state.live[node].count_ones())
    };
    let open = (0..state.live.len()).filter(|&node| state.is_open(node));
    let heaviest = || open.map(|node| (score(node), node)).max_by(|a, b| a.0.total_cmp(&b.0));
    culprit.filter(|&node| state.is_open(node)).or_else(|| Some(heaviest()?.1))
}
