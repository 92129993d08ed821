"""What the searches of the unit cube share: the budget, the best point, and batches."""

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
class Found:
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

    def scattered(self, count: int, random: np.random.Generator) -> Array:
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
    ) -> Found:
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
    ) -> Found:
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
        return Found(np.concatenate(tried)[best], float(every[best]), np.minimum.accumulate(every))


def require_count(name: str, value: Any, least: int = 1) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of {least} or more, not {value!r}.")


def reflected(points: Array) -> Array:
    """Fold points back into the cube. Clipping would pile them up on its faces."""
    return 1 - abs(1 - points % 2)
