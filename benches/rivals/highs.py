"""Integer programs for HiGHS, and linear assignment, through SciPy."""

from typing import Any

import numpy as np
from problems import Problem

from .factors import factor_graph
from .rival import Answer, Call

MOST_ENTRIES = 10_000_000


def local_polytope(problem: Problem, limit: float) -> Call:
    """A variable for each label of each node, and for each tuple of each factor."""
    from scipy import optimize, sparse

    graph = factor_graph(problem)
    if graph.size() > MOST_ENTRIES:
        raise MemoryError
    blocks = [*graph.unaries, *(group.costs for group in graph.factors)]
    cost = np.concatenate([block.ravel() for block in blocks])
    pick = sparse.identity(cost.size, format="csr")
    states = np.concatenate([np.full(len(unary), unary.shape[1]) for unary in graph.unaries])
    starts = np.r_[0, np.cumsum(states)]
    ones = (np.ones(starts[-1]), np.arange(starts[-1]), starts)
    constraints: list[Any] = [(sparse.csr_matrix(ones, (len(states), cost.size)), 1, 1)]
    first = starts[-1]
    for group in graph.factors:
        tuples, each = pick[first : first + group.costs.size], sparse.identity(len(group.scopes))
        first += group.costs.size
        for variables, column in zip(group.scopes.T, group.tuples.T, strict=True):
            labels = np.arange(states[variables[0]])
            marginals = sparse.kron(each, labels[:, None] == column, format="csr") @ tuples
            own = pick[(starts[variables, None] + labels).ravel()]
            constraints.append((marginals - own, 0, 0))

    def solve() -> Answer:
        whole, options = np.arange(cost.size) < starts[-1], {"time_limit": limit}
        found = optimize.milp(
            cost, integrality=whole, bounds=(0, 1), constraints=constraints, options=options
        )
        if found.x is None:
            return Answer(None, False)
        chosen = found.x[: problem.unary.size].reshape(problem.unary.shape)
        return Answer(chosen.argmax(-1), found.success)

    return solve


def counts(problem: Problem, limit: float) -> Call:
    """For two labels, Potts terms, and last a `Cardinality` that is convex where it is finite."""
    from scipy import optimize, sparse

    unary, (low, high, weights) = problem.flat_unary(float), problem.edges()
    segments, costs = problem.scopes(problem.terms[-1]), vars(problem.terms[-1].potential)["costs"]
    allowed = np.flatnonzero(costs < np.inf)
    slopes, lengths = np.unique(np.diff(costs[allowed]), return_counts=True)
    # A variable for each node, for each edge's disagreement, and for each slope of each count.
    cost = np.r_[unary[:, 1] - unary[:, 0], weights, np.tile(slopes, len(segments))]
    pieces = len(unary) + len(weights)
    most = np.r_[np.ones(pieces), np.tile(lengths, len(segments))]
    pick = sparse.identity(cost.size, format="csr")
    jump, differ = pick[low] - pick[high], pick[len(unary) : pieces]

    def totals(variables: Any) -> Any:
        each = np.ones(variables.shape[0] // len(segments))
        return sparse.kron(sparse.identity(len(segments)), each, format="csr") @ variables

    constraints = [
        (sparse.vstack([differ - jump, differ + jump]), 0, np.inf),
        (totals(pick[segments.ravel()]) - totals(pick[pieces:]), allowed[0], allowed[0]),
    ]

    def solve() -> Answer:
        # Presolve takes far longer than the solve, on the counts' many parallel columns.
        whole, options = np.arange(cost.size) < len(unary), {"time_limit": limit, "presolve": False}
        found = optimize.milp(
            cost, integrality=whole, bounds=(0, most), constraints=constraints, options=options
        )
        return Answer(None if found.x is None else np.rint(found.x[: len(unary)]), found.success)

    return solve


def facilities(problem: Problem, limit: float) -> Call:
    """For `LabelCosts` on all the nodes, and no other term."""
    from scipy import optimize, sparse

    unary = problem.flat_unary(float)
    nodes, labels = unary.shape
    cost = np.r_[np.broadcast_to(vars(problem.terms[0].potential)["costs"], labels), unary.ravel()]
    takes_one = sparse.hstack(
        [np.zeros((nodes, labels)), sparse.kron(sparse.eye(nodes), [[1] * labels])]
    )
    is_paid = sparse.hstack(
        [sparse.kron([[1]] * nodes, sparse.eye(labels)), -sparse.eye(unary.size)]
    )
    constraints = [(takes_one, 1, 1), (is_paid, 0, np.inf)]

    def solve() -> Answer:
        whole, options = np.arange(cost.size) < labels, {"time_limit": limit}
        found = optimize.milp(
            cost, integrality=whole, bounds=(0, 1), constraints=constraints, options=options
        )
        return Answer(np.where(found.x[:labels] > 0.5, unary, np.inf).argmin(1), found.success)

    return solve


def assignment(problem: Problem, limit: float) -> Call:
    """For `AllDifferent` on all the nodes, and no other term."""
    from scipy import optimize

    unary = problem.flat_unary(float)
    return lambda: Answer(optimize.linear_sum_assignment(unary)[1])
