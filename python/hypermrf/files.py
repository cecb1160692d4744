"""Model files and result files."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING, Any

from . import _core
from ._arrays import narrow_integers
from .model import Model

if TYPE_CHECKING:
    from collections.abc import Mapping

    from numpy.typing import ArrayLike


def read(
    path: str | PathLike[str],
    evidence: str | PathLike[str] | Mapping[Any, str | int] | None = None,
    *,
    format: str | None = None,
) -> Model:
    """Reads a model whose nodes are the file's variables, in their order.

    Args:
        path: A `.uai`, `.LG`, `.wcsp`, `.cfn`, `.wcnf`, `.cnf` or `.bif` file. A further `.gz`,
            `.xz` or `.bz2` means that it is compressed. `"-"` is standard input.
        evidence: The variables to fix: a UAI evidence file, or a mapping such as
            `{"xray": "yes"}`. Numbers serve too, wherever none of the names is a number.
        format: One of those suffixes, such as `"LG"`, in place of the name's. A pipe needs it.

    Raises:
        ValueError: If a file is malformed, with its name, the line and the cause.
    """
    if evidence is None or isinstance(evidence, str | PathLike):
        return Model._wrap(_core.read(path, format, evidence, []))
    if not hasattr(evidence, "items"):
        raise TypeError(f"evidence: expected a path or a mapping, but got {evidence!r}")
    observed = [(str(name), str(label)) for name, label in evidence.items()]
    return Model._wrap(_core.read(path, format, None, observed))


def write_result(labels: ArrayLike, path: str | PathLike[str]) -> None:
    """Writes a UAI result file: `MPE`, then the number of labels and each in C order."""
    _core.write_result(narrow_integers("labels", labels), path)
