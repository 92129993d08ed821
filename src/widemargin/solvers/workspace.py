"""Each thread's working memory for SMO. It outlives a fit, because fresh pages are slow."""

import os
import threading
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from widemargin.arrays import Array, aligned_zeros
from widemargin.solvers.core import WORKING_SET, Workspace
from widemargin.solvers.pairs import WORK_LINES
from widemargin.solvers.selection import KEPT

KEPT_BYTES = 2**26 + 2**20  # A larger store of rows is released after its fit.
_PADDING = 64  # room for vectors that run past the end
_COMMON_SIZE = 2**16  # The workspace for more variables than this is released too.


class _Memory(threading.local):
    def __init__(self) -> None:
        self.spaces: dict[Any, Workspace] = {}
        self.stores: dict[Any, Array] = {}


_memory = _Memory()


def workspace(dtype: Any, groups: int, count: int) -> Workspace:
    """Give a workspace for `count` variables."""
    if count > _COMMON_SIZE:
        return _allocate(dtype, groups, count)
    if (dtype, groups) not in _memory.spaces:
        _memory.spaces[dtype, groups] = _allocate(dtype, groups, _COMMON_SIZE)
    return _memory.spaces[dtype, groups]


def row_store(dtype: Any, count: int, budget: float) -> Array:
    """Give room for as many rows of `count` entries as fit in `budget` bytes. All are finite."""
    pitch = 16 * (
        count // 16 + 1 | 1
    )  # An odd number of cache lines spreads over the cache's sets.
    itemsize = np.dtype(dtype).itemsize
    size = pitch * int(min(count, budget // (pitch * itemsize)))
    if size * itemsize > KEPT_BYTES:
        return aligned_zeros(size, dtype).reshape(-1, pitch)
    if dtype not in _memory.stores:  # Pages cost nothing until they are touched.
        _memory.stores[dtype] = aligned_zeros(KEPT_BYTES // itemsize, dtype)
    return _memory.stores[dtype][:size].reshape(-1, pitch)


@cache
def default_cache_size() -> float:
    """Give a quarter of the memory of this machine or container, in MB."""
    if not hasattr(os, "sysconf"):
        return 1000.0
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limit = Path("/sys/fs/cgroup/memory.max")
    if limit.exists() and (text := limit.read_text().strip()).isdigit():
        memory = min(memory, int(text))
    return memory / 4 / 2**20


def _allocate(dtype: Any, groups: int, count: int) -> Workspace:
    side = WORKING_SET + _PADDING
    return Workspace(
        summary=np.empty((groups, 3)),
        quotas=np.empty(2 * groups, np.int64),
        tally=np.empty((3, KEPT + 1), np.int32),
        bins=np.zeros(count, np.uint16),
        chosen=np.empty(count + _PADDING, np.int64),
        sums=aligned_zeros(count + _PADDING, dtype),
        kept=np.empty(side, np.int64),
        change=np.empty(side),
        work=aligned_zeros(WORK_LINES * side, dtype).reshape(WORK_LINES, side),
        gram=aligned_zeros(side * side, dtype),
    )
