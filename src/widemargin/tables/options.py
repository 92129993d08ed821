"""What a user may say about a file, where looking at it does not settle how to read it."""

from dataclasses import dataclass
from typing import Literal

Format = Literal["csv", "xlsx", "arff", "parquet", "libsvm"]
Kind = Literal["number", "category", "date", "text"]
Mark = Literal[".", ","]
DateOrder = Literal["day-first", "month-first"]


class TableError(ValueError):
    """A table cannot be read, or could be read in two ways. One of the `choices` may settle it."""

    def __init__(self, problem: str, *choices: tuple[str, object]) -> None:
        self.problem, self.choices = problem, choices
        given = (f"{name}={'...' if value is ... else repr(value)}" for name, value in choices)
        advice = f" Give {' or '.join(given)} in ReadOptions." if choices else ""
        super().__init__(problem + advice)


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a table. Whatever is not given is found from the file.

    Parameters
    ----------
    format
        The kind of file. csv is any delimited text, and xlsx any workbook.
    delimiter
        The character between fields, or "tab" or "space".
    decimal
        The decimal mark.
    header
        Whether the first row names the columns.
    skip_lines
        The number of lines above the table.
    encoding
        The text encoding, such as utf-8 or cp1252.
    sheet
        The sheet of a workbook, by name or by position from 1.
    dates
        How to read a date such as 01/02/2024.
    missing
        The words that mean "no value", separated by commas, in place of NA, ? and the like.

    Examples
    --------
    >>> options = ReadOptions(delimiter=";", decimal=",", dates="day-first")
    """

    format: Format | None = None
    delimiter: str | None = None
    decimal: Mark | None = None
    header: bool | None = None
    skip_lines: int | None = None
    encoding: str | None = None
    sheet: str | None = None
    dates: DateOrder | None = None
    missing: str | None = None
