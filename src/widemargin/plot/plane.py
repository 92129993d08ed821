"""Choose one or two columns, and place rows along them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes

from widemargin.arrays import Array
from widemargin.plot import style
from widemargin.plot.table import TableView, by_frequency, is_date, is_number

MOST_POINTS, MOST_LEVELS = 2000, 20
_SHORTLIST, _PROBES = 16, 100  # columns whose influence on a model is measured, and rows to do so


@dataclass(frozen=True)
class Axis:
    """A column along one side of the picture. Text stands at 0, 1, 2..., spread out a little."""

    column: int | None
    name: str
    places: Array
    """Where each row falls, or NaN."""
    levels: Any = None
    calendar: Any = None
    """The column's dtype, if it holds dates. Their places are matplotlib's count of days."""

    @classmethod
    def of(cls, table: TableView, column: int) -> Axis:
        values, levels = table.column(column), None
        if is_number(values):
            places = values.to_numpy(float, na_value=np.nan)
        elif is_date(values):
            places = dates.date2num(values.dt.tz_localize(None).to_numpy())
        else:
            codes, levels = by_frequency(values)
            levels = levels[:MOST_LEVELS]
            places = np.where(codes >= MOST_LEVELS, np.nan, codes + _jitter(table.count, column))
        if not np.isfinite(places).any():
            raise ValueError(f"Cannot draw {table.name(column)!r}: it has no values.")
        places = np.where(np.isinf(places), np.nan, places)
        calendar = values.dtype if is_date(values) else None
        return cls(column, table.name(column), places, levels, calendar)

    @classmethod
    def blank(cls, count: int) -> Axis:
        return cls(None, "", _jitter(count, -1), pd.Index([""]))

    @property
    def limits(self) -> tuple[float, float]:
        if self.levels is not None:
            return -0.499, len(self.levels) - 0.501
        low, high = np.nanmin(self.places), np.nanmax(self.places)
        border = 0.06 * (high - low) or 1.0
        return low - border, high + border

    def change(self, places: Array) -> dict[int, Any]:
        """Give the column's values at some places."""
        values: Any = places if self.levels is None else self.levels[np.rint(places).astype(int)]
        if self.calendar is not None:
            values = pd.Timestamp(dates.get_epoch()) + pd.to_timedelta(places, "D").round("ms")
            zone = getattr(self.calendar, "tz", None)
            values = values.tz_localize(zone, np.zeros(len(places), bool), "shift_forward")
        return {} if self.column is None else {self.column: values}

    def label(self, axis: Any) -> None:
        names = self.levels if self.levels is None else self.levels.astype(object).fillna("(blank)")
        style.label(axis, self.name, names)
        axis.axes.set(**{f"{axis.axis_name}lim": self.limits})
        if self.calendar is not None:
            axis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=7))
            axis.set_major_formatter(dates.ConciseDateFormatter(locator))


class Plane:
    """Two axes through a table, and the rows to show on them."""

    def __init__(self, table: TableView, columns: Sequence[int], labelled: Array) -> None:
        self.table, self.flat = table, len(columns) == 1
        self.across = Axis.of(table, columns[0])
        self.up = Axis.blank(table.count) if self.flat else Axis.of(table, columns[1])
        placed = labelled & np.isfinite(self.across.places + self.up.places)
        self.shown = table.shuffled[placed[table.shuffled]][:MOST_POINTS]

    def points(self, rows: Array) -> tuple[Array, Array]:
        return self.across.places[rows], self.up.places[rows]

    def rows_at(self, x: Array, y: Array) -> Any:
        return self.table.typical_rows(self.across.change(x.ravel()) | self.up.change(y.ravel()))

    def frame(self, ax: Axes, sliced: bool) -> None:
        """Label the axes, and say what is not shown."""
        self.across.label(ax.xaxis)
        notes, table = [], self.table
        if (drawn := 2 - self.flat) < table.width:
            numbers = table.sparse or all(map(is_number, table.cells.dtypes))
            held = f"the others held at their median{'' if numbers else ' or mode'}"
            share = f"{drawn} of {table.width} columns"
            notes.append(f"A slice through {share}, {held}" if sliced else share)
        if len(self.shown) < table.count:
            notes.append(f"{len(self.shown):,} of {table.count:,} rows shown")
        style.caption(ax, notes)


def _jitter(count: int, seed: int) -> Array:
    return np.random.default_rng(seed + 2).uniform(-0.3, 0.3, count)


def chosen_columns(
    table: TableView, wanted: Any, groups: Array, output: Callable[[Any], Array] | None = None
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
    merit = _variance_shares(sample, groups[rows]).nlargest(_SHORTLIST)
    sample = sample[merit.index]
    if output is not None:
        merit[:] = _influences(table, merit.index.tolist(), output)
    # A measurement makes a better axis than a flag or a word, and a copy of the first adds nothing.
    merit = (merit + 1e-9) * [_axis_quality(sample[column]) for column in sample]
    first = merit.idxmax()
    if is_number(sample[first]):
        likeness = _numbers(sample).corr()[first]
        merit *= 1.01 - likeness.reindex(merit.index).fillna(0) ** 2
    return sorted([int(first), int(merit.drop(first).idxmax())])


def _variance_shares(sample: pd.DataFrame, groups: Array) -> pd.Series:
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


def _influences(
    table: TableView, columns: list[int], output: Callable[[Any], Array]
) -> list[float]:
    """Measure how far the output moves when rows swap their values in one column."""
    rows = table.shuffled[:_PROBES]
    before = output(table.rows(rows))

    def influence(column: int) -> float:
        swapped = table.column(column).iloc[np.roll(rows, 1)]
        after = output(table.rows(rows, {column: swapped.array}))
        return float(np.mean(abs(after - before) if before.dtype.kind == "f" else after != before))

    return [influence(column) for column in columns]


def _axis_quality(values: pd.Series) -> float:
    if not (is_number(values) or is_date(values)) or values.nunique() <= 2:
        return 0.1
    return min(values.nunique() / MOST_LEVELS, 1) * values.notna().mean()
