//! How a model is cut into blocks, or narrowed, must not change what its slaves compute.

use std::collections::HashSet;
use std::sync::Arc;

use ndarray::{Array, ArrayD, IxDyn};
use rand::prelude::*;

use super::{bound, rounded};
use crate::base::threads::{Interrupt, install};
use crate::dual::{Decomposition, Dual, Rounded, Settings, UpdateRule, Walk};
use crate::slave::Direction;
use crate::{Model, Placement, PnPotts, Potts, Table, TruncatedFilter};

pub fn noise(random: &mut SmallRng, shape: &[usize], below: i32) -> ArrayD<f64> {
    Array::from_shape_simple_fn(IxDyn(shape), || random.random_range(0..below).into())
}

fn dual(model: &Model, block_size: usize) -> Dual {
    let settings =
        Settings { block_size, ..Settings::new(model, (Decomposition::Auto, Walk::ByNodes)) };
    Dual::with(model, settings, &Interrupt::default()).unwrap().unwrap()
}

/// A grid with a box, or with a slanting line, whose cliques all have their own weights.
pub fn grid(random: &mut SmallRng) -> Model {
    let axes = random.random_range(1..=3);
    let side = [0, 300, 60, 24][axes];
    let shape: Vec<usize> = (0..axes).map(|_| random.random_range(side / 2..side)).collect();
    // Fine costs leave no ties for the order of a sum to break.
    let unary = noise(random, &[&shape[..], &[3]].concat(), 1 << 20) / 1e5;
    let mut model = Model::new(unary.view()).unwrap();
    for _ in 0..2 {
        let mut extent: Vec<usize> = (0..axes).map(|_| random.random_range(1..=3)).collect();
        extent[random.random_range(0..axes)] = 3;
        let grid: Vec<usize> = shape.iter().zip(&extent).map(|(n, size)| n + 1 - size).collect();
        let far =
            extent.iter().map(|&size| (size as isize - 1) * [1, -1][random.random_range(0..2)]);
        let far: Vec<isize> = far.collect();
        let weights = noise(random, &grid, 5);
        match random.random() {
            true => model.add_weighted(
                PnPotts::new([0.0, 1.0, 0.0], 4.0),
                Placement::Window(extent),
                weights,
            ),
            false => model.add_weighted(
                Potts::new(1.0),
                Placement::Offsets(vec![vec![0; axes], far]),
                weights,
            ),
        }
        .unwrap();
    }
    model
}

#[test]
fn blocks_that_share_a_schedule_compute_what_one_block_does() {
    let mut shared = 0;
    for seed in 0..150 {
        let mut random = SmallRng::seed_from_u64(seed);
        let (model, size) = (grid(&mut random), random.random_range(2..40));
        let [whole, cut] = install(Some(2), || {
            [1 << 20, size].map(|size| {
                let mut dual = dual(&model, size);
                let schedules: HashSet<_> =
                    dual.layout.blocks.iter().map(|block| Arc::as_ptr(&block.schedule)).collect();
                shared += dual.blocks() - schedules.len();
                let (all, survey) = (Vec::from_iter(0..dual.blocks()), model.survey());
                let first = bound(&dual, &survey);
                let messages_only = UpdateRule { damping: 0.0, ..UpdateRule::PLAIN };
                dual.average(&all, Direction::Reverse, &messages_only, &Interrupt::default());
                (dual.layout.slots, first, rounded(&dual, &survey, Direction::Forward))
            })
        })
        .unwrap();
        assert!(
            whole.0 == cut.0 && (whole.1 - cut.1).abs() < 1e-2,
            "seed {seed}: {} for {}",
            cut.1,
            whole.1
        );
        assert!(whole.2 == cut.2, "the labels of seed {seed}");
    }
    assert!(shared > 1000, "only {shared} blocks had a twin");
}

/// The optimum of a tree in which node `i + 1` hangs from `parents[i]`, from the leaves up.
fn tree_optimum(
    unary: &ArrayD<f64>,
    parents: &[usize],
    cost: impl Fn(usize, usize, usize) -> f64,
) -> f64 {
    let (mut below, labels) = (unary.clone(), unary.shape()[1]);
    for (edge, &parent) in parents.iter().enumerate().rev() {
        for above in 0..labels {
            let options = (0..labels).map(|own| below[[edge + 1, own]] + cost(edge, above, own));
            below[[parent, above]] += options.fold(f64::INFINITY, f64::min);
        }
    }
    (0..labels).map(|label| below[[0, label]]).fold(f64::INFINITY, f64::min)
}

#[test]
fn paths_through_a_tree_converge_to_its_optimum() {
    let mut joints = 0;
    for seed in 0..90 {
        let mut random = SmallRng::seed_from_u64(seed);
        let (nodes, labels) = (40, random.random_range(2..20));
        let parents: Vec<usize> =
            (1..nodes).map(|node| random.random_range(node / 2..node)).collect();
        let flips: Vec<bool> = (1..nodes).map(|_| random.random()).collect();
        let pairs = Array::from_shape_fn(IxDyn(&[nodes - 1, 2]), |at| {
            (if flips[at[0]] == (at[1] == 0) { at[0] + 1 } else { parents[at[0]] }) as i64
        });
        let [unary, tables, weights, values] =
            [&[nodes, labels][..], &[nodes - 1, labels, labels], &[nodes - 1], &[nodes, labels]]
                .map(|shape| noise(&mut random, shape, 6));
        let mut model = Model::new(unary.view()).unwrap().with_values(values.view()).unwrap();
        let potential: crate::Potential = match seed % 3 {
            0 => Table::new(tables.clone()).into(),
            1 => Potts::new(2.0).into(),
            _ => TruncatedFilter::new([1.0, -2.0], 4.0).into(),
        };
        model.add_weighted(potential, Placement::Cliques(pairs), weights.clone()).unwrap();
        let optimum = tree_optimum(&unary, &parents, |edge, above, own| {
            let mut ends = [(parents[edge], above), (edge + 1, own)];
            ends.rotate_left(usize::from(flips[edge]));
            let [x, y] = ends.map(|(node, label)| values[[node, label]]);
            let costs = [
                tables[[edge, ends[0].1, ends[1].1]],
                2.0 * f64::from(above != own),
                (x - 2.0 * y).abs().min(4.0),
            ];
            weights[edge] * costs[seed as usize % 3]
        });
        install(Some(2), || {
            let mut dual = dual(&model, random.random_range(1..50));
            joints +=
                2 * weights.iter().filter(|&&weight| weight > 0.0).count() - dual.layout.slots;
            for direction in Direction::BOTH.repeat(150) {
                dual.average(
                    &Vec::from_iter(0..dual.blocks()),
                    direction,
                    &UpdateRule::PLAIN,
                    &Interrupt::default(),
                );
            }
            let bound = bound(&dual, &model.survey());
            assert!(
                bound <= optimum && bound > optimum - 1e-2,
                "seed {seed}: {bound} for {optimum}"
            );
        })
        .unwrap();
    }
    assert!(joints > 500, "only {joints} pairs were joined");
}

#[test]
fn a_narrowed_dual_that_keeps_every_allowed_label_rounds_as_the_whole_one_does() {
    for (seed, taps) in (0..12).zip([&[1.0, -2.0, 1.0][..], &[1.0, -1.0]].into_iter().cycle()) {
        let mut random = SmallRng::seed_from_u64(seed);
        // Distinct fractions keep ties from being broken by the order of the labels.
        let unary =
            Array::from_shape_simple_fn((20, 23, 60), || match random.random_ratio(1, 12) {
                true => random.random_range(0.0..20.0),
                false => f64::INFINITY,
            });
        let mut unary = unary.into_dyn();
        unary.index_axis_mut(ndarray::Axis(2), 30).fill(21.0);
        let mut model = Model::new(unary.view())
            .unwrap()
            .with_values(noise(&mut random, &[20, 23, 60], 9).view())
            .unwrap();
        model.add(TruncatedFilter::new(taps.to_vec(), 6.0), Placement::Lines(taps.len())).unwrap();
        install(Some(2), || {
            let mut wide = dual(&model, 50);
            let survey = model.survey();
            let never = Interrupt::default();
            let all = Vec::from_iter(0..wide.blocks());
            for (direction, damping) in
                [(Direction::Forward, 0.5), (Direction::Reverse, 0.5), (Direction::Reverse, 0.0)]
            {
                wide.average(&all, direction, &UpdateRule { damping, ..UpdateRule::PLAIN }, &never);
            }
            let narrowed = wide
                .narrowed(&model, &survey.cheapest, Direction::Forward, &never)
                .unwrap()
                .unwrap();
            let choices =
                narrowed.dual.round(&all, Direction::Forward, &[0; 20 * 23], &never).unwrap();
            let mut labelled = Vec::from_iter(Rounded::changes(choices));
            narrowed.widen(&mut labelled);
            let mut labels = survey.cheapest.clone();
            labelled.into_iter().for_each(|(node, label)| labels[node as usize] = label);
            assert_eq!(labels, rounded(&wide, &survey, Direction::Forward), "seed {seed}");
        })
        .unwrap();
    }
}
