"""The state of SMO at work: its matrix, its memory, its running totals and when it may stop.

Effort is counted in multiply-adds, since a clock would make fits unrepeatable.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from widemargin.jit.decorators import inlined, subroutine
from widemargin.jit.linking import call_python
from widemargin.jit.parallel import TaskQueue
from widemargin.jit.structs import Struct, found_at
from widemargin.jit.system import clock
from widemargin.matrix.handles import Handle
from widemargin.solvers.smo.workspace import Store, Workspace

RUNNING, MAX_ITER, TIME_LIMIT, STALLED, ROUNDING = range(5)  # positions in `Stop`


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
    queue: TaskQueue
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
