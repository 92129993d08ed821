"""Decide which columns are of no use. The target plays no part in this."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from widemargin.arrays import Array
from widemargin.tables.reading import Table
from widemargin.tables.schema import Column

_FEW_LEVELS, _MOST_LEVELS = 32, 2000
_SENTENCE = 4  # words
_KEY = re.compile(r"(^|[\W_])(?i:id|uuid)$|[a-z](Id|ID)$|^(?i:id)[\W_]")
_SERIAL = re.compile(r"(?i)(^|[\W_])(number|no|nr|index|row|unnamed)($|[\W_])")
_TIME = re.compile(r"(?i)^[tx]$|time|year|month|week|day|hour|minute|second|period|step|\bage\b")
_NUMBERED = re.compile(r"column \d+")  # The reader's name for a column that has none.
# What pandas, polars and R call a frame's index once it has become a column.
_INDEX = re.compile(
    r"(?i)|unnamed: [\d.]+|index|idx|level_\d|__index_level_\d__|row[ _.]?(names?|nr)|\.\.\.\d"
)


def select_columns(
    table: Table, drop: Collection[str], keep: Collection[str], typed: Collection[str] = ()
) -> list[Column]:
    """Describe every column. Those in `drop` are set aside, and those in `keep` are not.

    Those that the user has `typed` are not taken for identifiers or free text.
    """
    headed = any(not _NUMBERED.fullmatch(name) for name in table.names)
    columns = []
    for name, read in table.schema.items():
        column = _described(read, table.values[name], headed)
        if name in keep or (name in typed and column.distinct > 1):
            column = replace(column, set_aside=None)
        elif read.set_aside:
            column = replace(column, set_aside=read.set_aside)
        if name in drop:
            column = replace(column, set_aside="dropped")
        columns.append(replace(column, levels=()) if column.set_aside else column)
    if all(column.set_aside for column in columns):
        # With nothing else to go on, a column that counts 1, 2, 3 is the variable itself.
        counts = [c.set_aside == "identifier" and c.kind == "number" for c in columns]
        if not any(counts):
            reasons = ", ".join(f"{c.name!r} ({c.set_aside})" for c in columns[:10])
            raise ValueError(f"No column is left to learn from. These are set aside: {reasons}.")
        columns[counts.index(True)] = replace(columns[counts.index(True)], set_aside=None)
    return columns


def _described(column: Column, values: Array | pd.Categorical, headed: bool) -> Column:
    if isinstance(values, pd.Categorical):
        column = _with_levels(column, values)
    else:
        known = values[~np.isnan(values)]
        column = replace(column, missing=len(values) - len(known), distinct=len(pd.unique(known)))
        if column.kind == "number" and _numbers_rows(column, known, headed):
            column = replace(column, set_aside="identifier")
    # One value beside blanks tells rows apart, as a tick box does, unless it is in only one row.
    if column.distinct == 0 or (column.distinct == 1 and column.missing in (0, len(values) - 1)):
        return replace(column, set_aside="constant" if column.distinct else "empty")
    return column


def _numbers_rows(column: Column, values: Array, headed: bool) -> bool:
    """Tell whether whole numbers only name their rows. In a sorted file they leak the target."""
    if column.distinct < 10 or (values != np.rint(values)).any():
        return False
    name, unique = column.name, column.distinct == len(values)
    if _KEY.search(name) and column.distinct > len(values) / 2:
        return True
    # An index may have been shuffled, sampled, or repeated by joining frames.
    if _INDEX.fullmatch(name) or (headed and _NUMBERED.fullmatch(name)):
        return column.distinct > len(values) / 5 and values.min() >= 0
    if name == "column 1" and unique and values.min() in (0, 1) and np.ptp(values) < len(values):
        return True
    counts_up = np.mean(np.diff(values) == 1) > 0.9 and not _TIME.search(name)
    return bool(counts_up and ((values[0] in (0, 1) and unique) or _SERIAL.search(name)))


def _with_levels(column: Column, values: pd.Categorical) -> Column:
    counts = values.value_counts()
    counts = counts[counts > 0].set_axis(values.categories[counts > 0]).sort_index()
    filled, distinct, reason = int(counts.sum()), len(counts), None
    sentences = distinct and np.mean([len(level.split()) for level in counts.index]) >= _SENTENCE
    if sentences and distinct >= 5 and (counts == 1).mean() >= 0.5:
        reason = "free text"
    elif distinct >= 10 and distinct > filled / 2:
        reason = "free text" if sentences else "identifier"
    if distinct > _FEW_LEVELS:  # Among so many, a value that occurs once teaches nothing.
        counts = counts[counts > 1].nlargest(_MOST_LEVELS)
    levels, missing = tuple(sorted(counts.index)), len(values) - filled
    return replace(column, missing=missing, distinct=distinct, set_aside=reason, levels=levels)
