"""Save fitted estimators, and load them again."""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from widemargin.estimators.classifiers import SVC, NuSVC
from widemargin.estimators.machine import SupportVectorMachine
from widemargin.estimators.novelty import OneClassSVM
from widemargin.estimators.regressors import SVR, NuSVR
from widemargin.files import document
from widemargin.files.atomic import replacing
from widemargin.files.document import Learner, MachineRecord
from widemargin.files.records import ModelRecord, Scalar, require
from widemargin.kernels import Kernel
from widemargin.model import Model

_ESTIMATORS = {kind.formulation: kind for kind in (SVC, NuSVC, SVR, NuSVR, OneClassSVM)}
_LOCAL = ("n_threads", "device", "scheduler")  # A file never says where to run.


def save(model: Any, path: str | os.PathLike[str], format: str = "json") -> None:
    """Write a fitted model. If anything fails, an existing file is left as it was."""
    if format != "json":
        raise ValueError(f"Unknown format {format!r}. The known one is 'json'.")
    content = document.encode(record_of(model))
    with replacing(path) as stream:
        stream.write(content)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model file, and give the fitted estimator."""
    record = document.decode(Path(path).read_bytes(), os.fspath(path))
    with document.blaming(os.fspath(path)):
        return learner_of(record)


def record_of(learner: Any) -> Learner:
    if not isinstance(learner, SupportVectorMachine):
        raise TypeError(f"Cannot save a {type(learner).__name__}: it is not a widemargin model.")
    check_is_fitted(learner)
    parameters = {name: _plain(value) for name, value in learner.get_params(deep=False).items()}
    names = getattr(learner, "feature_names_in_", None)
    return MachineRecord(
        parameters={k: v for k, v in parameters.items() if v is not None and k not in _LOCAL},
        feature_names=None if names is None else names.tolist(),
        gap=getattr(learner, "gap_", None),
        objective=getattr(learner, "objective_", None),
        model=ModelRecord.of(learner._current_model()),
    )


def learner_of(record: Learner) -> Any:
    parameters = {k: _restored(v) for k, v in record.parameters.items() if k not in _LOCAL}
    estimator = estimator_of(record.model.model(), **parameters)
    if record.feature_names is not None:
        require(
            len(record.feature_names) == record.model.n_features,
            "its names do not match its columns",
        )
        estimator.feature_names_in_ = np.array(record.feature_names, object)
    if record.gap is not None:
        estimator.gap_, estimator.objective_ = record.gap, record.objective
    return estimator


def estimator_of(model: Model, **parameters: Any) -> Any:
    """Wrap a model in a fitted estimator with the given constructor arguments."""
    if model.classes is not None:
        parameters |= {"probability": model.sigmoids is not None, "break_ties": model.break_ties}
    estimator = _ESTIMATORS[model.formulation](**parameters)._adopt(model)
    estimator.n_features_in_ = model.n_features
    return estimator


def _plain(value: Any) -> Any:
    """Express an argument in JSON. An object that only training uses becomes None."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Mapping):
        return [
            (key.item() if isinstance(key, np.generic) else key, float(w))
            for key, w in value.items()
        ]
    if isinstance(value, Kernel) or value == math.inf:
        return str(value)
    return value if isinstance(value, Scalar) else None


def _restored(value: Any) -> Any:
    return dict(value) if isinstance(value, list) else math.inf if value == "inf" else value
