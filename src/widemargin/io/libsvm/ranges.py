"""The range files of `svm-scale`, and the scaling that they describe."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import Array, Data
from widemargin.model import compacted, used_indices
from widemargin.tables.libsvm.data import LineError, as_utf8, expanded
from widemargin.tables.libsvm.scanner import LARGEST_INDEX

Span = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Ranges:
    """Feature `indices[j]` goes from `lows[j]` … `highs[j]` to `limits`. Others are dropped."""

    limits: Span
    indices: Array
    lows: Array
    highs: Array
    labels: tuple[Span, Span] | None = None
    """The limits for the labels, and their lowest and highest value."""

    @classmethod
    def measured(cls, rows: Data, limits: Span) -> Ranges:
        """Take the range of each feature that varies, counting an absent value as 0."""
        indices = used_indices(rows)
        columns = compacted(rows, indices).tocsc()
        lows, highs = (end(axis=0).toarray().ravel() for end in (columns.min, columns.max))
        varies = lows != highs
        return cls(limits, indices[varies], lows[varies], highs[varies])

    @cached_property
    def absent(self) -> Data:
        """One sparse row, of what each of `indices` becomes where it is absent."""
        return sp.csr_array(self._zeros_mapped[None])

    @cached_property
    def _zeros_mapped(self) -> Array:
        return _mapped(np.zeros(len(self.indices)), self.limits, self.lows, self.highs)

    def scaled_rows(self, rows: Data) -> Data:
        """Scale rows whose column j is index j. A result of 0 is not stored."""
        known = np.isin(rows.indices, self.indices)
        starts = np.append(0, known.cumsum())[rows.indptr]
        columns = self.indices.searchsorted(rows.indices[known])
        shape = rows.shape[0], len(self.indices)

        def stored(values: Array) -> Data:
            return sp.csr_array((values, columns, starts), shape)

        values = _mapped(rows.data[known], self.limits, self.lows[columns], self.highs[columns])
        filled = sp.csr_array(np.ones((shape[0], 1))) @ self.absent
        filled.sort_indices()
        scaled = filled - stored(self._zeros_mapped[columns]) + stored(values)
        return expanded(scaled, self.indices)

    def scaled_labels(self, labels: Array) -> Array:
        return labels if self.labels is None else _mapped(labels, self.labels[0], *self.labels[1])


def range_file(offsets: Array, scales: Array, indices: Array | None = None) -> bytes:
    """Write the file with which `svm-scale -r` gives (x − offsets) / scales.

    Indices default to 1, 2, …
    """
    indices = np.arange(1, len(offsets) + 1) if indices is None else indices
    if 0 in indices:
        raise ValueError(
            "LIBSVM's svm-scale cannot restore the scaling of index 0. "
            "Number the features from 1, or train without scaling."
        )
    highs = offsets + scales
    if (highs == offsets).any():
        raise ValueError("A column varies too little beside its size for a LIBSVM range file.")
    return write_ranges(Ranges((0.0, 1.0), indices[: len(highs)], offsets, highs))


def write_ranges(ranges: Ranges) -> bytes:
    def line(*numbers: float) -> str:
        return " ".join(f"{number:.17g}" for number in numbers)

    lines = [] if ranges.labels is None else ["y", *(line(*span) for span in ranges.labels)]
    lines += [
        "x",
        line(*ranges.limits),
        *map(line, ranges.indices, ranges.lows, ranges.highs, strict=True),
    ]
    return "\n".join([*lines, ""]).encode()


def read_ranges(content: bytes, name: str) -> Ranges:
    text = as_utf8(content).splitlines()
    lines = [(number, line.split()) for number, line in enumerate(text, 1) if line.strip()]
    lines.append((len(text) + 1, []))

    def numbers(place: int, count: int, what: str) -> list[float]:
        number, words = lines[min(place, len(lines) - 1)]
        try:
            values = [float(word) for word in words]
        except ValueError:
            values = []
        if len(values) != count or not all(map(math.isfinite, values)):
            raise LineError(name, number, f"a range file has {what} here")
        return values

    def span(place: int, what: str) -> Span:
        low, high = numbers(place, 2, what)
        return low, high

    labels, start = None, 0
    if lines[0][1] == [b"y"]:
        labels, start = (span(1, "two limits"), span(2, "the lowest and highest label")), 3
    if lines[start][1] != [b"x"]:
        raise LineError(name, lines[start][0], "a range file has the letter x here")
    limits, places = span(start + 1, "two limits"), range(start + 2, len(lines) - 1)
    table = np.array([numbers(place, 3, "an index, a low and a high") for place in places])
    indices, lows, highs = table.reshape(-1, 3).T
    valid = (np.diff(indices, prepend=-1) > 0) & (indices % 1 == 0) & (indices <= LARGEST_INDEX)
    if not valid.all():
        complaint = "the indices must be whole numbers that rise"
        raise LineError(name, lines[places[valid.argmin()]][0], complaint)
    varies = lows != highs
    return Ranges(limits, indices[varies].astype(np.int32), lows[varies], highs[varies], labels)


def _mapped(values: Array, limits: Span, lows: Array | float, highs: Array | float) -> Array:
    """The operations are in LIBSVM's order, so that the digits are the same."""
    lower, upper = limits
    with np.errstate(all="ignore"):
        between = lower + (upper - lower) * (values - lows) / (highs - lows)
    result = np.where(values == lows, lower, np.where(values == highs, upper, between))
    if not np.isfinite(result).all():
        raise ValueError("A scaled value is not finite: its range is empty, or it is too large.")
    return result
