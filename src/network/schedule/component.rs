//! One connected component, with a worker that proves and a worker that improves.

use super::worker::{Method, Worker};
use crate::base::report::Entry;
use crate::network::incumbent::Incumbent;
use crate::network::support::{Meter, Metered};
use crate::network::tables::{Granularity, Ledger, Network, Selection};
use crate::network::tuning::schedule::*;

/// How a round may use the machine.
#[derive(Clone, Copy, PartialEq)]
pub enum Workers {
    ProverOnly,
    Serial,
    Parallel,
}

pub struct Component {
    pub selection: Selection,
    pub best: Incumbent,
    /// The prover and the improver. They are made when first needed, and dropped once there is a
    /// proof or a meter has stopped them.
    workers: Option<Box<[Worker; 2]>>,
    pub is_active: bool,
    /// What the workers that were dropped did.
    entries: Vec<Entry>,
    spent: u64,
    /// How much less work the improver has had than the prover since it started.
    arrears: u64,
}

impl Component {
    /// The connected components of a normal network.
    pub fn split(
        network: &Network,
        granularity: Granularity,
        meter: &mut Meter,
    ) -> Metered<Vec<Self>> {
        let incidence = network.incidence();
        let mut reached = vec![false; network.node_count()];
        let mut reach = |node: u32| !std::mem::replace(&mut reached[node as usize], true);
        let mut components = Vec::new();
        for first in network.nodes() {
            if !reach(first) {
                continue;
            }
            let (mut nodes, mut factors, mut visited) = (vec![first], Vec::new(), 0);
            while let Some(&node) = nodes.get(visited) {
                visited += 1;
                meter.spend(20 + 15 * incidence[node as usize].len())?;
                for &factor in &incidence[node as usize] {
                    let scope = network.scope(factor as usize);
                    factors.extend((scope[0] == node).then_some(factor));
                    nodes.extend(scope.iter().filter(|&&other| reach(other)));
                }
            }
            nodes.sort_unstable();
            let selection = Selection::of_nodes(network, nodes);
            // The network is normal already, so nothing enters this ledger.
            let part = selection.extract(network, &factors, &[], &mut Ledger::default(), meter)?;
            components.push(Self {
                selection,
                best: Incumbent::new(part, granularity, meter)?,
                workers: None,
                is_active: true,
                entries: Vec::new(),
                spent: 0,
                arrears: 0,
            });
        }
        Ok(components)
    }

    /// What each method has done.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        let workers = self.workers.iter().flat_map(|workers| workers.iter());
        workers.flat_map(Worker::entries).chain(&self.entries)
    }

    /// Whether an elimination is on its way to a proof.
    pub fn expects_proof(&self) -> bool {
        self.workers.as_deref().is_some_and(|[prover, _]| prover.expects_proof())
    }

    pub fn size(&self) -> usize {
        self.best.problem.network.size()
    }

    /// Gives each worker about `slice` work and both at most what `meter` has left. Returns the work.
    pub fn advance(&mut self, slice: u64, memory: usize, workers: Workers, meter: &Meter) -> u64 {
        let profile = self.best.problem.profile;
        let suits_tabu = profile.has_conflicts && profile.is_pairwise && profile.is_dense;
        let per_entry = if suits_tabu { TABU_WARM_UP_PER_ENTRY } else { WARM_UP_PER_ENTRY };
        let warm = self.spent > WARM_UP + per_entry * self.size() as u64;
        let new = || Box::new([Method::PROVING, Method::IMPROVING].map(Worker::new));
        let [prover, improver] = &mut **self.workers.get_or_insert_with(new);
        let both = workers != Workers::ProverOnly && warm && self.best.energy.is_finite();
        // A step of the prover may overrun by far. The improver then makes up for it.
        let arrears = self.arrears.min(ARREARS_PER_SLICE * slice);
        let limit = meter.remaining() / if both { 2 } else { 1 };
        let (mut proving, mut improving) = (meter.branch(limit), meter.branch(limit));
        let improver_before = improver.scheduler.clone();
        let mut improved = both.then(|| self.best.clone());
        let best = &mut self.best;
        let mut prove =
            || prover.advance(best, memory * 3 / 4, slice, &mut proving).map(|()| best.proved);
        let mut improve = || {
            improved.as_mut().map_or(Ok(()), |best| {
                improver.advance(best, memory / 4, slice + arrears, &mut improving)
            })
        };
        let (proof, improvement) = if both && workers == Workers::Parallel {
            rayon::join(prove, improve)
        } else {
            let proof = prove();
            (proof, if matches!(proof, Ok(true)) { Ok(()) } else { improve() })
        };
        // After a proof the second worker is ignored, since a serial run would have skipped it.
        let mut work = proving.spent();
        match improved {
            Some(improved) if !self.best.proved => {
                self.arrears = (self.arrears + work).saturating_sub(improving.spent());
                work += improving.spent();
                self.best.adopt(improved);
            }
            _ => improver.scheduler = improver_before,
        }
        if !matches!((proof, improvement), (Ok(false), Ok(()))) {
            self.entries = self.entries().cloned().collect();
            (self.workers, self.is_active) = (None, false);
        }
        self.spent += work;
        work
    }
}
