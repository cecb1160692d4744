"""The report shows what ran, so these tests know that they reach their subjects."""

import pickle

import numpy as np
import pytest

from draw import spin_glass
from hypermrf import Cardinality, Model, Potts, Table

rng = np.random.default_rng


def test_gains_add_up_and_do_not_depend_on_the_threads():
    model = spin_glass(side=40).build()
    start = np.zeros(model.shape, int)
    one, three = (model.solve(max_iterations=6, threads=n, init=start) for n in (1, 3))
    assert dict(one.report) == dict(three.report)
    assert {"ascent", "reinforcement"} <= set(one.report)
    gained = sum(entry.energy_gain for entry in one.report.values())
    assert gained == pytest.approx(model.energy(start) - one.energy)
    assert one.report.work == sum(entry.work for entry in one.report.values()) > 0
    assert all(name in str(pickle.loads(pickle.dumps(one)).report) for name in one.report)


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({}, "tables"),
        ({"method": "subgradient"}, "subgradient"),
        ({"method": "min_marginals"}, "averaging"),
        ({"decomposition": "cliques"}, "ascent"),
    ],
)
def test_a_named_relaxation_does_not_prove_a_frustrated_triangle(options, name):
    model = Model(np.zeros((3, 2))).add(Table(np.eye(2)), cliques=[[0, 1], [1, 2], [0, 2]])
    result = model.solve(**options)
    assert name in result.report
    expected = ("converged", 0) if options else ("optimal", 1)
    assert (result.status, result.lower_bound) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("side", "labels"), [(2, 3), (30, 2), (30, 5)])
def test_asking_for_min_marginals_changes_nothing_else(side, labels):
    model = Model(rng(0).random((side, side, labels))).add(Potts(0.3), window=2)
    plain, asked = model.solve(), model.solve(min_marginals=True)
    assert (plain.labels == asked.labels).all()
    assert dict(asked.report) == {**plain.report, "min-marginals": asked.report["min-marginals"]}
    # A unary's cheapest label is the optimum's at only about half of the nodes.
    assert (asked.min_marginals.argmin(-1) == asked.labels).mean() > 0.8


def test_a_warm_dual_needs_less_work():
    unary = rng(0).normal(np.arange(3) != np.arange(200)[:, None, None] // 70, 0.5, (200, 200, 3))
    model = Model(unary).add(Potts(0.5), window=2)
    first = model.solve(decomposition="strips")
    unary[5, 5] = 9, 9, 0
    model.set_unary(unary)
    warm = model.solve(decomposition="strips", init=first)
    cold = model.solve(decomposition="strips", init=first.labels)
    assert (warm.status, warm.energy) == ("optimal", cold.energy)
    assert warm.report["ascent"].work < cold.report["ascent"].work / 2


def test_multipliers_of_several_batches_give_the_known_optimum():
    # 256 labels on 270x270 nodes take 149 MB, and a batch holds 128. Only three labels are cheap.
    few = rng(0).integers(0, 12, (270, 270, 3)) + 8 * (
        np.arange(3) != np.arange(270)[:, None] // 90
    )
    unary = np.full((270, 270, 256), 99, np.float32)
    unary[..., [3, 100, 255]] = few
    result = Model(unary).add(Potts(3), window=2).solve(decomposition="strips")
    expected = Model(few).add(Potts(3), window=2).solve()
    assert (result.status, expected.status) == ("optimal", "optimal")
    assert result.energy == expected.energy


def test_no_labelling_is_not_called_converged():
    # Five pigeons in four holes, which the relaxation by cliques cannot refute.
    pairs = np.transpose(np.triu_indices(5, 1))
    model = Model(np.zeros((5, 4))).add(Table(np.where(np.eye(4), np.inf, 0)), cliques=pairs)
    result = model.solve(method="min_marginals")
    assert (result.status, result.energy) == ("none_found", np.inf)
    assert model.solve().status == "infeasible"


def test_a_callback_is_called_within_a_long_iteration_and_can_stop_it():
    # The first iteration takes several seconds.
    model = Model(rng(0).random((800, 800, 8), "f4")).add(Potts(0.4), window=2)
    model.add(Cardinality(np.arange(10.0) ** 2), window=(3, 3))
    calls = []

    def stop(progress):
        calls.append(progress)
        return True

    result = model.solve(callback=stop, threads=1, decomposition="cliques")
    assert (result.status, calls[0].iteration) == ("stopped", 0)
