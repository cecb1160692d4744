"""Seeded random problems with any mix of potentials, placements, masks and weights."""

import numpy as np

from oracle import Problem, Term, scopes, tuples

STORED = ["Potts", "Table", "Patterns", "PnPotts", "Cardinality", "AllDifferent"]
"""The potentials whose costs are looked up, so that they involve no rounding."""
KINDS = [*STORED, "RobustPnPotts", "PiecewisePolynomial", "TruncatedFilter"]
KINDS += ["Distance", "Seam", "LabelCosts"]
COUNTING = {"RobustPnPotts", "Cardinality", "LabelCosts", "AllDifferent"}

# Shapes of the unary costs.
TINY = [(1, 3), (4, 3), (7, 2), (2, 2, 4), (2, 3, 2), (2, 4, 2), (2, 2, 2, 2)]
SMALL = [*TINY, (5, 1), (3, 9), (5, 5), (12, 2), (1, 6, 3), (2, 3, 4), (3, 3, 2), (3, 4, 2)]
SMALL += [(4, 3, 2), (4, 2, 3), (2, 3, 2, 2)]
MEDIUM = [(60, 5), (6, 6, 3), (5, 8, 4), (9, 9, 2), (3, 3, 4, 2), (4, 5, 6)]

_MAX_TUPLES = 4096


class Draw:
    """Costs are whole numbers (for ties), reals, or of any magnitude from 1e-12 to 1e12."""

    def __init__(self, seed, styles=("whole", "real"), kinds=KINDS):
        self.random = np.random.default_rng(seed)
        self.style, self.kinds = self.pick(styles), kinds
        self.forbidding = self.pick([0, 0, 0.03, 0.2])

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def chance(self, probability):
        return self.random.random() < probability

    def finite(self, shape):
        if self.style == "whole":
            return self.random.integers(-2, 6, shape).astype(float)
        numbers = self.random.normal(1, 2, shape)
        return (
            numbers * 10.0 ** self.random.integers(-12, 13, shape)
            if self.style == "wide"
            else numbers
        )

    def costs(self, shape):
        return np.where(self.random.random(shape) < self.forbidding, np.inf, self.finite(shape))

    def leading(self, grid):
        """A shape that broadcasts to `grid`."""
        if self.chance(0.4):
            return ()
        axes = tuple(1 if self.chance(0.2) else size for size in grid)
        return axes[1:] if self.chance(0.2) else axes

    def problem(self, shapes=SMALL):
        full = self.pick(shapes)
        shape, labels = full[:-1], full[-1]
        unary = self.costs(full) * self.pick([1, 1, 0.25]) if self.chance(0.9) else np.zeros(full)
        problem = Problem(unary.astype(self.pick([np.float32, np.float64])))
        if self.chance(0.4):
            problem.values = self.random.integers(-4, 5, self.pick([labels, full])) / 2
        elif self.chance(0.2):
            problem.values = 3 - np.arange(labels) / 4
        if self.chance(0.3):
            problem.vectors = self.vectors(full)
        if self.chance(0.2):
            problem.mask = self.random.random(shape) < 0.8
        if self.chance(0.2):
            problem.label_counts = self.random.integers(1, labels + 1, shape)
        if self.chance(0.2):
            counts = labels if problem.label_counts is None else problem.label_counts
            chosen = self.random.integers(0, counts, shape)
            problem.fixed = np.where(self.random.random(shape) < 0.25, chosen, -1)
        windows_only = self.chance(0.5)
        for _ in range(self.pick([1, 1, 2, 2, 3, 4])):
            problem.terms += self.terms(problem, windows_only)
        return problem

    def vectors(self, full):
        """Points on a grid in any order, or anywhere: shared, or for each node."""
        labels = full[-1]
        if self.chance(0.4):
            side = self.pick([n for n in range(1, labels + 1) if labels % n == 0])
            grid = np.indices((side, labels // side)).reshape(2, -1).T * [0.5, -2]
            return self.random.permutation(grid) if self.chance(0.3) else grid
        shape = (*self.pick([(labels,), full]), self.pick([1, 2, 3]))
        return (self.random.integers(-2, 3, shape) / 2).astype(self.pick([np.float32, np.float64]))

    def placement(self, problem, windows_only):
        shape, nodes, random = problem.shape, problem.present.size, self.random
        others = [] if windows_only else ["offsets", "cliques", "cliques", "segments"]
        match self.pick(["box", "box", "lines", *others]):
            case "box":
                return "window", tuple(int(random.integers(1, min(n, 3) + 1)) for n in shape)
            case "lines":
                return "window", min(self.pick([2, 2, 3, 3, 4]), max(shape))
            case "offsets":
                box = np.array(list(np.ndindex(tuple(min(n, 3) for n in shape))))
                return "offsets", random.permutation(box)[: self.pick([2, 2, 3, 4])] - 1
            case "cliques":
                size = self.pick([1, 2, 2, 2, 3, 4])
                members = [random.permutation(nodes)[:size] for _ in range(random.integers(1, 13))]
                return "cliques", np.array(members)
            case "segments":
                return "segments", 3 * random.integers(-1, 1 + nodes // 3, shape)

    def terms(self, problem, windows_only):
        """One term, or none if the placement drawn has no clique or too large a one."""
        placement, where = self.placement(problem, windows_only)
        cliques = list(scopes(problem, placement, where))
        sizes = {len(nodes) for _, _, nodes in cliques}
        if not any(sizes) or problem.labels ** max(sizes) > _MAX_TUPLES:
            return []
        kinds = set(self.kinds) - ({"PiecewisePolynomial"} if max(sizes) < 2 else set())
        if sizes != {2}:
            kinds -= {"Distance", "Seam"}
        if problem.values is None:
            has_vectors = problem.vectors is not None
            kinds -= {"PiecewisePolynomial", "TruncatedFilter"} if has_vectors else {"Seam"}
        if len(sizes) > 1:
            kinds &= {"Potts", "PnPotts", *COUNTING}
        if not kinds:
            return []
        grid = () if isinstance(where, int) else cliques[0][0]
        kind = self.pick(sorted(kinds))
        arguments = self.arguments(kind, grid, max(sizes), problem.labels)
        weights = self.finite(self.leading(grid)) if self.chance(0.5) else np.float64(1)
        is_hard = any(np.isinf(given).any() for given in arguments.values() if given is not None)
        if is_hard or kind == "AllDifferent":
            weights = np.abs(weights)
        return [Term(kind, arguments, placement, where, weights)]

    def arguments(self, kind, grid, size, labels):
        def costs(*trailing):
            return self.costs(self.leading(grid) + trailing)

        def finite(*trailing):
            return self.finite(self.leading(grid) + trailing)

        max_step = self.pick([None, None, 0, 0.5, 1, 2])
        match kind:
            case "Potts":
                return {"penalty": costs(), "by_value": self.chance(0.4)}
            case "Distance":
                power = self.pick([1, 1, 2, 2, 3])
                return {"scale": np.abs(finite()), "cap": np.abs(costs()), "power": power}
            case "Seam":
                scale, penalty = np.abs(finite()), np.abs(finite())
                return {"scale": scale, "cap": np.abs(costs()), "penalty": penalty}
            case "LabelCosts":
                return {"costs": np.abs(costs(labels)) if self.chance(0.7) else costs(labels)}
            case "AllDifferent":
                return {"free": self.pick([None, 0, labels - 1])}
            case "Table":
                return {
                    "costs": costs(*[labels] * size).astype(self.pick([np.float32, np.float64]))
                }
            case "Patterns":
                patterns = self.random.permutation(tuples(labels, size))[: self.pick([0, 1, 4, 12])]
                return {"patterns": patterns, "costs": costs(len(patterns)), "default": costs() + 2}
            case "PnPotts":
                return {"costs": costs(labels), "default": costs() + 2}
            case "RobustPnPotts":
                return {
                    "costs": -np.abs(finite(labels)),
                    "default": np.abs(finite()),
                    "truncation": self.random.choice([0.5, 1, 2, 4, 8], self.leading(grid)),
                }
            case "Cardinality":
                return {"costs": costs(size + 1), "label": int(self.random.integers(labels))}
            case "PiecewisePolynomial":
                return {"degree": size - 2, "penalty": costs(), "max_step": max_step}
            case "TruncatedFilter":
                usual = {2: [1, -1], 3: [1, -2, 1]}.get(size) if self.chance(0.6) else None
                return {
                    "filter": np.array(usual or self.random.integers(-2, 3, size), float),
                    "cap": np.abs(costs()),
                    "scale": np.abs(finite()),
                    "max_step": max_step,
                }

    def labelling(self, problem):
        counts = problem.labels if problem.label_counts is None else problem.label_counts
        return self.random.integers(0, counts, problem.shape)

    def options(self, problem):
        # Naming a decomposition keeps a small model away from the exact engine.
        has_strips = all(t.placement == "window" and t.kind not in COUNTING for t in problem.terms)
        options = {
            "method": self.pick(["auto", "auto", "subgradient", "min_marginals"]),
            "decomposition": self.pick(["auto", "cliques", "strips" if has_strips else "auto"]),
            "threads": self.pick([1, 1, 2, None]),
            "min_marginals": self.chance(0.2),
        }
        if self.chance(0.9 if options["method"] == "subgradient" else 0.3):
            options["max_iterations"] = self.pick([1, 2, 5, 30])
        if self.chance(0.1):
            options["tolerance"] = 0.1
        if self.chance(0.2):
            options["init"] = self.labelling(problem)
        return options


def spin_glass(side=48, labels=5, seed=0):
    """A grid with a random table on each edge. From the default size, no solve proves it."""
    random = np.random.default_rng(seed)
    terms = [
        Term("Table", {"costs": random.normal(size=(*grid, labels, labels))}, "window", window)
        for window, grid in [((2, 1), (side - 1, side)), ((1, 2), (side, side - 1))]
    ]
    return Problem(0.1 * random.normal(size=(side, side, labels)), terms)
