"""Submodular models with two labels, against brute force and against SciPy's maximum flow."""

from fractions import Fraction

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import maximum_flow

import oracle
from draw import Draw
from hypermrf import Model, PnPotts, Potts, RobustPnPotts, Table
from oracle import Term

SHAPES = [(2, 2), (7, 2), (9, 2), (1, 6, 2), (2, 4, 2), (3, 3, 2), (4, 2, 2), (2, 2, 2, 2)]


class Submodular(Draw):
    """Draws terms that a cut can take."""

    def rise(self, shape):
        return np.abs(self.costs(shape))

    def table(self, leading):
        table = self.finite((*leading, 2, 2))
        deficit = np.trace(table, 0, -2, -1) - table[..., 0, 1] - table[..., 1, 0]
        table[..., 0, 1] += np.maximum(deficit, 0) * self.pick([1, 2])
        for entries in [(0, 1), (1, 0), (self.pick([0, 1]), ...), (..., self.pick([0, 1]))]:
            place = tuple(slice(None) if entry is ... else entry for entry in entries)
            table[(self.random.random(leading) < self.forbidding / 2, *place)] = np.inf
        return table

    def terms(self, problem, windows_only):
        placement, where = self.placement(problem, windows_only)
        if self.chance(0.6):
            box = np.array(list(np.ndindex(problem.shape)))
            placement, where = "offsets", self.random.permutation(box)[:2]
            if not windows_only and self.chance(0.6):
                pairs = [self.random.permutation(len(box))[:2] for _ in range(12)]
                placement, where = "cliques", np.array(pairs)
        cliques = list(oracle.scopes(problem, placement, where))
        if not cliques:
            return []
        grid = () if isinstance(where, int) else cliques[0][0]
        leading, weights = self.leading(grid), np.abs(self.finite(self.leading(grid)))
        costs = self.finite((*leading, 2))
        kinds = {
            "Potts": {"penalty": self.rise(leading)},
            "PnPotts": {"costs": costs, "default": costs.max(-1) + self.rise(leading)},
        }
        if self.style != "wide":
            default, truncation = costs.max(-1) + np.abs(self.finite(leading)), self.pick([1, 2, 4])
            kinds["RobustPnPotts"] = {"costs": costs, "default": default, "truncation": truncation}
        if all(len(nodes) == 2 for _, _, nodes in cliques):
            if self.chance(0.15):
                return [Term("Potts", {"penalty": -1.5}, placement, where, -weights)]
            if self.chance(0.6):
                kinds = {"Table": {"costs": self.table(leading)}}
        kind = self.pick(list(kinds))
        return [Term(kind, kinds[kind], placement, where, weights if self.chance(0.6) else 1.0)]


def check_against_brute_force(problem, result):
    energies = oracle.energies(problem, exact=True)
    best = min(energies)
    if best == np.inf:
        assert result.status == "infeasible"
        return
    floors = [abs((w * c).min()) for _, w, c in oracle.factors(problem)]
    rounding = 1e-14 * sum(floors) + 1e-9 * abs(float(best))
    actual = energies[oracle.position(problem, result.labels)]
    # The rounding of a huge cost that cannot be avoided may hide the others, and is then no proof.
    is_blurred = sum(floors) + abs(best) > 1e12 and result.gap <= rounding
    assert result.status == "optimal" or (result.status == "converged" and is_blurred)
    assert actual - best <= rounding
    assert abs(result.energy - actual) <= rounding
    # A bound is lowered to the energy where that was rounded down.
    assert Fraction(result.lower_bound) <= best or result.lower_bound == result.energy


@pytest.mark.parametrize("style", ["whole", "real", "wide"])
def test_small_models_match_brute_force_and_again_after_changes(style):
    for seed in range(100):
        draw = Submodular(seed, [style])
        problem = draw.problem(SHAPES)
        model = problem.build()
        result = model.solve()
        check_against_brute_force(problem, result)
        for _ in range(2):
            if draw.chance(0.5):
                problem.unary = problem.unary.copy()
                changed = draw.random.random(problem.shape) < draw.pick([0.15, 1])
                problem.unary[changed] = draw.costs(problem.unary.shape)[changed]
                model.set_unary(problem.unary)
            else:
                chosen = draw.random.random(problem.shape) < 0.15
                problem.fixed = np.where(chosen, draw.labelling(problem), -1)
                model.fix(problem.fixed)
            result = model.solve(init=result)
            check_against_brute_force(problem, result)


def scipy_optimum(unary, pairs, weights):
    """For whole costs, and a Potts term on each of `pairs`."""
    unary = unary.reshape(-1, 2).astype(np.int64)
    nodes, least = np.arange(len(unary)), unary.min(1)
    source, sink = np.full_like(nodes, len(nodes)), np.full_like(nodes, len(nodes) + 1)
    tails, heads = (
        np.r_[pairs[:, 0], pairs[:, 1], source, nodes],
        np.r_[pairs[:, 1], pairs[:, 0], nodes, sink],
    )
    capacities = np.r_[weights, weights, unary[:, 1] - least, unary[:, 0] - least].astype(np.int32)
    graph = coo_array((capacities, (tails, heads)), shape=(len(nodes) + 2,) * 2).tocsr()
    return least.sum() + maximum_flow(graph, source[0], sink[0]).flow_value


STEPS = {
    "chain": ((70_000,), [(1,)]),
    "4 neighbours": ((310, 230), [(0, 1), (1, 0)]),
    "8 neighbours": ((290, 240), [(0, 1), (1, 0), (1, 1), (1, -1)]),
    "10 neighbours": ((301, 220), [(0, -1), (1, 0), (2, 1), (-1, 3), (0, 2)]),
    "volume": ((90, 27, 28), [(0, 0, 1), (0, 1, 0), (1, 0, 0)]),
}


def large(name, layout, seeds):
    """A model of several slabs, with its unary costs, pairs and weights."""
    (shape, steps), random = STEPS[name], np.random.default_rng(0)
    unary = random.integers(0, 30, (*shape, 2)).astype(np.float32)
    if seeds:
        unary *= 100 * (random.random((*shape, 1)) < 0.002)
    ids = np.arange(unary.size // 2).reshape(shape)
    if layout == "shuffled":
        ids = random.permutation(ids.size).reshape(shape)
    model, pairs, weights = Model(unary), [], []
    for step in steps:
        ends = [
            ids[
                tuple(
                    slice(max(0, s * k), n - max(0, -s * k))
                    for k, n in zip(step, shape, strict=True)
                )
            ]
            for s in (-1, 1)
        ]
        pairs.append(np.stack(ends, -1).reshape(-1, 2))
        weights.append(random.integers(0, 24 // len(steps), ends[0].shape))
        where = {"offsets": [(0,) * len(shape), step]}
        if layout != "windows":
            where, weights[-1] = {"cliques": pairs[-1]}, weights[-1].ravel()
        model.add(Potts(1), weights=weights[-1], **where)
    return model, unary, np.concatenate(pairs), np.concatenate([w.ravel() for w in weights])


@pytest.mark.parametrize("seeds", [False, True])
@pytest.mark.parametrize(
    ("name", "layout"),
    [*((name, "windows") for name in STEPS), ("volume", "listed"), ("4 neighbours", "shuffled")],
)
def test_large_models_match_scipy_in_one_iteration(name, layout, seeds):
    model, unary, pairs, weights = large(name, layout, seeds)
    one, result = (model.solve(max_iterations=1, threads=threads) for threads in (1, 3))
    assert (one.labels == result.labels).all()
    assert result.status == "optimal"
    assert result.energy == result.lower_bound == scipy_optimum(unary, pairs, weights)
    # Few changes mend the forest, and many replace it.
    random = np.random.default_rng(1)
    for share in (0.002, 0.3):
        changed = random.random(unary.shape[:-1]) < share
        unary[changed] = random.integers(0, 60, (changed.sum(), 2))
        model.set_unary(unary)
        result = model.solve(max_iterations=1, init=result)
        assert result.energy == result.lower_bound == scipy_optimum(unary, pairs, weights)


@pytest.mark.parametrize("segments", [False, True])
def test_larger_cliques_match_the_general_method(segments):
    random = np.random.default_rng(0)
    unary = random.integers(0, 30, (90, 70, 2)).astype(float)
    model = Model(unary, mask=random.random((90, 70)) < 0.98).add(Potts(2), window=(1, 2))
    model.add(PnPotts(random.integers(0, 9, (88, 68, 2)), 12), window=(3, 3))
    model.add(RobustPnPotts([0, 2], 10, 2), offsets=[(1, 0), (0, 2), (2, 1), (0, 0), (2, 2)])
    if segments:
        model.add(Potts(40), segments=np.arange(6300).reshape(90, 70) // 10)
    result = None
    for _ in range(2):
        result = model.solve(max_iterations=1, init=result)
        general = model.solve(decomposition="cliques", tolerance=1e-5)
        assert result.status == "optimal"
        assert general.lower_bound <= result.lower_bound == result.energy <= general.energy
        unary[40:44, 30:40, 0] += 50
        model.set_unary(unary)


@pytest.mark.parametrize("label", [0, 1])
def test_many_infinite_costs_at_one_node_neither_overflow_nor_coarsen_the_rest(label):
    unary = np.random.default_rng(0).random((50_000, 2))
    spokes = np.stack([np.arange(1, 50_000), np.zeros(49_999, int)], -1)
    barred = np.zeros((2, 2))
    barred[:, 1 - label] = np.inf
    # Node 0 has no choice, by way of its neighbours or of its own tables.
    for table in (np.where(np.eye(2), 0, np.inf), barred):
        model = Model(unary).add(Table(table), cliques=spokes[:100])
        model.add(Potts(0.3), cliques=spokes[100:])
        model.fix(np.where(np.isin(np.arange(50_000), spokes[:100, 0]), label, -1))
        result = model.solve(max_iterations=1)
        rest = np.minimum(unary[101:, label], unary[101:, 1 - label] + 0.3)
        assert result.status == "optimal"
        assert result.energy == pytest.approx(unary[:101, label].sum() + rest.sum(), rel=1e-12)


def test_tiny_costs_count_beside_huge_ones():
    model, unary, pairs, weights = large("4 neighbours", "windows", seeds=False)
    hard = pairs[:: len(pairs) // 50]
    model = Model(unary.reshape(-1, 2) * np.float64(1e-3))
    model.add(Potts(1e-3), cliques=pairs, weights=weights).add(Potts(1e12), cliques=hard)
    result = model.solve(max_iterations=2)
    best = scipy_optimum(unary, np.r_[pairs, hard], np.r_[weights, np.full(len(hard), 10**6)])
    assert result.status == "optimal"
    assert result.energy == pytest.approx(1e-3 * best, rel=1e-12)


def test_infinite_costs_tie_nodes_or_leave_nothing_feasible():
    model, *_ = large("4 neighbours", "windows", seeds=False)
    model.add(Potts(np.inf), window=(1, 2))
    fixed = np.full(model.shape, -1)
    fixed[100, 0] = 1
    model.fix(fixed)
    result = model.solve()
    assert result.status == "optimal"
    assert result.labels[100].all()
    fixed[100, -1] = 0
    model.fix(fixed)
    assert model.solve(init=result, max_iterations=2).status == "infeasible"


def test_one_pair_that_is_not_submodular_is_not_ignored():
    tables = np.tile(1 - np.eye(2), (40, 1, 1))
    tables[-1] = 5 * np.eye(2)
    ring = np.stack([np.arange(40), np.roll(np.arange(40), 1)], -1)
    result = Model(np.zeros((40, 2))).add(Table(tables), cliques=ring).solve()
    assert (result.status, result.energy) == ("optimal", 1)


@pytest.mark.parametrize("layout", ["windows", "shuffled"])
def test_a_time_limit_leaves_a_true_bound_and_a_solver_that_can_go_on(layout):
    model, unary, pairs, weights = large("8 neighbours", layout, seeds=False)
    best = scipy_optimum(unary, pairs, weights)
    for limit in [0, *np.geomspace(5e-4, 0.05, 12)]:
        result = model.solve(time_limit=limit)
        assert result.lower_bound <= best <= result.energy == model.energy(result.labels)
        assert result.status == ("optimal" if result.gap == 0 else "time_limit")
        assert model.solve(init=result).energy == best


@pytest.mark.parametrize("shape", [(9,), (3000,)])
def test_a_cut_that_proves_nothing_hands_over_to_another_engine(shape):
    # Beside 1e15, the last entry passes for rounding, so the graph lacks it.
    unary = np.random.default_rng(0).integers(0, 3, (*shape, 2)) / 8 + [0.5, 0]
    model = Model(unary).add(Table([[1e15, 1e15], [0, 1]]), window=2)
    # Only the last node can afford label 0, and it gains by that.
    best = unary[:-1, 1].sum() + len(unary) - 2 + unary[-1, 0]
    result = None
    for _ in range(2):
        result = model.solve(init=result)
        assert 0 < result.history[0].lower_bound < best / 2
        assert (result.status, result.energy, result.lower_bound) == ("optimal", best, best)


@pytest.mark.parametrize("penalty", [-3, -40, "forbidden"])
def test_a_few_pairs_that_prefer_to_differ_still_get_the_cut(penalty):
    random, ids = np.random.default_rng(0), np.arange(3600).reshape(60, 60)
    unary = random.integers(0, 30, (3600, 2)).astype(float)
    pairs = np.r_[np.c_[ids[1:].flat, ids[:-1].flat], np.c_[ids[:, 1:].flat, ids[:, :-1].flat]]
    weights, odd = random.integers(0, 12, len(pairs)), np.array([[100, 2000], [700, 3300]])
    table = np.where(np.eye(2), np.inf, 0) if penalty == "forbidden" else penalty * (1 - np.eye(2))
    model = Model(unary).add(Potts(1), cliques=pairs, weights=weights)
    result = model.add(Table(table), cliques=odd).solve()

    def optimum_with(labels):
        held = unary.copy()
        held[odd.ravel(), 1 - np.array(labels)] = 1e5
        return scipy_optimum(held, pairs, weights) + table[labels[:2]] + table[labels[2:]]

    best = min(map(optimum_with, np.ndindex(2, 2, 2, 2)))
    assert (result.status, result.energy, list(result.report)) == ("optimal", best, ["cut"])
    assert all(step.lower_bound <= best for step in result.history)
