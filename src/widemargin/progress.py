"""Show on standard error how far a fit or a search has come."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from widemargin.watch import Watch


@contextmanager
def shown(watch: Watch, tol: float) -> Iterator[None]:
    """Draw a bar that fills as each problem's gap falls toward `tol`, on a log scale."""
    running: dict[int, tuple[float, float]] = {}  # each problem's worst gap, and its share done
    lock, finished = threading.Lock(), 0

    def listen(problem: object, gap: float) -> None:
        nonlocal finished
        with lock:
            worst, done = running.pop(id(problem), (2 * tol, 0.0))
            if gap == 0:
                finished += 1
            elif math.isfinite(gap):
                worst = max(worst, gap)
                done = max(done, min(math.log(worst / gap) / math.log(worst / tol), 0.99))
                running[id(problem)] = worst, done
                bar.update(task, description=f"gap {gap:.1e}, tol {tol:g}")
            share = (finished + sum(done for _, done in running.values())) / max(watch.problems, 1)
            bar.update(task, completed=min(share, 0.99))

    with _bar("Training", "{task.percentage:>3.0f}%") as bar:
        task = bar.add_task("", total=1)
        watch.listener = listen
        yield
        # The last gap that was heard is not the final one.
        bar.update(task, completed=1, description=f"tol {tol:g}")


@contextmanager
def search_bar(budget: int, metric: str) -> Iterator[Callable[[int, float], None]]:
    """Give a function to call with the number of finished trials and the best score."""

    def update(finished: int, score: float) -> None:
        text = f"best {metric} {score:.4g}" if math.isfinite(score) else ""
        bar.update(task, completed=finished, description=text)

    with _bar("Tuning", "{task.completed}/{task.total}") as bar:
        task = bar.add_task("", total=budget)
        yield update
        bar.update(task, total=bar.tasks[0].completed)  # A search may end within its budget.


def _bar(title: str, count: str) -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    remark = TextColumn("{task.description}", markup=False)
    columns = title, BarColumn(), count, remark, TimeElapsedColumn()
    return Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
