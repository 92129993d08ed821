"""A parallel loop for compiled code, whose threads need not return to Python between loops.

The calling thread, which is worker 0, posts a job in a queue and starts on its tasks. Helpers are
woken once there has been enough work to repay that, and then poll the queue until the call ends.
Each worker has its own part of the tasks, so that it meets the same memory from job to job. Then it
steals from the other parts, so one that comes late delays nobody. Work is counted in multiply-adds.
"""

import math
import operator
import time
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from queue import SimpleQueue
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from widemargin.arrays import Array
from widemargin.jit.decorators import compiled, inlined, subroutine
from widemargin.jit.linking import WORD, Typed, attempt, call_python, reraise
from widemargin.jit.structs import Struct
from widemargin.jit.system import exchange, increase, publish, read, relax
from widemargin.jit.threads import Team

_WORTH_SHARING = 3e5  # about 8 µs
_WORTH_WAKING = 2e6
_BETWEEN_INTERRUPTS = 2e9  # well under 0.2 s
_SPINS = 100_000  # polls of an empty queue, a few milliseconds in all, before a helper sleeps
_SLEEP = 5e-4  # seconds

# The queue has a cache line for the job, one for the count of tasks done, and one for each worker's
# part of the tasks. Tasks are numbered on from job to job.
_LINE = 16
_POSTED, _FIRST, _CODE, _ARGUMENTS, _CLOSED, _FAILED = range(6)
_DONE, _NEXT, _END = _LINE, 2 * _LINE, 2 * _LINE + 1

_buffer_pool: dict[Hashable, list[tuple[tuple[int, ...], Any]]] = defaultdict(list)


@dataclass(eq=False)
class TaskQueue(Struct):
    """The workers, as compiled code sees them."""

    counters: Array
    spare: Array
    wake: Callable[[int], int]
    threads: int
    helpers: int = 0
    shareable: float = 0.0
    unchecked: float = 0.0


def _queue(threads: int, spare: Array, wake: Callable[[int], int]) -> TaskQueue:
    return TaskQueue(np.zeros(_NEXT + _LINE * threads, np.int64), spare, wake, threads)


class Workers:
    """The threads and the working memory of one compiled call, for use in a `with` statement."""

    def __init__(self, team: Team, work: float = math.inf) -> None:
        """`work` is a bound on what could be shared."""
        self._team, self._helpers = team, 0
        self._borrowed: list[tuple[Hashable, tuple[int, ...], Any]] = []
        self._failures: SimpleQueue[Exception] = SimpleQueue()
        if work > _WORTH_WAKING and team.size > 1:
            self.queue = _queue(team.size, team.spare, self._wake)
        else:  # No helper will see this queue, so it can serve again.
            self.queue = self.borrow(
                TaskQueue, lambda: _queue(1, np.zeros(1, np.int64), lambda _: 0)
            )

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, failure: Any, *_: Any) -> None:
        if self._helpers:
            self.queue.counters[_CLOSED] = 1
            self._team.release(self._helpers)
        if failure is None:  # Otherwise the memory may be in any state.
            for kind, sizes, held in self._borrowed:
                _buffer_pool[kind].append((sizes, held))
        del self.queue  # It refers to this object.

    def borrow[Held](self, kind: Hashable, build: Callable[..., Held], *sizes: int) -> Held:
        """Give `build(*sizes)`, or an earlier one that is no smaller: fresh pages are slow."""
        try:
            has, held = _buffer_pool[kind].pop()
        except IndexError:
            has, held = sizes, build(*sizes)
        if any(map(operator.gt, sizes, has)):
            has, held = sizes, build(*sizes)
        self._borrowed.append((kind, has, held))
        return held

    def _wake(self, wanted: int) -> int:
        """Add up to `wanted` helpers, and count them all. Raise what any of them has raised."""
        if self.queue.counters[_FAILED]:
            raise self._failures.get()
        if wanted:
            _serve(self.queue.counters, 0, 1)  # Compile here, since nobody waits for a helper.
        for _ in range(self._team.reserve(min(wanted, self.queue.threads - 1 - self._helpers))):
            self._helpers += 1
            self._team.start(partial(self._assist, self.queue.counters, self._helpers))
        return self._helpers

    def _assist(self, counters: Array, worker: int) -> None:
        try:
            _serve(counters, worker, _SPINS)
            while not counters[_CLOSED]:
                time.sleep(_SLEEP)
                _serve(counters, worker, _SPINS // 100)
        except Exception as failure:
            self._failures.put(failure)


@intrinsic
def job(_: Any, task: Any, *arguments: Any) -> Typed:
    """Bind a subroutine `task(index, worker, *arguments)`. `worker` numbers the thread."""
    arguments = tuple(map(types.unliteral, arguments))
    packed, bound = types.StarArgTuple.from_types(arguments), types.UniTuple(types.int64, 2)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, words, module = context.call_conv, (types.int64,) * 3, builder.module
        kind = convention.get_function_type(types.none, words)
        code = ir.Function(module, kind, module.get_unique_name("task"))
        code.linkage = "internal"
        inner = ir.IRBuilder(code.append_basic_block())
        index, worker, address = convention.decode_arguments(inner, words, code)
        stored = cgutils.alloca_once_value(builder, values[1])
        unpacked = cgutils.unpack_tuple(inner, inner.load(inner.inttoptr(address, stored.type)))
        called = types.none(*words[:2], *arguments)
        task.typing_key.emit_call(context, inner, called, [index, worker, *unpacked])
        convention.return_native_none(inner)
        return context.make_tuple(
            builder, bound, [builder.ptrtoint(v, WORD) for v in (code, stored)]
        )

    return bound(task, packed), emit


@subroutine
def parallel_for(queue: TaskQueue, bound: tuple[int, int], tasks: int, work: float) -> None:
    """Do the tasks of a `job`, which are that much work in all."""
    counters, (code, arguments) = queue.counters, bound
    worthwhile = tasks > 1 and work > _WORTH_SHARING
    if worthwhile and queue.helpers + 1 < queue.threads:
        queue.shareable += work
        wanted = min(tasks - 1, int(min(queue.shareable / _WORTH_WAKING, work / _WORTH_SHARING)))
        if wanted > queue.helpers and read(queue.spare, 0) > 0:
            queue.helpers = call_python(queue.wake, wanted - queue.helpers)
    if not (worthwhile and queue.helpers):
        for index in range(tasks):
            _count(queue, work / tasks)
            if not attempt(code, index, 0, arguments):
                reraise()
        return

    first, parts = counters[_POSTED], queue.helpers + 1
    counters[_FIRST], counters[_CODE], counters[_ARGUMENTS] = first, code, arguments
    for part in range(parts):
        counters[_NEXT + _LINE * part] = first + tasks * part // parts
        publish(counters, _END + _LINE * part, first + tasks * (part + 1) // parts)
    publish(counters, _POSTED, first + tasks)
    sound = _take_part(counters, 0, job(_count_task, queue, work / tasks))
    # The arguments are on the caller's stack, so even an exception waits for the helpers.
    while read(counters, _DONE) < first + tasks:
        relax()
    if not sound:
        reraise()
    if counters[_FAILED]:
        call_python(queue.wake, 0)


@inlined
def _count(queue: TaskQueue, work: float) -> None:
    """Visit Python now and then, for that is where Ctrl-C is noticed."""
    queue.unchecked += work
    if queue.unchecked > _BETWEEN_INTERRUPTS:
        queue.unchecked = 0
        call_python(queue.wake, 0)


@subroutine
def _count_task(index: int, worker: int, queue: TaskQueue, work: float) -> None:
    _count(queue, work)


@inlined
def _take_part(counters: Array, worker: int, check: tuple[int, int]) -> bool:
    """Do tasks while any is left, or after an exception skip them. Tell whether there was none.

    The calling thread, worker 0, runs the job `check` before each. A subroutine could raise while
    being compiled, when the job is already posted.
    """
    sound, done, threads = True, 0, (len(counters) - _NEXT) // _LINE
    for other in range(worker, worker + threads):
        line = other % threads * _LINE
        while True:
            task = read(counters, _NEXT + line)
            if task >= read(counters, _END + line):
                break
            if exchange(counters, _NEXT + line, task, task + 1):
                index, done = task - counters[_FIRST], done + 1
                sound = sound and (worker > 0 or attempt(check[0], index, worker, check[1]))
                sound = sound and attempt(counters[_CODE], index, worker, counters[_ARGUMENTS])
    if worker and not sound:
        counters[_FAILED] = 1
    if done:
        increase(counters, _DONE, done)
    return sound


@compiled
def _serve(counters: Array, worker: int, spins: int) -> None:
    seen = -1
    while spins and not read(counters, _CLOSED):
        posted, spins = read(counters, _POSTED), spins - 1
        if posted != seen:
            if not _take_part(counters, worker, (worker, worker)):
                reraise()
            seen, spins = posted, spins if seen < 0 else _SPINS
        relax()
