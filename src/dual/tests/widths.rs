//! Counted work must be the same with every instruction set.

use rand::prelude::*;

use super::{for_cases, grid, layouts, levels, slaves};
use crate::base::threads::install;
use crate::dual::{Decomposition, Walk};
use crate::kernel::{ALLOWED_LEVELS, Vectors};
use crate::{Model, Options, Placement, PnPotts, Potential, Potts, TruncatedFilter};

#[test]
fn every_kernel_counts_the_same_work_and_span_with_every_width() {
    for_cases(400, grid, |case, _, random| {
        let decomposition = *[Decomposition::Auto, Decomposition::Cliques].choose(random).unwrap();
        let (walk, size) = (Walk::ByNodes, random.random_range(1..12));
        let counts = Vec::from_iter(levels(case).into_iter().map(|vectors| {
            let dual = slaves(case, (decomposition, walk), (vectors, size));
            let all = Vec::from_iter(0..dual.blocks());
            (dual.work(&all), dual.span(&all), dual.batching.slots)
        }));
        assert!(counts.iter().all(|each| *each == counts[0]), "{counts:?}");
    });
}

/// The soft minimum is not associative, so solves are compared up to the first smoothed stage.
#[test]
fn a_solve_takes_the_same_steps_with_every_width() {
    let random = &mut SmallRng::seed_from_u64(0);
    for labels in [3, 7, 9, 19] {
        let terms: [(Potential, _); 3] = [
            (Potts::new(30.0).into(), Placement::Lines(2)),
            (
                PnPotts::new(layouts::noise(random, &[10, 10, labels], 90), 99.0).into(),
                Placement::Window(vec![3, 3]),
            ),
            (TruncatedFilter::new([9.0, -18.0, 9.0], 40.0).into(), Placement::Lines(3)),
        ];
        for (potential, placement) in terms {
            let mut model =
                Model::new(layouts::noise(random, &[12, 12, labels], 99).view()).unwrap();
            model.add(potential, placement).unwrap();
            let options = Options {
                decomposition: Decomposition::Strips,
                max_iterations: Some(3),
                ..Options::default()
            };
            let solve = |allowed| {
                let usual = ALLOWED_LEVELS.replace(allowed);
                let solution = model.solve(&options).unwrap();
                ALLOWED_LEVELS.set(usual);
                let entries = solution.report.subsolvers.iter();
                (
                    Vec::from_iter(entries.map(|entry| (entry.name, entry.steps, entry.work))),
                    solution.labels,
                )
            };
            let all = 1..=Vectors::available(labels).len();
            let solved = install(Some(1), || Vec::from_iter(all.map(solve))).unwrap();
            assert!(solved.iter().all(|each| *each == solved[0]), "{labels} labels: {solved:?}");
        }
    }
}
