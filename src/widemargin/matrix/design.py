"""The design matrix of a linear model: the data, and a constant column for the intercept."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from widemargin.arrays import Array, Data, aligned_zeros, is_sparse, read_only, require_finite
from widemargin.jit.threads import Team
from widemargin.matrix import design_loops as loops
from widemargin.matrix.design_loops import RowStore
from widemargin.watch import Watch

LARGEST_SYSTEM = 2048  # unknowns in a linear system that is solved by factorisation
_SMALL_SYSTEM = 128  # unknowns in one that costs little whatever the data
_MOSTLY_ZERO = 0.25  # Sparse rows are quicker if at most this share of their values is stored.
_WORTH_PACKING = 200_000  # values
_WORTH_A_PART = 400_000  # values read, or their like in time
_MOST_PARTS = 8
_BETWEEN_CHECKS = 2e8  # values read before the clock and Ctrl-C are heeded
_NO_COLUMNS, _NO_STARTS = np.empty(0, np.int32), np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class DesignMatrix:
    """Row i is (rows[i] + origin, constant). No result depends on the number of threads."""

    rows: RowStore
    count: int
    team: Team
    constant: float = 0.0
    origin: Array | None = None
    """Only a `narrow` matrix has one."""
    narrow: bool = False
    """Whether it has so few columns that a Hessian takes little memory beside the data."""

    @classmethod
    def of(cls, data: Data, constant: float, team: Team) -> "DesignMatrix":
        """Check the rows, and copy them only if that saves time."""
        (count, width), sparse = data.shape, is_sparse(data)
        narrow = is_small_system(width + 1, data.nnz if sparse else data.size)
        rows, origin = (sparse_rows(data), None) if sparse else _packed(data, team, narrow)
        matrix = cls(rows, count, team, constant, origin, narrow)
        # Sorting the columns would take longer than many a fit, so only repeats cause a copy.
        if matrix._measure(inspect=sparse) == loops.REPEATED:
            (data := data.astype(float, copy=True)).sum_duplicates()
            return cls.of(data, constant, team)
        if not matrix.norms.max() + constant < 1e150 or (
            origin is not None and abs(origin).max() > 1e75
        ):
            require_finite(data)
            raise ValueError("The values of X are so large that the fit overflows. Scale the data.")
        return matrix

    @property
    def width(self) -> int:
        return self.rows.width + 1

    @cached_property
    def stored(self) -> int:
        """About how many values a pass over the rows reads."""
        rows = self.rows
        values = int(rows.ends.sum() - rows.starts.sum()) if len(rows.starts) else len(rows.values)
        return values + 4 * self.count

    @cached_property
    def norms(self) -> Array:
        """The squared norm of each row, without the origin and the constant."""
        self._measure(inspect=False)
        return self.norms

    @property
    def gram_passes(self) -> float:
        """The time that `gram` takes, in passes over the rows."""
        return min(self._gram_costs()) * self.count / self.stored

    def products(self, weights: Array, wanted: Array, out: Array | None = None) -> Array:
        """Give weights @ Xᵀ, a line for each line of weights, but 0 for rows not `wanted`."""
        out = np.empty((len(weights), self.count)) if out is None else out
        for line, vector in zip(out, weights, strict=True):
            offset = self.constant * vector[-1]
            if self.origin is not None:
                offset += self.origin @ vector[:-1]
            self._split(partial(loops.multiply, self.rows, vector, offset, wanted, line))
        return out

    def sums(self, factors: Array) -> Array:
        """Give factors @ X, a line for each line of factors."""
        sums = np.zeros((len(factors), self.width))
        for line, own in zip(sums, factors, strict=True):
            self._add_up(partial(loops.add_rows, self.rows, own), line, self._reads(own))
        if self.origin is not None:
            sums[:, :-1] += sums[:, -1:] * self.origin
        sums[:, -1] *= self.constant
        return sums

    def squares(self, factors: Array) -> Array:
        """Give the diagonal of `gram`, but without the origin."""
        sums = np.zeros(self.width)
        self._add_up(partial(loops.add_squares, self.rows, factors), sums, self._reads(factors))
        sums[-1] *= self.constant**2
        return sums

    def gram(self, factors: Array, watch: Watch) -> Array:
        """Give Xᵀ diag(factors) X. It lacks some rows if time runs out."""
        rows = self.rows
        width = self.width
        pitch = self._pitch
        (by_pairs, by_panels) = self._gram_costs()
        work = min(by_pairs, by_panels) * np.count_nonzero(factors != 0)

        def add(sums: Array, begin: int, end: int) -> None:
            if by_pairs < by_panels:
                loop = partial(loops.add_pairs, rows, factors)
            else:  # Lines a power of two apart would evict each other from the cache.
                panel = aligned_zeros(loops.PANEL * (pitch + 8), float)
                loop = partial(loops.add_panels, rows, factors, panel)
            span = math.ceil(self.count / (1 + work // _BETWEEN_CHECKS))
            for first in range(begin, end, span):
                if not watch.expired():
                    loop(sums, first, min(first + span, end))

        padded = aligned_zeros(pitch * pitch, float).reshape(pitch, pitch)
        self._add_up(add, padded, work)
        gram = np.empty((width, width))
        loops.mirror(padded, by_pairs < by_panels, gram)
        if self.origin is not None:
            cross = np.outer(gram[-1, :-1] + gram[-1, -1] / 2 * self.origin, self.origin)
            gram[:-1, :-1] += cross + cross.T
            gram[-1, :-1] = gram[:-1, -1] = gram[-1, :-1] + gram[-1, -1] * self.origin
        gram[-1] *= self.constant
        gram[:, -1] *= self.constant
        return gram

    def transposed(self, factors: Array, columns: Array) -> "DesignMatrix":
        """Give (diag(factors) X[:, columns])ᵀ without its zero columns, if X is not narrow."""
        lines, parts = np.full(self.width, -1, np.int32), 1 + (self.stored > _WORTH_A_PART)
        lines[columns] = np.arange(len(columns))

        def append(values: Array, places: Array, ends: Array, part: int) -> None:
            out = RowStore(values, places, ends[part], ends[part], 0)
            span = self.count * part // parts, self.count * (part + 1) // parts
            loops.transpose(self.rows, factors, lines, out, *span)

        sizes = np.zeros((parts, len(columns)), np.int64)
        self.team.map(partial(append, np.empty(0), _NO_COLUMNS, sizes), range(parts))
        cursors = np.ascontiguousarray(sizes.T.cumsum().reshape(-1, parts).T - sizes)
        values = np.empty(sizes.sum())
        places = np.empty(sizes.sum(), np.int32)
        starts = cursors[0].copy()
        self.team.map(partial(append, values, places, cursors), range(parts))
        if (last := lines[-1]) >= 0:
            values[starts[last] : cursors[-1, last]] *= self.constant
        rows = RowStore(values, places, starts, cursors[-1], int(np.count_nonzero(factors)))
        return DesignMatrix(rows, len(columns), self.team)

    def take(self, numbers: Array) -> Array:
        """Copy some rows, without the origin and the constant."""
        taken = np.zeros((len(numbers), self.rows.width))
        loops.copy_rows(self.rows, numbers, taken.reshape(-1))
        return taken

    @property
    def _pitch(self) -> int:
        return -(-self.width // loops.TILE) * loops.TILE

    def _gram_costs(self) -> tuple[float, float]:
        """Give the time of one row in `add_pairs` and in `add_panels`, in values read."""
        by_pairs = (self.stored / self.count) ** 2 if len(self.rows.starts) else math.inf
        return by_pairs, self._pitch * (self._pitch / 12 + 2)

    def _measure(self, inspect: bool) -> int:
        """Set `norms`. If asked, `inspect` the column numbers too, and say what was found."""
        norms = self.__dict__["norms"] = np.empty(self.count)
        findings = set()

        def measure(begin: int, end: int) -> None:
            seen = np.zeros(self.rows.width * inspect, np.int32)
            findings.add(loops.measure(self.rows, seen, norms, begin, end))

        self._split(measure)
        if loops.OUTSIDE in findings:
            raise outside_error()
        return max(findings)

    def _reads(self, factors: Array) -> float:
        if self.stored < 2 * _WORTH_A_PART:
            return 0.0
        sample = factors[:: self.count // 1024 + 1]
        return self.stored * np.count_nonzero(sample) / len(sample)

    def _split(self, loop: Callable[[int, int], None]) -> None:
        nanoseconds = 0.8 if len(self.rows.starts) else 0.3  # for each value
        self.team.split(self.count, nanoseconds * self.stored / self.count, loop)

    def _add_up(self, loop: Callable[[Array, int, int], None], sums: Array, work: float) -> None:
        """Add up parts of the rows side by side. Their number depends only on the sizes."""
        most = min(work / _WORTH_A_PART, work / (4 * sums.size), self.stored / (4 * sums.size))
        parts = 1 << int(math.log2(min(max(most, 1), _MOST_PARTS)))

        def add(part: int) -> Array:
            own = aligned_zeros(sums.size, float).reshape(sums.shape) if part else sums
            loop(own, self.count * part // parts, self.count * (part + 1) // parts)
            return own

        for own in self.team.map(add, range(parts))[1:]:
            sums += own


def is_small_system(unknowns: int, stored: int) -> bool:
    """Tell whether a linear system takes little memory beside that many `stored` values."""
    return unknowns <= min(max(math.sqrt(stored / 4), _SMALL_SYSTEM), LARGEST_SYSTEM)


def dense_rows(data: Array) -> RowStore:
    values = np.ascontiguousarray(data).reshape(-1)
    return RowStore(values, _NO_COLUMNS, _NO_STARTS, _NO_STARTS, data.shape[1])


def sparse_rows(data: Data) -> RowStore:
    """View a CSR matrix. Its column numbers are yet to be checked."""
    values, columns = np.ascontiguousarray(data.data), np.ascontiguousarray(data.indices)
    bounds = data.indptr.astype(np.int64)
    sized = len(bounds) == data.shape[0] + 1 and bounds[-1] <= min(len(values), len(columns))
    if not sized or bounds[0] < 0 or (bounds[1:] < bounds[:-1]).any():
        raise ValueError("The sparse matrix X has an indptr that does not match its values.")
    return RowStore(values, columns, bounds[:-1], bounds[1:], data.shape[1])


def outside_error() -> ValueError:
    return ValueError("The sparse matrix X has a column index outside its shape.")


def _packed(data: Array, team: Team, narrow: bool) -> tuple[RowStore, Array | None]:
    """Store dense rows as sparse ones if most of their values equal their column's commonest."""
    (count, width), data = data.shape, read_only(np.ascontiguousarray(data))
    if data.size < _WORTH_PACKING:
        return dense_rows(data), None
    sample, origin = data[:: count // 32 + 1], np.zeros(width)
    if narrow:  # A value that most rows have is the median.
        median = np.sort(sample, axis=0)[len(sample) // 2]
        origin += np.where(((sample == median).mean(axis=0) > 0.5) & np.isfinite(median), median, 0)
    if (sample != origin).mean() > _MOSTLY_ZERO:
        return dense_rows(data), None
    room = count * math.ceil(1.2 * _MOSTLY_ZERO * width)  # What goes unused takes no memory.
    starts, ends = np.empty((2, count), np.int64)
    rows = RowStore(np.empty(room), np.empty(room, np.int32), starts, ends, width)
    pack, parts = partial(loops.pack, data, origin, rows), 2 if data.size < 1e7 else _MOST_PARTS
    if not all(
        team.map(lambda k: pack(count * k // parts, count * (k + 1) // parts), range(parts))
    ):
        return dense_rows(data), None
    return rows, origin if origin.any() else None
