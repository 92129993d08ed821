"""Draw how training went."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from widemargin.arrays import Array
from widemargin.plot import style
from widemargin.plot.parts import Parts


def convergence(models: Any, *, against: str = "iteration", ax: Axes | None = None) -> Axes:
    """Draw the dual objective and the gap of a fit, against `"iteration"` or `"time"`.

    `models` is a fitted model, a list of them, or a dict of them by name. With several classes
    the objective is the sum over their pairs, and the gap the worst.
    """
    if against not in ("iteration", "time"):
        raise ValueError(f"against must be 'iteration' or 'time', not {against!r}.")
    runs = [(name, _combined(_history(model), against)) for name, model in _named(models)]
    ax = style.axes(ax)
    gaps = ax.twinx()
    entries: list[style.Entry] = []
    for index, (name, (x, objective, gap)) in enumerate(runs):
        look: Any = {"color": style.colour(index), "marker": style.marker(index), "markevery": [-1]}
        entries.append((ax.plot(x, objective, linewidth=2, **look)[0], name))
        # A log scale has no place for a gap of exactly 0.
        gaps.plot(x, np.maximum(gap, 1e-16), "--", linewidth=1, fillstyle="none", **look)
    ax.set(xlabel="seconds" if against == "time" else against, ylabel="dual objective (solid)")
    gaps.set(ylabel="gap (dashed)", yscale="log")
    if max(x[-1] for _, (x, _, _) in runs) > 50 * min(x[0] for _, (x, _, _) in runs):
        ax.set_xscale("log")
    elif against == "iteration":
        ax.locator_params("x", integer=True, min_n_ticks=1)
    if len(runs) == 1:
        entries = [(Line2D([], [], color=style.colour(0), lw=2), "objective")]
        entries += [(Line2D([], [], color=style.colour(0), lw=1, ls="--"), "gap")]
    style.legend(ax, entries, clearance=0.15)
    return ax


def _named(models: Any) -> list[tuple[Any, Any]]:
    if isinstance(models, Mapping):
        named = list(models.items())
    else:
        models = models if isinstance(models, list | tuple) else [models]
        solvers = [getattr(Parts.of(model).machine, "solver", None) for model in models]
        names = [name if isinstance(name, str) else type(name).__name__ for name in solvers]
        if len(set(names)) < len(names):
            names = [repr(Parts.of(model).machine) for model in models]
        named = list(zip(names, models, strict=True))
    if not named:
        raise ValueError("There is no model to draw.")
    return named


def _history(model: Any) -> Array:
    history = getattr(model, "history_", getattr(Parts.of(model).machine, "history_", None))
    if history is None:
        raise ValueError(
            f"This {type(model).__name__} has no history_. Only the fit of a single machine leaves "
            "one, and a model file does not keep it."
        )
    return history


def _combined(history: Array, against: str) -> tuple[Array, Array, Array]:
    """Merge the runs of the class pairs. Outside its run, a pair stands at its nearest record."""
    runs = np.split(history, np.flatnonzero(np.diff(history["pair"])) + 1)
    clocks = [run["time"] if against == "time" else 1 + np.arange(len(run)) for run in runs]
    x = np.unique(np.concatenate(clocks))
    objective, gap = np.zeros(len(x)), np.zeros(len(x))
    for run, clock in zip(runs, clocks, strict=True):
        latest = run[np.maximum(clock.searchsorted(x, "right") - 1, 0)]
        objective, gap = objective + latest["objective"], np.maximum(gap, latest["gap"])
    return x, objective, gap
