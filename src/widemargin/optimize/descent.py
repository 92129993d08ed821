"""Gradient descent on any function, with all of the data at each step or a random batch of it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import repeat
from numbers import Real
from typing import Any

import numpy as np

from widemargin.arrays import Array, count_rows, is_sparse, take_rows
from widemargin.optimize.search import require_count

Step = Callable[[Array, Any], Any]
"""A function of a point and of the rows of data in use."""

_BLOW_UP = 1e4  # times the size of the first step and of the start
_OVERSHOOTS = 8  # in a row, each longer than the last


@dataclass(frozen=True)
class DescentResult:
    """Where a descent ended, and the length of each of its steps."""

    x: Array
    history: list[float]


@dataclass(frozen=True)
class GradientDescent:
    """Walk downhill along the gradient, using all of the data at each step.

    Parameters
    ----------
    rate : float, default=0.1
        Each step is this times the gradient.
    iterations : int, default=500
        The most steps.
    momentum : float, default=0.0
        The share of each step that carries into the next, in Nesterov's form. It is dropped
        whenever it has carried the point uphill (O'Donoghue and Candès, 2015).

    Examples
    --------
    >>> found = GradientDescent(rate=0.5).minimize(lambda x, rows: x - rows.mean(), 0, np.arange(5))
    >>> float(found.x)
    2.0
    """

    rate: float = 0.1
    iterations: int = 500
    momentum: float = 0.0

    def __post_init__(self) -> None:
        if not (isinstance(self.rate, Real) and 0 < self.rate < math.inf):
            raise ValueError(f"rate must be a number above 0, not {self.rate!r}.")
        if not (isinstance(self.momentum, Real) and 0 <= self.momentum < 1):
            raise ValueError(f"momentum must be at least 0 and below 1, not {self.momentum!r}.")
        require_count("iterations", self.iterations, least=0)

    def minimize(
        self,
        gradient: Step,
        start: Any,
        data: Any = None,
        *,
        project: Step | None = None,
        until: Callable[[Array], bool] | None = None,
    ) -> DescentResult:
        """Descend from `start` along `gradient(x, rows)`, where `rows` are those of `data` in use.

        After each step, `project(x, rows)` gives the nearest point that is allowed. Then `until(x)`
        sees that point, and ends the run if it returns true.
        """
        x = np.array(start, float)
        step, history, overshoots = np.zeros_like(x), list[float](), 0
        limit = math.inf
        for _, rows in zip(range(self.iterations), self._batches(data), strict=False):
            ahead = x + self.momentum * step
            slope = np.asarray(gradient(ahead, rows), float)
            if slope.shape != x.shape:
                raise ValueError(f"The gradient has shape {slope.shape}, but x has {x.shape}.")
            reached = ahead - self.rate * slope
            if project is not None:
                reached = np.array(project(reached, rows), float)
            x, step, last = reached, reached - x, step
            history.append(length := math.sqrt(np.vdot(step, step)))
            if len(history) == 1:
                limit = _BLOW_UP * (1 + length + math.sqrt(np.vdot(ahead, ahead)))
            if not length * (1 - self.momentum) < limit:
                raise self._divergence(history)
            overshoots = overshoots + 1 if np.vdot(step, last) < 0 and length > history[-2] else 0
            if self.momentum and np.vdot(ahead - x, step) > 0:
                step = np.zeros_like(x)
            if until is not None and until(x):
                break
        if overshoots >= _OVERSHOOTS and history[-1] > history[0]:  # It would blow up in time.
            raise self._divergence(history)
        return DescentResult(x, history)

    def _batches(self, data: Any) -> Iterator[Any]:
        return repeat(data)

    def _divergence(self, history: list[float]) -> ValueError:
        if len(history) == 1:
            return ValueError(
                f"The first step is not finite: check the gradient, and rate={self.rate:g}."
            )
        return ValueError(
            f"The descent diverges with rate={self.rate:g}: step {len(history)} has length "
            f"{history[-1]:.3g}, where the first had {history[0]:.3g}. Lower the rate."
        )


@dataclass(frozen=True)
class StochasticGradientDescent(GradientDescent):
    """Gradient descent on a few rows at a time, shuffled afresh for each pass.

    The data is an array, a sparse matrix, a DataFrame or a list, or a tuple of them like `(X, y)`.

    Parameters
    ----------
    rate : float, default=0.1
        Each step is this times the gradient.
    iterations : int, default=500
        The most steps.
    momentum : float, default=0.0
        As in `GradientDescent`.
    batch_size : int, default=32
        The rows in each step.
    random_state : int or Generator, optional
        Seeds the shuffles.

    Examples
    --------
    >>> descent = StochasticGradientDescent(rate=0.02, batch_size=2, random_state=0)
    >>> round(float(descent.minimize(lambda x, rows: x - rows.mean(), 0, np.arange(5)).x))
    2
    """

    batch_size: int = 32
    random_state: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("batch_size", self.batch_size, least=1)

    def _batches(self, data: Any) -> Iterator[Any]:
        parts = data if isinstance(data, tuple) else () if data is None else (data,)
        counts = {count_rows(part) for part in parts}
        if len(counts) != 1 or 0 in counts:
            raise ValueError("data must have rows to draw from, and as many in each of its parts.")
        count, random = counts.pop(), np.random.default_rng(self.random_state)
        size = min(self.batch_size, count)
        parts = tuple(part.tocsr() if is_sparse(part) else part for part in parts)
        while True:
            # A short last batch would be noisier than the rest, so its rows wait for another pass.
            for rows in random.permutation(count)[: count - count % size].reshape(-1, size):
                batch = tuple(_taken(part, rows) for part in parts)
                yield batch if isinstance(data, tuple) else batch[0]


def _taken(data: Any, rows: Array) -> Any:
    return data.iloc[rows] if hasattr(data, "iloc") else take_rows(data, rows)
