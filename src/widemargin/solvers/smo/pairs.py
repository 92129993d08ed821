"""Sequential minimal optimisation on a working set whose Gram block is in memory.

Each step raises the variable with the top residual, and lowers the partner that promises the
largest gain by second-order selection (Fan, Chen and Lin, 2005). `kkt` explains the terms.
"""

from widemargin.arrays import Array
from widemargin.jit.decorators import subroutine
from widemargin.jit.simd import (
    at,
    lanes,
    largest,
    load,
    maximum,
    put,
    square,
    store,
    tag,
    tagged,
    zeros,
)
from widemargin.solvers.kkt import BETA, LOWER, OFFSET, RESIDUAL, UPPER

SPAN = 2  # registers across the loops
PADDING = 32  # entries in that many registers, at most
LARGEST = 800  # variables. A step on more costs more than a round of working sets.
# `work` has a line of residuals, the diagonal, and in each group a mask for rising and one for
# falling. A mask adds 0 where a variable may move and −_BARRED elsewhere.
_MASKS = 2
WORK_LINES = _MASKS + 4
_BARRED = 1e30


@subroutine
def optimise_pairs(
    gram: Array,
    pitch: int,
    state: Array,
    chosen: Array,
    summary: Array,
    gap: float,
    target: float,
    max_steps: int,
    work: Array,
) -> int:
    """Move the `chosen` variables until their gap is `target`, and count the steps.

    The lines of their `gram` block are `pitch` apart, and finite for PADDING entries past their
    ends. Residuals are copied in units of `gap` from their group's offset, so that float32 holds
    them well. Those in `state` are left as they were.
    """
    span, groups, count = SPAN * lanes(work), len(summary), len(chosen)
    line = (count + span - 1) // span * span
    steepest = _copy_in(gram, pitch, state, chosen, summary, gap, line, work)
    flattest = 1e-12 * (steepest if 0 < steepest < 1 else 1.0)  # stands in for curvature ≤ 0
    zero, i, j, step = zeros(work, SPAN), 0, 0, 0.0
    for steps in range(max_steps):
        best, moved, first, second = -1.0, zero + step / gap, i * pitch, j * pitch
        for group in range(groups):
            masks, tops = (_MASKS + 2 * group) * line, zero - _BARRED
            for t in range(0, line, span):
                residual = load(work, t, SPAN)
                if group == 0:  # The last step's update rides on this pass.
                    slope = load(gram, first + t, SPAN) - load(gram, second + t, SPAN)
                    residual = residual - slope * moved
                    store(work, t, residual)
                tops = maximum(tops, tagged(residual + load(work, masks + t, SPAN), t))
            top = largest(tops)
            if top < -_BARRED / 2:
                continue
            riser = tag(top)
            height, own = zero + at(work, riser), at(work, line + riser)
            gains = drops = zero
            for t in range(0, line, span):
                drop = height - load(work, t, SPAN) + load(work, masks + line + t, SPAN)
                drop = maximum(drop, zero)
                bend = load(work, line + t, SPAN) + own - load(gram, riser * pitch + t, SPAN) * 2.0
                gains = maximum(gains, tagged(square(drop) / maximum(bend, flattest), t))
                drops = maximum(drops, drop)
            gain = largest(gains)
            if largest(drops) * gap > target and gain > best:
                best, i, j, owner = gain, riser, tag(gain), masks
        if best < 0 or max(i, j) >= count:  # Residuals that overflow can favour the padding.
            return steps
        descent = (at(work, i) - at(work, j)) * gap
        curvature = at(work, line + i) - 2.0 * at(gram, i * pitch + j) + at(work, line + j)
        a, b = at(chosen, i), at(chosen, j)
        rising, ceiling = at(state, a), at(state, UPPER * state.shape[1] + a)
        falling, floor = at(state, b), at(state, LOWER * state.shape[1] + b)
        step = min(descent / max(curvature, flattest), min(ceiling - rising, falling - floor))
        rising = ceiling if step == ceiling - rising else rising + step
        falling = floor if step == falling - floor else falling - step
        put(state, a, rising)
        put(state, b, falling)
        put(work, owner + i, 0.0 if rising < ceiling else -_BARRED)
        put(work, owner + line + j, 0.0 if falling > floor else -_BARRED)
        put(work, owner + line + i, 0.0)
        put(work, owner + j, 0.0)
    return max_steps


@subroutine
def _copy_in(
    gram: Array,
    pitch: int,
    state: Array,
    chosen: Array,
    summary: Array,
    gap: float,
    line: int,
    work: Array,
) -> float:
    """Set up the lines of `work`, and give the largest entry on the diagonal."""
    steepest = 0.0
    for t in range((_MASKS + 2 * len(summary)) * line):
        put(work, t, -_BARRED if t >= _MASKS * line else 0.0)
    for t in range(len(chosen)):
        i = at(chosen, t)
        beta, lower, own = state[BETA, i], state[LOWER, i], at(gram, t * pitch + t)
        group = int(len(summary) == 2 and lower < 0)
        masks = (_MASKS + 2 * group) * line
        put(work, t, (state[RESIDUAL, i] - summary[group, OFFSET]) / gap)
        put(work, line + t, own)
        put(work, masks + t, 0.0 if beta < state[UPPER, i] else -_BARRED)
        put(work, masks + line + t, 0.0 if beta > lower else -_BARRED)
        steepest = max(steepest, abs(own))
    return steepest
