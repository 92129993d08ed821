"""Bring a model file of version 1 up to date.

Version 1 kept two facts about its training file, in its summary. Now each column has its own.
"""

from dataclasses import replace
from typing import Any

import msgspec

from widemargin.tables.schema.columns import Column

_LAST_YEAR = 2068  # Two-digit years started from 1969.


class _Summary(msgspec.Struct):
    missing: str | None = None
    decimal_commas: bool = False


class _Learner(msgspec.Struct):
    summary: _Summary = msgspec.field(default_factory=_Summary)
    members: list[_Learner] = []


class _Document(msgspec.Struct):
    learner: _Learner


def migrate_version_1(learner: Any, outline: bytes | str) -> None:
    """Complete, in place, the record that was decoded from this JSON."""
    old = msgspec.json.decode(outline, type=_Document).learner
    for record, before in zip(getattr(learner, "members", [learner]), old.members or [old]):  # noqa: B905
        if columns := getattr(getattr(record, "preparation", None), "columns", None):
            if isinstance(columns[0], Column):
                record.preparation.columns = tuple(_noted(c, before.summary) for c in columns)
            if name := record.summary.target:
                kind: Any = "category" if record.summary.class_counts else "number"
                target = _noted(Column(name, kind), before.summary)
                record.summary = replace(record.summary, target_column=target)


def _noted(column: Column, summary: _Summary) -> Column:
    blanks = None if summary.missing is None else tuple(map(str.strip, summary.missing.split(",")))
    commas = summary.decimal_commas and column.kind == "number"
    last_year = _LAST_YEAR if column.kind == "date" else None
    return replace(column, blanks=blanks, decimal="," if commas else None, last_year=last_year)
