"""The `hypermrf` command, run as a user runs it."""

import json
import math
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import hypermrf

COMMAND = [sys.executable, "-m", "hypermrf"]

BIF = """
variable rain { type discrete [2] { yes, no }; }
variable "café" { type discrete [2] { >=5, <5 }; }
probability ( rain ) { table 0.2, 0.8; }
probability ( café | rain ) { (yes) 0.9, 0.1; (no) 0.1, 0.9; }
"""

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs terminals, pipes and signals")


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.uai").write_text("MARKOV 2 2 3 2 1 0 1 1\n2 1 2\n3 1 5 3\n")
    (tmp_path / "seen").write_text("1 1 2")
    (tmp_path / "none.uai").write_text("MARKOV 1 2 1 1 0 2 0 0")
    (tmp_path / "n.bif").write_text(BIF, encoding="utf-8")


def run(*arguments, **options):
    return subprocess.run([*COMMAND, *arguments], capture_output=True, encoding="utf-8", **options)


def strict_json(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


def test_prints_status_energy_and_bound_and_no_progress_in_a_pipe():
    done = run("solve", "m.uai")
    report = dict(line.rsplit(maxsplit=1) for line in done.stdout.splitlines())
    assert (done.returncode, done.stderr, report["status"]) == (0, "", "optimal")
    assert float(report["energy"]) == pytest.approx(-math.log(10))
    assert float(report["lower bound"]) == pytest.approx(-math.log(10))


def test_json_evidence_and_result_file(tmp_path):
    done = run("solve", "m.uai", "--evidence", "seen", "--time-limit", "5", "--json", "-o", "out")
    energy = pytest.approx(-math.log(6))
    expected = {"status": "optimal", "energy": energy, "lower_bound": energy, "labels": [1, 2]}
    assert strict_json(done.stdout) == expected
    assert (tmp_path / "out").read_text() == "MPE\n2 1 2\n"


def test_an_infeasible_model_gives_nulls_and_no_result_file(tmp_path):
    done = run("solve", "none.uai", "--json")
    expected = {"status": "infeasible", "energy": None, "lower_bound": None, "labels": None}
    assert (done.returncode, strict_json(done.stdout)) == (0, expected)
    done = run("solve", "none.uai", "-o", "out")
    assert done.returncode == 1
    assert "no feasible labelling" in done.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.uai"], "absent.uai: "),
        (["seen"], "seen, line 1: expected MARKOV or BAYES"),
        (["m.uai", "--evidence", "m.uai"], "m.uai, line 1: expected an integer"),
        (["m.uai", "--time-limit", "-1"], "time_limit"),
        (["m.uai", "--threads", "0"], "threads"),
        (["m.uai", "--format", "xml"], "uai, LG, wcsp"),
        (["m.uai", "--evidence", "seen", "--evidence", "seen"], "takes one file"),
        (["n.bif", "--evidence", "rain=maybe"], "only yes, no"),
        (["m.uai", "-o", "absent/out"], "absent/out: "),
        (["m.uai", "-o", "absent/"], "absent/: "),
        (["m.uai", "-o", "."], ".: "),
        (["m.uai", "-o", "./m.uai"], "is an input"),
    ],
)
def test_an_error_is_one_line(arguments, cause):
    done = run("solve", *arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert cause in done.stderr


@pytest.mark.parametrize("line", ["", "solve", "solve m n", "solve -x", "solve m --threads two"])
def test_a_wrong_command_line_gets_help(line):
    done = run(*line.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert "--help" in done.stderr


def test_options_may_be_shortened_joined_and_repeated():
    done = run("solve", "--js", "--threads=0", "m.uai", "--threads", "1", "--time", "1e1")
    assert strict_json(done.stdout)["labels"] == [1, 1]
    assert run("--version").stdout == f"hypermrf {hypermrf.__version__}\n"


def test_verbose_adds_the_report_and_leaves_the_answer_alone():
    done = run("solve", "n.bif", "--json", "--verbose")
    assert done.stdout == run("solve", "n.bif", "--json").stdout
    assert done.stderr == f"{hypermrf.read('n.bif').solve().report}\n"


def test_evidence_and_answers_by_name():
    done = run("solve", "n.bif", "--evidence", "café=>=5")
    assert done.stdout.endswith("\n\nrain  yes\ncafé  >=5\n")
    for evidence in [["rain=no,café=>=5"], ["rain=no", "--evidence", "café=0"]]:
        done = run("solve", "n.bif", "--json", "--evidence", *evidence)
        assert strict_json(done.stdout)["assignment"] == {"rain": "no", "café": ">=5"}


def test_marginals_as_the_competition_wants_them(tmp_path):
    # The two variables are independent, with weights (1, 2) and (1, 5, 3).
    mar, pr = [2, 2, 1 / 3, 2 / 3, 3, 1 / 9, 5 / 9, 3 / 9], math.log10(27)
    assert run("marginals", "m.uai", "-o", "m.MAR", "-o", "m.PR", "-o", "both").returncode == 0
    first, second = (tmp_path / "m.MAR").read_text(), (tmp_path / "m.PR").read_text()
    assert (first[:4], list(map(float, first[4:].split()))) == ("MAR\n", pytest.approx(mar))
    assert (second[:3], float(second[3:])) == ("PR\n", pytest.approx(pr))
    assert (tmp_path / "both").read_text() == first + second
    printed = run("marginals", "m.uai").stdout
    assert printed.startswith("status       exact\n")
    assert printed.endswith(first + second)


def test_marginals_by_name():
    command = ["marginals", "n.bif", "--evidence", "café=>=5"]
    assert run(*command).stdout.endswith("rain  yes 0.692308  no 0.307692\ncafé  >=5 1  <5 0\n")
    found = strict_json(run(*command, "--json").stdout)
    assert found["marginals"]["rain"] == pytest.approx({"yes": 18 / 26, "no": 8 / 26})
    assert found["probabilities"][1] == [1, 0]
    assert found["log_z"] == pytest.approx(math.log(0.26))


def test_json_keeps_quotes_in_names(tmp_path):
    (tmp_path / "m.cfn").write_text(r'{{p <9} {"a\"b\\": ["\u00e9" y]} [{[0] [0 1]}]}')
    assert strict_json(run("solve", "m.cfn", "--json").stdout)["assignment"] == {'a"b\\': "é"}


def test_evidence_of_probability_zero_is_named():
    done = run("marginals", "none.uai")
    assert (done.returncode, "probability zero" in done.stderr) == (1, True)


def test_samples_follow_the_probabilities_and_the_seed():
    done = run("sample", "n.bif", "-n", "4000", "--seed", "3")
    header, *rows = done.stdout.splitlines()
    assert (header, len(rows), done.stderr) == ("rain\tcafé", 4000, "")
    assert rows.count("no\t<5") / 4000 == pytest.approx(0.72, abs=0.03)
    found = strict_json(run("sample", "n.bif", "-n", "4000", "--seed", "3", "--json").stdout)
    assert [labels == [1, 1] for labels in found["labels"]] == [row == "no\t<5" for row in rows]
    assert done.stdout != run("sample", "n.bif", "-n", "4000").stdout


def test_the_best_labellings_in_order():
    rows = [line.split("\t") for line in run("best", "m.uai", "-n", "3").stdout.splitlines()]
    assert rows[0] == ["energy", "status", "0", "1"]
    assert [row[1:] for row in rows[1:]] == [["optimal", *labels] for labels in ["11", "12", "01"]]
    assert [math.exp(-float(row[0])) for row in rows[1:]] == pytest.approx([10, 6, 5])
    found = strict_json(run("best", "n.bif", "--min-difference", "2", "--json").stdout)
    assert [each["assignment"]["rain"] for each in found["results"]] == ["no", "yes"]


@posix_only
@pytest.mark.parametrize("name", ["-", "/dev/stdin", "/dev/fd/0"])
def test_a_stream_must_state_its_format(tmp_path, name):
    text = (tmp_path / "m.uai").read_text()
    done = run("solve", name, "--format", "LG", "--json", input=text)
    assert strict_json(done.stdout)["energy"] == -7
    with open("m.uai") as file:
        for source in [{"input": text}, {"stdin": file}]:
            done = run("solve", name, **source)
            assert (done.returncode, "--format" in done.stderr) == (1, True)


@posix_only
@pytest.mark.parametrize("name", ["-", "/dev/stdout", "/dev/fd/1", "log"])
def test_a_result_sent_to_standard_output_loses_nothing(tmp_path, name):
    with open("log", "wb", buffering=0) as log:
        log.write(b"earlier\n")
        subprocess.run([*COMMAND, "solve", "m.uai", "-o", name], stdout=log, check=True)
        log.write(b"later\n")
    text = (tmp_path / "log").read_text()
    assert text.startswith("earlier\nstatus ")
    assert text.endswith("\nMPE\n2 1 1\nlater\n")


@posix_only
def test_ctrl_c_ends_a_read_that_waits():
    os.mkfifo("pipe.uai")
    # Opening returns once the command has opened its end.
    with subprocess.Popen([*COMMAND, "solve", "pipe.uai"]) as process, open("pipe.uai", "w"):
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 130


@posix_only
def test_a_closed_pipe_is_quiet_and_keeps_the_result_file(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*COMMAND, "solve", "m.uai", "-o", "out"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")
    assert (tmp_path / "out").read_text() == "MPE\n2 1 1\n"


@posix_only
def test_a_terminal_shows_progress_and_ctrl_c_gives_the_best_so_far(tmp_path):
    # A spin glass in three dimensions, whose optimum is far too hard to prove.
    rng = np.random.default_rng(0)
    glass = hypermrf.Model(np.zeros((8, 8, 8, 2)))
    for window in [(2, 1, 1), (1, 2, 1), (1, 1, 2)]:
        glass.add(hypermrf.Potts(1), window=window, weights=rng.normal(size=9 - np.array(window)))
    glass.write("glass.LG")

    screen, terminal = os.openpty()
    command = [*COMMAND, "solve", "glass.LG", "--time-limit", "20", "--json", "-o", "out"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        while b"bound" not in shown:
            shown += os.read(screen, 1000)
        process.send_signal(signal.SIGINT)
        report = strict_json(process.communicate(timeout=20)[0])
    os.close(screen)
    assert (process.returncode, report["status"]) == (130, "stopped")
    labels = np.reshape(report["labels"], glass.shape)
    assert glass.energy(labels) == pytest.approx(report["energy"])
    assert (tmp_path / "out").read_text().split()[2:] == list(map(str, report["labels"]))
