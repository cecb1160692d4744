"""The energy to minimise."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal
from weakref import WeakKeyDictionary

import numpy as np

from . import _core, potentials
from ._arrays import (
    booleans,
    distances,
    floats,
    integers,
    narrow_floats,
    narrow_integers,
    pixels,
    scores,
)
from ._scalars import amount, count, count_limit, limit
from .potentials import Potential
from .result import Progress, Result

# What only some methods need is imported there: a small solve takes less time than one import.
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from os import PathLike

    from numpy.typing import ArrayLike, NDArray

    from .inference import Marginals

Method = Literal["auto", "subgradient", "min_marginals"]
Decomposition = Literal["auto", "strips", "cliques"]


class Model:
    """An energy to minimise: a cost for each label of each node, plus terms over cliques.

    Args:
        unary: Costs of shape `(nodes..., labels)`: a signal, an image, a volume or a plain list of
            nodes. `inf` forbids a label. The array is copied.
        values: The number that each label stands for in filters, of shape `(labels,)` or
            `(nodes..., labels)`. The default is the label's index.
        vectors: The vector that each label stands for in `Distance` and `Seam`, of shape
            `(labels, dims)` or `(nodes..., labels, dims)`.
        mask: False at nodes to leave out, with every clique that holds one; a segment or a count
            only loses those nodes. They get label 0, and their costs and values may be anything.
        label_counts: How many of the labels each node has, where that differs.
        batch_axes: How many of the first axes number separate images. No clique crosses them, and
            windows and offsets speak of the other axes.
    """

    # The latest result's multipliers, which are freed with it.
    _solvers: WeakKeyDictionary[Result, _core.Solver] | None = None

    def __init__(
        self,
        unary: ArrayLike,
        values: ArrayLike | None = None,
        *,
        vectors: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        label_counts: ArrayLike | None = None,
        batch_axes: int = 0,
    ) -> None:
        self._core = _core.Model(
            narrow_floats("unary", unary),
            None if values is None else floats("values", values),
            None if mask is None else booleans("mask", mask),
            None if label_counts is None else narrow_integers("label_counts", label_counts),
            count("batch_axes", batch_axes),
        )
        if vectors is not None:
            self._core.set_vectors(narrow_floats("vectors", vectors))

    @classmethod
    def from_probabilities(
        cls,
        probabilities: ArrayLike,
        *,
        channel_axis: int | None,
        least: float = 1e-6,
        mask: ArrayLike | None = None,
        batch_axes: int | None = None,
    ) -> Model:
        """A model whose unary costs are `-log(probabilities)`.

        Args:
            probabilities: One per node and label, such as a network's softmax.
            channel_axis: The axis of the labels: 0 for first, -1 for last. Axes before an inner
                one, as in `(N, C, H, W)`, are a batch. `None` means one sigmoid map, of label 1.
            least: Each probability is raised to this share of its node's greatest, since networks
                round small ones to 0. Pass 0 to forbid those labels.
            mask: As for `Model`.
            batch_axes: As for `Model`, where `channel_axis` does not tell.
        """
        given = scores("probabilities", probabilities, False, channel_axis, batch_axes)
        kept = None if mask is None else booleans("mask", mask)
        return cls._wrap(_core.from_scores(given, amount("least", least), kept))

    @classmethod
    def from_logits(
        cls,
        logits: ArrayLike,
        *,
        channel_axis: int | None,
        mask: ArrayLike | None = None,
        batch_axes: int | None = None,
    ) -> Model:
        """A model whose unary costs are `-logits`; see `from_probabilities`."""
        given = scores("logits", logits, True, channel_axis, batch_axes)
        kept = None if mask is None else booleans("mask", mask)
        return cls._wrap(_core.from_scores(given, 0.0, kept))

    @classmethod
    def from_proposals(
        cls, proposals: ArrayLike, costs: ArrayLike, *, mask: ArrayLike | None = None
    ) -> Model:
        """A model in which label `k` stands for the value map `proposals[k]`, at `costs[k]`.

        Add a prior on the values, such as `TruncatedFilter`, and call `fuse`. Maps with one more
        axis than the costs, such as flow fields, hold vectors, whose prior is `Distance`.
        """
        values, unary = narrow_floats("proposals", proposals), narrow_floats("costs", costs)
        if values.ndim < 2:
            raise ValueError(f"proposals: expected a list of maps, but got shape {values.shape}")
        if unary.shape == values.shape[:-1] and unary.ndim > 1:
            return cls(np.moveaxis(unary, 0, -1), vectors=np.moveaxis(values, 0, -2), mask=mask)
        if unary.shape != values.shape:
            raise ValueError(f"costs: expected shape {values.shape}, but got {unary.shape}")
        return cls(np.moveaxis(unary, 0, -1), np.moveaxis(values, 0, -1), mask=mask)

    @classmethod
    def _wrap(cls, core: _core.Model) -> Model:
        model = cls.__new__(cls)
        model._core = core
        return model

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the nodes, and so of a labelling."""
        return tuple(self._core.shape())

    @property
    def batch_axes(self) -> int:
        """How many of the first axes of `shape` number separate images."""
        return self._core.batch_axes()

    @property
    def label_count(self) -> int:
        """The largest number of labels that a node has."""
        return self._core.label_count()

    @cached_property
    def names(self) -> list[str] | None:
        """The name of each node, if the model was read from a file that has names."""
        return self._core.names()

    @cached_property
    def label_names(self) -> list[list[str]] | None:
        """The names of each node's labels, wherever there are `names`."""
        return self._core.label_names()

    def add(
        self,
        potential: Potential,
        *,
        window: ArrayLike | None = None,
        offsets: ArrayLike | None = None,
        cliques: ArrayLike | None = None,
        segments: ArrayLike | None = None,
        weights: ArrayLike | None = None,
    ) -> Model:
        """Adds `potential` on each clique of one placement, and returns the model.

        Args:
            potential: What a clique costs.
            window: A tuple is a box at every position. An integer is a line of that length at
                every position, along every axis that is long enough.
            offsets: Members at these offsets from each other, such as `[(0, 0), (1, -1)]` for a
                diagonal, at every position of their bounding box.
            cliques: C-order node indices of shape `(cliques..., members)`, such as an edge list.
            segments: An id per node, with a clique for each id in rising order. Nodes with a
                negative id are in none.
            weights: Factors that broadcast over the cliques. Weight 0 removes a clique.
        """
        if not isinstance(potential, Potential):
            raise TypeError(f"potential: expected Potts, Table or the like, but got {potential!r}")
        if (window is None) + (offsets is None) + (cliques is None) + (segments is None) != 3:
            raise TypeError("add() needs exactly one of window=, offsets=, cliques= and segments=")
        weights = None if weights is None else floats("weights", weights)
        offered = {"window": window, "offsets": offsets, "cliques": cliques, "segments": segments}
        for name, where in offered.items():
            if where is not None:
                self._core.add(potential, name, integers(name, where), weights)
        return self

    def add_edges(
        self,
        image: ArrayLike | None = None,
        strength: float | None = None,
        *,
        diagonals: bool = False,
        spacing: ArrayLike | None = None,
    ) -> Model:
        """Adds a Potts term between neighbours that is weaker across the edges of `image`.

        Args:
            image: One number per node, or several on a first or last axis. Its scale makes no
                difference. Without one, all pairs pay the same.
            strength: What two like neighbours pay for different labels. By default it suits the
                unary costs, taken as log-probabilities: about 1 for noise among thin regions, and
                3 to 20 for a network's blobs.
            diagonals: Whether diagonal neighbours count too.
            spacing: The distance between neighbours along each axis. A pair's cost is divided by
                its distance, in units of the least.
        """
        _core.add_edges(self._core, _smoothing(image, strength, spacing), bool(diagonals))
        return self

    def add_patches(
        self,
        image: ArrayLike | None = None,
        strength: float | None = None,
        *,
        size: int = 3,
        spacing: ArrayLike | None = None,
    ) -> Model:
        """Adds a Pⁿ Potts term that asks each patch for one label, less so where `image` varies.

        Args:
            image: As for `add_edges`.
            strength: What an even patch pays for mixing labels. The default suits the unary costs.
            size: The side of a patch, along each axis that is long enough.
            spacing: As for `add_edges`. A patch has fewer nodes where they are further apart.
        """
        side = count("size", size, least=2)
        _core.add_patches(self._core, _smoothing(image, strength, spacing), side)
        return self

    def weigh_by_colour(self, image: ArrayLike, *, spacing: ArrayLike | None = None) -> Model:
        """Replaces the unary costs with those that `vision.refine` smooths, and returns the model.

        They are taken as log-probabilities, spread over their stride, and weighed by the colours
        of `image`. A forbidden label stays so. The arguments are as for `add_edges`.
        """
        _core.weigh_by_colour(self._core, pixels("image", image), distances(spacing))
        return self

    def set_unary(self, unary: ArrayLike) -> None:
        """Replaces the unary costs with others of the same shape."""
        self._core.set_unary(narrow_floats("unary", unary))

    def fix(self, labels: ArrayLike) -> None:
        """Fixes each node to `labels[node]`, or frees it where that is negative."""
        self._core.fix(integers("fixed", labels))

    def energy(self, labels: ArrayLike) -> float:
        """The energy of a labelling, summed in `float64`; `inf` if it is forbidden."""
        return self._core.energy(narrow_integers("labels", labels))

    def energies(self, labels: ArrayLike) -> NDArray[np.float64]:
        """The energy in shares: the unary's, then one for each call that added terms."""
        return np.array(_core.energies(self._core, narrow_integers("labels", labels)))

    def scaled(self, factors: ArrayLike) -> Model:
        """A copy in which each share of `energies` is multiplied by its factor."""
        return self._wrap(_core.scaled(self._core, floats("factors", factors).ravel().tolist()))

    def write(self, path: str | PathLike[str]) -> None:
        """Writes a `.LG` or `.wcsp` file, compressed if a further `.gz`, `.xz` or `.bz2` follows.

        `hypermrf.read` then gives every flattened labelling the same energy. A model that the
        format cannot hold is refused, and on any error an existing file is left as it was.
        """
        _core.write(self._core, path)

    def values_of(self, labels: ArrayLike) -> NDArray[np.float64]:
        """The number that each node's label stands for; its vector, if the model has only those."""
        return self._core.values_of(narrow_integers("labels", labels))

    def solve(
        self,
        *,
        method: Method = "auto",
        decomposition: Decomposition = "auto",
        time_limit: float | None = None,
        max_iterations: int | None = None,
        tolerance: float = 0.0,
        threads: int | None = None,
        init: Result | ArrayLike | None = None,
        callback: Callable[[Progress], object] | None = None,
        progress: bool = False,
        min_marginals: bool = False,
    ) -> Result:
        """Minimises the energy. With no limit, it stops at a proof or when progress has died.

        Args:
            method: `"auto"` uses whatever pays off. `"subgradient"` and `"min_marginals"` are the
                paper's two rules.
            decomposition: `"strips"` for rows and columns of windows, `"cliques"` for one slave
                per clique, or `"auto"`.
            time_limit: Keep improving for this many seconds, unless the optimum is proved first.
            max_iterations: Stop after this many entries of the history.
            tolerance: Stop once `gap <= tolerance * (energy - floor)`, where `floor` is the sum of
                every node's and every clique's least cost.
            threads: By default one per core. Only under a time limit does the result depend on it.
            init: A labelling or a result to start from; the answer is never worse. This model's
                latest result also brings its multipliers, which makes re-solving after
                `set_unary` or `fix` quick.
            callback: Called with a `Progress` after each iteration, and at least once a second.
                Returning true stops the solve.
            progress: Whether to show a progress bar.
            min_marginals: Whether to fill in `Result.min_marginals`.

        Raises:
            KeyboardInterrupt: On Ctrl-C, with the best so far as its `result` attribute.
        """
        time_limit = limit("time_limit", time_limit)
        max_iterations = count_limit("max_iterations", max_iterations)
        if callback is not None and not callable(callback):
            raise TypeError(f"callback: expected a function, but got {callback!r}")
        solver, kept, self._solvers = _core.Solver(), self._solvers, None
        if isinstance(init, Result):
            solver, init = kept.pop(init, solver) if kept else solver, init.labels
        del kept  # Old multipliers must not stay in memory beside the new ones.
        options = (
            method,
            decomposition,
            time_limit,
            max_iterations,
            amount("tolerance", tolerance),
            count_limit("threads", threads),
            None if init is None else narrow_integers("init", init),
            bool(min_marginals),
        )
        report = None if callback is None else lambda *now: callback(Progress(*now))
        if progress:
            from ._progress import with_bar

            solution = with_bar(
                lambda show: solver.solve(self._core, show, *options),
                report,
                time_limit,
                max_iterations,
            )
        else:
            solution = solver.solve(self._core, report, *options)
        result, raised = Result(solution), solution.raised
        if solver.is_used:
            self._solvers = WeakKeyDictionary({result: solver})
        if raised is None:
            return result
        if isinstance(raised, KeyboardInterrupt):
            raised.result = result  # type: ignore[attr-defined]
        raise raised

    def marginals(
        self, time_limit: float | None = None, *, seed: int = 0, threads: int | None = None
    ) -> Marginals:
        """Each label's probability, for `p(x)` proportional to `exp(-energy(x))`.

        Args:
            time_limit: Keep improving for this many seconds, unless the answer is exact first.
            seed: Seeds the Markov chains, where they are needed.
            threads: By default one per core. Only under a time limit does the result depend on it.

        Raises:
            ValueError: If every labelling is proved to be forbidden.
        """
        from .inference import Marginals, query

        return Marginals(query(time_limit, seed, threads).marginals(self._core))

    def sample(
        self,
        count: int,
        seed: int = 0,
        *,
        time_limit: float | None = None,
        threads: int | None = None,
    ) -> NDArray[np.int32]:
        """Draws labellings of shape `(count, nodes...)` from that distribution; see `marginals`.

        Warns:
            ApproximationWarning: Unless the samples are exact and independent.
        """
        from .inference import query, sample

        return sample(self._core, count, query(time_limit, seed, threads))

    def best(
        self,
        count: int,
        min_difference: int = 1,
        *,
        time_limit: float | None = None,
        threads: int | None = None,
    ) -> list[Result]:
        """Up to `count` labellings of finite energy, lowest first.

        Each result's bound and status are about the labellings that differ enough from those
        before it: `"optimal"` means that none of them has less energy.

        Args:
            count: How many are wanted.
            min_difference: Any two differ at this many nodes or more.
            time_limit: Return what there is after this many seconds.
            threads: As for `solve`.
        """
        from .inference import best, query

        return best(self._core, count, min_difference, query(time_limit, 0, threads))

    def fuse(self, candidates: Iterable[ArrayLike] | None = None, **options: Any) -> Result:
        """Lets each node choose among candidate labellings. The result is never worse than any.

        The bound and the status are about those choices, not about all labellings.

        Args:
            candidates: Labellings. By default, those in which all nodes agree: for a model made by
                `from_proposals`, its value maps.
            options: As for `solve`, without `init`.
        """
        if candidates is None:
            candidates = (np.broadcast_to(k, self.shape) for k in range(self.label_count))
        core, best = self._core.fusion([narrow_integers("candidates", each) for each in candidates])
        return self._wrap(core).solve(init=best, **options)

    def __getstate__(self) -> dict[str, Any]:
        # The arguments that rebuild the model, so that loading checks them like any others.
        return self._core.state()

    def __setstate__(self, state: dict[str, Any]) -> None:
        Model.__init__(self, **state["nodes"])
        for kind, arguments, placement in state["terms"]:
            self.add(getattr(potentials, kind)(**arguments), **placement)
        self._core.set_calls(state["calls"])
        if state["fixed"] is not None:
            self.fix(state["fixed"])
        if state["names"] is not None:
            self._core.set_names(*state["names"])
        self._core.add_constant(state["constant"])
        self._core.forbid_from(state["ceiling"])

    def __repr__(self) -> str:
        cliques: dict[str, int] = {}
        for name, number in self._core.terms():
            cliques[name] = cliques.get(name, 0) + number
        terms = ", ".join(f"{number:,} {name} cliques" for name, number in cliques.items())
        nodes = " x ".join(map(str, self.shape))
        return f"<Model: {nodes} nodes, {self.label_count} labels, {terms or 'no terms'}>"


def _smoothing(
    image: ArrayLike | None, strength: float | None, spacing: ArrayLike | None
) -> tuple[NDArray[Any] | None, float | None, list[float] | None]:
    guide = None if image is None else pixels("image", image)
    return guide, limit("strength", strength), distances(spacing)
