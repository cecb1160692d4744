"""Signals, callbacks, threads and processes."""

import multiprocessing
import os
import pickle
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

from draw import spin_glass
from hypermrf import Model, PiecewisePolynomial, Table

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")
# Generous, for loaded machines. The solves would otherwise take a minute.
PROMPT = 2.0

briefly = partial(Model.solve, max_iterations=5, threads=2)


def outcome(result):
    return result.labels.tobytes(), result.energy, result.lower_bound, result.status


@pytest.fixture(scope="module")
def batch():
    models = [spin_glass(seed=seed).build() for seed in range(4)]
    return models, [outcome(briefly(model)) for model in models]


def photograph():
    noisy = np.random.default_rng(0).normal(128, 30, (192, 192, 1)).astype(np.float32)
    unary = np.abs(noisy - np.arange(256, dtype=np.float32))
    return Model(unary).add(PiecewisePolynomial(1, 10, 3), window=3)


def dense(nodes, labels):
    random, edges = np.random.default_rng(0), np.transpose(np.triu_indices(nodes, 1))
    tables = random.normal(size=(len(edges), labels, labels))
    return Model(np.zeros((nodes, labels))).add(Table(tables), cliques=edges)


@posix_only
@pytest.mark.parametrize(
    ("build", "method"),
    [
        (photograph, "auto"),
        (photograph, "subgradient"),
        (photograph, "min_marginals"),
        (partial(dense, 60, 4), "auto"),
    ],
)
def test_ctrl_c_is_prompt_and_carries_the_best_so_far(build, method):
    model, sent = build(), []

    def press():
        sent.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)

    threading.Timer(0.3, press).start()
    with pytest.raises(KeyboardInterrupt) as interrupt:
        model.solve(method=method, time_limit=60)
    assert time.monotonic() - sent[0] < PROMPT
    result = interrupt.value.result
    assert result.status == "stopped"
    assert result.lower_bound <= result.energy == model.energy(result.labels)


def test_callback_sees_each_iteration_on_the_calling_thread_and_can_stop():
    seen, threads = [], set()

    def callback(progress):
        seen.append(progress)
        threads.add(threading.current_thread())
        return progress.iteration == 3

    result = spin_glass().build().solve(callback=callback, time_limit=60)
    assert (result.status, len(result.history)) == ("stopped", 3)
    assert [progress.iteration for progress in seen] == [1, 2, 3]
    assert seen[-1].gap == pytest.approx(result.gap)
    assert threads == {threading.current_thread()}


def test_exception_in_a_callback_is_raised_and_the_model_still_works(batch):
    (model, *_), (expected, *_) = batch
    started = time.monotonic()
    with pytest.raises(ZeroDivisionError):
        model.solve(callback=lambda _: 1 / 0, time_limit=60)
    assert time.monotonic() - started < PROMPT
    assert outcome(briefly(model)) == expected


def test_callback_may_change_and_solve_the_model_without_disturbing_the_run(batch):
    model, expected = spin_glass(seed=0).build(), batch[1][0]

    def meddle(_):
        model.set_unary(np.ones((48, 48, 5)))
        briefly(model)

    assert outcome(briefly(model, callback=meddle)) == expected


def test_solving_releases_the_gil():
    model, ticks = spin_glass().build(), 0
    with ThreadPoolExecutor(1) as pool:
        solving = pool.submit(model.solve, time_limit=1, threads=1)
        while not solving.done():
            time.sleep(0.001)
            ticks += 1
    assert solving.result().status == "time_limit"
    assert ticks > 20


def test_many_threads_solve_one_model_and_several(batch):
    models, expected = batch
    with ThreadPoolExecutor(8) as pool:
        assert list(map(outcome, pool.map(briefly, models * 4))) == expected * 4


def test_short_solve_does_not_wait_for_another_threads_long_one(batch):
    models, expected = batch
    running, done = threading.Event(), threading.Event()

    def until_done(_):
        running.set()
        return done.is_set()

    with ThreadPoolExecutor(1) as pool:
        long = pool.submit(models[0].solve, time_limit=10, threads=1, callback=until_done)
        running.wait()
        assert outcome(briefly(models[1], threads=1)) == expected[1]
        done.set()
    assert long.result().status == "stopped"


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("start", [pytest.param("fork", marks=posix_only), "spawn"])
def test_multiprocessing_after_a_solve(batch, start):
    models, expected = batch
    with multiprocessing.get_context(start).Pool(2) as pool:
        assert list(map(outcome, pool.map_async(briefly, models).get(60))) == expected


def test_joblib(batch):
    from joblib import Parallel, delayed

    models, expected = batch
    assert list(map(outcome, Parallel(2)(map(delayed(briefly), models)))) == expected


def test_dask_cluster(batch):
    from distributed import Client, LocalCluster

    models, expected = batch
    cluster = LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with cluster, Client(cluster) as client:
        assert list(map(outcome, client.gather(client.map(briefly, models)))) == expected


def test_result_pickles(batch):
    result = briefly(batch[0][0], min_marginals=True)
    loaded = pickle.loads(pickle.dumps(result))
    assert (outcome(loaded), loaded.history) == (outcome(result), result.history)
    assert np.array_equal(loaded.min_marginals, result.min_marginals)
