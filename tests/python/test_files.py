"""Model files through Python, and written files through toulbar2."""

import gzip
import itertools
import lzma
import math
import pickle
import subprocess
import sys

import numpy as np
import pytest

import hypermrf

UAI = b"MARKOV 2 2 3 1 2 1 0 6 1 2 3 4 5 0"

# toulbar2 keeps global state, so each file gets a process of its own.
TOULBAR2 = """
import sys, pytoulbar2
problem = pytoulbar2.CFN(resolution=int(sys.argv[2]))
problem.Read(sys.argv[1])
found = problem.Solve()
print("labels", *(found[0] if found else []))
"""


@pytest.mark.parametrize(
    ("name", "pack"), [("m.uai", bytes), ("m.uai.gz", gzip.compress), ("m.uai.xz", lzma.compress)]
)
def test_read_with_evidence(tmp_path, name, pack):
    (tmp_path / name).write_bytes(pack(UAI))
    (tmp_path / "seen").write_text("1 0 1")
    model = hypermrf.read(str(tmp_path / name), evidence=tmp_path / "seen")
    assert model.energy([1, 1]) == pytest.approx(-math.log(4))
    assert model.energy([0, 1]) == math.inf


def test_errors_name_the_file(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.uai"):
        hypermrf.read(tmp_path / "absent.uai")
    (tmp_path / "cut.uai").write_bytes(UAI[:-2])
    with pytest.raises(ValueError, match=r"cut\.uai, line 1: expected an entry of table 0"):
        hypermrf.read(tmp_path / "cut.uai")


@pytest.mark.parametrize(("suffix", "unpack"), [(".gz", gzip.decompress), (".xz", lzma.decompress)])
def test_other_programs_can_decompress_what_is_written(tmp_path, suffix, unpack):
    hypermrf.Model([[0.5, math.inf]]).write(tmp_path / f"m.LG{suffix}")
    words = unpack((tmp_path / f"m.LG{suffix}").read_bytes()).split()
    assert words == b"MARKOV 1 2 1 1 0 2 -0.5 -1e308".split()


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_write_that_fails_midway_keeps_the_old_file(tmp_path):
    script = """
import resource, sys, hypermrf
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
hypermrf.Model([[1.0, 2.0]] * 5000).write(sys.argv[1])
"""
    path = tmp_path / "m.LG"
    path.write_text("old")
    run = subprocess.run([sys.executable, "-Bc", script, path], capture_output=True, text=True)
    assert "File too large" in run.stderr
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
def test_memory_follows_the_labels_that_nodes_have(tmp_path):
    # With every node padded to the first one's labels, the costs would take 8 GB.
    functions = "".join(f"1 {node} 3 1 1 2\n" for node in range(20_000))
    (tmp_path / "m.wcsp").write_text(f"w 20000 50000 20000 99999 50000 {'2 ' * 19_999}{functions}")
    script = """
import resource, sys, hypermrf
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
print(hypermrf.read(sys.argv[1]).energy([49_999] + [1] * 19_999))
"""
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "m.wcsp"])
    assert float(printed) == 3 + 2 * 19_999


def test_a_model_without_padding_acts_as_one_with_it(tmp_path):
    rng, counts = np.random.default_rng(0), [40, *[2, 3, 1] * 5]
    padded = hypermrf.Model(rng.random((16, 40)), label_counts=counts)
    padded.add(hypermrf.Potts(0.3), window=2).write(tmp_path / "m.LG")
    model, candidates = hypermrf.read(tmp_path / "m.LG"), rng.integers(0, counts, (2, 16))
    for each in [model, pickle.loads(pickle.dumps(model))]:
        assert (each.solve().labels == padded.solve().labels).all()
        assert each.fuse(candidates).energy == pytest.approx(padded.fuse(candidates).energy)


def mixed_model(rng, unit):
    """A 2x3 grid with most features, whose costs are multiples of `unit`."""
    counts = np.array([[3, 2, 3], [3, 3, 1]])
    model = hypermrf.Model(unit * rng.integers(12, 20, (2, 3, 3)), label_counts=counts)
    table = unit * rng.integers(-4, 9, (2, 2, 3, 3))
    model.add(hypermrf.Table(np.where(rng.random(table.shape) < 0.1, np.inf, table)), window=(1, 2))
    model.add(hypermrf.Potts(3 * unit), window=(2, 1), weights=[[1, -1, 2]])
    model.add(hypermrf.PnPotts(unit * np.array([0, 2, 9]), 6 * unit), window=(2, 2))
    model.add(hypermrf.TruncatedFilter([1, -2, 1], cap=3 * unit, scale=unit), window=3)
    model.fix([[-1, -1, -1], [-1, int(rng.integers(3)), -1]])
    return model, counts


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("name", "unit", "decimals"), [("m.LG", 0.37, 6), ("m.wcsp", 1.0, 0)])
def test_toulbar2_finds_the_optimum_in_a_written_file(tmp_path, seed, name, unit, decimals):
    model, counts = mixed_model(np.random.default_rng(seed), unit)
    model.write(tmp_path / name)
    command = [sys.executable, "-c", TOULBAR2, tmp_path / name, str(decimals)]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    labels = np.array(printed.rpartition("labels")[2].split(), dtype=int).reshape(2, 3)
    everything = itertools.product(*map(range, counts.flat))
    least = min(model.energy(np.reshape(labelling, (2, 3))) for labelling in everything)
    assert least < math.inf
    assert model.energy(labels) == pytest.approx(least)
