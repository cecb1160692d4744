"""Times hypermrf beside its rivals, and prints Markdown tables. Needs Linux or macOS.

    make bench
    make bench ARGS=jobs
    make bench ARGS="large/ scaling --no-rivals --plot gaps.png"
    make bench ARGS="features-races/Potts --all-rivals"
    make bench ARGS="models --data FOLDER"

Each measurement has a process of its own. Peak memory is that process's, with the input arrays.
Growth is the time for ten times the nodes, divided by the row's. A slow or large row is compared
with a tenth of its nodes instead. PGMax may use every core, and the other rivals use one.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import cases
from measure import Settings
from report import Curves, Report, Table, plot
from tables import crate, files, model_files, operations, races, scaling, solving, tiny


def tables(settings: Settings, data: Path | None, curves: Curves) -> Iterator[Table]:
    yield tiny.table(settings)
    yield operations.table(settings)
    for name, group in cases.GROUPS.items():
        yield solving.table(name, group, settings, curves)
        if settings.rivals != "none":
            yield races.table(name, group, settings)
    yield scaling.table(settings)
    yield crate.table(settings)
    yield files.reading_table(settings)
    yield files.command_table(settings)
    if data:
        yield from model_files.tables(data, settings)


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("rows", nargs="*", help="run the rows whose TABLE/ROW contains one of these (default: all)")
    add("--skip", nargs="+", default=[], metavar="TEXT", help="leave out the rows that contain one")
    add("--list", action="store_true", help="print the rows' names and run nothing")
    add("--data", type=Path, metavar="FOLDER", help="adds the files of FOLDER/models/reference.tsv")
    add("--scale", type=float, default=1.0, help="multiplies the numbers of nodes and of calls")
    add("--patience", type=float, default=1.0, help="multiplies the time limits")
    add("--threads", type=int, default=2, help="(default: %(default)s)")
    add("--output", type=Path, metavar="FILE", help="also append each row to this file")
    add("--plot", type=Path, metavar="FILE", help="save the solves' gap against time")
    choice = parser.add_mutually_exclusive_group()
    for rivals, flag, text in [
        ("all", "--all-rivals", "race all that can express a case, not only the strongest"),
        ("none", "--no-rivals", "run no rival or baseline, except on the model files"),
    ]:
        choice.add_argument(flag, dest="rivals", action="store_const", const=rivals, help=text)
    parser.set_defaults(rivals="strongest")
    return parser


def selected(table: Table, asked: argparse.Namespace) -> list[str]:
    def matches(name: str, texts: list[str]) -> bool:
        return any(text in f"{table.name}/{name}" for text in texts)

    everything = not asked.rows or table.name == "totals"
    names = [name for name in table.rows if everything or matches(name, asked.rows)]
    return [name for name in names if not matches(name, asked.skip)]


def show(lines: Iterator[str], output: Path | None) -> None:
    for line in lines:
        print(line, flush=True)
        if output:
            with output.open("a") as file:
                print(line, file=file)


def main() -> None:
    asked = parser().parse_args()
    settings = Settings(asked.scale, asked.patience, asked.threads, asked.rivals)
    curves: Curves = {}
    report, found = Report(), False
    for table in tables(settings, asked.data, curves):
        names = selected(table, asked)
        found |= bool(names)
        if asked.list:
            sys.stdout.writelines(f"{table.name}/{name}\n" for name in names)
        elif names:
            show(report.markdown(table, names), asked.output)
    if not found:
        sys.exit("No row matches; see --list. The model files need --data.")
    if report.speeds:
        shortfalls = report.shortfalls()
        show(report.markdown(shortfalls, shortfalls.rows), asked.output)
    if asked.plot and curves:
        plot(curves, asked.plot)


if __name__ == "__main__":
    main()
