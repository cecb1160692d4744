"""What a solve returns."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

from ._scalars import gap

if TYPE_CHECKING:
    import numpy as np
    from matplotlib.axes import Axes
    from numpy.typing import NDArray

    from ._core import Solution
    from .report import Report

Status = Literal[
    "optimal", "infeasible", "converged", "none_found", "time_limit", "iteration_limit", "stopped"
]


class Progress(NamedTuple):
    """The best energy and bound after an iteration, counted from 1."""

    iteration: int
    seconds: float
    energy: float
    lower_bound: float

    @property
    def gap(self) -> float:
        """`energy - lower_bound`, or 0 if both are infinite."""
        return gap(self.energy, self.lower_bound)


class Result:
    """A labelling, with a certificate of how near optimal it is.

    Attributes:
        labels: The best labelling found, in the shape of the model.
        energy: Its energy; `inf` if no feasible labelling was found.
        lower_bound: No labelling has less energy.
        status: Why the solve ended. `"optimal"` and `"infeasible"` are proved.
        min_marginals: On request, how far the relaxation's bound rises when a node is held at
            each label, less the least such rise at that node. They are not probabilities.
    """

    labels: NDArray[np.int32]
    energy: float
    lower_bound: float
    status: Status
    # Seconds, energy and bound. A million objects would delay the answer to Ctrl-C.
    _rows: NDArray[np.float64]
    min_marginals: NDArray[np.float64] | None

    def __init__(self, solution: Solution) -> None:
        self.energy, self.lower_bound = solution.energy, solution.lower_bound
        self.status = solution.status
        self.labels, self._rows, self.min_marginals = solution.take_arrays()
        self._report = solution.report, *solution.report_rows()

    @property
    def gap(self) -> float:
        """`energy - lower_bound`, or 0 if both are infinite."""
        return gap(self.energy, self.lower_bound)

    @cached_property
    def history(self) -> list[Progress]:
        """One entry per iteration."""
        return [Progress(number, *row) for number, row in enumerate(self._rows.tolist(), start=1)]

    @cached_property
    def report(self) -> Report:
        """What ran, the work that it got and what it gained. It prints as a table."""
        from .report import Report

        return Report(*self._report)

    def plot(self, axes: Axes | None = None) -> Axes:
        """Draws the energy and the bound against time, on new axes unless some are given."""
        from ._extras import require

        if axes is None:
            _, axes = require("matplotlib.pyplot", extra="plot").subplots()
        seconds, energies, bounds = self._rows.T
        for name, curve in [("energy", energies), ("lower bound", bounds)]:
            axes.step(seconds, curve, where="post", marker="o", markevery=[-1], label=name)
        axes.set(xlabel="seconds", ylabel="energy", title=f"{self.status}, gap {self.gap:.3g}")
        axes.legend()
        return axes

    def __repr__(self) -> str:
        return (
            f"<Result {self.status}: energy {self.energy:.10g}, bound {self.lower_bound:.10g}, "
            f"gap {self.gap:.3g}, {len(self._rows)} iterations, labels {self.labels.shape}>"
        )
