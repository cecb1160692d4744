"""Four jobs that graph-cut moves solve: a seam, phase unwrapping, optical flow and plane fitting.

    python examples/moves.py [-o FOLDER] [JOB ...]

The data ships with scikit-image and matplotlib. Needs hypermrf[plot,vision].
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib import cbook
from matplotlib.figure import Figure
from scipy import ndimage
from skimage import color, data

from hypermrf import Distance, LabelCosts, Model, Potts, Result, Seam

# A result, a sentence about it, and pictures by title.
Outcome = tuple[Result, str, dict[str, np.ndarray]]


def seam() -> Outcome:
    """Joins three overlapping views that are a few pixels out of line. A label is a view."""
    photo = data.coffee()[::2, ::2].astype(np.float32)
    views = np.stack([np.roll(photo, shift, (0, 1)) for shift in [(0, 0), (4, 3), (-3, 5)]], 2)
    views = views[5:-5, 5:]
    columns = np.arange(views.shape[1])[:, None]
    is_seen = (columns >= [0, 60, 170]) & (columns < [140, 250, 300])
    unary = np.broadcast_to(np.where(is_seen, 0, np.inf), views.shape[:3])

    model = Model(unary, vectors=views).add(Seam(penalty=1), window=2)
    result = model.solve()

    def mosaic(labels: np.ndarray) -> np.ndarray:
        return np.take_along_axis(views, labels[..., None, None], 2)[:, :, 0] / 255

    straight = np.broadcast_to(np.digitize(columns[:, 0], [100, 210]), model.shape)
    pictures = {"straight seams": mosaic(straight), "best seams": mosaic(result.labels)}
    share = result.energy / model.energy(straight)
    return result, f"{share:.0%} of straight seams' cost", pictures | {"view": result.labels}


def unwrapping() -> Outcome:
    """Recovers terrain from its noisy phase. A label is a number of whole turns."""
    height = cbook.get_sample_data("jacksboro_fault_dem.npz")["elevation"][:200, :260]
    truth = height * 2 * np.pi / 150 + np.random.default_rng(0).normal(0, 0.4, height.shape)
    phase = np.angle(np.exp(1j * truth))
    values = phase[..., None] + 2 * np.pi * np.arange(10)

    result = Model(np.zeros(values.shape), values).add(Distance(1), window=2).solve()

    unwrapped = phase + 2 * np.pi * result.labels
    error = unwrapped - truth
    wrong = np.mean(np.abs(error - np.median(error)) > np.pi)
    return result, f"{wrong:.2%} of pixels wrong", {"phase": phase, "unwrapped": unwrapped}


def flow() -> Outcome:
    """Finds how a disc moves against its background. A label is a displacement."""
    first = color.rgb2gray(data.chelsea())[::2, ::2]
    y, x = np.indices(first.shape)
    truth = np.where((np.hypot(y - 75, x - 110) < 45)[..., None], [3, -2], [-1, 2])
    second = first.copy()
    for step in ([-1, 2], [3, -2]):
        moved = np.roll((truth == step).all(-1), step, (0, 1))
        second[moved] = np.roll(first, step, (0, 1))[moved]
    second += np.random.default_rng(0).normal(0, 0.02, second.shape)
    steps = np.argwhere(np.ones((9, 9))) - 4
    errors = np.stack([np.abs(first - np.roll(second, -step, (0, 1))) for step in steps], -1)
    unary = ndimage.uniform_filter(np.minimum(errors, 0.1), 3, axes=(0, 1))

    result = Model(unary, vectors=steps).add(Distance(0.01, cap=0.03), window=2).solve()

    def picture(labels: np.ndarray) -> np.ndarray:
        return np.dstack([(steps[labels] + 4) / 8, np.full(labels.shape, 0.5)])

    wrong = np.mean((steps[result.labels] != truth).any(-1))
    pictures = {"best match": picture(unary.argmin(-1)), "flow": picture(result.labels)}
    return (
        result,
        f"{wrong:.2%} of pixels wrong",
        {"first frame": np.dstack([first] * 3)} | pictures,
    )


def planes() -> Outcome:
    """Explains a disparity map by a few of 60 planes. A label is a plane, which has a fee."""
    disparity = data.stereo_motorcycle()[2][::4, ::4]
    is_known, random = np.isfinite(disparity), np.random.default_rng(0)
    basis, fitted = np.dstack([*np.indices(disparity.shape), np.ones(disparity.shape)]), []
    for y, x in random.integers(0, np.array(disparity.shape) - 12, (60, 2)):
        box = np.s_[y : y + 12, x : x + 12]
        known = is_known[box]
        fitted.append(basis @ np.linalg.lstsq(basis[box][known], disparity[box][known], None)[0])
    candidates = np.dstack(fitted)
    unary = np.where(is_known[..., None], np.abs(candidates - disparity[..., None]).clip(0, 5), 0)

    model = Model(unary).add(Potts(1), window=2)
    result = model.add(LabelCosts(300), segments=np.zeros(disparity.shape, int)).solve()

    used, ranks = np.unique(result.labels, return_inverse=True)
    fit = np.take_along_axis(candidates, result.labels[..., None], -1)[..., 0].clip(0, 60)
    pictures = {"disparity": disparity, "plane": ranks.reshape(disparity.shape), "fit": fit}
    return result, f"{len(used)} planes", pictures


JOBS = {job.__name__: job for job in (seam, unwrapping, flow, planes)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(JOBS)} (default: all)")
    parser.add_argument(
        "-o", "--output", type=Path, default=Path(__file__).parent / "../docs/moves"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(JOBS):
        parser.error(f"unknown job {unknown.pop()}")
    arguments.output.mkdir(parents=True, exist_ok=True)
    for name in arguments.names or JOBS:
        result, finding, pictures = JOBS[name]()
        print(f"{name}: {finding}; {result.status}, gap {result.gap / result.energy:.2%}")
        figure = Figure((2.6 * len(pictures), 2.1), layout="constrained")
        for axes, title in zip(figure.subplots(1, len(pictures)), pictures, strict=True):
            axes.imshow(pictures[title], interpolation="nearest")
            axes.set_title(title)
            axes.set_axis_off()
        figure.savefig(arguments.output / f"{name}.jpg")


if __name__ == "__main__":
    main()
