"""Turn each kind of file into the same thing: batches of columns, with a line for each row."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from widemargin.extras import require
from widemargin.tables.cells import spelt, tidy
from widemargin.tables.layout import DELIMITERS, Layout, Row, choose_delimiter, choose_layout
from widemargin.tables.names import find, listed
from widemargin.tables.options import Kind, ReadOptions, TableError
from widemargin.tables.source import Source

# A column's cells are one string, with a NUL after each, which takes a tenth of the memory of a
# list. Numbers that were stored as numbers stay in an array.
Cells = str | np.ndarray

_SAMPLE_ROWS, _BLOCK_LINES = 200, 100
_BATCH_CELLS = 5000  # Small enough that a batch's rows stay in the processor's cache.
_PARQUET_CELLS = 500_000
_MOST_BLANK_ROWS = 100_000
_COMMENT = re.compile(r"#(?!\S*\d)|```")  # "#1001" may start a row.
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_ARFF_WORD = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|"""
_ARFF_ATTRIBUTE = re.compile(rf"@attribute\s+({_ARFF_WORD}[^\s{{]+)\s*(.*)", re.IGNORECASE)
_ARFF_FIELD = re.compile(rf"(?:^|,)\s*((?:\d+\s+)?(?:{_ARFF_WORD}[^,]*))\s*")


class LeftOut(NamedTuple):
    line: int
    reason: str


class Batch(NamedTuple):
    lines: np.ndarray
    columns: list[Cells]
    left_out: list[LeftOut]


@dataclass
class Contents:
    header: list[str] | None
    width: int
    batches: Iterator[Batch]
    account: list[str]
    delimiter: str | None = None
    declared: dict[int, Kind] = field(default_factory=dict)


def contents(source: Source, options: ReadOptions, expected: Collection[str] = ()) -> Contents:
    if source.format == "parquet":
        return _parquet(source)
    if source.format == "arff":
        return _arff(source)
    if source.format == "xlsx":
        sheet, rows = _sheet(source, options)
        return _laid_out(_filled(rows), source, options, expected, f"sheet {sheet!r}")
    lines = _lines(source)
    first = 1 + sum(1 for _ in islice(lines, max(options.skip_lines or 0, 0)))
    head = list(islice(lines, _SAMPLE_ROWS))
    delimiter = _given_delimiter(options, head) or choose_delimiter(
        {each: list(_filled(_split(head, each, first))) for each in DELIMITERS}
    )
    rows = _trimmed(_split(chain(head, lines), delimiter, first))
    how = f"{source.encoding} text separated by {DELIMITERS.get(delimiter, repr(delimiter))}"
    found = _laid_out(rows, source, options, expected, how)
    found.delimiter = delimiter
    return found


def _lines(source: Source) -> Iterator[str]:
    return chain.from_iterable(block.removesuffix("\n").split("\n") for block in source.blocks())


def _given_delimiter(options: ReadOptions, head: list[str]) -> str | None:
    if options.delimiter is None:
        hint = re.fullmatch(r'"?sep=(.)"?\s*', head[0]) if head else None  # Excel's convention.
        if hint:
            head[0] = ""
        return hint[1] if hint else None
    delimiter = {"tab": "\t", r"\t": "\t", "space": " "}.get(options.delimiter, options.delimiter)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise TableError(f"--delimiter is one character, tab or space, and not {delimiter!r}.")
    return delimiter


def _split(lines: Iterable[str], delimiter: str, first: int) -> Iterator[Row]:
    """Split a block of lines in one call wherever each of them is a row."""
    reader = partial(csv.reader, delimiter=delimiter, skipinitialspace=True, strict=True)
    rest = (line.replace("\t", " ").strip() for line in lines) if delimiter == " " else iter(lines)

    def blocks(number: int) -> Iterator[Iterable[Row]]:
        while block := list(islice(rest, _BLOCK_LINES)):
            rows = []
            with suppress(csv.Error):
                rows = list(reader(block))
            if len(rows) == len(block):
                yield enumerate(rows, number)
            else:
                yield ((number + at, fields) for at, fields in _records(block, rest, reader))
            number += len(block)

    return chain.from_iterable(blocks(first))


def _records(block: list[str], rest: Iterator[str], reader: Any) -> Iterator[Row]:
    """Split rows that may span lines. The block grows from the `rest` until its last row ends."""

    def lines(start: int) -> Iterator[str]:
        yield from block[start:]
        for line in rest:
            block.append(line)
            yield line

    at = 0
    while at < len(block):
        record = reader(f"{line}\n" for line in lines(at))
        try:
            yield at, next(record)
        except csv.Error:
            # A stray quote has swallowed the lines after it. Alone, it spoils only its own.
            for own in range(at, at + record.line_num):
                try:
                    yield own, next(reader([block[own]], strict=False))
                except csv.Error:  # A field is longer than the csv module allows.
                    yield own, block[own].split(record.dialect.delimiter)
        at += record.line_num


def _filled(rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if any(map(str.strip, row[1])))


def _trimmed(rows: Iterable[Row]) -> Iterator[Row]:
    """Drop empty rows, but not ",,," between others: that is how a row of blanks is written."""
    blanks: list[Row] = []
    for row in rows:
        if (fields := row[1]) and (fields[0].strip() or "".join(fields).strip()):
            if blanks:
                yield from (blank for blank in blanks if len(blank[1]) == len(fields))
                blanks.clear()
            yield row
        elif len(blanks) < _MOST_BLANK_ROWS:  # A spreadsheet may export a million below its table.
            blanks.append(row)


def _laid_out(
    rows: Iterator[Row], source: Source, options: ReadOptions, expected: Collection[str], how: str
) -> Contents:
    head = list(islice(rows, _SAMPLE_ROWS))
    sample = list(_filled(head))
    if not sample:
        raise TableError(f"{source.name} is empty.")
    layout = choose_layout(sample, options, source.name, expected)
    header = f"the header on line {layout.start}" if layout.header else "no header"
    account = [f"Read {Path(source.name).name} as {how}, with {header}."]
    if titles := [line for line, _ in sample if line < layout.start]:
        account.append(f"Skipped what stands above the table (line {listed(titles)}).")
    if layout.units:
        account.append(f"Skipped the units below the header (line {layout.units}).")
    first = layout.start + bool(layout.header)
    body = [row for row in head if row[0] >= first and row[0] != layout.units]
    return Contents(layout.header, layout.width, _batches(chain(body, rows), layout), account)


def _batches(rows: Iterator[Row], layout: Layout) -> Iterator[Batch]:
    width, header = layout.width, layout.header
    size = max(_BATCH_CELLS // width, 50)
    batch = list(islice(rows, size))
    while batch:
        following = list(islice(rows, size))
        lines, kept, left_out = [], [], []
        for line, fields in batch:
            if len(fields) != width and not _fitted(fields, layout):
                if not _COMMENT.match(fields[0]):
                    noun = "field" if len(fields) == 1 else "fields"
                    left_out.append(LeftOut(line, f"has {len(fields)} {noun}, not {width}"))
            elif fields == header:
                left_out.append(LeftOut(line, "repeats the header"))
            else:
                lines.append(line)
                kept.append(fields)
        if not following and (at := _totals(kept)):
            del kept[at]
            left_out.append(LeftOut(lines.pop(at), "is a row of totals"))
        columns = ["\0".join(cells) + "\0" for cells in zip(*kept, strict=True)]
        yield Batch(np.array(lines, dtype=np.int64), [*columns] or [""] * width, left_out)
        batch = following


def _fitted(fields: list[str], layout: Layout) -> bool:
    """Mend a row, in place, that differs from the header only by a delimiter at the end."""
    if len(fields) == layout.width - 1 and layout.header and not layout.header[-1]:
        fields.append("")
    return len(fields) == layout.width


def _totals(rows: list[list[str]]) -> int | None:
    """Find a row of totals at the foot of a table, where only notes may follow it."""
    for at in range(len(rows) - 1, 0, -1):
        cells = [(column, tidy(cell)) for column, cell in enumerate(rows[at]) if cell.strip()]
        column, label = cells[0] if cells else (0, "")
        if _TOTAL.fullmatch(label) and all(tidy(row[column]) != label for row in rows[:at]):
            return at
        if len(cells) > 1:
            break
    return None


def _sheet(source: Source, options: ReadOptions) -> tuple[str, Iterator[Row]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        source.stream.seek(0)
        book = CalamineWorkbook.from_filelike(source.stream)
        names = book.sheet_names
        if options.sheet is not None:
            names = [find(options.sheet, names, source.name, "sheet")]
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    except CalamineError as error:
        raise TableError(f"{source.name} could not be read as a workbook ({error}).") from None
    sheets.sort(key=lambda sheet: -sheet.height * sheet.width)
    # Notes are narrow or short beside the data. Two real tables are the user's to choose from.
    tables = [s.name for s in sheets if s.width > 1 and 5 * s.height > max(sheets[0].height, 10)]
    if len(tables) > 1:
        raise TableError(f"{source.name} has tables on {listed(tables)}. Choose with --sheet.")
    cells = sheets[0].to_python(skip_empty_area=True)
    top = sheets[0].start[0] if sheets[0].start else 0
    mark = options.decimal or "."
    rows = ((line, [spelt(v, mark) for v in row]) for line, row in enumerate(cells, top + 1))
    return sheets[0].name, (row for row in rows if row[0] > (options.skip_lines or 0))


def _parquet(source: Source) -> Contents:
    parquet = require("pyarrow.parquet", "parquet", "Reading Parquet")
    from pyarrow import ArrowException, types

    def batches() -> Iterator[Batch]:
        done = 0
        for batch in file.iter_batches(max(_PARQUET_CELLS // len(names), 50), columns=names):
            columns: list[Cells] = [
                column.to_numpy(zero_copy_only=False)
                if types.is_integer(column.type) or types.is_floating(column.type)
                else "".join(f"{spelt(value)}\0" for value in column.to_pylist())
                for column in batch.columns
            ]
            yield Batch(done + 1 + np.arange(len(batch)), columns, [])
            done += len(batch)

    try:
        file = parquet.ParquetFile(source.stream)
    except ArrowException as error:
        raise TableError(f"{source.name} could not be read as Parquet ({error}).") from None
    names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
    account = [f"Read {Path(source.name).name} as Parquet."]
    return Contents([tidy(name) for name in names], len(names), batches(), account)


def _arff(source: Source) -> Contents:
    stripped = ((number, line.strip()) for number, line in enumerate(_lines(source), 1))
    lines = ((number, line) for number, line in stripped if line and not line.startswith("%"))
    names: list[str] = []
    zeros: list[str] = []
    declared: dict[int, Kind] = {}
    for _, line in lines:
        if line.lower().startswith("@data"):
            break
        if attribute := _ARFF_ATTRIBUTE.match(line):
            nominal = attribute[2].startswith("{")
            if nominal:
                declared[len(names)] = "text"
            names.append(tidy(_unquoted(attribute[1])))
            zeros.append(_arff_fields(attribute[2].strip("{}"))[0] if nominal else "0")
    if not names:
        raise TableError(f"{source.name} has no @attribute line, so it is not ARFF.")

    def row(line: str) -> list[str]:
        if not line.startswith("{"):
            return _arff_fields(line)
        fields = zeros.copy()  # A sparse row lists "index value" for all that is not zero.
        for pair in filter(None, _ARFF_FIELD.findall(line.strip("{} "))):
            index, _, value = pair.partition(" ")
            if not index.isdecimal() or int(index) >= len(fields):
                raise TableError(f"{source.name} has {pair!r}, but no attribute {index}.")
            fields[int(index)] = _unquoted(value.strip())
        return fields

    rows = _filled((number, row(line)) for number, line in lines)
    batches = _batches(rows, Layout(None, len(names), 0))
    return Contents(
        names, len(names), batches, [f"Read {Path(source.name).name} as ARFF."], ",", declared
    )


def _arff_fields(line: str) -> list[str]:
    return [_unquoted(word) for word in _ARFF_FIELD.findall(line)]


def _unquoted(word: str) -> str:
    if len(word) > 1 and word[0] == word[-1] and word[0] in "'\"":
        return re.sub(r"\\(.)", r"\1", word[1:-1])
    return word
