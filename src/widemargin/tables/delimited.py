"""Cut delimited text into batches of rows, and name by line each row that does not fit."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from widemargin.tables.layout import SAMPLE_ROWS, WIDEST, Layout, Row, choose_layout, filled
from widemargin.tables.names import match
from widemargin.tables.options import TableError
from widemargin.tables.parsing import is_number, tidy
from widemargin.tables.source import Source

# The likelier that a character is part of a value, the later it comes.
_DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_LONG_LINE = 10_000  # characters
_FOOT = 20  # rows of totals and notes
_COMMENT = re.compile(r"#(?!\S*\d)|```")  # "#1001" may start a row.
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_AS_TEXT = arrow_csv.ConvertOptions(
    default_column_type=pa.string(), null_values=[""], strings_can_be_null=True, check_utf8=False
)


class LeftOut(NamedTuple):
    line: int
    reason: str


class RowBatch(NamedTuple):
    lines: np.ndarray
    cells: Any  # An Arrow table whose columns are named by position.
    left_out: list[LeftOut]

    def without(self, rows: np.ndarray, reason: str) -> RowBatch:
        left_out = self.left_out + [LeftOut(line, reason) for line in self.lines[rows].tolist()]
        return RowBatch(self.lines[~rows], self.cells.filter(~rows), left_out)


type Contents = tuple[Layout, Iterator[RowBatch]]


def read_delimited(source: Source, expected: Collection[str]) -> Contents:
    lines = (row for row in source.lines(source.skip) if row[1].strip())
    top, text = next(lines, (source.skip + 1, ""))
    count = SAMPLE_ROWS if len(text) < _LONG_LINE else SAMPLE_ROWS // 4
    head = [line for _, line in islice(source.lines(top - 1), count)]
    delimiter = _given_delimiter(source.options.delimiter, head) or _best_delimiter(head, expected)
    how = f"{source.encoding} text separated by {_DELIMITERS.get(delimiter, repr(delimiter))}"
    sample = _split(head, delimiter, top, more=len(head) == count)[0]
    layout = choose_layout(sample, source, expected, how)
    layout.delimiter = delimiter
    return layout, only_data(_batches(source, layout, delimiter), layout)


def _given_delimiter(given: str | None, head: list[str]) -> str | None:
    if head and (hint := re.fullmatch(r'"?sep=([^"])"?\s*', head[0])):  # Excel's convention.
        head[0], given = "", given or hint[1]
    given = {"tab": "\t", r"\t": "\t", "space": " "}.get(given or "", given)
    if given is not None and (len(given) != 1 or given in '"\r\n'):
        raise TableError(f"A delimiter is one character, tab or space, and not {given!r}.")
    return given


def _best_delimiter(head: list[str], expected: Collection[str]) -> str:
    """Take the delimiter that cuts the most lines alike, and then the one that frees numbers."""

    def merit(delimiter: str) -> tuple[float, int]:
        rows = [fields for _, fields in filled(_split(head, delimiter, 1)[0])]
        widths = Counter(len(fields) for fields in rows if len(fields) > 1)
        # Under the name of a single column, spaces are part of the values.
        if not widths or (delimiter == " " and match(expected, head[:1])):
            return 0, 0
        width, count = widths.most_common(1)[0]
        last = next(fields for fields in reversed(rows) if len(fields) == width)
        share, numbers = count / len(rows), sum(is_number(tidy(cell)) for cell in last[:WIDEST])
        if delimiter == " ":  # Words have spaces between them too, but seldom so evenly.
            share = share / 2 if share > 0.7 and (numbers or (width > 2 and count > 9)) else 0
        elif all(sum(map(bool, fields)) < 2 for fields in rows):  # It only ends the lines.
            share = min(share, 0.2)
        return share, numbers

    best = max(_DELIMITERS, key=merit)
    return best if merit(best)[0] >= 0.2 else ","  # Otherwise there is one column.


def joined(batches: Sequence[RowBatch]) -> RowBatch:
    lines, cells, left_out = zip(*batches, strict=True)
    return RowBatch(np.concatenate(lines), pa.concat_tables(cells), sorted(chain(*left_out)))


def batch_of(rows: Iterable[Row], layout: Layout) -> RowBatch:
    width, lines, kept, left_out = layout.width, [], [], []
    for line, fields in rows:
        if len(fields) == width - 1 and layout.header and not layout.header[-1]:
            fields = [*fields, ""] if any(fields) else []  # Only the header ends in a delimiter.
        if len(fields) == width:
            lines.append(line)
            kept.append(fields)
        elif any(map(str.strip, fields)) and not _COMMENT.match(fields[0]):
            noun = "field" if len(fields) == 1 else "fields"
            left_out.append(LeftOut(line, f"has {len(fields)} {noun}, not {width}"))
    cells = pa.array([cell or None for fields in kept for cell in fields], pa.string())
    columns = {str(at): cells[at::width] for at in range(width)}
    return RowBatch(np.array(lines, np.int64), pa.table(columns), left_out)


def in_threads[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Map, on a few threads. Arrow counts the cores, and obeys OMP_NUM_THREADS."""
    with ThreadPoolExecutor(threads := min(pa.cpu_count(), 4)) as pool:
        each = partial(pool.map, buffersize=2 * threads) if threads > 1 else map
        yield from each(function, items)


def _batches(source: Source, layout: Layout, delimiter: str) -> Iterator[RowBatch]:
    """Arrow splits a block in which every line is a row. `_split` finds faults in any other."""
    line = layout.first
    blocks = source.blocks(int(np.clip(2000 * layout.width, 1 << 20, 1 << 26)), line - 1)
    tried = in_threads(lambda text: (text, _plain_cells(text, delimiter, layout.width)), blocks)
    unfinished: list[str] = []
    for (text, cells), (following, _) in pairwise(chain(tried, [("", None)])):
        if cells is not None and not unfinished:
            yield RowBatch(np.arange(line, line := line + len(cells)), cells, [])
            continue
        lines = unfinished + text.removesuffix("\n").split("\n")
        rows, count = _split(lines, delimiter, line, more=bool(following))
        unfinished, line = lines[count:], line + count
        yield batch_of(rows, layout)


def _plain_cells(text: str, delimiter: str, width: int) -> Any:
    content = text.encode()
    codes = np.frombuffer(content, np.uint8)
    # Arrow knows neither runs of spaces nor padding before a quote.
    if delimiter == " " or ('"' in text and (codes[:-1][codes[1:] == ord('"')] == ord(" ")).any()):
        return None
    names = list(map(str, range(width)))
    with suppress(ValueError):
        how = arrow_csv.ReadOptions(use_threads=False, block_size=len(codes), column_names=names)
        parts = arrow_csv.ParseOptions(delimiter=delimiter)
        cells = arrow_csv.read_csv(pa.py_buffer(content), how, parts, _AS_TEXT)
        whole = len(cells) == np.count_nonzero(codes[:-1] == ord("\n")) + 1
        return cells if whole and "\n" not in (cells[-1][-1].as_py() or "") else None
    return None


def _split(
    lines: list[str], delimiter: str, first: int, more: bool = False
) -> tuple[list[Row], int]:
    """Give the rows and the count of lines used. If `more` follow, an open quote waits."""
    if delimiter == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    reader = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    rows, done = [], 0
    while (start := done) < len(lines):
        records = reader((f"{lines[at]}\n" for at in range(start, len(lines))), strict=True)
        try:
            for fields in records:
                rows.append((first + done, fields))
                done = start + records.line_num
        except csv.Error:
            if more and done and start + records.line_num == len(lines):
                break
            # A stray quote has swallowed the lines after it. Alone, it spoils only its own.
            for at in range(done, done := start + records.line_num):
                try:
                    rows.append((first + at, next(reader([lines[at]]))))
                except csv.Error:  # A field is longer than the csv module allows.
                    rows.append((first + at, lines[at].split(delimiter)))
    return rows, done


def only_data(batches: Iterable[RowBatch], layout: Layout) -> Iterator[RowBatch]:
    """Leave out repeats of the header, and the totals and empty rows at the foot.

    Between other rows, ",,," stays: that is how a row of blanks is written.
    """
    held = [batch_of([], layout)]
    for batch in batches:
        repeats = np.full(len(batch.lines), bool(layout.header))
        for name, cells in zip(layout.header or (), batch.cells.columns, strict=False):
            if name and repeats.any():
                repeats &= np.asarray(pc.equal(cells, name).fill_null(False))
        batch = batch.without(repeats, "repeats the header") if repeats.any() else batch
        if any(len(cells) - cells.null_count > _FOOT for cells in batch.cells.columns):
            yield from held
            held = []
        held.append(batch)
    yield _without_foot(joined(held))


def _without_foot(batch: RowBatch) -> RowBatch:
    columns = batch.cells.columns
    every = pa.chunked_array([part for cells in columns for part in cells.chunks], pa.string())
    filled = np.asarray(pc.match_substring_regex(every, r"\S").fill_null(False), bool)
    filled = filled.reshape(len(columns), len(batch.lines))
    end = np.flatnonzero(np.r_[True, filled.any(axis=0)])[-1]
    batch = RowBatch(batch.lines[:end], batch.cells[:end], batch.left_out)
    # Only notes, of one cell each, may follow a row of totals.
    rows = np.flatnonzero(filled.any(axis=0))[1:][::-1]
    for row in rows[:_FOOT].tolist():
        cells = columns[filled[:, row].argmax()]
        if (
            _TOTAL.fullmatch(tidy(cells[row].as_py()))
            and pc.index(cells, cells[row]).as_py() == row
        ):
            return batch.without(np.arange(end) == row, "is a row of totals")
        if filled[:, row].sum() > 1:
            break
    return batch
