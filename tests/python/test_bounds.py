"""How high the bound gets: the paper's Theorem 1, and what larger slaves add."""

import numpy as np
import pytest

import oracle
from draw import spin_glass
from oracle import Problem, Term


def random_triples(seed):
    random = np.random.default_rng(seed)
    cliques = np.array([random.permutation(8)[:3] for _ in range(14)])
    term = Term("Table", {"costs": random.normal(size=(14, 3, 3, 3))}, "cliques", cliques)
    return Problem(0.1 * random.normal(size=(8, 3)), [term])


def random_patterns(seed):
    random = np.random.default_rng(seed)
    patterns = random.permutation(oracle.tuples(2, 4))[:6]
    arguments = {"patterns": patterns, "costs": random.random((3, 3, 6)), "default": 2.0}
    return Problem(
        0.1 * random.normal(size=(4, 4, 2)), [Term("Patterns", arguments, "window", (2, 2))]
    )


def complete_graph(seed):
    random, edges = np.random.default_rng(seed), np.transpose(np.triu_indices(7, 1))
    term = Term("Potts", {"penalty": random.normal(size=len(edges))}, "cliques", edges)
    return Problem(0.1 * random.normal(size=(7, 3)), [term])


FRUSTRATED = {
    "triples": random_triples(0),
    "other triples": random_triples(1),
    "patterns": random_patterns(0),
    "pairs": complete_graph(0),
}


@pytest.mark.parametrize("name", FRUSTRATED)
def test_converged_clique_bound_is_the_linear_programs_value(name):
    problem = FRUSTRATED[name]
    value = oracle.relaxation(problem)
    assert value < oracle.optimum(problem) - 0.01, "the relaxation must be loose"
    result = problem.build().solve(
        method="subgradient", decomposition="cliques", max_iterations=100_000, threads=1
    )
    assert value - 1e-3 <= result.lower_bound <= value + 1e-7


@pytest.mark.parametrize("name", FRUSTRATED)
def test_averaging_stays_within_the_linear_program(name):
    problem = FRUSTRATED[name]
    result = problem.build().solve(method="min_marginals", decomposition="cliques")
    assert result.history[0].lower_bound < result.lower_bound <= oracle.relaxation(problem) + 1e-7


@pytest.mark.parametrize("decomposition", ["strips", "cliques"])
@pytest.mark.parametrize("seed", range(3))
def test_default_bound_reaches_the_linear_program(seed, decomposition):
    problem = spin_glass(side=12, labels=4, seed=seed)
    value = oracle.relaxation(problem)
    result = problem.build().solve(decomposition=decomposition)
    assert set(result.report) <= {"ascent", "reinforcement"}
    assert value - 1e-4 * abs(value) <= result.lower_bound <= value + 1e-6


@pytest.mark.parametrize("method", ["subgradient", "min_marginals"])
def test_strips_are_tighter_than_cliques(method):
    # One triple wants its last two nodes equal, and the next wants the same two to differ.
    # Cliques share only single nodes, so they cannot see the conflict; a strip holds both.
    x = np.indices((2, 2, 2))
    tables = np.array([x[1] != x[2], x[0] == x[1]], float)
    problem = Problem(np.zeros((4, 2)), [Term("Table", {"costs": tables}, "window", (3,))])
    assert (oracle.relaxation(problem), oracle.optimum(problem)) == (0, 1)
    model = problem.build()
    assert model.solve(method=method, decomposition="cliques", max_iterations=200).lower_bound <= 0
    assert model.solve(
        method=method, decomposition="strips", max_iterations=200
    ).lower_bound == pytest.approx(1)
