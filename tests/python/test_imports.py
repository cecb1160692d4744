"""Starting is quick, because nothing is imported before it is needed."""

import os
import pickle
import subprocess
import sys

import pytest

import hypermrf

SLOW = {"argparse", "collections", "dataclasses", "json", "numpy", "re", "tqdm", "typing"}


def imported_by(script, before="", **options):
    """The modules that `script` loads in a new interpreter, beyond those that `before` does."""
    program = f"{before}\nimport sys\nold = set(sys.modules)\n{script}\n"
    program += "print('', *set(sys.modules) - old)"
    output = subprocess.check_output([sys.executable, "-c", program], text=True, **options)
    return set(output.splitlines()[-1].split())


@pytest.fixture
def solve(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.uai").write_text("MARKOV 2 2 3 2 1 0 1 1\n2 1 2\n3 1 5 3\n")
    words = ["solve", "m.uai", "--time-limit", "9", "--threads", "1", "--json", "-o", "out"]
    return f"from hypermrf.cli import main; assert main({words}) == 0"


def test_the_package_loads_only_the_extension():
    assert imported_by("import hypermrf") == {"hypermrf", "hypermrf._core"}


def test_the_command_line_loads_nothing_slow(solve):
    assert not imported_by(solve) & SLOW


@pytest.mark.skipif(os.name != "posix", reason="needs a terminal")
def test_a_solve_too_short_for_a_bar_loads_nothing_slow_on_a_terminal(solve):
    screen, terminal = os.openpty()
    patient = "import hypermrf.cli; hypermrf.cli._SECONDS_WITHOUT_BAR = 60\n"
    modules = imported_by(patient + solve, stderr=terminal)
    os.close(terminal)
    os.close(screen)
    assert "hypermrf._progress" in modules
    assert not modules & SLOW


def test_help_loads_nothing_slow():
    script = "from hypermrf.cli import main\ntry: main(['demo', '--help'])\nexcept SystemExit: pass"
    assert not imported_by(script) & SLOW


def test_a_first_solve_loads_only_what_it_runs():
    script = "import hypermrf as h; h.Model([[0, 1], [1, 0]]).add(h.Potts(1), window=2).solve()"
    modules = imported_by(script, before="import __future__, importlib, weakref, numpy")
    own = ["_arrays", "_core", "_scalars", "model", "potentials", "result"]
    assert modules == {"hypermrf", *(f"hypermrf.{name}" for name in own)}


def test_lazy_names_behave_as_plain_ones():
    imported_by("import hypermrf; assert set(hypermrf.__all__) <= set(dir(hypermrf))")
    imported_by("from hypermrf import *; Model, Potts, Progress, read, __version__")
    imported_by("import hypermrf; assert hypermrf.potentials.Potts is hypermrf.Potts")
    pickled = pickle.dumps(hypermrf.Model([[1, 0]]))
    imported_by(f"import pickle; assert pickle.loads({pickled}).solve().labels == 1")
    with pytest.raises(AttributeError, match="no attribute 'Pots'"):
        hypermrf.Pots  # noqa: B018
