"""The `hypermrf` command.

`solve` calls the extension directly. NumPy, and much of the standard library, would each take
longer to import than a small file takes to solve.
"""

from __future__ import annotations

import os
import sys

from . import _core
from ._scalars import count_limit, gap, limit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from .result import Result

FAILED = 1
INTERRUPTED = 130  # What shells report for Ctrl-C.

_INFINITY = float("inf")
_SECONDS_WITHOUT_BAR = 0.25


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command, and returns its exit code."""
    name, arguments = _core.parse_command(sys.argv[1:] if argv is None else argv)
    commands: dict[str, Callable[..., int]] = {"solve": _solve, "demo": _demo}
    try:
        if arguments["output"] is not None:
            _check_output(arguments)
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


def _check_output(arguments: dict[str, Any]) -> None:
    """A long run must not end in a path that cannot be written, or that holds its input."""
    output = arguments["output"]
    for path in [arguments.get("file"), *arguments.get("evidence", [])]:
        if (
            path
            and os.path.isfile(path)
            and os.path.isfile(output)
            and os.path.samefile(path, output)
        ):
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


def _demo(output: str, iterations: int) -> int:
    from . import demo

    print(f"{_as_text(demo.run(output, iterations))}\npicture      {output}")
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
        answer = _by_name(model, solution.label_list()) if solution.energy < _INFINITY else None
        if json:
            print(_as_json(solution, answer), flush=True)
        else:
            print(
                _as_text(solution),
                *(["", *_aligned(answer)] if answer else []),
                sep="\n",
                flush=True,
            )
    finally:  # A closed pipe must not lose a long solve.
        if output is not None:
            _save(solution, output)
    return 0 if solution.raised is None else INTERRUPTED


def _save(solution: _core.Solution, path: str) -> None:
    if solution.energy == _INFINITY:
        raise ValueError(f"{path} was not written, as no feasible labelling was found")
    solution.write(path)


def _by_name(model: _core.Model, labels: list[int]) -> dict[str, str] | None:
    names, label_names = model.names(), model.label_names()
    if names is None or label_names is None:
        return None
    return {name: own[label] for name, own, label in zip(names, label_names, labels, strict=True)}


def _aligned(rows: dict[str, str]) -> list[str]:
    width = max(map(len, rows))
    return [f"{name:{width}}  {text}" for name, text in rows.items()]


def _as_text(result: _core.Solution | Result) -> str:
    return (
        f"status       {result.status}\n"
        f"energy       {result.energy:.12g}\n"
        f"lower bound  {result.lower_bound:.12g}\n"
        f"gap          {gap(result.energy, result.lower_bound):.3g}"
    )


def _as_json(solution: _core.Solution, answer: dict[str, str] | None) -> str:
    """Python prints finite numbers and lists as JSON does. Null stands for infinity."""
    energy, bound = solution.energy, solution.lower_bound
    fields = {
        "status": f'"{solution.status}"',
        "energy": energy if energy < _INFINITY else "null",
        "lower_bound": bound if abs(bound) < _INFINITY else "null",
        "labels": solution.label_list() if energy < _INFINITY else "null",
    }
    if answer is not None:
        from json import dumps

        fields["assignment"] = dumps(answer, ensure_ascii=False)
    return "{" + ", ".join(f'"{name}": {value}' for name, value in fields.items()) + "}"
