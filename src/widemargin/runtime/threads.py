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
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    share = os.environ.get("NUMBA_NUM_THREADS", "")
    return max(1, min(cores or 1, int(share))) if share.isdigit() else cores or 1


class _Pool:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Start with no threads, as a forked child must."""
        self.jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self.lock = threading.Lock()
        self.size = 0
        self.blas_users = 0
        self.blas_limit: Any = None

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
    """At most `size` threads at work on one fit or prediction, counting the caller's."""

    def __init__(self, size: int | None = None) -> None:
        self.size = size or usable_cores()
        self.spare = np.array([self.size - 1])  # idle threads; compiled code watches this
        self._lock = threading.Lock()

    def reserve(self, most: int) -> int:
        """Claim up to `most` idle threads, and count them."""
        with self._lock:
            count = max(min(most, self.spare.item()), 0)
            self.spare[0] -= count
        return count

    def release(self, count: int) -> None:
        with self._lock:
            self.spare[0] += count

    def start(self, job: Callable[[], None]) -> None:
        """Start a job on a thread that has been reserved. Do not wait."""
        if _pool.size < self.size:
            _pool.grow(self.size)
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
        parts = int(min(count * cost // _WORTH_A_THREAD, 1 + self.spare[0], count))
        if parts < 2:
            function(0, count)
        else:
            self.map(lambda k: function(count * k // parts, count * (k + 1) // parts), range(parts))


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_threaded_blas(needed: bool = True) -> Iterator[None]:
    """Hold BLAS to one thread until the last concurrent user leaves."""
    if not needed:
        yield
        return
    with _pool.lock:
        if _pool.blas_users == 0:
            _pool.blas_limit = _blas().limit(limits=1)
        _pool.blas_users += 1
    try:
        yield
    finally:
        with _pool.lock:
            _pool.blas_users -= 1
            if _pool.blas_users == 0:
                _pool.blas_limit.restore_original_limits()
