//! The default method on models of many blocks, which brute force cannot check.

use hypermrf::ndarray::{Array, ArrayD, IxDyn};
use hypermrf::{
    Decomposition, Model, Options, Placement, PnPotts, Potts, Solution, Solver, Status,
    TruncatedFilter,
};
use rand::prelude::*;

/// Whole numbers below `most`.
fn noise(seed: u64, shape: &[usize], most: i32) -> ArrayD<f64> {
    let mut random = SmallRng::seed_from_u64(seed);
    Array::from_shape_simple_fn(IxDyn(shape), || random.random_range(0..most).into())
}

/// A fusion problem whose relaxation is loose.
fn fusion(scale: f64, constant: f64) -> Model {
    let unary = noise(0, &[36, 36, 5], 12) * scale + constant;
    let mut model =
        Model::new(unary.view()).unwrap().with_values(noise(1, &[36, 36, 5], 6).view()).unwrap();
    model
        .add(
            TruncatedFilter::new([1.0, -2.0, 1.0], 8.0 * scale).scale(3.0 * scale),
            Placement::Lines(3),
        )
        .unwrap();
    model
}

fn solve(
    model: &Model,
    iterations: usize,
    threads: usize,
    decomposition: Decomposition,
) -> Solution {
    let options = Options {
        max_iterations: Some(iterations),
        threads: Some(threads),
        decomposition,
        ..Options::default()
    };
    model.solve(&options).unwrap()
}

fn figures(solution: &Solution) -> Vec<(f64, f64)> {
    solution.history.iter().map(|step| (step.energy, step.lower_bound)).collect()
}

#[test]
fn energy_and_bound_only_improve_and_do_not_depend_on_the_threads() {
    let model = fusion(1.0, 0.0);
    let [one, two, five] = [1, 2, 5].map(|threads| solve(&model, 8, threads, Decomposition::Auto));
    assert_eq!(one.status, Status::IterationLimit);
    for other in [two, five] {
        assert_eq!((&one.labels, figures(&one)), (&other.labels, figures(&other)));
    }
    let steps = figures(&one);
    assert!(steps.windows(2).all(|pair| pair[1].0 <= pair[0].0 && pair[1].1 >= pair[0].1));
    assert!(steps[7].0 < steps[0].0 && steps[7].1 > steps[0].1);
    assert_eq!(one.energy, model.energy(one.labels.view()).unwrap());
}

#[test]
fn scaling_the_costs_or_adding_a_constant_changes_nothing() {
    let plain = solve(&fusion(1.0, 0.0), 4, 2, Decomposition::Auto);
    for (scale, constant) in [(2f64.powi(-40), 0.0), (2f64.powi(40), 0.0), (1.0, 1e6)] {
        assert_eq!(solve(&fusion(scale, constant), 4, 2, Decomposition::Auto).labels, plain.labels);
    }
    // Other factors round the costs differently, which may break ties another way.
    for scale in [1e-7, 3e8] {
        let scaled = solve(&fusion(scale, 0.0), 4, 2, Decomposition::Auto);
        assert!((scaled.energy / scale - plain.energy).abs() < 0.2 * plain.gap());
        assert!((scaled.lower_bound / scale - plain.lower_bound).abs() < 0.05 * plain.gap());
    }
}

/// With two labels these terms are submodular, so every decomposition proves the same optimum.
#[test]
fn strips_and_cliques_prove_the_same_optimum_in_leaning_tiles() {
    let diagonals = || [vec![vec![0, 0, 0], vec![1, -1, 0]], vec![vec![0, 0, 0], vec![0, 1, -2]]];
    let mut volume = Model::new(noise(2, &[14, 15, 16, 2], 40).view()).unwrap();
    volume.add(PnPotts::new(0.0, 9.0), Placement::window([2, 3, 2])).unwrap();
    for offsets in diagonals() {
        volume.add(Potts::new(2.0), Placement::Offsets(offsets)).unwrap();
    }
    let [strips, cliques] =
        [Decomposition::Strips, Decomposition::Cliques].map(|kind| solve(&volume, 200, 2, kind));
    assert_eq!((strips.status, cliques.status), (Status::Optimal, Status::Optimal));
    assert_eq!(strips.energy, cliques.energy);
    assert!(
        strips.labels.iter().any(|&label| label == 0)
            && strips.labels.iter().any(|&label| label == 1)
    );
}

#[test]
fn a_shuffled_edge_list_has_the_optimum_of_its_grid() {
    let (side, unary) = (70, noise(3, &[70, 70, 3], 20));
    let mut grid = Model::new(unary.view()).unwrap();
    grid.add(Potts::new(2.0), Placement::Lines(2)).unwrap();

    let mut names: Vec<usize> = (0..side * side).collect();
    names.shuffle(&mut SmallRng::seed_from_u64(4));
    let (mut costs, mut edges) = (Array::zeros((side * side, 3)), Vec::new());
    for (node, &name) in names.iter().enumerate() {
        (0..3).for_each(|label| costs[[name, label]] = unary[[node / side, node % side, label]]);
        let right = Some(node + 1).filter(|next| next % side > 0);
        for other in right.into_iter().chain(Some(node + side).filter(|&below| below < side * side))
        {
            edges.extend([name as i64, names[other] as i64]);
        }
    }
    let mut mesh = Model::new(costs.view()).unwrap();
    let edges = Array::from_shape_vec((edges.len() / 2, 2), edges).unwrap();
    mesh.add(Potts::new(2.0), Placement::cliques(edges.view())).unwrap();

    let [grid, mesh] = [grid, mesh].map(|model| model.solve(&Options::default()).unwrap());
    assert!(mesh.report.presolve.is_empty() && mesh.report.get("ascent").is_some());
    assert_eq!(
        (grid.status, mesh.status, grid.energy),
        (Status::Optimal, Status::Optimal, mesh.energy)
    );
}

#[test]
fn a_warm_solve_proves_what_a_cold_one_does() {
    warm_and_cold(Decomposition::Auto, "cut");
    warm_and_cold(Decomposition::Strips, "ascent");
}

fn warm_and_cold(decomposition: Decomposition, subsolver: &str) {
    let mut unary = noise(5, &[60, 60, 2], 20);
    let mut model = Model::new(unary.view()).unwrap();
    let mut solver = Solver::default();
    let options = Options { decomposition, ..Options::default() };
    model.add(PnPotts::new(0.0, 7.0), Placement::window([3, 3])).unwrap();
    let mut last = solver.solve(&model, &options, None).unwrap().energy;
    for step in 0..4 {
        if step % 2 == 0 {
            model
                .fix(
                    Array::from_shape_fn((60, 60), |(y, x)| {
                        if y == 20 + step && x < 30 { (x / 4 % 2) as i64 } else { -1 }
                    })
                    .view(),
                )
                .unwrap();
        } else {
            // Far too small a change for single precision to see.
            (0..2).for_each(|label| unary[[50, 5 * step, label]] -= (1 + label) as f64 / 1048576.0);
            model.set_unary(unary.view()).unwrap();
        }
        let warm = solver.solve(&model, &options, None).unwrap();
        let cold = model.solve(&Options::default()).unwrap();
        assert_eq!(warm.energy, cold.energy);
        // A named relaxation gets no exact search to close a gap that single precision cannot see.
        let is_nearly =
            decomposition == Decomposition::Strips && warm.energy - warm.lower_bound < 1e-3;
        assert!(warm.status == Status::Optimal || is_nearly, "{}", warm.lower_bound);
        assert!(warm.energy != last && warm.lower_bound <= cold.energy);
        assert!(warm.report.get(subsolver).is_some());
        last = warm.energy;
    }
}

#[test]
fn a_placement_too_large_to_copy_is_an_error() {
    let (mut model, pair) = (fusion(1.0, 0.0), Array::from_vec(vec![0, 1]));
    let placement = Placement::cliques(pair.broadcast((1 << 50, 2)).unwrap());
    assert!(matches!(model.add(Potts::new(1.0), placement), Err(hypermrf::Error::TooLarge { .. })));
}
