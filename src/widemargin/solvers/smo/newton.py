"""Move all the free variables at once, where pair updates would crawl.

With a large C the free variables form an ill-conditioned system, and SMO needs thousands of steps
for what one Cholesky factorisation gives. `kkt` explains the terms.
"""

import math

import numpy as np

from widemargin.arrays import Array
from widemargin.jit.decorators import compiled, inlined, subroutine_of_sums
from widemargin.jit.simd import at, put
from widemargin.jit.threads import single_threaded_blas
from widemargin.solvers.kkt import BETA, LOWER, RESIDUAL, UPPER

MOST_FREE = 1500  # A step on more would keep Ctrl-C waiting.


@inlined
def steps_worth(free: int) -> int:
    """Count the pair updates that take as long as a Newton step on this many variables."""
    return 1000 + free * free // 40 + free * free * free // 40_000


def newton_step(state: Array, stored: Array, groups: int, noise: float) -> None:
    """Move the free variables whose rows are `stored` toward their joint optimum."""
    state = state[: UPPER + 1, : len(stored)]
    free = np.flatnonzero((state[LOWER] < state[BETA]) & (state[BETA] < state[UPPER]))
    count = len(free)
    gram = np.empty((count, count))
    # The ridge outweighs the rounding: of the kernel, and in float64 of the factorisation too.
    ridge = noise * math.sqrt(count) * (1000 if stored.dtype == np.float64 else 1)
    _gather(stored, free, ridge, gram)
    try:
        with single_threaded_blas():
            factor = np.linalg.cholesky(gram)
    except np.linalg.LinAlgError:  # The kernel is indefinite.
        return
    part = state.take(free, axis=1)
    group = (part[LOWER] < 0) * float(groups - 1)
    # An offset that a whole group shares changes no direction, but would cost digits.
    part[RESIDUAL] -= part[RESIDUAL, np.where(group, group.argmax(), group.argmin())]
    _walk(factor, part, group, groups, np.zeros((3, count)), gram)
    state[BETA, free] = part[BETA]


@compiled
def _gather(stored: Array, free: Array, ridge: float, gram: Array) -> None:
    for i in range(len(free)):
        for j in range(len(free)):
            put(gram, i * len(free) + j, at(stored, free[i] * stored.shape[1] + at(free, j)))
        gram[i, i] += ridge


@subroutine_of_sums
def _solve(factor: Array, vector: Array) -> None:
    """Replace `vector` by K⁻¹ `vector`, where K = `factor` `factor`ᵀ."""
    count = len(vector)
    for i in range(count):
        total = 0.0
        for j in range(i):
            total += at(factor, i * count + j) * at(vector, j)
        vector[i] = (vector[i] - total) / factor[i, i]
    for i in range(count - 1, -1, -1):
        value = vector[i] = vector[i] / factor[i, i]
        for j in range(i):
            put(vector, j, at(vector, j) - value * at(factor, i * count + j))


@compiled
def _walk(factor: Array, state: Array, group: Array, groups: int, work: Array, past: Array) -> None:
    """Follow the Newton direction. When a variable meets its bound, hold it there and go on.

    Each constraint a'd = 0, a group's sum or a held variable, takes u u' / (a'u) from the inverse
    H, where u = H a. `past` keeps those terms, so that no constraint needs a new factorisation.
    """
    count, direction, u, held = len(group), work[0], work[1], work[2]
    for i in range(count):
        direction[i] = state[RESIDUAL, i]
    _solve(factor, direction)
    blocker = 0
    for constraint in range(count - 1):
        for i in range(count):
            u[i] = group[i] == constraint if constraint < groups else i == blocker
        _solve(factor, u)
        for earlier in range(constraint):
            overlap = past[earlier, blocker]
            if constraint < groups:
                overlap = 0.0
                for i in range(count):
                    overlap += past[earlier, i] * (group[i] == constraint)
            for i in range(count):
                put(u, i, at(u, i) - overlap * at(past, earlier * count + i))
        pivot, excess = 0.0, 0.0
        for i in range(count):
            a = group[i] == constraint if constraint < groups else i == blocker
            pivot, excess = pivot + a * u[i], excess + a * direction[i]
        scale = 1 / math.sqrt(pivot) if pivot > 0 else 0.0
        for i in range(count):
            past[constraint, i] = u[i] * scale
            direction[i] = (direction[i] - excess * scale * scale * u[i]) * (1 - held[i])
        if constraint < groups - 1:
            continue

        for own in range(groups):  # Rounding must not change the sums.
            total, members = 0.0, 0.0
            for i in range(count):
                total += direction[i] * (group[i] == own)
                members += (1 - held[i]) * (group[i] == own)
            for i in range(count):
                direction[i] -= total / max(members, 1.0) * (1 - held[i]) * (group[i] == own)
        length, blocker = 1.0, -1
        for i in range(count):
            room = state[UPPER if direction[i] > 0 else LOWER, i] - state[BETA, i]
            if abs(direction[i]) * length > abs(room):
                length, blocker = room / direction[i], i
        for i in range(count):
            moved = state[BETA, i] + length * direction[i]
            state[BETA, i] = min(max(moved, state[LOWER, i]), state[UPPER, i])
        if blocker < 0 or (pivot <= 0 and constraint >= groups):
            return
        state[BETA, blocker] = state[UPPER if direction[blocker] > 0 else LOWER, blocker]
        held[blocker] = 1
        for i in range(count):
            direction[i] *= 1 - length
