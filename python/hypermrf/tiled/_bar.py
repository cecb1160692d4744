"""The progress bar of a tiled solve, which fills once for each stage of each round."""

from __future__ import annotations

from tqdm.auto import tqdm

from .._progress import figures
from ..result import Progress, Status


class Bar:
    def __init__(self, is_shown: bool) -> None:
        layout = "{percentage:3.0f}%|{bar}| {elapsed} {desc}"
        self._bar = tqdm(total=1, bar_format=layout, miniters=0, nrows=24, disable=not is_shown)
        self._round, self._figures = 1, ""

    def show_stage(self, name: str, done: int, total: int) -> None:
        self._bar.set_description_str(f"round {self._round}, {name}{self._figures}", refresh=False)
        self._bar.update(done / total - self._bar.n)

    def show_round(self, progress: Progress, status: Status | None) -> None:
        self._round = progress.iteration + 1
        self._figures = f", {figures(progress.energy, progress.lower_bound)}"
        self._bar.n = 1
        self._bar.set_description_str(f"{status or f'round {progress.iteration}'}{self._figures}")

    def __enter__(self) -> Bar:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()
