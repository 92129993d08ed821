"""Turn a table's columns into the rows that a machine sees. A fold refits only the encoding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy
import scipy.sparse as sp

from widemargin.arrays import Array, Data, densified
from widemargin.kernels import RBF
from widemargin.tables.schema import Column, used

if TYPE_CHECKING:
    from widemargin.tables.reading import Table

MISSING, UNSEEN = -1, -2  # codes beside a category's own, which count from 0
_MOST_DENSE_INDICATORS = 300
_RARE = 0.1  # A sparse column is scaled as if at least this share of it were filled.
_PILOT_ROWS, _RIDGE = 800, 0.1
_FAINTEST = 1e-3  # of the steepest slope


@dataclass(frozen=True, eq=False)
class Encoding:
    """Gives the columns at `numbers`, imputed and scaled, then a column for each indicator."""

    numbers: Array
    fills: Array
    centres: Array
    scales: Array
    indicators: Array
    """Pairs of a column and a code. The output is 1 where the column holds that code."""

    @classmethod
    def learnt(cls, coded: Array, categorical: Array, scale: bool) -> Encoding:
        """Standardise the numbers, fill a blank with the mean, and mark where that happened."""
        numbers = np.flatnonzero(~categorical)
        values = coded[:, numbers]
        blank = np.isnan(values)
        counts = np.maximum(len(values) - blank.sum(axis=0), 1)
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        fills = np.nansum(values, axis=0) / counts
        # The deviation of a flag that is seldom set is tiny, and dividing by it would blow it up.
        flags = ((values == low) | (values == high) | blank).all(axis=0)
        spreads = np.where(flags, (high - low) / 2, _deviations(values - fills, counts))
        indicators = [(column, MISSING) for column in numbers[blank.any(axis=0)]]
        for column in np.flatnonzero(categorical):
            codes = np.unique(_codes(coded[:, column], True))
            indicators += [(column, code) for code in codes if code != UNSEEN]
        return cls(
            numbers,
            fills,
            fills if scale else np.zeros(len(numbers)),
            np.where(spreads > 0, spreads, 1.0) if scale else np.ones(len(numbers)),
            np.array(indicators, np.intp).reshape(-1, 2),
        )

    @property
    def width(self) -> int:
        return len(self.numbers) + len(self.indicators)

    def apply(self, coded: Array) -> Data:
        values = coded[:, self.numbers]
        values = (np.where(np.isnan(values), self.fills, values) - self.centres) / self.scales
        rows, places = self._hits(coded)
        if len(self.indicators) > _MOST_DENSE_INDICATORS:
            shape = len(coded), len(self.indicators)
            ones = sp.csr_matrix((np.ones(len(rows)), (rows, places)), shape)
            return sp.hstack([sp.csr_matrix(values), ones], "csr")
        result = np.zeros((len(coded), self.width))
        result[:, : len(self.numbers)] = values
        result[rows, len(self.numbers) + places] = 1
        return result

    def _hits(self, coded: Array) -> tuple[Array, Array]:
        """Give the row and the indicator of every 1."""
        if not len(self.indicators):
            return np.empty(0, np.intp), np.empty(0, np.intp)
        columns, slots = np.unique(self.indicators[:, 0], return_inverse=True)
        codes = _codes(coded[:, columns], ~np.isin(columns, self.numbers))
        size = max(codes.max(initial=0), self.indicators[:, 1].max()) + 1 - UNSEEN
        lookup = np.full((len(columns), size), -1)
        lookup[slots, self.indicators[:, 1] - UNSEEN] = np.arange(len(slots))
        places = lookup[np.arange(len(columns)), codes - UNSEEN]
        return np.nonzero(places >= 0)[0], places[places >= 0]


@dataclass(frozen=True, eq=False)
class SparseScaling:
    """Divides the columns at `numbers` by `scales`. Nothing is subtracted, so zeros stay zeros.

    The other columns never varied, and are emptied. With no `numbers` at all, nothing changes.
    """

    width: int
    numbers: Array
    scales: Array

    @classmethod
    def learnt(cls, data: Data, scale: bool) -> SparseScaling:
        rows, width = data.shape
        # Very sparse rows within ±1 are flags or weighted words, which rescaling would only spoil.
        if not scale or (data.nnz < _RARE * rows * width and abs(data.data).max(initial=0) <= 1):
            return cls(width, np.empty(0, np.intp), np.empty(0))
        numbers, slots, counts = np.unique(data.indices, return_inverse=True, return_counts=True)
        means = np.bincount(slots, data.data) / rows
        squares = np.bincount(slots, (data.data - means[slots]) ** 2) + (rows - counts) * means**2
        spreads = np.sqrt(squares / np.minimum(rows, counts / _RARE))
        varies = spreads > 1e-12 * abs(means)
        return cls(width, numbers[varies].astype(np.intp), spreads[varies])

    def apply(self, data: Data) -> Data:
        if not len(self.numbers):
            return data
        slots = np.minimum(self.numbers.searchsorted(data.indices), len(self.numbers) - 1)
        values = np.where(self.numbers[slots] == data.indices, data.data / self.scales[slots], 0)
        result = sp.csr_matrix((values, data.indices.copy(), data.indptr.copy()), data.shape)
        result.eliminate_zeros()
        return result


@dataclass(frozen=True, eq=False)
class Preparation:
    """The fitted way from a user's rows to a machine's."""

    columns: tuple[Column, ...]
    """The schema: those of the training table, used or not. A sparse matrix has none."""
    named: bool
    """Whether a DataFrame's columns are found by their names, and not by position."""
    encoding: Encoding | SparseScaling

    @property
    def n_features(self) -> int:
        return len(self.columns) or self.encoding.width

    def transform(self, X: Any) -> Data:
        from widemargin.auto import frames  # Opening a model file needs no pandas.

        if isinstance(self.encoding, SparseScaling):
            rows = frames.sparse_rows(X, self.n_features)
        elif (rows := frames.plain_rows(X, self.columns, self.named)) is None:
            rows = coded(frames.prediction_table(X, self.columns, self.named), used(self.columns))
        return self.encoding.apply(rows)

    def unscaled(self, weights: Array, intercepts: Array) -> tuple[Array, Array, list[str]]:
        """Restate a linear machine's weights in the units of the user's columns, and name them.

        A column that was set aside has a weight of 0. A category has one for each of its levels,
        and a column that had blanks has one more for those.
        """
        encoding, restated = self.encoding, np.zeros(weights.shape)
        if isinstance(encoding, SparseScaling):
            restated[:, encoding.numbers] = weights[:, encoding.numbers] / encoding.scales
            names = [f"x{place}" for place in range(encoding.width)]
            return restated if len(encoding.numbers) else weights, intercepts, names
        count, columns = len(encoding.numbers), used(self.columns)
        slopes = weights[:, :count] / encoding.scales
        terms: dict[str, list[tuple[str, Array]]] = {column.name: [] for column in self.columns}
        for place, slope in zip(encoding.numbers, slopes.T, strict=True):
            terms[columns[place].name].append((columns[place].name, slope))
        for (place, code), step in zip(encoding.indicators, weights[:, count:].T, strict=True):
            name, levels = columns[place].name, columns[place].levels
            terms[name].append(
                (f"{name} is blank" if code == MISSING else f"{name}={levels[code]}", step)
            )
        ordered = [term for name, own in terms.items() for term in own or [(name, 0 * intercepts)]]
        restated = np.column_stack([weight for _, weight in ordered])
        return restated, intercepts - slopes @ encoding.centres, [name for name, _ in ordered]


def coded(table: Table, columns: Sequence[Column]) -> Array:
    """Give the columns as floats. A missing cell is NaN.

    A date becomes days since 1970, and a category its place among the levels, or `UNSEEN`.
    """
    result = np.empty((len(columns), len(table.lines)))
    for line, column in zip(result, columns, strict=True):
        values = table.values[column.name]
        if column.kind == "date":
            values = (values - np.datetime64(0, "D")) / np.timedelta64(1, "D")
        elif column.kind == "category":
            places = {level: place for place, level in enumerate(column.levels)}
            known = [places.get(word, UNSEEN) for word in values.categories]
            values = np.array([*known, np.nan])[values.codes]
        line[:] = values
    return np.ascontiguousarray(result.T)


def _codes(values: Array, categorical: Array | bool) -> Array:
    """Give a category's code, and for a number only whether it is missing."""
    present = np.where(categorical, values, UNSEEN)
    return np.where(np.isnan(values), MISSING, present).astype(np.intp)


def _deviations(offsets: Array, counts: Array) -> Array:
    """Give each column's root mean square, without squaring anything huge or tiny."""
    largest = np.fmax(np.fmax.reduce(abs(offsets)), np.finfo(float).tiny)
    return largest * np.sqrt(np.nansum((offsets / largest) ** 2, axis=0) / counts)


def relevance_weights(rows: Data, targets: Array, count: int, power: float) -> Array:
    """Weigh the first `count` columns by their slopes in a quick kernel ridge fit, to this power.

    Stretching the columns along which the target changes fast gives each its own length scale in
    the RBF kernel. The mean square of the weights is 1, so the same values of gamma still suit.
    """
    sample = np.linspace(0, len(targets) - 1, min(len(targets), _PILOT_ROWS)).astype(int)
    rows, targets = densified(rows[sample]), targets[sample]
    gram = RBF(0.5 / (rows.var(axis=0).sum() or 1.0))(rows, rows)
    ridged = gram + _RIDGE * np.eye(len(rows))
    terms = gram * scipy.linalg.solve(ridged, targets - targets.mean(), assume_a="pos")
    # The gradient of Σⱼ aⱼ K(x, xⱼ) is 2 gamma Σⱼ aⱼ K(x, xⱼ) (xⱼ − x).
    numbers = rows[:, :count]
    gradients = terms @ numbers - terms.sum(axis=1, keepdims=True) * numbers
    slopes = np.linalg.norm(gradients, axis=0)
    result = np.maximum(slopes / (slopes.max() or 1.0), _FAINTEST) ** power
    return result / np.sqrt(np.mean(result**2))
