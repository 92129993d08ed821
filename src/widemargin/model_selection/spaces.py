"""Search spaces, which turn a point of the unit cube into parameters or a learner."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from numbers import Integral, Real
from typing import Any

import numpy as np

from widemargin.arrays import Array


@dataclass(frozen=True)
class Range:
    """The numbers from `low` to `high`.

    Parameters
    ----------
    low, high : float
        The ends, both included.

    Examples
    --------
    >>> Range(0, 10).at(0.5)
    5.0
    """

    low: float
    high: float

    def __post_init__(self) -> None:
        ends = self.low, self.high
        if not all(isinstance(end, Real) and math.isfinite(end) for end in ends):
            raise ValueError(f"{self} needs two finite numbers.")
        if self.low > self.high:
            raise ValueError(f"{self} has its low end above its high end.")

    @property
    def levels(self) -> int | None:
        """The number of values, or None if there is no end to them."""
        return 1 if self.low == self.high else None

    def at(self, place: float) -> float:
        return self._within((1 - place) * self.low + place * self.high)

    def _within(self, value: float) -> float:
        return float(min(max(value, self.low), self.high))


class LogRange(Range):
    """The numbers from `low` to `high`, with equal room for each factor of ten.

    Parameters
    ----------
    low, high : float
        The ends, both included and above 0.

    Examples
    --------
    >>> LogRange(1, 16).at(0.5)
    4.0
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.low <= 0:
            raise ValueError(f"{self} needs ends above 0.")

    def at(self, place: float) -> float:
        if place in (0, 1):
            return super().at(place)
        return self._within(2 ** ((1 - place) * math.log2(self.low) + place * math.log2(self.high)))


class IntRange(Range):
    """The whole numbers from `low` to `high`.

    Parameters
    ----------
    low, high : int
        The ends, both included.

    Examples
    --------
    >>> IntRange(2, 4).at(0.5)
    3
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (isinstance(self.low, Integral) and isinstance(self.high, Integral)):
            raise ValueError(f"{self} needs two whole numbers.")

    @property
    def levels(self) -> int:
        return int(self.high - self.low) + 1

    def at(self, place: float) -> int:
        return int(self.low) + _cell(place, self.levels)


class When:
    """Values that are set only under some choices of other parameters.

    Parameters
    ----------
    values : Range or list
        What to search when the conditions hold.
    **conditions
        The value that each other parameter must have. A list means any of its items.

    Examples
    --------
    >>> from widemargin import LogRange, When
    >>> space = {"kernel": ["linear", "rbf"], "gamma": When(LogRange(0.01, 10), kernel="rbf")}
    """

    def __init__(self, values: Any, /, **conditions: Any) -> None:
        if not conditions:
            raise ValueError("When needs a condition, as in When(LogRange(1, 10), kernel='rbf').")
        self.values = values
        self.conditions = {
            name: wanted if isinstance(wanted, list) else [wanted]
            for name, wanted in conditions.items()
        }

    def __repr__(self) -> str:
        conditions = ", ".join(f"{name}={wanted!r}" for name, wanted in self.conditions.items())
        return f"When({self.values!r}, {conditions})"


@dataclass(frozen=True)
class Factory:
    """A space of your own, which builds the learner itself.

    Parameters
    ----------
    build : callable
        Makes an unfitted learner from a point of the unit cube.
    dimensions : int
        The length of that point.

    Examples
    --------
    >>> from widemargin import SVC, Factory, Tuned
    >>> tuned = Tuned(space=Factory(lambda point: SVC(C=10 ** point[0]), dimensions=1))
    """

    build: Callable[[Array], Any]
    dimensions: int

    def __post_init__(self) -> None:
        whole = isinstance(self.dimensions, Integral) and self.dimensions > 0
        if not (callable(self.build) and whole):
            raise ValueError("A Factory takes a function and a positive number of dimensions.")

    @property
    def levels(self) -> list[int | None]:
        return [None] * self.dimensions

    def read(self, point: Array) -> tuple[Any, dict[str, Any]]:
        place = tuple(point.tolist())
        return place, {"point": place}


class Space:
    """A dictionary of ranges and lists, checked and laid along the axes of the cube."""

    def __init__(self, entries: Mapping[str, Any]) -> None:
        if not isinstance(entries, Mapping) or not entries:
            raise ValueError(
                f"space must be a Factory or a dictionary like {{'C': [1, 10]}}, not {entries!r}."
            )
        self._conditions = {
            name: entry.conditions if isinstance(entry, When) else {}
            for name, entry in entries.items()
        }
        self._axes = {
            name: _checked_axis(name, entry.values if isinstance(entry, When) else entry)
            for name, entry in entries.items()
        }
        for name, conditions in self._conditions.items():
            for other, wanted in conditions.items():
                if other not in entries:
                    raise ValueError(f"{name!r} depends on {other!r}, which is not in the space.")
                offered = self._axes[other]
                if isinstance(offered, list) and not any(value in offered for value in wanted):
                    raise ValueError(f"{name!r} needs {other} in {wanted}, but it is in {offered}.")
        try:
            self._order = list(TopologicalSorter(self._conditions).static_order())
        except CycleError as error:
            raise ValueError(f"These parameters depend on each other: {error.args[1]}.") from None

    @property
    def levels(self) -> list[int | None]:
        return [len(a) if isinstance(a, list) else a.levels for a in self._axes.values()]

    def read(self, point: Array) -> tuple[Any, dict[str, Any]]:
        """Give a key that is equal wherever the parameters are, and the parameters."""
        places = dict(zip(self._axes, point.tolist(), strict=True))
        keys: dict[str, float] = {}
        chosen: dict[str, Any] = {}
        for name in self._order:
            conditions, axis = self._conditions[name].items(), self._axes[name]
            if not all(other in chosen and chosen[other] in some for other, some in conditions):
                continue
            if isinstance(axis, list):
                keys[name] = cell = _cell(places[name], len(axis))
                chosen[name] = axis[cell]
            else:
                keys[name] = chosen[name] = axis.at(places[name])
        return tuple(keys.items()), {name: chosen[name] for name in self._axes if name in chosen}


def prefixed(prefix: str, entries: Mapping[str, Any]) -> dict[str, Any]:
    """Restate a space for a learner that sits inside another, under the name `prefix`."""
    return {
        f"{prefix}__{name}": (
            When(entry.values, **prefixed(prefix, entry.conditions))
            if isinstance(entry, When)
            else entry
        )
        for name, entry in entries.items()
    }


def _checked_axis(name: str, values: Any) -> Range | list[Any]:
    if isinstance(values, Range):
        return values
    if isinstance(values, np.ndarray):
        values = values.tolist()
    if isinstance(values, str) or not isinstance(values, Sequence) or not values:
        raise ValueError(
            f"The space for {name!r} must be a Range, LogRange, IntRange or a list with at least "
            f"one choice, not {values!r}."
        )
    return list(values)


def _cell(place: float, count: int) -> int:
    return min(int(place * count), count - 1)
