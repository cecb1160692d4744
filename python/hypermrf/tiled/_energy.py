"""The energy without its large arrays, from which a task builds the model of one box."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ..model import Model
from ..potentials import Potential
from ._block import Block
from ._grid import Box, Face, Factors, Grid, Shape, outer


class Weigher(Protocol):
    def weights(self, block: Block) -> NDArray[Any]:
        """A factor for each clique that lies whole in the block."""


@dataclass(frozen=True)
class Term:
    """A potential at every position of a stencil.

    Attributes:
        placement: The keyword of `Model.add`, with a size or an offset for every axis.
        extent: The stencil's bounding box.
        sources: For `"weights"` and each argument of the potential that differs by clique, the
            name of its array in a block.
        weight: A factor for all cliques, or one for each image of the batch.
        weigher: Computes further weights from a block.
    """

    potential: Potential
    placement: dict[str, Any]
    extent: Shape
    sources: dict[str, str] = field(default_factory=dict)
    weight: float | NDArray[np.float64] = 1.0
    weigher: Weigher | None = None

    def add_to(self, model: Model, block: Block, shares: NDArray[np.float64] | float) -> None:
        sizes = zip(block.box.shape, self.extent, strict=True)
        corners = tuple(slice(size - extent + 1) for size, extent in sizes)
        arguments = {name: block[source][corners] for name, source in self.sources.items()}
        weights = shares * by_image(self.weight, block.box) * arguments.pop("weights", 1.0)
        if self.weigher is not None:
            weights = weights * self.weigher.weights(block)
        potential = copy(self.potential)
        vars(potential).update(arguments)
        model.add(potential, **self.placement, weights=weights)


@dataclass(frozen=True)
class Energy:
    """`common` has the keywords of `Model` that are the same at every node."""

    grid: Grid
    terms: tuple[Term, ...]
    common: dict[str, NDArray[Any]]

    def nodes(self, block: Block, unary: NDArray[Any]) -> Model:
        """A model with no terms."""
        names = block.arrays.keys() & {"values", "vectors", "mask", "label_counts"}
        keywords: dict[str, Any] = self.common | {name: block[name] for name in names}
        return Model(unary, **keywords)

    def whole(self, block: Block) -> Model:
        """The nodes and cliques in the block, at their full costs."""
        with located(block.box):
            model = self.nodes(block, block["unary"])
            for term in self.terms:
                term.add_to(model, block, 1.0)
        return model

    def tile_unary(self, block: Block, least: type = np.float32) -> NDArray[Any]:
        """A tile's share of its unary costs, in a new array of type `least` or a wider one."""
        return _scaled(block["unary"], self.grid.shares(block.box, self._node), least)

    def tile(self, block: Block, unary: NDArray[Any]) -> Model:
        """A tile's share of its cliques, with these unary costs."""
        with located(block.box):
            model = self.nodes(block, unary)
            for term in self.terms:
                term.add_to(model, block, outer(self.grid.shares(block.box, term.extent)))
        return model

    def band_unary(self, face: Face, block: Block) -> NDArray[Any]:
        """What a face's two tiles have together of the unary costs of a band around it."""
        shares = self.grid.side_shares(face, face.tiles, block.box, self._node)
        return _scaled(block["unary"], shares, np.float32)

    def band(self, face: Face, block: Block, unary: NDArray[Any]) -> tuple[Model, list[int]]:
        """The same of the cliques, in which each term that crosses the face is two terms.

        Those come first. The list has 1 for each that is the lower tile's, and -1 for the upper's.
        """
        crossing = [term for term in self.terms if term.extent[face.axis] > 1]
        parts = [(term, [tile]) for term in crossing for tile in face.tiles]
        parts += [(term, list(face.tiles)) for term in self.terms if term.extent[face.axis] == 1]
        with located(block.box):
            model = self.nodes(block, unary)
            for term, tiles in parts:
                shares = self.grid.side_shares(face, tiles, block.box, term.extent)
                term.add_to(model, block, outer(shares))
        return model, [1, -1] * len(crossing)

    @property
    def _node(self) -> Shape:
        return (1,) * len(self.grid.shape)


def by_image(numbers: float | NDArray[np.float64], box: Box) -> NDArray[np.float64]:
    """Of a number for each image of the batch, those in `box`, to broadcast over its nodes."""
    own = np.asarray(
        np.asarray(numbers)[tuple(map(slice, box.start[: np.ndim(numbers)], box.stop))]
    )
    return own.reshape(own.shape + (1,) * (len(box.start) - own.ndim))


def _scaled(unary: NDArray[Any], factors: Factors, least: type) -> NDArray[Any]:
    """Only a few layers have a factor, and the others are only copied."""
    scaled: NDArray[Any] = unary.astype(np.result_type(unary.dtype, least), order="C")
    for axis, line in enumerate(factors):
        for layer in np.flatnonzero(line != 1):
            scaled[(slice(None),) * axis + (layer,)] *= line[layer]
    return scaled


@contextmanager
def located(box: Box) -> Iterator[None]:
    """Names the box in the engine's messages, whose indices count from its corner."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{error} (among the nodes {box})") from None
