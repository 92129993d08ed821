"""The state of SMO at work, and the steps that all its parts share.

A level of the descent is the first so many variables, and it passes some to the next level by
swapping them to the front. Effort is counted in multiply-adds, since a clock would make fits
unrepeatable.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from widemargin.arrays import Array
from widemargin.matrix.handles import Handle
from widemargin.runtime.crew import Board
from widemargin.runtime.jit import inlined, subroutine
from widemargin.runtime.linking import call_python
from widemargin.runtime.simd import at, put
from widemargin.runtime.structs import Struct, found_at
from widemargin.runtime.system import clock
from widemargin.solvers.selection import BEFORE, KEPT, is_free
from widemargin.solvers.workspace import Store, Workspace

RUNNING, MAX_ITER, TIME_LIMIT, STALLED = range(4)  # positions in `Stop`


class Goal(NamedTuple):
    """A level may stop at the `final` gap, or at the `interim` one once `effort` is reached."""

    final: float
    interim: float
    effort: float
    last: bool  # whether the fit may end here


@inlined
def just(gap: float) -> Goal:
    return Goal(gap, 0.0, 0.0, False)


@dataclass(eq=False)
class Run(Struct):
    matrix: Handle
    find_exact: Callable[[], int]  # Gives the address of the handle in float64.
    board: Board
    space: Workspace
    single: Store
    double: Store
    budget: float  # bytes of stored rows
    newton: Callable[..., None]
    poll: Callable[[float], bool]  # Hears the gap, and tells whether time is up.
    between_polls: float
    max_iter: int  # or −1 for a limit that grows with the problem

    count: int = 0  # of variables
    tol: float = 0.0  # in units of the residuals
    effort: float = 0.0
    steps: int = 0
    gain: float = 0.0  # the fall in the objective
    travel: float = 0.0  # the sum of squared changes in β
    audited_travel: float = 0.0
    passed_on: float = 0.0  # that sum for the net changes that levels have passed on, unaudited
    worst: float = 0.0  # error that an audit has found, in units of NOISE
    blur: float = 0.0  # the noise in the objective
    stop: int = RUNNING
    late: bool = False
    notes: int = 0
    exact: int = 0
    filled: int = 0  # rows that the outermost level has stored, and can use again

    limit: int = 0  # on the steps
    max_steps: int = 0  # before the next pause
    max_travel: float = 0.0
    next_poll: float = 0.0
    next_note: float = 0.0
    last_newton: int = 0


@subroutine
def _exact_address(run: Run) -> int:
    if not run.exact:
        run.exact = call_python(run.find_exact)
    return run.exact


@inlined
def exact(run: Run) -> Handle:
    """Give the matrix in float64, which an easy problem never needs."""
    return found_at(_exact_address(run), run.matrix)


@subroutine
def may_stop(run: Run, gap: float, goal: Goal) -> bool:
    if gap <= goal.final:
        return True
    if run.effort >= run.next_poll:
        run.next_poll, run.late = run.effort + run.between_polls, call_python(run.poll, gap)
    if run.steps >= run.max_steps:
        run.stop = MAX_ITER
    elif run.late and run.steps:
        run.stop = TIME_LIMIT
    elif not (run.travel < run.max_travel and gap < 1e300):
        run.stop = STALLED
    # So near the end, finishing costs less than coming back once more.
    rested = 15 * run.tol < gap <= goal.interim and run.effort >= goal.effort
    return rested or run.stop != RUNNING


@subroutine
def note(run: Run, gap: float) -> None:
    """Add to the history, ever more seldom as the run goes on."""
    notes = run.space.notes
    if run.effort >= run.next_note and run.notes < len(notes):
        notes[run.notes, 0], notes[run.notes, 1], notes[run.notes, 2] = run.gain, gap, clock()
        run.notes, run.next_note = run.notes + 1, run.effort * 1.02 + 1


@subroutine
def bring_forward(space: Workspace, first: int, count: int, depth: int) -> None:
    """Swap that many `chosen` variables to the places from `first` on."""
    chosen, state = space.chosen[:count], space.state
    for line in range(BEFORE + depth):
        _swap(state[line], first, chosen)
    _swap(space.rows, first, chosen)
    _swap(space.order, first, chosen)


@subroutine
def _swap(line: Array, first: int, chosen: Array) -> None:
    for k in range(len(chosen)):
        value = at(line, at(chosen, k))
        put(line, at(chosen, k), at(line, first + k))
        put(line, first + k, value)


@subroutine
def remember(state: Array, count: int, depth: int) -> None:
    for i in range(count):
        put(state, (BEFORE + depth) * state.shape[1] + i, at(state, i))


@subroutine
def list_moved(space: Workspace, count: int, depth: int) -> int:
    """List in `chosen` those that have moved since `remember`, and in `change` the way back."""
    state, chosen, change, moved = space.state, space.chosen, space.change, 0
    for i in range(count):
        back = at(state, (BEFORE + depth) * state.shape[1] + i) - at(state, i)
        put(chosen, moved, i)
        put(change, moved, back)
        moved += back != 0
    return moved


@subroutine
def keep_busiest(space: Workspace, moved: int, most: int) -> int:
    """List in `kept` the free variables that moved furthest. They are what converges slowly."""
    sizes, chosen, change, lowest = space.tally[0], space.chosen, space.change, KEPT
    for place in range(KEPT + 1):
        sizes[place] = 0
    for k in range(moved):
        sizes[_magnitude(change[k])] += is_free(space.state, chosen[k])
    room, keeping = most, 0
    while lowest > 0 and sizes[lowest] < room:
        room, lowest = room - sizes[lowest], lowest - 1
    for k in range(moved):  # Take all above the `lowest` bin, and from it those that have `room`.
        place = _magnitude(change[k])
        if is_free(space.state, chosen[k]) and (place > lowest or (place == lowest and room > 0)):
            space.kept[keeping] = chosen[k]
            keeping, room = keeping + 1, room - (place == lowest)
    return keeping


@inlined
def _magnitude(value: float) -> int:
    """Give a bin below KEPT, with four for each doubling."""
    return int(np.float32(abs(value)).view(np.int32)) >> 21 & KEPT - 1
