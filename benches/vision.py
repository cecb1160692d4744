"""Scores and times `hypermrf.vision` against best-tuned total variation, SGBM and GrabCut.

    python benches/vision.py DATA [large] [segment] [stereo] [denoise]

docs/vision.md describes the folder DATA. Needs hypermrf[vision] and opencv-python-headless.
"""

import argparse
import resource
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.optimize import minimize_scalar
from skimage import data
from skimage.morphology import skeletonize
from skimage.restoration import denoise_tv_chambolle

from hypermrf import vision

# What each scene's disparity.png is divided by, and its largest disparity.
STEREO_SCENES = {"venus": (8, 20), "teddy": (4, 59), "tsukuba": (16, 15)}


def read(path: Path) -> np.ndarray:
    return np.asarray(Image.open(path))


def timed(function: Callable[..., Any], *arguments: Any, repeats: int = 1) -> tuple[Any, float]:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        output = function(*arguments)
        times.append(time.perf_counter() - start)
    return output, min(times)


def ramps() -> np.ndarray:
    """A disc and a square on a background, each a plane."""
    y, x = np.mgrid[:100, :100]
    image = np.where(np.hypot(x - 35, y - 40) ** 2 < 500, 250 - 2 * x, 20 + x + y)
    image[56:92, 56:90] = (2 * y - x)[56:92, 56:90]
    return image


def best_total_variation(noisy: np.ndarray, clean: np.ndarray, sigma: float) -> np.ndarray:
    """With the weight that the clean image shows to be best."""

    def smooth(weight: float) -> np.ndarray:
        axis = -1 if noisy.ndim == 3 else None
        return denoise_tv_chambolle(noisy.astype(float), weight, eps=2e-5, channel_axis=axis)

    best = minimize_scalar(
        lambda weight: np.mean((smooth(weight) - clean) ** 2),
        bounds=(0.2 * sigma, 4 * sigma),
        options={"xatol": 0.05 * sigma},
    )
    return smooth(best.x)


def denoise(folder: Path) -> Iterator[str]:
    def score(errors: np.ndarray) -> str:
        return f"{10 * np.log10(255**2 / np.mean(errors**2)):.2f} dB, {np.abs(errors).mean():.2f}"

    yield "image | noise | PSNR, mean error | seconds | total variation"
    for name, image, sigma in [
        ("ramps", ramps(), 10),
        ("venus depth", read(folder / "stereo/venus/disparity.png"), 10),
        ("teddy depth", read(folder / "stereo/teddy/disparity.png"), 10),
        ("camera", data.camera(), 15),
        ("coins", data.coins(), 25),
        ("chelsea", data.chelsea(), 15),
        ("grass", data.grass(), 5),
    ]:
        clean = image.astype(float)
        noisy = np.random.RandomState(0).normal(clean, sigma).round().clip(0, 255).astype(np.uint8)
        ours, seconds = timed(vision.denoise, noisy)
        rival = best_total_variation(noisy, clean, sigma)
        yield f"{name} | {sigma} | {score(ours - clean)} | {seconds:.1f} | {score(rival - clean)}"

    depth = read(folder / "denoise/room-depth.png").astype(np.uint16)
    ours, seconds = timed(lambda: vision.denoise(depth, missing=depth == 0))
    moved = np.median(np.abs(ours - depth.astype(float))[depth > 0])
    holes = f"{(depth == 0).sum()} holes to {(ours == 0).sum()}"
    yield f"room-depth | real | {holes}, median change {moved:.0f} mm | {seconds:.1f} |"


def stereo(folder: Path) -> Iterator[str]:
    yield "scene | bad pixels | mean error | seconds | SGBM's seconds | the process's peak, MB"
    for name, (scale, max_disparity) in STEREO_SCENES.items():
        left, right, truth, visible = (
            read(folder / "stereo" / name / f"{part}.png")
            for part in ("left", "right", "disparity", "nonocc")
        )
        disparity, seconds = timed(vision.stereo, left, right, max_disparity)
        errors = np.abs(disparity - truth / scale)[visible == 255]
        yield f"{name} | {(errors > 1).mean():.2%} | {errors.mean():.2f} | {seconds:.2f} | |"
    *pair, truth = data.stereo_motorcycle()
    for zoom in (1, 2, 3):
        views = [
            cv2.resize(view, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC) for view in pair
        ]
        disparity, seconds = timed(vision.stereo, *views, 64 * zoom, repeats=2)
        rival = timed(cv2.StereoSGBM.create(0, 64 * zoom, 5, 600, 2400).compute, *views, repeats=2)[
            1
        ]
        small = disparity[zoom // 2 :: zoom, zoom // 2 :: zoom] / zoom
        errors = np.abs(small - truth)[np.isfinite(truth)]
        scores = f"{(errors > 1).mean():.2%} | {errors.mean():.2f}"
        yield f"motorcycle, times {zoom} | {scores} | {seconds:.2f} | {rival:.3f} | {peak():.0f}"


def grabcut(image: np.ndarray, scribbles: np.ndarray) -> np.ndarray:
    """Five iterations, with unmarked pixels starting as probable background."""
    cv2.setRNGSeed(0)
    mask = np.choose(scribbles, [cv2.GC_PR_BGD, cv2.GC_FGD, cv2.GC_BGD]).astype(np.uint8)
    cv2.grabCut(image, mask, None, None, None, 5, cv2.GC_INIT_WITH_MASK)
    return np.where(np.isin(mask, [cv2.GC_FGD, cv2.GC_PR_FGD]), 1, 2)


def strokes(region: np.ndarray) -> np.ndarray:
    """Scribbles along the middle of a region, at least 12 pixels from its border."""
    depth = ndimage.distance_transform_edt(np.pad(region, 1))[1:-1, 1:-1]
    return skeletonize(depth > min(12, depth.max() / 2))


def scribbled(scene: Path) -> list[np.ndarray]:
    image, scribbles, truth = (read(scene / f"{n}.png") for n in ("image", "scribbles", "truth"))
    return [image, scribbles, np.select([truth == 255, truth == 0], [1, 2])]


def error(labels: np.ndarray, truth: np.ndarray) -> float:
    return (labels != truth)[truth > 0].mean()


def segment(folder: Path) -> Iterator[str]:
    yield "scenes | error | seconds | GrabCut's error | GrabCut's seconds"
    groups = {path.name: [scribbled(path)] for path in sorted((folder / "segment").iterdir())}
    others = []
    for path in sorted((folder / "refine/objects").glob("*.image.png")):
        if path.name.removesuffix(".image.png") not in groups:
            truth = read(path.with_name(path.name.replace(".image.", ".truth.")))
            regions = [truth == 1, truth == 0]
            scribbles = np.select([strokes(region) for region in regions], [1, 2])
            others.append([read(path), scribbles, np.select(regions, [1, 2])])
    for name, scenes in {**groups, f"{len(others)} others, scribbled by program": others}.items():
        cells = [name]
        for method in (vision.segment, grabcut) if scenes else ():
            runs = [(*timed(method, image, marks), truth) for image, marks, truth in scenes]
            means = np.mean([(error(labels, truth), spent) for labels, spent, truth in runs], 0)
            cells.append("{:.2%} | {:.2f}".format(*means))
        yield " | ".join(cells)


def peak() -> float:
    """The most memory that the process has held, in MB."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def large(folder: Path) -> Iterator[str]:
    """It comes first, since the memory is the process's peak."""
    yield "segment on 12 megapixels | error | seconds | the process's peak, MB"
    for scene in sorted((folder / "segment").iterdir()):
        kinds = cv2.INTER_CUBIC, cv2.INTER_NEAREST, cv2.INTER_NEAREST
        image, scribbles, truth = (
            cv2.resize(each.astype(np.uint8), (4000, 3000), interpolation=kind)
            for each, kind in zip(scribbled(scene), kinds, strict=True)
        )
        labels, seconds = timed(vision.segment, image, scribbles)
        yield f"{scene.name} | {error(labels, truth):.2%} | {seconds:.2f} | {peak():.0f}"
        del labels


def print_tables(about: str, tables: list[Callable[[Path], Iterator[str]]]) -> None:
    jobs = {job.__name__: job for job in tables}
    parser = argparse.ArgumentParser(description=about.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("jobs", nargs="*", help=f"any of {', '.join(jobs)} (default: all)")
    arguments = parser.parse_args()
    if unknown := set(arguments.jobs) - set(jobs):
        parser.error(f"unknown job {unknown.pop()}")
    for name in arguments.jobs or jobs:
        for row in jobs[name](arguments.data):
            print(f"| {row} |", flush=True)
        print()


if __name__ == "__main__":
    print_tables(__doc__, [large, segment, stereo, denoise])
