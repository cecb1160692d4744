"""Probabilities, samples, rankings and learned factors."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Literal

import numpy as np

from . import _core
from ._arrays import narrow_integers
from ._scalars import count, count_limit, limit
from .model import Model
from .result import Result

if TYPE_CHECKING:
    from collections.abc import Iterable

    from numpy.typing import ArrayLike, NDArray

Accuracy = Literal["exact", "approximate"]


class ApproximationWarning(UserWarning):
    """Samples come from Markov chains, so they are neither exact nor independent."""


class Marginals:
    """The distribution `p(x) = exp(-energy(x)) / Z`, node by node.

    Attributes:
        probabilities: Of each label of each node, in the shape of the unary costs. A masked node
            has label 0 for certain.
        log_z: The natural logarithm of `Z`, or an estimate of it.
        log_z_bounds: A lower and an upper bound on it, which hold whatever the status.
        energies: The expectation of `Model.energies`.
        status: `"exact"` if all these are, up to rounding; else `"approximate"`.
    """

    probabilities: NDArray[np.float64]
    log_z: float
    log_z_bounds: tuple[float, float]
    energies: NDArray[np.float64]
    status: Accuracy

    def __init__(self, found: _core.Marginals) -> None:
        self.probabilities, self.energies = found.take_probabilities(), np.array(found.energies)
        self.log_z, self.log_z_bounds, self.status = found.log_z, found.log_z_bounds, found.status

    def __repr__(self) -> str:
        bounds = "" if self.status == "exact" else " in [{:.6g}, {:.6g}]".format(*self.log_z_bounds)
        return (
            f"<Marginals {self.status}: log Z {self.log_z:.10g}{bounds}, "
            f"probabilities {self.probabilities.shape}>"
        )


def query(time_limit: float | None, seed: int, threads: int | None) -> _core.Query:
    return _core.Query(
        limit("time_limit", time_limit), count("seed", seed), count_limit("threads", threads)
    )


def sample(model: _core.Model, wanted: int, query: _core.Query) -> NDArray[np.int32]:
    found = query.sample(model, count("count", wanted))
    if found.status != "exact":
        message = "these samples come from Markov chains, so they are neither exact nor independent"
        warnings.warn(message, ApproximationWarning, stacklevel=3)
    return found.take_labels()


def best(model: _core.Model, wanted: int, min_difference: int, query: _core.Query) -> list[Result]:
    min_difference = count("min_difference", min_difference, least=1)
    return [Result(each) for each in query.best(model, count("count", wanted), min_difference)]


def fit(
    examples: Iterable[tuple[Model, ArrayLike]],
    *,
    time_limit: float | None = None,
    threads: int | None = None,
) -> NDArray[np.float64]:
    """Learns a factor for each entry of `Model.energies`, to be applied by `Model.scaled`.

    The factors are positive, and make the true labellings as likely as they can. Where a model is
    too wide for quick exact marginals, each node's label is made likely given all others instead.
    If the examples are clearly no samples of the resulting model, the factors are then tuned so
    that `solve` gets the fewest labels wrong.

    Args:
        examples: Pairs of a model and its true labelling. The models may differ in size, but must
            have been built by the same number of calls.
        time_limit: Return the best factors so far after this many seconds.
        threads: By default one per core.
    """
    pairs = []
    for example in examples:
        match example:
            case (Model() as model, truth):
                pairs.append((model._core, narrow_integers("examples", truth)))
            case _:
                raise TypeError(f"examples: expected (model, labels) pairs, but got {example!r}")
    return np.array(query(time_limit, 0, threads).fit(pairs))
