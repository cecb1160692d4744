"""Which channels of a picture are colours."""

from typing import Any

from numpy.typing import NDArray


def colours(name: str, image: NDArray[Any], alpha: bool | None = None) -> NDArray[Any]:
    """A view of shape `(rows, columns, channels)` without alpha, by default a fourth channel."""
    channels = image[..., None] if image.ndim == 2 else image
    if channels.ndim != 3 or not 1 <= channels.shape[2] <= 4:
        raise ValueError(
            f"{name}: expected shape (rows, columns) or (rows, columns, 1 to 4 channels), "
            f"but got {image.shape}"
        )
    if image.size == 0:
        raise ValueError(f"{name}: is empty, with shape {image.shape}")
    if alpha and channels.shape[2] == 1:
        raise ValueError(f"alpha: {name} has only one channel")
    has_alpha = channels.shape[2] == 4 if alpha is None else alpha
    return channels[..., :-1] if has_alpha else channels
