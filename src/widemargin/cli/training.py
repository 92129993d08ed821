"""The commands train and cv. They check what they can before they load the heavy libraries."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from widemargin.cli.options import LearnOptions, PlaceOptions, Task
from widemargin.cli.terminal import aligned, show, show_json, tell
from widemargin.io.atomic import check_outputs, replacing
from widemargin.tables.options import ReadOptions

if TYPE_CHECKING:
    from widemargin.cli.examples import Examples

_TASKS: dict[str | None, Task] = {
    "c-svc": "classification",
    "nu-svc": "classification",
    "epsilon-svr": "regression",
    "nu-svr": "regression",
    "one-class": "novelty",
}
_FIXED = (
    "C", "nu", "epsilon", "weighting", "degree", "coef0", "metric", "positive", "class_weight",
    "budget",
)  # fmt: skip


def train(
    data: str, output: str, target: str | None, report: str | None, folds: int, json: bool,
    learning: LearnOptions, reading: ReadOptions, place: PlaceOptions,
) -> None:  # fmt: skip
    check_outputs([output, report], [data])
    if report and not folds:
        raise ValueError("A report shows the score, so it cannot go with --folds 0.")
    examples = _read(data, target, learning, reading)
    auto = _learner(examples, folds, learning, place).fit(examples.X, examples.y)
    auto.summary_ = replace(
        auto.summary_, target_place=examples.target_place, target_column=examples.target_column
    )
    auto.machine_.model_ = replace(auto.machine_.model_, first_index=examples.first_index)

    from widemargin.io.models import save

    save(auto, output)
    if report:
        from widemargin.report import render

        page = render(
            auto, getattr(examples.X, "frame", examples.X), examples.y,
            title=None if data == "-" else Path(data).name,
            account=examples.account, left_out=examples.left_out,
        )  # fmt: skip
        with replacing(report) as stream:
            stream.write(page.encode())
    written = {"model": output} | ({"report": report} if report else {})
    _print(examples, auto.summary_, auto.columns_, auto.machine_.model_, written, json)


def cv(
    data: str, target: str | None, folds: int, json: bool,
    learning: LearnOptions, reading: ReadOptions, place: PlaceOptions,
) -> None:  # fmt: skip
    if folds < 2:
        raise ValueError(f"--folds must be 2 or more, not {folds}.")
    examples = _read(data, target, learning, reading)
    summary, columns = _learner(examples, folds, learning, place).assess(examples.X, examples.y)
    _print(examples, summary, columns, None, {}, json)


def _read(data: str, target: str | None, learning: LearnOptions, how: ReadOptions) -> Examples:
    from widemargin.cli.examples import read_examples
    from widemargin.cli.inputs import left_out_notes

    task = _TASKS.get(learning.formulation, learning.task)
    if learning.task not in (None, task):
        raise ValueError(f"{learning.formulation} is for {task}, not for {learning.task}.")
    examples = read_examples(data, target, task, learning, how)
    for note in [*examples.account, *left_out_notes(examples.left_out, "Left out")]:
        tell(note)
    return examples


def _learner(examples: Examples, folds: int, learning: LearnOptions, place: PlaceOptions) -> Any:
    from widemargin.auto.estimators import AutoOneClass, AutoSVC, AutoSVR

    kinds: Any = {"classification": AutoSVC, "regression": AutoSVR, "novelty": AutoOneClass}
    auto = kinds[examples.task](
        gamma=_gamma(learning), scale=learning.scale, drop=examples.drop, keep=examples.keep,
        types=examples.types, cv=folds, random_state=learning.seed,
    )  # fmt: skip
    by_nu = learning.nu is not None
    if learning.formulation:
        by_nu = learning.formulation.startswith("nu")
    auto.machine = auto.machines[-1 if by_nu else 0](
        kernel=learning.kernel, solver=learning.solver, tol=learning.tol,
        max_iter=-1 if learning.max_iter is None else learning.max_iter,
        time_limit=learning.time_limit, cache_size=learning.cache_size, n_threads=place.threads,
        device=place.device, scheduler=place.scheduler,
    )  # fmt: skip
    given = {name: value for name in _FIXED if (value := getattr(learning, name)) is not None}
    known = auto.get_params(deep=False)
    if foreign := [name for name in given if name not in known]:
        flag = foreign[0].replace("_", "-")
        raise ValueError(f"--{flag} does not apply to {examples.task}. Check --task.")
    usual = {"probability": learning.probability, "search_rows": learning.search_rows}
    return auto.set_params(**given, **{k: v for k, v in usual.items() if k in known})


def _gamma(learning: LearnOptions) -> float | str | None:
    if learning.gamma is None:
        return None
    if not learning.kernel.strip().isalpha():
        raise ValueError("A kernel's description is complete, so put gamma in it, not in --gamma.")
    try:
        return float(learning.gamma)
    except ValueError:
        return learning.gamma


def _print(
    examples: Examples,
    summary: Any,
    columns: Any,
    model: Any,
    written: dict[str, str],
    json: bool,
) -> None:
    from widemargin.cli import describing

    if json:
        facts = describing.summary_facts(summary, columns)
        facts |= describing.model_facts(model) if model else {}
        left_out = [row._asdict() for row in examples.left_out]
        show_json({"task": examples.task, **facts, "left_out": left_out, **written})
        return
    lines = [("Task", examples.task), *describing.summary_lines(summary, columns)]
    lines += describing.model_lines(model) if model else []
    lines += [("Wrote", ", ".join(written.values()))] if written else []
    show(aligned(lines))
