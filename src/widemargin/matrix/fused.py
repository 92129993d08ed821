"""The built-in kernels on the CPU, through the fused loop."""

import math
import threading
from functools import cached_property
from typing import Any, cast

import numpy as np

from widemargin.arrays import Array, Data, aligned_zeros, overflow_error, read_only
from widemargin.kernels import RBF, Laplacian, Linear, Named, Polynomial, Sigmoid, gamma_of
from widemargin.matrix import sweep as loop
from widemargin.matrix.inline import Sweeps
from widemargin.matrix.protocol import COSTLY, ROUNDING, KernelMatrix, Weights, spans
from widemargin.matrix.rows import Layout, Rows
from widemargin.matrix.twins import first_twins
from widemargin.runtime.simd import REGISTER_BYTES
from widemargin.runtime.threads import Team

_LOG2E = math.log2(math.e)
_SHAPE_COST = 12  # multiply-adds
_WORTH_A_THREAD = 1e6  # multiply-adds: about 30 µs
_BETWEEN_INTERRUPTS = 2e9  # multiply-adds: well under 0.2 s
_SWEEP: Any = loop.sweep
_NO_INDICES, _NO_MIX = np.empty(0, np.int64), np.empty((0, 0))


class Source:
    """Data with its layout. Each precision is arranged once, when first needed."""

    def __init__(self, data: Data, layout: Layout, team: Team) -> None:
        self.data, self.layout, self.team = data, layout, team
        self._arranged: dict[Any, tuple[Rows, float]] = {}

    @classmethod
    def suiting(cls, kernel: Named, data: Data, team: Team) -> "Source":
        manhattan = isinstance(kernel, Laplacian)
        return cls(data, Layout.choose(data, manhattan or isinstance(kernel, RBF), manhattan), team)

    def arranged(self, dtype: Any) -> tuple[Rows, float]:
        """Give the rows and the largest of their norms."""
        if dtype not in self._arranged:
            if self.layout.dense or dtype == np.float64:
                rows = self.layout.arrange(self.data, dtype, self.team)
            else:
                rows = self.arranged(np.float64)[0]
                with np.errstate(over="ignore"):  # Such values send the work to float64.
                    rows = rows._replace(values=read_only(rows.values.astype(dtype)))
            self._arranged[dtype] = rows, float(rows.norms.max(initial=0))
        return self._arranged[dtype]


class FusedMatrix(KernelMatrix):
    uses_blas = False

    def __init__(self, kernel: Named, down: Source, across: Source, dtype: Any) -> None:
        self.kernel, self.dtype, self.team = kernel, dtype, across.team
        self._down, self._across = down, across
        self._rows, row_norm = down.arranged(dtype)
        self._cols, col_norm = across.arranged(dtype)
        self.cost = across.layout.cost + _SHAPE_COST
        self._formula, self.magnitude, error = formula_for(
            kernel, self._cols, row_norm, col_norm, dtype
        )
        in_range = dtype == np.float64 or (row_norm < 1e20 and 1e-20 < col_norm < 1e20)
        self.rounding = error * ROUNDING[dtype] if in_range else math.inf
        self._group = loop.GROUP * REGISTER_BYTES // np.dtype(dtype).itemsize
        self._no_mix = _NO_INDICES, _NO_INDICES, np.empty(0, dtype), _NO_MIX
        self._no_block = np.empty((0, 0), dtype), 0, False

    @cached_property
    def exact(self) -> KernelMatrix:
        if self.dtype == np.float64:
            return self
        return FusedMatrix(self.kernel, self._down, self._across, np.float64)

    @cached_property
    def twins(self) -> Array | None:
        if self._cols.dense and self.cost > COSTLY:  # Long rows seldom repeat, and hash slowly.
            return None
        twins = first_twins(self._across.arranged(np.float64)[0])
        return twins if np.mean(twins != np.arange(len(twins))) > 0.03 else None

    def inline(self) -> Sweeps | None:
        # Costly rows are few to a call, and want the other orientation and every thread.
        if not self.rounding < 1e-4 or self.dtype == np.float64 or self.cost > 2 * COSTLY:
            return None
        coarse, exact = (
            (form._formula, form._cols, _scratch(form._group, form._cols, 1), form._no_block[0])
            for form in (self, cast(FusedMatrix, self.exact))
        )
        return Sweeps(coarse, exact, *self._no_mix[1:], np.zeros(2, np.int64))

    def against(self, data: Data) -> KernelMatrix:
        down = Source(data, self._across.layout, self.team)
        return FusedMatrix(self.kernel, down, self._across, self.dtype)

    def fill(self, rows: Array, cols: Array, out: Array, corner: int) -> None:
        for part in spans(len(rows), max(64, _BETWEEN_INTERRUPTS / self.cost / (len(cols) + 1))):
            down, across = (self._rows, rows[part]), (self._cols, cols)
            # Packing a row costs a step for each value, and transposing one for each entry.
            transposed = len(down[1]) < min(len(cols), 2.5 * (self.cost - _SHAPE_COST))
            packed, streamed = (down, across) if transposed else (across, down)
            # Cut the streamed side only as far as it takes to keep every thread busy.
            cuts = 1 + 8 * self.team.size * self._group // (len(packed[1]) + self._group)
            stretch = loop.BATCH * max(4, len(streamed[1]) // (cuts * loop.BATCH))
            self._sweep(*packed, *streamed, *self._no_mix, out[part], corner, transposed, stretch)

    def apply(self, rows: Array, cols: Array, weights: Weights) -> Array:
        if weights.ndim == 1:
            mix, outputs = (_NO_INDICES, _NO_INDICES, weights.astype(self.dtype)), 1
        else:
            starts, targets = (np.asarray(a, np.int64) for a in (weights.indptr, weights.indices))
            mix, outputs = (starts, targets, weights.data.astype(self.dtype)), weights.shape[1]
        mixed = np.zeros((outputs, len(rows)))
        if len(mix[2]):
            size = self._group * max(
                self.team.size, _BETWEEN_INTERRUPTS / self.cost / len(cols) // self._group
            )
            if len(rows) <= size:
                self._sweep(
                    self._rows, rows, self._cols, cols, *mix, mixed, *self._no_block, len(cols)
                )
            else:
                for part in spans(len(rows), size):
                    mixed[:, part] = self.apply(rows[part], cols, weights).T
        return mixed[0] if weights.ndim == 1 else mixed.T

    def _sweep(
        self, packed: Rows, packed_ids: Array, streamed: Rows, ids: Array, *rest: Any
    ) -> None:
        call: Any = self._formula, packed, packed_ids, streamed, ids, *rest, np.zeros(2, np.int64)
        sizes = self._group, packed, len(rest[3])
        if helpers := int(len(packed_ids) * len(ids) * self.cost / _WORTH_A_THREAD):
            self.team.recruit(lambda: _SWEEP(*call, _scratch(*sizes), False), helpers)
        _SWEEP(*call, _scratch(*sizes), True)


def formula_for(
    kernel: Named, cols: Rows, row_norm: float, col_norm: float, dtype: Any
) -> tuple[loop.Formula, float, float]:
    """Express a kernel for the fused loop. Give its entries' size, and their error in roundings."""
    terms = cols.width if cols.dense else len(cols.values) / max(len(cols.norms), 1)
    growth = 1 + math.sqrt(terms / 3)  # of the error along a sum of that many terms
    dot = math.sqrt(row_norm) * math.sqrt(col_norm)
    if isinstance(kernel, Linear):
        return loop.Formula(loop.DOT, loop.IDENTITY, 0, 1.0, 0.0, 0.0, 0.0), dot, growth * dot
    gamma = gamma_of(kernel, cols.width)
    if isinstance(kernel, Polynomial):
        base = gamma * dot + abs(kernel.coef0)
        if kernel.degree * math.log10(max(base, 1)) > 290:
            raise overflow_error()
        formula = loop.Formula(loop.DOT, loop.POWER, kernel.degree, gamma, 0.0, 0.0, kernel.coef0)
        return formula, base**kernel.degree, (1 + kernel.degree * growth) * base**kernel.degree
    if isinstance(kernel, Sigmoid):
        scale, offset = -2 * _LOG2E * gamma, -2 * _LOG2E * kernel.coef0
        formula = loop.Formula(loop.DOT, loop.TANH, 0, scale, 0.0, 0.0, offset)
        return formula, 1.0, 4 + growth * gamma * dot
    rate, reach = -gamma * _LOG2E, gamma * min(row_norm, col_norm)
    if isinstance(kernel, Laplacian):
        formula = loop.Formula(loop.MANHATTAN, loop.EXP2, 0, rate, 0.0, 0.0, 0.0)
        if cols.dense:
            return formula, 1.0, 3 + growth * (1 + math.sqrt(gamma * reach))
        return formula._replace(packed_factor=rate), 1.0, 3 + growth * reach
    # ‖a‖² − 2a·b + ‖b‖² takes half the arithmetic of ‖a − b‖², but cancels far from the origin.
    if cols.dense and reach > (32 if dtype == np.float32 else 1000):
        formula = loop.Formula(loop.SQUARED_DISTANCE, loop.EXP2, 0, rate, 0.0, 0.0, 0.0)
        return formula, 1.0, 3 + growth + math.sqrt(reach)
    return loop.Formula(loop.DOT, loop.EXP2, 0, -2 * rate, rate, rate, 0.0), 1.0, 3 + growth * reach


class _Memory(threading.local):
    def __init__(self) -> None:
        self.scratch: dict[Any, loop.Scratch] = {}


_memory = _Memory()


def _scratch(group: int, packed: Rows, outputs: int) -> loop.Scratch:
    """Give this thread's working memory, which grows to fit and is then reused."""
    dtype = packed.values.dtype
    lines = packed.width if packed.dense else min(packed.width, len(packed.values)) + 1
    held = _memory.scratch.get((dtype, packed.dense))
    if (
        held is None
        or len(held.panel) < lines * group
        or len(held.slots) < packed.width
        or len(held.sums) < outputs * group
    ):
        # np.zeros leaves pages untouched, so a wide sparse panel costs only the lines in use.
        panel, tile, sums = (
            aligned_zeros(count * group, dtype) for count in (lines, loop.BATCH + 1, outputs + 1)
        )
        held = loop.Scratch(panel, np.zeros(packed.width, np.uint32), tile, sums)
        _memory.scratch[dtype, packed.dense] = held
    return held
