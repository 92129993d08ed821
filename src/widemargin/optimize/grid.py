"""Search on a regular grid."""

import math
from dataclasses import dataclass

import numpy as np

from widemargin.optimize.search import Cube, Proposals, Search, require_count


@dataclass(frozen=True)
class Grid(Search):
    """Try the finest even grid that the budget allows, with at most `points` along a free axis.

    The grid includes the cube's faces, and it is all one batch.
    """

    points: int | None = None

    def __post_init__(self) -> None:
        if self.points is not None:
            require_count("points", self.points)

    def propose(self, cube: Cube) -> Proposals:
        counts = self._counts(cube, cube.budget - (cube.start is not None))
        axes = [np.linspace(0, 1, count) if count > 1 else [0.5] for count in counts]
        points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, cube.dimensions)
        yield points if cube.start is None else np.vstack([cube.start, points])

    def _counts(self, cube: Cube, budget: int) -> list[int]:
        """Refine the coarsest axis that can still be refined, for as long as there is one."""
        most = [levels or self.points or budget for levels in cube.levels]
        counts = [1] * cube.dimensions
        while True:
            total = math.prod(counts)
            roomy = [
                k for k, n in enumerate(counts) if n < most[k] and total + total // n <= budget
            ]
            if not roomy:
                return counts
            counts[min(roomy, key=lambda k: (counts[k], most[k]))] += 1
