"""Tiled models against brute force, and against the same model in memory."""

import weakref

import dask
import dask.array as da
import numpy as np
import pytest
import zarr

import hypermrf
from draw import STORED, Draw
from hypermrf import Potts, tiled
from oracle import energies, optimum

SHAPES = [(12, 2), (8, 3), (4, 4, 2), (2, 5, 3), (2, 7, 2), (4, 2, 2, 2), (1, 9, 3)]


def chunked(array, random):
    """In uneven chunks, down to one node, along every axis."""
    cuts = [np.flatnonzero(random.random(size - 1) < 0.7) + 1 for size in array.shape]
    sizes = [np.diff([0, *at, size]).tolist() for at, size in zip(cuts, array.shape, strict=True)]
    return da.from_array(array, tuple(map(tuple, sizes)))


def in_tiles(problem, random):
    def lazily(array):
        return array if np.ndim(array) == 0 else chunked(array, random)

    names = ("values", "vectors", "mask", "label_counts")
    model = tiled.Model(lazily(problem.unary), **{n: lazily(getattr(problem, n)) for n in names})
    for term in problem.terms:
        potential = getattr(hypermrf, term.kind)(**term.arguments)
        model.add(potential, weights=lazily(term.weights), **{term.placement: term.where})
    return model


def drawn(draw):
    problem = draw.problem(SHAPES)
    problem.fixed = None
    problem.terms = [term for term in problem.terms if term.placement in ("window", "offsets")]
    return problem


def potts(shape, chunks, penalty=0.3, seed=0):
    unary = np.random.default_rng(seed).random((*shape, 3), np.float32)
    models = hypermrf.Model(unary), tiled.Model(da.from_array(unary, (*chunks, -1)))
    return [model.add(Potts(penalty), window=2) for model in models]


@pytest.mark.parametrize("seed", range(40))
def test_any_model_against_brute_force(seed):
    draw = Draw(seed)
    problem = drawn(draw)
    model, best, start = in_tiles(problem, draw.random), optimum(problem), draw.labelling(problem)
    assert model.energy(chunked(start, draw.random)) == pytest.approx(energies(problem, start)[0])
    result = model.solve(max_iterations=6, init=start if seed % 2 else None)
    assert result.energy == pytest.approx(energies(problem, result.labels.compute())[0])
    assert result.lower_bound <= best + 1e-12
    assert seed % 2 == 0 or result.energy <= energies(problem, start)[0] + 1e-12
    assert result.status != "optimal" or result.energy == pytest.approx(best)
    assert result.status != "infeasible" or best == np.inf


@pytest.mark.parametrize("seed", range(12))
def test_the_bound_holds_exactly_for_costs_of_any_magnitude(seed):
    draw = Draw(seed, styles=("wide",), kinds=STORED)
    problem = drawn(draw)
    result = in_tiles(problem, draw.random).solve(max_iterations=3, tolerance=1e-4 * (seed % 2))
    nearly_best = np.argsort(energies(problem))[:64]
    labellings = np.transpose(
        np.unravel_index(nearly_best, [problem.labels] * problem.present.size)
    )
    assert result.lower_bound <= energies(problem, labellings, exact=True).min()


@pytest.mark.parametrize("chunks", [(12, 12), ((1, 1, 15, 1, 6), (23, 1)), (1, 24), (24, 24)])
def test_even_uneven_and_thin_chunks_reach_the_optimum(chunks):
    whole, model = potts((24, 24), chunks, penalty=0.15)
    expected, result = whole.solve(), model.solve()
    assert (result.status, expected.status) == ("optimal", "optimal")
    assert result.energy == pytest.approx(expected.energy, rel=1e-12)
    assert whole.energy(result.labels) == pytest.approx(result.energy, rel=1e-12)


def test_a_loose_tolerance_takes_one_solve_of_each_tile():
    whole, model = potts((32, 32, 32), (16, 16, 16), penalty=0.1)
    result, expected = model.solve(tolerance=3e-3), whole.solve(tolerance=3e-3)
    assert result.status in ("converged", "optimal")
    assert result.report["tiles"].steps == 8
    assert max(result.lower_bound, expected.lower_bound) <= min(result.energy, expected.energy)


def test_strokes_reach_across_tiles_that_have_none():
    weights = np.full((24, 47), 8.0)
    weights[:, 30] = 1
    unary = np.zeros((24, 48, 2))
    unary[:, 0, 0] = unary[:, -1, 1] = 1000
    model = tiled.Model(da.from_array(unary, (12, 12, 2))).add(Potts(8), window=(2, 1))
    result = model.add(Potts(1), window=(1, 2), weights=weights).solve()
    assert (result.status, result.energy) == ("optimal", 24)
    assert (result.labels.compute() == (np.arange(48) <= 30)).all()


def test_settled_tiles_are_left_alone():
    unary = np.zeros((96, 2))
    unary[0, 0] = unary[23, 1] = 9
    unary[24:, 1] = 9
    weights = np.where(np.arange(95) == 3, 0.5, 2)
    result = tiled.Model(da.from_array(unary, 8)).add(Potts(1), window=2, weights=weights).solve()
    solved = [len(works) for stage, works in result.task_work if stage == "tiles"]
    assert (result.status, result.energy, solved[0]) == ("optimal", 0.5, 12)
    assert 0 < max(solved[1:]) <= 3


def test_the_result_does_not_depend_on_the_scheduler():
    _, model = potts((20, 20), (7, 7))
    first = model.solve(max_iterations=3, threads=3)
    with dask.config.set(scheduler="synchronous"):
        second = model.solve(max_iterations=3)
    assert [entry[2:] for entry in first.history] == [entry[2:] for entry in second.history]
    assert (first.labels == second.labels).all()


def test_few_chunks_are_in_memory_at_once():
    alive, most = set(), []

    def read(block_id):
        chunk = np.random.default_rng(block_id).random((8, 8, 2))
        alive.add(block_id)
        weakref.finalize(chunk, alive.discard, block_id)
        most.append(len(alive))
        return chunk

    unary = da.map_blocks(read, chunks=((8,) * 7, (8,) * 7, (2,)), meta=np.empty((0, 0, 0)))
    result = tiled.Model(unary).add(Potts(0.5), window=2).solve(max_iterations=1, threads=1)
    assert "seams" in result.report
    assert max(most) <= 2


def test_from_zarr_to_zarr(tmp_path):
    unary = np.random.default_rng(0).random((20, 21, 300), np.float32)
    stored = zarr.create_array(tmp_path / "unary", data=unary, chunks=(10, 11, 100))
    result = tiled.Model(stored).add(Potts(0.01), window=2).solve(tolerance=0.01)
    assert result.labels.chunks == ((10, 10), (11, 10))
    result.labels.to_zarr(tmp_path / "labels")
    energy = (
        hypermrf.Model(unary).add(Potts(0.01), window=2).energy(zarr.open(tmp_path / "labels")[:])
    )
    assert result.energy == pytest.approx(energy, rel=1e-12)


@pytest.mark.parametrize(
    ("kind", "shape", "axis", "image", "options"),
    [
        ("probabilities", (9, 11, 3), -1, (9, 11, 3), {"diagonals": True}),
        ("probabilities", (7, 6, 5), None, (7, 6, 5), {"spacing": (1, 1, 3)}),
        ("logits", (2, 4, 9, 8), 1, (2, 3, 9, 8), {}),
        ("logits", (3, 9, 8), 0, None, {}),
    ],
)
@pytest.mark.parametrize("is_masked", [False, True])
def test_scores_and_edges_mean_what_they_do_in_memory(kind, shape, axis, image, options, is_masked):
    random = np.random.default_rng(0)
    scores, grid = random.random(shape), shape if axis is None else tuple(np.delete(shape, axis))
    image = image and (255 * random.random(image) ** 3).astype(np.uint8)
    mask = random.random(grid) < 0.8 if is_masked else None
    whole = getattr(hypermrf.Model, f"from_{kind}")(scores, channel_axis=axis, mask=mask)
    lazy = da.from_array(scores, 4)
    model = getattr(tiled.Model, f"from_{kind}")(lazy, channel_axis=axis, mask=mask)
    for each in (whole, model):
        each.add_edges(image, 2.5, **options)
    labels = random.integers(whole.label_count, size=grid)
    assert model.energy(labels) == pytest.approx(whole.energy(labels), rel=1e-6)


def test_the_default_strength_is_near_that_in_memory_for_each_image():
    random = np.random.default_rng(0)
    blobs = np.kron(random.normal(0, 4, (12, 12)), np.ones((8, 8)))
    logits, labels = np.stack([blobs, random.normal(0, 1, blobs.shape)]), np.zeros((2, 96, 96), int)
    whole = hypermrf.Model.from_logits(logits, channel_axis=None, batch_axes=1).add_edges()
    lazy = da.from_array(logits, (2, 48, 48))
    model = tiled.Model.from_logits(lazy, channel_axis=None, batch_axes=1).add_edges()
    for image in (0, 1):
        board = labels.copy()
        board[image] = np.indices((96, 96)).sum(0) % 2
        assert model.energy(board) == pytest.approx(whole.energy(board), rel=0.5)


def test_an_infeasible_tile_proves_it_of_the_model():
    unary = np.zeros((8, 2))
    unary[5] = np.inf
    result = tiled.Model(da.from_array(unary, 4)).add(Potts(1), window=2).solve()
    assert (result.status, result.lower_bound) == ("infeasible", np.inf)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.add(Potts(1), cliques=[[0, 1]]), "cliques: Potts on cliques cannot be tiled"),
        (lambda m: m.add(hypermrf.LabelCosts(1), segments=0), "LabelCosts on segments cannot"),
        (
            lambda m: potts((40, 4), (8, 4))[1].add(hypermrf.AllDifferent(), window=(40, 1)),
            "window: AllDifferent over 40 nodes along axis 0 cannot be tiled",
        ),
        (lambda m: m.add(Potts(1), window=(9, 1)), "window: .* larger than the grid"),
        (lambda m: m.add(Potts(1), window=(2, 1), weights=np.ones((8, 8))), "weights: shape"),
        (lambda m: m.add(hypermrf.Table(np.ones((2, 2))), window=2), "costs"),
        (lambda m: m.add_edges(np.ones((8, 9))), r"image: expected shape \(8, 8\)"),
        (lambda m: m.add_edges(np.full((8, 8), np.nan)), "image: must be finite"),
        (lambda m: m.add_edges(spacing=(1, 0)), "spacing: expected a positive distance"),
        (lambda m: m.energy(np.full((8, 8), 3)), r"labels: .*among the nodes \["),
        (lambda m: m.solve(init=np.full((8, 8), -1)), "init: -1 is out of range"),
        (lambda m: m.solve(tolerance=-1), "tolerance: must be at least 0"),
        (lambda m: tiled.Model(da.full((8, 3), np.nan, chunks=4)).solve(), r"unary: .*nodes \["),
        (lambda m: tiled.Model(da.ones((8, 3)), mask=np.ones(7)), "mask: expected shape"),
    ],
)
def test_refusals_name_their_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call(potts((8, 8), (4, 4))[1])
