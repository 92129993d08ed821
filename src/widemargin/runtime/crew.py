"""Threads that share the loops of one compiled call, without a return to Python.

The calling thread posts a job on a board and starts on its tasks. Helpers are enlisted once there
has been enough work to repay waking them, and then watch the board until the call ends. Each
thread has its own part of the tasks, so that it meets the same memory from job to job. Then it
takes from the other parts, so one that comes late delays nobody. Work is counted in multiply-adds.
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
from widemargin.runtime.jit import compiled, inlined, subroutine
from widemargin.runtime.linking import WORD, Typed, attempt, call_python, reraise
from widemargin.runtime.structs import Struct
from widemargin.runtime.system import exchange, increase, publish, read, relax
from widemargin.runtime.threads import Team

_WORTH_SHARING = 3e5  # about 8 µs
_WORTH_WAKING = 2e6
_BETWEEN_INTERRUPTS = 2e9  # well under 0.2 s
_PATIENCE = 100_000  # looks at an empty board, a few milliseconds in all, before a helper naps
_NAP = 5e-4  # seconds

# The board has a cache line for the job, one for the count of tasks done, and one for each seat's
# part of the tasks. Tasks are numbered on from job to job.
_LINE = 16
_POSTED, _FIRST, _CODE, _ARGUMENTS, _CLOSED, _FAILED = range(6)
_DONE, _NEXT, _END = _LINE, 2 * _LINE, 2 * _LINE + 1

_shelves: dict[Hashable, list[tuple[tuple[int, ...], Any]]] = defaultdict(list)


@dataclass(eq=False)
class Board(Struct):
    """A crew, as compiled code sees it."""

    counters: Array
    spare: Array
    enlist: Callable[[int], int]
    seats: int
    helpers: int = 0
    shareable: float = 0.0
    unchecked: float = 0.0


def _board(seats: int, spare: Array, enlist: Callable[[int], int]) -> Board:
    return Board(np.zeros(_NEXT + _LINE * seats, np.int64), spare, enlist, seats)


class Crew:
    """The threads and the working memory of one compiled call, for use in a `with` statement."""

    def __init__(self, team: Team, work: float = math.inf) -> None:
        """`work` is a bound on what could be shared."""
        self._team, self._helpers = team, 0
        self._borrowed: list[tuple[Hashable, tuple[int, ...], Any]] = []
        self._failures: SimpleQueue[Exception] = SimpleQueue()
        if work > _WORTH_WAKING and team.size > 1:
            self.board = _board(team.size, team.spare, self._enlist)
        else:  # No helper will see this board, so it can serve again.
            self.board = self.borrow(Board, lambda: _board(1, np.zeros(1, np.int64), lambda _: 0))

    def __enter__(self) -> "Crew":
        return self

    def __exit__(self, failure: Any, *_: Any) -> None:
        if self._helpers:
            self.board.counters[_CLOSED] = 1
            self._team.release(self._helpers)
        if failure is None:  # Otherwise the memory may be in any state.
            for kind, sizes, held in self._borrowed:
                _shelves[kind].append((sizes, held))
        del self.board  # It refers to this crew.

    def borrow[Held](self, kind: Hashable, build: Callable[..., Held], *sizes: int) -> Held:
        """Give `build(*sizes)`, or an earlier one that is no smaller: fresh pages are slow."""
        try:
            has, held = _shelves[kind].pop()
        except IndexError:
            has, held = sizes, build(*sizes)
        if any(map(operator.gt, sizes, has)):
            has, held = sizes, build(*sizes)
        self._borrowed.append((kind, has, held))
        return held

    def _enlist(self, wanted: int) -> int:
        """Add up to `wanted` helpers, and count them all. Raise what any of them has raised."""
        if self.board.counters[_FAILED]:
            raise self._failures.get()
        if wanted:
            _serve(self.board.counters, 0, 1)  # Compile here, since nobody waits for a helper.
        for _ in range(self._team.reserve(min(wanted, self.board.seats - 1 - self._helpers))):
            self._helpers += 1
            self._team.start(partial(self._assist, self.board.counters, self._helpers))
        return self._helpers

    def _assist(self, counters: Array, seat: int) -> None:
        try:
            _serve(counters, seat, _PATIENCE)
            while not counters[_CLOSED]:
                time.sleep(_NAP)
                _serve(counters, seat, _PATIENCE // 100)
        except Exception as failure:
            self._failures.put(failure)


@intrinsic
def job(_: Any, task: Any, *arguments: Any) -> Typed:
    """Bind a subroutine `task(index, seat, *arguments)`. No two threads have the same seat."""
    arguments = tuple(map(types.unliteral, arguments))
    packed, bound = types.StarArgTuple.from_types(arguments), types.UniTuple(types.int64, 2)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, words, module = context.call_conv, (types.int64,) * 3, builder.module
        kind = convention.get_function_type(types.none, words)
        code = ir.Function(module, kind, module.get_unique_name("task"))
        code.linkage = "internal"
        inner = ir.IRBuilder(code.append_basic_block())
        index, seat, address = convention.decode_arguments(inner, words, code)
        stored = cgutils.alloca_once_value(builder, values[1])
        unpacked = cgutils.unpack_tuple(inner, inner.load(inner.inttoptr(address, stored.type)))
        called = types.none(*words[:2], *arguments)
        task.typing_key.emit_call(context, inner, called, [index, seat, *unpacked])
        convention.return_native_none(inner)
        return context.make_tuple(
            builder, bound, [builder.ptrtoint(v, WORD) for v in (code, stored)]
        )

    return bound(task, packed), emit


@subroutine
def share(board: Board, bound: tuple[int, int], tasks: int, work: float) -> None:
    """Do the tasks of a `job`, which are that much work in all."""
    counters, (code, arguments) = board.counters, bound
    worthwhile = tasks > 1 and work > _WORTH_SHARING
    if worthwhile and board.helpers + 1 < board.seats:
        board.shareable += work
        wanted = min(tasks - 1, int(min(board.shareable / _WORTH_WAKING, work / _WORTH_SHARING)))
        if wanted > board.helpers and read(board.spare, 0) > 0:
            board.helpers = call_python(board.enlist, wanted - board.helpers)
    if not (worthwhile and board.helpers):
        for index in range(tasks):
            _count(board, work / tasks)
            if not attempt(code, index, 0, arguments):
                reraise()
        return

    first, parts = counters[_POSTED], board.helpers + 1
    counters[_FIRST], counters[_CODE], counters[_ARGUMENTS] = first, code, arguments
    for part in range(parts):
        counters[_NEXT + _LINE * part] = first + tasks * part // parts
        publish(counters, _END + _LINE * part, first + tasks * (part + 1) // parts)
    publish(counters, _POSTED, first + tasks)
    sound = _take_part(counters, 0, job(_count_task, board, work / tasks))
    # The arguments are on the caller's stack, so even an exception waits for the helpers.
    while read(counters, _DONE) < first + tasks:
        relax()
    if not sound:
        reraise()
    if counters[_FAILED]:
        call_python(board.enlist, 0)


@inlined
def _count(board: Board, work: float) -> None:
    """Visit Python now and then, for that is where Ctrl-C is noticed."""
    board.unchecked += work
    if board.unchecked > _BETWEEN_INTERRUPTS:
        board.unchecked = 0
        call_python(board.enlist, 0)


@subroutine
def _count_task(index: int, seat: int, board: Board, work: float) -> None:
    _count(board, work)


@inlined
def _take_part(counters: Array, seat: int, check: tuple[int, int]) -> bool:
    """Do tasks while any is left, or after an exception skip them. Tell whether there was none.

    The calling thread, in seat 0, runs the job `check` before each. A subroutine could raise while
    being compiled, when the job is already posted.
    """
    sound, done, seats = True, 0, (len(counters) - _NEXT) // _LINE
    for other in range(seat, seat + seats):
        line = other % seats * _LINE
        while True:
            task = read(counters, _NEXT + line)
            if task >= read(counters, _END + line):
                break
            if exchange(counters, _NEXT + line, task, task + 1):
                index, done = task - counters[_FIRST], done + 1
                sound = sound and (seat > 0 or attempt(check[0], index, seat, check[1]))
                sound = sound and attempt(counters[_CODE], index, seat, counters[_ARGUMENTS])
    if seat and not sound:
        counters[_FAILED] = 1
    if done:
        increase(counters, _DONE, done)
    return sound


@compiled
def _serve(counters: Array, seat: int, patience: int) -> None:
    seen = -1
    while patience and not read(counters, _CLOSED):
        posted, patience = read(counters, _POSTED), patience - 1
        if posted != seen:
            if not _take_part(counters, seat, (seat, seat)):
                reraise()
            seen, patience = posted, patience if seen < 0 else _PATIENCE
        relax()
