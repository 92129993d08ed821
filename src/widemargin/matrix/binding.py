"""Choose the kind of matrix that suits a kernel and the place where it is to run."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from widemargin.arrays import Data, densified, require_finite
from widemargin.kernels import Linear, Precomputed, Product, Scaled, Sum, is_built_in
from widemargin.matrix.composed import Composed
from widemargin.matrix.custom import CustomMatrix
from widemargin.matrix.fused import FusedMatrix, Source
from widemargin.matrix.linear import LinearMatrix
from widemargin.matrix.protocol import KernelMatrix
from widemargin.matrix.stored import PrecomputedMatrix
from widemargin.runtime.threads import Team


@dataclass(frozen=True)
class Placement:
    """Where kernel values are computed."""

    n_threads: int | None = None
    device: str = "cpu"
    scheduler: str | None = None

    def __post_init__(self) -> None:
        threads = self.n_threads
        if threads is not None and not (isinstance(threads, Integral) and int(threads) > 0):
            raise ValueError(f"n_threads must be a positive whole number or None, not {threads!r}.")
        if self.device not in ("cpu", "cuda"):
            raise ValueError(
                f"Unknown device {self.device!r}. The known ones are 'cpu' and 'cuda'."
            )

    def team(self) -> Team:
        return Team(self.n_threads)


def bind(kernel: Any, data: Data, placement: Placement, team: Team) -> KernelMatrix:
    """Give the kernel matrix of `data` with itself, refusing values that are not finite."""
    if isinstance(kernel, Precomputed):
        require_finite(data)
        return PrecomputedMatrix(densified(data))
    if not is_built_in(kernel):
        return CustomMatrix(kernel, data, data)
    return _on_cpu(kernel, data, team)


def _on_cpu(kernel: Any, data: Data, team: Team) -> KernelMatrix:
    if isinstance(kernel, Sum | Product):
        parts = [_on_cpu(part, data, team) for part in (kernel.left, kernel.right)]
        return Composed(parts, 1.0, isinstance(kernel, Product))
    if isinstance(kernel, Scaled):
        return Composed([_on_cpu(kernel.kernel, data, team)], kernel.factor, False)
    source = Source.suiting(kernel, data, team)
    matrix = FusedMatrix(kernel, source, source, np.float32)
    return LinearMatrix(data, data, matrix) if isinstance(kernel, Linear) else matrix
