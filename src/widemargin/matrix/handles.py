"""Kernel matrices as compiled code sees them: two operations, reached through their addresses.

So the solver is compiled once, whatever the kernel and wherever its values come from.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numba import from_dtype, int64

from widemargin.arrays import Array
from widemargin.jit.decorators import inlined, subroutine
from widemargin.jit.linking import attempt, call_python, reraise
from widemargin.jit.structs import Struct
from widemargin.matrix.rounding import U64, ErrorBound


@dataclass(eq=False)
class Handle(Struct):
    """The figures are those of `KernelMatrix`."""

    context: Any
    fill_code: int
    apply_code: int
    single: bool  # whether entries are float32
    bound: ErrorBound
    magnitude: float
    noise: float
    cost: float
    batch: int
    most_stored: int


def handle_of(matrix: Any, context: Struct, fill: Any, apply: Any) -> Handle:
    """`fill` and `apply` are subroutines like those below, but with `context` for the handle."""
    codes = _codes(fill, apply, context._numba_type_, matrix.dtype)
    figures = matrix.magnitude, matrix.noise, matrix.cost, matrix.batch, matrix.most_stored
    return Handle(context, *codes, matrix.dtype == np.float32, matrix.bound, *figures)


@cache
def _codes(fill: Any, apply: Any, context: Any, dtype: Any) -> tuple[int, int]:
    ids, numbers = int64[::1], from_dtype(np.dtype(float))[::1]
    block = from_dtype(np.dtype(dtype))[:, ::1]
    return fill.address(context, ids, ids, block, int64), apply.address(
        context, ids, ids, numbers, numbers, numbers
    )


@inlined
def fill(handle: Handle, rows: Array, cols: Array, out: Array, corner: int) -> None:
    """Write K[rows, cols] into `out`, which has the matrix's dtype, from its column `corner` on."""
    if not attempt(handle.fill_code, handle.context, rows, cols, out, corner):
        reraise()


@inlined
def apply(
    handle: Handle, rows: Array, cols: Array, weights: Array, out: Array, errors: Array
) -> None:
    """Add K[rows, cols] @ weights to `out`, and a bound on its error to `errors`."""
    if (
        len(rows)
        and len(cols)
        and not attempt(handle.apply_code, handle.context, rows, cols, weights, out, errors)
    ):
        reraise()


@dataclass(eq=False)
class _Methods(Struct):
    fill: Callable[..., None]
    apply: Callable[..., None]


def calling_back(matrix: Any) -> Handle:
    """Serve compiled code from a matrix's Python methods. They get copies, which they may keep."""

    def fill(rows: Array, cols: Array, out: Array, corner: int) -> None:
        matrix.fill(rows.copy(), cols.copy(), out, corner)

    def apply(rows: Array, cols: Array, weights: Array, out: Array, errors: Array) -> None:
        values, bounds = matrix.apply_with_errors(rows.copy(), cols.copy(), weights.copy())
        out += values
        errors += bounds + U64 * abs(out)

    return handle_of(matrix, _Methods(fill, apply), _fill_in_python, _apply_in_python)


@subroutine
def _fill_in_python(methods: _Methods, rows: Array, cols: Array, out: Array, corner: int) -> None:
    call_python(methods.fill, rows, cols, out, corner)


@subroutine
def _apply_in_python(
    methods: _Methods, rows: Array, cols: Array, weights: Array, out: Array, errors: Array
) -> None:
    call_python(methods.apply, rows, cols, weights, out, errors)
