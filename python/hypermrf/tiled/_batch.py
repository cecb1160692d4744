"""One graph of tasks, run on whichever scheduler Dask is set to use."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from operator import itemgetter
from typing import Any, TypeVar
from uuid import uuid4

import dask.array as da
from dask import config
from dask.base import get_scheduler
from dask.callbacks import Callback
from dask.local import get_sync
from dask.optimization import cull
from dask.system import CPU_COUNT
from dask.task_spec import DataNode, Task, TaskRef

# A task of a batch, an inline call, or what an earlier batch kept: a future on a cluster, and else
# the value.
Handle = Any
Watcher = Callable[[int, int], None]
Kept = TypeVar("Kept")
Fetched = TypeVar("Fetched")

# Seconds between looks at a cluster's progress.
_POLL = 0.2

# Dask cannot cancel a task that is running, so each one looks for its batch here.
_abandoned: set[str] = set()


def is_abandoned(batch: str) -> bool:
    return batch in _abandoned


def _abandon(batch: str) -> None:
    _abandoned.add(batch)


def inline(function: Callable[..., Any], *arguments: Any) -> Handle:
    """A call that is made within each task that uses it, and so costs the scheduler nothing."""
    return Task(None, function, *arguments)


class Scheduler:
    """Dask's current scheduler. `threads` limits a local one."""

    def __init__(self, threads: int | None = None) -> None:
        self.get, self.threads = get_scheduler(cls=da.Array), threads
        self.client: Any = getattr(self.get, "__self__", None)
        if self.client is not None and threads is not None:
            raise ValueError("threads: has no effect on a cluster, whose workers have their own")

    def slots(self) -> int:
        """How many tasks run at once."""
        if self.client is not None:
            return max(sum(self.client.nthreads().values()), 1)
        local: int = self.threads or config.get("num_workers", None) or CPU_COUNT
        return 1 if self.get is get_sync else local


class Batch:
    """Tasks that may refer to the keys of the graph `inputs`."""

    def __init__(self, scheduler: Scheduler, inputs: Mapping[Any, Any]) -> None:
        self.name, self._scheduler, self._graph = uuid4().hex, scheduler, dict(inputs)

    def add(self, function: Callable[..., Any], *arguments: Any) -> Handle:
        key = (f"{getattr(function, '__name__', 'item')}-{self.name}", len(self._graph))
        self._graph[key] = Task(key, function, *arguments)
        return TaskRef(key)

    def add_pair(self, function: Callable[..., Any], *arguments: Any) -> tuple[Handle, Handle]:
        """For a function with two results."""
        pair = self.add(function, *arguments)
        return self.add(itemgetter(0), pair), self.add(itemgetter(1), pair)

    def constant(self, value: object) -> Handle:
        """A value that is sent once, however many tasks use it."""
        key = (f"constant-{self.name}", len(self._graph))
        self._graph[key] = DataNode(key, value)
        return TaskRef(key)

    def run(
        self,
        keep: Mapping[Kept, Handle],
        fetch: Mapping[Fetched, Handle],
        watch: Watcher | None = None,
    ) -> tuple[dict[Kept, Handle], dict[Fetched, Any]]:
        """Leaves the results of `keep` with the workers, and brings those of `fetch` here.

        `watch` is told how many of them are done, and of how many.
        """
        keys = [handle.key for handle in (*keep.values(), *fetch.values())]
        if not keys:
            return {}, {}
        run = self._run_locally if self._scheduler.client is None else self._run_on_cluster
        self._graph, _ = cull(self._graph, keys)
        results = run(keys, len(keep), watch or (lambda *_: None))
        kept, fetched = results[: len(keep)], results[len(keep) :]
        return dict(zip(keep, kept, strict=True)), dict(zip(fetch, fetched, strict=True))

    def _run_locally(self, keys: list[Any], _kept: int, watch: Watcher) -> list[Any]:
        waiting = set(keys)

        def after_task(key: Any, *_: Any) -> None:
            waiting.discard(key)
            watch(len(keys) - len(waiting), len(keys))

        callbacks = [*Callback.active, (None, None, None, after_task, None)]
        limit = {"num_workers": self._scheduler.threads} if self._scheduler.threads else {}
        try:
            return list(self._scheduler.get(self._graph, keys, callbacks=callbacks, **limit))
        except BaseException:
            _abandon(self.name)
            raise

    def _run_on_cluster(self, keys: list[Any], kept: int, watch: Watcher) -> list[Any]:
        from distributed import wait

        client = self._scheduler.client
        futures = client.get(self._graph, keys, sync=False)
        try:
            while waiting := [future for future in futures if future.status != "finished"]:
                for future in waiting:
                    if future.status in ("error", "cancelled"):
                        future.result()
                watch(len(keys) - len(waiting), len(keys))
                # A wait that times out leaves a coroutine for each future, so it is for one alone.
                with suppress(TimeoutError):
                    wait(waiting[-1], timeout=_POLL)
            return [*futures[:kept], *client.gather(futures[kept:])]
        except BaseException:
            if client.status == "running":
                client.cancel(futures)
                client.run(_abandon, self.name, on_error="ignore")
            raise
