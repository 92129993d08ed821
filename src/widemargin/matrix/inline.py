"""Kernel values for compiled callers, which cannot afford a return to Python.

`KernelMatrix.inline` gives a handle for the calling thread. Numba picks the code for `fill` and
`apply` by the handle's type.
"""

from typing import Any, NamedTuple

from numba.extending import overload

from widemargin.arrays import Array
from widemargin.matrix.rows import Rows
from widemargin.matrix.sweep import Formula, Scratch, sweep
from widemargin.runtime.jit import OPTIONS
from widemargin.runtime.simd import at, put


class Table(NamedTuple):
    """A symmetric float64 matrix, whose row i is stored at `places[i]`."""

    values: Array
    places: Array


class Sweeps(NamedTuple):
    """The arguments of `sweep` in each precision: see `FusedMatrix.inline`."""

    coarse: tuple[Formula, Rows, Scratch, Array]
    exact: tuple[Formula, Rows, Scratch, Array]
    no_indices: Array
    no_weights: Array
    no_mix: Array
    tickets: Array


def numbered(handle: Table | Sweeps, rows: Array) -> Array:
    """Give the numbers by which `fill` and `apply` know these rows."""
    return handle.places[rows] if isinstance(handle, Table) else rows


def fill(handle: Any, rows: Array, cols: Array, out: Array, corner: int) -> None:
    """Do as `KernelMatrix.fill` does, in float32."""
    raise TypeError("Only compiled code can call this.")


def apply(handle: Any, rows: Array, cols: Array, weights: Array, out: Array) -> None:
    """Add K[rows, cols] @ weights to the one line of `out`, in float64."""
    raise TypeError("Only compiled code can call this.")


@overload(fill, jit_options=OPTIONS, strict=False)
def _fill(handle: Any, *_: Any) -> Any:
    return _fill_from_table if handle.instance_class is Table else _fill_by_sweep


@overload(apply, jit_options=OPTIONS, strict=False)
def _apply(handle: Any, *_: Any) -> Any:
    return _apply_table if handle.instance_class is Table else _apply_by_sweep


def _fill_from_table(handle: Table, rows: Array, cols: Array, out: Array, corner: int) -> None:
    values = handle.values
    for i in range(len(rows)):
        source, target = rows[i] * values.shape[1], i * out.shape[1] + corner
        for j in range(len(cols)):
            put(out, target + j, at(values, source + at(cols, j)))


def _apply_table(handle: Table, rows: Array, cols: Array, weights: Array, out: Array) -> None:
    values = handle.values
    for j in range(len(cols)):
        source, weight = cols[j] * values.shape[1], weights[j]
        for i in range(len(rows)):
            put(out, i, at(out, i) + weight * at(values, source + at(rows, i)))


def _fill_by_sweep(handle: Sweeps, rows: Array, cols: Array, out: Array, corner: int) -> None:
    (formula, data, scratch, _), _, none, no_weights, no_mix, tickets = handle
    tickets[0] = tickets[1] = 0
    lead = len(rows) > 0  # True. A literal would make Numba compile `sweep` again.
    sweep(
        formula, data, cols, data, rows, none, none, no_weights, no_mix,
        out, corner, not lead, len(rows), tickets, scratch, lead,
    )  # fmt: skip


def _apply_by_sweep(handle: Sweeps, rows: Array, cols: Array, weights: Array, out: Array) -> None:
    _, (formula, data, scratch, no_block), none, _, _, tickets = handle
    tickets[0] = tickets[1] = 0
    lead = len(cols) > 0
    if lead:
        sweep(
            formula, data, rows, data, cols, none, none, weights, out,
            no_block, len(none), not lead, len(cols), tickets, scratch, lead,
        )  # fmt: skip
