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
from widemargin.matrix.protocol import Handle
from widemargin.solvers.smo.workspace import Store, Workspace

RUNNING, MAX_ITER, TIME_LIMIT, STALLED, ROUNDING = range(5)  # positions in `Stop`


class Goal(NamedTuple):
    """A descent may stop at the `final` gap, or at the `interim` one once `effort` is reached."""

    final: float
    interim: float
    effort: float
    last: bool  # whether the fit may end here


@inlined
def up_to(gap: float) -> Goal:
    return Goal(gap, 0.0, 0.0, False)


@dataclass(eq=False)
class Progress(Struct):
    """How far the present problem has come."""

    effort: float = 0.0
    steps: int = 0  # pair updates
    last_newton: int = 0  # the steps at the last Newton step
    gain: float = 0.0  # the fall in the objective
    stop: int = RUNNING
    notes: int = 0  # lines of history, those of the earlier problems included
    next_note: float = 0.0  # the effort at which to add one


@dataclass(eq=False)
class Limits(Struct):
    """When to stop, and when to ask Python whether to."""

    max_iter: int  # or −1 for a limit that grows with the problem
    poll: Callable[[float], bool]  # Hears the gap, and tells whether time is up.
    between_polls: float
    next_poll: float
    late: bool = False
    tol: float = 0.0  # in units of the residuals
    steps: int = 0  # `max_iter`, for the present problem
    next_pause: int = 0  # the steps at which to audit a long descent


@dataclass(eq=False)
class Rounding(Struct):
    """How far rounding may have gone, and the way to the matrix in float64."""

    find_exact: Callable[[], int]  # Gives the address of its handle.
    exact: int = 0  # that address, once it has been needed
    travel: float = 0.0  # the sum of squared changes in β
    max_travel: float = 0.0


@dataclass(eq=False)
class Run(Struct):
    matrix: Handle
    queue: TaskQueue
    newton: Callable[..., None]
    space: Workspace
    single: Store
    double: Store
    budget: float  # bytes of stored rows
    progress: Progress
    limits: Limits
    rounding: Rounding
    count: int = 0  # variables in the workspace
    filled: int = 0  # rows that the whole problem has stored, and its folds can use again


@subroutine
def _exact_address(run: Run) -> int:
    if not run.rounding.exact:
        run.rounding.exact = call_python(run.rounding.find_exact)
    return run.rounding.exact


@inlined
def exact(run: Run) -> Handle:
    """Give the matrix in float64, which an easy problem never needs."""
    return found_at(_exact_address(run), run.matrix)


@subroutine
def may_stop(run: Run, gap: float, goal: Goal) -> bool:
    progress, limits, rounding = run.progress, run.limits, run.rounding
    if gap <= goal.final:
        return True
    if progress.effort >= limits.next_poll:
        limits.next_poll, limits.late = (
            progress.effort + limits.between_polls,
            call_python(limits.poll, gap),
        )
    if progress.steps >= limits.next_pause:
        progress.stop = MAX_ITER
    elif limits.late and progress.steps:
        progress.stop = TIME_LIMIT
    elif not (rounding.travel < rounding.max_travel and gap < 1e300):
        progress.stop = STALLED
    # So near the end, finishing costs less than coming back once more.
    rested = 15 * limits.tol < gap <= goal.interim and progress.effort >= goal.effort
    return rested or progress.stop != RUNNING


@subroutine
def note(run: Run, gap: float) -> None:
    """Add to the history, ever more seldom as the run goes on."""
    progress = run.progress
    notes = run.space.notes
    if progress.effort >= progress.next_note and progress.notes < len(notes):
        notes[progress.notes, 0] = progress.gain
        notes[progress.notes, 1] = gap
        notes[progress.notes, 2] = clock()
        progress.notes, progress.next_note = progress.notes + 1, progress.effort * 1.02 + 1
