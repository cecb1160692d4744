"""Segmentation from scribbles."""

from typing import Literal, overload

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra
from skimage import measure

from .._arrays import integers
from ..model import Model
from ..potentials import PnPotts
from ..result import Result
from ._appearance import colour_costs, patch_distances
from ._images import Floats, Integers, nearest_of, neighbour_pairs, on_borders, unit_colours

# Regions are found on a copy of about this many pixels; only their borders need all of them.
_COARSE_PIXELS = 25_000
# How far a border may then move, in pixels of that copy.
_BAND = 3
_UNMARKED = -1


@overload
def segment(
    image: ArrayLike,
    scribbles: ArrayLike,
    *,
    threads: int | None = None,
    return_result: Literal[False] = False,
) -> Integers: ...
@overload
def segment(
    image: ArrayLike,
    scribbles: ArrayLike,
    *,
    threads: int | None = None,
    return_result: Literal[True],
) -> tuple[Integers, Result]: ...
def segment(
    image: ArrayLike,
    scribbles: ArrayLike,
    *,
    threads: int | None = None,
    return_result: bool = False,
) -> Integers | tuple[Integers, Result]:
    """Gives every pixel one of the scribbled classes. Each region found touches a scribble.

    Colour and geodesic distance find the regions, and the paper's P^{3x3} Potts term on patches
    then places their borders.

    Args:
        image: Grey or with channels last, of any type and scale.
        scribbles: 0 at unmarked pixels, and a positive class at the others, which they keep.
        threads: As for `Model.solve`.
        return_result: Whether to also return the result of the last solve, which covers the box
            around the borders and numbers the classes from 0.
    """
    image = unit_colours("image", image)
    classes, seeds = _seeds(scribbles, image.shape[:2])
    step = max(1, round((seeds.size / _COARSE_PIXELS) ** 0.5))
    labels, remoteness = _regions(image, seeds, step, threads)
    labels, result = _with_fine_borders(image, seeds, labels, remoteness, _BAND * step, threads)
    segments = classes[_attached(labels, seeds)]
    return (segments, result) if return_result else segments


def _seeds(scribbles: ArrayLike, shape: tuple[int, ...]) -> tuple[Integers, Integers]:
    """The classes, and each pixel's index among them."""
    marks = integers("scribbles", scribbles)
    if marks.shape != shape:
        raise ValueError(f"scribbles: expected shape {shape}, but got {marks.shape}")
    if marks.min() < 0:
        raise ValueError(f"scribbles: must be 0 or a positive class, but one is {marks.min()}")
    classes = np.unique(marks[marks > 0])
    if classes.size == 0:
        raise ValueError("scribbles: no pixel is marked; 0 means unmarked, and classes start at 1")
    return classes, np.where(marks > 0, np.searchsorted(classes, marks), _UNMARKED).astype(np.int32)


def _regions(
    image: Floats, seeds: Integers, step: int, threads: int | None
) -> tuple[Integers, Floats]:
    """Solves on every `step`-th pixel, and returns the labels and the remoteness at full size."""
    rows, columns = (np.arange(size) // step for size in seeds.shape)
    centres = (np.minimum(np.arange(0, size, step) + step // 2, size - 1) for size in seeds.shape)
    # Roughness tells apart textures of one colour, such as fur and stone.
    roughness = ndimage.uniform_filter(np.abs(ndimage.laplace(image.mean(-1))), 2 * step + 1)
    features = np.dstack([image, 0.5 * roughness])[np.ix_(*centres)]
    small = features[..., :-1]
    # A cell takes any scribble in it, since sampling would lose thin ones.
    marks = [np.nonzero(seeds == index) for index in range(seeds.max() + 1)]
    cells: list[tuple[Integers, Integers]] = [(rows[ys], columns[xs]) for ys, xs in marks]
    small_seeds = np.full(small.shape[:2], _UNMARKED)
    for index, cell in enumerate(cells):
        small_seeds[cell] = index

    examples = [features[cell] for cell in cells]
    costs = colour_costs(features, examples)
    remoteness = _remoteness(small, costs, cells)
    for _ in range(2):
        model = _smooth_model(costs + 4 * remoteness, small, strength=5, diagonals=True)
        model.fix(small_seeds)
        result = model.solve(method="min_marginals", max_iterations=4, threads=threads)
        labels = _attached(result.labels, small_seeds)
        # Regions show more of their classes' colours than scribbles do.
        found = [
            np.vstack([features[labels == index], some]) for index, some in enumerate(examples)
        ]
        costs = colour_costs(features, found)
    enlarged = np.ix_(rows, columns)
    return np.where(seeds == _UNMARKED, labels[enlarged], seeds), remoteness[enlarged]


def _remoteness(image: Floats, costs: Floats, sources: list[tuple[Integers, Integers]]) -> Floats:
    """Each class's share of the geodesic distances, in which changes of appearance count."""
    odds = np.exp(-costs)
    field = np.dstack([image, 0.3 * odds / odds.sum(-1, keepdims=True)])
    nodes = np.arange(field[..., 0].size).reshape(field.shape[:2])
    field = ndimage.gaussian_filter(field, (0.8, 0.8, 0)).reshape(nodes.size, -1)
    first, second = neighbour_pairs(nodes)
    changes = np.linalg.norm(field[first] - field[second], axis=1)
    # In a flat area, plain distance decides.
    lengths = changes + 0.1 * changes.sum() / max(len(changes), 1) + 1e-6
    graph = sparse.csr_matrix((lengths, (first, second)), (nodes.size, nodes.size))
    distances = np.stack(
        [dijkstra(graph, False, np.unique(nodes[cells]), min_only=True) for cells in sources], -1
    )
    shares = distances / (distances.min(-1, keepdims=True) + distances + 1e-9)
    return np.asarray(2 * shares - 1, np.float32).clip(0).reshape(costs.shape)


def _with_fine_borders(
    image: Floats,
    seeds: Integers,
    labels: Integers,
    remoteness: Floats,
    reach: int,
    threads: int | None,
) -> tuple[Integers, Result]:
    """Solves again within `reach` of the borders, with the appearance of what lies beside them."""
    band = on_borders(labels, reach)
    # The fixed rim holds the cliques that reach into the band. One class has no border at all.
    solved = ndimage.maximum_filter(band, 5) if band.any() else seeds != _UNMARKED
    beside = ndimage.maximum_filter(solved, 2 * reach + 1)
    patches = sliding_window_view(np.pad(image, [(1, 1), (1, 1), (0, 0)], "edge"), (3, 3), (0, 1))
    indices = range(remoteness.shape[-1])

    unary, distances = np.zeros((2, *remoteness.shape), np.float32)
    colours = [image[beside & (labels == index)] for index in indices]
    unary[solved] = colour_costs(image[solved], colours) + 2 * remoteness[solved]
    queries = patches[solved].reshape(solved.sum(), -1)
    for index in indices:
        sure = patches[(beside & ~band & (labels == index)) | (seeds == index)]
        distances[solved, index] = patch_distances(queries, sure.reshape(len(sure), -1))

    (box,) = ndimage.find_objects(solved.astype(np.uint8))
    model = _smooth_model(unary[box], image[box], strength=8, mask=solved[box])
    if min(model.shape) >= 3:
        # As ratios, the distances weigh the same in flat and in textured areas.
        costs = distances[box][1:-1, 1:-1]
        costs /= costs.max(-1, keepdims=True) + 1e-4
        model.add(PnPotts(costs, 1.2 * costs.max(-1)), window=(3, 3), weights=2)
    model.fix(np.where(band, seeds, labels)[box])
    result = model.solve(method="min_marginals", max_iterations=3, threads=threads)
    refined = labels.copy()
    refined[box] = np.where(solved[box], result.labels, labels[box])
    return refined, result


def _smooth_model(
    unary: Floats,
    image: Floats,
    *,
    strength: float,
    diagonals: bool = False,
    mask: ArrayLike | None = None,
) -> Model:
    model = Model(unary, mask=mask)
    if max(model.shape) > 1:
        model.add_edges(image, strength, diagonals=diagonals)
    return model


def _attached(labels: Integers, seeds: Integers) -> Integers:
    """Hands each region that touches no scribble over to its neighbours."""
    regions = measure.label(labels + 1, connectivity=2)
    attached = np.isin(regions, regions[seeds != _UNMARKED])
    return labels if attached.all() else labels[nearest_of(attached)]
