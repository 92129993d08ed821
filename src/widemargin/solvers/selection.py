"""Find how far variables are from optimal, and pick the ones to work on.

The compiled steps use β = signs · α, which turns the problem into: minimise ½ β'Kβ − t'β with
lower ≤ β ≤ upper and Σβ fixed. The *residual* is t − Kβ. Raising one variable and lowering another
helps when the first has the larger residual, so the *gap* is the `top` residual among variables
that can rise, less the `bottom` one among those that can fall. The ν forms have two *groups*,
one for each sign, and a pair must come from one group.
"""

import numpy as np

from widemargin.arrays import Array
from widemargin.jit.decorators import inlined, subroutine
from widemargin.jit.simd import (
    at,
    lanes,
    largest,
    load,
    load_until,
    maximum,
    put,
    total,
    where,
    zeros,
)

# The lines of a `state` array. TARGET is t, and ERROR the most by which a residual can be off. From
# BEFORE on, each level has a line for β as it last saw it.
BETA, RESIDUAL, LOWER, UPPER, TARGET, ERROR, BEFORE = range(7)
TOP, BOTTOM, LEVEL = range(3)  # the columns of a `summary` array, which has a line for each group
FAR = 1e300

SIDES = 4  # rising and falling, in each group
BINS = 256  # on each side: 16 for each doubling of the distance from the worst violator
KEPT = SIDES * BINS  # the bin of variables that are taken whatever their rank
_FIRST_BIN = int(np.float32(0.125).view(np.int32)) >> 19


@subroutine
def survey(state: Array, end: int, summary: Array, doubt: float) -> float:
    """Give the gap among the first `end` variables, and summarise each group.

    LEVEL is the mean residual of the free variables, which tends to the intercept. Each residual is
    taken to be off, for the worse, by `doubt` times its ERROR.
    """
    count, gap, zero = state.shape[1], 0.0, zeros(state, 1)
    for group in range(len(summary)):
        tops = depths = barred = zero - FAR
        totals = frees = zero
        for i in range(0, end, lanes(state)):
            beta = load_until(state, BETA * count + i, BETA * count + end)
            residual = load_until(state, RESIDUAL * count + i, RESIDUAL * count + end)
            lower = load_until(state, LOWER * count + i, LOWER * count + end)
            upper = load_until(state, UPPER * count + i, UPPER * count + end)
            rise, fall = upper - beta, beta - lower  # Both are 0 past the end.
            if len(summary) == 2:
                own = zero - lower if group else upper
                rise, fall = where(own, rise, zero), where(own, fall, zero)
            error = load(state, ERROR * count + i, 1) * doubt if doubt else zero
            tops = maximum(tops, where(rise, residual + error, barred))
            depths = maximum(depths, where(fall, error - residual, barred))
            free = where(rise, where(fall, zero + 1.0, zero), zero)
            totals, frees = totals + free * residual, frees + free
        top, bottom = largest(tops), -largest(depths)
        middle = bottom if top == -FAR else top if bottom == FAR else (top + bottom) / 2
        summary[group, TOP], summary[group, BOTTOM] = top, bottom
        summary[group, LEVEL] = total(totals) / total(frees) if total(frees) else middle
        gap = max(gap, top - bottom)
    return gap


@subroutine
def rank(
    state: Array, begin: int, end: int, summary: Array, gap: float, bins: Array, unsettled: Array
) -> None:
    """Bin the variables by side and by distance from that side's worst violator.

    Count, on each side, the unsettled ones: those that are free, or past the group's level.
    """
    count = state.shape[1]
    for group in range(len(summary)):
        top, bottom, level = summary[group, TOP], summary[group, BOTTOM], summary[group, LEVEL]
        if top > bottom:  # The worst violators must fall on their own sides.
            level = min(max(level, 0.95 * bottom + 0.05 * top), 0.05 * bottom + 0.95 * top)
        rising, falling, scale = 0, 0, 1 / gap
        for i in range(begin, end):
            beta, residual = at(state, BETA * count + i), at(state, RESIDUAL * count + i)
            lower, upper = at(state, LOWER * count + i), at(state, UPPER * count + i)
            member = (len(summary) == 1) | ((lower < 0) == group)
            falls = (beta >= upper) | ((beta > lower) & (residual < level))
            distance = np.float32((residual - bottom if falls else top - residual) * scale + 0.125)
            place = min(max((distance.view(np.int32) >> 19) - _FIRST_BIN, 0), BINS - 1)
            put(bins, i, (2 * group + falls) * BINS + place if member else at(bins, i))
            rising += member & (not falls) & (residual >= level)
            falling += member & falls & (residual <= level)
        for i in range(begin, end if group == 0 else begin):  # A row that is held out comes last.
            closed = at(state, LOWER * count + i) == at(state, UPPER * count + i)
            put(bins, i, at(bins, i) * (not closed) + (2 * BINS - 1) * closed)
            falling -= closed & (at(state, RESIDUAL * count + i) <= level)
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


@inlined
def is_free(state: Array, i: int) -> bool:
    beta, pitch = at(state, i), state.shape[1]
    return (at(state, LOWER * pitch + i) < beta) & (beta < at(state, UPPER * pitch + i))


@subroutine
def count_free(state: Array, end: int) -> int:
    free = 0
    for i in range(end):
        free += is_free(state, i)
    return free
