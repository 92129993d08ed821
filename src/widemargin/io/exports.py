"""Write a model, with its preparation, in LIBSVM's format or as ONNX."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import Array
from widemargin.auto.encoding import Preparation, SparseScaling
from widemargin.io.atomic import Transaction, replacing
from widemargin.io.libsvm.models import TIE_NOTICE, changes_ties, is_libsvm_model, model_blocks
from widemargin.io.libsvm.ranges import range_file
from widemargin.io.onnx import Scaling, write_linear_onnx, write_onnx
from widemargin.kernels import is_built_in, parse
from widemargin.linear_model import LinearModel
from widemargin.model import Model
from widemargin.tables.names import listed
from widemargin.tables.schema import Column, used

_HUGE_SCALE = 1e300  # A column that is divided by this has no effect.


def export(
    model: Model | LinearModel,
    preparation: Preparation | None,
    path: str | os.PathLike[str],
    format: str,
) -> list[str]:
    """Write the file, and for LIBSVM any range file. Give what their user must know."""
    path, notices = os.fspath(path), []
    if isinstance(model, LinearModel):
        if format == "libsvm":
            raise ValueError(
                "LIBSVM's format holds support vectors, and a linear model has only weights. "
                "Save it as json or onnx, or train with kernel='linear'."
            )
        with replacing(path) as stream:
            stream.write(write_linear_onnx(model))
        return []
    mapping = None if preparation is None else _InputMap.of(preparation)
    if preparation and preparation.columns:
        names = [column.name for column in _inputs(preparation)]
        if len(names) < preparation.n_features:
            notices.append(f"Its input is the table's columns of numbers: {listed(names)}.")
    files: dict[str, Iterable[bytes]]
    if format == "onnx":
        files = {
            path: [write_onnx(model) if mapping is None else write_onnx(*mapping.spread(model))]
        }
    elif mapping is None or mapping.changes_nothing:
        files = {path: model_blocks(model)}
    else:
        first = 1 if model.first_index is None else model.first_index
        ranges = range_file(mapping.scaling.offsets, mapping.scaling.scales, mapping.places + first)
        files = {range_path(path): [ranges], path: model_blocks(model, mapping.positions + first)}
        notices.append(f"It takes scaled rows. Scale them with: svm-scale -r {range_path(path)}")
    if format == "libsvm" and model.sigmoids is not None:
        notices.append("It predicts the most probable class, so run svm-predict with -b 1.")
    if format == "libsvm" and changes_ties(model):
        notices.append(TIE_NOTICE)
    with Transaction() as change:
        if format == "libsvm" and len(files) == 1 and _is_scaled_export(path):
            change.remove(range_path(path))
            notices.append(f"It takes unscaled rows, so the old {range_path(path)} was removed.")
        for name, blocks in files.items():
            change.open(name).writelines(blocks)
        change.commit()
    return notices


def range_path(path: str) -> str:
    return f"{path}.range"


def widened(model: Model, places: Array, width: int) -> Model:
    """Move the vectors' columns to `places` among `width`. The others hold zeros."""
    vectors, kernel = sp.csr_array(model.vectors), model.kernel
    if is_built_in(kernel):  # No gamma means 1 / columns.
        kernel = parse(str(kernel).replace("gamma=None", f"gamma={1 / model.n_features!r}"))
    parts = vectors.data, places[vectors.indices], vectors.indptr
    vectors = sp.csr_array(parts, (vectors.shape[0], width))
    return replace(model, kernel=kernel, vectors=vectors, n_features=width, origin=None)


def _is_scaled_export(path: str) -> bool:
    """A range file beside no LIBSVM model is not ours to remove."""
    if not (Path(path).is_file() and Path(range_path(path)).is_file()):
        return False
    with Path(path).open("rb") as stream:
        return is_libsvm_model(stream.peek())


def _inputs(preparation: Preparation) -> list[Column]:
    return [column for column in preparation.columns if column.kind == "number"]


@dataclass(frozen=True)
class _InputMap:
    """A preparation as the scaling of an input of numbers, which may hold columns set aside."""

    width: int
    places: Array
    """The columns of the input that count."""
    scaling: Scaling
    """That of those columns."""
    positions: Array
    """The place in the input of each of the model's columns. Marks for blanks come last."""

    @classmethod
    def of(cls, preparation: Preparation) -> _InputMap | None:
        encoding = preparation.encoding
        if isinstance(encoding, SparseScaling):
            if not len(places := encoding.numbers):
                return None
            scaling = Scaling(np.zeros(len(places)), encoding.scales)
            return cls(encoding.width, places, scaling, np.arange(encoding.width))
        if others := [c.name for c in used(preparation.columns) if c.kind != "number"]:
            raise ValueError(
                "This format takes only numbers, but the model reads categories or dates in "
                f"{listed(others)}. Keep the JSON file, or train without those columns."
            )
        inputs, flagged = _inputs(preparation), encoding.indicators[:, 0]
        places = np.flatnonzero([column.set_aside is None for column in inputs])
        scaling = Scaling(encoding.centres, encoding.scales, encoding.fills, flagged)
        return cls(
            len(inputs), places, scaling, np.r_[places, len(inputs) + np.arange(len(flagged))]
        )

    @property
    def changes_nothing(self) -> bool:
        unit = (self.scaling.scales == 1).all() and not self.scaling.offsets.any()
        return len(self.places) == self.width and bool(unit)

    def spread(self, model: Model) -> tuple[Model, Scaling]:
        """Give a model and a scaling that both cover every column of the input."""
        given, places, width = self.scaling, self.places, self.width
        if len(places) == width:
            return model, given
        offsets, scales, fills = np.zeros(width), np.full(width, _HUGE_SCALE), np.zeros(width)
        offsets[places], scales[places] = given.offsets, given.scales
        fills[places] = 0 if given.fills is None else given.fills
        model = widened(model, self.positions, width + len(given.flagged))
        return model, Scaling(offsets, scales, fills, places[given.flagged])
