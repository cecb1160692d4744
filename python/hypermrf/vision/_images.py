"""Whatever pictures users bring, in one form."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from .._arrays import numbers
from ._channels import colours

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


@dataclass
class Picture:
    """An image as it was given, and what stretches it to run from about 0 to 1."""

    pixels: NDArray[Any]
    low: float
    span: float

    @classmethod
    def of(cls, name: str, image: ArrayLike) -> "Picture":
        pixels = colours(name, numbers(name, image))
        least, most = float(pixels.min()), float(pixels.max())
        if not np.isfinite([least, most]).all():
            raise ValueError(f"{name}: must be finite; denoise() can fill in missing pixels")
        # A few hot pixels must not flatten the rest.
        sample = np.ix_(*(spread(np.arange(size), 150) for size in pixels.shape[:2]))
        low, high = map(float, np.quantile(pixels[sample].astype(float), [0.001, 0.999]))
        return cls(pixels, low, high - low or most - least or 1)

    def __getitem__(self, index: Any) -> Floats:
        return np.asarray((self.pixels[index] - self.low) / self.span, np.float32)

    def shrunk(self, factor: int) -> Floats:
        """The mean of each block. The last ones repeat the image's edge."""
        rows, columns = (np.arange(0, size, factor) for size in self.pixels.shape[:2])
        total = sum(self[np.minimum(rows + y, len(self.pixels) - 1)] for y in range(factor))
        last = self.pixels.shape[1] - 1
        parts = (np.take(total, np.minimum(columns + x, last), 1) for x in range(factor))
        return np.asarray(sum(parts) / factor**2, np.float32)


def enlarged(cells: NDArray[Any], factor: int, shape: tuple[int, ...]) -> NDArray[Any]:
    return cells.repeat(factor, 1)[:, : shape[1]].repeat(factor, 0)[: shape[0]]


def spread(rows: NDArray[Any], limit: int) -> NDArray[Any]:
    """At most `limit` of the rows, evenly spaced."""
    return rows[np.linspace(0, len(rows) - 1, min(limit, len(rows)), dtype=np.intp)]


def on_borders(labels: Integers, reach: int | tuple[int, ...]) -> Mask:
    """Whether another label is within `reach` of each pixel."""
    size = (2 * np.array(reach) + 1).tolist()
    return np.asarray(ndimage.maximum_filter(labels, size) != ndimage.minimum_filter(labels, size))


def nearest_of(chosen: Mask) -> tuple[Integers, ...]:
    """An index that gives each pixel the nearest chosen one."""
    axes = ndimage.distance_transform_edt(~chosen, return_distances=False, return_indices=True)
    return tuple(axes)


def neighbour_pairs(grid: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The two ends of every edge of the grid."""
    views = [np.moveaxis(grid, axis, 0) for axis in range(grid.ndim)]
    return (
        np.concatenate([view[:-1].ravel() for view in views]),
        np.concatenate([view[1:].ravel() for view in views]),
    )


def pick(options: NDArray[Any], labels: Integers) -> NDArray[Any]:
    """Each pixel of `options[labels[pixel]]`."""
    return np.asarray(np.take_along_axis(options, labels[None], 0)[0])
