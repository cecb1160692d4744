//! The best labelling and the best bound of one normal network.

mod problem;
mod rounding;

use std::sync::Arc;

pub use self::problem::Problem;
pub use self::rounding::round;
use crate::base::schedule::Standing;
use crate::network::support::{Meter, Metered, min};
use crate::network::tables::{Granularity, Ledger, Network, Profile};

/// Energies closer than this, relatively, count as equal even where nothing was rounded.
pub const RESOLUTION: f64 = 1e-13;
/// The widest gap that counts as a proof, relative to the costs in play.
const LOOSEST_PROOF: f64 = 1e-10;

#[derive(Clone)]
pub struct Incumbent {
    pub problem: Arc<Problem>,
    /// Meaningful only if `energy` is finite.
    pub labels: Vec<u32>,
    pub energy: f64,
    /// The latest feasible labelling that lost. Parts of it may still beat the best.
    pub runner_up: Option<Vec<u32>>,
    /// Valid in exact arithmetic.
    pub bound: f64,
    /// Whether a method has just run out of labellings to consider.
    pub exhausted: bool,
    pub proved: bool,
}

impl Incumbent {
    pub fn new(network: Network, granularity: Granularity, meter: &mut Meter) -> Metered<Self> {
        let profile = Profile::of(&network, meter)?;
        let labels = vec![0; network.node_count()];
        let problem = Problem { incidence: network.incidence(), network, profile, granularity };
        Ok(Self {
            problem: problem.into(),
            labels,
            energy: f64::INFINITY,
            runner_up: None,
            bound: 0.0,
            exhausted: false,
            proved: false,
        })
    }

    pub fn standing(&self) -> Standing {
        Standing { energy: self.energy, bound: self.bound }
    }

    /// Keeps `labels` if they are the best so far, and says whether they were clearly better.
    pub fn offer(&mut self, mut labels: Vec<u32>) -> bool {
        let (energy, before) = (self.problem.network.energy(&labels), self.energy);
        if energy < before {
            self.energy = energy;
            std::mem::swap(&mut self.labels, &mut labels);
        }
        if energy.is_finite() && before.is_finite() {
            self.runner_up = Some(labels);
        }
        energy < before * (1.0 - RESOLUTION)
    }

    /// Takes the labels of a copy that has been worked on. If they are better, the runner-up
    /// stays, since it has more to offer than the labels that they grew from.
    pub fn adopt(&mut self, improved: Self) {
        let (runner_up, is_better) = (self.runner_up.take(), improved.energy < self.energy);
        self.offer(improved.labels);
        if is_better {
            self.runner_up = runner_up;
        }
    }

    pub fn polish_and_offer(&mut self, mut labels: Vec<u32>, meter: &mut Meter) -> Metered<bool> {
        // A descent that was cut short still leaves a labelling worth having.
        let polished = self.problem.polish(&mut labels, meter);
        let improved = self.offer(labels);
        polished?;
        meter.spend(5 * self.problem.incidence.items().len())?;
        Ok(improved)
    }

    /// The energy, as a network with this ledger has it, from which labellings are of no interest.
    pub fn cutoff(&self, ledger: &Ledger) -> f64 {
        if self.energy.is_infinite() {
            return self.energy;
        }
        let (margin, Granularity { step, is_strict }) =
            (ledger.margin(self.energy), self.problem.granularity);
        if is_strict {
            // Near 2^53 the first may be rounded to the next lower energy.
            return (self.energy - 0.99 * step + margin)
                .max((self.energy - step + margin).next_up());
        }
        // Ties must fall beyond the cutoff, but real errors are far below the worst case.
        let tie = margin / 8.0 + RESOLUTION * self.energy;
        self.energy - tie.max(0.99 * step - margin)
    }

    /// The least bound that [`accept_bound`](Self::accept_bound) is sure to take for a proof.
    pub fn proof_level(&self) -> f64 {
        let tolerance = if self.problem.granularity.is_strict { 0.0 } else { LOOSEST_PROOF / 4.0 };
        min(self.cutoff(&Ledger::default()), self.energy * (1.0 - tolerance))
    }

    /// Records a bound that holds in exact arithmetic.
    pub fn accept_bound(&mut self, bound: f64) {
        self.certify(bound, &Ledger::default());
        self.proved |= bound >= self.proof_level();
    }

    /// Records that no labelling below the cutoff is below `floor` in a network with this ledger.
    pub fn certify(&mut self, floor: f64, ledger: &Ledger) {
        if floor >= self.cutoff(ledger) {
            self.conclude(floor, ledger);
        } else {
            self.raise(floor, ledger);
        }
    }

    /// Records that a network with this ledger is solved, with `optimum`, and its labelling offered.
    pub fn conclude(&mut self, optimum: f64, ledger: &Ledger) {
        let Granularity { step, is_strict } = self.problem.granularity;
        if self.energy.is_infinite() || ledger.margin(self.energy) < 0.25 * step {
            // Only a strict network's energy is summed exactly.
            let rounding = if is_strict { 0.0 } else { 4.0 * f64::EPSILON };
            self.bound = self.bound.max(self.energy * (1.0 - rounding));
        } else {
            self.raise(min(optimum, self.cutoff(ledger)), ledger);
        }
        self.exhausted = true;
        if is_strict {
            self.proved = self.bound >= self.energy;
            return;
        }
        self.proved = self.bound >= self.energy * (1.0 - LOOSEST_PROOF)
            || self.bound >= self.energy - LOOSEST_PROOF * self.costs_in_play();
    }

    /// The sum of each table's largest entry below the energy, up to ten times the energy.
    fn costs_in_play(&self) -> f64 {
        let largest = |table: &[f64]| {
            table.iter().copied().filter(|&cost| cost <= self.energy).fold(0.0, f64::max)
        };
        min(self.problem.network.all_costs().map(largest).sum(), 10.0 * self.energy)
    }

    fn raise(&mut self, floor: f64, ledger: &Ledger) {
        // Only a labelling below `floor` could contradict the bound, so only its error counts.
        let margin = if floor.is_finite() { ledger.margin(2.0 * floor.max(0.0)) } else { 0.0 };
        self.bound = self.bound.max(floor * (1.0 - 4.0 * f64::EPSILON) - margin);
    }
}
