"""Check a command's outputs before it starts its work."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from widemargin.files.atomic import require_writable


def check_outputs(outputs: Sequence[str | None], inputs: Sequence[str]) -> None:
    """Refuse a path that cannot be written, that is an input under any name, or that repeats."""
    named = [path for path in outputs if path is not None]
    for path in named:
        if path in ("", "-"):
            raise ValueError(f"This output needs the name of a file, not {path!r}.")
        if any(_is_same(path, source) for source in inputs):
            raise ValueError(f"{path} is also an input, and would be lost. Choose another name.")
        require_writable(path)
    if len({Path(path).resolve() for path in named}) < len(named):
        raise ValueError(f"Two outputs are both {named[0]}. Give each its own name.")


def _is_same(path: str, source: str) -> bool:
    with suppress(OSError):  # One does not exist, or standard input is no file.
        other = os.fstat(sys.stdin.fileno()) if source == "-" else Path(source).stat()
        return Path(path).is_file() and os.path.samestat(Path(path).stat(), other)
    return False
