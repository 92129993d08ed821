"""Find from a table's cells whatever its schema leaves open. In training, that is everything."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from widemargin.tables.names import levels_among
from widemargin.tables.options import Mark, ReadOptions, TableError
from widemargin.tables.parsing import (
    AMBIGUOUS,
    BARE,
    TIME,
    YEAR_LAST,
    Cells,
    Parsed,
    blank_words,
    distinct,
    is_date,
    is_number,
    is_text,
    number,
    plain_numbers,
    tidy,
)
from widemargin.tables.schema import HOURS, MINUTES, Column

_SAMPLE, _VOTES = 60, 15  # cells
_FEW = 10  # different values
_ORDERS = ("day-first", "month-first")
_ODD_SHARE = 0.05  # With more words than this among its numbers, a column is text.
# 12A may be a code, so a unit that starts with a capital needs a space before it.
_MEASURE = re.compile(r"(?:[<>≤≥]=? ?)?[+-]?\d[\d.,]*+((?: [^\W\d_]| ?[a-zµμ°])[^\s\d]{0,9})")


@dataclass(frozen=True)
class RawTable:
    """Cells that have not been read yet, and what their user has said about them."""

    source: str
    cells: Mapping[str, Cells]
    lines: np.ndarray
    options: ReadOptions
    delimiter: str | None
    typed: bool
    """Whether it can store numbers as numbers, so that text is text on purpose."""
    noun: str = "line"

    def cite(self, word: str, column: str) -> str:
        line = self.lines[pc.index(self.cells[column], word).as_py()]
        return f"{word!r} ({self.noun} {line} of {self.source}, column {column!r})"


def infer_columns(raw: RawTable, given: Mapping[str, Column]) -> dict[str, Column]:
    """Give each column a kind and a notation. What is `given` stays, unless an option overrules."""
    columns = {}
    for name, cells in raw.cells.items():
        column = given.get(name) or Column(name, "number")
        if (missing := raw.options.missing) is not None:
            column = replace(column, blanks=tuple(map(tidy, missing.split(","))))
        columns[name] = _with_kind(cells, column, name not in given)
    texts = {name: column for name, column in columns.items() if is_text(raw.cells[name])}
    for kind, infer in (("number", _with_marks), ("date", _with_date_formats)):
        columns |= infer(raw, {name: each for name, each in texts.items() if each.kind == kind})
    return columns


def _with_kind(cells: Cells, column: Column, guess: bool) -> Column:
    """Go by the stored type, or by a sample. Also find the one unit that all numbers have."""
    kind: Any = "category" if pa.types.is_dictionary(cells.type) else "number"
    unit = HOURS if pa.types.is_time(cells.type) or pa.types.is_duration(cells.type) else None
    if pa.types.is_temporal(cells.type) and not unit:
        kind = "date"
    if is_text(cells) and column.kind == "number" and not column.unit:
        blank, sample = blank_words(column), cells[:: len(cells) // _SAMPLE + 1]
        if (plain := plain_numbers(sample, column)) is not None and np.isfinite(plain).any():
            return column
        for part in (sample, cells):
            codes, words = distinct(part)
            codes = codes[np.array([word not in blank for word in words], bool)[codes]]
            if filled := [words[code] for code in codes[:: len(codes) // _SAMPLE + 1]]:
                break
        units = [found[1].strip() for found in map(_MEASURE.fullmatch, filled) if found]
        if not filled:
            kind = "category" if {*words} - blank_words(replace(column, kind="category")) else kind
        elif len(set(units)) == 1 and len(units) > 0.9 * len(filled):
            unit = units.pop()
        elif 2 * sum(bool(TIME.fullmatch(word)) for word in filled) > len(filled):
            laps = _any(cells, r"^\d+:\d\d:") and _any(cells, r"^(2[5-9]|[3-5]\d):\d\d$")
            unit = MINUTES if laps else HOURS  # 59:30 beside 1:02:03 is not 59 hours.
        elif guess and 2 * sum(map(is_number, filled)) < len(filled):
            kind = "date" if 2 * sum(map(is_date, filled)) >= len(filled) else "category"
    return replace(column, kind=kind if guess else column.kind, unit=column.unit or unit)


def are_categories(cells: Cells, column: Column, parsed: Parsed, typed: bool) -> bool:
    """Tell whether cells that passed for numbers or dates only name things, like 2, 4 and more."""
    blank, odd = np.isnan(parsed.values), parsed.misfits
    good = parsed.values[~blank] if blank.any() else parsed.values
    if not is_text(cells):
        return pa.types.is_integer(cells.type) and _are_codes(cells, good, False)
    if column.kind == "number" and _are_few(good):  # A bound is a value too, as in 1, 2, 3 and >3.
        odd = np.union1d(odd, pc.indices_nonzero(pc.match_substring_regex(cells, "[<>≤≥]")))
    strays = map(tidy, cells.take(odd.astype(np.intp)).to_pylist() if len(odd) else ())
    if words := [word for word in strays if word.lower().lstrip("+-") not in ("inf", "infinity")]:
        many = len(words) > max(_ODD_SHARE * len(good), len(good) >= 4)
        if _are_few(good):
            return many or len(set(words)) < len(words)
        if many and len(set(words)) > 3:  # Fewer are ways to say "unknown".
            return True
    on_purpose = typed and not _any(cells, r"[^\d.\s-]|^\s*[.-]+\s*$")
    return column.kind == "number" and not column.unit and _are_codes(cells, good, on_purpose)


def _are_few(values: np.ndarray) -> bool:
    return len(np.unique(values[:1000])) <= _FEW and len(np.unique(values)) <= _FEW


def _are_codes(cells: Cells, numbers: np.ndarray, on_purpose: bool) -> bool:
    """Repeated numbers are codes if zero-padded, stored as text, or too long for a float."""
    if not len(numbers) or (numbers[:1000] % 1).any():
        return on_purpose and 0 < len(np.unique(numbers)) <= min(3 * _FEW, len(numbers) / 2)
    long = max(numbers.max(), -numbers.min()) >= 2**53
    padded = is_text(cells) and _any(cells.filter(pc.less(cells, "1")), r"^\s*0\d+\s*$")
    if not (long or padded or on_purpose) or (count := len(np.unique(numbers))) > len(numbers) / 2:
        return False
    return padded or on_purpose or count < sum(map(is_number, distinct(cells)[1]))


def _any(cells: Cells, pattern: str) -> bool:
    return pc.any(pc.match_substring_regex(cells, pattern), min_count=0).as_py()


def infer_levels(cells: Cells, column: Column, target: bool = False) -> tuple[str, ...]:
    codes, words = distinct(cells)
    counts: Counter[str] = Counter()
    for word, rows in zip(words, np.bincount(codes, minlength=len(words)).tolist(), strict=True):
        counts[word] += rows
    if pa.types.is_dictionary(cells.type):
        return tuple(sorted(counts.keys() - {"", *(column.blanks or ())}))
    blank = blank_words(column)
    levels = levels_among(Counter({word: n for word, n in counts.items() if word not in blank}))
    # NA is a value among codes such as EU and APAC, or where blanks are written another way.
    pairs = (re.fullmatch("[A-Z]{2}|APAC|EMEA", word) for word in levels - {"NO", "OK"})
    codes_only = all(map(str.isupper, levels)) and any(pairs)
    beside_blanks = not target and min(counts["NA"], counts[""]) > 2
    if column.blanks is None and counts["NA"] and (codes_only or beside_blanks):
        levels.add("NA")
    return tuple(sorted(levels))


def _with_marks(raw: RawTable, columns: Mapping[str, Column]) -> dict[str, Column]:
    """Give each column the decimal mark that it proves, or else the others' or that of training."""
    found = {name: _marks(raw.cells[name], column.decimal) for name, column in columns.items()}
    new = {shown for name, (shown, *_) in found.items() if shown != columns[name].decimal} - {None}
    proven = {shown for shown, *_ in found.values()} - {None}
    result = {}
    for name, (shown, marks, doubtful) in found.items():
        column = columns[name]
        mark = raw.options.decimal or shown or (next(iter(new)) if len(new) == 1 else None)
        usual = proven == {column.decimal} or marks <= {column.decimal, column.thousands}
        if doubtful and not mark and not usual:
            if new or column.decimal == "," or not _suits_points(raw.cells[name], marks, raw):
                doubt = "the mark could be a decimal one or could separate thousands"
                problem = f"In {raw.cite(doubtful, name)}, {doubt}."
                raise TableError(problem, ("decimal", "."), ("decimal", ","))
            mark = "."
        mark = mark or column.decimal
        thousands = next(iter((marks | {column.thousands}) - {mark, None}), None) if mark else None
        result[name] = replace(column, decimal=mark, thousands=thousands)
    return result


def _marks(cells: Cells, known: Mark | None) -> tuple[Any, set[Any], str | None]:
    """Give the decimal mark that the cells prove, the marks in them, and an ambiguous cell."""
    # Searching a column's bytes is far faster than matching each cell.
    texts = (bytes(chunk.buffers()[2] or b"") for chunk in pa.chunked_array(cells).chunks)
    if not any(b"." in text or b"," in text for text in texts):
        return None, set(), None
    for part in (cells[:1000], cells):
        marked = part.filter(pc.match_substring_regex(part, r"\d[.,]|[.,]\d"))
        doubt = pc.match_substring_regex(marked, AMBIGUOUS)
        doubtful, sure = marked.filter(doubt), marked.filter(pc.invert(doubt))[:_VOTES].to_pylist()
        if len(sure) == _VOTES or len(part) == len(cells):
            break
    votes = Counter(filter(None, map(_only_mark, sure)))
    shown = votes.most_common(1)[0][0] if votes else None
    if known and shown and votes[shown] <= sum(known in w for w in doubtful[:_FEW].to_pylist()):
        shown = known  # A slip or two overturn nothing.
    marks = {mark for mark in ".," if pc.any(pc.match_substring(marked, mark)).as_py()}
    return shown, marks, doubtful[0].as_py() if len(doubtful) else None


def _only_mark(word: str) -> str | None:
    """Give the one decimal mark with which an unambiguous cell is a number."""
    if BARE.fullmatch(word):
        return "."
    word = re.sub(r"(?<=\d)[^\d.,]+$", "", tidy(word).lstrip("("))
    marks = [mark for mark in ".," if not math.isnan(number(word, mark))]
    return marks[0] if len(marks) == 1 else None


def _suits_points(cells: Cells, marks: set[str], raw: RawTable) -> bool:
    if "," in marks:  # Where commas part the fields, "1,234" is a thousand.
        return raw.delimiter == ","
    # A program that writes 1.250 for a fraction would not write 980 beside it.
    grouped = _any(cells, r"\.\d\d0$") and _any(cells, r"^[1-9]\d\d$")
    return raw.delimiter != ";" and not grouped


def _with_date_formats(raw: RawTable, columns: Mapping[str, Column]) -> dict[str, Column]:
    """Learn from a date such as 31/01/2024 how to read 01/02/2024, and from 50 and 99 a century."""
    dates = {name: _year_last_dates(raw.cells[name]) for name in columns}
    votes = {name: Counter(map(_order, found.values())) for name, found in dates.items()}
    shown = {order for seen in votes.values() for order in _ORDERS if seen[order]}
    result, given = {}, raw.options.dates
    for name, seen in votes.items():
        column, examples = columns[name], {_order(p): word for word, p in dates[name].items()}
        best, other = sorted(_ORDERS, key=lambda order: -seen[order])
        order: Any = given or column.date_order or (best if seen[best] else None)
        word, fault = examples.get("either"), None
        if word and not order:
            dotted = dates[name][word][2] == "."  # With points, the day is usually first.
            order = min(shown) if len(shown) == 1 else "day-first" if dotted else None
            fault = None if order else "can be read in two ways"
        elif not given and order == other and seen[best] > max(2, seen[other]):
            word, fault = examples[best], f"is not {order}, as in training"
        if word and fault:
            problem = f"The date {raw.cite(word, name)} {fault}."
            raise TableError(problem, *(("dates", each) for each in _ORDERS))
        years = sorted({int(parts[4]) for parts in dates[name].values() if len(parts[4]) == 2})
        last_year = column.last_year or (_last_year(years) if years else None)
        result[name] = replace(column, date_order=order, last_year=last_year)
    return result


def _year_last_dates(cells: Cells) -> dict[str, re.Match[str]]:
    """Cut each into its parts. The first in the column comes last."""
    words = cells.unique()
    words = words.filter(pc.invert(pc.match_substring_regex(words, r"^\d{4}"))).to_pylist()
    return {w: parts for w in words[::-1] if (parts := YEAR_LAST.fullmatch(tidy(w)))}


def _order(parts: re.Match[str]) -> str | None:
    if not parts[3].isdecimal() or (first := int(parts[1])) == (second := int(parts[3])):
        return None
    return "either" if max(first, second) <= 12 else _ORDERS[first <= 12]


def _last_year(years: Sequence[int]) -> int:
    """Put two-digit years as close together as they go, and as late as they can have begun."""
    gaps = np.diff(years, prepend=years[-1] - 100)
    start, span, now = years[int(gaps.argmax())], 100 - int(gaps.max()), date.today().year
    latest = min(now + 5, now + 10 - span // 2)
    return latest - (latest - start) % 100 + (span + 99) // 2
