"""The JSON model file: a version, and one learner. Reading it runs no code from it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Literal

import msgspec

from widemargin.auto.columns import Column
from widemargin.auto.summary import Summary
from widemargin.files.records import Count, Labels, ModelRecord, Record, Scalar

VERSION = 1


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


def encode(learner: Learner) -> bytes:
    return msgspec.json.encode(_Document("widemargin", VERSION, learner)) + b"\n"


def decode(content: bytes, name: str) -> Learner:
    with blaming(name):
        # Windows editors add a byte-order mark, and PowerShell's `>` writes UTF-16.
        content = content.decode(json.detect_encoding(content)).encode()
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
