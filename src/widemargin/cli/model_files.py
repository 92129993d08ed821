"""The commands inspect and export, which need only a model file."""

from collections.abc import Iterator
from dataclasses import asdict

from widemargin.cli.output import Description, aligned, names_of_classes, show, tell
from widemargin.cli.predictor import Predictor
from widemargin.io import exports
from widemargin.io.atomic import check_outputs
from widemargin.io.document import LinearRecord
from widemargin.tables.names import listed
from widemargin.tables.schema import CLOCKS, Column, used

_SHOWN = ("C", "nu", "epsilon", "loss", "penalty", "multi_class", "class_weight", "solver", "tol")
_MARKS = {".": "point", ",": "comma"}


def inspect(model: str, json: bool) -> None:
    predictor = Predictor.open(model)
    description = Description(predictor.task)
    (_add_wrapper if predictor.wrapper else _add_machine)(description, predictor)
    if columns := predictor.preparation and predictor.preparation.columns:
        description.facts["schema"] = {column.name: asdict(column) for column in columns}
    description.show(json)
    if columns and not json:
        rows = [(each.name, each.kind, "; ".join(_notation(each))) for each in used(columns)]
        show(["", *aligned([("column", "kind", "read as"), *rows])])


def _add_wrapper(description: Description, predictor: Predictor) -> None:
    strategy, members = type(predictor.wrapper).__name__, predictor.wrapper.estimators_
    machines = (getattr(member, "machine_", member) for member in members)
    vectors = sum(len(getattr(machine, "support_", ())) for machine in machines)
    text = f"{strategy} of {len(members)}" + f", with {vectors:,} support vectors in all" * (
        vectors > 0
    )
    description.add("Machine", text, strategy=strategy, members=len(members))
    classes = names_of_classes(predictor.classes)
    description.add("Classes", listed(classes), support_vectors=vectors, classes=classes)


def _add_machine(description: Description, predictor: Predictor) -> None:
    if predictor.summary and predictor.preparation:
        description.add_training(predictor.summary, predictor.preparation.columns)
    elif names := predictor.names:
        description.add("Numbers", listed(names), columns=dict.fromkeys(names, "number"))
    description.add_model(predictor.model)
    if record := predictor.record:
        settings = {name: record.parameters[name] for name in _SHOWN if name in record.parameters}
        text = ", ".join(f"{name} = {value}" for name, value in settings.items())
        description.add("Settings", text, parameters=settings)
        gap, kind = record.gap, "Duality" if isinstance(record, LinearRecord) else "KKT"
        description.add(f"{kind} gap", None if gap is None else f"{gap:.2g}", gap=gap)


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
