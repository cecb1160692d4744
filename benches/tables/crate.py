"""Each feature through the Rust crate, beside the same through Python."""

import json
import math
import subprocess
from functools import cache, partial
from pathlib import Path

import cases
import numpy as np
import problems
import report
from measure import GRACE, NoResultError, Settings, Usage, growth, isolated, per_call
from problems import Generator, Problem
from report import Cells, Table, duration

ITERATIONS = 10

# The features that `cases.FEATURES` leaves to the larger problems.
OTHERS: dict[str, Generator] = {
    "10 nodes, per call": problems.tiny,
    "cliques": cases.shrunk(problems.mesh, 0.025),
    "segments, RobustPnPotts": cases.shrunk(cases.ROBUST, 0.1),
    "segments, Cardinality": cases.shrunk(cases.CONVEX, 0.1),
    "weights": problems.photograph(cases.SMALL, 8, cases.FOUR),
    "mask": problems.masked(cases.FEATURES["Potts"].generate),
}


@cache
def _program(name: str) -> str:
    command = ["cargo", "bench", "--bench", name, "--no-run", "--message-format=json"]
    messages = subprocess.check_output(command, cwd=Path(__file__).parent).splitlines()
    return next(path for line in messages if (path := json.loads(line).get("executable")))


def reading(path: Path) -> float:
    return float(subprocess.check_output([_program("read"), path]).split()[0]) / 1e3


def _save(problem: Problem, path: str) -> list[str]:
    """Writes the arrays as benches/solve.rs reads them, and returns the terms' names."""
    arrays = [problem.unary, problem.mask, problem.values, problem.vectors]
    for term in problem.terms:
        arrays += [*vars(term.potential).values(), term.where, term.weights]
    with open(path, "wb") as file:
        for each in arrays:
            array = np.asarray(math.nan if each is None else each, "<f8")
            np.concatenate([[array.ndim], array.shape, array.ravel()]).astype("<f8").tofile(file)
    return [f"{type(term.potential).__name__}:{term.placement}" for term in problem.terms]


def _row(generate: Generator, chosen: dict[str, str], settings: Settings) -> Cells:
    program, timeout = _program("solve"), GRACE * settings.patience
    calls = settings.calls if generate is problems.tiny else 1
    options = {"method": "auto", "decomposition": "auto"} | chosen

    def rust(size: float) -> list[float]:
        terms = _save(generate(size * settings.scale), "arrays")
        counts = map(str, (calls, ITERATIONS, settings.threads))
        command = [program, "arrays", *counts, *options.values(), *terms]
        try:
            return list(map(float, subprocess.check_output(command, timeout=timeout).split()))
        except subprocess.TimeoutExpired:
            raise NoResultError(f"over {timeout:.0f} s") from None

    def rerun(size: float) -> Usage:
        _, _, seconds, _, _, memory = isolated(partial(rust, size), timeout + GRACE)
        return Usage(seconds, memory)

    def python() -> tuple[float, float]:
        solve = partial(generate(settings.scale).build().solve, **options)
        return per_call(
            lambda: solve(max_iterations=ITERATIONS, threads=settings.threads).energy, calls
        )

    build, evaluate, seconds, energy, gap, memory = isolated(partial(rust, 1), timeout + GRACE)
    yield from map(duration, (build, evaluate, seconds))
    yield from (report.megabytes(memory), report.energy(energy), f"{gap / energy:.1e}")
    yield "" if generate is problems.tiny else growth(Usage(seconds, memory), rerun)
    python_time, python_energy = isolated(python, timeout)
    yield from (duration(python_time), report.energy(python_energy))


def table(settings: Settings) -> Table:
    return Table(
        "rust",
        f"At most {ITERATIONS} iterations through the crate, beside the same through Python.",
        "Case|Build|Evaluate|Solve|Peak|Energy|Gap|Growth|Python's solve|Its energy",
        {
            n: partial(_row, case.generate, case.options, settings)
            for n, case in (cases.JOBS | cases.FEATURES).items()
        }
        | {name: partial(_row, generate, {}, settings) for name, generate in OTHERS.items()},
    )
