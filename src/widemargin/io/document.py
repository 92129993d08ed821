"""The JSON model file: a version, and one learner. Reading it runs no code from it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader, TextIOWrapper
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Literal

import msgspec

from widemargin.auto.summary import Summary
from widemargin.io.libsvm.models import is_libsvm_model, read_model
from widemargin.io.migration import migrate_version_1
from widemargin.io.numbers import Count, extract_arrays, write_json
from widemargin.io.records import Labels, ModelRecord, Record, Scalar
from widemargin.model import Model
from widemargin.tables.options import Kind
from widemargin.tables.schema.columns import Column

VERSION = 2


Scale = Annotated[float, msgspec.Meta(gt=0)]
Parameters = dict[str, Scalar | list[tuple[Scalar, float]] | None]


class MachineRecord(Record, tag="machine", tag_field="type", kw_only=True):
    """One of the five estimators."""

    parameters: Parameters
    feature_names: list[str] | None = None
    gap: float | None = None
    objective: float | None = None
    model: ModelRecord


class TablePreparation(Record, tag="table", tag_field="layout"):
    columns: tuple[Column, ...]
    named: bool
    fills: list[float]
    centres: list[float]
    scales: list[Scale]
    indicators: list[tuple[Count, int]]


class SparsePreparation(Record, tag="sparse", tag_field="layout"):
    width: Count
    columns: list[Count]
    scales: list[Scale]


class AutoRecord(Record, tag="auto", tag_field="type", kw_only=True):
    """A machine, and the way from a raw table to its rows."""

    parameters: Parameters
    drop: list[str] = []  # noqa: RUF012 (msgspec copies it)
    keep: list[str] = []  # noqa: RUF012
    types: dict[str, Kind] | None = None
    template: Parameters | None = None
    summary: Summary
    preparation: TablePreparation | SparsePreparation
    machine: MachineRecord


class WrapperRecord(Record, tag="wrapper", tag_field="type", kw_only=True):
    """Two-class learners that answer for many classes together."""

    strategy: Literal["one-vs-one", "one-vs-rest"]
    classes: Labels
    members: list[MachineRecord | AutoRecord]


Learner = MachineRecord | AutoRecord | WrapperRecord


class _Header(msgspec.Struct):
    format: Literal["widemargin"]
    version: int


class _Document(_Header, forbid_unknown_fields=True):
    learner: Learner


def write(learner: Learner, stream: BinaryIO) -> None:
    write_json(_Document("widemargin", VERSION, learner), stream)
    stream.write(b"\n")


def read_file(path: str) -> Learner | Model:
    """Read one of our own files as a record, or one of LIBSVM's as a model."""
    with Path(path).open("rb") as stream:
        return read_model(stream, path) if is_libsvm_model(stream.peek()) else read(stream, path)


def read(stream: BufferedReader[Any], name: str) -> Learner:
    """Read a whole stream, and close it. `name` is for messages."""
    # Windows editors add a byte-order mark, and PowerShell's `>` writes UTF-16.
    with blaming(name), TextIOWrapper(stream, json.detect_encoding(stream.peek(4))) as text:
        outline, arrays = extract_arrays(text)
        version = msgspec.json.decode(outline, type=_Header).version
    if version > VERSION:
        raise ValueError(
            f"{name} has format version {version}, from a newer widemargin. "
            f"This one reads versions up to {VERSION}, so upgrade it."
        )
    with blaming(name):
        decoder = msgspec.json.Decoder(_Document, dec_hook=lambda _, key: arrays.get(key))
        learner = decoder.decode(outline).learner
        if version == 1:
            migrate_version_1(learner, outline)
        return learner


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Report any fault met while interpreting a file as damage to that file."""
    try:
        yield
    except (msgspec.DecodeError, ValueError, TypeError, OverflowError, RecursionError) as error:
        raise ValueError(f"{name} is damaged, or is not a widemargin model: {error}") from None
