"""What the samples say about the sensor. They have shape `(pixel..., channel)`; NaN is missing."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from ._images import Floats, Mask, neighbour_pairs

# The median of the magnitude of a standard normal variable.
_NORMAL_MEDIAN = 0.6745
# With fewer distinct values, their gaps are the picture's content and not a sensor's rounding.
_LEAST_LEVELS = 32
_LEAST_RESPONSES = 16
_PATCH = 6
_MOST_PATCHES = 100_000
# Wider ones are flat surfaces.
_WIDEST_TERRACE = 6
# Noise leaves no constant block of this side. A constant block of the second is no terrace either.
_NOISELESS, _PADDING = 5, 12
# The share of patches, the quietest, that show whether the image has any place without texture.
_QUIET_SHARE = 0.1
# Texture's power in the finest band, at most, for each unit by which the coarse and the middle
# band exceed that. Twice what scikit-image's grass shows, since too little smoothing does no harm.
_TEXTURE_LEAKS = (1.1, 4.0)
# Noise may be this much stronger in most of an image than in its quietest patches.
_UNEVENNESS = 1.25


def estimate_noise(samples: Floats, basis: Floats) -> Floats:
    """The noise's standard deviation in each channel of `samples @ basis`."""
    # Clipping and padding hide the noise, so such pixels say nothing about it.
    inside = (samples > np.nanmin(samples)) & (samples < np.nanmax(samples))
    inside &= ~_constant(samples, _NOISELESS)[..., None]
    channels = np.moveaxis(np.where(inside, samples, np.nan) @ basis, -1, 0)
    # Content can only raise an estimate: texture the first, and edges the second.
    scatters = [
        min(_scatter(channel), _weakest_mode(channel), _under_texture(channel))
        for channel in channels
    ]
    return np.maximum(scatters, _terracing(np.where(padding(samples)[..., None], np.nan, samples)))


def padding(samples: Floats) -> Mask:
    """The pixels of large constant areas, such as a border or a blanked background."""
    return _constant(samples, _PADDING)


def _constant(samples: Floats, side: int) -> Mask:
    """The pixels that lie in a constant block. A signal needs a longer one to rule out chance."""
    pixels = np.nan_to_num(samples, nan=np.inf)
    size = [side | 1] * 2 if samples.ndim == 3 else [4 * side + 1]
    low, high = (
        extreme(pixels, [*size, 1]) for extreme in (ndimage.minimum_filter, ndimage.maximum_filter)
    )
    return np.asarray(ndimage.maximum_filter(((low == high) & (low < np.inf)).all(-1), size))


def on_levels_of(samples: Floats, values: Floats) -> Floats:
    """Rounds `values` to the samples' levels if those are evenly spaced, as 8-bit ones are."""
    levels = np.unique(samples[~np.isnan(samples)])
    if len(levels) < _LEAST_LEVELS:
        return values
    span = levels[-1] - levels[0]
    step = span / np.round(span / np.diff(levels).min())
    places = (levels - levels[0]) / step
    if np.abs(places - places.round()).max() > 0.01:
        return values
    return np.asarray(levels[0] + step * np.round((values - levels[0]) / step))


def _scatter(channel: Floats) -> float:
    """From second differences, which remove planes; with too many gaps for those, from steps."""
    responses = channel
    for axis in np.flatnonzero(np.greater(channel.shape, 2)):
        responses = np.diff(responses, 2, axis) / np.sqrt(6)
    if max(channel.shape) <= 2 or np.isfinite(responses).sum() < _LEAST_RESPONSES:
        responses = np.diff(channel[np.isfinite(channel)]) / np.sqrt(2)
    sizes = np.abs(responses[np.isfinite(responses)])
    if sizes.size < _LEAST_RESPONSES:
        return 0.0
    # The median of rounded data moves in steps; the mean of what is not an edge does not.
    rough = np.median(sizes) / _NORMAL_MEDIAN
    return float(np.sqrt(np.mean(sizes[sizes <= 3 * rough] ** 2)))


def _weakest_mode(channel: Floats) -> float:
    """From the direction in which patches vary least. Infinite if there are too few patches."""
    patches = _patches(channel)
    count, size = patches.shape
    if count < 100 * size:
        return np.inf
    least = np.linalg.eigvalsh(np.atleast_2d(np.cov(patches.T)))[0]
    # The least eigenvalue of a sample falls short by this factor (Marchenko and Pastur).
    return float(np.sqrt(max(least, 0)) / (1 - np.sqrt(size / count)))


def _under_texture(channel: Floats) -> float:
    """From the finest detail of the quietest patches, less what texture explains.

    Noise has the same power in every band, and texture has less in the finer ones. Infinite for a
    signal, or if there are too few patches.
    """
    patches = _patches(channel)
    if patches.shape[1] < _PATCH**2 or len(patches) * _QUIET_SHARE < 100:
        return np.inf
    # Products of orthogonal polynomials. Those of degree 2 or less hold the smooth surfaces.
    polynomials = np.linalg.qr(np.vander(np.arange(_PATCH), increasing=True))[0]
    degrees = np.add.outer(np.arange(_PATCH), np.arange(_PATCH)).ravel()
    powers = (patches @ np.kron(polynomials, polynomials)) ** 2
    bands = [(degrees >= 3) & (degrees <= 5), (degrees >= 6) & (degrees <= 7), degrees >= 8]
    means = np.stack([powers[:, band].mean(1) for band in bands], 1)
    *coarser, finest = means[means[:, 0] <= np.quantile(means[:, 0], _QUIET_SHARE)].mean(0)
    texture = np.min(np.multiply(_TEXTURE_LEAKS, np.subtract(coarser, finest)))
    return float(np.sqrt(max(finest - texture, 0) if texture > 0 else _UNEVENNESS**2 * finest))


def _patches(channel: Floats) -> Floats:
    """Those without a gap, one in each row."""
    window = np.minimum(channel.shape, _PATCH)
    stride = slice(None, None, max(1, int((channel.size / _MOST_PATCHES) ** (1 / channel.ndim))))
    patches = sliding_window_view(channel, tuple(window))[(stride,) * channel.ndim]
    patches = patches.reshape(-1, window.prod())
    return np.asarray(patches[np.isfinite(patches).all(1)])


def _terracing(samples: Floats) -> float:
    """The independent noise that would mislead as much as the rounding to levels does.

    A depth camera's noise is mostly this. All pixels of a terrace share one error, so it counts
    for more the wider the terraces are.
    """
    levels, counts = np.unique(samples[~np.isnan(samples)], return_counts=True)
    if len(levels) < _LEAST_LEVELS:
        return 0.0
    gap = np.median(np.repeat(np.diff(levels), counts[1:]))
    steps = np.subtract(*neighbour_pairs(samples[..., 0]))
    mean_run = np.isfinite(steps).sum() / max((np.abs(steps) > 0).sum(), 1)
    # A pixel is likelier to lie in a long run than in a short one.
    width = 2 * mean_run - 1
    return float(gap / np.sqrt(12) * min(width, _WIDEST_TERRACE))
