from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage, special
from skimage import data

from hypermrf import Model
from hypermrf.cli import main
from hypermrf.vision import refine

PALETTE = np.array([(90, 120, 80), (190, 150, 110), (40, 50, 130)])


def scene(shape=(96, 120), seed=0, width=9):
    """Three noisy colours in smooth regions."""
    random = np.random.default_rng(seed)
    widths = (0, *np.broadcast_to(width, len(shape)))
    truth = ndimage.gaussian_filter(random.normal(size=(3, *shape)), widths).argmax(0)
    return random.normal(PALETTE[truth], 12).clip(0, 255).astype(np.uint8), truth


def network(truth, stride=8, labels=3):
    """Logits with the labels first, at the low resolution and at the image's."""
    steps = np.broadcast_to(stride, truth.ndim)
    centres = truth[tuple(slice(step // 2, None, step) for step in steps)]
    low = 5.0 * np.moveaxis(np.eye(labels)[centres], -1, 0)
    return low, ndimage.zoom(low, (1, *steps), order=1, grid_mode=True, mode="nearest")


IMAGE, TRUTH = scene()
LOW, LOGITS = network(TRUTH)
SOFTMAX = special.softmax(LOGITS, 0)
RAW_ERROR = (LOGITS.argmax(0) != TRUTH).mean()


def error(labels, truth=TRUTH):
    return (labels != truth).mean()


@pytest.mark.parametrize(
    ("scores", "axis"),
    [
        (SOFTMAX, 0),
        (np.moveaxis(SOFTMAX, 0, -1).astype("f2"), -1),
        (SOFTMAX * 1e-30, 0),
        (0.1 * LOGITS - 20, 0),
        (LOW, 0),
        (special.softmax(LOW, 0), 0),
        (LOW.argmax(0), None),
        (LOW.argmax(0).repeat(8, 0).repeat(8, 1), None),
    ],
    ids=["softmax", "last", "tiny", "timid", "low logits", "low softmax", "low mask", "blocks"],
)
def test_boundaries_move_onto_the_images(scores, axis):
    assert error(refine(IMAGE, scores, channel_axis=axis)) < RAW_ERROR / 4


@pytest.mark.parametrize(
    "convert",
    [
        lambda image: image[..., ::-1] / 255,
        lambda image: np.moveaxis(image, -1, 0).astype(">u2") * 257,
        lambda image: image.mean(-1) - 1e6,
        lambda image: np.dstack([image, np.full(TRUTH.shape, 255)]),
        lambda image: np.dstack([image * [1, 1e3, 1e-3], image, image]),
        lambda image: np.where(np.eye(*TRUTH.shape, 110)[..., None], 60_000, image.astype("u2")),
    ],
    ids=["BGR", "first", "grey", "alpha", "nine channels", "hot pixels"],
)
def test_any_channels_guide(convert):
    assert error(refine(convert(IMAGE), SOFTMAX, channel_axis=0)) < RAW_ERROR / 3


@pytest.mark.parametrize(
    "convert", [special.expit, np.asarray, lambda z: np.where(z > 0, 0.7, 0.3)]
)
def test_one_map_is_a_sigmoid_or_its_logits(convert):
    scores = convert(LOW[1] - 2.5)
    labels = refine(IMAGE, scores, channel_axis=None)
    assert error(labels, TRUTH == 1) < RAW_ERROR / 4
    sigmoid = refine(IMAGE, scores, channel_axis=None, return_probabilities=True)
    assert np.array_equal(sigmoid > 0.5, labels)


def test_a_hard_mask_keeps_its_numbers():
    names = np.array([7, 2**40, 255])
    assert error(refine(IMAGE, names[LOW.argmax(0)], channel_axis=None), names[TRUTH]) < 0.02
    assert refine(IMAGE, np.ones((4, 5), bool), channel_axis=None, return_probabilities=True).all()


def test_a_photograph_is_cut_out_better_than_by_its_rough_mask():
    photo, _, depth = (each[60:380, 100:700] for each in data.stereo_motorcycle())
    known = np.isfinite(depth)
    truth = np.where(known, depth, 0) > 40
    rough = truth[5::10, 5::10]
    before = error(rough.repeat(10, 0).repeat(10, 1)[known], truth[known])
    assert error(refine(photo, rough, channel_axis=None)[known], truth[known]) < 0.75 * before


@pytest.mark.parametrize("blur", [0, 1, 4])
def test_scores_whose_boundaries_lie_on_edges_are_left_alone(blur):
    # Texture and soft edges, as in a photograph, would let colour move them to wrong places.
    truth = scene(width=14)[1] == 1
    photo = ndimage.gaussian_filter(45.0 * truth, 0.8) + data.grass()[:96, :120] / 5
    depth = ndimage.distance_transform_edt(truth) - ndimage.distance_transform_edt(~truth)
    scores = (depth / blur).clip(-4, 4) if blur else truth
    assert error(refine(photo, scores, channel_axis=None), truth) < 0.001


def test_an_image_that_says_nothing_does_no_harm():
    for image in [np.zeros(TRUTH.shape), np.random.default_rng(0).random(IMAGE.shape)]:
        assert error(refine(image, SOFTMAX, channel_axis=0)) < 1.01 * RAW_ERROR


def test_noisy_voxels_are_cleaned_as_well_as_by_the_best_potts_term():
    truth = scene((40, 40, 12), width=(2.5, 2.5, 0.8))[1]
    volume = np.random.default_rng(0).normal(truth, 0.5)
    logits = -2 * (volume[..., None] - np.arange(3)) ** 2
    models = [Model(-logits).add_edges(None, s, spacing=(1, 1, 3)) for s in (0.5, 1, 2)]
    best = min(error(model.solve(max_iterations=10).labels, truth) for model in models)
    assert error(refine(volume, logits, channel_axis=-1, spacing=(1, 1, 3)), truth) < 1.1 * best


@pytest.mark.parametrize(
    ("shape", "stride", "spacing"), [((400,), 8, None), ((12, 48, 48), (2, 6, 6), (3, 1, 1))]
)
def test_signals_and_volumes(shape, stride, spacing):
    image, truth = scene(shape, width=np.multiply(stride, 1.2))
    low, logits = network(truth, stride)
    for scores in (low, logits):
        labels = refine(image, scores, channel_axis=0, spacing=spacing)
        assert error(labels, truth) < error(logits.argmax(0), truth) / 2


def test_many_labels():
    logits = np.random.default_rng(0).normal(-4, 1, (150, *LOW.shape[1:]))
    logits[[149, 3, 77]] = LOW
    assert error(refine(IMAGE, logits, channel_axis=0), np.array([149, 3, 77])[TRUTH]) < 0.02


def test_each_image_of_a_batch_is_as_if_alone():
    other, truth = scene(seed=1)
    images, logits = np.stack([IMAGE, other // 4]), np.stack([LOW, network(truth)[0]])
    alone = [refine(*each, channel_axis=0) for each in zip(images, logits, strict=True)]
    assert np.array_equal(refine(np.moveaxis(images, -1, 1), logits, channel_axis=1), alone)
    last = refine(images, np.moveaxis(logits, 1, -1), channel_axis=-1, batch_axes=1)
    assert np.array_equal(last, alone)


def test_nothing_under_the_mask_matters():
    mask = np.add.outer(np.arange(96), np.arange(120)) > 50

    def refined(fill, **options):
        image, scores = np.where(mask[..., None], IMAGE, fill), np.where(mask, SOFTMAX, fill)
        return refine(image, scores, channel_axis=0, mask=mask, **options)

    labels = refined(0.0)
    assert np.array_equal(labels == -1, ~mask)
    assert error(labels[mask], TRUTH[mask]) < RAW_ERROR / 4
    assert all(np.array_equal(refined(fill), labels) for fill in (np.nan, -9999.0))
    assert refined(np.nan, return_probabilities=True).sum(0) == pytest.approx(1.0 * mask, abs=1e-5)
    assert np.array_equal(refine(IMAGE, LOW.argmax(0), channel_axis=None, mask=mask) < 0, ~mask)


def test_probabilities_agree_with_the_labels_and_show_doubt():
    found = refine(IMAGE, SOFTMAX, channel_axis=0, return_probabilities=True)
    labels = refine(IMAGE, SOFTMAX, channel_axis=0)
    assert (found.shape, found.dtype) == (SOFTMAX.shape, np.float32)
    assert np.array_equal(found.argmax(0), labels)
    assert found.max(0)[labels != TRUTH].mean() < found.max(0).mean() - 0.05


def test_threads_do_not_matter():
    image, truth = scene((200, 320))
    options = {"channel_axis": 0, "return_probabilities": True}
    found = [refine(image, network(truth)[1], threads=n, **options) for n in (1, 3)]
    assert np.array_equal(*found)


@pytest.mark.parametrize(
    "shape", [(1,), (2,), (1, 1), (1, 40), (40, 1), (3, 3), (2, 1, 2, 2), (0, 4)]
)
def test_tiny_images(shape):
    sure = np.full(shape, 0.9)
    assert np.array_equal(refine(np.zeros(shape), sure, channel_axis=None), np.ones(shape))
    assert (refine(sure, sure, channel_axis=None, mask=sure < 0) == -1).all()


def test_the_colour_evidence_improves_a_model_and_keeps_its_constraints():
    costs = -np.moveaxis(LOGITS, 0, -1).copy()
    costs[40, 50, TRUTH[40, 50]] = np.inf
    result = Model(costs).weigh_by_colour(IMAGE).add_edges(IMAGE).solve(max_iterations=20)
    assert error(result.labels) < RAW_ERROR / 4
    assert result.labels[40, 50] != TRUTH[40, 50]
    assert result.lower_bound <= result.energy < np.inf


@pytest.mark.parametrize(
    ("image", "scores", "options", "message"),
    [
        (IMAGE, SOFTMAX, {"channel_axis": -1}, "channel_axis"),
        (IMAGE, SOFTMAX[:1], {"channel_axis": 0}, "channel_axis=None"),
        (IMAGE[:50], SOFTMAX, {"channel_axis": 0}, "image: expected shape"),
        (IMAGE * np.nan, SOFTMAX, {"channel_axis": 0}, "image: must be finite"),
        (IMAGE, SOFTMAX * np.nan, {"channel_axis": 0}, "probabilities: must not be NaN"),
        (IMAGE, SOFTMAX[0] * 255, {"channel_axis": None}, "is ambiguous"),
        (IMAGE, (SOFTMAX[0] * 255).astype("u1"), {"channel_axis": None}, "divide it by 255"),
        (IMAGE, LOW, {"channel_axis": 0, "mask": LOW[0] > 0}, "mask: expected shape"),
        (IMAGE, LOW, {"channel_axis": 0, "spacing": (1, 0)}, "spacing: expected a positive"),
        (np.ones((2,) * 4), np.ones((2,) * 4), {"channel_axis": None}, "batch axis"),
    ],
)
def test_bad_arguments_are_named(image, scores, options, message):
    with pytest.raises(ValueError, match=message):
        refine(image, scores, **options)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(IMAGE).save("image.png")


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("scores", [LOW, np.moveaxis(LOW, 0, -1), LOW[None]])
def test_files_need_no_channel_axis(scores):
    np.save("scores.npy", scores)
    assert main(["refine", "image.png", "scores.npy", "-o", "out.png"]) == 0
    assert np.array_equal(Image.open("out.png"), refine(IMAGE, LOW, channel_axis=0))


@pytest.mark.usefixtures("folder")
def test_a_painted_mask_keeps_its_colours():
    Image.fromarray(PALETTE[LOW.argmax(0)].astype("u1")).save("mask.png")
    assert main(["refine", "image.png", "mask.png", "-o", "out.png"]) == 0
    assert error(np.asarray(Image.open("out.png").convert("RGB")), PALETTE[TRUTH]) < 0.02


@pytest.mark.usefixtures("folder")
def test_a_volume_takes_its_options_from_the_command_line():
    volume, truth = scene((8, 32, 32), width=(1.5, 5, 5))
    logits, mask = network(truth, (2, 4, 4))[0], volume[..., 0] > 30
    for name, array in {"volume": volume, "logits": logits, "mask": mask}.items():
        np.save(name, array)
    options = "--channel-axis 0 --mask mask.npy --spacing 2,1,1 --probabilities --threads 1"
    assert main(f"refine volume.npy logits.npy -o out.npy {options}".split()) == 0
    same = {"channel_axis": 0, "mask": mask, "spacing": (2, 1, 1), "return_probabilities": True}
    assert np.array_equal(np.load("out.npy"), refine(volume, logits, **same))


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("image.png low.npy -o out.jpg", "loses nothing"),
        ("image.png low.npy -o out.png --probabilities", "need a .npy file"),
        ("image.png low.npy -o image.png", "is an input"),
        ("image.png low.npy -o out.png --spacing 1x1", "--spacing: expected numbers"),
        ("image.png low.npy -o out.png --channel-axis 7", "channel_axis: is 7"),
        ("image.png absent.npy -o out.png", "absent.npy"),
        ("image.png empty.npy -o out.png", "empty.npy"),
        ("empty.png low.npy -o out.png", "empty.png"),
        ("image.png image.png -o out.png", "too many for a mask"),
    ],
)
def test_mistakes_on_the_command_line_are_named(words, message, capsys):
    np.save("low.npy", LOW)
    Path("empty.npy").touch()
    Path("empty.png").touch()
    assert main(["refine", *words.split()]) == 1
    assert message in capsys.readouterr().err
    assert not list(Path().glob("out.*"))
