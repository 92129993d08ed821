"""Read a file's or a frame's cells by a schema: whole, to train, or in chunks, to predict."""

from __future__ import annotations  # inspect.signature cannot evaluate LibsvmData.

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

import numpy as np
import pandas as pd

from widemargin.tables.delimited import LeftOut, RowBatch, in_threads, joined, read_delimited
from widemargin.tables.formats import read_arff, read_parquet, read_workbook
from widemargin.tables.inference import RawTable, are_categories, infer_columns, infer_levels
from widemargin.tables.layout import Layout
from widemargin.tables.names import find, listed, match, missing_columns, unique_names
from widemargin.tables.options import Kind, ReadOptions, TableError
from widemargin.tables.parsing import Cells, Parsed, distinct, parse
from widemargin.tables.schema import CLOCKS, Column
from widemargin.tables.source import Location, Source, opened

if TYPE_CHECKING:
    from widemargin.tables.libsvm.data import LibsvmData

_READERS = {"xlsx": read_workbook, "parquet": read_parquet, "arff": read_arff}
_LIBSVM_CELL = 8  # characters
_NO_LABEL = re.compile(r"^(?=[ \t]*+(\d++|qid):)", re.MULTILINE)
_SHOWN = 10
_WORTH_THREADS = 50_000  # rows


class Misfits(NamedTuple):
    """The cells of a column that do not fit its schema, with the first few of them."""

    column: Column
    rows: int
    words: list[str]
    lines: list[int]

    def merged(self, later: Misfits) -> Misfits:
        words, lines = list(dict.fromkeys(self.words + later.words)), self.lines + later.lines
        return Misfits(self.column, self.rows + later.rows, words[:_SHOWN], lines[:_SHOWN])

    def sentence(self, noun: str = "line") -> str:
        name, kind, count = self.column.name, self.column.kind, f"{self.rows:,} row"
        count, words = count + "s" * (self.rows > 1), listed([word[:40] for word in self.words])
        where = f"({noun} {listed(self.lines)}{', …' * (self.rows > _SHOWN)})"
        if kind == "category":
            seen = "never" if self.column.distinct == len(self.column.levels) else "seldom or never"
            return f"In {name!r}, training {seen} saw {words}: no category for {count} {where}."
        return f"In {name!r}, took as missing what is not a {kind}, in {count}: {words} {where}."


@dataclass(frozen=True)
class Table:
    """The rows of a file, of one chunk of it, or of a frame, in order."""

    source: str
    schema: dict[str, Column]
    values: dict[str, Any] = field(repr=False)
    cells: Mapping[str, Cells] = field(repr=False)
    lines: np.ndarray
    notes: list[str]
    misfits: list[Misfits]
    left_out: list[LeftOut] = field(default_factory=list)
    target: str | None = None
    """The column that the file itself marks as the class."""

    @cached_property
    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.values, pd.RangeIndex(len(self.lines)), copy=False)

    @property
    def names(self) -> list[str]:
        return list(self.schema)

    @property
    def kinds(self) -> dict[str, Kind]:
        return {name: "text" if c.kind == "category" else c.kind for name, c in self.schema.items()}

    @property
    def account(self) -> list[str]:
        """What a user should know about how it was read."""
        return self.notes + [each.sentence() for each in self.misfits]

    def find(self, column: str | int) -> str:
        """Return the name of the column with this name or position from 1, or suggest one."""
        return find(column, self.names, self.source)

    def labels(self, name: str, classes: Collection[str] = ()) -> np.ndarray:
        """Return a column as it was typed, less padding and rare slips, with None for no value.

        One of a model's `classes` is never a slip or a blank, whatever the other rows hold.
        """
        column = Column(name, "category", blanks=self.schema[name].blanks)
        levels = set(infer_levels(self.cells[name], column, target=True))
        levels = levels - {"NA"} | set(classes) if classes else levels
        words = parse(self.cells[name], replace(column, levels=tuple(levels))).values
        return np.array([*words.categories, None], object)[words.codes]


def read_table(
    location: Location, options: ReadOptions | None = None, types: Mapping[str, Kind] | None = None
) -> Table | LibsvmData:
    """Read a whole file as a `Table`, or LIBSVM text as sparse rows.

    Parameters
    ----------
    location : str or path-like
        The file, or "-" for standard input. Its content decides the format.
    options : ReadOptions, optional
        Whatever the file itself does not settle.
    types : dict, optional
        The kind of some columns: "number", "category", "date" or "text". The rest are inferred.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     _ = (path := Path(folder, "birds.csv")).write_text("mass;sex\\n3,5;m\\n4,25;f\\n")
    ...     read_table(path).frame["mass"].tolist()
    [3.5, 4.25]
    """
    (whole,) = read_chunks(location, None, options, types=types, chunk_cells=None)
    return whole


def read_chunks(
    location: Location,
    kinds: Mapping[str, Kind | Column] | None,
    options: ReadOptions | None = None,
    *,
    types: Mapping[str, Kind] | None = None,
    trained_on: Sequence[str] = (),
    target: str | None = None,
    chunk_cells: int | None = 1_000_000,
) -> Iterator[Table | LibsvmData]:
    """Read some columns of a file, a chunk at a time. Each chunk's `notes` hold only what is new.

    Parameters
    ----------
    location : str or path-like
        The file, or "-" for standard input. Its content decides the format.
    kinds : dict or None
        The kind or the schema of each column to read. With None, the first chunk settles them all.
    options : ReadOptions, optional
        Whatever the file itself does not settle.
    types : dict, optional
        The kind of some columns: "number", "category", "date" or "text". The rest are inferred.
    trained_on : list of str, optional
        All the columns of the training table. A file without a header is matched by position.
    target : str, optional
        The one of those that such a file may lack, unless it is in `kinds`.
    chunk_cells : int or None, default=1_000_000
        The rough size of a chunk, or None for the whole file.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     _ = (path := Path(folder, "birds.csv")).write_text("mass;sex\\n3,5;m\\n4,25;f\\n")
    ...     [chunk.names for chunk in read_chunks(path, {"mass": "number"})]
    [['mass']]
    """
    with opened(location, options or ReadOptions()) as source:
        if source.format == "libsvm":
            yield from _sparse(source, chunk_cells)
            return
        read = _READERS.get(source.format or "", read_delimited)
        layout, batches = read(source, list(kinds or ()))
        typed, said = source.format in ("parquet", "arff"), set[str]()
        for chunk in _chunks(batches, chunk_cells, source.name):
            if not said:
                names = unique_names(layout.header or [""] * layout.width)
                if not layout.header and trained_on:
                    names = _names_by_position(chunk, source, trained_on, target) or names
                places = _places(chunk, source, layout, names, kinds)
                schema = columns_of(kinds or types or {}, [*places], source.name)
                schema = schema if kinds else _with_declared(schema, layout, places)
            cells = {name: chunk.cells[at] for name, at in places.items()}
            raw = RawTable(source.name, cells, chunk.lines, source.options, layout.delimiter, typed)
            table = read_cells(raw, schema, strict=not said)
            notes = [f"Read {Path(source.name).name} as {layout.how}.", *layout.notes, *table.notes]
            notes, schema = [note for note in notes if note not in said], table.schema
            said.update(notes if len(said) < 1000 else ())
            marked = None if layout.target is None else names[layout.target]
            yield replace(table, notes=notes, left_out=chunk.left_out, target=marked)


def _sparse(source: Source, chunk_cells: int | None) -> Iterator[LibsvmData]:
    """A row with no label gets NaN for one."""
    from widemargin.tables.libsvm.data import read_rows  # It loads Numba, which no table needs.

    line, empty, bare = 1, True, bool(_NO_LABEL.search(next(source.blocks(), "")))
    for block in source.blocks(_LIBSVM_CELL * chunk_cells if chunk_cells else -1):
        text = _NO_LABEL.sub("0 ", block) if bare else block
        if len((data := read_rows(text.encode(), source.name, 1, line)).labels):
            if bare:
                absent = np.array([bool(_NO_LABEL.match(row)) for row in block.split("\n")])
                data.labels[absent[data.lines - line]] = np.nan
            empty = False
            yield data
        line += block.count("\n")
    if empty:
        raise TableError(f"{source.name} has no rows of data.")


def _chunks(
    batches: Iterator[RowBatch], chunk_cells: int | None, source: str
) -> Iterator[RowBatch]:
    held: list[RowBatch] = []
    rows, fits = 0, False
    for batch in batches:
        if fits and chunk_cells and rows * batch.cells.num_columns >= chunk_cells:
            yield joined(held)
            held, rows = [], 0
        held.append(batch)
        rows, fits = rows + len(batch.lines) + len(batch.left_out), fits or len(batch.lines) > 0
    if rows and not fits:
        line, reason = joined(held).left_out[0]
        problem = f"No row of {source} fits its header: line {line} {reason}."
        raise TableError(problem, ("delimiter", ...), ("skip_lines", ...))
    if not fits:
        raise TableError(f"{source} has a header and no rows. Is that a row?", ("header", False))
    yield joined(held)


def _with_declared(
    given: dict[str, Column], layout: Layout, places: Mapping[str, int]
) -> dict[str, Column]:
    """Believe what a file declares, unless the user has given a column another kind."""
    schema = dict(given)
    for name, at in places.items():
        if (own := layout.declared.get(at)) and given.get(name, own).kind == own.kind:
            schema[name] = replace(own, name=name)
    return schema


def _empty(cells: Cells) -> bool:
    return not any(distinct(cells)[1])


def _names_by_position(
    chunk: RowBatch, source: Source, trained_on: Sequence[str], target: str | None
) -> list[str] | None:
    """Name the columns as in training, if that had no header either or the user says so."""
    width, names = chunk.cells.num_columns, list(trained_on)
    if names != unique_names([""] * len(names)) and source.options.header is not False:
        return None
    if width == len(names) - 1 and target in names:
        return [name for name in names if name != target]
    if width < len(names) or not all(map(_empty, chunk.cells.columns[len(names) :])):
        raise TableError(
            f"{source.name} has no header and {width} columns, so they cannot be matched with the "
            f"{len(names)} that the model was trained on."
        )
    return names


def _places(
    chunk: RowBatch,
    source: Source,
    layout: Layout,
    names: list[str],
    wanted: Collection[str] | None,
) -> dict[str, int]:
    places, headed = {name: at for at, name in enumerate(names)}, bool(layout.header)
    if wanted is None:
        # A margin, or a delimiter at the end of each line, makes a column with no name or values.
        for name, at in reversed(places.copy().items()):
            if name == f"column {at + 1}" and (at or headed) and _empty(chunk.cells[at]):
                del places[name]
            elif not headed:
                break
        return places
    if len(pairs := match(wanted, names)) == len(wanted):
        return {name: places[pairs[name]] for name in wanted}
    problem = missing_columns(wanted, names, source.name)
    if headed:
        raise TableError(problem)
    raise TableError(f"{problem} It has no header. Are its columns in order?", ("header", False))


def columns_of(types: Mapping[Any, Any], names: Sequence[str], source: str) -> dict[str, Column]:
    """Start a schema from the kinds that a user gave for some of the `names`."""
    columns = {}
    for wanted, kind in types.items():
        name = find(wanted, names, source)
        if not isinstance(kind, Column) and kind not in get_args(Kind):
            raise TableError(f"The kind of {name!r} is one of {listed(get_args(Kind))}: {kind!r}.")
        plain: Any = "category" if kind == "text" else kind
        columns[name] = kind if isinstance(kind, Column) else Column(name, plain)
    return columns


def read_cells(raw: RawTable, given: Mapping[str, Column], strict: bool = True) -> Table:
    """Apply the `given` schema, and infer the rest. If `strict`, refuse a column of misfits."""

    def read(column: Column) -> tuple[Column, Parsed]:
        own = raw.cells[name := column.name]
        if column.kind != "category":
            parsed = parse(own, column)
            if name in given or not are_categories(own, column, parsed, raw.typed):
                return column, parsed
            column = Column(name, "category", blanks=column.blanks)
        if not (column.levels or column.distinct or column.set_aside):
            column = replace(column, levels=infer_levels(own, column))
        return column, parse(own, column)

    schema, values, notes, misfits = {}, {}, [], []
    each: Any = in_threads if len(raw.lines) > _WORTH_THREADS else map
    for column, parsed in each(read, infer_columns(raw, given).values()):
        name = column.name
        notes += _notes(column, given.get(name) or Column(name, column.kind), parsed)
        if len(parsed.misfits) and _worth_naming(column, parsed):
            misfits.append(_misfits(raw, column, parsed, strict))
        if column.kind == "date" and not column.last_year:
            known = parsed.values[~np.isnan(parsed.values)]
            years = known[:: len(known) // 1000 + 1].astype("M8[Y]").astype(int) + 1970
            column = replace(column, last_year=int(np.median(years)) + 50 if len(years) else None)
        schema[name], values[name] = column, parsed.values
    return Table(raw.source, schema, values, raw.cells, raw.lines, [*dict.fromkeys(notes)], misfits)


def _notes(column: Column, before: Column, parsed: Parsed) -> list[str]:
    notes = [f"took {word!r} for {level!r}" for word, level in parsed.slips[:3]]
    if column.unit != before.unit and (before.distinct or column.unit not in CLOCKS):
        notes.append(f"took {column.unit!r} for the unit of the numbers")
    if last := not before.last_year and column.last_year:
        notes.append(f"took two-digit years to lie from {last - 99} to {last}")
    commas = ["Numbers have decimal commas."] * (column.decimal == "," != before.decimal)
    return commas + [f"In {column.name!r}, {note}." for note in notes]


def _worth_naming(column: Column, parsed: Parsed) -> bool:
    """Only a model has counted its categories. If it left out rare ones, some misfits are usual."""
    if column.kind != "category" or column.distinct == len(column.levels):
        return True
    mostly = 2 * len(parsed.misfits) > len(parsed.values)
    return mostly and 0 < column.distinct < 2 * len(column.levels)


def _misfits(raw: RawTable, column: Column, parsed: Parsed, strict: bool) -> Misfits:
    cells, rows, kind = raw.cells[column.name], parsed.misfits, column.kind
    words, lines = distinct(cells.take(rows))[1][:_SHOWN], raw.lines[rows[:_SHOWN]].tolist()
    checked = strict and kind != "category" and len(words) > 1
    if checked and len(rows) > 2 * np.count_nonzero(~np.isnan(parsed.values)):
        raise TableError(
            f"Column {column.name!r} of {raw.source} should hold {kind}s, not "
            f"{listed(words[:3])}, in {len(rows):,} rows from {raw.noun} {lines[0]} on."
        )
    return Misfits(column, len(rows), words, lines)
