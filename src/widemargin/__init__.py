"""Exact, fast support vector machines.

Names are imported on first use, so that each program pays only for what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from widemargin.auto.estimators import AutoOneClass as AutoOneClass
    from widemargin.auto.estimators import AutoSVC as AutoSVC
    from widemargin.auto.estimators import AutoSVR as AutoSVR
    from widemargin.estimators.classifiers import SVC as SVC
    from widemargin.estimators.classifiers import NuSVC as NuSVC
    from widemargin.estimators.linear import LinearSVC as LinearSVC
    from widemargin.estimators.linear import LinearSVR as LinearSVR
    from widemargin.estimators.linear import l1_min_c as l1_min_c
    from widemargin.estimators.novelty import OneClassSVM as OneClassSVM
    from widemargin.estimators.regressors import SVR as SVR
    from widemargin.estimators.regressors import NuSVR as NuSVR
    from widemargin.io.models import load as load
    from widemargin.io.models import save as save
    from widemargin.model_selection.spaces import Factory as Factory
    from widemargin.model_selection.spaces import IntRange as IntRange
    from widemargin.model_selection.spaces import LogRange as LogRange
    from widemargin.model_selection.spaces import Range as Range
    from widemargin.model_selection.spaces import When as When
    from widemargin.model_selection.tuned import Tuned as Tuned
    from widemargin.model_selection.validation import cross_validate as cross_validate
    from widemargin.model_selection.wrappers import OneVsOne as OneVsOne
    from widemargin.model_selection.wrappers import OneVsRest as OneVsRest

__version__ = "0.1.0"

_HOMES = {
    "SVC": "estimators.classifiers",
    "NuSVC": "estimators.classifiers",
    "SVR": "estimators.regressors",
    "NuSVR": "estimators.regressors",
    "OneClassSVM": "estimators.novelty",
    "LinearSVC": "estimators.linear",
    "LinearSVR": "estimators.linear",
    "l1_min_c": "estimators.linear",
    "AutoSVC": "auto.estimators",
    "AutoOneClass": "auto.estimators",
    "AutoSVR": "auto.estimators",
    "cross_validate": "model_selection.validation",
    "Tuned": "model_selection.tuned",
    "OneVsOne": "model_selection.wrappers",
    "OneVsRest": "model_selection.wrappers",
    "Range": "model_selection.spaces",
    "LogRange": "model_selection.spaces",
    "IntRange": "model_selection.spaces",
    "When": "model_selection.spaces",
    "Factory": "model_selection.spaces",
    "load": "io.models",
    "save": "io.models",
}
_MODULES = ["kernels", "optimize", "plot", "solvers"]
__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"widemargin.{name}")
    if name in _HOMES:
        return getattr(import_module(f"widemargin.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'widemargin' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
