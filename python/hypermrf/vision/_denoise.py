"""Denoising signals, photographs and depth maps, and filling in what they miss."""

from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft, ndimage
from skimage import measure
from skimage.restoration import inpaint_biharmonic

from .._arrays import booleans, numbers
from .._scalars import amount
from ..model import Model
from ..potentials import TruncatedFilter
from ..result import Result
from ._channels import colours
from ._images import Floats, Integers, Mask, nearest_of, on_borders, pick
from ._noise import estimate_noise, on_levels_of, padding
from ._pieces import Pieces
from ._texture import blend_of_filters

# Every cost here is a squared error, in units of the noise's variance.
_FUSIONS = 2
_ITERATIONS = 8
_FIRST_BLOCK = 4
# As a share of the range. Clean data gets this, and so comes back as good as unchanged.
_LEAST_NOISE = 1e-5
# Nothing this costly is ever preferred, and a cap keeps rounding out of the small costs.
_MAX_COST = 1e4


@overload
def denoise(
    image: ArrayLike,
    *,
    missing: ArrayLike | None = None,
    noise: float | None = None,
    alpha: bool | None = None,
    threads: int | None = None,
    return_result: Literal[False] = False,
) -> NDArray[Any]: ...
@overload
def denoise(
    image: ArrayLike,
    *,
    missing: ArrayLike | None = None,
    noise: float | None = None,
    alpha: bool | None = None,
    threads: int | None = None,
    return_result: Literal[True],
) -> tuple[NDArray[Any], Result]: ...
def denoise(
    image: ArrayLike,
    *,
    missing: ArrayLike | None = None,
    noise: float | None = None,
    alpha: bool | None = None,
    threads: int | None = None,
    return_result: bool = False,
) -> NDArray[Any] | tuple[NDArray[Any], Result]:
    """A clean copy of `image`, of the same shape and type, with missing pixels filled in.

    Planes (parabolas, in a signal) are fused under the paper's higher-order prior. A last solve
    then keeps them where they beat a blend of standard filters.

    Args:
        image: A signal, or an image that is grey or has up to four channels last.
        missing: True at pixels to fill in, besides those that are NaN, infinite or masked. For a
            depth camera's "no reading", pass `image == 0`.
        noise: Its standard deviation, in the image's units. By default it is estimated.
        alpha: Whether the last channel is alpha, which is copied. By default only a fourth is.
        threads: As for `Model.solve`.
        return_result: Whether to also return the result of the last solve, whose labels are 0
            where the planes were kept and 1 elsewhere.
    """
    is_masked = isinstance(image, np.ma.MaskedArray)
    cleaned = numbers("image", np.ma.getdata(image) if is_masked else image).copy()
    masked = np.broadcast_to(np.ma.getmask(image), cleaned.shape)
    samples = _samples(_channels(cleaned, alpha), _channels(masked, alpha), missing)
    known = ~np.isnan(samples[..., 0])
    low, high = np.nanmin(samples), np.nanmax(samples)
    # Brightness, then colour differences, which bear more smoothing.
    basis = fft.idct(np.eye(samples.shape[-1]), norm="ortho").T
    sigma = estimate_noise(samples, basis) if noise is None else _finite("noise", noise)
    sigma = np.maximum(sigma, _LEAST_NOISE * (high - low or 1))
    noisy = _inpainted((samples - low) @ basis / sigma, known)

    pieces = _fused_pieces(noisy, known, threads)
    planes = pieces.values()
    judged = known & ~padding(samples)
    texture, freedom = blend_of_filters(noisy, known, judged if judged.any() else known)
    risks = [_risk(planes, _freedom(pieces), noisy, known), _risk(texture, freedom, noisy, known)]
    model = Model(np.stack(risks, -1))
    if max(known.shape) >= 3:
        # In a signal, a switch of priors is a point and not a long border, so it must cost more.
        model.add_patches(strength=0.5 if known.ndim == 2 else 8)
    result = model.solve(method="min_marginals", max_iterations=_ITERATIONS, threads=threads)

    chosen = np.where(result.labels[..., None], texture, planes)
    values = on_levels_of(samples, ((chosen * sigma) @ basis.T + low).clip(low, high))
    _channels(cleaned, alpha)[...] = values if cleaned.dtype.kind == "f" else values.round()
    return (cleaned, result) if return_result else cleaned


def _finite(name: str, given: float) -> float:
    if amount(name, given) == np.inf:
        raise ValueError(f"{name}: must be finite")
    return float(given)


def _channels(image: NDArray[Any], alpha: bool | None) -> NDArray[Any]:
    if image.ndim == 1:
        return np.asarray(colours("image", image[None], alpha)[0])
    return colours("image", image, alpha)


def _samples(channels: NDArray[Any], masked: Mask, missing: ArrayLike | None) -> Floats:
    """The channels, with NaN in all those of a missing pixel."""
    samples = channels.astype(np.float64)
    gaps = (~np.isfinite(samples) | masked).any(-1)
    if missing is not None:
        marked = booleans("missing", missing)
        if marked.shape not in ((), gaps.shape):
            raise ValueError(f"missing: expected shape {gaps.shape}, but got {marked.shape}")
        gaps |= marked
    if gaps.all():
        raise ValueError("image: every pixel is missing")
    samples[gaps] = np.nan
    return samples


def _inpainted(noisy: Floats, known: Mask) -> Floats:
    if known.all():
        return noisy
    smooth = inpaint_biharmonic(np.nan_to_num(noisy), ~known, channel_axis=-1)
    # A smooth fill overshoots beside a jump, so keep it among the values that surround it.
    nearest, around = noisy[nearest_of(known)], [9] * known.ndim + [1]
    limits = ndimage.minimum_filter(nearest, around), ndimage.maximum_filter(nearest, around)
    return np.asarray(smooth.clip(*limits))


def _fused_pieces(noisy: Floats, known: Mask, threads: int | None) -> Pieces:
    """Merges blocks into pieces, then lets fusion move their borders, and merges again."""
    degree = 2 if known.ndim == 1 else 1
    # The inpainted values only steady the fit of a piece that lies in a hole.
    weights = np.where(known, 1, 1e-3)
    taps = np.diff(np.eye(degree + 2), degree + 1)[:, 0]

    def fit(regions: Integers) -> Pieces:
        pieces = Pieces.fit(noisy, weights, regions, degree)
        return pieces.merged(edge_cost=1, region_cost=12 * noisy.shape[-1])

    blocks = np.ravel_multi_index(tuple(np.indices(known.shape) // _FIRST_BLOCK), known.shape)
    pieces = fit(np.asarray(blocks))
    for _ in range(_FUSIONS if max(known.shape) >= len(taps) else 0):
        regions, counts = pieces.nearby(4, reaches=(1, 2, 4, 7))
        proposals = np.stack([pieces.values(choice) for choice in regions], -2)
        costs = weights[..., None] * ((proposals - noisy[..., None, :]) ** 2).sum(-1)
        model = Model(np.minimum(costs, _MAX_COST), proposals[..., 0], label_counts=counts)
        model.add(TruncatedFilter(taps, cap=2.5, scale=10), window=len(taps))
        unmoved = np.zeros_like(counts)
        result = model.solve(
            method="min_marginals", max_iterations=_ITERATIONS, threads=threads, init=unmoved
        )
        pieces = fit(measure.label(pick(regions, result.labels) + 1, connectivity=1))
    return pieces


def _freedom(pieces: Pieces) -> Floats:
    """A piece follows its noise with its coefficients, and more with the choice of its border."""
    size = len(pieces.powers)
    coefficients = size * (pieces.moments.shape[1] - size)
    areas = np.bincount(pieces.regions.ravel())[pieces.regions]
    return np.asarray(1.5 * coefficients / areas + 0.1 * on_borders(pieces.regions, 1))


def _risk(estimate: Floats, freedom: Floats, noisy: Floats, known: Mask) -> Floats:
    """Stein's estimate of the squared error, blurred so that a choice cannot follow its noise."""
    risk = np.minimum(((estimate - noisy) ** 2).sum(-1) + 2 * freedom, _MAX_COST)
    return np.asarray(ndimage.gaussian_filter(risk * known, 2))
