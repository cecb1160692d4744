//! Slaves and masters against brute force, with every instruction set and tiny blocks.

mod batches;
mod cases;
mod layouts;
mod widths;

use std::panic::{AssertUnwindSafe, catch_unwind};

use rand::prelude::*;

use self::cases::{Case, PAIRWISE, POTENTIALS, RELAXED};
use super::{
    CertificateCache, Decomposition, Dual, Rounded, Settings, Subgradient, UpdateRule, Walk,
};
use crate::base::threads::{Interrupt, install};
use crate::kernel::Vectors;
use crate::model::survey::Survey;
use crate::slave::Direction;

fn levels(case: &Case) -> Vec<Vectors> {
    [vec![Vectors::scalar(case.model.labels())], Vectors::available(case.model.labels())].concat()
}

fn slaves(
    case: &Case,
    kind: (Decomposition, Walk),
    (vectors, block_size): (Vectors, usize),
) -> Dual {
    // Odd block sizes turn every clique that counts labels into a global factor.
    let longest_count = if block_size % 2 == 1 { 0 } else { 99 };
    let settings =
        Settings { vectors, block_size, longest_count, ..Settings::new(&case.model, kind) };
    Dual::with(&case.model, settings, &Interrupt::default()).unwrap().unwrap()
}

fn least(costs: &[f64]) -> f64 {
    costs.iter().copied().fold(f64::INFINITY, f64::min)
}

fn is_close(a: f64, b: f64) -> bool {
    a == b || (a - b).abs() < 1e-8
}

fn bound(dual: &Dual, survey: &Survey) -> f64 {
    dual.certify(survey, &Interrupt::default()).unwrap().unwrap().bound
}

fn rounded(dual: &Dual, survey: &Survey, direction: Direction) -> Vec<u32> {
    let (all, mut labels) = (Vec::from_iter(0..dual.blocks()), survey.cheapest.clone());
    let rounded = dual.round(&all, direction, &labels, &Interrupt::default()).unwrap();
    Rounded::changes(rounded).for_each(|(node, label)| labels[node as usize] = label);
    labels
}

/// Calls `check` with seeded cases of every potential, from `draw`.
fn for_cases(
    count: u64,
    draw: fn(&mut SmallRng, usize) -> Case,
    check: fn(&Case, &Survey, &mut SmallRng),
) {
    let passes = |&seed: &u64| {
        let mut random = SmallRng::seed_from_u64(seed);
        let case = draw(&mut random, seed as usize % POTENTIALS);
        let survey = case.model.survey();
        let run = || install(Some(2), || check(&case, &survey, &mut random));
        survey.floor.is_infinite() || catch_unwind(AssertUnwindSafe(run)).is_ok()
    };
    let failed: Vec<u64> = (0..count).filter(|seed| !passes(seed)).take(20).collect();
    assert!(failed.is_empty(), "failing seeds: {failed:?}");
}

/// Many labels, most of them forbidden, where the potential does not grow with them.
fn labels(random: &mut SmallRng, kind: usize, size: usize, nodes: usize) -> (usize, usize) {
    let is_dense = matches!(kind, 1 | 4..=6 | 8..=10);
    let most = if is_dense { 3000f64.powf(1.0 / size as f64) as usize } else { 40 };
    let most = if matches!(kind, 4 | 5) && size == 3 { 40 } else { most };
    (random.random_range(1..=most.clamp(2, 70)), (2000f64.powf(1.0 / nodes as f64) as usize).max(2))
}

/// A model that is one strip, or one clique.
fn one_slave(random: &mut SmallRng, kind: usize) -> Case {
    let windows = [[2, 1], [3, 1], [2, 1], [3, 1], [4, 1], [2, 2], [3, 2], [2, 3], [3, 3]];
    // A relaxation has no exact minimum, so filters get more turns in its place.
    let kind = if RELAXED.contains(&kind) { 5 } else { kind };
    let window = if PAIRWISE.contains(&kind) { [2, 1] } else { *windows.choose(random).unwrap() };
    let is_strip =
        !matches!(kind, 6 | 7) && (kind != 10 || window == [2, 1]) && random.random_bool(0.75);
    let shape = [
        if is_strip {
            random.random_range(window[0]..=window[0].max(8 / window[1]) + 1)
        } else {
            window[0]
        },
        window[1],
    ];
    let labels = labels(random, kind, window[0] * window[1], shape[0] * shape[1]);
    Case::new(random, kind, shape, is_strip.then_some(window), labels)
}

fn grid(random: &mut SmallRng, kind: usize) -> Case {
    let window = *[[1, 2], [3, 1], [1, 3], [2, 2], [2, 3], [3, 2]].choose(random).unwrap();
    let window = if PAIRWISE.contains(&kind) { [1, 2] } else { window };
    let labels = labels(random, kind, window[0] * window[1], 12);
    Case::new(random, kind, [3, 4], Some(window), labels)
}

#[test]
fn a_slave_has_the_exact_minimum_minimiser_and_min_marginals() {
    for_cases(2400, one_slave, |case, survey, random| {
        let (expected, never) = (case.min_marginals(), Interrupt::default());
        let optimum = least(&expected);
        for vectors in levels(case) {
            let kind = (Decomposition::Auto, Walk::ByNodes);
            let mut dual = slaves(case, kind, (vectors, random.random_range(1..12)));
            let (certificate, beliefs) = dual.beliefs(survey, &never).unwrap().unwrap();
            assert!(
                certificate.bound <= optimum && is_close(certificate.bound, optimum),
                "{certificate:?} for {optimum}"
            );
            if optimum == f64::INFINITY {
                continue;
            }
            for (belief, expected) in beliefs.iter().zip(&expected) {
                assert!(
                    is_close(optimum + belief, *expected),
                    "{:?} for {expected:?} with {vectors:?}",
                    optimum + belief
                );
            }
            let whole = slaves(case, (kind.0, Walk::ByChains), (vectors, 1));
            let mut master = Subgradient::default();
            if whole.families.len() == 1 {
                let mut labels = survey.cheapest.clone();
                master.solve_slaves(&whole, survey, &never);
                master.write_labelling(&whole, 0, &mut labels);
                assert_eq!(case.energy(&labels), optimum, "backtracking with {vectors:?}");
            }
            // A global factor's nodes are rounded on their own, so ties can spoil its count.
            for direction in
                Direction::BOTH.into_iter().take(if dual.has_global_factors() { 0 } else { 2 })
            {
                dual.average(
                    &Vec::from_iter(0..dual.blocks()),
                    direction.opposite(),
                    &UpdateRule::PLAIN,
                    &never,
                );
                assert_eq!(
                    case.energy(&rounded(&dual, survey, direction)),
                    optimum,
                    "with {vectors:?}"
                );
            }
        }
    });
}

#[test]
fn averaging_never_lowers_the_bound_and_every_level_gives_the_scalar_answer() {
    for_cases(400, grid, |case, survey, random| {
        let (optimum, block_size) = (least(&case.min_marginals()), random.random_range(1..12));
        let kind =
            (*[Decomposition::Auto, Decomposition::Cliques].choose(random).unwrap(), Walk::ByNodes);
        let answers = levels(case).into_iter().map(|vectors| {
            let mut dual = slaves(case, kind, (vectors, block_size));
            let (all, mut last) = (Vec::from_iter(0..dual.blocks()), f64::NEG_INFINITY);
            for direction in Direction::BOTH.repeat(3) {
                dual.average(
                    &all,
                    direction,
                    &UpdateRule { sweeps: 3, ..UpdateRule::PLAIN },
                    &Interrupt::default(),
                );
                let bound = bound(&dual, survey);
                assert!(
                    bound <= optimum && (optimum.is_infinite() || bound >= last - 1e-2),
                    "{last}, {bound}, {optimum}"
                );
                last = bound;
            }
            (
                dual.multipliers
                    .all()
                    .chunks(vectors.stride)
                    .flat_map(|row| row[..case.model.labels()].to_vec())
                    .collect::<Vec<_>>(),
                rounded(&dual, survey, Direction::Forward),
            )
        });
        let answers: Vec<_> = answers.collect();
        assert!(answers.iter().all(|answer| *answer == answers[0]));
    });
}

#[test]
fn smoothed_averaging_and_subgradient_steps_keep_the_bound_valid() {
    for_cases(400, grid, |case, survey, random| {
        let (optimum, never) = (least(&case.min_marginals()), Interrupt::default());
        let decomposition = *[Decomposition::Auto, Decomposition::Cliques].choose(random).unwrap();
        let mut dual = slaves(
            case,
            (decomposition, Walk::ByNodes),
            (Vectors::widest(case.model.labels(), 9), random.random_range(255..257)),
        );
        let rule = UpdateRule { sweeps: 9, temperature: 0.2, damping: 1.5, ..UpdateRule::PLAIN };
        dual.average(&Vec::from_iter(0..dual.blocks()), Direction::Forward, &rule, &never);
        assert!(bound(&dual, survey) <= optimum);

        let mut dual = slaves(
            case,
            (decomposition, Walk::ByChains),
            (Vectors::widest(case.model.labels(), 9), random.random_range(255..257)),
        );
        let mut master = Subgradient::default();
        for _ in 0..10 {
            let rough = master.solve_slaves(&dual, survey, &never).unwrap();
            let bound = bound(&dual, survey);
            assert!(bound <= optimum && rough.bound <= optimum);
            assert!(
                optimum.is_infinite() || (rough.bound + rough.margin - bound).abs() < 1e-2,
                "{rough:?}, {bound}"
            );
            if bound.is_finite() {
                master.step(&mut dual, optimum - survey.floor);
            }
        }
    });
}

#[test]
fn a_certificate_that_skips_unchanged_blocks_equals_a_full_one() {
    for_cases(200, grid, |case, survey, random| {
        let shape = (Vectors::widest(case.model.labels(), 9), random.random_range(2..4));
        let never = Interrupt::default();
        let mut dual = slaves(case, (Decomposition::Auto, Walk::ByNodes), shape);
        for direction in Direction::BOTH.repeat(3) {
            let blocks: Vec<usize> =
                (0..dual.blocks()).filter(|_| random.random_bool(0.3)).collect();
            dual.average(&blocks, direction, &UpdateRule::PLAIN, &never);
            let partial = bound(&dual, survey);
            dual.certified = CertificateCache::new(&dual.layout.blocks).into();
            assert_eq!(partial, bound(&dual, survey));
        }
    });
}
