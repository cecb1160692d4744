"""Dask arrays cut along the tiles, and the tasks that fetch any box of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from operator import getitem, lt
from typing import Any

import dask
import dask.array as da
from dask.task_spec import Alias, Task, TaskRef

from ._batch import Batch, Handle, Scheduler, inline
from ._block import Block, crop, join, load
from ._energy import Energy
from ._grid import Box, Tile
from ._labels import load_labels, unpack

# Each tile's `Labels`. Only those of the nodes that it owns count.
Labelling = dict[Tile, Handle]
# What each tile holds of the arrays of others.
Halos = dict[Tile, Handle]
Cut = Callable[[Any, Box], Block]


class Volume:
    """An energy with its arrays. They are read again for each batch, and never kept whole."""

    def __init__(
        self, energy: Energy, arrays: Mapping[str, da.Array], scheduler: Scheduler
    ) -> None:
        self.energy, self.grid, self.scheduler = energy, energy.grid, scheduler
        self.tiles = self.grid.tiles()
        self._arrays = {name: self.aligned(array) for name, array in arrays.items()}
        self._graph = _graph(self._arrays.values())
        self.halos: Halos | None = None

    def aligned(self, array: da.Array) -> da.Array:
        (aligned,) = dask.optimize(array.rechunk(self.grid.chunks(array.shape), method="tasks"))
        return aligned

    def stage(self, *further: da.Array) -> Stage:
        return Stage(self, self._graph | _graph(further))

    def owned(self, tile: Tile) -> tuple[Any, ...]:
        """The call that reads a tile's arrays. It runs their last tasks itself, in one place."""
        chunks = (_chunk(self._graph, array, tile) for array in self._arrays.values())
        return load, self.grid.owned(tile), list(self._arrays), *chunks


class Stage(Batch):
    """A batch that reads each chunk of a volume at most once."""

    def __init__(self, volume: Volume, inputs: Mapping[Any, Any]) -> None:
        super().__init__(volume.scheduler, inputs)
        self._volume, self._grid = volume, volume.grid
        self._loads: dict[Tile, Handle] = {}
        self._edges: dict[int, tuple[Handle, list[Box]]] = {}
        self.energy = self.constant(volume.energy)

    def owned(self, tile: Tile) -> Handle:
        if tile not in self._loads:
            self._loads[tile] = self.add(*self._volume.owned(tile))
        return self._loads[tile]

    def cut_halos(self) -> Halos:
        boxes = {tile: self._grid.held(tile) for tile in self._volume.tiles}
        parts = {tile: self._parts(crop, self.owned, box, 1) for tile, box in boxes.items()}
        return {tile: self.add(_gather, *own) for tile, own in parts.items()}

    def held(self, tile: Tile) -> Handle:
        """A tile's arrays with their halos, which must come from an earlier batch.

        Otherwise a chunk would stay in memory from the first of its neighbours' tasks until its
        own, and so would a whole layer of the volume.
        """
        volume = self._volume
        if volume.halos is None:
            earlier = volume.stage()
            volume.halos, _ = earlier.run(earlier.cut_halos(), {})
        return inline(
            _with_halo, self._grid.held(tile), inline(*volume.owned(tile)), volume.halos[tile]
        )

    def data(self, box: Box) -> Handle:
        """The arrays in a thin box."""
        return inline(join, box, *self._parts(crop, self.owned, box))

    def labels(self, labels: Labelling, box: Box) -> Handle:
        return inline(join, box, *self._parts(unpack, labels.__getitem__, box))

    def read_labels(self, name: str, aligned: da.Array, label_count: int) -> Labelling:
        chunks = {tile: _chunk(self._graph, aligned, tile) for tile in self._volume.tiles}
        return {
            tile: self.add(load_labels, self._grid.owned(tile), name, chunk, label_count)
            for tile, chunk in chunks.items()
        }

    def _parts(
        self, cut: Cut, source: Callable[[Tile], Handle], box: Box, first: int = 0
    ) -> list[Handle]:
        """Each owner's part of `box`, from the `first` on, cut where it is so that little travels.

        The parts along a tile's edges are many and tiny, so one task cuts them all.
        """
        parts = []
        for tile in self._grid.owners(box)[first:]:
            whole, own = source(tile), self._grid.owned(tile)
            part = box.meet(own)
            short_axes = sum(map(lt, part.shape, own.shape))
            if short_axes < 2:
                parts.append((self.add if short_axes else inline)(cut, whole, part))
                continue
            if id(whole) not in self._edges:
                boxes: list[Box] = []  # It grows until the batch runs.
                self._edges[id(whole)] = self.add(_cut_all, cut, whole, boxes), boxes
            edges, boxes = self._edges[id(whole)]
            parts.append(inline(getitem, edges, len(boxes)))
            boxes.append(part)
        return parts


def _cut_all(cut: Cut, whole: Any, boxes: list[Box]) -> list[Block]:
    return [cut(whole, box) for box in boxes]


def _gather(*parts: Block) -> tuple[Block, ...]:
    return parts


def _with_halo(box: Box, owned: Block, halo: tuple[Block, ...]) -> Block:
    return join(box, owned, *halo)


def _chunk(graph: Mapping[Any, Any], array: da.Array, tile: Tile) -> Handle:
    key = (array.name, *tile, *(0,) * (array.ndim - len(tile)))
    while isinstance(graph[key], Alias):
        key = graph[key].target
    return graph[key] if isinstance(graph[key], Task) else TaskRef(key)


def _graph(arrays: Iterable[da.Array]) -> dict[Any, Any]:
    return {key: task for array in arrays for key, task in array.__dask_graph__().items()}
