"""The JSON model file: a version, and one learner. Reading it runs no code from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import msgspec

from widemargin.files.records import ModelRecord, Record, Scalar

VERSION = 1


class MachineRecord(Record, tag="machine", tag_field="type", kw_only=True):
    """One of the five estimators."""

    parameters: dict[str, Scalar | list[tuple[Scalar, float]] | None]
    feature_names: list[str] | None = None
    gap: float | None = None
    objective: float | None = None
    model: ModelRecord


Learner = MachineRecord


class _Header(msgspec.Struct):
    format: Literal["widemargin"]
    version: int


class _Document(_Header, forbid_unknown_fields=True):
    learner: Learner


def encode(learner: Learner) -> bytes:
    return msgspec.json.encode(_Document("widemargin", VERSION, learner)) + b"\n"


def decode(content: bytes, name: str) -> Learner:
    content = content.removeprefix(b"\xef\xbb\xbf")  # Some editors add a byte-order mark.
    with blaming(name):
        version = msgspec.json.decode(content, type=_Header).version
    if version > VERSION:
        raise ValueError(
            f"{name} has format version {version}, from a newer widemargin. "
            f"This one reads versions up to {VERSION}, so upgrade it."
        )
    with blaming(name):
        return msgspec.json.decode(content, type=_Document).learner


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Report any fault met while interpreting a file as damage to that file."""
    try:
        yield
    except (msgspec.DecodeError, ValueError, TypeError, OverflowError, RecursionError) as error:
        raise ValueError(f"{name} is damaged, or is not a widemargin model: {error}") from None
