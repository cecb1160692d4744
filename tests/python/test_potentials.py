"""What the potentials' classes promise, beyond the costs that test_differential.py checks."""

import pickle

import numpy as np
import pytest

import hypermrf
from hypermrf import AllDifferent, Distance, Model, Potts, Seam, TruncatedFilter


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
