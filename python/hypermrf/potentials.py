"""What a clique costs. `Model.add` says where the cliques are.

Each potential names the trailing axes of its arrays. Any axes before them, written `cliques...`,
run over the cliques and broadcast as in NumPy. `inf` forbids.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ._arrays import floats, integers, narrow_floats
from ._core import learn_patterns
from ._scalars import amount, count, limit

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from numpy.typing import ArrayLike, NDArray


class Potential:
    """The base of all potentials. The model copies their arrays when they are added.

    It cannot be subclassed, since costs are computed in compiled code: state your own with `Table`
    or `Patterns`. A subclass of one of those, or of any other potential, can compute its arguments.
    """

    # The name under which the extension knows the potential.
    _kind: ClassVar[str]

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if not hasattr(cls, "_kind"):
            raise TypeError(
                "Potential cannot be subclassed, since costs are computed in compiled code; "
                "state your own costs with Table or Patterns"
            )

    def __init__(self) -> None:
        raise TypeError("Potential is only a base class; use Potts, Table or the like")

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={_brief(value)}" for name, value in vars(self).items())
        return f"{type(self).__name__}({arguments})"


def _brief(value: object) -> str:
    if not isinstance(value, np.ndarray):
        return repr(value)
    return repr(value.tolist()) if value.size <= 8 else f"<shape {value.shape}>"


class Potts(Potential):
    """Nothing if all nodes of the clique, usually two, agree; else `penalty[cliques...]`.

    With `by_value`, nodes agree if their labels stand for the same value, so that each node can
    have its own few labels out of thousands. It compares vectors if the model has only those.
    """

    _kind = "Potts"
    penalty: NDArray[np.float64]
    by_value: bool = False

    def __init__(self, penalty: ArrayLike, by_value: bool = False) -> None:
        self.penalty = floats("penalty", penalty)
        if by_value:
            self.by_value = True


class Table(Potential):
    """Any cost: `costs[cliques..., label, ..., label]`, with one label axis per member."""

    _kind = "Table"
    costs: NDArray[np.floating[Any]]

    def __init__(self, costs: ArrayLike) -> None:
        self.costs = narrow_floats("costs", costs)


class Patterns(Potential):
    """`costs[cliques..., p]` if the clique's labels are `patterns[p]`; else `default[cliques...]`.

    `patterns` has shape `(patterns, members)` or `(patterns, window...)`. Memory and time follow
    the number of patterns. A pattern may cost more than the default.
    """

    _kind = "Patterns"
    patterns: NDArray[np.int64]
    costs: NDArray[np.float64]
    default: NDArray[np.float64]

    def __init__(self, patterns: ArrayLike, costs: ArrayLike, default: ArrayLike) -> None:
        self.patterns = integers("patterns", patterns)
        self.costs = floats("costs", costs)
        self.default = floats("default", default)

    @classmethod
    def from_examples(
        cls, examples: Iterable[ArrayLike], window: Sequence[int], *, max_patterns: int = 1000
    ) -> Patterns:
        """Learns an exemplar prior from labellings, such as clean masks, of any sizes.

        Each of the commonest fragments costs minus the log of its frequency, divided by its
        number of nodes, since as many windows hold each node. Any other fragment costs as if it
        were half as common as the rarest of those. Add the prior with the same `window`.
        """
        if np.ndim(window) != 1:
            raise ValueError(f"window: expected a size for each axis, but got {window!r}")
        labellings = [integers("examples", example) for example in examples]
        sizes = [count("window", size, least=1) for size in window]
        return cls(*learn_patterns(labellings, sizes, count("max_patterns", max_patterns, least=1)))


class PnPotts(Potential):
    """`costs[cliques..., l]` if all nodes take label `l`; else `default[cliques...]`."""

    _kind = "PnPotts"
    costs: NDArray[np.float64]
    default: NDArray[np.float64]

    def __init__(self, costs: ArrayLike, default: ArrayLike) -> None:
        self.costs = floats("costs", costs)
        self.default = floats("default", default)


class RobustPnPotts(Potential):
    """`PnPotts` that forgives a few dissenting nodes (Kohli, Ladický and Torr, 2008).

    With `k` nodes not at label `l`, the clique may pay
    `costs[l] + (default - costs[l]) * k / truncation`. It pays the least of this over all labels,
    and never more than `default`.
    """

    _kind = "RobustPnPotts"
    costs: NDArray[np.float64]
    default: NDArray[np.float64]
    truncation: NDArray[np.float64]

    def __init__(self, costs: ArrayLike, default: ArrayLike, truncation: ArrayLike) -> None:
        self.costs = floats("costs", costs)
        self.default = floats("default", default)
        self.truncation = floats("truncation", truncation)


class Cardinality(Potential):
    """`costs[cliques..., k]`, where `k` of the clique's nodes take `label`.

    The last axis needs an entry for each count from 0 to the size of the largest clique.
    """

    _kind = "Cardinality"
    costs: NDArray[np.float64]
    label: int

    def __init__(self, costs: ArrayLike, label: int = 1) -> None:
        self.costs = floats("costs", costs)
        self.label = count("label", label)


class PiecewisePolynomial(Potential):
    """Nothing if the clique's values lie on a polynomial of `degree`; else `penalty[cliques...]`.

    Cliques have `degree + 2` nodes. A step between neighbours above `max_step` also pays the
    penalty. Both tests allow for rounding in the values. This is equation 12 of the paper.
    """

    _kind = "PiecewisePolynomial"
    degree: int
    penalty: NDArray[np.float64]
    max_step: float | None

    def __init__(self, degree: int, penalty: ArrayLike, max_step: float | None = None) -> None:
        self.degree = count("degree", degree)
        self.penalty = floats("penalty", penalty)
        self.max_step = limit("max_step", max_step)


class TruncatedFilter(Potential):
    """`min(scale * abs(filter @ values), cap)`, or `cap` if a step is above `max_step`.

    `[1, -1]` gives the truncated linear pairwise term, and `[1, -2, 1]` a second-order prior.
    `cap` and `scale` have shape `(cliques...)`. This is equation 13 of the paper.
    """

    _kind = "TruncatedFilter"
    filter: NDArray[np.float64]
    cap: NDArray[np.float64]
    scale: NDArray[np.float64]
    max_step: float | None

    def __init__(
        self,
        filter: ArrayLike,
        cap: ArrayLike,
        scale: ArrayLike = 1.0,
        max_step: float | None = None,
    ) -> None:
        self.filter = floats("filter", filter)
        self.cap = floats("cap", cap)
        self.scale = floats("scale", scale)
        self.max_step = limit("max_step", max_step)


class Distance(Potential):
    """`min(scale * sum(abs(v[p] - v[q]) ** power), cap)` for a pair of nodes.

    `v` is the vector of a node's label, or its value if the model has no vectors. `scale` and `cap`
    have shape `(cliques...)`.
    """

    _kind = "Distance"
    scale: NDArray[np.float64]
    cap: NDArray[np.float64]
    power: float

    def __init__(self, scale: ArrayLike, cap: ArrayLike = np.inf, power: float = 1) -> None:
        self.scale = floats("scale", scale)
        self.cap = floats("cap", cap)
        self.power = amount("power", power)


class Seam(Potential):
    """The cost of a photomontage, where `v[node, label]` is a source image's colour at a node.

    A pair with labels `a != b` pays `penalty`, and `min(scale * norm(v[n, a] - v[n, b]), cap)` at
    each of its two nodes `n`. `v` is the model's vectors, or else its values. The arguments have
    shape `(cliques...)`.
    """

    _kind = "Seam"
    scale: NDArray[np.float64]
    cap: NDArray[np.float64]
    penalty: NDArray[np.float64]

    def __init__(
        self, scale: ArrayLike = 1.0, cap: ArrayLike = np.inf, penalty: ArrayLike = 0.0
    ) -> None:
        self.scale = floats("scale", scale)
        self.cap = floats("cap", cap)
        self.penalty = floats("penalty", penalty)


class LabelCosts(Potential):
    """`costs[cliques..., l]`, once, for each label `l` that any node of the clique takes."""

    _kind = "LabelCosts"
    costs: NDArray[np.float64]

    def __init__(self, costs: ArrayLike) -> None:
        self.costs = floats("costs", costs)


class AllDifferent(Potential):
    """Forbids any two nodes of the clique to take the same label, other than `free`."""

    _kind = "AllDifferent"
    free: int | None

    def __init__(self, free: int | None = None) -> None:
        self.free = None if free is None else count("free", free)
