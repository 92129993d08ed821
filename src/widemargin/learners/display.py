"""Show on standard error how far a search has come."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def search_bar(budget: int, metric: str) -> Iterator[Callable[[int, float], None]]:
    """Give a function to call with the number of finished trials and the best score."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    best = TextColumn("{task.description}", markup=False)
    columns = "Tuning", BarColumn(), MofNCompleteColumn(), best, TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task("", total=budget)

        def update(finished: int, score: float) -> None:
            text = f"best {metric} {score:.4g}" if math.isfinite(score) else ""
            bar.update(task, completed=finished, description=text)

        yield update
        bar.update(task, total=bar.tasks[0].completed)  # A search may end within its budget.
