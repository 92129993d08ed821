"""What the commands print: lines for people, and facts for programs.

Text may come from a file, so it is never allowed to command the terminal.
"""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from widemargin.tables.names import listed
from widemargin.tables.schema import Column, used

if TYPE_CHECKING:  # --help loads no NumPy.
    from widemargin.auto.summary import Summary
    from widemargin.linear_model import LinearModel
    from widemargin.model import Model

_MOST_NOTES = 10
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


def show_json(facts: dict[str, Any]) -> None:
    # JSON has no NaN or infinity, so they become null.
    print(json.dumps(json.loads(json.dumps(facts), parse_constant=lambda _: None)))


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


def names_of_classes(classes: Any) -> list[Any]:
    """Give labels that JSON and CSV can hold."""
    return (classes.astype(str) if classes.dtype.kind == "M" else classes).tolist()


class Description:
    """What is known of a model: `facts` for programs, and `lines` for people."""

    def __init__(self, task: str) -> None:
        self.facts: dict[str, Any] = {"task": task}
        self.lines = [("Task", task)]

    def add(self, title: str, text: object, **facts: Any) -> None:
        """Add some facts, and a line unless there is nothing to say."""
        self.facts |= facts
        if text not in (None, ""):
            self.lines.append((title, str(text)))

    def add_model(self, model: Model | LinearModel) -> None:
        formulation, kernel = model.formulation.replace("_", "-"), str(model.kernel)
        support, features = getattr(model, "support", None), model.n_features
        if support is None:
            machine, vectors, held = formulation, 0, counted(len(model.intercepts), "weight vector")
        else:
            machine, vectors = f"{formulation}, {kernel}", len(support)
            held = counted(vectors, "support vector")
        self.add("Machine", machine, formulation=formulation, kernel=kernel)
        size = f"{held} of {counted(features, 'feature')}"
        self.add("Size", size, features=features, support_vectors=vectors)
        if model.classes is not None:
            names, calibrated = names_of_classes(model.classes), model.sigmoids is not None
            text = listed(names) + ", with probabilities" * calibrated
            self.add("Classes", text, classes=names, probabilities=calibrated)

    def add_training(self, summary: Summary, columns: Sequence[Column]) -> None:
        self.facts |= {name: getattr(summary, name) for name in _SUMMARY_FACTS}
        self.add("Target", summary.target)
        self.add("Positive", summary.positive)
        self.add("Rows", f"{summary.rows:,}")
        self._add_columns(columns)
        if summary.imbalanced:
            low, high = min(summary.class_counts), max(summary.class_counts)
            advice = "Accuracy favours the large ones: see --metric and --class-weight."
            advice = advice if summary.metric == "accuracy" else ""
            self.add("Imbalance", f"classes have from {low:,} to {high:,} rows. {advice}")
        if summary.candidates:
            chosen = ", ".join(f"{name} = {value:.4g}" for name, value in summary.settings.items())
            effort = f"{counted(summary.candidates, 'candidate')} on {summary.searched_rows:,} rows"
            self.add("Chose", f"{chosen}, from {effort}")
        if summary.score is not None:
            figure = f"{summary.metric} {summary.score:.4f} ± {summary.spread or 0:.4f}"
            self.add("Score", f"{figure} on {summary.folds} fresh folds")
        if summary.baseline is not None:
            guess = "commonest class" if summary.class_counts else "mean"
            self.add("Baseline", f"{summary.metric} {summary.baseline:.4f} for always the {guess}")

    def _add_columns(self, columns: Sequence[Column]) -> None:
        kinds = self.facts["columns"] = {column.name: column.kind for column in used(columns)}
        reasons = self.facts["set_aside"] = {c.name: c.set_aside for c in columns if c.set_aside}
        for title, kind in (("Numbers", "number"), ("Dates", "date"), ("Categories", "category")):
            self.add(title, listed([name for name in kinds if kinds[name] == kind]))
        if blanks := [column.name for column in used(columns) if column.missing]:
            self.add("Blanks", f"filled and marked in {listed(blanks)}")
        for reason in dict.fromkeys(reasons.values()):
            names = [name for name in reasons if reasons[name] == reason]
            self.add("Set aside", f"{listed(names)} ({reason})")

    def show(self, json: bool) -> None:
        if json:
            show_json(self.facts)
        else:
            show(aligned(self.lines))
