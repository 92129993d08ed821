"""Compass search: walk downhill on a lattice that grows finer."""

from dataclasses import dataclass

import numpy as np

from widemargin.arrays import Array
from widemargin.optimize.search import Cube, Proposals, Search, require_count


@dataclass(frozen=True)
class Compass(Search):
    """From the centre, try a step each way along each axis. Move, or else halve the step.

    It stops after `halvings` of them, which is usually long before the budget is spent. It suits
    costly functions with one broad valley, since it never visits the far corners.
    """

    halvings: int = 2

    def __post_init__(self) -> None:
        require_count("halvings", self.halvings, 0)

    def propose(self, cube: Cube) -> Proposals:
        here = np.full(cube.dimensions, 0.5) if cube.start is None else cube.start
        known: dict[tuple[float, ...], float] = {}
        step = 0.25
        while step >= 0.25 / 2**self.halvings:
            around = [tuple(point) for point in _neighbours(here, step, cube)]
            if new := [point for point in dict.fromkeys(around) if point not in known]:
                known.update(zip(new, (yield np.array(new)), strict=True))
            best = min(around, key=known.__getitem__)
            if best == around[0]:
                step /= 2
            here = np.array(best)


def _neighbours(here: Array, step: float, cube: Cube) -> list[Array]:
    """Give the point itself, and then the points around it."""
    points = [here]
    for axis, levels in enumerate(cube.levels):
        if levels is not None and levels <= 8:  # A few cells may be in no order, so try them all.
            places = (np.arange(levels) + 0.5) / levels
        else:
            reach = max(step, 1 / levels if levels else 0)
            places = np.clip([here[axis] - reach, here[axis] + reach], 0, 1)
        points += [np.where(np.arange(len(here)) == axis, place, here) for place in places]
    return points
