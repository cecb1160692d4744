"""What the potentials' classes promise, beyond the costs that test_differential.py checks."""

import pickle

import numpy as np
import pytest

import hypermrf
from hypermrf import (
    AllDifferent,
    Distance,
    Model,
    PiecewisePolynomial,
    Potts,
    Seam,
    TruncatedFilter,
)


def test_potential_says_that_it_cannot_be_subclassed():
    with pytest.raises(TypeError, match="Table or Patterns"):
        type("Mine", (hypermrf.Potential,), {})


def test_a_subclass_of_a_potential_computes_its_arguments():
    class Doubled(Potts):
        def __init__(self, penalty):
            super().__init__(2 * penalty)

    model = Model(np.zeros((2, 2))).add(Doubled(3), window=2)
    assert pickle.loads(pickle.dumps(model)).energy([0, 1]) == 6


def test_proposals_may_be_vector_maps():
    flows = np.random.default_rng(0).normal(size=(3, 4, 5, 2))
    model = Model.from_proposals(flows, np.zeros((3, 4, 5))).add(Distance(1), window=(1, 2))
    labels = np.full((4, 5), 2)
    assert np.array_equal(model.values_of(labels), flows[2])
    assert model.energy(labels) == pytest.approx(np.abs(np.diff(flows[2], axis=1)).sum())


def test_vectors_that_no_label_uses_do_not_matter():
    vectors = np.array([[0, 1], [2, np.nan], [np.inf, np.nan]])[..., None]
    model = Model(np.zeros((3, 2)), vectors=vectors, mask=[1, 1, 0], label_counts=[2, 1, 2])
    assert model.add(Distance(1), window=2).solve().energy == 1


def test_a_seam_reads_labels_that_a_node_does_not_have():
    vectors = np.array([[0.0, 5], [1, 3]])[..., None]
    model = Model(np.zeros((2, 2)), vectors=vectors, label_counts=[1, 2]).add(Seam(), window=2)
    assert model.energy([0, 1]) == 7
    vectors[0, 1] = np.nan
    with pytest.raises(ValueError, match="beyond label_counts"):
        Model(np.zeros((2, 2)), vectors=vectors, label_counts=[1, 2]).add(Seam(), window=2)


@pytest.mark.parametrize(
    ("vectors", "potential", "window", "message"),
    [
        (np.zeros(2), Distance(1), 2, "vectors: expected shape"),
        (np.zeros((2, 0)), Distance(1), 2, "vectors: expected shape"),
        (np.zeros((3, 2, 1)), Distance(1), 2, "vectors: expected shape"),
        ([[0], [np.nan]], Distance(1), 2, r"vectors: NaN at \(1, 0\)"),
        (np.eye(2), TruncatedFilter([1, -1], 1), 2, "use Distance"),
        (np.eye(2), Distance(1), 3, "cliques of 2 nodes"),
        (np.eye(2), Distance(-1), 2, "scale"),
        (np.eye(2), Distance(1, power=0), 2, "power"),
        (9 * np.eye(2), Distance(1, power=200), 2, "distances between labels"),
        (np.eye(2), Seam(penalty=-1), 2, "penalty"),
        (None, Seam(), 2, "needs vectors or values"),
        (None, AllDifferent(free=2), 2, "free"),
    ],
)
def test_bad_arguments_are_named(vectors, potential, window, message):
    with pytest.raises(ValueError, match=message):
        Model(np.zeros((4, 2)), vectors=vectors).add(potential, window=window)


FAR_VALUES = {
    "half metres": (4_500_000, 0.5, np.float64),
    "half metres in float32": (4_500_000, 0.5, np.float32),
    "tenths": (4_500_000, 0.1, np.float64),
    "tenths in float32": (100_000, 0.1, np.float32),
    "thousandths in float32": (-1000, 0.001, np.float32),
    "microseconds": (1.7e9, 1e-6, np.float64),
    "nanoseconds": (1.7e18, 256, np.float64),
}


@pytest.mark.parametrize("per_node", [False, True])
@pytest.mark.parametrize("name", FAR_VALUES)
def test_values_far_from_zero_act_as_their_indices_do(name, per_node):
    start, step, dtype = FAR_VALUES[name]
    unary = np.random.default_rng(0).random((3, 8))
    indices = np.arange(8) + per_node * np.array([[0], [1], [3]])
    values = (start + step * indices).astype(dtype)
    for prior in [
        lambda unit: PiecewisePolynomial(1, 1),
        lambda unit: PiecewisePolynomial(1, 1, max_step=2 * unit),
        lambda unit: TruncatedFilter([1, -2, 1], 1, scale=0, max_step=unit),
    ]:
        far = Model(unary, values if per_node else values[0]).add(prior(step), window=3)
        near = Model(unary, indices).add(prior(1), window=3)
        assert all(far.energy(x) == near.energy(x) for x in np.ndindex(8, 8, 8))
        assert far.solve(decomposition="strips").lower_bound <= near.solve().energy


def test_small_values_keep_their_steps_beside_large_ones():
    values = np.geomspace(1e-4, 1e4, 9, dtype=np.float32)
    model = Model(np.zeros((2, 9)), values).add(PiecewisePolynomial(0, 1), window=2)
    assert [model.energy([0, label]) for label in range(3)] == [0, 1, 1]


def test_proposals_that_agree_up_to_rounding_keep_the_allowance():
    x = np.arange(200, dtype=np.float32)
    planes = np.stack([x / 10, x * np.float32(0.1), 30 - x / 7, 5 + x / 3], -1)
    model = Model(np.zeros(planes.shape), planes).add(PiecewisePolynomial(1, 1), window=3)
    assert model.energy(np.arange(200) % 2) == 0
