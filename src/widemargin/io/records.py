"""A `Model` or a `LinearModel` as typed JSON. docs/model-format.md describes the fields."""

import math
from typing import Annotated, Any, Literal, cast

import numpy as np
import scipy.sparse as sp
from msgspec import Meta, Struct

from widemargin.arrays import Array, Data, is_sparse
from widemargin.io.numbers import Count
from widemargin.kernels import Precomputed, is_built_in, parse
from widemargin.linear_model import LinearModel
from widemargin.model import LARGEST_TERM, Model, require_no_overflow
from widemargin.problems import FORMULATIONS, classifies

Scalar = bool | int | float | str
Precision = Literal["float32", "float64"]

_LABEL_TYPES = r"^(u?int\d+|float\d+|bool|str|object|(datetime|timedelta)64\[\w+\])$"


class Record(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """Part of a model file. An unknown field is an error, since it might change the answers."""


class Labels(Record):
    dtype: Annotated[str, Meta(pattern=_LABEL_TYPES)]
    values: list[Scalar]

    @classmethod
    def of(cls, labels: Array) -> Labels:
        plain = labels.astype({"M": str, "m": np.int64}.get(labels.dtype.kind, labels.dtype))
        values = [builtin(item) for item in plain.tolist()]
        if not all(isinstance(value, Scalar) for value in values):
            raise ValueError(f"A model file holds labels that are numbers or text, not {labels!r}.")
        return cls(dtype="str" if labels.dtype.kind in "UT" else labels.dtype.name, values=values)

    def array(self) -> Array:
        labels = np.array(self.values, self.dtype)
        kept = labels.dtype.kind in "Mm" or labels.tolist() == self.values
        require(kept, "its classes do not suit their type")
        require(len(set(labels.tolist())) == len(labels) > 0, "its classes are not distinct")
        return labels


class DenseVectors(Record, tag="dense", tag_field="layout"):
    dtype: Precision
    rows: np.ndarray

    def matrix(self, count: int, width: int) -> Data:
        require(_has_shape(self.rows, count, width), "its vectors have the wrong shape")
        return _in_precision(self.rows, self.dtype).reshape(count, width)


class SparseVectors(Record, tag="sparse", tag_field="layout"):
    dtype: Precision
    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    def matrix(self, count: int, width: int) -> Data:
        parts = _in_precision(self.values, self.dtype), self.columns, self.starts
        matrix = sp.csr_matrix(parts, (count, width))
        matrix.check_format(full_check=True)
        require(bool((np.diff(self.starts) >= 0).all()), "its rows overlap")
        require(matrix.has_canonical_format, "its columns are out of order")
        return matrix


class ModelRecord(Record, kw_only=True):
    formulation: str
    kernel: str
    n_features: Annotated[int, Meta(ge=1, lt=2**31)]
    classes: Labels | None = None
    break_ties: bool
    counts: list[Count]
    intercepts: list[float]
    sigmoids: list[tuple[float, float]] | None = None
    support: np.ndarray
    coefficients: np.ndarray
    vectors: DenseVectors | SparseVectors | None = None
    origin: list[float] | None = None
    first_index: Literal[0, 1] | None = None
    first_index_given: bool = False
    listing: list[Count] | None = None
    laplace_scale: float | None = None
    density_marks: Annotated[list[float], Meta(min_length=10, max_length=10)] | None = None

    @classmethod
    def of(cls, model: Model) -> ModelRecord:
        precomputed = isinstance(model.kernel, Precomputed)
        if not (precomputed or is_built_in(model.kernel)):
            raise ValueError(
                f"The kernel {model.kernel!r} has no description that a model file can hold. "
                "Build it from those in widemargin.kernels, or pickle the model."
            )
        require_no_overflow(model)  # It would be refused on loading.
        return cls(
            formulation=model.formulation,
            kernel=str(model.kernel),
            n_features=model.n_features,
            classes=None if model.classes is None else Labels.of(model.classes),
            break_ties=bool(model.break_ties),
            counts=model.counts.tolist(),
            intercepts=model.intercepts.tolist(),
            sigmoids=_listed(model.sigmoids),
            support=model.support,
            coefficients=model.coefficients,
            vectors=None if precomputed else _vectors_record(model.vectors),
            origin=_listed(model.origin),
            first_index=cast(Any, model.first_index),
            first_index_given=model.first_index_given,
            listing=_listed(model.listing),
            laplace_scale=model.laplace_scale and float(model.laplace_scale),
            density_marks=_listed(model.density_marks),
        )

    def model(self) -> Model:
        self._check()
        count = len(self.support)
        vectors = None if self.vectors is None else self.vectors.matrix(count, self.n_features)
        model = Model(
            formulation=self.formulation,
            kernel=Precomputed() if vectors is None else parse(self.kernel),
            n_features=self.n_features,
            vectors=np.empty((0, 0)) if vectors is None else vectors,
            support=self.support.astype(np.intp),
            coefficients=self.coefficients.reshape(len(self.coefficients), count),
            intercepts=np.array(self.intercepts),
            counts=np.array(self.counts),
            classes=None if self.classes is None else self.classes.array(),
            sigmoids=_array(self.sigmoids),
            break_ties=self.break_ties,
            origin=_array(self.origin),
            first_index=self.first_index,
            first_index_given=self.first_index_given,
            listing=_array(self.listing),
            laplace_scale=self.laplace_scale,
            density_marks=_array(self.density_marks),
        )
        require_no_overflow(model)
        return model

    def _check(self) -> None:
        """Compiled code trusts a model's shapes, so every one is checked here."""
        require(
            self.formulation in FORMULATIONS, f"its formulation {self.formulation!r} is unknown"
        )
        count, labelled = len(self.support), classifies(self.formulation)
        require((self.classes is not None) == labelled, "its classes do not suit it")
        groups = 1 if self.classes is None else len(self.classes.array())
        lines, outputs = (groups - 1, math.comb(groups, 2)) if labelled else (1, 1)
        require(len(self.counts) == groups, "its counts do not match its classes")
        require(sum(self.counts) == count, "its counts do not add up")
        require(len(self.intercepts) == outputs, "it has the wrong number of intercepts")
        require(
            _has_shape(self.coefficients, lines, count), "its coefficients have the wrong shape"
        )
        if self.sigmoids is not None:
            require(labelled and len(self.sigmoids) == outputs, "its sigmoids do not suit it")
        precomputed = self.kernel == "precomputed"
        require((self.vectors is None) == precomputed, "its vectors do not suit its kernel")
        if precomputed:
            require(self.support.max(initial=0) < self.n_features, "its support is out of range")
        require(len(self.origin or ()) in (0, self.n_features), "its origin has the wrong width")
        require(all(abs(x) < 1e150 for x in self.origin or ()), "its origin would overflow")
        if self.listing is not None:
            ordering = labelled and sorted(self.listing) == list(range(groups))
            require(ordering, "its listing is not an order of its classes")


class LinearModelRecord(Record, kw_only=True):
    n_features: Annotated[int, Meta(ge=1, lt=2**31)]
    classes: Labels | None = None
    intercepts: list[float]
    sigmoids: list[tuple[float, float]] | None = None
    vectors: DenseVectors | SparseVectors

    @classmethod
    def of(cls, model: LinearModel) -> LinearModelRecord:
        _require_bounded(model)  # It would be refused on loading.
        return cls(
            n_features=model.n_features,
            classes=None if model.classes is None else Labels.of(model.classes),
            intercepts=model.intercepts.tolist(),
            sigmoids=_listed(model.sigmoids),
            vectors=_vectors_record(model.coefficients),
        )

    def model(self) -> LinearModel:
        classes = None if self.classes is None else self.classes.array()
        require(classes is None or len(classes) > 1, "it has only one class")
        outputs = len(classes) if classes is not None and len(classes) > 2 else 1
        require(len(self.intercepts) == outputs, "it has the wrong number of intercepts")
        if self.sigmoids is not None:
            suited = classes is not None and len(self.sigmoids) == outputs
            require(suited, "its sigmoids do not suit it")
        weights = self.vectors.matrix(outputs, self.n_features)
        weights = weights if is_sparse(weights) else np.asfortranarray(weights)
        model = LinearModel(weights, np.array(self.intercepts), classes, _array(self.sigmoids))
        _require_bounded(model)
        return model


def _require_bounded(model: LinearModel) -> None:
    weights = model.coefficients.data if is_sparse(model.coefficients) else model.coefficients
    for numbers in (weights, model.intercepts):
        bounded = numbers.min(initial=0) >= -LARGEST_TERM and numbers.max(initial=0) <= LARGEST_TERM
        require(bounded, "the model's weights are so large that its outputs overflow")


def require(condition: bool, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)


def builtin(value: Any) -> Any:
    """Give a NumPy scalar as one of Python's own."""
    return value.item() if isinstance(value, np.generic) else value


def _has_shape(table: Array, height: int, width: int) -> bool:
    """A table of no rows does not show its width."""
    return len(table) == height and table.size == height * width


def _in_precision(numbers: Array, dtype: Precision) -> Array:
    largest = max(numbers.max(initial=0), -numbers.min(initial=0))
    require(largest <= np.finfo(dtype).max, f"its vectors hold {largest:g}, beyond {dtype}")
    return numbers.astype(dtype, copy=False)


def _listed(array: Array | None) -> Any:
    return None if array is None else array.tolist()


def _array(items: list[Any] | None) -> Array | None:
    return None if items is None else np.array(items)


def _vectors_record(vectors: Data) -> DenseVectors | SparseVectors:
    if is_sparse(vectors):
        return SparseVectors(vectors.dtype.name, vectors.indptr, vectors.indices, vectors.data)
    return DenseVectors(vectors.dtype.name, vectors)
