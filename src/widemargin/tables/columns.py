"""Give each column its kind and its values."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, count, islice
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from widemargin.tables import cells as cell
from widemargin.tables.formats import Cells
from widemargin.tables.layout import shown_mark
from widemargin.tables.names import listed
from widemargin.tables.options import Kind, ReadOptions, TableError

_ODD_SHARE = 0.05  # With more words than this among its numbers, a column is text.
_SLIP_RATIO = 10
_PIECE, _SAMPLE = 1 << 15, 60  # characters, cells
_SERIAL_EPOCH = pd.Timestamp("1899-12-30")  # Spreadsheets count days from here.
_JSON = msgspec.json.Decoder(list[float])
# 12A may be a code, so a unit that starts with a capital needs a space before it.
_MEASURE = re.compile(r"[+-]?\d[\d.,]*+((?: [^\W\d_]| ?[a-zµμ°])[^\s\d]{0,9})")
_THREE_DIGITS = re.compile(r"[.,]\d{3}")


def words_of(cells: Cells) -> Iterator[str]:
    if isinstance(cells, str):
        return chain.from_iterable(piece.split("\0") for piece in _pieces(cells))
    return map(cell.spelt, cells.tolist())


def _pieces(cells: str) -> Iterator[str]:
    """Cut a column between cells, so that what is made of each piece stays in the cache."""
    start = 0
    while start < len(cells):
        end = cells.index("\0", min(start + _PIECE, len(cells) - 1))
        yield cells[start:end]
        start = end + 1


def distinct(cells: Cells) -> tuple[np.ndarray, list[str]]:
    """List the different cells, tidied, and say which of them each row has."""
    places: dict[str, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(places.__getitem__, words_of(cells)), np.intp)
    return codes, [cell.tidy(word) for word in places]


def respellings(
    codes: np.ndarray, words: list[str], levels: Collection[str] | None = None
) -> dict[str, str]:
    """Map a slip such as "male." to "Male": a known level, or a spelling ten times as common.

    Where two spellings are both established, as AA and Aa may be, a third is no slip either.
    """
    counts: Counter[str] = Counter()
    for word, rows in zip(words, np.bincount(codes, minlength=len(words)).tolist(), strict=True):
        counts[word] += rows
    if levels is None and max(counts.values(), default=0) < _SLIP_RATIO:
        return {}
    spellings: dict[str, list[str]] = {}
    for word in counts.keys() | (known := set(levels or ())):
        spellings.setdefault(cell.plainly(word), []).append(word)
    slips: dict[str, str] = {}
    for alike in sorted(sorted(alike) for alike in spellings.values() if len(alike) > 1):
        rare = max(counts[word] for word in alike) / _SLIP_RATIO
        meant = [w for w in alike if (counts[w] > rare if levels is None else w in known)]
        if len(meant) == 1:
            slips |= {word: meant[0] for word in alike if word != meant[0]}
    return slips


@dataclass
class Typist:
    """Types the columns of one file. What one chunk shows about it holds for the next."""

    source: str
    options: ReadOptions
    delimiter: str | None
    levels: Mapping[str, Collection[str]] = field(default_factory=dict)
    expects_commas: bool = False
    """Whether the training file had decimal commas, so that neither mark can be assumed."""
    marks: dict[str, str] = field(default_factory=dict)
    day_first: bool | None = None

    def __post_init__(self) -> None:
        self.missing = cell.MISSING
        if self.options.missing is not None:
            self.missing = frozenset({"", *map(cell.tidy, self.options.missing.split(","))})
        self.blank = self.missing | cell.MISSING | cell.NO_NUMBER
        self._nans = {pad + word: "nan" for word in self.blank for pad in ("", " ")}
        self.proven: set[str] = set()
        if self.options.dates:
            self.day_first = self.options.dates == "day-first"

    def typed(
        self, columns: Mapping[str, Cells], lines: np.ndarray, forced: Mapping[str, Kind]
    ) -> tuple[pd.DataFrame, dict[str, Kind], list[str]]:
        """Return the values, each column's kind, and what a user should know about them."""
        units = {n: self._unit(c) for n, c in columns.items() if forced.get(n) != "text"}
        as_typed = columns
        columns = {name: _without(units.get(name), cells) for name, cells in columns.items()}
        kinds = {name: forced.get(name) or self._likely(cells) for name, cells in columns.items()}
        numeric = {n: c for n, c in columns.items() if kinds[n] == "number" and isinstance(c, str)}
        marks = self._marks(numeric, lines)
        self._order_dates({n: c for n, c in columns.items() if kinds[n] == "date"}, lines)
        notes = ["Numbers have decimal commas."] if "," in marks.values() else []
        values = {}
        for name, cells in columns.items():
            if kinds[name] == "number":
                values[name], odd = self._numbers(cells, marks.get(name, "."))
            elif kinds[name] == "date":
                values[name], odd = self._each(cells, self._dates)
            if kinds[name] != "text":
                words = list(words_of(cells)) if len(odd) else []
                strays = [cell.tidy(words[row]) for row in odd]
                good = values[name][~pd.isna(values[name])]
                if strays and name not in forced and _outweigh(strays, good):
                    kinds[name] = "text"
                else:
                    notes += self._blanked(name, kinds[name], strays, lines[odd], len(good))
            if kinds[name] == "text":
                values[name], slips = self._text(as_typed[name], self.levels.get(name))
                notes += [f"In {name!r}, took {a!r} for {b!r}." for a, b in [*slips.items()][:3]]
            elif unit := units.get(name):
                notes.append(f"In {name!r}, took {unit!r} for the unit of the numbers.")
        return pd.DataFrame(values, index=pd.RangeIndex(len(lines)), copy=False), kinds, notes

    def _blanked(
        self, name: str, kind: Kind, strays: list[str], lines: np.ndarray, good: int
    ) -> list[str]:
        """Report the cells that could not be read, or refuse a column that has little else."""
        examples = list(dict.fromkeys(strays))[:3]
        what = f"{listed(examples)} (line {listed(lines.tolist())})"
        if name not in self.proven and len(examples) > 1 and len(strays) > 2 * good:
            raise TableError(f"Column {name!r} of {self.source} should hold {kind}s, not {what}.")
        if good:
            self.proven.add(name)
        return [f"In {name!r}, took as missing what is not a {kind}: {what}."] if strays else []

    def _likely(self, cells: Cells) -> Kind:
        if not isinstance(cells, str):
            return "number"
        filled = self._filled(_spread_sample(cells)) or self._filled(words_of(cells))
        if not filled:
            return "number" if set(map(cell.tidy, words_of(cells))) <= self.missing else "text"
        if 2 * sum(map(cell.is_number, filled)) >= len(filled):
            return "number"
        return "date" if 2 * sum(map(cell.is_date, filled)) >= len(filled) else "text"

    def _unit(self, cells: Cells) -> str | None:
        """Find the one unit that follows all of a column's numbers, as in 39.1 mm."""
        if not (isinstance(cells, str) and _MEASURE.search(cells, 0, 1000)):
            return None
        found = map(_MEASURE.fullmatch, self._filled(_spread_sample(cells)))
        units = {measure and measure[1].strip() for measure in found}
        return units.pop() if len(units) == 1 else None

    def _filled(self, words: Iterable[str]) -> list[str]:
        return list(islice((w for w in map(cell.tidy, words) if w not in self.blank), _SAMPLE))

    def _text(self, cells: Cells, levels: Collection[str] | None) -> tuple[Any, dict[str, str]]:
        codes, words = distinct(cells)
        missing = self.missing.difference(levels or ())
        words = ["" if word in missing else word for word in words]
        slips = respellings(codes, words, levels)
        values = np.array([slips.get(word, word) or np.nan for word in words], dtype=object)
        places, categories = pd.factorize(values)
        return pd.Categorical.from_codes(places[codes], pd.Index(categories, dtype=object)), slips

    def _marks(self, numeric: Mapping[str, str], lines: np.ndarray) -> dict[str, str]:
        """Give each column the decimal mark that it shows, or else the one that the others do."""
        if self.options.decimal:
            self.marks = dict.fromkeys(numeric, self.options.decimal)
            return self.marks
        marked = {name: cells for name, cells in numeric.items() if "," in cells or "." in cells}
        doubtful = [name for name, cells in marked.items() if self._doubtful(cells)]
        if not doubtful and "," not in self.marks.values():
            self.marks = dict.fromkeys(marked, ".") | self.marks
            return {}
        for name in marked.keys() - self.marks.keys():
            if mark := shown_mark(words_of(marked[name])):
                self.marks[name] = mark
        shown = set(self.marks.values())
        for name in marked.keys() - self.marks.keys():
            # In a workbook, 1.234 may be a stored number beside text that has decimal commas.
            if len(shown) == 1 and (self.delimiter or shown == {"."} or "." not in marked[name]):
                self.marks[name] = min(shown)
            elif (
                self.delimiter == "," and "," in marked[name] and not (shown or self.expects_commas)
            ):
                self.marks[name] = "."  # Where commas part the fields, "1,234" is a thousand.
            elif name in doubtful or shown:
                for line, word in zip(lines, words_of(marked[name]), strict=True):
                    if _THREE_DIGITS.search(word) and cell.is_number(cell.tidy(word)):
                        raise TableError(
                            f"In {word!r} (line {line} of {self.source}, column {name!r}), the "
                            "mark could be a decimal one or could separate thousands. Give the "
                            "decimal mark: --decimal . or --decimal ,"
                        )
        return self.marks

    def _doubtful(self, cells: str) -> bool:
        if "," in cells or self.delimiter == ";" or (self.delimiter and self.expects_commas):
            return True
        # A program that writes 1.250 for a fraction would not write 980 beside it.
        start = cells[: 1 << 16]
        return bool(re.search(r"\.\d\d0\0", start) and re.search(r"(?:^|\0)[1-9]\d\d\0", start))

    def _numbers(self, cells: Cells, mark: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the values, and the rows that hold something else than a number or a blank."""
        values = self._plain_numbers(cells, mark)
        odd = np.zeros(0, dtype=np.intp)
        if values is None:
            values, odd = self._each(cells, lambda words: [self._number(w, mark) for w in words])
        infinite = np.flatnonzero(np.isinf(values))
        values[infinite] = np.nan
        return values, np.union1d(odd, infinite)

    def _plain_numbers(self, cells: Cells, mark: str) -> np.ndarray | None:
        """Take the short way, ten times faster, where `float` reads every cell as we would."""
        if self.options.missing is not None:
            return None
        if not isinstance(cells, str):
            return cells.astype(np.float64)
        if "_" in cells or {".": ",", ",": "."}[mark] in cells:
            return None
        try:
            return np.concatenate([np.zeros(0), *map(self._floats, _pieces(cells))])
        except ValueError:
            return None

    def _floats(self, piece: str) -> np.ndarray:
        piece = piece.replace(",", ".")
        with suppress(msgspec.DecodeError):  # As exact as `float`, and three times as fast.
            if numbers := _JSON.decode("[" + piece.replace("\0", ",") + "]"):
                return np.fromiter(numbers, np.float64, len(numbers))
        words = piece.split("\0")
        return np.array(list(map(self._nans.get, words, words, strict=True)), np.float64)

    def _number(self, word: str, mark: str) -> float:
        value = cell.number(word, mark)
        if math.isnan(value) and not self.options.decimal:
            return cell.number(word, "," if mark == "." else ".")  # A 2,5 typed among 1.5 and 3.5.
        return value

    def _each(
        self, cells: Cells, read: Callable[[list[str]], object]
    ) -> tuple[np.ndarray, np.ndarray]:
        codes, words = distinct(cells)
        words = ["" if word in self.blank else word for word in words]
        values = np.asarray(read(words))
        odd = pd.isna(values) & np.array(list(map(bool, words)), dtype=bool)
        return values[codes], np.flatnonzero(odd[codes])

    def _order_dates(self, columns: Mapping[str, Cells], lines: np.ndarray) -> None:
        """Learn from a date such as 31/01/2024 how to read 01/02/2024."""
        unsettled = None
        for name, cells in columns.items() if self.day_first is None else ():
            codes, words = distinct(cells)
            for code, word in enumerate(words):
                if date := cell.YEAR_LAST.fullmatch(word):
                    first, second = int(date[1]), int(date[3])
                    if (first > 12) != (second > 12):
                        self.day_first = first > 12
                        return
                    if first != second and date[2] != ".":  # With dots, the day is first.
                        unsettled = unsettled or (word, lines[np.argmax(codes == code)], name)
        if unsettled:
            word, line, name = unsettled
            raise TableError(
                f"The date {word!r} (line {line} of {self.source}, column {name!r}) can be read "
                "in two ways. Say which with --dates day-first or --dates month-first."
            )

    def _dates(self, words: list[str]) -> np.ndarray:
        plain = [self._year_first(word) for word in words]
        dates = pd.to_datetime(plain, format="mixed", errors="coerce", utc=True)
        return dates.tz_localize(None).to_numpy("datetime64[us]")

    def _year_first(self, word: str) -> str:
        if date := cell.YEAR_LAST.fullmatch(word):
            first, _, second, year, time = date.groups()
            day, month = (second, first) if self.day_first is False else (first, second)
            if len(year) == 2:
                year = ("19" if year >= "69" else "20") + year
            return f"{year}-{month:0>2}-{day:0>2}{time}" if int(month) <= 12 else ""
        if re.fullmatch(r"\d{5}(\.\d+)?", word):
            return str((_SERIAL_EPOCH + pd.Timedelta(days=float(word))).round("s"))
        return word if cell.is_date(word) else ""


def _without(unit: str | None, cells: Cells) -> Cells:
    return re.sub(rf"(?<=\d)\s?{re.escape(unit)}\s*\0", "\0", str(cells)) if unit else cells


def _spread_sample(cells: str) -> list[str]:
    """Take cells from all through a column, without splitting the whole of a long one."""
    if len(cells) < 2 * _PIECE:
        words = list(words_of(cells))
        return words[:: len(words) // _SAMPLE + 1]
    starts = (cells.rfind("\0", 0, at) + 1 for at in range(0, len(cells), len(cells) // _SAMPLE))
    return [cells[start : cells.index("\0", start)] for start in starts]


def _outweigh(strays: list[str], good: np.ndarray) -> bool:
    """Tell whether the words among a column's numbers are values too, as in 2, 4, more."""
    strays = [word for word in strays if word.lower().lstrip("+-") not in ("inf", "infinity")]
    many = len(strays) > max(_ODD_SHARE * len(good), len(good) >= 4)
    if len(np.unique(good)) <= 10:
        return many or len(set(strays)) < len(strays)
    return many and len(set(strays)) > 3  # Fewer are ways to say "unknown".
