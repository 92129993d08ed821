"""Solve a classifier's small pairs many to a call, since each takes less time than its Python."""

from functools import partial
from itertools import accumulate, chain, pairwise
from typing import cast

import numpy as np

from widemargin.arrays import Array
from widemargin.matrix.protocol import KernelMatrix
from widemargin.solvers import SMO, Solver
from widemargin.solvers.smo.batch import Batch
from widemargin.solvers.smo.duplicates import FEWEST_MERGED
from widemargin.training.calibration import kept_rows
from widemargin.training.fit import Fit, Machine
from widemargin.training.pairs import Outcome, Pairs
from widemargin.training.settings import Settings

_MOST = 16_000  # variables in one call
_WORTH_A_CALL = 60_000  # variables, times the cost of an entry


def suits_bulk(settings: Settings, solver: Solver, matrix: KernelMatrix, sizes: list[int]) -> bool:
    """Tell whether classes of these sizes may be solved here."""
    sizes = sorted(sizes)
    small = settings.formulation == "c_svc" and sum(sizes[-2:]) <= FEWEST_MERGED
    return small and isinstance(solver, SMO) and solver.is_plain(matrix, sum(sizes[:2]))


def solve_in_bulk(pairs: Pairs) -> list[Outcome]:
    """A `start` must have the same examples, and a C that is no larger."""
    chunks = _chunks(pairs.sizes(), pairs.matrix.cost, pairs.team.size)
    solved = pairs.team.map(partial(_solve, pairs), chunks)
    return [outcome for _, outcome in sorted(zip(chain(*chunks), chain(*solved), strict=True))]


def _chunks(sizes: list[int], cost: float, threads: int) -> list[list[int]]:
    """Deal out the pairs, largest first, in ever smaller chunks, so that threads end together."""
    chunks: list[list[int]] = []
    left, room = sum(sizes), 0.0
    for k in sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True):
        if room <= 0:
            chunks.append([])
            room = min(max(left / (2 * threads), _WORTH_A_CALL / cost), _MOST)
        chunks[-1].append(k)
        left, room = left - sizes[k], room - sizes[k]
    return chunks


def _solve(pairs: Pairs, chunk: list[int]) -> list[Outcome]:
    """Every pair's variables stand end to end."""
    groups = [pairs.groups[group] for k in chunk for group in pairs.classes[k]]
    lengths = [*map(len, groups)]
    rows, signs = np.concatenate(groups), np.array([1.0, -1.0] * len(chunk)).repeat(lengths)
    ends, bounds = (
        [0, *accumulate(lengths)][::2],
        pairs.settings.C * signs * pairs.examples.weights[rows],
    )
    spans = [slice(*span) for span in pairwise(ends)]
    point, folds = np.zeros((3, len(rows))), np.empty((0, len(rows)))
    if pairs.start is not None:
        point[0] = signs * _grown(pairs, pairs.start, chunk, rows, lengths)
    if pairs.folds is not None:
        kept = np.hstack([kept_rows(pairs.folds[rows[span]], signs[span]) for span in spans])
        folds = np.where(kept, bounds, 0.0)
    batch = Batch(rows, bounds, signs, np.array(ends), 1.0, point, folds)
    results, histories = cast(SMO, pairs.solver).solve_batch(pairs.matrix, batch, pairs.watch)

    used = point[0].nonzero()[0]
    support, beta, cuts = rows[used], point[0][used], used.searchsorted(batch.ends).tolist()
    machines = [
        Machine(
            support[a:b], beta[a:b], own.intercept, 0.0, 1.0, own.gap, own.n_iter, notes, own.stop
        )
        for (own, *_), notes, (a, b) in zip(results, histories, pairwise(cuts), strict=True)
    ]
    if pairs.folds is None:
        return [*map(Outcome, machines)]
    return [
        pairs.calibrated(machine, rows[span], signs[span], runs[1:], folds[:, span])
        for machine, runs, span in zip(machines, results, spans, strict=True)
    ]


def _grown(pairs: Pairs, start: Fit, chunk: list[int], rows: Array, lengths: list[int]) -> Array:
    """Give the pairs' former α, which grow with C while some are held at their bound."""
    C, weights, sizes = (
        pairs.settings.C,
        pairs.examples.weights[rows],
        np.add(lengths[::2], lengths[1::2]),
    )
    table = np.zeros((len(pairs.groups) - 1, len(pairs.examples.weights)))
    table[:, start.model.support] = start.model.coefficients
    lines = [
        line for a, b in map(pairs.classes.__getitem__, chunk) for line in (b - 1, a)
    ]  # See `Model`.
    alpha = abs(table[np.repeat(lines, lengths), rows])
    held = np.maximum.reduceat(alpha / weights, sizes.cumsum() - sizes) >= start.C * (1 - 1e-9)
    growth = C / start.C if np.isfinite(C) else 1.0
    return np.minimum(alpha * np.where(held, growth, 1.0).repeat(sizes), C * weights)
