"""A trained machine: its support vectors, and how to predict from them. It knows no solver."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import (
    Array,
    Data,
    count_rows,
    is_sparse,
    overflow_error,
    require_finite,
    take_rows,
)
from widemargin.jit.threads import Team
from widemargin.kernels import Linear, Precomputed
from widemargin.matrix.binding import Placement, bind
from widemargin.matrix.centring import NO_ORIGIN, origin_of
from widemargin.matrix.dots import row_products, weighted_sums
from widemargin.matrix.protocol import KernelMatrix, Weights, spans
from widemargin.matrix.stored import PrecomputedMatrix
from widemargin.multiclass import couple, leads, tally
from widemargin.problems import FORMULATIONS, Purpose

_CHUNK = 2**20  # numbers, of input or of output, in the rows predicted at a time
LARGEST_TERM = 1e300  # of an output, which leaves room for sums and differences
_WORTH_SCREENING = 1e6  # multiply-adds
_OVERFLOWING = 1e20  # a bound on the error, from which float32 may have overflowed


@dataclass(frozen=True, eq=False)
class Model:
    """Each output is Σ coefficient · kernel(support vector, x) + intercept.

    A classifier has an output for each pair of classes, positive for the pair's first class. Its
    vectors are grouped by class, `counts` to a class. A vector of class c keeps its coefficient
    against class o in line o of `coefficients`, or in line o − 1 if o > c, as LIBSVM does.
    """

    formulation: str
    """A name in `problems.FORMULATIONS`."""
    kernel: Any
    n_features: int
    vectors: Data
    support: Array
    """The vectors' row numbers in the training data."""
    coefficients: Array
    intercepts: Array
    counts: Array
    classes: Array | None = None
    sigmoids: Array | None = None
    """Platt's A and B for each pair: P(first class) = 1 / (1 + exp(A · value + B))."""
    break_ties: bool = True
    placement: Placement = field(default_factory=Placement)
    origin: Array | None = None
    """For the linear kernel, the point that training measured the rows from: see `normals`."""

    # The rest comes only from LIBSVM's model files.
    listing: Array | None = None
    """Positions in `classes`, in the file's order, which decides a tied vote."""
    first_index: int | None = None
    """The index that column 0 has in a data file. A model file does not say how many columns there
    are, so such a model also takes wider rows, and narrower ones if they are sparse."""
    first_index_given: bool = False
    """Whether the user stated it. A file without index 0 may still count from 0."""
    laplace_scale: float | None = None
    """The spread of a regression's errors."""
    density_marks: Array | None = None
    """The ten values that turn a one-class output into a probability."""

    def __getstate__(self) -> dict[str, Any]:
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}

    @property
    def purpose(self) -> Purpose:
        return FORMULATIONS[self.formulation].purpose

    def values(self, data: Data) -> Array:
        """Give the outputs in float64, a row for each row of `data`."""
        return self._by_chunks(data, lambda model, rows: model._outputs(rows).T)

    def scores(self, data: Data) -> Array:
        """Give a score for each class: its votes, and a fraction that can only settle a tie."""
        classes = len(self.counts)
        return self._by_chunks(
            data, lambda model, rows: tally(model._outputs(rows), classes).scores().T
        )

    def predict(self, data: Data) -> Array:
        def exact(rows: Data) -> Array:
            return self._by_chunks(rows, lambda model, part: model.decide(model._outputs(part)))

        if self._needs_matching(data):
            model, data = self._matched(data)
            return model.predict(data)
        if self._matrix is None or not self._screens(self._matrix, count_rows(data)):
            return exact(data)
        winners = self._by_chunks(data, Model._screen_data)
        return self._completed(winners, lambda unsure: exact(take_rows(data, unsure)))

    def predict_rows(self, matrix: KernelMatrix, rows: Array) -> Array:
        """Predict some rows of a matrix whose columns are numbered as the training data was."""

        def exact(some: Array) -> Array:
            return self.decide(self._expand(matrix.exact, some, self.support))

        if not self._screens(matrix, len(rows)):
            return exact(rows)
        winners = self._screen(matrix, rows, self.support)
        return self._completed(winners, lambda unsure: exact(rows[unsure]))

    def probabilities(self, data: Data) -> Array:
        return self._by_chunks(data, lambda model, rows: model._coupled(model._outputs(rows)))

    def decide(self, outputs: Array) -> Array:
        """Turn outputs, a line for each, into predictions."""
        if self.classes is None:
            return np.where(outputs[0] > 0, 1, -1) if self.purpose == "novelty" else outputs[0]
        if self.sigmoids is not None:
            return self.classes[self._coupled(outputs).argmax(axis=1)]
        return self.classes[self._winners(outputs)]

    def reordered(self, order: Array) -> "Model":
        """Give the same classifier with `classes[order]` as its classes. Ties go to the first."""
        if self.classes is None:
            return self
        ends = self.counts.cumsum()
        moved = np.concatenate([np.arange(ends[c] - self.counts[c], ends[c]) for c in order])
        place = np.repeat(np.arange(len(order)), self.counts[order])
        line = np.arange(len(order) - 1)
        own, other = order[place], order[line[:, None] + (line[:, None] >= place)]
        turned = (own < other) != (place <= line[:, None])
        coefficients = self.coefficients[other - (other > own), moved]
        pairs, signs = reordered_pairs(order)
        sigmoids = self.sigmoids
        if sigmoids is not None:
            sigmoids = np.column_stack([sigmoids[pairs, 0], sigmoids[pairs, 1] * signs])
        return replace(
            self,
            vectors=self.vectors if isinstance(self.kernel, Precomputed) else self.vectors[moved],
            support=self.support[moved],
            coefficients=np.where(turned, 0 - coefficients, coefficients),
            intercepts=self.intercepts[pairs] * signs,
            counts=self.counts[order],
            classes=self.classes[order],
            sigmoids=sigmoids,
            listing=None,
        )

    def as_listed(self) -> "Model":
        """Give the model with its classes in the order of the LIBSVM file that it came from."""
        return self if self.listing is None else self.reordered(self.listing)

    @cached_property
    def weights(self) -> Weights:
        """The coefficients as a vector, or as a sparse matrix of support vectors by outputs."""
        if len(self.intercepts) == 1:
            return self.coefficients[0]
        vector, line = np.nonzero(self.coefficients.T)
        own = np.repeat(np.arange(len(self.counts)), self.counts)[vector]
        pair = _pair_number(np.minimum(own, line), np.maximum(own, line + 1), len(self.counts))
        starts = np.searchsorted(vector, np.arange(len(self.support) + 1))
        shape = len(self.support), len(self.intercepts)
        return sp.csr_array((self.coefficients[line, vector], pair, starts), shape)

    @cached_property
    def normals(self) -> Array:
        """For the linear kernel, the weight of each column in each output.

        Where the coefficients add up to zero, any origin would do but for their rounding, which a
        column's offset would magnify. The one from training gives the weights that it audited.
        """
        sums = weighted_sums(self.vectors, self._origin, self._columns, self.weights)
        return sums.reshape(self.n_features, -1).T

    @cached_property
    def _origin(self) -> Array:
        if self.origin is not None:
            return self.origin
        centred = self.purpose != "novelty" and len(self.support)
        return origin_of(self.vectors) if centred else NO_ORIGIN

    @cached_property
    def _at_origin(self) -> Array:
        """A linear model's outputs there. Measuring from it spares the digits of an offset."""
        return self.intercepts + (self.normals @ self._origin if len(self._origin) else 0)

    @cached_property
    def _team(self) -> Team:
        return Team(self.placement.n_threads)

    @cached_property
    def _matrix(self) -> KernelMatrix | None:
        if isinstance(self.kernel, Linear | Precomputed) or not len(self.support):
            return None
        return bind(self.kernel, self.vectors, self.placement, self._team)

    @cached_property
    def _columns(self) -> Array:
        return np.arange(len(self.support))

    def _by_chunks(self, data: Data, answer: Callable[["Model", Data], Array]) -> Array:
        if self._needs_matching(data):
            model, data = self._matched(data)
            return model._by_chunks(data, answer)
        if (count := count_rows(data)) <= 128:
            return answer(self, data)
        matrix = self._matrix
        width = data.nnz / count if is_sparse(data) else self.n_features
        parts = math.ceil(count * max(width, len(self.intercepts)) / _CHUNK)
        size = 128 * math.ceil(count / max(parts, 1) / 128)
        if count <= size or (matrix and not matrix.chunked):
            return answer(self, data)
        try:
            return np.concatenate(
                self._team.map(lambda part: answer(self, data[part]), [*spans(count, size)])
            )
        except ValueError:
            if hasattr(data, "shape"):
                require_finite(data)  # Name the row by its number in the whole.
            raise

    def _needs_matching(self, data: Data) -> bool:
        return self.first_index is not None and not data.shape[1] == self.n_features < _CHUNK

    def _matched(self, data: Data) -> tuple["Model", Data]:
        """Give both sides the same columns. One that no vector has still adds to a distance."""
        width, precomputed = data.shape[1], isinstance(self.kernel, Precomputed)
        if width < self.n_features and (precomputed or not is_sparse(data)):
            raise ValueError(f"X has {width} features, but the model uses {self.n_features}.")
        if precomputed:
            return replace(self, first_index=None), data
        vectors = self.vectors
        if is_sparse(data):
            indices = used_indices(vectors := sp.csr_array(vectors), data)
            vectors, data = compacted(vectors, indices), compacted(data, indices)
        else:
            vectors = padded(vectors, width)
        width = data.shape[1]
        return replace(self, n_features=width, vectors=vectors, origin=None, first_index=None), data

    def _outputs(self, data: Data) -> Array:
        count = count_rows(data)
        if self._matrix is not None:
            return self._expand(self._matrix.exact.against(data), np.arange(count), self._columns)
        if isinstance(self.kernel, Linear):
            outputs = row_products(data, self.normals.T, self._origin).T + self._at_origin[:, None]
            if not np.isfinite(outputs).all():
                require_finite(data)
                raise overflow_error()
            return outputs
        require_finite(data)
        return self._with_intercepts(row_products(data[:, self.support], self.weights))

    def _expand(self, matrix: KernelMatrix, rows: Array, cols: Array) -> Array:
        if not len(cols):
            return np.repeat(self.intercepts[:, None], len(rows), axis=1)
        return self._with_intercepts(matrix.apply(rows, cols, self.weights))

    def _with_intercepts(self, sums: Array) -> Array:
        outputs = sums.reshape(len(sums), -1).T
        outputs += self.intercepts[:, None]
        return outputs

    def _screens(self, matrix: KernelMatrix, count: int) -> bool:
        """Tell whether the answer is a vote, and float32 would reach it sooner."""
        votes = self.classes is not None and self.sigmoids is None
        work = count * len(self.support) * matrix.cost
        stored = isinstance(matrix, PrecomputedMatrix)
        return votes and work > _WORTH_SCREENING and not stored and matrix.quick.dtype == np.float32

    def _screen(self, matrix: KernelMatrix, rows: Array, cols: Array) -> Array:
        """Give each row's class in float32, or −1 where rounding could change it.

        A class that beats every other by more than the row's error wins in float64 too.
        """
        sums, errors = matrix.apply_with_errors(rows, cols, self.weights)
        ahead = leads(sums.reshape(len(rows), -1).T, self.intercepts, len(self.counts))
        sure = np.flatnonzero((ahead > errors) & (errors < _OVERFLOWING))
        winners = np.full(len(rows), -1)
        winners[sure % len(rows)] = sure // len(rows)
        return winners

    def _screen_data(self, data: Data) -> Array:
        assert self._matrix is not None
        return self._screen(self._matrix.against(data), np.arange(count_rows(data)), self._columns)

    def _completed(self, winners: Array, exact: Callable[[Array], Array]) -> Array:
        """Name the screen's winners, and ask `exact` for the labels of the other rows."""
        assert self.classes is not None
        labels = self.classes[winners]
        if len(unsure := np.flatnonzero(winners < 0)):
            labels[unsure] = exact(unsure)
        return labels

    def _winners(self, outputs: Array) -> Array:
        if self.listing is not None:
            pairs, signs = reordered_pairs(self.listing)
            outputs = outputs[pairs] * signs[:, None]
        if len(outputs) == 1:
            winners = (outputs[0] <= 0).astype(np.intp)
        else:
            winners = tally(outputs, len(self.counts)).winners(self.break_ties)
        return winners if self.listing is None else self.listing[winners]

    def pair_probabilities(self, outputs: Array) -> Array:
        """Turn outputs, a line for each pair, into the probability of the pair's first class."""
        if self.sigmoids is None:
            raise ValueError("This model has no probabilities. Train it with probability=True.")
        odds = self.sigmoids[:, :1] * outputs
        odds += self.sigmoids[:, 1:]
        np.exp(np.minimum(odds, 700, out=odds), out=odds)
        odds += 1
        return np.reciprocal(odds, out=odds)

    def _coupled(self, outputs: Array) -> Array:
        return couple(self.pair_probabilities(outputs), len(self.counts))


def require_no_overflow(model: Model) -> None:
    """Refuse a model whose outputs could overflow on rows no longer than its own vectors."""
    with np.errstate(over="ignore", invalid="ignore"):
        largest_value = 1.0
        if len(model.support) and not isinstance(model.kernel, Precomputed):
            length = np.sqrt(_squared_norms(model.vectors).max())
            ends = np.array([[length], [-length]])  # Every kernel is at its largest on these.
            largest_value = abs(model.kernel(ends, ends)).max(initial=1)
        if not np.isfinite(largest_value):
            raise ValueError("the support vectors are so large that the kernel overflows")
        if not sum(abs(line).sum() for line in model.coefficients) * largest_value <= LARGEST_TERM:
            raise ValueError("the model's coefficients are so large that its outputs overflow")
    if not (abs(model.intercepts) <= LARGEST_TERM).all():
        raise ValueError("the model's intercepts are so large that its outputs overflow")


def _squared_norms(rows: Data) -> Array:
    if not is_sparse(rows):
        return np.einsum("ij,ij->i", rows, rows, dtype=float)
    squares = np.square(rows.data, dtype=float)
    return sp.csr_array((squares, rows.indices, rows.indptr), rows.shape).sum(axis=1)


def reordered_pairs(order: Array) -> tuple[Array, Array]:
    """For each pair of the classes in `order`, give its old number, and −1 if it is reversed."""
    first, second = order[np.array(np.triu_indices(len(order), 1))]
    pairs = _pair_number(np.minimum(first, second), np.maximum(first, second), len(order))
    return pairs, np.where(first < second, 1.0, -1.0)


def padded(rows: Data, width: int) -> Data:
    """Add columns of zeros, up to `width`."""
    if is_sparse(rows):
        return sp.csr_array((rows.data, rows.indices, rows.indptr), (rows.shape[0], width))
    return np.pad(rows, ((0, 0), (0, width - rows.shape[1])))


def used_indices(*tables: Data) -> Array:
    """List the columns that hold anything, or else just one. A huge index then costs nothing."""
    stored = np.concatenate([rows.indices for rows in tables])
    return np.unique(stored) if len(stored) else np.ones(1, stored.dtype)


def compacted(rows: Data, indices: Array) -> Data:
    """Keep only the columns at `indices`, which are sorted and include every stored one."""
    columns = indices.searchsorted(rows.indices).astype(rows.indices.dtype)
    return sp.csr_array((rows.data, columns, rows.indptr), (rows.shape[0], len(indices)))


def _pair_number(first: Array, second: Array, classes: int) -> Array:
    return first * (2 * classes - first - 3) // 2 + second - 1
