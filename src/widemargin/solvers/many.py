"""Solve many small soft-margin problems in one compiled call.

Twenty classes, or a grid over ten, pose hundreds of problems that each take less time than the
Python around `SMO`. Here its core runs without that Python, and gives up on any that proves hard.
"""

from typing import Any

import numpy as np

from widemargin.arrays import Array
from widemargin.matrix import inline
from widemargin.runtime.jit import compiled, subroutine
from widemargin.solvers.core import GAP, STEPS, Workspace, advance
from widemargin.solvers.selection import BETA, LEVEL, LOWER, RESIDUAL, UPPER, survey
from widemargin.solvers.workspace import KEPT_BYTES, row_store, workspace

LARGEST = 2048  # variables in a problem
_PATIENCE = 15  # pair updates for each variable, after which Newton steps are likely to be quicker
_ROUNDS = 3  # of descent in float32, each of which is then checked in float64
_BATCH = 24  # the fewest rows fetched at a time
_OBJECTIVE, _GAP, _INTERCEPT, _STEPS = range(4)


def solve_many(
    handle: Any, rows: Array, bounds: Array, beta: Array, ends: Array, tol: float
) -> Array:
    """Improve `beta` in place. Give each problem's objective, gap, intercept and steps.

    Problem k has the variables from `ends[k]` to `ends[k + 1]`. Each has a row of the matrix
    behind the `inline` handle, and lies between 0 and its bound, whose sign is its label.
    """
    most, results = int(np.diff(ends).max()), np.empty((len(ends) - 1, 4))
    _solve_all(
        handle, inline.numbered(handle, rows), bounds, beta, ends, float(tol), results,
        row_store(np.float32, most, KEPT_BYTES), workspace(np.float32, 1, most),
        np.empty((2, 4 * most)), np.empty((3, most), np.int64), np.zeros(GAP + 1),
    )  # fmt: skip
    return results


@compiled
def _solve_all(
    handle: Any,
    rows: Array,
    bounds: Array,
    beta: Array,
    ends: Array,
    tol: float,
    results: Array,
    stored: Array,
    space: Workspace,
    numbers: Array,
    indices: Array,
    progress: Array,
) -> None:
    """`numbers` and `indices` are working memory."""
    for problem in range(len(results)):
        begin, count = ends[problem], ends[problem + 1] - ends[problem]
        state = numbers[0, : 4 * count].reshape(4, count)
        order, columns = indices[0, :count], indices[1, :count]
        for k in range(count):
            order[k], state[BETA, k], bound = begin + k, beta[begin + k], bounds[begin + k]
            state[LOWER, k], state[UPPER, k] = min(bound, 0.0), max(bound, 0.0)
        # Literals would make Numba compile `advance` again.
        filled, least, gap, progress[STEPS] = count - count, min(_BATCH, 4 * count), 0.0, 0
        for attempt in range(_ROUNDS + 1):
            for k in range(count):
                columns[k] = rows[order[k]]
            used = _restart(state, columns, indices[2], numbers[1])
            inline.apply(
                handle, columns, indices[2, :used], numbers[1, :used], state[RESIDUAL:LOWER]
            )
            gap = survey(state, count, space.summary)
            if gap <= tol or attempt == _ROUNDS or progress[STEPS] >= _PATIENCE * count:
                break
            while True:
                steps = _PATIENCE * count - int(progress[STEPS])
                batch = max(_BATCH, filled // 2)
                new = advance(
                    state, order, stored, filled, least, batch, 0.75 * tol, steps,
                    progress, space,
                )  # fmt: skip
                if new <= 0:
                    break
                later = columns[filled:]
                for k in range(len(later)):
                    later[k] = rows[order[filled + k]]
                inline.fill(handle, later[:new], later, stored[filled:], filled)
                filled += new
        objective = 0.0
        for k in range(count):
            beta[order[k]] = state[BETA, k]
            objective -= (abs(state[BETA, k]) + state[BETA, k] * state[RESIDUAL, k]) / 2
        results[problem, _OBJECTIVE], results[problem, _GAP] = objective, gap
        results[problem, _INTERCEPT] = space.summary[0, LEVEL]
        results[problem, _STEPS] = progress[STEPS]


@subroutine
def _restart(state: Array, columns: Array, support: Array, weights: Array) -> int:
    """Set the residuals to the labels, and list the terms of the product that completes them.

    A variable that rounding left beside its bound is put on it first, as `conclude` does.
    """
    largest, used = 0.0, 0
    for k in range(len(columns)):
        largest = max(largest, abs(state[BETA, k]))
        state[RESIDUAL, k] = 1.0 if state[UPPER, k] > 0 else -1.0
    for k in range(len(columns)):
        bound, size = state[LOWER, k] + state[UPPER, k], abs(state[BETA, k])
        if size <= 1e-14 * min(abs(bound), largest):
            state[BETA, k] = 0.0
            continue
        if size >= abs(bound) * (1 - 1e-13):
            state[BETA, k] = bound
        support[used], weights[used] = columns[k], -state[BETA, k]
        used += 1
    return used
