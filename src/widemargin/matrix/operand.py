"""One table of data, in each of the forms that the fused loop may ask for."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from widemargin.arrays import Data, densified
from widemargin.jit.simd import REGISTER_BYTES
from widemargin.jit.threads import Team
from widemargin.kernels import RBF, Laplacian, Named
from widemargin.matrix.grid import on_grid, packed, step_of
from widemargin.matrix.rounding import ROUNDOFF
from widemargin.matrix.rows import RowLayout, Rows
from widemargin.matrix.tiles import GROUP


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
        return cls(data, layout, team, step_of(data, layout.origin(data.shape[1])))

    def whole(self, dtype: Any) -> Rows | None:
        """Give the rows as whole numbers of steps, if in this precision they are."""
        if dtype not in self._whole:
            self._whole[dtype] = self._on_grid and packed(self._on_grid, dtype)
        return self._whole[dtype]

    @cached_property
    def _on_grid(self) -> Rows | None:
        if self.step is None:
            return None
        return on_grid(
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
