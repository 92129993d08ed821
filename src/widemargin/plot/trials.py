"""Draw how a parameter search went."""

from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from widemargin.arrays import Array
from widemargin.plot import style


def search(tuned: Any, *, parameters: Any = None, ax: Axes | None = None) -> Axes:
    """Draw the score of each trial of a `Tuned`, `AutoSVC` or `AutoSVR`, and the best so far.

    Give `parameters` one name to draw the scores against it, or two for a map shaded by score.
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
