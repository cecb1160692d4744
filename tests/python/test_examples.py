import subprocess
import sys
from pathlib import Path

import pytest

PAPER = Path(__file__).parents[2] / "examples" / "paper.py"


def test_the_signal_experiment_beats_the_bilateral_filter(tmp_path):
    command = [sys.executable, PAPER, "-o", tmp_path, "signal"]
    lines = subprocess.check_output(command, text=True).splitlines()
    noisy, bilateral, ours = (float(line.split()[-1]) for line in lines[:3])
    assert ours < bilateral < noisy
    assert lines[3] == "signal: proved optimal"
    assert (tmp_path / "signal.png").exists()


@pytest.mark.parametrize(
    ("job", "most"), [("seam", 80), ("unwrapping", 1), ("flow", 5), ("planes", 30)]
)
def test_each_example_of_the_moves_draws_a_good_answer(tmp_path, job, most):
    command = [sys.executable, PAPER.with_name("moves.py"), "-o", tmp_path, job]
    figure = subprocess.check_output(command, text=True).split()[1]
    assert float(figure.rstrip("%")) < most
    assert (tmp_path / f"{job}.jpg").exists()
