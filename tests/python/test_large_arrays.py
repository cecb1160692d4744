"""Arrays that are long enough to be cut into pieces for threads, against NumPy."""

import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from hypermrf import Model, PnPotts, Potts

SHAPE = (397, 401)


@pytest.mark.parametrize("window", [(1, 2), (3, 1), (2, 2), (3, 3), (2, 3)])
@pytest.mark.parametrize("is_masked", [False, True])
def test_energy_is_the_exact_sum_rounded(window, is_masked):
    random = np.random.default_rng(0)
    unary = random.normal(size=(*SHAPE, 2))
    # A plain sum would lose the small costs between these.
    unary[0, 0], unary[-1, -1] = 1e15, -1e15
    labels = (random.random(SHAPE) < 0.2).astype(np.int32)
    mask = random.random(SHAPE) < (0.9 if is_masked else 1)
    mask[0, 0] = mask[-1, -1] = True
    boxes = sliding_window_view(labels, window)
    costs, weights = random.random((*boxes.shape[:2], 2)), random.normal(size=boxes.shape[1])
    model = Model(unary, mask=mask if is_masked else None)
    model.add(PnPotts(costs, 3), window=window, weights=weights)

    agree = boxes.min((2, 3)) == boxes.max((2, 3))
    paid = weights * np.where(agree, np.take_along_axis(costs, boxes[..., 0, :1], -1)[..., 0], 3)
    chosen = np.take_along_axis(unary, labels[..., None], -1)[..., 0]
    expected = math.fsum([*chosen[mask], *paid[sliding_window_view(mask, window).all((2, 3))]])
    for form in [labels, labels.astype(np.int64), labels.astype(bool), np.asfortranarray(labels)]:
        assert model.energy(form) == pytest.approx(expected, rel=1e-15)


@pytest.mark.parametrize(("labels", "dtype"), [(3, np.float64), (21, np.float32), (70, np.float32)])
def test_nodes_alone_get_their_first_cheapest_label(labels, dtype):
    random = np.random.default_rng(0)
    unary = random.integers(0, 50, (60_000, labels)).astype(dtype)
    counts, mask = random.integers(labels - 1, labels + 1, 60_000), random.random(60_000) < 0.9
    fixed = np.where(random.random(60_000) < 0.1, 1, -1)
    model = Model(unary, mask=mask, label_counts=counts)
    model.fix(fixed)
    allowed = np.where(np.arange(labels) < counts[:, None], unary, np.inf)
    expected = mask * np.where(fixed < 0, allowed.argmin(-1), fixed)
    result = model.solve(method="min_marginals", max_iterations=1)
    assert np.array_equal(result.labels, expected)
    assert result.lower_bound == pytest.approx(unary[mask, expected[mask]].sum(dtype=float))


@pytest.mark.parametrize("scale", [1, 2**40])
def test_segments_are_numbered_by_rising_id(scale):
    ids = np.random.default_rng(0).choice([-7, -1, 0, 3, 4, 90], SHAPE)
    model = Model(np.zeros((*SHAPE, 2))).add(Potts([1, 2, 4, 8]), segments=scale * ids)
    dissent = np.indices(SHAPE)[0] > 200
    assert [model.energy(dissent & (ids == each)) for each in (-1, 0, 3, 4, 90)] == [0, 1, 2, 4, 8]


def test_a_wrong_entry_far_into_an_array_is_named():
    unary, labels = np.zeros((*SHAPE, 2), np.float32), np.zeros(SHAPE, np.int32)
    model, edges = Model(unary), np.arange(150_000)[:, None] + [0, 1]
    unary[390, 5, 1], labels[390, 5], edges[140_000, 1] = -np.inf, 2, 140_000
    for message, call in [
        (r"unary: -inf at \(390, 5, 1\)", lambda: Model(unary)),
        (r"labels: label 2 at \(390, 5\)", lambda: model.energy(labels)),
        ("labels: -2 is out of range", lambda: model.energy(-labels)),
        ("clique 140000 holds node 140000 twice", lambda: model.add(Potts(1), cliques=edges)),
        ("clique 149196 holds node 159197,", lambda: model.add(Potts(1), cliques=edges + 10_000)),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
