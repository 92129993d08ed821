"""Turn a column's cells into numbers, dates or categories, as its schema says."""

import math
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from widemargin.tables.names import canonical, respellings
from widemargin.tables.schema import CLOCKS, MINUTES, Column

type Cells = Any
"""A column as an Arrow array: text as it was typed, or values of the type that they were stored in.
A dictionary type declares categories."""

MISSING = frozenset(
    {"", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", r"\N"}
    | {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
)
# Among words these may be words. Among numbers or dates they can only mean that there is none.
NO_NUMBER = frozenset({"None", "none", "na", "NaT", "-", "--", "–", "—", "."})
AMBIGUOUS = r"^\D*[1-9]\d{0,2}[.,]\d{3}\D*$"  # 1,234 may be above a thousand, or below two.

_INVISIBLE = str.maketrans("\xa0\u202f", "  ", "\0\ufeff\u200b")
# NFKC would also turn 10² into 102.
_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)} | str.maketrans("−’\u2009", "-' ")
_CURRENCY = "[$€£¥₹]"
_AMOUNT = re.compile(
    rf"(?:[<>≤≥]=? ?)?([+-]?){_CURRENCY}? ?([+-]?[\d.,][\d.,' ]*?)([eE][+-]?\d+)? ?(%?){_CURRENCY}?"
)
_DIGITS = {
    mark: re.compile(
        rf"[+-]?(?:\d*|[1-9]\d{{0,2}}(?:[{other}' ]\d{{3}})+|[1-9]\d?(?:{other}\d\d)+,\d{{3}})"
        rf"(?:[{mark}]\d*)?"
    )
    for mark, other in ((".", ","), (",", r"\."))
}
BARE = re.compile(r"-?\d++(\.\d++)?")
_TRUTH = {"true": 1.0, "false": 0.0}
TIME = re.compile(
    r"(?=.*(?:[:dm]|h\d))(?:(-?\d{1,9}) days?,? ?\+?)?"
    r"(?:(-?)(\d{1,9})(?:[:h]([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?)? ?(?:([ap])\.?m\.?|Z)?)?",
    re.IGNORECASE,
)
MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_WEEKDAY, _HOUR = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?", r"(?:[T, ]+\d\d?:\d\d.{0,70})?"
_TH = "(?:st|nd|rd|th)?"
# Whether the day or the month comes first in these, only the whole column can tell.
YEAR_LAST = re.compile(
    rf"{_WEEKDAY}(\d\d?){_TH} ?([/.-]|(?=[a-z])) ?(\d\d?|{MONTH})"
    rf"(?:(?<=\d) ?\2|(?<!\d)[/,-]?) ?(\d{{4}}|\d\d)\.?({_HOUR})",
    re.IGNORECASE,
)
_YEAR_FIRST = rf"\d{{4}}(?:([/.-] ?)(?:\d\d?|{MONTH})\1\d\d?\.?|年\d\d?月\d\d?日)"
_MONTH_FIRST = rf"{MONTH}[ /-] ?\d\d?{_TH},?(?: \d\d:\d\d:\d\d(?: UTC| [+-]\d{{4}})?)?[ /-]\d{{4}}"
_PLAIN_DATE = re.compile(rf"{_WEEKDAY}(?:{_YEAR_FIRST}|{_MONTH_FIRST}){_HOUR}", re.IGNORECASE)
_SERIAL_EPOCH = pd.Timestamp("1899-12-30")  # Spreadsheets count days from here.
# These are dates only in a column that is known to hold dates.
_BARE_DATE = re.compile(rf"(?i)\d{{4}}([-/]\d\d?|-?Q\d)?|\d{{8}}(T?\d{{6}})?|{MONTH} \d{{4}}")
_SIGNS = str.maketrans("年月−", "---", "日")
_ZONE_OR_NANOSECONDS = re.compile(r"(?i) ?\(?(?:GMT|UTC?) ?([+-][\d:]+).*| \(.*\)$|(?<=\.\d{6})\d+")
_NO_ROWS = np.zeros(0, np.intp)


def tidy(cell: str) -> str:
    """Remove the differences that nobody can see: padding, and how an accent is stored."""
    if cell.isascii():
        return cell.replace("\0", "").strip()
    return unicodedata.normalize("NFC", cell).translate(_INVISIBLE).strip()


def number(cell: str, mark: str) -> float:
    """Read a tidy cell such as 1,234.5, $12, 5% or TRUE with this decimal mark. NaN if it fails."""
    if mark == "." and BARE.fullmatch(cell):
        return float(cell)
    cell = cell if cell.isascii() else cell.translate(_NARROW)
    if cell.endswith("-") or (cell.startswith("(") and cell.endswith(")")):
        cell = "-" + cell[:-1].removeprefix("(")  # An accountant's negative number.
    amount = _AMOUNT.fullmatch(cell) if len(cell) < 400 else None
    if amount and _DIGITS[mark].fullmatch(amount[2]):
        sign, digits, exponent, percent = amount.groups("")
        digits = re.sub(rf"[^\d+\-{mark}]", "", digits).replace(",", ".")
        with suppress(ValueError):
            return float(sign + digits + exponent + ("e-2" if percent else ""))
    return _TRUTH.get(cell.lower(), math.nan)


def is_number(cell: str) -> bool:
    return not (math.isnan(number(cell, ".")) and math.isnan(number(cell, ",")))


def is_date(cell: str) -> bool:
    return bool(_PLAIN_DATE.fullmatch(cell) or YEAR_LAST.fullmatch(cell))


def spelt(value: Any, among_text: bool = False) -> str:
    """Spell a stored value as it would be typed. `among_text`, 1.234 must not pass for 1234."""
    if not isinstance(value, str) and pd.isna(value) is True:
        return ""
    if not isinstance(value, float | np.floating):
        return str(value).encode(errors="replace").decode()
    text = str(int(value) if value.is_integer() and abs(float(value)) < 2**53 else value)
    return text + "0" if among_text and re.match(AMBIGUOUS, text) else text


def as_cells(values: Any) -> Cells:
    """Keep the type of a column's values. Where they are of several, or are lists, spell them."""
    stored = isinstance(values, pa.Array | pa.ChunkedArray)
    with suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
        cells = values if stored else pa.array(values, from_pandas=True)
        if pa.types.is_dictionary(cells.type):
            return as_cells(cells.cast(cells.type.value_type)).dictionary_encode()
        known = pa.types.is_primitive(cells.type) or pa.types.is_decimal(cells.type)
        if pa.types.is_temporal(cells.type):  # Arrow forces objects into the type of the first.
            objects = not stored and getattr(values, "dtype", object) == np.dtype(object)
            known = not objects or len({type(v) for v in values if not pd.isna(v)}) == 1
        if known or is_text(cells) or pa.types.is_null(cells.type):
            return cells.cast(pa.float32()) if pa.types.is_float16(cells.type) else cells
    words = (spelt(value, True) or None for value in (values.to_pylist() if stored else values))
    return pa.array(words, pa.string())


def is_text(cells: Cells) -> bool:
    return pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)


def distinct(cells: Cells) -> tuple[np.ndarray, list[str]]:
    """List the different cells, spelt and tidied, and say which of them each row has."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    encoded = pa.chunked_array(cells.dictionary_encode("encode")).combine_chunks()
    values = encoded.dictionary
    floats = pa.types.is_floating(values.type)  # NumPy spells a float32 with its own few digits.
    words = values.to_numpy(zero_copy_only=False) if floats else values.to_pylist()
    words = [word or "" for word in words] if is_text(values) else map(spelt, words)
    return encoded.indices.fill_null(0).to_numpy(), list(map(tidy, words))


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
        return MISSING.union(NO_NUMBER, column.blanks or ())
    return MISSING if column.blanks is None else frozenset({"", *column.blanks})


def _categories(cells: Cells, column: Column) -> Parsed:
    codes, words = distinct(cells)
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
    codes, words = distinct(cells)
    blank = blank_words(column)
    words = ["" if word in blank else word for word in words]
    values = np.asarray(read(words))
    odd = pd.isna(values) & np.array(list(map(bool, words)), bool)
    return Parsed(values[codes], np.flatnonzero(odd[codes]))


def _numbers(cells: Cells, column: Column) -> Parsed:
    values, odd = plain_numbers(cells, column), _NO_ROWS
    if values is None:
        values, rest = np.empty(len(cells)), np.arange(len(cells))
        if is_text(cells):  # Arrow reads the cells that are bare numbers, and we the others.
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
        if not (is_text(cells) and column.decimal == ","):
            return _floats(cells)
    return None


def _floats(cells: Cells) -> np.ndarray:
    return np.require(np.asarray(cells.cast(pa.float64(), safe=False)), requirements="W")


def _number(word: str, column: Column) -> float:
    if column.unit in CLOCKS and (time := TIME.fullmatch(word)):
        days, sign, hours, minutes, seconds, half = time.groups("")
        if column.unit == MINUTES and minutes and not seconds:
            hours, minutes, seconds = "", hours, minutes
        hour = int(hours or 0) % 12 + 12 * (half in "pP") if half else int(hours or 0)
        span = 3600 * hour + 60 * int(minutes or 0) + float(seconds or 0)
        return 86400 * int(days or 0) + (-span if sign else span)
    word, mark = word.removesuffix(column.unit or "").rstrip(), column.decimal or "."
    value = number(word, mark)
    # A 2,5 among 1.5 and 3.5 can mean only one thing.
    return number(word, "," if mark == "." else ".") if math.isnan(value) else value


def _dates(cells: Cells, column: Column) -> Parsed:
    stored = pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type)
    with suppress(pa.ArrowException):
        if stored or (is_text(cells) and not column.blanks):
            return Parsed(cells.cast(pa.timestamp("us"), safe=False).to_numpy(zero_copy_only=False))

    def read(words: list[str]) -> np.ndarray:
        plain = [_year_first(word, column) for word in words]
        dates = pd.to_datetime(plain, format="mixed", errors="coerce", utc=True)
        return dates.tz_localize(None).to_numpy("datetime64[us]")

    return _each(cells, column, read)


def _year_first(word: str, column: Column) -> str:
    """Respell a date so that pandas has nothing to guess. Give "" for anything else."""
    if date := YEAR_LAST.fullmatch(word):
        day, _, month, year, time = date.groups()
        if column.date_order == "month-first" and month.isdecimal():
            day, month = month, day
        if len(year) == 2 and column.last_year:
            year = str(column.last_year - (column.last_year - int(year)) % 100)
        word = f"{year}-{month.rstrip('.'):0>2}-{day:0>2}{time}"
    elif re.fullmatch(r"\d{5}(\.\d+)?", word):
        return str((_SERIAL_EPOCH + pd.Timedelta(days=float(word))).round("s"))
    elif not (is_date(word) or _BARE_DATE.fullmatch(word)):
        return ""
    # pandas takes GMT+2 for two hours behind, as POSIX does, and nanoseconds narrow its years.
    return _ZONE_OR_NANOSECONDS.sub(r"\1", word.translate(_SIGNS))
