"""The problems that are solved and raced, each at a size that its rivals can finish."""

import functools
from dataclasses import dataclass, field

import numpy as np
import photographs
import problems
import rivals
from photographs import EIGHT, FOUR, colours, scribbles
from problems import Generator, grid, patches, photograph, potts, segments, waves, window
from rivals import CUT, ELIMINATION, FASTMIN, GCO, GCO_SWAP, HIGHS_COUNTS, MAX_PRODUCT, MOVES, Rival

import hypermrf


@dataclass
class Case:
    generate: Generator
    rivals: tuple[Rival, ...]  # All that can express it.
    strongest: tuple[Rival, ...]  # Those that `--all-rivals` showed to be the hardest to beat.
    limit: float = 3  # Seconds for our solve.
    options: dict[str, str] = field(default_factory=dict)


def only(generate: Generator, rival: Rival) -> Case:
    return Case(generate, (rival,), (rival,))


def shrunk(generate: Generator, share: float) -> Generator:
    return lambda size: generate(share * size)


def with_patterns(shape: problems.Shape, count: int, side: int = 16) -> Generator:
    unary = functools.partial(problems.blocks, side=side)
    return lambda size: grid(shape, 4, problems.patterns(count), unary=unary)(size)


def counting(costs: np.ndarray) -> Generator:
    return segments(2, hypermrf.Cardinality(costs))


LINEAR = window(hypermrf.TruncatedFilter([1, -1], cap=50))
CURVATURE = window(hypermrf.TruncatedFilter([1, -2, 1], cap=4), 3)
PLANES = window(hypermrf.PiecewisePolynomial(1, penalty=2, max_step=2), 3)

COUNT = np.arange(55 * 55 + 1)
CONVEX = counting((COUNT - 1000) ** 2)
RANGE = counting(np.where((COUNT >= 900) & (COUNT <= 1200), 0, np.inf))
CONCAVE = counting(np.r_[0, np.cumsum(175 - 50 * (8 * COUNT[:-1] // COUNT[-1]))])
ROBUST = segments(5, hypermrf.RobustPnPotts(0, 180_000, truncation=600))
POTTS = grid((500, 500), 8, potts())
MIXED = grid((500, 500), 8, potts(), patches((3, 3)))

POTTS_GRID = (*rivals.POTTS, FASTMIN)
METRIC_GRID = (*rivals.METRIC, FASTMIN)
BINARY = (*rivals.POTTS, CUT)

JOBS = {
    "scribbles, 2 labels": Case(scribbles("chelsea", 2, EIGHT), BINARY, (CUT,)),
    "scribbles, 6 labels": Case(scribbles("astronaut", 6, FOUR), rivals.POTTS, (GCO,)),
    "colours, 2 labels": Case(colours("immunohistochemistry", 2, EIGHT), BINARY, (CUT,)),
    "colours, 7 labels": Case(colours("coffee", 7, FOUR), rivals.POTTS, (GCO, GCO_SWAP)),
    "restoration, 16 labels": Case(photographs.restoration, POTTS_GRID, (GCO,)),
    "stereo, 32 labels": Case(photographs.stereo, METRIC_GRID, (GCO,)),
    "optical flow, 121 labels": only(photographs.flow, GCO),
    "panorama, 6 shots": only(photographs.seams, rivals.SEAM_MOVES),
    "phase unwrapping": only(photographs.unwrapping, rivals.JUMPS),
    "label costs": only(photographs.palette, rivals.HIGHS_FACILITIES),
    "matching": only(photographs.matching, rivals.ASSIGNMENT),
    "a hard area": only(photographs.area, HIGHS_COUNTS),
}

SMALL = (160, 160)
PATCHES = grid(SMALL, 4, patches((3, 3)))
FEATURES = {
    "Potts": Case(grid(SMALL, 8, potts()), POTTS_GRID, (FASTMIN, GCO)),
    "Table": Case(grid(SMALL, 8, problems.metric(8)), METRIC_GRID, (FASTMIN, GCO)),
    "Patterns": Case(with_patterns((88, 88), 100), rivals.TABLES, (MAX_PRODUCT,)),
    "PnPotts": Case(PATCHES, rivals.PN_POTTS, (MOVES,)),
    "PiecewisePolynomial": Case(
        grid((50, 50), 12, PLANES, unary=waves), rivals.TABLES, (MAX_PRODUCT,)
    ),
    "TruncatedFilter": Case(
        grid((50, 50), 12, CURVATURE, unary=waves), rivals.TABLES, (MAX_PRODUCT,)
    ),
    "offsets": Case(grid(SMALL, 8, potts(), problems.diagonal()), rivals.POTTS, (GCO, GCO_SWAP)),
    "3x3x3 windows": Case(grid((32,) * 3, 4, patches((3, 3, 3))), rivals.PN_POTTS, (MOVES,)),
} | {
    f"{method}, {decomposition}": Case(
        PATCHES,
        rivals.PN_POTTS,
        (MOVES,),
        options={"method": method, "decomposition": decomposition},
    )
    for method in ("subgradient", "min_marginals")
    for decomposition in ("strips", "cliques")
}

LARGE = {
    "2 megapixels, 21 labels": Case(
        grid((1414, 1414), 21, potts(100)), POTTS_GRID, (GCO,), limit=10
    ),
    "160^3 volume, 4 labels": Case(grid((160,) * 3, 4, potts()), POTTS_GRID, (FASTMIN,), limit=15),
    "mesh, a million nodes": Case(problems.mesh, rivals.POTTS, (GCO,), limit=8),
    "5x5 windows": Case(grid((500, 500), 4, patches((5, 5), 200)), rivals.PN_POTTS, (MOVES,)),
    "10,000 patterns": Case(with_patterns((15, 15), 10_000), rivals.TABLES, (MAX_PRODUCT,)),
    "3,025-node segments, RobustPnPotts": Case(
        ROBUST, (*rivals.FACTORS, MOVES), (MAX_PRODUCT, MOVES)
    ),
    "3,025-node segments, Cardinality": only(shrunk(CONVEX, 0.1), HIGHS_COUNTS),
    "2 labels": Case(grid((1000, 1000), 2, potts(150)), (*BINARY, FASTMIN), (CUT,)),
    "1,000 labels": Case(grid((256, 256), 1000, LINEAR, unary=waves), METRIC_GRID, (GCO,), limit=8),
    "mixed terms": Case(MIXED, rivals.PN_POTTS, (MOVES,)),
    "masked": Case(problems.masked(POTTS), rivals.POTTS, (GCO,)),
    "unmasked": Case(POTTS, POTTS_GRID, (FASTMIN, GCO)),
}

SIX: list[problems.Shape] = [(0, 0, 1), (0, 1, 0), (1, 0, 0)]
HARD = {
    "seeds, 4-connected": Case(photograph((512, 512), 2, FOUR, seeds=12), BINARY, (CUT,)),
    "seeds, 8-connected": Case(photograph((512, 512), 2, EIGHT, seeds=12), BINARY, (CUT,)),
    "seeds, volume": Case(photograph((64,) * 3, 2, SIX, seeds=12), BINARY, (CUT,)),
    "contrast Potts, weak unaries": Case(
        photograph((400, 400), 8, FOUR), rivals.POTTS, (GCO, GCO_SWAP)
    ),
    "Cardinality, a hard range": only(shrunk(RANGE, 0.03), HIGHS_COUNTS),
    # The cut is exact, and the program of `HIGHS_COUNTS` needs convex costs.
    "Cardinality, concave": only(CONCAVE, CUT),
    "Cardinality, the whole image": only(problems.whole_image, HIGHS_COUNTS),
    "thin frustrated grid": Case(
        problems.frustrated, (*rivals.TABLES, ELIMINATION), (ELIMINATION, MAX_PRODUCT)
    ),
}

GROUPS = {"jobs": JOBS, "features": FEATURES, "large": LARGE, "hard": HARD}
