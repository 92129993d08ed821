"""Turn a column's cells into values, as its schema says. Nothing here guesses."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from widemargin.tables.schema import cells as cell
from widemargin.tables.schema.cells import Cells
from widemargin.tables.schema.columns import CLOCKS, MINUTES, Column
from widemargin.tables.schema.spellings import canonical, respellings

_SERIAL_EPOCH = pd.Timestamp("1899-12-30")  # Spreadsheets count days from here.
# These are dates only in a column that is known to hold dates.
_BARE_DATE = re.compile(rf"(?i)\d{{4}}([-/]\d\d?|-?Q\d)?|\d{{8}}(T?\d{{6}})?|{cell.MONTH} \d{{4}}")
_SIGNS = str.maketrans("年月−", "---", "日")
_ZONE_OR_NANOSECONDS = re.compile(r"(?i) ?\(?(?:GMT|UTC?) ?([+-][\d:]+).*| \(.*\)$|(?<=\.\d{6})\d+")
_NO_ROWS = np.zeros(0, np.intp)


class Parsed(NamedTuple):
    values: Any
    """Floats, times in UTC, or a `Categorical`."""
    misfits: np.ndarray = _NO_ROWS
    """The rows that hold neither a blank nor what the schema says."""
    slips: tuple[tuple[str, str], ...] = ()


def parse(cells: Cells, column: Column) -> Parsed:
    return {"number": _numbers, "date": _dates, "category": _categories}[column.kind](cells, column)


def blank_words(column: Column) -> frozenset[str]:
    if column.kind != "category":
        return cell.MISSING.union(cell.NO_NUMBER, column.blanks or ())
    return cell.MISSING if column.blanks is None else frozenset({"", *column.blanks})


def _categories(cells: Cells, column: Column) -> Parsed:
    codes, words = cell.distinct(cells)
    levels = set(column.levels)
    blank = blank_words(column) - levels
    meant = respellings(set(words) - blank, levels) | dict.fromkeys(blank)
    places, found = pd.factorize(np.array([meant.get(word, word) for word in words], object))
    unseen = np.array([*(word not in levels for word in found), False])[places]
    slips = sorted((a, b) for a, b in meant.items() if b and canonical(a) != canonical(b))
    values = pd.Categorical.from_codes(places[codes], pd.Index(found, dtype=object))
    return Parsed(values, np.flatnonzero(unseen[codes]) if levels else _NO_ROWS, tuple(slips))


def _each(cells: Cells, column: Column, read: Callable[[list[str]], Any]) -> Parsed:
    """Read each different cell once."""
    codes, words = cell.distinct(cells)
    blank = blank_words(column)
    words = ["" if word in blank else word for word in words]
    values = np.asarray(read(words))
    odd = pd.isna(values) & np.array(list(map(bool, words)), bool)
    return Parsed(values[codes], np.flatnonzero(odd[codes]))


def _numbers(cells: Cells, column: Column) -> Parsed:
    values, odd = plain_numbers(cells, column), _NO_ROWS
    if values is None:
        values, rest = np.empty(len(cells)), np.arange(len(cells))
        if cell.is_text(cells):  # Arrow reads the cells that are bare numbers, and we the others.
            mark, cells = column.decimal or ".", pc.ascii_trim_whitespace(cells)
            bare = pc.match_substring_regex(cells, rf"^[+-]?\d+([{mark}]\d+)?([eE][+-]?\d+)?$")
            values = _floats(pc.replace_substring(pc.if_else(bare, cells, None), ",", "."))
            rest = np.flatnonzero(np.isnan(values))
        parsed = _each(cells.take(rest), column, lambda words: [_number(w, column) for w in words])
        values[rest], odd = parsed.values, rest[parsed.misfits]
    if len(infinite := np.flatnonzero(np.isinf(values))):
        values[infinite], odd = np.nan, np.union1d(odd, infinite)
    if column.blanks:
        values[np.isin(values, [_number(word, column) for word in column.blanks])] = np.nan
    return Parsed(values, odd)


def plain_numbers(cells: Cells, column: Column) -> np.ndarray | None:
    """Give None unless Arrow can read every cell."""
    if column.unit in CLOCKS and pa.types.is_time(cells.type):
        return _floats(cells.cast(pa.time64("ns")).cast(pa.int64())) / 1e9
    if column.unit in CLOCKS and pa.types.is_duration(cells.type):
        return cells.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
    with suppress(pa.ArrowException):
        if not (cell.is_text(cells) and column.decimal == ","):
            return _floats(cells)
    return None


def _floats(cells: Cells) -> np.ndarray:
    return np.require(np.asarray(cells.cast(pa.float64(), safe=False)), requirements="W")


def _number(word: str, column: Column) -> float:
    if column.unit in CLOCKS and (time := cell.TIME.fullmatch(word)):
        days, sign, hours, minutes, seconds, half = time.groups("")
        if column.unit == MINUTES and minutes and not seconds:
            hours, minutes, seconds = "", hours, minutes
        hour = int(hours or 0) % 12 + 12 * (half in "pP") if half else int(hours or 0)
        span = 3600 * hour + 60 * int(minutes or 0) + float(seconds or 0)
        return 86400 * int(days or 0) + (-span if sign else span)
    word, mark = word.removesuffix(column.unit or "").rstrip(), column.decimal or "."
    value = cell.number(word, mark)
    # A 2,5 among 1.5 and 3.5 can mean only one thing.
    return cell.number(word, "," if mark == "." else ".") if math.isnan(value) else value


def _dates(cells: Cells, column: Column) -> Parsed:
    stored = pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type)
    with suppress(pa.ArrowException):
        if stored or (cell.is_text(cells) and not column.blanks):
            return Parsed(cells.cast(pa.timestamp("us"), safe=False).to_numpy(zero_copy_only=False))

    def read(words: list[str]) -> np.ndarray:
        plain = [_year_first(word, column) for word in words]
        dates = pd.to_datetime(plain, format="mixed", errors="coerce", utc=True)
        return dates.tz_localize(None).to_numpy("datetime64[us]")

    return _each(cells, column, read)


def _year_first(word: str, column: Column) -> str:
    """Respell a date so that pandas has nothing to guess. Give "" for anything else."""
    if date := cell.YEAR_LAST.fullmatch(word):
        day, _, month, year, time = date.groups()
        if column.date_order == "month-first" and month.isdecimal():
            day, month = month, day
        if len(year) == 2 and column.last_year:
            year = str(column.last_year - (column.last_year - int(year)) % 100)
        word = f"{year}-{month.rstrip('.'):0>2}-{day:0>2}{time}"
    elif re.fullmatch(r"\d{5}(\.\d+)?", word):
        return str((_SERIAL_EPOCH + pd.Timedelta(days=float(word))).round("s"))
    elif not (cell.is_date(word) or _BARE_DATE.fullmatch(word)):
        return ""
    # pandas takes GMT+2 for two hours behind, as POSIX does, and nanoseconds narrow its years.
    return _ZONE_OR_NANOSECONDS.sub(r"\1", word.translate(_SIGNS))
