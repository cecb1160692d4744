"""Imports run one way, in the order of the table in docs/method.md."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_each_folder_imports_only_from_those_above_it():
    table = (ROOT / "docs/method.md").read_text().split("## Layers")[1].split("\n## ")[0]
    layers = re.findall(r"^\| `(\w+)` \|", table, re.MULTILINE)
    assert sorted(layers) == sorted(path.name for path in (ROOT / "src").iterdir() if path.is_dir())
    # The bindings come last, and may also use the crate's public names.
    for depth, layer in enumerate(layers[:-1]):
        for path in (ROOT / "src" / layer).rglob("*.rs"):
            code = re.sub(r"//.*", "", path.read_text()).split("#[cfg(test)]\nmod tests {")[0]
            used = set(re.findall(r"\bcrate::(\w+|\{)", code))
            if "tests" not in path.relative_to(ROOT).parts and path.stem != "tests":
                assert used <= set(layers[: depth + 1]), path
