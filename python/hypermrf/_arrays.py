"""Whatever arrays users pass, as the exact types that the extension reads in place.

An array that already has the right type is neither copied nor scanned.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ._scalars import count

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
        array = np.asarray(_detached(given))
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    if array.dtype.kind == "V" and np.can_cast(array.dtype, _FLOAT32):  # Such as JAX's bfloat16.
        array = array.astype(_FLOAT32)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name}: expected real numbers, but got {array.dtype}")
    if array.ndim > _MAX_AXES:
        raise ValueError(f"{name}: has {array.ndim} axes, above the limit of {_MAX_AXES}")
    return array if array.flags.aligned else array.copy()


def _detached(given: Any) -> Any:
    """PyTorch refuses NumPy a tensor with gradients, on a GPU, or of a type that NumPy lacks."""
    if hasattr(given, "detach"):
        tensor = given.detach()
        tensor = tensor.cpu() if hasattr(tensor, "cpu") else tensor
        is_foreign = any(kind in str(getattr(tensor, "dtype", "")) for kind in ("bfloat", "float8"))
        return tensor.float() if is_foreign else tensor
    if isinstance(given, list | tuple) and given and hasattr(given[0], "detach"):
        return [_detached(each) for each in given]
    return given


def floats(name: str, given: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(numbers(name, given), _FLOAT64)


def narrow_floats(name: str, given: ArrayLike) -> NDArray[np.floating[Any]]:
    """As `float32` where that loses nothing, since unary costs are stored as given."""
    array = numbers(name, given)
    if array.dtype is _FLOAT32 or array.dtype is _FLOAT64:
        return array
    return np.asarray(array, _FLOAT32 if np.can_cast(array.dtype, _FLOAT32) else _FLOAT64)


def pixels(name: str, given: ArrayLike) -> NDArray[Any]:
    """An image, in one of the four types that the extension reads."""
    array = numbers(name, given)
    return array if array.dtype in (np.uint8, np.uint16) else narrow_floats(name, array)


def scores(
    name: str,
    given: ArrayLike,
    are_logits: bool | None,
    channel_axis: int | None,
    batch_axes: int | None,
) -> tuple[NDArray[Any], bool | None, int | None, int | None]:
    """A classifier's scores, with what says how to read them."""
    if channel_axis is not None and not hasattr(channel_axis, "__index__"):
        raise TypeError(f"channel_axis: expected an integer or None, but got {channel_axis!r}")
    return (
        pixels(name, given),
        None if are_logits is None else bool(are_logits),
        channel_axis,
        None if batch_axes is None else count("batch_axes", batch_axes),
    )


def distances(spacing: ArrayLike | None) -> list[float] | None:
    return None if spacing is None else floats("spacing", spacing).ravel().tolist()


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
