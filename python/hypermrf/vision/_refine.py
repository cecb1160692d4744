"""Moving a segmentation's boundaries onto the image's."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from .. import _core
from .._arrays import booleans, distances, numbers, pixels, scores
from .._scalars import count, count_limit

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

# A mask with this many values, most of them in runs of one or two pixels, is a grey ramp.
_GREY_LEVELS = 64


def refine(
    image: ArrayLike,
    probabilities: ArrayLike,
    *,
    channel_axis: int | None,
    mask: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
    logits: bool | None = None,
    batch_axes: int | None = None,
    threads: int | None = None,
    return_probabilities: bool = False,
) -> NDArray[Any]:
    """A label for each pixel of `image`, from a network's output or a rough mask.

    It estimates how coarse the input is, lets colour decide within that distance of each boundary,
    and smooths the outcome by a Potts term. Dask arrays are refined in tiles, and give a Dask
    array.

    Args:
        image: A signal, image or volume, with any channels first or last, of any type and scale.
        probabilities: Probabilities or logits, at the image's resolution or a lower one.
        channel_axis: The axis of their labels. Axes before an inner one are a batch. `None` means
            one map: a sigmoid or its logits if it holds floats, and labels if it holds integers.
        mask: False at pixels to leave out. Nothing is read there, and they get label -1.
        spacing: The distance between neighbours along each axis, in any unit.
        logits: Whether the scores are logits. By default they are if some lie well outside 0 to 1.
        batch_axes: How many of the first axes are a batch, where `channel_axis` does not tell.
        threads: By default one per core. The result does not depend on it.
        return_probabilities: Whether to return `float32` probabilities in place of labels. Their
            labels are on `channel_axis`. One map gives that of label 1, and a mask of more than
            two labels gets a last axis, in rising order of its labels.
    """
    if any(type(each).__module__.startswith("dask.") for each in (image, probabilities, mask)):
        from ..tiled._refine import refine_in_tiles

        in_memory = partial(refine, spacing=spacing, threads=threads or 1)
        how = channel_axis, mask, logits, batch_axes, bool(return_probabilities)
        return cast("NDArray[Any]", refine_in_tiles(in_memory, image, probabilities, *how))
    given = numbers("probabilities", probabilities)
    options = (
        None if mask is None else booleans("mask", mask),
        distances(spacing),
        count_limit("threads", threads),
        bool(return_probabilities),
    )
    if channel_axis is None and given.dtype.kind != "f" and logits is None:
        names, labels = _numbered(given)
        guess = labels, count("batch_axes", batch_axes or 0)
        found = _core.refine(pixels("image", image), guess, *options)
        if not return_probabilities:
            return np.asarray(np.append(names, np.int32(-1))[found])
        if len(names) > 2:
            return found
        return found[..., 1].copy() if found.shape[-1] == 2 else np.zeros(found.shape[:-1], "f4")
    arguments = scores("probabilities", given, logits, channel_axis, batch_axes)
    found = _core.refine(pixels("image", image), arguments, *options)
    if not return_probabilities:
        return found
    return found[..., 1].copy() if channel_axis is None else np.moveaxis(found, -1, channel_axis)


def _numbered(mask: NDArray[Any]) -> tuple[NDArray[np.signedinteger[Any]], NDArray[np.int32]]:
    """The labels of a hard mask, and each pixel's index among them. Zeros or ones alone are two."""
    flat = mask.ravel()
    starts = np.flatnonzero(np.append(flat.size > 0, flat[1:] != flat[:-1]))
    names, indices = np.unique(flat[starts], return_inverse=True)
    lengths = np.diff(starts, append=flat.size)
    if len(names) >= _GREY_LEVELS and mask.dtype == np.uint8 and np.median(lengths) <= 2:
        raise ValueError(
            "probabilities: integers are read as labels, but these look like a grey picture of a "
            "sigmoid; divide it by 255"
        )
    if names.tolist() == [1]:
        names, indices = np.arange(2), indices + 1
    labels = np.repeat(indices.astype(np.int32), lengths).reshape(mask.shape)
    return names.astype(np.int32 if np.can_cast(mask.dtype, np.int32) else np.int64), labels
