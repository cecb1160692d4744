"""The kernels for many labels, on chains that dynamic programming over whole tables solves."""

import numpy as np
import pytest
from scipy import optimize, sparse

import oracle
from hypermrf import AllDifferent, Distance, LabelCosts, Model, Potts, Table
from oracle import Problem, Term


def chain_min_marginals(problem, size):
    """For one window of `size` nodes along a signal."""
    nodes, labels = problem.unary.shape
    tables = {
        scope[0]: weight * costs.reshape((labels,) * size)
        for scope, weight, costs in oracle.factors(problem)
        if len(scope) == size
    }
    tables = [tables.get(first, np.zeros((labels,) * size)) for first in range(nodes + 1 - size)]
    for node, costs in enumerate(problem.unary):
        first = min(node, len(tables) - 1)
        tables[first] = tables[first] + costs.reshape((-1,) + (1,) * (first + size - 1 - node))
    before, after = [np.zeros((labels,) * (size - 1))], [np.zeros((labels,) * (size - 1))]
    for early, late in zip(tables, tables[::-1], strict=True):
        before.append((before[-1][..., None] + early).min(0))
        after.insert(0, (late + after[0]).min(-1))
    rows = []
    for node in range(nodes):
        first = min(node, len(tables) - 1)
        whole = before[first][..., None] + tables[first] + after[first + 1]
        rows.append(np.moveaxis(whole, node - first, 0).reshape(labels, -1).min(1))
    return np.array(rows)


def grid(*axes):
    return np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(axes))


def draw_distance(random, nodes):
    square = grid(np.arange(-4, 5) / 2, np.arange(7.0))
    vectors = [
        square,
        square[::-1, ::-1],
        random.permutation(square),
        square[np.hypot(*(square - [0, 3]).T) < 2.5],
        grid([0, 1, 3], 1e6 + np.cumsum(random.random(5)), [2, 1, 0.5, 0]),
        grid(np.cumsum(random.random(90))),
        grid(np.arange(50) / 4, [0, 1]),
        random.normal(size=(21, 3)),
        random.normal(size=(nodes, 11, 2)).astype(np.float32),
    ][random.integers(9)]
    power, cap = random.choice([1, 1, 2, 2, 0.5, 3]), random.choice([0.7, 3, np.inf])
    scale = random.random(random.choice([1, nodes - 1])) * random.choice([0.01, 1])
    return "Distance", {"scale": scale, "cap": cap, "power": power}, 2, {"vectors": vectors}


def draw_seam(random, nodes):
    colours = random.integers(0, 256, (nodes, random.choice([3, 7, 18]), 3)).astype(np.float32)
    arguments = {"scale": 0.01, "cap": random.choice([1, np.inf]), "penalty": random.random()}
    return "Seam", arguments, 2, {"vectors": colours}


def draw_by_value(random, nodes):
    values = random.integers(0, 30, (nodes, random.choice([5, 19])))
    return "Potts", {"penalty": random.random(nodes - 1), "by_value": True}, 2, {"values": values}


def draw_tables(random, nodes):
    labels = random.choice([3, 5, 9, 20])
    tables = random.normal(size=(nodes - 1, labels, labels)).astype(random.choice(["f4", "f8"]))
    return "Table", {"costs": tables}, 2, {"values": np.arange(labels)}


def draw_filter(random, nodes, taps, values):
    arguments = {
        "filter": np.array(taps, float),
        "cap": random.choice([1, 4, np.inf]) * (0.5 + random.random(nodes + 1 - len(taps))),
        "scale": random.choice([0.05, 0.4, 9]),
        "max_step": [None, None, 0, 2, 11, 30][random.integers(6)],
    }
    return "TruncatedFilter", arguments, len(taps), {"values": values}


def draw_second_order(random, nodes):
    return draw_filter(random, nodes, [1, -2, 1], np.arange(random.choice([9, 17, 33, 50, 70])))


def draw_four_taps(random, nodes):
    values = [np.arange(3), np.arange(18), random.integers(0, 20, (nodes, 9))][random.integers(3)]
    taps = [1, -3, 3, -1] if random.random() < 0.7 else random.integers(-2, 3, 4)
    return draw_filter(random, nodes, taps, values)


@pytest.mark.parametrize(
    "draw",
    [draw_distance, draw_seam, draw_by_value, draw_tables, draw_second_order, draw_four_taps],
)
def test_a_chain_is_solved_exactly(draw):
    for seed in range(80 if draw is draw_distance else 25):
        random, nodes = np.random.default_rng(seed), 7
        kind, arguments, size, meanings = draw(random, nodes)
        labels = (
            meanings["values"].shape[-1] if "values" in meanings else meanings["vectors"].shape[-2]
        )
        far = np.abs(random.integers(labels, size=(nodes, 1)) - np.arange(labels))
        unary = 2 * random.random((nodes, labels)) + random.choice([0, 0.1, 1]) * far
        weights = random.integers(0, 4, nodes + 1 - size) if random.random() < 0.3 else 1.0
        problem = Problem(unary, [Term(kind, arguments, "window", (size,), weights)], **meanings)
        expected, model = chain_min_marginals(problem, size), problem.build()
        best = expected.min()
        result = model.solve(decomposition="strips", min_marginals=True)
        assert result.lower_bound <= best + 1e-12, seed
        assert (result.lower_bound, result.energy) == pytest.approx((best, best), abs=1e-4), seed
        assert result.min_marginals == pytest.approx(expected - best, abs=1e-4), seed
        paper = model.solve(method="subgradient", decomposition="strips")
        assert paper.lower_bound <= best + 1e-12, seed
        assert paper.energy == pytest.approx(best, abs=1e-4), seed


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize(
    ("dims", "sides"), [(1, (512, 4096)), (2, (34, 96)), (3, (8, 16)), (4, (5, 8))]
)
def test_the_work_of_a_distance_on_a_grid_is_about_linear_in_the_labels(dims, sides, power):
    def work_per_label(side):
        vectors = grid(*[np.arange(float(side))] * dims)
        unary = np.random.default_rng(0).random((4, len(vectors)))
        model = Model(unary, vectors=vectors).add(Distance(side**-power, power=power), window=2)
        result = model.solve(decomposition="strips")
        assert result.status == "optimal"
        return result.report["ascent"].work / result.report["ascent"].steps / len(vectors)

    # The labels grow about eightfold, and so would a table's work for each.
    assert work_per_label(sides[1]) < 2.2 * work_per_label(sides[0])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_large_tables_of_few_labels_are_read_in_place(dtype):
    random = np.random.default_rng(0)
    unary, tables = random.random((25_000, 5)), random.normal(size=(24_999, 5, 5)).astype(dtype)
    best = unary[0]
    for table, costs in zip(tables, unary[1:], strict=True):
        best = (best[:, None] + table).min(0) + costs
    result = Model(unary).add(Table(tables), window=(2,)).solve()
    assert (result.status, result.energy) == ("optimal", pytest.approx(best.min()))


def test_by_value_patches_need_no_patterns():
    random = np.random.default_rng(0)
    views = random.permuted(np.broadcast_to(np.arange(12), (8, 8, 12)), axis=-1)
    unary = random.random(views.shape)
    plain = np.take_along_axis(unary, np.argsort(views), -1)
    expected = Model(plain).add(Potts(3), window=(3, 3)).solve()
    result = Model(unary, views).add(Potts(3, by_value=True), window=(3, 3)).solve()
    assert (result.status, result.energy) == ("optimal", pytest.approx(expected.energy))


def facility_location(unary, fees):
    """The value of the usual linear program, by HiGHS."""
    nodes, labels = unary.shape
    pick = sparse.identity(unary.size + labels, format="csr")
    one = sparse.kron(sparse.identity(nodes), np.ones(labels)) @ pick[: unary.size]
    opened = pick[: unary.size] - pick[unary.size + np.arange(unary.size) % labels]
    constraints = [(one, 1, 1), (opened, -np.inf, 0)]
    return optimize.milp(np.r_[unary.ravel(), fees], constraints=constraints, bounds=(0, 1)).fun


@pytest.mark.parametrize("seed", range(3))
def test_label_costs_reach_the_linear_program(seed):
    random = np.random.default_rng(seed)
    unary, fees = random.random((60, 20)), 2 * random.random(20) + seed
    model = Model(unary).add(LabelCosts(fees), cliques=[np.arange(60)])
    bound = model.solve(decomposition="cliques").lower_bound
    assert 0.999 < bound / facility_location(unary, fees) < 1 + 1e-9


@pytest.mark.parametrize("method", ["auto", "subgradient", "min_marginals"])
def test_every_method_matches_under_all_different(method):
    unary = np.random.default_rng(0).random((30, 34))
    model = Model(unary).add(AllDifferent(), cliques=[np.arange(30)])
    result = model.solve(method=method, decomposition="cliques")
    best = unary[optimize.linear_sum_assignment(unary)].sum()
    assert 0.9 * best <= result.lower_bound <= best + 1e-12
    assert result.energy <= 1.2 * best
