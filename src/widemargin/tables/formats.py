"""Read a workbook, Parquet or ARFF as batches of cells, with the types that it declares."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import batched, takewhile
from typing import Any

import numpy as np
import pyarrow as pa

from widemargin.tables.delimited import Contents, RowBatch, batch_of, only_data
from widemargin.tables.layout import SAMPLE_ROWS, Layout, choose_layout, filled
from widemargin.tables.names import find, listed
from widemargin.tables.options import TableError
from widemargin.tables.parsing import as_cells, spelt, tidy
from widemargin.tables.schema import Column
from widemargin.tables.source import Source

_BATCH_CELLS = 100_000
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ARFF_CODE = re.compile(rf"(?:(?<![^\s,{{])(?:{_QUOTED})|[^%]|(?<=\d)%(?! *[^\s,]))*+")
_ARFF_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{|\w*)\s*(.*)")
_ARFF_FIELD = re.compile(rf"(?:^|,)\s*((?:\d+\s+)?(?:{_QUOTED}|[^,]*))")
_ARFF_TOKEN = re.compile(rf"{_QUOTED}|[^\s,]+")
_ARFF_WEIGHT = re.compile(r"[\s,]\{ *[\d.eE+-]+ *\}$")
_JAVA_DATE = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "H": "%H"}
_JAVA_DATE |= {"h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p", "Z": "%z", "X": "%z"}


def read_workbook(source: Source, expected: Collection[str]) -> Contents:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(source.stream)
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if (wanted := source.options.sheet) is not None or not names:
            names = [find(wanted or 1, book.sheet_names, source.name, "sheet")]
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    except CalamineError as error:
        raise TableError(f"{source.name} could not be read as a workbook ({error}).") from None
    sheets.sort(key=lambda sheet: -sheet.height * sheet.width)
    # Notes are narrow or short beside the data. Two real tables are the user's to choose from.
    tables = [s.name for s in sheets if s.width > 1 and 5 * s.height > max(sheets[0].height, 10)]
    if len(tables) > 1:
        raise TableError(f"{source.name} has tables on {listed(tables)}.", ("sheet", ...))
    values = enumerate(sheets[0].to_python(skip_empty_area=True), (sheets[0].start or [0])[0] + 1)
    rows = filled((at, [spelt(v, True) for v in row]) for at, row in values if at > source.skip)
    layout = choose_layout(rows[:SAMPLE_ROWS], source, expected, f"sheet {sheets[0].name!r}")
    body = batch_of((row for row in rows if row[0] >= layout.first), layout)
    return layout, only_data([body], layout)


def read_parquet(source: Source, expected: Collection[str]) -> Contents:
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
    layout = Layout("Parquet", [tidy(name) for name in names], len(names))
    categories = [at for at, name in enumerate(names) if dtypes.get(name) == "categorical"]
    layout.declared = dict.fromkeys(categories, Column("", "category"))
    return layout, batches()


def read_arff(source: Source, expected: Collection[str]) -> Contents:
    code = ((at, _ARFF_CODE.findall(s)[0] if "%" in s else s) for at, s in source.lines())
    lines = ((at, line.strip()) for at, line in code if line.strip())
    header = takewhile(lambda row: not row[1].lower().startswith("@data"), lines)
    attributes = [parts.groups() for _, line in header if (parts := _ARFF_ATTRIBUTE.search(line))]
    if not attributes:
        raise TableError(f"{source.name} has no @attribute line, so it is not ARFF.")
    layout = Layout("ARFF", [tidy(_unquoted(name)) for name, *_ in attributes], len(attributes))
    zeros, readers = ["0"] * layout.width, {}
    for at, (_, kind, rest) in enumerate(attributes):
        if kind == "{":
            zeros[at] = _unquoted(_ARFF_FIELD.findall(rest.removesuffix("}"))[0])
            layout.declared[at] = Column("", "category")
        elif kind.lower() == "date":
            layout.declared[at], readers[at] = _arff_date(_unquoted(rest))
        elif kind.lower() != "string":
            layout.declared[at] = Column("", "number", decimal=".")

    def row(line: str) -> list[str]:
        line, weighted = _ARFF_WEIGHT.subn("", line) if line.endswith("}") else (line, 0)
        if weighted and not layout.notes:
            layout.notes.append("Ignored the weights of its rows: each counts once.")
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

    return layout, batches()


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
