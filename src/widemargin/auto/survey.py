"""Decide what each column is, and which are of no use. The target plays no part in this."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from widemargin.auto.columns import Column, level_of, name_of
from widemargin.auto.frames import require_distinct

_FEW_LEVELS, _MOST_LEVELS = 32, 2000
_SENTENCE = 4  # words
_KEY = re.compile(r"(^|[\W_])(?i:id|uuid)$|[a-z](Id|ID)$|^(?i:id)[\W_]")
_SERIAL = re.compile(r"(?i)(^|[\W_])(number|no|nr|index|row|unnamed)($|[\W_])")
_TIME = re.compile(r"(?i)^[tx]$|time|year|month|week|day|hour|minute|second|period|step|\bage\b")


def survey(frame: pd.DataFrame, drop: Collection[str], keep: Collection[str]) -> list[Column]:
    """Describe every column. Those in `drop` are set aside, and those in `keep` are not."""
    require_distinct(frame)
    columns = []
    for label, cells in frame.items():
        column = _described(name_of(label), cells)
        if column.name in drop:
            column = replace(column, set_aside="dropped")
        elif column.name in keep:
            column = replace(column, set_aside=None)
        columns.append(replace(column, levels=()) if column.set_aside else column)
    if all(column.set_aside for column in columns):
        # With nothing else to go on, a column that counts 1, 2, 3 is the variable itself.
        counts = [c.set_aside == "identifier" and c.kind == "number" for c in columns]
        if not any(counts):
            reasons = ", ".join(f"{c.name!r} ({c.set_aside})" for c in columns[:10])
            raise ValueError(f"No column is left to learn from. These are set aside: {reasons}.")
        columns[counts.index(True)] = replace(columns[counts.index(True)], set_aside=None)
    return columns


def _described(name: str, cells: pd.Series) -> Column:
    known = cells.dropna()
    if cells.dtype.kind == "M":
        column = Column(name, "date", len(cells) - len(known), known.nunique())
    elif cells.dtype.kind in "iufb":
        column = Column(name, "number", len(cells) - len(known), known.nunique())
        column = replace(column, set_aside="identifier") if _numbers_rows(column, known) else column
    else:
        column = _text(name, cells)
    # One value beside blanks tells rows apart, as a tick box does, unless it is in only one row.
    if column.distinct == 0 or (column.distinct == 1 and column.missing in (0, len(cells) - 1)):
        return replace(column, set_aside="constant" if column.distinct else "empty")
    return column


def _numbers_rows(column: Column, known: pd.Series) -> bool:
    """Tell whether whole numbers only name their rows. In a sorted file they leak the target."""
    if column.distinct < 10 or ((values := known.to_numpy(float)) != np.rint(values)).any():
        return False
    if _KEY.search(column.name) and column.distinct > len(values) / 2:
        return True
    counts_up = np.mean(np.diff(values) == 1) > 0.9 and not _TIME.search(column.name)
    from_start = values[0] in (0, 1) and column.distinct == len(values)
    return bool(counts_up and (from_start or _SERIAL.search(column.name)))


def _text(name: str, cells: pd.Series) -> Column:
    counts = cells.value_counts()
    counts = counts[counts > 0].rename(level_of).groupby(level=0).sum().drop("", errors="ignore")
    filled, distinct, reason = int(counts.sum()), len(counts), None
    sentences = distinct and np.mean([len(level.split()) for level in counts.index]) >= _SENTENCE
    if sentences and distinct >= 5 and (counts == 1).mean() >= 0.5:
        reason = "free text"
    elif distinct >= 10 and distinct > filled / 2:
        reason = "free text" if sentences else "identifier"
    if distinct > _FEW_LEVELS:  # Among so many, a value that occurs once teaches nothing.
        counts = counts[counts > 1].nlargest(_MOST_LEVELS)
    levels = tuple(sorted(counts.index))
    return Column(name, "category", len(cells) - filled, distinct, reason, levels)
