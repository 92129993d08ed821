"""The problems of one fit: one for each pair of classes, or just one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from widemargin.arrays import Array
from widemargin.jit.threads import Team
from widemargin.matrix.protocol import KernelMatrix
from widemargin.problems import Problem, largest_nu
from widemargin.solvers import SMO, Solution, Solver
from widemargin.solvers.smo.batch import Result
from widemargin.training.calibration import fit_sigmoid, kept_rows
from widemargin.training.fit import Fit, Machine
from widemargin.training.settings import Settings
from widemargin.training.targets import Targets
from widemargin.watch import Watch

_WORTH_THREADS = 15_000  # multiply-adds in a pair's kernel row: below this, Python dominates


class Outcome(NamedTuple):
    machine: Machine
    sigmoid: tuple[float, float] | None = None
    folds: Sequence[Solution | Result] = ()


@dataclass(eq=False)
class Pairs:
    settings: Settings
    solver: Solver
    matrix: KernelMatrix
    examples: Targets
    groups: list[Array]
    """The rows that have weight, class by class."""
    classes: list[tuple[int, int]]
    """Each pair's two groups."""
    folds: Array | None
    """For probabilities, each row's fold."""
    start: Fit | None
    team: Team
    watch: Watch

    def sizes(self) -> list[int]:
        return [len(self.groups[a]) + len(self.groups[b]) for a, b in self.classes]

    def solve_each(self) -> list[Outcome]:
        """Give the solver one `Problem` at a time, the largest first."""
        sizes = self.sizes()
        order = sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True)
        slight = sum(sizes) / len(sizes) * self.matrix.cost < _WORTH_THREADS
        found = map(self._solve, order) if slight else self.team.map(self._solve, order)
        return [outcome for _, outcome in sorted(zip(order, found, strict=True))]

    def calibrated(
        self,
        machine: Machine,
        rows: Array,
        signs: Array,
        runs: Sequence[Solution | Result],
        values: Array,
    ) -> Outcome:
        """Fit the sigmoid to each row's value in the fold that held it out."""
        assert self.folds is not None
        held_out = values[self.folds[rows], np.arange(len(rows))]
        return Outcome(machine, fit_sigmoid(held_out, signs, self.examples.weights[rows]), runs)

    def _solve(self, index: int) -> Outcome:
        first, second = (self.groups[group] for group in self.classes[index])
        if self.examples.classes is None:
            rows, targets = first, self.examples.targets[first]
        else:
            rows = np.concatenate([first, second])
            targets = np.repeat([1.0, -1.0], [len(first), len(second)])
        problem, solver = self._pose(self.settings, rows, targets), self.solver
        if self.start is not None:
            machine = self.start.machines[index]
            problem = machine.seed(problem, self._growth(self.start.C, machine, rows))
        if self.folds is None:
            return Outcome(Machine.of(problem, solver.solve(problem)))
        kept = kept_rows(self.folds[rows], targets)
        if isinstance(solver, SMO) and solver.is_plain(self.matrix, len(rows) // 2):
            solution, runs, values = solver.solve_with_folds(problem, kept)
            return self.calibrated(Machine.of(problem, solution), rows, targets, runs, values)
        return self._fold_by_fold(problem, kept, self.folds[rows])

    def _pose(self, settings: Settings, rows: Array, targets: Array) -> Problem:
        problem = settings.problem(self.matrix, rows, targets, self.examples.weights[rows])
        return replace(problem, watch=self.watch)

    def _growth(self, former: float, machine: Machine, rows: Array) -> float:
        """Coefficients grow with C while some are held at their bound."""
        C, largest = self.settings.C, abs(machine.coefficients).max(initial=0)
        held = largest >= former * self.examples.weights[rows].min() * (1 - 1e-9)
        return C / former if np.isfinite(C) and (held or largest > C) else 1.0

    def _fold_by_fold(self, problem: Problem, kept: Array, folds: Array) -> Outcome:
        """Pose each fold as a problem of its own, for a solver that knows nothing of folds."""
        rows, signs, matrix, values = problem.rows, problem.signs, self.matrix, np.zeros(kept.shape)
        whole = Machine.of(problem, first := self.solver.solve(problem))

        def hold_out(fold: int) -> Solution:
            own, out, solution, machine = kept[fold], folds == fold, first, whole
            if not own.all():
                nu = min(self.settings.nu, largest_nu(signs[own], self.examples.weights[rows[own]]))
                part = whole.seed(self._pose(replace(self.settings, nu=nu), rows[own], signs[own]))
                machine = Machine.of(part, solution := self.solver.solve(part))
                if not machine.scale:  # This fold has no margin, though the whole fit may have.
                    return first
            values[fold, out] = matrix.exact.apply(rows[out], machine.rows, machine.coefficients)
            values[fold, out] += machine.intercept
            return solution

        return self.calibrated(
            whole, rows, signs, self.team.map(hold_out, range(len(kept))), values
        )
