"""Write CSV in which no cell runs as a formula when a spreadsheet opens it."""

import csv
import io
import re
from collections.abc import Iterable

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d++\.?\d*+|\.\d+)([eE][+-]?\d+)?")


def _inert(cell: object) -> object:
    """Put an apostrophe before text that starts like a formula and is not a number."""
    if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell


def csv_lines(rows: Iterable[Iterable[object]]) -> str:
    """Format rows as CSV. A row of one empty cell is written as "", so that it still counts.

    Parameters
    ----------
    rows : iterable of iterables
        The cells. Text that starts like a formula, and is not a number, gets an apostrophe.

    Examples
    --------
    >>> print(csv_lines([["=1+1", "-2"]]), end="")
    '=1+1,-2
    """
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_inert, row) for row in rows)
    return text.getvalue()
