"""The figures of docs/tiled.md.

    python benches/tiled.py time KIND SIDE TILE [TOLERANCE...]  # against the solve in memory
    python benches/tiled.py cluster KIND TILE SIDE...           # memory, bytes moved and estimates
    python benches/tiled.py weak FOLDER STEP JOB...             # scribbles or seams, cut 4x4

The volumes are a noisy classifier's costs for smooth regions under a Potts term, made chunk
by chunk as they are read. KIND is two or three, the labels.
FOLDER holds jobs.py and its photographs, of which every STEP-th row and column is used. Times are
processor times.
"""

import heapq
import math
import resource
import sys
import time
from functools import partial
from itertools import product

import dask.array as da
import numpy as np

import hypermrf
from hypermrf import tiled

PENALTY, CLUSTER_TOLERANCE, WEAK_TOLERANCE = 0.15, 0.01, 0.01
WORKERS, MEMORY_LIMIT, MANY_WORKERS = 2, "2GB", 100
# The labels, the regions' scale in voxels, and their contrast against noise of range 1.
KINDS = {"two": (2, 30, 1.0), "three": (3, 9, 0.5)}
# What overlapping pieces read beyond each of their ends.
OVERLAP = 16


def costs(width, contrast, block_info):
    *spans, _ = block_info[None]["array-location"]
    z, y, x = np.ix_(*(np.arange(*span, dtype=np.float32) / width for span in spans))
    random = np.random.default_rng([start for start, _ in spans])
    unary = random.random(block_info[None]["chunk-shape"], np.float32)
    for label in range(unary.shape[-1]):
        plane = np.sin(x + 2 * label) * np.cos(y - label)
        unary[..., label] += contrast * plane + contrast * np.sin(z + 4 * label)
    return unary


def volume(kind, side, tile):
    labels, *regions = KINDS[kind]
    chunks = da.core.normalize_chunks((tile, tile, tile, -1), (side, side, side, labels))
    return da.map_blocks(costs, *regions, chunks=chunks, meta=np.empty((0,) * 4, np.float32))


def solved(model, unary, **options):
    return model(unary).add(hypermrf.Potts(PENALTY), window=2).solve(**options)


def timed(job, *arguments, **options):
    start = time.process_time()
    return job(*arguments, **options), time.process_time() - start


def against_memory(kind, side, tile, *tolerances):
    """The solve in memory is also timed to the gap that the tiles reached, if that is smaller."""
    unary = volume(kind, int(side), int(tile)).compute()
    chunks = da.from_array(unary, (int(tile),) * 3 + (-1,), name=False)
    for tolerance in map(float, tolerances or [1e-2, 1e-3]):
        found, seconds = timed(solved, tiled.Model, chunks, tolerance=tolerance, threads=1)
        whole, base = timed(solved, hypermrf.Model, unary, tolerance=tolerance, threads=1)
        print(
            f"tolerance {tolerance:g}: in memory {base:.2f} s, gap {whole.gap:.4g}; in tiles "
            f"{seconds:.2f} s, gap {found.gap:.4g}, {len(found.history)} rounds; "
            f"{seconds / base:.2f}x, and {found.report.work / whole.report.work:.2f}x the work",
            flush=True,
        )


def usage(dask_worker):
    own = resource.getrusage(resource.RUSAGE_SELF)
    peak = own.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    spilled = dask_worker.data.spilled_total.disk
    sent, tasks = dask_worker.transfer_outgoing_bytes_total, dask_worker.state.executed_count
    return own.ru_utime + own.ru_stime, peak, spilled, sent, tasks


def makespan(works, workers):
    """Each task goes to the worker that is free first."""
    loads = [0] * workers
    for work in works:
        heapq.heapreplace(loads, loads[0] + work)
    return max(loads)


def face_bytes(side, tile, labels):
    """What moves if no two neighbours share a worker, in single precision.

    A face's band of five layers goes to one worker. Its halo is gathered and goes to the tile's
    solve and its evaluation, its multipliers go to two tiles and at most four later bands, and its
    labels to one tile.
    """
    nodes = 3 * (math.ceil(side / tile) - 1) * side**2
    return nodes * (4 * labels * (5 + 3 + 2 + 4) + 1)


def on_cluster(kind, tile, *sides):
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": MEMORY_LIMIT}
    for side in map(int, sides):
        with (
            LocalCluster(n_workers=WORKERS, threads_per_worker=1, **options) as it,
            Client(it) as c,
        ):
            c.run(exec, "import hypermrf.tiled")
            before = np.array(list(c.run(usage).values()))
            unary = volume(kind, side, int(tile))
            result, serial = timed(solved, tiled.Model, unary, tolerance=CLUSTER_TOLERANCE)
            after = np.array(list(c.run(usage).values()))
            mean = result.labels.mean().compute()
        seconds, _, spilled, sent, tasks = (after - before).sum(0)
        client = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
        print(
            f"{side}^3: {result}, mean label {mean:.3f}\n"
            f"  workers {seconds:.1f} s, peak {after[:, 1].max() / 1e6:.0f} MB, spilled "
            f"{spilled / 1e6:.0f} MB, sent {sent / 1e6:.0f} MB of {unary.nbytes / 1e6:.0f} MB, "
            f"{tasks:.0f} tasks; client and scheduler {serial:.1f} s, peak {client:.0f} MB"
        )
        longest = sum(makespan(works, MANY_WORKERS) for _, works in result.task_work)
        parallel = seconds * longest / result.report.work
        print(
            f"  at {MANY_WORKERS} workers: {seconds / parallel:.0f}x by counted work, "
            f"{(seconds + serial) / (parallel + serial):.0f}x if the scheduler overlaps nothing; "
            f"at most {face_bytes(side, int(tile), unary.shape[-1]) / 1e6:.0f} MB move",
            flush=True,
        )


def rebuilt(model, state, box, chunks=None):
    """The part in `box` of a model of pairs along the axes, from its pickled state."""
    unary = state["nodes"]["unary"][box]
    part = model(unary if chunks is None else da.from_array(unary, chunks))
    for kind, arguments, placement in state["terms"]:
        steps = np.ptp(placement["offsets"], 0)
        pairs = tuple(slice(s.start, s.stop - step) for s, step in zip(box, steps, strict=True))
        own = {k: v[pairs] if np.ndim(v) > 2 else v for k, v in arguments.items()}
        weights = placement["weights"][pairs] if np.ndim(placement["weights"]) else None
        part.add(getattr(hypermrf, kind)(**own), offsets=placement["offsets"], weights=weights)
    return part


def in_pieces(state, shape, sides):
    """What users do without tiles: solve overlapping pieces, and keep the middle of each."""
    labels = np.zeros(shape, int)
    for corner in product(*map(range, (0, 0), shape, sides)):
        starts, stops = np.maximum(np.subtract(corner, OVERLAP), 0), np.add(corner, sides)
        box = tuple(map(slice, starts, np.minimum(stops + OVERLAP, shape)))
        piece = rebuilt(hypermrf.Model, state, box).solve(threads=1, tolerance=WEAK_TOLERANCE)
        labels[tuple(map(slice, corner, stops))] = piece.labels[
            tuple(map(slice, corner - starts, stops - starts))
        ]
    return labels


def weak_model(name, step):
    import jobs

    views, strokes = jobs.sources("family"), jobs.image("photomontage/family/strokes.png")
    rows, columns = (size // step for size in strokes.shape)
    views = views[::step, ::step][:rows, :columns]
    cells = strokes[: rows * step, : columns * step].reshape(rows, step, columns, step)
    if name == "scribbles":
        return jobs.scribbles(views[:, :, 0], cells.max((1, 3))).build()
    return jobs.seams(views, jobs.stroke_costs(cells.max((1, 3)), 5)).build()


def weak(folder, step, *names):
    sys.path.insert(0, folder)
    for name in names:
        model = weak_model(name, int(step))
        state, sides = model.__getstate__(), [math.ceil(size / 4) for size in model.shape]
        whole, base = timed(model.solve, threads=1, tolerance=WEAK_TOLERANCE)
        pieces = model.energy(in_pieces(state, model.shape, sides))
        print(f"{name}: in memory {whole} in {base:.1f} s; pieces {pieces:.0f}", flush=True)
        box = tuple(slice(0, size) for size in model.shape)
        cut = rebuilt(tiled.Model, state, box, (*sides, -1))
        result, seconds = timed(
            cut.solve, tolerance=WEAK_TOLERANCE, threads=1, callback=partial(print, flush=True)
        )
        assert math.isclose(result.energy, model.energy(result.labels))
        print(f"  in tiles {result} in {seconds:.1f} s\n{result.report}", flush=True)


if __name__ == "__main__":
    {"time": against_memory, "cluster": on_cluster, "weak": weak}[sys.argv[1]](*sys.argv[2:])
