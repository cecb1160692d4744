import subprocess
import sys

import numpy as np
import pytest
from skimage import data
from skimage.restoration import denoise_tv_chambolle

from hypermrf.vision import denoise


def planes():
    y, x = np.mgrid[:48, :60]
    return np.where((x - 25) ** 2 + (y - 22) ** 2 < 200, 220 - 1.3 * y, 40 + 0.7 * x + 0.4 * y)


def noisy(clean, sigma=8):
    return np.random.default_rng(0).normal(clean, sigma)


def rms(difference):
    return np.sqrt(np.mean(np.square(difference, dtype=float)))


def test_planes_are_recovered_and_chosen():
    cleaned, result = denoise(noisy(planes()), return_result=True)
    assert np.abs(cleaned - planes()).mean() < 0.6
    assert not result.labels.any()
    assert result.lower_bound <= result.energy


@pytest.mark.parametrize(
    "clean", [data.camera()[100:180, 200:280], data.chelsea()[80:140, 140:200]]
)
def test_photographs_beat_the_best_total_variation(clean):
    image, axis = noisy(clean, 15), -1 if clean.ndim == 3 else None
    rivals = [denoise_tv_chambolle(image, weight, channel_axis=axis) for weight in range(4, 24, 2)]
    assert rms(denoise(image) - clean) < min(rms(rival - clean) for rival in rivals)


def test_each_part_gets_its_own_prior():
    clean = np.hstack([planes(), data.grass()[:48, :60]])
    labels = denoise(noisy(clean), noise=8, return_result=True)[1].labels
    assert labels[:, :55].mean() < 0.05
    assert labels[:, 65:].mean() > 0.95


def test_signals_keep_their_jumps():
    t = np.arange(-25, 26)
    clean = np.concatenate([0.1 * t**2, 150 - 0.05 * t**2, 20 + t, 90 + 0 * t] * 3)
    assert rms(denoise(noisy(clean, 3)) - clean) < 1.1


@pytest.mark.parametrize(
    ("dtype", "scale"), [("u1", 1), ("u2", 257), (">i4", -1000), ("f4", 1 / 255), ("f8", 1e-9)]
)
def test_type_and_scale_do_not_matter(dtype, scale):
    levels = noisy(planes()).round()
    image = (levels * scale).astype(dtype)
    image.flags.writeable = False
    cleaned = denoise(image)
    assert cleaned.dtype == image.dtype
    assert np.abs(cleaned / scale - denoise(levels)).mean() < 0.05


@pytest.mark.parametrize("channels", [1, 3])
def test_alpha_is_kept(channels):
    alpha = np.random.default_rng(1).integers(256, size=planes().shape)
    cleaned = denoise(
        np.dstack([noisy(planes())] * channels + [alpha]), alpha=channels == 1 or None
    )
    assert np.array_equal(cleaned[..., -1], alpha)
    assert rms(cleaned[..., :-1] - planes()[..., None]) < 1.5


@pytest.mark.parametrize("marking", ["nan", "inf", "masked", "argument"])
def test_missing_pixels_are_filled_in(marking):
    clean = planes() + 500
    gaps = np.random.default_rng(2).random(clean.shape) < 0.2
    gaps[30:44, 42:56] = True
    image = np.where(gaps, 0, noisy(clean, 4))
    cleaned = {
        "nan": lambda: denoise(np.where(gaps, np.nan, image)),
        "inf": lambda: denoise(np.where(gaps, np.inf, image)),
        "masked": lambda: denoise(np.ma.masked_array(image, gaps)),
        "argument": lambda: denoise(image, missing=gaps),
    }[marking]()
    assert np.abs(cleaned - clean)[30:44, 42:56].max() < 2
    assert np.median(np.abs(cleaned - clean)[gaps]) < 0.6


def test_a_second_channel_is_denoised_unless_it_is_called_alpha():
    clean = np.dstack([planes(), 255 - planes()])
    assert rms(denoise(noisy(clean)) - clean) < 1.5


def test_a_zero_background_stays_unless_it_is_marked_missing():
    inside = planes() > 150
    picture = np.where(inside, noisy(planes() + 2000, 30), 0).astype(np.uint16)
    cleaned = denoise(picture)
    assert cleaned[~inside].max() < 30
    assert rms((cleaned - planes() - 2000)[inside]) < 10
    assert denoise(picture, missing=picture == 0).min() > 1900


@pytest.mark.parametrize(("width", "value"), [(70, 114), (9, 114), (70, 60_000)])
def test_a_flat_border_makes_no_difference(width, value):
    clean = data.camera()[100:164, 200:264]
    image = noisy(clean, 15).round()
    framed = denoise(np.pad(image, [(0, 0), (0, width)], constant_values=value))
    assert rms(framed[:, :60] - clean[:, :60]) < 1.06 * rms((denoise(image) - clean)[:, :60])


@pytest.mark.parametrize("sigma", [3, 6, 20])
@pytest.mark.parametrize("texture", [data.grass, data.gravel])
def test_fine_texture_is_not_taken_for_noise(texture, sigma):
    clean = texture()[200:280, 300:380]
    assert rms(denoise(noisy(clean, sigma)) - clean) < (1.02 if sigma < 20 else 0.85) * sigma


def test_depth_terraces_are_flattened():
    y, x = np.mgrid[:80, :120]
    depth = 2000 + 5.0 * x + 2.0 * y
    terraced = (3e5 / (3e5 / depth).round()).round().astype(np.uint16)
    assert rms(denoise(terraced) - depth) < rms(terraced - depth) / 4


@pytest.mark.parametrize(
    "image", [np.full((9, 9), 7), np.zeros((5, 6, 3), np.uint16), planes(), planes() > 150]
)
def test_clean_images_are_unchanged(image):
    np.testing.assert_allclose(denoise(image), image, atol=0.01)


@pytest.mark.parametrize("shape", [(1,), (2,), (5,), (1, 1), (1, 40), (40, 2), (3, 3), (2, 2, 3)])
def test_tiny_images(shape):
    image = noisy(np.zeros(shape))
    image.flat[1:2] = np.nan
    cleaned = denoise(image)
    assert cleaned.shape == shape
    assert np.nanmin(image) <= cleaned.min() <= cleaned.max() <= np.nanmax(image)


def test_threads_do_not_matter():
    image = noisy(data.camera()[100:164, 200:264])
    assert np.array_equal(denoise(image, threads=1), denoise(image, threads=2))


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.zeros((3, 8, 8)), {}, r"image: expected shape .* \(3, 8, 8\)"),
        (np.zeros((0, 8)), {}, "image: is empty"),
        (np.full((4, 4), np.nan), {}, "image: every pixel is missing"),
        (np.zeros((4, 5)), {"missing": np.zeros((5, 4))}, r"missing: expected shape \(4, 5\)"),
        (np.zeros((4, 4)), {"noise": -1}, "noise: must be at least 0"),
        (np.zeros((4, 4)), {"noise": np.inf}, "noise: must be finite"),
    ],
)
def test_bad_arguments_are_named(image, options, message):
    with pytest.raises(ValueError, match=message):
        denoise(image, **options)


def test_only_what_needs_the_extra_says_to_install_it():
    code = "import sys; sys.modules['skimage'] = None; from hypermrf import vision\n"
    code += "print(vision.refine([1, 2], [0.1, 0.9], channel_axis=None).shape); vision.denoise"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert run.stdout == "(2,)\n"
    assert 'pip install ".[vision]"' in run.stderr
