"""Pose the problems of a linear fit, have them solved, and gather the solutions into a model."""

from dataclasses import dataclass, replace

import numpy as np

from widemargin.arrays import Array, Data, densified
from widemargin.jit.threads import Team
from widemargin.linear_model import LinearModel
from widemargin.linear_problems import LinearProblem, LinearStart
from widemargin.matrix.binding import Placement
from widemargin.matrix.design import DesignMatrix
from widemargin.solvers.linear.solver import LinearSolution, LinearSolver
from widemargin.solvers.solution import Stop
from widemargin.training.calibration import FEWEST_TO_FOLD, FOLDS, deal_folds, fit_sigmoid
from widemargin.training.fit import unfinished_warning
from widemargin.training.settings import LinearSettings
from widemargin.training.targets import Targets
from widemargin.watch import Watch


@dataclass(frozen=True, eq=False)
class LinearFit:
    """A model, and an account of how it was reached. As a start, it needs only the first two."""

    model: LinearModel
    multipliers: Array | None = None
    """A line for each output of the problems, and a column for each row."""
    gap: float = np.inf
    objective: float = np.inf
    n_iter: int = 0
    unfinished: tuple[float, Stop] | None = None
    """The gap and the end of the worst run that stopped above `tol`, folds included."""
    warning: str | None = None


class LinearTrainer:
    """Checked rows, ready for any number of fits with the same intercept."""

    def __init__(
        self, settings: LinearSettings, data: Data, placement: Placement, team: Team | None = None
    ) -> None:
        self.placement = placement
        self.matrix = DesignMatrix.of(data, settings.constant, team or placement.team())

    def fit(
        self,
        settings: LinearSettings,
        targets: Targets,
        watch: Watch | None = None,
        start: LinearFit | None = None,
    ) -> LinearFit:
        """Train a model. `start` is a fit whose solution is a good guess."""
        problems = self._pose(settings, targets, watch := watch or Watch())
        if start is not None:
            problems = self._started(problems, start)
        watch.problems += len(problems) * (1 + FOLDS * settings.probability)
        solver, sigmoids = settings.solver_for(self.matrix.count), None
        try:
            ends = solutions = solver.solve_many(problems)
            if settings.probability:
                sigmoids, folds = self._calibrate(
                    solver, problems, solutions, targets, settings.seed
                )
                ends = solutions + folds
        except BaseException:
            watch.cancelled = True
            raise
        lines = _lines(solutions)
        coefficients = np.empty((len(lines), self.matrix.width - 1), order="F")
        np.stack([line[:-1] for line in lines], out=coefficients)
        intercepts = np.array([line[-1] for line in lines]) * self.matrix.constant
        kept = [one.multipliers for one in solutions if one.multipliers is not None]
        worst = max(((one.gap, one.stop) for one in ends if one.stop != "converged"), default=None)
        return LinearFit(
            LinearModel(coefficients, intercepts, targets.classes, sigmoids, self.placement),
            np.concatenate(kept) if kept and settings.keep_multipliers else None,
            max(solution.gap for solution in solutions),
            sum(solution.objective for solution in solutions),
            max(solution.n_iter for solution in solutions),
            worst,
            worst and unfinished_warning(*worst, settings.tol),
        )

    def predict(self, fit: LinearFit, rows: Array) -> Array:
        """Predict some of the training rows."""
        return fit.model.decide(self._values(self._weights_of(fit.model), rows).T)

    def _pose(
        self, settings: LinearSettings, targets: Targets, watch: Watch
    ) -> list[LinearProblem]:
        """Give one problem, or one for each class against the rest."""
        problem = LinearProblem(
            self.matrix,
            targets.targets,
            targets.weights,
            loss=settings.loss,
            penalty=settings.penalty,
            watch=watch,
            **{name: float(value) for name, value in settings.parameters.items()},  # type: ignore[arg-type]
        )
        if (factors := targets.class_weights) is None:
            return [problem]
        if settings.loss == "crammer_singer":
            return [replace(problem, outputs=len(factors))]
        if len(factors) == 2:
            return [problem]
        # As in scikit-learn, a class's weight counts only where it stands against the rest.
        problem = replace(problem, weights=targets.weights / factors[targets.targets])
        return [replace(problem, positive=k, positive_weight=f) for k, f in enumerate(factors)]

    def _started(self, problems: list[LinearProblem], start: LinearFit) -> list[LinearProblem]:
        """Give each problem its part of the start, if that has the right shape."""
        outputs, model = len(problems) * problems[0].outputs, start.model
        if model.n_features + 1 != self.matrix.width:
            return problems
        weights, multipliers = self._weights_of(model), start.multipliers
        if len(weights) == 1 and problems[0].outputs == 2:
            weights = weights * [[-0.5], [0.5]]
        if len(weights) != outputs or not np.isfinite(weights).all():
            return problems
        known = multipliers is not None and multipliers.shape == (outputs, self.matrix.count)
        duals = (
            np.split(np.asarray(multipliers), len(problems)) if known else [None] * len(problems)
        )
        starts = map(LinearStart, np.split(weights, len(problems)), duals)
        return [replace(one, start=own) for one, own in zip(problems, starts, strict=True)]

    def _calibrate(
        self,
        solver: LinearSolver,
        problems: list[LinearProblem],
        solutions: list[LinearSolution],
        targets: Targets,
        seed: int,
    ) -> tuple[Array, list[LinearSolution]]:
        """Fit a sigmoid to each output's held-out values. Give the folds' solutions too."""
        groups, solver = targets.groups(), replace(solver, keep_multipliers=False)
        dealt, rows = deal_folds(groups, self.matrix.count, seed), np.concatenate(groups)
        folds = []
        for fold in range(FOLDS):
            weights = problems[0].weights * (dealt != fold)
            for problem, whole in zip(problems, solutions, strict=True):
                folds.append(replace(problem, weights=weights, start=whole))
        ends = solver.solve_many(folds)
        values = self._values(_lines(solutions), rows)
        owners = np.arange(len(groups))[-len(values) :]
        sizes = np.array([*map(len, groups)])[owners]
        folded = np.minimum(sizes, len(rows) - sizes) >= FEWEST_TO_FOLD
        for fold in range(FOLDS):
            held = np.flatnonzero(dealt[rows] == fold)
            lines = _lines(ends[fold * len(problems) : (fold + 1) * len(problems)])
            values[np.ix_(folded, held)] = self._values(lines, rows[held])[folded]
        codes, weights = targets.targets[rows], targets.weights[rows]
        signs = (np.where(codes == owner, 1.0, -1.0) for owner in owners)
        sigmoids = [fit_sigmoid(*pair, weights) for pair in zip(values, signs, strict=True)]
        return np.array(sigmoids), ends

    def _weights_of(self, model: LinearModel) -> Array:
        weights = np.zeros((len(model.intercepts), self.matrix.width))
        weights[:, :-1] = densified(model.coefficients)
        if self.matrix.constant:
            weights[:, -1] = model.intercepts / self.matrix.constant
        return weights

    def _values(self, lines: Array | list[Array], rows: Array) -> Array:
        wanted = np.zeros(self.matrix.count)
        wanted[rows] = 1
        return np.array([self.matrix.products(line[None], wanted)[0, rows] for line in lines])


def _lines(solutions: list[LinearSolution]) -> list[Array]:
    """List the weights of each of the model's outputs. Two coupled classes need only one."""
    lines = [line for solution in solutions for line in solution.coefficients]
    return [lines[1] - lines[0]] if len(lines) == 2 else lines
