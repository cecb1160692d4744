"""What goes wrong for the users of other MRF tools.

Ctrl-C, callbacks and forks are in `test_concurrency.py`, and sizes in `test_memory.py`.
"""

import copy
import pickle
from operator import methodcaller

import numpy as np
import pytest

import oracle
from draw import Draw, spin_glass
from hypermrf import Model, Patterns, PiecewisePolynomial, Potts, Table, TruncatedFilter
from oracle import Problem, Term

every_solver = pytest.mark.parametrize(
    "solver",
    [
        {},
        {"decomposition": "cliques"},
        {"method": "subgradient", "max_iterations": 30},
        {"method": "min_marginals"},
    ],
    ids=str,
)


class Tensor:
    """Offers what the CPU tensors of PyTorch and JAX offer."""

    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def misaligned(array):
    records = np.zeros(array.shape, [("pad", "u1"), ("number", array.dtype)])
    records["number"] = array
    return records["number"]


TYPES = ["f8", "f4", "f2", "g", "i8", "u8", "i1", "?", ">f8", ">i4"]
FORMS = {
    **{name: methodcaller("astype", name) for name in TYPES},
    "transposed": np.asfortranarray,
    "strided": lambda a: a.repeat(2, -1)[..., ::2],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "read-only": read_only,
    "misaligned": misaligned,
    "list": np.ndarray.tolist,
    "tensor": Tensor,
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_array_gives_the_same_result_and_is_left_unchanged(form):
    random = np.random.default_rng(0)
    shapes = [(4, 5, 3), (3, 3), (4, 4), (4, 5, 3)]
    clean = [random.integers(0, 2, shape).astype(float) for shape in shapes]
    clean += [
        random.integers(0, 2, (4, 5)),
        random.random((4, 5)) < 0.9,
        np.array([[0, 1], [1, 0]]),
    ]

    def solve(unary, table, weights, values, init, mask, pairs):
        model = Model(unary, values, mask=mask).add(Table(table), window=(1, 2), weights=weights)
        model.add(TruncatedFilter([1, -1], 1), window=(2, 1))
        model.add(Patterns(pairs, [0, 1], 2), cliques=pairs)
        result = model.solve(init=init)
        return result.labels.tolist(), result.energy, result.lower_bound, model.energy(init)

    given = [FORMS[form](array.copy()) for array in clean]
    assert solve(*given) == solve(*clean)
    assert all(np.array_equal(a, b) for a, b in zip(given, clean, strict=True))


def test_changing_an_array_afterwards_does_not_change_the_model():
    unary, table = np.ones((2, 2)), np.ones((2, 2))
    model = Model(unary).add(Table(table), window=2)
    unary[:] = table[:] = 7
    assert model.energy([0, 0]) == copy.deepcopy(model).energy([0, 0]) == 3


@pytest.mark.parametrize("axis", [0, -1])
def test_probabilities_and_logits_favour_the_likeliest_label(axis):
    probabilities = np.random.default_rng(0).dirichlet(np.ones(3), (4, 5))
    given = np.moveaxis(probabilities, -1, axis)
    for model in [
        Model.from_probabilities(given, channel_axis=axis),
        Model.from_logits(np.log(given), channel_axis=axis),
    ]:
        result = model.solve()
        assert np.array_equal(result.labels, probabilities.argmax(-1))
        assert result.energy == pytest.approx(-np.log(probabilities.max(-1)).sum())


def test_swapped_axes_are_refused_with_both_shapes():
    with pytest.raises(ValueError, match=r"weights: expected shape \(4, 6\).* got \(6, 4\)"):
        Model(np.zeros((4, 7, 2))).add(Potts(1), window=(1, 2), weights=np.ones((6, 4)))


@pytest.mark.parametrize("clique", [[0, -1], [0, 4], [0, 2**32 + 1], [2, 2]])
def test_bad_clique_is_named(clique):
    with pytest.raises(ValueError, match="cliques: clique 1 holds node"):
        Model(np.zeros((4, 2))).add(Potts(1), cliques=[[0, 1], clique])


def test_asymmetric_table_with_negative_weights_and_edges_in_either_order():
    random = np.random.default_rng(0)
    edges = np.array([[0, 1], [1, 0], [2, 1], [2, 3], [4, 3], [0, 4], [3, 0]])
    term = Term(
        "Table", {"costs": random.normal(size=(4, 4))}, "cliques", edges, random.normal(size=7)
    )
    problem = Problem(random.normal(size=(5, 4)), [term])
    assert problem.build().solve().energy == pytest.approx(oracle.optimum(problem))


@pytest.mark.parametrize("decomposition", ["auto", "strips", "cliques"])
@pytest.mark.parametrize("weight", [1, -1])
def test_pattern_above_its_default_is_avoided(decomposition, weight):
    costly = {"patterns": [[0, 0, 0], [1, 1, 1]], "costs": 5.0 * weight, "default": 0.0}
    problem = Problem(np.tile([0.0, 1.0], (9, 1)), [Term("Patterns", costly, "window", 3, weight)])
    assert problem.build().solve(decomposition=decomposition).energy == oracle.optimum(problem) == 3


@pytest.mark.parametrize("decomposition", ["auto", "strips", "cliques"])
@pytest.mark.parametrize(("small", "big"), [(1e-9, 1e-9), (1e-3, 1e9), (1e-12, 1e12)])
def test_tiny_costs_survive_beside_huge_ones(decomposition, small, big):
    random = np.random.default_rng(0)
    unary, table = small * random.random((3, 3, 3)), small * random.random((3, 3))
    unary[0, 0, 1] = unary[2, 1, 0] = table[0, 2] = big
    problem = Problem(unary, [Term("Table", {"costs": table}, "window", 2)])
    result, best = problem.build().solve(decomposition=decomposition), oracle.optimum(problem)
    assert result.energy == pytest.approx(best, rel=1e-12, abs=0)
    assert 0.99 * best <= result.lower_bound <= best * (1 + 1e-15)


@pytest.mark.parametrize("shape", ["chain", "tree"])
def test_chain_or_tree_is_proved(shape):
    random, nodes = np.random.default_rng(0), 3000
    unary, tables = random.normal(size=(nodes, 5)), random.normal(size=(nodes - 1, 5, 5))
    children = np.arange(1, nodes)
    parents = children - 1 if shape == "chain" else random.integers(0, children)
    placement = {"window": 2} if shape == "chain" else {"cliques": np.c_[parents, children]}
    result = Model(unary).add(Table(tables), **placement).solve()
    for child in children[::-1]:
        unary[parents[child - 1]] += (tables[child - 1] + unary[child]).min(1)
    assert (result.status, result.energy) == ("optimal", pytest.approx(unary[0].min()))
    assert len(result.history) <= 3


def colouring(edges, nodes):
    unary = np.random.default_rng(0).random((nodes, 3))
    return Model(unary).add(Table(np.where(np.eye(3), np.inf, 0)), cliques=edges)


def test_zeros_in_factors_give_a_feasible_labelling():
    random = np.random.default_rng(0)
    hidden, pairs = random.integers(0, 3, 60), random.integers(0, 60, (200, 2))
    edges = pairs[hidden[pairs[:, 0]] != hidden[pairs[:, 1]]]
    labels = colouring(edges, 60).solve().labels
    assert (labels[edges[:, 0]] != labels[edges[:, 1]]).all()


def test_infeasible_model_says_so():
    model = colouring(np.transpose(np.triu_indices(4, 1)), 4)
    result = model.solve()
    assert (result.status, result.energy, result.lower_bound) == ("infeasible", np.inf, np.inf)
    assert result.gap == 0
    unproved = model.solve(method="subgradient", max_iterations=3)
    assert (unproved.status, unproved.energy) == ("iteration_limit", np.inf)


@every_solver
def test_result_is_never_worse_than_the_start(solver):
    model = spin_glass(side=24).build()
    start = model.solve(max_iterations=30)
    assert model.solve(**solver | {"max_iterations": 1}).energy > start.energy
    assert model.solve(**solver | {"max_iterations": 1}, init=start.labels).energy <= start.energy


@pytest.mark.parametrize("change", ["unary", "fixed"])
def test_resolving_reuses_the_multipliers(change):
    problem = spin_glass()
    model = problem.build()
    first = model.solve(method="min_marginals", max_iterations=50)
    if change == "unary":
        problem.unary[5, 5] += np.arange(5)
        model.set_unary(problem.unary)
    else:
        problem.fixed = np.full(problem.shape, -1)
        problem.fixed[5, 5] = (first.labels[5, 5] + 1) % 5
        model.fix(problem.fixed)
    warm = model.solve(method="min_marginals", max_iterations=2, init=first)
    cold = model.solve(method="min_marginals", max_iterations=20, init=first.labels)
    assert warm.lower_bound > cold.lower_bound
    assert warm.energy == pytest.approx(oracle.energies(problem, warm.labels)[0])


def test_resolving_after_a_new_term_is_right():
    model = Model(np.tile([0.0, 1.0], (40, 40, 1))).add(Potts(1), window=2)
    first = model.solve(decomposition="strips")
    model.add(Table([3, 0]), window=(1, 1))
    assert model.solve(decomposition="strips", init=first).energy == 1600


@pytest.mark.parametrize("labels", [128, 256, 257, 70_000])
@pytest.mark.parametrize("potential", [Potts(5), TruncatedFilter([1, -1], 5, 5)], ids=repr)
def test_many_labels(labels, potential):
    unary = np.ones((3, 3, labels))
    unary[..., -1], unary[1, 1, 0] = 0, -1
    result = Model(unary).add(potential, window=2).solve()
    assert (result.labels == labels - 1).all()
    assert (result.status, result.energy) == ("optimal", 0)


@every_solver
@pytest.mark.parametrize("shape", [(0, 3), (4, 0, 3), (1, 3), (1, 1, 3), (4, 4, 1)])
def test_degenerate_model_has_the_obvious_answer(solver, shape):
    unary = np.random.default_rng(0).normal(size=shape)
    model = Model(unary).add(Potts(1), cliques=np.empty((0, 2)))
    if shape[-1] == 1:
        model.add(Potts(1), window=2)
    result = model.solve(**solver, min_marginals=True)
    assert np.array_equal(result.labels, unary.argmin(-1))
    assert (result.status, result.energy) == ("optimal", pytest.approx(unary.min(-1).sum()))


@pytest.mark.parametrize("window", [(3, 3), 6])
def test_window_larger_than_the_grid_is_refused(window):
    with pytest.raises(ValueError, match=r"window: .* the grid \(2, 5\)"):
        Model(np.zeros((2, 5, 2))).add(Potts(1), window=window)


@every_solver
@pytest.mark.parametrize("kind", ["tables", "ramps"])
def test_result_is_the_same_again_and_on_any_threads(solver, kind):
    if kind == "tables":
        model = spin_glass(side=96).build()
    else:
        noisy = np.random.default_rng(0).normal(16, 6, (72, 72, 1))
        model = Model(np.abs(noisy - np.arange(32))).add(PiecewisePolynomial(1, 4, 2), window=3)
    runs = [model.solve(**solver | {"max_iterations": 8}, threads=n) for n in (1, 1, 2, 5)]
    assert len({(r.labels.tobytes(), r.energy, r.lower_bound, r.status) for r in runs}) == 1


def test_loaded_model_gives_every_labelling_the_same_energy():
    for seed in range(300):
        draw = Draw(seed)
        problem = draw.problem()
        model = problem.build()
        loaded = pickle.loads(pickle.dumps(model))
        assert repr(loaded) == repr(model)
        for labels in (draw.labelling(problem) for _ in range(10)):
            assert loaded.energy(labels) == model.energy(labels)
