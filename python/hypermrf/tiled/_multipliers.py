"""The multipliers on a face, and how they move."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from ._grid import Box, Face, Tile

# The first step, as a share of a clique's typical cost. 0.1 to 0.3 do about equally well.
FIRST_STEP = 0.2
# A step grows while its subgradient keeps its sign, and shrinks when that turns, as in Rprop. On
# scribbles and on random Potts grids this did as well as Polyak's step with the optimum known, and
# better than averaging min-marginals. It needs no target value and no sum over all faces.
GROWTH, SHRINKAGE = 1.2, 0.5
# How far a step may stray from the first. Faces that can never agree would overflow.
STEP_RANGE = 2.0**24


@dataclass(frozen=True)
class Multipliers:
    """What the lower tile pays more, and the upper less, for each label of a face's nodes.

    Attributes:
        unit: A clique's typical cost. As the unit of `costs` and `steps`, it keeps them in range.
        steps: Each one's last step, with its sign, or 0. A face that has taken none has no array.
    """

    face: Face
    box: Box
    unit: float
    costs: NDArray[np.float32]
    steps: NDArray[np.float32] | None = None

    def moved(self, lower: NDArray[Any], upper: NDArray[Any], least: float) -> Multipliers:
        """After one subgradient step, given the labels that the two tiles chose on the face.

        A step is at least the cost `least`, or the first step if that is smaller.
        """
        labels = np.arange(self.costs.shape[-1])
        signs = (lower[..., None] == labels).astype(np.float32) - (upper[..., None] == labels)
        last = np.zeros_like(self.costs) if self.steps is None else self.steps
        least = min(max(least / self.unit, 1 / STEP_RANGE), FIRST_STEP)
        sizes = np.abs(last) * np.where(signs * last > 0, GROWTH, SHRINKAGE)
        sizes = np.where(last == 0, FIRST_STEP, np.clip(sizes, least, STEP_RANGE))
        moves = (signs * sizes).astype(np.float32)
        return replace(self, costs=self.costs + moves, steps=np.where(signs, moves, last))

    def digest(self) -> tuple[float, int]:
        return self.unit, crc32(np.ascontiguousarray(self.costs).data)

    def __sizeof__(self) -> int:
        return self.costs.nbytes * (1 if self.steps is None else 2)


def charge(unary: NDArray[Any], box: Box, tile: Tile, faces: Iterable[Multipliers]) -> None:
    """Adds a tile's multipliers to its unary costs over `box`.

    Both tiles round a multiplier alike, and sums are rounded down. So the tiles' costs never add up
    to more than the model's.
    """
    largest = np.finfo(unary.dtype).max / 2
    for each in faces:
        part = box.meet(each.box)
        unit = each.unit if tile == each.face.lower else -each.unit
        before = unary[part.within(box)]
        with np.errstate(invalid="ignore", over="ignore"):
            costs = each.costs[part.within(each.box)].astype(np.float64) * unit
            costs = np.clip(costs, -largest, largest).astype(unary.dtype)
            after = before + costs
            # Taking the larger term off a rounded sum is exact.
            is_high = (after - before > costs) | (after - costs > before)
        before[...] = np.where(is_high, np.nextafter(after, -np.inf), after)
