"""Models larger than memory, solved in tiles on Dask, with one labelling and one bound."""

from .._extras import require

require("dask.array", extra="tiled")

from ._model import Model  # noqa: E402
from ._result import Result  # noqa: E402

__all__ = ["Model", "Result"]
