//! Working in batches, on packed multipliers, must change neither bounds nor labels.

use rand::prelude::*;

use super::{bound, for_cases, grid, layouts, least, rounded};
use crate::Model;
use crate::base::threads::{Interrupt, install};
use crate::dual::{Decomposition, Dual, Momentum, Settings, UpdateRule, Walk};
use crate::slave::Direction;

fn dual(model: &Model, [block_size, batch_size]: [usize; 2], may_pack: bool) -> Dual {
    let usual = Settings::new(model, (Decomposition::Auto, Walk::ByNodes));
    let settings = Settings { block_size, batch_size, may_pack, ..usual };
    Dual::with(model, settings, &Interrupt::default()).unwrap().unwrap()
}

/// Two stages of the ascent, with a reinforced run that is undone, and a pass outside any batch.
fn ascend(dual: &mut Dual, labels: &[u32]) {
    let (all, never) = (Vec::from_iter(0..dual.blocks()), Interrupt::default());
    let rule = UpdateRule { damping: 0.5, ..UpdateRule::PLAIN };
    let reinforced = UpdateRule { reinforcement: 0.5, belief_clip: 1.0, ..rule };
    for turn in 0..2 {
        let (batches, mut momentum) = (dual.batches(&all, turn), Momentum::default());
        let mut listed = batches.concat();
        listed.sort_unstable();
        assert_eq!(listed, all);
        for batch in &batches {
            dual.open(batch);
            momentum.turn_to(batch);
            for _ in 0..3 {
                dual.accelerate(batch, &rule, &mut momentum, &never);
                dual.average(batch, Direction::Reverse, &rule, &never);
            }
            dual.close(batch);
            let before = Vec::from_iter(all.iter().map(|&block| dual.rows(block).to_vec()));
            dual.with_rollback(batch, |dual| {
                dual.bias_towards(batch, labels, 1.0);
                dual.average(batch, Direction::Forward, &reinforced, &never);
            });
            assert!(all.iter().all(|&block| *dual.rows(block) == before[block]));
        }
    }
    dual.average(&all, Direction::Reverse, &rule, &never);
}

#[test]
fn packed_multipliers_give_the_bound_of_plain_ones_and_never_pass_the_optimum() {
    for_cases(300, grid, |case, survey, random| {
        let (optimum, sizes) = (least(&case.min_marginals()), [random.random_range(1..4), 5]);
        let [plain, packed] = [false, true].map(|may_pack| {
            let mut dual = dual(&case.model, sizes, may_pack);
            ascend(&mut dual, &survey.cheapest);
            bound(&dual, survey)
        });
        assert!(packed <= optimum);
        assert!(optimum.is_infinite() || (packed - plain).abs() < 1e-2, "{packed} for {plain}");
    });
}

#[test]
fn packed_grids_round_as_plain_ones_do_also_after_new_unary_costs() {
    let mut packed = 0;
    for seed in 0..8 {
        let mut random = SmallRng::seed_from_u64(seed);
        let model = layouts::grid(&mut random);
        let (mut changed, sizes) =
            (model.clone(), [model.node_count() / 40, model.node_count() / 4]);
        let unary = layouts::noise(&mut random, &[model.shape(), &[3]].concat(), 1 << 20) / 1e5;
        changed.set_unary(unary.view()).unwrap();
        let solve = |may_pack| {
            let (mut dual, survey) = (dual(&model, sizes, may_pack), changed.survey());
            packed += usize::from(dual.multipliers.packs());
            ascend(&mut dual, &survey.cheapest);
            let blocks = dual.follow_unaries(&changed, &Interrupt::default()).unwrap();
            (blocks, rounded(&dual, &survey, Direction::Forward), bound(&dual, &survey))
        };
        let [plain, packed] = install(Some(2), || [false, true].map(solve)).unwrap();
        assert!(plain.0 == packed.0 && plain.1 == packed.1, "seed {seed}");
        assert!((plain.2 - packed.2).abs() < 1e-6 * plain.2, "seed {seed}");
    }
    assert_eq!(packed, 8);
}

#[test]
fn the_span_of_a_square_of_tiles_is_two_of_its_sides() {
    let mut model = Model::new(ndarray::Array3::<f32>::zeros((32, 32, 2)).view()).unwrap();
    model.add(crate::Potts::new(1.0), crate::Placement::Lines(2)).unwrap();
    let dual = install(Some(1), || dual(&model, [64, 1024], true)).unwrap();
    let all = Vec::from_iter(0..16);
    assert_eq!([dual.work(&all), dual.span(&all)], [16, 7].map(|tiles| tiles * dual.work(&[0])));
}
