import numpy as np
import pytest
import scipy.sparse as sp

from widemargin.tables.libsvm.data import read_rows
from widemargin.tables.libsvm.printer import exact_lines, rounded_lines

RANDOM = np.random.default_rng(0)
TENS = 10.0 ** np.arange(-7, 8)
NUMBERS = {
    "any size": RANDOM.normal(size=3000) * 10.0 ** RANDOM.integers(-9, 9, 3000),
    "ties": (10 * RANDOM.integers(10**5, 10**6, 3000) + 5) / 10.0 ** RANDOM.integers(0, 12, 3000),
    "near powers of ten": np.outer(TENS, [1, 1 - 1e-16, 1 - 4e-7, 1 - 5e-7, 1 - 6e-7, -1]).ravel(),
    "extremes": np.array([0.0, -0.0, 5e-324, -1.7e308, 1e15, 1e16, 1e17, 999_999, 999_999.5]),
}


def table(values):
    """Give rows of 0, 3, 0, 3... values, and their labels."""
    indices = np.resize([0, 10, 2**31 - 2], len(values))
    starts = np.arange(0, len(values) + 1, 3).repeat(2)
    rows = sp.csr_array((values, indices, starts), (len(starts) - 1, 2**31 - 1))
    return np.resize(values, rows.shape[0]), rows


@pytest.mark.parametrize("name", NUMBERS)
def test_rounded_lines_are_what_printf_gives(name):
    labels, rows = table(NUMBERS[name])
    pairs = [f"{index}:{value:g} " for index, value in zip(rows.indices, rows.data, strict=True)]
    expected = [
        f"{label:.17g} " + "".join(pairs[begin:end])
        for label, begin, end in zip(labels, rows.indptr, rows.indptr[1:], strict=False)
    ]
    assert rounded_lines(labels, rows).decode().splitlines() == expected


@pytest.mark.parametrize("name", NUMBERS)
def test_exact_lines_read_back_equal(name):
    labels, rows = table(NUMBERS[name])
    leading = np.column_stack([labels, -labels])
    read = read_rows(exact_lines(leading, rows), "f", leading=2)
    assert read.labels.tolist() == leading.ravel().tolist()
    for part in ("data", "indices", "indptr"):
        assert getattr(read.rows, part).tolist() == getattr(rows, part).tolist()
