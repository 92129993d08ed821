"""The built-in kernels on the CPU, through the fused loop."""

import math
from functools import cached_property, partial
from typing import Any

import numpy as np

from widemargin.arrays import ROUNDING, Array, Data, aligned_zeros
from widemargin.kernels import Named
from widemargin.matrix import sweep, tiles
from widemargin.matrix.formulas import cancels, formula_for
from widemargin.matrix.handles import Handle, handle_of
from widemargin.matrix.protocol import COSTLY, KernelMatrix, Weights
from widemargin.matrix.source import Source
from widemargin.matrix.twins import first_twins
from widemargin.runtime.crew import Crew
from widemargin.runtime.jit import compiled
from widemargin.runtime.simd import REGISTER_BYTES

_NO_INDICES: Array = np.empty(0, np.int64)


class FusedMatrix(KernelMatrix):
    uses_blas = False

    def __init__(self, kernel: Named, down: Source, across: Source, dtype: Any) -> None:
        self.kernel, self.dtype, self.team = kernel, dtype, across.team
        self._down, self._across = down, across
        self.cost = across.layout.cost + sweep.SHAPE_COST
        width, whole = across.data.shape[1], dtype == np.float32 and across.whole
        rows, cols = (down.whole, whole) if whole else (None, None)
        if not (rows and cols) or cancels(kernel, rows, cols, width, dtype):
            rows, cols = down.arranged(dtype), across.arranged(dtype)
        self._rows, self._cols = rows, cols
        if not cols.dense:  # A sparse panel takes as long however few of its lanes are used.
            self.batch = 64
        self._formula, self.magnitude, error = formula_for(kernel, rows, cols, width, dtype)
        in_range = dtype == np.float64 or (rows.largest < 1e20 and 1e-20 < cols.largest < 1e20)
        self.rounding = error * ROUNDING[dtype] if in_range else math.inf

    @cached_property
    def exact(self) -> KernelMatrix:
        if self.dtype == np.float64:
            return self
        return FusedMatrix(self.kernel, self._down, self._across, np.float64)

    @cached_property
    def twins(self) -> Array | None:
        if self._cols.dense and self.cost > COSTLY:  # Long rows seldom repeat, and hash slowly.
            return None
        twins = first_twins(self._across.arranged(np.float64))
        return twins if np.mean(twins != np.arange(len(twins))) > 0.03 else None

    def handle(self, crew: Crew) -> Handle:
        return handle_of(self, self._sweep(crew, 1), sweep.fill, sweep.apply)

    def against(self, data: Data) -> KernelMatrix:
        down = Source(data, self._across.layout, self.team, self._across.step)
        return FusedMatrix(self.kernel, down, self._across, self.dtype)

    def fill(self, rows: Array, cols: Array, out: Array, corner: int) -> None:
        with Crew(self.team, len(rows) * len(cols) * self.cost) as crew:
            _fill(self._sweep(crew, 1), _ids(rows), _ids(cols), out, corner)

    def apply(self, rows: Array, cols: Array, weights: Weights) -> Array:
        outputs = math.prod(weights.shape[1:])
        if weights.ndim == 1:
            starts, targets, values = _NO_INDICES, _NO_INDICES, np.array(weights, float)
        else:
            starts, targets = (np.asarray(a, np.int64) for a in (weights.indptr, weights.indices))
            values = np.array(weights.data, float)
        mixed = np.zeros(outputs * len(rows))
        with Crew(self.team, len(rows) * len(cols) * self.cost) as crew:
            _mix(self._sweep(crew, outputs), _ids(rows), _ids(cols), starts, targets, values, mixed)
        return mixed if weights.ndim == 1 else mixed.reshape(outputs, -1).T

    def _sweep(self, crew: Crew, outputs: int) -> sweep.Sweep:
        rows, cols = self._rows, self._cols
        lines = max(self._down.panel_lines, self._across.panel_lines)
        sizes = crew.board.seats, lines, 0 if cols.dense else cols.width, outputs
        scratch = crew.borrow((tiles.Scratch, self.dtype), partial(_scratch, self.dtype), *sizes)
        return sweep.Sweep(self._formula, rows, cols, self.cost, scratch, crew.board)


def _ids(rows: Array) -> Array:
    return np.ascontiguousarray(rows, np.int64)


@compiled
def _fill(bound: sweep.Sweep, rows: Array, cols: Array, out: Array, corner: int) -> None:
    sweep.fill(bound, rows, cols, out, corner)


@compiled
def _mix(
    bound: sweep.Sweep,
    rows: Array,
    cols: Array,
    starts: Array,
    targets: Array,
    weights: Array,
    out: Array,
) -> None:
    sweep.mix(bound, rows, cols, starts, targets, weights, out)


def _scratch(dtype: Any, seats: int, lines: int, width: int, outputs: int) -> tiles.Scratch:
    """Pages cost nothing until they are touched, so a sparse panel costs only the lines in use."""
    group = tiles.GROUP * REGISTER_BYTES // np.dtype(dtype).itemsize
    # Seats lie a page apart, or one core's prefetcher would keep taking the other's lines.
    panel, tile, sums = (
        aligned_zeros(seats * (count * group + 1024), dtype).reshape(seats, -1)
        for count in (lines + 1, tiles.BATCH + 1, outputs)
    )
    return tiles.Scratch(panel, np.zeros((seats, width + 1024), np.uint32), tile, sums)
