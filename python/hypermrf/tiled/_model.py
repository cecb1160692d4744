"""An energy over Dask arrays."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import result
from .._arrays import floats
from .._scalars import amount, count, count_limit, limit
from ..potentials import Potential, Potts
from ..result import Progress
from . import _edges
from ._bar import Bar
from ._batch import Scheduler
from ._block import Block
from ._energy import Energy, Term
from ._grid import Box, Grid, Shape
from ._inputs import channels_last, lazy, shaped
from ._master import Master
from ._result import Result
from ._scores import unary_costs
from ._stencils import stencils, term
from ._tasks import evaluate
from ._volume import Volume

# Thin chunks are joined to hold cliques up to this long. For longer ones, such as a count over the
# whole grid, that would silently make tiles of any size.
_SHORT_CLIQUE = 16


class Model:
    """As `hypermrf.Model`, for a grid whose arrays need not fit in memory.

    Each chunk of `unary` is a tile. Any array may be a Dask, Zarr or NumPy array, in any chunks.
    A Dask or Zarr array is read whenever it is needed, so bad numbers in it are reported then.
    """

    def __init__(
        self,
        unary: Any,
        values: Any = None,
        *,
        vectors: Any = None,
        mask: Any = None,
        label_counts: Any = None,
        batch_axes: int = 0,
    ) -> None:
        costs = lazy("unary", unary)
        if costs.ndim < 2 or costs.size == 0:
            raise ValueError(f"unary: needs nodes and labels, but has shape {costs.shape}")
        self.shape: Shape = costs.shape[:-1]
        self.label_count: int = costs.shape[-1]
        self.batch_axes = count("batch_axes", batch_axes)
        if self.batch_axes >= len(self.shape):
            raise ValueError(f"batch_axes: is {batch_axes}, but the nodes have shape {self.shape}")
        self._arrays = {"unary": costs}
        self._common: dict[str, NDArray[Any]] = {}
        self._terms: list[Term] = []
        given = {"values": values, "vectors": vectors, "mask": mask, "label_counts": label_counts}
        for name, each in given.items():
            if each is not None:
                self._take(name, lazy(name, each))

    def _take(self, name: str, array: da.Array) -> None:
        own = {"values": (self.label_count,), "vectors": (self.label_count, *array.shape[-1:])}
        if array.shape == own.get(name):
            self._common[name] = floats(name, array)
        else:
            self._arrays[name] = shaped(name, array, self.shape + own.get(name, ()))

    @classmethod
    def from_probabilities(
        cls,
        probabilities: Any,
        *,
        channel_axis: int | None,
        least: float = 1e-6,
        mask: Any = None,
        batch_axes: int | None = None,
    ) -> Model:
        """As `hypermrf.Model.from_probabilities`."""
        options = {"least": amount("least", least)}
        unary, batch = unary_costs("probabilities", probabilities, channel_axis, mask, options)
        return cls(unary, mask=mask, batch_axes=batch if batch_axes is None else batch_axes)

    @classmethod
    def from_logits(
        cls,
        logits: Any,
        *,
        channel_axis: int | None,
        mask: Any = None,
        batch_axes: int | None = None,
    ) -> Model:
        """As `hypermrf.Model.from_logits`."""
        unary, batch = unary_costs("logits", logits, channel_axis, mask, {})
        return cls(unary, mask=mask, batch_axes=batch if batch_axes is None else batch_axes)

    def add(
        self,
        potential: Potential,
        *,
        window: ArrayLike | None = None,
        offsets: ArrayLike | None = None,
        cliques: object = None,
        segments: object = None,
        weights: Any = None,
    ) -> Model:
        """As `hypermrf.Model.add`, but `cliques` and `segments` are refused."""
        if not isinstance(potential, Potential):
            raise TypeError(f"potential: expected Potts, Table or the like, but got {potential!r}")
        for name, given in {"cliques": cliques, "segments": segments}.items():
            if given is not None:
                raise ValueError(
                    f"{name}: {type(potential).__name__} on {name} cannot be tiled, since a clique "
                    "may reach across any number of tiles; use window= or offsets="
                )
        if (window is None) == (offsets is None):
            raise TypeError("add() needs exactly one of window= and offsets=")
        terms: list[Term] = []
        arrays: dict[str, da.Array] = {}
        for stencil in stencils(self.shape, self.batch_axes, window, offsets):
            prefix = f"{len(self._terms) + len(terms)} "
            added, own = term(self.shape, potential, stencil, weights, prefix)
            self._check(added)
            terms.append(added)
            arrays |= own
        self._terms += terms
        self._arrays |= arrays
        return self

    def _check(self, added: Term) -> None:
        """Refuses a term that is longer than the tiles, or that the engine does for one clique."""
        chunks = self._arrays["unary"].chunks
        for axis, length in enumerate(added.extent):
            if length > max(*chunks[axis], _SHORT_CLIQUE):
                raise ValueError(
                    f"{next(iter(added.placement))}: {type(added.potential).__name__} over "
                    f"{length} nodes along axis {axis} cannot be tiled, since the chunks have at "
                    f"most {max(chunks[axis])} there; rechunk the unary costs to hold a clique"
                )
        box, axes = Box((0,) * len(self.shape), added.extent), len(self.shape)
        given = ((name, self._arrays.get(name)) for name in ("unary", "values", "vectors"))
        zeros = {name: np.zeros(box.shape + a.shape[axes:]) for name, a in given if a is not None}
        block = Block(box, zeros)
        single = self._energy([]).nodes(block, block["unary"])
        replace(added, sources={}).add_to(single, block, 1.0)

    def add_edges(
        self,
        image: Any = None,
        strength: float | None = None,
        *,
        diagonals: bool = False,
        spacing: ArrayLike | None = None,
    ) -> Model:
        """As `hypermrf.Model.add_edges`. It reads the image once, for its mean contrast.

        The default strength is estimated from a few tiles, so it depends on the chunks.
        """
        strength = limit("strength", strength)
        terms = _edges.neighbours(self.shape, self.batch_axes, diagonals, spacing)
        energy, name = self._energy(terms), None
        arrays = {key: array for key, array in self._arrays.items() if key == "mask"}
        if image is not None:
            name = f"{len(self._terms)} image"
            arrays[name] = channels_last(image, self.shape, self.batch_axes)
            terms = _edges.weighed(Volume(energy, arrays, Scheduler()), name, self.batch_axes)
        if strength is None:
            nodes = {
                key: self._arrays[key] for key in self._arrays.keys() & {"unary", "label_counts"}
            }
            volume = Volume(energy, arrays | nodes, Scheduler())
            found = _edges.default_strengths(volume, name, self.batch_axes, spacing)
            terms = [replace(each, weight=each.weight * found) for each in terms]
        else:
            terms = [replace(each, potential=Potts(strength)) for each in terms]
        self._terms += terms
        self._arrays |= arrays
        return self

    def energy(self, labels: Any) -> float:
        """The energy of a labelling, summed in `float64`; `inf` if it is forbidden."""
        arrays = self._arrays | {"labels": shaped("labels", labels, self.shape)}
        volume = Volume(self._energy(self._terms), arrays, Scheduler())
        stage = volume.stage()
        shares = {t: stage.add(evaluate, stage.energy, stage.held(t)) for t in volume.tiles}
        return math.fsum(share for share, _ in stage.run({}, shares)[1].values())

    def solve(
        self,
        *,
        time_limit: float | None = None,
        max_iterations: int | None = None,
        tolerance: float = 0.0,
        threads: int | None = None,
        init: Any = None,
        callback: Callable[[Progress], object] | None = None,
        progress: bool = False,
    ) -> Result:
        """Minimises the energy, on the scheduler that Dask is set to use.

        Args:
            time_limit: In seconds. However short it is, the arrays are read for one round.
            max_iterations: Stop after this many rounds.
            tolerance: As for `hypermrf.Model.solve`. A loose one is met in the first round.
            threads: How many tiles a local scheduler solves at once; by default one per core.
            init: A labelling or a result to start from; the answer is never worse.
            callback: Called with a `Progress` after each round. Returning true stops the solve.
            progress: Whether to show a progress bar.

        Raises:
            KeyboardInterrupt: On Ctrl-C. Its `result` attribute is the best so far, or `None`
                during the first round.
        """
        if callback is not None and not callable(callback):
            raise TypeError(f"callback: expected a function, but got {callback!r}")
        limits = limit("time_limit", time_limit), count_limit("max_iterations", max_iterations)
        tolerance, scheduler = (
            amount("tolerance", tolerance),
            Scheduler(count_limit("threads", threads)),
        )
        start = init.labels if isinstance(init, result.Result) else init
        start = None if start is None else shaped("init", start, self.shape)
        volume = Volume(self._energy(self._terms), self._arrays, scheduler)
        with Bar(bool(progress)) as bar:
            master, status = Master(volume, tolerance, *limits, bar.show_stage), None
            try:
                if start is not None:
                    stage = volume.stage(start := volume.aligned(start))
                    labels, _ = stage.run(stage.read_labels("init", start, self.label_count), {})
                    master.best.offer(labels)
                while status is None:
                    status = master.round()
                    if callback is not None and callback(master.history[-1]):
                        status = status or "stopped"
                    bar.show_round(master.history[-1], status)
                return master.finish(status)
            except KeyboardInterrupt as interrupt:
                interrupt.result = master.interrupted()  # type: ignore[attr-defined]
                raise

    def _energy(self, terms: Iterable[Term]) -> Energy:
        terms = tuple(terms)
        extents = np.array([(1,) * len(self.shape), *(each.extent for each in terms)])
        halo = tuple((extents.max(0) - 1).tolist())
        return Energy(Grid(self._arrays["unary"].chunks[:-1], halo), terms, self._common)

    def __repr__(self) -> str:
        tiles = math.prod(len(cuts) - 1 for cuts in self._energy(self._terms).grid.cuts)
        return (
            f"<tiled.Model: {' x '.join(map(str, self.shape))} nodes in {tiles:,} tiles, "
            f"{self.label_count} labels, {len(self._terms)} terms>"
        )
