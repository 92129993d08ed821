"""The fitted way from a user's rows to a machine's."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import Data
from widemargin.auto.columns import Column, used
from widemargin.auto.encoding import Encoding, SparseScaling


@dataclass(frozen=True, eq=False)
class Preparation:
    columns: tuple[Column, ...]
    """Those of the training table, used or not. A sparse matrix has none."""
    named: bool
    """Whether a DataFrame's columns are found by their names, and not by position."""
    encoding: Encoding | SparseScaling

    @property
    def n_features(self) -> int:
        return len(self.columns) or self.encoding.width

    def transform(self, X: Any) -> Data:
        if by_position := not (self.named and hasattr(X, "columns")):
            X = as_table(X)
            if X.shape[1] != self.n_features:
                raise ValueError(
                    f"X has {X.shape[1]} features, but the model is expecting {self.n_features} "
                    "features as input."
                )
            if isinstance(self.encoding, SparseScaling):
                return self.encoding.apply(as_sparse(X))
        from widemargin.auto.frames import as_frame, coded

        if by_position:
            X = as_frame(X).set_axis([column.name for column in self.columns], axis=1)
        return self.encoding.apply(coded(X, used(self.columns)))


def as_table(X: Any) -> Any:
    """Give something with rows and columns. Lists keep their numbers beside their text."""
    table = X if hasattr(X, "shape") else np.array(X, object)
    if len(table.shape) != 2:
        raise ValueError(
            f"X must have rows and columns, but has the shape {table.shape}. Reshape your data."
        )
    return table


def as_sparse(table: Any) -> Data:
    """Give a float CSR copy with sorted, distinct columns."""
    matrix = sp.csr_matrix(table if sp.issparse(table) else np.asarray(table, float))
    matrix = matrix.astype(float)
    matrix.check_format(full_check=True)
    matrix.sum_duplicates()
    return matrix
