"""What a solve ran, and what each part of it gained."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

Row = tuple[int, str, int, int, int, float, float]


class Entry(NamedTuple):
    """The work and the gains of one subsolver.

    Attributes:
        steps: How many steps it was given.
        work: Counted work, in units of about a nanosecond on one core. The count does not depend on
            the clock, the processor or the number of threads.
        span: The work on its critical path, which threads cannot share. Only the methods on chains
            count it; the others give all their work.
        energy_gain: How far it lowered the energy, from the first feasible labelling on.
        bound_gain: How far it raised the bound.
        parts: The methods that it ran in turn, by name. Their work is part of its own.
    """

    steps: int
    work: int
    span: int
    energy_gain: float
    bound_gain: float
    parts: dict[str, Entry]


class Report(Mapping[str, Entry]):
    """The entry of each subsolver that ran, by name. It prints as a table.

    Attributes:
        presolve: The presolve rules that changed the model, in order.
    """

    def __init__(self, table: str, presolve: list[str], rows: list[Row]) -> None:
        self._table, self.presolve = table, presolve
        self._entries: dict[str, Entry] = {}
        levels = [self._entries]
        for depth, name, steps, work, span, energy_gain, bound_gain in rows:
            levels[depth][name] = entry = Entry(steps, work, span, energy_gain, bound_gain, {})
            levels[depth + 1 :] = [entry.parts]

    @property
    def work(self) -> int:
        """The counted work of all subsolvers."""
        return sum(entry.work for entry in self.values())

    def __getitem__(self, name: str) -> Entry:
        return self._entries[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return self._table
