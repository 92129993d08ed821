"""A model as an ONNX graph of standard operators. docs/libsvm.md describes its outputs.

The graph works in float64. The SVM operators of `ai.onnx.ml` work in float32, and hold neither
our rule for tied votes, nor our coupling of probabilities, nor composed kernels.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from widemargin.arrays import Array, densified
from widemargin.io.graph import LARGEST, Graph, Outputs, Tensor
from widemargin.kernels import (
    RBF,
    Laplacian,
    Linear,
    Polynomial,
    Precomputed,
    Product,
    Scaled,
    Sigmoid,
    Sum,
    gamma_of,
    is_built_in,
)
from widemargin.linear_model import LinearModel
from widemargin.matrix.centring import centre_of
from widemargin.model import Model, reordered_pairs
from widemargin.multiclass import CERTAINTY

_COARSEST_STEP = 1e-3  # of a column's range, between one float32 and the next


@dataclass(frozen=True, eq=False)
class Scaling:
    """The model sees (x − offsets) / scales, and then a 0 or 1 for each column in `flagged`."""

    offsets: Array
    scales: Array
    fills: Array | None = None
    """What stands in for NaN, before the scaling."""
    flagged: Array = field(default_factory=lambda: np.empty(0, np.intp))
    """The columns for which the model is also told whether the value was NaN."""


def write_onnx(model: Model, scaling: Scaling | None = None) -> bytes:
    """Give the bytes of the file. Its input is rows before any `scaling`."""
    if not (isinstance(model.kernel, Precomputed) or is_built_in(model.kernel)):
        raise ValueError(
            f"The kernel {model.kernel!r} cannot be exported to ONNX. "
            "Build it from those in widemargin.kernels."
        )
    if model.classes is not None and len(model.classes) < 2:
        raise ValueError("A classifier with only one class cannot be exported to ONNX.")
    graph = Graph()
    width = model.n_features if scaling is None else len(scaling.offsets)
    dtype = _input_type(model, scaling)
    rows = Tensor(graph, "X").cast(np.float64)
    values = _values(model, rows if scaling is None else _scaled(rows, scaling))
    if model.classes is not None:
        outputs = _classifier_outputs(model, model.classes, values, dtype)
    elif model.purpose == "novelty":
        inside = values.take(0).then("Greater", 0.0).cast(np.int64)
        outputs = {
            "prediction": (graph.constant([-1, 1]).take(inside, axis=0), np.int64, ()),
            "decision": (values.take(0).cast(dtype), dtype, ()),
        }
    else:
        outputs = {"prediction": (values.take(0).cast(dtype), dtype, ())}
    return graph.serialised(graph.port("X", dtype, ["rows", width]), outputs)


def write_linear_onnx(model: LinearModel) -> bytes:
    """Give the bytes of the file. With no rows to show their scale, its input is float32."""
    graph, dtype, count = Graph(), np.float32, len(model.intercepts)
    graph.reserve(8 * model.n_features * count)
    weights = densified(model.coefficients).T.astype(float)
    ranking = values = Tensor(graph, "X").cast(np.float64) @ weights + model.intercepts
    decision = (values.take(0) if count == 1 else values).cast(dtype), dtype, (count,) * (count > 1)
    outputs: Outputs = {"prediction": decision}
    if model.classes is not None:
        if model.sigmoids is not None:
            ranking = values * -model.sigmoids[:, 0] - model.sigmoids[:, 1]
        ranking = ranking * np.array([-1.0, 1.0]) if count == 1 else ranking
        labels, winners = _labels(model.classes), ranking.then("ArgMax", axis=1, keepdims=0)
        outputs["prediction"] = graph.constant(labels).take(winners, 0), labels.dtype, ()
        if model.sigmoids is not None:
            odds = ranking.then("Neg").then("Min", 700.0).then("Exp")
            shares = graph.constant(1.0) / (odds + 1.0)
            outputs["probabilities"] = (shares / shares.sum()).cast(dtype), dtype, (len(labels),)
        outputs["decision"] = decision
    return graph.serialised(graph.port("X", dtype, ["rows", model.n_features]), outputs)


def _input_type(model: Model, scaling: Scaling | None) -> Any:
    """Take float32, unless a column is so far from zero, as a timestamp is, that it would blur."""
    vectors = model.vectors
    if not vectors.shape[0] or vectors.shape[1] * 8 > LARGEST:
        return np.float32
    ends = np.array([densified(end(axis=0)).ravel() for end in (vectors.min, vectors.max)], float)
    if scaling is not None:
        ends = ends[:, : len(scaling.offsets)] * scaling.scales + scaling.offsets
    spans, sizes, limits = ends[1] - ends[0], abs(ends).max(axis=0), np.finfo(np.float32)
    steps = np.maximum(sizes * limits.eps, limits.smallest_subnormal)
    blurred = ((spans > 0) & (steps > _COARSEST_STEP * spans)) | (sizes > limits.max)
    return np.float64 if blurred.any() else np.float32


def _scaled(rows: Tensor, scaling: Scaling) -> Tensor:
    present = rows.then("Equal", rows)  # NaN differs from itself.
    filled = rows if scaling.fills is None else present.then("Where", rows, scaling.fills)
    scaled = (filled - scaling.offsets.astype(float)) / scaling.scales.astype(float)
    if not len(scaling.flagged):
        return scaled
    return scaled.then("Concat", present.take(scaling.flagged).then("Not").cast(float), axis=1)


def _values(model: Model, rows: Tensor) -> Tensor:
    """Give `Model.values`."""
    graph, count = rows.graph, len(model.support)
    linear = isinstance(model.kernel, Linear) or not count
    if not isinstance(model.kernel, Precomputed):
        graph.reserve(8 * model.n_features * (len(model.intercepts) if linear else count))
    if linear:
        normals = model.normals if count else np.zeros((len(model.intercepts), model.n_features))
        return rows @ normals.T.astype(float) + model.intercepts
    if isinstance(model.kernel, Precomputed):
        kernel = rows.take(model.support)
    else:
        kernel = _kernel(model.kernel, rows, densified(model.vectors).astype(float))
    if len(model.intercepts) == 1:
        return kernel @ model.coefficients.T + model.intercepts
    # Each class's vectors give their share of the k − 1 pairs that the class is in.
    classes, ends = len(model.counts), model.counts.cumsum()
    shares = [
        kernel.then("Slice", [begin], [end], [1]) @ model.coefficients[:, begin:end].T
        if begin < end
        else kernel.take([0]) @ np.zeros((1, classes - 1))
        for begin, end in zip(ends - model.counts, ends, strict=True)
    ]
    joined, (i, j) = graph.node("Concat", *shares, axis=1), np.triu_indices(classes, 1)
    sums = joined.take(i * (classes - 1) + j - 1) + joined.take(j * (classes - 1) + i)
    return sums + model.intercepts


def _kernel(kernel: Any, rows: Tensor, vectors: Array) -> Tensor:
    if isinstance(kernel, Sum | Product):
        left, right = (_kernel(part, rows, vectors) for part in (kernel.left, kernel.right))
        return left + right if isinstance(kernel, Sum) else left * right
    if isinstance(kernel, Scaled):
        return _kernel(kernel.kernel, rows, vectors) * kernel.factor
    if isinstance(kernel, Linear):
        return rows @ vectors.T
    if not isinstance(kernel, Laplacian | RBF | Sigmoid | Polynomial):
        raise ValueError(f"ONNX export has no formula for the kernel {kernel}.")
    gamma = gamma_of(kernel, vectors.shape[1])
    if isinstance(kernel, Laplacian):
        return (_manhattan(rows, vectors) * -gamma).then("Exp")
    if isinstance(kernel, RBF):
        centre = centre_of(vectors)
        rows, vectors = rows - centre, vectors - centre
        products = rows @ (2 * vectors.T) - np.square(vectors).sum(axis=1) - (rows * rows).sum()
        return (products * gamma).then("Exp")
    base = rows @ (gamma * vectors.T) + kernel.coef0
    return (
        base.then("Tanh") if isinstance(kernel, Sigmoid) else base.then("Pow", 1.0 * kernel.degree)
    )


def _manhattan(rows: Tensor, vectors: Array) -> Tensor:
    """Add up a column at a time, since rows × vectors × columns would not fit in memory."""
    body = Graph(f"{rows.graph.prefix}{len(rows.graph.nodes)}_")
    total, down, across = (Tensor(body, body.prefix + name) for name in ("total", "down", "across"))
    grown = total + (down.then("Unsqueeze", [1]) - across).then("Abs")
    ports = [body.port(tensor.name, float) for tensor in (total, down, across, grown)]
    zeros = rows.take([0]) @ np.zeros((1, len(vectors)))
    step = body.closed("column", ports[:3], ports[3:])
    return zeros.then("Scan", rows.then("Transpose"), vectors.T, body=step, num_scan_inputs=2)


def _classifier_outputs(model: Model, classes: Array, values: Tensor, dtype: Any) -> Outputs:
    count, labels = len(classes), _labels(classes)
    outputs: Outputs = {}
    if model.sigmoids is not None:
        ranking = _coupled((values * -model.sigmoids[:, 0] - model.sigmoids[:, 1]), count)
        outputs["probabilities"] = ranking.cast(dtype), dtype, (count,)
    else:
        listing = np.arange(count) if model.listing is None else model.listing
        pairs, signs = reordered_pairs(listing)
        ranking = _votes(values.take(pairs) * signs, count, model.break_ties)
        labels = labels[listing]
    winners = ranking.then("ArgMax", axis=1, keepdims=0)
    if count == 2:
        outputs["decision"] = values.take(0).then("Neg").cast(dtype), dtype, ()
    else:
        outputs["decision"] = _votes(values, count, True).cast(dtype), dtype, (count,)
    return {
        "prediction": (values.graph.constant(labels).take(winners, 0), labels.dtype, ())
    } | outputs


def _labels(classes: Array) -> Array:
    """Keep numbers and booleans as they are, and give anything else as text."""
    labels = np.array(classes.tolist()) if classes.dtype == object else classes
    if labels.dtype.kind == "i":
        return labels.astype(np.int64)
    return labels if labels.dtype.kind in "ubf" else labels.astype(str).astype(object)


def _votes(values: Tensor, classes: int, break_ties: bool) -> Tensor:
    """Give `multiclass.Tally.scores`, or only the votes."""
    (i, j), identity = np.triu_indices(classes, 1), np.eye(classes)
    favours = identity[i] - identity[j]
    # Class c is second in c pairs, and has each of their votes unless the first class takes it.
    votes = values.then("Greater", 0.0).cast(float) @ favours + np.arange(float(classes))
    if not break_ties:
        return votes
    support = values @ favours
    return votes + support / ((support.then("Abs") + 1.0) * 3.0)


def _coupled(logits: Tensor, classes: int) -> Tensor:
    """Give `multiclass.couple`. ONNX has no solver, so this spells out Gauss-Jordan elimination."""
    first = ((logits * 0.5).then("Tanh") * 0.5 + 0.5).then("Max", CERTAINTY)
    first = first.then("Min", 1 - CERTAINTY)
    both = first.then("Concat", first.then("Neg") + 1.0, axis=1)
    if classes == 2:
        return both
    (i, j), identity = np.triu_indices(classes, 1), np.eye(classes)
    places = np.zeros((classes, classes), int)
    places[i, j], places[j, i] = np.arange(2 * len(i)).reshape(2, -1)
    r = both.take(places) * (1 - identity)
    turned = r.then("Transpose", perm=[0, 2, 1])
    system = (turned * turned).sum(2) * identity - r * turned + 1.0
    system = system.then("Pad", [0, 0, 0, 0, 0, 1], 1.0)  # The last column is the right-hand side.
    for pivot in range(classes):  # The system is positive definite, so no rows need swapping.
        line = system.take([pivot])
        factors = system.take([pivot], 2) - identity[:, [pivot]]
        system -= factors * (line / line.take([pivot], 2))
    p = system.take(classes, 2).then("Max", 0.0)
    return p / p.sum()
