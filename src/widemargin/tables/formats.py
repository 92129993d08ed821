"""Turn each kind of file into the same thing: batches of cells, and the types that it declares."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import batched, chain, islice, takewhile
from typing import Any

import numpy as np
import pyarrow as pa

from widemargin.tables.delimited import RowBatch, batch_of, only_data, split, split_blocks
from widemargin.tables.layout import DELIMITERS, Layout, Row, choose_delimiter, choose_layout
from widemargin.tables.names import find, listed, match
from widemargin.tables.options import ReadOptions, TableError
from widemargin.tables.parsing import as_cells, spelt, tidy
from widemargin.tables.schema import Column
from widemargin.tables.source import Source

_SAMPLE_ROWS, _BATCH_CELLS, _LONG_LINE = 200, 100_000, 10_000
_ORANGE_KINDS: dict[str, Any] = {"continuous": "number", "c": "number", "time": "date", "t": "date"}
_ORANGE_TYPE = re.compile(r"c|continuous|d|discrete|s|string|text|t|time")
_ORANGE_FLAG = re.compile(r"(c|class|m|meta|i|ignore|w|weight)?( ?\w+=\S+)*+")
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ARFF_CODE = re.compile(rf"(?:(?<![^\s,{{])(?:{_QUOTED})|[^%]|(?<=\d)%(?! *[^\s,]))*+")
_ARFF_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{|\w*)\s*(.*)")
_ARFF_FIELD = re.compile(rf"(?:^|,)\s*((?:\d+\s+)?(?:{_QUOTED}|[^,]*))")
_ARFF_TOKEN = re.compile(rf"{_QUOTED}|[^\s,]+")
_ARFF_WEIGHT = re.compile(r"[\s,]\{ *[\d.eE+-]+ *\}$")
_JAVA_DATE = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "H": "%H"}
_JAVA_DATE |= {"h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p", "Z": "%z", "X": "%z"}


@dataclass
class Contents:
    layout: Layout
    batches: Iterator[RowBatch]
    how: str
    notes: list[str] = field(default_factory=list)
    delimiter: str | None = None
    declared: dict[int, Column] = field(default_factory=dict)
    target: int | None = None


def contents(source: Source, options: ReadOptions, expected: Collection[str] = ()) -> Contents:
    """`expected` names help to find a header."""
    if source.format in ("parquet", "arff"):
        return _parquet(source) if source.format == "parquet" else _arff(source)
    skip = max(options.skip_lines or 0, 0)
    if source.format == "xlsx":
        sheet, rows = _sheet(source, options)
        rows = list(_filled(row for row in rows if row[0] > skip))
        found, first = _laid_out(rows[:_SAMPLE_ROWS], source, options, expected, f"sheet {sheet!r}")
        body = batch_of((row for row in rows if row[0] >= first), found.layout)
        return replace(found, batches=only_data([body], found.layout))
    top, text = next((row for row in _lines(source, skip) if row[1].strip()), (skip + 1, ""))
    count = _SAMPLE_ROWS if len(text) < _LONG_LINE else _SAMPLE_ROWS // 4
    head = [line for _, line in islice(_lines(source, top - 1), count)]
    # Under the name of a single column, spaces are part of the values.
    possible = [each for each in DELIMITERS if each != " " or not match(expected, head[:1])]
    delimiter = _given_delimiter(options, head) or choose_delimiter(
        {each: list(_filled(split(head, each, top)[0])) for each in possible}
    )
    how = f"{source.encoding} text separated by {DELIMITERS.get(delimiter, repr(delimiter))}"
    sample = split(head, delimiter, top, more=len(head) == count)[0]
    found, first = _laid_out(sample, source, options, expected, how)
    blocks = source.blocks(int(np.clip(2000 * found.layout.width, 1 << 20, 1 << 26)), first - 1)
    batches = only_data(split_blocks(blocks, delimiter, found.layout, first), found.layout)
    return replace(found, batches=batches, delimiter=delimiter)


def _lines(source: Source, skip: int = 0) -> Iterator[tuple[int, str]]:
    blocks = (block.removesuffix("\n").split("\n") for block in source.blocks(skip=skip))
    return enumerate(chain.from_iterable(blocks), skip + 1)


def _given_delimiter(options: ReadOptions, head: list[str]) -> str | None:
    given = options.delimiter
    if head and (hint := re.fullmatch(r'"?sep=([^"])"?\s*', head[0])):  # Excel's convention.
        head[0], given = "", given or hint[1]
    given = {"tab": "\t", r"\t": "\t", "space": " "}.get(given or "", given)
    if given is not None and (len(given) != 1 or given in '"\r\n'):
        raise TableError(f"A delimiter is one character, tab or space, and not {given!r}.")
    return given


def _filled(rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if any(map(str.strip, row[1])))


def _laid_out(
    head: list[Row], source: Source, options: ReadOptions, expected: Collection[str], how: str
) -> tuple[Contents, int]:
    """Describe a table by its first rows, and give the line where its data starts."""
    declared, target = _orange(head[:3])
    sample = list(_filled([head[0], *head[3:]] if declared else head))
    if not sample:
        raise TableError(f"{source.name} is empty.")
    layout = choose_layout(sample, options, source.name, expected)
    if declared:
        layout = Layout([tidy(name) for name in head[0][1]], len(head[0][1]), head[0][0])
    how += f", with the header on line {layout.start}" if layout.header else ", with no header"
    found = Contents(layout, iter(()), how, declared=declared, target=target)
    if titles := [line for line, _ in sample if line < layout.start]:
        found.notes.append(f"Skipped what stands above the table (line {listed(titles)}).")
    if layout.units:
        found.notes.append(f"Skipped the units below the header (line {layout.units}).")
    last = head[2][0] if declared else layout.units or layout.start - (not layout.header)
    below = (line for line, _ in head if line > last)
    return found, next(below, last + 1 + "".join(layout.header or ()).count("\n"))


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


def _sheet(source: Source, options: ReadOptions) -> tuple[str, list[Row]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(source.stream)
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if options.sheet is not None or not names:
            names = [find(options.sheet or 1, book.sheet_names, source.name, "sheet")]
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    except CalamineError as error:
        raise TableError(f"{source.name} could not be read as a workbook ({error}).") from None
    sheets.sort(key=lambda sheet: -sheet.height * sheet.width)
    # Notes are narrow or short beside the data. Two real tables are the user's to choose from.
    tables = [s.name for s in sheets if s.width > 1 and 5 * s.height > max(sheets[0].height, 10)]
    if len(tables) > 1:
        raise TableError(f"{source.name} has tables on {listed(tables)}.", ("sheet", ...))
    rows = enumerate(sheets[0].to_python(skip_empty_area=True), (sheets[0].start or [0])[0] + 1)
    return sheets[0].name, [(line, [spelt(value, True) for value in row]) for line, row in rows]


def _parquet(source: Source) -> Contents:
    from pyarrow.parquet import ParquetFile

    def batches() -> Iterator[RowBatch]:
        done = 0
        for batch in file.iter_batches(max(_BATCH_CELLS // (len(names) or 1), 200), columns=names):
            cells = {str(at): as_cells(column) for at, column in enumerate(batch.columns)}
            yield RowBatch(done + 1 + np.arange(len(batch)), pa.table(cells), [])
            done += len(batch)

    file = ParquetFile(source.stream)
    names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
    # pandas stores an index last, where it would pass for the target.
    noted = file.schema_arrow.pandas_metadata or {}
    names.sort(key=lambda name: name not in noted.get("index_columns", ()))
    # Arrow restores only categories of text. pandas notes the others beside the data.
    dtypes = {each.get("field_name"): each.get("pandas_type") for each in noted.get("columns", ())}
    categories = {name for name in names if dtypes.get(name) == "categorical"}
    declared = {at: Column("", "category") for at, name in enumerate(names) if name in categories}
    layout = Layout([tidy(name) for name in names], len(names), 0)
    return Contents(layout, batches(), "Parquet", declared=declared)


def _arff(source: Source) -> Contents:
    code = ((at, _ARFF_CODE.findall(s)[0] if "%" in s else s) for at, s in _lines(source))
    lines = ((at, line.strip()) for at, line in code if line.strip())
    header = takewhile(lambda row: not row[1].lower().startswith("@data"), lines)
    attributes = [parts.groups() for _, line in header if (parts := _ARFF_ATTRIBUTE.search(line))]
    if not attributes:
        raise TableError(f"{source.name} has no @attribute line, so it is not ARFF.")
    layout = Layout([tidy(_unquoted(name)) for name, *_ in attributes], len(attributes), 0)
    found, zeros, readers = Contents(layout, iter(()), "ARFF"), ["0"] * layout.width, {}
    for at, (_, kind, rest) in enumerate(attributes):
        if kind == "{":
            zeros[at] = _unquoted(_ARFF_FIELD.findall(rest.removesuffix("}"))[0])
            found.declared[at] = Column("", "category")
        elif kind.lower() == "date":
            found.declared[at], readers[at] = _arff_date(_unquoted(rest))
        elif kind.lower() != "string":
            found.declared[at] = Column("", "number", decimal=".")

    def row(line: str) -> list[str]:
        line, weighted = _ARFF_WEIGHT.subn("", line) if line.endswith("}") else (line, 0)
        if weighted and not found.notes:
            found.notes.append("Ignored the weights of its rows: each counts once.")
        fields = _ARFF_FIELD.findall((line := line.rstrip(", ") if weighted else line).strip("{} "))
        if line.startswith("{"):  # A sparse row lists "index value" for all that is not zero.
            pairs, fields = filter(None, fields), zeros.copy()
            for index, _, value in (pair.replace("\t", " ", 1).partition(" ") for pair in pairs):
                if not index.isdecimal() or len(index) > 9 or int(index) >= len(fields):
                    raise TableError(f"{source.name} has no attribute {index!r} for {value!r}.")
                fields[int(index)] = value
        elif len(fields) != layout.width == len(tokens := _ARFF_TOKEN.findall(line)):
            fields = tokens
        words = ("" if word.strip() == "?" else _unquoted(word.strip()) for word in fields)
        return [readers[at](word) if at in readers else word for at, word in enumerate(words)]

    def batches() -> Iterator[RowBatch]:
        for part in batched(lines, _BATCH_CELLS // layout.width + 1, strict=False):
            batch = batch_of(((at, row(line)) for at, line in part), layout)
            kinds = zip(batch.cells.columns, attributes, strict=True)
            cells = [c.dictionary_encode() if kind == "{" else c for c, (_, kind, _) in kinds]
            yield batch._replace(cells=pa.table(cells, batch.cells.column_names))

    found.batches = batches()
    return found


def _arff_date(java: str) -> tuple[Column, Callable[[str], str]]:
    """Give a function that respells a date of this pattern so that it can be read in one way."""
    pattern = re.sub(
        r"'([^']*)'|([a-zA-Z])\2*",
        lambda m: m[1] or _JAVA_DATE.get(m[0]) or _JAVA_DATE.get(m[0][0], ""),
        java.replace("%", "%%"),
    )

    yearless = "%y" not in pattern.lower()

    def respelt(word: str) -> str:
        with suppress(ValueError, re.PatternError):
            time = datetime.strptime("2000 " * yearless + word, "%Y " * yearless + pattern)
            return time.strftime("%d %b %y %H:%M:%S.%f%z") if "%y" in pattern else time.isoformat()
        return word

    order: Any = {"d": "day-first", "M": "month-first"}.get(java[:1])
    return Column("", "date", date_order=order), respelt


def _unquoted(word: str) -> str:
    if len(word) > 1 and word[0] == word[-1] and word[0] in "'\"":
        return re.sub(r"\\(.)", r"\1", word[1:-1])
    return word
