"""The groups of flags that several commands share."""

from dataclasses import dataclass
from typing import Annotated, Literal

from cyclopts import Group, Parameter

from widemargin.tables.options import ReadOptions

Task = Literal["classification", "regression", "novelty"]


@dataclass(frozen=True, kw_only=True)
class LearnOptions:
    """What to train.

    Parameters
    ----------
    task
        Default: guessed from the target. novelty trains a one-class model and needs no target.
    formulation
        Default: c-svc, epsilon-svr or one-class, as the task needs. With --nu, the nu form.
    kernel
        A name, or a description such as "0.5 * rbf(sigma=2) + linear".
    C
        Fix the penalty, in place of searching for it.
    gamma
        Fix the kernel's gamma: a number, "scale" or "auto".
    nu
        Fix nu.
    epsilon
        Fix the tube's half-width: in standard deviations of the target, unless --no-scale.
    weighting
        Fix how far a regression weighs its numeric columns by their effect: from 0 to 1.
    degree
        Fix the polynomial kernel's degree.
    coef0
        Fix the polynomial or sigmoid kernel's constant.
    scale
        Standardise the numbers and a regression's target.
    probability
        Calibrate a classifier, so that predict --proba works.
    drop
        Ignore a column. Repeat the flag for several.
    keep
        Use a column although it looks like an identifier or free text.
    type
        COLUMN=KIND makes a column a number, category, date or text. Repeat the flag for several.
    metric
        The scikit-learn scorer to tune for, such as f1_macro. Default: accuracy or r2.
    positive
        The class that f1, precision and recall speak of. Default: 1, true or yes, or the rarer.
    class_weight
        Give each class the same total weight.
    budget
        The most candidates to try.
    search_rows
        Search on a sample of this many rows, where there are more.
    solver
        auto, smo, interior-point, simple-smo, gd or sgd.
    tol
        The KKT gap at which a fit stops.
    max_iter
        The most steps in a fit.
    time_limit
        The most seconds for the search, and for each fit.
    cache_size
        The most MB of stored kernel values.
    seed
        The seed for samples and folds.
    """

    task: Task | None = None
    formulation: Literal["c-svc", "nu-svc", "epsilon-svr", "nu-svr", "one-class"] | None = None
    kernel: str = "rbf"
    C: Annotated[float | None, Parameter(name=["--C", "-C"])] = None
    gamma: str | None = None
    nu: float | None = None
    epsilon: float | None = None
    weighting: float | None = None
    degree: int | None = None
    coef0: float | None = None
    scale: bool = True
    probability: bool = True
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    type: tuple[str, ...] = ()
    metric: str | None = None
    positive: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    class_weight: Literal["balanced"] | None = None
    budget: int | None = None
    search_rows: int = 5000
    solver: str = "auto"
    tol: float = 1e-3
    max_iter: int | None = None
    time_limit: float | None = None
    cache_size: float | None = None
    seed: int = 0


@dataclass(frozen=True, kw_only=True)
class PlaceOptions:
    """Where to compute.

    Parameters
    ----------
    threads
        Default: all the cores.
    device
        cuda needs the extra "gpu".
    scheduler
        The address of a Dask scheduler.
    """

    threads: int | None = None
    device: Literal["cpu", "cuda"] = "cpu"
    scheduler: str | None = None


Learning = Annotated[LearnOptions, Parameter(name="*", group=Group("Learning", sort_key=1))]
Reading = Annotated[ReadOptions, Parameter(name="*", group=Group("Reading the data", sort_key=2))]
Place = Annotated[PlaceOptions, Parameter(name="*", group=Group("Where to compute", sort_key=3))]
