"""The nearest point that keeps to a problem's bounds and sums."""

import numpy as np

from widemargin.arrays import Array
from widemargin.jit.decorators import compiled, inlined
from widemargin.problems import Problem


def projected(problem: Problem, point: Array, feasible: Array, variables: Array) -> Array:
    """Move the `variables` of a `feasible` α as near to `point` as they can go.

    They keep their share of signs'α, and the other variables stay where they are.
    """
    alpha = feasible.copy()
    for sign in (1.0, -1.0) if problem.per_sign else (0.0,):
        group = variables[problem.signs[variables] == sign] if sign else variables
        _project(point, problem.signs, problem.upper, group, alpha)
    return alpha


@compiled
def _project(point: Array, signs: Array, upper: Array, group: Array, alpha: Array) -> None:
    """The answer is clip(point − shift · signs), for the one shift that keeps signs'α.

    That sum falls with the shift along straight pieces, so Newton's method lands on the answer
    once it is on the right piece. Halving the bracket gets it there.
    """
    low, high = np.inf, -np.inf
    for i in group:  # At the ends of this bracket, all variables move the same way.
        stays = signs[i] * (point[i] - alpha[i])
        low, high = min(low, stays), max(high, stays)
    shift = (low + high) / 2
    for _ in range(200):
        excess, size, free = 0.0, 0.0, 0
        for i in group:
            moved = snapped(point[i] - shift * signs[i], upper[i], 0.0)
            excess += signs[i] * (moved - alpha[i])
            size += moved
            free += 0 < moved < upper[i]
        low, high = (shift, high) if excess > 0 else (low, shift)
        newton = shift + excess / max(free, 1)
        following = newton if free and low < newton < high else (low + high) / 2
        if abs(excess) <= 1e-16 * size or newton == shift or not low < following < high:
            break
        shift = following
    for i in group:
        noise = 1e-14 * (abs(point[i]) + abs(shift))
        alpha[i] = snapped(point[i] - shift * signs[i], upper[i], noise)


@inlined
def snapped(alpha: float, bound: float, noise: float) -> float:
    """Clip α. One that only rounding keeps off a bound goes onto it, lest it pass for free."""
    return 0.0 if alpha <= noise else bound if alpha >= bound - noise else alpha
