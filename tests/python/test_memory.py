"""Memory follows the input, is given back, and is refused with an estimate when there is none.

Each script runs in a process of its own, with a limit on its address space, as `ulimit -v` sets.
"""

import gc
import os
import subprocess
import sys
import textwrap

import numpy as np
import psutil
import pytest

from draw import spin_glass
from hypermrf import Model, Potts

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="limits the address space")

PRELUDE = """
import resource, numpy as np, psutil
from hypermrf import *

def allow(megabytes):
    limit = psutil.Process().memory_info().vms + int(megabytes * 1e6)
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))

def zeros(*shape):
    return np.broadcast_to(np.float32(0), shape)

random = np.random.default_rng(0)
"""
SIZE = r"would take about [\d.e+]+ [MG]B"


def run(script):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
    # Each further arena and thread would reserve address space that has nothing to do with costs.
    environment = os.environ | {"MALLOC_ARENA_MAX": "1", "RAYON_NUM_THREADS": "2"}
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, env=environment)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_weighted_table_is_stored_once():
    # A copy per edge would take 5 GB.
    run("""
        allow(300)
        model = Model(random.random((200, 200, 128), np.float32))
        table, weights = random.random((128, 128)), random.random((200, 199))
        model.add(Table(table), window=(1, 2), weights=weights)
        model.solve(max_iterations=1)
    """)


@pytest.mark.parametrize("order", [30, 3000])
def test_factor_of_high_order_stays_sparse(order):
    run(f"""
        allow(200)
        unary, patterns = random.random(({order}, 4)), random.integers(0, 4, (20, {order}))
        model = Model(unary).add(Patterns(patterns, 0, 1e6), cliques=np.arange({order}))
        result = model.solve(time_limit=10)
        totals = unary[np.arange({order}), patterns].sum(1)
        assert result.status == "optimal" and (result.labels == patterns[totals.argmin()]).all()
    """)


def test_large_volume_stores_no_scopes():
    # The unary costs take 200 MB. The scopes would take 3 GB.
    report = run("""
        allow(300)
        model = Model(zeros(500, 500, 100, 2))
        print(model.add(Potts(1), window=2).add(PnPotts(0, 1), window=(3, 3, 3)))
    """)
    assert "74,650,000 Potts cliques, 24,304,392 PnPotts cliques" in report


@pytest.mark.parametrize(
    "call",
    [
        lambda: Model(np.broadcast_to(0.0, (30_000, 30_000, 1000))),
        lambda: Model(np.zeros((2000, 2000, 1))).add(Potts(1), window=(1000, 1000)),
        lambda: Model(np.zeros((2, 2))).add(
            Potts(np.broadcast_to(0.0, 10**13)), cliques=np.broadcast_to([0, 1], (10**13, 2))
        ),
    ],
)
def test_absurd_size_is_refused_with_an_estimate(call):
    with pytest.raises(MemoryError, match=SIZE):
        call()


def test_potential_that_would_expand_too_far_is_refused_with_an_estimate():
    run(f"""
        import re
        allow(4000)
        model = Model(random.random((20, 200))).add(TruncatedFilter(np.ones(9), 1e9), window=9)
        try:
            model.solve()
        except MemoryError as error:
            assert re.search({SIZE!r}, str(error)), error
        else:
            raise AssertionError("200**9 patterns were listed")
    """)


BUILDS = {
    "strips": "Model(unary).add(Potts(1), window=2).add(PnPotts(0, 1), window=(3, 3))",
    "edge list": "Model(unary).add(Table(np.eye(8)), cliques=edges, weights=weights)",
    "star": "Model(unary).add(Potts(1), cliques=np.c_[np.zeros(359_999, int), 1:360_000])",
    "segments": "Model(unary, mask=ids > 0).add(RobustPnPotts(0, 9, 3), segments=ids)",
}


@pytest.mark.parametrize("build", BUILDS)
def test_any_limit_on_memory_gives_a_result_or_an_error(build):
    report = run(f"""
        import os
        unary, weights = random.random((600, 600, 8)), random.random(700_000)
        ids = np.arange(360_000).reshape(600, 600) // 50
        edges = (random.integers(0, 360_000, (700_000, 1)) + [0, 601]) % 360_000
        for megabytes in 2 * 1.25 ** np.arange(28):
            if os.fork() == 0:
                allow(megabytes)
                try:
                    {BUILDS[build]}.solve(max_iterations=1)
                except MemoryError:
                    os._exit(10)
                os._exit(0)
            print(os.waitstatus_to_exitcode(os.wait()[1]))
    """)
    assert set(report.split()) == {"10", "0"}, report.split()


def test_a_thousand_solves_leak_nothing():
    problem, process = spin_glass(side=16), psutil.Process()

    def use_after(solves):
        for turn in range(solves):
            model = problem.build()
            method = ["auto", "subgradient", "min_marginals"][turn % 3]
            first = model.solve(method=method, max_iterations=1, callback=lambda _: False)
            model.solve(method=method, max_iterations=1, init=first, min_marginals=True)
        gc.collect()
        return process.memory_info().rss, process.num_threads()

    (memory, threads), (memory_later, threads_later) = use_after(100), use_after(500)
    # Leaking the models alone would take 50 MB, and the min-marginals 5 MB.
    assert memory_later - memory < 3e6
    assert threads_later <= threads


@pytest.mark.parametrize("constant", [0, 1e12])
def test_one_wide_variable_in_a_file_pads_no_other(tmp_path, constant):
    # Padded to 20,000 labels, the unary costs would take 3 GB. The chain takes label 1 throughout.
    nodes, path = 20_000, tmp_path / "wide.LG"
    scopes = [f"1 {node}" for node in range(nodes)] + [
        f"2 {n} {n + 1}" for n in range(1, nodes - 1)
    ]
    tables = [f"{nodes} " + "-1 " * (nodes - 1) + "0"]
    tables += [f"2 {-constant - 1} {-constant}"] * (nodes - 1) + ["4 0 -1 -1 0"] * (nodes - 2)
    counts = f"{nodes} " + "2 " * (nodes - 1)
    path.write_text("\n".join([f"MARKOV {nodes}", counts, str(len(scopes)), *scopes, *tables]))
    run(f"""
        allow(300)
        result = read({str(path)!r}).solve()
        assert result.status == "optimal"
        assert result.labels.tolist() == [{nodes - 1}] + [1] * {nodes - 1}
    """)
