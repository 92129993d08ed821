"""Solve a subproblem whose kernel rows fit in memory, computing only the rows that matter.

Variables whose rows are stored come first, in the order of those rows, and only they move. When
the worst violators lie outside, `advance` brings a batch of them forward and returns to ask for
their rows. So one compiled loop serves every kind of kernel matrix.
"""

from typing import NamedTuple

from widemargin.arrays import Array
from widemargin.runtime.jit import compiled, subroutine
from widemargin.runtime.simd import at, lanes, load, put, store, zeros
from widemargin.solvers.pairs import optimise_pairs
from widemargin.solvers.selection import (
    BETA,
    KEPT,
    LOWER,
    RESIDUAL,
    UPPER,
    choose,
    rank,
    survey,
)

# Running totals in `progress`: pair updates, the fall in the objective, the sum of squared changes
# and the stored entries read. GAP is the latest gap.
STEPS, GAIN, TRAVEL, READS, GAP = range(5)

WORKING_SET = 512  # Its Gram block takes 1 MB in float32.
_CARRIED = 358  # At most this many free variables stay on from one working set to the next.


class Workspace(NamedTuple):
    summary: Array
    quotas: Array
    tally: Array
    bins: Array
    chosen: Array
    sums: Array
    kept: Array
    change: Array
    work: Array
    gram: Array


@compiled
def advance(
    state: Array,
    order: Array,
    stored: Array,
    filled: int,
    least: int,
    batch: int,
    target: float,
    max_steps: int,
    progress: Array,
    space: Workspace,
) -> int:
    """Work until the gap is `target`, `max_steps` are taken, or more rows are needed.

    Give the number of rows needed, from about `least` to `batch`, or −1 if `stored` is full. They
    are its next rows, and only their columns from `filled` on are missing. `order` is permuted
    along with the variables.
    """
    summary, quotas, tally, bins, chosen, sums, kept, change, work, gram = space
    count = len(order)
    keeping = start = count - count  # A literal 0 would make Numba compile each callee twice.
    while True:
        gap = progress[GAP] = survey(state, count, summary)
        if not gap > target or max_steps <= 0:
            return 0
        stored_gap = survey(state, filled, summary)
        if stored_gap <= max(target, gap / 2):
            if filled == len(stored):
                return -1
            survey(state, count, summary)
            rank(state, filled, count, summary, gap, bins, quotas)
            _share(quotas, least // 4, min(batch, len(stored) - filled))
            new = min(choose(bins, filled, count, quotas, tally, chosen), len(stored) - filled)
            _bring_forward(state, order, stored, filled, chosen, new)
            return new

        rank(state, start, filled, summary, stored_gap, bins, quotas)
        for k in range(keeping):
            bins[kept[k]] = KEPT
        for side in range(len(quotas)):
            quotas[side] = (
                filled if filled <= WORKING_SET else (WORKING_SET - keeping) // len(quotas)
            )
        taken = choose(bins, start, filled, quotas, tally, chosen)
        aim, allowed = max(0.9 * target, 0.1 * stored_gap), min(max_steps, 20 * WORKING_SET)
        steps, gain = optimise_pairs(
            stored, state, chosen, taken, summary, stored_gap, aim, allowed, gram, work, change
        )
        max_steps -= max(steps, 1)
        moved = keeping = start
        for t in range(taken):
            i, delta = chosen[t], change[t]
            if delta != 0:
                chosen[moved], change[moved] = i, delta
                moved += 1
                progress[TRAVEL] += delta * delta
                if keeping < _CARRIED and state[LOWER, i] < state[BETA, i] < state[UPPER, i]:
                    kept[keeping] = i
                    keeping += 1
        update_residuals(state, stored, chosen, change, moved, sums)
        progress[STEPS] += max(steps, 1)
        progress[GAIN] += gain
        progress[READS] += moved * count


@subroutine
def _share(quotas: Array, least: int, total: int) -> None:
    """Cut the sides' demands, as evenly as they allow, until they add up to `total`."""
    ceiling = max(total // len(quotas), 1)
    spare, hungry = 0, 0
    for side in range(len(quotas)):
        spare += max(ceiling - max(quotas[side], least), 0)
        hungry += quotas[side] > ceiling
    for side in range(len(quotas)):
        quotas[side] = min(max(quotas[side], least), ceiling + spare // max(hungry, 1))


@subroutine
def _bring_forward(
    state: Array, order: Array, stored: Array, filled: int, chosen: Array, new: int
) -> None:
    """Swap the chosen variables to the places from `filled` on. Start their rows by symmetry."""
    for k in range(new):
        near, far = filled + k, chosen[k]
        order[near], order[far] = order[far], order[near]
        for line in range(len(state)):
            state[line, near], state[line, far] = state[line, far], state[line, near]
    pitch = stored.shape[1]
    for row in range(filled):
        for k in range(new):
            near, far = row * pitch + filled + k, row * pitch + at(chosen, k)
            value = at(stored, far)
            put(stored, far, at(stored, near))
            put(stored, near, value)
            put(stored, (filled + k) * pitch + row, value)


@compiled
def update_residuals(
    state: Array, stored: Array, moved: Array, change: Array, count: int, sums: Array
) -> None:
    """Subtract `change` times the moved rows: short sums in their precision, long in float64.

    `moved` and `change` have room for three more after their `count` entries.
    """
    width, pitch = state.shape[1], stored.shape[1]
    for k in range(count, count + 3):
        moved[k], change[k] = moved[0], 0.0
    for k in range(0, count, 4):
        r0, r1, r2, r3 = moved[k], moved[k + 1], moved[k + 2], moved[k + 3]
        w0, w1, w2, w3 = change[k], change[k + 1], change[k + 2], change[k + 3]
        for t in range(0, width, lanes(stored)):
            total = load(stored, r0 * pitch + t, 1) * w0 + load(stored, r1 * pitch + t, 1) * w1
            total = total + load(stored, r2 * pitch + t, 1) * w2
            total = total + load(stored, r3 * pitch + t, 1) * w3
            store(sums, t, total + (load(sums, t, 1) if k % 64 else zeros(sums, 1)))
        if k % 64 == 60 or k + 4 >= count:
            for t in range(width):
                put(state, RESIDUAL * width + t, at(state, RESIDUAL * width + t) - at(sums, t))
