"""Shows what each method is worth, by switching it off on the models on which it runs.

    make ablate                              every method, on the models of the regression check
    make ablate ARGS="core annealing"        these methods
    make ablate ARGS="--files a.wcsp b.uai"  on model files instead

Each line is a model that lost or gained. The solve without the method must reach the energy and
bound of the solve with it, as in the regression check. Work is counted, so load does not matter.
"""

import argparse
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from measure import NoResultError
from regress import Figures, faults, measure, record
from regress_models import MODELS, Prepare

import hypermrf

# Less than this change in the work is chance.
NOTABLE = 1.25


def without(method: str, prepare: Prepare) -> Prepare:
    def switched_off():
        # Each measurement has a process of its own, which reads this at its first solve.
        os.environ["HYPERMRF_WITHOUT"] = method
        return prepare()

    return switched_off


def changes(method: str, usual: dict[str, tuple[Prepare, Figures]]) -> Iterator[str]:
    for name, (prepare, figures) in usual.items():
        if method not in figures.methods:
            continue
        try:
            found = measure(without(method, prepare), figures.energy, figures.bound)
        except NoResultError as error:
            yield f"{name}: {error}"
            continue
        missed = [what for what in faults(found, figures) if what in ("energy", "bound")]
        ratio = found.work / figures.work
        if missed:
            yield f"{name}: misses the {' and the '.join(missed)}"
        elif not 1 / NOTABLE < ratio < NOTABLE:
            yield f"{name}: {ratio:.2g}x the work"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("methods", nargs="*", help="names from a solve's report (default: all)")
    parser.add_argument("--files", nargs="+", type=lambda name: Path(name).resolve(), default=[])
    arguments = parser.parse_args()
    files = {path.name: lambda path=path: partial(hypermrf.read, path) for path in arguments.files}
    usual = {name: (prepare, record(prepare)) for name, prepare in (files or MODELS).items()}
    ran = {method for _, figures in usual.values() for method in figures.methods}
    for method in arguments.methods or sorted(ran):
        lines = list(changes(method, usual)) or ["no change" if method in ran else "never ran"]
        print(f"Without {method}", *lines, sep="\n    ", flush=True)


if __name__ == "__main__":
    main()
