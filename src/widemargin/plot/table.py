"""One view of arrays, sparse matrices and DataFrames, from which to make rows like theirs."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from widemargin.arrays import Array, is_sparse

_SAMPLED_COLUMNS = 200  # of sparse rows


class TableView:
    """Columns are addressed by position, since their names may repeat."""

    def __init__(self, X: Any) -> None:
        self.named, self.sparse = isinstance(X, pd.DataFrame), is_sparse(X)
        if np.ndim(X) != 2 or 0 in np.shape(X):
            raise ValueError(f"X must be a table of rows and columns, not of shape {np.shape(X)}.")
        self.cells: Any = sp.csr_array(X) if self.sparse else pd.DataFrame(X).infer_objects()
        self.count, self.width = self.cells.shape
        self.shuffled = np.random.default_rng(0).permutation(self.count)

    def name(self, column: int) -> str:
        return str(self.cells.columns[column]) if self.named else f"column {column}"

    def position(self, column: Any) -> int:
        """Find a column by its name, or else by its position from 0."""
        if self.named and column in self.cells.columns:
            return list(self.cells.columns).index(column)
        if isinstance(column, int | np.integer) and 0 <= column < self.width:
            return int(column)
        known = ", ".join(map(str, self.cells.columns[:20])) + ", or " if self.named else ""
        raise ValueError(f"X has no column {column!r}. Give one of {known}0 to {self.width - 1}.")

    def column(self, column: int) -> pd.Series:
        if self.sparse:
            return pd.Series(self.cells[:, [column]].toarray()[:, 0])
        return self.cells.iloc[:, column]

    def sample(self, rows: Array) -> pd.DataFrame:
        """Give some rows, with positions for names. Sparse ones keep only their fullest columns."""
        if not self.sparse:
            return self.cells.take(rows).reset_index(drop=True).set_axis(range(self.width), axis=1)
        taken = self.cells[rows]
        filled = np.bincount(taken.indices, minlength=self.width)
        fullest = np.argsort(-filled, kind="stable")[:_SAMPLED_COLUMNS]
        return pd.DataFrame(taken[:, fullest].toarray(), columns=fullest)

    def rows(self, rows: Array, changes: Mapping[int, Any] | None = None) -> Any:
        """Give some rows in the form that X had, with other values in some columns."""
        return self._changed(self.cells, rows, changes or {})

    def typical_rows(self, changes: Mapping[int, Any]) -> Any:
        """Give rows with these values in some columns, and the median or mode in the others."""
        count = len(next(iter(changes.values())))
        return self._changed(self._typical, np.zeros(count, int), changes)

    def _changed(self, cells: Any, rows: Array, changes: Mapping[int, Any]) -> Any:
        if self.sparse:
            taken = cells[rows]
            for column, values in changes.items():
                unit = sp.csr_array(([1.0], ([0], [column])), (1, self.width))
                new = sp.csr_array(np.asarray(values)[:, None])
                taken = taken - taken[:, [column]] @ unit + new @ unit
            # Built from its parts, it gets the 32-bit indices that some learners insist on.
            parts = taken.data, taken.indices, taken.indptr
            return sp.csr_matrix(parts, taken.shape, dtype=float)
        taken = cells.take(rows).reset_index(drop=True)
        for column, values in changes.items():
            taken.isetitem(column, values)
        return taken if self.named else taken.to_numpy()

    @cached_property
    def _typical(self) -> Any:
        if self.sparse:
            row = np.zeros((1, self.width))
            # The median of a column that is mostly zeros is zero.
            full = np.flatnonzero(2 * np.bincount(self.cells.indices) >= self.count)
            row[0, full] = np.median(self.cells[:, full].toarray(), axis=0)
            return sp.csr_array(row)
        cells = self.cells.set_axis(range(self.width), axis=1)
        ordered = np.array([is_number(dtype) or is_date(dtype) for dtype in cells.dtypes])
        # A value that occurs in the column, so that codes and counts stay whole.
        medians = cells.loc[:, ordered].quantile([0.5], interpolation="higher")
        modes = [_mode(values) for _, values in cells.loc[:, ~ordered].items()]
        typical = pd.concat([part.set_axis([0]) for part in (medians, *modes)], axis=1)
        return typical[cells.columns].set_axis(self.cells.columns, axis=1)


def is_number(values: Any) -> bool:
    """Take a column or its dtype."""
    return getattr(values, "dtype", values).kind in "iuf"


def is_date(values: Any) -> bool:
    return getattr(values, "dtype", values).kind == "M"


def by_frequency(values: pd.Series) -> tuple[Array, pd.Index]:
    """Give each cell's place among the levels, commonest first. A blank is a level too."""
    codes, levels = pd.factorize(values, use_na_sentinel=False)
    order = np.argsort(-np.bincount(codes), kind="stable")
    return np.argsort(order)[codes], levels[order]


def _mode(values: pd.Series) -> pd.Series:
    return values.iloc[[by_frequency(values)[0].argmin()]]
