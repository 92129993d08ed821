"""Place rows along one or two columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes

from widemargin.arrays import Array
from widemargin.plot import style
from widemargin.plot.table import Table, by_frequency, is_date, is_number

MOST_POINTS, MOST_LEVELS = 2000, 20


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
    def of(cls, table: Table, column: int) -> Axis:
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

    def __init__(self, table: Table, columns: Sequence[int], labelled: Array) -> None:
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
