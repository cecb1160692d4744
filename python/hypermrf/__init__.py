"""MAP inference with lower bounds for higher-order Markov random fields."""

from . import _core

TYPE_CHECKING = False  # Importing `typing` takes longer than the command line may.

__version__ = _core.VERSION
__all__ = [
    "AllDifferent",
    "ApproximationWarning",
    "Cardinality",
    "Distance",
    "LabelCosts",
    "Marginals",
    "Model",
    "Patterns",
    "PiecewisePolynomial",
    "PnPotts",
    "Potential",
    "Potts",
    "Progress",
    "Result",
    "RobustPnPotts",
    "Seam",
    "Table",
    "TruncatedFilter",
    "__version__",
    "fit",
    "read",
    "write_result",
]

if TYPE_CHECKING:
    from . import tiled as tiled
    from . import vision as vision
    from .files import read, write_result
    from .inference import ApproximationWarning, Marginals, fit
    from .model import Model
    from .potentials import (
        AllDifferent,
        Cardinality,
        Distance,
        LabelCosts,
        Patterns,
        PiecewisePolynomial,
        PnPotts,
        Potential,
        Potts,
        RobustPnPotts,
        Seam,
        Table,
        TruncatedFilter,
    )
    from .result import Progress, Result
else:
    # Each module is imported on first use: they all need NumPy, and the command line does not.
    _CONTENTS = {
        "files": ["read", "write_result"],
        "inference": ["ApproximationWarning", "Marginals", "fit"],
        "model": ["Model"],
        "potentials": [
            "AllDifferent",
            "Cardinality",
            "Distance",
            "LabelCosts",
            "Patterns",
            "PiecewisePolynomial",
            "PnPotts",
            "Potential",
            "Potts",
            "RobustPnPotts",
            "Seam",
            "Table",
            "TruncatedFilter",
        ],
        "result": ["Progress", "Result"],
        "tiled": [],
        "vision": [],
    }

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name in _CONTENTS:
            return import_module(f".{name}", __name__)
        for module, names in _CONTENTS.items():
            if name in names:
                globals()[name] = getattr(import_module(f".{module}", __name__), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
