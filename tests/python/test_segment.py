import numpy as np
import pytest

from hypermrf.vision import segment


def scene(side=90):
    """Two noisy discs of classes 2 and 7 on class 1, with a stroke one pixel wide in each."""
    y, x = np.mgrid[:side, :side] / side
    discs = [np.hypot(y - 0.3, x - 0.3) < 0.2, np.hypot(y - 0.65, x - 0.7) < 0.22]
    index = np.select(discs, [1, 2])
    palette = np.array([(90, 120, 80), (190, 150, 110), (40, 50, 130)])
    image = np.random.default_rng(0).normal(palette[index], 15).clip(0, 255).astype(np.uint8)
    truth, scribbles = np.array([1, 2, 7])[index], np.zeros((side, side), np.uint8)
    for row, start, stop in [(0.3, 0.2, 0.4), (0.65, 0.6, 0.8), (0.93, 0.05, 0.9)]:
        stroke = np.s_[int(row * side), int(start * side) : int(stop * side)]
        scribbles[stroke] = truth[stroke]
    return image, scribbles, truth


@pytest.mark.parametrize("side", [90, 401, 1003])
def test_classes_are_found_to_the_pixel(side):
    image, scribbles, truth = scene(side)
    labels, result = segment(image, scribbles, return_result=True)
    assert (labels != truth).sum() < 0.25 * side
    assert result.lower_bound <= result.energy


@pytest.mark.parametrize(
    "convert",
    [
        lambda image: image / 255,
        lambda image: image.astype(np.uint16) * 257,
        lambda image: image.mean(-1),
        lambda image: np.dstack([image, np.eye(90) * 255]),
    ],
    ids=["float", "16-bit", "grey", "alpha"],
)
def test_formats(convert):
    image, scribbles, truth = scene()
    assert (segment(convert(image), scribbles) != truth).mean() < 0.01


def test_scribbles_win_against_the_image():
    image, scribbles, _ = scene(401)
    scribbles[6, 6:9] = [2, 7, 3]  # They share one cell of the coarse grid.
    assert np.array_equal(segment(image, scribbles)[scribbles > 0], scribbles[scribbles > 0])


def test_a_look_alike_without_a_scribble_is_left_out():
    image, scribbles, _ = scene()
    image[8:24, 64:80] = image[19:35, 19:35]
    assert (segment(image, scribbles)[8:24, 64:80] == 1).all()


@pytest.mark.parametrize(("side", "row", "width"), [(480, 121, 1), (1200, 297, 3)])
def test_a_thin_neck_keeps_what_hangs_on_it(side, row, width):
    y, x = np.mgrid[:side, :side] / side
    truth = (np.hypot(y - 0.25, x - 0.25) < 0.12) | (np.hypot(y - 0.25, x - 0.8) < 0.12)
    truth[row : row + width, side // 4 : side * 3 // 4] = True
    truth[side // 4 : side * 3 // 4, row : row + width] = True  # A tail with nothing on it.
    scribbles = np.zeros(truth.shape, int)
    scribbles[side // 4, side // 5 : side // 4], scribbles[5, 5:-5] = 2, 1
    labels = segment(np.random.default_rng(0).normal(truth, 0.05), scribbles)
    assert ((labels == 2) != truth).sum() < side / 20


def test_textures_of_one_colour_are_told_apart():
    truth = np.where(np.arange(80) < 55, 1, 2) * np.ones((60, 1), int)
    image = np.random.default_rng(0).normal(0, np.where(truth == 1, 1, 6))
    scribbles = np.where(np.isin(np.arange(80), [5, 75]), truth, 0)
    assert (segment(image, scribbles) != truth).mean() < 0.04


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (7, 1), (2, 2), (3, 3), (20, 30)])
@pytest.mark.parametrize("last", [1, 2])
def test_tiny_and_constant_images(shape, last):
    scribbles = np.zeros(shape, int)
    scribbles[0, 0], scribbles[-1, -1] = 1, last
    labels = segment(np.ones(shape), scribbles)
    assert set(labels.flat) == set(scribbles.flat) - {0}
    assert labels[-1, -1] == last


def test_threads_do_not_matter():
    image, scribbles, _ = scene()
    assert np.array_equal(*(segment(image, scribbles, threads=threads) for threads in (1, 2)))


@pytest.mark.parametrize(
    ("image", "scribbles", "message"),
    [
        (np.ones((4, 5)), np.ones((5, 4)), r"scribbles: expected shape \(4, 5\)"),
        (np.ones((4, 5)), np.zeros((4, 5)), "scribbles: no pixel is marked"),
        (np.ones((4, 5)), -np.ones((4, 5)), "scribbles: must be 0 or a positive class"),
        (np.ones((4, 5)), np.full((4, 5), 0.5), "scribbles: expected 64-bit integers"),
        (np.full((4, 5), np.nan), np.ones((4, 5)), "image: must be finite"),
        (np.ones((3, 4, 5)), np.ones((4, 5)), "image: expected shape"),
    ],
)
def test_bad_arguments_are_named(image, scribbles, message):
    with pytest.raises(ValueError, match=message):
        segment(image, scribbles)
