"""Segmentation from scribbles."""

from typing import Literal, overload

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra

from .._arrays import integers, numbers
from ..model import Model
from ..potentials import PnPotts
from ..result import Result
from ._appearance import PATCH_EXAMPLES, colour_costs, patch_distances
from ._connection import UNMARKED, attached, grown, looked_up, palette
from ._images import Floats, Integers, Mask, Picture, enlarged, neighbour_pairs, on_borders, spread

# Regions are found on a copy of about this many pixels, and their borders on one of this many.
# Only a narrow band of a larger image is solved at full size.
_COARSE_PIXELS = 25_000
_MIDDLE_PIXELS = 300_000
# How far a border may move, in pixels of the coarse copy.
_BAND = 3
# A colour is plainly one class's if it costs this much more in every other.
_PLAIN = 3.9
# The cost of a class that is nowhere near the borders.
_ABSENT = 100
# The strength of the edges along the borders. In a large image, a 3x3 patch shows no more than a
# pixel does, so the last solve has edges alone.
_EDGES, _EDGES_ALONE = 8, 12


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
        return_result: Whether to also return the result of the last solve, which covers only the
            pixels around the borders and numbers the classes from 0.
    """
    picture = Picture.of("image", image)
    classes, seeds = _seeds(scribbles, picture.pixels.shape[:2])
    factor = max(1, round((seeds.size / _MIDDLE_PIXELS) ** 0.5))
    middle, middle_seeds = picture.shrunk(factor), _shrunk_seeds(seeds, factor)
    step = max(1, round((middle_seeds.size / _COARSE_PIXELS) ** 0.5))
    sources = [np.nonzero(seeds == index) for index in range(len(classes))]
    cells = [(ys // (factor * step), xs // (factor * step)) for ys, xs in sources]
    found, kept, remoteness, table = _regions(middle, cells, step, threads)

    labels, remoteness = (enlarged(each, step, middle.shape) for each in (kept, remoteness))
    labels = np.where(middle_seeds == UNMARKED, labels, middle_seeds)
    band = on_borders(labels, _BAND * step)
    labels, result = _with_fine_borders(
        middle, middle_seeds, labels, remoteness, band, _BAND * step, threads, with_patches=True
    )
    if factor > 1:
        labels, result = _at_full_size(picture, seeds, labels, remoteness, factor, threads)

    # The small copies lose thin parts, and with them all that hangs on those.
    claims = looked_up(table.astype(seeds.dtype), picture)
    if (found != kept).any():
        lost = np.where(found != kept, found, UNMARKED).astype(seeds.dtype)
        claims = np.where(claims == UNMARKED, enlarged(lost, factor * step, seeds.shape), claims)
    segments = classes[attached(grown(labels, claims, seeds), seeds)]
    return (segments, result) if return_result else segments


def _seeds(scribbles: ArrayLike, shape: tuple[int, ...]) -> tuple[Integers, Integers]:
    """The classes, and each pixel's index among them."""
    marks = numbers("scribbles", scribbles)
    if marks.shape != shape:
        raise ValueError(f"scribbles: expected shape {shape}, but got {marks.shape}")
    is_marked = marks != 0
    classes, indices = np.unique(integers("scribbles", marks[is_marked]), return_inverse=True)
    if classes.size == 0:
        raise ValueError("scribbles: no pixel is marked; 0 means unmarked, and classes start at 1")
    if classes[0] < 0:
        raise ValueError(f"scribbles: must be 0 or a positive class, but one is {classes[0]}")
    seeds = np.full(shape, UNMARKED, np.min_scalar_type(-len(classes)))
    seeds[is_marked] = indices
    return classes, seeds


def _shrunk_seeds(seeds: Integers, factor: int) -> Integers:
    """A cell takes any scribble in it, since sampling would lose thin ones."""
    small = np.full([-(-size // factor) for size in seeds.shape], UNMARKED, seeds.dtype)
    rows, columns = np.nonzero(seeds != UNMARKED)
    small[rows // factor, columns // factor] = seeds[rows, columns]
    return small


def _regions(
    image: Floats, cells: list[tuple[Integers, Integers]], step: int, threads: int | None
) -> tuple[Integers, Integers, Floats, Integers]:
    """Solves on every `step`-th pixel, where `cells` are each class's scribbles.

    Returns the labels; the same without the regions that touch no scribble; the remoteness; and a
    table of the colours that are plainly one class's.
    """
    centres = (np.minimum(np.arange(0, n, step) + step // 2, n - 1) for n in image.shape[:2])
    # Roughness tells apart textures of one colour, such as fur and stone.
    roughness = ndimage.uniform_filter(np.abs(ndimage.laplace(image.mean(-1))), 2 * step + 1)
    features = np.dstack([image, 0.5 * roughness])[np.ix_(*centres)]
    small = features[..., :-1]
    seeds = np.full(small.shape[:2], UNMARKED, np.min_scalar_type(-len(cells)))
    for index, cell in enumerate(cells):
        seeds[cell] = index

    examples = scribbled = [features[cell] for cell in cells]
    costs = colour_costs(features, examples)
    remoteness = _remoteness(small, costs, cells)
    for is_last in (False, True):
        model = _smooth_model(costs + 4 * remoteness, small, strength=5, diagonals=True)
        model.fix(seeds)
        result = model.solve(method="min_marginals", max_iterations=4, threads=threads)
        found = result.labels.astype(seeds.dtype)
        kept = attached(found, seeds)
        # Regions show more of their classes' colours than scribbles do.
        shown = np.where(found == kept, kept, UNMARKED)
        examples = [np.vstack([features[shown == k], some]) for k, some in enumerate(scribbled)]
        costs = costs if is_last else colour_costs(features, examples)
    costs = colour_costs(palette(small.shape[2]), [each[:, :-1] for each in examples])
    table = np.where((costs < _PLAIN).sum(-1) == 1, costs.argmin(-1), UNMARKED)
    return found, kept, remoteness, table


def _at_full_size(
    picture: Picture,
    seeds: Integers,
    small: Integers,
    remoteness: Floats,
    factor: int,
    threads: int | None,
) -> tuple[Integers, Result]:
    """Enlarges the labels `small`, and solves the tiles along their borders as one tall image."""
    labels = np.where(seeds == UNMARKED, enlarged(small, factor, seeds.shape), seeds)
    side, margin, reach = 8, 2, factor + 1
    # One class has no border, and gets the tiles of its scribbles.
    corners = np.argwhere(on_borders(small, 1))
    corners = corners if corners.size else np.argwhere(seeds != UNMARKED) // factor
    tops, lefts = np.unique(corners // side, axis=0).T * side * factor
    offsets = np.arange(-margin * factor, (side + margin) * factor)
    rows = (tops[:, None, None] + offsets[:, None]).clip(0, len(seeds) - 1)
    columns = (lefts[:, None, None] + offsets).clip(0, seeds.shape[1] - 1)
    tiles = labels[rows, columns]
    band = on_borders(tiles, (0, reach, reach))
    band[:, :2] = band[:, -2:] = False  # So that no clique joins two tiles.
    image = np.concatenate(picture[rows, columns])
    tall_seeds, tall_labels = np.concatenate(seeds[rows, columns]), np.concatenate(tiles)
    tall_remoteness = np.concatenate(remoteness[rows // factor, columns // factor])
    solved, result = _with_fine_borders(
        image, tall_seeds, tall_labels, tall_remoteness, np.concatenate(band), reach, threads
    )
    inner = slice(margin * factor, -margin * factor)
    labels[rows[:, inner], columns[..., inner]] = solved.reshape(tiles.shape)[:, inner, inner]
    return labels, result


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
    band: Mask,
    reach: int,
    threads: int | None,
    with_patches: bool = False,
) -> tuple[Integers, Result]:
    """Solves again in `band`, with the appearance of what lies within `reach` of it."""
    # The fixed rim holds the cliques that reach into the band. One class has no border at all.
    solved = ndimage.maximum_filter(band, 5) if band.any() else seeds != UNMARKED
    beside = ndimage.maximum_filter(solved, 2 * reach + 1)
    present = [k for k in range(remoteness.shape[-1]) if (beside & (labels == k)).any()]
    costs = np.full((solved.sum(), remoteness.shape[-1]), _ABSENT, np.float32)
    costs[:, present] = colour_costs(
        image[solved], [image[beside & (labels == k)] for k in present]
    )
    unary = np.zeros(remoteness.shape, np.float32)
    unary[solved] = costs + 2 * remoteness[solved]

    (box,) = ndimage.find_objects(solved.astype(np.uint8))
    strength = _EDGES if with_patches else _EDGES_ALONE
    model = _smooth_model(unary[box], image[box], strength=strength, mask=solved[box])
    if with_patches and min(model.shape) >= 3:
        patches = sliding_window_view(
            np.pad(image, [(1, 1), (1, 1), (0, 0)], "edge"), (3, 3), (0, 1)
        )
        queries = patches[solved].reshape(len(costs), -1)
        for index in present:
            own = beside & (labels == index)
            sure = (own & ~band) | (seeds == index)
            places = spread(np.argwhere(sure if sure.any() else own), PATCH_EXAMPLES)
            examples = patches[tuple(places.T)].reshape(len(places), -1)
            costs[:, index] = patch_distances(queries, examples)
        distances = np.zeros_like(unary)
        distances[solved] = np.minimum(costs, costs[:, present].max(1, keepdims=True))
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
