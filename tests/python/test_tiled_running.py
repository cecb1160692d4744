"""Progress, limits and interruptions of a tiled solve, on threads and on a local cluster."""

import os
import signal
import threading
from functools import partial

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster

import hypermrf
from hypermrf import Potts, tiled


def costs(side=24):
    return np.random.default_rng(0).random((side, side, 3))


def frustrated(unary):
    """Its relaxation has a gap, so only a limit or a stall ends a solve."""
    model = tiled.Model(unary) if isinstance(unary, da.Array) else hypermrf.Model(unary)
    return model.add(Potts(0.4), window=2).add(Potts(-0.3), offsets=[(0, 0), (1, 1)])


def lazily(unary):
    return da.from_array(unary, (len(unary) // 2, len(unary) // 2, -1))


def assert_is_true_of_its_labels(result, unary):
    assert frustrated(unary).energy(result.labels.compute()) == pytest.approx(result.energy)
    assert -np.inf < result.lower_bound <= result.energy


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as started:
        yield started


@pytest.fixture(params=["threads", "cluster"])
def anywhere(request):
    if request.param == "threads":
        yield
    else:
        with Client(request.getfixturevalue("cluster")):
            yield


def test_the_callback_and_the_bar_follow_the_rounds(capsys):
    seen = []
    result = frustrated(lazily(costs(8))).solve(
        max_iterations=9, progress=True, callback=lambda now: seen.append(now) or len(seen) == 2
    )
    assert (result.status, result.history) == ("stopped", seen)
    assert f"stopped, energy {result.energy:.8g}" in capsys.readouterr().err


@pytest.mark.parametrize("seconds", [0, 0.5])
def test_a_time_limit_gives_a_labelling_and_a_bound(anywhere, seconds):
    result = frustrated(lazily(costs(64))).solve(time_limit=seconds)
    assert result.status == "time_limit"
    assert_is_true_of_its_labels(result, costs(64))


def test_ctrl_c_gives_the_best_so_far(anywhere):
    def interrupt_soon(now):
        if now.iteration == 1:
            threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()

    model = frustrated(lazily(costs(12)))
    with pytest.raises(KeyboardInterrupt) as caught:
        model.solve(max_iterations=10**6, callback=interrupt_soon)
    assert caught.value.result.status == "stopped"
    assert_is_true_of_its_labels(caught.value.result, costs(12))


def die_once(trigger, block):
    """Kills the worker that reads a chunk next, once `trigger` exists."""
    try:
        trigger.unlink()
    except FileNotFoundError:
        return block
    os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_killing_a_worker_changes_nothing(cluster, tmp_path):
    unary, trigger = lazily(costs(12)), tmp_path / "trigger"
    expected = frustrated(unary).solve(max_iterations=3)
    with Client(cluster) as client:
        before = set(client.run(os.getpid).values())
        model = frustrated(unary.map_blocks(partial(die_once, trigger), meta=np.empty((0, 0, 0))))
        result = model.solve(
            max_iterations=3, callback=lambda now: now.iteration == 2 and trigger.touch()
        )
        assert (result.labels == expected.labels.compute(scheduler="synchronous")).all()
        assert before - set(client.run(os.getpid).values())
    assert [entry[2:] for entry in result.history] == [entry[2:] for entry in expected.history]


def test_a_cluster_refuses_threads_and_passes_errors_on(cluster):
    with Client(cluster):
        with pytest.raises(ValueError, match="threads: has no effect on a cluster"):
            frustrated(lazily(costs())).solve(threads=2)
        with pytest.raises(ValueError, match=r"unary: .*among the nodes"):
            frustrated(lazily(costs() * np.nan)).solve()
