"""Write a file whole or not at all."""

import errno
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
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


def require_writable(path: str | os.PathLike[str]) -> None:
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
