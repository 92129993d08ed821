"""Put a model and the account of its training into lines for people, and facts for programs."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from widemargin.auto.summary import Summary
from widemargin.cli.terminal import counted
from widemargin.model import Model
from widemargin.tables.names import listed
from widemargin.tables.schema import CLOCKS, Column, used

Lines = list[tuple[str, str]]
_MARKS = {".": "point", ",": "comma"}


def model_facts(model: Model) -> dict[str, Any]:
    facts = {
        "formulation": model.formulation.replace("_", "-"),
        "kernel": str(model.kernel),
        "features": model.n_features,
        "support_vectors": len(model.support),
    }
    if model.classes is not None:
        facts |= {"classes": names_of_classes(model.classes)}
        facts |= {"probabilities": model.sigmoids is not None}
    return facts


def model_lines(model: Model) -> Lines:
    facts = model_facts(model)
    size = (
        f"{counted(len(model.support), 'support vector')} of {counted(model.n_features, 'feature')}"
    )
    lines = [("Machine", f"{facts['formulation']}, {model.kernel}"), ("Size", size)]
    if model.classes is not None:
        calibrated = ", with probabilities" if facts["probabilities"] else ""
        lines.append(("Classes", listed(facts["classes"]) + calibrated))
    return lines


def summary_facts(summary: Summary, columns: Sequence[Column]) -> dict[str, Any]:
    names = (
        "target positive rows metric score spread baseline folds settings candidates searched_rows"
    )
    return {name: getattr(summary, name) for name in names.split()} | {
        "class_counts": summary.class_counts,
        "columns": {column.name: column.kind for column in used(columns)},
        "set_aside": {column.name: column.set_aside for column in columns if column.set_aside},
    }


def summary_lines(summary: Summary, columns: Sequence[Column]) -> Lines:
    lines = [] if summary.target is None else [("Target", summary.target)]
    lines += [] if summary.positive is None else [("Positive", str(summary.positive))]
    lines.append(("Rows", f"{summary.rows:,}"))
    for title, kind in (("Numbers", "number"), ("Dates", "date"), ("Categories", "category")):
        if names := [column.name for column in used(columns) if column.kind == kind]:
            lines.append((title, listed(names)))
    if blanks := [column.name for column in used(columns) if column.missing]:
        lines.append(("Blanks", f"filled and marked in {listed(blanks)}"))
    for reason in dict.fromkeys(column.set_aside for column in columns if column.set_aside):
        names = [column.name for column in columns if column.set_aside == reason]
        lines.append(("Set aside", f"{listed(names)} ({reason})"))
    if summary.imbalanced:
        low, high = min(summary.class_counts), max(summary.class_counts)
        advice = "Accuracy favours the large ones: see --metric and --class-weight."
        advice = advice if summary.metric == "accuracy" else ""
        lines.append(("Imbalance", f"classes have from {low:,} to {high:,} rows. {advice}"))
    if summary.candidates:
        chosen = ", ".join(f"{name} = {value:.4g}" for name, value in summary.settings.items())
        effort = f"{counted(summary.candidates, 'candidate')} on {summary.searched_rows:,} rows"
        lines.append(("Chose", f"{chosen}, from {effort}"))
    if summary.score is not None:
        figure = f"{summary.metric} {summary.score:.4f} ± {summary.spread or 0:.4f}"
        lines.append(("Score", f"{figure} on {summary.folds} fresh folds"))
    if summary.baseline is not None:
        guess = "commonest class" if summary.class_counts else "mean"
        lines.append(
            ("Baseline", f"{summary.metric} {summary.baseline:.4f} for always the {guess}")
        )
    return lines


def schema_facts(columns: Sequence[Column]) -> dict[str, Any]:
    return {"schema": {column.name: asdict(column) for column in columns}}


def schema_lines(columns: Sequence[Column]) -> list[tuple[str, str, str]]:
    """Say how each column that the model uses is read."""
    rows = [(column.name, column.kind, "; ".join(_notation(column))) for column in used(columns)]
    return [("column", "kind", "read as"), *rows]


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


def names_of_classes(classes: Any) -> list[Any]:
    """Give labels that JSON and CSV can hold."""
    return (classes.astype(str) if classes.dtype.kind == "M" else classes).tolist()
