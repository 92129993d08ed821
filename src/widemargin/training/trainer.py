"""Have the problems of a fit solved, and gather the answers into a model."""

from itertools import chain

import numpy as np

from widemargin.arrays import Array, Data, require_finite, take_rows
from widemargin.jit.threads import Team, single_threaded_blas
from widemargin.kernels import Linear, Precomputed
from widemargin.matrix.binding import Placement, bind
from widemargin.matrix.centring import NO_ORIGIN, origin_of
from widemargin.model import Model
from widemargin.multiclass import class_pairs
from widemargin.training.bulk import solve_in_bulk, suits_bulk
from widemargin.training.calibration import FOLDS, deal_folds
from widemargin.training.fit import Fit, Machine
from widemargin.training.pairs import Pairs
from widemargin.training.settings import Settings
from widemargin.training.targets import Targets
from widemargin.watch import Watch


class Trainer:
    """A kernel bound to data, ready for any number of fits with that kernel."""

    follows_c = False
    """Whether every `start` is of the same examples, with a C that is no larger."""

    def __init__(
        self, settings: Settings, data: Data, placement: Placement, team: Team | None = None
    ) -> None:
        self.data, self.placement, self.team = data, placement, team or placement.team()
        if isinstance(settings.kernel, Precomputed) and data.shape[0] != data.shape[1]:
            raise ValueError(f"A precomputed kernel must be a square matrix, not {data.shape}.")
        # Where the coefficients add up to zero, moving the data changes only the intercept.
        self.origin = NO_ORIGIN
        if isinstance(settings.kernel, Linear) and settings.formulation != "one_class":
            require_finite(data)
            self.origin = origin_of(data)
        budget = settings.memory * 2**20
        self.matrix = bind(settings.kernel, data, placement, self.team, budget, self.origin)

    def fit(
        self,
        settings: Settings,
        examples: Targets,
        watch: Watch | None = None,
        start: Fit | None = None,
    ) -> Fit:
        """Train a model. `start` is a fit of the same classes, whose solution is a good guess."""
        watch, groups, folds = watch or Watch(), _groups(examples), None
        classes = class_pairs(len(groups)) or [(0, 0)]
        if settings.probability:
            folds = deal_folds(groups, len(examples.weights), settings.seed)
        if start is not None and len(start.machines) != len(classes):
            start = None
        watch.problems += len(classes) * (1 + FOLDS * settings.probability)
        sharers = min(self.team.size, len(classes) * (FOLDS if settings.probability else 1))
        solver, matrix = settings.solver_among(sharers), self.matrix
        pairs = Pairs(
            settings, solver, matrix, examples, groups, classes, folds, start, self.team, watch
        )
        bulk = suits_bulk(settings, solver, matrix, [*map(len, groups)]) and (
            self.follows_c or not start
        )
        try:
            with single_threaded_blas(matrix.uses_blas):
                outcomes = solve_in_bulk(pairs) if bulk else pairs.solve_each()
        except BaseException:
            watch.cancelled = True
            raise
        machines, sigmoids, folded = zip(*outcomes, strict=True)
        if not any(machine.scale for machine in machines):
            raise ValueError(
                "The classes overlap so much that the margin is 0. "
                "Raise nu, scale the data, or use SVC."
            )
        model = self._model(
            settings, examples, list(machines), None if folds is None else np.array(sigmoids)
        )
        unfinished = [run for run in chain(machines, *folded) if run.stop != "converged"]
        worst = max(unfinished, key=lambda run: run.gap, default=None)
        return Fit(model, list(machines), settings.C, getattr(solver, "tol", settings.tol), worst)

    def _model(
        self, settings: Settings, examples: Targets, machines: list[Machine], sigmoids: Array | None
    ) -> Model:
        data, classes = self.data, examples.classes
        if len(machines) == 1:  # Its rows are already in the order of the classes.
            support, coefficients = machines[0].rows, machines[0].coefficients[None]
        else:
            support, coefficients = _merge(machines, examples)
        counts = (
            [len(support)]
            if classes is None
            else np.bincount(examples.targets[support], minlength=len(classes))
        )
        precomputed = isinstance(settings.kernel, Precomputed)
        model = Model(
            settings.formulation,
            settings.kernel,
            data.shape[1] if getattr(data, "ndim", 0) == 2 else 1,
            np.empty((0, 0)) if precomputed else take_rows(data, support),
            support,
            coefficients,
            np.array([machine.intercept for machine in machines]),
            np.asarray(counts),
            classes,
            sigmoids,
            settings.break_ties,
            self.placement,
            self.origin if isinstance(settings.kernel, Linear) else None,
        )
        if len(self.origin):
            model.intercepts[:] -= model.normals @ self.origin
        return model


def _groups(examples: Targets) -> list[Array]:
    """List the rows that have weight, class by class."""
    rows = examples.weights.nonzero()[0]
    if examples.classes is None:
        return [rows]
    if len(examples.classes) <= 4:  # A pass for each is quicker than sorting.
        return [rows[examples.targets[rows] == code] for code in range(len(examples.classes))]
    codes = examples.targets[rows].astype(np.min_scalar_type(len(examples.classes)))
    rows, ends = rows[np.argsort(codes, kind="stable")], np.bincount(codes).cumsum().tolist()
    return [rows[begin:end] for begin, end in zip([0, *ends], ends, strict=False)]


def _merge(machines: list[Machine], examples: Targets) -> tuple[Array, Array]:
    """Lay out the coefficients of all pairs on one list of support vectors: see `Model`."""
    classes = len(examples.classes if examples.classes is not None else ())
    rows = np.concatenate([machine.rows for machine in machines])
    values = np.concatenate([machine.coefficients for machine in machines])
    first, second = np.repeat(class_pairs(classes), [len(m.rows) for m in machines], axis=0).T
    support = np.flatnonzero(np.bincount(rows))
    support = support[np.argsort(examples.targets[support], kind="stable")]
    places = np.empty(len(examples.targets), np.intp)
    places[support] = np.arange(len(support))
    coefficients = np.zeros((classes - 1, len(support)))
    coefficients[np.where(values > 0, second - 1, first), places[rows]] = values
    return support, coefficients
