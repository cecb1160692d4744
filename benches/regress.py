"""Checks that no model takes more work or memory than benches/regress.tsv records.

    make regress                       all models, in a few minutes
    make regress ARGS=--quick          those that take under a second, as CI does
    make regress ARGS="--record NAME"  after a gain, or a loss that is worth it

A default solve must reach each recorded energy and bound before it stops. Work is counted, so a
busy or slow machine gives the same figures. Memory is the peak above that of the input arrays.
"""

import argparse
import csv
import math
import sys
from pathlib import Path
from typing import NamedTuple

from measure import NoResultError, isolated, peak
from regress_models import MODELS, Prepare

RECORDS = Path(__file__).with_suffix(".tsv")
# Vectors of another width round in another order, which can cost a solve one more step.
MORE_WORK, MORE_MEMORY, SPARE_MEGABYTES = 1.5, 1.25, 12
# For the same reason, targets lie short of where the recorded solve ended, by these shares of its
# gap and of its energy.
SHORT_OF_GAP, SHORT_OF_ENERGY = 0.5, 1e-7
QUICK_WORK = 1e9
PATIENCE = 600


class Figures(NamedTuple):
    energy: float
    bound: float
    work: float
    megabytes: float
    methods: tuple[str, ...] = ()  # Those that ran, which are not recorded.


def measure(prepare: Prepare, energy: float = -math.inf, bound: float = math.inf) -> Figures:
    """The figures of a solve that stops at `energy` and `bound`, or else by itself."""

    def solve() -> Figures:
        build, before = prepare(), peak()
        result = build().solve(
            threads=2, callback=lambda now: now.energy <= energy and now.lower_bound >= bound
        )
        report, memory = result.report, peak() - before
        methods = (*report, *(part for entry in report.values() for part in entry.parts))
        return Figures(result.energy, result.lower_bound, report.work, memory, methods)

    return isolated(solve, PATIENCE)


def record(prepare: Prepare) -> Figures:
    end = measure(prepare)
    slack = SHORT_OF_GAP * (end.energy - end.bound) + SHORT_OF_ENERGY * abs(end.energy)
    energy, bound = end.energy + slack, end.bound - slack
    return measure(prepare, energy, bound)._replace(energy=energy, bound=bound)


def faults(found: Figures, recorded: Figures) -> list[str]:
    holds = {
        "energy": found.energy <= recorded.energy,
        "bound": found.bound >= recorded.bound,
        "work": found.work <= MORE_WORK * recorded.work,
        "memory": found.megabytes <= MORE_MEMORY * recorded.megabytes + SPARE_MEGABYTES,
    }
    return [what for what, is_fine in holds.items() if not is_fine]


def check(name: str, recorded: Figures) -> bool:
    try:
        found = measure(MODELS[name], recorded.energy, recorded.bound)
    except NoResultError as error:
        print(f"{name:28} {error}", flush=True)
        return False
    worse = faults(found, recorded)
    print(
        f"{name:28} work {found.work / recorded.work:5.2f}x, {found.megabytes:4.0f} MB against "
        f"{recorded.megabytes:4.0f}{'  WORSE: ' + ', '.join(worse) if worse else ''}",
        flush=True,
    )
    return not worse


def load() -> dict[str, Figures]:
    with RECORDS.open(newline="") as file:
        _, *rows = csv.reader(file, delimiter="\t")
    return {name: Figures(*map(float, figures)) for name, *figures in rows}


def save(records: dict[str, Figures]) -> None:
    with RECORDS.open("w", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(["model", *Figures._fields[:4]])
        for name in filter(records.__contains__, MODELS):
            energy, bound, work, megabytes, _ = records[name]
            writer.writerow([name, energy, bound, round(work), round(megabytes)])


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", nargs="*", help="those whose name contains one of these")
    parser.add_argument("--quick", action="store_true", help="only the models of little work")
    parser.add_argument("--record", action="store_true", help="store the figures of this build")
    arguments, records = parser.parse_args(), load()
    names = [name for name in MODELS if any(part in name for part in arguments.models or [""])]
    if arguments.quick:
        names = [name for name in names if records[name].work <= QUICK_WORK]
    if not names:
        parser.error("no model has such a name")
    if not arguments.record:
        return int(not all([check(name, records[name]) for name in names]))  # noqa: C419
    for name in names:
        records[name] = record(MODELS[name])
        print(name, *records[name][:4], flush=True)
        save(records)
    return 0


if __name__ == "__main__":
    sys.exit(main())
