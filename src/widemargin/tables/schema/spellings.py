"""Tell when two spellings are one category."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

_SLIP_RATIO = 10
_TYPESET = str.maketrans("‘’“”–—", "''\"\"--")
_WHOLE = re.compile(r"\+?(-?\d+)(?:\.0+|,00?)?")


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
    if labels is None or pd.api.types.infer_dtype(labels.ravel()) != "string":
        return labels
    counts, known = Counter(labels.ravel().tolist()), [c for c in classes if isinstance(c, str)]
    rarest_first = [word for word, _ in reversed(counts.most_common())]
    usual = {canonical(word): word for word in [*rarest_first, *known]}
    meant = {word: word if word in known else usual[canonical(word)] for word in counts}
    words = np.array([meant[word] for word in labels.ravel().tolist()], object)
    return words.astype(str if labels.dtype.kind == "U" else labels.dtype).reshape(labels.shape)
