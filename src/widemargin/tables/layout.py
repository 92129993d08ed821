"""Find from a sample of rows where a table starts, and what its header says."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from widemargin.tables.names import listed, match
from widemargin.tables.options import TableError
from widemargin.tables.parsing import MISSING, NO_NUMBER, TIME, is_date, is_number, number, tidy
from widemargin.tables.schema import Column
from widemargin.tables.source import Source

Row = tuple[int, list[str]]  # A line number and the fields that start on that line.

SAMPLE_ROWS = 200
WIDEST = 64  # This many columns say enough about a row.
_ORANGE_KINDS: dict[str, Any] = {"continuous": "number", "c": "number", "time": "date", "t": "date"}
_ORANGE_TYPE = re.compile(r"c|continuous|d|discrete|s|string|text|t|time")
_ORANGE_FLAG = re.compile(r"(c|class|m|meta|i|ignore|w|weight)?( ?\w+=\S+)*+")


@dataclass
class Layout:
    """All that a file holds beside its rows."""

    how: str
    header: list[str] | None
    width: int
    first: int = 0  # The line where the data starts.
    delimiter: str | None = None
    notes: list[str] = field(default_factory=list)
    declared: dict[int, Column] = field(default_factory=dict)
    target: int | None = None


def filled(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if any(map(str.strip, row[1]))]


def choose_layout(head: list[Row], source: Source, expected: Collection[str], how: str) -> Layout:
    """Describe a table by its first rows. `expected` names give a header away."""
    if not (rows := [(line, list(map(tidy, fields))) for line, fields in filled(head)]):
        raise TableError(f"{source.name} is empty.")
    widths = Counter(len(fields) for _, fields in rows)
    width = max(widths, key=lambda width: (width > 1, widths[width], width))
    declared, target = _orange(head[:3])
    start, header, units = (*rows[0], None) if declared else _header(rows, width, source, expected)
    how += f", with the header on line {start}" if header else ", with no header"
    layout = Layout(how, header, len(header) if header else width, declared=declared, target=target)
    if titles := [line for line, _ in rows if line < start]:
        layout.notes.append(f"Skipped what stands above the table (line {listed(titles)}).")
    if units:
        layout.notes.append(f"Skipped the units below the header (line {units}).")
    last = head[2][0] if declared else units or start - (not header)
    below = (line for line, _ in head if line > last)
    layout.first = next(below, last + 1 + "".join(header or ()).count("\n"))
    return layout


def _orange(rows: list[Row]) -> tuple[dict[int, Column], int | None]:
    """Read Orange's second and third header rows: each column's type, and its role."""
    if len(rows) < 3 or not len(rows[2][1]) <= len(rows[1][1]) == len(rows[0][1]):
        return {}, None
    types, flags = ([tidy(cell) for cell in fields] for _, fields in rows[1:])
    roles = [_ORANGE_FLAG.fullmatch(flag) for flag in flags]
    known = all(_ORANGE_TYPE.fullmatch(word) or " " in word or not word for word in types)
    marked = {"continuous", "discrete"} & {*types} or "class" in flags or {"c", ""} <= {*flags}
    if not (known and all(roles) and marked):
        return {}, None
    letters = {at: role[1][0] for at, role in enumerate(roles) if role and role[1]}
    return {
        at: Column("", _ORANGE_KINDS.get(word, "category"), set_aside="dropped" if aside else None)
        for at, word in enumerate(types)
        if (aside := letters.get(at, "c") != "c") or word
    }, next((at for at, letter in letters.items() if letter == "c"), None)


def _header(
    rows: list[Row], width: int, source: Source, expected: Collection[str]
) -> tuple[int, list[str] | None, int | None]:
    """Give the line where the table starts, its header, and the line of any units below that."""
    headed = source.options.header
    if source.options.skip_lines is not None and headed is not None:
        return rows[0][0], rows[0][1] if headed else None, None
    full = [row for row in rows if len(row[1]) == width]
    columns = _Columns([fields for _, fields in full])
    first = next((row for row in _past_details(full, columns) if columns.hold(row[1])), None)
    above = [row for row in rows if first is None or row[0] < first[0]]
    header = None
    if headed is not False:
        header = _named(rows, expected) or _fullest(above if first else above[:10], columns)
    if header is None and not headed:
        if headed is None and first:
            columns.check_data(first, source.name)
        # A broken first row is a row to report, and not a title.
        broken = [line for line, fields in above if sum(map(is_number, fields)) > 1]
        return min([(first if first and width > 2 else full[0])[0], *broken]), None, None
    line, fields = header or first or full[0]
    below = [row for row in above if row[0] > line] if first else []
    units = below[0][0] if len(below) == 1 and columns.are_measured_in(below[0][1]) else None
    alone = sum(len(cells) == len(fields) for _, cells in rows) == 1
    return line, _aligned(fields, columns.rows, alone), units


def _past_details(rows: Sequence[Row], columns: _Columns) -> Sequence[Row]:
    """Skip export details such as "Rows, 344", which would pass for data, down to a header."""
    for at, (line, fields) in enumerate(rows[:20]):
        if all(fields) and columns.are_measured_in(fields):
            after_gap = at and line > rows[at - 1][0] + 1
            if after_gap or not any(all(cells) for _, cells in rows[:at]):
                return rows[at:]
    return rows


def _named(rows: Sequence[Row], expected: Collection[str]) -> Row | None:
    words = [name for name in expected if not is_number(name)]
    for row in rows[:30] if words else ():
        if len(match(words, row[1])) > len(words) / 2:
            return row
    return rows[0] if len(expected) > 1 and set(expected) <= set(rows[0][1]) else None


def _fullest(above: Sequence[Row], columns: _Columns) -> Row | None:
    """Tell the header from the titles, group names and units around it: it has the most names."""
    width = columns.width

    def merit(at: int) -> tuple[bool, int, int]:
        line, fields = above[at]
        after_gap = at and line > above[at - 1][0] + 1
        return len(fields) == width, len(set(fields) - {""}), at if after_gap else 0

    def could_name(fields: list[str]) -> bool:
        if len(fields) != width and (len(fields) == 1 or any(map(is_number, fields))):
            return False  # A title, or a broken row.
        return 2 * sum(map(bool, fields)) >= columns.used

    candidates = [at for at, (_, fields) in enumerate(above) if could_name(fields)]
    return above[max(candidates, key=merit)] if candidates else None


def _aligned(header: list[str], rows: Sequence[list[str]], alone: bool) -> list[str]:
    """Mend a header that is one field off, in the ways that programs write one."""
    if len(header) == len(rows[0]) + 1 and header[0] == "#":  # NumPy's savetxt
        return header[1:]
    if len(header) == len(rows[0]) - 1 and alone:
        if not any(fields[-1] for fields in rows):  # a delimiter at the end of each row
            return [*header, ""]
        if len({fields[0] for fields in rows}) == len(rows) > 9:  # R's row names
            return ["", *header]
    return header


class _Columns:
    """What the lower rows of a sample hold, with which the upper ones are compared."""

    def __init__(self, rows: Sequence[list[str]]) -> None:
        self.rows, self.width = rows, len(rows[0])
        # One note far to the right gives every row of a sheet many empty cells.
        self.used = sum(map(any, zip(*rows, strict=True)))
        self.numeric: list[int] = []
        self.words: dict[int, Counter[str]] = {}
        for at in sorted({*range(min(self.width, WIDEST)), self.width - 1}):
            cells = [row[at] for row in rows if _has_value(row[at])]
            lower = cells[len(cells) // 2 :][-20:]
            if lower and sum(map(_measured, lower)) >= 0.8 * len(lower):
                self.numeric.append(at)
            else:
                self.words[at] = Counter(cells)

    def hold(self, row: list[str]) -> bool:
        """Tell whether a row is data."""
        cells = [row[at] for at in self.numeric if _has_value(row[at])]
        numbers, repeats = sum(map(_measured, cells)), self._repeats(row)
        words = len(cells) - numbers
        if repeats:  # A column may be named after one of its values, as spam is.
            return numbers + repeats >= words if numbers else repeats > len(self._odd_words(row))
        if 2 * sum(map(bool, row)) < self.used and numbers < 2:
            return False  # A title, padded to the table's width.
        if self._counts(row) and len(self.rows) > 9 and sum(map(self._counts, self.rows[:50])) < 2:
            return False
        if cells:
            return numbers >= 3 * words
        return any(row[at] in MISSING - {""} for at in self.numeric)

    def are_measured_in(self, row: list[str]) -> bool:
        """Tell whether a row has words, or dashes, over all the numbers."""
        if len(row) != self.width or self._repeats(row):
            return False
        cells = [row[at] for at in self.numeric if row[at] not in MISSING]
        return bool(cells) and not any(map(_measured, cells))

    def check_data(self, row: Row, source: str) -> None:
        """Refuse to guess about a first row such as "450, 720, class"."""
        line, fields = row
        odd = [fields[at] for at, seen in self.words.items() if _stands_out(fields[at], seen)]
        if repeats := self._repeats(fields):
            cells = [fields[at] for at in self.numeric if _has_value(fields[at])]
            words = self._odd_words(fields)
            odd = words if 2 * len(words) >= len(cells) > 0 else odd * (not cells)
            odd = odd if words or len(odd) >= repeats else []
        if odd:
            doubt = f"Line {line} of {source} could be a header or a row"
            problem = f"{doubt}: it looks like a row, but for {odd[0]!r}."
            raise TableError(problem, ("header", True), ("header", False))

    def _odd_words(self, row: list[str]) -> list[str]:
        """List its words above numbers, but for one such as "unknown" that comes again."""
        places = (at for at in self.numeric if _has_value(row[at]) and not _measured(row[at]))
        return [row[at] for at in places if sum(other[at] == row[at] for other in self.rows) < 3]

    def _repeats(self, row: list[str]) -> int:
        """Count the cells that come again lower down. A header may come again once."""
        return sum(seen[row[at]] > 2 for at, seen in self.words.items())

    def _counts(self, row: list[str]) -> bool:
        """Tell whether a row's numbers rise or fall as names do: 0, 1, 2, years or wavelengths."""
        values = [v for at in self.numeric if not math.isnan(v := number(row[at], "."))]
        steps = [after - before for before, after in pairwise(values)]
        if len(steps) < 2 or not (min(steps) > 0 or max(steps) < 0):
            return False
        return len(steps) > 8 or set(steps) == {1} or (len(steps) > 2 and len(set(steps)) == 1)


def _stands_out(cell: str, seen: Counter[str]) -> bool:
    """Tell whether it alone does not repeat, or alone is one word among sentences."""
    if seen[cell] != 1 or seen.total() < 20:
        return False
    return sorted(seen.values())[1] > 2 or [word for word in seen if " " not in word] == [cell]


def _has_value(cell: str) -> bool:
    return cell not in MISSING and cell not in NO_NUMBER


def _measured(cell: str) -> bool:
    return is_number(cell) or is_date(cell) or bool(TIME.fullmatch(cell))
