"""The cache of kernel rows, for searches, the gradient solvers and a cluster's workers."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from widemargin.arrays import Array, Data, read_only
from widemargin.matrix.protocol import KernelMatrix, Weights
from widemargin.matrix.stored import gather, stored_product

_ASSUMED = 4000 * 2**20  # where the system does not say, as on Windows


def cache_bytes(cache_size: float | None) -> float:
    """Convert a `cache_size` in MB. None is a quarter of this machine's or container's memory."""
    return min(cache_size, 2**30) * 2**20 if cache_size else usable_memory() / 4


class RowCache:
    """Rows of one `length`, numbered below `count`. Each is kept for good, while there is room."""

    def __init__(self, count: int, length: int, dtype: Any, budget: float) -> None:
        capacity = min(count, int(budget / length / np.dtype(dtype).itemsize))
        self.values = np.empty((capacity, length), dtype)
        self.slots = np.full(count, -1)
        """Each row's line in `values`, or −1."""
        self._filled, self._lock = 0, threading.Lock()

    def fetch(self, rows: Array, compute: Callable[[Array, Array], None]) -> Array:
        """Give these rows' slots, after `compute(missing, out)` for as many as will fit."""
        if self.slots[rows].min(initial=0) < 0:
            with self._lock:
                begin = self._filled
                new = np.unique(rows[self.slots[rows] < 0])[: len(self.values) - begin]
                if (end := begin + len(new)) > begin:
                    compute(new, self.values[begin:end])
                    self.slots[new], self._filled = np.arange(begin, end), end
        return self.slots[rows]


class CachedMatrix(KernelMatrix):
    """The part of `source` among `members`, whose rows are kept in at most `budget` bytes."""

    def __init__(self, source: KernelMatrix, members: Array, budget: float) -> None:
        self._source, self._members = source, members
        self.dtype, self.cost, self.batch = source.dtype, source.cost, source.batch
        self.error, self.magnitude, self.bound = source.error, source.magnitude, source.bound
        self.from_user = source.from_user
        self._places = np.zeros(members.max() + 1, np.int64)  # of each member, along a cached row
        self._places[members] = np.arange(len(members))
        self.cache = RowCache(len(members), len(members), self.dtype, budget)

    @property
    def exact(self) -> KernelMatrix:
        return self if self.dtype == np.float64 else self._source.exact

    def against(self, data: Data) -> KernelMatrix:
        return self._source.against(data)

    def fill(self, rows: Array, cols: Array, out: Array, corner: int) -> None:
        if (slots := self._slots(rows)) is None:
            self._source.fill(rows, cols, out, corner)
        else:
            gather(read_only(self.cache.values), slots, self._places[cols], out, corner)

    def apply_with_errors(self, rows: Array, cols: Array, weights: Weights) -> tuple[Array, Array]:
        if (slots := self._slots(cols)) is None:
            return self._source.apply_with_errors(rows, cols, weights)
        places = self._places[rows]
        return stored_product(self.cache.values, slots, places, self.bound, rows, cols, weights)

    def _slots(self, rows: Array) -> Array | None:
        """Give the slots of these rows, unless there is no room for some."""
        slots = self.cache.fetch(self._places[rows], self._compute)
        return slots if slots.min(initial=0) >= 0 else None

    def _compute(self, places: Array, out: Array) -> None:
        self._source.fill(self._members[places], self._members, out, 0)


@cache
def usable_memory(root: Path = Path("/")) -> int:
    """Give the bytes of this machine, or the least limit of its control groups if that is less."""
    if not hasattr(os, "sysconf"):
        return _ASSUMED
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for file in _limit_files(root):
        with suppress(OSError, ValueError):  # It is absent, or says "max".
            sizes.append(int(file.read_text()))
    return min(sizes)


def _limit_files(root: Path) -> list[Path]:
    """List those of this process's group and of each above it, which limit it too.

    A container may see only its own group, at the top, whatever path it is told.
    """
    files = []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "memory" in controllers.split(","):
                name = "memory.limit_in_bytes" if controllers else "memory.max"  # version 1 or 2
                top, group = root / "sys/fs/cgroup" / controllers, Path(path.lstrip("/"))
                files += [top / folder / name for folder in (group, *group.parents)]
    return files
