"""The time to reach each rival's final energy."""

import math
import resource
import sys
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import report
from cases import Case
from measure import GRACE, NoResultError, Settings, isolated, timed
from problems import Generator
from report import Cells, Speed, Table, duration
from rivals import Rival

RIVAL_SECONDS = 60
RIVAL_BYTES = 8 * 10**9


@dataclass
class Finish:
    seconds: float
    energy: float
    finished: bool = True

    def is_met(self, energy: float) -> bool:
        """Allows for sums in another order."""
        return energy <= self.energy + 1e-12 * abs(self.energy)


def _warm_allocator() -> None:
    """glibc reuses large blocks only once it has freed one. That can halve an expansion's time."""
    np.empty(32_000_000, np.uint8)


@cache  # The methods' rows share one problem.
def _theirs(rival: Rival, generate: Generator, size: float, patience: float) -> Finish:
    def work() -> Finish:
        if sys.platform == "linux":
            resource.setrlimit(resource.RLIMIT_DATA, (RIVAL_BYTES, RIVAL_BYTES))
        _warm_allocator()
        problem = generate(size)
        seconds, answer = timed(rival.prepare(problem.without_mask(), RIVAL_SECONDS * patience))
        energy = math.inf if answer.labels is None else problem.energy(answer.labels)
        if energy == math.inf:
            raise NoResultError(f"no labelling in {duration(seconds)}")
        return Finish(answer.seconds or seconds, energy, answer.finished)

    return isolated(work, (RIVAL_SECONDS + 2 * GRACE) * patience)


def _ours(case: Case, size: float, target: Finish, settings: Settings) -> Finish:
    """We get as long as the rival took, or the case's limit if that is longer."""
    limit = max(case.limit * settings.patience, target.seconds)
    options = {"time_limit": limit, "callback": lambda now: target.is_met(now.energy)}

    def work() -> Finish:
        _warm_allocator()
        problem = case.generate(size)
        seconds, result = timed(
            lambda: problem.build().solve(threads=settings.threads, **options, **case.options)
        )
        assert target.is_met(result.lower_bound), "the rival's energy is below our bound"
        return Finish(seconds, problem.build().energy(result.labels))

    timeout = limit + GRACE * settings.patience
    try:
        return isolated(work, timeout)
    except NoResultError as error:
        print(f"hypermrf: {error}", file=sys.stderr)
        return Finish(timeout, math.inf)


def _row(case: Case, settings: Settings) -> Cells:
    size, races, failures = settings.scale, [], []
    for rival in case.rivals if settings.rivals == "all" else case.strongest:
        try:
            theirs = _theirs(rival, case.generate, size, settings.patience)
        except NoResultError as error:
            failures.append(f"{rival.name}: {error}")
            print(failures[-1], file=sys.stderr)
            continue
        ours = _ours(case, size, theirs, settings)
        reached = theirs.is_met(ours.energy)
        speed = Speed(rival.name, theirs.seconds, ours.seconds, reached, theirs.finished)
        races.append((speed, theirs, ours))
    if not races:
        raise NoResultError("; ".join(failures))
    (speed, theirs, ours), *others = sorted(races, key=lambda race: race[0].value)
    yield from (speed.rival, duration(theirs.seconds), report.energy(theirs.energy))
    yield from (duration(ours.seconds), report.energy(ours.energy), speed)
    if settings.rivals == "all":
        beaten = [f"{each.rival}: {duration(each.theirs)}, {each}" for each, _, _ in others]
        yield "; ".join(beaten + failures)


def table(group: str, cases: dict[str, Case], settings: Settings) -> Table:
    return Table(
        f"{group}-races",
        "The time to build the model and reach the rival's final energy. "
        "The rival shown is the one against which our speed is lowest. PGMax is timed "
        "only for its iterations up to its best labelling, without building or JIT compilation. "
        '"PyMaxflow expansion" is the suite\'s own, on graphs that NumPy builds.',
        "Case|Rival|Its time|Its energy|Time|Energy|Speed"
        + "|Other rivals" * (settings.rivals == "all"),
        {name: partial(_row, case, settings) for name, case in cases.items()},
    )
