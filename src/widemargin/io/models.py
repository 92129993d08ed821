"""Save fitted estimators, and load them again."""

import math
import os
import re
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from widemargin.auto.estimators import Auto, AutoOneClass, AutoSVC, AutoSVR
from widemargin.estimators.kernel_machine import KernelMachine
from widemargin.estimators.linear import LinearMachine
from widemargin.estimators.machine import ESTIMATORS, SupportVectorMachine
from widemargin.io import document
from widemargin.io.atomic import replacing
from widemargin.io.document import (
    AutoRecord,
    LearnerRecord,
    LinearRecord,
    MachineRecord,
    Parameters,
    WrapperRecord,
)
from widemargin.io.exports import export
from widemargin.io.libsvm.models import KERNELS, with_first_index
from widemargin.io.preparations import parts_of, preparation_record
from widemargin.io.records import Labels, LinearModelRecord, ModelRecord, Scalar, builtin, require
from widemargin.kernels import Kernel, Precomputed
from widemargin.linear_model import LinearModel
from widemargin.model import Model
from widemargin.model_selection.tuned import Tuned
from widemargin.model_selection.wrappers import OneVsOne, OneVsRest, Wrapper
from widemargin.tables.names import name_of, names_of

_AUTOS: Any = AutoSVC, AutoSVR, AutoOneClass
_LOCAL = ("n_threads", "device", "scheduler")  # A file never says where to run.
_BOOKKEEPING = re.compile(r"__\w+__|_abc_impl|set_\w+_request")  # Any subclass is given these.


def save(model: Any, path: str | os.PathLike[str], format: str = "json") -> None:
    """Write a fitted model to a file. If anything fails, an existing file is left as it was.

    Parameters
    ----------
    model : estimator
        A fitted widemargin estimator. A `Tuned` saves its best one.
    path : str or path-like
        The file to write.
    format : {"json", "libsvm", "onnx"}, default="json"
        For "libsvm", the scaling of an `AutoSVC` or `AutoSVR` goes to a range file: the same name
        with ".range" added.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from widemargin import SVC, save
    >>> with TemporaryDirectory() as folder:
    ...     save(SVC().fit([[0], [1]], [0, 1]), f"{folder}/svm.model", format="libsvm")
    """
    if format not in ("json", "libsvm", "onnx"):
        raise ValueError(f"Unknown format {format!r}. The known ones are json, libsvm and onnx.")
    learner = _savable(model)
    if format == "json":
        record = record_of(learner)
        with replacing(path) as stream:
            document.write(record, stream)
        return
    if isinstance(learner, Wrapper):
        raise ValueError(f"A {type(learner).__name__} is several machines. Save it as json.")
    auto = isinstance(learner, Auto)
    machine, preparation = (learner.machine_, learner.preparation_) if auto else (learner, None)
    for notice in export(_savable(machine)._current_model(), preparation, path, format):
        warnings.warn(notice, stacklevel=2)


def load(path: str | os.PathLike[str], *, first_index: int | None = None) -> Any:
    """Read a JSON or LIBSVM model file, and give the fitted estimator.

    Parameters
    ----------
    path : str or path-like
        The file. Its content tells the format.
    first_index : {0, 1}, optional
        For a LIBSVM model, the index that column 0 of `X` has in the training file. It is needed
        only if the model lacks index 0 and `X` is wider than its largest index.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from widemargin import SVC, load, save
    >>> with TemporaryDirectory() as folder:
    ...     save(SVC().fit([[0], [1]], ["no", "yes"]), f"{folder}/model.json")
    ...     load(f"{folder}/model.json").predict([[0.9]]).tolist()
    ['yes']
    """
    name = os.fspath(path)
    found = document.read_file(name)
    with document.reported_as_damage(name):
        learner = _libsvm_estimator(found) if isinstance(found, Model) else learner_of(found)
    if first_index is not None:
        if not isinstance(learner, KernelMachine) or learner.model_.first_index is None:
            raise ValueError(f"{name} is not a LIBSVM model, so it takes no first_index.")
        learner._adopt(with_first_index(learner.model_, first_index, name))
        learner.n_features_in_ = learner.model_.n_features
    return learner


def record_of(learner: Any) -> Any:
    learner = _savable(learner)
    if isinstance(learner, Wrapper):
        members = [record_of(member) for member in learner.estimators_]
        if any(isinstance(member, WrapperRecord) for member in members):
            raise ValueError("A model file cannot hold one wrapper inside another.")
        if learner._columns:
            raise ValueError("A model file cannot hold a wrapper around a precomputed kernel.")
        strategy: Any = "one-vs-one" if isinstance(learner, OneVsOne) else "one-vs-rest"
        return WrapperRecord(
            strategy=strategy, classes=Labels.of(learner.classes_), members=members
        )
    if isinstance(learner, Auto):
        return AutoRecord(
            parameters=_parameters(learner, "drop", "keep", "types"),
            drop=sorted(names_of(learner.drop)),
            keep=sorted(names_of(learner.keep)),
            types=learner.types and {name_of(name): k for name, k in learner.types.items()},
            template=None if learner.machine is None else _parameters(learner.machine),
            summary=learner.summary_,
            preparation=preparation_record(learner.preparation_),
            machine=record_of(learner.machine_),
        )
    names = getattr(learner, "feature_names_in_", None)
    linear = isinstance(learner, LinearMachine)
    kinds: Any = (LinearRecord, LinearModelRecord) if linear else (MachineRecord, ModelRecord)
    return kinds[0](
        parameters=_parameters(learner),
        feature_names=None if names is None else names.tolist(),
        gap=getattr(learner, "gap_", None),
        objective=getattr(learner, "objective_", None),
        model=kinds[1].of(learner._current_model()),
    )


def learner_of(record: LearnerRecord) -> Any:
    if isinstance(record, WrapperRecord):
        return _wrapper_of(record)
    if isinstance(record, MachineRecord):
        return _machine_of(record, record.restored())
    preparation, model = parts_of(record)
    machine = _machine_of(record.machine, model)
    kinds = [kind for kind in _AUTOS if isinstance(machine, kind.machines)]
    require(bool(kinds), "its machine does not suit it")
    auto = kinds[0](**_arguments(record.parameters))
    auto.drop, auto.keep, auto.types = tuple(record.drop), tuple(record.keep), record.types
    if record.template is not None:
        auto.machine = type(machine)(**_arguments(record.template))
    return auto._adopt(preparation, machine, record.summary)


def estimator_of(model: Model | LinearModel, **parameters: Any) -> Any:
    """Wrap a model in a fitted estimator with the given constructor arguments."""
    if model.classes is not None:
        parameters["probability"] = model.sigmoids is not None
        if isinstance(model, Model):
            parameters["break_ties"] = model.break_ties
    estimator = ESTIMATORS[model.formulation](**parameters)._adopt(model)
    estimator.n_features_in_ = model.n_features
    return estimator


def _libsvm_estimator(model: Model) -> Any:
    kernel = next(key for key, kind in KERNELS.items() if type(model.kernel) is kind)
    return estimator_of(model, kernel=kernel.replace("polynomial", "poly"), **vars(model.kernel))


def _library_class(learner: Any) -> Any:
    """Give the class that a learner would be loaded as."""
    return next(kind for kind in type(learner).__mro__ if kind.__module__.startswith("widemargin."))


def _savable(learner: Any) -> Any:
    if not isinstance(learner, SupportVectorMachine | Auto | Wrapper | Tuned):
        raise TypeError(
            f"Cannot save a {type(learner).__name__}: it is not a widemargin model. Pickle it."
        )
    base = _library_class(learner)
    added = (name for kind in {*type(learner).__mro__} - {*base.__mro__} for name in vars(kind))
    if lost := sorted(name for name in added if not _BOOKKEEPING.fullmatch(name)):
        raise TypeError(
            f"Cannot save a {type(learner).__name__}: a model file holds no code, so it would come "
            f"back as a plain {base.__name__}, without its own {', '.join(lost)}. Pickle it."
        )
    check_is_fitted(learner)
    return _savable(learner.best_estimator_) if isinstance(learner, Tuned) else learner


def _machine_of(record: MachineRecord, model: Model | LinearModel) -> Any:
    estimator = estimator_of(model, **_arguments(record.parameters))
    if (names := record.feature_names) is not None:
        estimator.feature_names_in_ = np.array(names, object)
    if record.gap is not None:
        estimator.gap_, estimator.objective_ = record.gap, record.objective
    return estimator


def _wrapper_of(record: WrapperRecord) -> Wrapper:
    classes, members = record.classes.array(), [learner_of(member) for member in record.members]
    count, paired = len(classes), record.strategy == "one-vs-one"
    needed = count * (count - 1) // 2 if paired or count < 3 else count
    require(len(members) == needed > 0, "its members do not match its classes")
    binary = all(len(member.classes_) == 2 for member in members if hasattr(member, "classes_"))
    require(binary, "its members are not two-class learners")
    wrapper = (OneVsOne if paired else OneVsRest)(clone(members[0]))
    wrapper.classes_, wrapper.estimators_ = classes, members
    return wrapper


def _parameters(learner: Any, *left_out: str) -> Parameters:
    names = _library_class(learner)._get_param_names()
    plain = {name: _plain(getattr(learner, name, None)) for name in names if name not in left_out}
    return {k: v for k, v in plain.items() if v is not None and k not in _LOCAL}


def _arguments(parameters: Parameters) -> dict[str, Any]:
    return {name: _restored(value) for name, value in parameters.items() if name not in _LOCAL}


def _plain(value: Any) -> Any:
    """Express an argument in JSON. An object that only training uses becomes None."""
    if isinstance(value := builtin(value), Mapping):
        return [(builtin(label), float(weight)) for label, weight in value.items()]
    if isinstance(value, Kernel | Precomputed) or (isinstance(value, float) and value == math.inf):
        return str(value)
    return value if isinstance(value, Scalar) else None


def _restored(value: Any) -> Any:
    return dict(value) if isinstance(value, list) else math.inf if value == "inf" else value
