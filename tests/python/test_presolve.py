"""Every way to write an energy gets the same engine, and the same answer."""

import numpy as np
import pytest

import hypermrf
from hypermrf import (
    Cardinality,
    Distance,
    Model,
    Patterns,
    PiecewisePolynomial,
    PnPotts,
    Potts,
    RobustPnPotts,
    Table,
    TruncatedFilter,
)

rng = np.random.default_rng


def listed(shape, step):
    """Each node with the one `step` away."""
    starts = np.indices(shape).reshape(len(shape), -1).T
    starts = starts[((starts + step >= 0) & (starts + step < shape)).all(1)]
    return np.transpose([np.ravel_multi_index(at.T, shape) for at in (starts, starts + step)])


def edges(*shape):
    return np.concatenate([listed(shape, step) for step in np.eye(len(shape), dtype=int)])


def patchy(shape, labels, seed=0):
    truth = sum(axis // 9 for axis in np.indices(shape)) % labels
    return 8.0 * (truth[..., None] != np.arange(labels)) + rng(seed).integers(
        0, 12, (*shape, labels)
    )


def assert_same(plain, other, rules, constant=0):
    """Both are proved, and the labels of each cost the same in the other."""
    one, two = plain.solve(), other.solve()
    assert (one.status, two.status) == ("optimal", "optimal")
    assert two.energy - constant == pytest.approx(one.energy, rel=1e-12)
    assert plain.energy(two.labels.reshape(plain.shape)) == pytest.approx(one.energy, rel=1e-12)
    assert two.lower_bound == pytest.approx(two.energy, rel=1e-9)
    assert two.report.presolve == rules
    return two


def test_a_table_on_one_node_keeps_the_cut():
    unary = patchy((40, 40), 2)
    other = Model(unary).add(Potts(3), window=2).add(Table([40, 2]), cliques=[[7], [9]], weights=2)
    unary[0, [7, 9]] += 80, 4
    result = assert_same(Model(unary).add(Potts(3), window=2), other, ["one-node terms"])
    assert list(result.report) == ["cut"]


POTENTIALS = {
    "potts": (2, lambda k: Potts(1 + k % 3)),
    "table": (2, lambda k: Table((1 + k % 2) * (1 - np.eye(3)) + np.diag([0, k % 3 / 2, 0]))),
    "filter": (3, lambda k: TruncatedFilter([1, -2, 1], 1 + k % 2, scale=1 + k % 3, max_step=1)),
    "polynomial": (3, lambda k: PiecewisePolynomial(1, 1 + k % 2)),
    "patterns": (3, lambda k: Patterns([[0, 0, 0], [1, 1, 2]], [k % 2, 0], 1 + k % 3)),
    "agreement": (3, lambda k: PnPotts([0, k % 2, 0], 2 + k % 3)),
    "robust": (3, lambda k: RobustPnPotts([0, k % 2, 0], 2, 1 + k % 2)),
    "count": (3, lambda k: Cardinality([0, 1 + k % 2, 2, 0], label=2)),
    "distance": (2, lambda k: Distance(1 + k % 2, cap=2 + k % 3, power=2)),
}


@pytest.mark.parametrize("name", POTENTIALS)
def test_one_add_for_each_clique_is_one_term(name):
    size, potential = POTENTIALS[name]
    model = Model(rng(0).integers(0, 5, (9, 3)))
    for k in range(12):
        model.add(potential(k), cliques=[rng(k).permutation(9)[:size]], weights=1 + k % 4)
    every = np.indices((3,) * 9).reshape(9, -1).T
    result = model.solve()
    assert result.energy == min(map(model.energy, every))
    assert (result.status, result.report.presolve) == ("optimal", ["merged terms"])


APART = np.abs(np.arange(9)[:, None] - np.arange(9))


@pytest.mark.parametrize(
    ("potential", "table"),
    [
        (Potts(3), 3 * (APART > 0)),
        (TruncatedFilter([1, -1], 3, scale=2), np.minimum(2 * APART, 3)),
        (Distance(0.5, cap=3, power=2), np.minimum(APART**2 / 2, 3)),
    ],
)
def test_tables_are_recognised(potential, table):
    unary, weights = patchy((20, 30), 9), rng(1).integers(1, 3, (20, 29))
    plain = (
        Model(unary).add(potential, window=(1, 2), weights=weights).add(potential, window=(2, 1))
    )
    other = Model(unary).add(Table(weights[..., None, None] * table + 5), window=(1, 2))
    other.add(Table(table), window=(2, 1))
    assert_same(plain, other, ["recognised tables"], constant=5 * weights.size)
    table = table + np.eye(9)[0] * np.eye(9)[8][:, None] / 1024
    assert Model(unary).add(Table(table), window=2).solve().report.presolve == []


@pytest.mark.parametrize("suffix", ["LG", "wcsp"])
def test_a_grid_from_a_file_is_a_grid_again(tmp_path, suffix):
    model = Model(patchy((60, 70), 4)).add(Potts(3), window=2)
    model.write(tmp_path / f"grid.{suffix}")
    result = hypermrf.read(tmp_path / f"grid.{suffix}").solve()
    assert result.report.presolve[-2:] == ["recognised tables", "grid"]
    assert (result.status, result.energy) == ("optimal", model.solve().energy)
    assert result.labels.shape == (4200,)


@pytest.mark.parametrize("is_flat", [True, False])
@pytest.mark.parametrize(
    ("shape", "steps"),
    [((64, 65), [(0, 1), (1, 0), (1, -1)]), ((16, 17, 18), [(0, 0, 1), (0, 1, 0), (1, 0, 0)])],
)
def test_a_listed_grid_may_lack_edges_repeat_them_and_wrap_around(shape, steps, is_flat):
    random, unary = rng(0), patchy(shape, 3)
    nodes = unary[..., 0].size
    pairs = np.concatenate([listed(shape, step) for step in steps])
    seam = np.arange(0, nodes, shape[-1])[:, None] + [0, shape[-1] - 1]
    pairs = random.permutation(np.r_[pairs[random.random(len(pairs)) < 0.9], pairs[:50], seam[:50]])
    tables = random.integers(0, 2, (3, 3)) + 2 * (1 - np.eye(3))
    weights, order = random.integers(0, 3, len(pairs)) / 2, random.permutation(nodes)
    grid = Model(unary.reshape(-1, 3) if is_flat else unary)
    grid.add(Table(tables), cliques=pairs, weights=weights)
    mesh = Model(unary.reshape(-1, 3)[order])
    mesh.add(Table(tables), cliques=np.argsort(order)[pairs], weights=weights)
    one, two = grid.solve(), mesh.solve()
    assert (one.report.presolve, two.report.presolve) == (["grid"], [])
    assert (one.status, one.energy) == ("optimal", two.energy)
    assert one.labels.shape == grid.shape


def test_one_hard_edge_stays_with_the_chains():
    unary, order = patchy((50, 50), 6).reshape(-1, 6), rng(0).permutation(2500)
    penalties = np.r_[np.inf, np.full(4899, 3.0)]
    result = (
        Model(unary).add(Potts(penalties), cliques=order[edges(50, 50)]).solve(max_iterations=3)
    )
    assert result.energy < np.inf
    assert "tables" not in result.report


@pytest.mark.parametrize("is_ragged", [True, False])
@pytest.mark.parametrize("last_cost", [0.0, 9.0])
def test_a_few_wide_nodes_do_not_widen_the_others(is_ragged, last_cost):
    unary, wide = np.full((900, 200), np.inf), [0, 1, 465]
    unary[:, :2], unary[wide, 2:] = 9 * rng(0).random((900, 2)), 9.5
    unary[wide, 150] = last_cost
    counts = np.isfinite(unary).sum(1) if is_ragged else None
    model = Model(unary, label_counts=counts).add(Potts(1), cliques=edges(30, 30))
    expected = Model(unary[:, [0, 1, 150]]).add(Potts(1), cliques=edges(30, 30)).solve()
    result = model.solve(min_marginals=True)
    assert result.report.presolve == ["fewer labels"]
    assert (result.status, result.energy) == ("optimal", pytest.approx(expected.energy))
    assert result.energy == model.energy(result.labels)
    assert np.isfinite(result.min_marginals[wide]).all()
    start = np.where(np.isin(np.arange(900), wide), 77, result.labels)
    assert model.solve(init=start, time_limit=0).energy <= model.energy(start)
