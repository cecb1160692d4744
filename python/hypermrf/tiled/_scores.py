"""Unary costs from a classifier's scores, chunk by chunk."""

from __future__ import annotations

from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from ..model import Model
from ._inputs import labels_last, shaped


def unary_costs(
    name: str, given: Any, channel_axis: int | None, mask: Any, options: dict[str, float]
) -> tuple[da.Array, int]:
    """What `Model.from_{name}` makes of the scores, and the batch axes."""
    scores, batch_axes = labels_last(name, given, channel_axis)
    kept = None if mask is None else shaped("mask", mask, scores.shape[:-1])
    kept = None if kept is None else kept.rechunk(scores.chunks[:-1])[..., None]
    meta = np.empty((0,) * scores.ndim, np.result_type(scores.dtype, np.float32))
    chunks = (*scores.chunks[:-1], (max(scores.shape[-1], 2),))
    costs = da.map_blocks(_costs, scores, kept, name, options, chunks=chunks, meta=meta)
    return costs, batch_axes


def _costs(
    scores: NDArray[Any], mask: NDArray[Any] | None, name: str, options: dict[str, float]
) -> NDArray[Any]:
    # As a list of nodes, a thin chunk cannot be mistaken for one whose labels are on another axis.
    rows, is_sigmoid = scores.reshape(-1, scores.shape[-1]), scores.shape[-1] == 1
    model = getattr(Model, f"from_{name}")(
        rows[:, 0] if is_sigmoid else rows,
        channel_axis=None if is_sigmoid else -1,
        mask=None if mask is None else mask.ravel(),
        **options,
    )
    costs: NDArray[Any] = model.__getstate__()["nodes"]["unary"]
    dtype = np.result_type(scores.dtype, np.float32)
    return costs.reshape(*scores.shape[:-1], model.label_count).astype(dtype, copy=False)
