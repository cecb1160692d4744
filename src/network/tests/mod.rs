//! Every method against brute force, on random networks with awkward costs.

mod constraints;
mod elimination;
mod oracle;

use std::sync::atomic::{AtomicUsize, Ordering};

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use self::oracle::Case;
use super::tuning::limits::MEMORY;
use super::{Effort, Monitor, Network, Outcome, solve};
use crate::network::incumbent::Incumbent;
use crate::network::schedule::worker::{Method, Worker};
use crate::network::support::Meter;
use crate::network::tables::{Ledger, Selection};

const INF: f64 = f64::INFINITY;
const UNLIMITED: Effort = Effort { work: u64::MAX, persistent: true, parallel: false };

/// Interrupts from its `polls`-th poll on, and checks that reports only ever improve.
struct Watch {
    polls: AtomicUsize,
    bound: f64,
    labels: Option<Vec<u32>>,
}

impl Watch {
    fn new(polls: usize) -> Self {
        Self { polls: polls.into(), bound: -INF, labels: None }
    }
}

impl Monitor for Watch {
    fn interrupted(&self) -> bool {
        self.polls
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1))
            .is_err()
    }

    fn report(&mut self, labels: Option<&[u32]>, bound: f64) {
        assert!(bound >= self.bound);
        self.bound = bound;
        self.labels = labels.map(<[u32]>::to_vec).or(self.labels.take());
    }
}

fn run(network: &Network, start: Option<&[u32]>, effort: Effort) -> Outcome {
    let mut watch = Watch::new(usize::MAX);
    let outcome = solve(network, start, &effort, &mut watch).unwrap();
    assert_eq!((&watch.labels, watch.bound), (&outcome.labels, outcome.bound));
    outcome
}

fn normalised(network: &Network) -> (Network, Ledger) {
    let (mut ledger, watch) = (Ledger::default(), Watch::new(usize::MAX));
    let factors: Vec<u32> = (0..network.factors().end as u32).collect();
    let all = Selection::of_nodes(network, network.nodes());
    let normal =
        all.extract(network, &factors, &[], &mut ledger, &mut Meter::new(&watch, u64::MAX));
    (normal.unwrap(), ledger)
}

/// Checks an incumbent of the network that `normalised` gave with `ledger`.
fn check_incumbent(case: &Case, optimum: Option<(i128, f64)>, best: &Incumbent, ledger: &Ledger) {
    let mut bound = ledger.constant;
    bound.add(best.bound);
    bound.add(-ledger.margin(best.energy.min(f64::MAX)));
    case.check(
        optimum,
        best.energy.is_finite().then_some(&best.labels),
        bound.lower(),
        best.proved,
    );
}

/// A square grid of two labels whose couplings frustrate each other.
fn spin_glass(side: u32, scale: f64) -> Network {
    let (mut network, mut rng) = (Network::new(), SmallRng::seed_from_u64(1));
    for _ in 0..side * side {
        network.add_node(&[0.0, scale * rng.random_range(-0.1..0.1)]);
    }
    for node in 0..side * side {
        for other in [node / side * side + (node + 1) % side, (node + side) % (side * side)] {
            let coupling = scale * rng.random_range(-1.0..1.0);
            network.add_factor(&[node, other], &[coupling, 0.0, 0.0, coupling]);
        }
    }
    network
}

#[test]
fn whole_solves_match_brute_force() {
    for seed in 0..1500 {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let case = Case::random(rng, seed as usize % 9, seed as usize % 23);
        let (network, optimum) = (case.network(), case.optimum());
        let start: Vec<u32> =
            case.counts.iter().map(|&count| rng.random_range(0..count as u32)).collect();
        for work in [rng.random_range(0..10_000), u64::MAX] {
            let outcome = run(&network, Some(&start), Effort { work, ..UNLIMITED });
            case.check(optimum, outcome.labels.as_deref(), outcome.bound, outcome.proved);
            assert!(outcome.proved || work < u64::MAX);
            assert!(outcome.energy <= network.energy(&start));
        }
    }
}

#[test]
fn networks_too_wide_to_eliminate_outright_match_the_oracle() {
    for seed in 0..40 {
        let case = Case::random(&mut SmallRng::seed_from_u64(seed), 40, 350);
        let (network, optimum) = (case.network(), case.banded_optimum());
        for work in [300_000, 1_000_000, u64::MAX] {
            let outcome = run(&network, None, Effort { work, ..UNLIMITED });
            case.check(optimum, outcome.labels.as_deref(), outcome.bound, outcome.proved);
            assert!(outcome.proved || work < u64::MAX);
        }
    }
}

#[test]
fn growing_slaves_alone_close_a_loose_relaxation() {
    let (network, watch) = (spin_glass(12, 1.0), Watch::new(usize::MAX));
    let mut meter = Meter::new(&watch, 2_000_000_000);
    let mut best = Incumbent::new(normalised(&network).0, Default::default(), &mut meter).unwrap();
    best.offer(run(&network, None, UNLIMITED).labels.unwrap());
    Worker::new(&[Method::Dual]).advance(&mut best, MEMORY, u64::MAX, &mut meter).unwrap();
    assert!(best.proved);
}

/// Small networks are normally eliminated outright, so each method is run here on its own.
#[test]
fn each_method_matches_brute_force() {
    let (watch, mut proofs) = (Watch::new(usize::MAX), [0; 3]);
    let cases = 300;
    for seed in 0..cases {
        let case = Case::random(&mut SmallRng::seed_from_u64(seed), 10, 15 + seed as usize % 30);
        let (network, optimum) = (case.network(), case.optimum());
        let (normal, ledger) = normalised(&network);
        for (index, alone) in Method::PROVING[1..4].chunks(1).enumerate() {
            let mut meter = Meter::new(&watch, u64::MAX);
            let mut best = Incumbent::new(normal.clone(), Default::default(), &mut meter).unwrap();
            best.proved = ledger.floor() == INF;
            // So little memory forces the search to split buckets and to lose cached answers.
            let memory = if alone == [Method::AndOrSearch] { 32 } else { MEMORY };
            Worker::new(alone).advance(&mut best, memory, 200_000_000, &mut meter).unwrap();
            check_incumbent(&case, optimum, &best, &ledger);
            proofs[index] += u64::from(best.proved);
        }
    }
    assert!(proofs[0] > cases * 8 / 10 && proofs[1..] == [cases; 2], "{proofs:?}");
}

#[test]
fn the_improver_alone_reaches_the_optimum() {
    let (network, watch) = (spin_glass(10, 1.0), Watch::new(usize::MAX));
    let mut meter = Meter::new(&watch, u64::MAX);
    let mut best = Incumbent::new(normalised(&network).0, Default::default(), &mut meter).unwrap();
    best.offer(vec![0; 100]);
    Worker::new(Method::IMPROVING).advance(&mut best, MEMORY, 30_000_000, &mut meter).unwrap();
    assert!(network.energy(&best.labels) < run(&network, None, UNLIMITED).energy + 1e-9);
}

#[test]
fn threads_and_scale_change_nothing() {
    let effort = Effort { work: 60_000_000, ..UNLIMITED };
    let serial = run(&spin_glass(30, 1.0), None, effort);
    let names = Vec::from_iter(serial.methods.iter().map(|method| method.name));
    assert!(names.starts_with(&["reduction", "cluster dual"]) && names.contains(&"annealing"));
    assert_eq!(serial.methods.iter().map(|method| method.work).sum::<u64>(), serial.work);
    assert!(serial.work < effort.work + effort.work / 10);
    assert_eq!(run(&spin_glass(30, 1.0), None, Effort { parallel: true, ..effort }), serial);
    let scale = 2f64.powi(-30);
    let scaled = run(&spin_glass(30, scale), None, effort);
    assert_eq!((scaled.labels, scaled.bound), (serial.labels, scale * serial.bound));
}

#[test]
fn an_interrupt_leaves_a_valid_answer() {
    let network = spin_glass(16, 1.0);
    let optimum = run(&network, None, UNLIMITED);
    assert!(optimum.proved);
    for polls in [0, 1, 2, 4, 8, 16, 32, 64] {
        let outcome = solve(&network, None, &UNLIMITED, &mut Watch::new(polls)).unwrap();
        assert!(outcome.bound <= optimum.energy && outcome.energy.is_finite());
        assert!(outcome.work < (polls as u64 + 4) << 18);
    }
}

#[test]
fn pigeons_do_not_fit_in_fewer_holes() {
    for holes in [7, 8] {
        let mut network = Network::new();
        let apart: Vec<f64> = (0..holes * holes)
            .map(|entry| if entry % (holes + 1) == 0 { INF } else { 0.0 })
            .collect();
        for pigeon in 0..8 {
            network.add_node(&vec![0.0; holes]);
            (0..pigeon).for_each(|other| network.add_factor(&[other, pigeon], &apart));
        }
        let outcome = run(&network, None, UNLIMITED);
        assert!(outcome.proved && outcome.labels.is_some() == (holes == 8));
    }
}

#[test]
fn long_chains_hubs_and_wide_nodes_take_linear_work() {
    let mut rng = SmallRng::seed_from_u64(0);
    let mut costs = |count: usize| (0..count).map(|_| rng.random()).collect::<Vec<f64>>();
    let mut network = Network::new();
    let (hub, wide) = (network.add_node(&costs(2)), network.add_node(&costs(70_000)));
    network.add_factor(&[wide, hub], &costs(140_000));
    for index in 0..20_000 {
        let node = network.add_node(&costs(3));
        network.add_factor(&[hub, node], &costs(6));
        if index > 0 {
            network.add_factor(&[node, node - 1], &costs(9));
        }
    }
    let outcome = run(&network, None, UNLIMITED);
    assert!(outcome.proved && outcome.work < 300 * network.size() as u64);
    assert!(outcome.energy - outcome.bound < 1e-12 * outcome.energy);
}

#[test]
fn a_node_without_labels_is_infeasible() {
    let mut network = Network::new();
    network.add_node(&[]);
    let outcome = run(&network, None, UNLIMITED);
    assert!(outcome.proved && outcome.labels.is_none());
}
