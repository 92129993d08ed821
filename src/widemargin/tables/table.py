"""A table's values, and the one way to them from the cells of a file or a frame."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, get_args

import numpy as np
import pandas as pd

from widemargin.tables.delimited import LeftOut, in_threads
from widemargin.tables.inference import Origin, are_categories, infer_columns, infer_levels
from widemargin.tables.names import find, listed
from widemargin.tables.options import Kind, TableError
from widemargin.tables.parsing import Cells, Parsed, distinct, parse
from widemargin.tables.schema import CLOCKS, Column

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


def read_cells(
    cells: Mapping[str, Cells], given: Mapping[str, Column], origin: Origin, strict: bool = True
) -> Table:
    """Apply the `given` schema, and infer the rest. If `strict`, refuse a column of misfits."""

    def read(column: Column) -> tuple[Column, Parsed]:
        own = cells[name := column.name]
        if column.kind != "category":
            parsed = parse(own, column)
            if name in given or not are_categories(own, column, parsed, origin.typed):
                return column, parsed
            column = Column(name, "category", blanks=column.blanks)
        if not (column.levels or column.distinct or column.set_aside):
            column = replace(column, levels=infer_levels(own, column))
        return column, parse(own, column)

    schema, values, notes, misfits = {}, {}, [], []
    each: Any = in_threads if len(origin.lines) > _WORTH_THREADS else map
    for column, parsed in each(read, infer_columns(cells, given, origin).values()):
        name = column.name
        notes += _notes(column, given.get(name) or Column(name, column.kind), parsed)
        if len(parsed.misfits) and _worth_naming(column, parsed):
            misfits.append(_misfits(cells[name], column, parsed, origin, strict))
        if column.kind == "date" and not column.last_year:
            known = parsed.values[~np.isnan(parsed.values)]
            years = known[:: len(known) // 1000 + 1].astype("M8[Y]").astype(int) + 1970
            column = replace(column, last_year=int(np.median(years)) + 50 if len(years) else None)
        schema[name], values[name] = column, parsed.values
    return Table(origin.name, schema, values, cells, origin.lines, [*dict.fromkeys(notes)], misfits)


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


def _misfits(cells: Cells, column: Column, parsed: Parsed, origin: Origin, strict: bool) -> Misfits:
    rows, kind = parsed.misfits, column.kind
    words, lines = distinct(cells.take(rows))[1][:_SHOWN], origin.lines[rows[:_SHOWN]].tolist()
    checked = strict and kind != "category" and len(words) > 1
    if checked and len(rows) > 2 * np.count_nonzero(~np.isnan(parsed.values)):
        raise TableError(
            f"Column {column.name!r} of {origin.name} should hold {kind}s, not "
            f"{listed(words[:3])}, in {len(rows):,} rows from {origin.noun} {lines[0]} on."
        )
    return Misfits(column, len(rows), words, lines)
