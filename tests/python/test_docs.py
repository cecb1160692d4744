"""Each page's Python examples run, in order, as one script."""

import lzma
import re
from pathlib import Path

import pytest

import hypermrf

ROOT = Path(__file__).parents[2]


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if examples(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pedigree1.uai.xz").write_bytes(lzma.compress(b"MARKOV 2 2 2 1 2 0 1 4 1 5 2 3"))
    Path("pedigree1.uai.evid").write_text("1 0 1")
    exec(compile("\n".join(examples(page)), page.name, "exec"), {})


def test_every_public_name_has_a_reference_entry():
    names = [*hypermrf.__all__, *(f"vision.{name}" for name in hypermrf.vision.__all__)]
    for kind in (getattr(hypermrf, name) for name in ["Model", "Result", "Marginals", "Progress"]):
        members = [*vars(kind), *kind.__annotations__]
        names += [f"{kind.__name__}.{member}" for member in members if not member.startswith("_")]
    listed = re.findall(r"`([\w.]+)", (ROOT / "docs/reference.md").read_text(encoding="utf-8"))
    assert set(names) <= set(listed)


def test_links_lead_to_pages_and_headings():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]

    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors(target), (page.name, path, anchor)
