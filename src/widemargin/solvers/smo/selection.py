"""Pick the variables to work on, by how far they are from optimal. `kkt` explains the terms."""

import numpy as np

from widemargin.arrays import Array
from widemargin.jit.decorators import subroutine
from widemargin.jit.simd import (
    at,
    put,
)
from widemargin.solvers.kkt import BETA, BOTTOM, LOWER, OFFSET, RESIDUAL, TOP, UPPER

SIDES = 4  # rising and falling, in each group
BINS = 256  # on each side: 16 for each doubling of the distance from the worst violator
KEPT = SIDES * BINS  # the bin of variables that are taken whatever their rank
_FIRST_BIN = int(np.float32(0.125).view(np.int32)) >> 19


@subroutine
def rank(
    state: Array, begin: int, end: int, summary: Array, gap: float, bins: Array, unsettled: Array
) -> None:
    """Bin the variables by side and by distance from that side's worst violator.

    Count, on each side, the unsettled ones: those that are free, or past the group's offset.
    """
    count = state.shape[1]
    for group in range(len(summary)):
        top, bottom, offset = summary[group, TOP], summary[group, BOTTOM], summary[group, OFFSET]
        if top > bottom:  # The worst violators must fall on their own sides.
            offset = min(max(offset, 0.95 * bottom + 0.05 * top), 0.05 * bottom + 0.95 * top)
        rising, falling, scale = 0, 0, 1 / gap
        for i in range(begin, end):
            beta, residual = at(state, BETA * count + i), at(state, RESIDUAL * count + i)
            lower, upper = at(state, LOWER * count + i), at(state, UPPER * count + i)
            member = (len(summary) == 1) | ((lower < 0) == group)
            falls = (beta >= upper) | ((beta > lower) & (residual < offset))
            distance = np.float32((residual - bottom if falls else top - residual) * scale + 0.125)
            place = min(max((distance.view(np.int32) >> 19) - _FIRST_BIN, 0), BINS - 1)
            put(bins, i, (2 * group + falls) * BINS + place if member else at(bins, i))
            rising += member & (not falls) & (residual >= offset)
            falling += member & falls & (residual <= offset)
        for i in range(begin, end if group == 0 else begin):  # A row that is held out comes last.
            closed = at(state, LOWER * count + i) == at(state, UPPER * count + i)
            put(bins, i, at(bins, i) * (not closed) + (2 * BINS - 1) * closed)
            falling -= closed & (at(state, RESIDUAL * count + i) <= offset)
        unsettled[2 * group], unsettled[2 * group + 1] = rising, falling


@subroutine
def choose(bins: Array, begin: int, end: int, quotas: Array, tally: Array, chosen: Array) -> int:
    """Take each side's quota from its lowest bins, in order of position, and count the result.

    The bin in which a quota runs out gives an evenly spaced sample of its variables.
    """
    size, wanted, credit = tally[0], tally[1], tally[2]
    for place in range(KEPT + 1):
        size[place] = credit[place] = 0
    for i in range(begin, end):
        size[at(bins, i)] += 1
    for side in range(len(quotas)):
        left = quotas[side]
        for place in range(side * BINS, (side + 1) * BINS):
            wanted[place] = min(left, size[place])
            left -= wanted[place]
    wanted[KEPT], taken = size[KEPT], 0
    for i in range(begin, end):
        place = at(bins, i)
        earned = credit[place] + wanted[place]
        takes = earned >= size[place]
        credit[place] = earned - size[place] * takes
        put(chosen, taken, i)
        taken += takes
    return taken
