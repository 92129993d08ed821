"""Choose the delimiter, the header row and the decimal mark from a sample of a file."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from widemargin.tables.cells import MISSING, NO_NUMBER, is_date, is_number, number, tidy
from widemargin.tables.names import match
from widemargin.tables.options import ReadOptions, TableError

Row = tuple[int, list[str]]  # A line number and the fields that start on that line.

# The likelier that a character is part of a value, the later it comes.
DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_WIDEST_SAMPLE = 64  # This many columns say enough about a row.


@dataclass(frozen=True)
class Layout:
    header: list[str] | None
    width: int
    start: int  # The line of the header, or of the first row where there is none.
    units: int | None = None  # The line of a row of units below the header.


def choose_delimiter(splits: Mapping[str, Sequence[Row]]) -> str:
    """Take the delimiter that cuts the most lines into the same number of fields."""

    def merit(delimiter: str) -> float:
        rows = [fields for _, fields in splits[delimiter]]
        widths = Counter(len(fields) for fields in rows if len(fields) > 1)
        if not widths:
            return 0
        width, count = widths.most_common(1)[0]
        if delimiter == " ":  # Words have spaces between them too, but seldom bare numbers.
            last = next(fields for fields in reversed(rows) if len(fields) == width)
            if count < 0.7 * len(rows) or not any(map(is_number, last)):
                return 0
            return 0.5 * count / len(rows)
        return count / len(rows)

    merits = {delimiter: merit(delimiter) for delimiter in splits}
    best = max(merits.values())
    if best < 0.2:
        return ","  # One column.
    return next(delimiter for delimiter in merits if merits[delimiter] >= 0.9 * best)


def choose_layout(
    sample: Sequence[Row], options: ReadOptions, source: str, expected: Collection[str] = ()
) -> Layout:
    """Find where the table starts, and whether with a header. `expected` names give one away."""
    rows = [(line, [tidy(cell) for cell in fields]) for line, fields in sample]
    widths = Counter(len(fields) for _, fields in rows)
    width = max(widths, key=lambda width: (width > 1, widths[width], width))
    full = [row for row in rows if len(row[1]) == width]
    if options.skip_lines is not None and options.header is not None:
        line, fields = rows[0]
        return Layout(fields, len(fields), line) if options.header else Layout(None, width, line)

    columns = _Columns([fields for _, fields in full])
    first = next((row for row in full if columns.holds_data(row[1])), None)
    above = [row for row in rows if first is None or row[0] < first[0]]
    if options.header is False:
        start = rows[0] if options.skip_lines is not None else first or full[0]
        return Layout(None, width, start[0])
    header = _named(rows, expected) or _fullest(above, width, any_data=first is not None)
    if header is None:
        line, fields = first or full[0]
        if not (options.header or columns.heads(fields, line, source)):
            # A broken first row is a row to report, and not a title.
            broken = [at for at, cells in above if sum(map(is_number, cells)) > 1]
            return Layout(None, width, min([line, *broken]))
        header = line, fields
    line, fields = header
    if len(fields) == width - 1 and len(full) > 2 and widths[width - 1] == 1:
        # Either every row ends with a delimiter, or R has put row names before it.
        if not any(cells[-1] for _, cells in full):
            fields = [*fields, ""]
        elif len({cells[0] for _, cells in full}) == len(full):
            fields = ["", *fields]
    below = [at for at, cells in above if at > line and columns.holds_units(cells)]
    return Layout(fields, len(fields), line, below[0] if first and len(below) == 1 else None)


def _named(rows: Sequence[Row], expected: Collection[str]) -> Row | None:
    words = [name for name in expected if not is_number(name)]
    for row in rows[:30] if words else ():
        if len(match(words, row[1])) > len(words) / 2:
            return row
    return None


def _fullest(above: Sequence[Row], width: int, any_data: bool) -> Row | None:
    """Tell the header from the titles, group names and units around it: it has the most names."""
    best, most = None, 0
    for at, (line, fields) in enumerate(above):
        names = len(set(fields) - {""})
        after_gap = at > 0 and line > above[at - 1][0] + 1 and (any_data or at < 10)
        if 2 * names >= width and (len(fields) > 1 or width == 1):
            # Export details such as "Created by, Finance" stand apart from the table.
            if names > most or (names == most and after_gap and width <= 2):
                best, most = (line, fields), names
            if not any_data and names == width > 2:
                break
    return best


class _Columns:
    """What the lower rows of a sample hold, against which the upper ones are judged."""

    def __init__(self, rows: Sequence[list[str]]) -> None:
        self.width = len(rows[0])
        self.numeric: list[int] = []
        self.words: dict[int, Counter[str]] = {}
        for at in {*range(min(self.width, _WIDEST_SAMPLE)), self.width - 1}:
            cells = [row[at] for row in rows if _filled(row[at])]
            lower = cells[len(cells) // 2 :][-20:]
            if lower and sum(map(_measured, lower)) >= 0.8 * len(lower):
                self.numeric.append(at)
            else:
                self.words[at] = Counter(cells)

    def _repeats(self, row: list[str]) -> int:
        """Count the cells that come again lower down. A header may come again once or twice."""
        return sum(seen[row[at]] > 2 for at, seen in self.words.items())

    def holds_data(self, row: list[str]) -> bool:
        cells = [row[at] for at in self.numeric if _filled(row[at])]
        numbers, repeats = sum(map(_measured, cells)), self._repeats(row)
        if 2 * sum(map(bool, row)) < self.width and not repeats and numbers < 2:
            return False  # A title, padded to the table's width.
        if numbers < len(cells):
            return repeats > 0 and numbers + repeats >= len(cells) - numbers
        return numbers + repeats > 0 or any(row[at] in MISSING - {""} for at in self.numeric)

    def holds_units(self, row: list[str]) -> bool:
        if len(row) != self.width or self._repeats(row):
            return False
        cells = [row[at] for at in self.numeric if _filled(row[at])]
        return bool(cells) and not any(map(_measured, cells))

    def heads(self, row: list[str], line: int, source: str) -> bool:
        """Tell whether a row that could be data is a header of numbers, such as 0, 1, 2, class."""
        if self._repeats(row):
            return False
        counting = [row[at] for at in sorted(self.numeric)][:_WIDEST_SAMPLE]
        if len(counting) > 3 and counting[:-1] == [str(at) for at in range(len(counting) - 1)]:
            return True
        for at, seen in self.words.items():
            if seen[row[at]] == 1 and seen.total() >= 20 and sorted(seen.values())[1] > 2:
                raise TableError(
                    f"Line {line} of {source} could be a header or a row: it holds numbers, but "
                    f"{row[at]!r} is in no other row. Say which with --header or --no-header."
                )
        return False


def _filled(cell: str) -> bool:
    return cell not in MISSING and cell not in NO_NUMBER


def _measured(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def shown_mark(cells: Iterable[str]) -> str | None:
    """Find the decimal mark from cells that fit only one: 0,5 and 1,234.5 do, and 1,234 not."""
    marked = (tidy(cell) for cell in cells if "," in cell or "." in cell)
    fits = ([mark for mark in ".," if not math.isnan(number(cell, mark))] for cell in marked)
    votes = Counter(islice((marks[0] for marks in fits if len(marks) == 1), 50))
    return votes.most_common(1)[0][0] if votes else None
