"""What the `hypermrf` command prints, as text or as JSON, by name wherever the model has names."""

from __future__ import annotations

from ._scalars import gap

TYPE_CHECKING = False  # The command line starts sooner without `typing`.
if TYPE_CHECKING:
    from collections.abc import Iterable

    from ._core import Marginals, Model, Samples, Solution
    from .result import Result

_INFINITY = float("inf")
_ESCAPES = {code: f"\\u{code:04x}" for code in [*range(32), *b'"\\']}


def summary(found: Solution | Result) -> str:
    return (
        f"status       {found.status}\n"
        f"energy       {found.energy:.12g}\n"
        f"lower bound  {found.lower_bound:.12g}\n"
        f"gap          {gap(found.energy, found.lower_bound):.3g}"
    )


def solution(model: Model, found: Solution, as_json: bool) -> str:
    fields = _fields(model, found)
    if as_json:
        return _json(fields)
    assignment = fields.get("assignment")
    return summary(found) + (_aligned(assignment) if isinstance(assignment, dict) else "")


def marginals(model: Model, found: Marginals, as_json: bool) -> str:
    named = {}
    if names := model.names():
        rows = zip(names, model.label_names() or [], _probabilities(model, found), strict=True)
        named = {name: dict(zip(labels, row, strict=True)) for name, labels, row in rows}
    if as_json:
        fields = {"status": found.status, "log_z": found.log_z, "log_z_bounds": found.log_z_bounds}
        more = {"marginals": named} if named else {}
        return _json({**fields, "probabilities": _probabilities(model, found), **more})
    lines = {
        name: "  ".join(f"{label} {share:.6g}" for label, share in row.items())
        for name, row in named.items()
    }
    low, high = found.log_z_bounds
    return (
        f"status       {found.status}\n"
        f"log Z        {found.log_z:.12g}\n"
        f"lower bound  {low:.12g}\n"
        f"upper bound  {high:.12g}{_aligned(lines)}"
    )


def samples(model: Model, found: Samples, count: int, as_json: bool) -> str:
    labels, nodes = found.label_list(), model.shape()[0]
    rows = [labels[at * nodes : (at + 1) * nodes] for at in range(count)]
    if not as_json:
        return _table(model, [], (([], row) for row in rows))
    names = {"names": model.names(), "label_names": model.label_names()} if model.names() else {}
    return _json({"status": found.status, "labels": rows, **names})


def ranking(model: Model, found: list[Solution], as_json: bool) -> str:
    if as_json:
        return _json({"results": [_fields(model, each) for each in found]})
    rows = (([f"{each.energy:.12g}", each.status], each.label_list()) for each in found)
    return _table(model, ["energy", "status"], rows)


def _fields(model: Model, found: Solution) -> dict[str, object]:
    labels = found.label_list() if found.energy < _INFINITY else None
    fields: dict[str, object] = {
        "status": found.status,
        "energy": found.energy,
        "lower_bound": found.lower_bound,
        "labels": labels,
    }
    if labels and (names := model.names()):
        rows = zip(names, model.label_names() or [], labels, strict=True)
        fields["assignment"] = {name: own[label] for name, own, label in rows}
    return fields


def _probabilities(model: Model, found: Marginals) -> list[list[float]]:
    flat, width = found.probability_list(), model.label_count()
    counts = enumerate(model.label_counts())
    return [flat[node * width : node * width + count] for node, count in counts]


def _aligned(rows: dict[str, str]) -> str:
    """An empty line and then the rows, if there are any."""
    width = max(map(len, rows), default=0)
    return "\n" * bool(rows) + "".join(f"\n{name:{width}}  {text}" for name, text in rows.items())


def _table(model: Model, columns: list[str], rows: Iterable[tuple[list[str], list[int]]]) -> str:
    """A header and then a line for each labelling, with its own `columns` first, parted by tabs."""
    label_names = model.label_names()
    lines = [[*columns, *(model.names() or map(str, range(model.shape()[0])))]]
    for first, labels in rows:
        words = map(list.__getitem__, label_names, labels) if label_names else map(str, labels)
        lines.append([*first, *words])
    return "\n".join(map("\t".join, lines))


def _json(value: object) -> str:
    """Null stands for infinity, which JSON lacks. Importing `json` outlasts a small solve."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_json(key)}: {_json(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list) and value and isinstance(value[0], int):
        return str(value)  # Labels, which may be millions.
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_json, value)) + "]"
    if isinstance(value, str):
        return f'"{value.translate(_ESCAPES)}"'
    return str(value) if isinstance(value, int | float) and abs(value) < _INFINITY else "null"
