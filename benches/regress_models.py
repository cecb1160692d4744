"""The models of the regression check: each engine and kernel, with strong and weak unary costs.

An entry makes the input arrays, and returns the function that builds the model from them.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import photographs
import problems
from photographs import FOUR
from problems import Generator, Problem, Term, grid, patches, photograph, potts, waves, window

import hypermrf
from hypermrf import Model

Build = Callable[[], Model]
Prepare = Callable[[], Build]
COUNT = np.arange(55 * 55 + 1)


def generated(generate: Generator, size: float = 1) -> Prepare:
    return lambda: generate(size).build


def noise(shape: problems.Shape, labels: int) -> np.ndarray:
    """Costs that carry no picture, under which relaxations are loose."""
    return np.random.default_rng(0).integers(0, 250, (*shape, labels)).astype(np.float32)


def random_tables(nodes: int, labels: int, cliques: int, size: int, forbids: float) -> Generator:
    """Tables on random scopes. Label 0 everywhere is feasible."""

    def generate(_: float) -> Problem:
        random = np.random.default_rng(0)
        scopes = np.array([random.choice(nodes, size, replace=False) for _ in range(cliques)])
        costs = random.integers(0, 100, (cliques, labels**size)).astype(float)
        costs[:, 1:][random.random((cliques, labels**size - 1)) < forbids] = np.inf
        table = hypermrf.Table(costs.reshape(cliques, *[labels] * size))
        return Problem(noise((nodes,), labels), [Term(table, "cliques", scopes)])

    return generate


def one_add_each(size: float) -> Problem:
    problem = grid((100, 100), 4, potts())(size)
    pairs = problem.scopes(problem.terms[0])
    return Problem(problem.unary, [Term(hypermrf.Potts(70), "cliques", [each]) for each in pairs])


def with_term(generate: Generator, term: Term) -> Generator:
    def extended(size: float) -> Problem:
        problem = generate(size)
        return Problem(problem.unary, [*problem.terms, term])

    return extended


def through_a_file() -> Build:
    grid((100, 120), 4, potts())(1).build().write(Path("grid.LG"))
    return lambda: hypermrf.read("grid.LG")


SEEDS = photograph((256, 256), 2, FOUR, seeds=8)
LINEAR = window(hypermrf.TruncatedFilter([1, -1], cap=20))
CURVATURE = window(hypermrf.TruncatedFilter([1, -2, 1], cap=4), 3)
PLANES = window(hypermrf.PiecewisePolynomial(1, penalty=2, max_step=2), 3)
RANGE = hypermrf.Cardinality(np.where((COUNT >= 900) & (COUNT <= 1200), 0, np.inf))

MODELS: dict[str, Prepare] = {
    "potts": generated(grid((300, 300), 8, potts())),
    "potts, noise": generated(grid((100, 100), 5, potts(), unary=noise)),
    "potts, weak unaries": generated(photograph((150, 150), 6, FOUR)),
    "potts, masked": generated(problems.masked(grid((300, 300), 7, potts()))),
    "potts, volume": generated(grid((48, 48, 48), 4, potts())),
    "potts, 2 megapixels": generated(grid((1400, 1400), 6, potts())),
    "potts, diagonals": generated(grid((160, 160), 9, potts(), problems.diagonal())),
    "mesh": generated(problems.mesh, 0.05),
    "metric table": generated(grid((160, 160), 8, problems.metric(8))),
    "truncated linear": generated(grid((96, 96), 128, LINEAR, unary=waves)),
    "curvature": generated(grid((64, 64), 12, CURVATURE, unary=waves)),
    "planes": generated(grid((64, 64), 40, PLANES, unary=waves)),
    "patches": generated(grid((160, 160), 4, patches((3, 3)))),
    "patches, noise": generated(grid((60, 60), 7, patches((3, 3), 200), unary=noise)),
    "patterns": generated(grid((48, 48), 4, problems.patterns(100))),
    "robust segments": generated(problems.segments(5, hypermrf.RobustPnPotts(0, 18e4, 600)), 0.1),
    "count, convex": generated(
        problems.segments(2, hypermrf.Cardinality((COUNT - 1e3) ** 2)), 0.04
    ),
    "count, hard range": generated(problems.segments(2, RANGE), 0.04),
    "count, whole image": generated(problems.whole_image, 0.25),
    "cut, seeds": generated(SEEDS),
    "cut, megapixel": generated(grid((1000, 1000), 2, potts(150))),
    "cut, patches": generated(grid((300, 300), 2, patches((3, 3)))),
    "cut, one-node table": generated(
        with_term(SEEDS, Term(hypermrf.Table([0, 1]), "cliques", [0]))
    ),
    "cut, one repulsion": generated(with_term(SEEDS, Term(hypermrf.Potts(-1), "cliques", [9, 11]))),
    "low treewidth": generated(problems.frustrated, 0.1),
    "tables, pairs": generated(random_tables(80, 4, 220, 2, forbids=0)),
    "tables, triples": generated(random_tables(60, 3, 70, 3, forbids=0)),
    "tables, hard": generated(random_tables(60, 6, 150, 2, forbids=0.3)),
    "scribbles": generated(photographs.scribbles("astronaut", 6, FOUR), 0.25),
    "colours": generated(photographs.colours("coffee", 7, FOUR), 0.25),
    "stereo": generated(photographs.stereo, 0.25),
    "optical flow": generated(photographs.flow, 0.25),
    "panorama": generated(photographs.seams, 0.25),
    "phase unwrapping": generated(photographs.unwrapping, 0.25),
    "label costs": generated(photographs.palette),
    "matching": generated(photographs.matching, 0.05),
    "a hard area": generated(photographs.area),
    "one add for each edge": generated(one_add_each),
    "through a file": through_a_file,
}
