"""The fitted way from a user's rows to a machine's."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import Data
from widemargin.auto.encoding import Encoding, SparseScaling, as_table, require_width
from widemargin.tables.schema import Column


@dataclass(frozen=True, eq=False)
class Preparation:
    columns: tuple[Column, ...]
    """The schema: those of the training table, used or not. A sparse matrix has none."""
    named: bool
    """Whether a DataFrame's columns are found by their names, and not by position."""
    encoding: Encoding | SparseScaling

    @property
    def n_features(self) -> int:
        return len(self.columns) or self.encoding.width

    def transform(self, X: Any) -> Data:
        if isinstance(self.encoding, SparseScaling):
            require_width((X := as_table(X)).shape[1], self.n_features)
            return self.encoding.apply(as_sparse(X))
        from widemargin.auto.frames import coded_rows  # Sparse rows need no pandas.

        return self.encoding.apply(coded_rows(X, self.columns, self.named))


def as_sparse(table: Any) -> Data:
    """Give a float CSR copy with sorted, distinct columns."""
    matrix = sp.csr_matrix(table if sp.issparse(table) else np.asarray(table, float))
    matrix = matrix.astype(float)
    matrix.check_format(full_check=True)
    matrix.sum_duplicates()
    return matrix
