"""What one cell says: nothing, a number, a date or text."""

import math
import re
import unicodedata

MISSING = frozenset(
    {"", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", r"\N"}
    | {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
)
# Among words these may be words. Among numbers or dates they can only mean that there is none.
NO_NUMBER = frozenset({"None", "none", "na", "NaT", "-", "--", "–", "—", "."})

_INVISIBLE = str.maketrans("\xa0\u202f", "  ", "\ufeff\u200b")
_TYPESET = str.maketrans("‘’“”–—", "''\"\"--")
_CURRENCY = "[$€£¥₹]"
_AMOUNT = re.compile(
    rf"([+-]?){_CURRENCY}? ?([+-]?[\d.,][\d.,' ]*?)([eE][+-]?\d+)? ?(%?){_CURRENCY}?"
)
_DIGITS = {
    mark: re.compile(
        rf"[+-]?(?:\d*|[1-9]\d{{0,2}}(?:[{other}' ]\d{{3}})+|[1-9]\d?(?:{other}\d\d)+,\d{{3}})"
        rf"(?:[{mark}]\d*)?"
    )
    for mark, other in ((".", ","), (",", r"\."))
}
_TRUTH = {"true": 1.0, "false": 0.0}

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"(?:[T, ]+\d\d?:\d\d.*)?"
# Whether the day or the month comes first in these, only the whole column can tell.
YEAR_LAST = re.compile(rf"(\d\d?)([/.-])(\d\d?)\2(\d{{4}}|\d\d)({_TIME})")
_PLAIN_DATE = re.compile(
    rf"(?:\d{{4}}([/.-])\d\d?\1\d\d?|"
    rf"\d\d?[ -]{_MONTH}[ -]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}){_TIME}",
    re.IGNORECASE,
)


def tidy(cell: str) -> str:
    """Remove the differences that nobody can see: padding, and how an accent is stored."""
    if cell.isascii():
        return cell.strip()
    return unicodedata.normalize("NFC", cell).translate(_INVISIBLE).strip()


def plainly(word: str) -> str:
    """Reduce a word so that "Yes", "yes." and "ＹＥＳ" are the same, though not "A" and "a"."""
    if len(word) < 2:
        return word
    word = unicodedata.normalize("NFKC", word).casefold().translate(_TYPESET)
    return " ".join(word.split()).removesuffix(".")


def number(cell: str, mark: str) -> float:
    """Read a tidy cell such as 1,234.5, $12, 5% or TRUE with this decimal mark. NaN if it fails."""
    if not cell.isascii():
        cell = "".join(map(_narrow, cell))
    if cell.endswith("-") or (cell.startswith("(") and cell.endswith(")")):
        cell = "-" + cell[:-1].removeprefix("(")  # An accountant's negative number.
    amount = _AMOUNT.fullmatch(cell) if len(cell) < 400 else None
    if not amount or not _DIGITS[mark].fullmatch(amount[2]):
        return _TRUTH.get(cell.lower(), math.nan)
    sign, digits, exponent, percent = amount.groups("")
    digits = re.sub(rf"[^\d+\-{mark}]", "", digits).replace(",", ".")
    try:
        return float(sign + digits + exponent + ("e-2" if percent else ""))
    except ValueError:
        return math.nan


def _narrow(character: str) -> str:
    # NFKC on every character would also turn 10² into 102.
    if "！" <= character <= "～":
        return unicodedata.normalize("NFKC", character)
    return {"−": "-", "’": "'", "\u2009": " "}.get(character, character)


def is_number(cell: str) -> bool:
    return not (math.isnan(number(cell, ".")) and math.isnan(number(cell, ",")))


def is_date(cell: str) -> bool:
    return bool(_PLAIN_DATE.fullmatch(cell) or YEAR_LAST.fullmatch(cell))


def spelt(value: object, mark: str = ".") -> str:
    """Spell a value from a workbook or a Parquet file as it would be typed."""
    if value is None or value != value:
        return ""
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", mark)
    return str(value).replace("\0", "")
