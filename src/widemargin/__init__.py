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
    from widemargin.estimators.novelty import OneClassSVM as OneClassSVM
    from widemargin.estimators.regressors import SVR as SVR
    from widemargin.estimators.regressors import NuSVR as NuSVR
    from widemargin.files.models import load as load
    from widemargin.files.models import save as save
    from widemargin.learners.tuned import Tuned as Tuned
    from widemargin.learners.validation import cross_validate as cross_validate
    from widemargin.learners.wrappers import OneVsOne as OneVsOne
    from widemargin.learners.wrappers import OneVsRest as OneVsRest
    from widemargin.spaces import Factory as Factory
    from widemargin.spaces import IntRange as IntRange
    from widemargin.spaces import LogRange as LogRange
    from widemargin.spaces import Range as Range
    from widemargin.spaces import When as When

__version__ = "0.1.0"

_HOMES = {
    "SVC": "estimators.classifiers",
    "NuSVC": "estimators.classifiers",
    "SVR": "estimators.regressors",
    "NuSVR": "estimators.regressors",
    "OneClassSVM": "estimators.novelty",
    "AutoSVC": "auto.estimators",
    "AutoOneClass": "auto.estimators",
    "AutoSVR": "auto.estimators",
    "cross_validate": "learners.validation",
    "Tuned": "learners.tuned",
    "OneVsOne": "learners.wrappers",
    "OneVsRest": "learners.wrappers",
    "Range": "spaces",
    "LogRange": "spaces",
    "IntRange": "spaces",
    "When": "spaces",
    "Factory": "spaces",
    "load": "files.models",
    "save": "files.models",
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
