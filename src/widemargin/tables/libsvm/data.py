"""The one reader of LIBSVM text: lines of `label index:value index:value ...`.

Index j is column j in every file, so there is no index base to guess and two files can never
disagree. A file that counts from 1 has an empty column 0.
"""

import json
import math
import re
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import Array, Data
from widemargin.model import padded
from widemargin.tables.libsvm import scanner

_WIDEST = 2**25  # Scaling and training keep a few numbers for every column.
_WORD = re.compile(rb"[^ \t\r\n#]*")
_COMPLAINTS = {
    scanner.BAD_LABEL: "a row must start with one finite number, its label",
    scanner.BAD_PAIR: "a feature must be index:value, with an index from 0 up and a finite value",
    scanner.BAD_ORDER: "the indices of a row must rise",
    scanner.HUGE_INDEX: f"an index must be at most {scanner.LARGEST_INDEX}",
}


class LineError(ValueError):
    """A fault at a known line of a file."""

    def __init__(self, name: str, line: int, complaint: str) -> None:
        super().__init__(name, line, complaint)
        self.line = line

    def __str__(self) -> str:
        return "{}, line {}: {}.".format(*self.args)


@dataclass(frozen=True, eq=False)
class LibsvmData:
    name: str
    rows: Data
    """A CSR array whose column j holds index j. Zeros that the file spells out are stored."""
    labels: Array
    lines: Array
    """Each row's line in the file, from 1."""
    _text: bytes = field(repr=False)
    _offsets: Array = field(repr=False)

    @cached_property
    def typed_labels(self) -> list[str]:
        """The labels as the file spells them, such as `+1`."""
        return [_word(self._text, offset) for offset in self._offsets.tolist()]

    def rows_from(self, first_index: int, width: int) -> Data:
        """Give the rows for a model of `width` columns, of which the first is `first_index`.

        An index that the model lacks, above its own or below, gets a column past the model's.
        """
        rows = padded(self.rows, max(self.rows.shape[1], first_index + width))
        below = rows[:, :first_index]
        rows = rows[:, first_index:]
        return sp.hstack([rows, below], "csr") if below.nnz else rows

    def checked_rows(self) -> Data:
        """Give the rows, unless they are too wide for a model that keeps every column."""
        if (largest := self.rows.shape[1] - 1) > _WIDEST:
            complaint = f"the index {largest} is above the limit of {_WIDEST}"
            raise self.fault(self.row_of(self.rows.indices.argmax()), complaint)
        return self.rows

    def row_of(self, entry: int) -> int:
        return self.rows.indptr.searchsorted(entry, "right") - 1

    def fault(self, row: int, complaint: str) -> LineError:
        return LineError(self.name, int(self.lines[row]), complaint)


def read_libsvm(content: bytes, name: str) -> LibsvmData:
    """Read a data file. Comments, blank lines and `qid:` are skipped. `name` is for messages."""
    data = read_rows(as_utf8(content), name, leading=1)
    if not len(data.labels):
        raise ValueError(f"{name} has no rows of data.")
    return data


def as_utf8(content: bytes) -> bytes:
    """Undo the byte-order marks and UTF-16 of Windows editors and of PowerShell's `>`."""
    return content.decode(json.detect_encoding(content), "replace").encode()


def read_rows(text: bytes, name: str, leading: int, first_line: int = 1) -> LibsvmData:
    """Read rows that start with `leading` numbers, which go into `labels` one after another."""
    text += b"\n"
    codes = np.frombuffer(text, np.uint8)
    # The scanner checks no bounds, so these must hold for any text.
    most_pairs, most_rows = text.count(b":"), text.count(b"\n") + text.count(b"\r")
    most_numbers = most_pairs + min(most_rows * leading, len(text))
    numbers, indices = np.empty(most_numbers), np.empty(most_pairs, np.int32)
    rows, doubts = np.empty((most_rows, 3), np.int64), np.empty((most_numbers, 2), np.int64)
    outcome, at, count, pairs, doubted = scanner.scan(
        codes, leading, scanner.powers_of_ten(), numbers, indices, rows, doubts
    )

    def fault(offset: int, complaint: str) -> LineError:
        line = first_line - 1 + len((text[:offset] + b".").splitlines())
        return LineError(name, line, f"{complaint}, but found {_word(text, offset)[:40]!r}")

    if outcome != scanner.FINISHED:
        short = outcome == scanner.BAD_LABEL and leading > 1
        raise fault(
            at, f"a row must start with {leading} numbers" if short else _COMPLAINTS[outcome]
        )
    for slot, offset in doubts[:doubted].tolist():
        numbers[slot] = number = float(_word(text, offset))
        if math.isinf(number):
            raise fault(offset, "a number must be below 1.8e308")
    lines, offsets, starts = rows[:count].T.copy()
    starts = np.append(starts, pairs).astype(np.int32 if pairs < 2**31 else np.int64)
    shape = count, int(indices[:pairs].max(initial=0)) + 1
    matrix = sp.csr_array((numbers[:pairs], indices[:pairs], starts), shape)
    labels = numbers[most_pairs : most_pairs + count * leading].copy()
    return LibsvmData(name, matrix, labels, lines + (first_line - 1), text, offsets)


def expanded(rows: Data, indices: Array) -> Data:
    """Undo `model.compacted`: put column j at `indices[j]`."""
    shape = rows.shape[0], int(indices.max(initial=0)) + 1
    return sp.csr_array((rows.data, indices[rows.indices], rows.indptr), shape)


def _word(text: bytes, offset: int) -> str:
    found = _WORD.match(text, offset)
    return found[0].decode(errors="replace") if found else ""
