"""The commands inspect and export, which need only a model file."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from widemargin.cli.output import (
    Facts,
    Lines,
    aligned,
    describe_model,
    describe_training,
    names_of_classes,
    show,
    show_parts,
    tell,
)
from widemargin.cli.predictor import Predictor
from widemargin.io import exports
from widemargin.io.atomic import check_outputs
from widemargin.tables.names import listed
from widemargin.tables.schema import CLOCKS, Column, used

_SHOWN = ("C", "nu", "epsilon", "class_weight", "solver", "tol")
_MARKS = {".": "point", ",": "comma"}


def inspect(model: str, json: bool) -> None:
    predictor = Predictor.open(model)
    columns = predictor.preparation.columns if predictor.preparation else ()
    parts: list[tuple[Facts, Lines]] = [({"task": predictor.task}, [("Task", predictor.task)])]
    parts += [_describe_wrapper(predictor.wrapper)] if predictor.wrapper else _describe(predictor)
    if columns:
        parts.append(({"schema": {column.name: asdict(column) for column in columns}}, []))
    show_parts(parts, json)
    if columns and not json:
        rows = [
            (column.name, column.kind, "; ".join(_notation(column))) for column in used(columns)
        ]
        show(["", *aligned([("column", "kind", "read as"), *rows])])


def _describe_wrapper(wrapper: Any) -> tuple[Facts, Lines]:
    classes = names_of_classes(wrapper.classes_)
    strategy, members = type(wrapper).__name__, len(wrapper.estimators_)
    vectors = sum(len(getattr(m, "machine_", m).support_) for m in wrapper.estimators_)
    facts = {"strategy": strategy, "members": members, "support_vectors": vectors}
    machine = f"{strategy} of {members}, with {vectors:,} support vectors in all"
    return facts | {"classes": classes}, [("Machine", machine), ("Classes", listed(classes))]


def _describe(predictor: Predictor) -> Iterator[tuple[Facts, Lines]]:
    if predictor.summary and predictor.preparation:
        yield describe_training(predictor.summary, predictor.preparation.columns)
    elif names := predictor.names:
        yield {"columns": dict.fromkeys(names, "number")}, [("Numbers", listed(names))]
    yield describe_model(predictor.model)
    if record := predictor.record:
        settings = {name: record.parameters[name] for name in _SHOWN if name in record.parameters}
        lines = [("Settings", ", ".join(f"{k} = {v}" for k, v in settings.items()))]
        lines += [] if record.gap is None else [("KKT gap", f"{record.gap:.2g}")]
        yield {"parameters": settings, "gap": record.gap}, lines


def _notation(column: Column) -> Iterator[str]:
    if column.levels:
        yield listed(column.levels)
    if column.decimal:
        yield f"decimal {_MARKS[column.decimal]}"
    if column.thousands:
        yield f"{_MARKS[column.thousands]}s between thousands"
    if column.unit:
        yield f"{column.unit}, in seconds" if column.unit in CLOCKS else f"unit {column.unit!r}"
    if column.date_order:
        yield column.date_order
    if column.last_year:
        yield f"two-digit years from {column.last_year - 99} to {column.last_year}"
    if column.blanks:
        yield f"no value: {listed(column.blanks)}"


def export(model: str, format: str, output: str) -> None:
    check_outputs([output, exports.range_path(output) if format == "libsvm" else None], [model])
    predictor = Predictor.open(model)
    if predictor.wrapper is not None:
        raise ValueError(f"{model} holds several machines, and this format holds only one.")
    for notice in exports.export(predictor.model, predictor.preparation, output, format):
        tell(notice)
