"""Generated problems. Costs are integers, so every rival is given exactly the same energy."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import hypermrf
from hypermrf.potentials import Potential

Shape = tuple[int, ...]


@dataclass
class Term:
    potential: Potential
    placement: str  # The keyword of `Model.add`.
    where: Any
    weights: np.ndarray | None = None  # One for each clique.


@dataclass
class Problem:
    unary: np.ndarray
    terms: list[Term]
    mask: np.ndarray | None = None
    values: np.ndarray | None = None
    vectors: np.ndarray | None = None

    def build(self) -> hypermrf.Model:
        model = hypermrf.Model(self.unary, self.values, vectors=self.vectors, mask=self.mask)
        for term in self.terms:
            model.add(term.potential, weights=term.weights, **{term.placement: term.where})
        return model

    def energy(self, labels: np.ndarray) -> float:
        """Of the labels of the nodes in the mask, in C order."""
        full = np.zeros(self.unary.shape[:-1], int)
        full[np.ones(full.shape, bool) if self.mask is None else self.mask] = np.ravel(labels)
        return self.build().energy(full)

    def without_mask(self) -> "Problem":
        """The same energy, on only the nodes in the mask."""
        if self.mask is None:
            return self
        kept = self.mask.ravel()
        number, terms = np.cumsum(kept) - 1, []
        for term in self.terms:
            scopes = self.scopes(term)
            whole = kept[scopes].all(1)
            weights = None if term.weights is None else term.weights.ravel()[whole]
            terms.append(Term(term.potential, "cliques", number[scopes[whole]], weights))
        return Problem(self.unary[self.mask], terms)

    def flat_unary(self, dtype: type) -> np.ndarray:
        return self.unary.reshape(-1, self.unary.shape[-1]).astype(dtype)

    def edges(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The pairwise terms' lower ends, higher ends and weights, a Potts penalty included."""
        pairs, weights = [], []
        for term in self.terms:
            if (scopes := self.scopes(term)).shape[1] == 2:
                weight = np.ones(len(scopes)) if term.weights is None else term.weights.ravel()
                pairs.append(np.sort(scopes))
                weights.append(weight * getattr(term.potential, "penalty", 1))
        low, high = np.concatenate(pairs).T.astype(np.int32, order="C")
        return low, high, np.concatenate(weights)

    def scopes(self, term: Term) -> np.ndarray:
        """The nodes of each clique, one to a row, mask aside. Segments must be of one size."""
        shape, where = self.unary.shape[:-1], term.where
        ids = np.arange(math.prod(shape), dtype=np.int32).reshape(shape)
        if term.placement == "cliques":
            scopes = where
        elif term.placement == "segments":
            scopes = np.argsort(where, axis=None).reshape(where.max() + 1, -1)
        elif term.placement == "offsets":
            corners = where - np.min(where, axis=0)
            boxes = sliding_window_view(ids, tuple(corners.max(0) + 1))
            scopes = boxes[(..., *corners.T)].reshape(-1, len(corners))
        elif isinstance(where, tuple):
            scopes = sliding_window_view(ids, where).reshape(-1, math.prod(where))
        else:
            lines = (sliding_window_view(ids, where, axis) for axis in range(ids.ndim))
            scopes = np.concatenate([line.reshape(-1, where) for line in lines])
        return scopes


Generator = Callable[[float], Problem]
"""Makes a problem with this multiple of its usual number of nodes."""


def resized(shape: Shape, size: float) -> Shape:
    return tuple(max(round(side * size ** (1 / len(shape))), 6) for side in shape)


def blocks(shape: Shape, labels: int, side: int = 16) -> np.ndarray:
    """A noisy classifier's costs for blocks of one label each."""
    random = np.random.default_rng(0)
    coarse = random.integers(labels, size=[-(-n // side) for n in shape], dtype=np.int16)
    truth = coarse[np.ix_(*(np.arange(n) // side for n in shape))]
    unary = random.standard_normal((*shape, labels), dtype=np.float32)
    unary *= 100
    for label in range(labels):
        unary[..., label] -= np.float32(200) * (truth == label)
    unary -= unary.min()
    return np.rint(unary, out=unary)


def waves(shape: Shape, labels: int) -> np.ndarray:
    """The truncated distance of each label from a noisy, smooth surface."""
    surface = np.mean([np.sin(axis / 20) for axis in np.indices(shape)], axis=0)
    noise = np.random.default_rng(0).normal(0, 0.03, shape)
    seen = np.rint(labels * (0.5 + 0.45 * surface + noise)).astype(np.float32)
    return np.minimum(np.abs(seen[..., None] - np.arange(labels, dtype=np.float32)), 80)


def grid(
    shape: Shape, labels: int, *terms: Term, unary: Callable[[Shape, int], np.ndarray] = blocks
) -> Generator:
    return lambda size: Problem(unary(resized(shape, size), labels), list(terms))


def window(potential: Potential, shape: int | Shape = 2) -> Term:
    return Term(potential, "window", shape)


def potts(penalty: float = 70) -> Term:
    return window(hypermrf.Potts(penalty))


def diagonal() -> Term:
    return Term(hypermrf.Potts(50), "offsets", [(0, 0), (1, -1)])


def patches(shape: Shape, penalty: float = 100) -> Term:
    return window(hypermrf.PnPotts(0, penalty), shape)


def metric(labels: int) -> Term:
    """A dense table that obeys the triangle inequality, as expansion moves need."""
    upper = np.triu(np.random.default_rng(0).integers(60, 120, (labels, labels)), 1)
    return window(hypermrf.Table(upper + upper.T))


def patterns(count: int) -> Term:
    """Random 3x3 patterns of four labels; the first four are uniform, and cost nothing."""
    uniform = np.arange(4) * (4**9 - 1) // 3
    others = np.random.default_rng(0).permutation(np.setdiff1d(np.arange(4**9), uniform))
    digits = np.r_[uniform, others][:count, None] // 4 ** np.arange(9) % 4
    return window(hypermrf.Patterns(digits, 150 * (np.arange(count) >= 4), 200), (3, 3))


def mesh(size: float) -> Problem:
    """A triangulated square whose nodes are numbered at random."""
    square = grid((1000, 1000), 5, potts(), diagonal())(size)
    unary = square.unary.reshape(-1, 5)
    order = np.random.default_rng(0).permutation(len(unary))
    edges = np.argsort(order)[np.concatenate([square.scopes(term) for term in square.terms])]
    return Problem(unary[order], [Term(hypermrf.Potts(70), "cliques", edges)])


def segments(labels: int, potential: Potential) -> Generator:
    """A hundred segments of 55x55 nodes, over a Potts grid."""

    def generate(size: float) -> Problem:
        rows = max(round(10 * size**0.5), 1)
        columns = max(round(100 * size / rows), 1)
        ids = np.arange(rows * columns).reshape(rows, columns).repeat(55, 0).repeat(55, 1)
        return Problem(blocks(ids.shape, labels, 55), [potts(50), Term(potential, "segments", ids)])

    return generate


def whole_image(size: float) -> Problem:
    """One clique of all the nodes pulls the share of label 1 from about a half to 30%."""
    unary = blocks(resized((200, 200), size), 2)
    ids = np.zeros(unary.shape[:-1], int)
    costs = 250 * np.abs(np.arange(ids.size + 1) - round(0.3 * ids.size))
    return Problem(unary, [potts(50), Term(hypermrf.Cardinality(costs), "segments", ids)])


def photograph(shape: Shape, labels: int, steps: list[Shape], seeds: int = 0) -> Generator:
    """Weak unary costs and strong, contrast-sensitive Potts terms, for a noisy image of blobs.

    A node is joined to those that lie one of `steps` away. Each seed fixes a box to the truth.
    """

    def generate(size: float) -> Problem:
        random, sides = np.random.default_rng(0), resized(shape, size)
        axes = np.indices(sides, sparse=True)

        def wave() -> np.ndarray:
            return np.sin(sum(random.normal(0, 0.04) * x for x in axes) + random.uniform(0, 7))

        truth = np.argmax([sum(wave() for _ in range(4)) for _ in range(labels)], axis=0)
        image = truth + random.normal(0, 0.5, sides)
        unary = np.rint(2 * np.minimum(np.abs(image[..., None] - np.arange(labels)), 3))
        for corner in random.integers(sides, size=(seeds, len(sides))):
            box = tuple(slice(start, start + 5) for start in corner)
            unary[box] = 10_000 * (truth[box][..., None] != np.arange(labels))
        terms = [contrast_potts(image[..., None], step, 50) for step in steps]
        return Problem(unary.astype(np.float32), terms)

    return generate


def contrast_potts(image: np.ndarray, step: Shape, strength: float) -> Term:
    """Joins nodes a `step` apart, less strongly where the image's channels differ."""
    term = Term(hypermrf.Potts(1), "offsets", [(0,) * len(step), step])
    ends = image.reshape(-1, image.shape[-1])[Problem(image, []).scopes(term)]
    contrast = (np.diff(ends, axis=1) ** 2).sum(-1)
    contrast = contrast.reshape(np.subtract(image.shape[:-1], np.abs(step)))
    likeness = np.exp(-contrast / (2 * contrast.mean()))
    return replace(term, weights=np.rint(1 + strength / math.hypot(*step) * likeness))


def frustrated(size: float) -> Problem:
    """A spin glass of 6x20,000 nodes: each pair attracts or repels, at random."""
    random, length = np.random.default_rng(0), max(round(20_000 * size), 6)
    terms = []
    for rows, columns in (1, 2), (2, 1):
        coupling = random.integers(-100, 101, (7 - rows, length + 1 - columns, 1, 1))
        costs = np.maximum(coupling * np.array([[-1, 1], [1, -1]]), 0)
        terms.append(window(hypermrf.Table(costs), (rows, columns)))
    return Problem(random.integers(20, size=(6, length, 2)).astype(np.float32), terms)


def masked(generate: Generator) -> Generator:
    """Leaves out the nodes outside a disc."""

    def with_mask(size: float) -> Problem:
        problem = generate(size)
        y, x = (np.linspace(-1, 1, side) for side in problem.unary.shape[:2])
        return replace(problem, mask=np.hypot(y[:, None], x) <= 1)

    return with_mask


def tiny(size: float) -> Problem:
    """Ten nodes in a chain, at every size."""
    return Problem(blocks((10,), 3, side=4), [potts()])
