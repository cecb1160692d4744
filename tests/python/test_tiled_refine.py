"""`vision.refine` on Dask arrays, against the truth and against the same call in memory."""

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage

from hypermrf.vision import refine


@pytest.fixture(scope="module")
def scene():
    """Three coloured regions, and the share of each in cells of 4 pixels, blurred."""
    random = np.random.default_rng(0)
    truth = ndimage.gaussian_filter(random.normal(size=(3, 192, 256)), (0, 12, 12)).argmax(0)
    image = np.array([[200, 40, 40], [40, 180, 60], [60, 60, 220]])[truth]
    image = (image + random.normal(0, 6, image.shape)).clip(0, 255).astype(np.uint8)
    cells = np.eye(3)[truth].reshape(48, 4, 64, 4, 3).mean((1, 3))
    scores = 0.01 + 0.97 * ndimage.gaussian_filter(cells, (0.7, 0.7, 0))
    return image, np.moveaxis(scores, -1, 0), truth


def lazily(image):
    return da.from_array(image, ((100, 1, 91), (128, 128), 1))


@pytest.mark.parametrize("form", ["probabilities", "logits", "uneven", "hard"])
def test_tiles_agree_with_the_whole(scene, form):
    image, scores, truth = scene
    given, axis = {
        "probabilities": (scores, 0),
        "logits": (np.log(scores), 0),
        "uneven": (ndimage.zoom(scores, (1, 0.9, 0.8), order=1, grid_mode=True, mode="nearest"), 0),
        "hard": (scores.argmax(0), None),
    }[form]
    found = refine(lazily(image), given, channel_axis=axis)
    assert isinstance(found, da.Array)
    labels, expected = found.compute(), refine(image, given, channel_axis=axis)
    assert (labels.dtype, found.dtype) == (expected.dtype, expected.dtype)
    assert (labels != truth).mean() <= (expected != truth).mean() + 0.005
    assert (labels != expected).mean() < 0.01


@pytest.mark.parametrize("form", ["scores", "sigmoid", "hard", "binary"])
def test_probabilities_and_masks(scene, form):
    image, scores, _ = scene
    # The left tiles lack the third label.
    hard = np.where(np.arange(64) < 48, scores[:2].argmax(0), scores.argmax(0)) * 7
    given = {"scores": scores, "sigmoid": scores[1], "hard": hard, "binary": hard == 14}[form]
    mask = np.ones(image.shape[:2], bool)
    mask[90:110, 100:150] = False
    options = {"channel_axis": 0 if form == "scores" else None, "mask": mask}
    found = refine(lazily(image), given, return_probabilities=True, **options)
    expected = refine(image, given, return_probabilities=True, **options)
    assert found.shape == expected.shape
    assert np.abs(found.compute() - expected).mean() < 0.02
    assert ((refine(lazily(image), given, **options) == -1) == ~mask).all()


def test_logits_are_told_from_the_whole_image():
    logits = np.full((2, 40, 200), 0.3)
    logits[:, :, 190:] = -5
    found = refine(
        da.zeros((2, 40, 200), chunks=(1, 40, 50)), logits, channel_axis=None, batch_axes=1
    )
    assert (found[:, :, :150] == 1).all()


def test_a_smaller_image_is_refused():
    with pytest.raises(ValueError, match="image: expected shape"):
        refine(da.zeros((8, 8)), np.ones((9, 9)), channel_axis=None)
