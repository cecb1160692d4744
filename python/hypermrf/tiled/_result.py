"""What a tiled solve returns."""

from __future__ import annotations

import math

import dask.array as da
import numpy as np

from .. import result
from ..report import Row


class Result(result.Result):
    """As `hypermrf.Result`, with one entry of the history for each round.

    Attributes:
        labels: A Dask array, whose chunks stay with the workers while it lives.
        task_work: The counted work of each task that ran the engine, stage by stage. The tasks of
            one stage do not wait for each other, so this tells what more workers would gain.
    """

    labels: da.Array

    def __init__(
        self,
        labels: da.Array,
        status: result.Status,
        history: list[result.Progress],
        task_work: list[tuple[str, list[int]]],
        floor: float,
    ) -> None:
        self.labels, self.status, self.min_marginals = labels, status, None
        self.energy, self.lower_bound = history[-1].energy, history[-1].lower_bound
        self._rows = np.array([entry[1:] for entry in history])
        self.task_work = task_work
        energies = [entry.energy for entry in history if entry.energy < math.inf] or [0.0]
        raised = self.lower_bound - floor if math.isfinite(self.lower_bound) else 0.0
        gains = {"tiles": (energies[0] - energies[-1], raised)}
        rows: list[Row] = []
        for name in dict(task_work):
            rounds = [works for stage, works in task_work if stage == name and works]
            work = sum(map(len, rounds)), sum(map(sum, rounds)), sum(map(max, rounds))
            rows.append((0, name, *work, *gains.get(name, (0.0, 0.0))))
        lines = [f"{'stage':<8}{'tasks':>8}{'work':>12}{'energy gain':>14}{'bound gain':>14}"]
        lines += ["{1:<8}{2:>8}{3:>12.3g}{5:>14.6g}{6:>14.6g}".format(*row) for row in rows]
        self._report = "\n".join(lines), [], rows
