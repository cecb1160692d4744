"""Disparities from a rectified stereo pair."""

from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._arrays import pixels
from .._scalars import count, count_limit
from ..model import Model
from ..result import Result
from ._channels import colours

Floats = NDArray[np.floating[Any]]


@overload
def stereo(
    left: ArrayLike,
    right: ArrayLike,
    max_disparity: int,
    *,
    threads: int | None = None,
    return_result: Literal[False] = False,
) -> Floats: ...
@overload
def stereo(
    left: ArrayLike,
    right: ArrayLike,
    max_disparity: int,
    *,
    threads: int | None = None,
    return_result: Literal[True],
) -> tuple[Floats, Result]: ...
def stereo(
    left: ArrayLike,
    right: ArrayLike,
    max_disparity: int,
    *,
    threads: int | None = None,
    return_result: bool = False,
) -> Floats | tuple[Floats, Result]:
    """Sub-pixel disparities, such that `left[y, x]` shows what `right[y, x - disparity]` does.

    Planes fitted to a first, whole-pixel estimate are fused under the paper's second-order prior.
    Occluded pixels continue the surface behind.

    Args:
        left: A rectified image, grey or with channels last, of any type and scale.
        right: The other view, of the same shape.
        max_disparity: Disparities run from 0 to this, inclusive.
        threads: As for `Model.solve`.
        return_result: Whether to also give the last fusion to the solver, and return its result,
            whose labels are proposals. That takes longer, and may move a few disparities.

    Raises:
        ValueError: If the views match far better when they are swapped.
    """
    pair = (
        colours("left", pixels("left", left)),
        colours("right", pixels("right", right)),
        count("max_disparity", max_disparity),
        count_limit("threads", threads),
    )
    if not return_result:
        return _core.stereo(pair).astype(np.float64)
    core, labels = _core.stereo_fusion(pair)
    model = Model._wrap(core)
    result = model.solve(method="min_marginals", max_iterations=2, threads=threads, init=labels)
    return model.values_of(result.labels), result
