//! A written model reads back with the same energies, or is refused and harms nothing.

use hypermrf::ndarray::{Array, ArrayD, array, aview2};
use hypermrf::{
    AllDifferent, Cardinality, Distance, LabelCosts, Patterns, PiecewisePolynomial, Placement,
    PnPotts, Potential, Potts, RobustPnPotts, Seam, Table, TruncatedFilter,
};

use super::*;

const COUNTS: [u32; 6] = [3, 2, 3, 3, 1, 3];

/// Integers from -3 to 7 in no order.
fn costs(shape: &[usize]) -> ArrayD<f64> {
    let numbers = (0..shape.iter().product()).map(|i: usize| (i * i * 7 + i) % 11);
    Array::from_iter(numbers.map(|n| n as f64 - 3.0)).into_shape_with_order(shape).unwrap()
}

fn grid() -> Model {
    let counts = Array::from_shape_vec((2, 3), COUNTS.to_vec()).unwrap();
    let model = Model::new(costs(&[2, 3, 3]).view()).unwrap();
    let values = costs(&[2, 3, 3]).mapv(|cost| cost.rem_euclid(3.0));
    model.with_label_counts(counts.view()).unwrap().with_values(values.view()).unwrap()
}

fn terms() -> Vec<(Potential, Placement)> {
    let segments = || Placement::segments(array![[0, 0, 1], [0, 0, 1]].view());
    let patterns = array![[0, 1, 2], [2, 0, 0], [1, 1, 1]];
    vec![
        (Table::new(costs(&[2, 2, 3, 3])).into(), Placement::window([1, 2])),
        (Table::new(costs(&[3])).into(), Placement::cliques(array![[5], [0]].view())),
        (Potts::new(2.0).into(), Placement::Offsets(vec![vec![0, 0], vec![1, -1]])),
        (Patterns::new(patterns.view(), [1.0, 9.0, 4.0], 4.0).into(), Placement::Lines(3)),
        (PnPotts::new([0.0, 1.0, 7.0], 5.0).into(), segments()),
        (RobustPnPotts::new([0.0, 2.0, 4.0], 6.0, 2.0).into(), segments()),
        (Cardinality::new([3.0, 0.0, 1.0, 8.0, 2.0], 1).into(), Placement::window([2, 2])),
        (PiecewisePolynomial::new(1, 3.0, Some(1.0)).into(), Placement::Lines(3)),
        (TruncatedFilter::new([1.0, -2.0, 1.0], 3.0).into(), Placement::Lines(3)),
        (Potts::new(2.0).by_value().into(), Placement::Lines(3)),
        (Distance::new(2.0).cap(5.0).power(2.0).into(), Placement::Lines(2)),
        (Seam::new(2.0).into(), Placement::Lines(2)),
        (LabelCosts::new([4.0, -1.0, 2.0]).into(), segments()),
    ]
}

#[track_caller]
fn assert_round_trip(model: &Model, names: &[&str]) {
    let folder = Folder::new();
    for name in names {
        hypermrf::write(model, folder.path(name)).unwrap();
        let copy = hypermrf::read(folder.path(name), None).unwrap();
        assert_energies(&copy, &COUNTS, |labels| energy(model, labels));
    }
}

#[test]
fn every_potential_with_weights_masks_and_fixed_nodes() {
    let mask = array![[true, true, false], [true, true, true]];
    for (potential, placement) in terms() {
        for (weight, is_masked) in [(1.0, false), (-2.0, false), (0.0, false), (3.0, true)] {
            let mut model = grid();
            if is_masked {
                model = model.with_mask(mask.view()).unwrap();
                model.fix(array![[-1, -1, -1], [2, -1, -1]].view()).unwrap();
            }
            model.add_weighted(potential.clone(), placement.clone(), weight).unwrap();
            model.add_constant(200.0).unwrap();
            assert_round_trip(&model, &["m.LG", "m.wcsp"]);
        }
    }
}

#[test]
fn forbidden_tuples_and_compression() {
    let mut model = grid();
    let allowed = array![[0, 1], [1, 0], [2, 0], [0, 0]];
    let patterns = Patterns::new(allowed.view(), [1.0, INF, 0.0, 3.0], INF);
    model.add(patterns, Placement::window([2, 1])).unwrap().add_constant(30.0).unwrap();
    assert_round_trip(&model, &["m.LG", "m.LG.gz", "m.LG.xz", "m.wcsp", "m.wcsp.gz", "m.wcsp.xz"]);
    model.add_constant(INF).unwrap();
    assert_round_trip(&model, &["m.LG", "m.wcsp"]);
}

#[test]
fn all_different_is_written_as_pairs() {
    for free in [None, Some(0)] {
        let mut model = grid();
        model
            .add(AllDifferent::new(free), Placement::Lines(3))
            .unwrap()
            .add_constant(30.0)
            .unwrap();
        assert_round_trip(&model, &["m.LG", "m.wcsp", "m.wcsp.bz2"]);
    }
    let mut model = Model::new(Array::<f64, _>::zeros((30, 30)).view()).unwrap();
    model.add(AllDifferent::new(None), Placement::Lines(30)).unwrap();
    let folder = Folder::new();
    hypermrf::write(&model, folder.path("m.wcsp")).unwrap();
    let copy = hypermrf::read(folder.path("m.wcsp"), None).unwrap();
    let mut labels: Vec<u32> = (0..30).rev().collect();
    assert_eq!(energy(&copy, &labels), 0.0);
    labels[3] = labels[27];
    assert_eq!(energy(&copy, &labels), INF);
}

#[test]
fn logs_keep_every_bit() {
    let unary = array![[0.1, -1e100, 1e-300, 1e9 + 1e-3, 5e-324, 0.0, INF]];
    let folder = Folder::new();
    hypermrf::write(&Model::new(unary.view()).unwrap(), folder.path("m.LG")).unwrap();
    let copy = hypermrf::read(folder.path("m.LG"), None).unwrap();
    assert!((0..).zip(unary).all(|(label, cost)| energy(&copy, &[label]) == cost));
}

#[test]
fn a_ceiling_is_kept_or_refused() {
    let mut model = grid();
    model.add_constant(20.0).unwrap();
    let energies = labellings(&COUNTS).into_iter().map(|labels| energy(&model, &labels));
    let greatest = energies.fold(0.0, f64::max);
    for ceiling in [-1.0, greatest - 5.5, greatest] {
        model.forbid_from(ceiling).unwrap();
        assert_round_trip(&model, &["m.wcsp"]);
        assert_refused(hypermrf::write(&model, Folder::new().path("m.LG")), "write .wcsp");
    }
    model.forbid_from(greatest + 0.5).unwrap();
    assert_round_trip(&model, &["m.wcsp", "m.LG"]);
}

#[test]
fn a_refusal_gives_the_cause_and_keeps_the_old_file() {
    let unary = |costs: [f64; 2]| Model::new(aview2(&[costs])).unwrap();
    let mut dense = Model::new(Array::<f64, _>::zeros((40, 2)).view()).unwrap();
    dense.add(Cardinality::new(costs(&[41]), 1), Placement::Lines(40)).unwrap();
    let mut vast = unary([0.0, 0.0]);
    vast.add_weighted(Table::new([0.0, 1e90]), Placement::Lines(1), 1e90).unwrap();
    let cases = [
        (vast, "m.LG", "clique 0 of Table has a cost beyond"),
        (unary([0.0, 0.5]), "m.wcsp", "node 0 has the cost 0.5"),
        (unary([0.0, -2.0]), "m.wcsp", "the least costs sum to -2"),
        (unary([0.0, 1e16]), "m.wcsp", "exact only below 2^53"),
        (unary([0.0, 1.0]), "m.uai", "must end in .LG or .wcsp"),
        (dense.clone(), "m.LG", "would take about 10995.1 GB, as clique 0 of Cardinality passes"),
        (dense, "m.wcsp", "passes the limit of 134217728 numbers"),
    ];
    for (model, name, cause) in cases {
        let folder = Folder::new();
        let path = folder.put(name, "old");
        assert_refused(hypermrf::write(&model, &path), cause);
        assert_eq!(std::fs::read(path).unwrap(), b"old");
    }
}

#[test]
fn a_large_sparse_clique_makes_a_small_wcsp_file() {
    let mut model = Model::new(Array::<f64, _>::zeros((3000, 2)).view()).unwrap();
    model.add(PnPotts::new([1.0, 2.0], 9.0), Placement::Lines(3000)).unwrap();
    let folder = Folder::new();
    hypermrf::write(&model, folder.path("m.wcsp")).unwrap();
    let copy = hypermrf::read(folder.path("m.wcsp"), None).unwrap();
    let mut labels = [1; 3000];
    assert_eq!(energy(&copy, &labels), 2.0);
    labels[1234] = 0;
    assert_eq!(energy(&copy, &labels), 9.0);
}

#[test]
fn a_result_file_lists_labels_in_c_order() {
    let folder = Folder::new();
    let path = folder.put("m.MPE", "an older and much longer result");
    hypermrf::write_result(array![[0, 2], [1, 300]].t(), &path).unwrap();
    assert_eq!(std::fs::read_to_string(path).unwrap(), "MPE\n4 0 1 2 300\n");
}

#[cfg(unix)]
#[test]
fn replacing_a_file_keeps_its_links_and_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = Folder::new();
    let target = folder.put("target", "old");
    std::fs::set_permissions(&target, PermissionsExt::from_mode(0o640)).unwrap();
    symlink(&target, folder.path("link")).unwrap();
    hypermrf::write_result(array![1].view(), folder.path("link")).unwrap();
    assert_eq!(std::fs::read(&target).unwrap(), b"MPE\n1 1\n");
    assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}
