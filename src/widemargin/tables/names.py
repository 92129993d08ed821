"""Name columns, and find them again by a name that was typed a little differently."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from widemargin.tables.options import TableError

_MOST_LISTED = 12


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
    return {name_of(label) for label in ([labels] if np.isscalar(labels) else labels)}
