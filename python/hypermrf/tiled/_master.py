"""The rounds of a tiled solve. It sees a few numbers for each tile, and no array."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..result import Progress, Status
from . import _tasks
from . import _tuning as tuning
from ._batch import Handle, inline
from ._grid import Face, Tile
from ._incumbent import Incumbent
from ._labels import paste, unpack
from ._result import Result
from ._tasks import Effort, Outcome
from ._volume import Labelling, Stage, Volume


class Master:
    """Dual decomposition with tiles as slaves.

    `watch` is given a stage's name, how many of its results are done, and of how many.
    """

    def __init__(
        self,
        volume: Volume,
        tolerance: float,
        time_limit: float | None,
        max_rounds: int | None,
        watch: Callable[[str, int, int], None],
    ) -> None:
        self.volume, self.grid, self.watch = volume, volume.grid, watch
        self.tolerance, self.max_rounds, self.started = tolerance, max_rounds, time.time()
        self.deadline = self.started + (math.inf if time_limit is None else time_limit)
        self.history: list[Progress] = []
        self.best, self.bound = Incumbent(volume, partial(watch, "energy")), -math.inf
        self.multipliers: dict[Face, Handle] = {}
        # Each tile's last solve, with the labels of its halo, the faces where those differ, and at
        # how many nodes.
        self.found: Labelling = {}
        self.outcomes: dict[Tile, Outcome] = {}
        self.disputed: list[Face] = []
        self.disputes = 0
        self.task_work: list[tuple[str, list[int]]] = []

    def round(self) -> Status | None:
        """Runs one round, and returns the status if it is the last."""
        is_first = not self.history
        if is_first:
            self._negotiate()
        tiles = self._open_tiles()
        self._solve(tiles)
        if is_first:
            self.best.offer(self.found)
        if not self._success():
            self._step(tiles)
            if not is_first or (self.disputed and self._spare_time() > 0):
                self.best.offer(self._mended())
        self._record()
        return self._success() or self._failure()

    def finish(self, status: Status) -> Result:
        if self.deadline < math.inf and self.best.recover():
            self._record()
            status = self._success() or "time_limit"
        return self._result(status)

    def interrupted(self) -> Result | None:
        """The best so far, without running a task."""
        if not self.best.labels:
            return None
        self._record()
        return self._result("stopped")

    def _result(self, status: Status) -> Result:
        return Result(
            self.best.array(), status, self.history, self.task_work, self.best.scales.floor
        )

    def _record(self) -> None:
        seconds = time.time() - self.started
        self.history.append(Progress(len(self.history) + 1, seconds, *self._figures()))

    def _figures(self) -> tuple[float, float]:
        """The energy, and the bound lifted to the next energy that there can be."""
        with np.errstate(all="ignore"):
            lifted = np.ceil(np.divide(self.bound, self.best.scales.grain)) * self.best.scales.grain
        bound = float(lifted) if np.isfinite(lifted) else self.bound
        return self.best.energy, min(bound, self.best.energy)

    def _spare_time(self) -> float:
        return self.deadline - time.time() - self.best.reading

    def _timed(self, name: str, tasks: int, effort: Effort) -> Effort:
        if self.deadline == math.inf:
            return effort
        seconds = tuning.TIME_SHARES[name] * max(self._spare_time(), 0)
        turns = math.ceil(max(tasks, 1) / self.volume.scheduler.slots())
        return replace(effort, seconds=seconds / turns, deadline=time.time() + seconds)

    def _tile_effort(self, stage: Stage) -> Effort:
        if not self.history:
            share = tuning.FIRST_TOLERANCE if self.multipliers else 1.0
            is_hurried = self.deadline < math.inf and self.tolerance == 0
            return Effort(
                stage.name, tuning.TIMED_TOLERANCE if is_hurried else share * self.tolerance
            )
        last = self.history[-1]
        if last.energy == math.inf:
            return Effort(stage.name)
        allowed = self.tolerance * (last.energy - self.best.scales.floor)
        of_faces = self._face_gap()
        gap = max(tuning.LATER_TOLERANCE * allowed, tuning.FIRST_TOLERANCE * (allowed - of_faces))
        gap = max(gap, tuning.INEXACTNESS * of_faces)
        return Effort(stage.name, gap=gap / len(self.volume.tiles) or -math.inf)

    def _open_tiles(self) -> list[Tile]:
        """Those whose multipliers have moved, and those that could close much of the gap."""
        if not self.outcomes:
            return self.volume.tiles
        moved = {tile for face in [*self.disputed, *self._mismatched()] for tile in face.tiles}
        fair = (
            tuning.WITHIN_TILES * self.history[-1].gap / len(self.volume.tiles)
            if moved
            else -math.inf
        )
        unspent = {tile: each for tile, each in self.outcomes.items() if not each.is_spent}
        return sorted(moved | {t for t, each in unspent.items() if each.energy - each.bound > fair})

    def _mismatched(self) -> list[Face]:
        """Faces whose tiles had different multipliers, since a timed task was run twice."""
        return [
            face
            for face in self.multipliers
            if len({self.outcomes[tile].digests[face] for tile in face.tiles}) > 1
        ]

    def _negotiate(self) -> None:
        """Finds each face's multipliers in a band around it, given those of the earlier axes."""
        stage, faces = self.volume.stage(), self.grid.faces()
        sides = (self.grid.owned(face.lower).shape[face.axis] for face in faces)
        slack = self.tolerance * min(sides, default=1)
        depth, iterations = next(band for least, band in tuning.BANDS.items() if slack >= least)
        effort = Effort(stage.name, iterations=iterations)
        effort = self._timed("bands", len(faces), effort)
        kept: dict[Any, Handle] = {}
        works = {}
        for face in faces:
            near = (other for tile in face.tiles for other in self.grid.faces_of(tile))
            earlier = [kept[other] for other in near if other.axis < face.axis]
            band = stage.data(self.grid.band(face, depth))
            kept[face], works[face] = stage.add_pair(
                _tasks.negotiate, stage.energy, effort, face, band, *earlier
            )
        kept, works = stage.run(kept | stage.cut_halos(), works, partial(self.watch, "bands"))
        self.multipliers = {face: kept.pop(face) for face in faces}
        self.volume.halos = kept
        self._count("bands", works)

    def _solve(self, tiles: list[Tile]) -> None:
        """Solves these tiles, and raises the bound."""
        stage, found, outcomes = self.volume.stage(), {}, {}
        effort = self._timed("tiles", len(tiles), self._tile_effort(stage))
        least = np.float32 if self.tolerance >= tuning.SINGLE_PRECISION else np.float64
        for tile in tiles:
            box, init = self.grid.held(tile), None
            if tile in self.found:
                init = inline(unpack, self.found[tile], box)
            elif self.best.labels:
                init = stage.labels(self.best.labels, box)
            faces = (self.multipliers[face] for face in self.grid.faces_of(tile))
            found[tile], outcomes[tile] = stage.add_pair(
                _tasks.solve_tile, stage.energy, effort, tile, least, stage.held(tile), init, *faces
            )
        found, outcomes = stage.run(found, outcomes, partial(self.watch, "tiles"))
        self.found |= found
        self.outcomes |= outcomes
        self.task_work.append(("tiles", [outcome.work for outcome in outcomes.values()]))
        if not self._mismatched():
            bound = math.fsum(outcome.bound for outcome in self.outcomes.values())
            is_exact = math.isinf(bound) or len(self.outcomes) == 1
            self.bound = max(self.bound, bound if is_exact else math.nextafter(bound, -math.inf))

    def _step(self, tiles: list[Tile]) -> None:
        """Takes a subgradient step on the faces of these tiles."""
        stage, moved, disputes = self.volume.stage(), {}, {}
        least = tuning.LEAST_STEP * self._face_gap() / max(self.disputes, 1)
        for face in sorted({face for tile in tiles for face in self.grid.faces_of(tile)}):
            sides = (stage.add(unpack, self.found[t], self.grid.shared(face)) for t in face.tiles)
            moved[face], disputes[face] = stage.add_pair(
                _tasks.move, self.multipliers[face], least, *sides
            )
        moved, disputes = stage.run(moved, disputes)
        self.disputed = [face for face, nodes in disputes.items() if nodes]
        self.disputes = sum(disputes.values())
        self.multipliers |= {face: moved[face] for face in self.disputed}

    def _face_gap(self) -> float:
        """The gap that would stay if every tile's labels were proved optimal; 0 if unknown."""
        gap = self.best.energy - math.fsum(each.energy for each in self.outcomes.values())
        return gap if 0 < gap < math.inf else 0.0

    def _mended(self) -> Labelling:
        """Each tile's labels for the nodes that it owns, solved again around disputed faces."""
        stage, grid, labels, works = self.volume.stage(), self.grid, dict(self.found), {}
        is_far = self._face_gap() > tuning.FAR_GAP * (self.best.energy - self.best.scales.floor)
        is_deep = is_far and (len(self.history) + 1) % tuning.DEEP_EVERY == 0
        depth = tuning.DEEP_SEAM_DEPTH if is_deep else tuning.SEAM_DEPTH
        effort = Effort(stage.name, iterations=tuning.SEAM_ITERATIONS)
        effort = self._timed("seams", len(self.disputed), effort)
        mended = {}
        for axis, halo in enumerate(grid.halo):
            patches: dict[Tile, list[Handle]] = {}
            for face in (face for face in self.disputed if face.axis == axis):
                # No clique may join the free nodes of two bands, which are solved at once.
                room = min(grid.owned(tile).shape[axis] for tile in face.tiles) // 2 - halo
                box = grid.band(face, halo + min(depth, room))
                patch, works[face] = stage.add_pair(
                    _tasks.mend, stage.energy, effort, stage.data(box), stage.labels(labels, box)
                )
                for tile in face.tiles:
                    patches.setdefault(tile, []).append(patch)
            for tile, own in patches.items():
                mended[tile] = labels[tile] = stage.add(paste, labels[tile], grid.owned(tile), *own)
        mended, works = stage.run(mended, works, partial(self.watch, "seams"))
        self._count("seams", works)
        return self.found | mended

    def _count(self, name: str, works: dict[Face, int]) -> None:
        for axis in sorted({face.axis for face in works}):
            self.task_work.append((name, [w for face, w in works.items() if face.axis == axis]))

    def _success(self) -> Status | None:
        (energy, bound), (floor, typical, _) = self._figures(), self.best.scales
        if energy == math.inf:
            return "infeasible" if bound == math.inf else None
        outcomes, gap = self.outcomes.values(), energy - bound
        is_exact = all(each.is_optimal for each in outcomes) and not self._mismatched()
        rounding = sum(each.energy - each.bound for each in outcomes)
        if gap <= 0 or (
            is_exact and gap <= rounding + tuning.ROUNDING * max(energy - floor, typical)
        ):
            return "optimal"
        return "converged" if gap <= self.tolerance * (energy - floor) else None

    def _failure(self) -> Status | None:
        last = self.history[-1]
        if self.max_rounds is not None and last.iteration >= self.max_rounds:
            return "iteration_limit"
        if self._spare_time() <= 2 * self.best.reading:
            return "time_limit"
        is_limited = self.max_rounds is not None or self.deadline < math.inf
        if not self._open_tiles() or (not is_limited and self._has_stalled()):
            return "converged" if last.energy < math.inf else "none_found"
        return None

    def _has_stalled(self) -> bool:
        last, spent = self.history[-1], (each for each in self.outcomes.values() if each.is_spent)
        earlier = self.history[(last.iteration - 1) // 2]
        if last.gap == math.inf:
            return last.iteration >= tuning.LEAST_INFEASIBLE_ROUNDS
        if sum(each.energy - each.bound for each in spent) >= tuning.WITHIN_TILES * last.gap:
            return True
        is_wide = last.gap > tuning.WIDE_GAP * (last.energy - self.best.scales.floor)
        crossing = tuning.ROUNDS_PER_TILE * sum(self.volume.tiles[-1]) if is_wide else 0
        has_had_time = last.iteration >= max(tuning.LEAST_ROUNDS, crossing)
        return has_had_time and last.gap >= tuning.STALLED[0 if is_wide else 1] * earlier.gap
