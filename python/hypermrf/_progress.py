"""The progress bar."""

from __future__ import annotations

from ._scalars import gap

TYPE_CHECKING = False  # The command line needs this module, and starts sooner without `typing`.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

    from tqdm import tqdm

    from ._core import Report, Solution


def with_bar(
    solve: Callable[[Report], Solution],
    report: Report | None,
    time_limit: float | None,
    max_iterations: int | None,
    delay: float = 0,
) -> Solution:
    """Runs `solve` with a callback that draws the bar and then calls `report`.

    A solve that ends within `delay` seconds draws nothing, and is spared importing tqdm.
    """
    timed = time_limit is not None and 0 < time_limit < float("inf")
    total = time_limit if timed else max_iterations
    bar = None if delay else _open(total, 0)

    def show(iteration: int, seconds: float, energy: float, bound: float) -> object:
        nonlocal bar
        is_first = iteration == 1 or bar is None
        if bar is None and seconds >= delay:
            bar = _open(total, seconds)
        if bar is not None:
            caption = f"iteration {iteration}, {figures(energy, bound)}"
            bar.set_description_str(caption, refresh=is_first)
            done = seconds if timed else iteration
            bar.update(min(done, total or done) - bar.n)
        return report is not None and report(iteration, seconds, energy, bound)

    try:
        end = solve(show)
        if bar is not None:
            if end.raised is None:  # A notebook paints a bar red if it closes short of its total.
                bar.n = total or bar.n
            bar.set_description_str(f"{end.status}, {figures(end.energy, end.lower_bound)}")
        return end
    finally:
        if bar is not None:
            bar.close()


def _open(total: float | None, elapsed: float) -> tqdm[NoReturn]:
    from tqdm.auto import tqdm

    layout = "{percentage:3.0f}%|{bar}| {elapsed} {desc}" if total else "{elapsed} {desc}"
    # Without `nrows`, tqdm draws nothing on a terminal that does not report its size.
    bar = tqdm(total=total, bar_format=layout, miniters=0, nrows=24)
    if not bar.disable:
        bar.start_t -= elapsed
    return bar


def figures(energy: float, bound: float) -> str:
    return f"energy {energy:.8g}, bound {bound:.8g}, gap {gap(energy, bound):.3g}"
