"""Equip the compiled solver for a batch of problems, run it, and read its results."""

import math
import time
from itertools import pairwise

import numpy as np

from widemargin.arrays import Array
from widemargin.jit.parallel import Workers
from widemargin.matrix.handles import Handle
from widemargin.matrix.protocol import COSTLY, KernelMatrix
from widemargin.solvers.smo.batch import COLUMNS, NOTES, Batch, Result
from widemargin.solvers.smo.driver import solve_all
from widemargin.solvers.smo.newton import newton_step
from widemargin.solvers.smo.run import Run
from widemargin.solvers.smo.workspace import stores, workspace
from widemargin.watch import Watch

_HEAVIEST = 1e25  # term at the start, for float32 to hold the sums
_SELDOM, _OFTEN = 2e9, 1e7  # multiply-adds between polls, without a time limit and with one


def launch(
    matrix: KernelMatrix, batch: Batch, watch: Watch, tol: float, max_iter: int, budget: float
) -> tuple[list[list[Result]], list[Array]]:
    """Give each problem's results (its own unless it is `solved`, then its folds') and history."""
    heavy = abs(batch.point[0]).max() * max(matrix.magnitude, 1) > _HEAVIEST
    matrix = matrix.exact if heavy else matrix.quick
    sizes = [end - begin for begin, end in pairwise(batch.ends.tolist())]
    most, hurried = max(sizes), watch.deadline < math.inf or watch.cancelled
    size = min(budget, 8 * most * (most + 64)) if matrix.cost > COSTLY else 0
    table = np.zeros((len(sizes), 1 + len(batch.folds), COLUMNS))
    handles: list[Handle] = []

    def poll(gap: float) -> bool:
        watch.report(batch, gap)
        return watch.expired()

    def find_exact() -> int:
        handles.append(matrix.exact.handle(workers))
        return handles[0].address

    with Workers(matrix.team, most * most * matrix.cost) as workers:
        space = workspace(workers, 1 + batch.per_sign, most)
        run = Run(
            matrix.handle(workers), find_exact, workers.queue, space,
            *stores(workers, most, size), budget,
            newton_step, poll, _OFTEN if hurried else _SELDOM, max_iter,
            next_poll=0 if hurried else _SELDOM,
        )  # fmt: skip
        solve_all(run, batch, tol, table)
        cuts = [0, *map(int, table[:, 0, NOTES].tolist())]
        notes = space.notes[: cuts[-1]] - (0, 0, time.time() - watch.elapsed())
    results = [[*map(Result.of, lines)] for lines in table[:, batch.solved :].tolist()]
    for _ in range(len(results) * len(results[0]) if watch.listener else 0):
        watch.report(batch, 0.0)
    return results, [notes[begin:end] for begin, end in pairwise(cuts)]
