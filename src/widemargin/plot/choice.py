"""Choose the columns to draw."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from widemargin.arrays import Array
from widemargin.plot.plane import MOST_LEVELS, MOST_POINTS
from widemargin.plot.table import Table, is_date, is_number

_SHORTLIST, _PROBES = 16, 100  # columns whose influence on a model is measured, and rows to do so


def chosen_columns(
    table: Table, wanted: Any, groups: Array, output: Callable[[Any], Array] | None = None
) -> list[int]:
    """Take the `wanted` columns, or else the two that matter most to `output` or to `groups`."""
    if wanted is not None:
        columns = [table.position(c) for c in ([wanted] if np.isscalar(wanted) else wanted)]
        if not 0 < len(set(columns)) == len(columns) <= 2:
            raise ValueError(f"columns must name one or two different columns, not {wanted!r}.")
        return columns
    if table.width <= 2:
        return list(range(table.width))
    rows = table.shuffled[:MOST_POINTS]
    sample = table.sample(rows)
    merit = _ties(sample, groups[rows]).nlargest(_SHORTLIST)
    sample = sample[merit.index]
    if output is not None:
        merit[:] = _influences(table, merit.index.tolist(), output)
    # A measurement makes a better axis than a flag or a word, and a copy of the first adds nothing.
    merit = (merit + 1e-9) * [_fineness(sample[column]) for column in sample]
    first = merit.idxmax()
    if is_number(sample[first]):
        likeness = _numbers(sample).corr()[first]
        merit *= 1.01 - likeness.reindex(merit.index).fillna(0) ** 2
    return sorted([int(first), int(merit.drop(first).idxmax())])


def _ties(sample: pd.DataFrame, groups: Array) -> pd.Series:
    """Give the share of each column's variance that lies between the groups, or −1 if no use."""
    numbers = _numbers(sample)
    # Ranks keep an outlier from deciding.
    between, total = _variances(numbers.rank(), groups)
    ties = (between / total).reindex(sample.columns)
    for column, values in sample.drop(columns=numbers.columns).items():
        if is_date(values):
            parts = values.rank().to_frame()
        elif values.nunique() <= MOST_LEVELS:
            parts = pd.get_dummies(values, dtype=float).mask(values.isna(), axis=0)
        else:
            continue
        between, total = (each.sum() for each in _variances(parts, groups))
        ties[column] = between / total if total else np.nan
    return ties.fillna(-1)


def _numbers(sample: pd.DataFrame) -> pd.DataFrame:
    return sample.loc[:, [*map(is_number, sample.dtypes)]].astype(float)


def _variances(parts: pd.DataFrame, groups: Array) -> tuple[pd.Series, pd.Series]:
    """Give each column's sum of squares between the groups, and in all. Blanks do not count."""
    centred = parts - parts.mean()
    grouped = centred.groupby(groups)
    return (grouped.sum() ** 2 / grouped.count()).sum(), (centred**2).sum()


def _influences(table: Table, columns: list[int], output: Callable[[Any], Array]) -> list[float]:
    """Measure how far the output moves when rows swap their values in one column."""
    rows = table.shuffled[:_PROBES]
    before = output(table.rows(rows))

    def influence(column: int) -> float:
        swapped = table.column(column).iloc[np.roll(rows, 1)]
        after = output(table.rows(rows, {column: swapped.array}))
        return float(np.mean(abs(after - before) if before.dtype.kind == "f" else after != before))

    return [influence(column) for column in columns]


def _fineness(values: pd.Series) -> float:
    if not (is_number(values) or is_date(values)) or values.nunique() <= 2:
        return 0.1
    return min(values.nunique() / MOST_LEVELS, 1) * values.notna().mean()
