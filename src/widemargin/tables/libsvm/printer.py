"""Write lines of `label index:value index:value ...` from CSR rows whose column j is index j.

A compiled loop prints the indices and the short decimals. For any other number it leaves a hole,
such as `%g`, which Python's `%` then fills.
"""

import msgspec
import numpy as np

from widemargin.arrays import Array, Data
from widemargin.jit.decorators import compiled, inlined

_SPACE, _LF, _COLON, _POINT, _MINUS, _ZERO = b" \n:.-0"
_LONGEST_PAIR = len("2147483646:-0.000123456 ")


def exact_lines(leading: Array, rows: Data) -> bytes:
    """Write every digit. Each row follows its line of `leading` numbers."""
    if not len(leading):
        return b""
    count, nothing = leading.shape[1], np.zeros(rows.nnz, np.int64)
    numbers = np.insert(rows.data.astype(float), rows.indptr[:-1].repeat(count), leading.ravel())
    # A JSON encoder prints floats several times as fast as Python does.
    words = msgspec.json.encode(numbers.tolist())[1:-1].split(b",")
    template = _template(rows, nothing, nothing, b"%b " * count, b"%b")
    return (template % tuple(words)).replace(b".0 ", b" ")


def rounded_lines(labels: Array, rows: Data) -> bytes:
    """Write what `svm-scale` would: C's %.17g of each label, and %g of each value."""
    sizes = np.clip(abs(rows.data), 1e-4, 999_999)  # Outside these, %g may write an exponent.
    places = 5 - np.floor(np.log10(sizes)).astype(np.int64)
    shifted = rows.data.clip(-sizes, sizes) * 10**places
    digits = np.rint(shifted).astype(np.int64)
    holes = np.flatnonzero((sizes != abs(rows.data)) | (abs(shifted - digits) > 0.499999))
    digits[holes] = 0
    numbers = np.insert(rows.data[holes], holes.searchsorted(rows.indptr[:-1]), labels)
    return _template(rows, digits, places, b"%.17g ", b"%g") % tuple(numbers.tolist())


def _template(rows: Data, digits: Array, places: Array, head: bytes, hole: bytes) -> bytes:
    """Print each value as digits / 10^places, or as `hole` if its digits are 0."""
    text = np.empty(rows.shape[0] * (len(head) + 1) + rows.nnz * _LONGEST_PAIR, np.uint8)
    starts, indices = rows.indptr.astype(np.int64), rows.indices.astype(np.int64)
    head_codes, hole_codes = np.frombuffer(head, np.uint8), np.frombuffer(hole, np.uint8)
    end = _print_rows(starts, indices, digits, places, head_codes, hole_codes, text)
    return text[:end].tobytes()


@compiled
def _print_rows(
    starts: Array,
    indices: Array,
    digits: Array,
    places: Array,
    head: Array,
    hole: Array,
    text: Array,
) -> int:
    at = 0
    for row in range(len(starts) - 1):
        at = _copy(head, text, at)
        for k in range(starts[row], starts[row + 1]):
            at = _print_decimal(indices[k], 0, text, at)
            text[at] = _COLON
            if digits[k]:
                at = _print_decimal(digits[k], places[k], text, at + 1)
            else:
                at = _copy(hole, text, at + 1)
            text[at] = _SPACE
            at += 1
        text[at] = _LF
        at += 1
    return at


@inlined
def _copy(mark: Array, text: Array, at: int) -> int:
    for k in range(len(mark)):
        text[at + k] = mark[k]
    return at + len(mark)


@inlined
def _print_decimal(digits: int, places: int, text: Array, at: int) -> int:
    """Print digits / 10^places without trailing zeros, and give where it ends."""
    text[at] = _MINUS  # A positive number overwrites it.
    at, digits = at + (digits < 0), abs(digits)
    while places and digits % 10 == 0:
        digits, places = digits // 10, places - 1
    length, bound = 1, 10
    while digits >= bound or length <= places:
        length, bound = length + 1, bound * 10
    end = at + length + (places > 0)
    for k in range(end - 1, at - 1, -1):
        if places and k == end - 1 - places:
            text[k] = _POINT
        else:
            text[k], digits = _ZERO + digits % 10, digits // 10
    return end
