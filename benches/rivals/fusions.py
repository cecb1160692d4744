"""Moves on PyMaxflow, for pair costs that depend on their nodes and so fit no table for gco.

NumPy computes the graphs, which takes longer than cutting them. Only PyMaxflow's time counts.
"""

import math
import time
from collections.abc import Callable

import numpy as np
from problems import Problem

from .rival import Answer, Call

PairCosts = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""The cost of each edge, given the labels of the first ends and of the second ends."""
Proposal = Callable[[np.ndarray], np.ndarray]


def seams(problem: Problem, limit: float) -> Call:
    """Alpha-expansion, for one `Seam` with no cap."""
    shots = problem.vectors.reshape(-1, *problem.vectors.shape[-2:]).astype(float)
    ends, penalty = problem.scopes(problem.terms[0]).T, problem.terms[0].potential.penalty

    def costs(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        apart = sum(np.linalg.norm(shots[end, a] - shots[end, b], axis=1) for end in ends)
        return apart + penalty * (a != b)

    labels = range(shots.shape[1])
    return lambda: _descend(problem, costs, [lambda x, k=k: np.full_like(x, k) for k in labels])


def jumps(problem: Problem, limit: float) -> Call:
    """Adding one label at a time, which is exact for the absolute difference of values."""
    values = problem.values.reshape(-1, problem.values.shape[-1])
    first, second = problem.scopes(problem.terms[0]).T

    def costs(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.abs(values[first, a] - values[second, b])

    return lambda: _descend(problem, costs, [lambda x: np.minimum(x + 1, values.shape[1] - 1)])


def _descend(problem: Problem, costs: PairCosts, proposals: list[Proposal]) -> Answer:
    import maxflow

    unary, (first, second) = problem.flat_unary(float), problem.scopes(problem.terms[0]).T
    nodes, labels, best, seconds = np.arange(len(unary)), unary.argmin(1), math.inf, 0.0
    while (now := unary[nodes, labels].sum() + costs(labels[first], labels[second]).sum()) < best:
        best = now
        for propose in proposals:
            offered = propose(labels)
            (neither, only_second), (only_first, both) = (
                [costs(a[first], b[second]) for b in (labels, offered)] for a in (labels, offered)
            )
            parting = np.maximum(only_first + only_second - neither - both, 0) / 2
            rise = unary[nodes, offered] - unary[nodes, labels]
            for end, alone in (first, only_first), (second, only_second):
                rise += np.bincount(end, alone - neither - parting, len(nodes))
            terminals = np.maximum(rise, 0), np.maximum(-rise, 0)
            edges = [each[parting > 0] for each in (first, second, parting, parting)]
            start = time.perf_counter()
            graph = maxflow.GraphFloat(len(nodes), len(edges[0]))
            graph.add_nodes(len(nodes))
            graph.add_edges(*edges)
            graph.add_grid_tedges(nodes, *terminals)
            graph.maxflow()
            takes = graph.get_grid_segments(nodes)
            seconds += time.perf_counter() - start
            labels = np.where(takes, offered, labels)
    return Answer(labels, seconds=seconds)
