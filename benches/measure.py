"""Time and memory, measured in a process of its own."""

import math
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

# Seconds for what a limit does not cover: generating a problem and ending the last iteration.
GRACE = 20
# A run is repeated at ten times its size only if it is within these seconds and megabytes.
QUICK, SMALL = 0.4, 400
TENFOLD_LIMIT = 8


@dataclass
class Settings:
    """What the command line asks of every measurement."""

    scale: float
    patience: float
    threads: int
    rivals: str

    @property
    def calls(self) -> int:
        return max(round(10_000 * self.scale), 1)


@dataclass
class Usage:
    seconds: float
    megabytes: float
    finished: bool = True


class NoResultError(Exception):
    """A measurement ran out of time or crashed. The message is what the table shows."""


def isolated(work: Callable[[], T], timeout: float) -> T:
    """Runs `work` in a child process, in an empty working directory."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def run(folder: str) -> None:
        os.chdir(folder)
        os.dup2(2, 1)  # What a rival prints must stay out of the tables.
        try:
            sender.send(work())
        except NoResultError as error:
            sender.send(error)
        except MemoryError:
            sender.send(NoResultError("too large"))

    with tempfile.TemporaryDirectory() as folder, receiver:
        child = context.Process(target=run, args=(folder,))
        child.start()
        sender.close()
        try:
            if not receiver.poll(timeout):
                raise NoResultError(f"over {timeout:.0f} s")
            result = receiver.recv()
        except EOFError:
            raise NoResultError("crashed") from None
        finally:
            child.kill()
            child.join()
    if isinstance(result, NoResultError):
        raise result
    return result


def timed(work: Callable[[], T], repeat_for: float = 0.2) -> tuple[float, T]:
    """The least time of up to five calls, as many as start within `repeat_for` seconds."""
    least, deadline = math.inf, time.perf_counter() + repeat_for
    for _ in range(5):
        result = None  # Two results alive at once would double the peak memory.
        start = time.perf_counter()
        result = work()
        least = min(least, time.perf_counter() - start)
        if time.perf_counter() > deadline:
            break
    return least, result


def per_call(work: Callable[[], T], calls: int) -> tuple[float, T]:
    start = time.perf_counter()
    for _ in range(calls):
        result = work()
    return (time.perf_counter() - start) / calls, result


def peak(children: bool = False) -> float:
    """The most megabytes that this process, or any child of it, has held."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN if children else resource.RUSAGE_SELF)
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def growth(usual: Usage, rerun: Callable[[float], Usage]) -> str:
    """How the time grows with ten times the nodes. `rerun` takes a multiple of the usual nodes."""
    if usual.finished and usual.seconds < QUICK and usual.megabytes < SMALL:
        small, large, note = usual, rerun(10), ""
    else:
        small, large, note = rerun(0.1), usual, " from a tenth"
    if not small.finished:
        return "both stopped"
    return f"{'' if large.finished else 'over '}{large.seconds / small.seconds:.1f}x{note}"
