"""Messages and Markov chains, on models that elimination cannot take."""

import dataclasses
import itertools
import os
import signal
import sys
import threading

import numpy as np
import pytest
from scipy.special import logsumexp

import hypermrf
from draw import KINDS, Draw
from hypermrf import Model
from oracle import Problem, Term, scopes
from sums import Truth, hellinger, rescaled, shares
from test_memory import run

BALLAST = 27


def beyond_tables(problem):
    """The problem as a list of nodes, beside a clique that costs nothing and fits no table."""
    nodes, labels = problem.present.size, problem.labels

    def padded(given, fill, *trailing):
        if given is None:
            return None
        rows = np.broadcast_to(given, problem.shape + trailing).reshape(nodes, *trailing)
        return np.concatenate([rows, np.full((BALLAST, *trailing), fill, rows.dtype)])

    def listed(term):
        if term.placement == "segments":
            return dataclasses.replace(term, where=padded(term.where, -1))
        cliques = list(scopes(problem, term.placement, term.where))
        grid = (-1,) if isinstance(term.where, int) else cliques[0][0]
        where = np.reshape([members for _, _, members in cliques], (*grid, len(cliques[0][2])))
        return dataclasses.replace(term, placement="cliques", where=where)

    counts = labels if problem.label_counts is None else problem.label_counts
    dims = () if problem.vectors is None else problem.vectors.shape[-1:]
    model = Problem(
        padded(problem.unary, 0, labels),
        [listed(term) for term in problem.terms],
        padded(problem.values, 0, labels),
        padded(problem.mask, True),
        padded(counts, 2),
        padded(problem.fixed, -1),
        padded(problem.vectors, 0, labels, *dims),
    ).build()
    patterns = np.arange(9000)[:, None] >> np.arange(BALLAST) & 1
    return model.add(hypermrf.Patterns(patterns, 0, 0), cliques=[nodes + np.arange(BALLAST)])


def solvable(problems):
    for problem in problems:
        if problem.labels > 1 and (truth := Truth(problem)).is_feasible:
            yield problem, truth


def check_bounds(found, log_z):
    lower, upper = found.log_z_bounds
    assert lower <= log_z <= upper
    assert lower <= found.log_z <= upper
    np.testing.assert_allclose(found.probabilities.sum(-1), 1)


@pytest.mark.parametrize("kind", KINDS)
def test_chains_reach_the_distribution_of_each_potential(kind):
    for seed in range(2):
        draw = Draw(seed, kinds=[kind])
        draw.forbidding = 0
        drawn = (rescaled(draw.problem(), 0.5, 0.07) for _ in itertools.count())
        problem, truth = next(pair for pair in solvable(drawn) if pair[0].terms)
        found = beyond_tables(problem).marginals()
        assert found.status == "approximate"
        check_bounds(found, truth.log_z + BALLAST * np.log(2))
        own = found.probabilities[:-BALLAST].reshape(problem.unary.shape)
        assert hellinger(own, truth.probabilities) < 0.015
        parts = shares(problem)[:, truth.joint > 0]
        expected = parts @ truth.joint[truth.joint > 0]
        assert (np.abs(found.energies[:-1] - expected) <= 0.1 * parts.std(1) + 0.02).all()


@pytest.mark.parametrize("scales", [(1, 1), (1e-6, 1e-6), (1, 30), (1e6, 1e6), (1e-6, 1e6)])
def test_the_bounds_hold_wherever_the_time_ends(scales):
    drawn = (rescaled(Draw(seed).problem(), *scales) for seed in range(40))
    for index, (problem, truth) in enumerate(solvable(drawn)):
        found = beyond_tables(problem).marginals(time_limit=[0, 0.02, 0.03][index % 3])
        check_bounds(found, truth.log_z + BALLAST * np.log(2))


def test_strips_sample_overlapping_patches():
    random = np.random.default_rng(0)
    patches = {"costs": random.normal(size=(2, 2, 2)), "default": 1.5}
    terms = [
        Term("PnPotts", patches, "window", (2, 3)),
        Term("Potts", {"penalty": -0.3}, "window", 2),
    ]
    problem = Problem(random.normal(size=(3, 4, 2)), terms)
    found = beyond_tables(problem).marginals().probabilities[:12].reshape(3, 4, 2)
    assert hellinger(found, Truth(problem).probabilities) < 0.005


def test_exchanges_move_under_a_required_count():
    costs = np.where(np.arange(9) == 3, 0, np.inf)
    term = Term("Cardinality", {"costs": costs, "label": 1}, "window", (8,))
    unary = np.random.default_rng(0).normal(size=(8, 2))
    problem = Problem(unary, [term, Term("Potts", {"penalty": 0.5}, "window", 2)])
    model = beyond_tables(problem)
    assert hellinger(model.marginals().probabilities[:8], Truth(problem).probabilities) < 0.015
    with pytest.warns(hypermrf.ApproximationWarning):
        assert (model.sample(50)[:, :8].sum(1) == 3).all()


def test_chains_stay_below_a_ceiling():
    unary = np.random.default_rng(0).uniform(size=(6, 2))
    problem = Problem(unary, [Term("Potts", {"penalty": 0.5}, "window", 2)])
    model, truth = beyond_tables(problem), Truth(problem, ceiling=3.5)
    model._core.forbid_from(3.5)
    found = model.marginals()
    check_bounds(found, truth.log_z + BALLAST * np.log(2))
    assert hellinger(found.probabilities[:6], truth.probabilities) < 0.015


def test_blocks_move_nodes_that_hard_constraints_tie_together():
    """Forty pairs, each tied by a constraint, and all coupled equally."""
    pairs, penalty, bias = 40, 0.03, 0.1
    model = Model(np.tile([0, bias / 2], (2 * pairs, 1)))
    model.add(hypermrf.Potts(np.inf), cliques=np.arange(2 * pairs).reshape(2, -1).T)
    model.add(hypermrf.Potts(penalty), cliques=list(itertools.combinations(range(pairs), 2)))
    ones = np.arange(pairs + 1)
    ways = np.cumsum(np.log(np.r_[1, (pairs - ones[:-1]) / ones[1:]]))
    logs = ways - bias * ones - penalty * ones * (pairs - ones)
    found, mean = model.marginals(), ones @ np.exp(logs - logsumexp(logs)) / pairs
    assert found.status == "approximate"
    check_bounds(found, logsumexp(logs))
    assert hellinger(found.probabilities, np.array([1 - mean, mean])) < 0.02


def test_a_whole_image_matches_its_exact_bands():
    """Couplings too weak to matter join bands that elimination can take one by one."""
    unary = np.random.default_rng(0).normal(size=(120, 150, 3)).astype(np.float32)
    joined = np.where(np.arange(119) % 4 == 3, 1e-9, 1)[:, None]
    model = Model(unary).add(hypermrf.Potts(0.6), window=(1, 2))
    model.add(hypermrf.Potts(0.6), window=(2, 1), weights=joined)
    bands = [Model(band).add_edges(strength=0.6).marginals() for band in np.split(unary, 30)]
    found = model.marginals(threads=1)
    assert (found.status, bands[0].status) == ("approximate", "exact")
    log_z = sum(band.log_z for band in bands)
    check_bounds(found, log_z)
    assert found.log_z == pytest.approx(log_z, abs=30)
    assert hellinger(found.probabilities, np.concatenate([b.probabilities for b in bands])) < 0.002
    assert (model.marginals(threads=3).probabilities == found.probabilities).all()


def along_rows(unary, tables):
    """The probabilities, log Z and expected costs of the tables, where each row is a chain."""
    forward, backward = -unary, np.zeros_like(unary)
    for x in range(1, unary.shape[1]):
        forward[:, x] += logsumexp(forward[:, x - 1, :, None] - tables[:, x - 1], 1)
        backward[:, -x - 1] = logsumexp((backward - unary)[:, -x, None] - tables[:, -x], 2)
    log_z = logsumexp(forward[:, -1], 1)[:, None, None]
    pairs = forward[:, :-1, :, None] - tables + (backward - unary)[:, 1:, None] - log_z[..., None]
    return np.exp(forward + backward - log_z), log_z.sum(), (np.exp(pairs) * tables).sum()


@pytest.mark.parametrize("labels", [2, 5, 33])
@pytest.mark.parametrize("kind", ["Potts", "Table", "tables", "Distance"])
def test_messages_are_exact_along_strips(kind, labels):
    """Couplings too weak to matter join the rows, so that elimination cannot take them."""
    random, shape = np.random.default_rng(0), (61, 43)
    unary, weights = random.normal(size=(*shape, labels)), random.uniform(-1, 1, (shape[0], 1))
    steps = np.abs(np.subtract.outer(range(labels), range(labels)))
    tables = {"Potts": 1.5 * (steps > 0), "Distance": np.minimum(0.8 * steps, 2)}.get(kind)
    if tables is None:
        tables = random.normal(size=(shape[1] - 1,) * (kind == "tables") + steps.shape)
        weights = np.ones((1, 1))
    named = {"Potts": hypermrf.Potts(1.5), "Distance": hypermrf.Distance(0.8, 2)}
    model = Model(unary).add(
        named.get(kind) or hypermrf.Table(tables), window=(1, 2), weights=weights
    )
    found = model.add(hypermrf.Potts(1e-9), window=(2, 1)).marginals()
    tables = np.broadcast_to(
        weights[..., None, None] * tables, (shape[0], shape[1] - 1, *steps.shape)
    )
    probabilities, log_z, energy = along_rows(unary, tables)
    assert found.status == "approximate"
    check_bounds(found, log_z)
    assert hellinger(found.probabilities, probabilities) < 2e-4
    assert (found.log_z, found.energies[1]) == pytest.approx((log_z, energy), abs=0.5)


@pytest.mark.parametrize("window", [(4, 5), (6, 7)])
def test_chains_find_the_large_windows_around_a_node(window):
    unary = np.random.default_rng(0).normal(size=(8, 9, 2))
    nodes = np.lib.stride_tricks.sliding_window_view(np.arange(72).reshape(8, 9), window)
    counts = hypermrf.Cardinality(np.arange(np.prod(window) + 1) * 0.2, 1)
    found = Model(unary).add(counts, window=window).marginals()
    # A cost that is linear in the count is a unary cost in disguise.
    rises = np.diff(unary)[..., 0] + 0.2 * np.bincount(nodes.ravel()).reshape(8, 9)
    np.testing.assert_allclose(found.probabilities[..., 1], 1 / (1 + np.exp(rises)), atol=0.06)


def test_large_costs_put_all_probability_on_the_optimum():
    model = Model(np.random.default_rng(0).normal(size=(60, 60, 2))).add_edges(strength=0.9)
    best, found = model.solve(), model.scaled([1e6, 1e6]).marginals()
    assert (best.status, found.status) == ("optimal", "approximate")
    assert hellinger(found.probabilities, np.eye(2)[best.labels]) < 1e-6
    assert found.log_z_bounds == pytest.approx([-1e6 * best.energy] * 2, abs=3600)


def test_approximate_samples_say_so_and_repeat():
    model = beyond_tables(Problem(np.zeros((3, 2)), [Term("Potts", {"penalty": 1}, "window", 2)]))
    with pytest.warns(hypermrf.ApproximationWarning):
        first, again = model.sample(1001, seed=5), model.sample(1001, seed=5, threads=1)
    assert first.shape == (1001, 3 + BALLAST)
    assert (first == again).all()
    assert (first[:, 0] == first[:, 1]).mean() == pytest.approx(1 / (1 + np.exp(-1)), abs=0.05)


@pytest.mark.parametrize("shape", [(24, 60, 2), (200, 200, 4)])
@pytest.mark.parametrize("ask", ["marginals", "sample", "best"])
def test_ctrl_c_ends_a_long_question(shape, ask):
    model = Model(np.random.default_rng(0).normal(size=shape))
    model.add(hypermrf.Potts(-1), offsets=[(0, 0), (1, 1)]).add(hypermrf.Potts(-1), window=2)
    arguments = () if ask == "marginals" else (100,)
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    # If it went unheard, the test would run into its timeout.
    with pytest.raises(KeyboardInterrupt):
        getattr(model, ask)(*arguments, time_limit=3600)


QUESTIONS = {
    "exact": "Model(unary.reshape(-1, 4, 3)).add(Potts(1), window=2).marginals()",
    "tables": "Model(unary).add(Table(np.eye(3)), window=(1, 2), weights=unary[:, 1:, 0])"
    ".add(Potts(1), window=2).marginals()",
    "sample": "Model(unary).add(PnPotts(0, 1), window=(3, 3)).sample(20, time_limit=0.5)",
    "best": "Model(unary).add(Potts(0.1), window=2).best(5, time_limit=0.5)",
    "fit": "fit([(Model(unary).add(Potts(1), window=2), unary.argmin(-1))], time_limit=0.5)",
}


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space")
@pytest.mark.parametrize("question", QUESTIONS)
def test_any_limit_on_memory_gives_an_answer_or_a_memory_error(question):
    report = run(f"""
        import os
        unary = random.normal(size=(300, 300, 3))
        for megabytes in [8, 16, 24, 32, 48, 64, 96, 600]:
            if os.fork() == 0:
                allow(megabytes)
                try:
                    {QUESTIONS[question]}
                except MemoryError:
                    os._exit(10)
                os._exit(0)
            print(os.waitstatus_to_exitcode(os.wait()[1]))
    """)
    assert set(report.split()) == {"10", "0"}, report.split()
