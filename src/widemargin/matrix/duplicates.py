"""Find identical rows."""

import numpy as np

from widemargin.arrays import Array, read_only
from widemargin.jit.decorators import compiled
from widemargin.jit.simd import at
from widemargin.matrix.rows import Rows

_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ divided by the golden ratio


def first_copies(rows: Rows) -> Array:
    """Give, for each of these float64 rows, the first row that equals it bit for bit."""
    count = len(rows.norms)
    originals, table = np.empty(count, np.int64), np.full(2 << count.bit_length(), -1)
    _match(read_only(rows.values.view(np.uint64)), rows.starts, rows.columns, table, originals)
    return originals


@compiled
def _match(bits: Array, starts: Array, columns: Array, table: Array, originals: Array) -> None:
    """Enter each row in a hash table, and compare it in full with the rows that it meets."""
    for row in range(len(originals)):
        begin, length, code = starts[row], starts[row + 1] - starts[row], _MIXER
        for k in range(begin, begin + length):
            column = np.uint64(at(columns, k) if len(columns) else 0)
            code = ((code ^ code >> np.uint64(32)) + at(bits, k) + column) * _MIXER
        place = np.int64((code ^ code >> np.uint64(32)) * _MIXER >> np.uint64(32)) & len(table) - 1
        while table[place] >= 0:
            other = starts[table[place]]
            same = starts[table[place] + 1] - other == length
            for k in range(length if same else 0):
                same &= at(bits, begin + k) == at(bits, other + k)
                same &= not len(columns) or at(columns, begin + k) == at(columns, other + k)
            if same:
                break
            place = place + 1 & len(table) - 1
        if table[place] < 0:
            table[place] = row
        originals[row] = table[place]
