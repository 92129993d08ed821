"""Pose the problems of a fit, solve them side by side, and gather the answers into a model."""

from dataclasses import replace
from typing import Any

import numpy as np

from widemargin.arrays import Array, Data, require_finite, take_rows
from widemargin.kernels import Linear, Precomputed
from widemargin.matrix.binding import Placement, bind
from widemargin.matrix.centring import centre_of, shifted
from widemargin.matrix.protocol import KernelMatrix
from widemargin.matrix.stored import shared
from widemargin.model import Model
from widemargin.multiclass import class_pairs
from widemargin.problems import largest_nu
from widemargin.runtime.threads import Team, single_threaded_blas
from widemargin.solvers import Solver
from widemargin.training.calibration import FEWEST_TO_FOLD, FOLDS, deal_folds, fit_sigmoid
from widemargin.training.examples import Examples
from widemargin.training.fit import Fit, Machine, NoMarginError
from widemargin.training.recipe import Recipe
from widemargin.training.small import is_small, solve_pairs
from widemargin.watch import Watch

Task = tuple[Array, Array, Array]  # the rows of one problem, their targets and their weights

_WORTH_THREADS = 15_000  # multiply-adds in a pair's kernel row: below this, Python dominates
_MANY_PAIRS = 50  # Fewer do not repay compiling the bulk solver.


class Trainer:
    """A kernel bound to data, ready for any number of fits with that kernel."""

    def __init__(
        self, recipe: Recipe, data: Data, placement: Placement, team: Team | None = None
    ) -> None:
        self.data, self.placement, self.team = data, placement, team or placement.team()
        if isinstance(recipe.kernel, Precomputed) and data.shape[0] != data.shape[1]:
            raise ValueError(f"A precomputed kernel must be a square matrix, not {data.shape}.")
        # Where the coefficients add up to zero, moving the data changes only the intercept.
        self.origin = None
        if isinstance(recipe.kernel, Linear) and recipe.formulation != "one_class":
            require_finite(data)
            self.origin = centre_of(data)
        self.matrix = bind(
            recipe.kernel, shifted(data, self.origin), placement, self.team, recipe.memory * 2**20
        )

    def fit(
        self,
        recipe: Recipe,
        examples: Examples,
        watch: Watch | None = None,
        start: Fit | None = None,
    ) -> Fit:
        """Train a model. `start` is a fit of the same classes, whose solution is a good guess."""
        watch, groups = watch or Watch(), _groups(examples)
        pairs = class_pairs(len(groups)) or [(0, 0)]
        folds = (
            deal_folds(groups, len(examples.weights), recipe.seed) if recipe.probability else None
        )
        watch.problems += len(pairs) * (1 + FOLDS * recipe.probability)
        # With probabilities, half of the memory holds the rows that the folds share.
        sharers = min(self.team.size, len(pairs) * (FOLDS if recipe.probability else 1))
        sharers *= 1 + recipe.probability
        solver = recipe.solver_among(sharers)

        early: list[Machine | None] = [None] * len(pairs)

        def train(index: int) -> tuple[list[Machine], Any]:
            task, matrix = _task(examples, groups, *pairs[index]), self.matrix
            if recipe.probability:
                matrix = shared(matrix, task[0], recipe.memory * 2**20 / sharers)
            problem = replace(recipe.problem(matrix, *task), watch=watch)
            if (unfinished := early[index]) is not None:
                problem = unfinished.seed(problem)
            elif start is not None and len(start.machines) == len(pairs):
                problem = start.machines[index].seed(problem, _growth(start, recipe, index, task))
            machine = Machine.of(problem, solver.solve(problem))
            if folds is None:
                return [machine], None
            return self._calibrate(recipe, solver, matrix, task, machine, folds[task[0]], watch)

        try:
            if self._suits_bulk(len(pairs), start) and is_small(recipe, examples):
                early = solve_pairs(self.matrix, recipe, examples, start, self.team, watch)
            results = {k: ([m], None) for k, m in enumerate(early) if m and m.stop == "converged"}
            left = [k for k in range(len(pairs)) if k not in results]
            left.sort(key=lambda k: -len(groups[pairs[k][0]]) - len(groups[pairs[k][1]]))
            slight = 2 * len(examples.weights) / len(groups) * self.matrix.cost < _WORTH_THREADS
            with single_threaded_blas(self.matrix.uses_blas or recipe.probability):
                solved_left = map(train, left) if slight else self.team.map(train, left)
                results.update(zip(left, solved_left, strict=True))
        except BaseException:
            watch.cancelled = True
            raise
        solved, sigmoids = zip(*(results[index] for index in range(len(pairs))), strict=True)
        machines = [machine for machine, *_ in solved]
        model = self._model(
            recipe, examples, machines, np.array(sigmoids) if recipe.probability else None
        )
        unfinished = [machine for some in solved for machine in some if machine.stop != "converged"]
        worst = max(unfinished, key=lambda machine: machine.gap, default=None)
        return Fit(model, machines, recipe.C, getattr(solver, "tol", recipe.tol), worst)

    def _suits_bulk(self, pairs: int, start: Fit | None) -> bool:
        return pairs >= _MANY_PAIRS and start is None and self.matrix.inline() is not None

    def _calibrate(
        self,
        recipe: Recipe,
        solver: Solver,
        matrix: KernelMatrix,
        task: Task,
        whole: Machine,
        folds: Array,
        watch: Watch,
    ) -> tuple[list[Machine], tuple[float, float]]:
        """Fit a pair's sigmoid on values from folds, each of which starts from the `whole` fit."""
        rows, signs, weights = task
        values = np.empty(len(rows))

        def evaluate(machine: Machine, where: Array) -> Machine:
            precise = (
                matrix if matrix.rounding * abs(machine.coefficients).sum() < 1 else matrix.exact
            )
            values[where] = (
                precise.apply(rows[where], machine.rows, machine.coefficients) + machine.intercept
            )
            return machine

        def hold_out(fold: int) -> Machine:
            kept = folds != fold
            feasible = replace(recipe, nu=min(recipe.nu, largest_nu(signs[kept], weights[kept])))
            problem = feasible.problem(matrix, rows[kept], signs[kept], weights[kept])
            problem = whole.seed(replace(problem, watch=watch))
            try:
                return evaluate(Machine.of(problem, solver.solve(problem)), ~kept)
            except NoMarginError:  # This fold has learnt nothing, though the whole fit did.
                values[~kept] = 0
                return whole

        if min(np.count_nonzero(signs > 0), np.count_nonzero(signs < 0)) < FEWEST_TO_FOLD:
            machines = [evaluate(whole, folds >= 0)]
        else:
            machines = [whole, *self.team.map(hold_out, range(FOLDS))]
        return machines, fit_sigmoid(values, signs, weights)

    def _model(
        self, recipe: Recipe, examples: Examples, machines: list[Machine], sigmoids: Array | None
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
        precomputed = isinstance(recipe.kernel, Precomputed)
        model = Model(
            recipe.formulation,
            recipe.kernel,
            data.shape[1] if getattr(data, "ndim", 0) == 2 else 1,
            np.empty((0, 0)) if precomputed else take_rows(data, support),
            support,
            coefficients,
            np.array([machine.intercept for machine in machines]),
            np.asarray(counts),
            classes,
            sigmoids,
            recipe.break_ties,
            self.placement,
        )
        if self.origin is not None:
            model.intercepts[:] -= model.normals @ self.origin
        return model


def _groups(examples: Examples) -> list[Array]:
    """List the rows that have weight, class by class."""
    rows = np.flatnonzero(examples.weights)
    if examples.classes is None:
        return [rows]
    codes = examples.targets[rows].astype(np.min_scalar_type(len(examples.classes)))
    rows, ends = rows[np.argsort(codes, kind="stable")], np.bincount(codes).cumsum().tolist()
    return [rows[begin:end] for begin, end in zip([0, *ends], ends, strict=False)]


def _task(examples: Examples, groups: list[Array], first: int, second: int) -> Task:
    if examples.classes is None:
        return groups[0], examples.targets[groups[0]], examples.weights[groups[0]]
    rows = np.concatenate([groups[first], groups[second]])
    signs = np.ones(len(rows))
    signs[len(groups[first]) :] = -1
    return rows, signs, examples.weights[rows]


def _growth(start: Fit, recipe: Recipe, index: int, task: Task) -> float:
    """Coefficients grow with C while some are held at their bound."""
    largest = abs(start.machines[index].coefficients).max(initial=0)
    held = largest >= start.C * task[2].min() * (1 - 1e-9)
    return recipe.C / start.C if np.isfinite(recipe.C) and (held or largest > recipe.C) else 1.0


def _merge(machines: list[Machine], examples: Examples) -> tuple[Array, Array]:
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
