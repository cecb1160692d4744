"""Problems as plain data, with energies worked out from the documented definitions.

Only `Problem.build` touches the library.
"""

import itertools
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache

import numpy as np

import hypermrf


@dataclass
class Term:
    kind: str
    arguments: dict
    placement: str
    where: object
    weights: object = 1.0


@dataclass
class Problem:
    unary: np.ndarray
    terms: list[Term] = field(default_factory=list)
    values: np.ndarray | None = None
    mask: np.ndarray | None = None
    label_counts: np.ndarray | None = None
    fixed: np.ndarray | None = None
    vectors: np.ndarray | None = None

    @property
    def shape(self):
        return self.unary.shape[:-1]

    @property
    def labels(self):
        return self.unary.shape[-1]

    @property
    def present(self):
        return np.ones(self.shape, bool).ravel() if self.mask is None else self.mask.ravel()

    def build(self):
        model = hypermrf.Model(
            self.unary,
            self.values,
            vectors=self.vectors,
            mask=self.mask,
            label_counts=self.label_counts,
        )
        for term in self.terms:
            potential = getattr(hypermrf, term.kind)(**term.arguments)
            model.add(potential, weights=term.weights, **{term.placement: term.where})
        if self.fixed is not None:
            model.fix(self.fixed)
        return model


@cache
def tuples(labels, size):
    """Every labelling of `size` nodes, in C order."""
    return np.indices((labels,) * size).reshape(size, labels**size).T


def scopes(problem, placement, where):
    """Yields `(grid, index in it, nodes)` for each clique. A mask only shrinks segments here."""
    ids = np.arange(problem.present.size).reshape(problem.shape)
    if placement == "cliques":
        for index in np.ndindex(where.shape[:-1]):
            yield where.shape[:-1], index, where[index]
    elif placement == "segments":
        regions = np.unique(where[where >= 0])
        for index, region in enumerate(regions):
            yield (
                regions.shape,
                (index,),
                np.flatnonzero((where == region).ravel() & problem.present),
            )
    elif placement == "offsets":
        offsets = np.subtract(where, np.min(where, 0))
        grid = tuple(problem.shape - offsets.max(0))
        for index in np.ndindex(grid):
            yield grid, index, ids[tuple((offsets + index).T)]
    elif isinstance(where, tuple):
        yield from scopes(problem, "offsets", list(np.ndindex(where)))
    else:
        for step, length in zip(np.eye(ids.ndim, dtype=int), problem.shape, strict=True):
            if length >= where:
                yield from scopes(problem, "offsets", [k * step for k in range(where)])


def _clique_costs(kind, given, own, x, v, labels, points, v_given):
    """The cost of each row of labels `x`, whose values are `v`.

    `own(name, *trailing)` is this clique's part of an argument. `points[member, label]` is a
    vector, or a value on an axis of its own.
    """
    agree = (x == x[:, :1]).all(1)
    limit = given.get("max_step")
    smooth = (np.abs(np.diff(v)) <= (np.inf if limit is None else limit)).all(1)
    match kind:
        case "Potts" if given.get("by_value"):
            chosen = v[..., None] if v_given else points[np.arange(x.shape[1]), x]
            return np.where((chosen == chosen[:, :1]).all((1, 2)), 0.0, own("penalty"))
        case "Distance":
            apart = (np.abs(points[0, x[:, 0]] - points[1, x[:, 1]]) ** given["power"]).sum(1)
            return np.minimum(own("scale") * apart, own("cap"))
        case "Seam":
            sides = np.linalg.norm(points[:, x[:, 0]] - points[:, x[:, 1]], axis=-1)
            paid = np.minimum(own("scale") * sides, own("cap")).sum(0) + own("penalty")
            return np.where(agree, 0.0, paid)
        case "LabelCosts":
            used = (x[..., None] == np.arange(labels)).any(1)
            return np.where(used, own("costs", labels), 0).sum(1)
        case "AllDifferent":
            takers = (x[..., None] == np.arange(labels)).sum(1)
            clash = (takers > 1) & (np.arange(labels) != given["free"])
            return np.where(clash.any(1), np.inf, 0.0)
        case "Potts":
            return np.where(agree, 0.0, own("penalty"))
        case "Table":
            return own("costs", *[labels] * x.shape[1])[tuple(x.T)].astype(float)
        case "Patterns":
            patterns = np.reshape(given["patterns"], (-1, x.shape[1]))
            costs = np.full(len(x), own("default"), float)
            for pattern, cost in zip(patterns, own("costs", len(patterns)), strict=True):
                costs[(x == pattern).all(1)] = cost
            return costs
        case "PnPotts":
            return np.where(agree, own("costs", labels)[x[:, 0]], own("default"))
        case "RobustPnPotts":
            costs, default = own("costs", labels), own("default")
            dissent = (x[..., None] != np.arange(labels)).sum(1)
            offers = costs + (default - costs) * dissent / own("truncation")
            return np.minimum(offers.min(1), default)
        case "Cardinality":
            return own("costs", np.shape(given["costs"])[-1])[(x == given["label"]).sum(1)]
        case "PiecewisePolynomial":
            fits = np.diff(v, given["degree"] + 1)[:, 0] == 0
            return np.where(fits & smooth, 0.0, own("penalty"))
        case "TruncatedFilter":
            response = own("scale") * np.abs(v @ given["filter"])
            return np.where(smooth, np.minimum(response, own("cap")), own("cap"))


def factors(problem):
    """Yields `(nodes, weight, cost of each of their tuples)` for every node and clique."""
    labels, present = problem.labels, problem.present
    for node, costs in enumerate(problem.unary.reshape(-1, labels).astype(float)):
        if problem.label_counts is not None:
            costs[problem.label_counts.flat[node] :] = np.inf
        if problem.fixed is not None and problem.fixed.flat[node] >= 0:
            costs[np.arange(labels) != problem.fixed.flat[node]] = np.inf
        yield [node], 1.0, costs if present[node] else np.zeros(labels)
    values = np.arange(labels) if problem.values is None else problem.values
    values = np.broadcast_to(values, problem.unary.shape).reshape(-1, labels)
    points = values[..., None].astype(float)
    if problem.vectors is not None:
        full = (*problem.unary.shape, problem.vectors.shape[-1])
        points = np.broadcast_to(problem.vectors, full).reshape(-1, *full[-2:]).astype(float)
    for term in problem.terms:
        for grid, index, nodes in scopes(problem, term.placement, term.where):

            def own(name, *trailing, term=term, grid=grid, index=index):
                return np.broadcast_to(term.arguments[name], grid + trailing)[index]

            weight = float(np.broadcast_to(term.weights, grid)[index])
            shrinks = term.kind in ("Cardinality", "LabelCosts", "AllDifferent")
            nodes = nodes[present[nodes]] if shrinks else nodes
            if weight != 0 and (shrinks or (len(nodes) > 0 and present[nodes].all())):
                x = tuples(labels, len(nodes))
                costs = _clique_costs(
                    term.kind,
                    term.arguments,
                    own,
                    x,
                    values[nodes, x],
                    labels,
                    points[nodes],
                    problem.values is not None,
                )
                yield list(nodes), weight, costs


def _exactly(weight, costs):
    products = [Fraction(weight) * Fraction(c) if c < np.inf else np.inf for c in costs.tolist()]
    return np.array(products, object)


def energies(problem, labellings=None, exact=False):
    """The energy of each labelling, by default of all in C order; in fractions if `exact`."""
    nodes = problem.present.size
    x = tuples(problem.labels, nodes) if labellings is None else np.reshape(labellings, (-1, nodes))
    total = 0
    for scope, weight, costs in factors(problem):
        entry = x[:, scope] @ problem.labels ** np.arange(len(scope))[::-1]
        total = total + (_exactly(weight, costs) if exact else weight * costs)[entry]
    return total


def optimum(problem):
    return energies(problem).min()


def position(problem, labels):
    """Where a labelling is among those of `energies`."""
    return np.ravel_multi_index(np.ravel(labels), (problem.labels,) * problem.present.size)


def relaxation(problem):
    """The value of the linear program of the paper's Theorem 1, by HiGHS. Costs must be finite."""
    from scipy import optimize, sparse

    parts, labels, nodes = list(factors(problem)), problem.labels, problem.present.size
    starts = np.cumsum([0] + [len(costs) for _, _, costs in parts])
    links = [
        (
            start + np.flatnonzero(tuples(labels, len(scope))[:, place] == label),
            node * labels + label,
        )
        for (scope, _, _), start in zip(parts[nodes:], starts[nodes:-1], strict=True)
        for (place, node), label in itertools.product(enumerate(scope), range(labels))
    ]
    matrix = sparse.lil_matrix((nodes + len(links), starts[-1]))
    for node in range(nodes):
        matrix[node, starts[node] : starts[node + 1]] = 1
    for row, (entries, marginal) in enumerate(links, start=nodes):
        matrix[row, entries], matrix[row, marginal] = 1, -1
    objective = np.concatenate([weight * costs for _, weight, costs in parts])
    sums = np.r_[np.ones(nodes), np.zeros(len(links))]
    return optimize.linprog(objective, A_eq=matrix.tocsr(), b_eq=sums, method="highs").fun
