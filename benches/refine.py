"""Scores and times `vision.refine` against DenseCRF, and the ready-made terms' defaults.

    python benches/refine.py DATA [size] [sets] [variants] [terms] [brain]

docs/refine.md describes the folder DATA. Needs hypermrf[vision], OpenCV and pydensecrf2.
"""

import resource
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage, special
from skimage import data
from vision import peak, print_tables

from hypermrf import Model, vision

UNSCORED = 255
# The weight, the reach and the colour range of DenseCRF's bilateral term.
DENSE_SETTINGS = [(10, 80, 13), (10, 40, 8), (5, 20, 8)]
Scene = tuple[np.ndarray, np.ndarray, np.ndarray]  # Image, truth, probabilities with labels first.
Method = Callable[[np.ndarray, np.ndarray], np.ndarray]


def complete(truth: np.ndarray) -> np.ndarray:
    """Gives each unscored pixel the nearest label."""
    nearest = ndimage.distance_transform_edt(truth == UNSCORED, return_indices=True)[1]
    return truth[tuple(nearest)]


def trusted(labels: np.ndarray, count: int, trust: float) -> np.ndarray:
    return np.where(np.equal.outer(range(count), labels), trust, (1 - trust) / (count - 1)).astype(
        "f4"
    )


def in_blocks(truth: np.ndarray, count: int, side: int) -> np.ndarray:
    centres = ((np.arange(n) // side * side + side // 2).clip(0, n - 1) for n in truth.shape)
    return trusted(complete(truth)[np.ix_(*centres)], count, 0.7)


def resized(planes: np.ndarray, shape: Sequence[int], kind: int = Image.BILINEAR) -> np.ndarray:
    return np.array(
        [Image.fromarray(each).resize(shape[::-1], kind) for each in planes.astype("f4")]
    )


def read_set(folder: Path, name: str) -> list[Scene]:
    scenes = []
    for path in sorted((folder / "refine" / name).glob("*.image.png")):
        truth = np.array(Image.open(str(path).replace(".image.", ".truth.")))
        if name == "masks":
            probabilities = in_blocks(truth, 21, 16)
        else:
            logits = np.load(str(path).replace(".image.png", ".logits.npy"))
            probabilities = special.softmax(resized(np.moveaxis(logits, -1, 0), truth.shape), 0)
        scenes.append((np.array(Image.open(path)), truth, probabilities))
    return scenes


def measure(method: Method, scenes: list[Scene]) -> np.ndarray:
    """Mean IoU and errors within 5 pixels of a boundary, in percent, and seconds an image."""
    count = len(scenes[0][2])
    confusion, misses, seconds = np.zeros(count**2), [], 0.0
    for image, truth, probabilities in scenes:
        start = time.perf_counter()
        labels = method(image, probabilities)
        seconds += time.perf_counter() - start
        scored, whole = truth != UNSCORED, complete(truth)
        near = ndimage.morphological_gradient(whole, 11) > 0
        confusion += np.bincount((truth.astype(int) * count + labels)[scored], minlength=count**2)
        misses.append((labels != truth)[near & scored])
    table = confusion.reshape(count, count)
    hits, present = table.diagonal(), table.any(1)
    iou = hits[present] / (table.sum(0) + table.sum(1) - hits)[present]
    return np.array([100 * iou.mean(), 100 * np.concatenate(misses).mean(), seconds / len(scenes)])


def dense_crf(setting: tuple[int, int, int], image: np.ndarray, scores: np.ndarray) -> np.ndarray:
    from pydensecrf.densecrf import DenseCRF2D

    weight, reach, colour = setting
    crf = DenseCRF2D(image.shape[1], image.shape[0], len(scores))
    crf.setUnaryEnergy(-np.log(scores.clip(1e-5)).reshape(len(scores), -1).astype("f4", order="C"))
    crf.addPairwiseGaussian(3, 3)
    crf.addPairwiseBilateral(reach, colour, image, weight)
    return np.argmax(crf.inference(5), 0).reshape(image.shape[:2])


def argmax(_: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    return probabilities.argmax(0)


def refined(image: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    return vision.refine(image, probabilities, channel_axis=0)


def quality(figures: np.ndarray) -> str:
    return f"{figures[0]:.1f}, {figures[1]:.1f}%"


def sets(folder: Path) -> Iterator[str]:
    yield "set | argmax | best DenseCRF | seconds | refine | seconds"
    for name in ("objects", "streets", "masks"):
        scenes = read_set(folder, name)
        dense = np.array([measure(partial(dense_crf, each), scenes) for each in DENSE_SETTINGS])
        best, ours = np.r_[dense[:, 0].max(), dense[:, 1:].min(0)], measure(refined, scenes)
        cells = [f"{quality(each)} | {each[2]:.3f}" for each in (best, ours)]
        yield " | ".join([name, quality(measure(argmax, scenes)), *cells])


def simulated(truth: np.ndarray, count: int, stride: int, is_exact: bool = False) -> np.ndarray:
    """A network that sees the truth in cells, and unless it is exact, displaced and with noise."""
    random, labels = np.random.default_rng(stride), complete(truth)
    cells, errs = [round(side / stride) for side in truth.shape], not is_exact
    shifts = random.normal(0, errs * stride / 4, (2, cells[0] // 2, cells[1] // 2))
    places = np.indices(truth.shape) + resized(shifts, truth.shape)
    labels = ndimage.map_coordinates(labels, places, order=0, mode="nearest")
    shares = resized(trusted(labels, count, 1), cells, Image.BOX)
    return special.softmax(resized(random.normal(6 * shares, errs * 0.8), truth.shape), 0)


def variants(folder: Path) -> Iterator[str]:
    random = np.random.default_rng(0)
    changes: dict[str, Callable[..., tuple[np.ndarray, np.ndarray]]] = {
        "logits times 0.3": lambda image, truth, p: (image, special.softmax(0.3 * np.log(p), 0)),
        "hard mask": lambda image, truth, p: (image, trusted(p.argmax(0), len(p), 1)),
        "grey image": lambda image, truth, p: (image.mean(-1), p),
        "image with noise 40": lambda image, truth, p: (random.normal(image, 40), p),
        "blank image": lambda image, truth, p: (0 * image, p),
        "truth in blocks of 4": lambda image, truth, p: (image, in_blocks(truth, len(p), 4)),
        "truth in blocks of 32": lambda image, truth, p: (image, in_blocks(truth, len(p), 32)),
        "simulated stride 4": lambda image, truth, p: (image, simulated(truth, len(p), 4)),
        "simulated stride 8": lambda image, truth, p: (image, simulated(truth, len(p), 8)),
        "simulated stride 32": lambda image, truth, p: (image, simulated(truth, len(p), 32)),
        "exact, stride 16": lambda image, truth, p: (image, simulated(truth, len(p), 16, True)),
        "truth itself": lambda image, truth, p: (image, trusted(complete(truth), len(p), 0.95)),
    }
    yield "every third image | objects: argmax | refine | streets: argmax | refine"
    both = [read_set(folder, name)[::3] for name in ("objects", "streets")]
    for title, change in changes.items():
        cells = [title]
        for scenes in both:
            pairs = [(change(*scene), scene[1]) for scene in scenes]
            changed = [(image, truth, scores) for (image, scores), truth in pairs]
            cells += [quality(measure(method, changed)) for method in (argmax, refined)]
        yield " | ".join(cells)


def solved(
    steps: list[str], image: np.ndarray, scores: np.ndarray, mask=None, spacing=None
) -> np.ndarray:
    model = Model.from_probabilities(scores, channel_axis=0, mask=mask)
    for step in steps:
        getattr(model, step)(image, spacing=spacing)
    return model.solve(max_iterations=5).labels


RECIPES = [["add_edges"], ["add_edges", "add_patches"], ["weigh_by_colour", "add_edges"]]


def terms(folder: Path) -> Iterator[str]:
    yield "set, every third image | argmax | " + " | ".join(map(", ".join, RECIPES))
    for name in ("objects", "streets", "masks"):
        methods = [argmax, *(partial(solved, steps) for steps in RECIPES)]
        scenes = read_set(folder, name)[::3]
        yield " | ".join([name, *(quality(measure(method, scenes)) for method in methods)])
    volume, truth, scores = (each[..., 22:34] for each in noisy_brain(folder, 0.09))
    found = (solved(steps, volume, scores, truth >= 0, (1, 1, 3)) for steps in RECIPES)
    cells = (wrong(labels, truth) for labels in [scores.argmax(0), *found])
    yield " | ".join(["brain, 12 slices", *cells])


def noisy_brain(folder: Path, noise: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    stored = np.load(folder / "brain.npz")
    clean, truth = stored["t1"].astype(float), stored["truth"]
    parts = np.random.default_rng(0).normal(0, noise * clean[truth == 2].mean(), (2, *clean.shape))
    volume = np.hypot(clean + parts[0], parts[1])
    tissues = [volume[truth == label] for label in range(3)]
    logits = [-(((volume - t.mean()) / t.std()) ** 2) / 2 - np.log(t.std()) for t in tissues]
    return volume, truth, special.softmax(logits, 0)


def wrong(labels: np.ndarray, truth: np.ndarray) -> str:
    return f"{(labels != truth)[truth >= 0].mean():.1%}"


def brain(folder: Path) -> Iterator[str]:
    yield "noise | argmax | refine | seconds"
    for noise in (0.03, 0.09, 0.15):
        volume, truth, scores = noisy_brain(folder, noise)
        start = time.perf_counter()
        ours = vision.refine(volume, scores, channel_axis=0, mask=truth >= 0, spacing=(1, 1, 3))
        seconds = time.perf_counter() - start
        before = wrong(scores.argmax(0), truth)
        yield f"{noise:.0%} | {before} | {wrong(ours, truth)} | {seconds:.2f}"


def size(_: Path) -> Iterator[str]:
    """It comes first, since the memory is the process's peak."""
    yield "150 classes of random logits on 1920x1080 | seconds | MB beyond the input"
    image = np.array(Image.fromarray(data.astronaut()).resize((1920, 1080)))
    logits = np.random.default_rng(0).standard_normal((150, 270, 480), "f4")
    with open("/proc/self/statm") as pages:
        before = int(pages.read().split()[1]) * resource.getpagesize() / 1e6
    for stride in (16, 8, 4):
        start = time.perf_counter()
        vision.refine(image, logits[:, : 1080 // stride, : 1920 // stride], channel_axis=0)
        yield f"stride {stride} | {time.perf_counter() - start:.2f} | {peak() - before:.0f}"


if __name__ == "__main__":
    print_tables(__doc__, [size, sets, variants, terms, brain])
