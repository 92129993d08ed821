"""Pose the problems of a fit, have them solved, and gather the solutions into a model."""

import math
from functools import partial
from itertools import accumulate, pairwise

import numpy as np

from widemargin.arrays import Array, Data, overflow_error, read_only, require_finite
from widemargin.jit.threads import Team, single_threaded_blas
from widemargin.kernels import Linear, Precomputed
from widemargin.matrix.binding import Placement, bind
from widemargin.matrix.cache import cache_bytes
from widemargin.matrix.centring import NO_ORIGIN, origin_of
from widemargin.model import Model
from widemargin.multiclass import class_pairs
from widemargin.problems import FORMULATIONS, Problem
from widemargin.solvers import Solver
from widemargin.solvers.solution import Stop
from widemargin.training.calibration import FEWEST_TO_FOLD, FOLDS, deal_folds, fit_sigmoid
from widemargin.training.fit import Fit, Output, novelty_intercept
from widemargin.training.settings import Settings
from widemargin.training.targets import Targets
from widemargin.watch import Watch

_MOST = 16_000  # variables in a list of problems, unless one has more
_WORTH_A_LIST = 60_000  # variables, times the cost of an entry
_NO_VECTORS: Array = np.empty((0, 0))

type Spans = list[tuple[int, int]]


class Trainer:
    """A kernel bound to data, ready for any number of fits with that kernel."""

    def __init__(
        self, settings: Settings, data: Data, placement: Placement, team: Team | None = None
    ) -> None:
        self.placement, self.team = placement, team or placement.team()
        if isinstance(settings.kernel, Precomputed) and data.shape[0] != data.shape[1]:
            raise ValueError(f"A precomputed kernel must be a square matrix, not {data.shape}.")
        # Where the coefficients add up to zero, moving the data changes only the intercept.
        self.origin, purpose = NO_ORIGIN, FORMULATIONS[settings.formulation].purpose
        if isinstance(settings.kernel, Linear) and purpose != "novelty":
            require_finite(data)
            self.origin = origin_of(data)
        budget = cache_bytes(settings.cache_size)
        self.matrix = bind(settings.kernel, data, placement, self.team, budget, self.origin)

    def fit(
        self,
        settings: Settings,
        targets: Targets,
        watch: Watch | None = None,
        start: Fit | None = None,
    ) -> Fit:
        """Train a model. `start` is a fit of the same classes, whose solution is a good guess."""
        pairs = _Pairs(self, settings, targets, watch := watch or Watch(), start)
        count = len(pairs.classes)
        watch.problems += count * (1 + FOLDS * settings.probability)
        sharers = min(self.team.size, count * (FOLDS if settings.probability else 1))
        solver = settings.solver_for(sharers)
        lists = _deal(pairs.sizes, self.matrix.cost, 1 + self.team.spare.item())
        try:
            # A Newton step on one thread must not lift the limit under one on another.
            with single_threaded_blas(self.matrix.uses_blas or sharers > 1):
                self.team.map(partial(pairs.solve, solver), lists)
        except BaseException:
            watch.cancelled = True
            raise
        outputs = [pairs.outputs[pair] for pair in range(count)]
        if not any(output.scale for output in outputs):
            raise ValueError(
                "The classes overlap so much that the margin is 0. "
                "Raise nu, scale the data, or use SVC."
            )
        if not all(math.isfinite(o.objective) for o in outputs if o.stop == "converged"):
            raise overflow_error()
        used = pairs.coefficients.any(axis=0)
        support = [group[used[group]] for group in pairs.groups]
        model = Model(
            formulation=settings.formulation,
            kernel=settings.kernel,
            n_features=0,
            vectors=_NO_VECTORS,
            support=(rows := np.concatenate(support)),
            coefficients=pairs.coefficients.take(rows, axis=1),
            intercepts=np.array([output.intercept for output in outputs]),
            counts=np.array([*map(len, support)]),
            classes=targets.classes,
            sigmoids=pairs.sigmoids if settings.probability else None,
            break_ties=settings.break_ties,
            placement=self.placement,
            origin=self.origin if isinstance(settings.kernel, Linear) else None,
        )
        unfinished = [(output.gap, output.stop) for output in outputs if output.stop != "converged"]
        worst = max(unfinished + pairs.unfinished_folds, default=None)
        return Fit(model, outputs, settings.C, getattr(solver, "tol", settings.tol), worst)

    def predict(self, fit: Fit, rows: Array) -> Array:
        """Predict some of the training rows."""
        return fit.model.predict_rows(self.matrix, rows)


def _deal(sizes: list[int], cost: float, threads: int) -> list[list[int]]:
    """Deal out the pairs, largest first, in ever shorter lists, so that threads end together."""
    lists: list[list[int]] = []
    left, room = sum(sizes), 0.0
    for k in sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True):
        if room <= 0:
            lists.append([])
            room = (
                min(max(left / (2 * threads), _WORTH_A_LIST / cost), _MOST)
                if threads > 1
                else _MOST
            )
        lists[-1].append(k)
        left, room = left - sizes[k], room - sizes[k]
    return lists


class _Pairs:
    """The problems of one fit: one for each pair of classes, or just one."""

    def __init__(
        self,
        trainer: Trainer,
        settings: Settings,
        targets: Targets,
        watch: Watch,
        start: Fit | None,
    ) -> None:
        self.trainer, self.settings, self.targets, self.watch = trainer, settings, targets, watch
        self.formulation = FORMULATIONS[settings.formulation]
        self.groups = groups = targets.groups()
        self.classes = class_pairs(len(groups)) or [(0, 0)]
        self.sizes = [len(groups[a]) + len(groups[b]) * (a != b) for a, b in self.classes]
        count = len(targets.weights)
        self.coefficients = np.zeros((max(len(groups) - 1, 1), count))
        """As in `Model`, but with a column for every training row."""
        self.outputs: dict[int, Output] = {}
        self.sigmoids = np.empty((len(self.classes), 2))
        self.unfinished_folds: list[tuple[float, Stop]] = []
        self.folds = deal_folds(groups, count, settings.seed) if settings.probability else None
        self.start = start if start and len(start.outputs) == len(self.classes) else None
        if self.start:
            model, self.guesses = self.start.model, np.zeros_like(self.coefficients)
            present = model.support < count
            self.guesses[:, model.support[present]] = model.coefficients[:, present]
        self._longest = max(map(len, groups))
        self._signs = read_only(
            np.array([1.0, -1.0]).repeat(self._longest)
        )  # Each pair views a part.

    def solve(self, solver: Solver, pairs: list[int]) -> None:
        """Solve these pairs as one list of problems, and enter the results."""
        problems = [*map(self._pose, pairs)]
        rows = np.concatenate([problem.rows for problem in problems])
        signs = np.concatenate([problem.signs for problem in problems])
        sizes = [len(problem.rows) for problem in problems]
        cells, spans = self._cells(pairs, sizes, rows), [*pairwise([0, *accumulate(sizes)])]
        if self.start:
            self._start_warm(self.start, pairs, problems, spans, signs * self.guesses.take(cells))
        if self.folds is not None:
            self._add_folds(pairs, problems, spans, folds := self.folds[rows])

        solutions = getattr(type(solver), "solve_many", Solver.solve_many)(solver, problems)

        outputs = [*map(Output.of, problems, solutions)]
        if self.formulation.purpose == "novelty":
            outputs[0].intercept = novelty_intercept(problems[0], solutions[0])
        self.outputs.update(zip(pairs, outputs, strict=True))
        beta = signs * np.concatenate([solution.alpha for solution in solutions])
        if problems[0].unit is None:
            beta *= np.repeat([output.scale for output in outputs], sizes)
        np.add.at(self.coefficients.reshape(-1), cells, beta)
        if self.folds is not None:
            table = np.hstack([np.asarray(solution.fold_values) for solution in solutions])
            values, weights = table[folds, np.arange(len(rows))], self.targets.weights[rows]
            for pair, solution, (a, b) in zip(pairs, solutions, spans, strict=True):
                self.sigmoids[pair] = fit_sigmoid(values[a:b], signs[a:b], weights[a:b])
                self.unfinished_folds += solution.unfinished_folds

    def _pose(self, pair: int) -> Problem:
        a, b = self.classes[pair]
        rows, middle = self.groups[a], self._longest
        if self.targets.classes is None:
            y = self.targets.targets[rows]
        else:
            y = self._signs[middle - len(rows) : middle + len(self.groups[b])]
            rows = np.concatenate([rows, self.groups[b]])
        matrix, weights = self.trainer.matrix, self.targets.weights[rows]
        problem = self.formulation.pose(matrix, rows, y, weights, **self.settings.parameters)
        problem.watch, problem.team = self.watch, self.trainer.team
        return problem

    def _cells(self, pairs: list[int], sizes: list[int], rows: Array) -> Array:
        """Give the place in the flat `coefficients` of each variable of these pairs."""
        if len(self.coefficients) == 1:
            return rows
        own = self.targets.targets[rows]
        other = np.repeat([sum(self.classes[pair]) for pair in pairs], sizes) - own
        return (other - (other > own)) * self.coefficients.shape[1] + rows

    def _start_warm(
        self, start: Fit, pairs: list[int], problems: list[Problem], spans: Spans, guesses: Array
    ) -> None:
        growth = self.settings.C / start.C if np.isfinite(self.settings.C) else 1.0
        for pair, problem, (a, b) in zip(pairs, problems, spans, strict=True):
            if scale := start.outputs[pair].scale:
                problem.start = problem.feasible_near(guesses[a:b] / scale, growth)

    def _add_folds(
        self, pairs: list[int], problems: list[Problem], spans: Spans, folds: Array
    ) -> None:
        upper = np.concatenate([problem.upper for problem in problems])
        table = np.where(folds != np.arange(FOLDS)[:, None], upper, 0.0)
        for pair, problem, (a, b) in zip(pairs, problems, spans, strict=True):
            problem.folds = table[:, a:b]
            if min(len(self.groups[group]) for group in self.classes[pair]) < FEWEST_TO_FOLD:
                problem.folds[:] = problem.upper
