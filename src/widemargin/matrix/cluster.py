"""A kernel matrix whose products are spread over the workers of a Dask cluster.

Each worker holds a shard of the rows. A product sends it the weights, and the vectors of any
columns that it does not hold. The small blocks of the working sets are computed locally.
"""

import copy
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import cached_property
from typing import Any

import numpy as np

from widemargin.arrays import Array, Data, count_rows, take_rows
from widemargin.jit.threads import Team
from widemargin.matrix.cache import RowCache
from widemargin.matrix.protocol import COSTLY, KernelMatrix, Weights
from widemargin.matrix.rounding import U64, ErrorBound
from widemargin.matrix.stored import stored_product
from widemargin.scheduler import PATIENCE, wait_for_a_worker

Binder = Callable[[Data, Team], KernelMatrix]
Product = tuple[Array, Array]

_ATTEMPTS = 5
_LONGEST_IN_A_TASK = 2**21  # bytes to all workers, which take about as long as a round trip


class Shard:
    """One worker's rows. It keeps the columns of a costly kernel, up to `budget` bytes."""

    def __init__(self, bind: Binder, data: Data, columns: int, budget: float, threads: int) -> None:
        self.bind, self.data, self.threads = bind, data, threads
        self.columns, self.budget = columns, budget
        self._error = self._magnitude = 0.0  # of the kept entries

    def __reduce__(self) -> tuple[Any, ...]:
        return Shard, (self.bind, self.data, self.columns, self.budget, self.threads)

    @cached_property
    def _matrix(self) -> KernelMatrix:
        return self.bind(self.data, Team(self.threads))

    @cached_property
    def _cache(self) -> RowCache:
        return RowCache(self.columns, count_rows(self.data), self._matrix.dtype, self.budget)

    def product(self, rows: Array, vectors: Data, weights: Weights, exact: bool) -> Product:
        """Give K[rows, vectors] @ weights, and its errors."""
        matrix = self.bind(vectors, Team(self.threads))
        matrix = (matrix.exact if exact else matrix).against(take_rows(self.data, rows))
        return matrix.apply_with_errors(
            np.arange(len(rows)), np.arange(count_rows(vectors)), weights
        )

    def kept_product(
        self, rows: Array, cols: Array, weights: Array, new: Array, vectors: Data
    ) -> tuple[Product, Array] | None:
        """Give K[rows, cols] @ weights with its errors, and which columns are now held.

        `vectors` are those of the `new` columns, which are sorted. Give None if another column is
        not held, as after a restart.
        """
        cache = self._cache
        if (cache.slots[np.setdiff1d(cols, new)] < 0).any():
            return None

        def compute(missing: Array, out: Array) -> None:
            matrix = self._matrix.against(vectors)
            matrix.fill(new.searchsorted(missing), np.arange(out.shape[1]), out, 0)
            self._error = max(self._error, matrix.error)
            self._magnitude = max(self._magnitude, matrix.magnitude)

        held = (slots := cache.fetch(cols, compute)) >= 0
        bound = self._matrix.bound.widened(self._magnitude, self._error)
        sums, errors = stored_product(
            cache.values, slots[held], rows, bound, rows, cols[held], weights[held]
        )
        if not held.all():
            rest = take_rows(vectors, new.searchsorted(cols[~held]))
            more, its = self.product(rows, rest, weights[~held], False)
            sums += more
            errors += its + U64 * abs(sums)
        return (sums, errors), cols[held]


class _Spread:
    """Rows dealt out to the workers in turn, and dealt again if one is lost."""

    def __init__(self, client: Any, bind: Binder, data: Data, budget: float) -> None:
        self.client, self.bind, self.data, self.budget = client, bind, data, budget
        self._lock = threading.Lock()
        self.shards: list[tuple[Any, Array]] = []  # a future, and which columns it is known to hold
        self.deal(self.shards)

    def deal(self, stale: list[tuple[Any, Array]]) -> None:
        with self._lock:
            if self.shards is not stale:  # Another thread has done it.
                return
            wait_for_a_worker(self.client)
            count = count_rows(self.data)
            workers = list(self.client.scheduler_info(n_workers=-1)["workers"].items())[:count]
            shards = []
            for k, (address, about) in enumerate(workers):
                budget = min(self.budget / len(workers), (about["memory_limit"] or np.inf) / 4)
                rows = take_rows(self.data, np.arange(k, count, len(workers)))
                shard = Shard(self.bind, rows, count, budget, about["nthreads"])
                future = self.client.scatter(shard, [address], hash=False, timeout=PATIENCE)
                shards.append((future, np.zeros(count, bool)))
            self.shards = shards


class ClusterMatrix(KernelMatrix):
    chunked = False

    def __init__(self, client: Any, bind: Binder, data: Data, team: Team, budget: float) -> None:
        self._local, self._across = bind(data, team), data
        self._keeps = self._local.cost > COSTLY and budget > 0
        self._spread_of = lambda rows, memory: _Spread(client, bind, rows, memory)
        self._spread = self._spread_of(data, budget) if budget else None
        self._adopt(self._local)

    def _adopt(self, local: KernelMatrix) -> None:
        self._local, self.dtype, self.batch = local, local.dtype, local.batch
        self.error, self.magnitude = local.error, local.magnitude
        self.cost = min(local.cost, COSTLY)  # Long rows are stored by the workers, not here.

    @property
    def bound(self) -> ErrorBound:
        return self._local.bound

    @property
    def exact(self) -> KernelMatrix:
        if self.dtype == np.float64:
            return self
        other = copy.copy(self)
        other._adopt(self._local.exact)
        other._keeps = False
        return other

    def against(self, data: Data) -> KernelMatrix:
        other = copy.copy(self)
        other._adopt(self._local.against(data))
        other._spread, other._keeps = self._spread_of(data, 0), False
        return other

    def fill(self, rows: Array, cols: Array, out: Array, corner: int) -> None:
        self._local.fill(rows, cols, out, corner)

    def apply_with_errors(self, rows: Array, cols: Array, weights: Weights) -> Product:
        from distributed import KilledWorker

        spread = self._spread
        result = np.zeros((len(rows), *weights.shape[1:])), np.zeros(len(rows))
        assert spread is not None
        if not len(rows) or not len(cols):
            return result
        for _ in range(_ATTEMPTS):
            shards = spread.shards
            try:
                if self._gather(spread.client, shards, rows, cols, weights, result):
                    return result
            except (CancelledError, KilledWorker, OSError):
                spread.deal(shards)
        raise ConnectionError(f"The cluster lost a worker {_ATTEMPTS} times in one product.")

    def _gather(
        self,
        client: Any,
        shards: list[tuple[Any, Array]],
        rows: Array,
        cols: Array,
        weights: Weights,
        result: Product,
    ) -> bool:
        """Fill `result`, and tell whether every worker could answer."""
        from dask.sizeof import sizeof

        owners, pending = rows % len(shards), []
        asked = {k: shards[k] for k in np.unique(owners).tolist()}
        if keeps := self._keeps and weights.ndim == 1:
            new = np.unique(cols[~np.all([held[cols] for _, held in asked.values()], axis=0)])
            call = _Call(Shard.kept_product, cols, weights, new, take_rows(self._across, new))
        else:
            exact = self.dtype == np.float64
            call = _Call(Shard.product, take_rows(self._across, cols), weights, exact)
        # A long call is sent once, and the workers pass it on to each other.
        if sizeof(call.arguments) * len(asked) > _LONGEST_IN_A_TASK:
            call = client.scatter(call, hash=False, timeout=PATIENCE)
        for k, (shard, held) in asked.items():
            where = np.flatnonzero(owners == k)
            own = rows[where] // len(shards)
            pending.append((where, held, client.submit(_Call.on, call, shard, own, pure=False)))
        for where, held, future in pending:
            answer = future.result()
            if answer is None:
                held[:] = False
                return False
            if keeps:
                answer, now_held = answer
                held[now_held] = True
            result[0][where], result[1][where] = answer
        return True


class _Call:
    """A method with its arguments, which Dask would otherwise search for futures."""

    def __init__(self, method: Callable[..., Any], *arguments: Any) -> None:
        self.method, self.arguments = method, arguments

    def on(self, shard: Shard, rows: Array) -> Any:
        return self.method(shard, rows, *self.arguments)
