"""Rearrange the variables in a workspace, and keep track of how they move.

An active set is the first so many variables, and it passes some to the next one inside it by
swapping them to the front.
"""

import numpy as np

from widemargin.arrays import Array
from widemargin.jit.decorators import inlined, subroutine
from widemargin.jit.simd import at, put
from widemargin.solvers.kkt import BEFORE, is_free
from widemargin.solvers.smo.selection import KEPT
from widemargin.solvers.smo.workspace import Workspace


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
