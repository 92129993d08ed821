"""Write a file whole or not at all, and never over an input."""

import errno
import os
import secrets
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a new file that takes the place of `path` only if the block ends without an error."""
    if os.fspath(path) == "/dev/stdout":  # It may lead to a file that the shell is still writing.
        sys.stdout.flush()
        yield sys.stdout.buffer
        return
    if Path(path).exists() and not Path(path).is_file():  # A device or a pipe cannot be replaced.
        with Path(path).open("wb") as device:
            yield device
        return
    target = Path(path).resolve()
    draft, stream = _draft_for(path)
    try:
        with stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def check_outputs(outputs: Sequence[str | None], inputs: Sequence[str]) -> None:
    """Refuse a path that cannot be written, that is an input under any name, or that repeats."""
    named = [path for path in outputs if path is not None]
    for path in named:
        if path in ("", "-"):
            raise ValueError(f"This output needs the name of a file, not {path!r}.")
        if any(_is_same(path, source) for source in inputs):
            raise ValueError(f"{path} is also an input, and would be lost. Choose another name.")
        _require_writable(path)
    if len({Path(path).resolve() for path in named}) < len(named):
        raise ValueError(f"Two outputs are both {named[0]}. Give each its own name.")


def _is_same(path: str, source: str) -> bool:
    with suppress(OSError):  # One does not exist, or standard input is no file.
        other = os.fstat(sys.stdin.fileno()) if source == "-" else Path(source).stat()
        return Path(path).is_file() and os.path.samestat(Path(path).stat(), other)
    return False


def _require_writable(path: str | os.PathLike[str]) -> None:
    """Raise now the error that `replacing` would raise after a long piece of work."""
    if Path(path).is_dir() or os.fspath(path).endswith(os.sep):
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), os.fspath(path))
    if Path(path).is_file() or not Path(path).exists():
        draft, stream = _draft_for(path)
        stream.close()
        draft.unlink()


def _draft_for(path: str | os.PathLike[str]) -> tuple[Path, BinaryIO]:
    target = Path(path).resolve()
    if target.exists() and not os.access(target, os.W_OK):  # A rename would not ask.
        raise OSError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))
    draft = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}")
    try:
        return draft, draft.open("xb")
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
