"""Searches of the unit cube that need no gradient: grid, compass, genetic and particle swarm."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from widemargin.arrays import Array

Proposals = Generator[Array, Array, None]
"""Yields batches of points, a row for each, and is sent their values."""


@dataclass(frozen=True, eq=False)
class SearchResult:
    x: Array
    value: float
    history: Array
    """The least value so far, after each evaluation."""


@dataclass(frozen=True, eq=False)
class Cube:
    """What a search is told before it begins."""

    levels: Sequence[int | None]
    """For each axis, the number of equal cells on which the function is constant, or None."""
    budget: int
    start: Array | None

    @property
    def dimensions(self) -> int:
        return len(self.levels)

    def latin_hypercube(self, count: int, random: np.random.Generator) -> Array:
        """Give a Latin hypercube of points, with the start first if there is one."""
        strata = random.permuted(np.tile(np.arange(count), (self.dimensions, 1)), axis=1).T
        points = (strata + random.random(strata.shape)) / count
        if self.start is not None:
            points[0] = self.start
        return points


class Search(ABC):
    """Settings only. A subclass proposes points, and may stop before the budget is spent."""

    @abstractmethod
    def propose(self, cube: Cube) -> Proposals: ...

    def minimize(
        self, f: Callable[[Array], float], dimensions: int, budget: int, start: Any = None
    ) -> SearchResult:
        """Call `f` on at most `budget` points of the unit cube. NaN counts as the worst value."""
        require_count("dimensions", dimensions)
        return self.minimize_batches(
            lambda points: [f(point) for point in points], [None] * dimensions, budget, start
        )

    def minimize_batches(
        self,
        f: Callable[[Array], Any],
        levels: Sequence[int | None],
        budget: int,
        start: Any = None,
    ) -> SearchResult:
        """Like `minimize`, but `f` takes many points at once. `Cube` describes the `levels`."""
        require_count("budget", budget)
        if start is not None:
            start = np.array(start, float)
            if start.shape != (len(levels),) or not ((start >= 0) & (start <= 1)).all():
                raise ValueError(f"start must be {len(levels)} numbers from 0 to 1, not {start}.")
        proposals = self.propose(Cube(levels, budget, start))
        points, tried, values = next(proposals), [], []
        while True:
            tried.append(points[:budget].copy())
            answers = np.array(f(points[:budget].copy()), float).reshape(len(tried[-1]))
            values.append(np.where(np.isnan(answers), np.inf, answers))
            budget -= len(answers)
            if budget == 0:
                break
            try:
                points = proposals.send(values[-1].copy())
            except StopIteration:
                break
        every = np.concatenate(values)
        best = every.argmin()
        return SearchResult(
            np.concatenate(tried)[best], float(every[best]), np.minimum.accumulate(every)
        )


def require_count(name: str, value: Any, least: int = 1) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of {least} or more, not {value!r}.")


def _reflected(points: Array) -> Array:
    """Fold points back into the cube. Clipping would pile them up on its faces."""
    return 1 - abs(1 - points % 2)


@dataclass(frozen=True)
class Grid(Search):
    """Try the finest even grid that the budget allows, all in one batch. It includes the faces.

    Parameters
    ----------
    points : int, optional
        The most points along a continuous axis.

    Examples
    --------
    >>> found = Grid().minimize(lambda x: (x[0] - 0.75) ** 2, 1, budget=5)
    >>> round(float(found.x[0]), 2)
    0.75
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


@dataclass(frozen=True)
class Compass(Search):
    """From the centre, try a step each way along each axis. Move, or else halve the step.

    It suits costly functions with one broad valley, since it never visits the far corners.

    Parameters
    ----------
    halvings : int, default=2
        It stops after this many, which is usually long before the budget is spent.

    Examples
    --------
    >>> found = Compass().minimize(lambda x: (x[0] - 0.75) ** 2, 1, budget=50)
    >>> round(float(found.x[0]), 2)
    0.75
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


@dataclass(frozen=True)
class Genetic(Search):
    """Breed from the winners of tournaments, and keep the best of parents and children.

    A child takes each gene from one of two parents, and then moves along the difference between
    two other members, so steps follow the population's shape and shrink as it gathers.

    Parameters
    ----------
    population : int, optional
        The default grows with the budget.
    mutation : float, default=0.1
        The probability that a gene mutates.
    random_state : int or Generator, optional
        Seeds the search.

    Examples
    --------
    >>> found = Genetic(random_state=0).minimize(lambda x: (x[0] - 0.75) ** 2, 1, budget=300)
    >>> round(float(found.x[0]), 2)
    0.75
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
        members = cube.latin_hypercube(size, random)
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
            children = _reflected(children + jumps * (random.random(members.shape) < self.mutation))
            values = np.concatenate([values, (yield children)])
            members = np.concatenate([members, children])


@dataclass(frozen=True)
class ParticleSwarm(Search):
    """Pull each particle toward its own best point and the swarm's (Kennedy and Eberhart).

    Parameters
    ----------
    particles : int, optional
        The default grows with the budget.
    inertia : float, default=0.6
        The share of its velocity that a particle keeps.
    pull : float, default=1.5
        The bound on each random attraction.
    random_state : int or Generator, optional
        Seeds the search.

    Examples
    --------
    >>> found = ParticleSwarm(random_state=0).minimize(lambda x: (x[0] - 0.75) ** 2, 1, budget=300)
    >>> round(float(found.x[0]), 2)
    0.75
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
        places = cube.latin_hypercube(size, random)
        velocities = (random.random(places.shape) - places) / 4
        bests, records = places.copy(), (yield places)
        while True:
            own, social = self.pull * random.random((2, *places.shape))
            velocities *= self.inertia
            velocities += own * (bests - places) + social * (bests[records.argmin()] - places)
            landed = _reflected(places + velocities)
            places, velocities = landed, landed - places
            values = yield places
            better = values < records
            bests[better], records[better] = places[better], values[better]
