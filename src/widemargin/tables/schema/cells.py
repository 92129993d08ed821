"""What one cell says: nothing, a number, a time, a date or text."""

import math
import re
import unicodedata
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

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
