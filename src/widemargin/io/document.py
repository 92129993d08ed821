"""The JSON model file: a version, and one learner. Reading it runs no code from it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from io import BufferedReader, TextIOWrapper
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Literal

import msgspec

from widemargin.auto.summary import Summary
from widemargin.io.libsvm.models import is_libsvm_model, read_model
from widemargin.io.numbers import Count, extract_arrays, write_json
from widemargin.io.records import Labels, LinearModelRecord, ModelRecord, Record, Scalar, require
from widemargin.model import Model
from widemargin.tables.options import Kind
from widemargin.tables.schema import Column

VERSION = 2


Scale = Annotated[float, msgspec.Meta(gt=0)]
Parameters = dict[str, Scalar | list[tuple[Scalar, float]] | None]
_LAST_YEAR = 2068  # Two-digit years started from 1969.


class MachineRecord(Record, tag="machine", tag_field="type", kw_only=True):
    """One of the five kernel estimators."""

    parameters: Parameters
    feature_names: list[str] | None = None
    gap: float | None = None
    objective: float | None = None
    model: ModelRecord

    def restored(self) -> Any:
        model, names = self.model.model(), self.feature_names
        named_right = names is None or len(names) == model.n_features
        require(named_right, "its names do not match its columns")
        return model


class LinearRecord(MachineRecord, tag="linear", kw_only=True):
    """A `LinearSVC` or a `LinearSVR`."""

    model: LinearModelRecord  # type: ignore[assignment]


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
    members: list[MachineRecord | LinearRecord | AutoRecord]


LearnerRecord = MachineRecord | LinearRecord | AutoRecord | WrapperRecord


class _Versioned(msgspec.Struct):
    format: Literal["widemargin"]
    version: int


class _Document(_Versioned, forbid_unknown_fields=True):
    learner: LearnerRecord


def write(learner: LearnerRecord, stream: BinaryIO) -> None:
    write_json(_Document("widemargin", VERSION, learner), stream)
    stream.write(b"\n")


def read_file(path: str) -> LearnerRecord | Model:
    """Read one of our own files as a record, or one of LIBSVM's as a model."""
    with Path(path).open("rb") as stream:
        return read_model(stream, path) if is_libsvm_model(stream.peek()) else _read(stream, path)


def _read(stream: BufferedReader[Any], name: str) -> LearnerRecord:
    """Read a whole stream, and close it. `name` is for messages."""
    # Windows editors add a byte-order mark, and PowerShell's `>` writes UTF-16.
    with (
        reported_as_damage(name),
        TextIOWrapper(stream, json.detect_encoding(stream.peek(4))) as text,
    ):
        outline, arrays = extract_arrays(text)
        version = msgspec.json.decode(outline, type=_Versioned).version
    if version > VERSION:
        raise ValueError(
            f"{name} has format version {version}, from a newer widemargin. "
            f"This one reads versions up to {VERSION}, so upgrade it."
        )
    with reported_as_damage(name):
        decoder = msgspec.json.Decoder(_Document, dec_hook=lambda _, key: arrays.get(key))
        learner = decoder.decode(outline).learner
        if version == 1:
            _migrate_version_1(learner, msgspec.json.decode(outline)["learner"])
        return learner


@contextmanager
def reported_as_damage(name: str) -> Iterator[None]:
    """Report any fault met while interpreting a file as damage to that file."""
    try:
        yield
    except (msgspec.DecodeError, ValueError, TypeError, OverflowError, RecursionError) as error:
        raise ValueError(f"{name} is damaged, or is not a widemargin model: {error}") from None


class _Version1Summary(msgspec.Struct):
    """Version 1 kept two facts about its training file here. Now each column has its own."""

    missing: str | None = None
    decimal_commas: bool = False


def _migrate_version_1(record: LearnerRecord, saved: dict[str, Any]) -> None:
    """Complete, in place, the record that was decoded from this JSON object."""
    if isinstance(record, WrapperRecord):
        for member, saved_member in zip(record.members, saved["members"], strict=True):
            _migrate_version_1(member, saved_member)
    elif isinstance(record, AutoRecord) and isinstance(record.preparation, TablePreparation):
        old = msgspec.convert(saved["summary"], _Version1Summary)
        record.preparation.columns = tuple(_migrated(c, old) for c in record.preparation.columns)
        if name := record.summary.target:
            target = Column(name, "category" if record.summary.class_counts else "number")
            record.summary = replace(record.summary, target_column=_migrated(target, old))


def _migrated(column: Column, summary: _Version1Summary) -> Column:
    blanks = None if summary.missing is None else tuple(map(str.strip, summary.missing.split(",")))
    commas = summary.decimal_commas and column.kind == "number"
    last_year = _LAST_YEAR if column.kind == "date" else None
    return replace(column, blanks=blanks, decimal="," if commas else None, last_year=last_year)
