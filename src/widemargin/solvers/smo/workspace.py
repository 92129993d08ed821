"""The working memory of SMO. It outlives a fit, because fresh pages are slow."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from widemargin.arrays import Array, aligned_zeros
from widemargin.jit.parallel import Workers
from widemargin.jit.structs import Struct
from widemargin.solvers.kkt import BEFORE
from widemargin.solvers.smo.pairs import LARGEST, PADDING, WORK_LINES
from widemargin.solvers.smo.selection import KEPT

DEEPEST = 12  # nested active sets
KEPT_BYTES = 2**26 + 2**21  # A larger store of rows is released after its fit.
_COMMON_SIZE = 2**16  # The workspace for more variables than this is released too.
_NOTES = 2**14


@dataclass(eq=False)
class Workspace(Struct):
    """`kkt` and `selection` describe most of these. The first three are permuted together."""

    state: Array
    rows: Array
    order: Array  # each variable's number in the problem
    summary: Array
    quotas: Array
    tally: Array
    bins: Array
    chosen: Array
    change: Array
    terms: Array  # the columns of a product, whose weights are in `change`
    values: Array  # a line of recomputed residuals, and one of their errors
    kept: Array
    lines: Array  # 0, 1, 2 and so on
    notes: Array  # the objective, the gap and the time


@dataclass(eq=False)
class Store(Struct):
    """Kernel values in one precision."""

    rows: Array
    sums: Array
    mass: Array
    gram: Array
    work: Array


def workspace(workers: Workers, groups: int, count: int) -> Workspace:
    if count > _COMMON_SIZE:
        return _workspace(groups, count)
    return workers.borrow((Workspace, groups), partial(_workspace, groups), _COMMON_SIZE)


def stores(workers: Workers, count: int, size: float) -> tuple[Store, Store]:
    """Give the same memory in float32 and in float64, with at least `size` bytes for rows."""
    if count > _COMMON_SIZE or size > KEPT_BYTES:
        return _stores(count, int(max(size, KEPT_BYTES)))
    return workers.borrow(Store, _stores, _COMMON_SIZE, KEPT_BYTES)


def _workspace(groups: int, count: int) -> Workspace:
    size = count + PADDING + 40  # Lines a power of two apart would share their cache sets.
    return Workspace(
        state=np.zeros((BEFORE + DEEPEST + 3, size)),
        rows=np.empty(size, np.int64),
        order=np.empty(size, np.int64),
        summary=np.empty((groups, 3)),
        quotas=np.empty(2 * groups, np.int64),
        tally=np.empty((3, KEPT + 1), np.int32),
        bins=np.zeros(size, np.uint16),
        chosen=np.empty(size, np.int64),
        change=np.empty(size),
        terms=np.empty(size, np.int64),
        values=np.empty((2, size)),
        kept=np.empty(size, np.int64),
        lines=np.arange(size),
        notes=np.empty((_NOTES, 3)),
    )


def _stores(count: int, size: int) -> tuple[Store, Store]:
    side = LARGEST + PADDING
    lengths = size // 8, count + PADDING, count + PADDING, side * side, WORK_LINES * side
    parts = [aligned_zeros(length, float) for length in lengths]  # Untouched pages cost nothing.
    return Store(*(part.view(np.float32) for part in parts)), Store(*parts)
