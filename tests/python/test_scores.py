"""What people pass in: scores, masks, batches and tensors, and the ready-made terms on them."""

import itertools

import numpy as np
import pytest

from hypermrf import Model, Potts, vision

DISC = np.hypot(*np.mgrid[-24:24, -24:24]) < 15
LOGITS = np.stack([0 * DISC, 2 * DISC - 1 + np.random.default_rng(0).normal(size=DISC.shape)])
SIGMOID = 1 / (1 + np.exp(-LOGITS[1]))
PHOTO = np.random.default_rng(1).normal(DISC, 0.1)
GUESS = LOGITS.argmax(0)


@pytest.mark.parametrize("start", [Model.from_probabilities, Model.from_logits])
@pytest.mark.parametrize(("shape", "axis"), [((1, 4, 5), 0), ((4, 5, 1), -1), ((2, 1, 4, 5), 1)])
def test_one_channel_is_refused_with_both_causes(start, shape, axis):
    with pytest.raises(ValueError, match=r"sigmoid.*channel_axis=None.*batch axis"):
        start(np.full(shape, 0.3), channel_axis=axis)


def test_a_sigmoid_scores_label_one():
    expected = -np.log(np.where(DISC, SIGMOID, 1 - SIGMOID)).sum()
    model = Model.from_probabilities(SIGMOID, channel_axis=None)
    assert model.energy(DISC) == pytest.approx(expected)
    model = Model.from_logits([2, -1, np.inf, -np.inf], channel_axis=None)
    assert model.solve().labels.tolist() == [1, 0, 1, 0]
    assert (model.energy([1, 1, 1, 0]), model.energy([1, 1, 0, 0])) == (-1, np.inf)


@pytest.mark.parametrize("scale", [1, 1e-8, 1e-200])
def test_least_is_a_share_of_the_nodes_greatest(scale):
    model = Model.from_probabilities(np.array([[0, 0.1, 1]]) * scale, channel_axis=-1, least=1e-3)
    costs = np.array([model.energy([label]) for label in range(3)])
    assert costs - costs[2] == pytest.approx(-np.log([1e-3, 0.1, 1]))


@pytest.mark.parametrize("layout", ["NCHW", "NHWC", "sigmoid"])
def test_each_image_of_a_batch_is_as_if_alone(layout):
    logits, images = np.stack([LOGITS, 3 * LOGITS[::-1]]), np.stack([PHOTO, 50 * LOGITS[1]])
    logits -= logits[:, :1]
    colours, labels = np.stack([images, -images, images**2], 1), np.stack([GUESS, DISC])
    model, guide = {
        "NCHW": lambda: (Model.from_logits(logits, channel_axis=1), colours),
        "NHWC": lambda: (
            Model.from_logits(np.moveaxis(logits, 1, -1), channel_axis=-1, batch_axes=1),
            np.moveaxis(colours, 1, -1),
        ),
        "sigmoid": lambda: (
            Model.from_logits(logits[:, 1], channel_axis=None, batch_axes=1),
            colours,
        ),
    }[layout]()
    alone = [
        Model.from_logits(z, channel_axis=0).add_edges(image, diagonals=True).add_patches(image)
        for z, image in zip(logits, colours, strict=True)
    ]
    energy = model.add_edges(guide, diagonals=True).add_patches(guide).energy(labels)
    assert energy == pytest.approx(alone[0].energy(GUESS) + alone[1].energy(DISC))


@pytest.mark.parametrize("fill", [np.nan, -9999, np.inf])
def test_a_masked_margin_is_as_if_cut_off(fill):
    def energy(scores, image, labels, mask=None):
        model = Model.from_probabilities(scores, channel_axis=None, mask=mask)
        return model.add_edges(image, 2).add_patches(image, 1).energy(labels)

    def framed(array, value):
        return np.pad(array, [(3, 0), (0, 5)], constant_values=value)

    mask = framed(np.ones(DISC.shape, bool), False)
    masked = energy(framed(SIGMOID, fill), framed(PHOTO, fill), framed(GUESS, 0), mask)
    assert masked == pytest.approx(energy(SIGMOID, PHOTO, GUESS))


def test_edge_weights_follow_their_formula():
    random, spacing = np.random.default_rng(0), np.array([6, 2, 3])
    image, labels = random.random((3, 4, 5, 2)), random.integers(0, 3, (3, 4, 5))
    pairs = itertools.combinations(np.ndindex(labels.shape), 2)
    pairs = [(p, q) for p, q in pairs if np.abs(np.subtract(p, q)).max() == 1]
    contrasts = np.array([((image[p] - image[q]) ** 2).sum() for p, q in pairs])
    lengths = [np.linalg.norm(np.subtract(p, q) * spacing / 2) for p, q in pairs]
    weights = (0.2 + 0.8 * np.exp(-contrasts / 2 / contrasts.mean())) / lengths
    model = Model(np.zeros((3, 4, 5, 3))).add_edges(image, 4, diagonals=True, spacing=spacing)
    expected = 4 * weights @ [labels[p] != labels[q] for p, q in pairs]
    assert model.energy(labels) == pytest.approx(expected)


def test_patches_do_not_span_thick_slices():
    model = Model(np.zeros((5, 5, 5, 2))).add_patches(strength=1, spacing=(1, 1, 3))
    assert model.energy(np.pad([[[1]]], 2)) == 9


def test_default_strengths_follow_the_scores():
    def strength(logits):
        bare, model = (Model.from_logits(logits, channel_axis=None) for _ in range(2))
        speck = np.pad([[1]], [(1, len(logits) - 2)] * 2)
        return (model.add_edges().energy(speck) - bare.energy(speck)) / 4

    y, x = np.mgrid[:96, :96]
    noise = np.random.default_rng(0).normal(size=y.shape)
    folds, blocks = np.sign(np.sin((x + y / 3) / 1.5)) + noise, 4 * np.sign(noise[y // 16, x // 16])
    assert 0.5 < strength(folds) < 1.2 < strength(LOGITS[1]) < 3.1 < 8 < strength(blocks)


class Tensor:
    """Refuses NumPy what a PyTorch tensor does."""

    def __init__(self, array, dtype="torch.bfloat16", needs_gradients=True):
        self.array, self.dtype, self.needs_gradients = array, dtype, needs_gradients

    def detach(self):
        return Tensor(self.array, self.dtype, False)

    def float(self):
        return Tensor(self.array, "torch.float32", self.needs_gradients)

    def __array__(self, dtype=None, copy=None):
        if self.needs_gradients or self.dtype == "torch.bfloat16":
            raise RuntimeError("cannot convert")
        return np.asarray(self.array, "f4")


def test_tensors_with_gradients_and_bfloat16_work_in_every_argument():
    def outcomes(given):
        model = Model.from_logits(given(LOGITS), channel_axis=0, mask=given(PHOTO > -0.2))
        model.add_edges(given(PHOTO)).add(Potts(given(0.5)), window=2, weights=given(2))
        fused = Model.from_proposals([given(PHOTO), given(SIGMOID)], given(LOGITS))
        refined = vision.refine(given(PHOTO), given(SIGMOID), channel_axis=None)
        return (
            model.energy(given(DISC)),
            fused.energy(DISC),
            refined.sum(),
            *vision.denoise(given(PHOTO[0])),
        )

    assert outcomes(Tensor) == outcomes(lambda array: np.asarray(array, "f4"))


def test_numpy_extension_types_are_real_numbers():
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    assert Model(np.array([[1.5, 0.25]], bfloat16)).energy([1]) == 0.25
