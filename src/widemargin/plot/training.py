"""Draw how a fit converged, and how a parameter search went."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from widemargin.arrays import Array
from widemargin.plot import style
from widemargin.plot.unwrapping import Unwrapped


def convergence(models: Any, *, against: str = "iteration", ax: Axes | None = None) -> Axes:
    """Draw the dual objective and the gap of a fit.

    With several classes the objective is the sum over their pairs, and the gap the worst.

    Parameters
    ----------
    models : estimator, list or dict
        A fitted model, a list of them, or a dict of them by name.
    against : {"iteration", "time"}, default="iteration"
        What runs along the horizontal axis.
    ax : matplotlib Axes, optional
        Where to draw. The default is a new figure. It is returned.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from widemargin import SVC, plot
    >>> plot.convergence(SVC().fit(*load_iris(return_X_y=True)), against="time").get_xlabel()
    'seconds'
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
        solvers = [getattr(Unwrapped.of(model).machine, "solver", None) for model in models]
        names = [name if isinstance(name, str) else type(name).__name__ for name in solvers]
        if len(set(names)) < len(names):
            names = [repr(Unwrapped.of(model).machine) for model in models]
        named = list(zip(names, models, strict=True))
    if not named:
        raise ValueError("There is no model to draw.")
    return named


def _history(model: Any) -> Array:
    history = getattr(model, "history_", getattr(Unwrapped.of(model).machine, "history_", None))
    if history is None:
        raise ValueError(
            f"This {type(model).__name__} has no history_. Only the fit of a single kernel machine "
            "leaves one, and a model file does not keep it."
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


def search(tuned: Any, *, parameters: Any = None, ax: Axes | None = None) -> Axes:
    """Draw the score of each trial of a search, and the best so far.

    Parameters
    ----------
    tuned : Tuned, AutoSVC or AutoSVR
        Fitted, and not loaded from a model file, which keeps no trials.
    parameters : str or list of str, optional
        One name, to draw the scores against it, or two for a map shaded by score.
    ax : matplotlib Axes, optional
        Where to draw. The default is a new figure. It is returned.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from widemargin import SVC, Tuned, plot
    >>> tuned = Tuned(SVC(), {"C": [0.1, 1, 10]}).fit(*load_iris(return_X_y=True))
    >>> plot.search(tuned, parameters="C").get_xlabel()
    'C'
    """
    tuned = getattr(tuned, "search_", tuned)
    if not (trials := getattr(tuned, "trials_", None)):
        raise ValueError(
            "There are no trials to draw. Only a fit that searched leaves them: "
            "a model file does not keep them."
        )
    names = [parameters] if isinstance(parameters, str) else list(parameters or ())
    known = dict.fromkeys(name for trial in trials for name in trial.params)
    # Inside a pipeline, "C" stands for "svc__C".
    names = [_in_full(name, [*known]) for name in names]
    if len(names) > 2 or not known.keys() >= set(names):
        raise ValueError(f"parameters must be one or two of {', '.join(known)}, not {names}.")
    scores = np.array([trial.score for trial in trials], float)
    worked, metric = np.isfinite(scores), f"cross-validated {tuned.metric_}"

    ax = style.axes(ax)
    x = _places(ax.xaxis, trials, names[0]) if names else np.arange(1, len(trials) + 1)
    if len(names) == 2:
        y = _places(ax.yaxis, trials, names[1])
        dots = ax.scatter(x[worked], y[worked], c=scores[worked], cmap=style.SHADES, s=60)
        style.label(ax.figure.colorbar(dots, ax=ax).ax.yaxis, metric)
        entries: list[style.Entry] = []
    else:
        # A failed trial has no score, so it stands a little below the others.
        y = np.where(worked, scores, scores[worked].min() - 0.1 * (np.ptp(scores[worked]) or 0.1))
        entries = [(ax.scatter(x[worked], y[worked], color=style.colour(0), s=20), "trial")]
        style.label(ax.yaxis, metric)
    if not names:
        line = ax.step(x, np.fmax.accumulate(scores), where="post", color=style.colour(1), zorder=0)
        entries.append((line[0], "best so far"))
        style.label(ax.xaxis, "trial")
        ax.locator_params("x", integer=True, min_n_ticks=1)
    if not worked.all():
        entries.append((ax.scatter(x[~worked], y[~worked], color=style.INK, marker="x"), "failed"))
    best = [k for k, trial in enumerate(trials) if trial.params is tuned.best_params_]
    ring = ax.scatter(x[best], y[best], s=180, facecolors="none", edgecolors=style.INK)
    style.legend(ax, [*entries, (ring, "chosen")])
    return ax


def _in_full(name: str, known: list[str]) -> str:
    longer = [other for other in known if other.endswith(f"__{name}")]
    return longer[0] if len(longer) == 1 and name not in known else name


def _places(axis: Any, trials: list[Any], name: str) -> Array:
    """Label an axis with a parameter, and place the trials along it, or at NaN if they lack it."""
    values = {k: trial.params[name] for k, trial in enumerate(trials) if name in trial.params}
    places, levels = np.full(len(trials), np.nan), None
    if all(isinstance(value, Real) and np.isfinite(float(value)) for value in values.values()):
        places[list(values)] = list(values.values())
        if 0 < 50 * np.nanmin(places) < np.nanmax(places):
            axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    else:
        levels = list(dict.fromkeys(map(str, values.values())))
        places[list(values)] = [levels.index(str(value)) for value in values.values()]
    style.label(axis, name.rpartition("__")[2], levels)
    return places
