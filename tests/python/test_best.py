"""The best labellings in order, against sorting them all."""

import itertools

import numpy as np
import pytest

import hypermrf
from draw import KINDS, TINY, Draw
from hypermrf import Model
from oracle import position
from sums import Truth, rescaled


def check_order(problem, count, ceiling=np.inf):
    truth, model = Truth(problem, ceiling), problem.build()
    model._core.forbid_from(ceiling)
    wanted = np.sort(truth.energies[np.isfinite(truth.energies)])[:count]
    found = model.best(count)
    places = [position(problem, each.labels) for each in found]
    assert len(set(places)) == len(found) == len(wanted)
    rounding = 1e-12 * np.abs(wanted).max(initial=1)
    np.testing.assert_allclose(truth.energies[places], wanted, rtol=0, atol=rounding)
    np.testing.assert_allclose([each.energy for each in found], wanted, rtol=0, atol=rounding)
    assert all(each.status == "optimal" and each.gap == 0 for each in found)


@pytest.mark.parametrize("kind", KINDS)
def test_each_potential_is_listed_in_order(kind):
    for seed in range(15):
        check_order(Draw(seed, kinds=[kind]).problem(), [1, 7, 300][seed % 3])


@pytest.mark.parametrize("scales", [(1e-6, 1e-6), (1e6, 1e6), (1e-6, 1e6)])
def test_any_scale_is_listed_in_order(scales):
    for seed in range(30):
        check_order(rescaled(Draw(seed).problem(), *scales), 40)


def test_the_list_ends_at_the_ceiling():
    for seed in range(20):
        problem = Draw(seed, styles=["whole"], kinds=["Table", "Potts"]).problem()
        check_order(problem, 50, min(Truth(problem).energies.min(), 1e9) + 1.9)


def test_diverse_labellings_are_the_best_that_are_far_enough():
    for seed in range(40):
        problem, distance = Draw(seed).problem(TINY), 2 + seed % 2
        truth = Truth(problem)
        left = truth.energies.copy()
        found = problem.build().best(5, min_difference=distance)
        for each in found:
            assert each.status == "optimal"
            assert left[position(problem, each.labels)] == pytest.approx(left.min(), abs=1e-9)
            left[(truth.labellings != each.labels.ravel()).sum(1) < distance] = np.inf
        assert len(found) == 5 or np.isinf(left).all()


def test_a_wide_image_is_ranked_with_proof():
    """Couplings too weak to matter join bands, so that only one of two models is wide."""
    unary = np.random.default_rng(0).normal(size=(60, 60, 2))

    def best(weakest):
        joined = np.where(np.arange(59) % 4 == 3, weakest, 1)[:, None]
        model = Model(unary).add(hypermrf.Potts(0.8), window=(1, 2))
        return model.add(hypermrf.Potts(0.8), window=(2, 1), weights=joined).best(60)

    wide, thin = best(1e-11), best(0)
    assert all(each.status == "optimal" for each in wide)
    assert all((a.labels == b.labels).all() for a, b in zip(wide, thin, strict=True))


def test_the_order_is_proved_where_a_cut_leaves_a_rounding_gap():
    model = Model(np.random.default_rng(0).normal(size=(100, 100, 2)))
    found = model.add(hypermrf.Potts(1), window=2).best(20)
    assert [each.status for each in found] == ["optimal"] * 20


def test_a_dense_model_is_ranked_by_solves():
    """The energy depends on the number of ones, and rises steeply from either end."""
    nodes, random = 34, np.random.default_rng(0)
    bias = random.uniform(0, 0.1, nodes)
    model = Model(np.stack([np.zeros(nodes), bias], 1))
    model.add(hypermrf.Potts(1), cliques=list(itertools.combinations(range(nodes), 2)))
    wanted = np.sort([0, bias.sum(), *(nodes - 1 + np.r_[bias, bias.sum() - bias])])[:6]
    found = model.best(6)
    np.testing.assert_allclose([each.energy for each in found], wanted)
    assert all(each.status == "optimal" for each in found)


@pytest.mark.parametrize("shape", [(300, 4), (60, 60, 2)])
def test_far_labellings_keep_their_distance_and_their_bounds(shape):
    model = Model(np.random.default_rng(0).normal(size=shape)).add_edges(strength=0.7)
    found = model.best(4, min_difference=40)
    energies = [each.energy for each in found]
    assert energies == sorted(energies) == [model.energy(each.labels) for each in found]
    assert (len(found), found[0].status) == (4, "optimal")
    assert all((a.labels != b.labels).sum() >= 40 for a, b in itertools.combinations(found, 2))
    assert all(energies[0] - 1e-9 <= each.lower_bound <= each.energy for each in found)
    assert found[1].gap <= 0.5 * (energies[1] - energies[0])


def test_a_bound_for_a_far_labelling_holds():
    """Without terms, the best labelling at a distance changes the cheapest nodes."""
    rises = np.random.default_rng(0).uniform(size=200)
    _, second = Model(np.stack([np.zeros(200), rises], 1)).best(2, min_difference=50)
    wanted = np.sort(rises)[:50].sum()
    assert second.lower_bound <= wanted + 1e-9
    assert second.energy == pytest.approx(wanted)


def test_bad_arguments_are_named():
    model = Model(np.zeros((2, 2)))
    assert model.best(0) == []
    assert (len(model.best(2**32 - 1)), len(model.best(3, min_difference=9))) == (4, 1)
    with pytest.raises(ValueError, match="min_difference"):
        model.best(2, min_difference=0)
