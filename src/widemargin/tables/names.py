"""Name columns, and match names and categories that were typed a little differently."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from decimal import Decimal
from numbers import Number
from typing import Any

from widemargin.tables.options import TableError

_MOST_LISTED = 12
_SLIP_RATIO = 10
_TYPESET = str.maketrans("‘’“”–—", "''\"\"--")
_WHOLE = re.compile(r"\+?(-?\d+)(?:\.0+|,00?)?")


def unique_names(header: Iterable[str]) -> list[str]:
    """Give a blank name its position, as in "column 3", and a repeated one a count: "age (2)"."""
    counts: dict[str, int] = {}
    for position, cell in enumerate(header, 1):
        name = stem = cell or f"column {position}"
        while name in counts:
            counts[stem] += 1
            name = f"{stem} ({counts[stem]})"
        counts[name] = 1
    return list(counts)


def loosely(name: str) -> str:
    """Reduce a name so that "Body Mass", "body_mass" and "BodyMass" are the same."""
    return re.sub(r"[\s_]|(?<=\D)[.-](?=\w)", "", unicodedata.normalize("NFKC", name).casefold())


def match(wanted: Iterable[str], names: Sequence[str]) -> dict[str, str]:
    """Pair each wanted name with its own among `names`, or with the only loose match left."""
    wanted, present = list(wanted), set(names)
    pairs = {name: name for name in wanted if name in present}
    spare: dict[str, list[str]] = {}
    for name in present - pairs.keys() if len(pairs) < len(wanted) else ():
        spare.setdefault(loosely(name), []).append(name)
    for name in wanted:
        if name not in pairs and len(spare.get(loosely(name), ())) == 1:
            pairs[name] = spare.pop(loosely(name))[0]
    return pairs


def find(wanted: str | int, names: Sequence[str], source: str, noun: str = "column") -> str:
    """Choose by name or else by position from 1. The error suggests the nearest name."""
    if isinstance(wanted, str) and (pairs := match([wanted], names)):
        return pairs[wanted]
    if re.fullmatch(r"-?\d{1,9}", str(wanted)):
        if 1 <= int(wanted) <= len(names):
            return names[int(wanted) - 1]
        raise TableError(f"{source} has no {noun} {wanted}: they count from 1 to {len(names)}.")
    advice = suggestion(str(wanted), names) or f" It has {listed(names)}."
    raise TableError(f"{source} has no {noun} {wanted!r}.{advice}")


def missing_columns(wanted: Iterable[str], names: Sequence[str], source: str) -> str:
    pairs = match(wanted, names)
    absent = [name for name in wanted if name not in pairs]
    advice = suggestion(absent[0], list(set(names).difference(pairs.values())))
    return f"{source} lacks the column{'s' * (len(absent) > 1)} {listed(absent)}.{advice}"


def suggestion(wanted: str, names: Sequence[str]) -> str:
    by_key = {loosely(name): name for name in names}
    near = difflib.get_close_matches(loosely(wanted), by_key, n=1)
    near = near or [key for key in by_key if loosely(wanted) in key]
    return f" Did you mean {by_key[near[0]]!r}?" if near else ""


def listed(items: Sequence[object]) -> str:
    """List the first few. `repr` keeps a file's control characters off the terminal."""
    rest = len(items) - _MOST_LISTED
    return ", ".join(map(repr, items[:_MOST_LISTED])) + (f" and {rest:,} more" if rest > 0 else "")


def name_of(label: object) -> str:
    return str(label).strip()


def names_of(labels: Any) -> set[str]:
    """Accept one column's label, or several."""
    return set(map(name_of, [labels] if isinstance(labels, str | Number) else labels))


def canonical(word: str) -> str:
    """Make 1, +1 and 1.0 the same, and True and TRUE. 007 and 7 stay apart."""
    if whole := _WHOLE.fullmatch(word):
        return whole[1]
    return word.lower() if word.lower() in ("true", "false", "yes", "no") else word


def plainly(word: str) -> str:
    """Make "Male", "male." and "ＭＡＬＥ" the same, though not "A" and "a"."""
    if len(word) < 2:
        return word
    word = unicodedata.normalize("NFKC", word).casefold().translate(_TYPESET)
    return " ".join(word.split()).removesuffix(".")


def by_value(word: str) -> Hashable:
    """Make 007 and 7 the same, as a spreadsheet or pandas does."""
    return Decimal(word) if re.fullmatch(r"-?\d+(\.\d+)?", word := canonical(word)) else word


def levels_among(counts: Counter[str]) -> set[str]:
    """Give each category's usual spelling. Another is a slip if it is ten times rarer.

    Where two spellings are both established, as AA and Aa may be, a third is no slip either.
    """
    rows: Counter[str] = Counter()
    for alike in _grouped((word for word, _ in counts.most_common()), canonical).values():
        rows[alike[0]] = sum(map(counts.__getitem__, alike))
    levels = set(rows)
    if max(rows.values(), default=0) >= _SLIP_RATIO:
        for first, *others in _grouped((word for word, _ in rows.most_common()), plainly).values():
            if others and rows[first] >= _SLIP_RATIO * rows[others[0]]:
                levels.difference_update(others)
    return levels


def respellings(
    words: Iterable[str],
    levels: Collection[str],
    keys: Sequence[Callable[[str], Hashable]] = (canonical, plainly, by_value),
) -> dict[str, str]:
    """Map each word that is not a level to the only one that is like it, if there is one."""
    left = set(words).difference(levels)
    found: dict[str, str] = {}
    for key in keys:
        alike = _grouped(levels, key) if left else {}
        found |= {word: alike[key(word)][0] for word in left if len(alike.get(key(word), ())) == 1}
        left -= found.keys()
    return found


def _grouped(words: Iterable[str], key: Callable[[str], Hashable]) -> dict[Hashable, list[str]]:
    groups: dict[Hashable, list[str]] = {}
    for word in words:
        groups.setdefault(key(word), []).append(word)
    return groups


def spelt_alike(labels: Any, classes: Iterable[Any] = ()) -> Any:
    """Give True and TRUE, or 1 and +1, one spelling: a known class's, or else the commonest."""
    if labels is None or not all(isinstance(label, str) for label in labels.flat):
        return labels
    counts, known = Counter(labels.ravel().tolist()), [c for c in classes if isinstance(c, str)]
    rarest_first = [word for word, _ in reversed(counts.most_common())]
    usual = {canonical(word): word for word in [*rarest_first, *known]}
    meant = {word: word if word in known else usual[canonical(word)] for word in counts}
    words = labels.astype(object)
    words.flat[:] = [meant[word] for word in words.flat]
    return words.astype(str if labels.dtype.kind == "U" else labels.dtype)
