"""What the commands print: lines for people, and facts for programs.

Text may come from a file, so it is never allowed to command the terminal.
"""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from widemargin.tables.names import listed
from widemargin.tables.schema import Column, used

if TYPE_CHECKING:  # --help loads no NumPy.
    from widemargin.auto.summary import Summary
    from widemargin.model import Model

_MOST_NOTES = 10
Facts = dict[str, Any]
Lines = list[tuple[str, str]]
_SUMMARY_FACTS = (
    *("target", "positive", "rows", "metric", "score", "spread", "baseline", "folds", "settings"),
    *("candidates", "searched_rows", "class_counts"),
)


def visible(text: object) -> str:
    """Spell out control characters."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def tell(message: str) -> None:
    """Say something on standard error, which leaves standard output to the results."""
    print(f"widemargin: {visible(message)}", file=sys.stderr)


def show(lines: Iterable[str]) -> None:
    print("\n".join(map(visible, lines)))


def show_json(facts: Facts) -> None:
    # JSON has no NaN or infinity, so they become null.
    print(json.dumps(json.loads(json.dumps(facts), parse_constant=lambda _: None)))


def show_parts(parts: Sequence[tuple[Facts, Lines]], json: bool) -> None:
    """Print all the facts as one object, or else all the lines as one table."""
    if json:
        show_json({name: fact for facts, _ in parts for name, fact in facts.items()})
    else:
        show(aligned([line for _, lines in parts for line in lines]))


def aligned(rows: Sequence[Sequence[object]], numbers: bool = False) -> list[str]:
    """Lay out a table. With `numbers`, every column but the first is flush right."""
    cells = [[visible(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    pad = str.rjust if numbers else str.ljust
    return [
        "  ".join([first.ljust(widths[0]), *map(pad, rest, widths[1:], strict=True)]).rstrip()
        for first, *rest in cells
    ]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def tell_left_out(rows: Iterable[tuple[int, str]], what: str = "Left out") -> None:
    """Say which lines were not used, with a sentence for each reason."""
    lines: dict[str, list[int]] = {}
    for line, reason in rows:
        lines.setdefault(reason, []).append(line)
    for reason, found in list(lines.items())[:_MOST_NOTES]:
        tell(f"{what} {counted(len(found), 'row')} ({reason}): line {listed(found)}.")
    if rest := sum(map(len, list(lines.values())[_MOST_NOTES:])):
        tell(f"{what} {rest:,} more for other reasons.")


def describe_model(model: Model) -> tuple[Facts, Lines]:
    formulation, vectors = model.formulation.replace("_", "-"), len(model.support)
    facts: Facts = {"formulation": formulation, "kernel": str(model.kernel)}
    facts |= {"features": model.n_features, "support_vectors": vectors}
    size = f"{counted(vectors, 'support vector')} of {counted(model.n_features, 'feature')}"
    lines = [("Machine", f"{formulation}, {model.kernel}"), ("Size", size)]
    if model.classes is not None:
        names, calibrated = names_of_classes(model.classes), model.sigmoids is not None
        facts |= {"classes": names, "probabilities": calibrated}
        lines.append(("Classes", listed(names) + ", with probabilities" * calibrated))
    return facts, lines


def describe_training(summary: Summary, columns: Sequence[Column]) -> tuple[Facts, Lines]:
    facts = {name: getattr(summary, name) for name in _SUMMARY_FACTS}
    facts["columns"] = {column.name: column.kind for column in used(columns)}
    facts["set_aside"] = {column.name: column.set_aside for column in columns if column.set_aside}
    return facts, list(_training_lines(summary, columns))


def _training_lines(summary: Summary, columns: Sequence[Column]) -> Iterator[tuple[str, str]]:
    for title, value in (("Target", summary.target), ("Positive", summary.positive)):
        if value is not None:
            yield title, str(value)
    yield "Rows", f"{summary.rows:,}"
    for title, kind in (("Numbers", "number"), ("Dates", "date"), ("Categories", "category")):
        if names := [column.name for column in used(columns) if column.kind == kind]:
            yield title, listed(names)
    if blanks := [column.name for column in used(columns) if column.missing]:
        yield "Blanks", f"filled and marked in {listed(blanks)}"
    for reason in dict.fromkeys(column.set_aside for column in columns if column.set_aside):
        names = [column.name for column in columns if column.set_aside == reason]
        yield "Set aside", f"{listed(names)} ({reason})"
    if summary.imbalanced:
        low, high = min(summary.class_counts), max(summary.class_counts)
        advice = "Accuracy favours the large ones: see --metric and --class-weight."
        advice = advice if summary.metric == "accuracy" else ""
        yield "Imbalance", f"classes have from {low:,} to {high:,} rows. {advice}"
    if summary.candidates:
        chosen = ", ".join(f"{name} = {value:.4g}" for name, value in summary.settings.items())
        effort = f"{counted(summary.candidates, 'candidate')} on {summary.searched_rows:,} rows"
        yield "Chose", f"{chosen}, from {effort}"
    if summary.score is not None:
        figure = f"{summary.metric} {summary.score:.4f} ± {summary.spread or 0:.4f}"
        yield "Score", f"{figure} on {summary.folds} fresh folds"
    if summary.baseline is not None:
        guess = "commonest class" if summary.class_counts else "mean"
        yield "Baseline", f"{summary.metric} {summary.baseline:.4f} for always the {guess}"


def names_of_classes(classes: Any) -> list[Any]:
    """Give labels that JSON and CSV can hold."""
    return (classes.astype(str) if classes.dtype.kind == "M" else classes).tolist()
