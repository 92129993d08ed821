"""A trained machine: its support vectors, and how to predict from them. It knows no solver."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import (
    Array,
    Data,
    count_rows,
    densified,
    is_sparse,
    overflow_error,
    require_finite,
    take_rows,
)
from widemargin.kernels import Linear, Precomputed
from widemargin.matrix.binding import Placement, bind
from widemargin.matrix.centring import centre_of, shifted
from widemargin.matrix.protocol import KernelMatrix, Weights, spans
from widemargin.multiclass import couple, tally
from widemargin.runtime.threads import Team

Formulation = Literal["c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr"]
CLASSIFIERS = ("c_svc", "nu_svc")

_CHUNK = 2**20  # numbers, of input or of output, in the rows predicted at a time
_WORTH_SCREENING = 1e6  # multiply-adds
_DOUBT = 32  # A float32 value within this many typical errors of zero is recomputed.


@dataclass(frozen=True, eq=False)
class Model:
    """Each output is Σ coefficient · kernel(support vector, x) + intercept.

    A classifier has an output for each pair of classes, positive for the pair's first class. Its
    vectors are grouped by class, `counts` to a class. A vector of class c keeps its coefficient
    against class o in line o of `coefficients`, or in line o − 1 if o > c, as LIBSVM does.
    """

    formulation: Formulation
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

    def __getstate__(self) -> dict[str, Any]:
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}

    def values(self, data: Data) -> Array:
        """Give the outputs in float64, a row for each row of `data`."""
        return self._by_chunks(data, lambda chunk: self._outputs(chunk).T)

    def predict(self, data: Data) -> Array:
        if self.classes is None or self.sigmoids is not None:
            return self._by_chunks(data, lambda chunk: self.decide(self._outputs(chunk)))
        return self.classes[self._by_chunks(data, self._screened_winners)]

    def probabilities(self, data: Data) -> Array:
        return self._by_chunks(data, lambda chunk: self._coupled(self._outputs(chunk)))

    def decide(self, outputs: Array) -> Array:
        """Turn outputs, a line for each, into predictions."""
        if self.classes is None:
            return (
                np.where(outputs[0] > 0, 1, -1) if self.formulation == "one_class" else outputs[0]
            )
        if self.sigmoids is not None:
            return self.classes[self._coupled(outputs).argmax(axis=1)]
        return self.classes[self._winners(outputs)[0]]

    @cached_property
    def weights(self) -> Weights:
        """The coefficients as a vector, or as a sparse matrix of support vectors by outputs."""
        if len(self.intercepts) == 1:
            return self.coefficients[0]
        vector, line = np.nonzero(self.coefficients.T)
        own = np.repeat(np.arange(len(self.counts)), self.counts)[vector]
        first, second = np.minimum(own, line), np.maximum(own, line + 1)
        pair = first * (2 * len(self.counts) - first - 3) // 2 + second - 1
        starts = np.searchsorted(vector, np.arange(len(self.support) + 1))
        shape = len(self.support), len(self.intercepts)
        return sp.csr_array((self.coefficients[line, vector], pair, starts), shape)

    @cached_property
    def normals(self) -> Array:
        """For the linear kernel, the weight of each column in each output."""
        vectors = self.vectors
        if self.formulation != "one_class" and len(self.support):
            vectors = shifted(vectors, centre_of(vectors))  # Free, as coefficients add up to zero.
        return densified(vectors.T @ self.weights).reshape(self.n_features, -1).T

    @cached_property
    def _team(self) -> Team:
        return self.placement.team()

    @cached_property
    def _matrix(self) -> KernelMatrix | None:
        if isinstance(self.kernel, Linear | Precomputed) or not len(self.support):
            return None
        return bind(self.kernel, self.vectors, self.placement, self._team)

    @cached_property
    def _columns(self) -> Array:
        return np.arange(len(self.support))

    @cached_property
    def _length(self) -> float:
        """The Euclidean length of the longest output's coefficients."""
        return float(np.sqrt((self.weights * self.weights).sum(axis=0).max()))

    def _by_chunks(self, data: Data, answer: Callable[[Data], Array]) -> Array:
        count, matrix = count_rows(data), self._matrix
        width = data.nnz / count if is_sparse(data) else self.n_features
        size = 128 * max(1, _CHUNK // max(width, len(self.intercepts)) // 128)
        if count <= size or (matrix and not matrix.chunked):
            return answer(data)
        try:
            return np.concatenate(
                self._team.map(lambda part: answer(data[part]), [*spans(count, size)])
            )
        except ValueError:
            if hasattr(data, "shape"):
                require_finite(data)  # Name the row by its number in the whole.
            raise

    def _outputs(self, data: Data) -> Array:
        if self._matrix is not None:
            return self._expand(self._matrix.exact.against(data), count_rows(data))
        if isinstance(self.kernel, Linear):
            outputs = (data @ self.normals.T).T + self.intercepts[:, None]
            if not np.isfinite(outputs).all():
                require_finite(data)
                raise overflow_error()
            return outputs
        require_finite(data)
        sums = densified(data[:, self.support] @ self.weights)
        return sums.reshape(data.shape[0], -1).T + self.intercepts[:, None]

    def _expand(self, matrix: KernelMatrix, count: int) -> Array:
        outputs = matrix.apply(np.arange(count), self._columns, self.weights).reshape(count, -1).T
        outputs += self.intercepts[:, None]
        return outputs

    def _screened_winners(self, data: Data) -> Array:
        """Vote in float32, and again in float64 wherever rounding could change the winner."""
        count, matrix = count_rows(data), self._matrix
        if (
            matrix
            and matrix.dtype == np.float32
            and count * len(self.support) * matrix.cost > _WORTH_SCREENING
        ):
            matrix = matrix.against(data)
            if (doubt := _DOUBT * matrix.rounding * self._length) < 1:
                winners, leads = self._winners(self._expand(matrix, count))
                if len(unsure := np.flatnonzero(leads <= doubt)):
                    winners[unsure] = self._winners(self._outputs(take_rows(data, unsure)))[0]
                return winners
        return self._winners(self._outputs(data))[0]

    def _winners(self, outputs: Array) -> tuple[Array, Array]:
        """Give each row's class, and the least amount by which it beats any other."""
        if len(outputs) == 1:
            return (outputs[0] <= 0).astype(np.intp), abs(outputs[0])
        counted = tally(outputs, len(self.counts))
        return counted.winners(self.break_ties), counted.weakest.max(axis=0)

    def _coupled(self, outputs: Array) -> Array:
        if self.sigmoids is None:
            raise ValueError("This model has no probabilities. Train it with probability=True.")
        logits = self.sigmoids[:, :1] * outputs + self.sigmoids[:, 1:]
        return couple(0.5 - 0.5 * np.tanh(logits / 2), len(self.counts))
