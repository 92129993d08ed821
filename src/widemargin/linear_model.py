"""A trained linear machine: its weights, and how to predict from them. It knows no solver."""

from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar

import numpy as np
from scipy.special import expit, log_expit, softmax

from widemargin.arrays import Array, Data, densified, is_sparse, require_finite
from widemargin.kernels import Linear
from widemargin.matrix import design_loops
from widemargin.matrix.binding import Placement
from widemargin.matrix.design import outside_error, sparse_rows
from widemargin.problems import Purpose

_WORTH_THREADS = 200_000  # multiply-adds


@dataclass(frozen=True, eq=False)
class LinearModel:
    """Each output is coefficients · x + intercept.

    A regression has one output. So have two classes, and it is positive for the second. More have
    one each, and the largest wins.
    """

    kernel: ClassVar = Linear()
    first_index: ClassVar = None

    coefficients: Data
    """A line for each output, dense or CSR. Dense ones predict soonest in Fortran order."""
    intercepts: Array
    classes: Array | None = None
    sigmoids: Array | None = None
    """Platt's A and B for each output: its class has a share of 1 / (1 + exp(A · z + B))."""
    placement: Placement = field(default_factory=Placement)

    @property
    def n_features(self) -> int:
        return self.coefficients.shape[1]

    @property
    def purpose(self) -> Purpose:
        return "regression" if self.classes is None else "classification"

    @property
    def formulation(self) -> str:
        return "linear_svr" if self.classes is None else "linear_svc"

    def values(self, data: Data) -> Array:
        """Give the outputs in float64, a row for each row of `data`."""
        if data.shape[1] != self.n_features:
            raise ValueError(
                f"X has {data.shape[1]} features, but the model has {self.n_features}."
            )
        with np.errstate(over="ignore", invalid="ignore"):
            values = self._products(data)
            values += self.intercepts
            finite = np.isfinite(values.sum())
        # Any value of X that is not finite spoils an output, even through a weight of 0.
        if not finite and not np.isfinite(values).all():
            require_finite(data)
            raise ValueError("The values of X are so large that the outputs overflow.")
        return values

    def predict(self, data: Data) -> Array:
        return self.decide(self.values(data))

    def probabilities(self, data: Data) -> Array:
        logits = self._logits(self.values(data))
        if logits.shape[1] == 1:
            return expit(logits * [-1, 1])
        return softmax(log_expit(logits), axis=1)

    def decide(self, values: Array) -> Array:
        """Turn outputs, a row for each row of data, into predictions."""
        if self.classes is None:
            return values[:, 0]
        values = values if self.sigmoids is None else self._logits(values)
        winners = (
            (values[:, 0] > 0).view(np.uint8) if values.shape[1] == 1 else values.argmax(axis=1)
        )
        return self.classes.take(winners)

    def _logits(self, values: Array) -> Array:
        if self.sigmoids is None:
            raise ValueError("This model has no probabilities. Train it with probability=True.")
        return -(values * self.sigmoids[:, 0] + self.sigmoids[:, 1])

    def _products(self, data: Data) -> Array:
        if is_sparse(self.coefficients):
            require_finite(data)
            if (
                is_sparse(data)
                and data.nnz
                and data.indices.view(f"u{data.indices.itemsize}").max() >= self.n_features
            ):
                raise outside_error()
            return np.asarray(densified(data @ self.coefficients.T), float)
        if not is_sparse(data):
            return data @ self.coefficients.T
        count, weights = data.shape[0], np.ascontiguousarray(self.coefficients.T, float)
        products = np.zeros((count, weights.shape[1]))
        multiply = partial(design_loops.multiply_checked, sparse_rows(data), weights, products)
        if data.nnz * weights.shape[1] < _WORTH_THREADS:
            inside = [multiply(0, count)]
        else:
            parts = (team := self.placement.team()).size
            inside = team.map(
                lambda k: multiply(count * k // parts, count * (k + 1) // parts), range(parts)
            )
        if not all(inside):
            raise outside_error()
        return products
