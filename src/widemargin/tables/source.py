"""Open a path or standard input, unpack it, and tell what kind of file it is."""

import bz2
import errno
import gzip
import io
import lzma
import os
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

from pyarrow import ArrowException

from widemargin.tables.names import listed
from widemargin.tables.options import Format, ReadOptions, TableError

_BLOCK, _LONGEST_LINE = 1 << 16, 1 << 26
_UNPACKERS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError)
_BETWEEN_WORDS = re.compile(rb'[,;\t\r\n"][-.\d,;\t\r\n"]*')
# Unicode and what Windows saves. Among all that chardet knows, a few accents match many others.
_ENCODINGS = [
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "big5", "gb18030"),
    *(f"cp{page}" for page in (874, 932, 949, 1250, 1251, 1252, 1253, 1254, 1255, 1256)),
]
_ARFF = re.compile(r"\s*@relation\s", re.IGNORECASE)
_LABEL = r"[-+]?[\d.]++([eE][-+]?\d+)?(,\d++)*+"
_LIBSVM_ROW = re.compile(rf"({_LABEL}\s+)?(qid:\d+\s+)?(\d++:[-+.\w]++\s*+)++")


class Source:
    """An unpacked file that can be read more than once."""

    def __init__(self, name: str, stream: IO[bytes], options: ReadOptions) -> None:
        self.name, self.stream, self.options = name, stream, options
        self.skip = max(options.skip_lines or 0, 0)
        if not (head := _head(stream)):
            raise TableError(f"{name} is empty.")
        book, parquet = head.startswith(_WORKBOOKS), head.startswith(b"PAR1\x15")
        self.format = options.format or ("xlsx" if book else "parquet" if parquet else None)
        if self.format in ("xlsx", "parquet"):
            return
        if head[257:262] == b"ustar":
            raise TableError(f"{name} is a tar archive. Unpack it and name one file.")
        self.encoding = options.encoding or _encoding(stream)
        try:
            start = head.decode(self.encoding, errors="replace")
        except LookupError:
            raise TableError(f"The encoding {self.encoding!r} is unknown. Try utf-8.") from None
        self.format = self.format or _text_format(start)

    def lines(self, skip: int = 0) -> Iterator[tuple[int, str]]:
        blocks = (block.removesuffix("\n").split("\n") for block in self.blocks(skip=skip))
        return enumerate(chain.from_iterable(blocks), skip + 1)

    def blocks(self, size: int = _BLOCK, skip: int = 0) -> Iterator[str]:
        """Give the text below `skip` lines, in whole lines, about `size` characters at a time."""
        self.stream.seek(0)
        text = io.TextIOWrapper(self.stream, self.encoding)
        try:
            while skip > 0 and (line := text.readline(_LONGEST_LINE)):
                skip -= line.endswith("\n")
            while block := text.read(size):
                if len(rest := text.readline(_LONGEST_LINE)) == _LONGEST_LINE:
                    raise TableError(f"{self.name} has a line of over {len(rest):,} characters.")
                yield (block + rest).replace("\0", "")
        finally:
            if not self.stream.closed:
                text.detach()  # Or it would close the stream.


Location = str | os.PathLike[str] | Source


@contextmanager
def opened(location: Location, options: ReadOptions) -> Iterator[Source]:
    if isinstance(location, Source):  # Its owner closes it.
        yield location
        return
    name = "standard input" if location == "-" else os.fspath(location)
    try:
        with ExitStack() as stack:
            yield Source(name, _unpacked(_seekable(location, stack), name, stack), options)
    except (*_DAMAGE, ArrowException, OSError) as error:
        if getattr(error, "errno", None) not in (None, errno.EINVAL):  # The system's own fault.
            raise
        raise TableError(f"{name} is damaged or cut short ({str(error).strip()}).") from None
    except UnicodeError as error:
        problem = f"{name} could not be decoded ({error}). It must be text, a workbook or Parquet"
        problem += ", plain or packed with gzip, bzip2, xz or zip."
        raise TableError(problem, ("encoding", ...)) from None


def _seekable(location: str | os.PathLike[str], stack: ExitStack) -> IO[bytes]:
    stream: IO[bytes]
    if location == "-":
        stream = sys.stdin.buffer
    elif (stream := stack.enter_context(Path(location).open("rb"))).seekable():  # noqa: SIM115
        return stream
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(stream, copy)
    return copy


def _head(stream: IO[bytes]) -> bytes:
    stream.seek(0)
    head = stream.read(_BLOCK)
    stream.seek(0)
    return head


def _unpacked(stream: IO[bytes], name: str, stack: ExitStack) -> IO[bytes]:
    head = _head(stream)
    for magic, unpack in _UNPACKERS.items():
        if re.match(magic, head):
            return stack.enter_context(unpack(stream))
    if not head.startswith(b"PK\x03\x04"):
        return stream
    archive = stack.enter_context(zipfile.ZipFile(stream))
    if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):  # A workbook is a zip too.
        return stream
    files = [file for file in archive.namelist() if not re.search(r"/$|(^|/)\.\w", file)]
    if len(files) != 1:
        raise TableError(f"{name} holds {listed(files)}. Unpack it and name one file.")
    try:
        return stack.enter_context(archive.open(files[0]))
    except RuntimeError as error:  # A password, or a method that Python lacks.
        raise TableError(f"{name} could not be unpacked ({error}).") from None


def _encoding(stream: IO[bytes]) -> str:
    """chardet expects prose: show it the first part that is not ASCII, less numbers and repeats."""
    import chardet  # A frame has no need of it.

    blocks = iter(lambda: stream.read(_BLOCK) + stream.readline(_BLOCK), b"")
    sample = next((block for block in blocks if not block.isascii() or b"\0" in block), b"")
    if b"\0" not in sample:
        sample = b" ".join(dict.fromkeys(filter(None, _BETWEEN_WORDS.split(sample))))
    found = sample and chardet.detect(sample, prefer_superset=True, include_encodings=_ENCODINGS)
    return (found and found["encoding"]) or "utf-8"


def _text_format(start: str) -> Format:
    lines = start.splitlines()
    if any(map(_ARFF.match, lines)):
        return "arff"
    # A LIBSVM row whose features are all zero is a label alone.
    rows = [row for line in lines if (row := line.partition("#")[0].strip())]
    first = next((row for row in rows if not re.fullmatch(_LABEL, row)), "")
    return "libsvm" if _LIBSVM_ROW.match(first) and any(map(_LIBSVM_ROW.fullmatch, rows)) else "csv"
