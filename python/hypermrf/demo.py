"""`hypermrf demo`: a rough mask refined, a model of it solved with a bound, and stereo depth."""

from os import PathLike
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import vision
from ._extras import require
from .model import Model
from .result import Result

CELL = 12


def run(picture: str | PathLike[str], iterations: int) -> Result:
    """Works on scikit-image's motorcycle, saves four panels, and returns the solve's result."""
    samples = require("skimage.data", extra="demo")
    figure = require("matplotlib.figure", extra="demo").Figure((12, 8.8), layout="constrained")
    photo, right, depth = samples.stereo_motorcycle()
    is_known = np.isfinite(depth)
    # The motorcycle is what lies nearer than the shelves and than the floor in its row.
    depth = np.where(is_known, depth, 0)
    truth = depth > np.maximum(30, np.quantile(depth, 0.25, 1, keepdims=True) + 3)
    rough = truth[CELL // 2 :: CELL, CELL // 2 :: CELL]
    blocks = rough.repeat(CELL, 0).repeat(CELL, 1)[: len(photo), : photo.shape[1]]
    panels = iter(figure.subplots(2, 2).flat)

    def show(image: NDArray[Any], is_wrong: NDArray[np.bool_], title: str) -> None:
        axes = next(panels)
        axes.imshow(image, cmap="turbo")
        axes.set_title(f"{title}: {is_wrong[is_known].mean():.1%} wrong")
        axes.set_axis_off()

    def show_mask(mask: NDArray[Any], title: str) -> None:
        show(np.where(mask[..., None], photo, 255 - (255 - photo) // 6), mask != truth, title)

    show_mask(blocks, f"A mask in cells of {CELL} pixels")
    start = perf_counter()
    refined = vision.refine(photo, rough, channel_axis=None)
    show_mask(refined, f"vision.refine, in {perf_counter() - start:.2f} s")

    model = Model.from_probabilities(np.where(blocks, 0.9, 0.1), channel_axis=None)
    model.weigh_by_colour(photo).add_edges(photo).add_patches(photo)
    print(model, flush=True)
    result = model.solve(max_iterations=iterations, progress=True)
    show_mask(result.labels, f"A model with 3x3 patches, {result.status}")

    start = perf_counter()
    disparity = vision.stereo(photo, right, max_disparity=64)
    show(disparity, abs(disparity - depth) > 1, f"vision.stereo, in {perf_counter() - start:.1f} s")
    figure.savefig(picture)
    return result
