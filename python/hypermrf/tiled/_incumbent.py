"""The best labelling so far, which stays with the workers."""

from __future__ import annotations

import math
import statistics
import time
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.task_spec import Task

from ._batch import Watcher
from ._grid import Tile
from ._labels import digest, export
from ._tasks import Scales, evaluate
from ._volume import Labelling, Volume


class Incumbent:
    """The best of the labellings offered, with its energy in the whole model.

    Attributes:
        labels: Empty until a labelling is offered.
        scales: The whole model's, which the first evaluation finds.
        reading: How many seconds the last evaluation took.
    """

    def __init__(self, volume: Volume, watch: Watcher) -> None:
        self._volume, self._watch = volume, watch
        self.labels: Labelling = {}
        self.energy, self.reading = math.inf, 0.0
        self.scales = Scales(math.nan, math.nan, 0.0)
        self._digests: dict[Tile, int] = {}
        # A tile's share of the last energy, with the digests of the labels that it is of.
        self._shares: dict[Tile, tuple[list[int], float]] = {}

    def offer(self, labels: Labelling) -> None:
        """Keeps a labelling if it is the best, and reads only the tiles where it is new."""
        begun, digests, grid = time.time(), self._digests_of(labels), self._volume.grid
        held = {t: [digests[owner] for owner in grid.owners(grid.held(t))] for t in labels}
        stage, is_first, tasks = self._volume.stage(), not self._shares, {}
        for tile in labels:
            if is_first or self._shares[tile][0] != held[tile]:
                own = stage.labels(labels, grid.held(tile))
                tasks[tile] = stage.add(evaluate, stage.energy, stage.held(tile), own, is_first)
        _, found = stage.run({}, tasks, self._watch)
        if is_first:
            floors, typicals, grains = zip(*(scales for _, scales in found.values()), strict=True)
            self.scales = Scales(math.fsum(floors), statistics.median(typicals), min(grains))
        self._shares |= {tile: (held[tile], share) for tile, (share, _) in found.items()}
        energy = math.fsum(share for _, share in self._shares.values())
        if energy <= self.energy:
            self.labels, self._digests, self.energy = dict(labels), digests, energy
        self.reading = time.time() - begun

    def recover(self) -> bool:
        """Whether a lost worker's labels have come out differently. It then takes their energy."""
        has_changed = self._digests_of(self.labels) != self._digests
        if has_changed:
            self.energy = math.inf
            self.offer(self.labels)
        return has_changed

    def array(self) -> da.Array:
        name, grid = f"labels-{uuid4().hex}", self._volume.grid
        tasks = [
            Task((name, *tile), export, labels, grid.owned(tile), self._digests[tile])
            for tile, labels in self.labels.items()
        ]
        graph, meta = {task.key: task for task in tasks}, np.empty((0,) * len(grid.shape), np.int32)
        return da.Array(graph, name, grid.chunks(grid.shape), meta=meta)

    def _digests_of(self, labels: Labelling) -> dict[Tile, int]:
        stage = self._volume.stage()
        return stage.run({}, {tile: stage.add(digest, each) for tile, each in labels.items()})[1]
