//! The methods for hard constraints, each on its own against brute force.

use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::oracle::{Case, Family};
use super::{INF, UNLIMITED, Watch, check_incumbent, normalised, run, spin_glass};
use crate::network::branching::BranchAndBound;
use crate::network::improve::{EjectionSearch, SwapSearch};
use crate::network::incumbent::Incumbent;
use crate::network::linear::BranchAndCut;
use crate::network::schedule::worker::{Method, Worker};
use crate::network::support::Meter;
use crate::network::tables::{Granularity, Ledger};

/// Runs `method` from the case's costliest feasible labelling if `starts`, and checks the result.
/// Returns whether there was a proof, and whether the labelling is optimal.
fn attempt(
    case: &Case,
    starts: bool,
    method: impl FnOnce(&mut Incumbent, &mut Meter),
) -> (bool, bool) {
    let (watch, optimum) = (Watch::new(usize::MAX), case.optimum());
    let ((normal, ledger), meter) = (normalised(&case.network()), &mut Meter::new(&watch, 1 << 30));
    let mut best = Incumbent::new(normal, Default::default(), meter).unwrap();
    if let Some(worst) = case.worst().filter(|_| starts) {
        best.offer(worst);
    }
    if ledger.floor() == INF || starts && (best.energy == INF || best.energy == 0.0) {
        return (true, true);
    }
    method(&mut best, meter);
    check_incumbent(case, optimum, &best, &ledger);
    (best.proved, case.energy(&best.labels).map(|it| it.0) == optimum.map(|it| it.0))
}

fn cases(family: Family, nodes: usize, count: u64) -> impl Iterator<Item = Case> {
    (0..count).map(move |seed| Case::constrained(&mut SmallRng::seed_from_u64(seed), family, nodes))
}

#[test]
fn branch_and_cut_proves_the_optimum() {
    let families = [(Family::Packing, 12), (Family::Clauses, 9), (Family::Twins, 7)];
    let hard = families.into_iter().flat_map(|(family, nodes)| cases(family, nodes, 100));
    let soft = (0..150).map(|seed| Case::random(&mut SmallRng::seed_from_u64(seed), 8, 14));
    let mut open = Vec::new();
    for (index, case) in hard.chain(soft).enumerate() {
        let (proved, _) = attempt(&case, index % 2 == 0, |best, meter| {
            BranchAndCut::new(best, meter).unwrap().advance(best, u64::MAX, meter).unwrap();
        });
        open.extend((!proved).then_some(index));
    }
    // Costs that span 24 orders of magnitude may leave the simplex a valid bound that is no proof.
    assert!(open.iter().all(|&index| index >= 300) && open.len() < 40, "{open:?}");
}

#[test]
fn branch_and_bound_proves_the_optimum() {
    let families = [(Family::Dense, 6), (Family::Matching, 5), (Family::Packing, 10)];
    for case in families.into_iter().flat_map(|(family, nodes)| cases(family, nodes, 60)) {
        let (proved, _) = attempt(&case, true, |best, meter| {
            let mut search = BranchAndBound::new(best, meter).unwrap();
            while !best.exhausted {
                search.advance(best, meter.spent() + 2000, meter).unwrap();
            }
        });
        assert!(proved);
    }
}

#[test]
fn swaps_reach_the_best_matching() {
    for case in cases(Family::Matching, 5, 60) {
        let (_, is_optimal) = attempt(&case, true, |best, meter| {
            let mut search = SwapSearch::new(best, meter).unwrap().expect("labels are resources");
            search.advance(best, 300_000, meter).unwrap();
        });
        assert!(is_optimal);
    }
}

#[test]
fn ejections_reach_the_best_packing() {
    for case in cases(Family::Packing, 11, 60) {
        let (_, is_optimal) = attempt(&case, true, |best, meter| {
            let search = EjectionSearch::new(&best.problem, meter).unwrap();
            search.expect("label 0 is a fallback").advance(best, 300_000, meter).unwrap();
        });
        assert!(is_optimal);
    }
}

#[test]
fn reheating_reaches_the_optimum() {
    let (network, watch) = (spin_glass(8, 1.0), Watch::new(usize::MAX));
    let meter = &mut Meter::new(&watch, u64::MAX);
    let mut best = Incumbent::new(normalised(&network).0, Granularity::default(), meter).unwrap();
    best.offer(vec![0; 64]);
    Worker::new(&[Method::Reheating]).advance(&mut best, 0, 1 << 28, meter).unwrap();
    assert!(network.energy(&best.labels) < run(&network, None, UNLIMITED).energy + 1e-9);
}

#[test]
fn each_prover_is_exact_to_the_unit_on_large_whole_costs() {
    const PROVERS: [&[Method]; 3] =
        [&[Method::AndOrSearch], &[Method::BranchAndBound], Method::PROVING];
    let families = [(Family::Dense, 6), (Family::Packing, 10), (Family::Matching, 5)];
    let watch = Watch::new(usize::MAX);
    for (case, seed) in families.into_iter().flat_map(|(it, nodes)| cases(it, nodes, 9)).zip(0..) {
        let case = case.with_whole_costs(&mut SmallRng::seed_from_u64(seed), 34 + seed as i32 % 13);
        let (Some(worst), (normal, _)) = (case.worst(), normalised(&case.network())) else {
            continue;
        };
        for methods in PROVERS {
            let meter = &mut Meter::new(&watch, u64::MAX);
            let granularity = Granularity::of(&normal, &normal, &Ledger::default(), meter).unwrap();
            let mut best = Incumbent::new(normal.clone(), granularity, meter).unwrap();
            best.offer(worst.clone());
            // So little memory keeps the search from eliminating outright.
            let memory = if methods == PROVERS[0] { 32 } else { 1 << 20 };
            Worker::new(methods).advance(&mut best, memory, 1 << 30, meter).unwrap();
            assert!(best.proved && best.bound == best.energy, "{seed} {methods:?}");
            assert_eq!(case.energy(&best.labels).unwrap().0, case.optimum().unwrap().0);
        }
    }
}

#[test]
fn merging_twins_keeps_the_optimum() {
    for case in cases(Family::Twins, 7, 200) {
        let outcome = run(&case.network(), None, UNLIMITED);
        case.check(case.optimum(), outcome.labels.as_deref(), outcome.bound, outcome.proved);
        assert!(outcome.proved);
    }
}
