"""The command inspect."""

from typing import Any

from widemargin.cli import describing
from widemargin.cli.predictor import Predictor
from widemargin.cli.terminal import aligned, show, show_json
from widemargin.tables.names import listed

_SHOWN = ("C", "nu", "epsilon", "class_weight", "solver", "tol")


def inspect(model: str, json: bool) -> None:
    predictor = Predictor.open(model)
    facts: dict[str, Any] = {"task": predictor.task}
    lines: describing.Lines = [("Task", predictor.task)]
    if wrapper := predictor.wrapper:
        classes = describing.names_of_classes(wrapper.classes_)
        strategy, members = type(wrapper).__name__, len(wrapper.estimators_)
        vectors = sum(len(getattr(m, "machine_", m).support_) for m in wrapper.estimators_)
        more = {"strategy": strategy, "members": members, "support_vectors": vectors}
        facts |= more | {"classes": classes}
        lines += [("Machine", f"{strategy} of {members}, with {vectors:,} support vectors in all")]
        lines += [("Classes", listed(classes))]
    else:
        if predictor.summary and predictor.preparation:
            facts |= describing.summary_facts(predictor.summary, predictor.preparation.columns)
            lines += describing.summary_lines(predictor.summary, predictor.preparation.columns)
        elif predictor.names:
            facts |= {"columns": dict.fromkeys(predictor.names, "number")}
            lines += [("Numbers", listed(predictor.names))]
        facts |= describing.model_facts(predictor.model)
        lines += describing.model_lines(predictor.model)
        if record := predictor.record:
            settings = {
                name: record.parameters[name] for name in _SHOWN if name in record.parameters
            }
            facts |= {"parameters": settings, "gap": record.gap}
            lines += [("Settings", ", ".join(f"{k} = {v}" for k, v in settings.items()))]
            lines += [] if record.gap is None else [("KKT gap", f"{record.gap:.2g}")]
    columns = predictor.preparation.columns if predictor.preparation else ()
    if json:
        show_json(facts | (describing.schema_facts(columns) if columns else {}))
    else:
        show(aligned(lines) + (["", *aligned(describing.schema_lines(columns))] if columns else []))
