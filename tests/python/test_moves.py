"""Graph-cut moves, against brute force, expansions on SciPy's maximum flow, and linear programs."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import ndimage, optimize, sparse
from scipy.sparse.csgraph import breadth_first_order, maximum_flow
from scipy.spatial import Delaunay

from hypermrf import (
    Distance,
    LabelCosts,
    Model,
    PnPotts,
    Potts,
    RobustPnPotts,
    Seam,
    Table,
    TruncatedFilter,
)

SHAPE = (72, 80)
FORBIDDEN = 100_000
MOVES = {"coarse to fine", "balloons", "moves", "flows"}


def grid_pairs(shape):
    ids = np.arange(np.prod(shape)).reshape(shape)
    ends = [(ids[:-1], ids[1:]), (ids[:, :-1], ids[:, 1:])]
    return np.concatenate([np.stack(pair, -1).reshape(-1, 2) for pair in ends])


def smooth(random, *shape):
    field = ndimage.gaussian_filter(random.normal(size=shape), 3, axes=(0, 1))
    return field / field.std()


def strokes(random, nodes, labels):
    unary = np.zeros((nodes, labels))
    for label in [*range(labels)] * 2:
        start = random.integers(nodes - 25)
        unary[start : start + 25] = FORBIDDEN * (np.arange(labels) != label)
    return unary


@dataclass
class Pairwise:
    """Whole costs: `unary[node, label]`, and `tables[pair, label, label]` on `pairs`."""

    unary: np.ndarray
    pairs: np.ndarray
    tables: np.ndarray

    def pair_costs(self, first, second):
        return self.tables[
            np.arange(len(self.pairs)), first[self.pairs[:, 0]], second[self.pairs[:, 1]]
        ]

    def energy(self, x):
        return self.unary[np.arange(len(x)), x].sum() + self.pair_costs(x, x).sum()

    def expand(self, x, label):
        y, nodes, (p, q) = np.full_like(x, label), np.arange(len(x)), self.pairs.T
        a, b, c, d = (self.pair_costs(s, t) for s in (x, y) for t in (x, y))
        rise = self.unary[nodes, y] - self.unary[nodes, x]
        rise += np.bincount(p, c - a, len(x)) + np.bincount(q, d - c, len(x))
        source, sink = np.full_like(x, len(x)), np.full_like(x, len(x) + 1)
        capacities = np.maximum(np.r_[b + c - a - d, rise, -rise], 0).astype(np.int32)
        ends = np.r_[p, source, nodes], np.r_[q, nodes, sink]
        graph = sparse.coo_array((capacities, ends), shape=(len(x) + 2,) * 2).tocsr()
        left = graph - maximum_flow(graph, source[0], sink[0]).flow
        left.eliminate_zeros()
        return np.where(np.isin(nodes, breadth_first_order(left, source[0])[0]), x, y)

    def cycle(self, x):
        for label in range(self.unary.shape[1]):
            x = min(x, self.expand(x, label), key=self.energy)
        return x


def scribbles(random):
    pairs, unary = grid_pairs(SHAPE), strokes(random, np.prod(SHAPE), 5)
    contrast = np.diff(smooth(random, *SHAPE).ravel()[pairs])[:, 0] ** 2
    weights = 1 + np.floor(30 * np.exp(-contrast / contrast.mean()))
    model = Model(unary).add(Potts(1), cliques=pairs, weights=weights)
    return model, Pairwise(unary, pairs, weights[:, None, None] * (1 - np.eye(5)))


def seams(random):
    colours, pairs = np.rint(4 * smooth(random, *SHAPE, 4)).reshape(-1, 4), grid_pairs(SHAPE)
    tables = (np.abs(colours[:, :, None] - colours[:, None]) + 1 - np.eye(4))[pairs].sum(1)
    unary, down = strokes(random, len(colours), 4), (SHAPE[0] - 1) * SHAPE[1]
    model = Model(np.where(unary > 0, np.inf, 0).reshape(*SHAPE, 4))
    model.add(Table(tables[:down].reshape(-1, SHAPE[1], 4, 4)), window=(2, 1))
    model.add(Table(tables[down:].reshape(SHAPE[0], -1, 4, 4)), window=(1, 2))
    return model, Pairwise(unary, pairs, tables)


def sources(random):
    colours, pairs = np.rint(4 * smooth(random, *SHAPE, 4)), grid_pairs(SHAPE)
    apart = np.abs(colours[..., None] - colours[..., None, :]).reshape(-1, 4, 4)
    unary = strokes(random, len(apart), 4)
    model = Model(unary.reshape(*SHAPE, 4), vectors=colours[..., None])
    tables = apart[pairs].sum(1) + 2 * (1 - np.eye(4))
    return model.add(Seam(penalty=2), window=2), Pairwise(unary, pairs, tables)


def mesh(random):
    corners = Delaunay(random.random((5000, 2))).simplices
    pairs = np.unique(np.sort(corners[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)), axis=0)
    unary = np.where(random.random((5000, 1)) < 0.01, random.integers(0, 900, (5000, 4)), 0.0)
    table = np.minimum(8 * np.abs(np.arange(4) - np.arange(4)[:, None]), 20)
    model = Model(unary).add(TruncatedFilter([1, -1], 20, 8), cliques=pairs)
    return model, Pairwise(unary, pairs, np.broadcast_to(table, (len(pairs), 4, 4)))


def masked(random):
    mask, pairs = smooth(random, *SHAPE) > -1, grid_pairs(SHAPE)
    unary, pairs = strokes(random, mask.size, 4), pairs[mask.ravel()[pairs].all(1)]
    model = Model(unary.reshape(*SHAPE, 4), mask=mask).add(Potts(3), window=2)
    tables = np.broadcast_to(3 * (1 - np.eye(4)), (len(pairs), 4, 4))
    return model, Pairwise(unary * mask.reshape(-1, 1), pairs, tables)


@pytest.mark.parametrize("job", [scribbles, seams, sources, mesh, masked])
def test_weak_unaries_get_a_labelling_that_no_expansion_improves(job):
    model, problem = job(np.random.default_rng(0))
    result = model.solve(threads=1)
    x = np.maximum(result.labels.ravel(), 0)
    assert next(iter(result.report)) == "coarse to fine"
    assert result.energy == problem.energy(x) == problem.energy(problem.cycle(x))
    assert result.energy <= problem.energy(problem.cycle(problem.cycle(problem.unary.argmin(1))))
    assert 0.9 * result.energy < result.lower_bound <= result.energy
    assert result.report["flows"].bound_gain > 0.9 * (result.energy - problem.unary.min(1).sum())


def test_labels_compared_by_value_get_a_labelling_that_no_expansion_improves():
    random, pairs = np.random.default_rng(0), grid_pairs((48, 48))
    views = np.argsort(smooth(random, 48, 48, 12).reshape(-1, 12))[:, :4]
    unary = random.integers(0, 30, views.shape).astype(float)
    model = Model(unary, views).add(Potts(20, by_value=True), cliques=pairs)
    result = model.solve(max_iterations=2)

    dense = np.full((len(views), 12), float(FORBIDDEN))
    np.put_along_axis(dense, views, unary, 1)
    problem = Pairwise(dense, pairs, np.broadcast_to(20 * (1 - np.eye(12)), (len(pairs), 12, 12)))
    x = views[np.arange(len(views)), result.labels]
    assert set(result.report) <= MOVES
    assert result.energy == problem.energy(x) == problem.energy(problem.cycle(x))


class Copies:
    """So many copies of a tiny model that they get the moves, and yet brute force is exact."""

    COUNT, NODES, LABELS = 600, 7, 3
    ALL = np.indices([LABELS] * NODES).reshape(NODES, -1).T

    def __init__(self, unary, masked=0):
        """So many `masked` copies follow the others."""
        mask = np.arange(self.COUNT + masked).repeat(self.NODES) < self.COUNT
        self.model = Model(np.tile(unary, (self.COUNT + masked, 1)), mask=mask)
        self.energies = unary[np.arange(self.NODES), self.ALL].sum(1)

    @classmethod
    def with_weak_unaries(cls, random):
        unary = random.integers(0, 3, (cls.NODES, cls.LABELS)) / 4 - 7
        unary[:3][~np.eye(3, dtype=bool)] = np.inf
        return cls(unary)

    def add(self, potential, members, costs):
        """`costs` gives the potential's cost for each row of its members' labels."""
        self.model.add(potential, cliques=self.NODES * np.arange(self.COUNT)[:, None] + members)
        self.energies = self.energies + costs(self.ALL[:, members])

    def add_tables(self, random, draw):
        for pair in random.permutation(np.argwhere(np.tri(self.NODES, k=-1)))[:14]:
            table = draw()
            self.add(Table(table), pair, lambda x, table=table: table[x[:, 0], x[:, 1]])

    def check(self, result):
        """Returns the distinct labellings of the copies, as rows of `ALL`."""
        labels = result.labels.reshape(-1, self.NODES)[: self.COUNT]
        rows = labels @ self.LABELS ** np.arange(self.NODES)[::-1]
        best = self.COUNT * self.energies.min()
        assert result.energy == self.energies[rows].sum()
        assert result.lower_bound <= best
        assert result.status != "optimal" or result.energy == best
        return np.unique(rows)

    def check_expansions(self, result):
        for row in self.check(result):
            for label in range(self.LABELS):
                reached = ((self.ALL[row] == self.ALL) | (label == self.ALL)).all(1)
                assert self.energies[reached].min() == self.energies[row]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", ["metric", "asymmetric", "forbidding", "negative"])
def test_the_flows_bound_no_more_than_brute_force_finds(kind, seed):
    random = np.random.default_rng(seed)
    copies = Copies.with_weak_unaries(random)

    def table():
        if kind == "metric":
            upper = np.triu(random.integers(20, 41, (3, 3)), 1)
            return (upper + upper.T).astype(float)
        costs = random.integers(30, 200, (3, 3)) * (1 - np.eye(3))
        if kind == "negative":
            costs -= random.integers(0, 4, (3, 3))
        if kind == "forbidding" and random.random() < 0.2:
            costs[random.integers(2), 2] = np.inf
        return costs

    copies.add_tables(random, table)
    result = copies.model.solve(max_iterations=12)
    assert result.report["flows"].bound_gain > 0
    (copies.check_expansions if kind == "metric" else copies.check)(result)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["Potts", "PnPotts", "RobustPnPotts", "LabelCosts"])
def test_expansions_are_exact_for_larger_cliques(kind, seed):
    random = np.random.default_rng(seed)
    copies = Copies.with_weak_unaries(random)
    copies.add_tables(random, lambda: random.integers(10, 30) * (1 - np.eye(3)))

    def counts(x):
        return (x[..., None] == np.arange(3)).sum(1)

    for _ in range(3):
        costs = random.integers(0, 5, 3) * 2.0
        fees, slopes = 10 * costs + 20, (60 - costs) / 2
        terms = {
            "Potts": (Potts(60), lambda x: 60 * (counts(x).max(1) < 5)),
            "PnPotts": (
                PnPotts(costs, 60),
                lambda x, costs=costs: np.where(counts(x) == 5, costs, 60).min(1),
            ),
            "RobustPnPotts": (
                RobustPnPotts(costs, 60, 2),
                lambda x, slopes=slopes: (60 - slopes * np.maximum(counts(x) - 3, 0)).min(1),
            ),
            "LabelCosts": (LabelCosts(fees), lambda x, fees=fees: (counts(x) > 0) @ fees),
        }
        copies.add(terms[kind][0], random.permutation(Copies.NODES)[:5], terms[kind][1])
    result = copies.model.solve(max_iterations=3)
    assert set(result.report) <= MOVES
    copies.check_expansions(result)


@pytest.mark.parametrize("seed", range(12))
def test_persistency_keeps_the_optimum(seed):
    random = np.random.default_rng(seed)
    unary = random.integers(0, 40, (Copies.NODES, 3)).astype(float)
    unary[0, seed % 3] = np.inf
    copies = Copies(unary, masked=Copies.COUNT)
    for pair in random.permutation(np.argwhere(np.tri(Copies.NODES, k=-1)))[:12]:
        penalty = float(random.integers(1, 12))
        copies.add(Potts(penalty), pair, lambda x, penalty=penalty: penalty * (x[:, 0] != x[:, 1]))
    result = copies.model.solve()
    copies.check(result)
    assert (result.status, next(iter(result.report))) == ("optimal", "persistency")


def test_persistency_alone_proves_a_masked_volume_from_any_start():
    random = np.random.default_rng(0)
    unary = np.rint(30 * smooth(random, 24, 24, 12, 3) + random.normal(0, 10, (24, 24, 12, 3)))
    model = Model(unary, mask=smooth(random, 24, 24, 12) > 0).add(Potts(4), window=2)
    chains = model.solve(decomposition="strips")
    for init in (None, chains.labels):
        result = model.solve(init=init)
        assert (result.status, list(result.report)) == ("optimal", ["persistency"])
        assert chains.lower_bound <= result.energy <= chains.energy


def test_the_threads_make_no_difference():
    model, _ = seams(np.random.default_rng(1))
    one, three = (model.solve(threads=threads, max_iterations=10) for threads in (1, 3))
    assert (one.labels == three.labels).all()
    assert (one.lower_bound, one.report.work) == (three.lower_bound, three.report.work)


def test_a_time_limit_leaves_a_true_energy_and_bound():
    model, problem = seams(np.random.default_rng(2))
    best = model.solve(max_iterations=4).energy
    for limit in [0, *np.geomspace(3e-4, 0.05, 12)]:
        result = model.solve(time_limit=limit)
        assert result.energy == problem.energy(result.labels.ravel())
        assert result.lower_bound <= best


def test_strong_unaries_that_the_chains_prove_get_no_moves():
    unary = np.rint(30 * smooth(np.random.default_rng(0), *SHAPE, 5))
    result = Model(unary).add(Potts(10), window=2).solve()
    assert result.status == "optimal"
    assert not MOVES & set(result.report)


def test_jumps_prove_the_optimum_of_phase_unwrapping():
    random, pairs = np.random.default_rng(0), grid_pairs((36, 36))
    truth = 8 * smooth(random, 36, 36) + random.normal(0, 0.8, (36, 36))
    phase = np.angle(np.exp(1j * truth))
    values = phase[..., None] + 2 * np.pi * np.arange(12)
    result = Model(np.zeros(values.shape), values).add(Distance(1), window=2).solve()
    assert (result.status, list(result.report)[-1]) == ("optimal", "moves")

    # With whole turns, a pair's cost is the largest of three lines in their difference, and this
    # linear program has a whole optimum.
    offset, rows = np.diff(phase.ravel()[pairs])[:, 0], np.arange(len(pairs))
    ones = np.ones(len(pairs))
    difference = sparse.coo_array((np.r_[-ones, ones], (np.r_[rows, rows], pairs.T.ravel())))
    below = np.floor(-offset / (2 * np.pi))
    low, high = (np.abs(offset + 2 * np.pi * turns) for turns in (below, below + 1))
    lines = [(2 * np.pi * ones, offset), (-2 * np.pi * ones, -offset)]
    lines.append((high - low, low - (high - low) * below))
    eye = sparse.eye_array(len(pairs))
    exact = optimize.linprog(
        np.r_[np.zeros(phase.size), ones],
        sparse.block_array([[sparse.diags_array(slope) @ difference, -eye] for slope, _ in lines]),
        -np.concatenate([height for _, height in lines]),
        bounds=[(0, 11)] * phase.size + [(0, None)] * len(pairs),
    )
    assert result.energy == pytest.approx(exact.fun, rel=1e-9)


def test_a_table_that_is_no_metric_beats_the_rounded_harmonic_solution():
    fixed = np.full((50, 50), -1)
    fixed[:, 0], fixed[:, -1] = 0, 7
    model = Model(np.zeros((50, 50, 8))).add(Distance(1, cap=30, power=2), window=2)
    model.fix(fixed)
    result = model.solve(max_iterations=3)
    # Seven steps of one label in each row.
    assert (result.energy, next(iter(result.report))) == (7 * 50, "coarse to fine")


def test_patches_alone_find_the_narrowest_boundary():
    fixed, costs = np.full((60, 60), -1), np.full((58, 58), 2.0)
    fixed[:, 0], fixed[:, 30], fixed[:, -1] = range(3)
    costs[:, [11, 12, 44, 45]] = 1
    model = Model(np.zeros((60, 60, 3))).add(PnPotts([0, 0, 0], costs), window=(3, 3))
    model.fix(fixed)
    result = model.solve(max_iterations=3)
    assert (result.energy, next(iter(result.report))) == (4 * 58, "coarse to fine")


def test_label_costs_choose_the_best_subset():
    random = np.random.default_rng(0)
    points, centres = random.random((700, 1, 2)), random.random((12, 2))
    unary = np.linalg.norm(points - centres, axis=-1)
    result = Model(unary).add(LabelCosts(12.0), cliques=[np.arange(700)]).solve()
    subsets = (np.flatnonzero(bits >> np.arange(12) & 1) for bits in range(1, 1 << 12))
    best = min(unary[:, used].min(1).sum() + 12 * len(used) for used in subsets)
    assert result.energy == pytest.approx(best, rel=1e-12)
    assert result.report["coarse to fine"].energy_gain > 0
