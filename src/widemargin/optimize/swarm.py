"""Particle swarm optimisation."""

import math
from dataclasses import dataclass

import numpy as np

from widemargin.optimize.search import Cube, Proposals, Search, reflected, require_count


@dataclass(frozen=True)
class ParticleSwarm(Search):
    """Each particle is pulled toward its own best point and the swarm's (Kennedy and Eberhart).

    `inertia` is the share of its velocity that a particle keeps, and `pull` bounds each random
    attraction. The default number of `particles` grows with the budget.
    """

    particles: int | None = None
    inertia: float = 0.6
    pull: float = 1.5
    random_state: int | np.random.Generator | None = None

    def __post_init__(self) -> None:
        if self.particles is not None:
            require_count("particles", self.particles, 2)
        if not (0 <= self.inertia <= 1 and 0 < self.pull < math.inf):
            raise ValueError(
                f"inertia must be from 0 to 1 and pull above 0, not {self.inertia} and {self.pull}."
            )

    def propose(self, cube: Cube) -> Proposals:
        random = np.random.default_rng(self.random_state)
        size = self.particles or min(max(math.isqrt(cube.budget) * 2 // 3, 6), 60)
        places = cube.scattered(size, random)
        velocities = (random.random(places.shape) - places) / 4
        bests, records = places.copy(), (yield places)
        while True:
            own, social = self.pull * random.random((2, *places.shape))
            velocities *= self.inertia
            velocities += own * (bests - places) + social * (bests[records.argmin()] - places)
            landed = reflected(places + velocities)
            places, velocities = landed, landed - places
            values = yield places
            better = values < records
            bests[better], records[better] = places[better], values[better]
