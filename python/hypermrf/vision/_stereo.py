"""Disparities from a rectified stereo pair."""

import itertools
from collections.abc import Iterator
from typing import Literal, overload

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from skimage.segmentation import felzenszwalb

from .._scalars import count
from ..model import Model
from ..potentials import TruncatedFilter
from ..result import Result
from ._images import Floats, Integers, Mask, pick, unit_colours
from ._matching import Matcher
from ._pieces import Pieces

# For each fusion: how far planes spread past their regions, and the scales of two segmentations.
_ROUNDS = [(10, (50, 400)), (4, (20, 150))]
# Down a column and along a row. Floors are steep; a wall as steep would be seen edge-on.
_MAX_STEPS = (1.3, 0.5)
# The weight of a pixel on which the two views disagree, most often because it is occluded.
_DISPUTED = 0.05


@overload
def stereo(
    left: ArrayLike,
    right: ArrayLike,
    max_disparity: int,
    *,
    threads: int | None = None,
    return_result: Literal[False] = False,
) -> Floats: ...
@overload
def stereo(
    left: ArrayLike,
    right: ArrayLike,
    max_disparity: int,
    *,
    threads: int | None = None,
    return_result: Literal[True],
) -> tuple[Floats, Result]: ...
def stereo(
    left: ArrayLike,
    right: ArrayLike,
    max_disparity: int,
    *,
    threads: int | None = None,
    return_result: bool = False,
) -> Floats | tuple[Floats, Result]:
    """Sub-pixel disparities, such that `left[y, x]` shows what `right[y, x - disparity]` does.

    Planes fitted to a first, whole-pixel estimate are fused under the paper's second-order prior.
    Occluded pixels continue the surface behind.

    Args:
        left: A rectified image, grey or with channels last, of any type and scale.
        right: The other view, of the same shape.
        max_disparity: Disparities run from 0 to this, inclusive.
        threads: As for `Model.solve`.
        return_result: Whether to also return the last fusion's result, whose labels are proposals.
    """
    left, right = unit_colours("left", left), unit_colours("right", right)
    if left.shape != right.shape:
        raise ValueError(f"right: expected the shape of left, {left.shape}, but got {right.shape}")
    limit = min(count("max_disparity", max_disparity), left.shape[1] - 1)
    right = _exposed_like(left, right)

    matcher = Matcher(left, right)
    from_left = _whole_disparities(matcher, left, limit, threads)
    # In a mirror, the right view is a left one.
    mirror = right[:, ::-1]
    mirrored = _whole_disparities(Matcher(mirror, left[:, ::-1]), mirror, limit, threads)
    agreed = _agreement(from_left, mirrored[:, ::-1])
    trust = np.where(agreed, 1, _DISPUTED)
    disparity = first = _filled_from_behind(from_left, agreed)

    for reach, scales in _ROUNDS:
        proposals = _proposals(disparity, trust, left, reach, scales).clip(0, limit)
        costs = trust * np.stack([matcher.costs(proposal) for proposal in proposals])
        # Where matching says nothing, this keeps a stray plane from winning by its smoothness.
        costs += 0.02 * np.minimum(np.abs(proposals - first), 1)
        model = Model.from_proposals(proposals, costs)
        for axis, window, weights in _lines(left, 3):
            prior = TruncatedFilter([1, -2, 1], cap=1.3, scale=3.5, max_step=_MAX_STEPS[axis])
            model.add(prior, window=window, weights=weights)
        result = model.fuse(max_iterations=2, threads=threads)
        disparity = pick(proposals, result.labels)
    return (disparity, result) if return_result else disparity


def _exposed_like(model: Floats, image: Floats) -> Floats:
    """`image`, with the mean and the contrast that `model` has in each channel."""
    gain = (model.std((0, 1), float) + 1e-6) / (image.std((0, 1), float) + 1e-6)
    matched = (image - image.mean((0, 1), float)) * gain + model.mean((0, 1), float)
    return np.asarray(matched, np.float32)


def _lines(image: Floats, length: int) -> Iterator[tuple[int, tuple[int, int], Floats]]:
    """Each axis that is long enough, its window, and weights that give way at colour edges."""
    for axis, window in enumerate([(length, 1), (1, length)]):
        if image.shape[axis] >= length:
            spans = np.lib.stride_tricks.sliding_window_view(image, length, axis)
            contrast = np.ptp(np.moveaxis(spans, -1, 0).copy(), 0).max(-1)
            yield axis, window, 0.02 + np.exp(-contrast / 0.04)


def _whole_disparities(
    matcher: Matcher, image: Floats, limit: int, threads: int | None
) -> Integers:
    levels = np.arange(limit + 1)
    rows = np.arange(len(image))[:, None]
    upright = np.stack([matcher.costs(level) for level in levels], -1)
    # Upright windows miss a floor, so try windows that come one pixel nearer with each row too.
    tilted = np.stack([matcher.costs((level + rows) % len(levels)) for level in levels], -1)
    tilted = np.take_along_axis(tilted, (levels - rows)[:, None] % len(levels), -1)
    model = Model(np.minimum(upright, tilted + 0.05))
    for _, window, weights in _lines(image, 2):
        model.add(TruncatedFilter([1, -1], cap=1.3, scale=0.5), window=window, weights=weights)
    return model.solve(method="min_marginals", max_iterations=3, threads=threads).labels


def _agreement(from_left: Integers, from_right: Integers) -> Mask:
    places = np.arange(from_left.shape[1]) - from_left
    echoes = np.take_along_axis(from_right, places.clip(0), 1)
    return np.asarray((places >= 0) & (echoes == from_left))


def _filled_from_behind(disparity: Integers, known: Mask) -> Floats:
    """Gives each other pixel the farther of the nearest known disparities in its row."""
    columns = np.arange(disparity.shape[1])
    before = np.maximum.accumulate(np.where(known, columns, 0), 1)
    after = np.minimum.accumulate(np.where(known, columns, columns[-1])[:, ::-1], 1)[:, ::-1]
    offered = np.where(known, disparity, np.inf)
    farther = np.minimum(*(np.take_along_axis(offered, side, 1) for side in (before, after)))
    return np.where(np.isfinite(farther), farther, disparity)


def _proposals(
    disparity: Floats, trust: Floats, image: Floats, reach: int, scales: tuple[int, int]
) -> Floats:
    """The estimate, smoothed and not; planes on colour segments; and larger planes, spread out."""
    fits = [
        _planes(disparity, trust, felzenszwalb(image, scale, 0.6, max(20, scale // 2)))
        for scale in scales
    ]
    large = fits[0].merged(edge_cost=1, region_cost=10)
    shifts = [(0, reach), (0, -reach), (reach, 0), (-reach, 0)]
    moved = [ndimage.shift(large.regions, shift, order=0, mode="nearest") for shift in shifts]
    planes = np.concatenate([*map(large.values, moved), *(fit.values() for fit in fits)], -1)
    return np.stack([disparity, _smoothed(disparity), *np.moveaxis(planes, -1, 0)])


def _planes(disparity: Floats, trust: Floats, regions: Integers) -> Pieces:
    """Fits again and again, with ever less weight on outliers."""
    fit = Pieces.fit(disparity[..., None], trust, regions)
    for tolerance in (2, 1, 0.6):
        misses = (fit.values()[..., 0] - disparity) / tolerance
        fit = Pieces.fit(disparity[..., None], trust / (1 + misses**2) ** 2, regions)
    return fit


def _smoothed(disparity: Floats, radius: int = 4) -> Floats:
    """Averages the pairs of opposite neighbours that are nearly in line: slopes and jumps stay."""
    side = 2 * radius + 1
    around = np.lib.stride_tricks.sliding_window_view(
        np.pad(disparity, radius, "edge"), (side,) * 2
    )
    total, pairs = np.zeros_like(disparity), np.zeros_like(disparity)
    for y, x in itertools.product(range(radius + 1), range(side)):
        bend = (around[..., y, x] + around[..., -1 - y, -1 - x]) / 2 - disparity
        in_line = np.abs(bend) < 0.4
        total += bend * in_line
        pairs += in_line
    return disparity + total / pairs
