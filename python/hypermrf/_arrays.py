"""Whatever arrays users pass, as the exact types that the extension reads in place.

An array that already has the right type is neither copied nor scanned.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

_MAX_AXES = 32
_FLOAT32, _FLOAT64, _INT32, _INT64 = map(np.dtype, (np.float32, np.float64, np.int32, np.int64))


def numbers(name: str, given: ArrayLike) -> NDArray[Any]:
    """Any aligned array of real numbers, in the type that it has."""
    # Asking `np.ma` about every array would import it, which takes longer than many solves.
    if hasattr(given, "mask") and np.ma.is_masked(given):
        raise ValueError(f"{name}: has masked entries; fill them, and pass mask= to the model")
    try:
        array = np.asarray(given)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name}: expected real numbers, but got {array.dtype}")
    if array.ndim > _MAX_AXES:
        raise ValueError(f"{name}: has {array.ndim} axes, above the limit of {_MAX_AXES}")
    return array if array.flags.aligned else array.copy()


def floats(name: str, given: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(numbers(name, given), _FLOAT64)


def narrow_floats(name: str, given: ArrayLike) -> NDArray[np.floating[Any]]:
    """As `float32` where that loses nothing, since unary costs are stored as given."""
    array = numbers(name, given)
    if array.dtype is _FLOAT32 or array.dtype is _FLOAT64:
        return array
    return np.asarray(array, _FLOAT32 if np.can_cast(array.dtype, _FLOAT32) else _FLOAT64)


def integers(name: str, given: ArrayLike) -> NDArray[np.int64]:
    array = numbers(name, given)
    if array.dtype is _INT64 or np.can_cast(array.dtype, _INT64):
        return np.asarray(array, _INT64)
    with np.errstate(invalid="ignore"):
        whole = array.astype(_INT64)
    changed = whole != array
    if changed.any():
        raise ValueError(f"{name}: expected 64-bit integers, but holds {array[changed].flat[0]}")
    return whole


def narrow_integers(name: str, given: ArrayLike) -> NDArray[np.signedinteger[Any]]:
    """As `int32` where that loses nothing, which is quicker to copy."""
    array = numbers(name, given)
    if array.dtype is _INT32 or np.can_cast(array.dtype, _INT32):
        return np.asarray(array, _INT32)
    return integers(name, array)


def booleans(name: str, given: ArrayLike) -> NDArray[np.bool_]:
    # Comparing also mends arrays whose true bytes are not 1, which Pillow makes.
    return np.asarray(numbers(name, given) != 0)
