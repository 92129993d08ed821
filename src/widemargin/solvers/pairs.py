"""Sequential minimal optimisation on a working set whose Gram block is in memory.

Each step raises the variable with the top residual, and lowers the partner that promises the
largest gain by second-order selection (Fan, Chen and Lin, 2005). `selection` explains the terms.
"""

from widemargin.arrays import Array
from widemargin.runtime.jit import subroutine
from widemargin.runtime.simd import (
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
from widemargin.solvers.selection import BETA, LEVEL, LOWER, RESIDUAL, UPPER

SPAN = 2  # registers across the loops
# The lines of `work`. A mask adds 0 where a variable may move and −_BARRED elsewhere. There is a
# mask for rising and one for falling, in each group.
_RESIDUAL, _DIAGONAL, _COPIED, _MASKS = range(4)
WORK_LINES = _MASKS + 4
_BARRED = 1e30


@subroutine
def optimise_pairs(
    stored: Array,
    state: Array,
    chosen: Array,
    count: int,
    summary: Array,
    gap: float,
    target: float,
    max_steps: int,
    gram: Array,
    work: Array,
    change: Array,
) -> tuple[int, float]:
    """Move the `chosen` variables until their gap is `target`. Give the steps and the gain.

    Their block of the `stored` rows is copied into `gram`, each line when it is first needed.
    The change in each β goes to `change`. Residuals are copied in units of `gap` from their
    group's level, so that float32 holds them well.
    """
    span, groups = SPAN * lanes(work), len(summary)
    pitch = (count + span - 1) // span * span
    line, second, steepest = work.shape[1], pitch, 0.0
    for t in range(pitch):
        for k in range(WORK_LINES):
            work[k, t] = -_BARRED if k >= _MASKS else 0.0
    for t in range(count):
        beta, lower, upper = (
            state[BETA, chosen[t]],
            state[LOWER, chosen[t]],
            state[UPPER, chosen[t]],
        )
        group = int(groups == 2 and lower < 0)
        masks = _MASKS + 2 * group
        work[masks, t] = 0.0 if beta < upper else -_BARRED
        work[masks + 1, t] = 0.0 if beta > lower else -_BARRED
        work[_RESIDUAL, t] = (state[RESIDUAL, chosen[t]] - summary[group, LEVEL]) / gap
        work[_DIAGONAL, t], change[t] = stored[chosen[t], chosen[t]], beta
        steepest = max(steepest, abs(work[_DIAGONAL, t]))
        if group:
            second = min(second, t // span * span)
    flattest = 1e-12 * (steepest if 0 < steepest < 1 else 1.0)  # stands in for curvature ≤ 0

    zero = zeros(work, SPAN)
    i = j = count - 1
    step, steps, gained = 0.0, 0, 0.0
    _copy_line(stored, chosen, count, i, pitch, gram, work)
    while steps < max_steps:
        best, worst, moved = -1.0, 0.0, zero + step / gap
        for group in range(groups):
            masks, begin = (_MASKS + 2 * group) * line, second * group
            tops = zero - _BARRED
            for t in range(begin, pitch, span):
                residual = load(work, t, SPAN)
                if group == 0:  # The last step's update rides on this pass.
                    slope = load(gram, i * pitch + t, SPAN) - load(gram, j * pitch + t, SPAN)
                    residual = residual - slope * moved
                    store(work, t, residual)
                tops = maximum(tops, tagged(residual + load(work, masks + t, SPAN), t))
            top = largest(tops)
            if top < -_BARRED / 2:
                continue
            riser = tag(top)
            _copy_line(stored, chosen, count, riser, pitch, gram, work)
            height, own = zero + work[_RESIDUAL, riser], work[_DIAGONAL, riser]
            gains = drops = zero
            for t in range(begin, pitch, span):
                drop = maximum(
                    height - load(work, t, SPAN) + load(work, masks + line + t, SPAN), zero
                )
                bend = load(work, line + t, SPAN) + own - load(gram, riser * pitch + t, SPAN) * 2.0
                gains = maximum(gains, tagged(square(drop) / maximum(bend, flattest), t))
                drops = maximum(drops, drop)
            gain, violation = largest(gains), largest(drops)
            if violation * gap > target and gain > best:
                best, worst, next_i, next_j = gain, violation, riser, tag(gain)
        if worst == 0:
            break
        i, j = next_i, next_j
        _copy_line(stored, chosen, count, j, pitch, gram, work)
        a, b = chosen[i], chosen[j]
        descent = (work[_RESIDUAL, i] - work[_RESIDUAL, j]) * gap
        curvature = work[_DIAGONAL, i] - 2.0 * gram[i * pitch + j] + work[_DIAGONAL, j]
        room_up, room_down = state[UPPER, a] - state[BETA, a], state[BETA, b] - state[LOWER, b]
        step = min(descent / max(curvature, flattest), min(room_up, room_down))
        state[BETA, a] = state[UPPER, a] if step == room_up else state[BETA, a] + step
        state[BETA, b] = state[LOWER, b] if step == room_down else state[BETA, b] - step
        masks = _MASKS + 2 * (groups == 2 and state[LOWER, a] < 0)
        work[masks, i] = 0.0 if state[BETA, a] < state[UPPER, a] else -_BARRED
        work[masks + 1, j] = 0.0 if state[BETA, b] > state[LOWER, b] else -_BARRED
        work[masks + 1, i] = work[masks, j] = 0.0
        gained += step * (descent - step * curvature / 2)
        steps += 1
    for t in range(count):
        change[t] = state[BETA, chosen[t]] - change[t]
    return steps, gained


@subroutine
def _copy_line(
    stored: Array, chosen: Array, count: int, t: int, pitch: int, gram: Array, work: Array
) -> None:
    if work[_COPIED, t] == 0:
        work[_COPIED, t] = 1
        origin = chosen[t] * stored.shape[1]
        store(gram, (t + 1) * pitch - SPAN * lanes(gram), zeros(gram, SPAN))
        for k in range(count):
            put(gram, t * pitch + k, at(stored, origin + at(chosen, k)))
