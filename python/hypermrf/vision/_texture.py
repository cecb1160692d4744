"""Denoising's proposal for whatever is not piecewise smooth. The noise has variance 1."""

import numpy as np
from scipy import ndimage, optimize
from skimage.restoration import denoise_nl_means, denoise_tv_chambolle

from ._images import Floats, Mask, nearest_of

_NUDGE = 0.1


def blend_of_filters(noisy: Floats, known: Mask, judged: Mask) -> tuple[Floats, Floats]:
    """The mix of standard filters with the least estimated error, and its degrees of freedom.

    A pixel's freedom is how far it follows its own noise. By Stein's lemma, the squared error is
    the squared residual plus twice the freedom, up to a constant. One random probe measures it
    (Ramani, Blu and Unser, 2008). Only the `judged` pixels have a say in the mix.
    """
    probe = np.random.default_rng(2008).choice([-1.0, 1.0], noisy.shape)
    # An inpainted pixel repeats the noise of those around it.
    probe = probe[nearest_of(known)]
    outputs = _filtered(noisy)
    freedoms = (_filtered(noisy + _NUDGE * probe) - outputs) * probe[..., None] / _NUDGE
    residuals = outputs - noisy[..., None]
    channels = zip(residuals[judged].swapaxes(0, 1), freedoms[judged].mean(0), strict=True)
    shares = np.array([_best_shares(*channel) for channel in channels])
    return (outputs * shares).sum(-1), (freedoms * shares).sum((-2, -1))


def _filtered(noisy: Floats) -> Floats:
    """Each filter's output, on a new last axis."""
    as_image = noisy if noisy.ndim == 3 else noisy[None]
    similar = denoise_nl_means(as_image, 5, 6, h=0.65, sigma=1.0, channel_axis=-1)
    # With a stopping test, the nudged run could stop elsewhere and spoil the measurement.
    flattened = [
        denoise_tv_chambolle(noisy, weight, eps=0, max_num_iter=40, channel_axis=-1)
        for weight in (0.6, 1.5)
    ]
    blurs = [ndimage.gaussian_filter(noisy, [w] * (noisy.ndim - 1) + [0]) for w in (1, 2, 5)]
    return np.stack([noisy, similar.reshape(noisy.shape), *flattened, *blurs], -1)


def _best_shares(residuals: Floats, freedom: Floats) -> Floats:
    # For shares that sum to 1, the estimated error is `shares @ risks @ shares`.
    risks = residuals.T @ residuals / len(residuals) + freedom + freedom[:, None]
    # In units that give each filter a risk of 1, this is non-negative least squares. The risks
    # can span many orders of magnitude, which general optimisers do not bear.
    units = np.sqrt(np.maximum(risks.diagonal(), 1e-9))
    spectrum, axes = np.linalg.eigh(risks / units / units[:, None])
    roots = np.sqrt(np.maximum(spectrum, 1e-3 * abs(spectrum).max() + 1e-9))
    scaled, _ = optimize.nnls(roots[:, None] * axes.T, axes.T @ (1 / units) / roots)
    return np.asarray(scaled / units / (scaled / units).sum())
