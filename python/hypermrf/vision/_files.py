"""`hypermrf refine`: `refine` for image and .npy files."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .._extras import require
from ._refine import refine

if TYPE_CHECKING:
    from numpy.typing import NDArray


def refine_files(
    image: str,
    scores: str,
    output: str,
    *,
    channel_axis: int | None = None,
    mask: str | None = None,
    spacing: str | None = None,
    probabilities: bool = False,
    threads: int | None = None,
) -> None:
    """Reads the inputs of `refine` from files, and writes its labels or probabilities.

    A picture as `scores` is a hard mask: of palette indices, grey levels or colours. The output
    then has the same ones. Without `channel_axis`, the labels of an array of floats are on its
    first or last axis, whichever leaves a grid with the proportions of the image.
    """
    is_array = _is_array(output)
    if probabilities and not is_array:
        raise ValueError(f"{output}: probabilities need a .npy file")
    if not is_array and Path(output).suffix.lower() not in (".png", ".tif", ".tiff"):
        raise ValueError(f"{output}: labels need a .npy, .png or .tif file, which loses nothing")
    pixels = _read(image, indices=False)[0]
    guess, palette = _read(scores, indices=True)
    if not _is_array(scores) and guess.ndim == 3:
        guess, palette = _indexed(scores, guess)
    if channel_axis is None and guess.dtype.kind == "f":
        is_picture = not _is_array(image)
        guess, channel_axis = _with_channel_axis(guess, pixels.shape, is_picture)
    kept = None if mask is None else _read(mask, indices=True)[0]
    if mask is not None and kept is not None and kept.ndim == 3 and not _is_array(mask):
        kept = kept[..., :3].max(-1)
    found = refine(
        pixels,
        guess,
        channel_axis=channel_axis,
        mask=kept,
        spacing=None if spacing is None else _distances(spacing),
        threads=threads,
        return_probabilities=probabilities,
    )
    if is_array:
        with open(output, "wb") as file:
            np.save(file, found)
    else:
        _write_picture(output, found, palette)


def _distances(spacing: str) -> list[float]:
    try:
        return [float(word) for word in spacing.split(",")]
    except ValueError:
        raise ValueError(f"--spacing: expected numbers such as 1,1,3, but got {spacing}") from None


def _is_array(path: str) -> bool:
    return Path(path).suffix.lower() == ".npy"


def _read(path: str, *, indices: bool) -> tuple[NDArray[Any], list[int] | None]:
    """The array, and the palette if it holds `indices` into one."""
    if _is_array(path):
        try:
            array = np.lib.format.open_memmap(path, "r")
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        if array.dtype.kind not in "biuf":
            raise ValueError(f"{path}: expected real numbers, but got {array.dtype}")
        return array, None
    with require("PIL.Image", extra="vision").open(path) as picture:
        if getattr(picture, "n_frames", 1) > 1 and picture.format != "MPO":
            raise ValueError(f"{path}: has several frames; save a volume as .npy")
        if picture.mode == "1" or (picture.mode == "P" and not indices):
            return np.asarray(picture.convert("L" if picture.mode == "1" else "RGB")), None
        return np.asarray(picture), picture.getpalette()


def _indexed(path: str, colours: NDArray[Any]) -> tuple[NDArray[Any], list[int]]:
    """Numbers the colours of a painted mask. Alpha does not count."""
    red, green, blue = np.moveaxis(
        colours[..., [0, 1, 2] if colours.shape[2] > 2 else [0] * 3], 2, 0
    )
    used, indices = np.unique(red.astype(int) << 16 | green.astype(int) << 8 | blue, False, True)
    if len(used) > 256:
        raise ValueError(f"{path}: has {len(used)} colours, too many for a mask")
    return indices.reshape(red.shape), (used[:, None] >> [16, 8, 0] & 255).ravel().tolist()


def _with_channel_axis(
    scores: NDArray[Any], image: tuple[int, ...], is_picture: bool
) -> tuple[NDArray[Any], int | None]:
    """Drops leading axes of length 1, and finds the one reading that fits the image."""
    while scores.ndim > 2 and len(scores) == 1:
        scores = scores[0]
    grids = [image[:2]] if is_picture else [image, image[:-1], image[1:]]
    readings = {None: scores.shape, 0: scores.shape[1:], -1: scores.shape[:-1]}

    def misfit(own: tuple[int, ...]) -> float:
        """How far the proportions differ."""
        fitting = [grid for grid in grids if len(grid) == len(own) > 1 and 0 not in own]
        ratios = [np.log(np.divide(grid, own)) for grid in fitting]
        return min((np.ptp(each) for each in ratios if each.min() >= 0), default=np.inf)

    (best, axis), (second, _), _ = sorted(
        ((misfit(own), axis) for axis, own in readings.items()), key=lambda each: each[0]
    )
    if best == np.inf or second < best + 0.05:
        raise ValueError(
            f"cannot tell how scores of shape {scores.shape} lie on an image of shape {image}; "
            "give --channel-axis"
        )
    if axis is not None and scores.shape[axis] == 1:
        return scores.squeeze(axis), None
    return scores, axis


def _write_picture(path: str, labels: NDArray[Any], palette: list[int] | None) -> None:
    """Masked pixels get the type's greatest value, as in PASCAL VOC's masks."""
    if labels.ndim != 2 or labels.max(initial=0) >= 2**16 - 1 or labels.min(initial=0) < -1:
        raise ValueError(f"{path}: a picture cannot hold these labels; use a .npy file")
    is_narrow = labels.max(initial=0) + (labels < 0).any() <= 255
    picture = require("PIL.Image", extra="vision").fromarray(
        labels.astype("u1" if is_narrow else "u2")
    )
    if palette is not None and is_narrow:
        picture.putpalette(palette)
    picture.save(path)
