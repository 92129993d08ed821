"""LIBSVM's model files, to and from `Model`."""

import array
import json
import math
from collections.abc import Iterator
from dataclasses import fields, replace
from io import BufferedReader, BytesIO, TextIOWrapper
from typing import Any, TextIO

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import Array, Data, is_sparse
from widemargin.io.libsvm.header import KEYS, Header
from widemargin.kernels import RBF, Linear, Polynomial, Precomputed, Scaled, Sigmoid, gamma_of
from widemargin.matrix.protocol import spans
from widemargin.model import (
    LARGEST_TERM,
    Model,
    require_no_overflow,
)
from widemargin.problems import classifies
from widemargin.tables.libsvm.data import LibsvmData, as_utf8, read_rows
from widemargin.tables.libsvm.printer import exact_lines

KERNELS: dict[str, Any] = {
    "linear": Linear,
    "polynomial": Polynomial,
    "rbf": RBF,
    "sigmoid": Sigmoid,
    "precomputed": Precomputed,
}
"""In the order of the flag -t."""

SVM_TYPES = "c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr"
"""In the order of the flag -s."""

TIE_NOTICE = (
    "LIBSVM's format cannot hold widemargin's rule for tied votes. "
    "In the exported model, a tie goes to the class that is listed first."
)

_MARKS = 10
_BLOCK = 2**14  # numbers written at a time
_CHARACTERS = 2**18  # read at a time
_INFINITIES: dict[str, Any] = {"nan": np.nan, "posinf": LARGEST_TERM, "neginf": -LARGEST_TERM}
_DENSE_ENOUGH = 16  # entries for each stored value


def is_libsvm_model(content: bytes) -> bool:
    return as_utf8(content[:200]).lstrip().startswith(b"svm_type")


def changes_ties(model: Model) -> bool:
    """Tell whether the exported model could settle a tied vote otherwise: see `TIE_NOTICE`."""
    return len(model.counts) > 2 and model.break_ties


def model_blocks(model: Model, indices: Array | None = None) -> Iterator[bytes]:
    """Give a model file in parts. `indices` gives each column's index, and defaults to 1, 2, …"""
    if model.formulation not in SVM_TYPES:
        raise ValueError(f"LIBSVM's format cannot hold the formulation {model.formulation}.")
    model = model.as_listed()
    kernel, coefficients = model.kernel, model.coefficients
    while isinstance(kernel, Scaled):
        coefficients, kernel = coefficients * kernel.factor, kernel.kernel
    names = [name for name, kind in KERNELS.items() if type(kernel) is kind]
    if not names:
        raise ValueError(
            f"LIBSVM's format cannot hold the kernel {kernel}. It has only {', '.join(KERNELS)}."
        )
    header: dict[str, Any] = {field.name: getattr(kernel, field.name) for field in fields(kernel)}
    if "gamma" in header:
        header["gamma"] = gamma_of(kernel, model.n_features)
    header |= {"nr_class": 2, "total_sv": len(model.support), "rho": 0 - model.intercepts}
    header |= {"probA": model.laplace_scale, "prob_density_marks": model.density_marks}
    if model.classes is not None:
        labels = _whole_labels(model.classes)
        header |= {"nr_class": len(labels), "label": labels, "nr_sv": model.counts}
    if model.sigmoids is not None:
        header["probA"], header["probB"] = model.sigmoids.T
    lines = [f"svm_type {model.formulation}", f"kernel_type {names[0]}"]
    lines += [
        " ".join([key, *(f"{number:.17g}" for number in np.ravel(header[key]))])
        for key in KEYS
        if header.get(key) is not None
    ]
    yield "\n".join([*lines, "SV", ""]).encode()
    count = len(model.support)
    width = len(coefficients) + model.vectors.size / max(count, 1)  # A sparse size is its values.
    for part in spans(count, _BLOCK / (width + 1)):
        yield exact_lines(coefficients[:, part].T, _indexed_vectors(model, part, indices))


def read_model(content: bytes | BufferedReader[Any], name: str) -> Model:
    """Read a model file. Its classes come out sorted, and `listing` keeps the file's order."""
    model = read_indexed_model(content, name)
    if not isinstance(model.kernel, Precomputed):
        first = int(0 not in model.vectors.indices)
        vectors = model.vectors
        if first and model.n_features > 1:  # Slicing would copy the values.
            parts = vectors.data, vectors.indices - 1, vectors.indptr
            vectors = sp.csr_array(parts, (vectors.shape[0], model.n_features - 1))
        if math.prod(vectors.shape) <= _DENSE_ENOUGH * vectors.nnz:
            vectors = vectors.toarray()
        model = replace(model, vectors=vectors, n_features=vectors.shape[1], first_index=first)
    if model.classes is None:
        return model
    order = np.argsort(model.classes)
    return replace(model.reordered(order), listing=np.argsort(order))


def with_first_index(model: Model, first: int, name: str) -> Model:
    """Give a model from a LIBSVM file the index that its column 0 is known to have."""
    if first not in (0, 1):
        raise ValueError(f"first_index must be 0 or 1, not {first!r}.")
    if isinstance(model.kernel, Precomputed):
        raise ValueError(f"{name} has a precomputed kernel, which takes no first_index.")
    if first and not model.first_index:
        raise ValueError(f"{name} has index 0, so its first_index cannot be 1.")
    vectors = model.vectors
    if model.first_index and not first:
        vectors = (
            sp.hstack([sp.csr_array((vectors.shape[0], 1)), vectors], "csr")
            if is_sparse(vectors)
            else np.pad(vectors, ((0, 0), (1, 0)))
        )
    return replace(
        model, vectors=vectors, n_features=vectors.shape[1],
        first_index=int(first), first_index_given=True,
    )  # fmt: skip


def read_indexed_model(content: bytes | BufferedReader[Any], name: str) -> Model:
    """Read a model as the file has it: classes in its order, and sparse vectors by index."""
    stream = BufferedReader(BytesIO(content)) if isinstance(content, bytes) else content
    with TextIOWrapper(stream, json.detect_encoding(stream.peek(4)), "replace") as text:
        model = _indexed_model(Header(text, name), text)
    try:
        require_no_overflow(model)
    except ValueError as error:
        raise ValueError(f"{name} is damaged: {error}.") from None
    return model


def _indexed_model(header: Header, text: TextIO) -> Model:
    formulation = header.choice("svm_type", SVM_TYPES)
    kernel = _kernel(header)
    precomputed = isinstance(kernel, Precomputed)
    total, groups = header.number("total_sv", int), header.number("nr_class", int)
    if groups < 1 or (not classifies(formulation) and groups != 2):
        raise header.fault(
            "nr_class", f"a model of type {formulation} cannot have {groups} classes"
        )
    pairs = groups * (groups - 1) // 2
    # LIBSVM writes "rho inf" for a one-class model with nu = 1.
    rho = header.numbers("rho", pairs, lambda word: np.nan_to_num(float(word), **_INFINITIES))
    parts = _formulation_parts(header, formulation, groups, total)

    table, ended = _vector_lines(header, text, max(groups - 1, 1))
    if (count := len(table.lines)) != total or (groups == 1 and total):
        raise ValueError(f"{header.name} has {count} support vectors, but promises {total}.")
    lengths = np.diff(table.rows.indptr)
    if total > 1 and not ended and lengths[-1] < lengths[:-1].min():
        raise table.fault(-1, "the file seems to be cut short. If it is whole, end this line")
    vectors, support, width = table.rows, np.arange(total), table.rows.shape[1]
    if precomputed:
        vectors, support = np.empty((0, 0)), serial_numbers(table, 2**31 - 1) - 1
        width = int(support.max(initial=0)) + 1
    coefficients = table.labels.reshape(total, groups - 1).T.copy()
    return Model(
        formulation, kernel, width, vectors, support, coefficients, 0 - rho,
        break_ties=False, first_index=int(precomputed), **parts,
    )  # fmt: skip


def _vector_lines(header: Header, text: TextIO, leading: int) -> tuple[LibsvmData, bool]:
    """Read the rest of a model file in blocks, and tell whether its last line is ended."""
    stores = [array.array(code) for code in "diqdq"]  # These grow in place, unlike NumPy's.
    line, ended, block = header.length + 1, True, read_rows(b"", header.name, leading)
    while lines := text.readlines(_CHARACTERS):
        block = read_rows("".join(lines).encode(), header.name, leading, line)
        line, ended, rows = line + len(lines), lines[-1].endswith("\n"), block.rows
        parts = rows.data, rows.indices, np.diff(rows.indptr), block.labels, block.lines
        for store, part in zip(stores, parts, strict=True):
            store.frombytes(part.astype(store.typecode).tobytes())
    values, indices, lengths, coefficients, numbers = map(np.asarray, stores)
    starts = np.append(0, lengths.cumsum()).astype(sp.get_index_dtype(maxval=len(values)))
    rows = sp.csr_array((values, indices, starts), (len(lengths), int(indices.max(initial=0)) + 1))
    return replace(block, rows=rows, labels=coefficients, lines=numbers), ended


def serial_numbers(table: LibsvmData, largest: int) -> Array:
    """Give the `0:s` that names each training row of a precomputed kernel."""
    serials = table.rows[:, :1].toarray()[:, 0]
    if not (valid := (serials >= 1) & (serials <= largest) & (serials % 1 == 0)).all():
        complaint = f"a precomputed row needs 0:s, its serial number from 1 to {largest}"
        raise table.fault(valid.argmin(), complaint)
    return serials.astype(np.intp)


def is_class_label(numbers: Array) -> Array:
    """LIBSVM keeps a class in a C int."""
    return (numbers % 1 == 0) & (numbers >= -(2**31)) & (numbers < 2**31)


def _kernel(header: Header) -> Any:
    kind = KERNELS[header.choice("kernel_type", tuple(KERNELS))]
    settings = {
        field.name: header.number(field.name, int if field.name == "degree" else float)
        for field in fields(kind)
    }
    try:
        return kind(**settings)
    except ValueError as error:
        raise ValueError(f"{header.name}: {error}") from None


def _formulation_parts(header: Header, formulation: str, groups: int, total: int) -> dict[str, Any]:
    """Give the fields of a `Model` that depend on its formulation."""
    if classifies(formulation):
        return _classifier_parts(header, groups, total)
    parts: dict[str, Any] = {"counts": np.array([total])}
    if formulation == "one_class" and "prob_density_marks" in header.words:
        parts["density_marks"] = header.numbers("prob_density_marks", _MARKS)
    elif formulation != "one_class" and "probA" in header.words:
        parts["laplace_scale"] = header.number("probA", float)
    return parts


def _classifier_parts(header: Header, groups: int, total: int) -> dict[str, Any]:
    classes, counts = (header.numbers(key, groups, int) for key in ("label", "nr_sv"))
    if len(np.unique(classes)) < groups:
        raise header.fault("label", "the labels must differ")
    if counts.min() < 0 or counts.sum() != total:
        raise header.fault("nr_sv", "nr_sv must be counts that add up to total_sv")
    parts = {"classes": classes, "counts": counts}
    if header.words.keys() & {"probA", "probB"}:
        pairs = groups * (groups - 1) // 2
        parts["sigmoids"] = np.column_stack([header.numbers(k, pairs) for k in ("probA", "probB")])
    return parts


def _whole_labels(classes: Array) -> Array:
    """Give the classes as numbers. Text such as "+1", from a table, counts as its number."""
    try:
        numbers = np.array([float(label) for label in classes.tolist()])
        distinct = len(np.unique(numbers)) == len(numbers)
        if distinct and classes.dtype.kind not in "mM" and is_class_label(numbers).all():
            return numbers.astype(int)
    except TypeError, ValueError:
        pass
    raise ValueError(
        f"LIBSVM's format holds only classes that are distinct 32-bit integers, not "
        f"{classes[:5].tolist()}. Number the classes before training, or export to ONNX."
    )


def _indexed_vectors(model: Model, part: slice, indices: Array | None) -> Data:
    """Give some support vectors as CSR rows whose column j is index j."""
    first = 1 if model.first_index is None else model.first_index
    if isinstance(model.kernel, Precomputed):
        serials = model.support + 1 if indices is None else indices[model.support]
        return sp.csr_array(serials[part, None])
    rows = sp.coo_array(model.vectors[part])
    if indices is None:
        columns, low, high = rows.col + first, first, model.n_features - 1 + first
    else:
        columns, low, high = indices[rows.col], int(indices.min()), int(indices.max())
    # A zero that is spelt out keeps the model's width, and a first index of 0, for `read_model`.
    ends = np.array([] if part.start else [high] if low else [0, high], int)
    zeros = np.zeros(len(ends), int)
    places = np.append(rows.row, zeros), np.append(columns, ends)
    shape = rows.shape[0], high + 1
    return sp.csr_array((np.append(rows.data, zeros), places), shape)
