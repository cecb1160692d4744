"""What workers do. Without a time limit every task is a pure function, so Dask can repeat it."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from ..model import Model
from ..result import Progress, Result
from ._batch import is_abandoned
from ._block import Block, crop
from ._energy import Energy, located
from ._grid import Face, Tile
from ._labels import Labels, pack
from ._multipliers import Multipliers, charge


@dataclass(frozen=True)
class Effort:
    """How far a task takes the engine.

    Attributes:
        batch: The name of the batch that the task belongs to.
        tolerance: The engine's own, which is relative.
        gap: An absolute gap that is also enough.
        seconds: The time limit of one task.
        deadline: That of all, by `time.time`.
    """

    batch: str
    tolerance: float = 0.0
    gap: float = -math.inf
    iterations: int | None = None
    seconds: float = math.inf
    deadline: float = math.inf

    def left(self) -> float:
        return max(min(self.seconds, self.deadline - time.time()), 0)

    def solve(self, model: Model, init: Any) -> Result:
        def should_stop(now: Progress) -> bool:
            # A call before the first iteration comes by the clock, and must decide nothing.
            return is_abandoned(self.batch) or (now.iteration > 0 and now.gap <= self.gap)

        result = model.solve(
            threads=1,
            tolerance=self.tolerance,
            max_iterations=self.iterations,
            time_limit=self.left() if self.seconds < math.inf else None,
            init=init,
            callback=should_stop,
        )
        if is_abandoned(self.batch):
            raise InterruptedError("the solve was stopped")
        return result


class Outcome(NamedTuple):
    """A tile's solve, under its multipliers.

    Attributes:
        is_spent: Whether asking for a smaller gap would gain nothing.
        digests: Those of the multipliers that it had.
    """

    energy: float
    bound: float
    is_optimal: bool
    is_spent: bool
    work: int
    digests: dict[Face, tuple[float, int]]


class Scales(NamedTuple):
    """The sum of least costs, a clique's typical cost, and a divisor of every energy."""

    floor: float
    typical: float
    grain: float


def negotiate(
    energy: Energy, effort: Effort, face: Face, band: Block, *others: Multipliers
) -> tuple[Multipliers, int]:
    """A face's multipliers, given those of its tiles' `others`, and the work that they took.

    The engine raises the bound of the band as one model. Each tile then gets the share of the
    face's unary costs that its own cliques hold, so cutting the band there loses nothing.
    """
    assert effort.iterations is not None
    unary, box = energy.band_unary(face, band), energy.grid.shared(face)
    for tile in face.tiles:
        charge(unary, band.box, tile, (each for each in others if tile in each.face.tiles))
    model, sides = energy.band(face, band, unary)
    unit = Scales(*_core.scales(model._core)).typical
    # Each tile has half of the costs already, so it takes half of the difference.
    factors = [side / 2 / unit for side in sides]
    costs, work = _core.shares(
        model._core, factors, effort.tolerance, effort.iterations, effort.left()
    )
    return Multipliers(face, box, unit, costs[box.within(band.box)].astype(np.float32)), work


def solve_tile(
    energy: Energy,
    effort: Effort,
    tile: Tile,
    least: type,
    block: Block,
    init: Block | None,
    *faces: Multipliers,
) -> tuple[Labels, Outcome]:
    """The tile's labels, with those of its halo. Its costs are at least as wide as `least`."""
    unary = energy.tile_unary(block, least)
    charge(unary, block.box, tile, faces)
    model = energy.tile(block, unary)
    del unary
    result = effort.solve(model, None if init is None else init["labels"])
    is_optimal = result.status == "optimal"
    has_stalled = result.status in ("converged", "none_found") and (
        effort.tolerance == 0
        or result.gap > effort.tolerance * (result.energy - _core.scales(model._core)[0])
    )
    digests = {each.face: each.digest() for each in faces}
    figures = result.energy, result.lower_bound, is_optimal, is_optimal or has_stalled
    return pack(block.box, result.labels), Outcome(*figures, result.report.work, digests)


def move(
    multipliers: Multipliers, least: float, lower: Block, upper: Block
) -> tuple[Multipliers, int]:
    """One subgradient step of at least `least`, and at how many nodes the tiles disagreed."""
    disputes = int(np.count_nonzero(lower["labels"] != upper["labels"]))
    moved = multipliers.moved(lower["labels"], upper["labels"], least) if disputes else multipliers
    return moved, disputes


def mend(energy: Energy, effort: Effort, band: Block, current: Block) -> tuple[Block, int]:
    """Labels for the band's interior that are no worse, given those around it, and the work."""
    free, labels = energy.grid.interior(band.box), current["labels"]
    model, fixed = energy.whole(band), labels.astype(np.int64)
    fixed[free.within(band.box)] = -1
    model.fix(fixed)
    result = effort.solve(model, labels)
    return crop(Block(band.box, {"labels": result.labels}), free), result.report.work


def evaluate(
    energy: Energy, block: Block, labels: Block | None = None, wants_scales: bool = False
) -> tuple[float, Scales | None]:
    """A tile's share of a labelling's energy and, on request, its scales.

    By default the labels are among the block's arrays.
    """
    model = energy.tile(block, energy.tile_unary(block))
    with located(block.box):
        share = model.energy((block if labels is None else labels)["labels"])
    return share, Scales(*_core.scales(model._core)) if wants_scales else None
