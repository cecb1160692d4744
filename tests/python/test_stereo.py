import numpy as np
import pytest
from scipy import ndimage
from skimage import data

from hypermrf.vision import stereo

Y, X = np.mgrid[:60, :90]
BOX = (abs(Y - 30) < 14) & (abs(X - 55) < 14)
WALL = 2 + 0.03 * X + 0.02 * Y
TRUTH = np.where(BOX, 10.4, WALL)


def paint(seed, columns):
    """A random colour texture, read at fractional columns."""
    layers = ndimage.gaussian_filter(np.random.default_rng(seed).random((3, 60, 170)), (0, 1, 1))
    return np.dstack([ndimage.map_coordinates(layer, [Y, columns]) for layer in layers])


def pair():
    """A box before a slanted wall."""
    left = np.where(BOX[..., None], paint(1, X) + 0.2, paint(0, X))
    wall = paint(0, (X + 2 + 0.02 * Y) / 0.97)
    right = np.where(np.roll(BOX, -10, 1)[..., None], paint(1, X + 10.4) + 0.2, wall)
    return left, right


def test_disparities_are_sub_pixel():
    disparity, result = stereo(*pair(), 15, return_result=True)
    errors = np.abs(disparity - TRUTH)
    assert (errors > 1).mean() < 0.02
    assert np.median(errors) < 0.1  # Whole disparities would give 0.25.
    assert result.labels.shape == TRUTH.shape


def test_occluded_pixels_continue_the_background():
    hidden = np.roll(BOX, -5, 1) & ~BOX
    assert (np.abs(stereo(*pair(), 15) - TRUTH)[hidden] < 1).mean() > 0.8


def test_a_steep_floor_is_found():
    floor = 1 + 0.9 * Y[:30]
    disparity = stereo(paint(0, X)[:30], paint(0, X + 1 + 0.9 * Y)[:30], 30)
    assert (np.abs(disparity - floor)[:, 30:] > 1).mean() < 0.03


@pytest.mark.parametrize(
    "convert",
    [
        lambda left, right: ((255 * left).astype(np.uint8), (65535 * right).astype(np.uint16)),
        lambda left, right: (left.mean(-1), right.mean(-1)),
        lambda left, right: (np.dstack([left, X]), np.dstack([right, Y])),
        lambda left, right: (left, right * [0.5, 0.6, 0.7] + 0.1),
    ],
    ids=["integers", "grey", "alpha", "exposure"],
)
def test_formats(convert):
    assert (np.abs(stereo(*convert(*pair()), 15) - TRUTH) > 1).mean() < 0.04


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (2, 2, 3), (12, 12)])
@pytest.mark.parametrize("limit", [0, 1000])
def test_tiny_and_constant_images(shape, limit):
    assert np.array_equal(stereo(np.ones(shape), np.ones(shape), limit), np.zeros(shape[:2]))


def test_the_solver_starts_from_the_same_choice():
    plain, (solved, result) = stereo(*pair(), 15), stereo(*pair(), 15, return_result=True)
    assert (np.abs(plain - solved) > 0.5).mean() < 0.01
    assert result.gap < 0.1 * result.energy


@pytest.mark.parametrize("limit", [12, 80])
def test_swapped_views_are_named(limit):
    with pytest.raises(ValueError, match="swapped"):
        stereo(*pair()[::-1], limit)


def test_equal_views_are_not_taken_for_swapped():
    assert np.abs(stereo(pair()[0], pair()[0], 15)).max() < 0.1


def test_a_large_pair_is_searched_on_a_smaller_copy():
    left, right, truth = (each[150:400] for each in data.stereo_motorcycle())
    errors = np.abs(stereo(left, right, 200) - truth)[np.isfinite(truth)]
    assert (errors > 2).mean() < 0.13
    assert np.median(errors) < 0.25


def test_threads_do_not_matter():
    assert np.array_equal(stereo(*pair(), 12, threads=1), stereo(*pair(), 12, threads=2))


@pytest.mark.parametrize(
    ("right", "limit", "error", "message"),
    [
        (np.ones((5, 4)), 2, ValueError, "right: expected the shape of left"),
        (np.full((4, 5), np.nan), 2, ValueError, "right: must be finite"),
        (np.ones(5), 2, ValueError, "right: expected shape"),
        (np.ones((4, 5)), -1, ValueError, "max_disparity: must be 0 to"),
        (np.ones((4, 5)), 2.5, TypeError, "max_disparity: expected an integer"),
    ],
)
def test_bad_arguments_are_named(right, limit, error, message):
    with pytest.raises(error, match=message):
        stereo(np.ones((4, 5)), right, limit)
