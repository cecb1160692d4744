"""Graph cuts, by gco and PyMaxflow. They run to convergence, whatever the limit."""

import math
from typing import Any

import numpy as np
from problems import Problem

import hypermrf

from .factors import full_table
from .rival import Answer, Call


def _metric(problem: Problem) -> np.ndarray:
    """What the weights of `Problem.edges` multiply."""
    first, labels = problem.terms[0].potential, problem.unary.shape[-1]
    if isinstance(first, hypermrf.Potts):
        return 1 - np.eye(labels)
    if isinstance(first, hypermrf.Distance):
        apart = np.abs(problem.vectors[:, None] - problem.vectors).sum(-1)
        return np.minimum(first.scale * apart, first.cap)
    return full_table(first, labels, 2).reshape(labels, labels)


def gco_moves(problem: Problem, limit: float, swap: bool = False) -> Call:
    """For Potts terms, or one other metric."""
    import gco

    unary, table = problem.flat_unary(np.intc), _metric(problem).astype(np.intc)
    edges = [each.astype(np.intc) for each in problem.edges()]

    def solve() -> Answer:
        graph = gco.GCO()
        graph.create_general_graph(*unary.shape)
        graph.set_data_cost(unary)
        graph.set_all_neighbors(*edges)
        graph.set_smooth_cost(table)
        (graph.swap if swap else graph.expansion)(-1)
        labels = graph.get_labels()
        graph.destroy_graph()
        return Answer(labels)

    return solve


def fastmin(problem: Problem, limit: float) -> Call:
    """PyMaxflow's own expansion: for one metric, the same between all neighbours of a grid."""
    from maxflow.fastmin import aexpansion_grid

    unary = problem.unary.astype(float)
    table = full_table(problem.terms[0].potential, unary.shape[-1], 2).astype(float)
    return lambda: Answer(aexpansion_grid(unary, table.reshape(unary.shape[-1], -1)))


def cut(problem: Problem, limit: float) -> Call:
    """One exact cut: for two labels, with Potts terms and concave costs of a count."""
    import maxflow

    zero, one = np.ascontiguousarray(problem.flat_unary(np.int64).T)
    low, high, weights = problem.edges()
    weights = weights.astype(np.int64)
    counts = [
        (problem.scopes(term), term.potential.costs.astype(np.int64))
        for term in problem.terms
        if isinstance(term.potential, hypermrf.Cardinality)
    ]
    kinks = [(len(scopes), scopes.size, np.count_nonzero(np.diff(c, 2))) for scopes, c in counts]
    node_count = len(zero) + sum(cliques * each for cliques, _, each in kinks)
    edge_count = len(low) + sum(members * each for _, members, each in kinks)

    def solve() -> Answer:
        # A node on the sink's side takes label 1.
        graph = maxflow.GraphInt(node_count, edge_count)
        nodes = graph.add_grid_nodes(zero.shape)
        graph.add_edges(low, high, weights, weights)
        graph.add_grid_tedges(nodes, one, zero)
        for scopes, costs in counts:
            _add_concave(graph, scopes, costs)
        graph.maxflow()
        return Answer(graph.get_grid_segments(nodes))

    return solve


def _add_concave(graph: Any, scopes: np.ndarray, costs: np.ndarray) -> None:
    """The last slope times the count, plus `drop * min(count, kink)` by a node for each kink."""
    graph.add_grid_tedges(scopes, costs[-1] - costs[-2], 0)
    drops = -np.diff(costs, 2)
    for kink in np.flatnonzero(drops) + 1:
        extra, drop = graph.add_grid_nodes((len(scopes),)), np.full(scopes.size, drops[kink - 1])
        graph.add_grid_tedges(extra, drop[0] * kink, 0)
        graph.add_edges(extra.repeat(scopes.shape[1]), scopes.ravel(), drop, 0 * drop)


def clique_moves(problem: Problem, limit: float) -> Call:
    """Alpha-expansion on PyMaxflow: for Potts and (robust) Pⁿ Potts terms.

    A clique whose nodes agree must cost nothing. The graphs are built by NumPy.
    """
    import maxflow

    unary, model = problem.flat_unary(float), problem.build()
    higher = [term for term in problem.terms if not isinstance(term.potential, hypermrf.Potts)]
    cliques = [(problem.scopes(term), vars(term.potential)) for term in higher]
    edges = problem.edges() if len(higher) < len(problem.terms) else None

    def expand(labels: np.ndarray, alpha: int) -> np.ndarray:
        # A node on the sink's side moves to alpha.
        graph = maxflow.GraphFloat()
        nodes = graph.add_grid_nodes(labels.shape)
        graph.add_grid_tedges(nodes, unary[:, alpha], unary[nodes, labels])
        if edges:
            _add_pairs(graph, edges, labels, alpha)
        for scopes, costs in cliques:
            _add_cliques(graph, scopes, labels[scopes], alpha, costs)
        graph.maxflow()
        return np.where(graph.get_grid_segments(nodes), alpha, labels)

    def solve() -> Answer:
        labels, before = np.zeros(len(unary), int), math.inf
        while (now := model.energy(labels.reshape(model.shape))) < before:
            before = now
            for alpha in range(unary.shape[1]):
                labels = expand(labels, alpha)
        return Answer(labels)

    return solve


def _add_pairs(graph: Any, edges: tuple[np.ndarray, ...], labels: np.ndarray, alpha: int) -> None:
    first, second, weights = edges
    stay = weights * (labels[first] != labels[second])
    second_moves, first_moves = (weights * (labels[end] != alpha) for end in (first, second))
    none = np.zeros(len(weights))
    graph.add_grid_tedges(first, first_moves, stay)
    graph.add_grid_tedges(second, none, first_moves)
    graph.add_edges(first, second, first_moves + second_moves - stay, none)


def _add_cliques(
    graph: Any, scopes: np.ndarray, now: np.ndarray, alpha: int, costs: dict[str, Any]
) -> None:
    """One extra node for agreeing on alpha, and one for keeping the majority's label."""
    cap = float(costs["default"])
    slope = cap / float(costs.get("truncation", 1))
    majority = np.sort(now)[:, [now.shape[1] // 2]]
    keeps = (now == majority) & (majority != alpha)
    dissent = slope * (~keeps).sum(1)
    take, keep = (graph.add_grid_nodes((len(scopes),)) for _ in range(2))
    graph.add_grid_tedges(take, 0.0, cap)
    graph.add_grid_tedges(keep, cap, dissent)

    def link(tails: np.ndarray, heads: np.ndarray) -> None:
        if len(tails):
            graph.add_edges(tails, heads, np.full(len(tails), slope), np.zeros(len(tails)))

    clique, member = np.nonzero(now != alpha)
    link(scopes[clique, member], take[clique])
    clique, member = np.nonzero(keeps & (dissent < cap)[:, None])
    link(keep[clique], scopes[clique, member])
