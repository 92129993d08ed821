"""One table of data, in each of the forms that the fused loop may ask for.

Data that lies on a grid, such as pixels or counts, is also stored as 16-bit whole numbers. Their
products take little more than half the time of float32's, and their sums are exact.
"""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from widemargin.arrays import Array, Data, densified, read_only
from widemargin.jit.decorators import compiled_sums
from widemargin.jit.simd import HAS_PAIR_PRODUCTS, REGISTER_BYTES, at, put
from widemargin.jit.threads import Team
from widemargin.kernels import RBF, Laplacian, Named
from widemargin.matrix.centring import sample_of
from widemargin.matrix.rounding import ROUNDOFF, U64
from widemargin.matrix.rows import RowLayout, Rows
from widemargin.matrix.tiles import GROUP

_NARROWEST = 48  # columns: with fewer, the products are not what takes the time
_SLACK = 16  # roundings of a row's length, by which it may lie off the grid
_MOST_STEPS = 2**15 - 1  # in the length of a row, so that no number and no sum overflows


class Operand:
    """Data with its layout. Each precision is arranged once, when first needed."""

    def __init__(
        self, data: Data, layout: RowLayout, team: Team, step: float | None = None
    ) -> None:
        """`step` is that of a grid on which the data may lie."""
        self.data, self.layout, self.team, self.step = data, layout, team, step
        self._arranged: dict[Any, Rows] = {}
        self._whole: dict[Any, Rows | None] = {}

    @classmethod
    def suiting(cls, kernel: Named, data: Data, team: Team) -> "Operand":
        manhattan = isinstance(kernel, Laplacian)
        layout = RowLayout.choose(data, manhattan or isinstance(kernel, RBF), manhattan)
        if manhattan or not layout.dense:
            return cls(data, layout, team)
        return cls(data, layout, team, _step_of(data, layout.origin(data.shape[1])))

    def whole(self, dtype: Any) -> Rows | None:
        """Give the rows as whole numbers of steps, if in this precision they are."""
        if dtype not in self._whole:
            self._whole[dtype] = self._on_grid and _packed(self._on_grid, dtype)
        return self._whole[dtype]

    @cached_property
    def _on_grid(self) -> Rows | None:
        if self.step is None:
            return None
        return _rounded_to_grid(
            densified(self.data), self.layout.origin(self.data.shape[1]), self.step, self.team
        )

    @cached_property
    def panel_lines(self) -> int:
        """The most columns that a group of packed rows can occupy."""
        if self.layout.dense:
            return self.data.shape[1]
        return min(
            self.data.shape[1], self.arranged(np.float64).longest * GROUP * REGISTER_BYTES // 4
        )

    def arranged(self, dtype: Any) -> Rows:
        if dtype not in self._arranged:
            if self.layout.dense or dtype == np.float64:
                rows = self.layout.arrange(self.data, dtype, self.team)
            else:
                rows = self.arranged(np.float64)
                with np.errstate(over="ignore"):  # Such values send the work to float64.
                    values = rows.values.astype(dtype)
                rows = replace(rows, values=values, error=rows.error + ROUNDOFF[dtype])
            self._arranged[dtype] = rows
        return self._arranged[dtype]


def _step_of(data: Data, origin: Array) -> float | None:
    """Guess the grid's step from a few rows, or give None if they lie on none."""
    if data.shape[1] < _NARROWEST or not HAS_PAIR_PRODUCTS:
        return None
    with np.errstate(all="ignore"):  # Values that are not finite are reported later.
        sizes = abs(densified(sample_of(data)) - origin)
    largest = float(sizes.max())
    least = float(sizes.min(initial=largest, where=sizes > 0))
    if not 0 < largest < least * _MOST_STEPS:
        return None
    step = largest / round(largest / least)
    return step if abs(sizes / step - np.rint(sizes / step)).max() < 0.01 else None


def _rounded_to_grid(data: Array, origin: Array, step: float, team: Team) -> Rows | None:
    """Give each value's nearest count of `step`, or None if those are too large."""
    count, width = len(data), -(-data.shape[1] // 4) * 4
    whole, (norms, errors) = np.empty((count, width), np.int16), np.empty((2, count))
    whole[:, -4:], source = 0, read_only(np.ascontiguousarray(data))
    team.split(
        count,
        width,
        lambda a, b: _count_steps(source, origin, step, a, b, whole, norms, errors),
    )
    if not (largest := norms.max()) < min(_MOST_STEPS * step, 1e10) ** 2:
        return None
    # Subtracting the origin, and measuring what is left over, each round too.
    error = math.sqrt((errors / np.maximum(norms, 1e-300)).max()) + 2 * U64
    starts, nothing = np.arange(0, whole.size + 1, width), np.empty(0, np.uint32)
    return Rows(
        whole.ravel(), starts, nothing, norms, width, True, float(largest), width, error, step
    )


def _packed(rows: Rows, dtype: Any) -> Rows | None:
    """Put as many counts as fit into each float, or give None if the grid is too coarse for it."""
    if rows.error > _SLACK * ROUNDOFF[dtype]:
        return None
    counts = np.dtype(dtype).itemsize // 2
    values, starts = rows.values.view(dtype), rows.starts // counts
    return replace(rows, values=values, starts=starts, width=rows.width // counts)


@compiled_sums
def _count_steps(
    data: Array,
    origin: Array,
    step: float,
    begin: int,
    end: int,
    whole: Array,
    norms: Array,
    errors: Array,
) -> None:
    width, inverse = data.shape[1], 1 / step
    for row in range(begin, end):
        total = error = 0.0
        for k in range(width):
            value = at(data, row * width + k) - at(origin, k)
            steps = np.rint(value * inverse)
            total += value * value
            error += (value - steps * step) * (value - steps * step)
            put(whole, row * whole.shape[1] + k, np.int32(steps))
        norms[row], errors[row] = total, error
