"""One pool of threads for the process, and teams that borrow from it.

Numba's own `parallel=True` can hang after a fork or when several threads call it, so compiled
functions release the GIL and run here instead.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from queue import SimpleQueue
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

_WORTH_A_THREAD = 100_000  # nanoseconds


def usable_cores() -> int:
    """Count the cores that this process may use. joblib gives a worker its share by variable."""
    cores = _cpu_count(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0)
    for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"):
        share = os.environ.get(name, "").partition(",")[0].strip()  # OpenMP allows a list.
        if share.isdecimal():
            cores = min(cores, int(share) or cores)
    return cores


def default_threads() -> int:
    """Count the usable cores that threadpoolctl's limit allows just now."""
    return _within_limit(usable_cores())


@cache
def _cpu_count(affinity: int) -> int:
    """Follow a container's quota too. Reading it is slow, so only a new affinity does so again."""
    import joblib

    return joblib.cpu_count()


class _Pool:
    def __init__(self) -> None:
        self.blas_threads: dict[Any, int] = {}
        """The user's setting of each BLAS library that we hold to one thread. A fork keeps both."""
        self.reset()

    def reset(self) -> None:
        """Start with no threads, as a forked child must."""
        self.jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self.lock = threading.Lock()
        self.size = 0

    def grow(self, size: int) -> None:
        with self.lock:
            while self.size < size:
                threading.Thread(target=self.serve, name="widemargin", daemon=True).start()
                self.size += 1

    def serve(self) -> None:
        while True:
            self.jobs.get()()


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.reset)


class Team:
    """At most `size` threads at work on one fit or prediction, counting the caller's.

    A team that is given no size has the usable cores, within threadpoolctl's limit at each use.
    """

    def __init__(self, size: int | None = None) -> None:
        self._most = self._size = size or usable_cores()
        self._follows_limit = not size and self._most > 1
        self.spare = np.array([self._size - 1])  # idle threads; compiled code watches this
        self._lock = threading.Lock()

    @property
    def size(self) -> int:
        if self._follows_limit and (size := _within_limit(self._most)) != self._size:
            with self._lock:
                self.spare[0] += size - self._size
                self._size = size
        return self._size

    def reserve(self, most: int) -> int:
        """Claim up to `most` idle threads, and count them."""
        most = min(most, self.size - 1)
        with self._lock:
            count = max(min(most, self.spare.item()), 0)
            self.spare[0] -= count
        return count

    def release(self, count: int) -> None:
        with self._lock:
            self.spare[0] += count

    def start(self, job: Callable[[], None]) -> None:
        """Start a job on a thread that has been reserved. Do not wait."""
        if _pool.size < self._size:
            _pool.grow(self._size)
        _pool.jobs.put(job)

    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> list[Result]:
        """Apply `function` to the items side by side, starting them in order."""
        if len(items) < 2 or not (helpers := self.reserve(len(items) - 1)):
            return [function(item) for item in items]
        results: list[Any] = [None] * len(items)
        caller, waiting = threading.get_ident(), list(reversed(range(len(items))))
        outcomes: SimpleQueue[BaseException | None] = SimpleQueue()

        def work() -> None:
            while True:
                try:
                    index = waiting.pop()
                except IndexError:
                    return
                try:
                    results[index] = function(items[index])
                    outcomes.put(None)
                except BaseException as error:
                    waiting.clear()
                    outcomes.put(error)
                    if not isinstance(error, Exception) and threading.get_ident() == caller:
                        raise  # Ctrl-C waits for nobody.

        def assist() -> None:
            work()
            self.release(1)

        for _ in range(helpers):
            self.start(assist)
        work()
        self.release(1)  # While this thread waits, another may help the stragglers.
        try:
            for _ in items:
                if (failure := outcomes.get()) is not None:
                    raise failure
        finally:
            self.release(-1)
        return results

    def split(self, count: int, cost: float, function: Callable[[int, int], None]) -> None:
        """Call `function(begin, end)` on spans of `range(count)`; an item takes about `cost` ns."""
        parts = int(min(count * cost // _WORTH_A_THREAD, count))
        if parts < 2 or (parts := min(parts, self.size, 1 + self.spare.item())) < 2:
            function(0, count)
        else:
            self.map(lambda k: function(count * k // parts, count * (k + 1) // parts), range(parts))


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


def _within_limit(threads: int) -> int:
    """Take no more threads than the user allows BLAS or OpenMP."""
    libraries = _libraries().lib_controllers
    with _pool.lock:
        for library in libraries:
            threads = min(
                threads, _pool.blas_threads.get(library) or library.num_threads or threads
            )
    return threads


@contextmanager
def single_threaded_blas(needed: bool = True) -> Iterator[None]:
    """Hold BLAS to one thread, unless another block already does.

    The first block also lifts the limit, since threadpoolctl lets no other thread change it.
    """
    with _pool.lock:
        if first := needed and not _pool.blas_threads:
            blas = _libraries().select(user_api="blas")
            _pool.blas_threads = {library: library.num_threads for library in blas.lib_controllers}
    if not first:
        yield
        return
    try:
        with blas.limit(limits=1):
            yield
    finally:
        with _pool.lock:
            _pool.blas_threads = {}
