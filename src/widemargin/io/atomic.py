"""Write files whole or not at all, and never over an input."""

import errno
import os
import secrets
import shutil
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, Self

type PathName = str | os.PathLike[str]

_ENDINGS = [signal.Signals[name] for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def replacing(path: PathName) -> Iterator[BinaryIO]:
    """Open a new file that takes the place of `path` only if the block ends without an error."""
    with Transaction() as files:
        yield files.open(path)
        files.commit()


class Transaction:
    """Changes all of its files or, unless its `with` block commits it, none.

    Each new file is a draft until all are on the disk. Renaming the last one settles the change.
    """

    def __init__(self) -> None:
        self._streams, self._exits = ExitStack(), ExitStack()
        self._drafts: dict[Path, Path] = {}  # by target
        self._removed: list[Path] = []
        self._backups: dict[Path, Path | None] = {}  # by target; None if it did not exist
        self._committing: Path | None = None  # the last draft, once the renaming has begun

    def __enter__(self) -> Self:
        self._exits.enter_context(_cleaning_up_on_signals(self))
        self._exits.callback(self.clean_up)
        self._exits.push(self._streams)
        return self

    def __exit__(self, *failure: Any) -> None:
        self._exits.__exit__(*failure)

    def open(self, path: PathName) -> BinaryIO:
        if os.fspath(path) == "/dev/stdout":  # It may lead to a file that the shell is writing.
            sys.stdout.flush()
            return sys.stdout.buffer
        if Path(path).exists() and not Path(path).is_file():  # A device or a pipe
            return self._streams.enter_context(Path(path).open("wb"))
        target = Path(path).resolve()
        if target.exists() and not os.access(target, os.W_OK):  # A rename would not ask.
            raise OSError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))
        draft = self._drafts[target] = _hidden_name(target)
        try:
            stream = self._streams.enter_context(_synced(draft))
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        if target.exists():
            shutil.copymode(target, draft)
        return stream

    def remove(self, path: PathName) -> None:
        self._removed.append(Path(path))

    def commit(self) -> None:
        self._streams.close()
        if not self._drafts:
            return
        *others, (last, last_draft) = self._drafts.items()
        self._committing = last_draft
        for target, draft in [*dict.fromkeys(self._removed).items(), *others]:
            backup = self._backups[target] = _hidden_name(target) if target.exists() else None
            if backup:
                target.replace(backup)
            if draft:
                draft.replace(target)
        last_draft.replace(last)

    def clean_up(self) -> None:
        """Undo an unfinished commit, and leave no other file. It may interrupt any step."""
        if self._committing and self._committing.exists():
            for target, backup in self._backups.items():
                if backup is None:
                    target.unlink(missing_ok=True)
                elif backup.exists():
                    backup.replace(target)
        for file in filter(None, (*self._backups.values(), *self._drafts.values())):
            with suppress(OSError):  # It was renamed, or could not be made.
                file.unlink()


_unfinished: set[Transaction] = set()


@contextmanager
def _cleaning_up_on_signals(files: Transaction) -> Iterator[None]:
    """By default these signals run no `finally`. Only the main thread can handle them."""
    main = threading.current_thread() is threading.main_thread()
    unhandled = [one for one in _ENDINGS if main and signal.getsignal(one) == signal.SIG_DFL]
    _unfinished.add(files)
    try:
        for number in unhandled:
            signal.signal(number, _clean_up_and_end)
        yield
    finally:
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)
        _unfinished.discard(files)


def _clean_up_and_end(number: int, _: Any) -> None:
    for files in list(_unfinished):
        files.clean_up()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    raise SystemExit(128 + number)  # A container's first process outlives its own signal.


@contextmanager
def _synced(path: Path) -> Iterator[BinaryIO]:
    with path.open("xb") as stream:
        yield stream
        stream.flush()
        os.fsync(stream.fileno())


def _hidden_name(target: Path) -> Path:
    return target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}")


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


def _require_writable(path: PathName) -> None:
    """Raise now the error that `replacing` would raise after a long piece of work."""
    if Path(path).is_dir() or os.fspath(path).endswith(os.sep):
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), os.fspath(path))
    if Path(path).is_file() or not Path(path).exists():
        with Transaction() as files:
            files.open(path)
