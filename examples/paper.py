"""Redraws the experiments of Komodakis and Paragios (CVPR 2009), and prints their figures.

    python examples/paper.py [-o FOLDER] [EXPERIMENT ...]

The data is generated here or ships with scikit-image. Needs hypermrf[plot,vision].
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from scipy.spatial import KDTree
from skimage import data, draw
from skimage.segmentation import felzenszwalb, mark_boundaries
from skimage.transform import downscale_local_mean

import hypermrf
from hypermrf import Model, Patterns, PiecewisePolynomial, PnPotts, Result, TruncatedFilter

Report = Iterator[str]


def with_noise(clean: np.ndarray, sigma: float) -> np.ndarray:
    return np.random.default_rng(0).normal(clean, sigma).round().clip(0, 255)


def denoising(noisy: np.ndarray, prior: hypermrf.Potential, window: int) -> Model:
    return Model(np.abs(noisy[..., None] - np.arange(256))).add(prior, window=window)


def random_patch_potts(side: int, unary_scale: float) -> Model:
    random = np.random.default_rng(0)
    costs = np.abs(random.normal(0, 100, (side - 2, side - 2, 10)))
    model = Model(random.normal(0, unary_scale, (side, side, 10)))
    return model.add(PnPotts(costs, costs.max(-1)), window=(3, 3))


def planes() -> np.ndarray:
    y, x = np.mgrid[:100, :100]
    diamond = np.abs(x - 34) + np.abs(y - 36) < 28
    disc = np.hypot(x - 70, y - 70) < 22
    return np.select([diamond, disc], [250 - 2 * y, 2 * x - y - 10], 140 - x + y)


def photograph() -> np.ndarray:
    return data.camera()[60:252:2, 120:376:2].astype(int)


def outcome(result: Result) -> str:
    if result.status == "optimal":
        return "proved optimal"
    return f"gap {result.gap / abs(result.energy):.2%}"


def pace(model: Model) -> str:
    """The time of the paper's iteration: every strip solved once, and a subgradient step."""
    history = model.solve(method="subgradient", decomposition="strips", max_iterations=11).history
    return f"{1000 * np.median(np.diff([entry.seconds for entry in history])):.1f} ms an iteration"


def show(figure: Figure, pictures: dict[str, np.ndarray], columns: int = 0, **style) -> None:
    columns = columns or len(pictures)
    rows = len(pictures) // columns
    height, width = next(iter(pictures.values())).shape[:2]
    figure.set_size_inches(10, rows * (10 / columns * height / width + 0.35))
    for axes, title in zip(figure.subplots(rows, columns).flat, pictures, strict=True):
        axes.imshow(pictures[title], interpolation="nearest", **style)
        axes.set_title(title, fontsize=10)
        axes.set_axis_off()


def bilateral(samples: np.ndarray, tone: float, reach: float) -> np.ndarray:
    places = np.arange(len(samples))
    apart = ((places - places[:, None]) / reach) ** 2 + ((samples - samples[:, None]) / tone) ** 2
    weights = np.exp(-apart / 2)
    return weights @ samples / weights.sum(1)


def signal(figure: Figure) -> Report:
    t = np.arange(-8, 10)
    arc = t * (t - 1) // 2
    clean = np.concatenate([70 + arc, 190 - arc, 110 - 4 * t, 0 * t + 170, 120 - arc] * 3)
    noisy = with_noise(clean, 3)
    result = denoising(noisy, PiecewisePolynomial(2, penalty=12, max_step=8), 4).solve()
    rivals = (bilateral(noisy, tone, reach) for tone in (3, 5, 8, 12, 20) for reach in (0.7, 1, 2))
    filtered = min(rivals, key=lambda estimate: np.abs(estimate - clean).mean())
    figure.set_size_inches(10, 5.5)
    curves = {"noisy": noisy, "best bilateral filter": filtered, "third-order prior": result.labels}
    for (left, right), name in zip(figure.subplots(3, 2, sharey="col"), curves, strict=True):
        left.plot(curves[name])
        left.set_title(name)
        right.plot(curves[name] - clean, "C3", linewidth=0.8)
        right.set_title("its error")
        yield f"{name}: mean error {np.abs(curves[name] - clean).mean():.2f}"
    yield outcome(result)


def against_pairwise(figure: Figure, clean: np.ndarray, sigma: float, prior) -> Report:
    noisy = with_noise(clean, sigma)
    model = denoising(noisy, prior, 3)
    result = model.solve(max_iterations=8)
    rivals = (
        denoising(noisy, TruncatedFilter([1, -1], cap * scale, scale), 2).solve(max_iterations=2)
        for scale in (0.4, 0.7, 1)
        for cap in (20, 50)
    )
    pairwise = min((rival.labels for rival in rivals), key=lambda x: np.abs(x - clean).mean())
    pictures = {"noisy": noisy, "best truncated linear": pairwise, "second-order": result.labels}
    show(figure, {"clean": clean, **pictures}, cmap="gray", vmin=0, vmax=255)
    for name, picture in pictures.items():
        yield f"{name}: mean error {np.abs(picture - clean).mean():.2f}"
    yield f"{outcome(result)}; {pace(model)}"


def synthetic(figure: Figure) -> Report:
    return against_pairwise(figure, planes(), 10, PiecewisePolynomial(1, penalty=15, max_step=2))


def real(figure: Figure) -> Report:
    prior = PiecewisePolynomial(1, penalty=10, max_step=3)
    return against_pairwise(figure, photograph(), 15, prior)


def curves(figure: Figure) -> Report:
    noisy = with_noise(planes()[20:60, 40:80], 10)
    models = {
        "denoising": denoising(noisy, PiecewisePolynomial(1, penalty=15, max_step=2), 3),
        "3x3 Potts": random_patch_potts(30, 55),
    }
    figure.set_size_inches(10, 6.5)
    for row, (name, model) in zip(figure.subplots(2, 2, sharey="row"), models.items(), strict=True):
        for axes, method in zip(row, ["subgradient", "min_marginals"], strict=True):
            for colour, slaves in [("C0", "strips"), ("C1", "cliques")]:
                result = model.solve(method=method, decomposition=slaves, max_iterations=200)
                iterations, _, energies, bounds = zip(*result.history, strict=True)
                axes.plot(iterations, energies, colour, label=f"{slaves}: energy")
                axes.plot(iterations, bounds, colour + "--", label=f"{slaves}: bound")
                yield f"{name}, {method}, {slaves}: {outcome(result)} after {len(iterations)}"
            axes.set(title=f"{name}, {method}", xlabel="iteration", xscale="log")
    figure.axes[1].legend()


def plane_proposal(estimate: np.ndarray, segments: np.ndarray) -> np.ndarray:
    """A plane on each segment, fitted to the estimates that are near its median."""
    proposal = np.empty(estimate.shape)
    for pixels in ndimage.value_indices(segments).values():
        places = np.column_stack([*pixels, np.ones(len(pixels[0]))])
        inliers = np.abs(estimate[pixels] - np.quantile(estimate[pixels], 0.5, method="lower")) <= 2
        plane = np.linalg.lstsq(places[inliers], estimate[pixels][inliers], rcond=None)[0]
        proposal[pixels] = places @ plane
    return proposal


def stereo(figure: Figure) -> Report:
    *views, truth = data.stereo_motorcycle()
    left, right = (downscale_local_mean(view[:, :740], (2, 2, 1)) for view in views)
    truth, limit = truth[::2, :740:2] / 2, 32
    y, x = np.indices(truth.shape)
    # Only detail is compared, since the two views are lit differently.
    details = [view - ndimage.gaussian_filter(view, (1, 1, 0)) for view in (left, right)]

    def mismatch(disparity: np.ndarray) -> np.ndarray:
        warped = [
            ndimage.map_coordinates(channel, [y, x - disparity], order=1, mode="nearest")
            for channel in np.moveaxis(details[1], -1, 0)
        ]
        return np.minimum(4 * np.abs(details[0] - np.dstack(warped)).sum(-1), 40)

    estimate = np.argmin([ndimage.uniform_filter(mismatch(d), 7) for d in range(limit + 1)], 0)
    segmentations = (felzenszwalb(left / 255, s, 0.6, int(s)) for s in np.geomspace(10, 500, 15))
    proposals = np.clip([plane_proposal(estimate, each) for each in segmentations], 0, limit)
    model = Model.from_proposals(proposals, [mismatch(proposal) for proposal in proposals])
    model.add(TruncatedFilter([1, -2, 1], cap=16, scale=32, max_step=1), window=3)
    result = model.fuse(max_iterations=4)

    def bad(disparity: np.ndarray) -> float:
        return (np.abs(disparity - truth)[np.isfinite(truth)] > 1).mean()

    maps = {
        "best of 15 proposals": min(proposals, key=bad),
        "their fusion": model.values_of(result.labels),
        "vision.stereo": hypermrf.vision.stereo(left, right, limit),
    }
    show(figure, {"truth": truth, **maps}, columns=2, cmap="turbo", vmin=0, vmax=limit)
    for name, disparity in maps.items():
        yield f"{name}: {bad(disparity):.1%} bad pixels"
    yield f"{outcome(result)}; {pace(model)}"


def scribbles(figure: Figure) -> Report:
    image = downscale_local_mean(data.coffee(), (2, 2, 1)) / 255
    marks = np.zeros(image.shape[:2], int)
    # Model-labelled lines, as (row, column, row, column): the table, then the crockery.
    table = [(10, 10, 190, 20), (10, 250, 190, 285), (8, 20, 30, 70), (197, 188, 160, 236)]
    crockery = [(15, 145, 180, 125), (50, 92, 55, 198), (120, 50, 150, 190), (100, 228, 150, 190)]
    for index, lines in enumerate([table, crockery], start=1):
        for line in lines:
            marks[draw.line(*line)] = index
    marks = ndimage.maximum_filter(marks, 3)

    patches = sliding_window_view(image, (3, 3), (0, 1)).reshape(*np.subtract(marks.shape, 2), -1)
    examples = (patches[marks[1:-1, 1:-1] == index] for index in (1, 2))
    costs = np.dstack([KDTree(rows).query(patches)[0] ** 2 for rows in examples])
    model = Model(np.zeros((*marks.shape, 2)))
    model.add(PnPotts(costs, 1.2 * costs.max(-1)), window=(3, 3))
    result = model.solve()

    def outlined(labels: np.ndarray) -> np.ndarray:
        faded = np.where(labels[..., None] == 1, image, 0.6 + 0.4 * image.mean(-1, keepdims=True))
        return mark_boundaries(faded, labels + 1, color=(0, 0, 1), mode="inner")

    inks = np.array([(0, 0, 0), (0, 0.4, 1), (0, 1, 0)])
    pictures = {
        "scribbles": np.where(marks[..., None] > 0, inks[marks], image),
        "nearest patch": outlined(np.pad(costs.argmin(-1), 1, "edge")),
        "3x3 Potts alone": outlined(result.labels),
        "vision.segment": outlined(hypermrf.vision.segment(image, marks) - 1),
    }
    show(figure, pictures, columns=2)
    yield outcome(result)


def potts(figure: Figure) -> Report:
    figure.set_size_inches(10, 3.3)
    for axes, scale in zip(figure.subplots(1, 3), [100, 72, 50], strict=True):
        model = random_patch_potts(100, scale)
        result = model.solve(max_iterations=30)
        axes.imshow(result.labels, cmap="tab10", vmin=-0.5, vmax=9.5, interpolation="nearest")
        axes.set_title(f"unaries of deviation {scale}: {outcome(result)}", fontsize=10)
        axes.set_axis_off()
        yield f"unaries of deviation {scale}: {outcome(result)}"
    yield pace(model)


def shape(figure: Figure) -> Report:
    horse = ~data.horse()[::3, ::3]
    noisy = np.random.default_rng(0).normal(horse, 0.7)
    unary = (noisy[..., None] - [0, 1]) ** 2 / (2 * 0.7**2)
    # A frame of background, since fewer windows cover the pixels at the edge.
    unary[[0, -1], :, 1] = unary[:, [0, -1], 1] = np.inf
    blobs = [data.binary_blobs(128, 0.1, rng=seed) for seed in range(4)]
    prior = Patterns.from_examples(blobs, (3, 3))

    def errors(result: Result) -> int:
        return (result.labels != horse).sum()

    strengths = (0.5, 0.7, 1, 1.4, 2)
    pairwise = min((Model(unary).add_edges(strength=s).solve() for s in strengths), key=errors)
    models = (Model(unary).add(prior, window=(3, 3), weights=s) for s in strengths)
    result = min((model.solve(max_iterations=8) for model in models), key=errors)
    masks = {"threshold": noisy > 0.5, "best Potts": pairwise.labels, "shape prior": result.labels}
    show(figure, {"clean": horse, **masks}, cmap="gray")
    for name, mask in masks.items():
        yield f"{name}: {(mask != horse).mean():.2%} wrong"
    yield f"{len(prior.patterns)} patterns; {outcome(result)}"


EXPERIMENTS = {
    experiment.__name__: experiment
    for experiment in (signal, synthetic, real, curves, stereo, scribbles, potts, shape)
}
# These hold photographs, which PNG would store in several times the space.
AS_JPEG = {"stereo", "scribbles"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(EXPERIMENTS)} (default: all)")
    parser.add_argument(
        "-o", "--output", type=Path, default=Path(__file__).parent / "../docs/paper"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(EXPERIMENTS):
        parser.error(f"unknown experiment {unknown.pop()}")
    arguments.output.mkdir(parents=True, exist_ok=True)
    for name in arguments.names or EXPERIMENTS:
        figure = Figure(layout="constrained")
        for line in EXPERIMENTS[name](figure):
            print(f"{name}: {line}", flush=True)
        figure.savefig(arguments.output / f"{name}.{'jpg' if name in AS_JPEG else 'png'}")


if __name__ == "__main__":
    main()
