"""`vision.refine` on Dask arrays. It looks only so far around a pixel, so tiles can overlap."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from numpy.typing import NDArray

from .._scalars import count
from ._grid import Grid
from ._inputs import channels_last, labels_last, shaped

# A tile looks this share of its side beyond each of its ends, within these limits in pixels, and
# at least so many cells of coarser scores.
MARGIN_SHARE, MARGINS, MARGIN_CELLS = 1 / 8, (16, 128), 6
# Scores in this range are probabilities, as they are in memory.
PROBABILITIES = (-0.25, 1.25)

Refine = Callable[..., NDArray[Any]]


class Span(NamedTuple):
    """Along one axis, what a tile reads of the image and of the scores, and what it keeps."""

    pixels: slice
    cells: slice
    kept: slice


def refine_in_tiles(
    refine: Refine,
    image: Any,
    probabilities: Any,
    channel_axis: int | None,
    mask: Any,
    logits: bool | None,
    batch_axes: int | None,
    return_probabilities: bool,
) -> da.Array:
    """Applies `refine` to each chunk of the image with a margin.

    What must be the same in all tiles is read at once: whether the scores are logits, and which
    labels a hard mask has.
    """
    scores, batch = labels_last("probabilities", probabilities, channel_axis)
    batch = batch if batch_axes is None else count("batch_axes", batch_axes)
    grid = scores.shape[:-1]
    if batch >= len(grid) or scores.size == 0:
        raise ValueError(f"probabilities: nodes of shape {grid} hold no image after {batch} axes")
    pixels = channels_last(image, grid, batch, may_be_finer=True)
    axes = zip(pixels.chunks[:-1], grid, strict=True)
    spans = [_spans(chunks, cells, axis < batch) for axis, (chunks, cells) in enumerate(axes)]
    kept = None if mask is None else shaped("mask", mask, pixels.shape[:-1])[..., None]
    is_hard = channel_axis is None and scores.dtype.kind != "f" and logits is None

    pixels = _overlapped(pixels, [[span.pixels for span in axis] for axis in spans])
    if kept is not None:
        kept = _overlapped(kept, [[span.pixels for span in axis] for axis in spans])
    names = da.unique(scores).compute() if is_hard and return_probabilities else None
    scores = _overlapped(scores, [[span.cells for span in axis] for axis in spans])
    if logits is None and not is_hard:
        logits = _are_logits(scores, kept)

    refine = partial(refine, logits=logits, batch_axes=batch)
    width = 1 if not return_probabilities else scores.shape[-1]
    width = len(names) if names is not None and len(names) > 2 else width
    whole = np.int64 if is_hard and not np.can_cast(scores.dtype, np.int32) else np.int32
    meta = np.empty((0,) * scores.ndim, np.float32 if return_probabilities else whole)
    chunks = [tuple(span.kept.stop - span.kept.start for span in axis) for axis in spans]
    task = partial(_refine_tile, refine, spans, return_probabilities, names)
    found = da.map_blocks(task, pixels, scores, kept, chunks=(*chunks, (width,)), meta=meta)
    if width == 1:
        return found[..., 0]
    return found if channel_axis is None else da.moveaxis(found, -1, channel_axis)


def _spans(chunks: tuple[int, ...], cells: int, is_batch: bool) -> list[Span]:
    """Tiles read whole cells, so the scores lie on the image to within half a pixel."""
    size = sum(chunks)
    margin = max(np.clip(max(chunks) * MARGIN_SHARE, *MARGINS), MARGIN_CELLS * size / cells)
    margin, spans = 0 if is_batch else math.ceil(margin), []
    for start, stop in pairwise(Grid([chunks], (margin,)).cuts[0]):
        first = max(start - margin, 0) * cells // size
        last = -(-min(stop + margin, size) * cells // size)
        origin, end = round(first * size / cells), round(last * size / cells)
        spans.append(
            Span(slice(origin, end), slice(first, last), slice(start - origin, stop - origin))
        )
    return spans


def _overlapped(array: da.Array, slices: list[list[slice]]) -> da.Array:
    """An array whose chunks are these slices along each axis."""
    for axis, parts in enumerate(slices):
        pieces = [array[(slice(None),) * axis + (part,)].rechunk({axis: -1}) for part in parts]
        array = da.concatenate(pieces, axis)
    return array


def _are_logits(scores: da.Array, mask: da.Array | None) -> bool:
    masks = [None] * scores.npartitions if mask is None else mask.to_delayed().ravel()
    tiles = zip(scores.to_delayed().ravel(), masks, strict=True)
    lows, highs = zip(*dask.compute(*(dask.delayed(_range)(*tile) for tile in tiles)), strict=True)
    low, high = min(lows), max(highs)
    are_logits = bool(low < PROBABILITIES[0] or high > PROBABILITIES[1])
    if are_logits and low >= 0 and scores.shape[-1] == 1:
        raise ValueError(
            f"probabilities: one map that ranges over {low} to {high} is ambiguous. Scale a "
            "sigmoid to run from 0 to 1, give labels as integers, or say that these are logits"
        )
    return are_logits


def _range(scores: NDArray[Any], mask: NDArray[Any] | None) -> tuple[float, float]:
    """Over the cells whose centres the mask keeps. A NaN is refused later, with its tile."""
    if mask is not None:
        sizes = zip(mask.shape[:-1], scores.shape[:-1], strict=True)
        centres = np.ix_(
            *((2 * np.arange(cells) + 1) * size // (2 * cells) for size, cells in sizes)
        )
        scores = scores[mask[..., 0][centres] != 0]
    if scores.size == 0:
        return math.inf, -math.inf
    return float(np.fmin.reduce(scores, None)), float(np.fmax.reduce(scores, None))


def _refine_tile(
    refine: Refine,
    spans: list[list[Span]],
    wants_probabilities: bool,
    names: NDArray[Any] | None,
    image: NDArray[Any],
    scores: NDArray[Any],
    mask: NDArray[Any] | None,
    block_id: tuple[int, ...] = (),
) -> NDArray[Any]:
    """All arrays have a last axis for channels, and so has the result."""
    is_map = scores.shape[-1] == 1
    found = refine(
        image,
        scores[..., 0] if is_map else scores,
        channel_axis=None if is_map else -1,
        mask=None if mask is None else mask[..., 0],
        return_probabilities=wants_probabilities,
    )
    found = found.reshape(*image.shape[:-1], -1)
    if names is not None:
        found = _among(names, np.unique(scores), found, mask)
    return found[tuple(axis[at].kept for axis, at in zip(spans, block_id, strict=False))].copy()


def _among(
    names: NDArray[Any], own: NDArray[Any], found: NDArray[Any], mask: NDArray[Any] | None
) -> NDArray[Any]:
    """The probabilities of a hard mask's labels, from those of the labels that one tile has."""
    is_kept = np.ones_like(found[..., :1]) if mask is None else mask != 0
    if len(own) <= 2:
        found = is_kept if len(own) == 1 else np.concatenate([is_kept - found, found], -1)
    names = np.arange(2) if names.tolist() == [1] else names
    rows = np.zeros((*found.shape[:-1], max(len(names), 2)), np.float32)
    rows[..., np.searchsorted(names, own)] = found
    return rows if len(names) > 2 else rows[..., 1:]
