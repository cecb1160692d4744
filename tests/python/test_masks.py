"""Masks and batches: what is outside a mask, or in another image, never matters."""

import pickle
import threading
from contextlib import suppress

import numpy as np
import pytest

from hypermrf import Cardinality, Model, PnPotts, Potts, RobustPnPotts, Table, TruncatedFilter

rng = np.random.default_rng


@pytest.mark.parametrize("fill", [np.nan, -np.inf, -9999.0, 1e300])
def test_costs_values_and_weights_under_a_mask_may_be_anything(fill):
    unary, values, weights = rng(0).random((6, 7, 3)), rng(1).random((6, 7, 3)), np.ones((6, 6))
    mask = rng(2).random((6, 7)) < 0.7

    def solve(outside):
        costs, numbers = (np.where(mask[..., None], each, outside) for each in (unary, values))
        model = Model(costs, numbers, mask=mask, label_counts=3 * mask)
        model.set_unary(costs)
        kept = np.where(mask[:, 1:] & mask[:, :-1], weights, outside)
        result = model.add(TruncatedFilter([1, -1], 1), window=(1, 2), weights=kept).solve()
        return result.status, result.energy, result.labels.tolist()

    assert solve(fill) == solve(0.5)


def test_nan_inside_a_mask_is_still_named():
    with pytest.raises(ValueError, match=r"NaN at \(1, 0\)"):
        Model([[np.nan, 0], [np.nan, 0]], mask=[False, True])


@pytest.mark.parametrize("label", [0, 1])
@pytest.mark.parametrize("size", [12, 300])
@pytest.mark.parametrize("placement", ["cliques", "window", "segments"])
def test_a_mask_shrinks_a_count(placement, size, label):
    where = {"cliques": [np.arange(size)], "window": size, "segments": np.zeros(size)}[placement]
    unary, mask = rng(0).random((size, 2)), np.arange(size) % 3 > 0
    exactly_five = Cardinality(np.where(np.arange(size + 1) == 5, 0, np.inf), label)
    model = Model(unary, mask=mask).add(exactly_five, **{placement: where})
    extra = np.sort((unary[:, label] - unary[:, 1 - label])[mask])[:5].sum()
    for each in (model, pickle.loads(pickle.dumps(model))):
        result = each.solve()
        assert (result.labels[mask] == label).sum() == 5
        assert result.energy == pytest.approx(unary[mask, 1 - label].sum() + extra)


def test_a_count_that_the_mask_empties_is_zero():
    model = Model(np.zeros((3, 2)), mask=[False, False, True])
    assert model.add(Cardinality([7, 0, 0]), cliques=[[0, 1]]).solve().energy == 7
    assert model.add(Cardinality([np.inf, 0, 0]), cliques=[[0, 1]]).solve().status == "infeasible"


@pytest.mark.parametrize(
    ("potential", "name", "where"),
    [
        (Potts(1), "window", 2),
        (PnPotts(0, 1), "window", (2, 2)),
        (Potts(1), "offsets", [(0, 0), (1, -1)]),
        (RobustPnPotts(0, 3, 2), "segments", np.arange(20).reshape(4, 5) // 7),
    ],
)
def test_a_batch_costs_what_its_images_do(potential, name, where):
    unary, labels = rng(0).random((3, 4, 5, 2)), rng(1).integers(0, 2, (3, 4, 5))
    mask = np.ones((3, 4, 5), bool)
    mask[1, :2] = False
    apart = sum(
        Model(unary[k], mask=mask[k]).add(potential, **{name: where}).energy(labels[k])
        for k in range(3)
    )
    where = np.broadcast_to(where, labels.shape) if name == "segments" else where
    model = Model(unary, mask=mask, batch_axes=1).add(potential, **{name: where})
    copy = pickle.loads(pickle.dumps(model))
    assert model.energy(labels) == copy.energy(labels) == pytest.approx(apart)
    assert copy.batch_axes == 1


@pytest.mark.parametrize("where", [{"window": (2, 1)}, {"cliques": [[3, 4]]}])
def test_a_clique_across_images_is_refused(where):
    with pytest.raises(ValueError, match="different images"):
        Model(np.zeros((2, 4, 2)), batch_axes=1).add(Potts(1), **where)


@pytest.mark.parametrize("potential", [Potts(1), Table(np.eye(2)), TruncatedFilter([1, -1], 1)])
@pytest.mark.parametrize("edges", [[[0, 0, 1], [1, 2, 2]], [np.arange(19), np.arange(1, 20)]])
def test_a_transposed_edge_list_is_named(potential, edges):
    with pytest.raises(ValueError, match="transpose"):
        Model(np.zeros((20, 2))).add(potential, cliques=edges)


def test_two_large_potts_cliques_can_still_be_given_and_pickled():
    halves = np.arange(20).reshape(1, 2, 10)
    model = Model(np.zeros((20, 2))).add(Potts(1), cliques=halves)
    model.add(Potts(2), segments=np.arange(20) // 10, weights=[1, 3])
    assert pickle.loads(pickle.dumps(model)).energy(np.arange(20) == 15) == 7


def test_labels_that_another_thread_changes_cause_no_panic():
    model = Model(rng(0).random((300, 300, 3))).add(Table(np.eye(3)), window=2)
    labels, done = np.zeros(model.shape, np.int32), threading.Event()
    good, bad, expected = labels.copy(), labels + 99_999, model.energy(labels)

    def spoil():
        while not done.is_set():
            np.copyto(labels, bad)
            np.copyto(labels, good)

    threading.Thread(target=spoil).start()
    try:
        for _ in range(100):
            with suppress(ValueError):
                assert model.energy(labels) == expected
    finally:
        done.set()
