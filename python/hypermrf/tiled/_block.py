"""The part of some arrays that lies in one box."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._grid import Box


@dataclass(frozen=True)
class Block:
    """Arrays whose leading axes start at the box's corner.

    One over cliques is indexed by their first corners, so it ends early at the grid's far side.
    """

    box: Box
    arrays: dict[str, NDArray[Any]]

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.arrays[name]

    def __sizeof__(self) -> int:
        """Dask places and spills data by this."""
        return sum(array.nbytes for array in self.arrays.values())


def load(box: Box, names: list[str], *arrays: NDArray[Any]) -> Block:
    return Block(box, dict(zip(names, arrays, strict=True)))


def crop(block: Block, box: Box) -> Block:
    """A copy, so that a thin slice does not keep its block alive."""
    box = box.meet(block.box)
    index = box.within(block.box)
    return Block(box, {name: array[index].copy() for name, array in block.arrays.items()})


def join(box: Box, *blocks: Block) -> Block:
    """The part in `box` of blocks that cover it. Later ones overwrite earlier ones."""
    if len(blocks) == 1 and blocks[0].box == box:
        return blocks[0]
    arrays = {}
    for name, first in blocks[0].arrays.items():
        axes = len(box.start)
        stops = [tuple(np.add(each.box.start, each[name].shape[:axes]).tolist()) for each in blocks]
        whole = box.meet(Box(box.start, tuple(np.max(stops, 0).tolist())))
        dtype = np.result_type(*{each[name].dtype for each in blocks})
        arrays[name] = joined = np.empty(whole.shape + first.shape[axes:], dtype)
        for block, stop in zip(blocks, stops, strict=True):
            part = whole.meet(Box(block.box.start, stop))
            joined[part.within(whole)] = block[name][part.within(block.box)]
    return Block(box, arrays)
