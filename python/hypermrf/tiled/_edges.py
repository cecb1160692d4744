"""The terms of `Model.add_edges`, with the mean contrast of the whole image."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..model import Model
from ..potentials import Potts
from ._block import Block
from ._energy import Energy, Term, by_image, located
from ._grid import Shape, outer
from ._volume import Volume

Floats = NDArray[np.float64]

# The weight at the sharpest edge. A test keeps the weights equal to those of the model in memory.
LEAST_WEIGHT = 0.2
# An image's default strength is the median of the estimates in this many tiles, drawn at random.
SAMPLED_TILES = 9


@dataclass(frozen=True)
class Contrast:
    """Weighs pairs `step` apart. `means` has the mean contrast of each image of the batch."""

    image: str
    step: Shape
    means: Floats

    def squares(self, block: Block) -> tuple[Floats, NDArray[np.bool_]]:
        """Each pair's squared difference, and whether the mask keeps it."""
        parts = {1: slice(1, None), 0: slice(None), -1: slice(None, -1)}
        ahead, behind = (tuple(parts[sign * move] for move in self.step) for sign in (1, -1))
        image, mask = block[self.image], block.arrays.get("mask")
        with np.errstate(invalid="ignore", over="ignore"):
            differences = np.subtract(image[ahead], image[behind], dtype=np.float64)
            squares = np.einsum("...c,...c->...", differences, differences)
        if mask is None:
            return squares, np.broadcast_to(True, squares.shape)
        is_kept = np.logical_and(mask[ahead], mask[behind])
        return np.where(is_kept, squares, 0), is_kept

    def weights(self, block: Block) -> NDArray[np.float32]:
        exponents = self.squares(block)[0] / (-2 * by_image(self.means, block.box))
        weights: NDArray[np.float32] = np.exp(exponents, dtype=np.float32)
        weights *= 1 - LEAST_WEIGHT
        weights += LEAST_WEIGHT
        return weights


def neighbours(
    shape: Shape, batch_axes: int, diagonals: bool, spacing: ArrayLike | None
) -> list[Term]:
    """The terms of strength 1 that the engine adds to a grid of at most two nodes a side."""
    small = Model(np.zeros((*(min(size, 2) for size in shape[batch_axes:]), 2)))
    terms = []
    for _, _, placement in small.add_edges(
        None, 1.0, diagonals=diagonals, spacing=spacing
    ).__getstate__()["terms"]:
        offsets = np.pad(placement["offsets"], [(0, 0), (batch_axes, 0)])
        extent, weight = tuple((np.ptp(offsets, 0) + 1).tolist()), _first(placement["weights"])
        terms.append(Term(Potts(1), {"offsets": offsets}, extent, weight=weight))
    return terms


def weighed(volume: Volume, image: str, batch_axes: int) -> list[Term]:
    """The volume's terms, weaker across the edges of its array `image`."""
    terms, batch = volume.energy.terms, volume.grid.shape[:batch_axes]
    steps = [tuple(np.diff(term.placement["offsets"], axis=0)[0].tolist()) for term in terms]
    contrasts = [Contrast(image, step, np.ones(batch)) for step in steps]
    stage, totals = volume.stage(), np.zeros((*batch, 2))
    tasks = {
        t: stage.add(sum_contrasts, stage.energy, stage.held(t), contrasts) for t in volume.tiles
    }
    for tile, sums in stage.run({}, tasks)[1].items():
        totals[_images(volume, tile, batch_axes)] += sums
    if not np.isfinite(totals).all():
        raise ValueError("image: must be finite wherever no mask leaves it out, and so its squares")
    means = np.where(totals[..., 0] > 0, totals[..., 0] / np.maximum(totals[..., 1], 1), 1)
    pairs = zip(terms, contrasts, strict=True)
    return [replace(term, weigher=replace(contrast, means=means)) for term, contrast in pairs]


def sum_contrasts(energy: Energy, block: Block, contrasts: list[Contrast]) -> Floats:
    """A tile's share of the contrasts and of the pairs, in each of its images."""
    axes, sums = tuple(range(contrasts[0].means.ndim, len(block.box.shape))), []
    for term, contrast in zip(energy.terms, contrasts, strict=True):
        shares = outer(energy.grid.shares(block.box, term.extent))
        sums.append(np.stack([(shares * each).sum(axes) for each in contrast.squares(block)], -1))
    return np.asarray(np.sum(sums, 0))


def default_strengths(volume: Volume, image: str | None, batch_axes: int, spacing: Any) -> Floats:
    """One for each image of the batch. Tiles that the mask leaves empty are passed over."""
    places = sorted({tile[batch_axes:] for tile in volume.tiles})
    order = np.random.default_rng(0).permutation(len(places))
    estimates = np.full((*volume.grid.shape[:batch_axes], len(places)), np.nan)
    for first in range(0, len(places), SAMPLED_TILES):
        stage, sample = volume.stage(), {places[k]: k for k in order[first : first + SAMPLED_TILES]}
        tasks = {
            tile: stage.add(estimate_strengths, stage.owned(tile), image, batch_axes, spacing)
            for tile in volume.tiles
            if tile[batch_axes:] in sample
        }
        for tile, found in stage.run({}, tasks)[1].items():
            estimates[(*_images(volume, tile, batch_axes), sample[tile[batch_axes:]])] = found
        if np.isfinite(estimates).any(-1).all():
            break
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # An image may be masked out altogether.
        return np.asarray(np.nan_to_num(np.nanmedian(estimates, -1), nan=1.0))


def estimate_strengths(block: Block, image: str | None, batch_axes: int, spacing: Any) -> Floats:
    """What `Model.add_edges` would choose for each image of the block, or NaN if it has no pair."""
    strengths = np.full(block.box.shape[:batch_axes], np.nan)
    for index in np.ndindex(strengths.shape):
        own = {name: array[index] for name, array in block.arrays.items()}
        with located(block.box):
            model = Model(own["unary"], mask=own.get("mask"), label_counts=own.get("label_counts"))
            for strength in (None, 1.0):
                model.add_edges(None if image is None else own[image], strength, spacing=spacing)
        totals = [np.sum(placement["weights"]) for *_, placement in model.__getstate__()["terms"]]
        chosen, plain = np.reshape(totals, (2, -1)).sum(1)
        strengths[index] = chosen / plain if plain > 0 else np.nan
    return strengths


def _first(numbers: ArrayLike) -> float:
    return float(np.ravel(numbers)[0])


def _images(volume: Volume, tile: Shape, batch_axes: int) -> tuple[slice, ...]:
    start, stop = volume.grid.owned(tile)
    return tuple(map(slice, start[:batch_axes], stop))
