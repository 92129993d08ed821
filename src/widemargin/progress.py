"""Show on standard error how far a fit has come."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from widemargin.watch import Watch


@contextmanager
def shown(watch: Watch, tol: float) -> Iterator[None]:
    """Draw a bar that fills as each problem's gap falls toward `tol`, on a log scale."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = (
        "Training",
        BarColumn(),
        TaskProgressColumn(),
        "{task.description}",
        TimeElapsedColumn(),
    )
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

    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task("", total=1)
        watch.listener = listen
        yield
        bar.update(task, completed=1)
