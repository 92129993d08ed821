"""The command plot."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from matplotlib.figure import Figure

from widemargin.auto.summary import places_among
from widemargin.cli.inputs import Input
from widemargin.io.atomic import check_outputs, replacing
from widemargin.io.models import load
from widemargin.plot import boundary
from widemargin.tables.names import find

_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")


def plot(data: Input, output: str, columns: tuple[str, ...]) -> None:
    check_outputs([output], [data.model, data.path])
    if (format := Path(output).suffix[1:].lower()) not in _FORMATS:
        raise ValueError(f"A picture's name must end in one of {', '.join(_FORMATS)}: {output}.")
    X, y = _rows(data)
    names = list(X.columns) if data.predictor.names else [str(k + 1) for k in range(X.shape[1])]
    along = [names.index(find(column, names, "The model")) for column in columns]
    figure = Figure(figsize=(7.2, 4.8), layout="constrained")
    boundary(load(data.model), X, y, columns=along or None, ax=figure.add_subplot())
    with replacing(output) as stream:
        figure.savefig(stream, format=format, dpi=150)


def _rows(data: Input) -> tuple[Any, Any]:
    """Give the rows, and their true values if the model knows where to find them."""
    predictor, chunks = data.predictor, list(data.chunks(with_truth=True))
    if predictor.names:
        X = pd.concat([getattr(c.X, "frame", c.X) for c in chunks], ignore_index=True)
        X = X[[name for name in predictor.names if name in X]]
    else:
        parts = [chunk.X[:, : predictor.n_features] for chunk in chunks]
        X = sp.vstack(parts, "csr") if sp.issparse(parts[0]) else np.concatenate(parts)
    truths = [chunk.truth for chunk in chunks if chunk.truth is not None]
    if not truths:
        return X, None
    y = np.concatenate(truths)
    if (classes := predictor.classes) is not None:
        places = places_among(y.tolist(), classes)
        y = np.where(places < 0, y, classes.astype(object)[places])
    return X, pd.Series(y, name=predictor.summary and predictor.summary.target)
