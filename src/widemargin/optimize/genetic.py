"""A genetic algorithm on real numbers."""

import math
from dataclasses import dataclass

import numpy as np

from widemargin.optimize.search import Cube, Proposals, Search, reflected, require_count


@dataclass(frozen=True)
class Genetic(Search):
    """Breed from the winners of tournaments, and keep the best of parents and children.

    A child takes each gene from one of two parents, and then moves along the difference between
    two other members, so steps follow the population's shape and shrink as it gathers. A gene
    mutates with probability `mutation`. The default `population` grows with the budget.
    """

    population: int | None = None
    mutation: float = 0.1
    random_state: int | np.random.Generator | None = None

    def __post_init__(self) -> None:
        if self.population is not None:
            require_count("population", self.population, 2)
        if not 0 <= self.mutation <= 1:
            raise ValueError(f"mutation must be a probability, not {self.mutation!r}.")

    def propose(self, cube: Cube) -> Proposals:
        random = np.random.default_rng(self.random_state)
        size = self.population or min(max(math.isqrt(cube.budget), 6), 100)
        members = cube.scattered(size, random)
        values = yield members
        while True:
            order = np.argsort(values, kind="stable")[:size]
            members, values = members[order], values[order]
            # Members are in order of merit, so a tournament's winner has the lower number.
            mothers, fathers = members[random.integers(size, size=(2, 2, size)).min(axis=0)]
            crossed = random.random((size, 1)) * random.integers(2, size=(size, 1))
            children = np.where(random.random(members.shape) < crossed, fathers, mothers)
            drift = members - members[(np.arange(size) + random.integers(1, size, size)) % size]
            children += random.random((size, 1)) * random.permutation(drift)
            jumps = 0.1 * random.standard_cauchy(members.shape)
            children = reflected(children + jumps * (random.random(members.shape) < self.mutation))
            values = np.concatenate([values, (yield children)])
            members = np.concatenate([members, children])
