"""The built-in kernels on the CPU, through the fused loop."""

import math
from functools import cached_property, partial
from typing import Any

import numpy as np

from widemargin.arrays import Array, Data, aligned_zeros
from widemargin.jit.decorators import compiled
from widemargin.jit.parallel import Workers
from widemargin.jit.simd import REGISTER_BYTES
from widemargin.kernels import Named
from widemargin.matrix import products, sweep, tiles
from widemargin.matrix.duplicates import first_copies
from widemargin.matrix.formulas import cancels, express
from widemargin.matrix.operand import Operand
from widemargin.matrix.protocol import COSTLY, Handle, KernelMatrix, Weights, handle_of
from widemargin.matrix.rounding import ErrorBound

_NO_INDICES: Array = np.empty(0, np.int64)
_NO_SUMS: Array = np.empty((0, 2, 0), np.int64)
_UNASKED = ErrorBound.uniform(np.float64, 1.0, 0.0)  # for a product whose errors are dropped


class FusedMatrix(KernelMatrix):
    uses_blas = False

    def __init__(self, kernel: Named, down: Operand, across: Operand, dtype: Any) -> None:
        self.kernel, self.dtype, self.team = kernel, dtype, across.team
        self._down, self._across = down, across
        self.cost = across.layout.cost + sweep.SHAPE_COST
        width, rows, cols = across.data.shape[1], None, None
        # In float64 only a fit uses the grid, lest a row's values depend on the rest of its batch.
        if (dtype == np.float32 or down is across) and (cols := across.whole(dtype)):
            rows = down.whole(dtype)
        if not (rows and cols) or cancels(kernel, cols, width):
            rows, cols = down.arranged(dtype), across.arranged(dtype)
        self._rows, self._cols = rows, cols
        if not cols.dense:  # A sparse panel takes as long however few of its lanes are used.
            self.batch = 64
        self._expression = express(kernel, rows, cols, width, dtype)
        in_range = dtype == np.float64 or (rows.largest < 1e20 and 1e-20 < cols.largest < 1e20)
        self.magnitude = self._expression.magnitude
        self.error = self._expression.error(rows, cols) if in_range else math.inf

    @cached_property
    def bound(self) -> ErrorBound:
        if self.error == math.inf:
            return super().bound
        return self._expression.bound(self._rows, self._cols, self.dtype)

    @cached_property
    def exact(self) -> KernelMatrix:
        if self.dtype == np.float64:
            return self
        return FusedMatrix(self.kernel, self._down, self._across, np.float64)

    @cached_property
    def originals(self) -> Array | None:
        if self._cols.dense and self.cost > COSTLY:  # Long rows seldom repeat, and hash slowly.
            return None
        originals = first_copies(self._across.arranged(np.float64))
        return originals if np.mean(originals != np.arange(len(originals))) > 0.03 else None

    def handle(self, workers: Workers) -> Handle:
        # An audit's rows are mostly among its columns, so in float64 symmetry halves its work.
        count, symmetric = len(self._cols.norms), self.dtype == np.float64 and self.bound.relative
        mirrored = np.zeros((workers.queue.threads, 2, count), np.int64) if symmetric else _NO_SUMS
        # Regression lists each row twice.
        swept = self._sweep(workers, 1, 2 * count, self.bound, mirrored)
        return handle_of(self, swept, sweep.fill, products.apply)

    def against(self, data: Data) -> KernelMatrix:
        down = Operand(data, self._across.layout, self.team, self._across.step)
        return FusedMatrix(self.kernel, down, self._across, self.dtype)

    def fill(self, rows: Array, cols: Array, out: Array, corner: int) -> None:
        with Workers(self.team, len(rows) * len(cols) * self.cost) as workers:
            _fill(self._sweep(workers, 1, 0, _UNASKED), _ids(rows), _ids(cols), out, corner)

    def apply(self, rows: Array, cols: Array, weights: Weights) -> Array:
        return self._apply(rows, cols, weights, _UNASKED)[0]

    def apply_with_errors(self, rows: Array, cols: Array, weights: Weights) -> tuple[Array, Array]:
        return self._apply(rows, cols, weights, self.bound)

    def _apply(
        self, rows: Array, cols: Array, weights: Weights, bound: ErrorBound
    ) -> tuple[Array, Array]:
        outputs = math.prod(weights.shape[1:])
        if weights.ndim == 1:
            starts, targets, values = _NO_INDICES, _NO_INDICES, np.array(weights, float)
        else:
            starts, targets = (np.asarray(a, np.int64) for a in (weights.indptr, weights.indices))
            values = np.array(weights.data, float)
        mixed, errors = np.zeros(outputs * len(rows)), np.zeros(len(rows))
        with Workers(self.team, len(rows) * len(cols) * self.cost) as workers:
            swept = self._sweep(workers, outputs, len(cols), bound)
            _mix(swept, _ids(rows), _ids(cols), starts, targets, values, mixed, errors)
        return mixed if weights.ndim == 1 else mixed.reshape(outputs, -1).T, errors

    def _sweep(
        self,
        workers: Workers,
        outputs: int,
        terms: int,
        bound: ErrorBound,
        mirrored: Array = _NO_SUMS,
    ) -> sweep.Sweep:
        rows, cols = self._rows, self._cols
        lines = max(self._down.panel_lines, self._across.panel_lines)
        sizes = workers.queue.threads, lines, 0 if cols.dense else cols.width, outputs
        scratch = workers.borrow((tiles.Scratch, self.dtype), partial(_scratch, self.dtype), *sizes)
        formula, factors = self._expression.formula, np.empty((2, terms), self.dtype)
        return sweep.Sweep(
            formula, rows, cols, bound, self.cost, scratch, factors, mirrored, workers.queue
        )


def _ids(rows: Array) -> Array:
    return np.ascontiguousarray(rows, np.int64)


@compiled
def _fill(swept: sweep.Sweep, rows: Array, cols: Array, out: Array, corner: int) -> None:
    sweep.fill(swept, rows, cols, out, corner)


@compiled
def _mix(
    swept: sweep.Sweep,
    rows: Array,
    cols: Array,
    starts: Array,
    targets: Array,
    weights: Array,
    out: Array,
    errors: Array,
) -> None:
    products.mix(swept, rows, cols, 0, starts, targets, weights, out, errors)


def _scratch(dtype: Any, threads: int, lines: int, width: int, outputs: int) -> tiles.Scratch:
    """Pages cost nothing until they are touched, so a sparse panel costs only the lines in use."""
    group = tiles.GROUP * REGISTER_BYTES // np.dtype(dtype).itemsize
    # Workers lie a page apart, or one core's prefetcher would keep taking the other's lines.
    panel, tile, sums, totals = (
        aligned_zeros(threads * (count * group + 1024), kind).reshape(threads, -1)
        for count, kind in (
            (lines + 1, dtype),
            (tiles.BATCH + 2, dtype),
            (2, dtype),
            (outputs, float),
        )
    )
    slots = np.zeros((threads, width + 1024), np.uint32)
    return tiles.Scratch(panel, slots, tile, sums, totals, np.arange(tiles.BATCH))
