"""The `hypermrf` command.

Questions about a model file call the extension directly. NumPy, and much of the standard library,
would each take longer to import than a small file takes to solve.
"""

from __future__ import annotations

import os
import sys

from . import _answers, _core, _scalars
from ._scalars import count_limit, limit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

FAILED = 1
INTERRUPTED = 130  # What shells report for Ctrl-C.

_INFINITY = float("inf")
_SECONDS_WITHOUT_BAR = 0.25


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command, and returns its exit code."""
    name, arguments = _core.parse_command(sys.argv[1:] if argv is None else argv)
    commands: dict[str, Callable[..., int]] = {
        "solve": _solve,
        "marginals": _marginals,
        "sample": _sample,
        "best": _best,
        "refine": _refine,
        "demo": _demo,
    }
    try:
        _check_outputs(arguments)
        return commands[name](**arguments)
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would fail again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except (MemoryError, ModuleNotFoundError, OSError, ValueError) as error:
        print(f"hypermrf: {error}", file=sys.stderr)
        return FAILED


def _check_outputs(arguments: dict[str, Any]) -> None:
    """A long run must not end in a path that cannot be written, or that holds its input."""

    def paths(*names: str) -> list[str]:
        given = [arguments[name] for name in names if arguments.get(name) is not None]
        return [path for each in given for path in ([each] if isinstance(each, str) else each)]

    inputs = list(filter(os.path.isfile, paths("file", "evidence", "image", "scores", "mask")))
    for output in paths("output"):
        if os.path.isfile(output) and any(os.path.samefile(output, path) for path in inputs):
            raise ValueError(f"{output} is an input, and --output would replace it")
        _core.check_writable(output)


def _read(file: str, format: str | None, evidence: list[str]) -> _core.Model:
    files = [word for word in evidence if "=" not in word or os.path.exists(word)]
    if len(files) > 1:
        raise ValueError(f"--evidence takes one file, but got {' and '.join(files)}")
    observed = []
    for word in (word for word in evidence if word not in files):
        pairs = word.split(",")
        for pair in pairs if all("=" in pair for pair in pairs) else [word]:
            name, _, label = pair.partition("=")
            observed.append((name.strip(), label.strip()))
    return _core.read(file, format, files[0] if files else None, observed)


def _refine(**arguments: Any) -> int:
    from .vision._files import refine_files

    refine_files(**arguments)
    return 0


def _demo(output: str, iterations: int) -> int:
    from . import demo

    print(f"{_answers.summary(demo.run(output, iterations))}\npicture      {output}")
    return 0


def _solve(
    file: str,
    format: str | None,
    evidence: list[str],
    time_limit: float | None,
    threads: int | None,
    output: str | None,
    json: bool,
    verbose: bool,
) -> int:
    time_limit, threads = limit("time_limit", time_limit), count_limit("threads", threads)
    model = _read(file, format, evidence)

    def solve(report: _core.Report | None) -> _core.Solution:
        return _core.Solver().solve(model, report, time_limit=time_limit, threads=threads)

    if sys.stderr.isatty():
        from ._progress import with_bar

        solution = with_bar(solve, None, time_limit, None, _SECONDS_WITHOUT_BAR)
    else:
        solution = solve(None)
    if solution.raised is not None and not isinstance(solution.raised, KeyboardInterrupt):
        raise solution.raised
    try:
        if verbose:
            print(solution.report, file=sys.stderr)
        print(_answers.solution(model, solution, json), flush=True)
    finally:  # A closed pipe must not lose a long solve.
        if output is not None:
            _save(solution, output)
    return 0 if solution.raised is None else INTERRUPTED


def _save(solution: _core.Solution, path: str) -> None:
    if solution.energy == _INFINITY:
        raise ValueError(f"{path} was not written, as no feasible labelling was found")
    solution.write(path)


def _marginals(seed: int, output: list[str], json: bool, **source: Any) -> int:
    query, model = _query(seed, **source)
    found = query.marginals(model)
    try:
        print(_answers.marginals(model, found, json), flush=True)
    finally:
        # Without names, the competition's format is also the way to print them.
        for path in output or ([] if json or model.names() else ["-"]):
            _core.write_marginals(model, found, path)
    return 0


def _sample(count: int, seed: int, json: bool, **source: Any) -> int:
    count = _scalars.count("count", count, least=1)
    query, model = _query(seed, **source)
    found = query.sample(model, count)
    if found.status != "exact":
        print("hypermrf: these samples are neither exact nor independent", file=sys.stderr)
    print(_answers.samples(model, found, count, json), flush=True)
    return 0


def _best(count: int, min_difference: int, json: bool, **source: Any) -> int:
    count = _scalars.count("count", count, least=1)
    min_difference = _scalars.count("min_difference", min_difference, least=1)
    query, model = _query(0, **source)
    print(_answers.ranking(model, query.best(model, count, min_difference), json), flush=True)
    return 0


def _query(
    seed: int, time_limit: float | None, threads: int | None, **source: Any
) -> tuple[_core.Query, _core.Model]:
    time_limit, threads = limit("time_limit", time_limit), count_limit("threads", threads)
    return _core.Query(time_limit, _scalars.count("seed", seed), threads), _read(**source)
