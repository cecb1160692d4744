"""Where tiles and their faces lie.

A tile *owns* a box of nodes, and also holds the first `halo` layers of the next tile along each
axis, so every clique lies whole in some tile. The nodes that two tiles in a row both hold are
their *face*.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import reduce
from itertools import accumulate, product
from operator import add
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Shape = tuple[int, ...]
Tile = tuple[int, ...]
# A factor for each position along each axis. A node's or a clique's is their product.
Factors = list[NDArray[np.float64]]


class Box(NamedTuple):
    """The nodes from `start` up to, and without, `stop`."""

    start: Shape
    stop: Shape

    @property
    def shape(self) -> Shape:
        return tuple(max(stop - start, 0) for start, stop in zip(*self, strict=True))

    def meet(self, other: Box) -> Box:
        return Box(tuple(map(max, self.start, other.start)), tuple(map(min, self.stop, other.stop)))

    def along(self, axis: int, start: int, stop: int) -> Box:
        """The same box with other limits on one axis."""
        return Box(_replaced(self.start, axis, start), _replaced(self.stop, axis, stop))

    def within(self, outer: Box) -> tuple[slice, ...]:
        """The index of this box in an array over `outer`."""
        spans = zip(self.start, self.shape, outer.start, strict=True)
        return tuple(slice(start - origin, start - origin + size) for start, size, origin in spans)

    def __str__(self) -> str:
        return f"[{', '.join(f'{start}:{stop}' for start, stop in zip(*self, strict=True))}]"


class Face(NamedTuple):
    lower: Tile
    axis: int

    @property
    def upper(self) -> Tile:
        return _replaced(self.lower, self.axis, self.lower[self.axis] + 1)

    @property
    def tiles(self) -> tuple[Tile, Tile]:
        return self.lower, self.upper


class Grid:
    """Tiles that follow `chunks`, but join those thinner than two halos.

    So no node lies in more than two tiles along an axis.
    """

    def __init__(self, chunks: Sequence[Sequence[int]], halo: Shape) -> None:
        self.halo = halo
        self.cuts = [_cuts(sizes, max(2 * h, 1)) for sizes, h in zip(chunks, halo, strict=True)]
        self.shape = tuple(cuts[-1] for cuts in self.cuts)

    def tiles(self) -> list[Tile]:
        return list(product(*(range(len(cuts) - 1) for cuts in self.cuts)))

    def faces(self) -> list[Face]:
        """Axis by axis."""
        axes = range(len(self.shape))
        faces = (Face(tile, axis) for axis in axes for tile in self.tiles())
        return [face for face in faces if self._exists(face)]

    def faces_of(self, tile: Tile) -> list[Face]:
        axes = range(len(tile))
        faces = (Face(_replaced(tile, a, tile[a] - back), a) for a in axes for back in (1, 0))
        return [face for face in faces if self._exists(face)]

    def _exists(self, face: Face) -> bool:
        return (
            self.halo[face.axis] > 0 and 0 <= face.lower[face.axis] < len(self.cuts[face.axis]) - 2
        )

    def chunks(self, shape: Shape) -> tuple[Shape, ...]:
        """For an array over the nodes, or over the corners of cliques, with any further axes."""
        sizes = zip(self.cuts, shape, strict=False)
        leading = (tuple(np.diff([*cuts[:-1], size]).tolist()) for cuts, size in sizes)
        return (*leading, *((size,) for size in shape[len(self.cuts) :]))

    def owned(self, tile: Tile) -> Box:
        spans = (cuts[at : at + 2] for cuts, at in zip(self.cuts, tile, strict=True))
        return Box(*zip(*spans, strict=True))

    def held(self, tile: Tile) -> Box:
        start, stop = self.owned(tile)
        return Box(start, tuple(map(min, map(add, stop, self.halo), self.shape)))

    def owners(self, box: Box) -> list[Tile]:
        """The tiles that own a part of `box`, from its first corner on."""
        spans = zip(self.cuts, *box, strict=True)
        return list(
            product(*(range(bisect_right(c, a) - 1, bisect_left(c, b)) for c, a, b in spans))
        )

    def shared(self, face: Face) -> Box:
        return self.held(face.lower).meet(self.held(face.upper))

    def band(self, face: Face, depth: int) -> Box:
        """The face and `depth` layers on each side, as far as its two tiles hold them."""
        box, axis = self.shared(face), face.axis
        start = max(box.start[axis] - depth, self.held(face.lower).start[axis])
        return box.along(axis, start, min(box.stop[axis] + depth, self.held(face.upper).stop[axis]))

    def interior(self, box: Box) -> Box:
        """The nodes of `box` whose cliques all lie in it."""
        start, stop = np.array(box)
        start, stop = start + (start > 0) * self.halo, stop - (stop < self.shape) * self.halo
        return Box(tuple(start.tolist()), tuple(stop.tolist()))

    def shares(self, box: Box, extent: Shape) -> Factors:
        """One over the number of tiles that hold each clique of `box` with this bounding box.

        These are powers of two, so the tiles' parts of a cost sum to it exactly.
        """
        factors = []
        for cuts, start, stop, size, halo in zip(self.cuts, *box, extent, self.halo, strict=True):
            corners = np.arange(start, stop - size + 1)
            cut = np.array(cuts)[np.searchsorted(cuts, corners, "right") - 1]
            factors.append(np.where((cut > 0) & (corners + size <= cut + halo), 0.5, 1.0))
        return factors

    def side_shares(self, face: Face, tiles: Sequence[Tile], band: Box, extent: Shape) -> Factors:
        """What one or both of a face's tiles have of each clique of a band around it."""
        axis, factors = face.axis, self.shares(band, extent)
        corners = band.start[axis] + np.arange(len(factors[axis]))
        spans = [(box.start[axis], box.stop[axis] - extent[axis]) for box in map(self.held, tiles)]
        factors[axis] *= sum((first <= corners) & (corners <= last) for first, last in spans)
        return factors


def outer(factors: Factors) -> NDArray[np.float64]:
    """Their product, with length 1 along each axis on which they are all 1."""
    lines = np.ix_(*(line[:1] if (line == 1).all() else line for line in factors))
    return reduce(np.multiply, lines)


def _cuts(sizes: Sequence[int], thinnest: int) -> list[int]:
    cuts, total = [0], sum(sizes)
    for cut in accumulate(sizes):
        if cut - cuts[-1] >= thinnest and total - cut >= thinnest:
            cuts.append(cut)
    return [*cuts, total]


def _replaced(items: Shape, axis: int, item: int) -> Shape:
    return (*items[:axis], item, *items[axis + 1 :])
