"""Copy a block of a matrix to another place, with its rows as columns."""

from widemargin.arrays import Array
from widemargin.jit.decorators import subroutine
from widemargin.jit.simd import SQUARE, at, prefetch, put, transpose_square


@subroutine
def transpose(
    source: Array, length: int, rows: Array, width: int, target: Array, origin: int, pitch: int
) -> None:
    """Copy `width` values from each of these `rows`, which are of that `length`.

    The lines of `target` begin at `origin`, and are `pitch` apart.
    """
    height = len(rows)
    if min(height, width) < SQUARE:
        for row in range(height):
            for k in range(width):
                put(target, origin + k * pitch + row, at(source, at(rows, row) * length + k))
        return
    for k in range(0, width, SQUARE):  # The last square on each side overlaps the one before.
        column = min(k, width - SQUARE)
        for line in range(column + SQUARE, column + 2 * SQUARE):
            prefetch(target, origin + line * pitch)
            prefetch(target, origin + line * pitch + height - 1)
        for r in range(0, height, SQUARE):
            row = min(r, height - SQUARE)
            corner = origin + column * pitch + row
            transpose_square(source, column, length, rows[row:], target, corner, pitch)
