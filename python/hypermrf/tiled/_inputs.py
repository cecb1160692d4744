"""Whatever arrays users pass, as Dask arrays with their axes in one order. None is read."""

from __future__ import annotations

import math
from typing import Any

import dask.array as da
import numpy as np

from .._arrays import numbers
from ._grid import Shape


def lazy(name: str, given: Any) -> da.Array:
    """Any array of real numbers as a Dask array. One on disk, such as Zarr's, keeps its chunks."""
    if not isinstance(given, da.Array):
        chunks = getattr(given, "chunks", None)
        stored = given if chunks else numbers(name, given)
        given = da.from_array(stored, chunks or "auto", name=False)
    numbers(name, np.empty(0, given.dtype))
    if any(math.isnan(size) for size in given.shape):
        raise ValueError(f"{name}: has chunks of unknown size; call compute_chunk_sizes() first")
    return given


def shaped(name: str, given: Any, shape: Shape) -> da.Array:
    array = lazy(name, given)
    if array.shape != shape:
        raise ValueError(f"{name}: expected shape {shape}, but got {array.shape}")
    return array


def spread(name: str, given: Any, shape: Shape) -> da.Array:
    array = lazy(name, given)
    try:
        return da.broadcast_to(array, shape)
    except ValueError:
        raise ValueError(f"{name}: shape {array.shape} does not broadcast to {shape}") from None


def labels_last(name: str, given: Any, channel_axis: int | None) -> tuple[da.Array, int]:
    """The scores with one chunk of labels last, and the batch axes that `channel_axis` implies."""
    scores = lazy(name, given)
    if channel_axis is None:
        return scores[..., None], 0
    if not hasattr(channel_axis, "__index__"):
        raise TypeError(f"channel_axis: expected an integer or None, but got {channel_axis!r}")
    if not -scores.ndim <= channel_axis < scores.ndim or scores.shape[channel_axis] < 2:
        raise ValueError(
            f"channel_axis: is {channel_axis}, but {name} has shape {scores.shape}; "
            "that axis needs two labels or more"
        )
    axis = channel_axis % scores.ndim
    return da.moveaxis(scores, axis, -1).rechunk({-1: -1}), axis if axis < scores.ndim - 1 else 0


def channels_last(given: Any, grid: Shape, batch_axes: int, may_be_finer: bool = False) -> da.Array:
    """An image over `grid`. Of the ways to read a finer one, that with fewest channels counts."""
    image = lazy("image", given)
    forms = [image[..., None]] if image.ndim == len(grid) else []
    if image.ndim == len(grid) + 1:
        forms = [da.moveaxis(image, axis, -1) for axis in (-1, batch_axes, 0)]
    fitting = [form for form in forms if form.shape[:-1] == grid]
    if may_be_finer and not fitting:
        batches = (form for form in forms if form.shape[:batch_axes] == grid[:batch_axes])
        finer = (form for form in batches if all(np.greater_equal(form.shape[:-1], grid)))
        fitting = sorted(finer, key=lambda form: form.shape[-1])
    if not fitting:
        raise ValueError(
            f"image: expected shape {grid}{' or a larger one' if may_be_finer else ''}, with or "
            f"without channels first or last, but got {image.shape}"
        )
    return fitting[0].rechunk({-1: -1})
