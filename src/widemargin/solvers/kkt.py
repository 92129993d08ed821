"""The optimality conditions, which every solver reports in the same way.

The compiled steps use β = signs · α, which turns the problem into: minimise ½ β'Kβ − t'β with
lower ≤ β ≤ upper and Σβ fixed. The *residual* is t − Kβ. Raising one variable and lowering another
helps when the first has the larger residual, so the *gap* is the `top` residual among variables
that can rise, less the `bottom` one among those that can fall. The ν forms have two *groups*,
one for each sign, and a pair must come from one group.
"""

import math

from widemargin.arrays import Array
from widemargin.jit.decorators import inlined, subroutine, subroutine_of_sums
from widemargin.jit.simd import (
    at,
    lanes,
    largest,
    load_until,
    maximum,
    put,
    total,
    where,
    zeros,
)
from widemargin.matrix.rounding import U64
from widemargin.problems import FAINTEST_MARGIN, Problem

# The lines of a `state` array. TARGET is t, and ERROR the most by which a residual can be off. From
# BEFORE on, each nested active set has a line for β as it last saw it.
BETA, RESIDUAL, LOWER, UPPER, TARGET, ERROR, BEFORE = range(7)
TOP, BOTTOM, OFFSET = range(3)  # the columns of a `summary` array, which has a line for each group
FAR = 1e300

# The figures of a solution. WORST is the largest that the gap can be, given the residuals' errors.
OBJECTIVE, GAP, UNIT, INTERCEPT, MARGIN, WORST = FIGURES = range(6)


def scale_of(problem: Problem) -> float:
    """Give the problem's unit, or if the margin sets it, minus the least that it can be."""
    return -problem.least_margin if problem.unit is None else float(problem.unit)


@subroutine
def kkt_gap(state: Array, end: int, summary: Array, doubt: float) -> float:
    """Give the gap among the first `end` variables, and summarise each group.

    OFFSET is the mean residual of the free variables, which tends to the intercept. Each residual
    is taken to be off, for the worse, by `doubt` times its ERROR.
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
            error = (
                load_until(state, ERROR * count + i, ERROR * count + end) * doubt if doubt else zero
            )
            tops = maximum(tops, where(rise, residual + error, barred))
            depths = maximum(depths, where(fall, error - residual, barred))
            free = where(rise, where(fall, zero + 1.0, zero), zero)
            totals, frees = totals + free * residual, frees + free
        top, bottom = largest(tops), -largest(depths)
        middle = bottom if top == -FAR else top if bottom == FAR else (top + bottom) / 2
        summary[group, TOP], summary[group, BOTTOM] = top, bottom
        summary[group, OFFSET] = total(totals) / total(frees) if total(frees) else middle
        gap = max(gap, top - bottom)
    return gap


@subroutine_of_sums
def assess(state: Array, count: int, summary: Array, scale: float, figures: Array) -> None:
    """Write the FIGURES. `scale` is as `scale_of` gives it."""
    # Dividing by the margin will round each coefficient, which moves two residuals apart by this.
    rescaling = max(-scale, 0.0) * (2 * U64 / FAINTEST_MARGIN)
    figures[WORST] = kkt_gap(state, count, summary, 1.0) + rescaling
    figures[GAP], dot, pitch = kkt_gap(state, count, summary, 0.0), 0.0, state.shape[1]
    for i in range(count):
        dot += at(state, i) * (at(state, TARGET * pitch + i) + at(state, RESIDUAL * pitch + i))
    positive, negative = summary[0, OFFSET], summary[len(summary) - 1, OFFSET]
    figures[OBJECTIVE], figures[INTERCEPT] = -dot / 2, (positive + negative) / 2
    figures[MARGIN] = (negative - positive) / 2
    figures[UNIT] = scale if scale > 0 else max(abs(figures[MARGIN]), -scale)


@subroutine_of_sums
def snap(state: Array, count: int, magnitude: float, tol: float) -> bool:
    """Put on its bound each β that only rounding keeps off it, and tell whether there was any.

    Such a variable would pass for free, and pin the intercept to one end. The residuals are left
    as they were, though each move changes them by up to a thousandth of `tol`.
    """
    pitch, whole, snapped = state.shape[1], length(state, count), False
    for i in range(count):
        bound, size = at(state, LOWER * pitch + i) + at(state, UPPER * pitch + i), abs(at(state, i))
        beta = bound if size >= abs(bound) * (1 - 1e-13) else at(state, i)
        beta = 0.0 if size <= 1e-14 * min(abs(bound), whole) else beta
        if beta != at(state, i) and abs(beta - at(state, i)) * magnitude <= 1e-3 * tol:
            put(state, i, beta)
            snapped = True
    return snapped


@subroutine_of_sums
def length(state: Array, count: int) -> float:
    """Give the Euclidean length of β."""
    squares = 0.0
    for i in range(count):
        squares += at(state, i) * at(state, i)
    return math.sqrt(squares)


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
