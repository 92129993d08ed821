"""Check what users pass to an estimator.

scikit-learn's validation costs more than a small fit, so plain arrays take a short path. The
engine reads every value anyway, and it is what refuses NaN and infinity.
"""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from widemargin.arrays import Array, Data, is_sparse, require_finite
from widemargin.jit.threads import Team
from widemargin.kernels import Precomputed, is_built_in
from widemargin.matrix.design import outside_error
from widemargin.matrix.sorting import sorted_copy
from widemargin.model import Model

_LAYOUT: Any = {"accept_sparse": "csr", "dtype": (np.float64, np.float32)}
_CSR = sp.csr_matrix, sp.csr_array


def reading_of(estimator: Any) -> Literal["linear", "kernel", "custom"]:
    """Tell what reads the rows. A linear model takes any layout, and checks the indices itself."""
    if not hasattr(estimator, "kernel"):
        return "linear"
    return (
        "custom" if callable(estimator.kernel) and not is_built_in(estimator.kernel) else "kernel"
    )


def checked_data(estimator: Any, X: Any, reset: bool) -> Data:
    """Give rows that the engine can read, and record or compare their width and column names."""
    reading, own = reading_of(estimator), vars(estimator)
    linear, custom = reading == "linear", reading == "custom"
    if custom and not _is_numeric_table(X):
        return np.asarray(X) if hasattr(X, "shape") else list(X)
    plain = (type(X) is np.ndarray or type(X) in _CSR) and X.ndim == 2 and 0 not in X.shape
    plain = plain and X.dtype in _LAYOUT["dtype"] and not custom and "feature_names_in_" not in own
    if plain and reset:
        estimator.n_features_in_ = X.shape[1]
    if not plain or X.shape[1] != own.get("n_features_in_"):
        layout = _LAYOUT | {"order": None if linear else "C"}
        if reset or estimator.model_.first_index is None:
            X = validate_data(estimator, X, reset=reset, ensure_all_finite=custom, **layout)
        else:  # LIBSVM's files do not say how wide the rows were, so the model judges that.
            X = check_array(X, ensure_all_finite=False, **layout)
            _require_known_columns(estimator.model_, X.shape[1])
    if linear:
        return X
    return (
        canonical(X, lambda: estimator._placement().team())
        if is_sparse(X)
        else np.ascontiguousarray(X)
    )


def canonical(matrix: Any, team: Callable[[], Team]) -> Data:
    """Give CSR rows with sorted, distinct columns, and leave the caller's arrays as they are."""
    matrix = type(matrix)((matrix.data, matrix.indices, matrix.indptr), matrix.shape)
    if matrix.nnz and not 0 <= matrix.indices.min() <= matrix.indices.max() < matrix.shape[1]:
        raise outside_error()
    if not matrix.has_canonical_format:
        matrix = sorted_copy(matrix, team())
        matrix.sum_duplicates()
    return matrix


def without_weightless(data: Data, weights: Array) -> Data:
    """Put a row that counts in the place of each one of weight 0, which keeps the row numbers.

    A row is often masked for its wild values, and those would set the scale of rounding errors.
    """
    require_finite(data)
    return data[np.where(weights > 0, np.arange(len(weights)), weights.argmax())]


def checked_targets(estimator: Any, y: Any, count: int, labels: bool) -> Array:
    if y is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")
    if not _is_plain_target(y, labels):
        y = column_or_1d(y, warn=True)
        y = check_array(y, ensure_2d=False, dtype=None if labels else float, input_name="y")
        if labels:
            check_classification_targets(y)
    if len(y) != count:
        raise ValueError(f"X and y have inconsistent numbers of samples: {count} and {len(y)}.")
    return y if labels else y.astype(float)


def _require_known_columns(model: Model, width: int) -> None:
    """Refuse rows that have room for a LIBSVM model's indices whether they count from 0 or 1."""
    assumed = model.first_index and not model.first_index_given
    by_index = len(model.support) and not isinstance(model.kernel, Precomputed)
    if assumed and by_index and width > model.n_features:
        raise ValueError(
            f"X has {width} features and the LIBSVM model uses indices 1 to {model.n_features}, so "
            "column 0 of X could be index 0 or index 1. Use load(path, first_index=0) if the "
            "training file counted from 0, as dump_svmlight_file does, or else first_index=1."
        )


def _is_plain_target(y: Any, labels: bool) -> bool:
    if type(y) is not np.ndarray or y.ndim != 1:
        return False
    if y.dtype.kind == "f":
        return bool(np.isfinite(y).all() and (not labels or (y == np.rint(y)).all()))
    return y.dtype.kind in ("iubU" if labels else "iub")


def _is_numeric_table(X: Any) -> bool:
    if sp.issparse(X):
        return True
    try:
        array = np.asarray(X)
    except ValueError:  # Its items have different lengths.
        return False
    return array.ndim == 2 and array.dtype.kind in "iubf"
