"""Refining, denoising, stereo and scribble segmentation that need no tuning."""

from importlib import import_module
from typing import TYPE_CHECKING

from .._extras import require
from ._refine import refine
from ._stereo import stereo

__all__ = ["denoise", "refine", "segment", "stereo"]

if TYPE_CHECKING:
    from ._denoise import denoise
    from ._segment import segment
else:
    # These need scikit-image and SciPy, which take longer to import than `refine` takes to run.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        require("skimage", extra="vision")
        globals()[name] = getattr(import_module(f"._{name}", __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
