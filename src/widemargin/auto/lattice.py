"""The search that the automatic estimators use."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from widemargin.optimize.compass import Compass
from widemargin.optimize.search import Cube, Proposals

BUDGET = 100  # It stops by itself, usually at half of this.
_PLACES = (0.5, 0.375, 0.625, 0.25, 0.75)


@dataclass(frozen=True)
class Lattice(Compass):
    """Try a coarse grid on the first two axes, C and gamma, then walk on from its best point.

    Good settings lie along a diagonal ridge, on which a walk along the axes alone gets stuck.
    """

    def propose(self, cube: Cube) -> Proposals:
        axes = [_PLACES if axis < 2 else _PLACES[:1] for axis in range(cube.dimensions)]
        points = np.array(list(product(*axes)))
        values = yield points
        yield from super().propose(replace(cube, start=points[values.argmin()]))
