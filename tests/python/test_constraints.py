"""Matchings, counts and packings, against brute force and against SciPy."""

import itertools

import numpy as np
import pytest
from scipy import optimize, sparse

from hypermrf import AllDifferent, Cardinality, Model, Patterns, Potts, Table

rng = np.random.default_rng
INF = np.inf


def between(fewest, most, size):
    counts = np.arange(size + 1)
    return np.where(
        (counts >= np.asarray(fewest)[..., None]) & (counts <= np.asarray(most)[..., None]), 0, INF
    )


def labellings(nodes, labels):
    return np.array(list(itertools.product(range(labels), repeat=nodes)))


def assert_optimal(result, optimum):
    assert result.status == ("optimal" if optimum < INF else "infeasible")
    assert result.energy == pytest.approx(optimum, rel=1e-9)
    assert result.lower_bound <= optimum + 1e-12 * abs(optimum)


def integer_optimum(costs, rows, fewest, most):
    limits = optimize.LinearConstraint(rows, fewest, most)
    found = optimize.milp(
        costs, constraints=limits, integrality=1, bounds=(0, 1), options={"mip_rel_gap": 0}
    )
    return found.fun if found.success else INF


@pytest.mark.parametrize("seed", range(60))
def test_an_assignment_matches_scipy(seed):
    random = rng(seed)
    nodes = random.integers(2, 70)
    shape, has_free = (nodes, nodes + random.choice([-1, 0, 0, 9])), seed % 3 == 0
    product = np.outer(np.arange(shape[0]), np.arange(shape[1])) * 1.0
    unary = [
        random.normal(size=shape),
        random.integers(0, 4, shape) * 1.0,
        product,
        10 ** random.uniform(-4, 4, shape),
    ]
    unary = np.where(random.random(shape) < random.choice([0, 0.5, 0.9]), INF, unary[seed % 4])
    wide = np.c_[unary, np.repeat(unary[:, :1], nodes * has_free, 1), np.full((nodes, 1), INF)]
    try:
        optimum = wide[optimize.linear_sum_assignment(wide)].sum()
    except ValueError:
        optimum = INF
    result = (
        Model(unary).add(AllDifferent(0 if has_free else None), cliques=[np.arange(nodes)]).solve()
    )
    assert_optimal(result, optimum)
    assert set(result.report) <= {"assignment", "cut"}


@pytest.mark.parametrize("free", [None, 3])
@pytest.mark.parametrize("spelling", ["counts", "pairs"])
def test_presolve_finds_all_different(spelling, free):
    unary, groups = rng(0).random((40, 25)), np.arange(40).reshape(2, 20)
    model, limited = Model(unary), [label for label in range(25) if label != free]
    if spelling == "counts":
        for label in limited:
            model.add(Cardinality(between(0, 1, 20), label), cliques=groups)
    else:
        table = np.zeros((25, 25))
        table[limited, limited] = INF
        model.add(
            Table(table),
            cliques=[pair for group in groups for pair in itertools.combinations(group, 2)],
        )
    wide = np.c_[unary, np.repeat(unary[:, [3]], 0 if free is None else 20, 1)]
    result = model.solve()
    assert_optimal(
        result,
        sum(wide[group][optimize.linear_sum_assignment(wide[group])].sum() for group in groups),
    )
    assert "all different" in result.report.presolve
    assert list(result.report) == ["assignment"]


def test_pairs_that_are_not_a_complete_graph_stay_pairs():
    unary, pairs = rng(0).random((5, 4)), list(itertools.combinations(range(5), 2))[:-1]
    result = Model(unary).add(Table(np.where(np.eye(4), INF, 0)), cliques=pairs).solve()
    feasible = [x for x in labellings(5, 4) if all(x[p] != x[q] for p, q in pairs)]
    assert_optimal(result, min(unary[range(5), x].sum() for x in feasible))
    assert "all different" not in result.report.presolve


@pytest.mark.parametrize("seed", range(8))
def test_overlapping_cliques_with_pairwise_costs_match_brute_force(seed):
    random, x = rng(seed), labellings(6, 5)
    unary, table = (
        np.where(random.random((6, 5)) < 0.15, INF, random.random((6, 5))),
        random.random((5, 5)),
    )
    free, cliques = [None, 4][seed % 2], [[0, 1, 2, 3], [5, 4, 3, 1]]
    model = Model(unary).add(AllDifferent(free), cliques=cliques).add(Table(table), window=2)
    energies = unary[range(6), x].sum(1) + table[x[:, :-1], x[:, 1:]].sum(1)
    for p, q in (pair for clique in cliques for pair in itertools.combinations(clique, 2)):
        energies[(x[:, p] == x[:, q]) & (x[:, p] != free)] = INF
    assert_optimal(model.solve(), energies.min())


def test_a_shuffled_graph_too_large_for_tables_is_matched():
    random, size = rng(0), 120
    linked = np.triu(random.random((size, size)) < 0.1, 1)
    order = random.permutation(size)
    other = (linked | linked.T)[np.ix_(order, order)]
    hints = random.random((size, size))
    hints[order, range(size)] *= 0.5
    model = Model(hints).add(AllDifferent(), cliques=[np.arange(size)])
    result = model.add(Table(1.0 - other), cliques=np.argwhere(linked)).solve()
    assert np.array_equal(result.labels, np.argsort(order))
    assert result.report["assignment"].steps > 1


@pytest.mark.parametrize("seed", range(20))
def test_row_and_column_sums_match_an_integer_program(seed):
    random, (height, width) = rng(seed), (14, 17)
    unary, ids = (
        random.normal(size=(height, width, 2)),
        np.arange(height * width).reshape(height, width),
    )
    truth, slack = random.random((height, width)) < random.random((height, 1)), seed % 3
    rows, columns = truth.sum(1) + (seed % 5 == 0), truth.sum(0)
    unary[~truth & (random.random(truth.shape) < 0.1), 1] = INF
    model = Model(unary).add(Cardinality(between(rows, rows + slack, width)), cliques=ids)
    model.add(Cardinality(between(height - columns, height - columns, height), 0), cliques=ids.T)
    sums = np.r_[np.kron(np.eye(height), np.ones(width)), np.tile(np.eye(width), height)]
    costs = np.minimum(unary[..., 1] - unary[..., 0], 1e4).ravel()
    optimum = integer_optimum(costs, sums, np.r_[rows, columns], np.r_[rows + slack, columns])
    result = model.solve()
    assert_optimal(result, optimum + unary[..., 0].sum())
    assert set(result.report) <= {"flow"}


@pytest.mark.parametrize("seed", range(20))
def test_counts_of_several_labels_match_brute_force(seed):
    random, x = rng(seed), labellings(8, 3)
    unary = np.where(random.random((8, 3)) < 0.1, INF, random.normal(size=(8, 3)))
    model, energies = Model(unary), unary[range(8), x].sum(1)
    for label in range(seed % 3 + 1):
        members = random.permutation(8)[:7]
        costs = np.where(random.random(8) < 0.5, INF, random.normal(size=8))
        costs[random.integers(8)] = 0
        model.add(Cardinality(costs, label), cliques=[members], weights=1.5)
        energies += 1.5 * costs[(x[:, members] == label).sum(1)]
    result = model.solve()
    assert_optimal(result, energies.min())
    assert "flow" in result.report or energies.min() == INF or seed % 3 == 0


@pytest.mark.parametrize("seed", range(12))
def test_hard_areas_match_brute_force(seed):
    random, x = rng(seed), labellings(12, 2).reshape(-1, 3, 4)
    unary, segments = (
        random.normal(0, 0.5, (3, 4, 2)),
        np.arange(12).reshape(3, 4) // [12, 6][seed % 2],
    )
    area, label = random.integers(1, 6), seed // 2 % 2
    model = (
        Model(unary)
        .add(Potts(0.7), window=2)
        .add(Cardinality(between(area, area, 12), label), segments=segments)
    )
    energies = np.where(x, unary[..., 1], unary[..., 0]).sum((1, 2))
    energies += 0.7 * sum(np.abs(np.diff(x, axis=axis)).sum((1, 2)) for axis in (1, 2))
    for segment in np.unique(segments):
        energies[(x[:, segments == segment] == label).sum(1) != area] = INF
    result = model.solve()
    assert_optimal(result, energies.min())
    assert "multiplier search" in result.report


def test_an_area_that_no_multiplier_gives_is_cut_straight():
    model = Model(rng(1).normal(0, 0.01, (30, 50, 2))).add(Potts(1), window=2)
    model.add(Cardinality(between(600, 600, 1500)), segments=np.zeros((30, 50), int))
    result = model.solve(max_iterations=60)
    assert result.energy <= model.energy(np.tile(np.arange(50) < 20, (30, 1))) + 1e-9


def test_an_area_is_taken_where_it_is_cheapest_and_not_where_it_starts_best():
    unary, noise = np.zeros((40, 40, 2)), rng(0).normal(0, 0.01, (40, 40))
    unary[..., 1], corner = noise, np.zeros((40, 40), int)
    unary[19:21, 19:21, 1], corner[:12, :12] = -1, 1
    model = Model(unary).add(Potts(1), window=2)
    model.add(Cardinality(between(144, 144, 1600)), segments=np.zeros((40, 40), int))
    assert model.solve().energy <= model.energy(corner) + 0.5


def test_forbidden_labellings_of_a_chain_give_its_next_best():
    random, x = rng(0), labellings(10, 3)
    unary, table = random.random((10, 3)), random.random((3, 3))
    energies = unary[range(10), x].sum(1) + table[x[:, :-1], x[:, 1:]].sum(1)
    best, costs = np.argsort(energies)[:7], np.r_[[INF] * 5, 0.01, 0.3]
    model = (
        Model(unary)
        .add(Table(table), window=2)
        .add(Patterns(x[best], costs, 0.1), cliques=[np.arange(10)])
    )
    energies += 0.1
    energies[best] += costs - 0.1
    assert_optimal(model.solve(), energies.min())


@pytest.mark.parametrize("seed", range(4))
def test_a_packing_is_proved_by_branch_and_cut(seed):
    random, size = rng(seed), 150
    profits = random.integers(1, 50, size) if seed % 2 else random.random(size)
    wanted = random.random((40, size)) < 0.07
    pairs = np.argwhere(np.triu(wanted.T @ wanted, 1))
    result = (
        Model(np.c_[np.zeros(size), -profits])
        .add(Table([[0, 0], [0, INF]]), cliques=pairs)
        .solve(time_limit=60)
    )
    assert_optimal(result, integer_optimum(-profits, sparse.csr_array(wanted * 1.0), 0, 1))
    assert result.report["tables"].parts["branch and cut"].bound_gain > 0


def large_whole_costs(random, shape, bits):
    """Costs whose ties only the last units break."""
    return random.integers(0, 3, shape) * 2**bits + random.integers(0, 3, shape)


@pytest.mark.parametrize("bits", [30, 38, 44])
@pytest.mark.parametrize("kind", ["assignment", "sums", "pairs", "triples", "packing"])
def test_whole_costs_that_sum_to_less_than_2_to_the_53_are_proved_exactly(kind, bits):
    random, (nodes, labels) = rng(bits), (6, 6) if kind == "assignment" else (16, 2)
    x, unary = labellings(nodes, labels), large_whole_costs(random, (nodes, labels), bits)
    model, energies = Model(unary), unary[range(nodes), x].sum(1)
    is_feasible = np.ones(len(x), bool)
    if kind == "assignment":
        model.add(AllDifferent(), cliques=[np.arange(nodes)])
        is_feasible = np.diff(np.sort(x)).all(1)
    elif kind == "sums":
        lines = np.r_[np.arange(16).reshape(4, 4), np.arange(16).reshape(4, 4).T]
        model.add(Cardinality(between(2, 2, 4)), cliques=lines)
        is_feasible = (x[:, lines].sum(2) == 2).all(1)
    else:
        cliques = np.array(
            list(itertools.combinations(range(nodes), 3 if kind == "triples" else 2))
        )
        cliques = random.permutation(cliques)[: 60 if kind == "packing" else 120]
        tables = large_whole_costs(random, (len(cliques), *[2] * cliques.shape[1]), bits)
        if kind == "packing":
            model.add(Table([[0, 0], [0, INF]]), cliques=cliques)
            is_feasible = ~x[:, cliques].all(2).any(1)
        else:
            model.add(Table(tables), cliques=cliques)
            energies += sum(
                table[tuple(x[:, at].T)] for table, at in zip(tables, cliques, strict=True)
            )
    result, optimum = model.solve(), energies[is_feasible].min()
    assert (result.status, result.energy) == ("optimal", optimum)
    assert result.lower_bound <= optimum


def gate(function, inputs):
    """A table that allows its last node only the function of the others."""
    x = labellings(inputs + 1, 2)
    return Table(
        np.where(function(x[:, :-1], axis=1) == x[:, -1], 0, INF).reshape([2] * (inputs + 1))
    )


def test_a_boolean_product_is_factored_at_least_as_well_as_it_was_planted():
    random, size, rank = rng(0), 10, 3
    left, right = random.random((2, size, rank)) < 0.35
    products = left[:, None] & right
    planted = [left, right, products, products.any(2)]
    starts = np.cumsum([0] + [part.size for part in planted])
    ids = [
        start + np.arange(part.size).reshape(part.shape)
        for start, part in zip(starts, planted, strict=False)
    ]
    seen, unary = planted[3] ^ (random.random((size, size)) < 0.05), np.zeros((starts[-1], 2))
    unary[: starts[2], 1], unary[ids[3], 1 - seen] = 0.6, 3
    ands = np.stack(np.broadcast_arrays(ids[0][:, None], ids[1], ids[2]), -1).reshape(-1, 3)
    model = Model(unary).add(gate(np.all, 2), cliques=ands)
    model.add(gate(np.any, rank), cliques=np.dstack(ids[2:]).reshape(-1, rank + 1))
    truth = np.concatenate([part.ravel() for part in planted])
    assert model.solve(max_iterations=16).energy <= model.energy(truth) + 1e-9
