"""Import an optional dependency, or say how to install it."""

from importlib import import_module
from types import ModuleType


def require(module: str, extra: str, purpose: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{purpose} needs {module}, which could not be imported ({error}). "
            f'In the widemargin checkout, run: pip install ".[{extra}]"'
        ) from error
