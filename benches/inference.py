"""Scores and times `marginals`, `best` and `fit`, against published answers, samplers and rivals.

    python benches/inference.py DATA [files|networks|brain|grids|patches|ranking|fitting ...]

docs/probabilities.md describes the folder DATA. Needs the packages that `make bench` installs.
The first run takes some minutes more, for the long Gibbs runs that it keeps in target/gibbs.
"""

import gzip
import lzma
import resource
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
from measure import NoResultError, isolated
from posteriors import Field, agrum, gibbs, hellinger, pgmax
from report import duration, ratio
from scipy.ndimage import gaussian_filter
from vision import print_tables

import hypermrf

T = TypeVar("T")

AGRUM_BYTES, AGRUM_SECONDS = 12 << 30, 40
# An error this close to the one that PGMax ends with counts as the same.
SAME_ERROR = 1.1


def timed(job: Callable[[], T], repeats: int = 5) -> tuple[T, float]:
    """The result, and the least time of some runs. One that takes over a second is not repeated."""
    times = []
    while len(times) < repeats and sum(times) < 1:
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return result, min(times)


def files(folder: Path) -> Iterator[str]:
    yield "File | Status | Distance | Time"
    for path in sorted((folder / "marginals").glob("*.uai.xz")):
        model = hypermrf.read(path, path.with_suffix(".evid"))
        found, seconds = timed(partial(model.marginals, 10), 1)
        numbers = iter(lzma.decompress(path.with_suffix(".MAR.xz").read_bytes()).split()[2:])
        published = np.zeros_like(found.probabilities)
        for row, count in zip(published, map(int, numbers), strict=True):
            row[:count] = [float(next(numbers)) for _ in range(count)]
        error = hellinger(found.probabilities, published)
        yield f"{path.name.split('.')[0]} | {found.status} | {error:.2g} | {duration(seconds)}"


def networks(folder: Path) -> Iterator[str]:
    def rival(path: Path) -> tuple[float, dict[str, np.ndarray]]:
        resource.setrlimit(resource.RLIMIT_AS, (AGRUM_BYTES, AGRUM_BYTES))
        Path("plain.bif").write_bytes(gzip.decompress(path.read_bytes()))
        runs = [agrum(Path("plain.bif"))]
        runs += [agrum(Path("plain.bif")) for _ in range(4 if runs[0][0] < 0.2 else 0)]
        return min(runs, key=lambda run: run[0])

    yield "Network | Status | Time | pyAgrum | Ratio | Largest difference"
    for path in sorted((folder / "formats").glob("*.bif.gz")):
        model = hypermrf.read(path)
        found, ours = timed(model.marginals)
        row = f"{path.name.split('.')[0]} | {found.status} | {duration(ours)}"
        try:
            theirs, named = isolated(partial(rival, path.resolve()), AGRUM_SECONDS)
        except NoResultError as error:
            yield f"{row} | {error} | |"
            continue
        pairs = zip(found.probabilities, map(named.get, model.names), strict=True)
        difference = max(np.abs(own[: len(other)] - other).max() for own, other in pairs)
        yield f"{row} | {duration(theirs)} | {ratio(theirs, ours)} | {difference:.0e}"


def tissues(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """Each tissue's cost in a T1 volume with 9% Rician noise, and the truth, with -1 outside."""
    stored = np.load(folder / "brain.npz")
    clean, truth = stored["t1"].astype(float), stored["truth"]
    noise = np.random.default_rng(0).normal(0, 0.09 * clean[truth == 2].mean(), (2, *clean.shape))
    volume = np.hypot(clean + noise[0], noise[1])
    means, spreads = np.transpose(
        [(v.mean(), v.std()) for v in (volume[truth == k] for k in range(3))]
    )
    return ((volume[..., None] - means) / spreads) ** 2 / 2 + np.log(spreads), truth


def noise(side: int, labels: int) -> np.ndarray:
    return np.random.default_rng(0).normal(size=(side, side, labels))


def blobs(side: int, labels: int) -> np.ndarray:
    """The same, with smooth regions in which one label is cheaper."""
    smooth = gaussian_filter(np.random.default_rng(1).normal(size=(side, side, labels)), (6, 6, 0))
    return noise(side, labels) - 1.5 * np.eye(labels)[smooth.argmax(-1)]


def approach(name: str, field: Field, sweeps: int, limits: list[float | None]) -> str:
    """The distance to a long Gibbs run under each time limit, and that run's own error."""
    (truth, doubt), model, cells = gibbs(field, sweeps), field.build(), []
    for limit in limits:
        found, seconds = timed(partial(model.marginals, limit), 1)
        cells.append(
            f"{hellinger(field.rows(found.probabilities), truth):.4f} in {duration(seconds)}"
        )
    return " | ".join([name, *cells, f"{doubt:.4f}"])


def brain(folder: Path) -> Iterator[str]:
    costs, truth = tissues(folder)
    field = Field(costs, {(2, 1, 1): 0.7, (1, 2, 1): 0.7, (1, 1, 2): 0.7 / 3}, truth >= 0)
    yield "Model | No limit | Limit 1 s | Error of the Gibbs run"
    yield approach("brain", field, 800, [None, 1])


def patches(_: Path) -> Iterator[str]:
    yield "Model | No limit | Limit 3 s | Error of the Gibbs run"
    for costs, labels, penalty in [(noise, 3, 1), (blobs, 2, 0.5), (blobs, 5, 1), (blobs, 3, 1.5)]:
        name = f"{costs.__name__}, {labels} labels, penalty {penalty}"
        yield approach(name, Field(costs(100, labels), {(3, 3): penalty}), 8000, [None, 3])


def grids(_: Path) -> Iterator[str]:
    yield "Grid | Distance | Time | PGMax's distance | PGMax's time | Ratio"
    for costs, side, labels, penalty in [
        (noise, 100, 2, 0.7),
        (noise, 100, 5, 0.7),
        (blobs, 200, 3, 1),
        (blobs, 100, 8, 1),
    ]:
        field = Field(costs(side, labels), {(2, 1): penalty, (1, 2): penalty})
        (truth, _), model = gibbs(field, 5000), field.build()
        runs = [[(t, hellinger(p, truth)) for t, p in run] for run in pgmax(field, [0.0, 0.5], 16)]
        goal = SAME_ERROR * runs[0][-1][1]
        seconds, reached = min(step for run in runs for step in run if step[1] <= goal)
        found, ours = timed(model.marginals, 16)
        error = hellinger(field.rows(found.probabilities), truth)
        speed = ratio(seconds, ours) if error <= goal else "missed"
        yield (
            f"{costs.__name__}, {side}x{side}, {labels} labels | {error:.4f} | {duration(ours)} | "
            f"{reached:.4f} | {duration(seconds)} | {speed}"
        )


def ranking(_: Path) -> Iterator[str]:
    yield "The 100 best of | Time | Proved"
    for shape in [(1000, 2), (1000, 10), (1000, 32), (100, 100, 2)]:
        model = hypermrf.Model(np.random.default_rng(0).normal(size=shape))
        found, seconds = timed(partial(model.add(hypermrf.Potts(1), window=2).best, 100))
        name = f"{'x'.join(map(str, shape[:-1]))} nodes, {shape[-1]} labels"
        yield f"{name} | {duration(seconds)} | {sum(each.status == 'optimal' for each in found)}"


def fitting(folder: Path) -> Iterator[str]:
    yield "Examples | Factors | Time | Against"
    for shape, count, planted in [
        ((3, 30, 3), 300, [1.5, 0.4, 0.9]),
        ((100, 100, 3), 10, [1.2, 0.3, 0.5]),
    ]:
        model = hypermrf.Model(np.random.default_rng(0).normal(size=shape))
        model.add_edges(strength=1).add_patches(strength=1, size=2)
        examples = [(model, labels) for labels in model.scaled(planted).sample(count)]
        factors, seconds = timed(partial(hypermrf.fit, examples), 1)
        name = f"{count} samples of {shape[0]}x{shape[1]}"
        yield f"{name} | {factors.round(2).tolist()} | {duration(seconds)} | planted {planted}"

    costs, truth = tissues(folder)
    slices = [
        (hypermrf.Model(costs[:, :, z], mask=truth[..., z] >= 0), truth[..., z].clip(0))
        for z in np.flatnonzero((truth >= 0).sum((0, 1)) > 3000)
    ]
    slices = [(model.add(hypermrf.Potts(1), window=2), labels) for model, labels in slices]
    inside = (truth >= 0).sum((0, 1))

    def wrong(factors: np.ndarray) -> float:
        solved = ((model.scaled(factors).solve(tolerance=1e-4), x) for model, x in slices[4::8])
        errors = sum((result.labels != labels).sum() for result, labels in solved)
        return errors / inside[inside > 3000][4::8].sum()

    factors, seconds = timed(partial(hypermrf.fit, slices[::8]), 1)
    least, strength = min((wrong(np.array([1, s])), s) for s in np.arange(0.5, 1.55, 0.1))
    yield (
        f"{len(slices[::8])} slices of the brain | {factors.round(2).tolist()} | "
        f"{duration(seconds)} | {wrong(factors):.2%} of held-out slices wrong; "
        f"{least:.2%} at their best strength, {strength:.1f}"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", hypermrf.ApproximationWarning)
    print_tables(__doc__, [files, networks, brain, grids, patches, ranking, fitting])
