"""The arguments of `add`, checked against the whole grid and turned into terms."""

from __future__ import annotations

import math
from copy import copy
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import ArrayLike

from .._arrays import integers
from ..potentials import Potential
from ._energy import Term
from ._grid import Shape
from ._inputs import spread

Stencil = tuple[dict[str, Any], Shape]

# Arguments of potentials that have no axes for cliques.
_COMMON = {"filter", "patterns"}


def stencils(
    shape: Shape, batch_axes: int, window: ArrayLike | None, offsets: ArrayLike | None
) -> list[Stencil]:
    """The keyword of `Model.add` and the bounding box of each stencil, over all axes."""
    name, axes = "offsets" if window is None else "window", len(shape)
    given = integers(name, offsets if window is None else window)  # type: ignore[arg-type]
    if window is not None and given.ndim == 0:
        lines = {
            tuple(int(given) if other == axis else 1 for other in range(axes)): None
            for axis in range(batch_axes, axes)
            if shape[axis] >= given
        }
        if not lines:
            raise ValueError(f"window: {given} is longer than every axis of the grid {shape}")
        return [stencil for line in lines for stencil in stencils(shape, batch_axes, line, None)]
    is_shaped = given.ndim == (2 if window is None else 1) and given.size > 0
    if not is_shaped or given.shape[-1] not in (axes, axes - batch_axes):
        raise ValueError(
            f"{name}: {given.tolist()} needs a number for each axis of the grid {shape}"
        )
    padding = [(0, 0)] * (given.ndim - 1) + [(axes - given.shape[-1], 0)]
    given = np.pad(given, padding, constant_values=int(window is not None))
    extent = tuple((np.ptp(given, axis=0) + 1 if window is None else given).tolist())
    if min(extent) < 1:
        raise ValueError(f"{name}: sizes must be at least 1, but got {extent}")
    if any(np.greater(extent, shape)):
        raise ValueError(f"{name}: {extent} is larger than the grid {shape}, so it holds no clique")
    if max(extent[:batch_axes], default=1) > 1:
        raise ValueError(
            f"{name}: a clique joins different images of the batch {shape[:batch_axes]}"
        )
    return [({name: given}, extent)]


def term(
    shape: Shape, potential: Potential, stencil: Stencil, weights: Any, prefix: str
) -> tuple[Term, dict[str, da.Array]]:
    """A term, and its arrays that differ by clique, under names that start with `prefix`."""
    placement, extent = stencil
    cliques = tuple(size - length + 1 for size, length in zip(shape, extent, strict=True))
    members = len(placement["offsets"]) if "offsets" in placement else math.prod(extent)
    potential, arrays, weight = copy(potential), {}, 1.0
    for name, given in list(vars(potential).items()):
        if not isinstance(given, np.ndarray):
            continue
        own = 0 if name != "costs" else members if potential._kind == "Table" else 1
        leading = 0 if name in _COMMON else max(given.ndim - own, 0)
        if math.prod(given.shape[:leading]) != 1 or leading > len(shape):
            arrays[name] = spread(name, given.copy(), cliques + given.shape[leading:])
        # Where costs differ, the first clique's stand in for them until a task has its block.
        setattr(potential, name, given[(0,) * leading + (...,)].copy())
    if weights is not None:
        array = spread("weights", weights, cliques)
        if np.shape(weights) == ():
            weight = float(weights)
        else:
            arrays["weights"] = array
    sources = {name: prefix + name for name in arrays}
    found = Term(potential, placement, extent, sources, weight)
    return found, {prefix + name: array for name, array in arrays.items()}
